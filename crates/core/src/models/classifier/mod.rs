//! A classifier: a model's pass upwards under one more layer, fine-tuned by back-propagation.

mod training;

pub(crate) use training::plan_classifier;

use super::Model;
use crate::base::column_means;
use crate::dense::{Observed, Pass, map_observed};
use crate::estimate::MeanField;
use crate::learn::Inputs;
use crate::machine::{Machine, Network};
use crate::rows::Rows;
use crate::units::{Layer, Units};
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::izip;
use std::borrow::Cow;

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
    /// The sweeps of the mean field that it reads, if its model has one.
    pub sweeps: usize,
}

/// The machine of an RBM whose hidden units are binary.
fn single_joint_layer(model: &Model) -> Option<&Machine> {
    let Model::Rbm(rbm) = model.without_classifier() else { return None };
    Some(&rbm.0.machine).filter(|machine| machine.layers[machine.visible].units == Units::Binary)
}

/// Sets each of some parts to zero in the rows that lack all of it.
fn silence(pass: &mut Pass, observed: &Observed, parts: impl Iterator<Item = usize>) {
    for part in parts.filter(|_| observed.has_missing) {
        for row in (0..pass.rows()).filter(|&row| observed.lacks(part..part + 1, row)) {
            pass.values[part].row_mut(row).fill(0.0);
        }
    }
}

impl Classifier {
    /// The sweeps of a new one's mean field. More would settle in one mode, and hide how near the others are.
    pub(crate) const SWEEPS: usize = 2;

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
            Some(rbm) => Network(Network::forked(rbm).0.stacked(last)),
            None => model.tiers()?.classifier(last),
        };
        let network = if reads_pathways { network.with_shortcuts() } else { network };
        Ok(Classifier { network, model: Box::new(model.clone()), sweeps: Classifier::SWEEPS })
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
        self.model.tiers()?.classifier_inputs(rows, self.sweeps, run)
    }

    /// Starts a pass. If the last layer reads pathways, those of a row's absent parts are silent.
    fn start(&self, observed: &Observed, isa: Isa) -> Pass<'_> {
        let mut pass = Pass::of(&self.network, observed, self.model.base(), isa);
        silence(&mut pass, observed, (0..self.network.visible).filter(|_| self.reads_pathways()));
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
        silence(&mut pass, observed, (0..self.network.visible).filter(is_blurred));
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
}
