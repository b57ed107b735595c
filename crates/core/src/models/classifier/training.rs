//! Fine-tuning a classifier: back-propagation, with dropout and adversarial examples.

use super::{Classifier, single_joint_layer};
use crate::base::{column_means, total_variance};
use crate::learn::{Inputs, LearnerStart, NetworkLearner, Optimizer, Resumable, UpdateContext};
use crate::models::{Defaults, FinetuneOptions, Model, Stage, StageKind, StagePlan, Task, Watched, input_paces};
use crate::rows::Rows;
use crate::units::Units;
use crate::{Error, Result, Run};
use harmonium_kernels::{Key, Matrix};
use std::borrow::Cow;

/// A binary hidden layer pays so many nats a row, times the mean excess of its units' activities over [`FREE_ACTIVITY`]. Over binary
/// pictures that keeps each unit to the strokes that need it. Over many noisy columns it did harm.
const ACTIVITY_COST: f32 = 0.3;
const FREE_ACTIVITY: f32 = 0.05;
/// The most labelled rows for which it is paid. More need no such guidance.
const FEW_LABELS: usize = 10_000;
/// The updates over which the cost rises. The last layer starts at zero and passes nothing back, so at first Adam would follow the
/// cost alone, and switch every unit off.
const ACTIVITY_WARM_UP: f32 = 200.0;
/// How far a black and white picture is moved towards a wrong answer, as a share of the pictures' spread.
const ADVERSARIAL: f64 = 0.15;
/// The rows that show whether pictures are black and white.
const FOR_CONTRAST: usize = 500;

/// Whether grey levels vary at least half as much as bits of the same means would. Those of a photograph do not. Its spread is mostly
/// that of the lighting, and a share of it would drown the shapes.
fn are_black_and_white(inputs: &Inputs) -> bool {
    let some = inputs.observe(&inputs.some_training(FOR_CONTRAST, Key::new(0)), None).filled(&inputs.base, inputs.isa);
    let of_bits: f32 = some.iter().flat_map(column_means).map(|mean| mean * (1.0 - mean)).sum();
    some.iter().map(|part| total_variance(part, inputs.isa)).sum::<f64>() >= 0.5 * f64::from(of_bits)
}

pub(crate) fn plan_classifier(
    model: &Model,
    task: &Task,
    options: &FinetuneOptions,
    inputs: &Inputs,
    are_pictures: bool,
) -> Result<StagePlan> {
    let has_several_inputs = inputs.modalities.len() > 1;
    let are_bit_pictures = are_pictures && task.is_binary();
    let is_open = options.dropout.or(options.input_dropout).is_none();
    let suits_adversary = are_bit_pictures && !has_several_inputs && are_black_and_white(inputs);
    let adversarial = options.adversarial.unwrap_or(if is_open && suits_adversary { ADVERSARIAL } else { 0.0 });
    let [input_dropout, dropout] = match () {
        _ if has_several_inputs => [0.4, 0.5],
        // Adversarial examples do most of dropout's work, and much of both would leave the network underfitted.
        _ if adversarial > 0.0 => [0.1, 0.1],
        _ => [0.2, 0.3],
    };
    let stage = StageKind::Classification {
        dropout: options.dropout.unwrap_or(dropout) as f32,
        input_dropout: options.input_dropout.unwrap_or(input_dropout) as f32,
        adversarial: adversarial as f32,
        random_start: options.random_start,
        activity_cost: if are_bit_pictures && task.count <= FEW_LABELS { ACTIVITY_COST } else { 0.0 },
        withholds: has_several_inputs && options.input_dropout != Some(0.0),
        reads_pathways: model.parameters().upward().is_forked()
            || has_several_inputs && single_joint_layer(model).is_some(),
    };
    let options = &options.shared();
    let batch = (task.rows as usize / 4).clamp(8, 128);
    task.plan(stage, options, Defaults { batch, weight_decay: 0.0, ..task.network_defaults(options, 0.5, 2.0) })
}

impl Classifier {
    pub(crate) fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        let mut learner = NetworkLearner::new(0, &self.network, start.settings.optimizer, &start.inputs.device);
        if start.settings.optimizer == Optimizer::Adam {
            learner.paces = input_paces(start.inputs);
        }
        let StageKind::Classification { input_dropout, dropout, adversarial, withholds, activity_cost, .. } =
            plan.stage
        else {
            return Err(Error::Damaged("its stage is not that of a classifier".into()));
        };
        let dropped = [input_dropout, dropout];
        Ok(Box::new(Classification {
            classifier: self.clone(),
            learner,
            dropped,
            adversarial,
            withholds,
            activity_cost,
        }))
    }
}

struct Classification {
    classifier: Classifier,
    learner: NetworkLearner,
    /// The shares of the inputs and of the hidden units that are dropped out (Srivastava and others, 2014).
    dropped: [f32; 2],
    adversarial: f32,
    withholds: bool,
    activity_cost: f32,
}

/// The derivative of minus the cost of a layer's activity by its values.
fn activity_pull(values: &Matrix, coefficients: &[f32], cost: f32) -> Matrix {
    let of_unit = |activity: f32| if activity > FREE_ACTIVITY { -cost / values.columns() as f32 } else { 0.0 };
    let pulls = Vec::from_iter(column_means(values).into_iter().map(of_unit));
    Matrix::from_fn(values.rows(), values.columns(), |row, unit| coefficients[row] * pulls[unit])
}

impl Stage for Classification {
    fn update(&mut self, inputs: &Inputs, chosen: &[usize], context: UpdateContext) -> bool {
        let network = &self.classifier.network;
        let last = network.layers.len() - 1;
        let key = context.key_for("dropout");
        let mut observed = inputs.observe(chosen, None);
        if self.withholds {
            observed = observed.withheld(inputs.modalities, context.key_for("withheld"));
        }
        let mut pass = self.classifier.start(&observed, context.isa);
        let targets = inputs.labels.expect("a classifier is trained on labels").targets(false, chosen);
        let coefficients = inputs.coefficients(chosen, false);
        if self.adversarial > 0.0 {
            pass = pass.adversarial(&targets, self.adversarial);
        }
        (0..network.visible).for_each(|layer| pass.drop_out(layer, self.dropped[0], key));
        for layer in network.visible..last {
            pass.receive(layer);
            pass.values[layer] = pass.means(layer);
            pass.drop_out(layer, self.dropped[1], key);
        }
        pass.receive(last);
        let mut deltas = pass.no_deltas();
        deltas[last] = pass.errors(last, &targets, &coefficients);
        let cost = self.activity_cost * (context.update as f32 / ACTIVITY_WARM_UP).min(1.0).powi(2);
        for layer in (network.visible..last).filter(|&layer| cost > 0.0 && network.layers[layer].units == Units::Binary)
        {
            deltas[layer] =
                pass.through(layer, &activity_pull(&pass.values[layer], &coefficients, cost), self.dropped[1]);
        }
        pass.propagate(&mut deltas, self.dropped[1]);
        let gradient = pass.gradient(deltas);
        self.learner.step(&mut self.classifier.network, &[gradient], context.decay(), &[], context)
    }

    fn model(&self) -> Model {
        Model::Classifier(self.classifier.clone())
    }

    fn state(&mut self) -> Vec<&mut dyn Resumable> {
        vec![&mut self.learner]
    }

    fn prepare<'a>(&self, rows: &'a Rows, run: Run) -> Result<Cow<'a, Rows>> {
        self.classifier.inputs(rows, run)
    }

    /// The Brier score is a row's squared distance from certainty of its label. It follows the error rate, with less noise.
    fn scores(&self, watched: &Watched, run: Run) -> Option<Result<Vec<f64>>> {
        Some(self.classifier.classify(&watched.rows, run).map(|chances| {
            let misses = |row: usize| chances.row(row).iter().zip(watched.targets.row(row)).take(chances.columns());
            (0..chances.rows())
                .map(|row| misses(row).map(|(chance, target)| f64::from(chance - target).powi(2)).sum())
                .collect()
        }))
    }
}
