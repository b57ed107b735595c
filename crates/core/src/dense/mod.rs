//! Layers as dense matrices, a row for each row of data: for mean field, and for networks.

mod bands;
mod descent;
mod observed;
mod pass;

pub(crate) use bands::{in_bands, in_shares, map_ranges, threads_for, with_crew};
pub use descent::Gradient;
pub use observed::Observed;
pub(crate) use observed::to_rows;
pub use pass::Pass;
