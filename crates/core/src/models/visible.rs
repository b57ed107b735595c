//! The fully visible Boltzmann machine, or Potts model: one layer that is coupled to itself.

use super::{
    CHAIN_OPTIONS, Defaults, Family, Freedom, MachineStage, Model, ModelFamily, Parameters, Recipe, Request, Stage,
    StageKind, StagePlan, TrainOptions, Watched,
};
use crate::backend::Engine;
use crate::base::{check_memory, require};
use crate::estimate::pseudo::log_pseudo_likelihood;
use crate::learn::{Inputs, Learner, LearnerStart, Objective, PseudoFit, Resumable, Sampler, Settings, UpdateContext};
use crate::machine::{BaseRates, Machine, Undirected};
use crate::{Result, Run};
use harmonium_kernels::Key;

#[derive(Clone, Debug, PartialEq)]
pub struct FullyVisible(pub Undirected);

pub(super) const RECIPE: Recipe = Recipe {
    layers: 0..=0,
    takes: &[CHAIN_OPTIONS, &["l1b", "objective", "l1", "edges", "field_decay", "tolerance"]],
    runs_on_gpu: false,
    plan,
    untrained: |_, inputs, _| {
        Ok(Model::of_machine(Machine::fully_visible(inputs.base.layers[0].clone()), &inputs.base))
    },
    ..super::rbm::RECIPE
};

/// The iterations of L-BFGS at the most: where it gives the model, and where it gives only a start.
const MOST_ITERATIONS: [usize; 2] = [2000, 200];
/// The pseudo-likelihood needs whole rows. This share of missing cells does it no harm.
const FEW_MISSING: f64 = 0.01;
/// The floats that L-BFGS holds for each weight, with a checkpoint being written.
const FLOATS_PER_WEIGHT: f64 = 16.0;

/// The stage that fits the pseudo-likelihood by L-BFGS, if the rows allow it.
fn pseudo_plan(request: &Request, options: &TrainOptions) -> Result<Option<StagePlan>> {
    let task = request.task();
    let Inputs { rows, edges, .. } = &request.views[0];
    let floats = FLOATS_PER_WEIGHT * (task.units as f64).powi(2);
    let is_whole = request.is_whole && rows.missing_cells() as f64 <= FEW_MISSING * (rows.len() * task.columns) as f64;
    if !is_whole || check_memory(floats, "", "").is_err() {
        return Ok(None);
    }
    let colours = task.units / task.columns;
    let neighbours =
        edges.as_ref().map_or(task.columns as f64 - 1.0, |edges| 2.0 * edges.len() as f64 / task.columns as f64);
    // This grows with the couplings that meet in one field, as in Hopf and others (2017). Binary sites only begin with it.
    let precision = if colours > 1 { 0.015 * (colours - 1) as f64 * neighbours } else { 0.0 }.max(0.25);
    let defaults = Defaults { chains: 0, weight_decay: precision / task.rows, ..task.machine_defaults(options) };
    let plan = task.plan(StageKind::Pseudo, options, defaults)?;
    let settings = Settings {
        objective: Objective::Pseudo,
        batch: task.count,
        epochs: options.epochs.unwrap_or(MOST_ITERATIONS[0]),
        field_decay: options.field_decay.unwrap_or(0.01 / task.rows),
        tolerance: options.tolerance.unwrap_or(if colours > 1 { 1e-3 } else { 1e-4 }),
        learns_decay: colours == 1 && options.weight_decay.is_none() && plan.settings.l1 == 0.0,
        ..plan.settings
    };
    Ok(Some(StagePlan { settings, freedom: Freedom::default(), ..plan }))
}

/// That stage as the start of Boltzmann learning, with the options that concern it. A trajectory must start from no couplings.
pub(crate) fn pseudo_start(request: &Request, own: TrainOptions) -> Result<Option<StagePlan>> {
    let options = request.options;
    if request.init.is_some() || options.sampler == Some(Sampler::Trajectory) || options.epochs == Some(0) {
        return Ok(None);
    }
    pseudo_plan(
        request,
        &TrainOptions { epochs: Some(MOST_ITERATIONS[1]), no_monitor: true, seed: options.seed, ..own },
    )
}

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
    let takes_steps = ["batch", "learning_rate", "schedule", "optimizer", "momentum", "no_centring"];
    let takes_steps = options.given().iter().any(|name| takes_steps.contains(name)) || options.l1b > Some(0.0);
    if let Some(plan) = pseudo_plan(request, options)?.filter(|_| is_pseudo && !takes_steps) {
        return Ok(vec![plan]);
    }
    let TrainOptions { weight_decay, field_decay, tolerance, l1, .. } = *options;
    let own = TrainOptions { weight_decay, field_decay, tolerance, l1, ..TrainOptions::default() };
    let start = pseudo_start(request, own)?.filter(|_| !is_pseudo);
    require!(
        start.is_some() || l1.is_none_or(|l1| l1 == 0.0),
        Options,
        "--l1 prunes during L-BFGS, which needs all the rows in memory and few missing values. With --init or the options of \
         gradient steps, give the graph with --edges"
    );
    let mut task = request.task();
    task.weights = (task.units as f64).powi(2);
    let usual = task.machine_defaults(options);
    let chains = if is_pseudo { 0 } else { usual.chains };
    let learns_decay = start.as_ref().is_some_and(|start| start.settings.learns_decay);
    // A run of gaps grows by one site at a time, so with fewer sweeps a Potts model gets modes of long gaps that no chain has seen.
    let sweeps = if task.categorical { 5 } else { 2 };
    let mut defaults = Defaults { chains, sweeps, updates: task.updates(1.0, 4.0), ..usual };
    if start.is_some() {
        defaults.caution = if task.categorical { 0.7 } else { 0.2 };
        defaults.weight_decay *= if learns_decay { 0.0 } else { 1.0 };
    }
    let mut plan = task.plan(StageKind::Flat, options, defaults)?;
    plan.settings.learns_decay = learns_decay;
    Ok(start.into_iter().chain([plan]).collect())
}

struct PseudoStage {
    fit: PseudoFit,
    base: BaseRates,
}

impl Stage for PseudoStage {
    fn update(&mut self, _: &Inputs, _: &[usize], _: UpdateContext) -> bool {
        self.fit.iterate()
    }

    fn has_converged(&self) -> bool {
        self.fit.has_converged()
    }

    fn model(&self) -> Model {
        Model::of_machine(self.fit.machine(), &self.base)
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.fit]
    }

    fn scores(&self, watched: &Watched, run: Run) -> Option<Result<Vec<f64>>> {
        let engine = Engine::exact(self.fit.machine(), run.isa);
        Some(log_pseudo_likelihood(&engine, &watched.rows, Key::new(0), run.observer))
    }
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

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        if plan.is_convex() {
            return Ok(Box::new(PseudoStage {
                fit: PseudoFit::new(&self.0.machine, start),
                base: self.0.base.clone(),
            }));
        }
        Ok(Box::new(MachineStage(Learner::new(&self.0, start, false)?)))
    }

    /// Each pair of units in different columns has one weight.
    fn own_parameter_count(&self) -> usize {
        let layer = &self.0.machine.layers[0];
        layer.size() * (layer.size() - layer.units.per_column()) / 2 + layer.size()
    }
}
