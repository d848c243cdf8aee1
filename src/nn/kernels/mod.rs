//! Vector kernels that give the same bits on AVX-512, AVX2 and scalar code.
//!
//! They vectorise across outputs, so that each output is one chain of fused multiply-adds in a fixed order. None uses
//! a horizontal sum, a reciprocal estimate, or a hardware minimum or maximum, whose handling of NaN varies.
#![allow(unsafe_code)]

mod activation;
mod dense;
mod narrow;
mod product;
mod sparse;
#[cfg(test)]
mod tests;
mod tile;
mod transpose;
mod vector;

use std::sync::OnceLock;

pub use activation::Activation;
pub use narrow::{NARROW, narrow_product};
pub use product::{Finish, Left, Places, Product, Start};
use pulp::Arch;
pub(super) use transpose::transposed;
pub use vector::{AdamStep, add_runs, add_scaled, blend, copy_columns, dot, keep_where_positive, widen};

/// Rows are padded to a multiple of this many floats: one AVX-512 vector.
pub const LANES: usize = 16;

/// The padded length of a row of `width` values.
pub const fn padded(width: usize) -> usize {
    width.next_multiple_of(LANES)
}

/// Calls `body` with `width`, which it sees as a constant if that is small. So mark it `#[inline(always)]`. Loops along
/// such short rows then unroll, and loops over them vectorise.
#[inline(always)]
pub fn unrolled(width: usize, body: impl FnOnce(usize)) {
    match width {
        1 => body(1),
        2 => body(2),
        3 => body(3),
        4 => body(4),
        6 => body(6),
        _ => body(width),
    }
}

/// The instruction sets that this processor has, best first.
fn available() -> Vec<(&'static str, Arch)> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let vector = [
        pulp::x86::V4::try_new().map(|simd| ("avx512", Arch::V4(simd))),
        pulp::x86::V3::try_new().map(|simd| ("avx2", Arch::V3(simd))),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let vector = [Some(("native", Arch::new()))];
    vector.into_iter().flatten().chain([("scalar", Arch::Scalar)]).collect()
}

static CHOSEN: OnceLock<(&'static str, Arch)> = OnceLock::new();

/// Selects the instruction set that `MYNAH_SIMD` names, if it is set. Has no effect after the first kernel has run.
///
/// Only a `main` function calls this, so that the library does not depend on the caller's environment.
pub fn configure_from_environment() -> Result<(), String> {
    let Some(requested) = std::env::var_os("MYNAH_SIMD").filter(|name| !name.is_empty()) else { return Ok(()) };
    let sets = available();
    let Some(&set) = sets.iter().find(|(name, _)| requested.eq_ignore_ascii_case(name)) else {
        let names: Vec<_> = sets.iter().map(|(name, _)| *name).collect();
        return Err(format!("MYNAH_SIMD is {requested:?}, but this processor offers: {}", names.join(", ")));
    };
    CHOSEN.get_or_init(|| set);
    Ok(())
}

fn get_chosen() -> (&'static str, Arch) {
    *CHOSEN.get_or_init(|| available()[0])
}

/// The name of the instruction set in use.
pub fn instruction_set() -> &'static str {
    get_chosen().0
}

fn arch() -> Arch {
    get_chosen().1
}
