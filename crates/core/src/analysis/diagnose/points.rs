//! Rows as points in a space, whatever their units.

use crate::backend::{Chains, Engine};
use crate::estimate::missing_columns;
use crate::machine::BaseRates;
use crate::rows::Rows;
use crate::units::{Layer, State};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::Itertools;

/// The most coordinates that a space has. If there are more units, it takes those that vary most.
const MOST: usize = 4096;

/// At most `count` of the rows, in random order. Each is kept with a chance in proportion to its weight.
pub fn draw_rows(rows: &Rows, count: usize, key: Key) -> Rows {
    let heaviest = (0..rows.len()).map(|row| rows.weight(row)).fold(0.0, f32::max);
    let kept = |&row: &usize| key.named("kept").with(row as u64).uniform() < f64::from(rows.weight(row) / heaviest);
    let chosen = key.permutation(rows.len()).into_iter().filter(kept).take(count).collect_vec();
    Rows { weights: None, ..rows.select(&chosen) }
}

/// A coordinate for each visible unit: a bit, one colour of a site, a standardised number, or the root of a word's share.
pub struct Space {
    engine: Engine,
    /// Each coordinate's layer, unit and mean.
    units: Vec<(usize, usize, f32)>,
}

impl Space {
    pub fn new(base: &BaseRates, isa: Isa) -> Space {
        let of_layer = |(index, layer): (usize, &Layer)| {
            let spread = |mean: f32| if layer.units.is_real() { 1.0 } else { mean * (1.0 - mean) };
            let means = layer.means(isa).into_iter().take(layer.size()).enumerate();
            means.map(|(unit, mean)| (spread(mean), (index, unit, mean))).collect_vec()
        };
        let all = base.layers.iter().enumerate().flat_map(of_layer);
        let units = all.sorted_by(|a, b| b.0.total_cmp(&a.0)).take(MOST).map(|(_, unit)| unit).collect();
        Space { engine: Engine::new(base.machine.clone(), isa), units }
    }

    /// Identifies the column of each coordinate, so that coordinates of the same column can be recognised.
    pub fn columns(&self) -> Vec<(usize, usize)> {
        self.units.iter().map(|&(layer, unit, _)| (layer, unit % self.engine.machine().layers[layer].columns)).collect()
    }

    /// Grey levels are drawn as bits. A cell that is missing in the same row of `missing` is set to its mean, so that samples
    /// can be given the missing cells of the data.
    pub fn points(&self, rows: &Rows, missing: &Rows, key: Key) -> Matrix {
        let mut chains = Chains::new(self.engine.machine(), 0, rows.len());
        chains.load(&self.engine, rows, |row| (row, key.with(row as u64)));
        let mut points = self.points_of(&chains);
        let columns = self.columns();
        for row in 0..rows.len() {
            let missing = missing_columns(missing, row);
            for (cell, (layer, column), unit) in itertools::izip!(points.row_mut(row), &columns, &self.units) {
                *cell = if missing[*layer].binary_search(column).is_ok() { unit.2 } else { *cell };
            }
        }
        points
    }

    pub(super) fn points_of(&self, chains: &Chains) -> Matrix {
        let isa = self.engine.isa;
        let layers = &self.engine.machine().layers;
        let mut cells = layers.iter().map(|layer| Matrix::zeros(1, layer.size())).collect_vec();
        let mut points = Matrix::zeros(chains.len(), self.units.len());
        for row in 0..chains.len() {
            for (state, cells) in chains.states.iter().zip(&mut cells) {
                cells.all_mut().fill(0.0);
                state.add_to(isa, row, 1.0 / chains.lengths[row].max(1.0), cells.all_mut());
            }
            for (point, &(layer, unit, _)) in points.row_mut(row).iter_mut().zip(&self.units) {
                let cell = cells[layer].all()[unit];
                *point = if matches!(chains.states[layer], State::Words(_)) { cell.sqrt() } else { cell };
            }
        }
        points
    }
}
