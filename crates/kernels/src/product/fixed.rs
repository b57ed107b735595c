//! The product in fixed point, with two factors to a word.
//!
//! In each slice of terms, a row on the left and a column on the right have their own step, a power of two that follows their
//! largest factor. The slice's sums are exact in 32 bits. Word `k` holds terms `k` and `half + k`, which takes no shuffles.

use super::Strided;
use super::panels::{Arithmetic, DEPTH, Slices, WIDTH, look_ahead};
use crate::math::ROUNDER;
use crate::matrix::Matrix;
use crate::packed::largest_magnitude;
use crate::simd::{Floats, Halves, Ints, prefetch};
use std::ops::Range;

/// The terms of a whole slice.
pub(super) const TERMS: usize = 2 * DEPTH;

/// The bits of a factor's magnitude, on the left and on the right.
const BITS: [u32; 2] = [12, 11];
const _: () = assert!(TERMS << (BITS[0] + BITS[1]) <= i32::MAX as usize);

/// The bits of 2⁻⁵⁰, the least value that a step follows. Products of smaller steps would be subnormal, which is slow.
const SMALLEST: u32 = (127 - 50) << 23;

/// A step, as a fraction of the power of two at or below the largest factor.
const fn fraction(bits: u32) -> f32 {
    2.0 / (1 << bits) as f32
}

/// The step of a row whose largest magnitude has these bits. It is infinite if a factor is not finite.
#[inline(always)]
fn left_step(largest: u32) -> f32 {
    f32::from_bits(largest.max(SMALLEST) & f32::INFINITY.to_bits()) * fraction(BITS[0])
}

#[inline(always)]
fn pair(low: f32, high: f32, per_step: f32) -> f32 {
    let whole = |value: f32| (value * per_step + ROUNDER).to_bits();
    f32::from_bits(whole(low) & 0xffff | whole(high) << 16)
}

/// The right-hand factors of one slice, as words.
pub(super) trait Words: Copy {
    fn terms(self) -> usize;
    /// Fills a panel whose rows have `N` vectors, from `column` on, and gives the steps of its columns.
    fn fill<F: Floats, const N: usize>(self, column: usize, panel: &mut [f32], steps: &mut [f32]);
}

/// Rows of floats, which are rounded a panel at a time.
#[derive(Clone, Copy)]
pub(super) struct Unrounded<'a> {
    pub rows: &'a [f32],
    pub stride: usize,
}

impl Words for Unrounded<'_> {
    #[inline(always)]
    fn terms(self) -> usize {
        self.rows.len() / self.stride
    }

    #[inline(always)]
    fn fill<F: Floats, const N: usize>(self, column: usize, panel: &mut [f32], steps: &mut [f32]) {
        let width = N * F::LANES;
        // A NaN or an infinity leaves its exponent in these, whatever follows it.
        let mut largest = [F::Ints::splat(0); N];
        for row in self.rows.chunks_exact(self.stride) {
            let row = look_ahead(&row[column..], width);
            for (v, largest) in largest.iter_mut().enumerate() {
                *largest =
                    largest.max(F::load(&row[v * F::LANES..]).to_bits() & F::Ints::splat(f32::INFINITY.to_bits()));
            }
        }
        let mut per_step = [F::splat(0.0); N];
        for v in 0..N {
            let step = largest[v].max(F::Ints::splat(SMALLEST)).as_floats() * F::splat(fraction(BITS[1]));
            step.store(&mut steps[v * F::LANES..]);
            per_step[v] = F::splat(1.0) / step;
        }
        let half = panel.len() / width;
        let zeros = [0.0; WIDTH];
        for (k, words) in panel.chunks_exact_mut(width).enumerate() {
            let low = &self.rows[k * self.stride + column..][..width];
            let high =
                self.rows.get((half + k) * self.stride + column..).filter(|row| !row.is_empty()).unwrap_or(&zeros);
            let high = &high[..width];
            for (v, &per_step) in per_step.iter().enumerate() {
                let low = F::load(&low[v * F::LANES..]).mul_add(per_step, F::splat(ROUNDER)).to_bits();
                let high = F::load(&high[v * F::LANES..]).mul_add(per_step, F::splat(ROUNDER)).to_bits();
                (low & F::Ints::splat(0xffff) | high.shl(16)).as_floats().store(&mut words[v * F::LANES..]);
            }
        }
    }
}

/// One slice, with the steps of the output's rows and of the panel's columns.
struct Fixed<'a, W> {
    right: W,
    row_steps: &'a [f32],
    column_steps: [f32; WIDTH],
}

impl<F: Floats, W: Words> Arithmetic<F> for Fixed<'_, W> {
    #[inline(always)]
    fn fill<const N: usize>(&mut self, column: usize, panel: &mut [f32]) {
        self.right.fill::<F, N>(column, panel, &mut self.column_steps);
    }

    #[inline(always)]
    fn begin(out: &[f32]) -> F {
        prefetch::<1>(out.as_ptr());
        F::splat(0.0)
    }

    #[inline(always)]
    fn mul_add(left: F, right: F, sum: F) -> F {
        F::Halves::of_words(left.to_bits())
            .add_pair_products(F::Halves::of_words(right.to_bits()), sum.to_bits())
            .as_floats()
    }

    #[inline(always)]
    fn finish(&self, sum: F, row: usize, vector: usize, out: &mut [f32]) {
        let sum = sum.to_bits().to_floats() * F::load(&self.column_steps[vector * F::LANES..]);
        sum.mul_add(F::splat(self.row_steps[row]), F::load(out)).store(out);
    }
}

/// As [`Isa::add_terms`](crate::Isa::add_terms). One of the strides of `left` is 1.
#[inline(always)]
pub(super) fn add_fixed_product<F: Floats>(left: Strided, right: &Matrix, all: Range<usize>, out: &mut [f32]) {
    let stride = right.stride();
    let left = Strided { values: &left.values[all.start * left.column_stride..], ..left };
    let slices = right.all()[all.start * stride..all.end * stride].chunks(TERMS * stride);
    add_slices::<F>(left, slices.map(|rows| Unrounded { rows, stride }), stride, out);
}

/// Multiplies by the slices of a matrix whose rows have `stride` cells. None is longer than the first.
#[inline(always)]
pub(super) fn add_slices<F: Floats>(
    left: Strided,
    right: impl Iterator<Item = impl Words> + Clone,
    stride: usize,
    out: &mut [f32],
) {
    let rows = out.len() / stride;
    let depth = right.clone().next().map_or(0, |slice| slice.terms().div_ceil(2));
    let mut slices = Slices::new(depth, stride);
    let mut words = vec![0.0; rows * depth];
    let mut row_steps = vec![0.0; rows];
    let mut first = 0;
    for right in right {
        let terms = right.terms();
        let left = Strided { values: &left.values[first * left.column_stride..], ..left };
        let left = match left.column_stride {
            1 => round_rows(left, terms, &mut row_steps, &mut words),
            _ => round_columns(left, terms, &mut row_steps, &mut words),
        };
        let arithmetic = &mut Fixed { right, row_steps: &row_steps, column_steps: [0.0; WIDTH] };
        slices.add::<F, _>(left, terms.div_ceil(2), arithmetic, out);
        first += terms;
    }
}

/// Rounds the first `terms` factors of each row, where they lie side by side.
#[inline(always)]
fn round_rows<'a>(left: Strided, terms: usize, steps: &mut [f32], words: &'a mut [f32]) -> Strided<'a> {
    let half = terms.div_ceil(2);
    for (row, (step, words)) in steps.iter_mut().zip(words.chunks_exact_mut(half)).enumerate() {
        let values = &left.values[row * left.row_stride..][..terms];
        *step = left_step(largest_magnitude(values).to_bits());
        let per_step = 1.0 / *step;
        words[half - 1] = pair(values[half - 1], 0.0, per_step);
        for ((word, &low), &high) in words.iter_mut().zip(values).zip(&values[half..]) {
            *word = pair(low, high, per_step);
        }
    }
    Strided { values: words, row_stride: half, column_stride: 1 }
}

/// The same where the rows' factors of one term lie side by side.
#[inline(always)]
fn round_columns<'a>(left: Strided, terms: usize, steps: &mut [f32], words: &'a mut [f32]) -> Strided<'a> {
    let rows = steps.len();
    let half = terms.div_ceil(2);
    let term = |k: usize| &left.values[k * left.column_stride..][..rows];
    let mut largest = vec![0; rows];
    for k in 0..terms {
        for (largest, value) in largest.iter_mut().zip(term(k)) {
            *largest = value.abs().to_bits().max(*largest);
        }
    }
    steps.iter_mut().zip(largest).for_each(|(step, largest)| *step = left_step(largest));
    let per_step = Vec::from_iter(steps.iter().map(|step| 1.0 / step));
    let zeros = vec![0.0; rows];
    for (k, words) in words.chunks_exact_mut(rows).take(half).enumerate() {
        let highs = if half + k < terms { term(half + k) } else { &zeros };
        for (((word, &low), &high), &per_step) in words.iter_mut().zip(term(k)).zip(highs).zip(&per_step) {
            *word = pair(low, high, per_step);
        }
    }
    Strided { values: words, row_stride: 1, column_stride: rows }
}
