//! The vector kernel of point searches. A packet of neighbouring points descends the other cloud's
//! tree together, in single precision; whatever might beat a limit is then priced exactly.

use pulp::{Simd, WithSimd};

use super::cloud::TILE;
use super::envelope::{Envelope, FAR, rounding};
use super::kdtree::LEAF;
use super::{Cloud, Metric, Shortlist};
use crate::simd::{lanes_where, mask_bits, set_bits};

/// Vectors in a packet: with a tile, enough independent sums to fill the multipliers.
const VECTORS: usize = 2;

pub struct Screen<'a, 'b> {
    pub metric: Metric,
    pub members: &'a Cloud,
    pub partners: &'a Cloud,
    pub against: &'a [f64],
    pub envelope: &'a Envelope,
    pub first: usize,
    pub lists: &'a mut [Shortlist<'b>],
}

impl WithSimd for Screen<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // A literal metric in each arm lets the compiler drop the others from the loops.
        match self.metric {
            Metric::SquaredEuclidean => self.run(simd, Metric::SquaredEuclidean),
            Metric::Euclidean => self.run(simd, Metric::Euclidean),
            Metric::CityBlock => self.run(simd, Metric::CityBlock),
            Metric::Dirichlet => unreachable!("it has a search of its own"),
        }
    }
}

type Wide<S> = [<S as Simd>::f32s; VECTORS];

/// One packet's view of the search.
struct Packet<'a, S: Simd> {
    simd: S,
    metric: Metric,
    /// Framed coordinates by axis; times -2 for the squared Euclidean cost.
    axes: &'a [Wide<S>],
    /// A partner whose screened value is at least this cannot enter the lane's list.
    limits: Wide<S>,
}

impl Screen<'_, '_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S, metric: Metric) {
        let (dims, width) = (self.members.dims, VECTORS * S::F32_LANES);
        let factor = if metric == Metric::SquaredEuclidean { -2.0 } else { 1.0 };
        let mut axes = vec![[simd.splat_f32s(0.0); VECTORS]; dims];
        let mut pending: Vec<(usize, Wide<S>)> = Vec::with_capacity(64);
        for start in (0..self.lists.len()).step_by(width) {
            let used = width.min(self.lists.len() - start);
            let mut limits = [simd.splat_f32s(f32::NEG_INFINITY); VECTORS];
            for lane in 0..width {
                let member = self.first + start + lane.min(used - 1);
                let tiles = &self.members.tiles[member / TILE * dims..][..dims];
                for (axis, tile) in axes.iter_mut().zip(tiles) {
                    lanes::<S>(axis)[lane] = factor * tile[member % TILE];
                }
                if lane < used {
                    lanes::<S>(&mut limits)[lane] = self.screening_limit(start + lane, metric);
                }
            }
            let mut packet = Packet { simd, metric, axes: &axes, limits };

            if self.partners.nodes.is_empty() {
                // Starting in different places keeps members from all choosing the same ties.
                let leaves = self.partners.count().div_ceil(LEAF);
                let first_leaf = (self.first + start) * leaves / self.members.count();
                for leaf in (first_leaf..leaves).chain(0..first_leaf) {
                    self.scan_leaf(&mut packet, start, leaf * LEAF);
                }
                continue;
            }
            pending.push((0, [simd.splat_f32s(f32::NEG_INFINITY); VECTORS]));
            while let Some((index, bound)) = pending.pop() {
                if packet.lanes_below(bound) == 0 {
                    continue;
                }
                let node = self.partners.nodes[index];
                let Some(second) = node.second_child else {
                    self.scan_leaf(&mut packet, start, node.start);
                    continue;
                };
                let near = (index + 1, packet.node_bound(self.partners, self.envelope, index + 1));
                let far = (second, packet.node_bound(self.partners, self.envelope, second));
                let swapped = packet.total(far.1) < packet.total(near.1);
                pending.extend(if swapped { [near, far] } else { [far, near] });
            }
        }
    }

    #[inline(always)]
    fn screening_limit(&self, list: usize, metric: Metric) -> f32 {
        let size = self.members.sizes[self.first + list];
        let own = if metric == Metric::SquaredEuclidean { size } else { 0.0 };
        let limit = self.lists[list].limit * metric.scaling(self.members.frame.scale) - own;
        let limit = crate::numeric::greater(limit, -FAR);
        (limit + rounding(self.members.dims) * (limit.abs() + size)) as f32
    }

    #[inline(always)]
    fn scan_leaf<S: Simd>(&mut self, packet: &mut Packet<S>, start: usize, first_partner: usize) {
        let (simd, dims) = (packet.simd, self.members.dims);
        let heights = self.envelope.heights[first_partner..][..LEAF].as_chunks::<TILE>().0;
        let tiles = &self.partners.tiles[first_partner / TILE * dims..][..LEAF / TILE * dims];
        let mut values = [packet.limits; LEAF];
        let mut least = [simd.splat_f32s(f32::INFINITY); VECTORS];
        for (tile, values) in values.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            *values = packet.tile_values(&tiles[tile * dims..][..dims], &heights[tile]);
            for value in values {
                least = [simd.min_f32s(least[0], value[0]), simd.min_f32s(least[1], value[1])];
            }
        }
        for lane in set_bits(packet.lanes_below(least)) {
            let limit = lanes::<S>(&mut packet.limits)[lane];
            let hits = lanes_where(|partner| {
                bytemuck::cast_slice::<_, f32>(&values[partner])[lane] < limit
            });
            let point = self.members.point(self.first + start + lane);
            for partner in set_bits(hits) {
                let partner = first_partner + partner;
                let cost = packet.metric.between(point, self.partners.point(partner));
                self.lists[start + lane].offer(cost - self.against[partner], partner);
            }
            lanes::<S>(&mut packet.limits)[lane] =
                self.screening_limit(start + lane, packet.metric);
        }
    }
}

#[inline(always)]
fn lanes<S: Simd>(wide: &mut Wide<S>) -> &mut [f32] {
    bytemuck::cast_slice_mut(wide)
}

impl<S: Simd> Packet<'_, S> {
    #[inline(always)]
    fn lanes_below(&self, values: Wide<S>) -> u32 {
        let low = mask_bits(self.simd.less_than_f32s(values[0], self.limits[0]), S::F32_LANES);
        let high = mask_bits(self.simd.less_than_f32s(values[1], self.limits[1]), S::F32_LANES);
        low | high << S::F32_LANES
    }

    #[inline(always)]
    fn total(&self, values: Wide<S>) -> f32 {
        self.simd.reduce_sum_f32s(self.simd.add_f32s(values[0], values[1]))
    }

    /// Adds one axis of the cost, given the gap along it.
    #[inline(always)]
    fn add_gap(&self, sum: S::f32s, gap: S::f32s) -> S::f32s {
        match self.metric {
            Metric::CityBlock => self.simd.add_f32s(sum, self.simd.abs_f32s(gap)),
            _ => self.simd.mul_add_e_f32s(gap, gap, sum),
        }
    }

    #[inline(always)]
    fn finish(&self, sum: S::f32s, height: f32) -> S::f32s {
        let cost = if self.metric == Metric::Euclidean { self.simd.sqrt_f32s(sum) } else { sum };
        self.simd.add_f32s(cost, self.simd.splat_f32s(height))
    }

    #[inline(always)]
    fn tile_values(&self, tile: &[[f32; TILE]], heights: &[f32; TILE]) -> [Wide<S>; TILE] {
        let simd = self.simd;
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE];
        for (x, ys) in self.axes.iter().zip(tile) {
            for (sums, &y) in sums.iter_mut().zip(ys) {
                let y = simd.splat_f32s(y);
                for (sum, &x) in sums.iter_mut().zip(x) {
                    *sum = match self.metric {
                        Metric::SquaredEuclidean => simd.mul_add_e_f32s(x, y, *sum),
                        _ => self.add_gap(*sum, simd.sub_f32s(x, y)),
                    };
                }
            }
        }
        for (sums, &height) in sums.iter_mut().zip(heights) {
            *sums = [self.finish(sums[0], height), self.finish(sums[1], height)];
        }
        sums
    }

    /// A lower bound on the screened value of every point under a node.
    #[inline(always)]
    fn node_bound(&self, cloud: &Cloud, envelope: &Envelope, node: usize) -> Wide<S> {
        let (simd, dims) = (self.simd, self.axes.len());
        let mut sums = [simd.splat_f32s(0.0); VECTORS];
        for (axis, (x, &(middle, reach))) in
            self.axes.iter().zip(&cloud.boxes[node * dims..]).enumerate()
        {
            let (middle, reach) = (simd.splat_f32s(middle), simd.splat_f32s(reach));
            for (sum, &x) in sums.iter_mut().zip(x) {
                if self.metric == Metric::SquaredEuclidean {
                    let profile = envelope.profiles[node * dims + axis];
                    let slope = simd.add_f32s(x, simd.splat_f32s(profile.slope));
                    let t = simd.mul_f32s(slope, simd.splat_f32s(profile.to_minimum));
                    let t = simd.max_f32s(simd.min_f32s(t, reach), simd.neg_f32s(reach));
                    let rise = simd.mul_add_e_f32s(t, simd.splat_f32s(profile.curve), slope);
                    *sum = simd.mul_add_e_f32s(t, rise, simd.mul_add_e_f32s(x, middle, *sum));
                } else {
                    let outside = simd.sub_f32s(simd.abs_f32s(simd.sub_f32s(x, middle)), reach);
                    *sum = self.add_gap(*sum, simd.max_f32s(outside, simd.splat_f32s(0.0)));
                }
            }
        }
        [self.finish(sums[0], envelope.floors[node]), self.finish(sums[1], envelope.floors[node])]
    }
}
