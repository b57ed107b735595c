//! The coordinates of a covariance model: a row's principal components, each scaled to variance 1 or, for mean units, more.
//!
//! Only the leading ones go to its units. The others stay standard normal: they are mostly noise, and a filter would gain more
//! by shrinking their variance than by finding an edge.
//!
//! The components of patches also have their [`Contrast`] divided out.

use super::Contrast;
use crate::base::principal_axes;
use crate::dense::{Observed, product};
use crate::rows::Rows;
use harmonium_kernels::{Isa, Matrix};

/// The variance from which a component of standardised rows is a leading one.
const LEADING: f64 = 0.03;
/// No component has less.
const FLOOR: f64 = 1e-4;

pub struct Components<'a> {
    /// A row for each component: its direction, as long as one unit of it.
    pub axes: &'a Matrix,
    pub leading: usize,
    pub contrast: Option<Contrast>,
    pub isa: Isa,
}

impl Components<'_> {
    /// The axes of some rows, and how many lead.
    pub fn fit(rows: &Matrix) -> (Matrix, usize) {
        let found = principal_axes(&Vec::from_iter(rows.cells()), rows.columns(), FLOOR);
        let axes = Matrix::from_fn(found.len(), found.len(), |k, i| (found[k].0.sqrt() * found[k].1[i]) as f32);
        (axes, found.iter().filter(|(variance, _)| *variance >= LEADING).count().max(1))
    }

    /// The standard deviation that each component is given beside so many mean units, which would have nothing to learn on whitened
    /// rows. It is above 1 for those that are stronger than the geometric mean of the leading ones.
    pub fn stretches(&self, units: usize) -> Vec<f32> {
        let deviations = self.deviations();
        let usual = (deviations[..self.leading].iter().map(|own| own.ln()).sum::<f64>() / self.leading as f64).exp();
        // A unit with a weight of 1 adds a variance of at most a quarter. Much more would cost likelihood.
        let widest = (1.0 + units as f64 / 4.0).sqrt();
        deviations.iter().map(|deviation| (deviation / usual).clamp(1.0, widest) as f32).collect()
    }

    fn deviations(&self) -> Vec<f64> {
        (0..self.axes.rows()).map(|k| self.isa.dot(self.axes.row(k), self.axes.row(k)).sqrt()).collect()
    }

    /// The first `count` axes, each divided by its deviation to this power.
    fn scaled(&self, count: usize, power: i32) -> Matrix {
        let factors = Vec::from_iter(self.deviations().iter().map(|deviation| deviation.powi(-power) as f32));
        Matrix::from_fn(count, self.axes.columns(), |k, i| factors[k] * self.axes.row(k)[i])
    }

    /// The weights that take rows to their first `count` components.
    pub fn reader(&self, count: usize) -> Matrix {
        self.scaled(count, 2).transposed()
    }

    /// The stored form of the [`Contrast`] of some rows.
    pub fn fit_contrast(&self, rows: &Matrix) -> Matrix {
        let least = Vec::from_iter(self.deviations().iter().map(|deviation| FLOOR / deviation.powi(2)));
        Contrast::fit(&product(self.isa, rows, &self.reader(self.axes.rows())), self.leading, &least)
    }

    /// What a [reader](Self::reader) gave, with any contrast taken out.
    pub fn normalised(&self, mut read: Matrix) -> Matrix {
        if let Some(contrast) = &self.contrast {
            (0..read.rows()).for_each(|k| contrast.divide(read.row_mut(k)));
        }
        read
    }

    /// The leading components of some rows, as the units see them.
    pub fn leading_of(&self, rows: &Rows, chosen: &[usize]) -> Matrix {
        let cells = &Observed::of(rows, chosen, None, self.isa).cells[0];
        self.normalised(product(self.isa, cells, &self.reader(self.leading)))
    }

    /// The rows that have these leading components, with the others taken from `noise`.
    pub fn rows(&self, leading: &Matrix, mut noise: Matrix) -> Matrix {
        for k in 0..leading.rows() {
            noise.row_mut(k)[..self.leading].copy_from_slice(&leading.row(k)[..self.leading]);
            self.contrast.iter().for_each(|contrast| contrast.multiply(noise.row_mut(k)));
        }
        product(self.isa, &noise, self.axes)
    }

    /// Weights on the leading components as patterns in the columns, with the stretching left in, as ZCA leaves it.
    pub fn patterns(&self, filters: &Matrix) -> Matrix {
        product(self.isa, filters, &self.scaled(self.leading, 1))
    }

    /// ln of the normal density's divisor.
    pub fn log_volume(&self) -> f64 {
        self.deviations().iter().map(|deviation| deviation.ln() + 0.5 * std::f64::consts::TAU.ln()).sum()
    }
}
