//! What a user can ask of training.

use super::{Code, Family, Pretraining};
use crate::base::check_range;
use crate::learn::{Objective, Optimizer, Sampler, Schedule};
use crate::units::HiddenUnits;
use crate::{Cluster, Device, Result};

/// Options of training. `None` takes a default that suits the data.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct TrainOptions {
    /// The kind of model [default: rbm, or multimodal for several inputs]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub model: Option<Family>,
    /// Hidden units, or a mixture's components; for a deep model, each layer's from the bottom up, such as 500,1000.
    /// For a covariance model, its covariance units and then any mean units
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_delimiter = ','))]
    pub hidden: Option<Vec<usize>>,
    /// The sizes of one input's hidden layers, in place of those that --hidden gives below the joint layer
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=N,..", value_parser = parse_pathway))]
    pub pathway: Vec<(String, Vec<usize>)>,
    /// The factors of a gated, covariance or caption model. With 0, a gated model has a weight for every triple of units
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub factors: Option<usize>,
    /// The principal components that a covariance model's units see [default: those with a variance from 0.03]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub components: Option<usize>,
    /// Makes a gated model one of x and y together, and not of y given x
    #[cfg_attr(feature = "clap", arg(long))]
    pub joint: bool,
    /// How many words a caption model looks back [default: 8]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub lookback: Option<usize>,
    /// The hidden units' type
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub hidden_units: Option<HiddenUnits>,
    /// The sampler of the negative phase [default: grouped]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub sampler: Option<Sampler>,
    /// What to maximise [default: likelihood]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub objective: Option<Objective>,
    /// Gibbs sweeps for each update, or a covariance model's Hamiltonian moves
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub sweeps: Option<usize>,
    /// Persistent chains
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub chains: Option<usize>,
    /// Rows for each update [default: 100, or 128 for a deep model]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub batch: Option<usize>,
    /// Passes over the data; for a deep model, in its last stage
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub epochs: Option<usize>,
    /// The learning rate at the start
    #[cfg_attr(feature = "clap", arg(long, value_name = "R"))]
    pub learning_rate: Option<f64>,
    /// How the learning rate falls [default: linear]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub schedule: Option<Schedule>,
    /// The optimiser
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub optimizer: Option<Optimizer>,
    /// The share of the last step, or for Adam of the last mean gradient, that is kept
    #[cfg_attr(feature = "clap", arg(long, value_name = "M"))]
    pub momentum: Option<f64>,
    /// The L2 penalty on the weights
    #[cfg_attr(feature = "clap", arg(long, value_name = "D"))]
    pub weight_decay: Option<f64>,
    /// The pseudo-likelihood's L2 penalty on the fields [default: 0.01 / rows]
    #[cfg_attr(feature = "clap", arg(long, value_name = "D"))]
    pub field_decay: Option<f64>,
    /// The pseudo-likelihood has converged when an iteration gains fewer nats for each parameter that the rows determine [default: 0.001, or 0.0001 for binary columns]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NATS"))]
    pub tolerance: Option<f64>,
    /// A file with the pairs of columns that a fully visible model couples, one a line, or those lines themselves [default: all]
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub edges: Option<String>,
    /// The L1b penalty, which makes every hidden unit's weights about equally sparse [default: 0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "L"))]
    pub l1b: Option<f64>,
    /// The L1 penalty, which makes a fully visible model's graph sparse; for a covariance model, on its filters and mean weights [default: 0, or 0.001 for that]
    #[cfg_attr(feature = "clap", arg(long, value_name = "L"))]
    pub l1: Option<f64>,
    /// The share of a caption model's weights that each update takes away, as a multiple of the learning rate [default: 0.3]
    #[cfg_attr(feature = "clap", arg(long, value_name = "D"))]
    pub decoupled_decay: Option<f64>,
    /// The share of rows for which each binary hidden unit should be on [default: 0.1 for documents]
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub sparsity: Option<f64>,
    /// How hard --sparsity pulls; 0 turns it off [default: 0.4]
    #[cfg_attr(feature = "clap", arg(long, value_name = "C"))]
    pub sparsity_cost: Option<f64>,
    /// The least noise of a Gaussian unit, in standard deviations of its column [default: 0.05; more for patches and several inputs]
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub least_sigma: Option<f64>,
    /// Passes over the data for a deep model's layers, before they are trained together: one number, or one for each
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_delimiter = ','))]
    pub pretraining_epochs: Option<Vec<usize>>,
    /// How a DBM's layers are first trained [default: first, or doubled beside mean field]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub pretraining: Option<Pretraining>,
    /// Train a DBM with so many sweeps of mean field, in place of draws from its posterior [default: 3 with labels or several inputs]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub mean_field: Option<usize>,
    /// Draws for each row in wake-sleep; more than 1 makes it reweighted [default: 5, or 1 for a DBN]
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub samples: Option<usize>,
    /// An autoencoder's code [default: real]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub code: Option<Code>,
    /// Take steps in the plain parameters, not the centred ones
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_centring: bool,
    /// Hold no rows out, and estimate no likelihood during training
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_monitor: bool,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
    /// Where to compute
    #[cfg_attr(feature = "clap", arg(skip))]
    pub device: Device,
    /// The processes that share the batch and the chains
    #[cfg_attr(feature = "clap", arg(skip))]
    pub cluster: Cluster,
}

#[cfg(feature = "clap")]
fn parse_pathway(text: &str) -> std::result::Result<(String, Vec<usize>), &'static str> {
    let sizes = |list: &str| list.split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>();
    let parsed = text.split_once('=').and_then(|(name, list)| Some((name.trim().to_lowercase(), sizes(list)?)));
    parsed.ok_or("expected NAME=SIZES, such as tags=256,128")
}

impl TrainOptions {
    /// The names of the fields that are set.
    pub(crate) fn given(&self) -> Vec<&'static str> {
        macro_rules! are_set {
            ($($field:ident)*) => { [$((stringify!($field), self.$field.is_some())),*] };
        }
        let options = are_set! {
            hidden factors components lookback hidden_units sampler objective sweeps chains batch epochs learning_rate schedule
            optimizer momentum weight_decay l1b sparsity sparsity_cost least_sigma pretraining_epochs pretraining mean_field
            samples code l1 decoupled_decay field_decay tolerance edges
        };
        let switches = [
            ("pathway", !self.pathway.is_empty()),
            ("joint", self.joint),
            ("no_centring", self.no_centring),
            ("no_monitor", self.no_monitor),
        ];
        options.into_iter().chain(switches).filter(|pair| pair.1).map(|pair| pair.0).collect()
    }

    /// Checks each option on its own, which needs no data.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.hidden.iter().flatten().try_for_each(|&size| check_range("hidden", Some(size), 1..=1_000_000))?;
        for &size in self.pathway.iter().flat_map(|(_, sizes)| sizes) {
            check_range("pathway", Some(size), 1..=1_000_000)?;
        }
        check_range("factors", self.factors, 0..=1_000_000)?;
        check_range("lookback", self.lookback, 1..=100)?;
        for &epochs in self.pretraining_epochs.iter().flatten() {
            check_range("pretraining-epochs", Some(epochs), 0..=1_000_000_000)?;
        }
        check_range("mean-field", self.mean_field, 1..=10_000)?;
        check_range("samples", self.samples, 1..=10_000)?;
        check_range("sweeps", self.sweeps, 1..=1_000_000)?;
        check_range("chains", self.chains, 1..=100_000)?;
        check_range("batch", self.batch, 1..=1_000_000_000)?;
        check_range("epochs", self.epochs, 0..=1_000_000_000)?;
        check_range("learning-rate", self.learning_rate, 0.0..=f64::from(f32::MAX))?;
        check_range("momentum", self.momentum, 0.0..=0.9999)?;
        check_range("weight-decay", self.weight_decay, 0.0..=1e6)?;
        check_range("field-decay", self.field_decay, 0.0..=1e6)?;
        check_range("tolerance", self.tolerance, 0.0..=1e6)?;
        check_range("l1b", self.l1b, 0.0..=1e6)?;
        check_range("l1", self.l1, 0.0..=1e6)?;
        check_range("decoupled-decay", self.decoupled_decay, 0.0..=1e6)?;
        check_range("least-sigma", self.least_sigma, 0.001..=100.0)?;
        check_range("sparsity", self.sparsity, 0.0..=1.0)?;
        check_range("sparsity-cost", self.sparsity_cost, 0.0..=1e6)
    }
}

/// Options of fine-tuning. `None` takes a default that suits the data.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct FinetuneOptions {
    /// Passes over the rows; with labels, over those that have one
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub epochs: Option<usize>,
    /// Rows for each update [default: 128]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub batch: Option<usize>,
    /// The learning rate at the start; it falls to zero
    #[cfg_attr(feature = "clap", arg(long, value_name = "R"))]
    pub learning_rate: Option<f64>,
    /// The optimiser [default: adam]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub optimizer: Option<Optimizer>,
    /// The L2 penalty on the weights
    #[cfg_attr(feature = "clap", arg(long, value_name = "D"))]
    pub weight_decay: Option<f64>,
    /// The share of a classifier's hidden units that each row goes without, in layers of 50 or more [default: 0.3, 0.1 beside --adversarial, or 0.5 for several inputs]
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub dropout: Option<f64>,
    /// The same for its inputs [default: 0.2, 0.1 or 0.4]
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub input_dropout: Option<f64>,
    /// Move each row towards a wrong answer, by this share of the rows' spread [default: 0.15 for black and white pictures, unless a dropout is given]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE"))]
    pub adversarial: Option<f64>,
    /// Start a classifier of the same shape from random weights, to see what the model's own are worth
    #[cfg_attr(feature = "clap", arg(long))]
    pub random_start: bool,
    /// An autoencoder's code [default: the model's own, or real]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub code: Option<Code>,
    /// Hold no rows out, and never stop early
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_monitor: bool,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
}

impl FinetuneOptions {
    /// What it shares with training.
    pub(crate) fn shared(&self) -> TrainOptions {
        let FinetuneOptions { epochs, batch, learning_rate, optimizer, weight_decay, no_monitor, seed, .. } = *self;
        TrainOptions { epochs, batch, learning_rate, optimizer, weight_decay, no_monitor, seed, ..Default::default() }
    }

    /// Checks each option on its own, which needs no data.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        check_range("dropout", self.dropout, 0.0..=0.95)?;
        check_range("input-dropout", self.input_dropout, 0.0..=0.95)?;
        check_range("adversarial", self.adversarial, 0.0..=1.0)?;
        self.shared().check()
    }
}
