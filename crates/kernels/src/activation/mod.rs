//! From fields to draws, probabilities and log partition functions.
//!
//! Every slice of floats is a padded row, and every slice of words holds one bit for each of its floats.

mod bernoulli;
mod reference;
mod sites;

use crate::isa::{Isa, dispatch};
use crate::math::{EXP_LIMIT, exp, exp_each, ln, sin};
use crate::matrix::{TILE, padded};
use crate::random::{Draws, Key};
use crate::simd::{Floats, Ints, prefetch};
use bernoulli::sample_bits;
use sites::{sample_sites, site_softmax};

/// The field `bias + beta * input` on each of `units` units.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub bias: &'a [f32],
    pub beta: f32,
    pub input: &'a [f32],
    pub units: usize,
}

impl Field<'_> {
    /// One of the fields that share these biases, if the input has several rows.
    #[inline(always)]
    fn row(&self, row: usize) -> Self {
        Field { input: &self.input[row * self.bias.len()..][..self.bias.len()], ..*self }
    }

    /// Checks that the input and the bits have a row for each key.
    fn check_rows(&self, keys: &[Key], bits: &[u32]) {
        assert!(self.bias.len() == padded(self.units) && self.input.len() == keys.len() * self.bias.len());
        assert_eq!(bits.len() * TILE, self.input.len());
    }

    #[inline]
    pub fn at(&self, unit: usize) -> f32 {
        self.bias[unit] + self.beta * self.input[unit]
    }

    /// The fields from `unit` on, which need not be aligned. Lanes past the padding are zero.
    #[inline(always)]
    pub(crate) fn starting_at<F: Floats>(&self, unit: usize) -> F {
        F::load_some(&self.input[unit..]).mul_add(F::splat(self.beta), F::load_some(&self.bias[unit..]))
    }

    /// The fields of a vector of units. Padding lanes get a very negative field, so that they are never on.
    #[inline(always)]
    fn vector<F: Floats>(&self, unit: usize) -> F {
        let t = F::load(&self.input[unit..]).mul_add(F::splat(self.beta), F::load(&self.bias[unit..]));
        if unit + F::LANES <= self.units {
            return t;
        }
        F::select(F::mask((1 << self.units.saturating_sub(unit)) - 1), t, F::splat(-1e30))
    }

    /// The same for two vectors.
    #[inline(always)]
    fn pair<F: Floats>(&self, first: usize) -> [F; 2] {
        [self.vector(first), self.vector(first + F::LANES)]
    }
}

impl Isa {
    /// Sets each bit with probability `sigmoid(field)`, resolved to 2⁻³² at both ends. The input and the bits have a row for each key.
    pub fn sample_bits(self, field: Field, keys: &[Key], out: &mut [u32]) {
        field.check_rows(keys, out);
        if !out.is_empty() {
            dispatch!(self, sample_bits(field, keys, out))
        }
    }

    /// Sets each bit with probability `byte / 255`. This row has no padding.
    pub fn sample_bytes(self, bytes: &[u8], key: Key, out: &mut [u32]) {
        dispatch!(self, sample_bytes(bytes, key, out))
    }

    pub fn sigmoid(self, field: Field, out: &mut [f32]) {
        dispatch!(self, sigmoid(field, out));
        out[field.units..].fill(0.0);
    }

    /// Replaces each value, held within ±41, by its exponential.
    pub fn exp(self, values: &mut [f32]) {
        dispatch!(self, exponentiate(values))
    }

    /// Σ ln(1 + exp(field)).
    pub fn sum_softplus(self, field: Field) -> f64 {
        dispatch!(self, sum_softplus(field))
    }

    /// What that sum gains from one field to another on the same input. It is quicker than two sums if no unit's field moves far.
    pub fn softplus_change(self, from: Field, to: Field) -> f64 {
        dispatch!(self, softplus_change(from, to))
    }

    /// The sum of the values whose bits are set.
    pub fn sum_selected(self, values: &[f32], bits: &[u32]) -> f64 {
        dispatch!(self, sum_selected(values, bits))
    }

    /// Adds `weight` to the values whose bits are set.
    pub fn add_to_selected(self, weight: f32, bits: &[u32], values: &mut [f32]) {
        dispatch!(self, add_to_selected(weight, bits, values))
    }

    /// Fills a row with standard normal numbers, its padding included.
    pub fn normals(self, key: Key, out: &mut [f32]) {
        dispatch!(self, normals(key, out))
    }

    /// Sets a share of a padded row's values to zero, and raises the others to keep their mean.
    pub fn drop_out(self, share: f32, key: Key, values: &mut [f32]) {
        let limit = (f64::from(share) * f64::from(Key::RANGE)) as u32;
        dispatch!(self, drop_out(limit, 1.0 / (1.0 - share), key, values))
    }

    /// One softmax over all the units. Returns ln Σ exp(field).
    pub fn softmax(self, field: Field, out: &mut [f32]) -> f64 {
        assert!(out.len().is_multiple_of(TILE));
        let log_sum = dispatch!(self, softmax(field, out));
        out[field.units..].fill(0.0);
        log_sum
    }

    /// A softmax at each site, where unit `category * sites + site` is one category of one site. Returns the sum over
    /// sites of ln Σ exp(field), which is found sooner if no probabilities are wanted.
    pub fn site_softmax(self, field: Field, sites: usize, out: Option<&mut [f32]>) -> f64 {
        dispatch!(self, site_softmax(field, sites, out))
    }

    /// Sets one bit at each site, with the probabilities of [`Isa::site_softmax`]. The input and the bits have a row for each key.
    pub fn sample_sites(self, field: Field, sites: usize, keys: &[Key], out: &mut [u32]) {
        field.check_rows(keys, out);
        out.fill(0);
        dispatch!(self, sample_sites(field, sites, keys, out))
    }
}

#[inline(always)]
fn sample_bytes<F: Floats>(bytes: &[u8], key: Key, out: &mut [u32]) {
    let mut draws = Draws::<F>::new(key);
    let (whole, rest) = bytes.as_chunks::<TILE>();
    // A batch's rows lie all over the data, so each is far from the caches.
    bytes.chunks(64).for_each(|line| prefetch::<1>(line.as_ptr()));
    let mut last = [0; TILE];
    last[..rest.len()].copy_from_slice(rest);
    for (word, tile) in out.iter_mut().zip(whole.iter().chain([&last])) {
        let mut bits = 0;
        for lane in (0..TILE).step_by(F::LANES) {
            // The top 16 bits times 255 are exact in a float, so 255 is always on.
            let level = draws.next().shr(15).to_floats() * F::splat(255.0 / 65536.0);
            bits |= F::mask_bits(level.less(F::Ints::load_bytes(&tile[lane..]).to_floats())) << lane;
        }
        *word = bits;
    }
}

#[inline(always)]
fn drop_out<F: Floats>(limit: u32, scale: f32, key: Key, values: &mut [f32]) {
    let mut draws = Draws::<F>::new(key);
    for values in values.chunks_exact_mut(F::LANES) {
        let is_kept = (F::Ints::splat(limit.wrapping_sub(1)) - draws.next()).sar(31);
        (F::load(values) * (F::splat(scale).to_bits() & is_kept).as_floats()).store(values);
    }
}

#[inline(always)]
fn sigmoid<F: Floats>(field: Field, out: &mut [f32]) {
    for (k, out) in out.chunks_exact_mut(2 * F::LANES).enumerate() {
        let mut fields = field.pair::<F>(k * 2 * F::LANES);
        for t in &mut fields {
            *t = t.min(F::splat(EXP_LIMIT));
        }
        for (odds, out) in exp_each(fields).into_iter().zip(out.chunks_exact_mut(F::LANES)) {
            (odds / (odds + F::splat(1.0))).store(out);
        }
    }
}

#[inline(always)]
fn exponentiate<F: Floats>(values: &mut [f32]) {
    for values in values.chunks_exact_mut(F::LANES) {
        exp(F::load(values)).store(values);
    }
}

#[inline(always)]
fn sum_softplus<F: Floats>(field: Field) -> f64 {
    // softplus(t) = max(t, 0) + ln(1 + exp(−|t|)). The factors are at most 2, so 64 of them share one logarithm.
    let block = 64 * F::LANES;
    let mut total = 0.0;
    for first in (0..field.units).step_by(block) {
        let mut sum = F::splat(0.0);
        let mut product = F::splat(1.0);
        for unit in (first..field.units.min(first + block)).step_by(2 * F::LANES) {
            let mut fields = field.pair::<F>(unit);
            for t in &mut fields {
                sum = sum + t.max(F::splat(0.0));
                *t = (t.to_bits() | F::Ints::splat(1 << 31)).as_floats();
            }
            for term in exp_each(fields) {
                product = product.mul_add(term, product);
            }
        }
        total += (sum + ln(product)).sum();
    }
    total
}

/// The slope of softplus is the sigmoid, and the midpoint rule integrates it over a step δ to within δ³ / 250.
#[inline(always)]
fn softplus_change<F: Floats>(from: Field, to: Field) -> f64 {
    /// Up to here that error is below the rounding of the softplus itself.
    const LONGEST_STEP: f32 = 1.0 / 32.0;
    let to = Field { input: from.input, units: from.units, ..to };
    let mut sum = F::splat(0.0);
    let mut longest = F::splat(0.0);
    for unit in (0..from.units).step_by(2 * F::LANES) {
        let mut fields = from.pair::<F>(unit);
        let mut steps = to.pair::<F>(unit);
        for (t, step) in fields.iter_mut().zip(&mut steps) {
            *step = *step - *t;
            *t = step.mul_add(F::splat(0.5), *t).min(F::splat(EXP_LIMIT));
            longest = longest.max(*step * *step);
        }
        for (odds, step) in exp_each(fields).into_iter().zip(steps) {
            sum = (odds / (odds + F::splat(1.0))).mul_add(step, sum);
        }
    }
    match F::mask_bits(F::splat(LONGEST_STEP * LONGEST_STEP).less(longest)) {
        0 => sum.sum(),
        _ => sum_softplus::<F>(to) - sum_softplus::<F>(from),
    }
}

#[inline(always)]
fn sum_selected<F: Floats>(values: &[f32], bits: &[u32]) -> f64 {
    let mut sum = F::splat(0.0);
    for (tile, word) in values.as_chunks::<TILE>().0.iter().zip(bits).filter(|(_, word)| **word != 0) {
        let mut part = F::splat(0.0);
        for lane in (0..TILE).step_by(F::LANES) {
            part = part + F::select(F::mask(word >> lane), F::load(&tile[lane..]), F::splat(0.0));
        }
        sum = sum + part;
    }
    sum.sum()
}

#[inline(always)]
fn add_to_selected<F: Floats>(weight: f32, bits: &[u32], values: &mut [f32]) {
    for (tile, word) in values.as_chunks_mut::<TILE>().0.iter_mut().zip(bits) {
        for lane in (0..TILE).step_by(F::LANES) {
            // A choice between the old and the new value would be compiled to a masked store, which is slow on AMD's CPUs.
            let term = F::select(F::mask(word >> lane), F::splat(weight), F::splat(0.0));
            (F::load(&tile[lane..]) + term).store(&mut tile[lane..]);
        }
    }
}

#[inline(always)]
fn normals<F: Floats>(key: Key, out: &mut [f32]) {
    let mut radii = Draws::<F>::new(key.with(0));
    let mut angles = Draws::<F>::new(key.with(1));
    for out in out.chunks_exact_mut(F::LANES) {
        let radius = (F::splat(-2.0) * ln(radii.next_uniform())).sqrt();
        let angle = (angles.next_uniform() - F::splat(0.5)) * F::splat(std::f32::consts::PI);
        (radius * sin(angle)).store(out);
    }
}

#[inline(always)]
fn softmax<F: Floats>(field: Field, out: &mut [f32]) -> f64 {
    let mut peaks = F::splat(f32::MIN);
    for (k, out) in out.chunks_exact_mut(2 * F::LANES).enumerate() {
        let [first, second] = field.pair::<F>(k * 2 * F::LANES);
        peaks = peaks.max(first.max(second));
        first.store(out);
        second.store(&mut out[F::LANES..]);
    }
    let peak = peaks.lanes()[..F::LANES].iter().copied().fold(f32::MIN, f32::max);
    let mut total = 0.0;
    for block in out.chunks_mut(64 * F::LANES) {
        let mut sum = F::splat(0.0);
        for out in block.chunks_exact_mut(2 * F::LANES) {
            let [first, second] = exp_each([F::load(out) - F::splat(peak), F::load(&out[F::LANES..]) - F::splat(peak)]);
            sum = sum + (first + second);
            first.store(out);
            second.store(&mut out[F::LANES..]);
        }
        total += sum.sum();
    }
    let scale = (1.0 / total) as f32;
    out.iter_mut().for_each(|p| *p *= scale);
    f64::from(peak) + total.ln()
}
