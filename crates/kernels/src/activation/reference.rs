//! These kernels as plain scalar code: the definition that the vector forms are tested against.

use super::Field;
use crate::bits::{ones, set_bits};
use crate::matrix::TILE;
use crate::random::Key;

fn uniform(key: Key, position: usize) -> f64 {
    f64::from(key.draw(position)) / f64::from(Key::RANGE)
}

fn probability(t: f32) -> f64 {
    1.0 / (1.0 + f64::from(-t).exp())
}

/// Whether a binary unit is drawn as on.
#[inline]
pub fn is_on(field: &Field, key: Key, unit: usize) -> bool {
    0.5 + (f64::from(key.centred_draw(unit)) + 0.5) / (1u64 << 32) as f64 <= probability(field.at(unit))
}

pub fn sample_bits(field: Field, keys: &[Key], out: &mut [u32]) {
    for (row, out) in out.chunks_mut(field.bias.len() / TILE).enumerate() {
        set_bits(field.units, out, |unit| is_on(&field.row(row), keys[row], unit));
    }
}

pub fn sample_bytes(bytes: &[u8], key: Key, out: &mut [u32]) {
    set_bits(bytes.len(), out, |i| (key.draw(i) >> 15) * 255 < u32::from(bytes[i]) << 16);
}

pub fn drop_out(limit: u32, scale: f32, key: Key, values: &mut [f32]) {
    values.iter_mut().enumerate().for_each(|(i, value)| *value *= if key.draw(i) < limit { 0.0 } else { scale });
}

pub fn sigmoid(field: Field, out: &mut [f32]) {
    (0..field.units).for_each(|i| out[i] = probability(field.at(i)) as f32);
}

pub fn exponentiate(values: &mut [f32]) {
    values.iter_mut().for_each(|x| *x = x.clamp(-41.0, 41.0).exp());
}

pub fn sum_softplus(field: Field) -> f64 {
    (0..field.units).map(|i| f64::from(field.at(i))).map(|t| t.max(0.0) + (-t.abs()).exp().ln_1p()).sum()
}

pub fn softplus_change(from: Field, to: Field) -> f64 {
    sum_softplus(to) - sum_softplus(from)
}

pub fn sum_selected(values: &[f32], bits: &[u32]) -> f64 {
    ones(bits).map(|i| f64::from(values[i])).sum()
}

pub fn add_to_selected(weight: f32, bits: &[u32], values: &mut [f32]) {
    ones(bits).for_each(|i| values[i] += weight);
}

pub fn normals(key: Key, out: &mut [f32]) {
    for (i, out) in out.iter_mut().enumerate() {
        let angle = (uniform(key.with(1), i) - 0.5) * std::f64::consts::PI;
        *out = ((-2.0 * uniform(key.with(0), i).ln()).sqrt() * angle.sin()) as f32;
    }
}

pub fn softmax(field: Field, out: &mut [f32]) -> f64 {
    site_softmax(field, 1, Some(out))
}

pub fn site_softmax(field: Field, sites: usize, mut out: Option<&mut [f32]>) -> f64 {
    let mut total = 0.0;
    for site in 0..sites {
        let units = (site..field.units).step_by(sites);
        let peak = f64::from(units.clone().map(|i| field.at(i)).fold(f32::MIN, f32::max));
        let log_sum = peak + units.clone().map(|i| (f64::from(field.at(i)) - peak).exp()).sum::<f64>().ln();
        if let Some(out) = &mut out {
            units.for_each(|i| out[i] = (f64::from(field.at(i)) - log_sum).exp() as f32);
        }
        total += log_sum;
    }
    total
}

pub fn sample_sites(field: Field, sites: usize, keys: &[Key], out: &mut [u32]) {
    for (row, out) in out.chunks_mut(field.bias.len() / TILE).enumerate() {
        sample_row_of_sites(field.row(row), sites, keys[row], out);
    }
}

fn sample_row_of_sites(field: Field, sites: usize, key: Key, out: &mut [u32]) {
    let categories = field.units / sites;
    let mut probabilities = vec![0.0; field.units];
    site_softmax(field, sites, Some(&mut probabilities));
    for site in 0..sites {
        let mut left = uniform(key, site);
        let reached = |category: &usize| {
            left -= f64::from(probabilities[category * sites + site]);
            left <= 0.0
        };
        let unit = (0..categories).find(reached).unwrap_or(categories - 1) * sites + site;
        out[unit / TILE] |= 1 << (unit % TILE);
    }
}
