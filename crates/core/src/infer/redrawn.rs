//! Population annealing (Hukushima and Iba, 2003) from the data's groups.
//!
//! Chains start in the groups with the data's shares, and are annealed with the weights of AIS. They are then redrawn by those
//! weights, which gives each mode the model's share, and swept until the copies of a chain have parted.

use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Observer, PartOf, effective_sample_size};
use crate::machine::{Groups, Machine, Path, Side};
use crate::mcmc::{Census, Effort, GibbsPath, GroupPath, anneal_blocks, resample};
use harmonium_kernels::Key;
use itertools::{Itertools, izip};
use std::ops::Range;

/// The weights of fewer chains say too little about the modes. Any beyond the samples are thrown away.
pub(crate) const SMALLEST_POPULATION: usize = 512;

/// Log weights with a larger variance say little of the shares.
const MOST_NOISE: f64 = 4.0;
/// Nor do weights that are worth fewer chains. Then one has found a mode that the others missed, and its size is unknown.
const FEWEST_TELLING: f64 = 2.0;
/// So many weights can be visited in half a second or so.
const QUICK_WORK: f64 = 4e10;

/// A job that visits more weights than this is cut down, though not below this, to the sweeps that leave its log weights a variance of 1.
const LONG_WORK: f64 = 2e11;
/// The pilot run that finds them.
pub(crate) const PILOT: Effort = Effort { steps: 50, chains: 128 };

/// The default sweeps of each chain. All chains together get a part of the sweeps that training on as many rows makes, or fewer if
/// the noise of a pilot run, which is inversely proportional to its steps, shows that the model needs no more.
pub(crate) fn population_sweeps(
    machine: &Machine,
    chains: usize,
    pilot: impl FnOnce() -> Result<f64>,
) -> Result<usize> {
    let affordable = |work: f64| work / machine.sweep_cost() as f64 / chains as f64;
    let usual = (8000.0 / (chains as f64).cbrt()).max(affordable(QUICK_WORK)).clamp(100.0, 5000.0);
    let least = affordable(LONG_WORK).max(100.0);
    // The noise of documents grows with their length, so no one run tells of it.
    if least >= usual || machine.has_counts() {
        return Ok(usual as usize);
    }
    Ok((2.0 * PILOT.steps as f64 * pilot()?).min(usual).max(least) as usize)
}

/// The variance of the log weights of some chains after the steps of a pilot run.
pub(crate) fn pilot_noise(engine: &Engine, groups: &Groups, blocks: Vec<Chains>, key: Key) -> Result<f64> {
    let from_first = Path::from_groups(groups, engine.machine());
    let path = GroupPath::new(GibbsPath::new(engine, &from_first), groups, &groups.shares);
    Ok(Census::take(&path, blocks, PILOT.steps, key, &())?.noise())
}

/// Takes chains, which all have the same clamps, to the engine's machine. Only documents of one length have comparable weights, so
/// they are annealed at their median length, and then settle at their own. The weights are the `exact` engine's, since rounding
/// can move a wide model's shares by tens of percent. Returns whether the weights were good enough to show those shares.
pub(crate) fn anneal_population(
    [engine, exact]: [&Engine; 2],
    groups: &Groups,
    blocks: &mut [Chains],
    sweeps: usize,
    key: Key,
    observer: &dyn Observer,
) -> Result<bool> {
    let from_first = Path::from_groups(groups, engine.machine());
    let gibbs = GibbsPath { exact, ..GibbsPath::new(engine, &from_first) };
    let steps = sweeps.div_ceil(2);
    let lengths = Vec::from_iter(blocks.iter().flat_map(|chains| chains.lengths.clone()));
    let median = lengths.iter().copied().sorted_by(f32::total_cmp).nth(lengths.len() / 2).unwrap_or(1.0);
    blocks.iter_mut().for_each(|chains| chains.set_lengths(|_| median));
    let part = |part: Range<usize>| PartOf { observer, part, whole: 3 };
    let take = |weights: &[f32], key: Key| {
        Census::take(&GroupPath::new(gibbs, groups, weights), blocks.to_vec(), steps, key, &part(0..2))
    };
    let mut census = take(&groups.shares, key)?;
    let mut log_weights = census.damped_log_weights();
    // If the model's shares are far from the data's, few chains would be kept. They start again, with the shares that were found.
    if effective_sample_size(&log_weights) < 0.25 * log_weights.len() as f64 && blocks[0].clamps[0].is_none() {
        let found = Vec::from_iter(
            census.shares().iter().map(|share| share.map_or(0.0, |share| share.log.exp() as f32) + 0.003),
        );
        census = take(&found, key.named("again"))?;
        log_weights = census.damped_log_weights();
    }
    let is_informed = census.noise() <= MOST_NOISE && effective_sample_size(&census.log_weights) >= FEWEST_TELLING;
    izip!(&mut *blocks, census.runs.0).for_each(|(chains, (annealed, _))| *chains = annealed);
    resample(blocks.iter_mut().collect(), &log_weights, key.named("redrawn"));
    let first = blocks[0].first;
    for chains in blocks.iter_mut().filter(|_| engine.machine().has_counts()) {
        chains.sample(engine, from_first.last(), Side::Hidden, key.named("lengths"));
        chains.set_lengths(|chain| lengths[chain - first]);
        chains.sample(engine, from_first.last(), Side::Visible, key.named("lengths"));
    }
    anneal_blocks(&gibbs, blocks, (sweeps - steps).max(1), &|_| 1.0, key.named("settling"), &part(2..3))?;
    Ok(is_informed)
}
