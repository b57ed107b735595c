//! These kernels as plain scalar code: the definition that the vector forms are tested against.

pub use crate::few::reference::dot;

use crate::lists::Lists;
use crate::lists::reference::add_rows;
use crate::matrix::{Matrix, padded};

pub fn add_float_rows(matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
    add_rows(lists, matrix.stride(), out, |row, column| matrix.row(row)[column].into());
}

pub fn add_to_rows(values: &[f32], rows: &[u32], cells: &mut [f32]) {
    for &row in rows {
        cells[row as usize * values.len()..].iter_mut().zip(values).for_each(|(cell, value)| *cell += value);
    }
}

pub fn write_columns(matrix: &Matrix, first: usize, out: &mut [f32]) {
    for (column, out) in (first..).zip(out.chunks_mut(padded(matrix.rows()).max(1))) {
        (0..matrix.rows()).for_each(|row| out[row] = matrix.row(row)[column]);
    }
}
