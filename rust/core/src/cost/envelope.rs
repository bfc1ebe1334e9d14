//! Lower bounds on `cost - potential`, for each point of a cloud and for each node of its tree.
//!
//! Everything is in the cloud's frame, and lowered by more than single precision can err.

use super::kdtree::LEAF;
use super::{Cloud, Metric};
use crate::numeric::{greater, lesser};
use crate::{Job, Result};

/// Beyond this, a framed value is treated as infinite, on the side that keeps bounds valid.
pub const FAR: f64 = 1e34;

/// The relative error of a screened value, with room to spare.
pub fn rounding(dims: usize) -> f64 {
    (dims + 6) as f64 * f64::from(f32::EPSILON)
}

/// Along one axis of a node, with `t = y - middle`, the height rises by `slope t + curve t^2`.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    pub slope: f32,
    pub curve: f32,
    /// `-1 / (2 curve)`, which turns a slope into the place of the minimum.
    pub to_minimum: f32,
}

pub struct Envelope {
    /// Each point's height: minus its potential, plus `|y|^2` for the squared Euclidean cost.
    /// Padded with infinity to whole leaves.
    pub heights: Vec<f32>,
    /// For each node, a floor under its points' heights less its profiles.
    pub floors: Vec<f32>,
    pub profiles: Vec<Profile>,
}

impl Envelope {
    pub fn new(cloud: &Cloud, potentials: &[f64], metric: Metric, job: &Job) -> Result<Self> {
        let (scaling, rounding) = (metric.scaling(cloud.frame.scale), rounding(cloud.dims));
        let squared = metric == Metric::SquaredEuclidean;
        let heights = potentials.iter().zip(&cloud.sizes).map(|(potential, &size)| {
            let height = lesser(if squared { size } else { 0.0 } - potential * scaling, FAR);
            height - rounding * (height.abs() + size) - f64::from(f32::MIN_POSITIVE)
        });
        let mut heights: Vec<f64> = heights.collect();
        let mut narrow: Vec<f32> = heights.iter().map(|&height| height as f32).collect();
        narrow.resize(cloud.count().next_multiple_of(LEAF), f32::INFINITY);
        let mut envelope = Self {
            heights: narrow,
            floors: vec![0.0; cloud.nodes.len()],
            profiles: vec![Profile::default(); if squared { cloud.boxes.len() } else { 0 }],
        };
        if cloud.nodes.is_empty() {
            return Ok(envelope);
        }
        if squared {
            let fit = Fit { cloud, heights: &heights, job };
            let flat = vec![(0.0, Profile::default()); cloud.dims];
            fit.subtree(
                0,
                &flat,
                &mut heights.clone(),
                &mut envelope.floors,
                &mut envelope.profiles,
            )?;
        } else {
            for (index, node) in cloud.nodes.iter().enumerate().rev() {
                envelope.floors[index] = match node.second_child {
                    Some(second) => lesser(envelope.floors[index + 1], envelope.floors[second]),
                    None => heights.drain(node.start..).fold(FAR, lesser) as f32,
                };
            }
        }
        Ok(envelope)
    }
}

/// Optimal heights are convex and steep, so a constant floor would prune nothing. Each node gets a
/// separable quadratic instead, refined from its parent's by a sweep of least squares.
struct Fit<'a> {
    cloud: &'a Cloud,
    heights: &'a [f64],
    job: &'a Job,
}

impl Fit<'_> {
    /// `residuals` are the node's heights less the `parent` profiles, given with their middles.
    fn subtree(
        &self,
        index: usize,
        parent: &[(f32, Profile)],
        residuals: &mut [f64],
        floors: &mut [f32],
        profiles: &mut [Profile],
    ) -> Result<()> {
        let (cloud, node) = (self.cloud, self.cloud.nodes[index]);
        let boxes = &cloud.boxes[index * cloud.dims..][..cloud.dims];
        let axis = |axis: usize| &cloud.axes[axis * cloud.count()..][node.start..node.end];
        let (own, profiles) = profiles.split_at_mut(cloud.dims);
        let mut magnitude = 0.0;
        for (k, (&(middle, reach), &(parent_middle, inherited))) in
            boxes.iter().zip(parent).enumerate()
        {
            let (middle, reach) = (f64::from(middle), f64::from(reach));
            let curve = f64::from(inherited.curve);
            let slope =
                f64::from(inherited.slope) + 2.0 * curve * (middle - f64::from(parent_middle));
            own[k] = refine(axis(k), middle, reach, residuals, slope, curve);
            let (slope, curve) = (f64::from(own[k].slope), f64::from(own[k].curve));
            magnitude += (middle.abs() + reach).powi(2) + reach * (slope.abs() + curve * reach);
        }

        // The sweep only guides the choice of profiles; the floor is computed from them afresh.
        residuals.copy_from_slice(&self.heights[node.start..node.end]);
        for (k, (profile, &(middle, _))) in own.iter().zip(boxes).enumerate() {
            let [middle, slope, curve] = [middle, profile.slope, profile.curve].map(f64::from);
            for (residual, y) in residuals.iter_mut().zip(axis(k)) {
                *residual -= (y - middle) * (slope + curve * (y - middle));
            }
        }
        let floor = crate::numeric::bounds(residuals).0;
        floors[0] =
            greater(floor - rounding(cloud.dims) * (floor.abs() + magnitude), -FAR * FAR) as f32;

        let Some(second) = node.second_child else { return Ok(()) };
        let fitted: Vec<_> =
            boxes.iter().zip(own).map(|(&(middle, _), own)| (middle, *own)).collect();
        let first_nodes = second - index - 1;
        let residuals = residuals.split_at_mut(cloud.nodes[second].start - node.start);
        let floors = floors[1..].split_at_mut(first_nodes);
        let profiles = profiles.split_at_mut(first_nodes * cloud.dims);
        let children = [
            (index + 1, residuals.0, floors.0, profiles.0),
            (second, residuals.1, floors.1, profiles.1),
        ];
        let descend = |(child, residuals, floors, profiles)| {
            self.subtree(child, &fitted, residuals, floors, profiles)
        };
        if first_nodes < 64 {
            return children.into_iter().try_for_each(descend);
        }
        self.job.try_map(children, descend).map(drop)
    }
}

/// Regresses `residuals` on a parabola in `y`, adds that to the given one, and updates them.
fn refine(
    y: &[f64],
    middle: f64,
    reach: f64,
    residuals: &mut [f64],
    slope: f64,
    curve: f64,
) -> Profile {
    let stride = y.len().div_ceil(2 * LEAF);
    let per_reach = reach.recip();
    let [mut n, mut t1, mut t2, mut t3, mut t4, mut r0, mut r1, mut r2] = [0.0; 8];
    for (y, &r) in y.iter().zip(&*residuals).step_by(stride) {
        let t = (y - middle) * per_reach;
        let square = t * t;
        (n, t1, t2, t3, t4) = (n + 1.0, t1 + t, t2 + square, t3 + square * t, t4 + square * square);
        (r0, r1, r2) = (r0 + r, r1 + r * t, r2 + r * square);
    }
    // The ridge keeps the inherited profile where the points take too few values to show another.
    let ridge = 0.01 * n;
    let (a, b, c) = (t2 - t1 * t1 / n + ridge, t3 - t1 * t2 / n, t4 - t2 * t2 / n + ridge);
    let (u, v) = (r1 - r0 * t1 / n, r2 - r0 * t2 / n);
    let extra_curve = (a * v - b * u) / (a * c - b * b) * per_reach * per_reach;
    let new_curve = lesser(greater(curve + extra_curve, 1e-3), 1e6);
    let extra_curve = new_curve - curve;
    let extra_slope = (u - b * extra_curve * reach * reach) / a * per_reach;
    let new_slope = lesser(greater(slope + extra_slope, -1e16), 1e16);
    for (y, residual) in y.iter().zip(residuals).step_by(stride) {
        *residual -= (y - middle) * (new_slope - slope + extra_curve * (y - middle));
    }
    let curve = new_curve as f32;
    Profile { slope: new_slope as f32, curve, to_minimum: -0.5 / curve }
}
