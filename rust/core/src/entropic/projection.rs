//! The entropic map: where a point's mass would go on average, given the target's potentials.

use super::exponential::{Exponent, dot};
use crate::cost::{Axes, Metric};
use crate::memory::zeroed;
use crate::{Job, Result};

pub struct SoftProjection {
    targets: Axes,
    bases: Vec<f64>,
    /// These include the targets' masses.
    logs: Vec<f64>,
    zeros: Vec<f64>,
    ones: Vec<f64>,
    reg: f64,
}

impl SoftProjection {
    pub fn new(targets: &[f64], dims: usize, bases: Vec<f64>, logs: Vec<f64>, reg: f64) -> Self {
        Self {
            targets: Axes::new(targets, dims),
            zeros: vec![0.0; bases.len()],
            ones: vec![1.0; bases.len()],
            bases,
            logs,
            reg,
        }
    }

    /// The image of each row-major point, under the squared Euclidean cost.
    pub fn apply(&self, points: &[f64], job: &Job) -> Result<Vec<f64>> {
        let (dims, count) = (self.targets.dims(), self.bases.len());
        let mut images = zeroed(points.len())?;
        let block = dims * ((1 << 20) / count).max(1);
        let tasks = points.chunks(block).zip(images.chunks_mut(block)).enumerate();
        job.map_with(
            tasks,
            || vec![0.0; count],
            |weights, (task, (block_points, images))| {
                job.report("mapping rows", (task * block) as f64 / points.len() as f64);
                for (point, image) in block_points.chunks(dims).zip(images.chunks_mut(dims)) {
                    self.targets.costs_from(point, Metric::SquaredEuclidean, 0, weights);
                    let mut exponent = Exponent {
                        per_reg: self.reg.recip(),
                        own: 0.0,
                        own_log: 0.0,
                        bases: &self.bases,
                        logs: &self.logs,
                    };
                    // Most of the shift is made in the unit of cost, so that it cannot overflow.
                    exponent.own =
                        -Exponent { per_reg: 1.0, logs: &self.zeros, ..exponent }.peak(weights);
                    exponent.own_log = -exponent.peak(weights);
                    exponent.apply(weights);
                    let total = dot(weights, &self.ones);
                    for (axis, coordinate) in image.iter_mut().enumerate() {
                        *coordinate = dot(weights, self.targets.axis(axis)) / total;
                    }
                }
            },
        )?;
        Ok(images)
    }
}
