//! A first plan where costs tie so often that most mass can move at no reduced cost.

use super::masses::{Flow, Masses};
use crate::cost::{COLUMNS, Cost, ROWS, Sides};

/// A row that misses this many times running is left to the simplex.
const PATIENCE: usize = 256;

/// Fills each row in turn from columns that have room and are tight under `potentials`.
pub fn tight_flows(cost: &dyn Cost, masses: &Masses, potentials: &Sides<Vec<f64>>) -> Vec<Flow> {
    let mut open: Vec<(usize, i64)> = masses.units[COLUMNS].iter().copied().enumerate().collect();
    let mut flows = Vec::with_capacity(masses.members());
    let mut at = 0;
    for (row, &units) in masses.units[ROWS].iter().enumerate() {
        let (mut left, mut misses) = (units, 0);
        while left > 0 && misses < PATIENCE.min(open.len()) {
            at = if at + 1 < open.len() { at + 1 } else { 0 };
            let (column, room) = open[at];
            if cost.at(row, column) - potentials[ROWS][row] > potentials[COLUMNS][column] {
                misses += 1;
                continue;
            }
            let units = left.min(room);
            flows.push(Flow { row: row as u32, column: column as u32, units });
            (left, misses, open[at].1) = (left - units, 0, room - units);
            if units == room {
                open.swap_remove(at);
            }
        }
    }
    flows
}
