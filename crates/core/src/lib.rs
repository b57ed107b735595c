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

pub mod analysis;
pub mod backend;
pub mod base;
pub mod dense;
pub mod estimate;
pub mod infer;
pub mod learn;
pub mod machine;
pub mod mcmc;
pub mod models;
pub mod rows;
pub mod train;
pub mod units;

pub use backend::Device;
pub use base::{Cluster, Error, Ranks, Result, Run};
pub use harmonium_kernels::{Isa, Key, Matrix};
pub use models::Model;
