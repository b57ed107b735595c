//! Markov chains: the Gibbs sampler, annealing and tempering. They know nothing of training.

mod anneal;
mod census;
mod collapsed;
mod grouped;
mod hidden;
mod population;
mod spacing;
mod temper;

pub use anneal::{AnnealingPath, Betas, GibbsPath, WeightedChains, falling, rising};
pub(crate) use anneal::{anneal_blocks, rising_then_level};
pub use census::{Census, Effort, Share};
pub(crate) use census::{SHARPNESS, sorted_by_label, variance_within};
pub use collapsed::{Collapsed, LengthPath, share_of, stretched};
pub use grouped::GroupPath;
pub(crate) use grouped::likeliest;
pub(crate) use hidden::FLIPS;
pub use hidden::HiddenPath;
pub use population::{Population, append_visible, map_blocks, map_rows, no_rows};
pub(crate) use population::{ancestors, resample};
pub use spacing::Spacing;
pub use temper::{Ladder, LadderPath, LadderSite, Rungs, Tempering, TemperingLadder};
