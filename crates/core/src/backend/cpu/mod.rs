//! The back end for the CPU, on which one thread moves each block of chains.

mod clamped;
mod inputs;
mod lateral;

use super::{AnnealedSweeps, Backend, Chains, Clamp, ClampedSweeps, Device, Engine};
use crate::machine::{Level, Levels, Machine, Side};
use crate::units::Given;
use harmonium_kernels::{Key, padded};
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
        let Engine { isa, machine, .. } = engine;
        chains.receive(engine, if machine.is_lateral() { Side::Visible } else { kept.other() });
        let mut scratch = std::mem::take(&mut chains.scratch);
        for (row, total) in totals.iter_mut().enumerate() {
            let level = levels.of(row);
            let mut log_f: f64 =
                machine.side(kept).map(|i| level.layers[i].potential(*isa, &chains.states[i], row)).sum();
            for index in machine.side(kept.other()) {
                let given = chains.given(engine, level, index, row);
                log_f += given.layer.units.unit().cumulant(given, &mut scratch.all_mut()[..padded(given.layer.size())]);
            }
            if machine.is_lateral() {
                log_f += 0.5 * f64::from(level.beta) * chains.states[0].dot(*isa, row, chains.inputs[0].row(row));
            } else if kept == Side::Hidden {
                let dot = |bias: &[f32]| chains.states[machine.visible].dot(*isa, row, bias);
                log_f +=
                    f64::from(level.beta) * machine.potential_of_repeats(machine.visible, chains.lengths[row], dot);
            }
            *total += sign * log_f;
        }
        chains.scratch = scratch;
    }

    fn anneal(&self, engine: &Engine, chains: &mut Chains, sweeps: &AnnealedSweeps, log_weights: &mut [f64]) {
        let AnnealedSweeps { path, betas, kept, key, .. } = *sweeps;
        let mut layers = path.start.clone();
        for step in sweeps.steps.clone() {
            let level = path.at(engine.isa, betas(step) as f32, &mut layers);
            self.weigh(engine, chains, level.into(), kept, 1.0, log_weights);
            for side in [kept.other(), kept] {
                chains.sample(engine, level, side, key.with(step as u64));
            }
            self.weigh(engine, chains, level.into(), kept, -1.0, log_weights);
        }
    }

    fn take_inputs(&self, _: &Engine, _: &mut Chains) {}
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
