//! Gibbs sampling of a layer that is coupled to itself, whose sites must be drawn one at a time.

use crate::backend::{Chains, Engine};
use crate::machine::Levels;
use crate::units::Units;
use harmonium_kernels::Key;

impl Chains {
    /// Draws each free site in turn, keeping the inputs in step. A coin picks the direction, which makes the sweep its
    /// own reverse, as RAISE requires.
    pub(crate) fn sweep_sites(&mut self, engine: &Engine, levels: Levels, key: Key) {
        let layer = &engine.machine.layers[0];
        let weights = &engine.machine.couplings[0].weights;
        let sites = layer.columns;
        let categorical = matches!(layer.units, Units::Categorical(_));
        let bits = self.states[0].bits_mut();
        let mut odds = Vec::new();
        for row in 0..self.lengths.len() {
            let level = levels.of(row);
            let key = key.with((self.first + row) as u64);
            let bias = level.layers[0].bias();
            let input = self.inputs[0].row_mut(row);
            let evidence = self.evidence[0].as_ref().map(|all| all.row(row));
            let backwards = key.uniform() < 0.5;
            for site in (0..sites).map(|k| if backwards { sites - 1 - k } else { k }) {
                if self.clamps[0].as_ref().is_some_and(|clamp| clamp.held.get(row, site)) {
                    continue;
                }
                let field = |unit: usize| bias[unit] + level.beta * input[unit] + evidence.map_or(0.0, |e| e[unit]);
                let uniform = key.with(site as u64).uniform();
                // The unit that is on at this site. A binary site may have none.
                let new = if categorical {
                    let peak = layer.units_of(site).map(field).fold(f32::MIN, f32::max);
                    odds.clear();
                    odds.extend(layer.units_of(site).scan(0.0, |sum, unit| {
                        *sum += f64::from((field(unit) - peak).exp());
                        Some(*sum)
                    }));
                    Some(odds.partition_point(|&sum| sum < uniform * odds[odds.len() - 1]) * sites + site)
                } else {
                    (uniform * (1.0 + f64::from((-field(site)).exp())) < 1.0).then_some(site)
                };
                let old = layer.units_of(site).find(|&unit| bits.get(row, unit));
                for (unit, sign) in [(old, -1.0), (new, 1.0)].into_iter().filter(|_| old != new) {
                    let Some(unit) = unit else { continue };
                    bits.set(row, unit, sign > 0.0);
                    engine.isa.vectorise(
                        #[inline(always)]
                        || input.iter_mut().zip(weights.row(unit)).for_each(|(input, weight)| *input += sign * weight),
                    );
                }
            }
        }
    }
}
