//! The stages of a deep Boltzmann machine, and how it is put together from the RBMs that come first.

use super::Dbm;
use crate::Result;
use crate::base::{choice, column_means, require};
use crate::dense::Pass;
use crate::learn::{CLAMPED_SWEEPS, Inputs, Optimizer, Sampler};
use crate::machine::{Machine, Network, Undirected};
use crate::models::rbm::FEWEST_SPARSE;
use crate::models::{Defaults, Layerwise, Model, Request, Stack, StageKind, StagePlan, Task, TrainOptions};
use harmonium_kernels::Key;

/// The sweeps of mean field, where that is the default.
const MEAN_FIELD: usize = 3;
/// A row of a stream is met only once, so its chain needs so many more sweeps.
const STREAM_SWEEPS: usize = 10;
/// With pathways, the share of the rows that must have every input for the posterior to be sampled, and the most updates then.
const MOSTLY_COMPLETE: f64 = 0.9;
const PATHWAY_UPDATES: usize = 4000;
/// A new layer's bias, and the spread of its weights times the root of the number of units below it.
const NEUTRAL_START: [f32; 2] = [0.0, 0.4];
/// The same over binary pictures, where units that begin as rare and distinct features end better. They first cost the machine some
/// nats, which it takes so many updates to win back.
const SPARSE_START: [f32; 2] = [-2.5, 2.0];
const SPARSE_UPDATES: u64 = 5000;
/// The rows that give the first layer's means.
const FOR_MEANS: usize = 1000;

choice! {
    /// How a deep Boltzmann machine's layers are first trained, each as an RBM.
    Pretraining {
        /// The first alone, for its likelihood. The others start small, so the machine begins near that RBM
        First,
        /// With doubled inputs, where a layer lacks a neighbour (Salakhutdinov and Hinton, 2009)
        Doubled,
        /// With tripled ones, which leaves more to the upper layers (Salakhutdinov and Hinton, 2012)
        Tripled,
        /// Not at all
        None,
    }
}

impl Pretraining {
    /// For a layer's RBM, its multipliers up and down, and that of its weights in the machine. The shares of a layer's input that
    /// the RBMs below and above it give, `weights / up` and `weights / down`, then add up to 1.
    fn multipliers(self, layer: usize, depth: usize) -> [f32; 3] {
        let top = layer + 1 == depth;
        match (self, layer) {
            (Pretraining::First | Pretraining::None, _) => [1.0; 3],
            (Pretraining::Doubled, _) => [if top { 1.0 } else { 2.0 }, if layer == 0 { 1.0 } else { 2.0 }, 1.0],
            (Pretraining::Tripled, 0) => [3.0, 1.0, 1.0],
            (Pretraining::Tripled, _) => [if top { 2.0 } else { 4.0 }, if layer == 1 { 3.0 } else { 4.0 }, 2.0],
        }
    }
}

pub(crate) fn plan_dbm(request: &Request) -> Result<Vec<StagePlan>> {
    let given = request.options;
    let task = request.deep_task(|task| vec![task.usual_width(); 2])?;
    let mean_field = given.mean_field.or((!can_sample_posterior(request, &task)).then_some(MEAN_FIELD));
    let has_epochs_for_each = given.pretraining_epochs.as_ref().is_some_and(|each| each.len() > 1);
    let is_layerwise = mean_field.is_some() || task.is_forked || has_epochs_for_each;
    let usual = if is_layerwise { Pretraining::Doubled } else { Pretraining::First };
    let pretraining = match request.init {
        Some(_) if request.grows() => Pretraining::First,
        Some(_) => Pretraining::None,
        None => given.pretraining.unwrap_or(usual),
    };
    let scales = &|layer: usize| {
        let [up, down, _] = pretraining.multipliers(layer, task.hidden.len());
        [up, down]
    };
    let (mut stages, options) = match pretraining {
        Pretraining::None => (Vec::new(), given.clone()),
        Pretraining::First => {
            let fits = !task.is_forked && !has_epochs_for_each;
            require!(fits, Options, "--pretraining first takes one input, and one number for --pretraining-epochs");
            let first = request.init.is_none().then(|| request.plan_first_layer(&task)).transpose()?;
            (Vec::from_iter(first), TrainOptions { sparsity: None, ..given.clone() })
        }
        _ => request.pretrain(&task, Layerwise { is_for_likelihood: false, scales })?,
    };
    let is_pretrained = pretraining != Pretraining::None;
    require!(
        options.pretraining_epochs.is_none() || is_pretrained,
        Options,
        "--pretraining-epochs is only for a model that is pretrained"
    );
    let is_tuned =
        stages.first().map_or(request.grows() && request.init_l1b().is_some(), |first| first.freedom.tunes_penalty);
    let mut defaults = match mean_field {
        Some(_) => for_mean_field(&task, &options, is_pretrained),
        None => for_sampling(&task, &options, is_tuned || options.l1b.is_some()),
    };
    if request.grows() && request.init_settings.is_some_and(|settings| settings.optimizer == Optimizer::Sgd) {
        defaults.optimizer = Optimizer::Sgd;
    }
    let posterior_sweeps = if request.is_whole { CLAMPED_SWEEPS } else { STREAM_SWEEPS };
    let mut joint = task.plan(StageKind::Joint { pretraining, mean_field, posterior_sweeps }, &options, defaults)?;
    joint.settings.l1b = options.l1b.or(request.init_l1b()).unwrap_or(0.0);
    joint.freedom.continues = pretraining == Pretraining::First && !stages.is_empty();
    let is_wide = task.hidden.iter().all(|&size| size >= FEWEST_SPARSE);
    let is_long = request.is_whole && joint.settings.updates(task.count) >= SPARSE_UPDATES;
    joint.starts_sparse =
        pretraining == Pretraining::First && request.are_pictures && task.is_binary() && is_wide && is_long;
    let first_rate = stages.first().and_then(|first| first.freedom.sgd_rate);
    let is_open = options.leaves_optimiser_open() && options.schedule.is_none();
    joint.freedom.sgd_rate = first_rate.filter(|_| is_open && mean_field.is_none());
    stages.push(joint);
    Ok(stages)
}

/// Whether each row can keep a chain of its own. That would not cross between the modes of a label, or of an absent input.
fn can_sample_posterior(request: &Request, task: &Task) -> bool {
    let [all, complete] = [0, request.views.len() - 1].map(|view| request.views[view].count() as f64);
    // Only grouped chains keep the shares of the modes in which the inputs go together.
    let is_grouped = request.options.sampler.is_none_or(|sampler| sampler == Sampler::Grouped);
    let suits_pathways = request.is_whole && is_grouped && !task.counts && complete >= MOSTLY_COMPLETE * all;
    !task.is_labelled && (!task.is_forked || suits_pathways)
}

/// The weights of a new layer have next to no gradient at first, which Adam makes up for. The chains keep the sweeps of an RBM, since
/// with fewer the machine grows modes that they do not find.
fn for_sampling(task: &Task, options: &TrainOptions, has_l1b: bool) -> Defaults {
    let usual = task.machine_defaults(options);
    if task.is_forked {
        let updates = task.updates(0.25, task.cost()).min(PATHWAY_UPDATES);
        let adam_rate = usual.adam_rate.min(0.002);
        return Defaults { sweeps: usual.sweeps.min(5), updates, adam_rate, weight_decay: 0.8 / task.rows, ..usual };
    }
    Defaults {
        updates: task.updates(1.0, task.cost()),
        optimizer: Optimizer::Adam,
        adam_rate: usual.adam_rate.min(0.005),
        weight_decay: if has_l1b { 0.5 / task.rows } else { usual.weight_decay },
        ..usual
    }
}

fn for_mean_field(task: &Task, options: &TrainOptions, is_pretrained: bool) -> Defaults {
    let usual = task.deep_defaults(options, 1.0, task.cost().max(2.0));
    let mut defaults =
        Defaults { sweeps: usual.sweeps.min(5), caution: if is_pretrained { 0.2 } else { 1.0 }, ..usual };
    if task.is_forked {
        let is_adam = options.optimizer.unwrap_or(defaults.optimizer) == Optimizer::Adam;
        defaults.caution = if is_adam { (0.002 / defaults.adam_rate).min(0.8) } else { 0.8 };
        defaults.weight_decay = 0.2 / task.rows;
    }
    defaults
}

impl Dbm {
    /// The model of a machine and its recognition net, both under a label unit if the rows have classes.
    pub(crate) fn with_label(machine: Machine, guess: Machine, inputs: &Inputs) -> Model {
        let [machine, guess] =
            [machine, guess].map(|graph| inputs.label_unit().into_iter().fold(graph, Machine::stacked));
        Model::Dbm(Dbm { undirected: Undirected::new(machine, inputs.base.clone()), recognition: Some(Network(guess)) })
    }

    /// An RBM under the plan's further layers. Their weights are centred, so small ones hardly change its distribution.
    pub(crate) fn grown(rbm: &Machine, plan: &StagePlan, inputs: &Inputs, key: Key) -> Model {
        let [bias, spread] = if plan.starts_sparse { SPARSE_START } else { NEUTRAL_START };
        let some = inputs.observe(&inputs.some_training(FOR_MEANS, key), Some(key));
        let mut means = column_means(&Pass::of(rbm, &some, &inputs.base, inputs.isa).forward(None).values[rbm.visible]);
        let mut machine = rbm.clone().with_binary_layers(&plan.hidden[1..]);
        for (index, coupling) in machine.couplings.iter_mut().enumerate().skip(rbm.visible) {
            let [lower, upper] =
                machine.layers.get_disjoint_mut([coupling.lower, coupling.upper]).expect("they differ");
            let spread = spread / (lower.size() as f32).sqrt();
            coupling.randomise(spread, inputs.isa, key.named("weights").with(index as u64));
            let size = upper.size();
            upper.bias_mut()[..size].fill(bias);
            let upper_means = upper.means(inputs.isa);
            coupling.centre([lower, upper], [&means, &upper_means]);
            means = upper_means;
        }
        Dbm::with_label(machine.clone(), machine, inputs)
    }

    /// The machine of some pretrained RBMs, each of which gives a layer its share of the input.
    pub(crate) fn assembled(stack: &Stack, scheme: Pretraining, inputs: &Inputs) -> Model {
        let mut machine = stack.generative_chain();
        let depth = stack.up.depth();
        for index in stack.up.features() {
            let layer = stack.up.tier_of(index) - 1;
            let [up, _, weight] = scheme.multipliers(layer, depth);
            machine.layers[index].parameters.scale(if layer + 1 < depth { 1.0 - weight / up } else { 0.0 });
            machine.layers[index].parameters.add(weight / up, &stack.up.layers[index].parameters);
            for (own, pretrained) in
                machine.couplings.iter_mut().zip(&stack.up.couplings).filter(|pair| pair.0.upper == index)
            {
                own.weights.clone_from(&pretrained.weights);
                own.weights.scale(weight / up);
            }
        }
        Dbm::with_label(machine, stack.up.0.clone(), inputs)
    }
}
