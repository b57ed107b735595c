//! Exact sums, AIS, RAISE, mean field and the other estimators, for one machine of any family.

pub mod annealed;
pub(crate) mod averages;
pub(crate) mod csl;
pub mod exact;
pub mod mean_field;
pub mod missing;
mod options;
pub mod pseudo;
mod result;
pub(crate) mod tolerance;

pub use options::{Effort, EvaluateOptions, Method, Start};
pub use result::{Estimate, Evaluation, Verdict};
