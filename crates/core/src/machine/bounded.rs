//! Whether Z is finite, which large weights between two real-valued layers can spoil.

use super::{HiddenGaussian, Machine};
use crate::{Error, Result};

pub(crate) fn infinite_z() -> Error {
    let message = "this model has no likelihood: the weights between its real-valued layers are so large that Z is infinite; \
                   train with more --weight-decay, or with binary hidden units";
    Error::Unsuitable(message.into())
}

/// With the Gaussian units summed out, a large hidden state h has log weight `(h' C h − Σ γ h²) / 2`, where
/// `C = W' diag(1/precision) W` and γ depends on the sign of each h. Z is infinite if that is positive in some direction.
/// Power iteration, kept to the signs that the units allow, climbs to such a direction; finding one is proof.
pub fn check_bounded(machine: &Machine) -> Result<()> {
    if machine.is_gaussian() {
        return HiddenGaussian::new(machine).given(&[]).map(drop);
    }
    let gaussian = machine.visible_layers().iter().any(|layer| layer.units.is_real());
    let Some(hidden) = machine.hidden().filter(|hidden| gaussian && hidden.units.is_real()) else { return Ok(()) };
    let size = hidden.size();
    let mut c = vec![0.0; size * size];
    for coupling in machine.couplings.iter().filter(|coupling| machine.layers[coupling.lower].units.is_real()) {
        for (unit, precision) in
            machine.layers[coupling.lower].parameters.row(1)[..coupling.weights.rows()].iter().enumerate()
        {
            let weights = &coupling.weights.row(unit)[..size];
            for (row, left) in c.chunks_mut(size).zip(weights) {
                row.iter_mut().zip(weights).for_each(|(cell, right)| *cell += f64::from(left * right / precision));
            }
        }
    }
    let gamma = |unit: usize, h: f64| f64::from(hidden.precisions(unit)[usize::from(h < 0.0)]);
    for (start, sign) in (0..size).step_by(size.div_ceil(16)).flat_map(|unit| [(unit, 1.0), (unit, -1.0)]) {
        let mut pull: Vec<f64> = (0..size).map(|unit| sign * (c[start * size + unit] + 1e-6)).collect();
        for _ in 0..100 {
            let h: Vec<f64> = pull.iter().enumerate().map(|(unit, &pull)| pull / gamma(unit, pull)).collect();
            let confinement: f64 = h.iter().zip(&pull).map(|(h, pull)| h * pull).sum();
            if confinement == 0.0 {
                break;
            }
            let h: Vec<f64> = h.iter().map(|h| h / confinement.sqrt()).collect();
            pull = c.chunks(size).map(|row| row.iter().zip(&h).map(|(c, h)| c * h).sum()).collect();
            if h.iter().zip(&pull).map(|(h, pull)| h * pull).sum::<f64>() >= 1.0 {
                return Err(infinite_z());
            }
        }
    }
    Ok(())
}
