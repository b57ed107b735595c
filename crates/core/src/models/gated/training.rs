//! The training of a gated RBM, by contrastive divergence.

use super::{Gated, GatedRbm, H, Y};
use crate::dense::{Observed, collect_ranges};
use crate::estimate::{EvaluateOptions, Method};
use crate::learn::{Inputs, NetworkLearner, Optimizer, Resumable, Sampler, UpdateContext};
use crate::models::{
    BLOCK_ROWS, Design, Measure, Model, ModelFamily, Request, Stage, StagePlan, ThreeWayDefaults, Watched, check_whole,
    in_blocks,
};
use crate::rows::Rows;
use crate::{Result, Run};
use std::borrow::Cow;

/// The precision of the weights' normal prior.
const PRIOR_PRECISION: f64 = 5.0;

/// The annealing for each row of the learning curve.
const WATCHING_STEPS: usize = 100;

pub(crate) fn plan_gated(request: &Request) -> Result<Vec<StagePlan>> {
    let parts = &request.views[0].rows.parts;
    let columns = parts[parts.len() - 1].columns;
    let design = request.design(|sizes| {
        let factors = request.options.factors.unwrap_or((5 * columns / 2).clamp(32, 1000));
        let hidden = sizes.first().copied().unwrap_or(columns.clamp(16, 100));
        Ok(Design::Gated { hidden, factors: (factors > 0).then_some(factors), joint: request.options.joint })
    })?;
    let defaults = ThreeWayDefaults {
        batch: 128,
        updates: |weights, _| 2.5e9 / weights,
        copies: 6.0,
        optimizer: Optimizer::Adam,
        rate: if parts.iter().any(|part| part.units.is_real()) { 0.003 } else { 0.01 },
        // Without a prior, the weights grow until they have modes that a few sweeps from the data never reach.
        weight_decay: PRIOR_PRECISION / request.task().rows,
        samplers: &[Sampler::Cd],
        least_sigma: 0.5,
    };
    let mut stages = request.three_way_stage(design, defaults)?;
    // Contrastive divergence can lower the likelihood, so the stage is guarded by it.
    let StagePlan { settings, freedom, .. } = &mut stages[0];
    freedom.guarded = settings.monitor;
    freedom.slows_down = settings.monitor && request.options.learning_rate.is_none();
    Ok(stages)
}

pub(crate) struct GatedStage {
    pub model: GatedRbm,
    pub learner: NetworkLearner,
    pub measure: Measure,
}

impl Stage for GatedStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let is_joint = self.model.is_joint();
        let graph = &mut self.model.0.graph;
        let gated = Gated::new(graph, context.isa);
        let coefficients = inputs.coefficients(chosen, false);
        let gradients = in_blocks(chosen.len(), BLOCK_ROWS, 6 * graph.weight_count(), |own| {
            let pair = inputs.observe(&chosen[own.clone()], None).cells;
            let key = context.key_for("chains");
            gated.contrast(
                [&pair[0], &pair[1]],
                &coefficients[own.clone()],
                is_joint,
                context.settings.sweeps,
                key,
                own.start,
            )
        });
        self.learner.step(graph, gradients.as_flattened(), context.decay(), &inputs.ceilings, context)
    }

    fn model(&self) -> Model {
        Model::Gated(self.model.clone())
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.learner]
    }

    fn prepare<'a>(&self, rows: &'a Rows, _: Run) -> Result<Cow<'a, Rows>> {
        check_whole(rows).map(|()| Cow::Borrowed(rows))
    }

    /// A checkpoint of format 1 goes on with its curve of squared errors: those of y, as it is predicted from x and their
    /// transformation.
    fn scores(&self, watched: &Watched, run: Run) -> Option<Result<Vec<f64>>> {
        if self.measure == Measure::Likelihood {
            let options = EvaluateOptions {
                methods: vec![Method::Ais],
                steps: Some(WATCHING_STEPS),
                chains: Some(4),
                ..Default::default()
            };
            return Some(self.model.score(&watched.rows, &watched.offsets, &options, run).map(|found| found.scores));
        }
        let gated = Gated::new(&self.model.0.graph, run.isa);
        Some(collect_ranges(watched.rows.len(), run, "scoring", |range| {
            let pair = Observed::of_range(&watched.rows, range, run.isa).cells;
            let mut misses = gated.means(Y, [&gated.means(H, [&pair[0], &pair[1]]), &pair[0]]);
            misses.add(-1.0, &pair[1]);
            (0..misses.rows()).map(|row| run.isa.dot(misses.row(row), misses.row(row))).collect()
        }))
    }
}
