//! Products of matrices of floats.
//!
//! Each output cell is one chain of additions in a fixed order. It therefore does not depend on how rows are shared
//! among threads, which a general matrix-product library does not promise.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
mod reference;
mod sparse;

use crate::isa::{Isa, dispatch};
use crate::matrix::{Matrix, TILE};
use crate::simd::{Floats, prefetch};
use sparse::Entries;
use std::ops::Range;

/// A matrix whose cell `(i, k)` is `values[i * row_stride + k * column_stride]`.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub column_stride: usize,
}

impl<'a> Strided<'a> {
    pub fn rows_of(matrix: &'a Matrix) -> Strided<'a> {
        Strided::rows_from(matrix, 0)
    }

    pub fn rows_from(matrix: &'a Matrix, first: usize) -> Strided<'a> {
        Strided { values: &matrix.all()[first * matrix.stride()..], row_stride: matrix.stride(), column_stride: 1 }
    }

    /// Whether a cell lies within the values, with no overflow in its index. The kernels read up to it without further
    /// checks.
    fn has_cell(&self, row: usize, column: usize) -> bool {
        let place = || row.checked_mul(self.row_stride)?.checked_add(column.checked_mul(self.column_stride)?);
        place().is_some_and(|place| place < self.values.len())
    }

    /// The transpose of the matrix, from one of its columns on.
    pub fn columns_of(matrix: &'a Matrix, first: usize) -> Strided<'a> {
        Strided { values: &matrix.all()[first..], row_stride: 1, column_stride: matrix.stride() }
    }
}

impl Isa {
    /// `out += left × right`, for as many padded rows as `out` has.
    pub fn add_product(self, left: Strided, right: &Matrix, out: &mut [f32]) {
        self.add_terms(left, right, 0..right.rows(), out);
    }

    /// Like [`Isa::add_product`], but over only some rows of `right` and the matching columns of `left`.
    pub fn add_terms(self, left: Strided, right: &Matrix, terms: Range<usize>, out: &mut [f32]) {
        if out.is_empty() || terms.is_empty() {
            return;
        }
        let rows = out.len() / right.stride();
        assert!(left.has_cell(rows.saturating_sub(1), terms.end - 1), "the left factor is too small");
        match self.rough.filter(|_| left.row_stride == 1 || left.column_stride == 1) {
            // SAFETY: `Isa::rough` chose this only if it detected the features.
            #[cfg(target_arch = "x86_64")]
            Some(crate::isa::Rough::Vectors) => unsafe { add_rough_product(left, right, terms, out) },
            // SAFETY: as above.
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            Some(crate::isa::Rough::Amx) => unsafe { amx::add_product(left, right, terms, out) },
            _ => dispatch!(self, add_product(left, right, terms, out)),
        }
    }
}

/// Rows of one panel of the right-hand matrix, which stays in the first-level cache.
const DEPTH: usize = 96;

#[repr(align(64))]
struct Panel([f32; DEPTH * 2 * TILE]);

trait MulAdd<F>: Fn(F, F, F) -> F + Copy {}
impl<F, T: Fn(F, F, F) -> F + Copy> MulAdd<F> for T {}

#[inline(always)]
fn add_product<F: Floats>(left: Strided, right: &Matrix, all: Range<usize>, out: &mut [f32]) {
    let mut panel = Panel([0.0; DEPTH * 2 * TILE]);
    let mut entries = Entries::default();
    let stride = right.stride();
    for first in all.clone().step_by(DEPTH) {
        let left = Strided { values: &left.values[first * left.column_stride..], ..left };
        let depth = DEPTH.min(all.end - first);
        let rows = &right.all()[first * stride..];
        if stride >= 4 * TILE && entries.list(left, out.len() / stride, depth) {
            entries.add_product::<F>(&rows[..depth * stride], stride, &mut panel.0, out);
            continue;
        }
        add_slice::<F>(
            left,
            (depth, stride, &mut panel),
            out,
            #[inline(always)]
            |k, column, words| copy_and_look_ahead(&rows[k * stride + column..], words),
            #[inline(always)]
            |a: F, b, sum| a.mul_add(b, sum),
        );
    }
}

/// Fills a panel's row, and prefetches the next panel's. The rows lie too far apart for the CPU's own prefetcher.
#[inline(always)]
pub(crate) fn copy_and_look_ahead(from: &[f32], to: &mut [f32]) {
    to.copy_from_slice(&from[..to.len()]);
    (to.len()..2 * to.len()).step_by(16).for_each(|next| prefetch::<2>(from.as_ptr().wrapping_add(next)));
}

/// Rounds two rows to bfloat16, and puts a cell of each in a word. An odd last row goes with zeros.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn pair_rows(first: &[f32], second: Option<&[f32]>, words: &mut [f32]) {
    match second {
        Some(second) => words.iter_mut().zip(first).zip(second).for_each(|((word, &a), &b)| *word = pair(a, b)),
        None => words.iter_mut().zip(first).for_each(|(word, &a)| *word = pair(a, 0.0)),
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn pair(low: f32, high: f32) -> f32 {
    f32::from_bits(low.to_bits().wrapping_add(0x8000) >> 16 | high.to_bits().wrapping_add(0x8000) & 0xffff_0000)
}

/// `out += left × right`, over words that each hold two factors in bfloat16.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl,avx512bf16")]
fn add_rough_product(left: Strided, right: &Matrix, all: Range<usize>, out: &mut [f32]) {
    use crate::simd::avx512::F;
    let rows = out.len() / right.stride();
    let mut panel = Panel([0.0; DEPTH * 2 * TILE]);
    let mut pairs = vec![0.0; rows * DEPTH];
    for first in all.clone().step_by(2 * DEPTH) {
        let terms = (2 * DEPTH).min(all.end - first);
        let values = &left.values[first * left.column_stride..];
        let (row_stride, column_stride) = if left.column_stride == 1 {
            for (row, words) in pairs.chunks_exact_mut(DEPTH).enumerate() {
                let (both, last) = values[row * left.row_stride..][..terms].as_chunks();
                words.iter_mut().zip(both).for_each(|(word, &[a, b])| *word = pair(a, b));
                pair_rows(last, None, &mut words[both.len()..]);
            }
            (DEPTH, 1)
        } else {
            let column = |k: usize| (k < terms).then(|| &values[k * left.column_stride..]);
            for (k, words) in (0..terms).step_by(2).zip(pairs.chunks_exact_mut(rows)) {
                pair_rows(&values[k * left.column_stride..], column(k + 1), words);
            }
            (1, rows)
        };
        add_slice::<F>(
            Strided { values: &pairs, row_stride, column_stride },
            (terms.div_ceil(2), right.stride(), &mut panel),
            out,
            #[inline(always)]
            |k, column, words| {
                let second = (2 * k + 1 < terms).then(|| &right.row(first + 2 * k + 1)[column..]);
                pair_rows(&right.row(first + 2 * k)[column..], second, words);
            },
            #[inline(always)]
            |a: F, b, sum| a.dot_pairs(b, sum),
        );
    }
}

/// Multiplies by `depth` rows of words, a panel at a time. `fill(row, column, words)` gives a panel's row.
#[inline(always)]
fn add_slice<F: Floats>(
    left: Strided,
    (depth, stride, panel): (usize, usize, &mut Panel),
    out: &mut [f32],
    fill: impl Fn(usize, usize, &mut [f32]) + Copy,
    mul_add: impl MulAdd<F>,
) {
    let mut column = 0;
    while column < stride {
        let place = (depth, stride, column);
        column += if F::REGISTERS >= 32 && column + 4 * F::LANES <= stride {
            add_panel::<F, 4>(left, place, panel, out, fill, mul_add)
        } else if F::REGISTERS >= 16 {
            add_panel::<F, 2>(left, place, panel, out, fill, mul_add)
        } else {
            add_panel::<F, 1>(left, place, panel, out, fill, mul_add)
        };
    }
}

/// Multiplies by the panel of `N` vectors that starts at `column`. Returns its width.
#[inline(always)]
fn add_panel<F: Floats, const N: usize>(
    left: Strided,
    (depth, stride, column): (usize, usize, usize),
    panel: &mut Panel,
    out: &mut [f32],
    fill: impl Fn(usize, usize, &mut [f32]),
    mul_add: impl MulAdd<F>,
) -> usize {
    let width = N * F::LANES;
    let panel = &mut panel.0[..depth * width];
    for (k, row) in panel.chunks_exact_mut(width).enumerate() {
        fill(k, column, row);
    }
    let rows = out.len() / stride;
    let mut row = 0;
    while row < rows {
        let left = Strided { values: &left.values[row * left.row_stride..], ..left };
        let out = &mut out[row * stride + column..];
        row += match rows - row {
            6.. => add_block::<F, 6, N>(left, panel, out, stride, mul_add),
            2.. => add_block::<F, 2, N>(left, panel, out, stride, mul_add),
            _ => add_block::<F, 1, N>(left, panel, out, stride, mul_add),
        };
    }
    width
}

/// Computes a block of `M` rows by `N` vectors of the output in registers. Returns `M`.
#[inline(always)]
fn add_block<F: Floats, const M: usize, const N: usize>(
    left: Strided,
    panel: &[f32],
    out: &mut [f32],
    stride: usize,
    mul_add: impl MulAdd<F>,
) -> usize {
    let width = N * F::LANES;
    assert!((M - 1) * left.row_stride + (panel.len() / width - 1) * left.column_stride < left.values.len());
    let mut sums = [[F::splat(0.0); N]; M];
    for (i, row) in sums.iter_mut().enumerate() {
        for (v, sum) in row.iter_mut().enumerate() {
            *sum = F::load(&out[i * stride + v * F::LANES..]);
        }
    }
    for (k, right) in panel.chunks_exact(width).enumerate() {
        for (i, row) in sums.iter_mut().enumerate() {
            // SAFETY: the assertion above covers the largest `i` and `k`.
            let factor = F::splat(unsafe { *left.values.get_unchecked(i * left.row_stride + k * left.column_stride) });
            for (v, sum) in row.iter_mut().enumerate() {
                *sum = mul_add(F::load(&right[v * F::LANES..]), factor, *sum);
            }
        }
    }
    for (i, row) in sums.iter().enumerate() {
        for (v, sum) in row.iter().enumerate() {
            sum.store(&mut out[i * stride + v * F::LANES..]);
        }
    }
    M
}
