//! Nearest-neighbour tests of copying (Yale and others, 2020).

use crate::rows::Rows;
use harmonium_kernels::{Isa, Matrix, Strided};
use serde::Serialize;
use std::collections::HashSet;

/// How often a point's nearest neighbour is in its own set; a tie counts a half. Sets from one distribution give 0.5.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Accuracy {
    /// The mean of the two accuracies below, whose deviations from 0.5 can cancel.
    pub aats: f64,
    pub truth: f64,
    pub synthetic: f64,
}

/// Each point's squared distance to the nearest of `others`, which may be its own set.
fn nearest(points: &Matrix, others: &Matrix, isa: Isa) -> Vec<f64> {
    let own = std::ptr::eq(points, others);
    let mut products = Matrix::zeros(points.rows(), others.rows());
    isa.add_product(Strided::rows_of(points), &others.transposed(), products.all_mut());
    let squares = |set: &Matrix| Vec::from_iter((0..set.rows()).map(|row| isa.dot(set.row(row), set.row(row))));
    let theirs = squares(others);
    let least = |(row, square): (usize, f64)| {
        let others = theirs.iter().zip(products.row(row)).enumerate().filter(|(other, _)| !own || *other != row);
        others.map(|(_, (theirs, product))| square + theirs - 2.0 * f64::from(*product)).fold(f64::INFINITY, f64::min)
    };
    squares(points).into_iter().enumerate().map(least).collect()
}

/// The nearest-neighbour adversarial accuracy between two sets of the same size.
pub fn adversarial_accuracy(real: &Matrix, samples: &Matrix, isa: Isa) -> Accuracy {
    let share = |own: &Matrix, other: &Matrix| {
        let pairs = nearest(own, other, isa).into_iter().zip(nearest(own, own, isa));
        let score = |(across, within): (f64, f64)| {
            if (across - within).abs() < 1e-4 { 0.5 } else { f64::from(across > within) }
        };
        pairs.map(score).sum::<f64>() / own.rows() as f64
    };
    let (truth, synthetic) = rayon::join(|| share(real, samples), || share(samples, real));
    Accuracy { aats: (truth + synthetic) / 2.0, truth, synthetic }
}

/// The share of some rows that are, cell for cell, among the training rows.
pub fn share_of_copies(rows: &Rows, training: &Rows) -> f64 {
    let cells = |rows: &Rows, row: usize| {
        let mut cells = Vec::new();
        for (index, part) in rows.parts.iter().enumerate() {
            part.for_each_nonzero(row, |column, x| cells.push((index, column, x.to_bits())));
        }
        cells
    };
    let mut unseen: HashSet<_> = (0..rows.len()).map(|row| cells(rows, row)).collect();
    (0..training.len()).for_each(|row| _ = unseen.remove(&cells(training, row)));
    (0..rows.len()).filter(|&row| !unseen.contains(&cells(rows, row))).count() as f64 / rows.len() as f64
}
