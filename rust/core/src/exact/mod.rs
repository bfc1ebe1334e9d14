//! Exact transport, certified by potentials that are feasible for every pair.

mod candidates;
mod certified;
mod feasibility;
mod greedy;
mod masses;
mod merged;
mod occupied;
mod points;
mod potentials;
mod rounds;
mod simplex;
mod smoothing;
mod start;
mod tour;

use crate::adjacency::Adjacency;
use crate::cost::{COLUMNS, Cost, Dense, Metric, ROWS, Sides};
use crate::numeric::{Sum, sum};
use crate::{Job, Result};
use certified::{Optimum, optimum};
use masses::Masses;
pub use potentials::{rough_potentials, tight_potentials};

pub struct Solution {
    /// The plan in compressed rows, each with increasing columns.
    pub starts: Vec<usize>,
    pub columns: Vec<u32>,
    pub flows: Vec<f64>,
    pub potentials: Sides<Vec<f64>>,
    pub cost: f64,
    pub duality_gap: f64,
    /// The L1 error of both marginals, over the total mass.
    pub marginal_error: f64,
}

/// Masses are not negative, and their positive totals agree up to rounding.
pub fn solve(cost: &dyn Cost, masses: Sides<&[f64]>, job: &Job) -> Result<Solution> {
    let units = Masses::new(masses);
    let optimum = optimum(cost, &units, job)?;
    Ok(Solution::new(optimum, masses, &units, |row, column| cost.at(row, column)))
}

/// The same for a matrix, whose identical rows and columns are merged.
pub fn solve_dense(cost: Dense, masses: Sides<&[f64]>, job: &Job) -> Result<Solution> {
    let distinct = if cost.seems_repetitive() { cost.distinct(job)? } else { None };
    let Some(distinct) = distinct else { return solve(&cost, masses, job) };
    let (units, groups) = (Masses::new(masses), distinct.groups.each_ref().map(Vec::as_slice));
    let merged = Dense { costs: &distinct.costs, columns: distinct.columns };
    let optimum = merged::optimum_of_groups(&merged, groups, &units, job)?;
    Ok(Solution::new(optimum, masses, &units, |row, column| cost.at(row, column)))
}

/// The same between two sets of finite, row-major points.
pub fn solve_points(
    points: Sides<&[f64]>,
    dims: usize,
    metric: Metric,
    masses: Sides<&[f64]>,
    job: &Job,
) -> Result<Solution> {
    let units = Masses::new(masses);
    let optimum = points::optimum_of_points(points, dims, metric, &units, job)?;
    let point = |side: usize, member: usize| &points[side][member * dims..][..dims];
    Ok(Solution::new(optimum, masses, &units, |i, j| {
        metric.between(point(ROWS, i), point(COLUMNS, j))
    }))
}

impl Solution {
    fn new(
        optimum: Optimum,
        masses: Sides<&[f64]>,
        units: &Masses,
        cost: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let Optimum { mut flows, potentials } = optimum;
        flows.retain(|flow| !units.is_rounding(flow));
        let mut plan = Adjacency::new(masses[ROWS].len(), || {
            flows.iter().map(|flow| {
                let row = flow.row as usize;
                (
                    row,
                    (
                        flow.column,
                        masses[ROWS][row] * (flow.units as f64 / units.units[ROWS][row] as f64),
                    ),
                )
            })
        });
        for span in plan.starts.windows(2) {
            plan.items[span[0]..span[1]].sort_unstable_by_key(|item| item.0);
        }
        let mut missing = masses.map(<[f64]>::to_vec);
        let mut primal = Sum::default();
        for (row, (column, flow)) in plan.iter() {
            primal.add(flow * cost(row, column as usize));
            missing[ROWS][row] -= flow;
            missing[COLUMNS][column as usize] -= flow;
        }
        let weighted = masses.iter().copied().flatten().zip(potentials.iter().flatten());
        let dual = sum(weighted.map(|(mass, potential)| mass * potential));
        let (columns, flows) = plan.items.into_iter().unzip();
        Self {
            starts: plan.starts,
            columns,
            flows,
            potentials,
            cost: primal.value(),
            duality_gap: (primal.value() - dual).abs(),
            marginal_error: sum(missing.iter().flatten().map(|m| m.abs()))
                / sum(masses[ROWS].iter().copied()),
        }
    }
}
