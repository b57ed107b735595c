//! A model's share of each group, from the weights of chains that were annealed from all the groups.

use super::{AnnealingPath, GibbsPath, GroupPath, WeightedChains, rising};
use crate::backend::{Chains, Engine};
use crate::base::{Observer, effective_sample_size, log_mean_exp, log_sum_exp};
use crate::machine::{Path, Undirected};
use crate::{Device, Result, Run};
use harmonium_kernels::Key;
use itertools::{Itertools, izip};
use std::collections::BTreeMap;

/// What some annealed chains found.
pub struct Census {
    /// The chains, as they ended. The mean of their weights is Z, unless cells were clamped.
    pub runs: WeightedChains,
    pub log_weights: Vec<f64>,
    /// The group that each is tied to, and the number of groups.
    pub groups: Vec<usize>,
    count: usize,
}

/// An estimate of the logarithm of a group's share.
#[derive(Clone, Copy)]
pub struct Share {
    pub log: f64,
    pub variance: f64,
}

impl Census {
    /// Anneals the chains. Clamped ones start in the groups that their clamped cells point to.
    pub fn take(
        path: &GroupPath,
        blocks: Vec<Chains>,
        steps: usize,
        key: Key,
        observer: &dyn Observer,
    ) -> Result<Census> {
        let mut runs = WeightedChains::new(blocks);
        let first = key.named("start");
        runs.each(|chains, log_weights| {
            if chains.clamps[0].is_some() {
                log_weights.copy_from_slice(&path.draw_given(chains, SHARPNESS, first));
            } else {
                path.draw_start(chains, first);
                izip!(&mut *log_weights, &chains.lengths)
                    .for_each(|(log_weight, &length)| *log_weight = path.log_z_start(length));
            }
            path.add_log_f(chains, 0.0, -1.0, log_weights);
        });
        runs.anneal(path, 0..steps, &rising(steps), key, observer, "sampling")?;
        runs.each(|chains, log_weights| path.add_true_log_f(chains, 1.0, 1.0, log_weights));
        Ok(Census { log_weights: runs.log_weights(), groups: runs.groups(), runs, count: path.log_shares().len() })
    }

    /// A census of a model by itself, in which small groups get more than their share of the chains. Documents have a few
    /// typical lengths, and the weights of each length are divided by its Z.
    pub fn of_model(model: &Undirected, effort: Effort, device: &Device, key: Key, run: Run) -> Result<Census> {
        let groups = model.base.mixture();
        let engine = Engine::on(device, model.machine.clone(), run.isa);
        let exact = Engine::exact(model.machine.clone(), run.isa);
        let from_first = Path::from_groups(&groups, &model.machine);
        let gibbs = GibbsPath { exact: &exact, ..GibbsPath::new(&engine, &from_first) };
        let weights = Vec::from_iter(groups.shares.iter().map(|share| share.sqrt()));
        let mut blocks = engine.blocks(0..effort.chains);
        let quantiles = &model.base.lengths;
        let length = |chain: usize| quantiles[(2 * (chain % LENGTHS) + 1) * quantiles.len() / (2 * LENGTHS)];
        blocks.iter_mut().for_each(|chains| chains.set_lengths(length));
        let census = Census::take(&GroupPath::new(gibbs, &groups, &weights), blocks, effort.steps, key, run.observer);
        let mut census = device.unless_failed(census)?;
        if model.machine.has_counts() {
            let log_z = census.log_z_by_length(&census.log_weights);
            (0..)
                .zip(&mut census.log_weights)
                .for_each(|(chain, log_weight)| *log_weight -= log_z[&(length(chain) as u32)]);
        }
        Ok(census)
    }

    /// Adds the chains of another census, whose weights are for the same model, though on any scale.
    pub fn join(&mut self, other: Census) {
        let shift = log_mean_exp(&self.log_weights) - log_mean_exp(&other.log_weights);
        self.log_weights.extend(other.log_weights.iter().map(|log_weight| log_weight + shift));
        self.groups.extend(other.groups);
        self.runs.0.extend(other.runs.0);
    }

    /// Counts the chains by other labels than their groups, of which there are `count`.
    pub(crate) fn relabel(&mut self, count: usize, labels: impl Fn(&Chains) -> Vec<usize>) {
        self.groups = self.runs.0.iter().flat_map(|(chains, _)| labels(chains)).collect();
        self.count = count;
    }

    /// For each length that chains have, the ln Z that these log weights of theirs give.
    pub fn log_z_by_length(&self, log_weights: &[f64]) -> BTreeMap<u32, f64> {
        let by_length = sorted_by_label(log_weights, self.lengths());
        by_length.into_iter().map(|(length, own)| (length, log_mean_exp(&own))).collect()
    }

    pub fn lengths(&self) -> impl Iterator<Item = u32> {
        self.runs.0.iter().flat_map(|(chains, _)| &chains.lengths).map(|&length| length as u32)
    }

    /// The variance of the log weights among chains of one group and length, which is the noise of the annealing.
    pub fn noise(&self) -> f64 {
        variance_within(&self.log_weights, &Vec::from_iter(self.groups.iter().zip(self.lengths())))
    }

    /// Each group's share, or `None` if it had no chain.
    pub fn shares(&self) -> Vec<Option<Share>> {
        let total = log_sum_exp(&self.log_weights);
        let noise = self.noise();
        let by_group = sorted_by_label(&self.log_weights, self.groups.iter().copied());
        let strata = sorted_by_label(&self.log_weights, self.groups.iter().copied().zip(self.lengths()));
        let share = |group: usize| {
            let own = by_group.get(&group)?;
            let sum = log_sum_exp(own);
            // One chain that found a rare mode adds next to nothing to the noise, yet may hold most of its group's weight.
            // The jackknife sees that, by how far the total falls without each chain.
            let fall = |log_weight: &f64| -(-(log_weight - sum).exp_m1()).max(GREATEST_LUCK.recip()).ln();
            let squares = |stratum: &Vec<f64>| {
                let count = stratum.len() as f64;
                let mean = stratum.iter().map(fall).sum::<f64>() / count;
                stratum.iter().map(|log_weight| (fall(log_weight) - mean).powi(2)).sum::<f64>() * (count - 1.0) / count
            };
            let seen = strata.range((group, 0)..(group + 1, 0)).map(|(_, stratum)| squares(stratum)).sum::<f64>();
            Some(Share { log: sum - total, variance: variance_of_log_mean(noise, own.len()).max(seen) })
        };
        (0..self.count).map(share).collect()
    }

    /// Log weights with less noise. A group's total keeps only what its error cannot explain, and within groups the weights
    /// are damped until enough chains count.
    pub fn damped_log_weights(&self) -> Vec<f64> {
        let count = self.log_weights.len() as f64;
        if effective_sample_size(&self.log_weights) >= ENOUGH * count {
            return self.log_weights.clone();
        }

        // For each group: its part of the chains, the logarithm of its share over that part, and the variance of that.
        let of_group = |(group, share): (usize, Option<Share>)| {
            let members = Vec::from_iter(self.groups.iter().positions(|&own| own == group));
            let part = members.len() as f64 / count;
            Some((part, share?.log - part.ln(), share?.variance, members))
        };
        let groups = Vec::from_iter(self.shares().into_iter().enumerate().filter_map(of_group));
        let mean: f64 = groups.iter().map(|(part, total, ..)| part * total).sum();
        // The variance of the groups' true totals is what their errors leave unexplained (James and Stein, 1961).
        let excesses = groups.iter().map(|(part, total, variance, _)| part * ((total - mean).powi(2) - variance));
        let spread = excesses.sum::<f64>().max(0.0);
        let power = (-ENOUGH.ln() / self.noise().max(1e-9)).sqrt().min(1.0);
        let mut all = vec![0.0; self.log_weights.len()];
        for (_, total, variance, members) in groups {
            let own = Vec::from_iter(members.iter().map(|&chain| power * self.log_weights[chain]));
            let shift = (total - mean) * spread / (spread + variance + 1e-12) - log_mean_exp(&own);
            izip!(members, own).for_each(|(chain, log_weight)| all[chain] = log_weight + shift);
        }
        all
    }
}

/// Roughly the variance of the logarithm of the mean of so many log-normal weights, whose logarithms have the variance `noise`.
/// The weights themselves are too few to show their tail. The last term is for the rounding of a group's number of chains.
fn variance_of_log_mean(noise: f64, count: usize) -> f64 {
    let count = count as f64;
    (noise.exp_m1() / count).min(noise / (1.0 + count.ln())) + 0.3 / (count * count)
}

/// A total of weights is unbiased, so it is this many times too large only once in as many censuses (Markov's inequality).
const GREATEST_LUCK: f64 = 1000.0;
/// The share of the chains that the weights must be worth, if they are to be used as they are.
const ENOUGH: f64 = 0.6;

/// The lengths of document that a census has.
const LENGTHS: usize = 7;

/// The power of a group's posterior by which clamped chains are shared out.
pub(crate) const SHARPNESS: f32 = 0.5;

pub(crate) fn sorted_by_label<L: Ord>(values: &[f64], labels: impl IntoIterator<Item = L>) -> BTreeMap<L, Vec<f64>> {
    let mut sorted: BTreeMap<L, Vec<f64>> = BTreeMap::new();
    values.iter().zip(labels).for_each(|(&value, label)| sorted.entry(label).or_default().push(value));
    sorted
}

/// The pooled variance of the values that have the same label, or 0 if no two have.
pub(crate) fn variance_within(values: &[f64], labels: &[impl Ord]) -> f64 {
    let mut squares = 0.0;
    let mut freedom = 0;
    for own in sorted_by_label(values, labels).values() {
        let mean = own.iter().sum::<f64>() / own.len() as f64;
        squares += own.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        freedom += own.len().saturating_sub(1);
    }
    squares / freedom.max(1) as f64
}

/// The size of an annealing job.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub steps: usize,
    pub chains: usize,
}
