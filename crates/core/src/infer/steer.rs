//! A temperature and held hidden units, folded into the model, so that no sampler has to know of them.

use crate::base::error::require;
use crate::machine::{Coupling, Machine};
use crate::units::Units;
use crate::{Fitted, Result};

/// The model whose visible units behave as this one's do with its energy divided and these hidden units and this
/// label held.
pub fn steered(model: &Fitted, temperature: f64, held: &[(usize, f64)], label: Option<u16>) -> Result<Fitted> {
    check(&model.machine, held)?;
    let mut model = model.clone();
    for machine in model.machines_mut() {
        // Of several values for a unit, the last counts: the others find its weights at zero.
        held.iter().rev().for_each(|&(unit, value)| hold(machine, machine.visible, unit, value as f32));
        label.into_iter().for_each(|label| hold(machine, machine.layers.len() - 1, label.into(), 1.0));
    }
    // A trajectory's first machine has no weights, and stays as broad as it was.
    let cooled = model.trajectory.iter_mut().skip(1).chain([&mut model.machine]);
    let cells = cooled.flat_map(Machine::matrices_mut).flat_map(|matrix| matrix.all_mut());
    cells.for_each(|cell| *cell /= temperature as f32);
    Ok(model)
}

/// The unit's input joins its neighbours' biases, and its column of the layer is cut loose.
fn hold(machine: &mut Machine, layer: usize, unit: usize, value: f32) {
    let hidden = &machine.layers[layer];
    let (column, value) =
        (hidden.units_of(unit % hidden.columns), if hidden.units.is_real() { value } else { value.max(0.0) });
    for Coupling { lower, upper, weights } in &mut machine.couplings {
        if *upper == layer {
            for row in 0..weights.rows() {
                machine.layers[*lower].bias_mut()[row] += value * weights.row(row)[unit];
                column.clone().for_each(|unit| weights.row_mut(row)[unit] = 0.0);
            }
        } else if *lower == layer {
            let cells = machine.layers[*upper].bias_mut().iter_mut().zip(weights.row_mut(unit));
            cells.for_each(|(bias, weight)| *bias += value * std::mem::take(weight));
        }
    }
}

fn check(machine: &Machine, held: &[(usize, f64)]) -> Result<()> {
    for &(unit, value) in held {
        let size = machine.hidden().map_or(0, |hidden| hidden.size());
        require!(
            unit < size,
            Options,
            "--clamp-hidden names unit {unit}, but the model has {size} hidden units, counted from 0"
        );
        let units = machine.layers[machine.visible].units;
        let (valid, expected) = match units {
            Units::Spin => (value.abs() == 1.0, "-1 or 1"),
            Units::Categorical(_) => (value == 1.0 && held.len() == 1, "1, for one component"),
            Units::Relu => ((0.0..1e6).contains(&value), "a number from 0 up"),
            _ if units.is_real() => (value.abs() < 1e6, "a number"),
            _ => (value == 0.0 || value == 1.0, "0 or 1"),
        };
        require!(
            valid,
            Options,
            "--clamp-hidden gives unit {unit} the value {value}, but {} units take {expected}",
            units.name()
        );
    }
    Ok(())
}
