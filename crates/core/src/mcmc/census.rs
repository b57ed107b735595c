//! A model's share of each group, from the weights of chains that were annealed from all the groups.

use super::{AnnealingPath, GibbsPath, GroupPath, WeightedChains, likeliest, rising};
use crate::backend::{Chains, Engine};
use crate::base::{Observer, dot, in_rounds, log_sum_exp};
use crate::machine::{MOST_GROUPS, Path, Undirected};
use crate::{Device, Result, Run};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;

/// What some annealed chains found.
pub struct Census {
    /// The chains, as they ended. The mean of their weights is Z, unless cells were clamped.
    pub runs: WeightedChains,
    pub log_weights: Vec<f64>,
    /// The group in which each chain started, unless cells were clamped.
    starts: Vec<usize>,
    /// Each chain's P(group | its last state).
    pub ends: Matrix,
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
        in_rounds(observer, "sampling", steps, |round| {
            runs.each(|chains, log_weights| path.anneal(chains, round.clone(), &rising(steps), key, Some(log_weights)));
        })?;
        runs.each(|chains, log_weights| path.add_true_log_f(chains, 1.0, 1.0, log_weights));
        let mut ends = Matrix::default();
        runs.0.iter().for_each(|(chains, _)| ends.append(&chains.responsibilities(path.groups(), path.isa())));
        let starts = runs.0.iter().flat_map(|(chains, _)| path.starts(chains.numbers(), first)).collect();
        Ok(Census { log_weights: runs.log_weights(), runs, starts, ends })
    }

    /// A census of a model by itself, in which small groups get more than their share of the chains.
    pub fn of_model(model: &Undirected, effort: Effort, device: &Device, key: Key, run: Run) -> Result<Census> {
        let groups = model.base.mixture();
        let engine = Engine::on(device, model.machine.clone(), run.isa);
        let exact = Engine::exact(model.machine.clone(), run.isa);
        let from_first = Path::from_groups(&groups, &model.machine);
        let gibbs = GibbsPath { exact: &exact, ..GibbsPath::new(&engine, &from_first) };
        let weights = Vec::from_iter(groups.shares.iter().map(|share| share.sqrt()));
        let mut blocks = engine.blocks(0..effort.chains);
        blocks.iter_mut().for_each(|chains| chains.set_lengths(|_| model.base.median_length()));
        let census = Census::take(&GroupPath::new(gibbs, &groups, &weights), blocks, effort.steps, key, run.observer);
        device.unless_failed(census)
    }

    /// The likeliest group of each chain's last state.
    pub fn endings(&self) -> Vec<usize> {
        (0..self.ends.rows()).map(|chain| likeliest(self.ends.row(chain))).collect()
    }

    /// The variance of the log weights among chains that ended in one group, which is the noise of the annealing.
    pub fn noise(&self) -> f64 {
        variance_within(&self.log_weights, &self.endings())
    }

    /// Each group's share, or `None` if no chain ended in it.
    pub fn shares(&self) -> Vec<Option<Share>> {
        let total = log_sum_exp(&self.log_weights);
        let noise = self.noise();
        let mut started = [0.0; MOST_GROUPS];
        self.starts.iter().for_each(|&start| started[start] += 1.0);
        let of_group = |group: usize| {
            let ends = Vec::from_iter((0..self.ends.rows()).map(|chain| f64::from(self.ends.row(chain)[group])));
            let count: f64 = ends.iter().sum();
            // A softmax rounds a chance up to some tiny number, which a heavy chain would make count.
            let term =
                |(log_weight, end): (&f64, &f64)| if *end > 1e-6 { log_weight + end.ln() } else { f64::NEG_INFINITY };
            let terms = Vec::from_iter(self.log_weights.iter().zip(&ends).map(term));
            let log_sum = log_sum_exp(&terms);
            let parts = Vec::from_iter(terms.iter().map(|term| (term - log_sum).exp()));
            // The starts are stratified, so only the spread among chains with one start counts.
            let mut by_start = [0.0; MOST_GROUPS];
            izip!(&self.starts, &parts).for_each(|(&start, part)| by_start[start] += part);
            let between: f64 = izip!(by_start, started).map(|(sum, count)| sum * sum / f64::max(count, 1.0)).sum();
            // A few weights hide how heavy their tail is, and log-normal ones with this noise do not.
            let variance = (dot(&parts, &parts) - between).max((noise.exp_m1() / count).min(noise));
            (count > 0.5).then_some(Share { log: log_sum - total, variance })
        };
        (0..self.ends.columns()).map(of_group).collect()
    }
}

/// The power of a group's posterior by which clamped chains are shared out.
pub(crate) const SHARPNESS: f32 = 0.5;

/// The pooled variance of the values that have the same label, or 0 if no two have.
pub(crate) fn variance_within(values: &[f64], labels: &[usize]) -> f64 {
    let mut squares = 0.0;
    let mut freedom = 0;
    for own in (0..MOST_GROUPS)
        .map(|label| Vec::from_iter(izip!(values, labels).filter(|pair| *pair.1 == label).map(|pair| *pair.0)))
    {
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
