//! A softmax at each site of a categorical layer, for one or two vectors of sites at a time.

use super::Field;
use crate::math::{exp_each, ln};
use crate::matrix::TILE;
use crate::random::{Draws, Key};
use crate::simd::{Floats, Ints, LANE_NUMBERS, MOST_LANES};

/// The categories whose vectors are kept on the stack.
const FEW: usize = 32;

/// Two vectors for each category. Each step through the categories waits for the last, so two at once take little longer than one.
struct Room<F>([F; 2 * FEW], Vec<F>);

impl<F: Floats> Room<F> {
    #[inline(always)]
    fn new(categories: usize) -> Room<F> {
        Room([F::splat(0.0); 2 * FEW], vec![F::splat(0.0); if categories > FEW { 2 * categories } else { 0 }])
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self, categories: usize) -> &mut [[F; N]] {
        &mut self.0.get_mut(..2 * categories).unwrap_or(&mut self.1).as_chunks_mut().0[..categories]
    }
}

/// Fills `weights` with exp(field − peak) of each category at the sites from `first` on, or with the running sums of those. Returns
/// the peak and the weights' sum.
///
/// A category's vectors straddle cache lines, so each is read only once.
#[inline(always)]
fn weigh<F: Floats, const N: usize, const RUNNING: bool>(
    field: &Field,
    sites: usize,
    first: usize,
    weights: &mut [[F; N]],
) -> [[F; N]; 2] {
    let beta = F::splat(field.beta);
    let length = field.input.len().min(field.bias.len());
    // The vectors of the last categories may reach past the row.
    let within = (length - first).checked_sub(N * F::LANES).map_or(0, |last| last / sites + 1).min(weights.len());
    let mut peaks = [F::splat(f32::MIN); N];
    for (category, weights) in weights[..within].iter_mut().enumerate() {
        for k in 0..N {
            let unit = category * sites + first + k * F::LANES;
            // SAFETY: `within` counts the categories whose vectors end inside both rows.
            let [input, bias] =
                [field.input, field.bias].map(|row| unsafe { row.get_unchecked(unit..unit + F::LANES) });
            weights[k] = F::load(input).mul_add(beta, F::load(bias));
            peaks[k] = peaks[k].max(weights[k]);
        }
    }
    for (category, weights) in weights.iter_mut().enumerate().skip(within) {
        for k in 0..N {
            weights[k] = field.starting_at(category * sites + first + k * F::LANES);
            peaks[k] = peaks[k].max(weights[k]);
        }
    }
    let mut sums = [F::splat(0.0); N];
    for weights in weights {
        let mut below = *weights;
        for k in 0..N {
            below[k] = below[k] - peaks[k];
        }
        for (k, weight) in exp_each(below).into_iter().enumerate() {
            sums[k] = sums[k] + weight;
            weights[k] = if RUNNING { sums[k] } else { weight };
        }
    }
    [peaks, sums]
}

#[inline(always)]
pub(super) fn site_softmax<F: Floats>(field: Field, sites: usize, mut out: Option<&mut [f32]>) -> f64 {
    let categories = field.units / sites;
    let mut room = Room::<F>::new(categories);
    let mut total = 0.0;
    // The last vector of a category overlaps the next category. It is written first, so that the next overwrites its zeros.
    for first in (0..sites).step_by(2 * F::LANES).rev() {
        total += match sites - first > F::LANES {
            true => softmax_from::<F, 2>(&field, sites, first, room.take(categories), out.as_deref_mut()),
            false => softmax_from::<F, 1>(&field, sites, first, room.take(categories), out.as_deref_mut()),
        };
    }
    total
}

#[inline(always)]
fn softmax_from<F: Floats, const N: usize>(
    field: &Field,
    sites: usize,
    first: usize,
    weights: &mut [[F; N]],
    mut out: Option<&mut [f32]>,
) -> f64 {
    let [peaks, sums] = weigh::<F, N, false>(field, sites, first, weights);
    let mut total = 0.0;
    for k in (0..N).rev() {
        let first = first + k * F::LANES;
        let own = F::mask((1 << F::LANES.min(sites - first)) - 1);
        total += F::select(own, peaks[k] + ln(sums[k]), F::splat(0.0)).sum();
        let Some(out) = &mut out else { continue };
        let scale = F::select(own, F::splat(1.0) / sums[k], F::splat(0.0));
        for (category, weights) in weights.iter().enumerate() {
            (weights[k] * scale).store_some(&mut out[category * sites + first..]);
        }
    }
    total
}

#[inline(always)]
pub(super) fn sample_sites<F: Floats>(rows: Field, sites: usize, keys: &[Key], out: &mut [u32]) {
    let categories = rows.units / sites;
    let mut room = Room::<F>::new(categories);
    for (row, out) in out.chunks_exact_mut(rows.bias.len() / TILE).enumerate() {
        let field = rows.row(row);
        let mut draws = Draws::<F>::new(keys[row]);
        for first in (0..sites).step_by(2 * F::LANES) {
            match sites - first > F::LANES {
                true => sample_from::<F, 2>(&field, sites, first, room.take(categories), &mut draws, out),
                false => sample_from::<F, 1>(&field, sites, first, room.take(categories), &mut draws, out),
            }
        }
    }
}

#[inline(always)]
fn sample_from<F: Floats, const N: usize>(
    field: &Field,
    sites: usize,
    first: usize,
    running: &mut [[F; N]],
    draws: &mut Draws<F>,
    out: &mut [u32],
) {
    let [_, mut targets] = weigh::<F, N, true>(field, sites, first, running);
    for target in &mut targets {
        // The uniform number stays just below 1, so that rounding never picks an impossible last category.
        *target = draws.next().to_floats() * F::splat(0.999_999 / Key::RANGE) * *target;
    }
    // A site's category is the number of running sums below its target, each of which leaves a sign bit.
    let mut chosen = [F::Ints::splat(0); N];
    for sums in &running[..running.len() - 1] {
        for k in 0..N {
            chosen[k] = chosen[k] + (sums[k] - targets[k]).to_bits().shr(31);
        }
    }
    let mut units = [0; 2 * MOST_LANES];
    for k in 0..N {
        let own = F::Ints::load(&LANE_NUMBERS) + F::Ints::splat((first + k * F::LANES) as u32);
        (chosen[k] * F::Ints::splat(sites as u32) + own).store(&mut units[k * F::LANES..]);
    }
    for unit in units[..(sites - first).min(N * F::LANES)].iter().map(|&unit| unit as usize) {
        out[unit / TILE] |= 1 << (unit % TILE);
    }
}
