//! A classifier: a model's pass upwards under one more layer, fine-tuned by back-propagation.

use super::{Defaults, FinetuneOptions, Model, Stage, StageKind, StagePlan, Task, Watched, input_paces};
use crate::base::column_means;
use crate::dense::{Observed, Pass, map_observed};
use crate::estimate::MeanField;
use crate::learn::{Inputs, LearnerStart, NetworkLearner, Optimizer, Resumable, UpdateContext};
use crate::machine::{Machine, Network};
use crate::rows::Rows;
use crate::units::{Layer, Units};
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::izip;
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
/// The say of the model's guess at an absent input. The classifier takes a guess for fresh evidence, though it only repeats the other
/// inputs. So most of the answer is the one that it has learned to give without that input.
const GUESS_SHARE: f32 = 0.25;
/// The sweeps of mean field for that guess. Many more would settle in one mode, and be sure of it.
const GUESS_SWEEPS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Classifier {
    /// The model that it was made of, which stays as it was.
    pub model: Box<Model>,
    /// Its last layer is a softmax, or has binary units if a row can have several labels.
    pub network: Network,
}

pub(crate) fn plan_classifier(
    model: &Model,
    task: &Task,
    options: &FinetuneOptions,
    has_several_inputs: bool,
    are_pictures: bool,
) -> Result<StagePlan> {
    let stage = StageKind::Classification {
        dropout: options.dropout.unwrap_or(if has_several_inputs { 0.5 } else { 0.3 }) as f32,
        input_dropout: options.input_dropout.unwrap_or(if has_several_inputs { 0.4 } else { 0.2 }) as f32,
        random_start: options.random_start,
        activity_cost: if are_pictures && task.is_binary() && task.count <= FEW_LABELS { ACTIVITY_COST } else { 0.0 },
        withholds: has_several_inputs && options.input_dropout != Some(0.0),
        reads_pathways: model.parameters().upward().is_forked()
            || has_several_inputs && single_joint_layer(model).is_some(),
    };
    let options = &options.shared();
    let batch = (task.rows as usize / 4).clamp(8, 128);
    task.plan(stage, options, Defaults { batch, weight_decay: 0.0, ..task.network_defaults(options, 0.5, 2.0) })
}

/// The machine of an RBM whose hidden units are binary.
fn single_joint_layer(model: &Model) -> Option<&Machine> {
    let Model::Rbm(rbm) = model.without_classifier() else { return None };
    Some(&rbm.0.machine).filter(|machine| machine.layers[machine.visible].units == Units::Binary)
}

/// Sets a part to zero in the rows that lack all of it.
fn silence(pass: &mut Pass, observed: &Observed, part: usize) {
    for row in (0..pass.rows()).filter(|&row| observed.has_missing && observed.lacks(part..part + 1, row)) {
        pass.values[part].row_mut(row).fill(0.0);
    }
}

impl Classifier {
    /// A classifier with the model's weights, and zero weights to its last layer.
    ///
    /// A joint layer passes on little of a sparse input beside a rich one, so the last layer may also read the pathways under it.
    /// An RBM is then given some.
    pub(crate) fn blank(model: &Model, classes: usize, several: bool, reads_pathways: bool) -> Result<Classifier> {
        let last = if several {
            Layer::neutral(Units::Binary, classes)
        } else {
            Layer::neutral(Units::Categorical(classes as u16), 1)
        };
        let network = match single_joint_layer(model).filter(|_| reads_pathways) {
            Some(rbm) => Network(Network::with_pathways(rbm).0.stacked(last)),
            None => model.tiers()?.classifier(last),
        };
        let network = if reads_pathways { network.with_shortcuts() } else { network };
        Ok(Classifier { network, model: Box::new(model.clone()) })
    }

    pub(crate) fn untrained(
        model: &Model,
        random_start: bool,
        reads_pathways: bool,
        inputs: &Inputs,
        key: Key,
    ) -> Result<Model> {
        let several = inputs.labels.filter(|labels| labels.several.is_some());
        let mut classifier = Classifier::blank(model, inputs.classes.unwrap_or(1), several.is_some(), reads_pathways)?;
        let network = &mut classifier.network;
        if random_start {
            // Sigmoids need four times the usual spread to pass a signal on.
            network.randomise(4.0, inputs.isa, key.named("random"));
            network.layers.iter_mut().for_each(|layer| *layer = Layer::neutral(layer.units, layer.columns));
            let into_last = network.couplings_into(network.layers.len() - 1);
            network.couplings[into_last].iter_mut().for_each(|coupling| coupling.weights.scale(0.0));
        }
        if let Some((labels, last)) = several.zip(network.layers.last_mut()) {
            // Most labels are rare, which would take the biases long to learn.
            let rows = inputs.training.len() as f32;
            let shares = column_means(&labels.targets(false, &inputs.training));
            let odds = shares.iter().map(|share| (share * rows + 1.0) / ((1.0 - share) * rows + 1.0));
            last.bias_mut().iter_mut().zip(odds).for_each(|(bias, odds)| *bias = odds.ln());
        }
        Ok(Model::Classifier(classifier))
    }

    fn last(&self) -> &Layer {
        &self.network.layers[self.network.layers.len() - 1]
    }

    pub fn classes(&self) -> usize {
        self.last().size()
    }

    pub fn has_several_labels(&self) -> bool {
        self.last().units == Units::Binary
    }

    pub(crate) fn reads_pathways(&self) -> bool {
        self.network.couplings_into(self.network.layers.len() - 1).len() > 1
    }

    /// The rows as its network takes them.
    pub(crate) fn inputs<'a>(&self, rows: &'a Rows, run: Run) -> Result<Cow<'a, Rows>> {
        self.model.tiers()?.classifier_inputs(rows, run)
    }

    /// Starts a pass. If the last layer reads pathways, those of a row's absent parts are silent.
    fn start(&self, observed: &Observed, isa: Isa) -> Pass<'_> {
        let mut pass = Pass::of(&self.network, observed, self.model.base(), isa);
        (0..self.network.visible).filter(|_| self.reads_pathways()).for_each(|part| silence(&mut pass, observed, part));
        pass
    }

    /// Starts a pass from what the model infers of the missing cells. Returns it with its share in the classifier's answer.
    ///
    /// A classifier that reads no pathways was trained on such guesses alone. Any other leaves absent real-valued parts silent, since
    /// their mean is a blur unlike any row.
    fn start_from_guess(&self, observed: &Observed, isa: Isa) -> Option<(Pass<'_>, f32)> {
        let model = self.model.layered().filter(|_| observed.has_missing && self.network.is_forked())?;
        let (share, sweeps) =
            if self.reads_pathways() { (GUESS_SHARE, GUESS_SWEEPS) } else { (1.0, MeanField::SWEEPS) };
        let mut values = model.beliefs(sweeps, isa)(observed);
        values.truncate(self.network.visible);
        let mut pass = Pass::new(&self.network, observed.first, &observed.lengths, values, isa);
        let is_blurred = |part: &usize| self.reads_pathways() && self.network.layers[*part].units.is_real();
        (0..self.network.visible).filter(is_blurred).for_each(|part| silence(&mut pass, observed, part));
        Some((pass, share))
    }

    /// The probability of each class, for each row of such inputs.
    pub(crate) fn classify(&self, inputs: &Rows, run: Run) -> Result<Matrix> {
        let answer = |pass: Pass| pass.forward(None).values.pop().unwrap_or_default();
        map_observed(inputs, run, "classifying", |observed| {
            let mut chances = answer(self.start(observed, run.isa));
            if let Some((guessed, share)) = self.start_from_guess(observed, run.isa) {
                let others = answer(guessed);
                izip!(chances.all_mut(), others.all()).for_each(|(own, other)| *own += share * (other - *own));
            }
            chances
        })
    }

    pub(crate) fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Box<dyn Stage> {
        let mut learner = NetworkLearner::new(0, &self.network, start.settings.optimizer, &start.inputs.device);
        if start.settings.optimizer == Optimizer::Adam {
            learner.paces = input_paces(start.inputs);
        }
        let (dropped, withholds, activity_cost) = match plan.stage {
            StageKind::Classification { input_dropout, dropout, withholds, activity_cost, .. } => {
                ([input_dropout, dropout], withholds, activity_cost)
            }
            _ => ([0.0; 2], false, 0.0),
        };
        Box::new(Classification { classifier: self.clone(), learner, dropped, withholds, activity_cost })
    }
}

struct Classification {
    classifier: Classifier,
    learner: NetworkLearner,
    /// The shares of the inputs and of the hidden units that are dropped out (Srivastava and others, 2014).
    dropped: [f32; 2],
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
        (0..network.visible).for_each(|layer| pass.drop_out(layer, self.dropped[0], key));
        for layer in network.visible..last {
            pass.receive(layer);
            pass.values[layer] = pass.means(layer);
            pass.drop_out(layer, self.dropped[1], key);
        }
        pass.receive(last);
        let targets = inputs.labels.expect("a classifier is trained on labels").targets(false, chosen);
        let coefficients = inputs.coefficients(chosen, false);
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
