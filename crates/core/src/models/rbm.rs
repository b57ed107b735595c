//! The restricted Boltzmann machine: one hidden layer, coupled to each visible one.

use super::{
    Beliefs, CHAIN_OPTIONS, Code, Defaults, FEWEST_FREE, FactorStage, Family, Fitting, Layered, MachineStage, Model,
    ModelFamily, Parameters, Recipe, Request, Stack, Stage, StageKind, StagePlan, Task, TrainOptions, enlarge_steps,
    mean_field_beliefs, plan_factor_analysis, pseudo_start, seeded_width,
};
use crate::base::require;
use crate::infer::{InferOptions, hidden_layer_means};
use crate::learn::{HiddenIsing, Inputs, Learner, LearnerStart, Optimizer, Origin, Sampler};
use crate::machine::{BaseRates, Machine, Network, Undirected};
use crate::rows::Rows;
use crate::units::{HiddenUnits, Layer, Units};
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};

#[derive(Clone, Debug, PartialEq)]
pub struct Rbm(pub Undirected);

pub(super) const RECIPE: Recipe = Recipe {
    fitting: Fitting::Gradient,
    layers: 1..=1,
    takes: &[CHAIN_OPTIONS, &["hidden_units", "l1b", "sparsity"]],
    is_pairwise: true,
    is_centred: true,
    runs_on_gpu: true,
    given_part: None,
    plan,
    untrained: |plan, inputs, key| Ok(untrained_rbm(&inputs.base, plan, inputs.isa, key).into()),
};

/// The fewest updates in which the penalty can settle.
pub(super) const SHORTEST_TUNING: u64 = 1500;
/// The weights that each chain may visit in a whole run, which takes about a minute on two cores.
const CHAIN_WORK: f64 = 1.4e11;
/// The sweeps to which that work can reduce an update.
const FEWEST_SWEEPS: usize = 4;
/// The first bias of the hidden units above many Gaussian columns. Units that begin half on all learn the covariance, and
/// never leave it for the skew and the tails.
const GAUSSIAN_START: f32 = -2.0;
/// The same above binary pictures, where such units learn strokes and edges. Those classify better, at no cost in likelihood. A
/// bias of −4.5 leaves a third of the units idle on small pictures.
const PICTURE_START: f32 = -3.0;
/// The fewest hidden units that begin so.
pub(super) const FEWEST_SPARSE: usize = 200;

fn plan(request: &Request) -> Result<Vec<StagePlan>> {
    if let Some(plan) = plan_factor_analysis(request)? {
        return Ok(vec![plan]);
    }
    let options = &if request.whitened_pictures { for_patches(request.options) } else { request.options.clone() };
    let real_hidden = options.hidden_units.is_some_and(|units| Units::from(units).is_real());
    require!(
        options.sparsity.is_none() || !real_hidden,
        Options,
        "--sparsity needs binary or spin hidden units; try --l1b"
    );
    let task = Task { real_hidden, ..request.task() };
    let is_binary = options.hidden_units.is_none_or(|units| units == HiddenUnits::Binary);
    // A rough fit is enough to rank the pairs.
    let rough = TrainOptions { tolerance: Some(0.01), ..TrainOptions::default() };
    let start = if task.is_alignment && is_binary { pseudo_start(request, rough)? } else { None };
    let width = if start.is_some() { task.affordable(seeded_width(task.columns)) } else { task.usual_width() };
    let task = task.with_hidden(options.hidden.clone().unwrap_or(vec![width]));
    let mut plan = plan_rbm(request, &task, options)?;
    if options.sweeps.is_none() && plan.settings.sampler == Sampler::Grouped {
        // A long run on many rows changes its model slowly, so its chains keep up with fewer sweeps.
        let affordable = CHAIN_WORK / task.weights / task.updates(1.0, task.cost()) as f64;
        plan.settings.sweeps = plan.settings.sweeps.min((affordable as usize).max(FEWEST_SWEEPS));
    }
    enlarge_steps(request, &task, &mut plan);
    Ok(start.filter(|_| task.hidden[0] > FEWEST_FREE).into_iter().chain([plan]).collect())
}

/// The stage that trains an RBM of the task's size for its likelihood.
pub(crate) fn plan_rbm(request: &Request, task: &Task, options: &TrainOptions) -> Result<StagePlan> {
    // Topics can be read only if each document has few.
    let sparsity = (task.counts && !task.real_hidden && task.hidden[0] >= 30).then_some(0.1);
    let usual = Defaults { sparsity, ..usual_defaults(task, options) };

    let plain = task.plan(StageKind::Flat, options, usual)?;
    let with_l1b = Defaults { sparsity, ..defaults_with_l1b(task, options) };
    let mut plan = task.plan(StageKind::Flat, options, with_l1b)?;
    let is_open = options.l1b.is_none() && options.weight_decay.is_none() && options.schedule.is_none();
    // The likelihood of documents is too slow to estimate during training, since each length has its own Z. Of several inputs, the
    // richest has nearly all the likelihood, and the penalty that suits it leaves the others too little.
    let can_try =
        request.can_compare && plain.freedom.guarded && !task.counts && request.views[0].modalities.is_empty();
    if let Some(l1b) = request.init_l1b().filter(|_| options.l1b.is_none()) {
        plan.settings.l1b = l1b;
    } else if is_open && can_try && plan.settings.updates(task.count) >= SHORTEST_TUNING {
        plan.freedom.tunes_penalty = true;
        plan.freedom.sgd_rate = (options.leaves_optimiser_open() && plain.settings.optimizer == Optimizer::Sgd)
            .then_some(plain.settings.learning_rate);
    } else {
        plan = plain;
    }
    plan.settings.sparsity_fades = sparsity.is_some() && options.sparsity.is_none() && options.sparsity_cost.is_none();
    if task.counts && !task.real_hidden && request.views[0].modalities.is_empty() {
        // A word's gradient is of the order of its share of the text. The usual ε would all but stop the rarer words.
        plan.settings.adam_epsilon = plan.settings.adam_epsilon.min(0.02 / task.units as f64);
    }
    // Units that are off learn slowly at first, which a short or slow run could not make up for.
    let is_usual_run = options.epochs.is_none() && options.learning_rate.is_none() && request.is_whole;
    let is_binary = task.is_binary() && plan.hidden_units == HiddenUnits::Binary;
    plan.starts_sparse = request.are_pictures && is_binary && is_usual_run && task.hidden[0] >= FEWEST_SPARSE;
    Ok(plan)
}

/// What a weight costs. Ising sweeps make an update dearer, and with whitened steps fewer updates are needed.
fn cost(task: &Task, options: &TrainOptions) -> f64 {
    let is_grouped = options.sampler.is_none_or(|sampler| sampler == Sampler::Grouped);
    let is_wide = task.gaussian && task.columns >= HiddenIsing::FEWEST_COLUMNS;
    if is_grouped && is_wide && !task.real_hidden { 6.0 + 5000.0 / task.columns as f64 } else { task.cost() }
}

fn usual_defaults(task: &Task, options: &TrainOptions) -> Defaults {
    Defaults { updates: task.updates(1.0, cost(task, options)), ..task.machine_defaults(options) }
}

/// The defaults beside an L1b penalty, under which long training does no harm.
fn defaults_with_l1b(task: &Task, options: &TrainOptions) -> Defaults {
    let usual = usual_defaults(task, options);
    // The run is longer only where that is cheap.
    let least = if task.is_alignment { SHORTEST_TUNING as usize } else { 0 };
    let updates = task.updates(1.5, 2.0 * cost(task, options)).max(usual.updates).max(least);
    // The decay keeps the weights of hidden units that are hardly used from wandering. In an alignment it must also hold those of
    // the many rare letters, which an L1b penalty lets grow.
    let precision = if task.is_alignment { 2.0 } else { 0.05 };
    Defaults {
        optimizer: Optimizer::Adam,
        adam_rate: usual.adam_rate.min(0.005),
        weight_decay: precision / task.rows,
        updates,
        ..usual
    }
}

/// The options for whitened pictures, which are chosen for their filters and not by likelihood. With little visible
/// noise, the hidden units would share out the variance among filters like noise. With much, only heavy tails are left to
/// them, which lie along edges.
fn for_patches(options: &TrainOptions) -> TrainOptions {
    let mut options = options.clone();
    options.least_sigma.get_or_insert(0.9);
    if options.hidden_units.is_none() && options.sparsity.is_none() {
        options.hidden_units = Some(HiddenUnits::Relu);
        if *options.sampler.get_or_insert(Sampler::Cd) == Sampler::Cd {
            options.sweeps.get_or_insert(1);
        }
    }
    options
}

/// An RBM with the plan's top hidden layer, which has the base rates' frequencies.
pub(crate) fn untrained_rbm(base: &BaseRates, plan: &StagePlan, isa: Isa, key: Key) -> Undirected {
    let units = if plan.code == Some(Code::Real) { Units::Gaussian } else { plan.hidden_units.into() };
    let hidden = Layer::neutral(units, plan.hidden[plan.hidden.len() - 1]);
    let mut machine = Machine::rbm(base.layers.clone(), hidden);
    let is_wide_gaussian = plan.settings.sampler == Sampler::Grouped && HiddenIsing::suits(&machine);
    if let Some(bias) = plan.starts_sparse.then_some(PICTURE_START).or(is_wide_gaussian.then_some(GAUSSIAN_START)) {
        let hidden = &mut machine.layers[machine.visible];
        hidden.parameters = Matrix::from_fn(1, hidden.size(), |_, _| bias);
    }
    Undirected::new(machine.with_small_weights(isa, key), base.clone())
}

impl ModelFamily for Rbm {
    fn family(&self) -> Family {
        Family::Rbm
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        if plan.stage == StageKind::FactorAnalysis {
            return Ok(Box::new(FactorStage::new(&self.0, start)?));
        }
        let mut learner = Learner::new(&self.0, start, false)?;
        if start.origin != Origin::Untrained {
            let Inputs { rows, isa, .. } = start.inputs;
            let some = rows.select(&start.rows_for_centring());
            let options = InferOptions { sweeps: Some(2), chains: Some(1), seed: 0 };
            // A model with an infinite Z has no means, and training will soon confine it.
            if let Ok(means) = hidden_layer_means(&self.0, &some, &options, Run::unobserved(*isa)) {
                learner.centre_on(&[means]);
            }
        }
        Ok(Box::new(MachineStage(learner)))
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }

    fn means(&self, rows: &Rows, _: usize, options: &InferOptions, run: Run) -> Result<Matrix> {
        hidden_layer_means(&self.0, rows, options, run)
    }
}

impl Layered for Rbm {
    fn as_stack(&self, scales: [f32; 2]) -> Stack {
        let machine = &self.0.machine;
        let mut stack = Stack::with_scaled_top(machine.clone(), machine.clone(), scales);
        if machine.has_counts() {
            // A bias that counts for each word is part of the input, and was multiplied with it.
            stack.up.layers[machine.visible].parameters.scale(scales[0]);
        }
        stack
    }

    fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_> {
        mean_field_beliefs(&self.0, Network::bottom_up(&self.0.machine), sweeps, isa)
    }

    fn without_column(&self, part: usize, column: usize, isa: Isa) -> Model {
        self.0.without_column(part, column, isa).into()
    }
}
