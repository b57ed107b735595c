//! Categorical (Potts) units: each site takes one colour, by a softmax. Unit `colour * sites + site` is on if it does.

use super::{ColumnSums, Given, Layer, Moments, Packing, Position, State, Unit};
use harmonium_kernels::{Key, TILE};
use itertools::izip;

pub struct Categorical;

impl Unit for Categorical {
    fn name(&self) -> &'static str {
        "categorical"
    }

    fn packing(&self) -> Packing {
        Packing::Bits
    }

    fn may_stand_at(&self, position: &Position) -> bool {
        position.is_visible || position.is_last && position.columns == 1
    }

    fn fit(&self, layer: &mut Layer, sums: &ColumnSums) {
        let colours = layer.units.per_column() as f64;
        for (site, observed) in sums.observed.iter().enumerate() {
            let mut counts = Vec::from_iter(layer.units_of(site).map(|unit| sums.values[unit]));
            counts[0] = (observed - counts.iter().sum::<f64>()).max(0.0);
            let logs = Vec::from_iter(counts.iter().map(|count| (count + 2.0 / colours).ln()));
            let centre = logs.iter().sum::<f64>() / colours;
            layer.units_of(site).zip(logs).for_each(|(unit, log)| layer.bias_mut()[unit] = (log - centre) as f32);
        }
    }

    fn guess(&self, layer: &Layer, moments: &Moments, site: usize, _: bool) -> (f64, f64) {
        let chances = layer.units_of(site).map(|unit| moments.means[unit]).enumerate();
        let (colour, chance) = chances.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        (colour as f64, (1.0 - chance).max(0.0))
    }

    fn refuses(&self, value: f64) -> Option<&'static str> {
        (value != 1.0).then_some("1, for one component")
    }

    fn cumulant(&self, given: Given, scratch: &mut [f32]) -> f64 {
        match given.layer.columns {
            // A single site, such as a mixture's component, is vectorised over its categories and not over sites.
            1 => given.isa.softmax(given.field(), scratch),
            sites => given.isa.site_softmax(given.field(), sites, None),
        }
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        match given.layer.columns {
            1 => given.isa.softmax(given.field(), out),
            sites => given.isa.site_softmax(given.field(), sites, Some(out)),
        };
        out[given.layer.size()..].fill(0.0);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]) {
        self.sample_rows(given, &[key], state, row, scratch);
    }

    fn sample_rows(&self, given: Given, keys: &[Key], state: &mut State, first: usize, scratch: &mut [f32]) {
        let bits = state.bits_mut().rows_mut(first, keys.len());
        if given.layer.columns > 1 {
            return given.isa.sample_sites(given.field(), given.layer.columns, keys, bits);
        }
        bits.fill(0);
        let length = given.layer.bias().len();
        for (input, key, bits) in izip!(given.input.chunks(length), keys, bits.chunks_mut(length / TILE)) {
            given.isa.softmax(Given { input, ..given }.field(), scratch);
            let mut left = 0.999_999 * f64::from(key.draw(0)) / f64::from(Key::RANGE);
            let last = given.layer.size() - 1;
            let is_reached = |chance: &f32| {
                left -= f64::from(*chance);
                left <= 0.0
            };
            let category = scratch[..last].iter().position(is_reached).unwrap_or(last);
            bits[category / TILE] = 1 << (category % TILE);
        }
    }
}
