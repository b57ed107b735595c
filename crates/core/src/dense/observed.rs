//! Rows of data as dense matrices, and back.

use super::copy_in_bands;
use crate::backend::Chains;
use crate::machine::BaseRates;
use crate::mcmc::append_visible;
use crate::rows::{Cells, Modality, Part, Rows};
use crate::units::{Layer, State, Units};
use harmonium_kernels::{Bits, Isa, Key, Matrix, Strided, largest_magnitude};
use std::ops::Range;

/// Some rows, with a column for each unit of each visible layer. The units of a missing cell are NaN.
#[derive(Clone)]
pub struct Observed {
    /// Row `r` draws from random stream `first + r`.
    pub first: usize,
    pub lengths: Vec<f32>,
    pub cells: Vec<Matrix>,
    pub has_missing: bool,
}

impl Observed {
    /// Unpacks the chosen rows. With `grey`, grey levels are drawn as bits, and `grey` gives the key for each row's
    /// number.
    pub fn of(rows: &Rows, chosen: &[usize], grey: Option<&dyn Fn(usize) -> Key>, isa: Isa) -> Observed {
        let mut has_missing = false;
        let of_part = |(index, part): (usize, &Part)| {
            let mut cells = Matrix::zeros(chosen.len(), part.columns * part.units.per_column());
            let mut bits = State::Bits(Bits::zeros(1, cells.columns()));
            for (place, &row) in chosen.iter().enumerate() {
                let size = cells.columns();
                let out = cells.row_mut(place);
                match (&part.cells, part.units, grey) {
                    (_, Units::Categorical(_), _) | (_, Units::Binary | Units::Spin, Some(_)) => {
                        bits.load(isa, 0, part, row, grey.map_or(Key::new(0), |key| key(row)).with(index as u64));
                        bits.add_to(isa, 0, 1.0, out);
                    }
                    (Cells::Bytes(bytes), ..) => {
                        let bytes = &bytes[row * size..][..size];
                        isa.vectorise(
                            #[inline(always)]
                            || out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = f32::from(byte) / 255.0),
                        );
                    }
                    (Cells::Floats(floats), ..) => out[..size].copy_from_slice(&floats[row * size..][..size]),
                    (Cells::Sparse { .. }, ..) => part.for_each_nonzero(row, |unit, x| out[unit] = x),
                }
                if index == 0 && rows.lacks_words(row) {
                    out[..size].fill(f32::NAN);
                    has_missing = true;
                } else if let Cells::Floats(floats) = &part.cells
                    && largest_magnitude(&floats[row * part.columns..][..part.columns]).is_nan()
                {
                    for column in (0..part.columns).filter(|column| floats[row * part.columns + column].is_nan()) {
                        (column..size).step_by(part.columns).for_each(|unit| out[unit] = f32::NAN);
                        has_missing = true;
                    }
                }
            }
            cells
        };
        let cells = rows.parts.iter().enumerate().map(of_part).collect();
        Observed { first: 0, lengths: chosen.iter().map(|&row| rows.length(row)).collect(), cells, has_missing }
    }

    /// Unpacks consecutive rows, and leaves their grey levels as they are.
    pub fn of_range(rows: &Rows, range: Range<usize>, isa: Isa) -> Observed {
        Observed::of(rows, &Vec::from_iter(range), None, isa)
    }

    /// The states of the chains' first layers.
    pub(crate) fn of_chains(chains: &Chains, layers: &[Layer], isa: Isa) -> Observed {
        let cells = chains.visible_cells(layers, isa);
        Observed { first: chains.first, lengths: chains.lengths.clone(), cells, has_missing: false }
    }

    /// The cells, with each missing cell at its mean under the groups that the row's other cells point to.
    pub fn filled(&self, base: &BaseRates, isa: Isa) -> Vec<Matrix> {
        let mut filled = Vec::from_iter(self.cells.iter().map(copy_in_bands));
        if !self.has_missing {
            return filled;
        }
        let groups = base.mixture();
        let responsibilities = match groups.count() {
            1 => Matrix::from_fn(self.lengths.len(), 1, |_, _| 1.0),
            _ => groups.responsibilities(&self.cells, isa),
        };
        for (index, (cells, layer)) in filled.iter_mut().zip(&base.layers).enumerate() {
            let of_groups = Vec::from_iter(groups.members().iter().map(|layers| layers[index].means(isa)));
            let of_groups = Matrix::from_fn(groups.count(), layer.size(), |group, unit| of_groups[group][unit]);
            let mut means = Matrix::zeros(cells.rows(), layer.size());
            isa.add_product(Strided::rows_of(&responsibilities), &of_groups, means.all_mut());
            for (row, &length) in self.lengths.iter().enumerate() {
                let scale = if layer.units == Units::Counts { length } else { 1.0 };
                let cells = cells.row_mut(row).iter_mut().zip(means.row(row));
                cells.for_each(|(cell, mean)| *cell = if cell.is_nan() { scale * mean } else { *cell });
            }
        }
        filled
    }

    pub(crate) fn has_missing_in(&self, part: usize) -> bool {
        self.has_missing && largest_magnitude(self.cells[part].all()).is_nan()
    }

    /// Whether every cell of these parts is missing in a row.
    pub fn lacks(&self, mut parts: impl Iterator<Item = usize>, row: usize) -> bool {
        parts.all(|part| self.cells[part].row(row)[..self.cells[part].columns()].iter().all(|cell| cell.is_nan()))
    }

    /// The rows, most of which go without one of their inputs, so that the others learn to stand in for it (Ngiam and others,
    /// 2011). A row keeps its only input.
    pub(crate) fn withheld(&self, modalities: &[Modality], key: Key) -> Observed {
        let mut shown = Observed { has_missing: true, ..self.clone() };
        for row in 0..self.lengths.len() {
            let held = Vec::from_iter(modalities.iter().filter(|each| !self.lacks(each.parts.clone(), row)));
            let Some(chosen) = held.get(key.with(row as u64).below(held.len() + 1)).filter(|_| held.len() > 1) else {
                continue;
            };
            for cells in &mut shown.cells[chosen.parts.clone()] {
                let columns = cells.columns();
                cells.row_mut(row)[..columns].fill(f32::NAN);
            }
        }
        shown
    }

    /// Sets a part's values to its cells wherever those were observed. The values are of the rows from `first` on.
    pub fn impose(&self, part: usize, first: usize, values: &mut Matrix) {
        let own = &self.cells[part].all()[first * values.stride()..];
        let cells = values.all_mut().iter_mut().zip(own);
        cells.for_each(|(value, &cell)| *value = if cell.is_nan() { *value } else { cell });
    }
}

/// Appends drawn values of the visible layers to rows.
pub fn to_rows(layers: &[Layer], values: &[Matrix], rows: &mut Rows) {
    let state = |(layer, values): (&Layer, &Matrix)| {
        let mut state = State::zeros(layer, values.rows());
        (0..values.rows()).for_each(|row| state.set_row(row, values.row(row)));
        state
    };
    append_visible(&Vec::from_iter(layers.iter().zip(values).map(state)), rows);
}

/// Copies one row of each layer's values.
pub fn copy_row_of_each(to: &mut [Matrix], from: &[Matrix], row: usize) {
    to.iter_mut().zip(from).for_each(|(to, from)| to.row_mut(row).copy_from_slice(from.row(row)));
}
