//! These kernels as plain scalar code: the definition that the vector forms are tested against.

use super::Entry;
use crate::matrix::Matrix;

pub fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(left, right)| f64::from(left * right)).sum()
}

pub fn gather_rows(matrix: &Matrix, entries: &[Entry], out: &mut [f32]) {
    for &(row, factor) in entries {
        out.iter_mut().zip(matrix.row(row as usize)).for_each(|(sum, cell)| *sum += factor * cell);
    }
}

pub fn scatter_row(values: &[f32], entries: &[Entry], cells: &mut [f32]) {
    for &(row, factor) in entries {
        cells[row as usize * values.len()..].iter_mut().zip(values).for_each(|(cell, value)| *cell += factor * value);
    }
}

pub fn dots(few: &Matrix, many: &Matrix, out: &mut Matrix) {
    *out = Matrix::from_fn(few.rows(), many.rows(), |i, j| dot(few.row(i), many.row(j)) as f32);
}
