//! The effect of changing one column of a row, which gives the pseudo-likelihood and mutation scans.

use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Observer, log_sum_exp, require};
use crate::machine::Side;
use crate::mcmc::map_rows;
use crate::rows::Rows;
use crate::units::{Given, State};
use harmonium_kernels::{Key, padded};

/// Calls `visit(column, changes)` for each column of a row, counted across layers, with the change in ln f that each of
/// the column's values would make: 0 for the present one. The engine's weights are unrounded.
pub fn for_each_change(engine: &Engine, chains: &mut Chains, row: usize, mut visit: impl FnMut(usize, &[f64])) {
    let isa = engine.isa;
    let machine = engine.machine();
    chains.receive(engine, if machine.is_lateral() { Side::Visible } else { Side::Hidden });
    let hidden = machine.hidden().map(|_| chains.given(engine, machine.level(), machine.visible, row));
    let width = hidden.map_or(0, |given| padded(given.layer.size()));
    let mut input = vec![0.0; width];
    let mut scratch = vec![0.0; width];
    let zeros = vec![0.0; width];
    let present = hidden.map_or(0.0, |given| given.layer.units.unit().cumulant(given, &mut scratch));
    let mut changes = Vec::new();
    let mut number = 0;
    for (index, layer) in machine.visible_layers().iter().enumerate() {
        let State::Bits(bits) = &chains.states[index] else { continue };
        // A value is the unit that it switches on; a binary column's 0 has none.
        let field = |unit: Option<usize>| {
            let lateral = |unit: usize| if machine.is_lateral() { chains.inputs[index].row(row)[unit] } else { 0.0 };
            unit.map_or(0.0, |unit| f64::from(layer.bias()[unit] + lateral(unit)))
        };
        let weights = |unit: Option<usize>| unit.map_or(&zeros[..], |unit| machine.couplings[index].weights.row(unit));
        for column in 0..layer.columns {
            let old = layer.units_of(column).find(|&unit| bits.get(row, unit));
            let off = (layer.units.choices() != Some(layer.units.per_column())).then_some(None);
            changes.clear();
            for new in off.into_iter().chain(layer.units_of(column).map(Some)) {
                let mut change = field(new) - field(old);
                if let Some(given) = hidden.filter(|_| new != old) {
                    let cells = itertools::izip!(&mut input, given.input, weights(new), weights(old));
                    isa.vectorise(
                        #[inline(always)]
                        || cells.for_each(|(input, present, new, old)| *input = present + new - old),
                    );
                    change +=
                        given.layer.units.unit().cumulant(Given { input: &input, ..given }, &mut scratch) - present;
                }
                changes.push(change);
            }
            visit(number, &changes);
            number += 1;
        }
    }
}

/// Refuses rows that have no pseudo-likelihood.
pub fn check(rows: &Rows) -> Result<()> {
    for part in &rows.parts {
        let name = part.units.name();
        require!(part.units.choices().is_some(), Options, "the pseudo-likelihood is not defined here for {name} units");
    }
    require!(rows.missing_cells() == 0, Unsuitable, "the pseudo-likelihood needs rows without missing cells");
    Ok(())
}

/// Each row's Σ ln p(column | the rest).
pub fn log_pseudo_likelihood(engine: &Engine, rows: &Rows, key: Key, observer: &dyn Observer) -> Result<Vec<f64>> {
    map_rows(engine, rows, key, observer, |chains| {
        let count = chains.len();
        let of_row = |row: usize| {
            let mut total = 0.0;
            for_each_change(engine, chains, row, |_, changes| total -= log_sum_exp(changes));
            total
        };
        (0..count).map(of_row).collect()
    })
}
