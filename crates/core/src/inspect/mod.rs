//! What a machine has learned: its filters, the contacts between its sites, the effects of mutations, how its samples
//! compare with data, and which rows its features bring together.

mod contacts;
mod filters;
mod frequencies;
mod mutations;
mod nearest;

pub use contacts::{ContactMap, SEPARATION, contact_map, hidden_variances};
pub use filters::{Filters, visible_means};
pub use frequencies::{column_means, connected_correlations, frequencies, pearson};
pub use mutations::{mutation_scan, variant_scores};
pub use nearest::nearest;
