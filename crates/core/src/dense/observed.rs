//! Rows of data as dense matrices, and back.

use super::{CELL_COST, copy_in_bands, from_bands, product};
use crate::backend::Chains;
use crate::machine::BaseRates;
use crate::mcmc::append_visible;
use crate::rows::{Cells, Modality, Part, Rows};
use crate::units::{Layer, State, Units};
use harmonium_kernels::{Bits, Isa, Key, Matrix, padded};
use itertools::{Itertools, izip};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// Some rows, with a column for each unit of each visible layer. The units of a missing cell are NaN.
#[derive(Clone)]
pub struct Observed {
    /// Row `r` draws from random stream `first + r`.
    pub first: usize,
    pub lengths: Vec<f32>,
    pub cells: Vec<Matrix>,
    pub has_missing: bool,
}

/// Writes one row of a part into a padded row of zeros. Returns whether a cell is missing.
fn unpack(part: &Part, row: usize, grey: Option<Key>, isa: Isa, out: &mut [f32]) -> bool {
    let size = part.columns * part.units.per_column();
    match (&part.cells, part.units, grey) {
        (_, Units::Categorical(_), _) | (_, Units::Binary | Units::Spin, Some(_)) => {
            let mut bits = State::Bits(Bits::zeros(1, size));
            bits.load(isa, 0, part, row, grey.unwrap_or(Key::new(0)));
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
        (Cells::Sparse { .. }, ..) => part.for_each_entry(row, |unit, x| out[unit] = x),
    }
    if !part.can_have_missing() {
        return false;
    }
    let cells = &*part.floats(row);
    let has_missing = isa.largest_magnitude(cells).is_nan();
    for units in out[..size].chunks_mut(part.columns).filter(|_| has_missing) {
        izip!(units, cells).for_each(|(unit, &cell)| *unit = if cell.is_nan() { cell } else { *unit });
    }
    has_missing
}

impl Observed {
    /// Unpacks the chosen rows. With `grey`, grey levels are drawn as bits, and `grey` gives the key for each row's
    /// number.
    pub fn of(rows: &Rows, chosen: &[usize], grey: Option<&(dyn Fn(usize) -> Key + Sync)>, isa: Isa) -> Observed {
        let has_missing = AtomicBool::new(false);
        let of_part = |(index, part): (usize, &Part)| {
            let size = part.columns * part.units.per_column();
            from_bands(chosen.len(), size, CELL_COST * size, |places, out| {
                for (&row, out) in izip!(&chosen[places], out.chunks_mut(padded(size))) {
                    let is_absent = index == 0 && rows.lacks_words(row);
                    if is_absent {
                        out[..size].fill(f32::NAN);
                    }
                    if is_absent || unpack(part, row, grey.map(|key| key(row).with(index as u64)), isa, out) {
                        has_missing.store(true, Ordering::Relaxed);
                    }
                }
            })
        };
        let cells = rows.parts.iter().enumerate().map(of_part).collect();
        let lengths = chosen.iter().map(|&row| rows.length(row)).collect();
        Observed { first: 0, lengths, cells, has_missing: has_missing.into_inner() }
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
        let gaps = Vec::from_iter((0..filled.len()).map(|part| self.rows_with_gaps(part, isa)));
        let rows = Vec::from_iter(gaps.iter().kmerge().dedup().copied());
        if rows.is_empty() {
            return filled;
        }
        let groups = base.mixture();
        let responsibilities = match groups.count() {
            1 => Matrix::from_fn(rows.len(), 1, |_, _| 1.0),
            _ => groups.responsibilities(&Vec::from_iter(self.cells.iter().map(|all| all.select(rows.clone()))), isa),
        };
        for (index, layer) in base.layers.iter().enumerate().filter(|(index, _)| !gaps[*index].is_empty()) {
            let mut of_groups = Matrix::zeros(groups.count(), layer.size());
            for (group, layers) in groups.members().iter().enumerate() {
                of_groups.row_mut(group).copy_from_slice(&layers[index].means(isa));
            }
            let means = product(isa, &responsibilities, &of_groups);
            for (place, &row) in rows.iter().enumerate() {
                let scale = if layer.units == Units::Counts { self.lengths[row] } else { 1.0 };
                let cells = filled[index].row_mut(row).iter_mut().zip(means.row(place));
                cells.for_each(|(cell, mean)| *cell = if cell.is_nan() { scale * mean } else { *cell });
            }
        }
        filled
    }

    /// The rows that have a missing cell in a part.
    pub(crate) fn rows_with_gaps(&self, part: usize, isa: Isa) -> Vec<usize> {
        (0..self.lengths.len())
            .filter(|&row| self.has_missing && isa.largest_magnitude(self.cells[part].row(row)).is_nan())
            .collect()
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

    /// Sets a part's values to its cells wherever those were observed.
    pub fn impose(&self, part: usize, values: &mut Matrix) {
        impose(self.cells[part].all(), values.all_mut());
    }
}

/// Sets values to the cells that are not missing.
pub(crate) fn impose(cells: &[f32], values: &mut [f32]) {
    izip!(values, cells).for_each(|(value, &cell)| *value = if cell.is_nan() { *value } else { cell });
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
