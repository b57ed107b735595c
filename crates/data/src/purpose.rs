//! The job that data is read for.

use serde::{Deserialize, Serialize};

/// The job that data is read for. Some jobs accept data that the others must refuse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Purpose {
    /// Scoring or any other use.
    #[default]
    Any,
    /// Pictures give a model that exists the patches that they would give a new one.
    Train,
    /// A column of the model that a table lacks is added to it, with every cell missing.
    Complete,
    /// Grey levels that noise has pushed beyond black or white are cut off there.
    Denoise,
    /// Several inputs are kept as their files had them, so that the parts can be written. One may be a flat list.
    Split,
}
