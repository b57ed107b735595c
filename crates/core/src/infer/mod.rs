//! Using a model: samples, completions and features. All are the same sampler under different clamps.

mod classes;
mod denoise;
mod directed;
mod features;
mod grey;
mod posterior;
mod sample;
mod sentences;
mod steer;
mod tempered;
mod three_way;

pub use classes::class_probabilities;
pub use denoise::denoise;
pub use features::{encode, hidden_means, reconstruct, squared_errors};
pub use posterior::{Completion, InferOptions, complete, generate};
pub use sample::{Conditions, Drawn, SampleOptions, Sampling, annealing_frames, sample};
pub use sentences::nearest_sentences;
pub use tempered::Mixing;
pub use three_way::{first_features, transform};
