//! A layer: units of one type, and their parameters.

use crate::machine::LARGEST_PARAMETER;
use crate::rows::Rows;
use crate::state::State;
use crate::units::{Given, Units};
use harmonium_kernels::{Isa, Matrix, largest_magnitude};

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub units: Units,
    /// Columns of data, sites or hidden units.
    pub columns: usize,
    /// The bias, then any shapes, each as a row with a value for every unit.
    pub parameters: Matrix,
}

impl Layer {
    /// Uniform for discrete units, and a standard normal (or half of one) for real ones.
    pub fn neutral(units: Units, columns: usize) -> Layer {
        let neutral = units.unit().neutral();
        let parameters = Matrix::from_fn(neutral.len(), columns * units.per_column(), |k, _| neutral[k]);
        Layer { units, columns, parameters }
    }

    /// Independent units with the weighted frequencies, or moments, of the observed cells of one part of the rows.
    ///
    /// Each frequency is smoothed by one imagined row of every kind, so nothing is impossible. Real columns arrive
    /// standardised, and are smoothed towards that.
    pub fn base_rates(rows: &Rows, index: usize) -> Layer {
        let part = &rows.parts[index];
        let mut layer = Layer::neutral(part.units, part.columns);
        let total: f64 = (0..rows.len()).map(|row| f64::from(rows.weight(row))).sum();
        let scale = if rows.weights.is_some() { effective_rows(rows) / total } else { 1.0 };
        let mut observed = vec![scale * total; part.columns];
        let (mut sums, mut squares) = (vec![0.0; layer.size()], vec![0.0; part.columns]);
        for row in 0..rows.len() {
            let weight = scale * f64::from(rows.weight(row));
            part.for_each_nonzero(row, |column, x| match part.units {
                _ if x.is_nan() => observed[column] -= weight,
                Units::Categorical(_) => sums[x as usize * part.columns + column] += weight,
                _ => {
                    sums[column] += weight * f64::from(x);
                    squares[column] += weight * f64::from(x * x);
                }
            });
        }
        let words: f64 = sums.iter().sum();
        for (column, &seen) in observed.iter().enumerate() {
            let mut set = |k: usize, unit: usize, value: f64| layer.parameters.row_mut(k)[unit] = value as f32;
            match part.units {
                Units::Counts => set(0, column, ((sums[column] + 1.0) / (words + part.columns as f64)).ln()),
                Units::Categorical(colours) => {
                    let units = (column..sums.len()).step_by(part.columns);
                    // Colour 0 is the zero cell, which the loop above did not visit.
                    sums[column] = (seen - units.clone().map(|unit| sums[unit]).sum::<f64>()).max(0.0);
                    let log_count = |unit: usize| (sums[unit] + 2.0 / f64::from(colours)).ln();
                    let centre = units.clone().map(log_count).sum::<f64>() / f64::from(colours);
                    units.for_each(|unit| set(0, unit, log_count(unit) - centre));
                }
                Units::Binary | Units::Spin => {
                    set(0, column, ((sums[column] + 1.0) / (seen - sums[column] + 1.0)).ln())
                }
                Units::Gaussian | Units::Relu | Units::Drelu => {
                    let mean = sums[column] / (seen + 1.0);
                    let variance = (squares[column] + 1.0) / (seen + 1.0) - mean * mean;
                    set(0, column, mean / variance);
                    set(1, column, 1.0 / variance);
                }
            }
        }
        layer
    }

    /// The number of units.
    #[inline]
    pub fn size(&self) -> usize {
        self.parameters.columns()
    }

    #[inline]
    pub fn bias(&self) -> &[f32] {
        self.parameters.row(0)
    }

    pub fn bias_mut(&mut self) -> &mut [f32] {
        self.parameters.row_mut(0)
    }

    /// The layer with nothing coupled to it.
    pub(crate) fn alone(&self, isa: Isa, length: f32) -> Given<'_> {
        Given { isa, layer: self, beta: 0.0, input: self.bias(), length }
    }

    /// Each unit's mean with nothing coupled to the layer, as a padded row.
    pub fn means(&self, isa: Isa) -> Vec<f32> {
        let mut means = vec![0.0; self.parameters.stride()];
        self.units.unit().mean(self.alone(isa, 1.0), &mut means);
        means
    }

    /// The layer's own part of a state's log weight.
    pub(crate) fn potential(&self, isa: Isa, state: &State, row: usize) -> f64 {
        let shapes =
            if let State::Reals(reals) = state { self.units.unit().shape_potential(self, reals.row(row)) } else { 0.0 };
        state.dot(isa, row, self.bias()) + shapes
    }

    /// Whether every parameter is a number of a workable size, and every precision positive.
    pub fn is_usable(&self) -> bool {
        let precisions = if self.units == Units::Drelu { 2..4 } else { 1..self.parameters.rows() };
        let positive = |k: usize| self.parameters.row(k)[..self.size()].iter().all(|&gamma| gamma > 1e-20);
        largest_magnitude(self.parameters.all()) <= LARGEST_PARAMETER && precisions.into_iter().all(positive)
    }

    /// The units of some columns, in the order of a layer that has only those.
    pub(crate) fn units_of_all(&self, columns: &[usize]) -> Vec<usize> {
        let colours = 0..self.units.per_column();
        colours.flat_map(|colour| columns.iter().map(move |column| colour * self.columns + column)).collect()
    }

    /// The layer with only these columns.
    pub(crate) fn restricted(&self, columns: &[usize]) -> Layer {
        let units = self.units_of_all(columns);
        let parameters = Matrix::from_fn(self.parameters.rows(), units.len(), |k, i| self.parameters.row(k)[units[i]]);
        Layer { units: self.units, columns: columns.len(), parameters }
    }

    /// The units that make up one column.
    pub fn units_of(&self, column: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (column..self.size()).step_by(self.columns)
    }
}

/// How many independent rows the weighted ones are worth: (Σ w)² / Σ w².
pub fn effective_rows(rows: &Rows) -> f64 {
    let weights = || (0..rows.len()).map(|row| f64::from(rows.weight(row)));
    weights().sum::<f64>().powi(2) / weights().map(|w| w * w).sum::<f64>()
}
