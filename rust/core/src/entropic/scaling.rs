//! Scaling a fixed kernel's columns, with its rows always balanced, until the columns' sums are right.
//!
//! This minimises the convex `sum_i a_i ln sum_j K_ij e^(v_j) - b . v`. Sinkhorn's steps are taken
//! while they pay, and damped Newton steps by conjugate gradients after that: a product with the
//! Hessian costs just one Sinkhorn step. No step raises the objective.

use super::exponential::{add_multiple, dot};
use super::kernel::{Gibbs, Storage};
use super::preconditioner::Preconditioner;
use crate::cost::{COLUMNS, ROWS, Sides};
use crate::numeric::{bounds, greater, lesser, sum};
use crate::{Job, Result};

const PRODUCTS_WITHOUT_FOREST: f64 = 5.0;

/// What carries over from one kernel to the next.
pub struct Pace {
    /// Newton's damping, over the error.
    damping: f64,
    sinkhorn_pays: bool,
    pub steps: usize,
    /// Products with the Hessian that the costliest Newton step has needed, for each digit gained.
    products: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self { damping: 0.03, sinkhorn_pays: true, steps: 0, products: 0.0 }
    }
}

/// The plan at some column scalings.
pub struct State {
    pub logs: Vec<f64>,
    scalings: Vec<f64>,
    pub row_sums: Vec<f64>,
    pub column_sums: Vec<f64>,
}

impl State {
    pub fn unscaled(row_sums: Vec<f64>, column_sums: Vec<f64>) -> Self {
        let columns = column_sums.len();
        Self { logs: vec![0.0; columns], scalings: vec![1.0; columns], row_sums, column_sums }
    }

    pub fn error(&self, wanted: &[f64]) -> f64 {
        self.column_sums.iter().zip(wanted).map(|(sum, wanted)| (sum - wanted).abs()).sum()
    }
}

/// The factor that brings a row with the given sum to its mass.
pub fn balancing(mass: f64, sum: f64) -> f64 {
    if sum > 0.0 { mass / sum } else { 0.0 }
}

pub struct Scaling<'a> {
    pub kernel: Gibbs<'a>,
    pub storage: &'a Storage,
    pub masses: Sides<&'a [f64]>,
    pub job: &'a Job,
}

impl Scaling<'_> {
    /// Lowers the error of the `exact` plan as far as this kernel can, and says whether it got there.
    /// `stored` is the same plan as this kernel gives it, if that is known.
    pub fn improve(
        self,
        exact: State,
        stored: Option<State>,
        tolerance: f64,
        pace: &mut Pace,
        max_steps: usize,
    ) -> Result<(State, bool)> {
        let error = exact.error(self.masses[COLUMNS]);
        let goal = greater(0.7 * tolerance, self.storage.precision() * error);
        let mut wanted = self.masses[COLUMNS].to_vec();
        let start = if stored.is_none() && (error > 0.02 || self.storage.precision() == 0.0) {
            exact
        } else {
            // A stored kernel is slightly off. Aiming off by as much cancels that.
            let stored = stored.map_or_else(|| self.evaluate(exact.logs), Ok)?;
            for (wanted, (stored, exact)) in
                wanted.iter_mut().zip(stored.column_sums.iter().zip(&exact.column_sums))
            {
                *wanted = (*wanted + stored - exact).clamp(*wanted / 2.0, *wanted * 2.0);
            }
            let total = sum(wanted.iter().copied());
            wanted.iter_mut().for_each(|wanted| *wanted /= total);
            stored
        };
        let state = Scaling { masses: [self.masses[ROWS], &wanted], ..self }
            .run(start, goal, pace, max_steps)?;
        let reached = state.error(&wanted) <= goal;
        Ok((state, reached))
    }

    fn evaluate(&self, logs: Vec<f64>) -> Result<State> {
        let scalings: Vec<f64> = logs.iter().map(|log| log.exp()).collect();
        let coefficient = |row: usize, sum| balancing(self.masses[ROWS][row], sum);
        let mut sweep = self.kernel.sweep(self.storage, &scalings, &coefficient, self.job)?;
        sweep.sums.iter_mut().zip(&scalings).for_each(|(sum, scaling)| *sum *= scaling);
        Ok(State { logs, scalings, row_sums: sweep.dots, column_sums: sweep.sums })
    }

    /// Stops at `tolerance`, at the edge of the kernel's reach, or once `pace` has `max_steps`.
    fn run(
        &self,
        mut state: State,
        tolerance: f64,
        pace: &mut Pace,
        max_steps: usize,
    ) -> Result<State> {
        let wanted = self.masses[COLUMNS];
        loop {
            let error = state.error(wanted);
            let (low, high) = bounds(&state.logs);
            let room = self.storage.reach() - (high - low);
            if error <= tolerance
                || !(error + room).is_finite()
                || room < self.storage.reach() / 4.0
                || pace.steps >= max_steps
            {
                return Ok(state);
            }
            self.job.report("balancing", (error.ln() / tolerance.ln()).clamp(0.0, 1.0));
            pace.steps += 1;
            let sums = || state.column_sums.iter().zip(wanted);
            // Newton's method drains an overfull column by only a factor e a step.
            let overfull: f64 = sums().map(|(sum, wanted)| greater(sum - 3.0 * wanted, 0.0)).sum();
            if pace.sinkhorn_pays || (overfull > error / 16.0 && pace.steps.is_multiple_of(2)) {
                let step = |(&sum, &wanted): (&f64, &f64)| {
                    if wanted > 0.0 {
                        (wanted / sum).ln().clamp(-room / 2.0, room / 2.0)
                    } else {
                        0.0
                    }
                };
                state = self.evaluate(
                    sums().map(step).zip(&state.logs).map(|(step, log)| log + step).collect(),
                )?;
                pace.sinkhorn_pays = state.error(wanted) < 0.4 * error;
                continue;
            }
            let goal = greater(error * error.sqrt().clamp(0.003, 0.2), tolerance / 2.0);
            let direction = self.newton_direction(
                &state,
                greater(pace.damping * error, 1e-14),
                goal,
                room,
                pace,
            )?;
            match self.line_search(&state, &direction, room)? {
                Some((next, length)) => {
                    pace.damping *= if length < 1.0 { lesser(2.0 / length, 30.0) } else { 0.3 };
                    state = next;
                }
                None => (pace.damping, pace.sinkhorn_pays) = (100.0 * pace.damping, true),
            }
            pace.damping = pace.damping.clamp(1e-8, 1e6);
        }
    }

    /// Solves `(H + damping) d = b - sums` until the residual's L1 norm is below `goal`.
    fn newton_direction(
        &self,
        state: &State,
        damping: f64,
        goal: f64,
        room: f64,
        pace: &mut Pace,
    ) -> Result<Vec<f64>> {
        let sums = state.column_sums.iter().zip(self.masses[COLUMNS]);
        // For a starved column, the logarithmic mean makes the step Sinkhorn's rather than a leap.
        let curvature = |(&sum, &wanted): (&f64, &f64)| {
            let starved = wanted > 1.01 * sum;
            let mean =
                if starved { (wanted - sum) / lesser((wanted / sum).ln(), 30.0) } else { sum };
            greater(mean * (1.0 + damping), f64::MIN_POSITIVE)
        };
        let diagonal: Vec<f64> = sums.clone().map(curvature).collect();
        let rows = self.masses[ROWS].iter().zip(&state.row_sums);
        let row_factors: Vec<f64> = rows.map(|(&mass, &sum)| balancing(mass, sum)).collect();
        // Finding the heavy entries costs a step, which pays only where many steps are needed.
        let heaviest = match pace.products > PRODUCTS_WITHOUT_FOREST
            || matches!(self.storage, Storage::Sparse(_))
        {
            true => self.kernel.heaviest(
                self.storage,
                &row_factors,
                &state.scalings,
                self.masses[ROWS],
                self.job,
            )?,
            false => vec![],
        };
        let preconditioner =
            Preconditioner::new(heaviest, self.masses[ROWS], &state.column_sums, &diagonal);

        let mut residual: Vec<f64> = sums.map(|(sum, wanted)| wanted - sum).collect();
        let mut direction = vec![0.0; residual.len()];
        let mut search = preconditioner.solve(&residual);
        let mut energy = dot(&residual, &search);
        let digits = greater((state.error(self.masses[COLUMNS]) / goal).log10(), 0.5);
        for products in 1..(2 * residual.len()).clamp(20, 2000) {
            pace.products = greater(pace.products, products as f64 / digits);
            let scaled: Vec<f64> = search.iter().zip(&state.scalings).map(|(d, s)| d * s).collect();
            let coefficient =
                |row: usize, dot: f64| row_factors[row] * balancing(dot, state.row_sums[row]);
            let mut product =
                self.kernel.sweep(self.storage, &scaled, &coefficient, self.job)?.sums;
            for (j, product) in product.iter_mut().enumerate() {
                *product = diagonal[j] * search[j] - state.scalings[j] * *product;
            }
            let length = energy / dot(&search, &product);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_multiple(&mut direction, length, &search);
            add_multiple(&mut residual, -length, &product);
            let (low, high) = bounds(&direction);
            if residual.iter().map(|r| r.abs()).sum::<f64>() <= goal
                || high - low > greater(room, 20.0)
            {
                break;
            }
            let mut next = preconditioner.solve(&residual);
            let previous = std::mem::replace(&mut energy, dot(&residual, &next));
            add_multiple(&mut next, energy / previous, &search);
            search = next;
        }
        Ok(direction)
    }

    /// The state a share of the way along `direction` at which the objective is lower, and the share.
    fn line_search(
        &self,
        state: &State,
        direction: &[f64],
        room: f64,
    ) -> Result<Option<(State, f64)>> {
        let wanted = self.masses[COLUMNS];
        let (low, high) = bounds(direction);
        let first = lesser(1.0, room / (high - low));
        let middle = dot(direction, wanted);
        for halvings in 0..12 {
            let length = first * 0.5f64.powi(halvings);
            let logs = state.logs.iter().zip(direction).map(|(log, d)| log + length * (d - middle));
            let next = self.evaluate(logs.collect())?;
            let rows = self.masses[ROWS].iter().zip(&state.row_sums).zip(&next.row_sums);
            let change = sum(rows
                .filter(|row| *row.0.0 > 0.0)
                .map(|((mass, old), new)| mass * (new / old).ln()));
            // Near the end the objective's change is lost in rounding, and the error is the judge.
            if change < -1e-14 || (change < 1e-14 && next.error(wanted) < state.error(wanted)) {
                return Ok(Some((next, length)));
            }
        }
        Ok(None)
    }
}
