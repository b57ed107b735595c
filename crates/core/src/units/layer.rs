//! A layer: units of one type, and their parameters.

use super::{Given, State, Units};
use harmonium_kernels::{Isa, Matrix, largest_magnitude};

/// Parameters past this size are taken for a failure: `f32` fields no longer resolve the probabilities.
pub const LARGEST_PARAMETER: f32 = 1e7;

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub units: Units,
    /// Columns of data, sites or hidden units.
    pub columns: usize,
    /// The bias, then any shapes, each as a row with a value for every unit.
    pub parameters: Matrix,
}

impl Layer {
    /// An untrained layer: uniform for discrete units, and a standard normal (or half of one) for real ones.
    pub fn neutral(units: Units, columns: usize) -> Layer {
        let neutral = units.unit().neutral();
        let parameters = Matrix::from_fn(neutral.len(), columns * units.per_column(), |k, _| neutral[k]);
        Layer { units, columns, parameters }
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

    /// The layer with zero input, as if nothing were coupled to it.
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
        let mut precisions = self.units.unit().precision_rows().into_iter().flatten();
        let positive = |k: usize| self.parameters.row(k)[..self.size()].iter().all(|&gamma| gamma > 1e-20);
        largest_magnitude(self.parameters.all()) <= LARGEST_PARAMETER && precisions.all(positive)
    }

    /// Holds each Gaussian unit's precision under its ceiling.
    pub(crate) fn limit_precisions(&mut self, ceilings: &[f32]) {
        for (unit, ceiling) in ceilings.iter().enumerate() {
            self.parameters.row_mut(1)[unit] = self.parameters.row(1)[unit].min(*ceiling);
        }
    }

    /// A unit's precisions γ for x ≥ 0 and for x < 0. A side on which x is bounded has an infinite one.
    pub(crate) fn precisions(&self, unit: usize) -> [f32; 2] {
        self.units.unit().precision_rows().map(|row| row.map_or(f32::INFINITY, |row| self.parameters.row(row)[unit]))
    }

    /// The indices of the units of some columns, in the order of a layer that has only those columns.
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
