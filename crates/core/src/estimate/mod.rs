//! Exact sums, AIS, RAISE, mean field and the other estimators, for one machine of any family.

mod annealed;
mod averages;
mod carry;
pub mod csl;
mod density;
mod evaluate;
pub mod exact;
mod from_mean_field;
mod marginal;
mod mean_field;
mod missing;
mod options;
pub mod pseudo;
mod result;
mod search;
mod starts;
mod tolerance;
mod variational;

pub(crate) use annealed::share_corrections;
pub use annealed::{Annealed, Annealer, ais};
pub use averages::{Average, Lengths, Offsets};
pub use carry::Carried;
pub use density::{Density, MachinePartition, Origins, Partition, RowWeight, Weighing, WithError};
pub use evaluate::evaluate;
pub use from_mean_field::FromMeanField;
pub use marginal::Marginal;
pub use mean_field::MeanField;
pub use missing::{Scorer, cost_with_rows, grey_key, missing_columns};
pub use options::{EvaluateOptions, Method, Start};
pub use result::{Estimate, Evaluation, Verdict};
pub use search::least_log_z;
pub use starts::evaluate_from_best_start;
pub use tolerance::{Opening, anneal_to_agreement, anneal_to_tolerance};
pub(crate) use variational::observe_as_bits;
pub use variational::{Posterior, Proposal, Variational};
