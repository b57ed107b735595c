//! Unit types.

use serde::{Deserialize, Serialize};

/// The kind of value that the units of a layer take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Units {
    /// 0 or 1.
    Binary,
    /// −1 or +1. Inside a machine they are held as the equivalent 0/1 units.
    Spin,
    /// A real number.
    Gaussian,
    /// Word counts with a given total (replicated softmax).
    Counts,
    /// One of this many colours at each site (Potts).
    Categorical(u16),
    /// A non-negative real number (truncated Gaussian).
    Relu,
    /// A real number with a separate quadratic potential on each side of zero.
    Drelu,
}
