//! The network simplex, in integers, on whichever arcs it is given.
//!
//! Nodes are the rows, then the columns, then a root. Arcs run from rows to columns, from each row
//! to the root and from the root to each column; flow through the root is mass not yet placed. An
//! arc's reduced cost is `cost - potential(from) + potential(to)`. The tree stays strongly
//! feasible, so degenerate pivots cannot cycle.

use std::hint::select_unpredictable;

use super::tour::Tour;
use crate::{Job, Result};

/// The best of this many arcs enters. Pivots are cheap, so a longer search does not pay.
const BLOCK_ARCS: usize = 64;
/// Once pivots are this rare among many arcs, the nearly tight ones are swept alone for a while.
const ARCS_PER_RARE_PIVOT: usize = 512;
const MANY_ARCS: usize = 20_000;
const ARCS_PER_NEAR_ARC: usize = 16;
const NEAR_SWEEPS: usize = 100;

#[derive(Clone, Copy)]
pub struct Arc {
    pub from: u32,
    pub to: u32,
    pub cost: i64,
}

/// A node and the arc to its parent, which points up from a row and down to a column.
#[derive(Clone, Copy)]
struct Link {
    parent: u32,
    subtree_size: u32,
    flow: i64,
}

pub struct Simplex {
    rows: u32,
    links: Vec<Link>,
    /// The token that opens each node's subtree in the tour.
    openings: Vec<u32>,
    tour: Tour,
    /// The cycle of a pivot: the nodes from each end of the entering arc up to their join.
    paths: [Vec<u32>; 2],
}

impl Simplex {
    /// Starts with all mass unplaced. A massless member gets a unit, for strong feasibility.
    pub fn new([row_masses, column_masses]: [&[i64]; 2]) -> Self {
        let root = row_masses.len() + column_masses.len();
        let link = |&flow: &i64| Link { parent: root as u32, subtree_size: 1, flow: flow.max(1) };
        let mut links: Vec<Link> = row_masses.iter().chain(column_masses).map(link).collect();
        links.push(Link { parent: root as u32, subtree_size: root as u32 + 1, flow: 0 });
        Self {
            rows: row_masses.len() as u32,
            links,
            openings: (0..root).map(|node| Tour::first_edge_token(root + 1, node)).collect(),
            tour: Tour::star(root + 1),
            paths: [vec![0; root + 1], vec![0; root + 1]],
        }
    }

    pub fn root(&self) -> u32 {
        self.links.len() as u32 - 1
    }

    pub fn potential(&self, node: u32) -> i64 {
        self.tour.potential(node)
    }

    fn tree_arc(&self, node: u32) -> (u32, u32, i64) {
        let Link { parent, flow, .. } = self.links[node as usize];
        if node < self.rows { (node, parent, flow) } else { (parent, node, flow) }
    }

    /// The tree's arcs, as from, to and flow.
    pub fn tree_arcs(&self) -> impl Iterator<Item = (u32, u32, i64)> {
        (0..self.root()).map(|node| self.tree_arc(node))
    }

    /// Keeps the tree, and gives its arcs new costs.
    pub fn reprice(&mut self, cost: impl Fn(u32, u32) -> i64) {
        const UNKNOWN: i64 = i64::MIN;
        let mut potentials = vec![UNKNOWN; self.links.len()];
        potentials[self.root() as usize] = 0;
        let mut path = vec![];
        for mut node in 0..self.root() {
            while potentials[node as usize] == UNKNOWN {
                path.push(node);
                node = self.links[node as usize].parent;
            }
            let mut potential = potentials[node as usize];
            while let Some(node) = path.pop() {
                let (from, to, _) = self.tree_arc(node);
                potential += if node == from { cost(from, to) } else { -cost(from, to) };
                potentials[node as usize] = potential;
            }
        }
        self.tour.set_potentials(&potentials);
    }

    /// Sends what it can along each of some arcs that close no cycle among themselves. The
    /// potentials mean nothing until the next [`Self::reprice`].
    pub fn fill(&mut self, arcs: impl Iterator<Item = (u32, u32)>) {
        for (from, to) in arcs {
            self.pivot(Arc { from, to, cost: 0 }, 0);
        }
    }

    /// Pivots until none of `arcs` has a negative reduced cost.
    pub fn optimize(&mut self, arcs: &[Arc], job: &Job) -> Result<()> {
        let mut near = vec![];
        loop {
            let pivots = self.sweep(arcs, None, job)?;
            if pivots == 0 {
                return Ok(());
            }
            // Late on, potentials move little, and only arcs that are nearly tight go negative.
            if arcs.len() > MANY_ARCS && pivots * ARCS_PER_RARE_PIVOT < arcs.len() {
                self.list_nearly_tight(arcs, &mut near);
                let mut left_tree = vec![];
                for _ in 0..NEAR_SWEEPS {
                    if self.sweep(&near, Some(&mut left_tree), job)? == 0 {
                        break;
                    }
                    near.append(&mut left_tree);
                }
            }
        }
    }

    /// Enters the best arc of each block, and returns the number of pivots.
    fn sweep(
        &mut self,
        arcs: &[Arc],
        mut left_tree: Option<&mut Vec<Arc>>,
        job: &Job,
    ) -> Result<usize> {
        let mut pivots = 0;
        for (step, block) in arcs.chunks(BLOCK_ARCS).enumerate() {
            if step % 1024 == 0 {
                job.check()?;
            }
            let (reduced, arc) = self.most_violated(block);
            if reduced < 0 {
                let leaving = self.pivot(arc, reduced);
                left_tree.iter_mut().for_each(|left| left.push(leaving));
                pivots += 1;
            }
        }
        Ok(pivots)
    }

    /// Lists the arcs outside the tree that have about the lowest reduced costs.
    fn list_nearly_tight(&self, arcs: &[Arc], near: &mut Vec<Arc>) {
        let probes = arcs.iter().step_by(arcs.len() / 2000 + 1).map(|arc| self.reduced(arc));
        let mut probes: Vec<i64> =
            probes.filter(|&reduced| reduced > 0).chain([i64::MAX]).collect();
        let rank = probes.len() / ARCS_PER_NEAR_ARC;
        let limit = *probes.select_nth_unstable(rank).1;
        let parent = |node: u32| self.links[node as usize].parent;
        near.clear();
        near.extend(arcs.iter().filter(|arc| {
            self.reduced(arc) < limit && parent(arc.from) != arc.to && parent(arc.to) != arc.from
        }));
    }

    #[inline(always)]
    fn reduced(&self, arc: &Arc) -> i64 {
        arc.cost - self.potential(arc.from) + self.potential(arc.to)
    }

    #[inline(always)]
    fn most_violated(&self, arcs: &[Arc]) -> (i64, Arc) {
        let (mut least, mut best) = (0, 0);
        for (index, arc) in arcs.iter().enumerate() {
            let reduced = self.reduced(arc);
            best = select_unpredictable(reduced < least, index, best);
            least = least.min(reduced);
        }
        (least, arcs[best])
    }

    /// Returns the arc that leaves the tree.
    fn pivot(&mut self, entering: Arc, reduced: i64) -> Arc {
        let lens = self.trace_cycle(entering);
        let (side, position, amount) = self.find_leaving(lens);
        let leaving = self.paths[side][position] as usize;
        let (size, opening) = (self.links[leaving].subtree_size, self.openings[leaving]);
        let (from, to, _) = self.tree_arc(leaving as u32);
        let left = Arc { from, to, cost: self.potential(from) - self.potential(to) };
        self.push_flow(lens, amount, side, size);
        let (inner, outer, shift) = match side {
            0 => (entering.from, entering.to, reduced),
            _ => (entering.to, entering.from, -reduced),
        };
        self.reverse_stem(
            side,
            position,
            Link { parent: outer, subtree_size: size, flow: amount },
            opening,
        );
        self.tour.rehang(opening, inner, outer, shift);
        left
    }

    /// Fills `paths` and returns their lengths.
    fn trace_cycle(&mut self, arc: Arc) -> [usize; 2] {
        let [first_path, second_path] = &mut self.paths;
        let (mut first, mut second, mut lens) = (arc.from, arc.to, [0, 0]);
        while first != second {
            let (a, b) = (self.links[first as usize], self.links[second as usize]);
            (first_path[lens[0]], second_path[lens[1]]) = (first, second);
            // The node with the smaller subtree cannot be the join.
            let first_climbs = a.subtree_size < b.subtree_size;
            first = select_unpredictable(first_climbs, a.parent, first);
            second = select_unpredictable(first_climbs, second, b.parent);
            lens = [lens[0] + usize::from(first_climbs), lens[1] + usize::from(!first_climbs)];
        }
        lens
    }

    /// The side and position of the last arc to run dry, going round from the join, and its flow.
    /// Paths alternate between rows and columns, and flow falls on the arc of every other node.
    fn find_leaving(&self, lens: [usize; 2]) -> (usize, usize, i64) {
        let mut leaving = (0, 0, i64::MAX);
        for (side, len) in lens.into_iter().enumerate() {
            for position in (0..len).step_by(2) {
                let flow = self.links[self.paths[side][position] as usize].flow;
                if flow < leaving.2 || (side == 1 && flow == leaving.2) {
                    leaving = (side, position, flow);
                }
            }
        }
        leaving
    }

    /// Sends `amount` round the cycle, and moves `size` nodes from `losing_side` to the other.
    fn push_flow(&mut self, lens: [usize; 2], amount: i64, losing_side: usize, size: u32) {
        for (side, path) in self.paths.iter().enumerate() {
            let growth = if side == losing_side { size.wrapping_neg() } else { size };
            let mut change = -amount;
            for &node in &path[..lens[side]] {
                let link = &mut self.links[node as usize];
                link.flow += change;
                link.subtree_size = link.subtree_size.wrapping_add(growth);
                change = -change;
            }
        }
    }

    /// Makes each node up to the leaving one the child of the node before it.
    fn reverse_stem(&mut self, side: usize, last: usize, mut link: Link, mut opening: u32) {
        for &node in &self.paths[side][..=last] {
            let old = std::mem::replace(&mut self.links[node as usize], link);
            // `push_flow` took the whole subtree's size off, which leaves minus what lies beyond.
            link = Link {
                parent: node,
                subtree_size: old.subtree_size.wrapping_neg(),
                flow: old.flow,
            };
            opening = std::mem::replace(&mut self.openings[node as usize], opening) ^ 1;
        }
    }
}
