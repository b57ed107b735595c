//! What a model believes about a row, given some of it.

use super::{ExactPosterior, exact_hidden_means};
use crate::backend::{Chains, Engine};
use crate::base::{Observer, check_range, log_sum_exp};
use crate::machine::{BaseRates, Groups, HiddenGaussian, Machine, Path, Side, Undirected, check_bounded};
use crate::mcmc::{
    AnnealingPath, GibbsPath, GroupPath, Population, SHARPNESS, ancestors, map_blocks, rising, variance_within,
};
use crate::rows::Rows;
use crate::units::{Given, Layer, Moments, State};
use crate::{Result, Run};
use harmonium_kernels::{Key, Matrix, padded};
use itertools::{iproduct, izip};
use std::sync::Arc;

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

impl Moments {
    fn zeros(layer: &Layer) -> Moments {
        let squares = if layer.units.is_real() { layer.size() } else { 0 };
        Moments { means: vec![0.0; layer.size()], squares: vec![0.0; squares] }
    }

    /// Adds a share of the conditional moments. `scratch` holds two padded rows.
    fn add(&mut self, given: Given, share: f64, scratch: &mut [f32]) {
        let width = padded(given.layer.size());
        let unit = given.layer.units.unit();
        let (means, variances) = scratch[..2 * width].split_at_mut(width);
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

/// A way to move chains whose observed cells are clamped.
pub trait PosteriorSampler: Sync {
    /// Takes the chains to the posterior in half of the inference's sweeps, and calls `visit` after each of the others, with
    /// each chain's share in its row's posterior. It leaves each row's chains as draws.
    fn run(&self, inference: &Inference, chains: &mut Chains, visit: &mut dyn FnMut(&mut Chains, &[f64]));
}

/// Block Gibbs sampling, after annealing from the groups that the observed cells point to.
pub struct ClampedGibbs;

/// The sweeps that part the copies which resampling makes of a chain.
const PARTING: u64 = 10;

impl PosteriorSampler for ClampedGibbs {
    fn run(&self, inference: &Inference, chains: &mut Chains, visit: &mut dyn FnMut(&mut Chains, &[f64])) {
        let Inference { engine, path, key, .. } = inference;
        let log_weights = inference.anneal(chains);
        let shares = Vec::from_iter(log_weights.iter().map(|log_weight| log_weight.exp()));
        for key in inference.averaged_keys() {
            chains.sweep(engine, path.last(), key);
            visit(chains, &shares);
        }
        if inference.groups.count() > 1 {
            let old = chains.clone();
            for (first, own) in (0..).step_by(inference.chains).zip(log_weights.chunks(inference.chains)) {
                let key = key.named("draws").with((chains.first + first) as u64);
                (first..)
                    .zip(ancestors(own, key))
                    .for_each(|(row, source)| chains.copy_chain(row, &old, first + source));
            }
            (0..PARTING).for_each(|sweep| chains.sweep(engine, path.last(), key.named("parting").with(sweep)));
        }
    }
}

/// What a model needs in order to be conditioned on some cells.
pub struct Conditional<'a> {
    /// The visible layers, and whatever the sampler draws them from.
    pub machine: Machine,
    pub base: &'a BaseRates,
    pub sampler: Box<dyn PosteriorSampler + 'a>,
}

impl<'a> Conditional<'a> {
    pub fn of_machine(model: &'a Undirected) -> Conditional<'a> {
        let sampler: Box<dyn PosteriorSampler> = if model.machine.is_gaussian() {
            Box::new(ExactPosterior(HiddenGaussian::new(&model.machine)))
        } else {
            Box::new(ClampedGibbs)
        };
        Conditional { machine: model.machine.clone(), base: &model.base, sampler }
    }
}

/// The chains of the posteriors of some rows.
pub struct Inference<'a> {
    pub engine: Engine,
    /// The path from the first of the groups.
    pub path: Path,
    groups: Arc<Groups>,
    sampler: Box<dyn PosteriorSampler + 'a>,
    rows: &'a Rows,
    sweeps: usize,
    /// The chains of each row.
    pub chains: usize,
    pub key: Key,
    observer: &'a dyn Observer,
}

impl<'a> Inference<'a> {
    pub fn new(model: Conditional<'a>, rows: &'a Rows, options: &InferOptions, run: Run<'a>) -> Result<Self> {
        check_range("sweeps", options.sweeps, 2..=100_000_000)?;
        check_range("chains", options.chains, 1..=10_000)?;
        model.base.check_rows(rows)?;
        check_bounded(&model.machine)?;
        let groups = model.base.mixture();
        Ok(Inference {
            path: Path::from_groups(&groups, &model.machine),
            groups,
            engine: Engine::new(model.machine, run.isa),
            sampler: model.sampler,
            rows,
            sweeps: options.sweeps.unwrap_or(200),
            chains: options.chains.unwrap_or(8),
            key: Key::new(options.seed).named("posterior"),
            observer: run.observer,
        })
    }

    /// The number of sweeps before the averaged ones.
    pub fn burn_in(&self) -> usize {
        self.sweeps - self.sweeps / 2
    }

    pub fn group_path(&self) -> GroupPath<'_> {
        GroupPath::new(GibbsPath::new(&self.engine, &self.path), &self.groups, &self.groups.shares)
    }

    /// Burns the chains in, and returns the logarithm of each one's share among those of its row.
    ///
    /// Chains of different groups have the weights of AIS. Those are damped by their spread within a group, which is
    /// only noise.
    fn anneal(&self, chains: &mut Chains) -> Vec<f64> {
        let path = self.group_path();
        let steps = self.burn_in() - self.burn_in() / 2;
        let mut log_weights = path.draw_given(chains, SHARPNESS, self.key.named("start"));
        if self.groups.count() > 1 {
            path.add_log_f(chains, 0.0, -1.0, &mut log_weights);
            path.anneal(chains, 0..steps, &rising(steps), self.key, Some(&mut log_weights));
            path.add_log_f(chains, 1.0, 1.0, &mut log_weights);
        } else {
            path.anneal(chains, 0..steps, &rising(steps), self.key, None);
        }
        for (own, groups) in log_weights.chunks_mut(self.chains).zip(chains.groups.chunks(self.chains)) {
            let damping = 1.0 + variance_within(own, groups);
            own.iter_mut().for_each(|log_weight| *log_weight /= damping);
            let total = log_sum_exp(own);
            own.iter_mut().for_each(|log_weight| *log_weight -= total);
        }
        (steps..self.burn_in())
            .for_each(|step| chains.sweep(&self.engine, self.path.last(), self.key.with(step as u64)));
        log_weights
    }

    /// The key of each sweep that is averaged over.
    pub fn averaged_keys(&self) -> impl Iterator<Item = Key> {
        (0..self.sweeps / 2).map(|sweep| self.key.named("average").with(sweep as u64))
    }

    pub fn incomplete_rows(&self) -> Vec<usize> {
        (0..self.rows.len()).filter(|&row| !self.rows.is_whole(row)).collect()
    }

    /// Runs the chosen rows' chains, which `prepare` ties to their rows, and hands each row's moments on one side to
    /// `visit`, with the states and the place where its chains begin.
    pub(crate) fn run(
        &self,
        chosen: &[usize],
        side: Side,
        prepare: impl Fn(&mut Chains, &dyn Fn(usize) -> usize) + Sync,
        mut visit: impl FnMut(usize, &[Moments], &[State], usize),
    ) -> Result<()> {
        let machine = self.engine.machine();
        let wanted = if side == Side::Visible { 0..machine.visible } else { machine.visible..machine.visible + 1 };
        let block = |mut chains: Chains| {
            prepare(&mut chains, &|chain| chosen[chain / self.chains]);
            let zeros: Vec<Moments> = machine.layers[wanted.clone()].iter().map(Moments::zeros).collect();
            let mut all = vec![zeros; chains.len() / self.chains];

            let mut buffer = Vec::new();
            let mut scratch = vec![0.0; 2 * chains.scratch.stride()];
            self.visit(&mut chains, side, |chains, shares| {
                // Conditional means vary less than the states drawn from them.
                for (row, (k, index)) in iproduct!(0..chains.len(), wanted.clone().enumerate()) {
                    all[row / self.chains][k].add(
                        self.given(chains, index, row, &mut buffer),
                        shares[row],
                        &mut scratch,
                    );
                }
            });
            (chains.first / self.chains, all, chains.states.to_vec())
        };
        let gather = |(first, all, states): (usize, Vec<Vec<Moments>>, Vec<State>)| {
            all.iter().enumerate().for_each(|(k, moments)| visit(chosen[first + k], moments, &states, k * self.chains));
        };
        self.map_blocks(chosen.len(), block, gather)
    }

    /// Runs `work` on blocks that hold the chains of so many rows, and hands the results to `gather` in order.
    pub(crate) fn map_blocks<T: Send>(
        &self,
        rows: usize,
        work: impl Fn(Chains) -> T + Sync,
        gather: impl FnMut(T),
    ) -> Result<()> {
        let population = Population { count: rows * self.chains, group: self.chains, sweeps: self.sweeps };
        map_blocks(self.engine.machine(), population, self.observer, "inferring", work, gather)
    }

    /// Runs some chains. After each sweep that counts, `visit` gets them with the inputs of one side, and with the share of each
    /// in its row's posterior.
    pub(crate) fn visit(&self, chains: &mut Chains, side: Side, mut visit: impl FnMut(&Chains, &[f64])) {
        self.sampler.run(self, chains, &mut |chains, shares| {
            chains.receive(&self.engine, side);
            visit(chains, &Vec::from_iter(shares.iter().map(|share| share / (self.sweeps / 2) as f64)));
        });
    }

    /// One chain's units in a layer, given its inputs and any evidence.
    pub(crate) fn given<'b>(
        &'b self,
        chains: &'b Chains,
        layer: usize,
        row: usize,
        buffer: &'b mut Vec<f32>,
    ) -> Given<'b> {
        let given = chains.given(&self.engine, self.path.last(), layer, row);
        match &chains.evidence[layer] {
            Some(evidence) => given.with_evidence(evidence.row(row), buffer),
            None => given,
        }
    }

    pub fn clamp(&self, chains: &mut Chains, row: &dyn Fn(usize) -> usize) {
        chains.load(&self.engine, self.rows, |chain| (row(chain), self.key.named("grey").with(chain as u64)));
        chains.clamp_observed(self.engine.machine(), self.rows, row);
    }
}

/// Each row's means of a machine's one hidden layer. Grey levels enter as they are, and missing cells are averaged over.
pub(crate) fn hidden_layer_means(model: &Undirected, rows: &Rows, options: &InferOptions, run: Run) -> Result<Matrix> {
    let machine = &model.machine;
    let hidden = &machine.layers[machine.visible];
    let inference = Inference::new(Conditional::of_machine(model), rows, options, run)?;
    if machine.is_gaussian() {
        return exact_hidden_means(machine, rows, run);
    }
    let exact = Engine::exact(machine.clone(), run.isa);
    let grey = Vec::from_iter((0..rows.parts.len()).filter(|&part| rows.parts[part].is_grey()));
    let block = |mut chains: Chains| {
        for &part in &grey {
            chains.states[part] = State::Reals(Matrix::zeros(chains.len(), rows.parts[part].columns));
        }
        chains.load(&exact, rows, |row| (row, inference.key));
        chains.receive(&exact, Side::Hidden);
        let mut means = Matrix::zeros(chains.len(), hidden.size());
        for row in 0..chains.len() {
            hidden.units.unit().mean(chains.given(&exact, machine.level(), machine.visible, row), means.row_mut(row));
        }
        (chains.first, means)
    };
    let mut features = Matrix::zeros(rows.len(), hidden.size());
    let population = Population { count: rows.len(), group: 1, sweeps: 1 };
    map_blocks(machine, population, run.observer, "encoding", block, |(first, means)| {
        features.all_mut()[first * means.stride()..][..means.all().len()].copy_from_slice(means.all());
    })?;
    let fill = |row: usize, moments: &[Moments], _: &[State], _: usize| {
        izip!(features.row_mut(row), &moments[0].means).for_each(|(feature, &mean)| *feature = mean as f32)
    };
    inference.run(&inference.incomplete_rows(), Side::Hidden, |chains, row| inference.clamp(chains, row), fill)?;
    Ok(features)
}
