//! A run of training: a series of stages, each a loop over batches that is watched, and can be stopped and resumed.

mod balance;
mod checkpoint;
mod data;
mod given;
mod guard;
mod idle;
mod monitor;
mod running;
mod stream;
mod trainer;

pub(crate) use balance::{BALANCING_SHARES, FOR_ALIGNMENTS, rebalance};
pub(crate) use data::held_out_key;
pub use data::{TrainingData, other_inputs};
pub use given::{ChosenSettings, Difference, differences};
pub(crate) use monitor::DOUBT;
pub use monitor::{Monitor, POINTS};
pub(crate) use running::Running;
pub use stream::Stream;
pub use trainer::Trainer;
pub(crate) use trainer::{key_of, view};
