//! Annealing for as long as an accuracy takes, with the temperatures where they are needed.

use super::{Evaluation, Method, Verdict};
use crate::base::Observer;
use crate::mcmc::Spacing;
use crate::{Cluster, Result};
use harmonium_kernels::Key;
use std::time::Instant;

/// Stretches of the path whose variances are measured. Each must outlast the chains' memory, so there are not many.
const STRETCHES: usize = 24;
const FIRST_STEPS: usize = 500;
const TIME_LIMIT: f64 = 600.0;

/// An evaluation with some spacing and steps. It also gives the variance that arose in each interval of the spacing.
pub type Attempt<'a> = dyn Fn(&Spacing, usize, Key) -> Result<(Evaluation, Vec<f64>)> + 'a;

/// A stretch with n steps adds a variance of about c / n to the log weights, so their sum is least with n in proportion
/// to √c. Unlike the spread of the energy, c includes how slowly the chains move there.
fn respaced(spacing: &Spacing, variances: Vec<f64>) -> Spacing {
    spacing.evened(&Vec::from_iter(variances.into_iter().map(f64::sqrt)), STRETCHES)
}

/// Makes longer and longer attempts, each with its steps where the last one's variance arose.
pub fn anneal_to_tolerance(
    tolerance: f64,
    time_limit: Option<f64>,
    key: Key,
    cluster: &Cluster,
    attempt: &Attempt,
    observer: &dyn Observer,
) -> Result<Evaluation> {
    let began = Instant::now();
    let limit = time_limit.unwrap_or(TIME_LIMIT);
    let mut spacing = Spacing::even(STRETCHES);
    let mut steps = FIRST_STEPS;
    let mut sweeps = 0;
    loop {
        let start = Instant::now();
        let (mut result, variances) = attempt(&spacing, steps, key.with(steps as u64))?;
        sweeps += result.sweeps;
        result.sweeps = sweeps;
        let [ais, raise] = [Method::Ais, Method::Raise].map(|method| result.log_likelihood[&method]);
        let gap = (ais.value - raise.value).abs();
        let error = ais.error.hypot(raise.error);
        // The gap falls as 1 / steps, and the error as its root. A small gap with a large error may be luck.
        let shortfall = (gap / tolerance).max((2.0 * error / tolerance).powi(2));
        if shortfall <= 1.0 {
            return Ok(result);
        }
        let affordable = cluster.first(&[(limit - began.elapsed().as_secs_f64()) / start.elapsed().as_secs_f64()])[0];
        let factor = if shortfall < 3.0 { (1.3 * shortfall).max(2.0) } else { 4.0 };
        if affordable < 1.5 {
            result.verdict = Verdict::Disagree;
            result.explanation = format!(
                "The time limit of {limit} seconds ended the work before the tolerance of {tolerance} was met: AIS and \
                 RAISE are {gap:.2} nats apart, give or take {error:.2}. Try a longer --time-limit."
            );
            return Ok(result);
        }
        let more = (steps as f64 * factor.min(affordable)) as usize;
        observer.note(&format!("At {steps} steps the gap is {gap:.2} ± {error:.2} nats; trying {more}."));
        spacing = respaced(&spacing, variances);
        steps = more;
    }
}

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

/// Makes longer attempts, as [`anneal_to_tolerance`] does, for as long as AIS and RAISE disagree and the work allows.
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
