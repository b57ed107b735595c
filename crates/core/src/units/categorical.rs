//! Categorical (Potts) units: each site takes one colour, by a softmax. Unit `colour * sites + site` is on if it does.

use super::state::State;
use super::{Given, Unit};
use harmonium_kernels::Key;

pub struct Categorical;

impl Unit for Categorical {
    fn cumulant(&self, given: Given, scratch: &mut [f32]) -> f64 {
        match given.layer.columns {
            // A lone site, such as a mixture's component, leaves the vectors to its colours.
            1 => given.isa.softmax(given.field(), scratch),
            sites => given.isa.site_softmax(given.field(), sites, scratch),
        }
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        self.cumulant(given, out);
        out[given.layer.size()..].fill(0.0);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]) {
        self.cumulant(given, scratch);
        let (sites, colours) = (given.layer.columns, given.layer.units.per_column());
        given.isa.sample_sites(scratch, sites, colours, key, state.bits_mut().row_mut(row));
    }
}
