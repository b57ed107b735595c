//! Using a model: samples, completions and features. All are the same sampler under different clamps.

mod denoise;
mod directed;
mod features;
mod grey;
mod posterior;
mod sample;
mod steer;
mod tempered;
mod third;

pub use denoise::denoise;
pub use features::{encode, hidden_means, reconstruct, squared_errors};
pub use posterior::{Completion, InferOptions, complete, generate};
pub use sample::{Conditions, Drawn, SampleOptions, Sampling, annealing_frames, sample};
pub use tempered::Mixing;
pub use third::{first_features, transform};

use crate::anneal::{Ladder, Tempering, rising};
use crate::chains::Chains;
use crate::engine::Engine;
use crate::level::Path;
use crate::machine::Side;
use harmonium_kernels::Key;

/// β at each of so many sweeps. The last half are at the target, where modes that appear only late can still fill.
fn settling(sweeps: usize) -> impl Fn(usize) -> f32 + Sync {
    rising(sweeps - sweeps / 2)
}

/// Draws the free units from the path's start and anneals them.
pub(crate) fn settle(chains: &mut Chains, engine: &Engine, path: &Path, sweeps: usize, key: Key) {
    chains.sample(engine, path.first(), Side::Visible, key.named("start"));
    Tempering { engine, path, schedule: &settling(sweeps), kept: Side::Visible, key }.climb(chains, 0..sweeps, None);
}
