//! Coarsening a cost matrix, by recovering the geometry that most matrices come from.

use super::kdtree::spatial_order;
use super::{COLUMNS, CoarseSolver, Cost, Dense, Query, ROWS, Sides, Sketch, coarsening, refined};
use crate::{Job, Result};

/// Members are placed in space by their costs to this many members of the other side.
const LANDMARKS: usize = 12;

/// One side of a coarser matrix: runs of `order`, each with one member to stand for it.
struct Merged {
    order: Vec<u32>,
    representatives: Vec<usize>,
    masses: Vec<f64>,
}

impl Dense<'_> {
    pub(super) fn sketch(
        &self,
        masses: Sides<&[f64]>,
        solve: CoarseSolver,
        job: &Job,
    ) -> Result<Option<Sketch>> {
        let Some(merged) = coarsening(self.shape()) else { return Ok(None) };
        let rows = self.arranged(ROWS, job)?;
        if !self.has_structure(&rows.0) {
            return Ok(None);
        }
        let chosen = [(ROWS, rows), (COLUMNS, self.arranged(COLUMNS, job)?)];
        let chosen =
            job.map(chosen, |(side, arranged)| Merged::new(arranged, masses[side], merged[side]))?;
        let (rows, columns) = (&chosen[ROWS].representatives, &chosen[COLUMNS].representatives);
        let mut costs = crate::memory::zeroed(rows.len() * columns.len())?;
        job.map(costs.chunks_mut(columns.len()).zip(rows), |(costs, &row)| {
            let row = self.row(row);
            costs.iter_mut().zip(columns).for_each(|(cost, &column)| *cost = row[column]);
        })?;
        let coarse = Dense { costs: &costs, columns: columns.len() };
        let sketch = solve(&coarse, [&chosen[ROWS].masses, &chosen[COLUMNS].masses])?;
        let mut against = vec![f64::NEG_INFINITY; masses[ROWS].len()];
        rows.iter().zip(sketch.potentials).for_each(|(&row, potential)| against[row] = potential);
        let potentials = self.search(Query::best(COLUMNS, &against), job)?.minima();
        let pairs = refined(&sketch.pairs, |side, run| {
            chosen[side].order[run * merged[side]..].iter().copied().take(merged[side])
        });
        Ok(Some(Sketch { potentials, pairs }))
    }

    /// Whether rows that are neighbours in `order` resemble each other beyond the landmarks.
    fn has_structure(&self, order: &[u32]) -> bool {
        let probes = order.len().clamp(64, 256);
        let closer = (0..probes).filter(|probe| {
            let at = probe * (order.len() - 1) / probes / 2 * 2;
            let [row, near, far] =
                [at, at + 1, at + order.len() / 2].map(|at| order[at % order.len()]);
            let [j, k] =
                [probe * 7919 + 1, probe * 4099 + self.columns / 2].map(|j| j % self.columns);
            let preference = |row: u32| self.at(row as usize, j) - self.at(row as usize, k);
            let gap = |other: u32| (preference(row) - preference(other)).abs();
            gap(near) < gap(far)
        });
        5 * closer.count() > 3 * probes
    }

    /// Orders a side's members so that neighbours have similar costs, and returns their places.
    fn arranged(&self, side: usize, job: &Job) -> Result<(Vec<u32>, Vec<f64>)> {
        let members = self.shape()[side];
        let others = self.shape()[1 - side];
        let mut places = Vec::with_capacity(members * LANDMARKS);
        for member in 0..members {
            let costs: [f64; LANDMARKS] = std::array::from_fn(|landmark| {
                let other = landmark * others / LANDMARKS;
                let cost = self.between(side, member, other);
                if cost.abs() < 1e100 { cost } else { 0.0 }
            });
            // A constant added to a member's costs does not change whom it resembles.
            let mean = costs.iter().sum::<f64>() / LANDMARKS as f64;
            places.extend(costs.map(|cost| cost - mean));
        }
        Ok((spatial_order(&mut places, LANDMARKS, job)?, places))
    }
}

impl Merged {
    /// Picks the most central of every `merged` members.
    fn new((order, places): (Vec<u32>, Vec<f64>), masses: &[f64], merged: usize) -> Self {
        let groups = order.chunks(merged).zip(places.chunks(merged * LANDMARKS));
        let representatives = groups.map(|(members, places)| {
            let mass = |member: &u32| masses[*member as usize];
            let remoteness = |from: &[f64]| -> f64 {
                let gap =
                    |to: &[f64]| from.iter().zip(to).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
                places
                    .chunks(LANDMARKS)
                    .zip(members)
                    .map(|(to, member)| mass(member) * gap(to))
                    .sum()
            };
            let central = places.chunks(LANDMARKS).map(remoteness).zip(members);
            let (_, &member) =
                central.min_by(|a, b| a.0.total_cmp(&b.0)).expect("groups are not empty");
            (member as usize, members.iter().map(mass).sum::<f64>())
        });
        let (representatives, masses) = representatives.unzip();
        Self { order, representatives, masses }
    }
}
