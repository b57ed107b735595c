//! What the units of an upper layer respond to. They have no weights on the visible units that would show it.

use crate::base::column_means;
use crate::dense::{Observed, product};
use crate::machine::{BaseRates, Machine};
use crate::rows::Rows;
use crate::units::{Layer, Units};
use harmonium_kernels::{Isa, Matrix};

pub struct Responses {
    /// Each unit's mean over the rows, and its standard deviation.
    pub means: Vec<f32>,
    pub deviations: Vec<f32>,
    /// An RBM whose weights are the changes in the visible units that go with a rise of one deviation in a hidden unit.
    pub changes: Machine,
}

impl Responses {
    /// `hidden` holds the units' means for each row. Words count as shares of their document.
    pub fn new(base: &BaseRates, rows: &Rows, hidden: &Matrix, isa: Isa) -> Responses {
        let count = rows.len() as f32;
        let means = column_means(hidden);
        let offset = |row: usize, unit: usize| hidden.row(row)[unit] - means[unit];
        let squares = Matrix::from_fn(rows.len(), means.len(), |row, unit| offset(row, unit).powi(2));
        let deviations = Vec::from_iter(column_means(&squares).iter().map(|variance| variance.sqrt()));
        let scores =
            Matrix::from_fn(rows.len(), means.len(), |row, unit| offset(row, unit) / (count * deviations[unit] + 1e-9));
        let observed = Observed::of_range(rows, 0..rows.len(), isa);
        let mut changes = Machine::rbm(base.layers.clone(), Layer::neutral(Units::Binary, means.len()));
        for (coupling, mut cells) in changes.couplings.iter_mut().zip(observed.filled(base, isa)) {
            for (row, length) in
                observed.lengths.iter().enumerate().filter(|_| base.layers[coupling.lower].units == Units::Counts)
            {
                cells.row_mut(row).iter_mut().for_each(|count| *count /= length.max(1.0));
            }
            coupling.weights = product(isa, &cells.transposed(), &scores);
        }
        Responses { means, deviations, changes }
    }
}
