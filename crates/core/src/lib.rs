//! Internal to `harmonium`: the mathematics. It prints nothing and knows no data formats.
//!
//! A machine gives states the weight `f(v, h) = exp(−E)`, where
//!
//! ```text
//! −E = Σ layers' potentials + Σ couplings v' W h        W: a row for each unit of the lower layer
//! ```
//!
//! `f(v)` is that weight with the hidden units summed out, `Z` is its total, and `p(v) = f(v) / Z`. Logarithms are
//! natural, and sums of them are kept in `f64`. Parallel work runs on the current rayon pool, and no result depends on
//! its size.

pub mod anneal;
pub mod archive;
pub mod chains;
mod choice;
mod cluster;
mod collapsed;
mod copies;
pub mod deep;
pub mod dense;
pub mod device;
pub mod diagnose;
pub mod engine;
mod error;
pub mod evaluate;
mod fitted;
pub mod infer;
pub mod inspect;
mod lateral;
pub mod layer;
pub mod level;
pub mod machine;
pub mod memory;
pub mod observer;
mod parallel;
pub mod plain;
pub mod population;
pub mod principal;
pub mod rows;
pub mod spacing;
pub mod split;
pub mod state;
pub mod statistics;
mod storage;
pub mod temper;
pub mod third;
pub mod train;
pub mod units;

pub use cluster::{Cluster, Ranks};
pub use device::Device;
pub use error::{Error, Result};
pub use fitted::Fitted;
pub use harmonium_kernels::{Isa, Key, Matrix};
