//! A certain lower bound on ln Z: the sum of f(h) over the likeliest states of an RBM's binary hidden units.
//!
//! Short annealing runs find the modes, and a best-first search fills them in. Sharp columns leave few likely states, so the
//! bound is tight for just those models whose modes a chain can most easily miss.

use crate::backend::{Chains, Engine, blocks};
use crate::base::{log_sum_exp, parallel};
use crate::mcmc::{AnnealingPath, HiddenPath, rising};
use harmonium_kernels::Key;
use itertools::{Itertools, iproduct};
use std::collections::BTreeSet;

/// The runs that look for modes.
const RUNS: usize = 512;
/// The rounds of the search, and about how many states each weighs.
const ROUNDS: usize = 24;
const STATES: usize = 2048;

/// The hidden units, 32 to a word.
type State = Vec<u32>;

/// The bound, for a machine that [`HiddenPath`] suits. The runs have so many steps.
pub fn least_log_z(engine: &Engine, steps: usize, key: Key) -> f64 {
    let machine = engine.machine();
    let hidden = machine.hidden_layers()[0].size();
    let path = HiddenPath::new(engine);
    let anneal = |mut chains: Chains| {
        path.draw_start(&mut chains, key.named("start"));
        path.anneal(&mut chains, 0..steps, &rising(steps), key, None);
        let bits = chains.states[machine.visible].bits_mut();
        Vec::from_iter((0..bits.rows()).map(|row| bits.row(row).to_vec()))
    };
    let weigh = |states: &[State]| {
        let of_block = |mut chains: Chains| {
            for (row, state) in chains.numbers().enumerate() {
                chains.states[machine.visible].bits_mut().row_mut(row).copy_from_slice(&states[state]);
            }
            chains.moved();
            let mut log_f = vec![0.0; chains.len()];
            path.add_log_f(&mut chains, 1.0, 1.0, &mut log_f);
            log_f
        };
        parallel::map(blocks(machine, 0..states.len()), of_block).concat()
    };
    let flipped = |((_, state), unit): (&(f64, State), usize)| {
        let mut neighbour = state.clone();
        neighbour[unit / 32] ^= 1 << (unit % 32);
        neighbour
    };

    let mut candidates = parallel::map(blocks(machine, 0..RUNS), anneal).concat();
    let mut seen = BTreeSet::new();
    let mut terms = Vec::new();
    // The states whose neighbours have not been weighed.
    let mut frontier = Vec::new();
    for _ in 0..ROUNDS {
        candidates.retain(|state| seen.insert(state.clone()));
        if !candidates.is_empty() {
            let log_f = weigh(&candidates);
            terms.extend_from_slice(&log_f);
            frontier.extend(log_f.into_iter().zip(candidates));
        }
        frontier.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = frontier.split_off(frontier.len().saturating_sub(STATES.div_ceil(hidden)));
        candidates = iproduct!(&best, 0..hidden).map(flipped).collect_vec();
    }
    log_sum_exp(&terms)
}
