//! A partial assignment, with potentials that prove it the cheapest for its rows.

use crate::Error;

pub const FREE: usize = usize::MAX;

pub struct Matching {
    pub column_of: Vec<usize>,
    pub row_of: Vec<usize>,
    pub row_potentials: Vec<f64>,
    /// These only fall, and only once a column is taken.
    pub column_potentials: Vec<f64>,
    /// The taken columns that the current search has settled, with their distances.
    pub settled: Vec<(usize, f64)>,
    /// The row from which the current search reached each column.
    pub reached_from: Vec<usize>,
}

impl Matching {
    pub fn new(rows: usize, columns: usize) -> Self {
        Self {
            column_of: vec![FREE; rows],
            row_of: vec![FREE; columns],
            row_potentials: vec![0.0; rows],
            column_potentials: vec![0.0; columns],
            settled: vec![],
            reached_from: vec![FREE; columns],
        }
    }

    pub fn pair(&mut self, row: usize, column: usize) {
        (self.column_of[row], self.row_of[column]) = (column, row);
    }

    /// Ends a search from `start` that has reached the free `column` at `distance`.
    pub fn augment(&mut self, start: usize, mut column: usize, distance: f64) {
        self.row_potentials[start] += distance;
        for (settled, own_distance) in self.settled.drain(..) {
            self.row_potentials[self.row_of[settled]] += distance - own_distance;
            self.column_potentials[settled] -= distance - own_distance;
        }
        while column != FREE {
            let row = self.reached_from[column];
            self.row_of[column] = row;
            column = std::mem::replace(&mut self.column_of[row], column);
        }
    }

    /// Ends a search from `start` that has run out of columns: its rows outnumber them by one.
    pub fn infeasible(&self, start: usize) -> Error {
        let mut columns: Vec<usize> = self.settled.iter().map(|&(column, _)| column).collect();
        let mut rows: Vec<usize> =
            columns.iter().map(|&column| self.row_of[column]).chain([start]).collect();
        rows.sort_unstable();
        columns.sort_unstable();
        Error::Infeasible { rows, columns }
    }
}
