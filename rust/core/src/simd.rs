//! Choosing vector instructions at run time.

use std::sync::LazyLock;

use pulp::{Arch, WithSimd};

/// The widest instructions that the processor has, unless `EQUIPORT_SIMD` asks for narrower ones.
static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("EQUIPORT_SIMD").as_deref() {
    Ok("portable") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// Runs a kernel that is written for any vector width.
#[inline(always)]
pub fn dispatch<Kernel: WithSimd>(kernel: Kernel) -> Kernel::Output {
    ARCH.dispatch(kernel)
}

/// Runs an `#[inline(always)]` closure for the compiler to vectorise. Without the `FnOnce` bound it
/// would be called through a shim that is compiled for the oldest processors.
#[inline(always)]
pub fn vectorized<Output>(work: impl FnOnce() -> Output) -> Output {
    ARCH.dispatch(work)
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// Bit `lane` is set where `holds(lane)`, for each of 32 lanes.
#[inline(always)]
pub fn lanes_where(holds: impl Fn(usize) -> bool) -> u32 {
    let mut bits = 0;
    for lane in 0..32 {
        bits |= u32::from(holds(lane)) << lane;
    }
    bits
}

/// Bit `lane` is set where a mask of `lanes` lanes is true. (pulp's `first_true` counts from the
/// wrong end of an AVX-512 mask.)
#[inline(always)]
pub fn mask_bits<Mask: bytemuck::NoUninit>(mask: Mask, lanes: usize) -> u32 {
    match *bytemuck::bytes_of(&mask) {
        [bits] => bits.into(),
        [low, high] => u16::from_le_bytes([low, high]).into(),
        ref bytes => {
            let width = bytes.len() / lanes;
            let mut bits = 0;
            for lane in 0..lanes {
                let word = bytemuck::pod_read_unaligned::<i32>(&bytes[lane * width..][..4]);
                bits |= u32::from(word < 0) << lane;
            }
            bits
        }
    }
}

/// Asks for the cache lines of `count` items from `items[start]` on, which need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], start: usize, count: usize) {
    for offset in (0..count).step_by(64 / size_of::<T>()) {
        let _address = items.as_ptr().wrapping_add(start + offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and every x86-64 processor has the instruction.
        unsafe {
            std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
        }
    }
}
