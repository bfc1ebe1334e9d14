//! Points in k-d tree order, with the single-precision copy that searches screen on.

use std::sync::OnceLock;

use super::kdtree::{self, LEAF, Node};
use super::{Axes, Metric};
use crate::numeric::greater;
use crate::{Job, Result};

/// Points whose coordinates are stored together, axis by axis.
pub const TILE: usize = 4;

/// The shift and scale that bring two clouds into the comfortable range of `f32`.
#[derive(Clone)]
pub struct Frame {
    origin: Vec<f64>,
    pub scale: f64,
}

impl Frame {
    pub fn around(clouds: [&[f64]; 2], dims: usize) -> Self {
        // A median, since one outlier would drag a mean away from all the other points.
        let median = |axis: usize| {
            let probes = clouds.iter().flat_map(|cloud| {
                cloud[axis..].iter().step_by(dims * (cloud.len() / dims).div_ceil(64)).copied()
            });
            let mut probes: Vec<f64> = probes.collect();
            let middle = probes.len() / 2;
            *probes.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        let origin: Vec<f64> = (0..dims).map(median).collect();
        let offsets = clouds.iter().flat_map(|cloud| cloud.iter().zip(origin.iter().cycle()));
        let reach = offsets.fold(1e-100, |most, (x, origin)| greater(most, (x - origin).abs()));
        Self { origin, scale: 2f64.powi(30 - reach.log2().ceil() as i32) }
    }
}

pub struct Cloud {
    pub dims: usize,
    /// Where each point stood before ordering.
    pub origins: Vec<u32>,
    pub points: Vec<f64>,
    by_axis: OnceLock<Axes>,
    pub(super) frame: Frame,
    /// Framed coordinates, all of one axis and then the next.
    pub(super) axes: Vec<f64>,
    /// Framed coordinates by tile, then axis; padded with zeros to whole leaves.
    pub(super) tiles: Vec<[f32; TILE]>,
    /// Each framed point's cost to the frame's origin, which bounds its rounding errors.
    pub(super) sizes: Vec<f64>,
    pub(super) nodes: Vec<Node>,
    /// The middle and half-width of each node along each axis.
    pub(super) boxes: Vec<(f32, f32)>,
}

impl Cloud {
    /// Orders two sets of row-major points, neither empty, in one frame.
    pub fn pair(
        points: [Vec<f64>; 2],
        dims: usize,
        metric: Metric,
        job: &Job,
    ) -> Result<[Self; 2]> {
        let frame = Frame::around([&points[0], &points[1]], dims);
        let clouds = job.try_map(points, |points| Self::new(points, dims, &frame, metric, job))?;
        Ok(clouds.try_into().unwrap_or_else(|_| unreachable!("two clouds go in")))
    }

    pub(super) fn new(
        mut points: Vec<f64>,
        dims: usize,
        frame: &Frame,
        metric: Metric,
        job: &Job,
    ) -> Result<Self> {
        let origins = kdtree::spatial_order(&mut points, dims, job)?;
        let len = origins.len();
        let mut axes = vec![0.0; points.len()];
        let mut tiles = vec![[0.0; TILE]; len.next_multiple_of(LEAF) / TILE * dims];
        let mut sizes = Vec::with_capacity(len);
        for (index, point) in points.chunks_exact(dims).enumerate() {
            for (axis, (x, origin)) in point.iter().zip(&frame.origin).enumerate() {
                let framed = (x - origin) * frame.scale;
                axes[axis * len + index] = framed;
                tiles[index / TILE * dims + axis][index % TILE] = framed as f32;
            }
            sizes.push(metric.between(point, &frame.origin) * metric.scaling(frame.scale));
        }
        // With fewer leaves than this, no bound is tight enough to repay its own cost.
        let prunable = (len / LEAF) as f64 >= 2f64.powf(1.25 * dims as f64).max(8.0);
        let nodes = if prunable { kdtree::nodes(len) } else { vec![] };
        let boxes = nodes.iter().flat_map(|node| {
            axes.chunks_exact(len).map(|axis| kdtree::extent(&axis[node.start..node.end]))
        });
        let boxes = boxes.collect();
        Ok(Self {
            dims,
            origins,
            points,
            by_axis: OnceLock::new(),
            frame: frame.clone(),
            axes,
            tiles,
            sizes,
            nodes,
            boxes,
        })
    }

    pub fn count(&self) -> usize {
        self.origins.len()
    }

    #[inline(always)]
    pub fn point(&self, index: usize) -> &[f64] {
        &self.points[index * self.dims..][..self.dims]
    }

    pub(super) fn by_axis(&self) -> &Axes {
        self.by_axis.get_or_init(|| Axes::new(&self.points, self.dims))
    }

    /// Whether a point that had no say in the frame is near enough to be screened in it.
    pub(super) fn fits_frame(&self, index: usize) -> bool {
        self.sizes[index] < 1e28
    }

    /// The centres of mass of runs of `merged` points, and their masses.
    pub(super) fn coarsened(
        &self,
        masses: &[f64],
        merged: usize,
        metric: Metric,
        job: &Job,
    ) -> Result<(Self, Vec<f64>)> {
        let totals: Vec<f64> = masses.chunks(merged).map(|run| run.iter().sum()).collect();
        let mut centres = vec![0.0; totals.len() * self.dims];
        for (index, mass) in masses.iter().enumerate() {
            let centre = &mut centres[index / merged * self.dims..][..self.dims];
            let share = mass / totals[index / merged];
            centre.iter_mut().zip(self.point(index)).for_each(|(centre, x)| *centre += share * x);
        }
        let cloud = Self::new(centres, self.dims, &self.frame, metric, job)?;
        let masses = cloud.origins.iter().map(|&origin| totals[origin as usize]).collect();
        Ok((cloud, masses))
    }
}
