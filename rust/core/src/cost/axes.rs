//! Points stored axis by axis, for computing many costs at once.

use super::Metric;
use crate::simd::vectorized;

const LANES: usize = 32;

pub struct Axes {
    /// Followed by `LANES` zeros, so that the last points too can be read as a whole chunk.
    values: Vec<f64>,
    count: usize,
}

impl Axes {
    /// From row-major points, of which there is at least one.
    pub fn new(points: &[f64], dims: usize) -> Self {
        let values = (0..dims).flat_map(|axis| points[axis..].iter().step_by(dims).copied());
        Self { values: values.chain([0.0; LANES]).collect(), count: points.len() / dims }
    }

    pub fn dims(&self) -> usize {
        (self.values.len() - LANES) / self.count
    }

    #[inline(always)]
    pub fn axis(&self, axis: usize) -> &[f64] {
        &self.values[axis * self.count..][..self.count]
    }

    /// Writes the costs from `point` to the points from `first` on, to the bit as [`Metric::between`].
    pub fn costs_from(&self, point: &[f64], metric: Metric, first: usize, costs: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                match metric {
                    Metric::CityBlock => self.sum_over_axes(point, first, costs, f64::abs),
                    _ => self.sum_over_axes(point, first, costs, |gap| gap * gap),
                }
                if metric == Metric::Euclidean {
                    costs.iter_mut().for_each(|cost| *cost = cost.sqrt());
                }
            },
        );
    }

    #[inline(always)]
    fn sum_over_axes(
        &self,
        point: &[f64],
        first: usize,
        sums: &mut [f64],
        term: impl Fn(f64) -> f64,
    ) {
        for (start, chunk) in (first..).step_by(LANES).zip(sums.chunks_mut(LANES)) {
            let mut sums = [0.0; LANES];
            for (axis, x) in point.iter().enumerate() {
                let ys = &self.values[axis * self.count + start..][..LANES];
                for lane in 0..LANES {
                    sums[lane] += term(x - ys[lane]);
                }
            }
            match chunk.first_chunk_mut() {
                Some(whole) => *whole = sums,
                None => chunk.copy_from_slice(&sums[..chunk.len()]),
            }
        }
    }
}
