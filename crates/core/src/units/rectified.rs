//! ReLU and dReLU units: one and two halves of a Gaussian (Tubiana, Cocco and Monasson, 2019).
//!
//! A ReLU has log weight `bias * x − γ x² / 2` for x ≥ 0, and parameters (bias, γ). A dReLU has
//! `bias * x + δ |x| − γ± x² / 2`, with γ₊ for x ≥ 0 and γ₋ below, and parameters (bias, δ, γ₊, γ₋); the paper's θ± are
//! `bias ± δ`. Rescaling such a unit and its weights leaves p(v) alone, so training holds γ, or γ₊γ₋, fixed.

use super::{Given, Unit};
use crate::layer::Layer;
use crate::state::State;
use errorfunctions::RealErrorFunctions;
use harmonium_kernels::{Key, Matrix};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2};

/// The weight `exp(t x − γ x² / 2)` on x ≥ 0.
#[derive(Clone, Copy)]
pub struct Half {
    pub t: f64,
    pub gamma: f64,
}

impl Half {
    /// Where zero lies, in standard deviations from the whole Gaussian's mean.
    fn cut(self) -> f64 {
        -self.t / self.gamma.sqrt()
    }

    /// ln erfcx(cut / √2). The function itself overflows for negative arguments.
    fn log_tail(self) -> f64 {
        let z = self.cut() * FRAC_1_SQRT_2;
        if z < 0.0 { z * z + libm::erfc(z).ln() } else { z.erfcx().ln() }
    }

    pub fn cumulant(self) -> f64 {
        0.5 * (FRAC_PI_2 / self.gamma).ln() + self.log_tail()
    }

    /// The mean and the variance.
    pub fn moments(self) -> (f64, f64) {
        let a = self.cut();
        let (excess, variance) = if a > 5.0 {
            // The direct form cancels; this is the continued fraction of Mills's ratio.
            let c = (2..=40).rev().fold(0.0, |c, k| f64::from(k) / (a + c));
            let excess = 1.0 / (a + c);
            (excess, excess * (c - excess))
        } else {
            let hazard = FRAC_2_PI.sqrt() * (-self.log_tail()).exp();
            (hazard - a, 1.0 - hazard * (hazard - a))
        };
        (excess / self.gamma.sqrt(), variance / self.gamma)
    }

    /// Rejection sampling (Robert, 1995). Each try succeeds at least half the time, unless the field is NaN.
    fn sample(self, key: Key) -> f64 {
        let a = self.cut();
        let rate = (a + a.hypot(2.0)) / 2.0;
        let excess = (0..200).map(|attempt| key.with(attempt)).find_map(|key| {
            if a <= 0.0 {
                return Some(key.normal() - a).filter(|excess| *excess >= 0.0);
            }
            let excess = -key.with(0).uniform().ln() / rate;
            (key.with(1).uniform() < (-0.5 * (a + excess - rate).powi(2)).exp()).then_some(excess)
        });
        excess.unwrap_or(f64::NAN) / self.gamma.sqrt()
    }
}

/// A unit as its positive half and, for a dReLU, the mirror image of its negative half.
trait Rectified {
    const NEUTRAL: &'static [f32];
    fn halves(given: Given, unit: usize) -> (Half, Option<Half>);
    /// The shapes' statistics, from |x| and x² on one side.
    fn statistics(positive: bool, magnitude: f64, square: f64) -> [f64; 3];
    /// The rows of γ₊ and γ₋, where there are both.
    const PAIR: Option<[usize; 2]>;
}

pub struct Relu;

impl Rectified for Relu {
    const NEUTRAL: &'static [f32] = &[0.0, 1.0];
    const PAIR: Option<[usize; 2]> = None;

    fn halves(given: Given, unit: usize) -> (Half, Option<Half>) {
        (Half { t: given.field().at(unit).into(), gamma: given.layer.parameters.row(1)[unit].into() }, None)
    }

    fn statistics(_: bool, _: f64, square: f64) -> [f64; 3] {
        [-0.5 * square, 0.0, 0.0]
    }
}

pub struct Drelu;

impl Rectified for Drelu {
    const NEUTRAL: &'static [f32] = &[0.0, 0.0, 1.0, 1.0];
    const PAIR: Option<[usize; 2]> = Some([2, 3]);

    fn halves(given: Given, unit: usize) -> (Half, Option<Half>) {
        let [delta, plus, minus] = [1, 2, 3].map(|k| f64::from(given.layer.parameters.row(k)[unit]));
        let t = f64::from(given.field().at(unit));
        (Half { t: delta + t, gamma: plus }, Some(Half { t: delta - t, gamma: minus }))
    }

    fn statistics(positive: bool, magnitude: f64, square: f64) -> [f64; 3] {
        if positive { [magnitude, -0.5 * square, 0.0] } else { [magnitude, 0.0, -0.5 * square] }
    }
}

/// Each half, with its sign and its probability.
fn sides<R: Rectified>(given: Given, unit: usize) -> impl Iterator<Item = (Half, f64, f64)> {
    let (plus, minus) = R::halves(given, unit);
    let p = minus.map_or(1.0, |minus| 1.0 / (1.0 + (minus.cumulant() - plus.cumulant()).exp()));
    std::iter::once((plus, 1.0, p)).chain(minus.map(|minus| (minus, -1.0, 1.0 - p)))
}

fn mean_and_variance<R: Rectified>(given: Given, unit: usize) -> (f64, f64) {
    let (mut mean, mut within, mut square) = (0.0, 0.0, 0.0);
    for (half, sign, p) in sides::<R>(given, unit) {
        let (m, v) = half.moments();
        (mean, within, square) = (mean + p * sign * m, within + p * v, square + p * m * m);
    }
    (mean, within + (square - mean * mean))
}

fn add_statistics(statistics: [f64; 3], weight: f64, unit: usize, out: &mut Matrix) {
    (1..out.rows()).for_each(|k| out.row_mut(k)[unit] += (weight * statistics[k - 1]) as f32);
}

fn statistics_at<R: Rectified>(x: f32) -> [f64; 3] {
    R::statistics(x >= 0.0, x.abs().into(), f64::from(x).powi(2))
}

impl<R: Rectified + Sync> Unit for R {
    fn neutral(&self) -> &'static [f32] {
        R::NEUTRAL
    }

    fn cumulant(&self, given: Given, _: &mut [f32]) -> f64 {
        let halves = (0..given.layer.size()).map(|unit| R::halves(given, unit));
        let sum = |plus: f64, minus: Half| crate::statistics::log_sum_exp(&[plus, minus.cumulant()]);
        halves.map(|(plus, minus)| minus.into_iter().fold(plus.cumulant(), sum)).sum()
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        (0..given.layer.size()).for_each(|unit| out[unit] = mean_and_variance::<R>(given, unit).0 as f32);
    }

    fn variance(&self, given: Given, out: &mut [f32]) {
        (0..given.layer.size()).for_each(|unit| out[unit] = mean_and_variance::<R>(given, unit).1 as f32);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, _: &mut [f32]) {
        for (unit, out) in state.reals_mut().row_mut(row)[..given.layer.size()].iter_mut().enumerate() {
            let key = key.with(unit as u64);
            let chosen =
                sides::<R>(given, unit).reduce(|plus, minus| if key.uniform() < plus.2 { plus } else { minus });
            *out = chosen.map_or(0.0, |(half, sign, _)| sign * half.sample(key)) as f32;
        }
    }

    fn shape_potential(&self, layer: &Layer, x: &[f32]) -> f64 {
        let terms =
            |unit: usize| (1..R::NEUTRAL.len()).zip(statistics_at::<R>(x[unit])).map(move |(k, t)| (k, unit, t));
        (0..layer.size()).flat_map(terms).map(|(k, unit, t)| f64::from(layer.parameters.row(k)[unit]) * t).sum()
    }

    fn add_shape_statistics(&self, x: &[f32], weight: f32, out: &mut Matrix) {
        (0..out.columns()).for_each(|unit| add_statistics(statistics_at::<R>(x[unit]), weight.into(), unit, out));
    }

    fn add_expected_shape_statistics(&self, given: Given, weight: f32, out: &mut Matrix) {
        for unit in 0..given.layer.size() {
            for (half, sign, p) in sides::<R>(given, unit) {
                let (m, v) = half.moments();
                add_statistics(R::statistics(sign > 0.0, m, v + m * m), f64::from(weight) * p, unit, out);
            }
        }
    }

    /// A dReLU's coordinates are δ and ln γ₊ = −ln γ₋. A ReLU's shape has none.
    fn to_coordinates(&self, parameters: &Matrix, gradient: &mut Matrix) {
        let Some([plus, minus]) = R::PAIR else { return };
        for unit in 0..parameters.columns() {
            let [up, down] = [plus, minus].map(|k| parameters.row(k)[unit] * gradient.row(k)[unit]);
            gradient.row_mut(plus)[unit] = up - down;
        }
    }

    fn move_shapes(&self, parameters: &mut Matrix, step: &Matrix) {
        let Some([plus, minus]) = R::PAIR else { return };
        for unit in 0..parameters.columns() {
            let factor = step.row(plus)[unit].exp();
            parameters.row_mut(1)[unit] += step.row(1)[unit];
            parameters.row_mut(plus)[unit] *= factor;
            parameters.row_mut(minus)[unit] /= factor;
        }
    }
}
