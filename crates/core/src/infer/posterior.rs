//! What a model believes about a row, given some of it.

use super::directed::MetropolisWithinGibbs;
use crate::backend::engine::Engine;
use crate::base::error::{check_range, require};
use crate::base::memory::check_memory;
use crate::base::observer::Observer;
use crate::estimate::missing::missing_columns;
use crate::machine::path::Path;
use crate::machine::{Side, bounded};
use crate::mcmc::anneal::anneal_and_burn_in;
use crate::mcmc::chains::Chains;
use crate::mcmc::population::{map_blocks, no_rows};
use crate::models::Family;
use crate::models::deep::imagined;
use crate::rows::{Cells, Part, Rows};
use crate::units::layer::Layer;
use crate::units::state::State;
use crate::units::{Given, Units};
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, padded};
use itertools::{iproduct, izip};

/// How hard to work on each row. `None` takes the default.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[non_exhaustive]
pub struct InferOptions {
    /// Sweeps of each chain: half to anneal, half to average over [default: 200]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub sweeps: Option<usize>,
    /// Chains for each row [default: 8]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub chains: Option<usize>,
    /// Seed of all random numbers
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
}

/// Rows with their missing cells filled. Observed cells are as they were.
pub struct Completion {
    /// The likeliest value of each discrete missing cell, and the mean of each real or grey one.
    pub best: Rows,
    /// For a real missing cell its standard deviation; for a discrete one, the probability that the likeliest value is wrong.
    pub uncertainty: Rows,
    /// Independent draws of all the missing cells together.
    pub draws: Vec<Rows>,
}

/// One layer's posterior for one row. The sums are too long for `f32`.
#[derive(Clone)]
pub(super) struct Moments {
    pub means: Vec<f64>,
    /// For Gaussian units only.
    pub squares: Vec<f64>,
}

impl Moments {
    fn zeros(layer: &Layer) -> Moments {
        let squares = if layer.units == Units::Gaussian { layer.size() } else { 0 };
        Moments { means: vec![0.0; layer.size()], squares: vec![0.0; squares] }
    }

    /// Adds a share of the conditional moments. `scratch` holds two padded rows.
    fn add(&mut self, given: Given, share: f64, scratch: &mut [f32]) {
        let width = padded(given.layer.size());
        let (unit, (means, variances)) = (given.layer.units.unit(), scratch[..2 * width].split_at_mut(width));
        unit.mean(given, means);
        if !self.squares.is_empty() {
            unit.variance(given, variances);
        }
        given.isa.vectorise(
            #[inline(always)]
            || {
                izip!(&mut self.means, &*means).for_each(|(sum, &mean)| *sum += share * f64::from(mean));
                for (sum, &mean, &variance) in izip!(&mut self.squares, &*means, &*variances) {
                    *sum += share * (f64::from(mean).powi(2) + f64::from(variance));
                }
            },
        );
    }
}

/// Chains for a list of rows.
pub(super) struct Inference<'a> {
    model: &'a Fitted,
    /// For a directed model, its bottom layers.
    engine: Engine,
    pub path: Path,
    rows: &'a Rows,
    sweeps: usize,
    chains: usize,
    pub key: Key,
    observer: &'a dyn Observer,
}

impl<'a> Inference<'a> {
    pub fn new(
        model: &'a Fitted,
        rows: &'a Rows,
        options: &InferOptions,
        isa: Isa,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        check_range("sweeps", options.sweeps, 2..=100_000_000)?;
        check_range("chains", options.chains, 1..=10_000)?;
        model.check_pairwise("fill gaps or denoise")?;
        model.machine.check_rows(rows)?;
        bounded::check(&model.machine)?;
        let remedy = "use `denoise` for its reconstructions, or train with --model dbn";
        require!(model.family() != Family::Autoencoder, Unsuitable, "an autoencoder cannot fill gaps; {remedy}");
        let machine = if model.stack.is_some() { model.bottom().into_owned() } else { model.machine.clone() };
        let (path, engine, key) =
            (Path::new(&model.base, &machine), Engine::new(machine, isa), Key::new(options.seed).named("posterior"));
        let (sweeps, chains) = (options.sweeps.unwrap_or(200), options.chains.unwrap_or(8));
        Ok(Inference { model, engine, path, rows, sweeps, chains, key, observer })
    }

    pub fn incomplete_rows(&self) -> Vec<usize> {
        (0..self.rows.len())
            .filter(|&row| missing_columns(self.rows, row).iter().any(|missing| !missing.is_empty()))
            .collect()
    }

    /// Runs the chosen rows' chains, which `prepare` ties to their rows, and hands each row's moments on one side to
    /// `visit`, with the states and the place where its chains begin.
    pub fn run(
        &self,
        chosen: &[usize],
        side: Side,
        prepare: impl Fn(&mut Chains, &dyn Fn(usize) -> usize) + Sync,
        mut visit: impl FnMut(usize, &[Moments], &[State], usize),
    ) -> Result<()> {
        let (engine, machine, level) = (&self.engine, self.engine.machine(), self.path.last());
        let averaged = self.sweeps / 2;
        let wanted = if side == Side::Visible { 0..machine.visible } else { machine.visible..machine.visible + 1 };
        let block = |mut chains: Chains| {
            prepare(&mut chains, &|chain| chosen[chain / self.chains]);
            let mut sampler =
                self.model.stack.as_ref().map(|stack| MetropolisWithinGibbs::new(stack, engine, &self.path));
            match &mut sampler {
                Some(sampler) => sampler.anneal_and_burn_in(&mut chains, self.sweeps - averaged, self.key),
                None => anneal_and_burn_in(&mut chains, engine, &self.path, self.sweeps - averaged, self.key),
            }
            let zeros: Vec<Moments> = machine.layers[wanted.clone()].iter().map(Moments::zeros).collect();
            let mut all = vec![zeros; chains.len() / self.chains];
            let (share, mut buffer) = (1.0 / (averaged * self.chains) as f64, Vec::new());
            let mut scratch = vec![0.0; 2 * chains.scratch.len()];
            for sweep in 0..averaged {
                let key = self.key.named("average").with(sweep as u64);
                match &mut sampler {
                    Some(sampler) => sampler.step(&mut chains, key),
                    None => chains.sweep(engine, level, key),
                }
                chains.receive(engine, side);
                // Conditional means vary less than the states drawn from them.
                for (row, (k, index)) in iproduct!(0..chains.len(), wanted.clone().enumerate()) {
                    let mut given = chains.given(engine, level, index, row);
                    if let Some(evidence) = &chains.evidence[index] {
                        given = given.with_evidence(evidence.row(row), &mut buffer);
                    }
                    all[row / self.chains][k].add(given, share, &mut scratch);
                }
            }
            (chains.first / self.chains, all, chains.states.to_vec())
        };
        let gather = |(first, all, states): (usize, Vec<Vec<Moments>>, Vec<State>)| {
            all.iter().enumerate().for_each(|(k, moments)| visit(chosen[first + k], moments, &states, k * self.chains));
        };
        map_blocks(
            machine,
            (chosen.len() * self.chains, self.chains, self.sweeps),
            (self.observer, "inferring"),
            block,
            gather,
        )
    }

    pub fn clamp(&self, chains: &mut Chains, row: &dyn Fn(usize) -> usize) {
        chains.load(&self.engine, self.rows, |chain| (row(chain), self.key.named("grey").with(chain as u64)));
        chains.clamp_observed(self.engine.machine(), self.rows, row);
    }
}

/// A column's best guess and its uncertainty.
pub(super) fn guess(layer: &Layer, moments: &Moments, column: usize, grey: bool) -> (f32, f32) {
    let mean = moments.means[column];
    let (value, doubt) = match layer.units {
        Units::Categorical(_) => {
            let colours = layer.units_of(column).map(|unit| moments.means[unit]).enumerate();
            let (colour, p) = colours.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
            (colour as f64, (1.0 - p).max(0.0))
        }
        Units::Gaussian => (mean, (moments.squares[column] - mean * mean).max(0.0).sqrt()),
        Units::Counts => (mean, mean.sqrt()),
        _ => (if grey { mean.min(1.0) } else { mean.round() }, mean.min(1.0 - mean).max(0.0)),
    };
    (value as f32, doubt as f32)
}

/// The same rows, with every cell a float.
pub(super) fn as_floats(rows: &Rows, cell: impl Fn(f32) -> f32) -> Rows {
    let convert = |part: &Part| Part {
        cells: Cells::Floats((0..part.rows()).flat_map(|row| part.row(row)).map(&cell).collect()),
        ..*part
    };
    Rows::new(rows.parts.iter().map(convert).collect())
}

pub(super) fn set_cell(rows: &mut Rows, part: usize, row: usize, column: usize, value: f32) {
    let Part { columns, cells: Cells::Floats(cells), .. } = &mut rows.parts[part] else {
        unreachable!("made by `as_floats`")
    };
    cells[row * *columns + column] = value;
}

/// Fills the missing cells, with `draws` joint draws beside the best guesses.
pub fn complete(
    model: &Fitted,
    rows: &Rows,
    draws: usize,
    options: &InferOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Completion> {
    fill(model, rows, (draws, &Vec::from_iter(rows.parts.iter().map(Part::is_grey))), options, isa, observer)
}

/// The same for rows of several inputs, where the guess at a binary unit is its probability. Directed pathways give the means
/// of one pass down, which have no uncertainty: a chain would hardly ever carry word from one of them to another.
pub fn generate(
    model: &Fitted,
    rows: &Rows,
    draws: usize,
    options: &InferOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<(Vec<Rows>, Option<Rows>)> {
    if model.stack.is_some() && model.is_forked() {
        require!(
            draws == 0,
            Options,
            "directed pathways give only best guesses; for --draws, train with --model multimodal"
        );
        model.machine.check_rows(rows)?;
        return Ok((vec![imagined(model, rows, isa, observer)?], None));
    }
    let found = fill(model, rows, (draws, &vec![true; rows.parts.len()]), options, isa, observer)?;
    Ok((if draws == 0 { vec![found.best] } else { found.draws }, Some(found.uncertainty)))
}

/// `grey` says of each part whether a binary unit's guess is its mean.
fn fill(
    model: &Fitted,
    rows: &Rows,
    (draws, grey): (usize, &[bool]),
    options: &InferOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Completion> {
    check_range("draws", Some(draws), 0..=10_000)?;
    require!(
        !model.machine.has_counts() || rows.usual_words > 0,
        Unsuitable,
        "word counts have no gaps to fill: an absent word is a count of zero"
    );
    let columns: usize = rows.parts.iter().map(|part| part.columns).sum();
    check_memory(((draws + 2) * columns) as f64 * rows.len() as f64, "the completions", "use fewer rows or --draws")?;
    let mut inference = Inference::new(model, rows, options, isa, observer)?;
    inference.chains = inference.chains.max(draws);
    let best = as_floats(rows, |x| x);
    let mut result = Completion { uncertainty: as_floats(rows, |_| 0.0), draws: vec![best.clone(); draws], best };
    let fill = |row: usize, moments: &[Moments], states: &[State], first_chain: usize| {
        for (part, missing) in missing_columns(rows, row).into_iter().enumerate() {
            let mut drawn = no_rows(&model.machine).parts.swap_remove(part);
            (first_chain..first_chain + draws).for_each(|chain| states[part].append_to(chain, &mut drawn));
            for (draw, rows) in result.draws.iter_mut().enumerate() {
                let cells = drawn.row(draw);
                missing.iter().for_each(|&column| set_cell(rows, part, row, column, cells[column]));
            }
            for column in missing {
                let (value, doubt) = guess(&model.machine.layers[part], &moments[part], column, grey[part]);
                set_cell(&mut result.best, part, row, column, value);
                set_cell(&mut result.uncertainty, part, row, column, doubt);
            }
        }
    };
    inference.run(&inference.incomplete_rows(), Side::Visible, |chains, row| inference.clamp(chains, row), fill)?;
    Ok(result)
}
