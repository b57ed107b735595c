//! The fully visible Boltzmann machine, or Potts model: one layer that is coupled to itself.

use super::{
    CHAIN_OPTIONS, Defaults, Family, MachineStage, Model, ModelFamily, Parameters, Recipe, Request, Stage, StageKind,
    StagePlan,
};
use crate::Result;
use crate::base::require;
use crate::learn::{Learner, LearnerStart, Objective, Sampler};
use crate::machine::{Machine, Undirected};

#[derive(Clone, Debug, PartialEq)]
pub struct FullyVisible(pub Undirected);

pub(super) const RECIPE: Recipe = Recipe {
    layers: 0..=0,
    takes: &[CHAIN_OPTIONS, &["l1b", "objective"]],
    runs_on_gpu: false,
    plan,
    untrained: |_, inputs, _| {
        Ok(Model::of_machine(Machine::fully_visible(inputs.base.layers[0].clone()), &inputs.base))
    },
    ..super::rbm::RECIPE
};

fn plan(request: &Request) -> Result<Vec<StagePlan>> {
    let options = request.options;
    require!(
        matches!(&request.views[0].rows.parts[..], [part] if part.units.choices().is_some()),
        Unsuitable,
        "a fully visible model needs columns that are all binary, or all categorical with equally many values; use --model rbm"
    );
    let is_pseudo = options.objective == Some(Objective::Pseudo);
    let is_tempered = options.sampler.is_some_and(Sampler::is_tempered);
    require!(!is_pseudo || !is_tempered, Options, "this kind of training draws no samples; leave out --sampler");
    let mut task = request.task();
    task.weights = (task.units as f64).powi(2);
    let usual = task.machine_defaults(options);
    let chains = if is_pseudo { 0 } else { usual.chains };
    Ok(vec![task.plan(
        StageKind::Flat,
        options,
        Defaults { chains, sweeps: 2, updates: task.updates(1.0, 4.0), ..usual },
    )?])
}

impl ModelFamily for FullyVisible {
    fn family(&self) -> Family {
        Family::Visible
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, _: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(Box::new(MachineStage(Learner::new(&self.0, start, false)?)))
    }

    /// Each pair of units in different columns has one weight.
    fn own_parameter_count(&self) -> usize {
        let layer = &self.0.machine.layers[0];
        layer.size() * (layer.size() - layer.units.per_column()) / 2 + layer.size()
    }
}
