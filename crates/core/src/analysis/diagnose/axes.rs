//! The data's principal components.

use super::centred;
use crate::base::{column_means, dot};
use harmonium_kernels::{Isa, Key, Matrix, Strided};

const AXES: usize = 4;
const ROUNDS: usize = 60;

pub struct Axes {
    origin: Vec<f32>,
    /// A column for each axis, the one with the most variance first.
    directions: Matrix,
    isa: Isa,
}

impl Axes {
    /// Finds the leading axes by subspace iteration. There are fewer than four if the points span fewer dimensions.
    pub fn of(points: &Matrix, isa: Isa, key: Key) -> Axes {
        let origin = column_means(points);
        let size = points.columns();
        let points = centred(points, &origin);
        let mut directions = Matrix::from_fn(size, AXES, |i, k| key.with(i as u64).with(k as u64).normal() as f32);
        for _ in 0..ROUNDS {
            let count = directions.columns().max(1);
            let mut along = Matrix::zeros(points.rows(), count);
            let mut back = Matrix::zeros(size, count);
            isa.add_product(Strided::rows_of(&points), &directions, along.all_mut());
            isa.add_product(Strided::columns_of(&points, 0), &along, back.all_mut());
            directions = orthonormal(&back);
            if directions.columns() == 0 {
                break;
            }
        }
        Axes { origin, directions, isa }
    }

    /// The coordinates of the points, as a list for each axis.
    pub fn project(&self, points: &Matrix) -> Vec<Vec<f64>> {
        let points = centred(points, &self.origin);
        let directions = self.directions.transposed();
        let along =
            |axis: usize| (0..points.rows()).map(|row| self.isa.dot(points.row(row), directions.row(axis))).collect();
        (0..directions.rows()).map(along).collect()
    }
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

/// The largest Kolmogorov-Smirnov distance between two sets of points along any one axis.
pub fn largest_share_gap(first: &[Vec<f64>], second: &[Vec<f64>]) -> f64 {
    let along = |(first, second): (&Vec<f64>, &Vec<f64>)| {
        let steps = |places: &[f64], sign: f64| Vec::from_iter(places.iter().map(|&x| (x, sign / places.len() as f64)));
        let mut steps = [steps(first, 1.0), steps(second, -1.0)].concat();
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let cuts = steps.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|step| step.1).sum::<f64>());
        cuts.fold((0.0_f64, 0.0_f64), |(gap, most), step| (gap + step, most.max((gap + step).abs()))).1
    };
    first.iter().zip(second).map(along).fold(0.0, f64::max)
}
