//! Products of matrices of floats.
//!
//! Each output cell is one chain of additions in a fixed order. It therefore does not depend on how rows are shared
//! among threads, which a general matrix-product library does not promise.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
mod fixed;
mod panels;
mod reference;
mod rounded;
mod sparse;

pub use rounded::Rounded;

use crate::isa::{Isa, Rough, dispatch, dispatch_vectors};
use crate::matrix::Matrix;
use fixed::add_fixed_product;
use panels::add_product;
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
            Some(Rough::Fixed) => dispatch_vectors!(self, add_fixed_product(left, right, terms, out)),
            // SAFETY: `Isa::rough` chose this only if it detected the features.
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            Some(Rough::Amx) => unsafe { amx::add_product(left, right, terms, out) },
            _ => dispatch!(self, add_product(left, right, terms, out)),
        }
    }
}
