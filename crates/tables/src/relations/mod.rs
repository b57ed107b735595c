//! Relations between columns that are too tight for hidden units to learn, and how they are found.
//!
//! A column that follows from others is coded by what they leave open. That is a change of variables with a triangular Jacobian,
//! so the likelihood stays one of the user's values. A [`Rule`] only excludes rows.

mod blocks;
mod formula;
mod lookup;
mod regression;
mod rules;
mod search;

pub use blocks::one_hot_blocks;
pub use formula::Formula;
pub use lookup::Lookup;
pub use rules::Rule;
pub use search::{Evidence, find_relations};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    Formula(Formula),
    Lookup(Lookup),
}

impl Relation {
    /// The columns that it follows from.
    pub fn parents(&self) -> Vec<usize> {
        match self {
            Relation::Formula(formula) => formula.terms.iter().map(|term| term.column).chain(formula.key).collect(),
            Relation::Lookup(lookup) => lookup.keys.clone(),
        }
    }

    /// Whether it held in every training row.
    pub fn is_exact(&self) -> bool {
        match self {
            Relation::Formula(formula) => formula.is_exact(),
            Relation::Lookup(lookup) => lookup.is_exact(),
        }
    }
}
