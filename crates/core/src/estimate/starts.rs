//! A check of an evaluation by AIS from other starts. AIS and RAISE from one start can miss the same mode, and then agree.

use super::{Density, EvaluateOptions, Evaluation, Method, Offsets, ais, evaluate};
use crate::Result;
use crate::base::{Observer, Silent, log_mean_exp};
use crate::rows::Rows;
use itertools::Itertools;

/// The chains from each other start, which take a quarter of the evaluation's steps.
const OTHER_CHAINS: usize = 64;
/// By how many nats another start must beat the first, beyond two of its standard errors.
const OTHER_MARGIN: f64 = 1.0;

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
    let found = evaluate(&*first, rows, offsets, options, observer)?;
    let partition = first.partition().filter(|partition| !partition.depends_on_length() && found.gap.is_some());
    let (Some(partition), Some(log_z), Some(steps)) = (partition, found.log_z.get(&Method::Ais), found.steps) else {
        return Ok(found);
    };
    let enough = log_z.value - offsets.log_z + 2.0 * log_z.error + OTHER_MARGIN;
    let others = partition.other_paths();
    let mut excesses = Vec::new();
    for (_, path) in &others {
        let blocks = partition.blocks(options.cluster.share(OTHER_CHAINS));
        let own = ais(&**path, blocks, steps.div_ceil(4), options.key().named("other start"), &Silent(observer))?;
        excesses.push(log_mean_exp(&options.cluster.joined(&own)) - enough);
    }
    let excesses = options.cluster.first(&excesses);
    let Some(best) = excesses.iter().position_max_by(|a, b| a.total_cmp(b)).filter(|&best| excesses[best] > 0.0) else {
        return options.device.unless_failed(Ok(found));
    };
    observer.note("The model has a likely region far from the training rows. Annealing again, from a broader start.");
    let options = &EvaluateOptions { start: Some(others[best].0), ..options.clone() };
    let mut again = evaluate(&*density(options)?, rows, offsets, options, observer)?;
    again.sweeps += found.sweeps;
    Ok(again)
}
