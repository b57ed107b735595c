//! The deep Boltzmann machine (Salakhutdinov and Hinton, 2009).

mod mean_field;
mod pretraining;
mod sampled;

pub use pretraining::Pretraining;

use super::{
    Beliefs, CHAIN_OPTIONS, Family, Layered, MOST_LAYERS, Model, ModelFamily, PRETRAINING_OPTIONS, Parameters, Recipe,
    Stack, Stage, StageKind, StagePlan, blank_layers, mean_field_beliefs,
};
use crate::backend::Engine;
use crate::dense::{Observed, collect_ranges, map_observed};
use crate::estimate::{
    Density, EvaluateOptions, FromMeanField, MachinePartition, MeanField, Posterior, Proposal, Scorer, Variational,
    cost_with_rows,
};
use crate::learn::{Learner, LearnerStart};
use crate::machine::{Machine, Network, Undirected};
use crate::rows::{Cells, Part, Rows, to_bytes};
use crate::units::{Layer, Units};
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};
use mean_field::MeanFieldStage;
use pretraining::plan_dbm;
use sampled::SampledStage;
use std::borrow::Cow;
use std::ops::Range;

/// The sweeps of a mean field that need not be exact.
const FEW_SWEEPS: usize = 10;

pub(super) const RECIPE: Recipe = Recipe {
    layers: 2..=MOST_LAYERS,
    takes: &[CHAIN_OPTIONS, PRETRAINING_OPTIONS, &["pretraining", "mean_field", "labels", "l1b"]],
    plan: plan_dbm,
    untrained: |plan, inputs, key| {
        let machine = blank_layers(plan, inputs).with_small_weights(inputs.isa, key);
        Ok(Dbm::with_label(machine.clone(), Network::bottom_up(&machine).0, inputs))
    },
    ..super::rbm::RECIPE
};

#[derive(Clone, Debug, PartialEq)]
pub struct Dbm {
    pub undirected: Undirected,
    /// A learned guess at the mean field (Salakhutdinov and Larochelle, 2010). An imported machine has none.
    pub recognition: Option<Network>,
}

impl Dbm {
    /// The network from whose means mean field starts.
    pub fn first_guess(&self) -> Network {
        self.recognition.clone().unwrap_or_else(|| Network::bottom_up(&self.undirected.machine))
    }

    /// A learner of the machine, centred on the data's mean field.
    fn learner(&self, start: LearnerStart, has_lifetime: bool) -> Result<Learner> {
        let mut learner = Learner::new(&self.undirected, start, has_lifetime)?;
        let some = start.inputs.observe(&start.rows_for_centring(), Some(start.key));
        learner.centre_on(&self.beliefs(FEW_SWEEPS, start.inputs.isa)(&some)[self.undirected.machine.visible..]);
        Ok(learner)
    }
}

impl ModelFamily for Dbm {
    fn family(&self) -> Family {
        Family::Dbm
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.undirected
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.undirected
    }

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        Ok(match plan.stage {
            StageKind::Joint { mean_field: Some(sweeps), .. } => Box::new(MeanFieldStage::new(self, sweeps, start)?),
            _ => Box::new(SampledStage::new(self, plan, start)?),
        })
    }

    fn networks(&self) -> Vec<&Machine> {
        self.recognition.iter().map(|network| &network.0).collect()
    }

    fn own_parameter_count(&self) -> usize {
        self.undirected.count()
            + self.recognition.as_ref().map_or(0, |network| network.parameters_from(network.visible))
    }

    fn machine_states(&self, observed: &Observed, isa: Isa, key: Key) -> Vec<Matrix> {
        let Undirected { machine, base, .. } = &self.undirected;
        MeanField::from_network(machine, &self.first_guess(), base, observed, FEW_SWEEPS, isa).draws(key)
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }

    fn label_units(&self) -> Option<usize> {
        self.undirected.machine.label().map(Layer::size)
    }

    fn label_probabilities(&self, rows: &Rows, run: Run) -> Result<Matrix> {
        let beliefs = self.beliefs(MeanField::SWEEPS, run.isa);
        map_observed(rows, run, "classifying", |observed| beliefs(observed).pop().unwrap_or_default())
    }

    fn density(&self, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        // A few long runs do better than many single draws.
        let draws = options.samples.unwrap_or(300);
        let runs = draws.isqrt().div_ceil(2);
        let posterior =
            Box::new(MeanFieldPosterior { model: &self.undirected, guess: self.first_guess(), steps: draws / runs });
        let partition = Some(MachinePartition::new(&self.undirected, options, isa)?);
        Ok(Box::new(Variational { posterior, partition, samples: runs, isa }))
    }
}

impl Layered for Dbm {
    /// Doubled weights on the way down stand in for the input that a hidden layer would have from below.
    fn as_stack(&self, _: [f32; 2]) -> Stack {
        let mut doubled = self.undirected.upward();
        let visible = doubled.visible;
        doubled.couplings.iter_mut().skip(visible).for_each(|coupling| coupling.weights.scale(2.0));
        Stack::new(self.first_guess().0.truncated(doubled.depth()), &doubled)
    }

    fn beliefs(&self, sweeps: usize, isa: Isa) -> Beliefs<'_> {
        mean_field_beliefs(&self.undirected, self.first_guess(), sweeps, isa)
    }

    /// A bias that counts for each word cannot stand in for the layers above.
    fn cut_above(&self, tier: usize, means: &[Vec<f32>]) -> Option<Model> {
        let Undirected { machine, base, .. } = &self.undirected;
        (!machine.is_forked() && !machine.has_counts()).then(|| {
            let mut lower = machine.clone().truncated(tier);
            let top = lower.layers.len() - 1;
            machine.couplings[top].absorb(&mut lower.layers[top], &means[tier]);
            match Model::from(Undirected::new(lower, base.clone())) {
                Model::Dbm(own) => {
                    Model::Dbm(Dbm { recognition: Some(Network(self.first_guess().0.truncated(tier))), ..own })
                }
                rbm => rbm,
            }
        })
    }

    fn without_column(&self, part: usize, column: usize, isa: Isa) -> Model {
        let means = self.base().layers[part].means(isa);
        let recognition =
            self.recognition.as_ref().map(|network| Network(network.without_column(part, column, &means)));
        Model::Dbm(Dbm { undirected: self.undirected.without_column(part, column, isa), recognition })
    }

    /// The first hidden layer also hears from the second one's mean field, which is a further input (Salakhutdinov and Hinton,
    /// 2009, section 3.3). A machine with pathways has its recognition net instead.
    fn classifier(&self, last: Layer) -> Network {
        let mut chain = self.undirected.upward();
        if chain.is_forked() {
            return Network(self.first_guess().0.stacked(last));
        }
        let first = chain.visible;
        let second = chain.layers[first + 1].clone();
        let weights = chain.couplings[first].weights.transposed();
        let doubled = Network::bottom_up(&chain);
        chain.couplings[first..].clone_from_slice(&doubled.couplings[first..]);
        Network(chain.stacked(last)).with_input(second, weights)
    }

    /// That mean field is kept in bytes, so that it is computed only once.
    fn classifier_inputs<'a>(&self, rows: &'a Rows, sweeps: usize, run: Run) -> Result<Cow<'a, Rows>> {
        let machine = &self.undirected.machine;
        if machine.is_forked() {
            return Ok(Cow::Borrowed(rows));
        }
        let second = machine.visible + 1;
        let beliefs = self.beliefs(sweeps, run.isa);
        let block = |range: Range<usize>| to_bytes(&beliefs(&Observed::of_range(rows, range, run.isa))[second]);
        let cells = Cells::Bytes(collect_ranges(rows.len(), run, "mean field", block)?);
        let mut rows = rows.clone();
        rows.parts.push(Part { units: Units::Binary, columns: machine.layers[second].size(), cells });
        Ok(Cow::Owned(rows))
    }
}

struct MeanFieldPosterior<'a> {
    model: &'a Undirected,
    guess: Network,
    steps: usize,
}

impl Posterior for MeanFieldPosterior<'_> {
    fn given<'a>(&'a self, observed: &'a Observed, isa: Isa) -> Box<dyn Proposal + 'a> {
        let Undirected { machine, base, .. } = self.model;
        let field = MeanField::from_network(machine, &self.guess, base, observed, MeanField::SWEEPS, isa);
        Box::new(FromMeanField { field, steps: self.steps })
    }

    fn cost_of_sums(&self, rows: &Rows, enough: f64) -> f64 {
        cost_with_rows(&self.model.machine, rows, enough)
    }

    fn sum(&self, rows: &Rows, key: Key, run: Run) -> Result<Vec<f64>> {
        let engine = &Engine::exact(self.model.machine.clone(), run.isa);
        let scorer = Scorer { engine, groups: &self.model.base.mixture(), effort: None, key };
        Ok(scorer.log_f(rows, run.observer)?.into_iter().map(|(log_f, _)| log_f).collect())
    }
}
