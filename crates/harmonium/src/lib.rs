//! Boltzmann machines: fast training, and likelihoods estimated from both sides.
//!
//! ```
//! use harmonium::{Data, EvaluateOptions, Method, SampleOptions, TrainOptions, Training};
//!
//! let [train, _, test] = Data::digits().split(0.0, 0.2, 1)?;
//! let mut options = TrainOptions::default();
//! options.hidden = Some(vec![12]);
//! options.epochs = Some(50);
//! let model = Training::new(&train, &options).run(&())?;
//!
//! // Twelve hidden units can be summed exactly, which shows how well the two estimates do.
//! let mut options = EvaluateOptions::default();
//! options.methods = vec![Method::Exact, Method::Ais, Method::Raise];
//! options.steps = Some(500);
//! let result = model.evaluate(&test, &options, &())?;
//! let [exact, ais] = [Method::Exact, Method::Ais].map(|method| result.log_likelihood[&method]);
//! assert!((ais.value - exact.value).abs() < 5.0 * ais.error);
//! println!("{result}");
//!
//! let samples = model.sample(10, None, &[], &SampleOptions::default(), &())?;
//! assert_eq!(samples.values().len(), 10 * 64);
//! # Ok::<(), harmonium::Error>(())
//! ```
//!
//! Log-likelihoods are in nats for each row, in the data's own units. Long calls take an [`Observer`], for progress and
//! cancellation; `&()` ignores both. They run on the current [rayon](https://docs.rs/rayon) pool, which by default has
//! every core, and a seed gives the same result on any number of threads.

#![warn(missing_docs)]

mod analogy;
#[doc(hidden)]
pub mod bindings;
mod captions;
mod cells;
mod checkpoints;
mod coded;
mod compare;
mod data;
mod designs;
mod diagnostics;
mod error;
mod evaluation;
mod info;
mod inspect;
mod layout;
mod model;
mod outputs;
mod potts;
mod predict;
mod questions;
mod reconstruction;
mod report;
mod sampling;
mod search;
mod shading;
mod training;
mod weights;

pub use captions::{Caption, Captioning, Captions};
pub use compare::{Comparison, Difference, Ranked, compare};
pub use data::Data;
pub use diagnostics::Diagnostics;
pub use error::{Error, ErrorKind, Result};
pub use harmonium_core::base::{Observer, Progress};
pub use harmonium_core::estimate::{Estimate, EvaluateOptions, Evaluation, Method, Start, Verdict};
pub use harmonium_core::infer::{InferOptions, Mixing, SampleOptions, Sampling};
pub use harmonium_core::learn::{Objective, Optimizer, Sampler, Schedule};
pub use harmonium_core::mcmc::Ladder;
pub use harmonium_core::models::{Code, Family, FinetuneOptions, Pretraining, TrainOptions};
pub use harmonium_core::units::HiddenUnits;
pub use harmonium_core::{Cluster, Device, Ranks};
pub use harmonium_data::{Alphabet, ColumnSummary, Decimal, Kind, Parts, Purpose, ReadOptions, Summary, VisibleUnits};
pub use harmonium_gpu::DeviceName;
pub use info::ModelInfo;
pub use inspect::{Assay, Contact, InspectOptions, Inspection, Precision, UnitWeights, VariantScore, View, Weight};
pub use model::Model;
pub use outputs::{Completion, Features, Samples};
pub use predict::Prediction;
pub use questions::{Answer, Answers, TargetPrediction};
pub use reconstruction::ReconstructionError;
pub use report::Report;
pub use search::{Match, Query, Search};
pub use training::Training;
pub use weights::ImportOptions;

/// The machine's most capable GPU, for the `device` of the options to train, evaluate or sample with.
pub fn gpu() -> Result<Device> {
    device(DeviceName::Gpu, &Cluster::default())
}

/// The device of that name. All the ranks of a `cluster` must call this together.
pub fn device(name: DeviceName, cluster: &Cluster) -> Result<Device> {
    Ok(harmonium_gpu::open(name, cluster.local_rank(), Default::default())?)
}
