//! The groups into which the data falls, as a mixture of independent models.
//!
//! Gibbs chains do not cross between groups that lie far apart. So every annealing path starts from this mixture, training
//! keeps chains in each group, and the model's shares of the groups are checked against the data's.

use crate::units::{Layer, State, Units};
use harmonium_kernels::{Bits, Field, Isa, Lists, Matrix, Strided, padded};
use itertools::{Itertools, izip};
use std::sync::OnceLock;

/// The most groups. Their odds then fit in one tile.
pub(crate) const MOST_GROUPS: usize = 32;

#[derive(Clone, Debug)]
pub struct Groups {
    /// Each group's share of the data.
    pub shares: Vec<f32>,
    /// Each group's visible layers.
    members: Vec<Vec<Layer>>,
    /// For each layer and each row of its parameters, the groups' values less the first group's, with a row for each unit.
    differences: Vec<Vec<Matrix>>,
    /// Each group's ln Z, less the first group's.
    log_z: Vec<f32>,
    /// For each layer, the same by column. Only missing values need them.
    column_log_z: OnceLock<Vec<Matrix>>,
}

impl PartialEq for Groups {
    fn eq(&self, other: &Groups) -> bool {
        self.shares == other.shares && self.members == other.members
    }
}

/// The ln Z of a layer by itself, by the instructions that every CPU has.
fn log_z_of(layer: &Layer) -> f64 {
    layer.units.unit().cumulant(layer.alone(Isa::PORTABLE, 1.0), &mut vec![0.0; layer.bias().len()])
}

impl Groups {
    /// The words of each member must have log probabilities as their biases, so that its Z does not depend on the length.
    pub fn new(shares: Vec<f32>, members: Vec<Vec<Layer>>) -> Groups {
        let of_layer = |(index, first): (usize, &Layer)| {
            let of_row = |k: usize| {
                Matrix::from_fn(first.size(), members.len(), |unit, group| {
                    members[group][index].parameters.row(k)[unit] - first.parameters.row(k)[unit]
                })
            };
            (0..first.parameters.rows()).map(of_row).collect()
        };
        let differences = members[0].iter().enumerate().map(of_layer).collect();
        let totals = Vec::from_iter(members.iter().map(|layers| layers.iter().map(log_z_of).sum::<f64>()));
        let log_z = totals.iter().map(|total| (total - totals[0]) as f32).collect();
        Groups { shares, members, differences, log_z, column_log_z: OnceLock::new() }
    }

    pub fn one(layers: Vec<Layer>) -> Groups {
        Groups::new(vec![1.0], vec![layers])
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn members(&self) -> &[Vec<Layer>] {
        &self.members
    }

    /// The same groups, with each one's layers changed.
    pub(crate) fn changed(&self, change: impl Fn(&[Layer]) -> Vec<Layer>) -> Groups {
        Groups::new(self.shares.clone(), self.members.iter().map(|layers| change(layers)).collect())
    }

    /// Adds `factor` times a group's difference from the first group to some visible layers.
    pub(crate) fn add_difference(&self, group: usize, factor: f32, layers: &mut [Layer]) {
        for (layer, own, first) in izip!(layers, &self.members[group], &self.members[0]) {
            let cells = izip!(layer.parameters.all_mut(), own.parameters.all(), first.parameters.all());
            cells.for_each(|(cell, own, first)| *cell += factor * (own - first));
        }
    }

    /// For each row and group, ln p(row | group) less the row's log weight in the first group, plus that group's ln Z.
    fn log_odds(&self, cells: &[Matrix], isa: Isa) -> Matrix {
        let mut odds = self.odds_of_zeros(cells[0].rows());
        // A classifier may have further inputs, of which the groups know nothing.
        izip!(0..self.differences.len(), cells).for_each(|(layer, cells)| self.add_odds(layer, cells, isa, &mut odds));
        odds
    }

    /// The same for the states of chains. Discrete ones add only the rows of the units that are on.
    pub(crate) fn log_odds_of_states(&self, states: &[State], isa: Isa) -> Matrix {
        let mut odds = self.odds_of_zeros(states[0].rows());
        let mut lists = Lists::default();
        for (layer, (state, differences)) in izip!(states, &self.differences).enumerate() {
            lists.reset(differences[0].rows());
            match state {
                State::Bits(bits) => lists.push_ones(isa, bits, false),
                State::Words(rows) => rows.iter().for_each(|words| lists.push(words, false)),
                State::Reals(reals) => {
                    self.add_odds(layer, reals, isa, &mut odds);
                    continue;
                }
            }
            isa.add_float_rows(&differences[0], &lists, odds.all_mut());
        }
        odds
    }

    fn odds_of_zeros(&self, rows: usize) -> Matrix {
        Matrix::from_fn(rows, self.count(), |_, group| -self.log_z[group])
    }

    fn add_odds(&self, layer: usize, cells: &Matrix, isa: Isa, odds: &mut Matrix) {
        let shapes = self.members[0][layer].shape_statistics(cells);
        for (statistics, differences) in [cells].into_iter().chain(&shapes).zip(&self.differences[layer]) {
            isa.add_product(Strided::rows_of(statistics), differences, odds.all_mut());
        }
    }

    /// The log odds for the observed cells of rows in which the units of a missing cell are NaN.
    pub(crate) fn log_odds_of_observed(&self, cells: &[Matrix], isa: Isa) -> Matrix {
        let is_incomplete = |cells: &Matrix| isa.largest_magnitude(cells.all()).is_nan();
        if !cells.iter().any(is_incomplete) {
            return self.log_odds(cells, isa);
        }
        let mut known = cells.to_vec();
        for cells in &mut known {
            cells.all_mut().iter_mut().for_each(|cell| *cell = if cell.is_nan() { 0.0 } else { *cell });
        }
        let mut odds = self.log_odds(&known, isa);
        for (layer, cells) in cells.iter().enumerate().take(self.differences.len()).filter(|pair| is_incomplete(pair.1))
        {
            let mut missing = Bits::zeros(cells.rows(), self.members[0][layer].columns);
            for row in 0..cells.rows() {
                let gaps = cells.row(row)[..missing.columns()].iter().positions(|cell| cell.is_nan());
                gaps.for_each(|column| missing.set(row, column, true));
            }
            self.sum_out(layer, &missing, isa, &mut odds);
        }
        odds
    }

    /// Takes the missing columns of a layer, which were counted as zeros, out of some log odds.
    pub(crate) fn sum_out(&self, layer: usize, missing: &Bits, isa: Isa, odds: &mut Matrix) {
        let mut lists = Lists::default();
        lists.reset(missing.columns());
        lists.push_ones(isa, missing, false);
        isa.add_float_rows(&self.column_log_z()[layer], &lists, odds.all_mut());
    }

    fn column_log_z(&self) -> &[Matrix] {
        let of_layer = |(index, first): (usize, &Layer)| {
            // A document is absent as a whole, and its Z is 1.
            if first.units == Units::Counts {
                return Matrix::zeros(first.columns, self.count());
            }
            let of_group = |own: &Vec<Layer>| first.units.unit().column_cumulants(&own[index], Isa::PORTABLE);
            let each = Vec::from_iter(self.members.iter().map(of_group));
            Matrix::from_fn(first.columns, self.count(), |column, group| (each[group][column] - each[0][column]) as f32)
        };
        self.column_log_z.get_or_init(|| self.members[0].iter().enumerate().map(of_layer).collect())
    }

    /// Each row's P(group | its observed cells).
    pub fn responsibilities(&self, cells: &[Matrix], isa: Isa) -> Matrix {
        self.posterior(&self.log_odds_of_observed(cells, isa), isa)
    }

    /// Bayes's rule, for each row of log odds.
    pub(crate) fn posterior(&self, odds: &Matrix, isa: Isa) -> Matrix {
        let bias = log_shares(&self.shares);
        let mut chances = Matrix::zeros(odds.rows(), self.count());
        for row in 0..odds.rows() {
            isa.softmax(
                Field { bias: &bias, beta: 1.0, input: odds.row(row), units: self.count() },
                chances.row_mut(row),
            );
        }
        chances
    }
}

/// The logarithms of some weights that were scaled to add up to 1, as a padded row.
pub(crate) fn log_shares(weights: &[f32]) -> Vec<f32> {
    let total: f32 = weights.iter().sum();
    let mut logs = Vec::from_iter(weights.iter().map(|weight| (weight / total).ln()));
    logs.resize(padded(weights.len()), 0.0);
    logs
}

impl Layer {
    /// For each shape, its statistic T(x) of some values of the units.
    pub(crate) fn shape_statistics(&self, values: &Matrix) -> Vec<Matrix> {
        let mut all = Vec::from_iter((1..self.parameters.rows()).map(|_| Matrix::zeros(values.rows(), self.size())));
        let mut own = Matrix::zeros(self.parameters.rows(), self.size());
        for row in (0..values.rows()).filter(|_| self.parameters.rows() > 1) {
            own.all_mut().fill(0.0);
            self.units.unit().add_shape_statistics(values.row(row), 1.0, &mut own);
            (1..).zip(&mut all).for_each(|(k, statistics)| statistics.row_mut(row).copy_from_slice(own.row(k)));
        }
        all
    }
}
