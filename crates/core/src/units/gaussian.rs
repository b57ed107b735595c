//! Gaussian units, with log weight `bias * x − precision * x² / 2`. The parameters are the bias and the precision.

use super::{ColumnSums, Given, Layer, Packing, Position, State, Unit};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;

pub struct Gaussian;

/// Each unit's field and precision.
fn terms<'a>(given: Given<'a>) -> impl Iterator<Item = (f32, f32)> + 'a {
    let precisions = &given.layer.parameters.row(1)[..given.layer.size()];
    izip!(given.layer.bias(), given.input, precisions).map(move |(b, input, &gamma)| (b + given.beta * input, gamma))
}

/// Σ ln x, with one logarithm for each eight values.
fn sum_of_logs(values: &[f32]) -> f64 {
    values.chunks(8).map(|chunk| chunk.iter().map(|&x| f64::from(x)).product::<f64>().ln()).sum()
}

impl Unit for Gaussian {
    fn name(&self) -> &'static str {
        "gaussian"
    }

    fn packing(&self) -> Packing {
        Packing::Reals
    }

    fn may_stand_at(&self, position: &Position) -> bool {
        position.is_visible || position.is_last
    }

    /// Real columns arrive standardised, so the imagined row has mean 0 and variance 1.
    fn fit(&self, layer: &mut Layer, sums: &ColumnSums) {
        for (unit, observed) in sums.observed.iter().enumerate() {
            let mean = sums.values[unit] / (observed + 1.0);
            let variance = (sums.squares[unit] + 1.0) / (observed + 1.0) - mean * mean;
            layer.bias_mut()[unit] = (mean / variance) as f32;
            layer.parameters.row_mut(1)[unit] = (1.0 / variance) as f32;
        }
    }

    fn precision_rows(&self) -> [Option<usize>; 2] {
        [Some(1); 2]
    }

    fn shape_names(&self) -> &'static [&'static str] {
        &["hidden_precision"]
    }

    fn fix_scale(&self, gradient: &mut Matrix) {
        gradient.row_mut(1).fill(0.0);
    }

    fn neutral(&self) -> &'static [f32] {
        &[0.0, 1.0]
    }

    fn cumulant(&self, given: Given, _: &mut [f32]) -> f64 {
        let size = given.layer.size();
        let squares: f64 = terms(given).map(|(t, gamma)| f64::from(t * t / gamma)).sum();
        0.5 * (squares + size as f64 * std::f64::consts::TAU.ln() - sum_of_logs(&given.layer.parameters.row(1)[..size]))
    }

    fn mean(&self, given: Given, out: &mut [f32]) {
        out.iter_mut().zip(terms(given)).for_each(|(out, (t, gamma))| *out = t / gamma);
    }

    fn variance(&self, given: Given, out: &mut [f32]) {
        out.iter_mut().zip(terms(given)).for_each(|(out, (_, gamma))| *out = 1.0 / gamma);
    }

    fn sample(&self, given: Given, key: Key, state: &mut State, row: usize, scratch: &mut [f32]) {
        given.isa.normals(key, scratch);
        let out = state.reals_mut().row_mut(row);
        given.isa.vectorise(
            #[inline(always)]
            || {
                for (out, normal, (t, gamma)) in izip!(out, &*scratch, terms(given)) {
                    *out = (t + normal * gamma.sqrt()) / gamma;
                }
            },
        );
    }

    fn shape_potential(&self, layer: &Layer, x: &[f32]) -> f64 {
        -0.5 * layer.parameters.row(1).iter().zip(x).map(|(gamma, x)| f64::from(gamma * x * x)).sum::<f64>()
    }

    fn add_shape_statistics(&self, x: &[f32], weight: f32, out: &mut Matrix) {
        out.row_mut(1).iter_mut().zip(x).for_each(|(out, x)| *out -= 0.5 * weight * x * x);
    }

    fn add_expected_shape_statistics(&self, given: Given, weight: f32, out: &mut Matrix) {
        for (out, (t, gamma)) in out.row_mut(1).iter_mut().zip(terms(given)) {
            *out -= 0.5 * weight * (t * t / gamma + 1.0) / gamma;
        }
    }

    /// The precision moves by its logarithm, which keeps it positive.
    fn to_coordinates(&self, parameters: &Matrix, gradient: &mut Matrix) {
        gradient.row_mut(1).iter_mut().zip(parameters.row(1)).for_each(|(gradient, gamma)| *gradient *= gamma);
    }

    fn move_shapes(&self, parameters: &mut Matrix, step: &Matrix) {
        parameters.row_mut(1).iter_mut().zip(step.row(1)).for_each(|(gamma, step)| *gamma *= step.exp());
    }
}
