//! Principal component analysis by a full eigendecomposition.

use super::parallel;
use itertools::Itertools;
use nalgebra::{DMatrix, SymmetricEigen};

/// The most columns that are decomposed, since the time grows as their cube.
pub const MOST_COLUMNS: usize = 1024;

/// The eigenvalues and eigenvectors of the rows' mean outer product, with `floor` added to its diagonal. The largest is first.
pub fn principal_axes(cells: &[f32], columns: usize, floor: f64) -> Vec<(f64, Vec<f64>)> {
    let rows = (cells.len() / columns) as f64;
    let covariances = |i: usize| {
        let mut total = vec![0.0; columns];
        // Single precision is enough for the sum over a block.
        for block in cells.chunks(256 * columns) {
            let mut sum = vec![0.0; columns];
            for row in block.chunks_exact(columns) {
                sum.iter_mut().zip(row).for_each(|(sum, cell)| *sum += row[i] * cell);
            }
            total.iter_mut().zip(sum).for_each(|(total, sum)| *total += f64::from(sum) / rows);
        }
        total[i] += floor;
        total
    };
    let matrix = DMatrix::from_vec(columns, columns, parallel::map(0..columns, covariances).concat());
    let SymmetricEigen { eigenvalues, eigenvectors } = matrix.symmetric_eigen();
    // Rounding can leave an eigenvalue just below the floor.
    let axis = |k: usize| (eigenvalues[k].max(floor), eigenvectors.column(k).as_slice().to_vec());
    (0..columns).map(axis).sorted_by(|a, b| b.0.total_cmp(&a.0)).collect()
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
