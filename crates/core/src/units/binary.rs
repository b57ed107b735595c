//! Binary units: p(x = 1) = sigmoid(field).

use super::state::State;
use super::{Given, Unit};
use harmonium_kernels::Key;

pub struct Binary;

impl Unit for Binary {
    fn cumulant(&self, given: Given, _: &mut [f32]) -> f64 {
        given.isa.sum_softplus(given.field())
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        given.isa.sigmoid(given.field(), out);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, _: &mut [f32]) {
        given.isa.sample_bits(given.field(), key, state.bits_mut().row_mut(row));
    }
}
