//! Exact draws of binary units, nearly all of which are decided in 16 bits.
//!
//! A unit is on if its uniform number u is below σ(t). A short polynomial gives σ(t) to within [`MARGIN`], and only the leading
//! bits of u are made. About one unit in 500 is too close to call that way, and is left to the scalar reference.

use super::{Field, reference};
use crate::matrix::{TILE, padded};
use crate::random::{Draws, Key};
use crate::simd::{Floats, Halves, prefetch};
use std::mem::MaybeUninit;

/// The fixed-point value of a field of 1.
const FIELD_SCALE: f32 = 3560.0;
/// A bound on the error of [`centred_sigmoids`], in its own steps, with one step more for the missing bits of u.
const MARGIN: i8 = 56;
/// The number of tiles that are taken together.
const RUN: usize = 32;

/// σ(t) − ½ in steps of 2⁻¹⁶, for t in steps of 1 / [`FIELD_SCALE`].
///
/// With z falling from 0.91 at t = 0 to zero at |t| = 8.4, y = (z² + 0.17)⁴ is near exp(−|t|), and σ(−|t|) is a quadratic in y. The
/// constants are a minimax fit.
#[inline(always)]
fn centred_sigmoids<H: Halves, const N: usize>(t: [H; N]) -> [H; N] {
    // The vectors take each step together.
    macro_rules! each {
        ($k:ident => $value:expr) => {{
            let mut values = t;
            for $k in 0..N {
                values[$k] = $value;
            }
            values
        }};
    }
    let sign = each!(k => t[k].sign_masks());
    let z = each!(k => H::splat(59_547).excess_over((t[k] + t[k]) ^ sign[k]));
    let root = each!(k => z[k].mul_high(z[k]) + H::splat(11_398));
    let root = each!(k => root[k].mul_high(root[k]));
    let y = each!(k => root[k].mul_high(root[k]));
    let slope = each!(k => H::splat(45_804) - y[k].mul_high(H::splat(13_036)));
    each!(k => (H::splat(1 << 15) - y[k].mul_high(slope[k])) ^ sign[k])
}

#[inline(always)]
pub(super) fn sample_bits<F: Floats>(field: Field, keys: &[Key], out: &mut [u32]) {
    let words = field.bias.len() / TILE;
    let mut room = [MaybeUninit::uninit(); RUN];
    // The place of each word that has close calls, and their bits. To stop at each would throw away the work that overlaps it.
    let mut close = [(0, 0); 2 * RUN];
    let mut count = 0;
    for (row, &key) in keys.iter().enumerate() {
        let mut draws = Draws::<F>::in_order(key, F::Halves::PAIRS);
        for first in (0..words).step_by(RUN) {
            let place = row * words + first;
            let chances = chances::<F>(&field, place, first, &mut room[..RUN.min(words - first)]);
            for (tile, (word, chances)) in out[place..].iter_mut().zip(chances).enumerate() {
                let mut excess = *chances;
                for v in 0..TILE / (2 * F::LANES) {
                    excess[v] = F::Halves::of_words(draws.next_words()).saturating_sub(chances[v]);
                }
                let [surely, perhaps] = F::Halves::below(excess, MARGIN);
                *word = surely;
                close[count % (2 * RUN)] = (place + tile, surely ^ perhaps);
                count += usize::from(surely != perhaps);
            }
            if count >= RUN {
                decide(&field, keys, &close[..std::mem::take(&mut count)], out);
            }
        }
    }
    decide(&field, keys, &close[..count], out);
    for last in out.iter_mut().skip(words - 1).step_by(words) {
        *last &= u32::MAX >> (padded(field.units) - field.units);
    }
}

/// The centred sigmoids of as many tiles as there is room for, from the given tiles of the inputs and of the biases on.
///
/// Short loops overlap their turns better than one long one.
#[inline(always)]
fn chances<'a, F: Floats>(
    field: &Field,
    input: usize,
    bias: usize,
    room: &'a mut [MaybeUninit<[F::Halves; 2]>],
) -> &'a [[F::Halves; 2]] {
    let inputs = &field.input.as_chunks::<TILE>().0[input..][..room.len()];
    let biases = &field.bias.as_chunks::<TILE>().0[bias..][..room.len()];
    for ((place, input), bias) in room.iter_mut().zip(inputs).zip(biases) {
        // The later loops load nothing that would fetch the next run.
        prefetch::<1>(input.as_ptr().wrapping_add(RUN * TILE));
        prefetch::<1>(input.as_ptr().wrapping_add(RUN * TILE + TILE / 2));
        let mut fields = [F::Halves::splat(0); 2];
        for (v, lane) in (0..TILE).step_by(2 * F::LANES).enumerate() {
            let low = fixed_point::<F>(&input[lane..], field.beta, &bias[lane..]);
            let high = fixed_point::<F>(&input[lane + F::LANES..], field.beta, &bias[lane + F::LANES..]);
            fields[v] = F::Halves::rounded(low, high);
        }
        place.write(fields);
    }
    // SAFETY: each place was just written.
    let tiles = unsafe { room.assume_init_mut() };
    for tile in tiles.iter_mut() {
        if 2 * F::LANES == TILE { [tile[0]] = centred_sigmoids([tile[0]]) } else { *tile = centred_sigmoids(*tile) }
    }
    tiles
}

#[inline(always)]
fn fixed_point<F: Floats>(input: &[f32], beta: f32, bias: &[f32]) -> F {
    (F::load(input).mul_add(F::splat(beta), F::load(bias)) * F::splat(FIELD_SCALE)).min(F::splat(i16::MAX.into()))
}

/// Draws the units that were too close to call, given as the places of words and their bits.
#[inline(never)]
fn decide(field: &Field, keys: &[Key], close: &[(usize, u32)], out: &mut [u32]) {
    let words = field.bias.len() / TILE;
    for &(place, mut bits) in close {
        let (row, tile) = (place / words, place % words);
        while bits != 0 {
            let bit = bits.trailing_zeros();
            out[place] |= u32::from(reference::is_on(&field.row(row), keys[row], tile * TILE + bit as usize)) << bit;
            bits &= bits - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::portable;

    /// The first lane, found by bisection.
    fn first_lane(halves: portable::H) -> i32 {
        let is_below =
            |bound: i32| Halves::below([halves.saturating_sub(Halves::splat(bound as u16)); 2], 0)[0] & 1 == 1;
        (0..16).rev().fold(i16::MIN.into(), |low, bit| if is_below(low + (1 << bit)) { low } else { low + (1 << bit) })
    }

    #[test]
    fn the_margin_covers_every_field() {
        for t in i16::MIN..=i16::MAX {
            let found = f64::from(first_lane(centred_sigmoids([Halves::splat(t as u16)])[0]));
            // The fields that round to t lie within a step of it, and those at the ends go on without limit.
            let low = if t == i16::MIN { f64::NEG_INFINITY } else { f64::from(t) - 1.0 };
            let high = if t == i16::MAX { f64::INFINITY } else { f64::from(t) + 1.0 };
            for field in [low, high] {
                let exact = 65_536.0 * (1.0 / (1.0 + (-field / f64::from(FIELD_SCALE)).exp()) - 0.5);
                assert!((found - exact).abs() < f64::from(MARGIN - 1), "{t}: {found} for {exact}");
            }
        }
    }
}
