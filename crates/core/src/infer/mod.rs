//! Using a model: samples, completions and features. All are the same sampler under different clamps.

mod complete;
mod denoise;
mod gaussian;
mod grey;
mod options;
mod posterior;
mod redrawn;
mod residuals;
mod sample;
mod steer;
mod survey;
mod tempered;

pub use complete::Completion;
pub(crate) use complete::{as_floats, complete, generate_by_chains, set_cell};
pub(crate) use denoise::denoise;
use gaussian::{ExactDraws, ExactPosterior, exact_hidden_means};
pub use options::{Conditions, Drawn, SampleOptions, Sampling};
use posterior::ClampedGibbs;
pub(crate) use posterior::hidden_layer_means;
pub use posterior::{Conditional, InferOptions, Inference, PosteriorSampler};
pub(crate) use redrawn::{PILOT, SMALLEST_POPULATION, anneal_population, pilot_noise, population_sweeps};
pub use sample::rows_of_groups;
pub(crate) use sample::{SampleChains, annealing_frames, sample_machine};
pub use steer::steered;
pub use survey::{Conditionals, Known, Witness, survey};
pub use tempered::{Budget, Mixing, Tempered, broadest_path};
