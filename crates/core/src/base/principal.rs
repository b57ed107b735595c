//! All the principal axes of some rows.

use super::parallel;
use itertools::Itertools;

/// The time grows as the cube of the columns.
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
    let mut matrix = parallel::map(0..columns, covariances);
    orthogonalise(&mut matrix);
    let axis = |row: Vec<f64>| {
        let eigenvalue = dot(&row, &row).sqrt();
        (eigenvalue, row.iter().map(|x| x / eigenvalue).collect())
    };
    matrix.into_iter().map(axis).sorted_by(|a, b| b.0.total_cmp(&a.0)).collect()
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Rotates pairs of rows until all are orthogonal (one-sided Jacobi). Each row of a symmetric positive definite
/// matrix then is an eigenvector times its eigenvalue.
fn orthogonalise(rows: &mut [Vec<f64>]) {
    for _sweep in 0..60 {
        let mut squares: Vec<f64> = rows.iter().map(|row| dot(row, row)).collect();
        let mut settled = true;
        for j in 1..rows.len() {
            let (before, after) = rows.split_at_mut(j);
            for (i, row) in before.iter_mut().enumerate() {
                let overlap = dot(row, &after[0]);
                if overlap * overlap <= 1e-16 * squares[i] * squares[j] {
                    continue;
                }
                settled = false;
                let zeta = (squares[j] - squares[i]) / (2.0 * overlap);
                let tan = zeta.signum() / (zeta.abs() + zeta.hypot(1.0));
                let cos = 1.0 / tan.hypot(1.0);
                for (a, b) in row.iter_mut().zip(&mut after[0]) {
                    (*a, *b) = (cos * (*a - tan * *b), cos * (*b + tan * *a));
                }
                squares[i] -= tan * overlap;
                squares[j] += tan * overlap;
            }
        }
        if settled {
            return;
        }
    }
}
