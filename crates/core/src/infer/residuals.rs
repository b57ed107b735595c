//! What a picture's other residuals say about each pixel's.
//!
//! A binary unit's level counts as one toss of a coin, so a model of smooth pictures makes too little of its evidence, and its residuals
//! are alike across the picture. Ridge regression on the model's own filters takes that part out. Each pixel is left out of its own
//! fit, which for a linear smoother needs only its leverage (Allen, 1974), so the result is still free of that pixel's noise.

use crate::base::principal_axes;
use crate::dense::product;
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;

/// The most filters, since the time grows as their cube.
const MOST_FILTERS: usize = 512;
/// The penalty is chosen on so many rows, and then so many are corrected at a time.
const BLOCK: usize = 256;

/// The orthonormal directions in which the hidden units move a picture.
struct Directions {
    /// Columns × directions, and its transpose.
    axes: [Matrix; 2],
    /// The variance along each direction, as a share of the largest.
    variances: Vec<f32>,
    isa: Isa,
}

impl Directions {
    /// A filter moves each pixel in proportion to the variance of its bit.
    fn new(weights: &Matrix, expected: &[f32], isa: Isa) -> Directions {
        let columns = weights.rows();
        let variance = |column: usize| expected[column..].iter().step_by(columns).map(|p| p * (1.0 - p)).sum::<f32>();
        let scales = Vec::from_iter((0..columns).map(variance));
        let count = weights.columns().min(MOST_FILTERS);
        let filters = Matrix::from_fn(columns, count, |column, unit| scales[column] * weights.row(column)[unit]);
        let mut blends = principal_axes(&Vec::from_iter(filters.cells()), count, 0.0);
        let largest = blends[0].0;
        blends.retain(|blend| blend.0 > 1e-5 * largest);
        let normalised = |unit: usize, k: usize| (blends[k].1[unit] / (blends[k].0 * columns as f64).sqrt()) as f32;
        let axes = product(isa, &filters, &Matrix::from_fn(count, blends.len(), normalised));
        let variances = blends.iter().map(|blend| (blend.0 / largest) as f32).collect();
        Directions { axes: [axes.clone(), axes.transposed()], variances, isa }
    }

    /// Each residual as the others of its row predict it.
    fn predict(&self, residuals: &Matrix, penalty: f32) -> Matrix {
        let [axes, back] = &self.axes;
        let gains = Vec::from_iter(self.variances.iter().map(|variance| variance / (variance + penalty)));
        let leverage =
            |column: usize| izip!(axes.row(column), &gains).map(|(axis, gain)| axis * axis * gain).sum::<f32>();
        let leverages = Vec::from_iter((0..axes.rows()).map(leverage));
        let along = product(self.isa, residuals, axes);
        let shrunk = Matrix::from_fn(along.rows(), gains.len(), |row, k| along.row(row)[k] * gains[k]);
        let fitted = product(self.isa, &shrunk, back);
        Matrix::from_fn(residuals.rows(), leverages.len(), |row, column| {
            (fitted.row(row)[column] - leverages[column] * residuals.row(row)[column]) / (1.0 - leverages[column])
        })
    }
}

/// Adds to each expected level the part of its residual that the others predict. The penalty is the one that predicts best, and if
/// none helps, nothing is added. `weights` has a row for each column of the pictures.
pub(super) fn correct(expected: &mut [f32], noisy: &[f32], weights: &Matrix, isa: Isa) {
    let columns = weights.rows();
    let directions = Directions::new(weights, expected, isa);
    if directions.variances.is_empty() {
        return;
    }
    let residuals = |expected: &[f32], noisy: &[f32]| {
        let residual = |row: usize, column: usize| noisy[row * columns + column] - expected[row * columns + column];
        Matrix::from_fn((noisy.len() / columns).min(BLOCK), columns, residual)
    };
    let trial = residuals(expected, noisy);
    let gain = |penalty: f32| {
        let saving = |(residual, guess): (f32, f32)| f64::from(guess * (2.0 * residual - guess));
        trial.cells().zip(directions.predict(&trial, penalty).cells()).map(saving).sum::<f64>()
    };
    let gains = (-8..3).map(|power| 3.0_f32.powi(power)).map(|penalty| (penalty, gain(penalty)));
    let Some((penalty, _)) = gains.filter(|pair| pair.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    for (expected, noisy) in expected.chunks_mut(BLOCK * columns).zip(noisy.chunks(BLOCK * columns)) {
        let guesses = directions.predict(&residuals(expected, noisy), penalty);
        expected.iter_mut().zip(guesses.cells()).for_each(|(level, guess)| *level += guess);
    }
}
