//! Finding identical rows and columns in a cost matrix.

use super::{COLUMNS, Cost, Dense, ROWS, Sides};
use crate::labels::encode_fixed;
use crate::{Job, Result};

const PROBES: usize = 24;
/// Up to this many members are probed, to see whether a full search is worthwhile.
const PROBED_MEMBERS: usize = 256;

/// A matrix of the distinct rows and columns of another, and where each original one went.
pub struct Distinct {
    pub costs: Vec<f64>,
    pub columns: usize,
    pub groups: Sides<Vec<u32>>,
}

fn mix(hash: u64, cost: f64) -> u64 {
    let hash = (hash ^ cost.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ (hash >> 32)
}

impl Dense<'_> {
    /// Whether a quarter of some members seem to repeat others, judged on a few of their costs.
    pub fn seems_repetitive(&self) -> bool {
        let shape = self.shape();
        [ROWS, COLUMNS].into_iter().any(|side| {
            let others = shape[1 - side];
            let hash = |member: usize| {
                let probes = (0..others).step_by(others.div_ceil(PROBES));
                probes.fold(0, |hash, other| mix(hash, self.between(side, member, other)))
            };
            let members = (0..shape[side]).step_by(shape[side].div_ceil(PROBED_MEMBERS));
            let mut hashes: Vec<u64> = members.map(hash).collect();
            let probed = hashes.len();
            hashes.sort_unstable();
            hashes.dedup();
            4 * hashes.len() < 3 * probed
        })
    }

    /// `None` if merging would not halve the matrix.
    pub fn distinct(&self, job: &Job) -> Result<Option<Distinct>> {
        let rows = encode_fixed(bytemuck::cast_slice(self.costs), 8 * self.columns, job)?;
        let kept = || rows.first_rows.iter().map(|&row| self.row(row));
        let mut hashes = vec![0u64; self.columns];
        for row in kept() {
            job.check()?;
            hashes.iter_mut().zip(row).for_each(|(hash, &cost)| *hash = mix(*hash, cost));
        }
        let columns = encode_fixed(bytemuck::cast_slice(&hashes), 8, job)?;
        let first_of = |code: &u32| columns.first_rows[*code as usize];
        let agrees = |row: &[f64]| {
            row.iter().zip(&columns.codes).all(|(cost, code)| *cost == row[first_of(code)])
        };
        if 2 * rows.first_rows.len() * columns.first_rows.len() > self.costs.len()
            || !kept().all(agrees)
        {
            return Ok(None);
        }
        let costs =
            kept().flat_map(|row| columns.first_rows.iter().map(|&column| row[column])).collect();
        Ok(Some(Distinct {
            costs,
            columns: columns.first_rows.len(),
            groups: [rows.codes, columns.codes],
        }))
    }
}
