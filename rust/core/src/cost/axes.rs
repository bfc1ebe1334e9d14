//! Points stored axis by axis, for computing many costs at once.

use super::Metric;
use crate::simd::vectorized;

const LANES: usize = 32;

pub struct Axes {
    values: Vec<f64>,
    count: usize,
}

impl Axes {
    /// From row-major points, of which there is at least one.
    pub fn new(points: &[f64], dims: usize) -> Self {
        let values = (0..dims).flat_map(|axis| points[axis..].iter().step_by(dims).copied());
        Self { values: values.collect(), count: points.len() / dims }
    }

    pub fn dims(&self) -> usize {
        self.values.len() / self.count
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
        let (chunks, rest) = sums.as_chunks_mut::<LANES>();
        let rest_start = first + chunks.len() * LANES;
        for (start, chunk) in (first..).step_by(LANES).zip(chunks) {
            let mut sums = [0.0; LANES];
            for (axis, x) in point.iter().enumerate() {
                let ys = &self.values[axis * self.count + start..][..LANES];
                for lane in 0..LANES {
                    sums[lane] += term(x - ys[lane]);
                }
            }
            *chunk = sums;
        }
        for (index, sum) in (rest_start..).zip(rest) {
            *sum = point.iter().enumerate().map(|(axis, x)| term(x - self.axis(axis)[index])).sum();
        }
    }
}
