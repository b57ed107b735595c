//! Keeps Z finite where Gaussian visible units meet real-valued hidden ones.
//!
//! Let `A` be those weights divided by the square roots of both units' precisions, and `C = A' A`. A sweep multiplies a
//! large hidden state by `C` at most, so the model exists if every eigenvalue is below 1, and mixes slowly near that.
//! Chains lag behind the weights, so the gradient alone does not keep them there. The trace of a high power of `C`
//! bounds the eigenvalues, and that power also picks out the directions to shrink.

use crate::backend::Engine;
use crate::dense::product;
use harmonium_kernels::{Isa, Matrix, largest_magnitude};

/// The power of `C` is 2 to this.
const SQUARINGS: i32 = 7;
/// The limit on its trace, which holds every eigenvalue below 0.99.
const LIMIT: f32 = 0.27;
/// The share of the weights in those directions that one round takes away.
const SHRINK: f32 = 0.004;

/// The high power of `C` divided by its trace, and the logarithm of that trace.
fn power(isa: Isa, a: &Matrix) -> (Matrix, f32) {
    let mut power = product(isa, &a.transposed(), a);
    let mut log_trace = 0.0;
    for squaring in 0..=SQUARINGS {
        if squaring > 0 {
            power = product(isa, &power, &power);
        }
        let trace = (0..power.rows()).map(|unit| power.row(unit)[unit]).sum::<f32>().max(1e-30);
        power.all_mut().iter_mut().for_each(|cell| *cell /= trace);
        log_trace = 2.0 * log_trace + trace.ln();
        // Eigenvalues below 1 only shrink from here.
        if log_trace <= LIMIT.ln() {
            break;
        }
    }
    (power, log_trace)
}

/// Shrinks the weights as far as is needed. `offsets` are the hidden means, whose input to each visible unit is kept.
pub fn confine(engine: &mut Engine, offsets: &[f32]) {
    let isa = engine.isa;
    let machine = &mut engine.machine;
    let Some(hidden) = machine.hidden().filter(|hidden| hidden.units.is_real()) else { return };
    let weakest = |unit: usize| hidden.precisions(unit).into_iter().fold(f32::MAX, f32::min);
    let upper: Vec<f32> = (0..hidden.size()).map(|unit| weakest(unit).sqrt()).collect();
    let parts: Vec<usize> = (0..machine.visible).filter(|&part| machine.layers[part].units.is_real()).collect();
    let units_of = |&part: &usize| {
        let layer = &machine.layers[part];
        (0..layer.size()).map(move |unit| (part, unit, layer.parameters.row(1)[unit].sqrt()))
    };
    let lower: Vec<(usize, usize, f32)> = parts.iter().flat_map(units_of).collect();
    if lower.is_empty() {
        return;
    }
    let scaled =
        |i: usize, j: usize| machine.couplings[lower[i].0].weights.row(lower[i].1)[j] / (lower[i].2 * upper[j]);
    let mut a = Matrix::from_fn(lower.len(), upper.len(), scaled);
    let mut changed = false;
    loop {
        let (directions, log_trace) = power(isa, &a);
        if !log_trace.is_finite() || log_trace <= LIMIT.ln() {
            break;
        }
        // The trace falls by about `2 * share` times the power, if the directions share it evenly.
        let spread = 1.0 / isa.dot(directions.all(), directions.all()) as f32;
        let share = -(-SHRINK - (log_trace - LIMIT.ln()) / 2f32.powi(SQUARINGS + 1)).exp_m1();
        let excess = product(isa, &a, &directions);
        let factor = (share * spread).min(0.5);
        a.all_mut().iter_mut().zip(excess.all()).for_each(|(cell, excess)| *cell -= factor * excess);
        changed = true;
    }
    if !changed {
        return;
    }
    for (i, &(part, unit, scale)) in lower.iter().enumerate() {
        for (j, weight) in machine.couplings[part].weights.row_mut(unit)[..upper.len()].iter_mut().enumerate() {
            let old = std::mem::replace(weight, a.row(i)[j] * scale * upper[j]);
            machine.layers[part].bias_mut()[unit] += (old - *weight) * offsets[j];
        }
    }
    for part in parts {
        engine.refresh(part, largest_magnitude(engine.machine.couplings[part].weights.all()));
    }
}
