//! What to evaluate, and how hard to try.

use crate::base::check_range;
use crate::{Cluster, Device, Result};
use harmonium_kernels::Key;
use serde::{Deserialize, Serialize};

/// A way to compute or estimate the likelihood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// A sum over every state of the smaller layer
    Exact,
    /// Annealed importance sampling, which tends to overstate the likelihood
    Ais,
    /// Reverse annealing from the data, which tends to understate it
    Raise,
    /// Simple importance sampling: of a Helmholtz machine's hidden units, or else of Z, if there are few units
    Importance,
    /// A deep model's variational lower bound, with Z from AIS
    Bound,
    /// The conservative sampling-based likelihood, often low by tens of nats
    Csl,
    /// The log pseudo-likelihood of each row, which is not comparable with a likelihood
    Pseudo,
}

/// Where annealing starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Start {
    /// A mixture of the training data's groups, each with independent columns
    #[default]
    Groups,
    /// Independent columns with the training data's frequencies
    BaseRate,
    /// Every state equally likely; a far longer way
    Uniform,
    /// Every state of the hidden units equally likely, with the visible ones summed out; for an RBM of many sharp columns
    Hidden,
}

/// Options of an evaluation. `None` takes the default.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// Methods, separated by commas [default: exact if that is cheap, else ais,raise, and for a deep model bound]
    #[cfg_attr(feature = "clap", arg(long = "method", value_name = "LIST", value_delimiter = ',', ignore_case = true))]
    pub methods: Vec<Method>,
    /// Temperatures in each annealing run [default: 5000 to 20000 as the model needs, or 2000 for a gated or covariance model, and more if AIS and RAISE disagree]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub steps: Option<usize>,
    /// AIS runs; RAISE makes two runs from each of as many rows [default: 100, or 4 for each row of a gated model]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub chains: Option<usize>,
    /// Draws of a deep model's hidden units for each row [default: 100, or 1000 for a Helmholtz machine]
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub samples: Option<usize>,
    /// Where annealing starts [default: groups, unless another start finds more of Z]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub start: Option<Start>,
    /// Anneal until AIS and RAISE agree this closely. With --steps, only the gap that counts as agreement [default: 1]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NATS"))]
    pub tolerance: Option<f64>,
    /// When to give up on --tolerance [default: 600]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS", requires = "tolerance", conflicts_with = "steps"))]
    pub time_limit: Option<f64>,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
    /// Where the chains run
    #[cfg_attr(feature = "clap", arg(skip))]
    pub device: Device,
    /// The processes that share the chains. Each gets the whole result
    #[cfg_attr(feature = "clap", arg(skip))]
    pub cluster: Cluster,
}

impl EvaluateOptions {
    pub(crate) fn key(&self) -> Key {
        Key::new(self.seed).named("evaluate")
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range("steps", self.steps, 1..=100_000_000)?;
        check_range("chains", self.chains, 2..=1_000_000)?;
        check_range("samples", self.samples, 2..=100_000)?;
        check_range("time-limit", self.time_limit, 0.0..=1e9)?;
        check_range("tolerance", self.tolerance, 1e-6..=1e6)
    }
}
