//! A mixture of independent components, which is an RBM with one categorical hidden unit.

mod em;

use super::{
    Defaults, Family, Fitting, Model, ModelFamily, Parameters, Recipe, Request, Stage, StageKind, StagePlan,
    TrainOptions,
};
use crate::backend::{Chains, Engine};
use crate::base::{pick, require};
use crate::estimate::{Density, EvaluateOptions, Marginal};
use crate::infer::{
    Conditions, Drawn, InferOptions, SampleChains, SampleOptions, Sampling, hidden_layer_means, sample_machine,
};
use crate::learn::LearnerStart;
use crate::machine::{Side, Undirected};
use crate::rows::Rows;
use crate::units::{Layer, Units};
use crate::{Result, Run};
use em::ExpectationMaximisation;
use harmonium_kernels::{Isa, Matrix};

#[derive(Clone, Debug, PartialEq)]
pub struct Mixture(pub Undirected);

pub(super) const RECIPE: Recipe = Recipe {
    fitting: Fitting::ExpectationMaximisation,
    takes: &[],
    is_centred: false,
    runs_on_gpu: false,
    plan,
    untrained: |plan, inputs, _| {
        let components = Layer::neutral(Units::Categorical(plan.hidden[0] as u16), 1);
        Ok(Model::of_machine(inputs.base.machine.clone().stacked(components), &inputs.base))
    },
    ..super::rbm::RECIPE
};

fn plan(request: &Request) -> Result<Vec<StagePlan>> {
    let is_discrete = request.views[0].rows.parts.iter().all(|part| part.units.choices().is_some());
    require!(is_discrete, Unsuitable, "a mixture needs binary or categorical columns; use --model rbm");
    let task = request.task();
    let hidden =
        request.options.hidden.clone().unwrap_or(vec![task.affordable((task.rows as usize / 100).clamp(2, 100))]);
    require!(hidden[0] <= 65_535, Options, "a mixture can have at most 65535 components");
    let task = task.with_hidden(hidden);
    let options =
        &TrainOptions { epochs: request.options.epochs.or(Some(30)), no_centring: true, ..request.options.clone() };
    Ok(vec![task.plan(StageKind::Flat, options, Defaults { chains: 0, ..task.machine_defaults(options) })?])
}

/// The log weight of each component, with the visible units summed out.
fn component_log_weights(engine: &Engine) -> Vec<f64> {
    let machine = engine.machine();
    let mut log_weights = vec![0.0; machine.layers[machine.visible].size()];
    let mut chains = Chains::new(machine, 0, log_weights.len());
    (0..chains.len()).for_each(|component| chains.states[machine.visible].bits_mut().set(component, component, true));
    chains.add_log_f(engine, machine.level(), Side::Hidden, 1.0, &mut log_weights);
    log_weights
}

impl ModelFamily for Mixture {
    fn family(&self) -> Family {
        Family::Mixture
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, _: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(Box::new(ExpectationMaximisation::new(&self.0, start)?))
    }

    /// A mixture needs no chain, unless some cells or the lengths of documents change its components' shares.
    fn draw(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        let is_free = conditions.fixed.or(conditions.from).is_none() && !self.0.machine.has_counts();
        if !is_free || options.sampler.is_some_and(|sampler| sampler != Sampling::Anneal) {
            return sample_machine(&self.0, count, conditions, options, run);
        }
        let samples = SampleChains::new(&self.0, conditions, options, run)?;
        let SampleChains { ref engine, key, .. } = samples;
        let log_weights = component_log_weights(engine);
        let draw = |chains: &mut Chains| {
            for (row, chain) in chains.numbers().enumerate() {
                let component = pick(&log_weights, key.named("component").with(chain as u64));
                chains.states[engine.machine.visible].bits_mut().set(row, component, true);
            }
            chains.moved();
            chains.sample(engine, engine.machine.level(), Side::Visible, key);
        };
        samples.at_once(count, draw)
    }

    /// Annealing would cost more than the sum, however many rows have missing cells.
    fn density(&self, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        let mut density = Marginal::new(&self.0, options, isa)?;
        density.is_always_summed = true;
        Ok(Box::new(density))
    }

    fn means(&self, rows: &Rows, _: usize, options: &InferOptions, run: Run) -> Result<Matrix> {
        hidden_layer_means(&self.0, rows, options, run)
    }
}
