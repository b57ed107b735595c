//! ReLU and dReLU units: one and two halves of a Gaussian (Tubiana, Cocco and Monasson, 2019).
//!
//! A ReLU has log weight `bias * x − γ x² / 2` for x ≥ 0, and parameters (bias, γ). A dReLU has
//! `bias * x + δ |x| − γ± x² / 2`, with γ₊ for x ≥ 0 and γ₋ below, and parameters (bias, δ, γ₊, γ₋); the paper's θ± are
//! `bias ± δ`. Rescaling such a unit and its weights leaves p(v) alone, so training holds γ, or γ₊γ₋, fixed.

use super::{Given, Layer, Packing, Position, State, Unit};
use harmonium_kernels::{Key, Matrix, Moment, Rectified};

/// A ReLU, or with two sides a dReLU.
pub struct Halves {
    pub two_sided: bool,
}

impl Halves {
    fn units<'a>(&self, given: Given<'a>) -> Rectified<'a> {
        let row = |k: usize| given.layer.parameters.row(k);
        let (gamma, negative) = if self.two_sided { (row(2), Some([row(1), row(3)])) } else { (row(1), None) };
        Rectified { field: given.field(), gamma, negative }
    }

    /// Each shape's statistic, as a factor times a function of x.
    fn shapes(&self) -> &'static [(f32, Moment)] {
        match self.two_sided {
            true => &[(1.0, Moment::Magnitude), (-0.5, Moment::SquareAbove), (-0.5, Moment::SquareBelow)],
            false => &[(-0.5, Moment::SquareAbove)],
        }
    }

    fn moment(&self, given: Given, moment: Moment, out: &mut [f32]) {
        out.fill(0.0);
        given.isa.add_rectified_moment(self.units(given), moment, 1.0, out);
    }
}

fn statistic((factor, moment): (f32, Moment), x: f32) -> f32 {
    factor * moment.of([1.0, x.max(0.0), 0.0], [1.0, (-x).max(0.0), 0.0])
}

impl Unit for Halves {
    fn name(&self) -> &'static str {
        if self.two_sided { "drelu" } else { "relu" }
    }

    fn packing(&self) -> Packing {
        Packing::Reals
    }

    fn may_stand_at(&self, position: &Position) -> bool {
        position.is_only_hidden
    }

    fn refuses(&self, value: f64) -> Option<&'static str> {
        let (least, values) = if self.two_sided { (-1e6, "a number") } else { (0.0, "a number from 0 up") };
        (!(least..1e6).contains(&value)).then_some(values)
    }

    fn precision_rows(&self) -> [Option<usize>; 2] {
        if self.two_sided { [Some(2), Some(3)] } else { [Some(1), None] }
    }

    fn shape_names(&self) -> &'static [&'static str] {
        if self.two_sided { &["hidden_delta", "hidden_gamma_plus", "hidden_gamma_minus"] } else { &["hidden_gamma"] }
    }

    fn neutral(&self) -> &'static [f32] {
        if self.two_sided { &[0.0, 0.0, 1.0, 1.0] } else { &[0.0, 1.0] }
    }

    fn cumulant(&self, given: Given, _: &mut [f32]) -> f64 {
        given.isa.rectified_cumulant(self.units(given))
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        self.moment(given, Moment::Mean, out);
    }

    fn variance(&self, given: Given, out: &mut [f32]) {
        self.moment(given, Moment::Variance, out);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, _: &mut [f32]) {
        given.isa.sample_rectified(self.units(given), key, state.reals_mut().row_mut(row));
    }

    fn shape_potential(&self, layer: &Layer, x: &[f32]) -> f64 {
        let of_shape = |(k, &shape): (usize, &(f32, Moment))| -> f64 {
            layer.parameters.row(k).iter().zip(x).map(|(value, &x)| f64::from(value * statistic(shape, x))).sum()
        };
        (1..).zip(self.shapes()).map(of_shape).sum()
    }

    fn add_expected_shape_statistics(&self, given: Given, weight: f32, out: &mut Matrix) {
        for (k, &(factor, moment)) in (1..).zip(self.shapes()) {
            given.isa.add_rectified_moment(self.units(given), moment, factor * weight, out.row_mut(k));
        }
    }

    /// A dReLU's coordinates are δ and ln γ₊ = −ln γ₋. A ReLU's shape has none.
    fn to_coordinates(&self, parameters: &Matrix, gradient: &mut Matrix) {
        for unit in (0..parameters.columns()).filter(|_| self.two_sided) {
            let [up, down] = [2, 3].map(|k| parameters.row(k)[unit] * gradient.row(k)[unit]);
            gradient.row_mut(2)[unit] = up - down;
        }
    }

    fn move_shapes(&self, parameters: &mut Matrix, step: &Matrix) {
        for unit in (0..parameters.columns()).filter(|_| self.two_sided) {
            let factor = step.row(2)[unit].exp();
            parameters.row_mut(1)[unit] += step.row(1)[unit];
            parameters.row_mut(2)[unit] *= factor;
            parameters.row_mut(3)[unit] /= factor;
        }
    }
}
