//! What a user can ask of training.

use crate::Result;
use crate::choice::choice;
use crate::error::check_range;
use crate::units::Units;

choice! {
    /// A kind of model.
    Family {
        /// A restricted Boltzmann machine
        Rbm,
        /// Independent columns, the baseline
        Independent,
        /// A fully visible Boltzmann machine or Potts model
        Visible,
        /// A mixture of independent components, fitted by EM
        Mixture,
    }
}

choice! {
    /// The units of a hidden layer.
    HiddenUnits {
        /// 0 or 1
        Binary,
        /// -1 or 1
        Spin,
        /// A non-negative real number
        Relu,
        /// A real number, with a learned potential on each side of zero
        Drelu,
    }
}

impl From<HiddenUnits> for Units {
    fn from(units: HiddenUnits) -> Units {
        match units {
            HiddenUnits::Binary => Units::Binary,
            HiddenUnits::Spin => Units::Spin,
            HiddenUnits::Relu => Units::Relu,
            HiddenUnits::Drelu => Units::Drelu,
        }
    }
}

choice! {
    /// Where the model's side of the gradient comes from.
    Sampler {
        /// Contrastive divergence: chains restart from each batch. Quick features, poor likelihood
        Cd,
        /// Persistent chains
        Pcd,
        /// Persistent chains that swap states along a ladder of temperatures
        ParallelTempering,
        /// Persistent chains, each with a companion that wanders over the temperatures
        SimulatedTempering,
        /// Persistent chains that are heated and cooled now and then
        TemperedTransitions,
        /// Persistent chains that swap states with the run's earlier models, which the file keeps; best for clusters
        Trajectory,
    }
}

choice! {
    /// What training maximises.
    Objective {
        /// The likelihood, by sampling
        Likelihood,
        /// The pseudo-likelihood, with no sampling; for fully visible models
        Pseudo,
    }
}

choice! {
    /// How a gradient becomes a step.
    Optimizer {
        /// Stochastic gradient ascent
        Sgd,
        /// The same, with momentum
        Momentum,
        /// Adam
        Adam,
    }
}

choice! {
    /// How the learning rate falls over the run.
    Schedule {
        /// It does not
        Constant,
        /// In a straight line to zero
        Linear,
        /// Along half a cosine to zero
        Cosine,
        /// As 1/t, to a hundredth
        Inverse,
    }
}

/// Options of training. `None` takes a default that suits the data.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct TrainOptions {
    /// The kind of model [default: rbm]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub model: Option<Family>,
    /// Hidden units, or a mixture's components
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_delimiter = ','))]
    pub hidden: Option<Vec<usize>>,
    /// The hidden units' type
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub hidden_units: Option<HiddenUnits>,
    /// The sampler of the negative phase [default: pcd]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub sampler: Option<Sampler>,
    /// What to maximise [default: likelihood]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub objective: Option<Objective>,
    /// Gibbs sweeps for each update
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub sweeps: Option<usize>,
    /// Persistent chains
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub chains: Option<usize>,
    /// Rows for each update [default: 100]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub batch: Option<usize>,
    /// Passes over the data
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
    /// The L1b penalty, which makes every hidden unit's weights about equally sparse [default: 0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "L"))]
    pub l1b: Option<f64>,
    /// The share of rows for which each binary hidden unit should be on [default: 0.1 for documents]
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub sparsity: Option<f64>,
    /// How hard --sparsity pulls; 0 turns it off [default: 0.4]
    #[cfg_attr(feature = "clap", arg(long, value_name = "C"))]
    pub sparsity_cost: Option<f64>,
    /// The least noise of a Gaussian unit, in standard deviations of its column [default: 0.05, or 0.9 for patches]
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub least_sigma: Option<f64>,
    /// Take steps in the plain parameters, not the centred ones
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_centring: bool,
    /// Hold no rows out, and estimate no likelihood during training
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_monitor: bool,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
}

impl TrainOptions {
    /// Checks each option on its own, which needs no data.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.hidden.iter().flatten().try_for_each(|&size| check_range("hidden", Some(size), 1..=1_000_000))?;
        check_range("sweeps", self.sweeps, 1..=1_000_000)?;
        check_range("chains", self.chains, 1..=100_000)?;
        check_range("batch", self.batch, 1..=1_000_000_000)?;
        check_range("epochs", self.epochs, 0..=1_000_000_000)?;
        check_range("learning-rate", self.learning_rate, 0.0..=f64::from(f32::MAX))?;
        check_range("momentum", self.momentum, 0.0..=0.9999)?;
        check_range("weight-decay", self.weight_decay, 0.0..=1e6)?;
        check_range("l1b", self.l1b, 0.0..=1e6)?;
        check_range("least-sigma", self.least_sigma, 0.001..=100.0)?;
        check_range("sparsity", self.sparsity, 0.0..=1.0)?;
        check_range("sparsity-cost", self.sparsity_cost, 0.0..=1e6)
    }
}
