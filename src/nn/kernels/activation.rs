//! Activation functions on vectors.

use pulp::{Arch, Simd};
use serde::{Deserialize, Serialize};

/// The nonlinearity between layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// The hyperbolic tangent, within 4e-7.
    Tanh,
    /// max(0, x).
    Relu,
}

/// The 13/6 minimax rational approximation of tanh that Eigen and XLA use, highest power first.
const NUMERATOR: [f32; 7] =
    [-2.760_768_4e-16, 2.000_188e-13, -8.604_672e-11, 5.122_297_3e-8, 1.485_722_35e-5, 6.372_619_5e-4, 4.893_524_6e-3];
const DENOMINATOR: [f32; 4] = [1.198_258_4e-6, 1.185_347_1e-4, 2.268_434_7e-3, 4.893_525e-3];
/// Where the approximation reaches 1.
const SATURATION: f32 = 7.998_811_7;

#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f32; N], x: f32) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// Replaces each value by its tanh. The compiler vectorises this loop, which never changes its bits.
pub(super) fn apply_tanh(arch: Arch, values: &mut [f32]) {
    arch.dispatch(
        #[inline(always)]
        || {
            for value in values {
                let x = value.clamp(-SATURATION, SATURATION);
                *value = x * polynomial(NUMERATOR, x * x) / polynomial(DENOMINATOR, x * x);
            }
        },
    );
}

#[inline(always)]
pub(super) fn relu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let zero = simd.splat_f32s(0.0);
    simd.select_f32s(simd.less_than_f32s(x, zero), zero, x)
}

/// `x` times the slope of tanh where it gave `output`.
#[inline(always)]
pub(super) fn times_tanh_slope<S: Simd>(simd: S, x: S::f32s, output: S::f32s) -> S::f32s {
    simd.mul_f32s(x, simd.mul_add_f32s(simd.neg_f32s(output), output, simd.splat_f32s(1.0)))
}

/// `x` times the slope of ReLU where it gave `output`.
#[inline(always)]
pub(super) fn times_relu_slope<S: Simd>(simd: S, x: S::f32s, output: S::f32s) -> S::f32s {
    let zero = simd.splat_f32s(0.0);
    simd.select_f32s(simd.less_than_f32s(zero, output), x, zero)
}
