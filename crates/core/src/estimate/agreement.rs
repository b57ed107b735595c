//! The runs of a default evaluation: how long they are at first, and when they are made longer.

use super::tolerance::{Attempt, STRETCHES, respaced};
use super::{Evaluation, Method, Verdict};
use crate::Result;
use crate::base::Observer;
use crate::mcmc::Spacing;
use harmonium_kernels::Key;

/// Runs of the usual length are simply made if they visit fewer weights than this for each chain, which takes a few seconds.
const CHEAP_WORK: usize = 1_500_000_000;
/// The steps of the trial that plans dearer runs, and the fewest that it may choose.
const TRIAL_STEPS: usize = 600;
const FEWEST_STEPS: usize = 5000;
/// The variance of the log weights, of AIS and RAISE together, at which it aims. The gap is about half of it.
const AIMED_VARIANCE: f64 = 0.2;

/// The temperatures of a default evaluation's first attempt.
pub struct Opening {
    pub spacing: Spacing,
    pub steps: usize,
    /// The sweeps that it took to choose them.
    pub sweeps: u64,
}

impl Opening {
    pub fn even(steps: usize) -> Opening {
        Opening { spacing: Spacing::even(STRETCHES), steps, sweeps: 0 }
    }

    /// At most the `usual` steps. Unless those are cheap, a short trial shows where they are needed, and how many.
    pub fn planned(usual: usize, sweep_cost: usize, key: Key, attempt: &Attempt) -> Result<Opening> {
        let even = Opening::even(usual);
        let fewest = (CHEAP_WORK / sweep_cost).max(FEWEST_STEPS);
        if usual <= fewest {
            return Ok(even);
        }
        let (trial, variances) = attempt(&even.spacing, TRIAL_STEPS, key.named("trial"))?;
        // With steps in proportion to √c, a run of n steps has the variance (Σ √c)² / n.
        let total: f64 = variances.iter().map(|variance| (variance * (TRIAL_STEPS / STRETCHES) as f64).sqrt()).sum();
        let needed = (total * total / AIMED_VARIANCE).min(usual as f64) as usize;
        let steps = needed.max(fewest).next_multiple_of(1000).min(usual);
        Ok(Opening { spacing: respaced(&even.spacing, variances), steps, sweeps: trial.sweeps })
    }
}

/// The weights that a default evaluation may visit in all, which takes some minutes on two cores.
const AGREEMENT_WORK: f64 = 2e13;
/// The most times that its runs are made four times as long.
const LENGTHENINGS: u32 = 2;

/// Makes longer attempts, as `anneal_to_tolerance` does, for as long as AIS and RAISE disagree and the work allows.
pub fn anneal_to_agreement(
    opening: Opening,
    sweep_cost: usize,
    key: Key,
    attempt: &Attempt,
    observer: &dyn Observer,
) -> Result<Evaluation> {
    let Opening { mut spacing, steps, sweeps: mut spent } = opening;
    let mut last_gap = f64::INFINITY;
    for round in 0.. {
        let steps = steps * 4usize.pow(round);
        let (mut result, variances) = attempt(&spacing, steps, key.with(round.into()))?;
        let next = 4 * result.sweeps;
        spent += result.sweeps;
        result.sweeps = spent;
        let is_affordable = round < LENGTHENINGS && (spent + next) as f64 * sweep_cost as f64 <= AGREEMENT_WORK;
        // A gap that longer runs hardly narrow is not for want of steps.
        let gap = result.gap.map_or(0.0, f64::abs);
        let error = result.log_likelihood[&Method::Ais].error.hypot(result.log_likelihood[&Method::Raise].error);
        let is_stuck = gap > 0.8 * std::mem::replace(&mut last_gap, gap) && gap > (1.0 + 3.0 * error).min(3.0);
        if result.verdict == Verdict::Agree || !is_affordable || is_stuck {
            return Ok(result);
        }
        observer.note(&format!("At {steps} steps AIS and RAISE disagree; trying {}.", 4 * steps));
        spacing = respaced(&spacing, variances);
    }
    unreachable!("the last round returns")
}
