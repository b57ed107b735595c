//! Keeping the groups' shares right during a stage.

use crate::backend::{Chains, Engine};
use crate::learn::{Inputs, MOST_CELLS, Rebalancer};
use crate::machine::{Path, Undirected, check_bounded};
use crate::mcmc::{AnnealingPath, Collapsed, GibbsPath, GroupPath, rising};
use crate::rows::Rows;
use crate::{Model, Result};
use harmonium_kernels::{Isa, Key};

/// The rows that show how to move the shares, during a stage and at its end.
const ROWS: [usize; 2] = [2048, 4096];
/// What rebalancing may cost, as shares of the sweeps of a whole stage: at a point of its curve, and at its end.
pub(crate) const BALANCING_SHARES: [f64; 2] = [0.001, 0.1];
/// An alignment gets so many times as much. Its updates make few sweeps, and its subfamilies need a large census.
pub(crate) const FOR_ALIGNMENTS: f64 = 2.0;

/// Rebalances a model on a sample of the training rows, for about so many sweeps. Returns whether it changed.
pub(crate) fn rebalance(
    model: &mut Model,
    inputs: &Inputs,
    budget: usize,
    is_finished: bool,
    key: Key,
) -> Result<bool> {
    let Inputs { rows, isa, device, cluster, .. } = inputs;
    let has_groups = |own: &Undirected| own.base.mixture().count() > 1 && check_bounded(&own.machine).is_ok();
    // Chains of documents jump between the groups, so until training ends the gradient sees the shares.
    let is_needed = |own: &Undirected| has_groups(own) && (is_finished || !Collapsed::suits(&own.machine));
    let Some(own) = model.parameters_mut().undirected_mut().filter(|own| is_needed(own)) else { return Ok(false) };
    // The shares that are set here must also be those of samples, which are drawn under rounded weights.
    if is_finished {
        own.machine.round_weights();
    }
    let own = model.parameters().undirected().expect("it has a machine");
    let count = ROWS[usize::from(is_finished)].min(MOST_CELLS / own.machine.size()).max(1);
    let chosen = inputs.some_training(count, key);
    let mut chains = Chains::new(&own.machine, 0, chosen.len());
    match &model.machine_states(&inputs.observe(&chosen, Some(key)), *isa, key)[..] {
        [] => load_with_fills(&mut chains, own, &rows.select(&chosen), *isa, key),
        states => {
            chains.set_lengths(|chain| own.machine.length_of(rows, chosen[chain]));
            chains.put(0, states, |chain| chain);
        }
    }
    let weights = Vec::from_iter(chosen.iter().map(|&row| rows.weight(row)));
    let mut rebalancer = Rebalancer::new(own, chains, &weights, device, *isa);
    if is_finished {
        rebalancer.insist(&own.base.layers, inputs.count());
    }
    let own = model.parameters_mut().undirected_mut().expect("it has a machine");
    let has_moved = rebalancer.run(own, budget, key)?;
    // Ranks on different processors round differently, and must go on with the same model.
    for layer in &mut own.machine.layers {
        let leaders = cluster.first(layer.bias());
        layer.bias_mut().copy_from_slice(&leaders);
    }
    Ok(cluster.any([has_moved || is_finished])[0])
}

/// Sets chains to some rows, with their missing cells drawn from the model.
fn load_with_fills(chains: &mut Chains, model: &Undirected, rows: &Rows, isa: Isa, key: Key) {
    let engine = Engine::new(model.machine.clone(), isa);
    chains.load(&engine, rows, |row| (row, key.with(row as u64)));
    if rows.missing_cells() > 0 {
        let groups = model.base.mixture();
        let from_first = Path::from_groups(&groups, &model.machine);
        let path = GroupPath::new(GibbsPath::new(&engine, &from_first), &groups, &groups.shares);
        chains.clamp_observed(&model.machine, rows, |row| row);
        path.draw_given(chains, 1.0, key.named("start"));
        path.anneal(chains, 0..10, &rising(5), key, None);
        chains.release();
    }
}
