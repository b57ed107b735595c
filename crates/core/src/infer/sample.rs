//! Independent samples, each from a chain of its own.

use super::settling;
use crate::anneal::{Ladder, Tempering, rising};
use crate::chains::{Chains, Clamp};
use crate::collapsed::{Collapsed, Lengthening, stretched};
use crate::engine::Engine;
use crate::error::{check_memory, check_range, require};
use crate::evaluate::bounded;
use crate::fitted::LONGEST_DOCUMENT;
use crate::level::Path;
use crate::machine::{Machine, Side};
use crate::observer::{Observer, Share, in_rounds};
use crate::population::{append_visible, blocks, largest_block, no_rows};
use crate::rows::Rows;
use crate::state::State;
use crate::statistics::log_sum_exp;
use crate::units::Units;
use crate::{Fitted, Result};
use harmonium_kernels::{Bits, Isa, Key};
use rayon::prelude::*;

/// How a sample's chain is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Sampling {
    /// Block Gibbs sweeps of the model itself
    Gibbs,
    /// Gibbs sweeps, with the model gradually switched on over the first half, which finds its modes more evenly
    Anneal,
}

/// Options of sampling. `None` takes the default.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct SampleOptions {
    /// How chains move [default: anneal, or gibbs with --from]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub sampler: Option<Sampling>,
    /// Sweeps of each chain [default: 5000]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub sweeps: Option<usize>,
    /// Divides the energy; below 1 gives more typical, less varied samples [default: 1]
    #[cfg_attr(feature = "clap", arg(long, value_name = "T"))]
    pub temperature: Option<f64>,
    /// Holds hidden units, counted from 0, at a value: UNIT (for 1) or UNIT=VALUE, separated by commas
    #[cfg_attr(feature = "clap", arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_held))]
    pub clamp_hidden: Vec<(usize, f64)>,
    /// Words in each document [default: lengths like the training data's]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub length: Option<usize>,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
}

#[cfg(feature = "clap")]
fn parse_held(text: &str) -> std::result::Result<(usize, f64), &'static str> {
    let (unit, value) = text.split_once('=').unwrap_or((text, "1"));
    unit.trim().parse().ok().zip(value.trim().parse().ok()).ok_or("expected UNIT or UNIT=VALUE, such as 3 or 3=0")
}

/// Rows that steer the samples. Sample `i` uses row `i` of each, going round if there are too few.
#[derive(Clone, Copy, Default)]
pub struct Conditions<'a> {
    /// Where the chains start.
    pub from: Option<&'a Rows>,
    /// Cells that every sample has; the others are gaps.
    pub fixed: Option<&'a Rows>,
}

pub fn sample(
    model: &Fitted,
    count: usize,
    conditions: Conditions,
    options: &SampleOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Rows> {
    let (machine, key) = (&model.machine, Key::new(options.seed).named("sample"));
    check(model, count, conditions, options)?;
    let sweeps = options.sweeps.unwrap_or(5000);
    let anneal = options.sampler.map_or(conditions.from.is_none(), |sampler| sampler == Sampling::Anneal);
    let temperature = options.temperature.unwrap_or(1.0);
    let (engine, path) = (Engine::new(machine.clone(), isa), model.path().at_temperature(temperature as f32));
    // Summing the words out does not commute with a temperature, so that comes first.
    let tempered = (anneal && machine.has_counts()).then(|| Engine::new(path.last_machine(machine), isa));
    let collapsed = tempered.as_ref().and_then(|engine| Some((Collapsed::new(engine)?, engine)));
    // These need no chain. A document's shares would depend on its length.
    let free = anneal && !machine.has_counts() && conditions.fixed.is_none() && options.clamp_hidden.is_empty();
    let shares = (machine.is_mixture() && free).then(|| component_shares(&engine, &path));
    let sweeps = if machine.couplings.is_empty() { 1 } else { sweeps };

    let start = |chains: &mut Chains| {
        let typical = |chain: usize| model.lengths[key.named("length").with(chain as u64).below(model.lengths.len())];
        chains.set_lengths(|chain| options.length.map_or(typical(chain), |length| length as f32));
        let load = |chains: &mut Chains, rows: &Rows| {
            chains.load(&engine, rows, |chain| (chain % rows.len(), key.named("grey").with(chain as u64)));
            chains.clamp_observed(machine, rows, |chain| chain % rows.len());
        };
        if let Some(from) = conditions.from {
            load(chains, from);
            chains.sample(&engine, path.first(), Side::Visible, key.named("gaps"));
            chains.release();
        }
        if let Some(fixed) = conditions.fixed {
            let start = chains.states.clone();
            load(chains, fixed);
            chains.start_free_units_at(start);
        }
        clamp_hidden(chains, machine, &options.clamp_hidden);
        if let Some(shares) = &shares {
            for row in 0..chains.len() {
                let uniform = key.named("component").with((chains.first + row) as u64).uniform();
                let component = shares.partition_point(|&sum| sum < uniform).min(shares.len() - 1);
                chains.states[machine.visible].bits_mut().set(row, component, true);
            }
            chains.sample(&engine, path.last(), Side::Visible, key);
        } else if conditions.from.is_none() && collapsed.is_none() {
            chains.sample(&engine, path.first(), Side::Visible, key.named("start"));
        }
    };
    let beta = |step: usize| if anneal { settling(sweeps)(step) } else { 1.0 };
    let length = |step: usize, own: f64| stretched(own, beta(step).into());
    let ladder: &dyn Ladder = match &collapsed {
        Some((collapsed, engine)) => &Lengthening { collapsed, engine, schedule: &length, key },
        None => &Tempering { engine: &engine, path: &path, schedule: &beta, key },
    };

    let (mut rows, batch) = (no_rows(machine), largest_block(machine) * rayon::current_num_threads());
    for first in (0..count).step_by(batch) {
        let chains = first..count.min(first + batch);
        let (mut blocks, observer) = (blocks(machine, chains.clone()), Share { observer, part: chains, whole: count });
        blocks.par_iter_mut().for_each(start);
        in_rounds(&observer, "sampling", if shares.is_some() { 0 } else { sweeps }, |steps| {
            blocks.par_iter_mut().for_each(|chains| ladder.climb(chains, steps.clone(), None));
        })?;
        for mut chains in blocks {
            if let Some((_, tempered)) = &collapsed {
                chains.sample(tempered, tempered.machine().level(), Side::Visible, key.named("words"));
            }
            append_visible(&chains.states, &mut rows);
        }
    }
    Ok(rows)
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
        conditions.fixed.is_none() || !machine.has_counts(),
        Options,
        "word counts cannot be fixed; use --clamp-hidden"
    );
    let columns: usize = machine.visible_layers().iter().map(|layer| layer.columns).sum();
    check_memory(count as f64 * columns as f64, "the samples", "ask for fewer")?;
    [conditions.from, conditions.fixed].into_iter().flatten().try_for_each(|rows| machine.check_rows(rows))?;
    for &(unit, value) in &options.clamp_hidden {
        let size = machine.hidden().map_or(0, |hidden| hidden.size());
        require!(
            unit < size,
            Options,
            "--clamp-hidden names unit {unit}, but the model has {size} hidden units, counted from 0"
        );
        let units = machine.layers[machine.visible].units;
        let (valid, expected) = match units {
            Units::Spin => (value.abs() == 1.0, "-1 or 1"),
            Units::Categorical(_) => (value == 1.0 && options.clamp_hidden.len() == 1, "1, for one component"),
            Units::Relu => ((0.0..1e6).contains(&value), "a number from 0 up"),
            _ if units.is_real() => (value.abs() < 1e6, "a number"),
            _ => (value == 0.0 || value == 1.0, "0 or 1"),
        };
        require!(
            valid,
            Options,
            "--clamp-hidden gives unit {unit} the value {value}, but {} units take {expected}",
            units.name()
        );
    }
    bounded::check(machine)
}

fn clamp_hidden(chains: &mut Chains, machine: &Machine, units: &[(usize, f64)]) {
    let Some(layer) = machine.hidden().filter(|_| !units.is_empty()) else { return };
    let (mut held, values) = (Bits::zeros(chains.len(), layer.size()), &mut chains.states[machine.visible]);
    for (row, &(unit, value)) in itertools::iproduct!(0..held.rows(), units) {
        layer.units_of(unit % layer.columns).for_each(|unit| held.set(row, unit, true));
        match values {
            State::Reals(reals) => reals.row_mut(row)[unit] = value as f32,
            _ => values.bits_mut().set(row, unit, value > 0.0),
        }
    }
    chains.clamps[machine.visible] = Some(Clamp { held, values: values.clone() });
}

/// The running sum of a mixture's component probabilities.
fn component_shares(engine: &Engine, path: &Path) -> Vec<f64> {
    let (machine, count) = (engine.machine(), engine.machine().layers[engine.machine().visible].size());
    let (mut chains, mut log_f) = (Chains::new(machine, 0, count), vec![0.0; count]);
    (0..count).for_each(|component| chains.states[machine.visible].bits_mut().set(component, component, true));
    chains.add_log_f(engine, path.last(), Side::Hidden, 1.0, &mut log_f);
    let log_z = log_sum_exp(&log_f);
    let add = |sum: &mut f64, log_f: &f64| {
        *sum += (log_f - log_z).exp();
        Some(*sum)
    };
    log_f.iter().scan(0.0, add).collect()
}

/// `count` chains along one annealing run, as they stand at each of the given values of β, which ascend.
pub fn annealing_frames(model: &Fitted, count: usize, betas: &[f32], sweeps: usize, isa: Isa, key: Key) -> Vec<Rows> {
    let (engine, path) = (Engine::new(model.machine.clone(), isa), model.path());
    let mut chains = Chains::new(&model.machine, 0, count);
    chains.set_lengths(|_| model.lengths[model.lengths.len() / 2]);
    chains.sample(&engine, path.first(), Side::Visible, key.named("start"));
    let mut done = 0;
    let frame = |beta: &f32| {
        let end = (beta * sweeps as f32) as usize;
        let steps = std::mem::replace(&mut done, end)..end;
        Tempering { engine: &engine, path: &path, schedule: &rising(sweeps), key }.climb(&mut chains, steps, None);
        let mut rows = no_rows(&model.machine);
        append_visible(&chains.states, &mut rows);
        rows
    };
    betas.iter().map(frame).collect()
}
