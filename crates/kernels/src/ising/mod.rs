//! A Gibbs sweep of binary units that are coupled to each other, and so must be drawn one at a time.
//!
//! A unit is on if its field is above a logistic threshold. The thresholds of a whole tile are compared at once, and again after
//! each flip, so units that stay as they are cost next to nothing.

mod reference;

use crate::isa::{Isa, dispatch};
use crate::math::ln;
use crate::matrix::{Matrix, TILE, padded};
use crate::random::{Draws, Key};
use crate::simd::{Floats, Ints};

/// Units with the fields `bias + beta * input`, where the input is the sum of the rows of `weights` whose units are on.
#[derive(Clone, Copy)]
pub struct Ising<'a> {
    pub bias: &'a [f32],
    pub beta: f32,
    /// Symmetric, with a zero diagonal.
    pub weights: &'a Matrix,
    /// The units that must stay as they are.
    pub held: Option<&'a [u32]>,
}

impl Isa {
    /// Draws each free unit in turn, and keeps the padded row `input` in step. A coin picks the direction, which makes the sweep
    /// its own reverse. `scratch` is as long as that row.
    pub fn sweep_ising(self, ising: Ising, key: Key, bits: &mut [u32], input: &mut [f32], scratch: &mut [f32]) {
        let length = padded(ising.weights.rows());
        assert!(
            [ising.bias.len(), ising.weights.stride(), bits.len() * TILE, input.len(), scratch.len()] == [length; 5]
        );
        dispatch!(self, sweep_ising(ising, key, bits, input, scratch))
    }
}

fn is_backwards(key: Key) -> bool {
    key.with(0).uniform() < 0.5
}

#[inline(always)]
fn sweep_ising<F: Floats>(ising: Ising, key: Key, bits: &mut [u32], input: &mut [f32], thresholds: &mut [f32]) {
    let mut draws = Draws::<F>::new(key);
    for (out, bias) in thresholds.chunks_exact_mut(F::LANES).zip(ising.bias.chunks_exact(F::LANES)) {
        let draw = draws.next();
        (ln(draw.to_floats() / (F::Ints::splat(1 << 31) - draw).to_floats()) - F::load(bias)).store(out);
    }
    let backwards = is_backwards(key);
    let tiles = bits.len();
    for tile in (0..tiles).map(|k| if backwards { tiles - 1 - k } else { k }) {
        let first = tile * TILE;
        let present = u32::MAX >> (first + TILE).saturating_sub(ising.weights.rows());
        let mut waiting = present & !ising.held.map_or(0, |held| held[tile]);
        loop {
            let mut wanted = 0;
            for lane in (0..TILE).step_by(F::LANES) {
                let pull = F::load(&input[first + lane..]) * F::splat(ising.beta);
                wanted |= F::mask_bits(F::load(&thresholds[first + lane..]).less(pull)) << lane;
            }
            let changing = (wanted ^ bits[tile]) & waiting;
            if changing == 0 {
                break;
            }
            let place = if backwards { changing.ilog2() } else { changing.trailing_zeros() };
            waiting &= if backwards { (1 << place) - 1 } else { !1 << place };
            bits[tile] ^= 1 << place;
            let sign = F::splat(if wanted >> place & 1 == 1 { 1.0 } else { -1.0 });
            let weights = ising.weights.row(first + place as usize).as_chunks::<TILE>().0;
            for (input, weights) in input.as_chunks_mut::<TILE>().0.iter_mut().zip(weights) {
                for lane in (0..TILE).step_by(F::LANES) {
                    F::load(&weights[lane..]).mul_add(sign, F::load(&input[lane..])).store(&mut input[lane..]);
                }
            }
        }
    }
}
