//! The parts of training that every family shares: batches, gradients, negative phases and optimisers.

mod backend;
mod batches;
mod context;
mod cpu;
mod gpu;
mod inputs;
mod learner;
mod moves;
mod negative;
mod network;
mod online_ais;
mod optimizer;
mod phases;
mod settings;
mod sklearn;
mod tempered_chains;
mod trajectory;

pub(crate) use backend::{LearnerParts, MachineUpdates, NetworkStep, NetworkUpdates};
pub use batches::{Batches, Paged, Pages};
pub use context::{Resumable, UpdateContext};
pub use cpu::{Product, ResponseRows, Responses, Slot, uppers, whole_product};
pub(crate) use gpu::GpuUpdates;
pub use inputs::{Inputs, Jacobian, Labelling, Reads, precision_ceilings};
pub(crate) use learner::TRACKING;
pub use learner::{Learner, LearnerStart, Memory};
pub use moves::Moves;
pub(crate) use negative::{ChainStart, NegativePhase, chain_length};
pub use network::NetworkLearner;
pub use online_ais::{ONLINE_CHAINS, OnlineAis};
pub use optimizer::{History, Rule};
pub use phases::{Batch, Phases, average_coefficients};
pub use settings::{Objective, Optimizer, Sampler, Schedule, Settings};
pub use sklearn::{SklearnRbm, SparseRows};
pub(crate) use tempered_chains::{PLACING_SWEEPS, TemperedChains, exchange};
pub(crate) use trajectory::TrajectoryChains;
