//! Unit types. Each is an exponential family, and lives in a file of its own.
//!
//! A unit has log weight `bias * x + Σ shape[k] * T_k(x)`. Row 0 of a layer's parameters is the bias and the other rows
//! are the shapes, which only real-valued units have. The weight is linear in all of them, so the geometric path between
//! two layers is a straight line in their parameters, and the likelihood gradient is a difference of mean statistics.

mod binary;
mod categorical;
mod counts;
mod gaussian;
pub mod layer;
mod rectified;
pub mod state;

use harmonium_kernels::{Field, Isa, Key, Matrix};
use layer::Layer;
use serde::{Deserialize, Serialize};
use state::State;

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
            Units::Binary | Units::Spin => &binary::Binary,
            Units::Gaussian => &gaussian::Gaussian,
            Units::Counts => &counts::Counts,
            Units::Categorical(_) => &categorical::Categorical,
            Units::Relu => &rectified::Halves { two_sided: false },
            Units::Drelu => &rectified::Halves { two_sided: true },
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Units::Binary => "binary",
            Units::Spin => "spin",
            Units::Gaussian => "gaussian",
            Units::Counts => "counts",
            Units::Categorical(_) => "categorical",
            Units::Relu => "relu",
            Units::Drelu => "drelu",
        }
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
        matches!(self, Units::Gaussian | Units::Relu | Units::Drelu)
    }
}

/// One row of a layer, given its neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub isa: Isa,
    pub layer: &'a Layer,
    /// Multiplies `input`.
    pub beta: f32,
    pub input: &'a [f32],
    /// The row's number of words; 1 in a machine without counts.
    pub length: f32,
}

impl<'a> Given<'a> {
    #[inline]
    pub fn field(&self) -> Field<'a> {
        Field { bias: self.layer.bias(), beta: self.beta, input: self.input, units: self.layer.size() }
    }

    /// With further input that `beta` does not scale. `buffer` holds the sum.
    pub fn with_evidence<'b>(self, evidence: &[f32], buffer: &'b mut Vec<f32>) -> Given<'b>
    where
        'a: 'b,
    {
        buffer.clear();
        buffer.extend(self.input.iter().zip(evidence).map(|(input, evidence)| self.beta * input + evidence));
        Given { beta: 1.0, input: buffer, ..self }
    }
}

/// The equations of a unit type, for a whole row at a time. Slices are padded rows.
pub(crate) trait Unit: Sync {
    /// The value of each row of parameters in an untrained layer.
    fn neutral(&self) -> &'static [f32] {
        &[0.0]
    }

    /// Γ: the logarithm of the row's weight, summed over all its states.
    fn cumulant(&self, given: Given, scratch: &mut [f32]) -> f64;

    /// The derivative of Γ by each unit's input.
    fn mean(&self, given: Given, out: &mut [f32]);

    /// The second derivative of Γ by each unit's input.
    fn variance(&self, given: Given, out: &mut [f32]) {
        self.mean(given, out);
        let most = if given.layer.units == Units::Counts { given.length.max(1.0) } else { 1.0 };
        out.iter_mut().for_each(|mean| *mean *= 1.0 - *mean / most);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]);

    /// Σ shape[k] * T_k(x).
    fn shape_potential(&self, _layer: &Layer, _x: &[f32]) -> f64 {
        0.0
    }

    /// Adds `weight * T_k(x)` to row `k` of `out`, for each shape.
    fn add_shape_statistics(&self, _x: &[f32], _weight: f32, _out: &mut Matrix) {}

    /// The same, averaged over x.
    fn add_expected_shape_statistics(&self, _given: Given, _weight: f32, _out: &mut Matrix) {}

    /// Turns the gradient by the parameters into one by the coordinates that training moves.
    fn to_coordinates(&self, _parameters: &Matrix, _gradient: &mut Matrix) {}

    /// Moves the shapes by a step in those coordinates.
    fn move_shapes(&self, _parameters: &mut Matrix, _step: &Matrix) {}
}
