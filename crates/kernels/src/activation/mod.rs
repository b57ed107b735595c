//! From fields to draws, probabilities and log partition functions.
//!
//! Every slice of floats is a padded row, and every slice of words holds one bit for each of its floats.

mod reference;

use crate::isa::{Isa, dispatch};
use crate::math::{exp, ln, sin};
use crate::matrix::{TILE, padded};
use crate::random::{Draws, Key, RANGE};
use crate::simd::{Floats, Ints};

/// The field `bias + beta * input` on each of `units` units.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub bias: &'a [f32],
    pub beta: f32,
    pub input: &'a [f32],
    pub units: usize,
}

impl Field<'_> {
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
}

impl Isa {
    /// Sets each bit with probability `sigmoid(field)`, resolved to 2⁻³⁰ at both ends.
    pub fn sample_bits(self, field: Field, key: Key, out: &mut [u32]) {
        let length = padded(field.units);
        assert!(field.input.len() == length && field.bias.len() == length && out.len() * TILE == length);
        dispatch!(self, sample_bits(field, key, out))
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

    /// One softmax over all the units. Returns ln Σ exp(field).
    pub fn softmax(self, field: Field, out: &mut [f32]) -> f64 {
        let log_sum = dispatch!(self, softmax(field, out));
        out[field.units..].fill(0.0);
        log_sum
    }

    /// A softmax at each site, where unit `colour * sites + site` is one colour of one site. Returns the sum over
    /// sites of ln Σ exp(field).
    pub fn site_softmax(self, field: Field, sites: usize, out: &mut [f32]) -> f64 {
        dispatch!(self, site_softmax(field, sites, out))
    }

    /// Sets one bit at each site, by the probabilities that [`Isa::site_softmax`] wrote.
    pub fn sample_sites(self, probabilities: &[f32], sites: usize, colours: usize, key: Key, out: &mut [u32]) {
        out.fill(0);
        dispatch!(self, sample_sites(probabilities, sites, colours, key, out))
    }
}

#[inline(always)]
fn sample_bits<F: Floats>(field: Field, key: Key, out: &mut [u32]) {
    const BATCH: usize = 8;
    let mut draws = Draws::<F>::new(key);
    let mut odds = [[0.0; TILE]; BATCH];
    // The odds and the draws are computed in alternating batches, unless the registers can hold the constants of both
    // loops.
    let batch = if F::REGISTERS < 32 { BATCH } else { 1 };
    let [inputs, biases] = [field.input, field.bias].map(|row| row.as_chunks::<TILE>().0.chunks(batch));
    for ((words, inputs), biases) in out.chunks_mut(batch).zip(inputs).zip(biases) {
        for ((odds, input), bias) in odds.iter_mut().zip(inputs).zip(biases) {
            for lane in (0..TILE).step_by(F::LANES) {
                let t = F::load(&input[lane..]).mul_add(F::splat(field.beta), F::load(&bias[lane..]));
                exp(t).store(&mut odds[lane..]);
            }
        }
        for (word, odds) in words.iter_mut().zip(&odds) {
            let mut bits = 0;
            for lane in (0..TILE).step_by(F::LANES) {
                // u < 1/(1 + e⁻ᵗ) is u < (1 − u)·eᵗ. Taking 1 − u in integers keeps the resolution near u = 1.
                let draw = draws.next();
                let rest = F::Ints::splat(1 << 31) - draw;
                bits |= F::mask_bits(draw.to_floats().less(rest.to_floats() * F::load(&odds[lane..]))) << lane;
            }
            *word = bits;
        }
    }
    if let Some(last) = out.last_mut() {
        *last &= u32::MAX >> (padded(field.units) - field.units);
    }
}

#[inline(always)]
fn sample_bytes<F: Floats>(bytes: &[u8], key: Key, out: &mut [u32]) {
    let mut draws = Draws::<F>::new(key);
    let (whole, rest) = bytes.as_chunks::<TILE>();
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
fn sigmoid<F: Floats>(field: Field, out: &mut [f32]) {
    for (k, out) in out.chunks_exact_mut(F::LANES).enumerate() {
        let odds = exp(field.vector::<F>(k * F::LANES));
        (odds / (odds + F::splat(1.0))).store(out);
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
        for unit in (first..field.units.min(first + block)).step_by(F::LANES) {
            let t = field.vector::<F>(unit);
            sum = sum + t.max(F::splat(0.0));
            product = product.mul_add(exp((t.to_bits() | F::Ints::splat(1 << 31)).as_floats()), product);
        }
        total += (sum + ln(product)).sum();
    }
    total
}

#[inline(always)]
fn sum_selected<F: Floats>(values: &[f32], bits: &[u32]) -> f64 {
    let mut sum = F::splat(0.0);
    for (tile, word) in values.as_chunks::<TILE>().0.iter().zip(bits) {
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
            let old = F::load(&tile[lane..]);
            F::select(F::mask(word >> lane), old + F::splat(weight), old).store(&mut tile[lane..]);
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
    for (k, out) in out.chunks_exact_mut(F::LANES).enumerate() {
        let t = field.vector::<F>(k * F::LANES);
        peaks = peaks.max(t);
        t.store(out);
    }
    let peak = peaks.lanes()[..F::LANES].iter().copied().fold(f32::MIN, f32::max);
    let mut total = 0.0;
    for block in out.chunks_mut(64 * F::LANES) {
        let mut sum = F::splat(0.0);
        for out in block.chunks_exact_mut(F::LANES) {
            let weight = exp(F::load(out) - F::splat(peak));
            sum = sum + weight;
            weight.store(out);
        }
        total += sum.sum();
    }
    let scale = (1.0 / total) as f32;
    out.iter_mut().for_each(|p| *p *= scale);
    f64::from(peak) + total.ln()
}

#[inline(always)]
fn site_softmax<F: Floats>(field: Field, sites: usize, out: &mut [f32]) -> f64 {
    // A colour's vectors straddle cache lines, so each is read once and written once.
    let mut few = [F::splat(0.0); 32];
    let mut many = Vec::new();
    let colours = field.units / sites;
    if colours > few.len() {
        many = vec![F::splat(0.0); colours];
    }
    let weights = few.get_mut(..colours).unwrap_or(&mut many);
    let mut total = 0.0;
    // The last vector of a colour overlaps the next colour. It is written first, so that the next colour overwrites its
    // zeros.
    for first in (0..sites).step_by(F::LANES).rev() {
        let own = F::mask((1 << F::LANES.min(sites - first)) - 1);
        let mut peak = F::splat(f32::MIN);
        for (colour, weight) in weights.iter_mut().enumerate() {
            *weight = field.starting_at(colour * sites + first);
            peak = peak.max(*weight);
        }
        let mut sum = F::splat(0.0);
        for weight in weights.iter_mut() {
            *weight = exp(*weight - peak);
            sum = sum + *weight;
        }
        let scale = F::select(own, F::splat(1.0) / sum, F::splat(0.0));
        for (colour, &weight) in weights.iter().enumerate() {
            (weight * scale).store_some(&mut out[colour * sites + first..]);
        }
        total += F::select(own, peak + ln(sum), F::splat(0.0)).sum();
    }
    total
}

#[inline(always)]
fn sample_sites<F: Floats>(probabilities: &[f32], sites: usize, colours: usize, key: Key, out: &mut [u32]) {
    let mut draws = Draws::<F>::new(key);
    for first in (0..sites).step_by(F::LANES) {
        // The uniform number stays just below 1, so that rounding in the running sum never picks an impossible last
        // colour.
        let uniform = draws.next().to_floats() * F::splat(0.999_999 / RANGE);
        let mut running = F::splat(0.0);
        let mut chosen = F::splat(0.0);
        for colour in 0..colours - 1 {
            running = running + F::load_some(&probabilities[colour * sites + first..]);
            chosen = F::select(running.less(uniform), chosen + F::splat(1.0), chosen);
        }
        for (site, colour) in (first..sites).zip(&chosen.lanes()[..F::LANES]) {
            let unit = *colour as u16 as usize * sites + site;
            out[unit / TILE] |= 1 << (unit % TILE);
        }
    }
}
