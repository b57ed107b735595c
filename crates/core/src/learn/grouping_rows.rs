//! A block of the rows in which groups are sought. They are held as states, so a discrete row costs only as much as its units that are on.

use super::{Product, Responses};
use crate::dense::product;
use crate::machine::Groups;
use crate::rows::Rows;
use crate::units::{Layer, State};
use harmonium_kernels::{Bits, Isa, Key, Matrix, TILE};
use itertools::{Itertools, izip};

pub(super) struct RowBlock {
    /// For each layer, the values, with 0 for a missing cell.
    states: Vec<State>,
    /// For each layer, the statistics of its shapes.
    shapes: Vec<Vec<Matrix>>,
    /// For each layer, its missing cells if it has any.
    missing: Vec<Option<Bits>>,
}

/// For each group, weighted sums over the rows in one layer.
pub(super) struct LayerTotals {
    /// Those of each statistic that has a row of parameters.
    pub statistics: Vec<Matrix>,
    /// For each column, the weight of the rows in which it is missing.
    pub missing: Matrix,
}

impl RowBlock {
    /// `grey` gives the key that a row's grey levels are drawn with.
    pub fn new(rows: &Rows, chosen: &[usize], layers: &[Layer], grey: impl Fn(usize) -> Key, isa: Isa) -> RowBlock {
        let of_part = |(index, layer): (usize, &Layer)| {
            let part = &rows.parts[index];
            let mut state = State::zeros(layer, chosen.len());
            let mut missing = None;
            for (place, &row) in chosen.iter().enumerate() {
                state.load(isa, place, part, row, grey(row).with(index as u64));
                for column in rows.missing_columns(index, row) {
                    missing.get_or_insert_with(|| Bits::zeros(chosen.len(), layer.columns)).set(place, column, true);
                }
            }
            let shapes = if let State::Reals(reals) = &state { layer.shape_statistics(reals) } else { Vec::new() };
            (state, shapes, missing)
        };
        let (states, shapes, missing) = layers.iter().enumerate().map(of_part).multiunzip();
        RowBlock { states, shapes, missing }
    }

    /// Each row's P(group | its observed cells).
    pub fn responsibilities(&self, groups: &Groups, isa: Isa) -> Matrix {
        let mut odds = groups.log_odds_of_states(&self.states, isa);
        for (layer, missing) in self.missing.iter().enumerate() {
            missing.iter().for_each(|missing| groups.sum_out(layer, missing, isa, &mut odds));
        }
        groups.posterior(&odds, isa)
    }

    /// The sums of each layer, given each row's weight in each group.
    pub fn totals(&self, shares: Matrix, layers: &[Layer], isa: Isa) -> Vec<LayerTotals> {
        let by_group = shares.transposed();
        let responses = Responses::Floats(shares);
        let of_discrete = |state: &State, units: usize| {
            let mut sums = Matrix::zeros(units, by_group.rows());
            let mut product = Product::new(isa, state, &responses, 0..units.div_ceil(TILE));
            let tile = TILE * sums.stride();
            sums.all_mut().chunks_mut(tile).enumerate().for_each(|(tile, out)| product.write_tile(tile, out, &[]));
            sums.transposed()
        };
        let of_layer = |(layer, state, shapes, missing): (&Layer, &State, &Vec<Matrix>, &Option<Bits>)| {
            let values = match state {
                State::Reals(reals) => product(isa, &by_group, reals),
                _ => of_discrete(state, layer.size()),
            };
            let statistics =
                [values].into_iter().chain(shapes.iter().map(|own| product(isa, &by_group, own))).collect();
            let of_missing = |missing: &Bits| of_discrete(&State::Bits(missing.clone()), layer.columns);
            let missing = missing.as_ref().map_or_else(|| Matrix::zeros(by_group.rows(), layer.columns), of_missing);
            LayerTotals { statistics, missing }
        };
        izip!(layers, &self.states, &self.shapes, &self.missing).map(of_layer).collect()
    }
}

impl LayerTotals {
    pub fn add(&mut self, other: &LayerTotals) {
        izip!(&mut self.statistics, &other.statistics).for_each(|(own, theirs)| own.add(1.0, theirs));
        self.missing.add(1.0, &other.missing);
    }
}
