//! The passage between rows of data and the states of chains.

use super::{Cells, Part};
use crate::units::{Layer, State, Units};
use harmonium_kernels::{Isa, Key, TILE, ones};
use itertools::izip;

impl State {
    /// Takes a row of data. Probabilities are drawn as bits, and missing cells leave their units at zero.
    pub(crate) fn load(&mut self, isa: Isa, row: usize, part: &Part, source_row: usize, key: Key) {
        match (self, &part.cells, part.units) {
            (State::Bits(bits), Cells::Bytes(bytes), _) => {
                isa.sample_bytes(&bytes[source_row * part.columns..][..part.columns], key, bits.row_mut(row));
            }
            (State::Bits(bits), _, Units::Categorical(_)) => {
                let words = bits.row_mut(row);
                words.fill(0);
                for (site, &colour) in part.floats(source_row).iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                    let unit = usize::from(colour as u16) * part.columns + site;
                    words[unit / TILE] |= 1 << (unit % TILE);
                }
            }
            (State::Bits(bits), ..) => {
                bits.row_mut(row).fill(0);
                let on = |unit: usize, p: f32| f64::from(key.draw(unit)) < f64::from(p) * f64::from(Key::RANGE);
                part.for_each_nonzero(source_row, |unit, p| bits.set(row, unit, on(unit, p)));
            }
            (State::Words(rows), ..) => {
                let words = &mut rows[row];
                words.clear();
                part.for_each_nonzero(source_row, |word, n| {
                    // Writing four and cutting back spares a loop whose length the CPU cannot foresee.
                    let end = words.len() + n as usize;
                    words.extend([word as u32; 4]);
                    words.resize(end, word as u32);
                });
            }
            (State::Reals(reals), ..) => {
                let out = reals.row_mut(row);
                izip!(out, &*part.floats(source_row)).for_each(|(out, &x)| *out = if x.is_nan() { 0.0 } else { x });
            }
        }
    }

    /// Appends a row to cells that began as [`State::no_cells`].
    pub(crate) fn append_to(&self, row: usize, part: &mut Part) {
        match (self, &mut part.cells) {
            (State::Bits(bits), Cells::Bytes(bytes)) => {
                bytes.extend((0..part.columns).map(|unit| if bits.get(row, unit) { 255 } else { 0 }));
            }
            (State::Bits(bits), Cells::Floats(floats)) => {
                let first = floats.len();
                floats.resize(first + part.columns, 0.0);
                ones(bits.row(row)).for_each(|unit| floats[first + unit % part.columns] = (unit / part.columns) as f32);
            }
            (State::Reals(reals), Cells::Floats(floats)) => floats.extend(&reals.row(row)[..part.columns]),
            (State::Words(rows), Cells::Sparse { starts, columns, values }) => {
                let mut words = rows[row].clone();
                words.sort_unstable();
                for run in words.chunk_by(|a, b| a == b) {
                    columns.push(run[0]);
                    values.push(run.len() as f32);
                }
                starts.push(columns.len());
            }
            _ => unreachable!("the cells do not suit the state"),
        }
    }

    /// A part with no rows yet, in the form that suits the layer's states.
    pub(crate) fn no_cells(layer: &Layer) -> Part {
        let cells = match layer.units {
            Units::Binary | Units::Spin => Cells::Bytes(Vec::new()),
            Units::Counts => Cells::Sparse { starts: vec![0], columns: Vec::new(), values: Vec::new() },
            _ => Cells::Floats(Vec::new()),
        };
        Part { units: layer.units, columns: layer.columns, cells }
    }
}
