//! What a machine has learned: its filters, the contacts between its sites, the effects of mutations, and how its
//! samples compare with data.

mod activity;
mod contacts;
mod filters;
mod frequencies;
mod mutations;
mod responses;

pub use activity::{active_counts, independent_counts, triplet_correlations};
pub use contacts::{contact_map, hidden_variances};
pub use filters::{Filters, visible_means};
pub use frequencies::{connected_correlations, frequencies};
pub use mutations::{mutation_scan, variant_scores};
pub use responses::Responses;
