//! Independent samples, each from a chain of its own.

use super::directed::{pass_down, sample_down};
use super::steer::steered;
use super::tempered::{Duration, Mixing, Tempered, broadest_path};
use crate::backend::engine::Engine;
use crate::base::choice::choice;
use crate::base::error::{check_range, require};
use crate::base::memory::check_memory;
use crate::base::observer::{Observer, Share, in_rounds};
use crate::base::parallel;
use crate::base::statistics::log_sum_exp;
use crate::machine::{Side, bounded};
use crate::mcmc::anneal::{AnnealingPath, GibbsPath, rising, rising_then_level};
use crate::mcmc::chains::Chains;
use crate::mcmc::collapsed::{Collapsed, Lengthening, stretched};
use crate::mcmc::population::{append_visible, largest_block, no_rows};
use crate::mcmc::temper::LadderPath;
use crate::rows::{LONGEST_DOCUMENT, Rows};
use crate::{Cluster, Device, Fitted, Result};
use harmonium_kernels::{Isa, Key};

/// Unless the sweeps are given, tempering may visit this many weights, which takes about half a minute on two cores.
const WORK: usize = 10_000_000_000_000;
const SWEEPS: usize = 5000;
/// A ladder needs this many chains to tune itself by. Any beyond the samples are thrown away.
const FEWEST_CHAINS: usize = 64;

choice! {
    /// How a sample's chain is moved.
    Sampling {
        /// Block Gibbs sweeps of the model itself, which stay in one mode
        Gibbs,
        /// Gibbs sweeps, with the model gradually switched on; quick, but the modes' shares may be wrong
        Anneal,
        /// A chain at each of many temperatures, swapping states
        ParallelTempering,
        /// A chain that wanders over the temperatures
        SimulatedTempering,
        /// Moves that heat a chain and cool it again
        TemperedTransitions,
        /// Parallel tempering over the models that training passed through
        Trajectory,
    }
}

/// Options of sampling. `None` takes the default.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct SampleOptions {
    /// How chains move [default: trajectory if the model holds one, else simulated-tempering; with --from, gibbs]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub sampler: Option<Sampling>,
    /// Sweeps of each chain [default: 5000, or for tempering as many as equilibrium takes]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub sweeps: Option<usize>,
    /// Divides the energy; below 1 gives more typical, less varied samples [default: 1]
    #[cfg_attr(feature = "clap", arg(long, value_name = "T"))]
    pub temperature: Option<f64>,
    /// Holds hidden units (a DBM's first, a DBN's top ones), counted from 0, at a value: UNIT (for 1) or UNIT=VALUE, separated by commas
    #[cfg_attr(feature = "clap", arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_held))]
    pub clamp_hidden: Vec<(usize, f64)>,
    /// Words in each document [default: lengths like the training data's]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub length: Option<usize>,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
    /// Where the chains run
    #[cfg_attr(feature = "clap", arg(skip))]
    pub device: Device,
    /// The processes that share the chains. Each gets all the samples, which depend on their number
    #[cfg_attr(feature = "clap", arg(skip))]
    pub cluster: Cluster,
}

#[cfg(feature = "clap")]
fn parse_held(text: &str) -> std::result::Result<(usize, f64), &'static str> {
    let (unit, value) = text.split_once('=').unwrap_or((text, "1"));
    unit.trim().parse().ok().zip(value.trim().parse().ok()).ok_or("expected UNIT or UNIT=VALUE, such as 3 or 3=0")
}

/// Rows that steer the samples.
#[derive(Clone, Copy, Default)]
pub struct Conditions<'a> {
    /// Where the chains start: sample `i` at row `i`, going round if there are too few.
    pub from: Option<&'a Rows>,
    /// One row, with the cells that every sample has; the others are missing.
    pub fixed: Option<&'a Rows>,
    /// The class that the model's label unit is held at.
    pub label: Option<u16>,
}

/// Samples, with how their chains fared if they were tempered.
pub struct Drawn {
    pub rows: Rows,
    pub mixing: Option<Mixing>,
}

pub fn sample(
    model: &Fitted,
    count: usize,
    conditions: Conditions,
    options: &SampleOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Drawn> {
    check(model, count, conditions, options)?;
    let SampleOptions { device, cluster, .. } = options;
    device.admit_model(model)?;
    if cluster.size() == 1 {
        return device.unless_failed(sample_alone(model, count, conditions, options, isa, observer));
    }
    let alone = SampleOptions { device: Device::default(), cluster: Cluster::default(), ..options.clone() };
    cluster.check_same(|| format!("{} {count} {alone:?}", model.fingerprint()))?;
    let (own, seed) = (cluster.share(count), cluster.key(Key::new(options.seed)).below(usize::MAX) as u64);
    let starts = |rows: &Rows| Vec::from_iter((own.start..=own.end).map(|sample| sample % rows.len()));
    let from = conditions.from.map(|rows| rows.select(&starts(rows)));
    let (conditions, options) =
        (Conditions { from: from.as_ref(), ..conditions }, SampleOptions { seed, device: device.clone(), ..alone });
    let Drawn { rows, mut mixing } = sample(model, own.len().max(1), conditions, &options, isa, observer)?;
    mixing.iter_mut().for_each(|mixing| mixing.gather(cluster, observer));
    Ok(Drawn { rows: cluster.rows(rows.select(&Vec::from_iter(0..own.len()))), mixing })
}

fn sample_alone(
    model: &Fitted,
    count: usize,
    conditions: Conditions,
    options: &SampleOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Drawn> {
    if let Some(three_way) = &model.three_way {
        return super::three_way::sample_rows((model, three_way), (count, conditions), options, isa, observer);
    } else if let Some(stack) = &model.stack {
        return sample_down((model, stack), count, conditions, options, isa, observer);
    }
    let model = &steered(model, options.temperature.unwrap_or(1.0), &options.clamp_hidden, conditions.label)?;
    let (machine, key) = (&model.machine, Key::new(options.seed).named("sample"));
    // A document's shares of the components would depend on its length.
    let direct = machine.is_mixture() && !machine.has_counts() && conditions.fixed.is_none();
    let sampler = options.sampler.unwrap_or(match () {
        _ if conditions.from.is_some() => Sampling::Gibbs,
        _ if direct || machine.couplings.is_empty() => Sampling::Anneal,
        _ if model.trajectory.is_empty() => Sampling::SimulatedTempering,
        _ => Sampling::Trajectory,
    });
    let job =
        Job { model, engine: &Engine::on(&options.device, machine.clone(), isa), conditions, options, key, observer };
    match sampler {
        Sampling::Anneal if direct => job.of_mixture(count),
        Sampling::Gibbs | Sampling::Anneal => job.plain(count, sampler == Sampling::Anneal),
        _ => job.tempered(count, sampler),
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    model: &'a Fitted,
    engine: &'a Engine,
    conditions: Conditions<'a>,
    options: &'a SampleOptions,
    key: Key,
    observer: &'a dyn Observer,
}

impl Job<'_> {
    /// Gives chains their lengths, their fixed cells and their first states.
    fn start(&self, chains: &mut Chains) {
        let (Job { model, engine, conditions, key, .. }, path) = (*self, self.model.path());
        let typical = |chain: usize| model.lengths[key.named("length").with(chain as u64).below(model.lengths.len())];
        chains.set_lengths(|chain| self.options.length.map_or(typical(chain), |length| length as f32));
        let load = |chains: &mut Chains, rows: &Rows| {
            chains.load(engine, rows, |chain| (chain % rows.len(), key.named("grey").with(chain as u64)));
            chains.clamp_observed(&model.machine, rows, |chain| chain % rows.len());
        };
        conditions.from.into_iter().for_each(|from| load(chains, from));
        chains.sample(engine, path.first(), Side::Visible, key.named("start"));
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

    /// Starts so many chains at a time, has them moved, and takes their visible states.
    fn in_batches(
        &self,
        (count, batch): (usize, usize),
        mut work: impl FnMut(&mut [Chains], &dyn Observer) -> Result<()>,
    ) -> Result<Rows> {
        let (mut rows, batches) = (no_rows(&self.model.machine), count.div_ceil(batch));
        for chains in (0..batches).map(|k| k * count / batches..(k + 1) * count / batches) {
            let mut blocks = self.engine.blocks(chains.clone());
            parallel::each(&mut blocks, |chains| self.start(chains));
            work(&mut blocks, &Share { observer: self.observer, part: chains, whole: count })?;
            blocks.iter().for_each(|chains| append_visible(&chains.states, &mut rows));
        }
        Ok(rows)
    }

    fn batch(&self) -> usize {
        let machine = &self.model.machine;
        match self.options.device.is_cpu() {
            true => largest_block(machine) * rayon::current_num_threads(),
            false => self.options.device.most_rows(&machine.layers).min(1 << 17),
        }
    }

    /// A mixture needs no chain.
    fn of_mixture(&self, count: usize) -> Result<Drawn> {
        let (machine, shares) = (&self.model.machine, component_shares(self.engine));
        let draw = |chains: &mut Chains| {
            for row in 0..chains.len() {
                let uniform = self.key.named("component").with((chains.first + row) as u64).uniform();
                let component = shares.partition_point(|&sum| sum < uniform).min(shares.len() - 1);
                chains.states[machine.visible].bits_mut().set(row, component, true);
            }
            chains.moved();
            chains.sample(self.engine, machine.level(), Side::Visible, self.key);
        };
        let rows = self.in_batches((count, self.batch()), |blocks, _| {
            parallel::each(blocks, draw);
            Ok(())
        })?;
        Ok(Drawn { rows, mixing: None })
    }

    fn plain(&self, count: usize, anneal: bool) -> Result<Drawn> {
        let (Job { model: Fitted { machine, .. }, engine, key, .. }, path) = (*self, &self.model.path());
        let sweeps = if machine.couplings.is_empty() { 1 } else { self.options.sweeps.unwrap_or(SWEEPS) };
        let collapsed = anneal.then(|| Collapsed::new(engine)).flatten();
        let beta = |step: usize| if anneal { rising_then_level(sweeps)(step) } else { 1.0 };
        let length = |step: usize, own: f64| stretched(own, beta(step).into());
        let ladder: &dyn AnnealingPath = match &collapsed {
            Some(collapsed) => &Lengthening { collapsed, engine, schedule: &length, key },
            None => &GibbsPath { engine, path, schedule: &beta, kept: Side::Visible, key },
        };
        let rows = self.in_batches((count, self.batch()), |blocks, observer| {
            in_rounds(observer, "sampling", sweeps, |steps| {
                parallel::each(&mut *blocks, |chains| ladder.climb(chains, steps.clone(), None));
            })?;
            for chains in blocks.iter_mut().filter(|_| collapsed.is_some()) {
                chains.sample(engine, machine.level(), Side::Visible, key.named("words"));
            }
            Ok(())
        })?;
        Ok(Drawn { rows, mixing: None })
    }

    fn tempered(&self, count: usize, sampler: Sampling) -> Result<Drawn> {
        let (Job { model, engine, key, .. }, chains) = (*self, count.max(FEWEST_CHAINS));
        let affordable = (WORK / model.machine.sweep_cost() / chains).clamp(SWEEPS, 500_000);
        let duration = self.options.sweeps.map_or(Duration::AtMost(affordable), Duration::Exactly);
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
        let (batch, mut all) = (((1 << 19) / model.machine.size()).clamp(FEWEST_CHAINS, 2048), Vec::new());
        let rows = self.in_batches((chains, batch), |blocks, observer| {
            all.push(tempered.run(blocks, key.with(all.len() as u64), observer)?);
            Ok(())
        })?;
        let mut mixing = all.remove(0);
        (2..).zip(all).for_each(|(batches, other)| mixing.merge(other, batches));
        mixing.warning().into_iter().for_each(|warning| self.observer.note(&warning));
        Ok(Drawn { rows: rows.select(&Vec::from_iter(0..count)), mixing: Some(mixing) })
    }
}

fn check(model: &Fitted, count: usize, conditions: Conditions, options: &SampleOptions) -> Result<()> {
    let machine = &model.machine;
    require!(count > 0, Options, "the number of samples must be at least 1");
    check_range("sweeps", options.sweeps, 1..=1_000_000_000)?;
    check_range("temperature", options.temperature, 0.01..=100.0)?;
    check_range("length", options.length, 1..=LONGEST_DOCUMENT as usize)?;
    require!(options.length.is_none() || machine.has_counts(), Options, "--length is only for models of word counts");
    require!(
        options.length.is_none() || conditions.from.is_none(),
        Options,
        "chains keep the lengths of the documents in --from; leave out --length"
    );
    let annealing_from = conditions.from.is_some() && options.sampler == Some(Sampling::Anneal);
    require!(
        !annealing_from,
        Options,
        "annealing starts from the base rates, so it cannot take --from; use --sampler gibbs"
    );
    require!(
        conditions.fixed.is_none() || !machine.has_counts() || machine.visible > 1,
        Options,
        "word counts cannot be fixed; use --clamp-hidden"
    );
    let columns: usize = machine.visible_layers().iter().map(|layer| layer.columns).sum();
    check_memory(count as f64 * columns as f64, "the samples", "ask for fewer")?;
    [conditions.from, conditions.fixed].into_iter().flatten().try_for_each(|rows| machine.check_rows(rows))?;
    require!(
        options.sampler != Some(Sampling::Trajectory) || !model.upper().undirected().trajectory.is_empty(),
        Unsuitable,
        "this model holds no trajectory; train it with --sampler trajectory, or use --sampler parallel-tempering"
    );
    require!(
        conditions.label.is_none_or(|label| model.upper().label_units() > Some(label.into())),
        Unsuitable,
        "this model has no label unit; train it with --model dbn or dbm, and --labels"
    );
    bounded::check(machine)
}

/// The running sum of a mixture's component probabilities.
fn component_shares(engine: &Engine) -> Vec<f64> {
    let (machine, count) = (engine.machine(), engine.machine().layers[engine.machine().visible].size());
    let (mut chains, mut log_f) = (Chains::new(machine, 0, count), vec![0.0; count]);
    (0..count).for_each(|component| chains.states[machine.visible].bits_mut().set(component, component, true));
    chains.add_log_f(engine, machine.level(), Side::Hidden, 1.0, &mut log_f);
    let log_z = log_sum_exp(&log_f);
    let add = |sum: &mut f64, log_f: &f64| {
        *sum += (log_f - log_z).exp();
        Some(*sum)
    };
    log_f.iter().scan(0.0, add).collect()
}

/// `count` chains along one annealing run, as they stand at each of the given values of β, which ascend.
pub fn annealing_frames(model: &Fitted, count: usize, betas: &[f32], sweeps: usize, isa: Isa, key: Key) -> Vec<Rows> {
    if let Some(top) = model.stack.as_ref().and_then(|stack| stack.top_model()) {
        let down = |top: &Rows| pass_down(model, Some(top), (count, None), (isa, key), &()).ok();
        return annealing_frames(top, count, betas, sweeps, isa, key).iter().filter_map(down).collect();
    }
    let (engine, path) = (Engine::new(model.machine.clone(), isa), model.path());
    let mut chains = Chains::new(&model.machine, 0, count);
    chains.set_lengths(|_| model.lengths[model.lengths.len() / 2]);
    chains.sample(&engine, path.first(), Side::Visible, key.named("start"));
    let mut done = 0;
    let frame = |beta: &f32| {
        let end = (beta * sweeps as f32) as usize;
        let steps = std::mem::replace(&mut done, end)..end;
        GibbsPath { engine: &engine, path: &path, schedule: &rising(sweeps), kept: Side::Visible, key }.climb(
            &mut chains,
            steps,
            None,
        );
        let mut rows = no_rows(&model.machine);
        append_visible(&chains.states, &mut rows);
        rows
    };
    betas.iter().map(frame).collect()
}
