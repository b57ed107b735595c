//! Sums of rows of floats, and transposes.

mod reference;

use crate::isa::{Isa, dispatch};
use crate::lists::{GROUP, Lists, SCALE, entries};
use crate::matrix::{Matrix, TILE};
use crate::simd::{Floats, Ints, MOST_LANES};

impl Isa {
    /// Σ left * right, over padded rows.
    pub fn dot(self, left: &[f32], right: &[f32]) -> f64 {
        dispatch!(self, dot(left, right))
    }

    /// Adds each list's sum of rows to one padded row of `out`.
    pub fn add_float_rows(self, matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
        assert_eq!((lists.width(), out.len()), (matrix.rows(), lists.outputs() * matrix.stride()));
        assert!(lists.are_apart());
        dispatch!(self, add_float_rows(matrix, lists, out))
    }

    /// Adds a padded row to each of the given rows of a matrix, repeats included.
    pub fn add_to_rows(self, values: &[f32], rows: &[u32], matrix: &mut Matrix) {
        assert_eq!(values.len(), matrix.stride());
        dispatch!(self, add_to_rows(values, rows, matrix.all_mut()))
    }

    /// Writes the columns of a matrix, from `first` on, as the padded rows of `out`.
    pub fn write_columns(self, matrix: &Matrix, first: usize, out: &mut [f32]) {
        dispatch!(self, write_columns(matrix, first, out))
    }
}

#[inline(always)]
fn add_float_rows<F: Floats>(matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
    crate::few::in_bands!(matrix.stride(), float_pass(matrix, lists, out));
}

#[inline(always)]
fn float_pass<F: Floats, const N: usize>(column: usize, matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
    match lists.is_narrow() {
        true => grouped_pass::<F, N, GROUP>(column, matrix, lists, out),
        false => grouped_pass::<F, N, { 2 * GROUP }>(column, matrix, lists, out),
    }
}

#[inline(always)]
fn grouped_pass<F: Floats, const N: usize, const SLOTS: usize>(
    column: usize,
    matrix: &Matrix,
    lists: &Lists,
    out: &mut [f32],
) {
    let stride = matrix.stride();
    let scale = stride / SCALE;
    let cells = &matrix.all()[column..];
    for ((span, slots), out) in lists.each().zip(out.chunks_exact_mut(stride)) {
        let out = &mut out[column..][..N * F::LANES];
        let mut sums = [F::splat(0.0); N];
        for (slots, sign) in slots.into_iter().zip([1.0, -1.0]) {
            for group in lists.slots()[slots].as_chunks::<SLOTS>().0 {
                for entry in entries(group) {
                    // The filler entry stands for zeros, and a matrix of floats has no row for it.
                    let Some(row) = cells.get(entry * scale..entry * scale + N * F::LANES) else { continue };
                    for (v, sum) in sums.iter_mut().enumerate() {
                        *sum = F::load(&row[v * F::LANES..]).mul_add(F::splat(sign), *sum);
                    }
                }
            }
        }
        for (sum, out) in sums.into_iter().zip(out.chunks_exact_mut(F::LANES)) {
            (if span.replaces() { sum } else { sum + F::load(out) }).store(out);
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

#[inline(always)]
fn write_columns<F: Floats>(matrix: &Matrix, first: usize, out: &mut [f32]) {
    let stride = crate::padded(matrix.rows()).max(1);
    for (column, out) in (first..).step_by(F::LANES).zip(out.chunks_mut(F::LANES * stride)) {
        for row in (0..matrix.rows()).step_by(F::LANES) {
            let mut square = [F::splat(0.0).to_bits(); MOST_LANES];
            for (k, line) in square[..F::LANES].iter_mut().enumerate() {
                if row + k < matrix.rows() {
                    *line = F::load_some(&matrix.row(row + k)[column..]).to_bits();
                }
            }
            F::Ints::transpose(&mut square);
            for (line, out) in square[..F::LANES].iter().zip(out.chunks_exact_mut(stride)) {
                line.as_floats().store(&mut out[row..]);
            }
        }
    }
}
