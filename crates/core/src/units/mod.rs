//! Unit types. Each is an exponential family, and lives in a file of its own.
//!
//! A unit has log weight `bias * x + Σ shape[k] * T_k(x)`. Row 0 of a layer's parameters is the bias and the other rows
//! are the shapes, which only real-valued units have. The weight is linear in all of them, so the geometric path between
//! two layers is a straight line in their parameters, and the likelihood gradient is a difference of mean statistics.

mod binary;
mod categorical;
mod counts;
mod gaussian;
mod layer;
mod rectified;
mod state;
mod unit;

pub use layer::{LARGEST_PARAMETER, Layer};
pub use state::State;
pub(crate) use unit::{ColumnSums, Given, Moments, Packing, Position, Unit};

use crate::base::choice;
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

impl Units {
    pub(crate) fn unit(self) -> &'static dyn Unit {
        match self {
            Units::Binary => &binary::Binary { is_spin: false },
            Units::Spin => &binary::Binary { is_spin: true },
            Units::Gaussian => &gaussian::Gaussian,
            Units::Counts => &counts::Counts,
            Units::Categorical(_) => &categorical::Categorical,
            Units::Relu => &rectified::Halves { two_sided: false },
            Units::Drelu => &rectified::Halves { two_sided: true },
        }
    }

    pub fn name(self) -> &'static str {
        self.unit().name()
    }

    /// Units for each column: one for each colour, or else one.
    pub fn per_column(self) -> usize {
        if let Units::Categorical(colours) = self { colours.into() } else { 1 }
    }

    /// How many values a column takes, where its state is held as bits.
    pub fn choices(self) -> Option<usize> {
        match self {
            Units::Binary | Units::Spin => Some(2),
            Units::Categorical(colours) => Some(colours.into()),
            _ => None,
        }
    }

    pub fn is_real(self) -> bool {
        self.unit().packing() == Packing::Reals
    }
}

choice! {
    /// The units of a hidden layer.
    HiddenUnits {
        /// 0 or 1
        Binary,
        /// -1 or 1
        Spin,
        /// A non-negative real number
        Relu,
        /// A real number, with a learned potential on each side of zero
        Drelu,
        /// A real number with a quadratic potential, which makes a Hopfield-Potts model
        Gaussian,
    }
}

/// Each choice of hidden units, with the unit type that it stands for.
pub(crate) const HIDDEN_UNITS: &[(HiddenUnits, Units)] = &[
    (HiddenUnits::Binary, Units::Binary),
    (HiddenUnits::Spin, Units::Spin),
    (HiddenUnits::Relu, Units::Relu),
    (HiddenUnits::Drelu, Units::Drelu),
    (HiddenUnits::Gaussian, Units::Gaussian),
];

impl From<HiddenUnits> for Units {
    fn from(choice: HiddenUnits) -> Units {
        HIDDEN_UNITS.iter().find(|pair| pair.0 == choice).expect("the table has every choice").1
    }
}
