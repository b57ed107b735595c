//! This kernel as plain scalar code: the definition that the vector form is tested against.

use super::{Ising, is_backwards};
use crate::matrix::TILE;
use crate::random::Key;

pub fn sweep_ising(ising: Ising, key: Key, bits: &mut [u32], input: &mut [f32], _: &mut [f32]) {
    let units = ising.weights.rows();
    for unit in (0..units).map(|k| if is_backwards(key) { units - 1 - k } else { k }) {
        let is_set = |words: &[u32]| words[unit / TILE] >> (unit % TILE) & 1 == 1;
        let field = f64::from(ising.bias[unit] + ising.beta * input[unit]);
        let is_on = f64::from(key.draw(unit)) * (1.0 + (-field).exp()) < f64::from(Key::RANGE);
        if is_on != is_set(bits) && !ising.held.is_some_and(is_set) {
            bits[unit / TILE] ^= 1 << (unit % TILE);
            let sign = if is_on { 1.0 } else { -1.0 };
            input.iter_mut().zip(ising.weights.row(unit)).for_each(|(input, weight)| *input += sign * weight);
        }
    }
}
