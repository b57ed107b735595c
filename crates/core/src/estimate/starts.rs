//! A check of an evaluation by AIS from other starts. AIS and RAISE from one start can miss the same mode, and then agree.

use super::{Density, Estimate, EvaluateOptions, Evaluation, Method, Offsets, Start, ais, evaluate, least_log_z};
use crate::Result;
use crate::base::{Observer, Silent, log_mean_exp_and_error};
use crate::rows::Rows;
use itertools::Itertools;

/// The chains from each other start, which take a quarter of the evaluation's steps.
const OTHER_CHAINS: usize = 64;
/// Another start must beat the first by so many of their standard errors or, where its own error is large, by so many nats more.
const ERRORS: f64 = 3.0;
const MARGIN: f64 = 1.0;

/// Sums in single precision may differ by so many nats.
const ROUNDING: f64 = 0.002;

/// Evaluates rows by the density that `density` makes for some options. Unless those name a start, AIS also runs from the others,
/// and the whole is done again from one that finds clearly more of Z.
///
/// AIS exceeds ln Z by b nats with a chance below exp(−b), so a higher estimate is good evidence that a lower one missed a mode.
pub fn evaluate_from_best_start<'a>(
    density: impl Fn(&EvaluateOptions) -> Result<Box<dyn Density + 'a>>,
    rows: &Rows,
    offsets: &Offsets,
    options: &EvaluateOptions,
    observer: &dyn Observer,
) -> Result<Evaluation> {
    let first = density(options)?;
    let mut found = evaluate(&*first, rows, offsets, options, observer)?;
    let partition = first.partition().filter(|partition| !partition.depends_on_length() && found.gap.is_some());
    let (Some(partition), Some(&log_z), Some(steps)) = (partition, found.log_z.get(&Method::Ais), found.steps) else {
        return Ok(found);
    };
    // A smooth path from the groups says nothing of modes that it missed, so these checks are not shortened with it.
    let steps =
        if options.steps.is_none() && options.tolerance.is_none() { steps.max(first.usual_steps()) } else { steps };
    let enough = log_z.value - offsets.log_z + ERRORS * log_z.error;
    let others = partition.other_paths();
    found.start = (!others.is_empty()).then_some(Start::Groups);
    let search = |engine| least_log_z(engine, steps.div_ceil(32), options.key().named("search")) - ROUNDING;
    let searched = partition.summable().filter(|_| others.iter().any(|(start, _)| *start == Start::Hidden));
    let least = options.cluster.first(&[searched.map_or(f64::MIN, search)])[0];
    let mut excesses = Vec::new();
    for (start, path) in &others {
        let blocks = partition.blocks(options.cluster.share(OTHER_CHAINS));
        let own = ais(&**path, blocks, steps.div_ceil(4), options.key().named("other start"), &Silent(observer))?;
        let (estimate, error) = log_mean_exp_and_error(&options.cluster.joined(&own));
        let certain = if *start == Start::Hidden { least } else { f64::MIN };
        excesses.push(certain.max(estimate - (ERRORS * error).min(MARGIN)) - enough);
    }
    let excesses = options.cluster.first(&excesses);
    let Some(best) = excesses.iter().position_max_by(|a, b| a.total_cmp(b)).filter(|&best| excesses[best] > 0.0) else {
        return options.device.unless_failed(Ok(found));
    };
    observer.note("The model has a likely region far from the training rows. Annealing again, from a broader start.");
    let restarted = &EvaluateOptions { start: Some(others[best].0), ..options.clone() };
    let again = evaluate(&*density(restarted)?, rows, offsets, restarted, observer)?;
    let sweeps = found.sweeps + again.sweeps;
    // The short runs may only have been lucky.
    let Estimate { value, error, .. } = again.log_z[&Method::Ais];
    let is_confirmed = value + ERRORS * error.min(MARGIN) > enough + offsets.log_z + excesses[best];
    let mut kept =
        Evaluation { sweeps, ..if is_confirmed { Evaluation { start: restarted.start, ..again } } else { found } };
    kept.allow_for_least_log_z(least + offsets.log_z, options);
    Ok(kept)
}
