//! These kernels as plain scalar code: the definition that the vector forms are tested against.

use super::Strided;
use crate::matrix::Matrix;

pub fn add_product(left: Strided, right: &Matrix, terms: std::ops::Range<usize>, out: &mut [f32]) {
    for (i, out) in out.chunks_mut(right.stride()).enumerate() {
        for k in terms.clone() {
            let factor = left.values[i * left.row_stride + k * left.column_stride];
            out.iter_mut().zip(right.row(k)).for_each(|(out, value)| *out += factor * value);
        }
    }
}
