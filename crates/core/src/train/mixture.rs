//! Expectation and maximisation for a mixture, which is an RBM with one categorical hidden unit.
//!
//! The positive phase gives the responsibilities. Their sums wait in the optimiser's memory until the epoch ends.

use super::phases::Phases;
use super::step::{Memory, whole_product};
use crate::Cluster;
use crate::backend::engine::Engine;
use crate::machine::Machine;
use crate::mcmc::chains::Chains;
use crate::rows::Rows;
use crate::units::Given;
use crate::units::layer::Layer;
use harmonium_kernels::{Key, Matrix};

/// Each component is drawn towards the base rates as if it held this many more rows.
const PRIOR_ROWS: f32 = 1.0;

pub fn empty_sums(machine: &Machine, memory: &mut Memory) {
    memory.history.couplings = machine
        .couplings
        .iter()
        .map(|coupling| Matrix::zeros(coupling.weights.rows(), coupling.weights.columns()))
        .collect();
    memory.history.layers[machine.visible] = Matrix::zeros(1, machine.layers[machine.visible].size());
}

/// Starts each component at a different row, softened.
pub fn initialise(engine: &mut Engine, rows: &Rows, training: &[usize], base: &[Layer], memory: &mut Memory, key: Key) {
    let (machine, order) = (engine.machine(), key.permutation(training.len()));
    let mut chains = Chains::new(machine, 0, machine.layers[machine.visible].size());
    chains.load(engine, rows, |component| (training[order[component % order.len()]], key.with(component as u64)));
    chains.clamp_observed(machine, rows, |component| training[order[component % order.len()]]);
    chains.sample(
        engine,
        crate::machine::path::Path::new(base, machine).first(),
        crate::machine::Side::Visible,
        key.named("gaps"),
    );
    for (sums, state) in memory.history.couplings.iter_mut().zip(chains.states()) {
        let mut rows = Matrix::zeros(sums.columns(), sums.rows());
        (0..chains.len()).for_each(|component| state.add_to(engine.isa, component, 0.5, rows.row_mut(component)));
        *sums = rows.transposed();
    }
    memory.history.layers[machine.visible].row_mut(0)[..chains.len()].fill(0.5);
    maximise(engine, memory);
}

/// Adds all ranks' batches, of which this one's rows weigh `weight` in all.
pub fn accumulate(engine: &Engine, phases: &Phases, memory: &mut Memory, (cluster, weight): (&Cluster, f32)) {
    let machine = engine.machine();
    let products = (0..machine.visible).map(|index| whole_product(phases, engine, index));
    let mut batches = Vec::from_iter(products.chain(phases.positive.total(machine.visible)));
    batches.iter_mut().for_each(|batch| batch.scale(weight));
    cluster.sum(&mut batches, 1.0);
    let sums = memory.history.couplings.iter_mut().chain([&mut memory.history.layers[machine.visible]]);
    sums.zip(&batches).for_each(|(sums, batch)| sums.add(1.0, batch));
}

/// Sets each component to the smoothed frequencies of its rows, and empties the sums.
pub fn maximise(engine: &mut Engine, memory: &mut Memory) {
    let (isa, mut machine) = (engine.isa, engine.machine().clone());
    let counts = memory.history.layers[machine.visible].row(0);
    let total: f32 = counts.iter().sum();
    for (component, &count) in counts[..machine.layers[machine.visible].size()].iter().enumerate() {
        let mut log_share = f64::from((count + 0.01) / total).ln();
        for (index, (layer, coupling)) in machine.layers.iter().zip(&mut machine.couplings).enumerate() {
            let mut input = vec![0.0; layer.bias().len()];
            for (unit, base) in memory.means[index].all()[..layer.size()].iter().enumerate() {
                let on = memory.history.couplings[index].row(unit)[component].min(count);
                let off = if layer.units.choices() == Some(layer.units.per_column()) {
                    count + PRIOR_ROWS
                } else {
                    count - on + PRIOR_ROWS * (1.0 - base)
                };
                input[unit] = ((on + PRIOR_ROWS * base) / off).ln() - layer.bias()[unit];
                coupling.weights.row_mut(unit)[component] = input[unit];
            }
            let given = Given { isa, layer, beta: 1.0, input: &input, length: 1.0 };
            log_share -= layer.units.unit().cumulant(given, &mut vec![0.0; input.len()]);
        }
        machine.layers[machine.visible].bias_mut()[component] = log_share as f32;
    }
    empty_sums(&machine, memory);
    *engine = Engine::new(machine, isa);
}
