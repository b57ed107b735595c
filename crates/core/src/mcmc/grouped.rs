//! The annealing path that starts from a mixture of the data's groups.
//!
//! Each chain is tied to a group c. With the group's independent model p_c, its share π_c at the start, and the mixture's
//! posterior q, the path is `ln f_β(v, h, c) = (1 − β) ln π_c p_c(v) + β ln f(v, h) q(c | v)`. A Gibbs sweep that ignores q is the
//! proposal, and a Metropolis test on q keeps the chain in its group. At β = 1, summing c out leaves the model, and the
//! weights of a group's chains estimate its part of Z.
//!
//! No chain has to cross between groups, and none may. Halfway along the path their weights differ by tens of nats, so
//! chains that could cross would drain from some groups and not come back.

use super::{AnnealingPath, Betas, GibbsPath};
use crate::backend::{AnnealedSweeps, Chains};
use crate::machine::{Groups, Level, Levels, MOST_GROUPS, Side, log_shares};
use crate::units::{Given, Layer};
use harmonium_kernels::{Field, Isa, Key, Matrix};
use itertools::{Itertools, iproduct, izip};
use std::ops::Range;

/// The fractional part of the golden ratio. Its multiples cover the unit interval evenly, however many are taken.
const GOLDEN: f64 = 0.618_033_988_749_895;

pub struct GroupPath<'a> {
    /// The path from the first group. With more groups, it keeps the visible side.
    gibbs: GibbsPath<'a>,
    groups: &'a Groups,
    /// The logarithms of the groups' shares at β = 0, as a padded row.
    log_shares: Vec<f32>,
    /// Those of their shares of the data.
    log_priors: Vec<f32>,
}

/// The choice in whose stretch of the unit interval a point lies.
fn choice_at(chances: &[f32], point: f64) -> usize {
    let mut left = point as f32 * chances.iter().sum::<f32>();
    let passes = |chance: &f32| {
        left -= chance;
        left < 0.0
    };
    chances.iter().position(passes).unwrap_or_else(|| likeliest(chances))
}

/// The place of the largest chance.
pub(crate) fn likeliest(chances: &[f32]) -> usize {
    chances.iter().position_max_by(|a, b| a.total_cmp(b)).unwrap_or(0)
}

/// A uniform number for each chain. Those of neighbouring chains are evenly spread.
fn stratified(key: Key, chain: usize) -> f64 {
    (key.named("group").uniform() + GOLDEN * chain as f64).fract()
}

impl Chains {
    /// The states of the visible layers, as dense rows.
    pub(crate) fn visible_cells(&self, layers: &[Layer], isa: Isa) -> Vec<Matrix> {
        self.states.iter().zip(layers).map(|(state, layer)| state.dense(isa, layer)).collect()
    }

    /// Each chain's P(group | its visible units).
    pub(crate) fn responsibilities(&self, groups: &Groups, isa: Isa) -> Matrix {
        groups.posterior(&groups.log_odds_of_states(&self.states, isa), isa)
    }
}

impl<'a> GroupPath<'a> {
    /// The groups start with shares in proportion to `weights`.
    pub fn new(gibbs: GibbsPath<'a>, groups: &'a Groups, weights: &[f32]) -> GroupPath<'a> {
        let kept = if groups.count() > 1 { Side::Visible } else { gibbs.kept };
        GroupPath {
            gibbs: GibbsPath { kept, ..gibbs },
            groups,
            log_shares: log_shares(weights),
            log_priors: log_shares(&groups.shares),
        }
    }

    pub fn isa(&self) -> Isa {
        self.gibbs.engine.isa
    }

    fn is_plain(&self) -> bool {
        self.groups.count() == 1
    }

    /// Writes the softmax of `power` times a row of log odds plus log shares, and returns the logarithm of its denominator.
    fn softmax(&self, odds: &[f32], log_shares: &[f32], power: f32, chances: &mut [f32; MOST_GROUPS]) -> f64 {
        let mut bias = [0.0; MOST_GROUPS];
        izip!(&mut bias, log_shares).for_each(|(bias, share)| *bias = power * share);
        self.isa().softmax(Field { bias: &bias, beta: power, input: odds, units: self.groups.count() }, chances)
    }

    /// What each chain's group adds to its log weight at the start, and at the target, where that is ln q(c | v).
    fn ties(&self, chains: &Chains) -> Vec<[f64; 2]> {
        let odds = self.groups.log_odds_of_states(&chains.states, self.isa());
        let mut chances = [0.0; MOST_GROUPS];
        let of_chain = |(row, &group): (usize, &usize)| {
            let own = f64::from(odds.row(row)[group]);
            let total = self.softmax(odds.row(row), &self.log_priors, 1.0, &mut chances);
            [own + f64::from(self.log_shares[group]), own + f64::from(self.log_priors[group]) - total]
        };
        chains.groups.iter().enumerate().map(of_chain).collect()
    }

    /// Draws the visible side at a level, with each chain in its group. `buffers` has room for each group's layers.
    fn draw_visible(&self, chains: &mut Chains, level: Level, buffers: &mut [Vec<Layer>], key: Key) {
        let chosen = &chains.groups;
        for (group, layers) in buffers.iter_mut().enumerate().filter(|(group, _)| chosen.contains(group)) {
            if layers.is_empty() {
                layers.extend_from_slice(level.layers);
            }
            izip!(&mut *layers, level.layers)
                .for_each(|(own, common)| own.parameters.all_mut().copy_from_slice(common.parameters.all()));
            self.groups.add_difference(group, 1.0 - level.beta, layers);
        }
        let levels = Vec::from_iter(chosen.iter().map(|&group| Level { layers: &buffers[group], ..level }));
        chains.sample(self.gibbs.engine, Levels::Each(&levels), Side::Visible, key);
    }

    /// Each chain's log odds of the groups, given its clamped cells or its evidence.
    fn observed_odds(&self, chains: &Chains) -> Matrix {
        let first = &self.gibbs.path.start[..self.groups.members()[0].len()];
        let mut cells = chains.visible_cells(first, self.isa());
        for (cells, clamp) in cells.iter_mut().zip(&chains.clamps) {
            for (row, unit) in iproduct!(0..cells.rows(), 0..cells.columns()) {
                if !clamp.as_ref().is_some_and(|clamp| clamp.held.get(row, unit)) {
                    cells.row_mut(row)[unit] = f32::NAN;
                }
            }
        }
        let mut odds = self.groups.log_odds_of_observed(&cells, self.isa());
        let mut scratch = chains.scratch.clone();
        for group in (0..self.groups.count()).filter(|_| chains.evidence[0].is_some()) {
            let mut layers = first.to_vec();
            self.groups.add_difference(group, 1.0, &mut layers);
            for (layer, own, evidence) in
                izip!(&layers, &self.groups.members()[group], chains.evidence.iter().flatten())
            {
                let scratch = &mut scratch.all_mut()[..layer.bias().len()];
                let alone = own.units.unit().cumulant(own.alone(self.isa(), 1.0), scratch);
                for row in 0..chains.len() {
                    let given = Given { beta: 1.0, input: evidence.row(row), ..layer.alone(self.isa(), 1.0) };
                    odds.row_mut(row)[group] += (layer.units.unit().cumulant(given, scratch) - alone) as f32;
                }
            }
        }
        odds
    }

    /// Draws the free units at β = 0, given the chains' clamps or evidence, and returns the log weights of those draws.
    ///
    /// A group is chosen in proportion to its posterior to the power `sharpness`. Independent columns are surer of a group than
    /// they should be, and a power below 1 gives the other groups some chains too.
    pub(crate) fn draw_given(&self, chains: &mut Chains, sharpness: f32, key: Key) -> Vec<f64> {
        let mut log_weights = vec![0.0; chains.len()];
        if self.is_plain() {
            self.gibbs.draw_start(chains, key);
            return log_weights;
        }
        let odds = self.observed_odds(chains);
        let mut chances = [0.0; MOST_GROUPS];
        for (row, chain) in chains.numbers().enumerate() {
            let odds = odds.row(row);
            let total = self.softmax(odds, &self.log_shares, 1.0, &mut chances);
            self.softmax(odds, &self.log_shares, sharpness, &mut chances);
            let group = choice_at(&chances[..self.groups.count()], stratified(key, chain));
            log_weights[row] = f64::from(odds[group] + self.log_shares[group]) - total - f64::from(chances[group]).ln();
            chains.groups[row] = group;
        }
        self.draw_visible(chains, self.gibbs.path.first(), &mut vec![Vec::new(); self.groups.count()], key);
        log_weights
    }
}

fn add_ties(ties: &[[f64; 2]], beta: f64, sign: f64, totals: &mut [f64]) {
    izip!(totals, ties).for_each(|(total, [start, target])| *total += sign * ((1.0 - beta) * start + beta * target));
}

impl AnnealingPath for GroupPath<'_> {
    fn draw_start(&self, chains: &mut Chains, key: Key) {
        if self.is_plain() {
            return self.gibbs.draw_start(chains, key);
        }
        let shares = Vec::from_iter(self.log_shares().iter().map(|log| log.exp()));
        chains.groups = chains.numbers().map(|chain| choice_at(&shares, stratified(key, chain))).collect();
        self.draw_visible(chains, self.gibbs.path.first(), &mut vec![Vec::new(); self.groups.count()], key);
    }

    fn log_shares(&self) -> &[f32] {
        &self.log_shares[..self.groups.count()]
    }

    fn draw_groups(&self, chains: &mut Chains, key: Key) {
        let chances = chains.responsibilities(self.groups, self.isa());
        let draw =
            |(row, chain): (usize, usize)| choice_at(&chances.row(row)[..chances.columns()], stratified(key, chain));
        chains.groups = chains.numbers().enumerate().map(draw).collect();
    }

    fn log_z_start(&self, length: f32) -> f64 {
        self.gibbs.log_z_start(length)
    }

    fn add_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        self.gibbs.add_log_f(chains, beta, sign, totals);
        if !self.is_plain() {
            add_ties(&self.ties(chains), beta, sign, totals);
        }
    }

    fn add_true_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        self.gibbs.add_true_log_f(chains, beta, sign, totals);
        if !self.is_plain() {
            add_ties(&self.ties(chains), beta, sign, totals);
        }
    }

    fn anneal(
        &self,
        chains: &mut Chains,
        steps: Range<usize>,
        betas: Betas,
        key: Key,
        log_weights: Option<&mut [f64]>,
    ) {
        if self.is_plain() {
            return self.gibbs.anneal(chains, steps, betas, key, log_weights);
        }
        let GibbsPath { engine, path, .. } = self.gibbs;
        let mut buffers = vec![Vec::new(); self.groups.count()];
        let mut ties = self.ties(chains);
        let sweeps = AnnealedSweeps { path, steps, betas, kept: Side::Visible, key };
        sweeps.run_with(engine, chains, log_weights, |chains, level, step, mut log_weights| {
            let beta = betas(step);
            let key = key.with(step as u64);
            if let Some(log_weights) = &mut log_weights {
                add_ties(&ties, beta, 1.0, log_weights);
            }
            chains.sample(engine, level, Side::Hidden, key);
            let before = chains.states.to_vec();
            self.draw_visible(chains, level, &mut buffers, key);
            let test = key.named("group");
            for (row, (own, proposed)) in ties.iter_mut().zip(self.ties(chains)).enumerate() {
                let fall = beta * (own[1] - proposed[1]);
                // At the target, a chain with no weight to keep is free to find the model's shares.
                let is_free = beta == 1.0 && log_weights.is_none();
                if is_free || fall <= 0.0 || test.with((chains.first + row) as u64).uniform() < (-fall).exp() {
                    *own = proposed;
                } else {
                    izip!(chains.states.iter_mut(), &before).for_each(|(state, old)| state.copy_row(row, old, row));
                    chains.moved();
                }
            }
            if let Some(log_weights) = &mut log_weights {
                add_ties(&ties, beta, -1.0, log_weights);
            }
        })
    }
}
