//! An RBM whose units are all Gaussian is one multivariate normal distribution, as in factor analysis.
//!
//! Integrating out a visible unit with bias b, precision γ and weights w takes `w w' / γ` from the precision matrix of the hidden
//! units, and adds `w b / γ` to their field.

use super::Machine;
use crate::Result;
use crate::base::Normal;
use crate::units::Units;
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

impl Machine {
    /// Whether it has one visible and one hidden layer, both Gaussian.
    pub fn is_gaussian(&self) -> bool {
        self.visible == 1 && self.layers.len() == 2 && self.layers.iter().all(|layer| layer.units == Units::Gaussian)
    }
}

/// A visible unit's b, γ and w.
pub(crate) type VisibleTerms = (f64, f64, DVector<f64>);

/// The log weight `constant + field' h − h' precision h / 2`.
#[derive(Clone)]
struct Quadratic {
    constant: f64,
    field: DVector<f64>,
    precision: DMatrix<f64>,
}

impl Quadratic {
    /// Adds `sign` times what integrating a visible unit out gives.
    fn add_integral(&mut self, sign: f64, (bias, gamma, weights): &VisibleTerms) {
        self.constant += sign * 0.5 * (bias * bias / gamma + (TAU / gamma).ln());
        self.field.axpy(sign * bias / gamma, weights, 1.0);
        self.precision.ger(-sign / gamma, weights, weights, 1.0);
    }
}

/// The hidden units of such a machine, with the visible ones integrated out.
pub(crate) struct HiddenGaussian {
    pub visible: Vec<VisibleTerms>,
    free: Quadratic,
}

impl HiddenGaussian {
    pub fn new(machine: &Machine) -> HiddenGaussian {
        let [visible, hidden] = [0, 1].map(|layer| &machine.layers[layer]);
        let vector = |values: &[f32]| DVector::from_fn(hidden.size(), |j, _| values[j].into());
        let terms = |unit: usize| {
            let [bias, gamma] = [0, 1].map(|k| visible.parameters.row(k)[unit].into());
            (bias, gamma, vector(machine.couplings[0].weights.row(unit)))
        };
        let visible = Vec::from_iter((0..visible.size()).map(terms));
        let precision = DMatrix::from_diagonal(&vector(hidden.parameters.row(1)));
        let mut free = Quadratic { constant: 0.0, field: vector(hidden.bias()), precision };
        visible.iter().for_each(|terms| free.add_integral(1.0, terms));
        HiddenGaussian { visible, free }
    }

    /// With some visible units held at their values. It takes no time for the others.
    fn holding(&self, observed: &[(u32, f32)]) -> Quadratic {
        let mut held = self.free.clone();
        for &(unit, value) in observed {
            let terms @ (bias, gamma, weights) = &self.visible[unit as usize];
            let value = f64::from(value);
            held.add_integral(-1.0, terms);
            held.constant += (bias - 0.5 * gamma * value) * value;
            held.field.axpy(value, weights, 1.0);
        }
        held
    }

    /// Their distribution, given the values of some visible units.
    pub fn given(&self, observed: &[(u32, f32)]) -> Result<Normal> {
        let Quadratic { field, precision, .. } = self.holding(observed);
        Normal::of_precision(precision, &field).ok_or_else(super::infinite_z)
    }

    /// ln f of those values, with all other units integrated out. Of no values, it is ln Z.
    pub fn log_f(&self, observed: &[(u32, f32)]) -> Result<f64> {
        let Quadratic { constant, field, precision } = self.holding(observed);
        let root = precision.cholesky().ok_or_else(super::infinite_z)?;
        Ok(constant + 0.5 * (field.len() as f64 * TAU.ln() - root.ln_determinant() + field.dot(&root.solve(&field))))
    }
}
