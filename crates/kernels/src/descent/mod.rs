//! One step of an optimiser on some rows of weights, in a single pass over them.

mod reference;

use crate::isa::{Isa, dispatch};
use crate::matrix::{TILE, padded};
use crate::packed::largest_magnitude;
use crate::simd::{Floats, Ints};

/// Keeps running means of zero gradients from becoming subnormal, which is slow.
const TINY: f32 = 1e-15;
const SIGN: u32 = 1 << 31;
/// The most vectors in a tile.
const VECTORS: usize = TILE / 8;

/// From gradients to steps. For each row of gradients, these remember none, one and two rows.
#[derive(Clone, Copy)]
pub enum Descent {
    Plain {
        rate: f32,
    },
    Momentum {
        rate: f32,
        momentum: f32,
    },
    /// Kingma and Ba (2015). Each new square has the share `fresh` in the mean square, which is used times `square_scale`.
    Adam {
        rate: f32,
        momentum: f32,
        fresh: f32,
        square_scale: f32,
        small: f32,
    },
}

/// The weight decay and the L1b penalty.
#[derive(Clone, Copy, Default)]
pub struct Penalties<'a> {
    pub decay: f32,
    /// For each column, what multiplies the weight's sign.
    pub by_sign: Option<&'a [f32]>,
}

/// Padded rows of weights, with their gradients and the optimiser's memory.
pub struct WeightRows<'a> {
    pub columns: usize,
    pub weights: &'a mut [f32],
    pub gradients: &'a [f32],
    pub memory: &'a mut [f32],
    pub centring: Option<Centring<'a>>,
}

/// What a step ΔW in centred parameters needs, and what it leaves for the biases to make up.
#[derive(Default)]
pub struct Centring<'a> {
    /// Each row's gradient gains its mean times `by_mean`.
    pub means: &'a [f32],
    pub by_mean: &'a [f32],
    /// The offsets o of the rows, and λ of the columns.
    pub lower_offsets: &'a [f32],
    pub upper_offsets: &'a [f32],
    /// The first is set to ΔW λ, and the second gains ΔW' o.
    pub lower_shifts: &'a mut [f32],
    pub upper_shifts: &'a mut [f32],
}

impl Isa {
    /// Moves the weights by their steps. Returns the largest magnitude among them, or NaN if there is one.
    pub fn descend(self, descent: Descent, penalties: Penalties, rows: WeightRows) -> f32 {
        assert_eq!(rows.weights.len(), rows.gradients.len());
        dispatch!(self, descend(descent, penalties, rows))
    }
}

#[inline(always)]
fn descend<F: Floats>(descent: Descent, penalties: Penalties, rows: WeightRows) -> f32 {
    match descent {
        Descent::Plain { rate } => descend_by::<F, 0>(
            penalties,
            rows,
            #[inline(always)]
            |gradient, []| gradient * F::splat(rate),
        ),
        Descent::Momentum { rate, momentum } => descend_by::<F, 1>(
            penalties,
            rows,
            #[inline(always)]
            |gradient, [velocity]| {
                *velocity = velocity.mul_add(F::splat(momentum), gradient.mul_add(F::splat(rate), F::splat(TINY)));
                *velocity
            },
        ),
        Descent::Adam { rate, momentum, fresh, square_scale, small } => descend_by::<F, 2>(
            penalties,
            rows,
            #[inline(always)]
            |gradient, [mean, square]| {
                *mean = mean.mul_add(F::splat(momentum), gradient.mul_add(F::splat(1.0 - momentum), F::splat(TINY)));
                let size = magnitude(gradient).as_floats() + F::splat(TINY);
                *square = (size * size - *square).mul_add(F::splat(fresh), *square);
                F::splat(rate) * *mean / ((F::splat(square_scale) * *square).sqrt() + F::splat(small))
            },
        ),
    }
}

#[inline(always)]
fn magnitude<F: Floats>(values: F) -> F::Ints {
    values.to_bits() & F::Ints::splat(!SIGN)
}

/// For an optimiser that remembers `N` numbers for each weight. Each choice of terms gets a loop of its own.
#[inline(always)]
fn descend_by<F: Floats, const N: usize>(
    penalties: Penalties,
    rows: WeightRows,
    step_of: impl Fn(F, [&mut F; N]) -> F,
) -> f32 {
    match (penalties.by_sign.is_some(), rows.centring.is_some()) {
        (false, false) => descend_with::<F, N, false, false>(penalties, rows, step_of),
        (false, true) => descend_with::<F, N, false, true>(penalties, rows, step_of),
        (true, false) => descend_with::<F, N, true, false>(penalties, rows, step_of),
        (true, true) => descend_with::<F, N, true, true>(penalties, rows, step_of),
    }
}

#[inline(always)]
fn descend_with<F: Floats, const N: usize, const BY_SIGN: bool, const CENTRED: bool>(
    Penalties { decay, by_sign }: Penalties,
    WeightRows { columns, weights, gradients, memory, centring }: WeightRows,
    step_of: impl Fn(F, [&mut F; N]) -> F,
) -> f32 {
    let stride = padded(columns);
    let zero = F::splat(0.0);
    let Centring { means, by_mean, lower_offsets, upper_offsets, lower_shifts, upper_shifts } =
        centring.unwrap_or_default();
    // With all rows cut to one length here, the loop needs no checks of bounds.
    let tiles = stride / TILE;
    let centred_tiles = if CENTRED { tiles } else { 0 };
    let sizes = &by_sign.unwrap_or_default().as_chunks().0[..if BY_SIGN { tiles } else { 0 }];
    let by_mean = &by_mean.as_chunks().0[..centred_tiles];
    let upper_offsets = &upper_offsets.as_chunks().0[..centred_tiles];
    let upper_shifts = &mut upper_shifts.as_chunks_mut().0[..centred_tiles];
    let mut largest = F::Ints::splat(0);
    let rows = weights.chunks_exact_mut(stride).zip(gradients.chunks_exact(stride));
    for (row, (weights, gradients)) in rows.enumerate() {
        let weights = &mut weights.as_chunks_mut().0[..tiles];
        let gradients = &gradients.as_chunks().0[..tiles];
        let mut copies = memory[row * N * stride..].as_chunks_mut().0.chunks_exact_mut(tiles);
        let mut memory: [_; N] = std::array::from_fn(|_| &mut copies.next().expect("each row has its memory")[..tiles]);
        let [mean, lower_offset] = if CENTRED { [means[row], lower_offsets[row]] } else { [0.0; 2] };
        let mut lower_shift = zero;
        // The vectors of a tile take each step together.
        for tile in 0..tiles {
            let mut own = load_tile::<F>(&weights[tile]);
            let mut steps = load_tile::<F>(&gradients[tile]);
            for v in 0..TILE / F::LANES {
                steps[v] = own[v].mul_add(F::splat(-decay), steps[v]);
                if BY_SIGN {
                    let size = load_tile::<F>(&sizes[tile])[v].to_bits();
                    steps[v] = steps[v] - (size | own[v].to_bits() & F::Ints::splat(SIGN)).as_floats();
                }
                if CENTRED {
                    steps[v] = F::splat(mean).mul_add(load_tile::<F>(&by_mean[tile])[v], steps[v]);
                }
            }
            let mut kept = [[zero; VECTORS]; N];
            for (kept, memory) in kept.iter_mut().zip(&memory) {
                *kept = load_tile(&memory[tile]);
            }
            for v in 0..TILE / F::LANES {
                steps[v] = step_of(steps[v], kept.each_mut().map(|tile| &mut tile[v]));
            }
            for (&kept, memory) in kept.iter().zip(&mut memory) {
                store_tile(kept, &mut memory[tile]);
            }
            if tile == columns / TILE {
                let within = (1 << (columns % TILE)) - 1;
                for (v, step) in steps[..TILE / F::LANES].iter_mut().enumerate() {
                    *step = F::select(F::mask(within >> (v * F::LANES)), *step, zero);
                }
            }
            let mut largest_here = F::Ints::splat(0);
            for v in 0..TILE / F::LANES {
                own[v] = own[v] + steps[v];
                largest_here = largest_here.max(magnitude(own[v]));
            }
            largest = largest.max(largest_here);
            store_tile(own, &mut weights[tile]);
            if CENTRED {
                let offsets = load_tile::<F>(&upper_offsets[tile]);
                let mut shifts = load_tile::<F>(&upper_shifts[tile]);
                let mut sum = zero;
                for v in 0..TILE / F::LANES {
                    sum = steps[v].mul_add(offsets[v], sum);
                    shifts[v] = steps[v].mul_add(F::splat(lower_offset), shifts[v]);
                }
                lower_shift = lower_shift + sum;
                store_tile(shifts, &mut upper_shifts[tile]);
            }
        }
        if CENTRED {
            lower_shifts[row] = lower_shift.sum() as f32;
        }
    }
    largest_magnitude(&largest.as_floats().lanes())
}

#[inline(always)]
fn load_tile<F: Floats>(values: &[f32; TILE]) -> [F; VECTORS] {
    let mut tile = [F::splat(0.0); VECTORS];
    for (vector, values) in tile.iter_mut().zip(values.chunks_exact(F::LANES)) {
        *vector = F::load(values);
    }
    tile
}

#[inline(always)]
fn store_tile<F: Floats>(tile: [F; VECTORS], values: &mut [f32; TILE]) {
    for (vector, values) in tile.into_iter().zip(values.chunks_exact_mut(F::LANES)) {
        vector.store(values);
    }
}
