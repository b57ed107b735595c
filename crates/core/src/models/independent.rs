//! Independent columns: the baseline, which is just the base rates.

use super::{
    Defaults, Family, Fitting, MachineStage, Model, ModelFamily, Parameters, Recipe, Stage, StageKind, StagePlan,
    TrainOptions,
};
use crate::Result;
use crate::learn::{Learner, LearnerStart};
use crate::machine::Undirected;

#[derive(Clone, Debug, PartialEq)]
pub struct Independent(pub Undirected);

pub(super) const RECIPE: Recipe = Recipe {
    fitting: Fitting::Counting,
    layers: 0..=0,
    takes: &[],
    is_centred: false,
    runs_on_gpu: false,
    plan: |request| {
        let task = request.task();
        let options = &TrainOptions { epochs: Some(0), ..request.options.clone() };
        Ok(vec![task.plan(StageKind::Flat, options, Defaults { chains: 0, ..task.machine_defaults(options) })?])
    },
    untrained: |_, inputs, _| Ok(Model::of_machine(inputs.base.machine.clone(), &inputs.base)),
    ..super::rbm::RECIPE
};

impl ModelFamily for Independent {
    fn family(&self) -> Family {
        Family::Independent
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
}
