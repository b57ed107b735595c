//! The states of one layer in many chains.

use super::{Layer, Packing};
use harmonium_kernels::{Bits, Isa, Matrix, ones};

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Binary, spin and categorical units.
    Bits(Bits),
    /// Counts: each row's words, with repeats.
    Words(Vec<Vec<u32>>),
    /// Real-valued units.
    Reals(Matrix),
}

impl State {
    pub fn zeros(layer: &Layer, rows: usize) -> State {
        match layer.units.unit().packing() {
            Packing::Bits => State::Bits(Bits::zeros(rows, layer.size())),
            Packing::Words => State::Words(vec![Vec::new(); rows]),
            Packing::Reals => State::Reals(Matrix::zeros(rows, layer.size())),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            State::Bits(bits) => bits.rows(),
            State::Words(rows) => rows.len(),
            State::Reals(reals) => reals.rows(),
        }
    }

    #[inline]
    pub(crate) fn bits_mut(&mut self) -> &mut Bits {
        if let State::Bits(bits) = self { bits } else { unreachable!("the state does not suit its layer") }
    }

    pub(crate) fn words_mut(&mut self, row: usize) -> &mut Vec<u32> {
        if let State::Words(rows) = self { &mut rows[row] } else { unreachable!("the state does not suit its layer") }
    }

    pub(crate) fn reals(&self) -> &Matrix {
        if let State::Reals(reals) = self { reals } else { unreachable!("the state does not suit its layer") }
    }

    pub(crate) fn reals_mut(&mut self) -> &mut Matrix {
        if let State::Reals(reals) = self { reals } else { unreachable!("the state does not suit its layer") }
    }

    pub(crate) fn copy_row(&mut self, row: usize, source: &State, source_row: usize) {
        match source {
            State::Bits(bits) => self.bits_mut().row_mut(row).copy_from_slice(bits.row(source_row)),
            State::Words(rows) => self.words_mut(row).clone_from(&rows[source_row]),
            State::Reals(reals) => self.reals_mut().row_mut(row).copy_from_slice(reals.row(source_row)),
        }
    }

    /// Copies all the rows of `source` to those from `first` on.
    pub(crate) fn put_rows(&mut self, first: usize, source: &State) {
        match source {
            State::Bits(bits) => self.bits_mut().rows_mut(first, bits.rows()).copy_from_slice(bits.all()),
            _ => (0..source.rows()).for_each(|row| self.copy_row(first + row, source, row)),
        }
    }

    pub(crate) fn swap_row(&mut self, other: &mut State, row: usize) {
        match other {
            State::Bits(bits) => self.bits_mut().row_mut(row).swap_with_slice(bits.row_mut(row)),
            State::Words(rows) => std::mem::swap(self.words_mut(row), &mut rows[row]),
            State::Reals(reals) => self.reals_mut().row_mut(row).swap_with_slice(reals.row_mut(row)),
        }
    }

    /// Copies the units whose bits are set in `mask`. A document's words are copied all together, or not at all.
    pub(crate) fn copy_masked(&mut self, row: usize, source: &State, source_row: usize, mask: &[u32]) {
        match source {
            State::Bits(bits) => {
                for ((word, source), mask) in
                    self.bits_mut().row_mut(row).iter_mut().zip(bits.row(source_row)).zip(mask)
                {
                    *word = *word & !mask | source & mask;
                }
            }
            State::Words(_) if mask[0] == 0 => {}
            State::Words(_) => self.copy_row(row, source, source_row),
            State::Reals(reals) => {
                let out = self.reals_mut().row_mut(row);
                let source = reals.row(source_row);
                ones(mask).for_each(|unit| out[unit] = source[unit]);
            }
        }
    }

    /// The dot product of a row's state and `values`.
    pub(crate) fn dot(&self, isa: Isa, row: usize, values: &[f32]) -> f64 {
        match self {
            State::Bits(bits) => isa.sum_selected(values, bits.row(row)),
            State::Words(rows) => rows[row].iter().map(|&word| f64::from(values[word as usize])).sum(),
            State::Reals(reals) => reals.row(row).iter().zip(values).map(|(x, value)| f64::from(x * value)).sum(),
        }
    }

    /// `out += weight * x`.
    pub(crate) fn add_to(&self, isa: Isa, row: usize, weight: f32, out: &mut [f32]) {
        match self {
            State::Bits(bits) => isa.add_to_selected(weight, bits.row(row), out),
            State::Words(rows) => rows[row].iter().for_each(|&word| out[word as usize] += weight),
            State::Reals(reals) => out.iter_mut().zip(reals.row(row)).for_each(|(out, x)| *out += weight * x),
        }
    }

    /// Sets one chain's state from a padded row with a value for each unit.
    pub(crate) fn set_row(&mut self, row: usize, values: &[f32]) {
        match self {
            State::Bits(bits) => {
                for (word, values) in bits.row_mut(row).iter_mut().zip(values.chunks(32)) {
                    *word = values.iter().enumerate().map(|(bit, &x)| u32::from(x > 0.5) << bit).sum();
                }
            }
            State::Words(rows) => {
                rows[row] = (0..).zip(values).flat_map(|(word, &n)| std::iter::repeat_n(word, n as usize)).collect();
            }
            State::Reals(reals) => reals.row_mut(row).copy_from_slice(values),
        }
    }

    /// The states of all chains as a matrix, with a column for each unit.
    pub(crate) fn dense(&self, isa: Isa, layer: &Layer) -> Matrix {
        let mut values = Matrix::zeros(self.rows(), layer.size());
        (0..self.rows()).for_each(|row| self.add_to(isa, row, 1.0, values.row_mut(row)));
        values
    }
}
