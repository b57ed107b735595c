//! Elementary functions on vectors, each with a relative error of a few parts in ten million.

use crate::simd::{Floats, Ints};
use std::f32::consts::{LN_2, LOG2_E};

/// Adding this to a float below 2²² rounds it to a whole number, which then stands in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;
/// Beyond e to this power no probability changes, and subnormal numbers are slow.
pub const EXP_LIMIT: f32 = 60.0 * LN_2;

/// A result for one of `N` vectors that take each step together.
#[inline(always)]
fn step<F: Floats, const N: usize>(result: F) -> F {
    if N > 1 { result.in_turn() } else { result }
}

#[inline(always)]
pub fn polynomial<F: Floats, const N: usize>(x: F, highest_first: [f32; N]) -> F {
    polynomial_each([x], highest_first)[0]
}

/// The same of several vectors, which take each step together.
#[inline(always)]
fn polynomial_each<F: Floats, const K: usize, const N: usize>(x: [F; K], highest_first: [f32; N]) -> [F; K] {
    let mut values = [F::splat(highest_first[0]); K];
    for &coefficient in &highest_first[1..] {
        for k in 0..K {
            values[k] = step::<F, K>(values[k].mul_add(x[k], F::splat(coefficient)));
        }
    }
    values
}

/// eˣ of each vector, for x up to [`EXP_LIMIT`]. Lower ones are held at minus that.
///
/// The vectors take each step together. One alone is so long a chain of steps that the CPU would mostly wait.
#[inline(always)]
pub fn exp_each<F: Floats, const N: usize>(mut x: [F; N]) -> [F; N] {
    // A Chebyshev fit of 2ˣ on [−½, ½], highest power first.
    const COEFFICIENTS: [f32; 6] = [0.001_338_130_2, 0.009_666_368, 0.055_503_81, 0.240_223_5, LN_2, 1.0];
    let mut rounded = x;
    for x in &mut x {
        *x = step::<F, N>(x.max(F::splat(-EXP_LIMIT)));
    }
    for k in 0..N {
        rounded[k] = step::<F, N>(x[k].mul_add(F::splat(LOG2_E), F::splat(ROUNDER)));
    }
    for k in 0..N {
        x[k] = step::<F, N>(x[k].mul_add(F::splat(LOG2_E), F::splat(ROUNDER) - rounded[k]));
    }
    let mut powers = polynomial_each(x, COEFFICIENTS);
    for k in 0..N {
        powers[k] = (powers[k].to_bits() + rounded[k].to_bits().shl(23)).as_floats();
    }
    powers
}

/// eˣ, with x held within ±[`EXP_LIMIT`].
#[inline(always)]
pub fn exp<F: Floats>(x: F) -> F {
    exp_each([x.min(F::splat(EXP_LIMIT))])[0]
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln<F: Floats>(x: F) -> F {
    // x = m·2ᵉ with m in [√½, √2), and ln m = 2 atanh((m − 1)/(m + 1)).
    let exponent = (x.to_bits() - F::Ints::splat(std::f32::consts::FRAC_1_SQRT_2.to_bits())).sar(23);
    let m = (x.to_bits() - exponent.shl(23)).as_floats();
    let s = (m - F::splat(1.0)) / (m + F::splat(1.0));
    let series = s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    exponent.to_floats().mul_add(F::splat(LN_2), series)
}

/// The sine of an angle within ±π/2.
#[inline(always)]
pub fn sin<F: Floats>(x: F) -> F {
    x * polynomial(x * x, [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0])
}
