//! A temperature and held hidden units, folded into the model, so that no sampler has to know of them.

use crate::error::require;
use crate::machine::Machine;
use crate::units::Units;
use crate::{Fitted, Result};

/// The model whose visible units behave as this one's do with its energy divided and these hidden units held.
pub fn steered(model: &Fitted, temperature: f64, held: &[(usize, f64)]) -> Result<Fitted> {
    check(&model.machine, held)?;
    let mut model = model.clone();
    for machine in model.machines_mut() {
        // Of several values for a unit, the last counts: the others find its weights at zero.
        held.iter().rev().for_each(|&(unit, value)| hold(machine, unit, value as f32));
    }
    // A trajectory's first machine has no weights, and stays as broad as it was.
    let cooled = model.trajectory.iter_mut().skip(1).chain([&mut model.machine]);
    let cells = cooled.flat_map(Machine::matrices_mut).flat_map(|matrix| matrix.all_mut());
    cells.for_each(|cell| *cell /= temperature as f32);
    Ok(model)
}

/// The unit's input joins the visible biases, and its column of the hidden layer is cut loose.
fn hold(machine: &mut Machine, unit: usize, value: f32) {
    let hidden = &machine.layers[machine.visible];
    let (column, value) =
        (hidden.units_of(unit % hidden.columns), if hidden.units.is_real() { value } else { value.max(0.0) });
    for (layer, coupling) in machine.layers.iter_mut().zip(&mut machine.couplings) {
        for row in 0..layer.size() {
            layer.bias_mut()[row] += value * coupling.weights.row(row)[unit];
            column.clone().for_each(|unit| coupling.weights.row_mut(row)[unit] = 0.0);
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
