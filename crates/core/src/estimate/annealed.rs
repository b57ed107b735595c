//! Annealed importance sampling (Neal, 2001) and its reverse (Burda, Grosse and Salakhutdinov, 2015).
//!
//! Chains move under the rounded weights. AIS ends with the true weights, and RAISE's weight is taken relative to them,
//! so rounding biases neither.

use crate::Result;
use crate::backend::Chains;
use crate::base::{Observer, PartOf, log_mean_exp, log_sum_exp};
use crate::machine::Side;
use crate::mcmc::{AnnealingPath, Betas, Spacing, WeightedChains, falling, rising, sorted_by_label, variance_within};
use harmonium_kernels::Key;
use itertools::izip;
use std::ops::Range;

/// The schedule of some runs along a path.
#[derive(Clone, Copy)]
pub struct Annealer<'a> {
    pub path: &'a dyn AnnealingPath,
    /// Where the steps lie along the path.
    pub spacing: &'a Spacing,
    pub steps: usize,
    pub key: Key,
    pub observer: &'a dyn Observer,
}

/// What a set of runs found.
pub struct Annealed {
    pub log_weights: Vec<f64>,
    /// The group that each was tied to.
    pub groups: Vec<usize>,
    /// For each of the spacing's intervals, the variance of what the log weights gained there.
    pub variances: Vec<f64>,
}

impl Annealer<'_> {
    /// Takes the runs through some of the steps.
    fn cross(&self, runs: &mut WeightedChains, steps: Range<usize>, betas: Betas, stage: &'static str) -> Result<()> {
        let observer = PartOf { observer: self.observer, part: steps.clone(), whole: self.steps };
        runs.anneal(self.path, steps, betas, self.key, &observer, stage)
    }

    /// Takes the runs through so many steps, whose shares of the way are given by `shares`. Returns the variance of each
    /// interval, in the order in which they were crossed.
    fn cross_all(
        &self,
        runs: &mut WeightedChains,
        steps: usize,
        shares: Betas,
        stage: &'static str,
    ) -> Result<Vec<f64>> {
        let betas = |step: usize| self.spacing.at(shares(step));
        let so_far = |runs: &mut WeightedChains, step: usize| {
            runs.log_weights_with(|chains, totals| self.path.add_log_f(chains, betas(step), 1.0, totals))
        };
        let intervals = self.spacing.intervals();
        let mut before = so_far(runs, 0);
        let mut variances = Vec::new();
        for part in (0..intervals).map(|interval| interval * steps / intervals..(interval + 1) * steps / intervals) {
            self.cross(runs, part.clone(), &betas, stage)?;
            let after = so_far(runs, part.end);
            let gains: Vec<f64> = after.iter().zip(&before).map(|(after, before)| after - before).collect();
            variances.push(variance_within(&gains, &runs.groups()));
            before = after;
        }
        Ok(variances)
    }

    /// Adds `sign` times each chain's log probability under the start.
    fn add_log_p_start(&self, chains: &mut Chains, sign: f64, log_weights: &mut [f64]) {
        self.path.add_log_f(chains, 0.0, sign, log_weights);
        for (log_weight, &length) in log_weights.iter_mut().zip(&chains.lengths) {
            *log_weight -= sign * self.path.log_z_start(length);
        }
    }

    fn start(&self, blocks: Vec<Chains>) -> WeightedChains {
        let mut runs = WeightedChains::new(blocks);
        runs.each(|chains, log_weights| {
            self.path.draw_start(chains, self.key.named("start"));
            self.add_log_p_start(chains, -1.0, log_weights);
        });
        runs
    }

    /// AIS: each chain's log weight, whose exponential has the mean Z.
    pub fn forward(&self, blocks: Vec<Chains>) -> Result<Annealed> {
        let mut runs = self.start(blocks);
        // The last move would change no weight's expectation, and with one step this is simple importance sampling.
        let variances = self.cross_all(&mut runs, self.steps - 1, &rising(self.steps), "AIS")?;
        runs.each(|chains, log_weights| self.path.add_true_log_f(chains, 1.0, 1.0, log_weights));
        Ok(Annealed { log_weights: runs.log_weights(), groups: runs.groups(), variances })
    }

    /// AIS for the Z of f_β at each of some ascending values of β, all from one set of runs.
    pub fn forward_past(&self, blocks: Vec<Chains>, stops: &[f64]) -> Result<Vec<Vec<f64>>> {
        let mut runs = self.start(blocks);
        let mut done = 0;
        let reach = |&beta: &f64| {
            let end = (beta * self.steps as f64) as usize;
            self.cross(&mut runs, std::mem::replace(&mut done, end)..end, &rising(self.steps), "AIS")?;
            Ok(runs.log_weights_with(|chains, totals| self.path.add_true_log_f(chains, beta, 1.0, totals)))
        };
        stops.iter().map(reach).collect()
    }

    /// RAISE, for chains that hold rows v. The exponential of a chain's log weight has the mean p_ann(v) / f(v), where p_ann
    /// is the distribution in which forward annealing ends. So the log weight stands for −ln Z.
    pub fn reverse(&self, blocks: Vec<Chains>) -> Result<Annealed> {
        let mut runs = WeightedChains::new(blocks);
        runs.each(|chains, log_weights| {
            self.path.draw_side(chains, Side::Hidden, self.key.named("start"));
            self.path.draw_groups(chains, self.key.named("start"));
            self.path.add_true_log_f(chains, 1.0, -1.0, log_weights);
        });
        let mut variances = self.cross_all(&mut runs, self.steps, &falling(self.steps), "RAISE")?;
        variances.reverse();
        runs.each(|chains, log_weights| self.add_log_p_start(chains, 1.0, log_weights));
        Ok(Annealed { log_weights: runs.log_weights(), groups: runs.groups(), variances })
    }
}

/// The log weights of AIS with evenly spaced steps.
pub fn ais(
    path: &dyn AnnealingPath,
    blocks: Vec<Chains>,
    steps: usize,
    key: Key,
    observer: &dyn Observer,
) -> Result<Vec<f64>> {
    Ok(Annealer { path, spacing: &Spacing::even(1), steps, key, observer }.forward(blocks)?.log_weights)
}

/// For each group, the logarithm of the model's share over the path's first one, as far as the weights of AIS show it.
///
/// Chains keep their groups, so annealing ends in the model only if it starts with the model's shares. Adding these to the log
/// weights of RAISE makes it so. Whatever they are, RAISE stays a bound on the likelihood of a proper distribution.
pub(crate) fn share_corrections(log_weights: &[f64], groups: &[usize], log_shares: &[f32]) -> Vec<f64> {
    let noise = variance_within(log_weights, groups);
    let mean = log_mean_exp(log_weights);
    let mut corrections = vec![0.0; log_shares.len()];
    for (group, own) in sorted_by_label(log_weights, groups.iter().copied()) {
        let excess = log_mean_exp(&own) - mean;
        corrections[group] = excess * (1.0 - 2.0 * noise / own.len() as f64 / (excess * excess)).max(0.0);
    }
    let total =
        log_sum_exp(&Vec::from_iter(izip!(&corrections, log_shares).map(|(own, &share)| own + f64::from(share))));
    corrections.iter().map(|own| own - total).collect()
}
