//! A temperature and held hidden units, folded into the model, so that no sampler has to know of them.

use crate::Result;
use crate::base::require;
use crate::machine::{Coupling, Machine, Undirected};

/// The model whose visible units behave as this one's do with its energy divided and these hidden units and this
/// label held.
pub fn steered(model: &Undirected, temperature: f64, held: &[(usize, f64)], label: Option<u16>) -> Result<Undirected> {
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
    let column = hidden.units_of(unit % hidden.columns);
    let value = if hidden.units.is_real() { value } else { value.max(0.0) };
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
        let is_alone = units.per_column() == 1 || held.len() == 1;
        let refusal = units.unit().refuses(value).or((!is_alone).then_some("1, for one component"));
        require!(
            refusal.is_none(),
            Options,
            "--clamp-hidden gives unit {unit} the value {value}, but {} units take {}",
            units.name(),
            refusal.unwrap_or_default()
        );
    }
    Ok(())
}
