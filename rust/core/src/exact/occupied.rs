//! Keeping members without mass out of a problem, whatever their costs, without copying it.

use super::masses::Masses;
use crate::cost::{COLUMNS, CoarseSolver, Cost, Query, ROWS, Shortlists, Sides, Sketch};
use crate::{Job, Result};

/// A cost that forbids every pair with a massless member.
pub struct Occupied<'a> {
    pub cost: &'a dyn Cost,
    pub masses: &'a Masses,
}

impl Occupied<'_> {
    fn has_mass(&self, side: usize, member: usize) -> bool {
        self.masses.units[side][member] > 0
    }

    /// `values` for members with mass, and minus infinity for the others.
    fn masked(&self, side: usize, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let members = self.masses.units[side].iter().zip(values);
        members.map(|(&units, value)| if units > 0 { value } else { f64::NEG_INFINITY }).collect()
    }

    /// Gives the massless members potentials that are feasible for all pairs.
    pub fn complete(&self, potentials: &mut Sides<Vec<f64>>, job: &Job) -> Result<()> {
        for side in [COLUMNS, ROWS] {
            let against = match side {
                COLUMNS => self.masked(ROWS, potentials[ROWS].iter().copied()),
                _ => potentials[COLUMNS].clone(),
            };
            let minima = self.cost.search(Query::best(side, &against), job)?.minima();
            for (member, least) in
                minima.into_iter().enumerate().filter(|m| !self.has_mass(side, m.0))
            {
                // Any lower value is feasible too, and a penalty would swamp the user's own check.
                potentials[side][member] = least.min(0.0);
            }
        }
        Ok(())
    }
}

impl Cost for Occupied<'_> {
    fn shape(&self) -> Sides<usize> {
        self.cost.shape()
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        let occupied = self.has_mass(ROWS, row) && self.has_mass(COLUMNS, column);
        if occupied { self.cost.at(row, column) } else { f64::INFINITY }
    }

    fn search(&self, query: Query, job: &Job) -> Result<Shortlists> {
        let against = self.masked(1 - query.side, query.against.iter().copied());
        let limits =
            query.limits.unwrap_or(&[]).iter().copied().chain(std::iter::repeat(f64::INFINITY));
        let limits = self.masked(query.side, limits);
        self.cost.search(Query { against: &against, limits: Some(&limits), ..query }, job)
    }

    fn for_each_allowed(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.cost.for_each_allowed(row, &mut |column| {
            if self.has_mass(COLUMNS, column) {
                visit(column);
            }
        });
    }

    fn may_forbid(&self) -> bool {
        self.cost.may_forbid()
    }

    fn guess(
        &self,
        masses: Sides<&[f64]>,
        solve: CoarseSolver,
        job: &Job,
    ) -> Result<Option<Sketch>> {
        self.cost.guess(masses, solve, job)
    }
}
