//! Many chains, shared among threads in blocks.

use super::chains::Chains;
use crate::backend::engine::Engine;
use crate::base::observer::{Observer, in_rounds};
use crate::base::parallel;
use crate::base::statistics::log_mean_exp;
use crate::machine::Machine;
use crate::rows::{Part, Rows};
use crate::units::state::State;
use crate::{Device, Result};
use harmonium_kernels::Key;
use std::ops::Range;

/// The most chains in a block. A block makes one pass over the weights at each half sweep, so larger ones use the cache
/// better, until their own inputs crowd it.
pub(crate) fn largest_block(machine: &Machine) -> usize {
    ((1 << 22) / machine.size()).clamp(1, 256)
}

/// Splits chains into even blocks, the same number for each thread.
pub fn blocks(machine: &Machine, chains: Range<usize>) -> Vec<Chains> {
    let threads = rayon::current_num_threads();
    let count = chains.len().div_ceil(largest_block(machine)).next_multiple_of(threads).min(chains.len());
    let edge = |block: usize| chains.start + block * chains.len() / count;
    (0..count).map(|block| Chains::new(machine, edge(block), edge(block + 1) - edge(block))).collect()
}

impl Device {
    /// Blocks that cover these chains. A device takes all in one.
    pub(crate) fn blocks(&self, machine: &Machine, chains: Range<usize>) -> Vec<Chains> {
        match self.is_cpu() || chains.is_empty() {
            true => blocks(machine, chains),
            false => vec![Chains::new(machine, chains.start, chains.len())],
        }
    }
}

impl Engine {
    pub(crate) fn blocks(&self, chains: Range<usize>) -> Vec<Chains> {
        self.device().blocks(&self.machine, chains)
    }
}

/// The number of chains in some blocks.
pub fn count(blocks: &[Chains]) -> usize {
    blocks.iter().map(Chains::len).sum()
}

/// Draws the chains anew from among themselves, systematically and in proportion to their weights. They must all have the
/// same length and clamps.
pub(crate) fn resample(blocks: Vec<&mut Chains>, log_weights: &[f64], key: Key) {
    let (mean, old) = (log_mean_exp(log_weights), Vec::from_iter(blocks.iter().map(|chains| (**chains).clone())));
    let places = Vec::from_iter(old.iter().flat_map(|chains| (0..chains.len()).map(move |row| (chains, row))));
    let mut sums: Vec<f64> = log_weights.iter().map(|log_weight| (log_weight - mean).exp()).collect();
    (1..sums.len()).for_each(|chain| sums[chain] += sums[chain - 1]);
    let mut point = key.uniform();
    for chains in blocks {
        for row in 0..chains.len() {
            let (source, source_row) = places[sums.partition_point(|&sum| sum < point).min(sums.len() - 1)];
            chains.copy_chain(row, source, source_row);
            point += 1.0;
        }
    }
}

/// Runs `work` on blocks that cover `count` chains, a few at a time so that memory stays small, and hands the results
/// to `gather` in order. `sweeps` is roughly how many sweeps the work takes; blocks hold whole groups of `group` chains.
pub fn map_blocks<T: Send>(
    machine: &Machine,
    (count, group, sweeps): (usize, usize, usize),
    (observer, stage): (&dyn Observer, &'static str),
    work: impl Fn(Chains) -> T + Sync,
    mut gather: impl FnMut(T),
) -> Result<()> {
    let threads = rayon::current_num_threads();
    // Small enough that a block takes a second or so, and the observer hears in time.
    let patience = 20_000_000_000 / (sweeps.max(1).saturating_mul(machine.weight_count() + 100 * machine.size()));
    let size = (largest_block(machine).min(patience.max(16)).min(count.div_ceil(threads)) / group).max(1) * group;
    let blocks = count.div_ceil(size);
    in_rounds(observer, stage, blocks.div_ceil(threads), |round| {
        let firsts = (round.start * threads..blocks.min(round.end * threads)).map(|block| block * size);
        let results = parallel::map(firsts, |first| work(Chains::new(machine, first, size.min(count - first))));
        results.into_iter().for_each(&mut gather);
    })
}

/// Runs `work` on every row, loaded into blocks of chains, and joins the results. Grey levels are drawn with `key`.
pub fn map_rows<T: Send>(
    engine: &Engine,
    rows: &Rows,
    key: Key,
    observer: &dyn Observer,
    work: impl Fn(&mut Chains) -> Vec<T> + Sync,
) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(rows.len());
    let load = |mut chains: Chains| {
        chains.load(engine, rows, |row| (row, key.with(row as u64)));
        work(&mut chains)
    };
    map_blocks(&engine.machine, (rows.len(), 1, 1), (observer, "scoring"), load, |some| all.extend(some))?;
    Ok(all)
}

/// Parts with no rows, ready for [`append_visible`].
pub fn no_rows(machine: &Machine) -> Rows {
    Rows::new(machine.visible_layers().iter().map(State::no_cells).collect::<Vec<Part>>())
}

/// Appends the visible ones among some chains' states to rows.
pub fn append_visible(states: &[State], rows: &mut Rows) {
    for (state, part) in states.iter().zip(&mut rows.parts) {
        (0..state.rows()).for_each(|row| state.append_to(row, part));
    }
}
