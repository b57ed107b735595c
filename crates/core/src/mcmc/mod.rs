//! Markov chains: the Gibbs sampler, annealing and tempering. They know nothing of training.

pub mod anneal;
pub mod chains;
pub(crate) mod collapsed;
mod lateral;
pub(crate) mod on_device;
pub mod population;
pub mod spacing;
mod stored;
pub mod temper;
