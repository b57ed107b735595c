//! Principal component analysis.

use super::parallel;
use harmonium_kernels::{Isa, Key, Matrix, Strided};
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

/// At most `count` leading axes of some centred points, by so many rounds of subspace iteration, with a column for each.
pub(crate) fn leading_axes(points: &Matrix, count: usize, rounds: usize, isa: Isa, key: Key) -> Matrix {
    let size = points.columns();
    let mut axes = Matrix::from_fn(size, count, |i, k| key.with(i as u64).with(k as u64).normal() as f32);
    for _ in 0..rounds {
        let mut along = Matrix::zeros(points.rows(), axes.columns());
        let mut back = Matrix::zeros(size, axes.columns());
        isa.add_product(Strided::rows_of(points), &axes, along.all_mut());
        isa.add_product(Strided::columns_of(points, 0), &along, back.all_mut());
        axes = orthonormal(&back);
        if axes.columns() == 0 {
            break;
        }
    }
    axes
}

/// Orthonormalises the columns by Gram-Schmidt, and drops those that are nearly dependent on earlier ones.
fn orthonormal(matrix: &Matrix) -> Matrix {
    let mut basis = Vec::<Vec<f64>>::new();
    let mut longest = 0.0_f64;
    for k in 0..matrix.columns() {
        let mut column: Vec<f64> = (0..matrix.rows()).map(|i| matrix.row(i)[k].into()).collect();
        for earlier in &basis {
            let overlap = dot(&column, earlier);
            column.iter_mut().zip(earlier).for_each(|(cell, earlier)| *cell -= overlap * earlier);
        }
        let length = dot(&column, &column).sqrt();
        longest = longest.max(length);
        basis.extend((length > 1e-5 * longest).then(|| column.iter().map(|cell| cell / length).collect()));
    }
    Matrix::from_fn(matrix.rows(), basis.len(), |i, k| basis[k][i] as f32)
}

/// The points with `origin` subtracted from each.
pub(crate) fn centred(points: &Matrix, origin: &[f32]) -> Matrix {
    Matrix::from_fn(points.rows(), origin.len(), |row, k| points.row(row)[k] - origin[k])
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
