//! Greedy pretraining (Hinton, Osindero and Teh, 2006): each layer of a deep model is first trained as an RBM on those below it.

use super::{
    Code, Dbn, Defaults, Directed, Family, Model, Request, Stack, Stage, StageKind, StagePlan, Task, TrainOptions,
    for_first_of_pathway, for_joint_layer, layers_of_pathways, plan_rbm, untrained_rbm, update_top, with_pathways,
};
use crate::base::require;
use crate::dense::{Pass, to_rows};
use crate::learn::{Inputs, Learner, LearnerStart, NetworkUpdates, Reads, Resumable, Sampler, UpdateContext};
use crate::machine::{BaseRates, Machine};
use crate::mcmc::no_rows;
use crate::units::Layer;
use crate::{Error, Result};
use harmonium_kernels::Key;

/// The most hidden layers of a deep model.
pub(crate) const MOST_LAYERS: usize = 16;
/// The options of a family that is pretrained.
pub(crate) const PRETRAINING_OPTIONS: &[&str] = &["pretraining_epochs", "pathway", "sparsity"];
/// The number of rows that give the base rates of a hidden layer.
const FOR_BASE_RATES: usize = 5000;

/// How one family's layers are pretrained.
pub(crate) struct Layerwise<'a> {
    /// Whether each RBM is to be a good density, as in a belief net, or only to give features.
    pub is_for_likelihood: bool,
    /// What multiplies the inputs of a layer's RBM, on the way up and down. Layers count from 0.
    pub scales: &'a dyn Fn(usize) -> [f32; 2],
}

/// The `untrained` model of a family whose last stage always follows another.
pub(crate) fn never_untrained(_: &StagePlan, _: &Inputs, _: Key) -> Result<Model> {
    Err(Error::Damaged("its stages have no pretraining".into()))
}

impl Request<'_> {
    /// The task of a whole deep model, with these sizes unless the options give others, and with pathways for several inputs.
    pub fn deep_task(&self, usual: impl FnOnce(&Task) -> Vec<usize>) -> Result<Task> {
        let task = self.task();
        let hidden = self.options.hidden.clone().unwrap_or_else(|| usual(&task));
        if self.views.len() > 1 && self.init.is_none() && hidden.len() > 1 {
            return with_pathways(task, self);
        }
        let is_forked = self.init.is_some_and(|model| model.parameters().upward().is_forked());
        Ok(Task { is_forked, ..task.with_hidden(hidden) })
    }

    /// The stages that pretrain a model's layers, and the options that are left for its last stage.
    pub fn pretrain(&self, whole: &Task, how: Layerwise) -> Result<(Vec<StagePlan>, TrainOptions)> {
        let depth = whole.hidden.len();
        require!(
            self.options.pretraining_epochs.as_ref().is_none_or(|each| [1, depth].contains(&each.len())),
            Options,
            "--pretraining-epochs takes one number, or one for each of the {depth} hidden layers"
        );
        let layers = match self.init {
            Some(_) if !self.grows() => return Ok((Vec::new(), self.options.clone())),
            _ if whole.is_forked => layers_of_pathways(whole, self.views),
            _ => (usize::from(self.grows())..depth).map(|layer| (whole.clone(), layer)).collect(),
        };
        let plan = |(task, layer): &(Task, usize)| match layer {
            0 if how.is_for_likelihood && !whole.is_forked => self.plan_first_layer(task),
            _ => plan_layer(task, *layer, &how, self.options),
        };
        let stages = layers.iter().map(plan).collect::<Result<_>>()?;
        // A lasting pull on the biases makes the weights between hidden layers grow against it, until the layers lock together.
        Ok((stages, TrainOptions { sparsity: None, ..self.options.clone() }))
    }

    /// The stage that trains the first layer for its likelihood, as an RBM.
    pub fn plan_first_layer(&self, whole: &Task) -> Result<StagePlan> {
        let given = self.options;
        let options = TrainOptions {
            sampler: given.sampler.filter(|&sampler| sampler == Sampler::Pcd),
            weight_decay: given.weight_decay,
            l1b: given.l1b,
            ..for_layer(given, 0)
        };
        let plan = plan_rbm(self, &whole.clone().with_hidden(whole.hidden[..1].to_vec()), &options)?;
        Ok(StagePlan { stage: StageKind::Pretraining { scales: [1.0; 2], mirrored: false }, ..plan })
    }
}

/// Those of the options that the pretraining of a layer takes.
fn for_layer(given: &TrainOptions, layer: usize) -> TrainOptions {
    let TrainOptions { batch, sparsity, sparsity_cost, least_sigma, no_centring, no_monitor, seed, .. } = *given;
    let epochs = given.pretraining_epochs.as_ref().map(|each| each[layer % each.len()]);
    TrainOptions {
        epochs,
        batch,
        sparsity,
        sparsity_cost,
        least_sigma,
        no_centring,
        no_monitor,
        seed,
        ..Default::default()
    }
}

/// The stage that pretrains one of a model's hidden layers, counted from 0.
fn plan_layer(whole: &Task, layer: usize, how: &Layerwise, given: &TrainOptions) -> Result<StagePlan> {
    let code = whole.code.filter(|_| layer + 1 == whole.hidden.len());
    let mut task =
        Task { hidden: whole.hidden[..=layer].to_vec(), code, real_hidden: code == Some(Code::Real), ..whole.clone() };
    if let Some(&units) = whole.hidden[..layer].last() {
        task = Task { gaussian: false, counts: false, categorical: false, columns: units, units, ..task };
    }
    task.weights = task.units as f64 * whole.hidden[layer] as f64;
    let two_below = match layer {
        0 => None,
        1 => whole.is_binary().then_some(whole.units),
        _ => Some(whole.hidden[layer - 2]),
    };
    let mirrored =
        how.is_for_likelihood && task.reads == Reads::All && two_below.is_some_and(|size| size <= whole.hidden[layer]);
    let is_of_pathway = matches!(task.reads, Reads::Input(_));
    let options = TrainOptions {
        sparsity: given.sparsity.filter(|_| code.is_none()),
        // Only a belief net's layers have a likelihood to watch.
        no_monitor: given.no_monitor || !how.is_for_likelihood || is_of_pathway,
        ..for_layer(given, layer)
    };
    let caution = if mirrored { 0.2 } else { 1.0 };
    let mut defaults = Defaults { updates: task.updates(0.5, task.cost()), caution, ..task.machine_defaults(&options) };
    let is_first_of_pathway = is_of_pathway && layer == 0;
    let joins_pathways = task.reads == Reads::Complete;
    if (!how.is_for_likelihood || is_first_of_pathway) && (!joins_pathways || task.real_hidden) {
        // Contrastive divergence learns features soonest.
        let updates = task.updates(0.25, task.cost());
        defaults = Defaults {
            sampler: Sampler::Cd,
            sweeps: 1,
            updates,
            weight_decay: defaults.weight_decay.max(2e-4),
            ..defaults
        };
    }
    // Some layers are no density of the data, and so have no shares to keep.
    let has_shares = how.is_for_likelihood && !is_of_pathway && given.sampler != Some(Sampler::Pcd);
    if defaults.sampler == Sampler::Grouped && !has_shares {
        defaults.sampler = Sampler::Pcd;
    }
    if is_first_of_pathway {
        defaults = for_first_of_pathway(&task, defaults);
    } else if joins_pathways {
        defaults = for_joint_layer(&task, defaults);
    }
    task.plan(StageKind::Pretraining { scales: (how.scales)(layer), mirrored }, &options, defaults)
}

/// The belief net in which the layers so far are directed, under a new RBM.
pub(crate) fn add_layer(
    plan: &StagePlan,
    below: &Model,
    scales: [f32; 2],
    mirrored: bool,
    inputs: &Inputs,
    key: Key,
) -> Result<Model> {
    let stack = below.tiers()?.as_stack(scales);
    let label = inputs.label_unit().filter(|_| plan.model == Family::Dbn && plan.hidden.len() == inputs.depth);
    let has_groups = plan.model == Family::Dbn && !matches!(plan.reads, Reads::Input(_));
    let mut top = untrained_rbm(&top_rates(&stack, label, has_groups, inputs, key)?, plan, inputs.isa, key);
    if let Some(below) = below.parameters().undirected().filter(|_| mirrored) {
        mirror(&below.machine, &mut top.machine);
    }
    Ok(Model::Dbn(Dbn(Directed::new(&inputs.base, stack, Some(top)))))
}

/// Gives a new RBM's first hidden units the part that the visible ones have in the RBM below. Both then have the same
/// distribution of the layer between them, so the belief net starts as good as that RBM (Hinton, Osindero and Teh, 2006).
fn mirror(below: &Machine, above: &mut Machine) {
    let mut first = 0;
    for coupling in &below.couplings {
        let layer = &below.layers[coupling.lower];
        let size = layer.size();
        let weights = coupling.weights.transposed();
        above.layers[above.visible].bias_mut()[first..][..size].copy_from_slice(&layer.bias()[..size]);
        for unit in 0..weights.rows() {
            above.couplings[0].weights.row_mut(unit)[first..][..size].copy_from_slice(&weights.row(unit)[..size]);
        }
        first += size;
    }
    for (unit, bias) in below.layers[below.visible].bias().iter().enumerate().take(above.layers[0].size()) {
        let from_the_rest = 0.5 * above.couplings[0].weights.row(unit)[first..].iter().sum::<f32>();
        above.layers[0].bias_mut()[unit] = bias - from_the_rest;
    }
}

/// Independent units like the stack's highest layers on the training rows, beside any label unit.
fn top_rates(stack: &Stack, label: Option<Layer>, has_groups: bool, inputs: &Inputs, key: Key) -> Result<BaseRates> {
    let key = key.named("base rates");
    let some = inputs.some_training(FOR_BASE_RATES, key);
    let highest = Machine::independent(stack.down.visible_layers().to_vec());
    let mut rows = no_rows(&highest);
    for chosen in some.chunks(256) {
        let key = key.with(chosen[0] as u64);
        let start = stack.start(&inputs.observe(chosen, Some(key)), &inputs.base, inputs.isa);
        to_rows(&highest.layers, &stack.highest(stack.draw_up(&start, key.named("up")).values), &mut rows);
    }
    rows.weights =
        inputs.rows.weights.as_ref().map(|weights| some.iter().map(|&row| weights[row].max(1e-30)).collect());
    let base = BaseRates::of_rows(&rows)?;
    let base = if has_groups { base.with_groups(&rows, inputs.isa, key) } else { base };
    Ok(base.changed(|layers| layers.iter().chain(&label).cloned().collect()))
}

/// The stage that trains the top RBM alone, on frozen directed layers.
pub(crate) struct TopLayerStage {
    /// The top machine of this model is out of date while the learner has it.
    model: Directed,
    learner: Learner,
    frozen: Box<dyn NetworkUpdates>,
    /// An autoencoder's layers pass their means up, as they will when it is unrolled. Other layers pass draws.
    passes_means: bool,
}

impl TopLayerStage {
    pub fn new(model: &Dbn, plan: &StagePlan, start: LearnerStart) -> Result<TopLayerStage> {
        let has_lifetime = plan.model == Family::Dbm && plan.reads == Reads::Complete || start.inputs.labels.is_some();
        Ok(TopLayerStage {
            model: model.0.clone(),
            learner: model.0.learner_of(model.top(), start, has_lifetime)?,
            frozen: start.inputs.device.hold(&model.0.stack.up),
            passes_means: plan.model == Family::Autoencoder,
        })
    }
}

impl Stage for TopLayerStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let stack = &self.model.stack;
        let key_for = |purpose: &str| (!self.passes_means).then(|| context.key_for(purpose));
        let observed = inputs.observe(chosen, key_for("grey"));
        let mut up = Pass::of(&stack.up, &observed, &inputs.base, context.isa).on(&*self.frozen).forward(key_for("up"));
        for root in stack.up.roots().filter(|_| self.passes_means) {
            up.values[root] = up.draws(root, context.key_for("up"));
        }
        update_top(&mut self.learner, stack.highest(up.values), inputs, chosen, context)
    }

    fn model(&self) -> Model {
        Model::Dbn(Dbn(Directed { top: Some(self.learner.model()), ..self.model.clone() }))
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.learner]
    }

    fn learner(&self) -> Option<&Learner> {
        Some(&self.learner)
    }
}
