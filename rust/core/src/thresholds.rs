//! Prices as a count of thresholds passed, where each threshold moves with a row's features.
//!
//! The price axis is cut at knots y. A row with features d sees the knot y at `y + d . shift(y)`, and
//! its price is the length of the axis that it sees below its score. That is continuous and increasing
//! in the score whatever the shifts are, and it is the gradient of a concave function of them.

use pulp::{Simd, WithSimd};

use crate::job::blocks;
use crate::memory::zeroed;
use crate::numeric::{greater, lesser};
use crate::simd::{dispatch, mask_bits, set_bits};
use crate::{Error, Job, Result};

pub const MAX_SEGMENTS: usize = 32;
/// A segment never looks narrower than half this share of its length, which bounds the price's slope.
const NARROWEST: f64 = 0.1;
const BLOCK_ROWS: usize = 1 << 14;
/// Sums are made in this many parts at most, whatever the number of threads.
const MAX_PARTS: usize = 256;

type Lanes = [f64; MAX_SEGMENTS];

pub struct Thresholds {
    knots: Vec<f64>,
    centres: Lanes,
    lengths: Lanes,
    /// For each feature, what it adds to each segment's centre and to its signed width.
    shifts: Vec<[Lanes; 2]>,
}

/// The segments that a row sees wholly below its score, and those that may hold it.
struct View {
    below: u32,
    crossed: u32,
}

/// A segment that holds a row's score.
struct Crossing {
    /// The score's distance from the centre, in widths.
    offset: f64,
    width: f64,
    /// The first and second derivative of the width in the signed width.
    slope: f64,
    bend: f64,
}

/// Weighted sums over rows, for each segment.
pub struct Moments {
    /// The derivative in each feature's shift of the segment's centre, and then of its width.
    pub gradient: Vec<f64>,
    /// Minus the second derivatives for each feature with those up to it: centres, mixed, widths,
    /// and a zero that fills a vector.
    pub curvature: Vec<f64>,
}

impl Thresholds {
    /// `shifts` has a row for each feature and a column for each knot. Both may have come from a file.
    pub fn new(knots: &[f64], shifts: &[f64]) -> Result<Self> {
        let valid = (2..=MAX_SEGMENTS + 1).contains(&knots.len())
            && knots.is_sorted_by(|a, b| a < b)
            && !shifts.is_empty()
            && shifts.len().is_multiple_of(knots.len())
            && knots.iter().chain(shifts).all(|value| value.is_finite());
        if !valid {
            return Err(Error::Invalid("the knots and their shifts do not agree".into()));
        }
        let by_segment = |at_knots: &[f64]| -> [Lanes; 2] {
            let ends = |segment: usize| at_knots.get(segment..segment + 2).unwrap_or(&[0.0; 2]);
            [
                std::array::from_fn(|segment| ends(segment)[0].midpoint(ends(segment)[1])),
                std::array::from_fn(|segment| ends(segment)[1] - ends(segment)[0]),
            ]
        };
        let [mut centres, lengths] = by_segment(knots);
        centres[knots.len() - 1..].fill(f64::INFINITY);
        let shifts = shifts.chunks(knots.len()).map(by_segment).collect();
        Ok(Self { knots: knots.to_vec(), centres, lengths, shifts })
    }

    #[inline(always)]
    fn view<S: Simd>(&self, simd: S, score: f64, features: &[f64]) -> View {
        let lanes = size_of::<S::f64s>() / size_of::<f64>();
        let mut view = View { below: 0, crossed: 0 };
        for part in 0..MAX_SEGMENTS / lanes {
            let length = S::as_simd_f64s(&self.lengths).0[part];
            let centre = S::as_simd_f64s(&self.centres).0[part];
            let (mut excess, mut span) = (simd.sub_f64s(simd.splat_f64s(score), centre), length);
            for (&feature, [centres, widths]) in features.iter().zip(&self.shifts) {
                let feature = simd.splat_f64s(feature);
                excess =
                    simd.sub_f64s(excess, simd.mul_f64s(feature, S::as_simd_f64s(centres).0[part]));
                span = simd.add_f64s(span, simd.mul_f64s(feature, S::as_simd_f64s(widths).0[part]));
            }
            let floor = simd.mul_f64s(simd.splat_f64s(NARROWEST), length);
            let reach =
                simd.mul_f64s(simd.splat_f64s(0.5), simd.max_f64s(simd.abs_f64s(span), floor));
            let passed = mask_bits(simd.greater_than_or_equal_f64s(excess, reach), lanes);
            let entered =
                mask_bits(simd.greater_than_or_equal_f64s(excess, simd.neg_f64s(reach)), lanes);
            view.below |= passed << (part * lanes);
            view.crossed |= (entered & !passed) << (part * lanes);
        }
        view
    }

    #[inline(always)]
    fn crossing(&self, score: f64, features: &[f64], segment: usize) -> Crossing {
        let (mut excess, mut span) = (score - self.centres[segment], self.lengths[segment]);
        for (feature, [centres, widths]) in features.iter().zip(&self.shifts) {
            excess -= feature * centres[segment];
            span += feature * widths[segment];
        }
        let floor = NARROWEST * self.lengths[segment];
        let (width, slope, bend) = if span.abs() >= floor {
            (span.abs(), span.signum(), 0.0)
        } else {
            (0.5 * (span * (span / floor) + floor), span / floor, floor.recip())
        };
        let offset = lesser(greater(excess / width, -0.5), 0.5);
        Crossing { offset, width, slope, bend }
    }

    #[inline(always)]
    fn price(&self, simd: impl Simd, score: f64, features: &[f64]) -> f64 {
        let view = self.view(simd, score, features);
        let unbroken = view.below.trailing_ones();
        let mut price = self.knots[unbroken as usize];
        for segment in set_bits(view.below & (u64::MAX << unbroken) as u32) {
            price += self.lengths[segment];
        }
        for segment in set_bits(view.crossed) {
            price += self.lengths[segment] * (0.5 + self.crossing(score, features, segment).offset);
        }
        let (low, high) = (self.knots[0], self.knots[self.knots.len() - 1]);
        lesser(price, high) + (score - score.clamp(low, high))
    }

    /// Each row's price. `features` is row-major.
    pub fn prices(&self, scores: &[f64], features: &[f64], job: &Job) -> Result<Vec<f64>> {
        let count = self.shifts.len();
        let mut prices = zeroed(scores.len())?;
        job.map(blocks(scores.len(), BLOCK_ROWS).zip(prices.chunks_mut(BLOCK_ROWS)), |task| {
            let (rows, prices) = task;
            job.report("pricing", rows.start as f64 / scores.len() as f64);
            let features = &features[rows.start * count..rows.end * count];
            dispatch(Pricing(Rows { thresholds: self, scores: &scores[rows], features }, prices));
        })?;
        Ok(prices)
    }

    /// The derivatives of minus the weighted sum, over rows, of the integral of (score - threshold)+.
    pub fn moments(
        &self,
        scores: &[f64],
        features: &[f64],
        weights: &[f64],
        job: &Job,
    ) -> Result<Moments> {
        let count = self.shifts.len();
        let part_rows = BLOCK_ROWS.max(scores.len().div_ceil(MAX_PARTS));
        let parts = job.map(blocks(scores.len(), part_rows), |rows| {
            let features = &features[rows.start * count..rows.end * count];
            let part = Rows { thresholds: self, scores: &scores[rows.clone()], features };
            dispatch(Summing(part, &weights[rows]))
        })?;
        let mut whole = Moments::zero(count);
        for part in parts {
            whole.gradient.iter_mut().zip(part.gradient).for_each(|(sum, term)| *sum += term);
            whole.curvature.iter_mut().zip(part.curvature).for_each(|(sum, term)| *sum += term);
        }
        Ok(whole)
    }

    #[inline(always)]
    fn part(
        &self,
        simd: impl Simd,
        scores: &[f64],
        features: &[f64],
        weights: &[f64],
        count: usize,
    ) -> Moments {
        let mut moments = Moments::zero(count);
        let (gradient, _) = moments.gradient.as_chunks_mut::<2>();
        let (curvature, _) = moments.curvature.as_chunks_mut::<4>();
        // Rows that have exactly the first so many segments below them are added up once.
        let mut by_unbroken = vec![0.0; (MAX_SEGMENTS + 1) * count];
        for (row, (&score, &weight)) in scores.iter().zip(weights).enumerate() {
            let features = &features[row * count..][..count];
            let view = self.view(simd, score, features);
            let unbroken = view.below.trailing_ones();
            for k in 0..count {
                by_unbroken[unbroken as usize * count + k] += weight * features[k];
            }
            for segment in set_bits(view.below & (u64::MAX << unbroken) as u32) {
                for k in 0..count {
                    gradient[segment * count + k][0] +=
                        weight * features[k] * self.lengths[segment];
                }
            }
            for segment in set_bits(view.crossed) {
                let Crossing { offset, width, slope, bend } =
                    self.crossing(score, features, segment);
                let mass = weight * self.lengths[segment];
                let room = 0.5 * (0.25 - offset * offset);
                let density = if room > 0.0 || bend == 0.0 { mass / width } else { 0.0 };
                let (first, tilt) = ([mass * (0.5 + offset), -mass * room * slope], offset * slope);
                let second =
                    [density, density * tilt, density * tilt * tilt + mass * room * bend, 0.0];
                for k in 0..count {
                    for term in 0..2 {
                        gradient[segment * count + k][term] += features[k] * first[term];
                    }
                    let sums = &mut curvature[(segment * count + k) * count..][..=k];
                    for other in 0..=k {
                        let product = features[k] * features[other];
                        for term in 0..4 {
                            sums[other][term] += product * second[term];
                        }
                    }
                }
            }
        }
        for segment in (0..MAX_SEGMENTS).rev() {
            for k in 0..count {
                let above = by_unbroken[(segment + 1) * count + k];
                by_unbroken[segment * count + k] += above;
                gradient[segment * count + k][0] += above * self.lengths[segment];
            }
        }
        moments
    }
}

struct Rows<'a> {
    thresholds: &'a Thresholds,
    scores: &'a [f64],
    features: &'a [f64],
}

struct Pricing<'a>(Rows<'a>, &'a mut [f64]);

impl WithSimd for Pricing<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(Rows { thresholds, scores, features }, prices) = self;
        let rows = scores.iter().zip(features.chunks_exact(thresholds.shifts.len()));
        for ((&score, features), price) in rows.zip(prices) {
            *price = thresholds.price(simd, score, features);
        }
    }
}

struct Summing<'a>(Rows<'a>, &'a [f64]);

impl WithSimd for Summing<'_> {
    type Output = Moments;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Moments {
        let Self(Rows { thresholds, scores, features }, weights) = self;
        match thresholds.shifts.len() {
            2 => thresholds.part(simd, scores, features, weights, 2),
            3 => thresholds.part(simd, scores, features, weights, 3),
            count => thresholds.part(simd, scores, features, weights, count),
        }
    }
}

impl Moments {
    fn zero(features: usize) -> Self {
        let sums = |each: usize| vec![0.0; MAX_SEGMENTS * each];
        Self { gradient: sums(2 * features), curvature: sums(4 * features * features) }
    }
}
