//! A cheap increasing function from numbers to cells, shaped to spread given data evenly.

use crate::numeric::greater;

/// Cells are cut on the bits of `x - origin`, so they are nearly even in width over the bulk of the
/// data and widen geometrically along a heavy tail.
#[derive(Clone, Copy)]
pub struct Grid {
    origin: f64,
    floor: f64,
    shift: u32,
    last: u64,
}

impl Grid {
    /// A grid of at most `cells` cells for data that resemble `sorted`, which must not be empty.
    pub fn spanning(sorted: &[f64], cells: usize) -> Self {
        let trimmed = sorted.len() / 512;
        let (low, high) = (sorted[trimmed], sorted[sorted.len() - 1 - trimmed]);
        let above = &sorted[sorted.partition_point(|&x| x <= low)..];
        let margin = above.get(above.len() / 8).map_or(1.0, |x| x - low);
        let origin = low - margin;
        let floor = greater(low - origin, f64::MIN_POSITIVE);
        let span = greater(high - origin, floor).to_bits() - floor.to_bits();
        let shift = u64::BITS - (span / cells as u64).leading_zeros();
        Self { origin, floor, shift, last: span >> shift }
    }

    pub fn cells(&self) -> usize {
        self.last as usize + 1
    }

    #[inline(always)]
    pub fn cell(&self, x: f64) -> usize {
        let bits = greater(x - self.origin, self.floor).to_bits() - self.floor.to_bits();
        (bits >> self.shift).min(self.last) as usize
    }
}
