//! One step of an optimiser on some rows of weights, in a single pass over them.

mod reference;

use crate::isa::{Isa, dispatch};
use crate::matrix::padded;
use crate::packed::largest_magnitude;
use crate::simd::{Floats, Ints};

/// Keeps running means of zero gradients from becoming subnormal, which is slow.
const TINY: f32 = 1e-15;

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
    values.to_bits() & F::Ints::splat(!(1 << 31))
}

/// For an optimiser that remembers `N` numbers for each weight.
#[inline(always)]
fn descend_by<F: Floats, const N: usize>(
    Penalties { decay, by_sign }: Penalties,
    WeightRows { columns, weights, gradients, memory, mut centring }: WeightRows,
    step_of: impl Fn(F, &mut [F; N]) -> F,
) -> f32 {
    let stride = padded(columns);
    let zero = F::splat(0.0);
    let mut largest = F::Ints::splat(0);
    for (row, (weights, gradients)) in weights.chunks_exact_mut(stride).zip(gradients.chunks_exact(stride)).enumerate()
    {
        let memory = &mut memory[row * N * stride..][..N * stride];
        let (mean, offset) = match &centring {
            Some(centring) => (F::splat(centring.means[row]), F::splat(centring.lower_offsets[row])),
            None => (zero, zero),
        };
        let mut lower_shift = zero;
        for first in (0..stride).step_by(F::LANES).take(columns.div_ceil(F::LANES)) {
            let weight = F::load(&weights[first..]);
            let mut gradient = weight.mul_add(F::splat(-decay), F::load(&gradients[first..]));
            if let Some(sizes) = by_sign {
                let sign = weight.to_bits() & F::Ints::splat(1 << 31);
                gradient = gradient - (F::load(&sizes[first..]).to_bits() | sign).as_floats();
            }
            if let Some(centring) = &centring {
                gradient = mean.mul_add(F::load(&centring.by_mean[first..]), gradient);
            }
            let mut kept = [zero; N];
            for (copy, kept) in kept.iter_mut().enumerate() {
                *kept = F::load(&memory[copy * stride + first..]);
            }
            let mut step = step_of(gradient, &mut kept);
            for (copy, kept) in kept.iter().enumerate() {
                kept.store(&mut memory[copy * stride + first..]);
            }
            if first + F::LANES > columns {
                step = F::select(F::mask((1 << (columns - first)) - 1), step, zero);
            }
            (weight + step).store(&mut weights[first..]);
            largest = largest.max(magnitude(weight + step));
            if let Some(Centring { upper_offsets, upper_shifts, .. }) = &mut centring {
                lower_shift = step.mul_add(F::load(&upper_offsets[first..]), lower_shift);
                step.mul_add(offset, F::load(&upper_shifts[first..])).store(&mut upper_shifts[first..]);
            }
        }
        if let Some(centring) = &mut centring {
            centring.lower_shifts[row] = lower_shift.sum() as f32;
        }
    }
    largest_magnitude(&largest.as_floats().lanes())
}
