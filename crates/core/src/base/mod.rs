//! What every other layer uses: errors, limits, threads, ranks, the archive and plain numerical methods.

mod archive;
mod choice;
mod cluster;
mod error;
mod k_means;
mod memory;
mod nearest;
mod normal;
mod observer;
pub mod parallel;
mod principal;
mod run;
mod statistics;

pub use archive::{Archive, FORMAT};
pub(crate) use choice::choice;
pub use cluster::{Cluster, Ranks};
pub use error::{Error, Result};
pub(crate) use error::{check_range, require};
pub use k_means::KMeans;
pub(crate) use memory::check_memory;
pub use memory::shortage;
pub use nearest::nearest;
pub(crate) use normal::Normal;
pub(crate) use observer::PartOf;
pub(crate) use observer::in_rounds_of;
pub use observer::{Observer, Progress, Silent, in_rounds};
pub use principal::{MOST_COLUMNS, principal_axes};
pub(crate) use principal::{centred, dot, leading_axes};
pub use run::{Run, isa};
pub use statistics::{
    column_means, effective_sample_size, jackknife_error, leave_one_out, log_mean_exp, log_mean_exp_and_error,
    log_sum_exp, mean_and_error, pearson, ranking_precision, spearman,
};
pub(crate) use statistics::{pick, total_variance};
