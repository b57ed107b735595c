//! Units made of one or two halves of a Gaussian.
//!
//! A half has the weight `exp(t x − γ x² / 2)` on x ≥ 0. In standard deviations it is a normal number z cut off below at
//! `a = −t / √γ`, and `x √γ` is the excess `z − a`.

mod reference;

use crate::activation::Field;
use crate::isa::{Isa, dispatch};
use crate::math::{exp, ln, polynomial, sin};
use crate::random::{Draws, Key};
use crate::simd::Floats;
use std::f32::consts::{PI, TAU};

/// A row of units with the log weight `field * x + δ |x| − γ± x² / 2`.
#[derive(Clone, Copy)]
pub struct Rectified<'a> {
    pub field: Field<'a>,
    /// γ₊, the precision of the positive half.
    pub gamma: &'a [f32],
    /// δ, and the precision γ₋ of the negative half. Without them x is never negative.
    pub negative: Option<[&'a [f32]; 2]>,
}

/// An expectation for each unit.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Mean,
    Variance,
    /// The mean of |x|.
    Magnitude,
    /// The mean of x² where x is positive, and of 0 elsewhere.
    SquareAbove,
    SquareBelow,
}

impl Moment {
    /// Computes the moment from the probability, mean and variance of |x| in each half.
    #[inline(always)]
    pub fn of<T>(self, [p, m, v]: [T; 3], [q, n, w]: [T; 3]) -> T
    where
        T: Copy + std::ops::Add<Output = T> + std::ops::Sub<Output = T> + std::ops::Mul<Output = T>,
    {
        match self {
            Moment::Mean => p * m - q * n,
            Moment::Variance => p * v + q * w + p * q * (m + n) * (m + n),
            Moment::Magnitude => p * m + q * n,
            Moment::SquareAbove => p * (v + m * m),
            Moment::SquareBelow => q * (w + n * n),
        }
    }
}

impl Isa {
    /// The logarithm of the row's weight, integrated over all its states.
    pub fn rectified_cumulant(self, units: Rectified) -> f64 {
        dispatch!(self, rectified_cumulant(units))
    }

    /// Adds `weight` times a moment to each unit's cell.
    pub fn add_rectified_moment(self, units: Rectified, moment: Moment, weight: f32, out: &mut [f32]) {
        dispatch!(self, add_rectified_moment(units, moment, weight, out))
    }

    /// Draws each unit, by rejection (Robert, 1995). The draws differ between instruction sets.
    pub fn sample_rectified(self, units: Rectified, key: Key, out: &mut [f32]) {
        dispatch!(self, sample_rectified(units, key, out));
        out[units.field.units..].fill(0.0);
    }
}

/// The most attempts at a draw. Each succeeds two times in three, unless the field is NaN.
pub(crate) const TRIES: usize = 100;
/// Below this cut a plain normal number is accepted more often than a shifted exponential one.
pub(crate) const LOW_CUT: f32 = -0.47;

/// One half of a vector of units.
#[derive(Clone, Copy)]
struct Half<F> {
    cut: F,
    /// 1 / √γ.
    scale: F,
    /// The cumulant as a sum of two terms, as the first can be so large that the second would be lost in it.
    cumulant: [F; 2],
    /// The mean and variance of |x|.
    mean: F,
    variance: F,
}

impl<F: Floats> Half<F> {
    #[inline(always)]
    fn new(t: F, gamma: F) -> Half<F> {
        let zero = F::splat(0.0);
        let one = F::splat(1.0);
        let scale = one / gamma.sqrt();
        let cut = (zero - t) * scale;
        // At a cut b ≥ 0 the mean excess is d = 1 / (b + c), the hazard b + d and the variance d (c − d), none of which
        // cancels. The polynomial is a least-squares fit of c / s, within five parts in ten million.
        let b = cut.max(zero - cut);
        let s = F::splat(3.0) / (b + F::splat(3.0));
        let c = s * polynomial(
            s + s - one,
            [
                8.0477993e-4,
                2.568313e-4,
                -4.562167e-3,
                -3.2320353e-5,
                1.3395567e-2,
                -5.5587986e-3,
                -2.9152986e-2,
                2.8403826e-2,
                5.7986215e-2,
                -1.0032247e-1,
                -1.4315599e-1,
                3.7057674e-1,
                1.064675,
            ],
        );
        let d = one / (b + c);
        // At the cut −b the mass is 1 less the tail beyond b.
        let square = F::splat(0.5) * b * b;
        let density = F::splat(1.0 / TAU.sqrt());
        let height = density * exp(zero - square);
        let mass = one - height / (b + d);
        let below = cut.less(zero);
        let hazard = height / mass;
        let weight = F::select(below, mass / density, one / (b + d));
        Half {
            cut,
            scale,
            cumulant: [F::select(below, square, zero), ln(weight * scale)],
            mean: F::select(below, hazard + b, d) * scale,
            variance: F::select(below, one - hazard * (hazard + b), d * (c - d)) * scale * scale,
        }
    }
}

/// A vector of units: both halves, their probabilities, and which lanes are no padding.
struct Vector<F: Floats> {
    halves: [Half<F>; 2],
    chances: [F; 2],
    cumulant: [F; 2],
    own: F::Mask,
}

impl<F: Floats> Vector<F> {
    #[inline(always)]
    fn at(units: Rectified, first: usize) -> Vector<F> {
        let zero = F::splat(0.0);
        let one = F::splat(1.0);
        let own = F::mask((1 << F::LANES.min(units.field.units - first)) - 1);
        let t = F::select(own, units.field.starting_at(first), zero);
        let gamma = F::select(own, F::load(&units.gamma[first..]), one);
        let Some([delta, gamma_below]) = units.negative else {
            let half = Half::new(t, gamma);
            return Vector { halves: [half, half], chances: [one, zero], cumulant: half.cumulant, own };
        };
        let delta = F::load(&delta[first..]);
        let above = Half::new(delta + t, gamma);
        let below = Half::new(delta - t, F::select(own, F::load(&gamma_below[first..]), one));
        let lead = (above.cumulant[0] - below.cumulant[0]) + (above.cumulant[1] - below.cumulant[1]);
        let negative = lead.less(zero);
        let odds = exp(lead.min(zero - lead));
        let more = one / (one + odds);
        let less = odds / (one + odds);
        let cumulant = [
            F::select(negative, below.cumulant[0], above.cumulant[0]),
            F::select(negative, below.cumulant[1], above.cumulant[1]) + ln(one + odds),
        ];
        let chances = [F::select(negative, less, more), F::select(negative, more, less)];
        Vector { halves: [above, below], chances, cumulant, own }
    }
}

#[inline(always)]
fn rectified_cumulant<F: Floats>(units: Rectified) -> f64 {
    let mut total = 0.0;
    for first in (0..units.field.units).step_by(F::LANES) {
        let vector = Vector::<F>::at(units, first);
        for term in vector.cumulant {
            total += F::select(vector.own, term, F::splat(0.0)).sum();
        }
    }
    total
}

#[inline(always)]
fn add_rectified_moment<F: Floats>(units: Rectified, moment: Moment, weight: f32, out: &mut [f32]) {
    for first in (0..units.field.units).step_by(F::LANES) {
        let Vector { halves: [above, below], chances: [p, q], own, .. } = Vector::<F>::at(units, first);
        let value = moment.of([p, above.mean, above.variance], [q, below.mean, below.variance]);
        F::select(own, value, F::splat(0.0)).mul_add(F::splat(weight), F::load(&out[first..])).store(&mut out[first..]);
    }
}

#[inline(always)]
fn sample_rectified<F: Floats>(units: Rectified, key: Key, out: &mut [f32]) {
    let zero = F::splat(0.0);
    let one = F::splat(1.0);
    let half = F::splat(0.5);
    let mut draws = [Draws::<F>::new(key.with(0)), Draws::<F>::new(key.with(1))];
    for first in (0..units.field.units).step_by(F::LANES) {
        let Vector { halves: [above, below], chances, .. } = Vector::<F>::at(units, first);
        let negative = draws[0].next_uniform().less(chances[1]);
        let cut = F::select(negative, below.cut, above.cut);
        let scale = F::select(negative, zero - below.scale, above.scale);
        let low = cut.less(F::splat(LOW_CUT));
        let per_rate = F::splat(2.0) / (cut + cut.mul_add(cut, F::splat(4.0)).sqrt());
        let mut excess = F::splat(f32::NAN);
        let mut done = 0;
        for _ in 0..TRIES {
            let exponential = zero - ln(draws[0].next_uniform());
            let uniform = draws[1].next_uniform();
            let normal = (exponential + exponential).sqrt() * sin((uniform - half) * F::splat(PI));
            let miss = (exponential - one) * per_rate;
            let margin = F::select(low, normal - cut, exp(zero - half * miss * miss) - uniform);
            let accepted = F::mask_bits(zero.less(margin)) & !done;
            excess = F::select(F::mask(accepted), F::select(low, margin, exponential * per_rate), excess);
            done |= accepted;
            if done == (1 << F::LANES) - 1 {
                break;
            }
        }
        (excess * scale).store(&mut out[first..]);
    }
}
