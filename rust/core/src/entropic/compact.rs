//! Kernel entries in 16 bits. A step over a dense kernel takes as long as reading it from memory.

use bytemuck::Zeroable;

use crate::numeric::lesser;

/// A number in `[0, 2^17]` with 7 bits of exponent and 9 of mantissa, so good to a part in 1,000.
#[derive(Clone, Copy, Zeroable)]
pub struct Compact(u16);

const DROPPED_BITS: u32 = 14;
/// What moves the lowest 7 bits of an `f32` exponent onto our range.
pub const SCALE: f64 = (1u32 << 18) as f64;

impl From<f64> for Compact {
    #[inline(always)]
    fn from(value: f64) -> Self {
        let scaled = lesser(value / SCALE, 0.5);
        let normal = if scaled > f64::from(f32::MIN_POSITIVE) { scaled as f32 } else { 0.0 };
        Self(((normal.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS) as u16)
    }
}

impl Compact {
    /// The value over [`SCALE`], for loops that can multiply once at the end.
    #[inline(always)]
    pub fn unscaled(self) -> f64 {
        f64::from(f32::from_bits(u32::from(self.0) << DROPPED_BITS))
    }
}

impl From<Compact> for f64 {
    #[inline(always)]
    fn from(value: Compact) -> Self {
        value.unscaled() * SCALE
    }
}
