//! Annealed importance sampling (Neal, 2001) and its reverse (Burda, Grosse and Salakhutdinov, 2015).
//!
//! Chains move under the rounded weights. AIS ends with the true weights, and RAISE's weight is taken relative to them,
//! so rounding biases neither.

use crate::Result;
use crate::anneal::{Runs, Tempering};
use crate::chains::Chains;
use crate::engine::Engine;
use crate::level::Path;
use crate::machine::Side;
use crate::observer::Observer;
use harmonium_kernels::Key;

/// A model and the way to it.
#[derive(Clone, Copy)]
pub struct Annealer<'a> {
    pub fast: &'a Engine,
    pub exact: &'a Engine,
    pub path: &'a Path,
    pub steps: usize,
    pub key: Key,
}

impl Annealer<'_> {
    /// Adds `sign` times ln p₀(v), under the start.
    fn add_start(&self, chains: &mut Chains, sign: f64, log_weights: &mut [f64]) {
        chains.add_log_f(self.fast, self.path.first(), Side::Visible, sign, log_weights);
        for (log_weight, &length) in log_weights.iter_mut().zip(&chains.lengths) {
            *log_weight -= sign * self.path.log_z_start(self.fast.isa, length);
        }
    }

    /// Each chain's log weight, whose exponential has mean Z.
    pub fn forward(&self, blocks: Vec<Chains>, observer: &dyn Observer) -> Result<Vec<f64>> {
        let mut runs = Runs::new(blocks);
        runs.each(|chains, log_weights| {
            chains.sample(self.fast, self.path.first(), Side::Visible, self.key.named("start"));
            self.add_start(chains, -1.0, log_weights);
        });
        // The last move would change no weight's expectation, and with one step this is simple importance sampling.
        let ladder = Tempering {
            engine: self.fast,
            path: self.path,
            schedule: &crate::anneal::rising(self.steps),
            key: self.key,
        };
        runs.climb(&ladder, 0..self.steps - 1, (observer, "AIS"))?;
        runs.each(|chains, log_weights| {
            chains.add_log_f(self.exact, self.path.last(), Side::Visible, 1.0, log_weights)
        });
        Ok(runs.log_weights())
    }

    /// For chains that hold rows v: each one's log weight, whose exponential has mean p_ann(v) / f(v), p_ann being the
    /// distribution that forward annealing ends in. It stands for −ln Z.
    pub fn reverse(&self, blocks: Vec<Chains>, observer: &dyn Observer) -> Result<Vec<f64>> {
        let mut runs = Runs::new(blocks);
        runs.each(|chains, log_weights| {
            chains.add_log_f(self.exact, self.path.last(), Side::Visible, -1.0, log_weights)
        });
        let ladder = Tempering {
            engine: self.fast,
            path: self.path,
            schedule: &crate::anneal::falling(self.steps),
            key: self.key,
        };
        runs.climb(&ladder, 0..self.steps, (observer, "RAISE"))?;
        runs.each(|chains, log_weights| self.add_start(chains, 1.0, log_weights));
        Ok(runs.log_weights())
    }
}
