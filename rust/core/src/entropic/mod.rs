//! Entropic transport: it reaches the tolerance, checked in full precision, or fails.

mod compact;
mod exponential;
mod kernel;
mod preconditioner;
mod projection;
mod scaling;

pub use projection::SoftProjection;

use crate::cost::{COLUMNS, Cost, DistinctPoints, Metric, ROWS, Sides};
use crate::memory::zeroed;
use crate::numeric::sum;
use crate::{Error, Job, Result, exact};
use exponential::Exponent;
use kernel::{Gibbs, Storage};
use scaling::{Pace, Scaling, State, balancing};

/// Steps allowed from rough potentials, before starting again from the exact problem's.
const ROUGH_STEPS: usize = 40;
const MAX_STEPS: usize = 1500;
/// Steps between fresh looks at the true error.
const STEPS_PER_KERNEL: usize = 40;

/// The plan is `exp((bases_i + bases_j - cost) / reg + logs_i + logs_j)`.
#[derive(Clone)]
pub struct Potentials {
    pub reg: f64,
    pub bases: Sides<Vec<f64>>,
    pub logs: Sides<Vec<f64>>,
}

pub struct Solution {
    /// Without the masses: the plan is these times `a_i b_j` over the total mass.
    pub potentials: Potentials,
    /// For masses of total 1.
    pub cost: f64,
    pub marginal_error: f64,
}

/// Masses are not negative, and each side's are divided by their positive total.
pub fn solve(
    cost: &dyn Cost,
    masses: Sides<&[f64]>,
    reg: f64,
    tolerance: f64,
    job: &Job,
) -> Result<Solution> {
    let shares = masses.map(|masses| {
        let total = sum(masses.iter().copied());
        masses.iter().map(|mass| mass / total).collect::<Vec<f64>>()
    });
    let problem =
        Problem { cost, masses: shares.each_ref().map(Vec::as_slice), reg, tolerance, job };
    if let Some(bases) = exact::rough_potentials(cost, masses, reg, job)? {
        match problem.solve_from(bases, ROUGH_STEPS) {
            Err(Error::Unsolved(_)) => {}
            outcome => return outcome,
        }
    }
    // The exact problem's potentials are within a few `reg` of ours, however small `reg` is.
    problem.solve_from(exact::tight_potentials(cost, masses, job)?, MAX_STEPS)
}

/// The same between two sets of finite, row-major points.
pub fn solve_points(
    points: Sides<&[f64]>,
    dims: usize,
    metric: Metric,
    masses: Sides<&[f64]>,
    reg: f64,
    tolerance: f64,
    job: &Job,
) -> Result<Solution> {
    let distinct = DistinctPoints::new(points, dims, metric, |_| (), job)?;
    let merged = [ROWS, COLUMNS].map(|side| {
        let mut merged = vec![0.0; distinct.clouds[side].count()];
        distinct.groups[side]
            .iter()
            .zip(masses[side])
            .for_each(|(&group, mass)| merged[group as usize] += mass);
        merged
    });
    let mut solution =
        solve(&distinct.cost(), merged.each_ref().map(Vec::as_slice), reg, tolerance, job)?;
    for part in [&mut solution.potentials.bases, &mut solution.potentials.logs] {
        for (values, groups) in part.iter_mut().zip(&distinct.groups) {
            *values = groups.iter().map(|&group| values[group as usize]).collect();
        }
    }
    Ok(solution)
}

/// The dense plan, given potentials whose logs include the masses, and its cost.
pub fn plan(
    cost: impl Fn(usize, usize) -> f64 + Sync,
    potentials: &Potentials,
    job: &Job,
) -> Result<(Vec<f64>, f64)> {
    let [rows, columns] = potentials.bases.each_ref().map(Vec::len);
    let mut plan = zeroed(rows * columns)?;
    let costs = job.map(plan.chunks_mut(columns).enumerate(), |(row, entries)| {
        entries.iter_mut().enumerate().for_each(|(column, entry)| *entry = cost(row, column));
        potentials.exponent(ROWS, row, 0).apply(entries)
    })?;
    Ok((plan, sum(costs)))
}

impl Potentials {
    /// The exponents between a member of `side` and the other side's members from `first` on.
    fn exponent(&self, side: usize, member: usize, first: usize) -> Exponent<'_> {
        Exponent {
            per_reg: self.reg.recip(),
            own: self.bases[side][member],
            own_log: self.logs[side][member],
            bases: &self.bases[1 - side][first..],
            logs: &self.logs[1 - side][first..],
        }
    }
}

struct Problem<'a> {
    cost: &'a dyn Cost,
    masses: Sides<&'a [f64]>,
    reg: f64,
    tolerance: f64,
    job: &'a Job,
}

impl Problem<'_> {
    /// `bases` are feasible for the exact problem, and tight somewhere for each member with mass.
    fn solve_from(&self, bases: Sides<Vec<f64>>, max_steps: usize) -> Result<Solution> {
        let Self { cost, masses, job, .. } = *self;
        let held = bases
            .iter()
            .flatten()
            .zip(masses.iter().copied().flatten())
            .filter(|member| *member.1 > 0.0);
        let largest = held.fold(0.0, |most: f64, (base, _)| most.max(base.abs()));
        if largest * f64::EPSILON > 2.0 * self.reg {
            return Err(Error::Unsolved(format!(
                "reg={:e} is lost in the rounding of costs of size {largest:.1e}; raise it, or use reg=None",
                self.reg
            )));
        }
        let row_logs =
            masses[ROWS].iter().map(|&mass| if mass > 0.0 { 0.0 } else { f64::NEG_INFINITY });
        let column_logs =
            masses[COLUMNS].iter().map(|mass| mass.ln() + (masses[COLUMNS].len() as f64).ln());
        let mut potentials =
            Potentials { reg: self.reg, bases, logs: [row_logs.collect(), column_logs.collect()] };
        let coefficient = |row: usize, sum| balancing(masses[ROWS][row], sum);
        let (mut pace, mut best, mut stalls) = (Pace::default(), f64::INFINITY, 0);
        loop {
            let kernel = Gibbs { cost, potentials: &potentials };
            let (sweep, storage) =
                kernel.sweep_and_store(masses[COLUMNS], self.tolerance, &coefficient, job)?;
            let (mut latest, mut sweep) = (potentials.clone(), sweep);
            // The plan that the stored kernel gives for the `latest` potentials, once it is known.
            let mut stored: Option<State> = None;
            loop {
                let exact = State::unscaled(sweep.dots, sweep.sums);
                let error = exact.error(masses[COLUMNS]);
                if error <= self.tolerance {
                    absorb(&mut latest, &exact);
                    return Ok(Solution {
                        potentials: self.without_masses(latest)?,
                        cost: sweep.cost,
                        marginal_error: error,
                    });
                }
                let gained = error < 0.5 * best;
                stalls = if gained || error > 1e-11 { 0 } else { stalls + 1 };
                best = best.min(error);
                if pace.steps >= max_steps || stalls > 3 || error.is_nan() {
                    return Err(self.unsolved(best));
                }
                if stored.is_some() && !gained {
                    absorb(&mut latest, &exact);
                    break;
                }

                pace.steps += 1;
                let scaling = Scaling { kernel, storage: &storage, masses, job };
                let last_step = max_steps.min(pace.steps + STEPS_PER_KERNEL);
                let (state, reached) =
                    scaling.improve(exact, stored, self.tolerance, &mut pace, last_step)?;
                latest.clone_from(&potentials);
                absorb(&mut latest, &state);
                if !reached {
                    break;
                }
                let ones = vec![1.0; masses[COLUMNS].len()];
                sweep = Gibbs { cost, potentials: &latest }.sweep(
                    &Storage::Afresh,
                    &ones,
                    &coefficient,
                    job,
                )?;
                stored = Some(state);
            }
            potentials = latest;
        }
    }

    fn unsolved(&self, error: f64) -> Error {
        Error::Unsolved(format!(
            "the marginal error stopped at {error:.1e}, short of tol={:e}; raise tol or reg, or use reg=None",
            self.tolerance
        ))
    }

    /// Takes the masses out of the logs, and gives massless members the potentials that they would
    /// have with a vanishing mass.
    fn without_masses(&self, mut potentials: Potentials) -> Result<Potentials> {
        let add_masses = |logs: &mut [f64], masses: &[f64], sign: f64| {
            logs.iter_mut()
                .zip(masses)
                .filter(|m| *m.1 > 0.0)
                .for_each(|(log, mass)| *log += sign * mass.ln());
        };
        add_masses(&mut potentials.logs[ROWS], self.masses[ROWS], 1.0);
        let mut logs = potentials.logs.clone();
        for (side, logs) in logs.iter_mut().enumerate() {
            add_masses(logs, self.masses[side], -1.0);
            let massless =
                logs.iter_mut().enumerate().filter(|(member, _)| self.masses[side][*member] == 0.0);
            let scratch = || vec![0.0; self.masses[1 - side].len()];
            self.job.map_with(massless, scratch, |costs, (member, log)| {
                self.cost.fill(side, member, 0, costs);
                let exponent = Exponent { own_log: 0.0, ..potentials.exponent(side, member, 0) };
                let peak = exponent.peak(costs);
                Exponent { own_log: -peak, ..exponent }.apply(costs);
                *log = if peak.is_finite() { -peak - sum(costs.iter().copied()).ln() } else { 0.0 };
            })?;
        }
        Ok(Potentials { logs, ..potentials })
    }
}

/// Moves a state's scalings into the potentials, so that each row of the kernel adds up to 1.
fn absorb(potentials: &mut Potentials, state: &State) {
    let [rows, columns] = &mut potentials.logs;
    rows.iter_mut()
        .zip(&state.row_sums)
        .filter(|row| *row.1 > 0.0)
        .for_each(|(log, sum)| *log -= sum.ln());
    columns.iter_mut().zip(&state.logs).for_each(|(log, step)| *log += step);
}
