//! Gibbs sampling of a layer that is coupled to itself, whose sites must be drawn one at a time.

use crate::backend::{Chains, Engine};
use crate::machine::{Level, Levels};
use crate::units::Units;
use harmonium_kernels::{Ising, Key};
use itertools::izip;

impl Chains {
    /// Draws each free site in turn, keeping the inputs in step. A coin picks the direction, which makes the sweep its
    /// own reverse, as RAISE requires.
    pub(crate) fn sweep_sites(&mut self, engine: &Engine, levels: Levels, key: Key) {
        let mut with_evidence = Vec::new();
        for row in 0..self.len() {
            let Level { beta, layers } = levels.of(row);
            let key = key.with(self.stream(row));
            let mut bias = layers[0].bias();
            if let Some(evidence) = &self.evidence[0] {
                with_evidence.clear();
                with_evidence.extend(izip!(bias, evidence.row(row)).map(|(bias, evidence)| bias + evidence));
                bias = &with_evidence;
            }
            if matches!(layers[0].units, Units::Categorical(_)) {
                self.sweep_categories(engine, row, bias, beta, key);
            } else {
                let held = self.clamps[0].as_ref().map(|clamp| clamp.held.row(row));
                let ising = Ising { bias, beta, weights: &engine.machine.couplings[0].weights, held };
                let bits = self.states[0].bits_mut().row_mut(row);
                engine.isa.sweep_ising(ising, key, bits, self.inputs[0].row_mut(row), self.scratch.all_mut());
            }
        }
    }

    fn sweep_categories(&mut self, engine: &Engine, row: usize, bias: &[f32], beta: f32, key: Key) {
        let layer = &engine.machine.layers[0];
        let weights = &engine.machine.couplings[0].weights;
        let sites = layer.columns;
        let bits = self.states[0].bits_mut();
        let input = self.inputs[0].row_mut(row);
        let mut odds = Vec::new();
        let backwards = key.uniform() < 0.5;
        for site in (0..sites).map(|k| if backwards { sites - 1 - k } else { k }) {
            if self.clamps[0].as_ref().is_some_and(|clamp| clamp.held.get(row, site)) {
                continue;
            }
            let field = |unit: usize| bias[unit] + beta * input[unit];
            let peak = layer.units_of(site).map(field).fold(f32::MIN, f32::max);
            odds.clear();
            odds.extend(layer.units_of(site).scan(0.0, |sum, unit| {
                *sum += f64::from((field(unit) - peak).exp());
                Some(*sum)
            }));
            let point = key.with(site as u64).uniform() * odds[odds.len() - 1];
            let new = Some(odds.partition_point(|&sum| sum < point) * sites + site);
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
