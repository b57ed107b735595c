//! Halves of a Gaussian, in `f64` and from the error function.

use super::{LOW_CUT, Moment, Rectified, TRIES};
use crate::random::Key;
use errorfunctions::RealErrorFunctions;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2};

/// The weight `exp(t x − γ x² / 2)` on x ≥ 0.
#[derive(Clone, Copy)]
struct Half {
    t: f64,
    gamma: f64,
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

    fn cumulant(self) -> f64 {
        0.5 * (FRAC_PI_2 / self.gamma).ln() + self.log_tail()
    }

    /// The mean and the variance.
    fn moments(self) -> (f64, f64) {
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

    fn sample(self, key: Key) -> f64 {
        let a = self.cut();
        let rate = (a + a.hypot(2.0)) / 2.0;
        let excess = (0..TRIES as u64).map(|attempt| key.with(attempt)).find_map(|key| {
            if a < LOW_CUT.into() {
                return Some(key.normal() - a).filter(|excess| *excess >= 0.0);
            }
            let excess = -key.with(0).uniform().ln() / rate;
            (key.with(1).uniform() < (-0.5 * (a + excess - rate).powi(2)).exp()).then_some(excess)
        });
        excess.unwrap_or(f64::NAN) / self.gamma.sqrt()
    }
}

/// A unit's cumulant, and its positive half and the mirror image of its negative one, each with its probability.
fn halves(units: Rectified, unit: usize) -> (f64, [(Half, f64); 2]) {
    let t = f64::from(units.field.at(unit));
    let gamma = f64::from(units.gamma[unit]);
    let Some([delta, gamma_below]) = units.negative.map(|rows| rows.map(|row| f64::from(row[unit]))) else {
        let half = Half { t, gamma };
        return (half.cumulant(), [(half, 1.0), (half, 0.0)]);
    };
    let both = [Half { t: delta + t, gamma }, Half { t: delta - t, gamma: gamma_below }];
    let [above, below] = both.map(Half::cumulant);
    let cumulant = above.max(below) + (-(above - below).abs()).exp().ln_1p();
    (cumulant, both.map(|half| (half, (half.cumulant() - cumulant).exp())))
}

pub fn rectified_cumulant(units: Rectified) -> f64 {
    (0..units.field.units).map(|unit| halves(units, unit).0).sum()
}

pub fn add_rectified_moment(units: Rectified, moment: Moment, weight: f32, out: &mut [f32]) {
    for (unit, out) in out[..units.field.units].iter_mut().enumerate() {
        let [above, below] = halves(units, unit).1.map(|(half, p)| [p, half.moments().0, half.moments().1]);
        *out += weight * moment.of(above, below) as f32;
    }
}

pub fn sample_rectified(units: Rectified, key: Key, out: &mut [f32]) {
    for (unit, out) in out[..units.field.units].iter_mut().enumerate() {
        let key = key.with(unit as u64);
        let [(above, _), (below, p)] = halves(units, unit).1;
        *out = if key.uniform() < p { -below.sample(key) } else { above.sample(key) } as f32;
    }
}
