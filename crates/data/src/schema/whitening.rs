//! ZCA whitening (Bell and Sejnowski, 1997): v = (C + εI)^(−1/2) z, for standardised rows z of covariance C.
//!
//! Of all maps that whiten, this one moves the data least, so whitened patches and their filters remain pictures.

use harmonium_core::base::principal_axes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The ε that is added to each variance. Directions with less hold mostly sensor and compression noise, which must not
/// be magnified.
const FLOOR: f64 = 0.01;

/// The eigenvectors of C + εI, and the factor by which each is stretched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Whitening {
    /// The eigenvectors, one after another.
    pub axes: Vec<f32>,
    pub gains: Vec<f32>,
}

fn add_scaled(sum: &mut [f32], factor: f32, terms: &[f32]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

impl Whitening {
    /// Fits rows of `columns` standardised cells.
    pub fn fit(cells: &[f32], columns: usize) -> Whitening {
        let found = principal_axes(cells, columns, FLOOR);
        Whitening {
            axes: found.iter().flat_map(|(_, axis)| axis.iter().map(|&x| x as f32)).collect(),
            gains: found.iter().map(|(eigenvalue, _)| eigenvalue.powf(-0.5) as f32).collect(),
        }
    }

    /// Stretches a row along each axis by its gain to the given power: 1 whitens and −1 undoes that.
    pub fn stretch(&self, row: &[f32], power: i32) -> Vec<f32> {
        let mut result = vec![0.0; row.len()];
        for (axis, gain) in self.axes.chunks_exact(row.len()).zip(&self.gains) {
            let along: f32 = axis.iter().zip(row).map(|(a, x)| a * x).sum();
            add_scaled(&mut result, along * gain.powi(power), axis);
        }
        result
    }

    /// The rows of the symmetric whitening matrix.
    fn matrix(&self) -> Vec<Vec<f32>> {
        let columns = self.gains.len();
        let unit = |i: usize| (0..columns).map(|j| f32::from(i == j)).collect::<Vec<_>>();
        (0..columns).into_par_iter().map(|i| self.stretch(&unit(i), 1)).collect()
    }

    /// Whitens many rows in place.
    pub fn apply(&self, cells: &mut [f32]) {
        let matrix = self.matrix();
        cells.par_chunks_exact_mut(matrix.len()).for_each(|row| {
            let mut white = vec![0.0; row.len()];
            row.iter().zip(&matrix).for_each(|(&cell, terms)| add_scaled(&mut white, cell, terms));
            row.copy_from_slice(&white);
        });
    }

    /// The size in each whitened column of independent errors with the given sizes.
    pub fn spread(&self, sizes: &[f32]) -> Vec<f32> {
        let size = |row: &Vec<f32>| row.iter().zip(sizes).map(|(a, size)| (a * size).powi(2)).sum::<f32>().sqrt();
        self.matrix().iter().map(size).collect()
    }

    pub fn log_determinant(&self) -> f64 {
        self.gains.iter().map(|&gain| f64::from(gain).ln()).sum()
    }
}
