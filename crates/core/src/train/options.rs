//! What a user can ask of training.

use crate::Result;
use crate::error::check_range;
use crate::units::Units;
use serde::{Deserialize, Serialize};

/// Declares an enum that flags, configuration files and model files all spell alike.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variants:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name { $($variants)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    };
}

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

/// Options of training. `None` takes a default that suits the data. A configuration file has the flags' names as keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct TrainOptions {
    /// The kind of model [default: rbm]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub model: Option<Family>,
    /// Hidden units, or a mixture's components
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_delimiter = ','))]
    #[serde(deserialize_with = "one_or_several")]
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

fn one_or_several<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<Vec<usize>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a whole number, or a list of them")]
    enum Sizes {
        One(usize),
        Several(Vec<usize>),
    }
    Ok(Option::deserialize(deserializer)?.map(|sizes| match sizes {
        Sizes::One(size) => vec![size],
        Sizes::Several(sizes) => sizes,
    }))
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
        check_range("sparsity", self.sparsity, 0.0..=1.0)?;
        check_range("sparsity-cost", self.sparsity_cost, 0.0..=1e6)
    }
}
