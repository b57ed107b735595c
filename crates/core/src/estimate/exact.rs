//! ln Z by a sum over every state of one side, with the other summed out, or in closed form if all units are Gaussian.

use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Observer, log_sum_exp, require};
use crate::machine::{HiddenGaussian, Machine, Side};
use crate::mcmc::{Population, map_blocks};

/// Work, in units visited, that takes a second or two.
pub const CHEAP: f64 = 2e9;
/// Work that takes some minutes.
pub const LIMIT: f64 = 1e12;
/// States are summed in fixed groups of this many, so that rounding does not depend on how threads share them.
const GROUP: usize = 64;

/// The side with fewer states, and how many it has. Real units and counts have infinitely many.
fn smaller_side(machine: &Machine) -> (Side, f64) {
    let states = |side: Side| -> f64 {
        machine
            .side(side)
            .map(|index| &machine.layers[index])
            .map(|layer| layer.units.choices().map_or(f64::INFINITY, |n| (n as f64).powf(layer.columns as f64)))
            .product()
    };
    match (states(Side::Visible), states(Side::Hidden)) {
        (visible, hidden) if hidden <= visible && !machine.is_lateral() => (Side::Hidden, hidden),
        (visible, _) => (Side::Visible, visible),
    }
}

/// Roughly how many units the sum visits.
pub fn cost(machine: &Machine) -> f64 {
    if machine.is_gaussian() {
        return machine.weight_count() as f64;
    }
    let slow = machine.hidden().is_some_and(|hidden| hidden.units.is_real());
    smaller_side(machine).1 * (machine.size() as f64 * if slow { 50.0 } else { 1.0 } + 100.0)
}

/// Gives each chain the state that its own number spells.
fn set_states(chains: &mut Chains, machine: &Machine, side: Side) {
    for row in 0..chains.len() {
        let mut rest = chains.first + row;
        for index in machine.side(side) {
            let layer = &machine.layers[index];
            let bits = chains.states[index].bits_mut();
            let choices = layer.units.choices().unwrap_or(1);
            for column in 0..layer.columns {
                match layer.units.per_column() {
                    1 if choices == 2 => bits.set(row, column, rest % 2 == 1),
                    _ => bits.set(row, rest % choices * layer.columns + column, true),
                }
                rest /= choices;
            }
        }
    }
}

/// Refuses a sum that would take too long.
pub fn check(machine: &Machine) -> Result<()> {
    let states = smaller_side(machine).1;
    let count = states.log2();
    let remedy = "estimate it with --method ais,raise";
    require!(cost(machine).is_finite(), Unsuitable, "this model has too many states for an exact likelihood; {remedy}");
    require!(
        cost(machine) <= LIMIT,
        Unsuitable,
        "an exact likelihood would sum 2^{count:.0} states, and the limit for this model is 2^{:.0}; {remedy}",
        (LIMIT * states / cost(machine)).log2().floor()
    );
    Ok(())
}

/// ln Z for rows of each length.
pub fn log_z(engine: &Engine, lengths: &[f32], observer: &dyn Observer) -> Result<Vec<f64>> {
    let machine = engine.machine();
    if machine.is_gaussian() {
        return Ok(vec![HiddenGaussian::new(machine).log_f(&[])?; lengths.len()]);
    }
    let (side, states) = smaller_side(machine);
    check(machine)?;
    let sums = |log_f: &[f64]| log_f.chunks(GROUP).map(log_sum_exp).collect();
    let block = |mut chains: Chains| -> Vec<Vec<f64>> {
        set_states(&mut chains, machine, side);
        let mut log_f = vec![0.0; chains.len()];
        chains.add_log_f(engine, machine.level(), side, 1.0, &mut log_f);
        if !machine.has_counts() {
            return vec![sums(&log_f)];
        }
        // A hidden state's log weight is linear in the length.
        let mut empty = vec![0.0; chains.len()];
        chains.set_lengths(|_| 0.0);
        chains.add_log_f(engine, machine.level(), side, 1.0, &mut empty);
        let at = |length: f64| -> Vec<f64> {
            empty.iter().zip(&log_f).map(|(zero, one)| zero + length * (one - zero)).collect()
        };
        lengths.iter().map(|&length| sums(&at(length.into()))).collect()
    };
    let mut totals = vec![f64::NEG_INFINITY; lengths.len()];
    let add = |sums: Vec<Vec<f64>>| {
        for (total, groups) in totals.iter_mut().zip(sums) {
            groups.into_iter().for_each(|group| *total = log_sum_exp(&[*total, group]));
        }
    };
    map_blocks(
        machine,
        Population { count: states as usize, group: GROUP, sweeps: 1 },
        observer,
        "exact sum",
        block,
        add,
    )?;
    Ok(totals)
}
