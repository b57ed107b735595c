//! The one annealing loop. Forwards it gives samples and AIS, and backwards it gives RAISE.

use crate::Result;
use crate::backend::{AnnealedSweeps, Chains, Engine, JOINED_STEPS};
use crate::base::{Observer, in_rounds, in_rounds_of, parallel};
use crate::machine::{Path, Side};
use harmonium_kernels::Key;
use std::ops::Range;

/// β at each step of an annealing run.
pub type Betas<'a> = &'a (dyn Fn(usize) -> f64 + Sync);

/// A family of unnormalised distributions f_β, from one that can be sampled exactly, at β = 0, to a target, at β = 1.
pub trait AnnealingPath: Sync {
    /// Sets the chains to exact draws from f_0.
    fn draw_start(&self, chains: &mut Chains, key: Key);

    /// ln Z of f_0, for rows of this length.
    fn log_z_start(&self, length: f32) -> f64;

    /// Adds `sign` times ln f_β of each chain to its total.
    fn add_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]);

    /// Adds the same with the model's true weights, where the chains move under rounded ones.
    fn add_true_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        self.add_log_f(chains, beta, sign, totals);
    }

    /// Moves the chains once at each step, by a move that leaves that step's f_β unchanged and is its own reverse.
    ///
    /// Each log weight gains ln f_β(x) before a move and loses ln f_β(x) after it. Between two steps that adds up to the ratio
    /// f_β′(x) / f_β(x) of Neal (2001, equation 5).
    fn anneal(&self, chains: &mut Chains, steps: Range<usize>, betas: Betas, key: Key, log_weights: Option<&mut [f64]>);

    /// The logarithm of each group's share of f_0.
    fn log_shares(&self) -> &[f32] {
        &[0.0]
    }

    /// Ties chains that hold rows to groups, as the target does.
    fn draw_groups(&self, _chains: &mut Chains, _key: Key) {}

    /// Draws one side of the target given the other, if the path has summed the rows themselves out.
    fn draw_side(&self, _chains: &mut Chains, _side: Side, _key: Key) {}

    /// The β at which the path to documents of the `longest` length is the model of a shorter one, if there is such a β.
    fn beta_of_length(&self, _length: f32, _longest: f32) -> Option<f64> {
        None
    }
}

/// Block Gibbs sweeps along the geometric path to a machine.
#[derive(Clone, Copy)]
pub struct GibbsPath<'a> {
    pub engine: &'a Engine,
    /// The same machine with unrounded weights.
    pub exact: &'a Engine,
    pub path: &'a Path,
    /// The side that is weighed, with the other summed out.
    pub kept: Side,
}

impl<'a> GibbsPath<'a> {
    pub fn new(engine: &'a Engine, path: &'a Path) -> GibbsPath<'a> {
        GibbsPath { engine, exact: engine, path, kept: Side::Visible }
    }

    /// The path for AIS. Summing out the larger side of a deep machine leaves less variance.
    pub fn for_ais(engine: &'a Engine, exact: &'a Engine, path: &'a Path) -> GibbsPath<'a> {
        GibbsPath { engine, exact, path, kept: if engine.machine.is_deep() { Side::Hidden } else { Side::Visible } }
    }

    /// Draws the free units from the start, anneals them for half the sweeps, and leaves them at the target for the rest.
    pub(crate) fn burn_in(&self, chains: &mut Chains, sweeps: usize, key: Key) {
        self.draw_start(chains, key.named("start"));
        self.anneal(chains, 0..sweeps, &rising_then_level(sweeps), key, None);
    }

    fn weigh(&self, engine: &Engine, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        let mut layers = self.path.start.clone();
        chains.add_log_f(engine, self.path.at(engine.isa, beta as f32, &mut layers), self.kept, sign, totals);
    }
}

impl AnnealingPath for GibbsPath<'_> {
    fn draw_start(&self, chains: &mut Chains, key: Key) {
        chains.sample(self.engine, self.path.first(), self.kept, key);
    }

    fn log_z_start(&self, length: f32) -> f64 {
        self.path.log_z_start(self.engine.isa, length)
    }

    fn add_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        self.weigh(self.engine, chains, beta, sign, totals);
    }

    fn add_true_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        self.weigh(self.exact, chains, beta, sign, totals);
    }

    fn anneal(
        &self,
        chains: &mut Chains,
        steps: Range<usize>,
        betas: Betas,
        key: Key,
        log_weights: Option<&mut [f64]>,
    ) {
        let GibbsPath { engine, path, kept, .. } = *self;
        let sweeps = AnnealedSweeps { path, steps, betas, kept, key };
        match log_weights {
            Some(log_weights) => engine.backend().anneal(engine, chains, &sweeps, log_weights),
            None => sweeps.run(engine, chains, None),
        }
    }
}

/// Takes blocks of chains through some steps, without weights.
pub(crate) fn anneal_blocks(
    path: &dyn AnnealingPath,
    blocks: &mut [Chains],
    steps: usize,
    betas: Betas,
    key: Key,
    observer: &dyn Observer,
) -> Result<()> {
    in_rounds(observer, "sampling", steps, |round| {
        parallel::each(&mut *blocks, |chains| path.anneal(chains, round.clone(), betas, key, None));
    })
}

/// β = 1/steps, 2/steps, ..., 1, and 1 from then on.
pub fn rising(steps: usize) -> impl Fn(usize) -> f64 + Sync {
    move |step| ((step + 1) as f64 / steps as f64).min(1.0)
}

/// β = 1, 1 − 1/steps, ..., 1/steps.
pub fn falling(steps: usize) -> impl Fn(usize) -> f64 + Sync {
    move |step| (steps - step) as f64 / steps as f64
}

/// β at each of so many sweeps. The last half are at the target, where modes that appear only late can still fill.
pub(crate) fn rising_then_level(sweeps: usize) -> impl Fn(usize) -> f64 + Sync {
    rising(sweeps - sweeps / 2)
}

/// Blocks of chains, each with its chains' log weights.
pub struct WeightedChains(pub Vec<(Chains, Vec<f64>)>);

impl WeightedChains {
    pub fn new(blocks: Vec<Chains>) -> WeightedChains {
        let zeros = Vec::from_iter(blocks.iter().map(|chains| vec![0.0; chains.len()]));
        WeightedChains(blocks.into_iter().zip(zeros).collect())
    }

    /// Runs `work` on all blocks in parallel.
    pub fn each(&mut self, work: impl Fn(&mut Chains, &mut [f64]) + Sync) {
        parallel::each(&mut self.0, |(chains, log_weights)| work(chains, log_weights));
    }

    /// Takes all blocks through some steps. Threads wait for each other only to tell the observer.
    pub(crate) fn anneal(
        &mut self,
        path: &dyn AnnealingPath,
        steps: Range<usize>,
        betas: Betas,
        key: Key,
        observer: &dyn Observer,
        stage: &'static str,
    ) -> Result<()> {
        in_rounds_of(JOINED_STEPS, observer, stage, steps.len(), |round| {
            let round = steps.start + round.start..steps.start + round.end;
            self.each(|chains, log_weights| path.anneal(chains, round.clone(), betas, key, Some(log_weights)));
        })
    }

    pub fn log_weights(&self) -> Vec<f64> {
        self.0.iter().flat_map(|(_, log_weights)| log_weights).copied().collect()
    }

    pub fn groups(&self) -> Vec<usize> {
        self.0.iter().flat_map(|(chains, _)| &chains.groups).copied().collect()
    }

    /// The log weights as `add` would leave them. The chains' own stay as they are.
    pub(crate) fn log_weights_with(&mut self, add: impl Fn(&mut Chains, &mut [f64]) + Sync) -> Vec<f64> {
        let of_block = |(chains, log_weights): &mut (Chains, Vec<f64>)| {
            let mut totals = log_weights.clone();
            add(chains, &mut totals);
            totals
        };
        parallel::map(&mut self.0, of_block).concat()
    }
}
