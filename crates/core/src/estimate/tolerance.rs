//! Annealing for as long as an accuracy takes, with the temperatures where they are needed.

use super::{Evaluation, Method, Verdict};
use crate::base::Observer;
use crate::mcmc::Spacing;
use crate::{Cluster, Result};
use harmonium_kernels::Key;
use std::time::Instant;

/// Stretches of the path whose variances are measured. Each must outlast the chains' memory, so there are not many.
pub(super) const STRETCHES: usize = 24;
const FIRST_STEPS: usize = 500;
const TIME_LIMIT: f64 = 600.0;

/// An evaluation with some spacing and steps. It also gives the variance that arose in each interval of the spacing.
pub type Attempt<'a> = dyn Fn(&Spacing, usize, Key) -> Result<(Evaluation, Vec<f64>)> + 'a;

/// A stretch with n steps adds a variance of about c / n to the log weights, so their sum is least with n in proportion
/// to √c. Unlike the spread of the energy, c includes how slowly the chains move there.
pub(super) fn respaced(spacing: &Spacing, variances: Vec<f64>) -> Spacing {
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
