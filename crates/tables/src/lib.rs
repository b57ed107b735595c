//! Internal to `harmonium`: a table's values as the states of a machine, and back.
//!
//! A [`Coding`] gives each column of a [`Frame`] a few states: bins for a number, and groups of categories. Where other columns
//! nearly fix a column, the states are those of what they leave open. The machine is a model of the states alone, and
//!
//! ```text
//! p(row) = p(states) × Π p(value | its state, the columns that it follows)
//! ```
//!
//! is a density in the user's units. Given the machine's hidden units the columns form a small Bayesian network, from which
//! missing values are drawn by importance sampling.

mod checks;
mod coding;
mod frame;
mod infer;
mod numeric;
mod relations;
mod states;
mod trees;

pub use checks::{PairFit, detection, nearest_distances, worst_pairs};
pub use coding::{Coding, Design};
pub use frame::{Frame, Kind};
pub use infer::{Belief, Condition, Engine, Test};
