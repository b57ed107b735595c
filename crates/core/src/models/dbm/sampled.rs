//! Joint training in which each row's hidden units are a persistent chain of their own (Neal, 1992).
//!
//! Mean field has no covariance between the layers given a row, while the model's chains do. The difference acts as a weight
//! decay between hidden layers, which switches weak units off for good. Draws from the posterior have no such bias.

use super::Dbm;
use crate::Result;
use crate::learn::{Batch, Inputs, Learner, LearnerStart, Optimizer, Resumable, Settings, UpdateContext};
use crate::machine::Network;
use crate::models::{Model, Stage, StageKind, StagePlan};
use crate::rows::Rows;
use harmonium_kernels::Key;

/// Adam's first steps are all of full size, and would throw a trained layer far off. So its rate rises over so many updates, or
/// over this share of a shorter stage.
const WARM_UP: f64 = 1000.0;
const WARM_UP_SHARE: f64 = 0.1;

pub(super) struct SampledStage {
    learner: Learner,
    /// The sweeps of a row's chain, each time that the row comes up.
    sweeps: usize,
}

impl SampledStage {
    pub fn new(model: &Dbm, plan: &StagePlan, start: LearnerStart) -> Result<SampledStage> {
        let sweeps = if let StageKind::Joint { posterior_sweeps, .. } = plan.stage { posterior_sweeps } else { 1 };
        Ok(SampledStage { learner: model.learner(start, false)?, sweeps })
    }
}

impl Stage for SampledStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let warmth = ((context.update + 1) as f64 / WARM_UP).max(context.share / WARM_UP_SHARE).min(1.0);
        let pace = if context.settings.optimizer == Optimizer::Adam { warmth } else { 1.0 };
        let settings = &Settings { learning_rate: pace * context.settings.learning_rate, ..context.settings.clone() };
        let context = UpdateContext { settings, ..context };
        self.learner.update(
            Batch { sweeps: self.sweeps, ..Batch::of_rows(&inputs.rows, chosen) },
            context,
            &inputs.ceilings,
        )
    }

    fn model(&self) -> Model {
        let undirected = self.learner.model();
        let recognition = Network::under_means(&undirected.machine, &self.learner.means());
        Model::Dbm(Dbm { undirected, recognition: Some(recognition) })
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.learner]
    }

    fn learner(&self) -> Option<&Learner> {
        Some(&self.learner)
    }

    fn meet(&mut self, rows: &Rows, key: Key) {
        self.learner.meet(rows, key);
    }
}
