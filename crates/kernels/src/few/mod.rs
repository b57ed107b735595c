//! Products of a matrix with a few rows, too few to repay packing it.

pub(crate) mod reference;

use crate::isa::{Isa, dispatch};
use crate::matrix::Matrix;
use crate::simd::Floats;

/// A row of the matrix, and its factor.
pub type Entry = (u32, f32);

impl Isa {
    /// Adds the entries' rows, each times its factor, to a padded row.
    pub fn gather_rows(self, matrix: &Matrix, entries: &[Entry], out: &mut [f32]) {
        assert_eq!(out.len(), matrix.stride());
        dispatch!(self, gather_rows(matrix, entries, out))
    }

    /// Adds a padded row, times each entry's factor, to that entry's row.
    pub fn scatter_row(self, values: &[f32], entries: &[Entry], matrix: &mut Matrix) {
        assert_eq!(values.len(), matrix.stride());
        dispatch!(self, scatter_row(values, entries, matrix.all_mut()))
    }

    /// Sets each cell of `out` to the dot product of a row of `few` and one of `many`.
    pub fn dots(self, few: &Matrix, many: &Matrix, out: &mut Matrix) {
        assert_eq!((few.stride(), few.rows(), many.rows()), (many.stride(), out.rows(), out.columns()));
        dispatch!(self, dots(few, many, out))
    }
}

/// Runs a pass on each band of columns: eight vectors wide while those fit, and then four or two.
macro_rules! in_bands {
    ($stride:expr, $pass:ident($($argument:expr),*)) => {{
        let wide = $stride / (8 * F::LANES) * (8 * F::LANES);
        for column in (0..wide).step_by(8 * F::LANES) {
            $pass::<F, 8>(column, $($argument),*);
        }
        let middling = $stride / (4 * F::LANES) * (4 * F::LANES);
        if wide < middling {
            $pass::<F, 4>(wide, $($argument),*);
        }
        if middling < $stride {
            $pass::<F, 2>(middling, $($argument),*);
        }
    }};
}
pub(crate) use in_bands;

#[inline(always)]
fn gather_rows<F: Floats>(matrix: &Matrix, entries: &[Entry], out: &mut [f32]) {
    in_bands!(out.len(), gather_band(matrix.all(), entries, out));
}

#[inline(always)]
fn gather_band<F: Floats, const N: usize>(column: usize, cells: &[f32], entries: &[Entry], out: &mut [f32]) {
    let mut sums = [F::splat(0.0); N];
    for &(row, factor) in entries {
        let row = &cells[row as usize * out.len() + column..][..N * F::LANES];
        for (v, sum) in sums.iter_mut().enumerate() {
            *sum = F::load(&row[v * F::LANES..]).mul_add(F::splat(factor), *sum);
        }
    }
    for (sum, out) in sums.into_iter().zip(out[column..].chunks_exact_mut(F::LANES)) {
        (sum + F::load(out)).store(out);
    }
}

#[inline(always)]
fn scatter_row<F: Floats>(values: &[f32], entries: &[Entry], cells: &mut [f32]) {
    in_bands!(values.len(), scatter_band(values, entries, cells));
}

#[inline(always)]
fn scatter_band<F: Floats, const N: usize>(column: usize, values: &[f32], entries: &[Entry], cells: &mut [f32]) {
    let mut terms = [F::splat(0.0); N];
    for (v, term) in terms.iter_mut().enumerate() {
        *term = F::load(&values[column + v * F::LANES..]);
    }
    for &(row, factor) in entries {
        let row = &mut cells[row as usize * values.len() + column..][..N * F::LANES];
        for (term, out) in terms.into_iter().zip(row.chunks_exact_mut(F::LANES)) {
            term.mul_add(F::splat(factor), F::load(out)).store(out);
        }
    }
}

/// Computes the dot products in blocks of five by two. A block that overhangs repeats the last row.
#[inline(always)]
fn dots<F: Floats>(few: &Matrix, many: &Matrix, out: &mut Matrix) {
    let length = many.stride();
    for (j, i) in (0..many.rows()).step_by(2).flat_map(|j| (0..few.rows()).step_by(5).map(move |i| (j, i))) {
        let is: [usize; 5] = std::array::from_fn(|k| (i + k).min(few.rows() - 1));
        let js = [j, (j + 1).min(many.rows() - 1)];
        let lefts = is.map(|i| &few.row(i)[..length]);
        let rights = js.map(|j| &many.row(j)[..length]);
        let mut sums = [[F::splat(0.0); 2]; 5];
        for at in (0..length / F::LANES).map(|vector| vector * F::LANES) {
            let rights = [F::load(&rights[0][at..]), F::load(&rights[1][at..])];
            for (sums, left) in sums.iter_mut().zip(lefts) {
                let left = F::load(&left[at..]);
                *sums = [left.mul_add(rights[0], sums[0]), left.mul_add(rights[1], sums[1])];
            }
        }
        for (i, sums) in is.into_iter().zip(sums) {
            out.row_mut(i)[js[0]] = sums[0].sum() as f32;
            out.row_mut(i)[js[1]] = sums[1].sum() as f32;
        }
    }
}
