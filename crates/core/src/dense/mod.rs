//! Layers as dense matrices, a row for each row of data: for mean field, and for networks.

mod adversarial;
mod bands;
mod gradient;
mod observed;
mod pass;
mod products;
mod sweeps;

use bands::{CELL_COST, add_in_bands, alone, map_shares};
pub use bands::{collect_ranges, in_bands, in_shares, map_observed, map_ranges, threads_for, with_crew};
pub(crate) use bands::{copy_in_bands, from_bands};
pub use gradient::{CouplingShape, Gradient};
pub(crate) use observed::impose;
pub use observed::{Observed, copy_row_of_each, to_rows};
pub use pass::Pass;
pub(crate) use pass::UNIT_COST;
pub use products::product;
pub(crate) use products::{Products, banded_product, transposed};
use sweeps::RoundedWeights;
