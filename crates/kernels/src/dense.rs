//! Products with matrices of floats.
//!
//! Each output cell is one chain of additions in a fixed order. It therefore does not depend on how rows are shared
//! among threads, which a general matrix-product library does not promise.

use crate::isa::{Isa, dispatch};
use crate::lists::Lists;
use crate::matrix::{Matrix, TILE};
use crate::simd::Floats;

/// A matrix whose cell `(i, k)` is `values[i * row_stride + k * column_stride]`.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub column_stride: usize,
}

impl<'a> Strided<'a> {
    pub fn rows_of(matrix: &'a Matrix) -> Strided<'a> {
        Strided { values: matrix.all(), row_stride: matrix.stride(), column_stride: 1 }
    }

    /// The transpose of the matrix, from one of its columns on.
    pub fn columns_of(matrix: &'a Matrix, first: usize) -> Strided<'a> {
        Strided { values: &matrix.all()[first..], row_stride: 1, column_stride: matrix.stride() }
    }
}

impl Isa {
    /// Σ left * right, over padded rows.
    pub fn dot(self, left: &[f32], right: &[f32]) -> f64 {
        dispatch!(self, dot(left, right))
    }

    /// Adds each list's sum of rows to one padded row of `out`.
    pub fn add_float_rows(self, matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
        assert_eq!((lists.width(), out.len()), (matrix.rows(), lists.spans.len() * matrix.stride()));
        assert!(lists.anchor.start == lists.anchor.end);
        dispatch!(self, add_float_rows(matrix, lists, out))
    }

    /// Adds a padded row to each of the given rows of a matrix, repeats included.
    pub fn add_to_rows(self, values: &[f32], rows: &[u32], matrix: &mut Matrix) {
        assert_eq!(values.len(), matrix.stride());
        dispatch!(self, add_to_rows(values, rows, matrix.all_mut()))
    }

    /// `out += left × right`, for as many padded rows as `out` has.
    pub fn add_product(self, left: Strided, right: &Matrix, out: &mut [f32]) {
        if !out.is_empty() && right.rows() > 0 {
            dispatch!(self, add_product(left, right, out))
        }
    }
}

#[inline(always)]
fn add_float_rows<F: Floats>(matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
    let wide = matrix.stride() / (8 * F::LANES) * (8 * F::LANES);
    for column in (0..wide).step_by(8 * F::LANES) {
        float_pass::<F, 8>(matrix, lists, column, out);
    }
    for column in (wide..matrix.stride()).step_by(2 * F::LANES) {
        float_pass::<F, 2>(matrix, lists, column, out);
    }
}

#[inline(always)]
fn float_pass<F: Floats, const N: usize>(matrix: &Matrix, lists: &Lists, column: usize, out: &mut [f32]) {
    let (stride, cells) = (matrix.stride(), &matrix.all()[column..]);
    for (span, out) in lists.spans.iter().zip(out.chunks_exact_mut(stride)) {
        let out = &mut out[column..][..N * F::LANES];
        let mut sums = [F::splat(0.0); N];
        for (range, sign) in [(span.start..span.middle, 1.0), (span.middle..span.end, -1.0)] {
            for index in lists.rows(range) {
                // The filler has no row here.
                let Some(row) = cells.get(index * stride..index * stride + N * F::LANES) else { break };
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = F::load(&row[v * F::LANES..]).mul_add(F::splat(sign), *sum);
                }
            }
        }
        for (sum, out) in sums.into_iter().zip(out.chunks_exact_mut(F::LANES)) {
            (if span.replace { sum } else { sum + F::load(out) }).store(out);
        }
    }
}

#[inline(always)]
fn add_to_rows<F: Floats>(values: &[f32], rows: &[u32], cells: &mut [f32]) {
    for &row in rows {
        let out = &mut cells[row as usize * values.len()..][..values.len()];
        for (out, values) in out.as_chunks_mut::<TILE>().0.iter_mut().zip(values.as_chunks::<TILE>().0) {
            for lane in (0..TILE).step_by(F::LANES) {
                (F::load(&out[lane..]) + F::load(&values[lane..])).store(&mut out[lane..]);
            }
        }
    }
}

/// Rows of the right-hand matrix in one panel, which stays in the first-level cache.
const DEPTH: usize = 96;

#[repr(align(64))]
struct Panel([f32; DEPTH * 2 * TILE]);

#[inline(always)]
fn add_product<F: Floats>(left: Strided, right: &Matrix, out: &mut [f32]) {
    let rows = out.len() / right.stride();
    assert!((rows - 1) * left.row_stride + (right.rows() - 1) * left.column_stride < left.values.len());
    let mut panel = Panel([0.0; DEPTH * 2 * TILE]);
    for first in (0..right.rows()).step_by(DEPTH) {
        let left = Strided { values: &left.values[first * left.column_stride..], ..left };
        let mut column = 0;
        while column < right.stride() {
            column += if F::REGISTERS >= 32 && column + 4 * F::LANES <= right.stride() {
                add_panel::<F, 4>(left, right, first, column, &mut panel, out)
            } else if F::REGISTERS >= 16 {
                add_panel::<F, 2>(left, right, first, column, &mut panel, out)
            } else {
                add_panel::<F, 1>(left, right, first, column, &mut panel, out)
            };
        }
    }
}

/// Multiplies by the panel of `N` vectors that starts at row `first` and `column`. Returns its width.
#[inline(always)]
fn add_panel<F: Floats, const N: usize>(
    left: Strided,
    right: &Matrix,
    first: usize,
    column: usize,
    panel: &mut Panel,
    out: &mut [f32],
) -> usize {
    let (width, stride) = (N * F::LANES, right.stride());
    let panel = &mut panel.0[..DEPTH.min(right.rows() - first) * width];
    for (k, row) in panel.chunks_exact_mut(width).enumerate() {
        row.copy_from_slice(&right.row(first + k)[column..][..width]);
    }
    let (rows, mut row) = (out.len() / stride, 0);
    while row < rows {
        let left = Strided { values: &left.values[row * left.row_stride..], ..left };
        let out = &mut out[row * stride + column..];
        row += match rows - row {
            6.. => add_block::<F, 6, N>(left, panel, out, stride),
            2.. => add_block::<F, 2, N>(left, panel, out, stride),
            _ => add_block::<F, 1, N>(left, panel, out, stride),
        };
    }
    width
}

/// `M` rows by `N` vectors of the output, held in registers. Returns `M`.
#[inline(always)]
fn add_block<F: Floats, const M: usize, const N: usize>(
    left: Strided,
    panel: &[f32],
    out: &mut [f32],
    stride: usize,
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
                *sum = F::load(&right[v * F::LANES..]).mul_add(factor, *sum);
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

#[inline(always)]
fn dot<F: Floats>(left: &[f32], right: &[f32]) -> f64 {
    let mut sums = [F::splat(0.0); 4];
    for (left, right) in left.as_chunks::<TILE>().0.iter().zip(right.as_chunks::<TILE>().0) {
        for (sum, lane) in sums.iter_mut().zip((0..TILE).step_by(F::LANES)) {
            *sum = F::load(&left[lane..]).mul_add(F::load(&right[lane..]), *sum);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
}
