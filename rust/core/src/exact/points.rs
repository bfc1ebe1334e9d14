//! Exact transport between points: identical ones are merged, and those on a line are sorted.

use super::certified::Optimum;
use super::masses::{Flow, Masses};
use super::merged::optimum_of_groups;
use crate::cost::{COLUMNS, DistinctPoints, Metric, ROWS, Sides};
use crate::numeric::Sum;
use crate::{Job, Result};

pub fn optimum_of_points(
    points: Sides<&[f64]>,
    dims: usize,
    metric: Metric,
    masses: &Masses,
    job: &Job,
) -> Result<Optimum> {
    if dims == 1 {
        return on_the_line(points, metric, masses, job);
    }
    let mut shift = None;
    let adjust = |points: &mut _| {
        if metric == Metric::SquaredEuclidean {
            shift = bring_together(points, dims);
        }
    };
    let distinct = DistinctPoints::new(points, dims, metric, adjust, job)?;
    let (clouds, groups) = (&distinct.clouds, distinct.groups.each_ref().map(Vec::as_slice));
    let mut optimum = optimum_of_groups(&distinct.cost(), groups, masses, job)?;
    for (side, shift) in shift.iter().flat_map(|shift| [(ROWS, shift), (COLUMNS, shift)]) {
        for (potential, &group) in optimum.potentials[side].iter_mut().zip(groups[side]) {
            *potential += shift.potential(side, clouds[side].point(group as usize));
        }
    }
    Ok(optimum)
}

/// A translation of the columns, which changes squared distances by separable terms alone.
struct Shift {
    by: Vec<f64>,
    centre: Vec<f64>,
}

impl Shift {
    /// What to add to the potential of a point, given after the translation.
    fn potential(&self, side: usize, point: &[f64]) -> f64 {
        let along = |axis: usize| {
            let (offset, by) = (point[axis] - self.centre[axis], self.by[axis]);
            if side == ROWS { by * (by + 2.0 * offset) } else { -2.0 * by * offset }
        };
        (0..point.len()).map(along).sum()
    }
}

/// Moves the columns onto the rows along any axis where the gap between them dwarfs their widths,
/// and would leave the costs too few digits to tell one pair from another.
fn bring_together(points: &mut Sides<Vec<f64>>, dims: usize) -> Option<Shift> {
    let mut shift = Shift { by: vec![0.0; dims], centre: points[ROWS][..dims].to_vec() };
    for axis in 0..dims {
        let width = |side: usize| {
            let offsets =
                points[side][axis..].iter().step_by(dims).map(|x| (x - points[side][axis]).abs());
            offsets.fold(0.0, f64::max)
        };
        let gap = points[ROWS][axis] - points[COLUMNS][axis];
        if gap.abs() > 4.0 * (width(ROWS) + width(COLUMNS)) {
            shift.by[axis] = gap;
            points[COLUMNS][axis..].iter_mut().step_by(dims).for_each(|y| *y += gap);
        }
    }
    shift.by.iter().any(|&by| by != 0.0).then_some(shift)
}

/// Every metric is convex in the gap, so the monotone plan is optimal, and potentials that are
/// tight along its staircase are feasible everywhere.
fn on_the_line(
    points: Sides<&[f64]>,
    metric: Metric,
    masses: &Masses,
    job: &Job,
) -> Result<Optimum> {
    let sorted = job.map(points, |points| {
        let mut sorted: Vec<(f64, u32)> = points.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        sorted
    })?;
    let mut potentials = points.map(|points| vec![0.0; points.len()]);
    let mut flows = Vec::with_capacity(masses.members());
    let (mut places, mut advanced) = ([0, 0], ROWS);
    let mut room = [ROWS, COLUMNS].map(|side| masses.units[side][sorted[side][0].1 as usize]);
    // The newest member's potential on each side, kept to extra precision along the staircase.
    let mut running = [Sum::default(); 2];
    let mut last_cost = 0.0;
    loop {
        let ((x, row), (y, column)) =
            (sorted[ROWS][places[ROWS]], sorted[COLUMNS][places[COLUMNS]]);
        let cost = metric.between(&[x], &[y]);
        running[advanced].add(cost);
        running[advanced].add(-std::mem::replace(&mut last_cost, cost));
        potentials[advanced][[row, column][advanced] as usize] = running[advanced].value();
        let units = room[ROWS].min(room[COLUMNS]);
        if units > 0 {
            flows.push(Flow { row, column, units });
        }
        room = room.map(|room| room - units);
        let more = [ROWS, COLUMNS].map(|side| places[side] + 1 < sorted[side].len());
        advanced = match more {
            [false, false] => return Ok(Optimum { flows, potentials }),
            [true, true] => {
                if room[ROWS] == 0 {
                    ROWS
                } else {
                    COLUMNS
                }
            }
            [more_rows, _] => {
                if more_rows {
                    ROWS
                } else {
                    COLUMNS
                }
            }
        };
        places[advanced] += 1;
        room[advanced] = masses.units[advanced][sorted[advanced][places[advanced]].1 as usize];
    }
}
