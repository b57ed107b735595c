//! The back end for the CPU, on which one thread moves each block of chains.

mod clamped;
mod inputs;
mod lateral;

use super::{Backend, Chains, Clamp, ClampedSweeps, Device, Engine};
use crate::machine::{Level, Levels, Machine, Side};
use crate::units::Given;
use harmonium_kernels::{Key, padded};
use itertools::izip;
use std::ops::Range;

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn device(&self) -> Device {
        Device::default()
    }

    fn read(&self, _: &mut Machine) {}

    fn sample(&self, engine: &Engine, chains: &mut Chains, levels: Levels, side: Side, key: Key) {
        chains.receive(engine, side);
        if engine.machine.is_lateral() {
            chains.sweep_sites(engine, levels, key);
            return chains.moved();
        }
        let mut with_evidence = Vec::new();
        for index in engine.machine.side(side).filter(|layer| !chains.settled.contains(layer)) {
            let layer = &engine.machine.layers[index];
            let key = key.with(index as u64);
            let keys = Vec::from_iter((0..chains.len()).map(|row| key.with(chains.stream(row))));
            let width = padded(layer.size());
            // Rows that differ only in their inputs are drawn together.
            let are_alike =
                levels.common().is_some() && chains.evidence[index].is_none() && !engine.machine.has_counts();
            let count = if are_alike { keys.len().max(1) } else { 1 };
            for (row, keys) in (0..).step_by(count).zip(keys.chunks(count)) {
                let Level { beta, layers } = levels.of(row);
                let input = &chains.inputs[index].all()[row * width..][..count * width];
                let mut given =
                    Given { isa: engine.isa, layer: &layers[index], beta, input, length: chains.lengths[row] };
                if let Some(evidence) = &chains.evidence[index] {
                    given = given.with_evidence(evidence.row(row), &mut with_evidence);
                }
                let scratch = &mut chains.scratch.all_mut()[..width];
                layer.units.unit().sample_rows(given, keys, &mut chains.states[index], row, scratch);
            }
            if let Some(Clamp { held, values }) = &chains.clamps[index] {
                (0..keys.len()).for_each(|row| chains.states[index].copy_masked(row, values, row, held.row(row)));
            }
        }
        chains.receipts[side.other() as usize].current = false;
    }

    fn sweep_clamped(&self, engine: &Engine, chains: &mut Chains, sweeps: &ClampedSweeps) {
        chains.with_free_units(engine.machine(), |chains| sweeps.run(engine, chains));
    }

    fn weigh(&self, engine: &Engine, chains: &mut Chains, levels: Levels, kept: Side, sign: f64, totals: &mut [f64]) {
        chains.weigh(engine, levels, kept, sign, totals, |chains, layer, row, scratch| {
            let given = chains.given(engine, levels.of(row), layer, row);
            given.layer.units.unit().cumulant(given, scratch)
        });
    }

    fn weigh_change(&self, engine: &Engine, chains: &mut Chains, levels: [Level; 2], kept: Side, totals: &mut [f64]) {
        // All terms but the cumulants are linear in the level.
        let [from, to] = levels;
        let mut layers = to.layers.to_vec();
        izip!(&mut layers, from.layers).for_each(|(layer, from)| layer.parameters.add(-1.0, &from.parameters));
        let change = Level { beta: to.beta - from.beta, layers: &layers };
        chains.weigh(engine, change.into(), kept, 1.0, totals, |chains, index, row, scratch| {
            let given = chains.given(engine, from, index, row);
            let later = Given { layer: &to.layers[index], beta: to.beta, ..given };
            given.layer.units.unit().cumulant_change(given, later, scratch)
        });
    }

    fn take_inputs(&self, _: &Engine, _: &mut Chains) {}
}

impl Chains {
    /// [`Backend::weigh`], with the term of each layer that is summed out given by `cumulant`, from its number and a row.
    fn weigh(
        &mut self,
        engine: &Engine,
        levels: Levels,
        kept: Side,
        sign: f64,
        totals: &mut [f64],
        cumulant: impl Fn(&Chains, usize, usize, &mut [f32]) -> f64,
    ) {
        let Engine { isa, machine, .. } = engine;
        self.receive(engine, if machine.is_lateral() { Side::Visible } else { kept.other() });
        let mut scratch = std::mem::take(&mut self.scratch);
        let [kept_layers, summed_layers] = [kept, kept.other()].map(|side| Vec::from_iter(machine.side(side)));
        for (row, total) in totals.iter_mut().enumerate() {
            let level = levels.of(row);
            let mut log_f: f64 =
                kept_layers.iter().map(|&i| level.layers[i].potential(*isa, &self.states[i], row)).sum();
            for &index in &summed_layers {
                log_f += cumulant(self, index, row, &mut scratch.all_mut()[..level.layers[index].bias().len()]);
            }
            if machine.is_lateral() {
                log_f += 0.5 * f64::from(level.beta) * self.states[0].dot(*isa, row, self.inputs[0].row(row));
            } else if kept == Side::Hidden {
                let dot = |bias: &[f32]| self.states[machine.visible].dot(*isa, row, bias);
                log_f += f64::from(level.beta) * machine.potential_of_repeats(machine.visible, self.lengths[row], dot);
            }
            *total += sign * log_f;
        }
        self.scratch = scratch;
    }
}

/// The most chains in a block. A block makes one pass over the weights at each half sweep, so larger ones use the cache
/// better, until their own inputs crowd it.
pub(crate) fn largest_block(machine: &Machine) -> usize {
    ((1 << 22) / machine.size()).clamp(1, 256)
}

/// Splits chains into even blocks, the same number for each thread.
pub fn blocks(machine: &Machine, chains: Range<usize>) -> Vec<Chains> {
    let threads = rayon::current_num_threads();
    let count = chains.len().div_ceil(largest_block(machine)).next_multiple_of(threads).min(chains.len());
    let edge = |block: usize| chains.start + block * chains.len() / count;
    (0..count).map(|block| Chains::new(machine, edge(block), edge(block + 1) - edge(block))).collect()
}
