//! What every family of models is asked.

use super::{Code, Design, Family, Layered, Stage, StagePlan};
use crate::dense::{Observed, map_observed};
use crate::estimate::{Density, EvaluateOptions, Evaluation, Marginal, MeanField, Offsets, evaluate_from_best_start};
use crate::infer::{
    Conditional, Conditions, Drawn, InferOptions, SampleOptions, annealing_frames, denoise, generate_by_chains,
    sample_machine,
};
use crate::learn::LearnerStart;
use crate::machine::{BaseRates, Machine, Undirected};
use crate::rows::Rows;
use crate::units::Layer;
use crate::{Error, Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};

/// The parameters of a model, as far as they can be listed without knowing its family.
pub trait Parameters {
    fn base(&self) -> &BaseRates;

    fn base_mut(&mut self) -> &mut BaseRates;

    /// The whole model, if it is one Boltzmann machine.
    fn as_machine(&self) -> Option<&Undirected> {
        None
    }

    /// The Boltzmann machine whose Z the likelihood needs.
    fn undirected(&self) -> Option<&Undirected> {
        self.as_machine()
    }

    fn undirected_mut(&mut self) -> Option<&mut Undirected> {
        None
    }

    /// The graphs that hold its other parameters, in a fixed order.
    fn networks(&self) -> Vec<&Machine> {
        Vec::new()
    }

    /// All its tiers in one machine, without a label, and with the weights that lead upwards.
    fn upward(&self) -> Machine {
        self.base().machine.clone()
    }

    /// The visible layers and whatever is coupled to them, with the weights that generate rows.
    fn bottom(&self) -> Machine {
        self.upward().truncated(1)
    }

    /// The number of learned values. The inputs of a network have none of their own.
    fn count(&self) -> usize {
        let of_machine = self.undirected().map_or(0, |model| model.machine.parameters_from(0));
        of_machine + self.networks().iter().map(|network| network.parameters_from(network.visible)).sum::<usize>()
    }

    /// The sizes of a third-order model.
    fn design(&self) -> Option<Design> {
        None
    }

    /// The hidden layers from the bottom up, without a label unit.
    fn hidden_layers(&self) -> Vec<Layer> {
        self.upward().hidden_layers().to_vec()
    }

    /// The number of features in each tier of them.
    fn hidden_sizes(&self) -> Vec<usize> {
        self.upward().tier_sizes()
    }

    /// Each copy of a visible layer that takes part in generating rows, apart from the base rates.
    fn generating_layers(&mut self, _part: usize) -> Vec<&mut Layer> {
        Vec::new()
    }
}

impl Parameters for Undirected {
    fn base(&self) -> &BaseRates {
        &self.base
    }

    fn base_mut(&mut self) -> &mut BaseRates {
        &mut self.base
    }

    fn as_machine(&self) -> Option<&Undirected> {
        Some(self)
    }

    fn undirected_mut(&mut self) -> Option<&mut Undirected> {
        Some(self)
    }

    fn upward(&self) -> Machine {
        self.machine.clone().truncated(self.machine.depth().max(1))
    }

    fn generating_layers(&mut self, part: usize) -> Vec<&mut Layer> {
        self.machines_mut().map(|machine| &mut machine.layers[part]).collect()
    }
}

/// One family's answers. By default they are those of a Boltzmann machine if the model is one, and a refusal if it is not.
///
/// [`Model`] checks options and rows before it asks.
pub trait ModelFamily: Sync {
    fn family(&self) -> Family;

    fn parameters(&self) -> &dyn Parameters;

    fn parameters_mut(&mut self) -> &mut dyn Parameters;

    /// Begins the stage of training that moves this model.
    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>>;

    /// What a user can do in place of a task that is refused.
    fn remedy(&self) -> &'static str {
        "train with --model rbm for that"
    }

    fn refusal(&self, task: &'static str) -> Error {
        Error::Unable { family: self.family().to_string(), task, remedy: self.remedy() }
    }

    /// The model as one Boltzmann machine, or else the refusal of a task that needs one.
    fn machine_for(&self, task: &'static str) -> Result<&Undirected> {
        self.parameters().as_machine().ok_or_else(|| self.refusal(task))
    }

    fn base(&self) -> &BaseRates {
        self.parameters().base()
    }

    fn networks(&self) -> Vec<&Machine> {
        self.parameters().networks()
    }

    fn hidden_layers(&self) -> Vec<Layer> {
        self.parameters().hidden_layers()
    }

    fn hidden_sizes(&self) -> Vec<usize> {
        self.parameters().hidden_sizes()
    }

    /// The number of learned values, without any classifier's.
    fn own_parameter_count(&self) -> usize {
        self.parameters().count()
    }

    /// Draws of the first layers of its Boltzmann machine, given some rows. There are none if the machine reads the rows itself.
    fn machine_states(&self, _observed: &Observed, _isa: Isa, _key: Key) -> Vec<Matrix> {
        Vec::new()
    }

    /// The model as tiers of features, if it can be fine-tuned.
    fn layered(&self) -> Option<&dyn Layered> {
        None
    }

    /// The number of classes of its label unit, if it has one.
    fn label_units(&self) -> Option<usize> {
        None
    }

    /// The values of its code, if it is an autoencoder.
    fn code(&self) -> Option<Code> {
        None
    }

    fn has_likelihood(&self) -> bool {
        true
    }

    /// Whether its likelihood has a Z that AIS and RAISE can estimate.
    fn has_partition(&self) -> bool {
        self.parameters().undirected().is_some_and(|model| !model.machine.couplings.is_empty())
    }

    /// Independent samples, in one process.
    fn draw(&self, count: usize, conditions: Conditions, options: &SampleOptions, run: Run) -> Result<Drawn> {
        sample_machine(self.machine_for("be sampled")?, count, conditions, options, run)
    }

    /// Some chains as they stand at each of some values of β, if its samples are annealed Gibbs chains.
    fn frames(&self, count: usize, betas: &[f32], sweeps: usize, isa: Isa, key: Key) -> Option<Vec<Rows>> {
        let model = self.parameters().as_machine().filter(|model| !model.machine.couplings.is_empty())?;
        Some(annealing_frames(model, count, betas, sweeps, isa, key))
    }

    fn conditional(&self) -> Result<Conditional<'_>> {
        self.machine_for("fill missing cells or denoise").map(Conditional::of_machine)
    }

    /// For rows of several inputs, the best guess at what is missing or so many draws of it, with any uncertainty.
    fn generate(
        &self,
        rows: &Rows,
        draws: usize,
        options: &InferOptions,
        run: Run,
    ) -> Result<(Vec<Rows>, Option<Rows>)> {
        generate_by_chains(self.conditional()?, rows, draws, options, run)
    }

    /// The best guess at each row before noise was added to it.
    fn denoise(&self, rows: &Rows, noise: Option<f64>, options: &InferOptions, run: Run) -> Result<Rows> {
        denoise(self.conditional()?, rows, noise, options, run)
    }

    /// Each row's means in a tier of hidden layers, counted from 1.
    fn means(&self, rows: &Rows, tier: usize, options: &InferOptions, run: Run) -> Result<Matrix> {
        let model = self.layered().ok_or_else(|| self.refusal("give features, having no hidden units"))?;
        let layers = self.parameters().upward().tier(tier);
        let beliefs = model.beliefs(options.sweeps.unwrap_or(MeanField::SWEEPS), run.isa);
        map_observed(rows, run, "encoding", |observed| Matrix::abreast(&beliefs(observed)[layers.clone()]))
    }

    /// For each row, the probability of each class of its label unit.
    fn label_probabilities(&self, _rows: &Rows, _run: Run) -> Result<Matrix> {
        Err(self.refusal("classify rows"))
    }

    fn density(&self, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        Ok(Box::new(Marginal::new(self.machine_for("give a likelihood")?, options, isa)?))
    }

    fn score(&self, rows: &Rows, offsets: &Offsets, options: &EvaluateOptions, run: Run) -> Result<Evaluation> {
        evaluate_from_best_start(|options| self.density(options, run.isa), rows, offsets, options, run.observer)
    }
}
