//! Annealed importance sampling (Neal, 2001) and its reverse (Burda, Grosse and Salakhutdinov, 2015).
//!
//! Chains move under the rounded weights. AIS ends with the true weights, and RAISE's weight is taken relative to them,
//! so rounding biases neither.

use crate::Result;
use crate::backend::engine::Engine;
use crate::base::observer::{Observer, Share};
use crate::base::statistics::mean_and_error;
use crate::machine::Side;
use crate::machine::path::Path;
use crate::mcmc::anneal::{GibbsPath, Runs, falling, rising};
use crate::mcmc::chains::Chains;
use crate::mcmc::spacing::Spacing;
use harmonium_kernels::Key;

/// A model and the way to it.
#[derive(Clone, Copy)]
pub struct Annealer<'a> {
    pub fast: &'a Engine,
    pub exact: &'a Engine,
    pub path: &'a Path,
    /// Where the steps lie along the path.
    pub spacing: &'a Spacing,
    pub steps: usize,
    pub key: Key,
}

/// What a set of runs found.
pub struct Annealed {
    pub log_weights: Vec<f64>,
    /// For each of the spacing's intervals, the variance of what the log weights gained there.
    pub variances: Vec<f64>,
}

impl Annealer<'_> {
    /// Takes the runs through so many steps, whose shares of the way are given by `share`. Returns the variance of each
    /// interval in the order that they were crossed.
    fn climb(
        &self,
        runs: &mut Runs,
        (steps, share): (usize, impl Fn(usize) -> f32 + Sync),
        kept: Side,
        (observer, stage): (&dyn Observer, &'static str),
    ) -> Result<Vec<f64>> {
        let schedule = |step: usize| self.spacing.at(share(step).into()) as f32;
        let ladder = GibbsPath { engine: self.fast, path: self.path, schedule: &schedule, kept, key: self.key };
        let (intervals, mut layers) = (self.spacing.intervals(), self.path.start.clone());
        let mut so_far = |runs: &mut Runs, step: usize| -> Vec<f64> {
            let (level, mut totals) = (self.path.at(self.fast.isa, schedule(step), &mut layers), runs.log_weights());
            let mut rest = &mut totals[..];
            for (chains, _) in &mut runs.0 {
                let own = rest.split_off_mut(..chains.len()).unwrap_or_default();
                chains.add_log_f(self.fast, level, kept, 1.0, own);
            }
            totals
        };
        let (mut before, mut variances) = (so_far(runs, 0), Vec::new());
        for part in (0..intervals).map(|interval| interval * steps / intervals..(interval + 1) * steps / intervals) {
            runs.climb(&ladder, part.clone(), (&Share { observer, part: part.clone(), whole: steps }, stage))?;
            let after = so_far(runs, part.end);
            let gains: Vec<f64> = after.iter().zip(&before).map(|(after, before)| after - before).collect();
            variances.push(mean_and_error(&gains, None).1.powi(2) * gains.len() as f64);
            before = after;
        }
        Ok(variances)
    }

    /// Adds `sign` times the log probability of the kept side, under the start.
    fn add_start(&self, chains: &mut Chains, kept: Side, sign: f64, log_weights: &mut [f64]) {
        chains.add_log_f(self.fast, self.path.first(), kept, sign, log_weights);
        for (log_weight, &length) in log_weights.iter_mut().zip(&chains.lengths) {
            *log_weight -= sign * self.path.log_z_start(self.fast.isa, length);
        }
    }

    /// Each chain's log weight, whose exponential has mean Z.
    pub fn forward(&self, blocks: Vec<Chains>, observer: &dyn Observer) -> Result<Annealed> {
        // Summing out the larger side of a deep machine leaves less variance.
        let kept = if self.fast.machine().is_deep() { Side::Hidden } else { Side::Visible };
        let mut runs = Runs::new(blocks);
        runs.each(|chains, log_weights| {
            chains.sample(self.fast, self.path.first(), kept, self.key.named("start"));
            self.add_start(chains, kept, -1.0, log_weights);
        });
        // The last move would change no weight's expectation, and with one step this is simple importance sampling.
        let variances = self.climb(&mut runs, (self.steps - 1, rising(self.steps)), kept, (observer, "AIS"))?;
        runs.each(|chains, log_weights| chains.add_log_f(self.exact, self.path.last(), kept, 1.0, log_weights));
        Ok(Annealed { log_weights: runs.log_weights(), variances })
    }

    /// For chains that hold rows v: each one's log weight, whose exponential has mean p_ann(v) / f(v), p_ann being the
    /// distribution that forward annealing ends in. It stands for −ln Z. In a deep machine v is the whole visible side.
    pub fn reverse(&self, blocks: Vec<Chains>, observer: &dyn Observer) -> Result<Annealed> {
        let mut runs = Runs::new(blocks);
        runs.each(|chains, log_weights| {
            chains.add_log_f(self.exact, self.path.last(), Side::Visible, -1.0, log_weights)
        });
        let mut variances =
            self.climb(&mut runs, (self.steps, falling(self.steps)), Side::Visible, (observer, "RAISE"))?;
        variances.reverse();
        runs.each(|chains, log_weights| self.add_start(chains, Side::Visible, 1.0, log_weights));
        Ok(Annealed { log_weights: runs.log_weights(), variances })
    }
}
