//! Work on many chains, which threads share in blocks.

use crate::Result;
use crate::backend::{Chains, Engine, largest_block};
use crate::base::{Observer, in_rounds, log_mean_exp, parallel};
use crate::machine::Machine;
use crate::rows::{Part, Rows};
use crate::units::State;
use harmonium_kernels::Key;

/// As many draws as there are weights, in proportion to them. The draws are systematic, and then shuffled.
pub(crate) fn ancestors(log_weights: &[f64], key: Key) -> Vec<usize> {
    let mean = log_mean_exp(log_weights);
    let mut sums: Vec<f64> = log_weights.iter().map(|log_weight| (log_weight - mean).exp()).collect();
    (1..sums.len()).for_each(|chain| sums[chain] += sums[chain - 1]);
    let ancestor = |k: usize| sums.partition_point(|&sum| sum < key.uniform() + k as f64).min(sums.len() - 1);
    key.named("order").permutation(sums.len()).into_iter().map(ancestor).collect()
}

/// Draws the chains anew from among themselves, in proportion to their weights. They must all have the same length and clamps.
pub(crate) fn resample(blocks: Vec<&mut Chains>, log_weights: &[f64], key: Key) {
    let old = Vec::from_iter(blocks.iter().map(|chains| (**chains).clone()));
    let places = Vec::from_iter(old.iter().flat_map(Chains::places));
    let mut sources = ancestors(log_weights, key).into_iter().map(|chain| places[chain]);
    for chains in blocks {
        (0..chains.len())
            .zip(&mut sources)
            .for_each(|(row, (source, source_row))| chains.copy_chain(row, source, source_row));
    }
}

/// The size of a job for [`map_blocks`].
pub struct Population {
    /// The number of chains.
    pub count: usize,
    /// Each block holds whole groups of this many chains.
    pub group: usize,
    /// Roughly how many sweeps each chain takes.
    pub sweeps: usize,
}

/// Runs `work` on blocks of chains, a few at a time so that memory stays small, and hands the results to `gather` in order.
pub fn map_blocks<T: Send>(
    machine: &Machine,
    Population { count, group, sweeps }: Population,
    observer: &dyn Observer,
    stage: &'static str,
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
    map_blocks(
        &engine.machine,
        Population { count: rows.len(), group: 1, sweeps: 1 },
        observer,
        "scoring",
        load,
        |some| all.extend(some),
    )?;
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
