//! The training of a deep Boltzmann machine: its layers one by one, and then all together.

use super::Dbm;
use crate::Result;
use crate::base::{choice, require};
use crate::dense::Pass;
use crate::estimate::MeanField;
use crate::learn::{
    Batch, Inputs, Learner, LearnerStart, NetworkLearner, Optimizer, Resumable, Settings, UpdateContext,
};
use crate::machine::{Machine, Network, Undirected};
use crate::models::{Defaults, Layerwise, Model, Request, Stack, Stage, StageKind, StagePlan};

/// The learning rate of the recognition net, which always learns by Adam.
const RECOGNITION_RATE: f64 = 0.002;

choice! {
    /// How a deep Boltzmann machine's layers are first trained, each as an RBM.
    Pretraining {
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
            (Pretraining::None, _) => [1.0; 3],
            (Pretraining::Doubled, _) => [if top { 1.0 } else { 2.0 }, if layer == 0 { 1.0 } else { 2.0 }, 1.0],
            (Pretraining::Tripled, 0) => [3.0, 1.0, 1.0],
            (Pretraining::Tripled, _) => [if top { 2.0 } else { 4.0 }, if layer == 1 { 3.0 } else { 4.0 }, 2.0],
        }
    }
}

pub(crate) fn plan_dbm(request: &Request) -> Result<Vec<StagePlan>> {
    let task = request.deep_task(|task| vec![task.usual_width(); 2])?;
    let pretraining =
        request.init.map_or(request.options.pretraining.unwrap_or(Pretraining::Doubled), |_| Pretraining::None);
    let scales = &|layer: usize| {
        let [up, down, _] = pretraining.multipliers(layer, task.hidden.len());
        [up, down]
    };
    let (mut stages, options) = match pretraining {
        Pretraining::None => (Vec::new(), request.options.clone()),
        _ => request.pretrain(&task, Layerwise { is_for_likelihood: false, scales })?,
    };
    let is_pretrained = !stages.is_empty();
    require!(
        options.pretraining_epochs.is_none() || is_pretrained,
        Options,
        "--pretraining-epochs is only for a model that is pretrained"
    );
    let usual = task.deep_defaults(&options, 1.0, task.cost().max(2.0));
    let mut defaults =
        Defaults { sweeps: usual.sweeps.min(5), caution: if is_pretrained { 0.2 } else { 1.0 }, ..usual };
    if task.is_forked {
        let is_adam = options.optimizer.unwrap_or(defaults.optimizer) == Optimizer::Adam;
        defaults.caution = if is_adam { (0.002 / defaults.adam_rate).min(0.8) } else { 0.8 };
        defaults.weight_decay = 0.2 / task.rows;
    }
    stages.push(task.plan(
        StageKind::Joint { pretraining, mean_field: options.mean_field.unwrap_or(3) },
        &options,
        defaults,
    )?);
    Ok(stages)
}

impl Dbm {
    /// The model of a machine and its recognition net, both under a label unit if the rows have classes.
    pub(crate) fn with_label(machine: Machine, guess: Machine, inputs: &Inputs) -> Model {
        let [machine, guess] =
            [machine, guess].map(|graph| inputs.label_unit().into_iter().fold(graph, Machine::stacked));
        Model::Dbm(Dbm { undirected: Undirected::new(machine, inputs.base.clone()), recognition: Some(Network(guess)) })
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

/// The stage that trains the whole machine: by mean field for the data, and by chains for the model. The recognition net learns
/// to predict the mean field (Salakhutdinov and Larochelle, 2010).
pub(crate) struct JointStage {
    learner: Learner,
    recognition: Network,
    recognition_learner: NetworkLearner,
    /// The sweeps of mean field.
    sweeps: usize,
}

impl JointStage {
    pub fn new(model: &Dbm, plan: &StagePlan, start: LearnerStart) -> Result<JointStage> {
        // Chains hardly ever leave a mode. Where an input is tied to another or to a label, Adam would follow their wrong shares
        // until one mode outweighs whatever the input says.
        let has_lifetime = model.undirected.machine.is_forked() || start.inputs.labels.is_some();
        let recognition = model.first_guess();
        Ok(JointStage {
            learner: Learner::new(&model.undirected, start, has_lifetime)?,
            recognition_learner: NetworkLearner::new(0, &recognition, Optimizer::Adam, &start.inputs.device),
            recognition,
            sweeps: if let StageKind::Joint { mean_field, .. } = plan.stage { mean_field } else { 1 },
        })
    }
}

impl Stage for JointStage {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let JointStage { learner, recognition, recognition_learner, sweeps } = self;
        let observed = inputs.observe(chosen, Some(context.key_for("grey")));
        let guess =
            Pass::of(recognition, &observed, &inputs.base, context.isa).on(&*recognition_learner.backend).forward(None);
        let pass = guess.with_graph(learner.engine.machine()).on(learner.engine.holder());
        let field = MeanField::new(pass, &observed, inputs.labels_of(chosen).as_deref(), *sweeps);
        let coefficients = inputs.coefficients(chosen, true);
        let mut deltas = guess.no_deltas();
        for (layer, deltas) in deltas.iter_mut().enumerate().skip(recognition.visible) {
            *deltas = guess.errors(layer, &field.pass.values[layer], &coefficients);
        }
        guess.propagate(&mut deltas, 0.0);
        let gradient = guess.gradient(deltas);
        let drawn = &field.draws(context.key_for("posterior"));
        let fields = &{ field.pass.inputs };
        let settings = &Settings {
            optimizer: Optimizer::Adam,
            learning_rate: RECOGNITION_RATE,
            momentum: 0.9,
            ..context.settings.clone()
        };
        recognition_learner.step(recognition, &[gradient], 0.0, &[], UpdateContext { settings, ..context })
            && learner.update(Batch { rows: &inputs.rows, chosen, drawn, fields }, context, &inputs.ceilings)
    }

    fn model(&self) -> Model {
        let mut recognition = self.recognition.clone();
        self.recognition_learner.backend.read_weights(&mut recognition);
        Model::Dbm(Dbm { undirected: self.learner.model(), recognition: Some(recognition) })
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.learner, &mut self.recognition_learner]
    }

    fn learner(&self) -> Option<&Learner> {
        Some(&self.learner)
    }
}
