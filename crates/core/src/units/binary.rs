//! Binary units: p(x = 1) = sigmoid(field).

use super::{ColumnSums, Given, Layer, Moments, Packing, Position, State, Unit};
use harmonium_kernels::{Isa, Key};
use itertools::izip;

/// Spins are held as the equivalent 0/1 units, and differ only in what a user sees.
pub struct Binary {
    pub is_spin: bool,
}

impl Unit for Binary {
    fn name(&self) -> &'static str {
        if self.is_spin { "spin" } else { "binary" }
    }

    fn packing(&self) -> Packing {
        Packing::Bits
    }

    fn may_stand_at(&self, position: &Position) -> bool {
        !self.is_spin || position.is_visible || position.is_only_hidden
    }

    fn fit(&self, layer: &mut Layer, sums: &ColumnSums) {
        for (bias, on, observed) in izip!(layer.bias_mut(), &sums.values, &sums.observed) {
            *bias = ((on + 1.0) / (observed - on + 1.0)).ln() as f32;
        }
    }

    fn guess(&self, _: &Layer, moments: &Moments, column: usize, keeps_means: bool) -> (f64, f64) {
        let mean = moments.means[column];
        (if keeps_means { mean.min(1.0) } else { mean.round() }, mean.min(1.0 - mean).max(0.0))
    }

    fn refuses(&self, value: f64) -> Option<&'static str> {
        let (off, values) = if self.is_spin { (-1.0, "-1 or 1") } else { (0.0, "0 or 1") };
        (value != off && value != 1.0).then_some(values)
    }

    fn cumulant(&self, given: Given, _: &mut [f32]) -> f64 {
        given.isa.sum_softplus(given.field())
    }

    fn cumulant_change(&self, from: Given, to: Given, _: &mut [f32]) -> f64 {
        from.isa.softplus_change(from.field(), to.field())
    }

    fn column_cumulants(&self, layer: &Layer, _: Isa) -> Vec<f64> {
        layer.bias()[..layer.columns].iter().map(|bias| (bias.max(0.0) + (-bias.abs()).exp().ln_1p()).into()).collect()
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        given.isa.sigmoid(given.field(), out);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]) {
        self.sample_rows(given, &[key], state, row, scratch);
    }

    fn sample_rows(&self, given: Given, keys: &[Key], state: &mut State, first: usize, _: &mut [f32]) {
        given.isa.sample_bits(given.field(), keys, state.bits_mut().rows_mut(first, keys.len()));
    }
}
