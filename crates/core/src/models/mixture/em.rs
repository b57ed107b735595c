//! Expectation and maximisation (Dempster, Laird and Rubin, 1977).
//!
//! The positive phase gives the responsibilities. Their sums wait in the optimiser's memory until the epoch ends.

use crate::backend::{Chains, Engine};
use crate::learn::{
    Batch, Inputs, Learner, LearnerStart, Memory, Origin, Phases, Resumable, UpdateContext, whole_product,
};
use crate::machine::{BaseRates, Machine, Path, Side, Undirected};
use crate::models::{Model, Stage};
use crate::rows::Rows;
use crate::units::Given;
use crate::{Cluster, Result};
use harmonium_kernels::{Key, Matrix};

/// Each component is drawn towards the base rates as if it held this many more rows.
const PRIOR_ROWS: f32 = 1.0;

pub(crate) struct ExpectationMaximisation(Learner);

impl ExpectationMaximisation {
    pub fn new(model: &Undirected, start: LearnerStart) -> Result<ExpectationMaximisation> {
        let mut learner = Learner::new(model, start, false)?;
        empty_sums(&model.machine, &mut learner.memory);
        if start.origin == Origin::Untrained {
            let Inputs { rows, training, .. } = start.inputs;
            initialise(&mut learner.engine, rows, training, &model.base, &mut learner.memory, start.key.named("start"));
        }
        Ok(ExpectationMaximisation(learner))
    }
}

impl Stage for ExpectationMaximisation {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        self.0.run_phases(Batch::of_rows(&inputs.rows, chosen), context);
        let Learner { engine, phases, memory, .. } = &mut self.0;
        let weight = chosen.iter().filter(|_| context.weight > 0.0).map(|&row| inputs.rows.weight(row)).sum();
        accumulate(engine, phases, memory, context.cluster, weight);
        if context.ends_epoch {
            maximise(engine, memory);
        }
        true
    }

    fn model(&self) -> Model {
        self.0.model().into()
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.0]
    }

    fn learner(&self) -> Option<&Learner> {
        Some(&self.0)
    }

    fn meet(&mut self, rows: &Rows, key: Key) {
        self.0.meet(rows, key);
    }
}

fn empty_sums(machine: &Machine, memory: &mut Memory) {
    memory.history.couplings = machine
        .couplings
        .iter()
        .map(|coupling| Matrix::zeros(coupling.weights.rows(), coupling.weights.columns()))
        .collect();
    memory.history.layers[machine.visible] = Matrix::zeros(1, machine.layers[machine.visible].size());
}

/// Starts each component at a different row, softened.
fn initialise(engine: &mut Engine, rows: &Rows, training: &[usize], base: &BaseRates, memory: &mut Memory, key: Key) {
    let machine = engine.machine();
    let order = key.permutation(training.len());
    let mut chains = Chains::new(machine, 0, machine.layers[machine.visible].size());
    chains.load(engine, rows, |component| (training[order[component % order.len()]], key.with(component as u64)));
    chains.clamp_observed(machine, rows, |component| training[order[component % order.len()]]);
    chains.sample(engine, Path::new(&base.layers, machine).first(), Side::Visible, key.named("gaps"));
    for (sums, state) in memory.history.couplings.iter_mut().zip(chains.states()) {
        let mut rows = Matrix::zeros(sums.columns(), sums.rows());
        (0..chains.len()).for_each(|component| state.add_to(engine.isa, component, 0.5, rows.row_mut(component)));
        *sums = rows.transposed();
    }
    memory.history.layers[machine.visible].row_mut(0)[..chains.len()].fill(0.5);
    maximise(engine, memory);
}

/// Adds all ranks' batches, of which this one's rows weigh `weight` in all.
fn accumulate(engine: &Engine, phases: &Phases, memory: &mut Memory, cluster: &Cluster, weight: f32) {
    let machine = engine.machine();
    let products = (0..machine.visible).map(|index| whole_product(phases, engine, index));
    let mut batches = Vec::from_iter(products.chain(phases.positive.total(engine.isa, machine.visible)));
    batches.iter_mut().for_each(|batch| batch.scale(weight));
    cluster.sum(&mut batches, 1.0);
    let sums = memory.history.couplings.iter_mut().chain([&mut memory.history.layers[machine.visible]]);
    sums.zip(&batches).for_each(|(sums, batch)| sums.add(1.0, batch));
}

/// Sets each component to the smoothed frequencies of its rows, and empties the sums.
fn maximise(engine: &mut Engine, memory: &mut Memory) {
    let isa = engine.isa;
    let mut machine = engine.machine().clone();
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
    *engine = Engine::for_training(machine, isa);
}
