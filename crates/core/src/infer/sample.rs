//! Independent samples, each from a chain of its own.

use super::{
    Budget, Conditions, Drawn, ExactDraws, Mixing, PILOT, SMALLEST_POPULATION, SampleOptions, Sampling, Tempered,
    anneal_population, broadest_path, pilot_noise, population_sweeps, steered,
};
use crate::backend::{Chains, Engine};
use crate::base::{Observer, PartOf, parallel, require};
use crate::machine::{BaseRates, HiddenGaussian, Side, Undirected, check_bounded};
use crate::mcmc::{
    AnnealingPath, Collapsed, GibbsPath, Ladder, LadderPath, LengthPath, anneal_blocks, append_visible, no_rows,
    rising, rising_then_level,
};
use crate::rows::Rows;
use crate::units::Layer;
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key};
use std::ops::Range;

/// Unless the sweeps are given, tempering may visit this many weights, which takes about half a minute on two cores.
const WORK: usize = 10_000_000_000_000;
const SWEEPS: usize = 5000;
/// A ladder needs this many chains to tune itself by. Any beyond the samples are thrown away.
const FEWEST_CHAINS: usize = 64;
/// A population of documents is redrawn within at least so many bands of like lengths.
const LENGTH_BANDS: usize = 12;

/// Independent samples of a machine, in one process.
pub(crate) fn sample_machine(
    model: &Undirected,
    count: usize,
    conditions: Conditions,
    options: &SampleOptions,
    run: Run,
) -> Result<Drawn> {
    let chains = SampleChains::new(model, conditions, options, run)?;
    if chains.model.machine.is_gaussian() && options.sampler.is_none() && conditions.from.is_none() {
        return chains.exact(count);
    }
    let sampler = options.sampler.unwrap_or(match () {
        _ if conditions.from.is_some() => Sampling::Gibbs,
        _ if model.machine.couplings.is_empty() => Sampling::Anneal,
        _ if !model.trajectory.is_empty() => Sampling::Trajectory,
        _ if model.base.groups.is_some() => Sampling::Population,
        _ => Sampling::SimulatedTempering,
    });
    match sampler {
        Sampling::Gibbs | Sampling::Anneal => chains.plain(count, sampler == Sampling::Anneal),
        Sampling::Population => chains.population(count),
        _ => chains.tempered(count, sampler),
    }
}

/// Stands in for the training rows: about `count` draws from their groups, with each group's apart and in its share.
pub fn rows_of_groups(base: &BaseRates, count: usize, key: Key, run: Run) -> Result<Vec<Rows>> {
    let groups = base.mixture();
    let of_group = |(group, (share, layers)): (usize, (&f32, &Vec<Layer>))| {
        let base = BaseRates::new(layers.clone(), base.lengths.clone());
        let options =
            SampleOptions { seed: key.with(group as u64).below(usize::MAX) as u64, ..SampleOptions::default() };
        let count = (share * count as f32).ceil() as usize;
        Ok(sample_machine(&Undirected::new(base.machine.clone(), base), count, Conditions::default(), &options, run)?
            .rows)
    };
    groups.shares.iter().zip(groups.members()).enumerate().map(of_group).collect()
}

/// The chains of some samples, under a model into which any temperature and held hidden units have been folded.
pub(crate) struct SampleChains<'a> {
    model: Undirected,
    pub engine: Engine,
    conditions: Conditions<'a>,
    options: &'a SampleOptions,
    pub key: Key,
    observer: &'a dyn Observer,
}

impl<'a> SampleChains<'a> {
    pub fn new(
        model: &Undirected,
        conditions: Conditions<'a>,
        options: &'a SampleOptions,
        run: Run<'a>,
    ) -> Result<Self> {
        require!(
            options.sampler != Some(Sampling::Trajectory) || !model.trajectory.is_empty(),
            Unsuitable,
            "this model holds no trajectory; train it with --sampler trajectory, or use --sampler parallel-tempering"
        );
        check_bounded(&model.machine)?;
        let model = steered(model, options.temperature.unwrap_or(1.0), &options.clamp_hidden, conditions.label)?;
        let engine = Engine::on(&options.device, model.machine.clone(), run.isa);
        Ok(SampleChains { model, engine, conditions, options, key: options.key(), observer: run.observer })
    }

    /// Gives chains their lengths, their fixed cells and their first states.
    fn start(&self, chains: &mut Chains) {
        let SampleChains { ref model, ref engine, conditions, key, .. } = *self;
        chains.set_lengths(|chain| model.base.sample_length(self.options.length, key, chain));
        let load = |chains: &mut Chains, rows: &Rows| {
            chains.load(engine, rows, |chain| (chain % rows.len(), key.named("grey").with(chain as u64)));
            chains.clamp_observed(&model.machine, rows, |chain| chain % rows.len());
        };
        conditions.from.into_iter().for_each(|from| load(chains, from));
        chains.sample(engine, model.path().first(), Side::Visible, key.named("start"));
        chains.release();
        if let Some(fixed) = conditions.fixed {
            let start = chains.states.to_vec();
            load(chains, fixed);
            chains.start_free_units_at(start);
        }
        if model.machine.has_counts() {
            chains.sample(engine, model.machine.level(), Side::Hidden, key.named("start"));
        }
    }

    fn started(&self, chains: Range<usize>) -> Vec<Chains> {
        let mut blocks = self.engine.blocks(chains);
        parallel::each(&mut blocks, |chains| self.start(chains));
        blocks
    }

    /// Starts a batch of chains at a time, has `work` move them, and takes their visible states. By default a batch is as large as
    /// suits the device.
    pub fn in_batches(
        &self,
        count: usize,
        batch: Option<usize>,
        mut work: impl FnMut(&mut [Chains], &dyn Observer) -> Result<()>,
    ) -> Result<Rows> {
        let batches = count.div_ceil(batch.unwrap_or(self.options.device.chains_at_once(&self.model.machine)));
        let mut rows = no_rows(&self.model.machine);
        for chains in (0..batches).map(|k| k * count / batches..(k + 1) * count / batches) {
            let mut blocks = self.started(chains.clone());
            work(&mut blocks, &PartOf { observer: self.observer, part: chains, whole: count })?;
            blocks.iter().for_each(|chains| append_visible(&chains.states, &mut rows));
        }
        Ok(rows)
    }

    fn exact(&self, count: usize) -> Result<Drawn> {
        let SampleChains { ref model, ref engine, key, .. } = *self;
        check_bounded(&model.machine)?;
        let hidden = HiddenGaussian::new(&model.machine);
        self.at_once(count, |chains| {
            ExactDraws::new(&hidden, chains, chains.len().max(1)).draw(engine, chains, 1.0, key)
        })
    }

    /// Samples that `draw` makes in one step.
    pub fn at_once(&self, count: usize, draw: impl Fn(&mut Chains) + Sync) -> Result<Drawn> {
        let rows = self.in_batches(count, None, |blocks, _| {
            parallel::each(blocks, &draw);
            Ok(())
        })?;
        Ok(Drawn { rows, mixing: None })
    }

    fn plain(&self, count: usize, anneals: bool) -> Result<Drawn> {
        let SampleChains { ref model, ref engine, key, .. } = *self;
        let sweeps = if model.machine.couplings.is_empty() { 1 } else { self.options.sweeps.unwrap_or(SWEEPS) };
        let betas = |step: usize| if anneals { rising_then_level(sweeps)(step) } else { 1.0 };
        let collapsed = anneals.then(|| Collapsed::new(engine)).flatten();
        let geometric = model.path();
        let path: &dyn AnnealingPath = match &collapsed {
            Some(collapsed) => &LengthPath { collapsed, engine },
            None => &GibbsPath::new(engine, &geometric),
        };
        let rows = self.in_batches(count, None, |blocks, observer| {
            anneal_blocks(path, blocks, sweeps, &betas, key, observer)?;
            blocks.iter_mut().for_each(|chains| path.draw_side(chains, Side::Visible, key.named("words")));
            Ok(())
        })?;
        Ok(Drawn { rows, mixing: None })
    }

    fn population(&self, count: usize) -> Result<Drawn> {
        let SampleChains { ref model, ref engine, key, options, .. } = *self;
        let varies = model.machine.has_counts()
            && options.length.is_none()
            && self.conditions.fixed.is_none_or(|row| row.lacks_words(0));
        let exact = &Engine::exact(model.machine.clone(), engine.isa);
        let chains = count.max(if varies { 2 } else { 1 } * SMALLEST_POPULATION);
        let pilot = || pilot_noise(engine, &model.base.mixture(), self.started(0..PILOT.chains), key.named("pilot"));
        let sweeps = options.sweeps.map_or_else(|| population_sweeps(&model.machine, chains, pilot), Ok)?;
        // The chains of a batch are redrawn together, so its size must not depend on the threads.
        let batch = ((1 << 23) / model.machine.size()).clamp(SMALLEST_POPULATION, 8192);
        let batch = if varies { batch.min(chains.div_ceil(LENGTH_BANDS)) } else { batch };
        let mut equilibrium = true;
        let rows = self.in_batches(chains, Some(batch), |blocks, observer| {
            let quantiles = &model.base.lengths;
            for block in blocks.iter_mut().filter(|_| varies) {
                block.set_lengths(|chain| quantiles[chain * quantiles.len() / chains]);
            }
            let key = key.with(blocks[0].first as u64);
            equilibrium &= anneal_population([engine, exact], &model.base.mixture(), blocks, sweeps, key, observer)?;
            Ok(())
        })?;
        let mixing =
            Mixing { sampler: Sampling::Population, sweeps, ladder: Ladder::default(), renewed: 1.0, equilibrium };
        mixing.warning().into_iter().for_each(|warning| self.observer.note(&warning));
        Ok(Drawn { rows: rows.select(&key.named("order").permutation(chains)[..count]), mixing: Some(mixing) })
    }

    fn tempered(&self, count: usize, sampler: Sampling) -> Result<Drawn> {
        let SampleChains { ref model, ref engine, key, .. } = *self;
        let chains = count.max(FEWEST_CHAINS);
        let affordable = (WORK / model.machine.sweep_cost() / chains).clamp(SWEEPS, 500_000);
        let duration = self.options.sweeps.map_or(Budget::AtMost(affordable), Budget::Exactly);
        let path = match sampler == Sampling::Trajectory || Collapsed::new(engine).is_some() {
            true => model.path(),
            false => broadest_path(model, engine, duration, key.named("path"), self.observer)?,
        };
        let ladder_path = match sampler {
            Sampling::Trajectory => LadderPath::Trajectory(engine, &model.trajectory),
            _ => LadderPath::Temperatures(engine, &path),
        };
        let tempered = Tempered { sampler, ladder_path, duration, keeps_starts: self.conditions.from.is_some() };
        // The chains of a batch tune their ladder together, so its size must not depend on the threads.
        let batch = ((1 << 19) / model.machine.size()).clamp(FEWEST_CHAINS, 2048);
        let mut all = Vec::new();
        let rows = self.in_batches(chains, Some(batch), |blocks, observer| {
            all.push(tempered.run(blocks, key.with(all.len() as u64), observer)?);
            Ok(())
        })?;
        let mut mixing = all.remove(0);
        (2..).zip(all).for_each(|(batches, other)| mixing.merge(other, batches));
        mixing.warning().into_iter().for_each(|warning| self.observer.note(&warning));
        Ok(Drawn { rows: rows.select(&Vec::from_iter(0..count)), mixing: Some(mixing) })
    }
}

/// `count` chains along one annealing run, as they stand at each of the given values of β, which ascend.
pub(crate) fn annealing_frames(
    model: &Undirected,
    count: usize,
    betas: &[f32],
    sweeps: usize,
    isa: Isa,
    key: Key,
) -> Vec<Rows> {
    let engine = Engine::new(model.machine.clone(), isa);
    let path = model.path();
    let gibbs = GibbsPath::new(&engine, &path);
    let mut chains = Chains::new(&model.machine, 0, count);
    chains.set_lengths(|_| model.base.median_length());
    gibbs.draw_start(&mut chains, key.named("start"));
    let mut done = 0;
    let frame = |beta: &f32| {
        let end = (beta * sweeps as f32) as usize;
        gibbs.anneal(&mut chains, std::mem::replace(&mut done, end)..end, &rising(sweeps), key, None);
        let mut rows = no_rows(&model.machine);
        append_visible(&chains.states, &mut rows);
        rows
    };
    betas.iter().map(frame).collect()
}
