//! Large steps for an RBM of discrete units.
//!
//! The gradient pushes the model away from its chains, which then move elsewhere. Momentum goes on pushing after they have left, so
//! the model and its chains overshoot each other, and only small steps are stable. Without momentum, Adam is RMSProp (Tieleman and
//! Hinton, 2012), and takes steps several times as large.
//!
//! Ordered units still need momentum. One step of theirs can move a group's share by nats, and without its smoothing the shares end
//! far from the data's. The same holds for documents, whose hidden units a larger step can also switch off for good.

use super::rbm::SHORTEST_TUNING;
use super::{Request, StagePlan, Task};
use crate::learn::{Optimizer, Sampler, Schedule, Settings};

/// What multiplies Adam's usual rate, at the least and at the most.
const LEAST_BOOST: f64 = 2.0;
const MOST_BOOST: f64 = 8.0;
/// The longest run that gets the most. Beyond it the boost falls as the root of the run's length.
const FEW_UPDATES: f64 = 4000.0;
/// The highest rate, and the highest with momentum.
const FASTEST: f64 = 0.04;
const FASTEST_WITH_MOMENTUM: f64 = 0.015;
/// A run on ordered units that makes so many sweeps can afford to be rebalanced at every point of its curve.
const LONG_RUN: f64 = 1e7;

/// Gives Adam large steps, unless the user has chosen the steps.
///
/// Large steps learn the groups' shapes soonest, but swing their shares, and so the likelihood, by tens of nats. Those swings pass
/// as the steps shrink, and going back after each would throw good shapes away. So the stage rides them out, and ends with a long
/// stretch of small steps. With real-valued units, a swing need not pass.
pub(super) fn enlarge_steps(request: &Request, task: &Task, plan: &mut StagePlan) {
    if !may_swing(request, task, &plan.settings) {
        return;
    }
    plan.freedom.lets_shares_swing = true;
    let settings = &mut plan.settings;
    let updates = settings.updates(task.count);
    // A run this short has no time to try both optimisers, and SGD would hardly begin to learn.
    if updates < SHORTEST_TUNING && request.options.leaves_optimiser_open() && plan.freedom.slows_down {
        settings.optimizer = Optimizer::Adam;
        settings.learning_rate = task.machine_defaults(request.options).adam_rate;
    }
    if settings.optimizer != Optimizer::Adam {
        return;
    }
    plan.freedom.steady_rate = Some(settings.learning_rate);
    settings.schedule = Schedule::Quadratic;
    if task.ordered {
        settings.learning_rate = (LEAST_BOOST * settings.learning_rate).min(FASTEST_WITH_MOMENTUM);
    } else {
        let boost = MOST_BOOST * (FEW_UPDATES / updates as f64).sqrt();
        settings.learning_rate = (boost.clamp(LEAST_BOOST, MOST_BOOST) * settings.learning_rate).min(FASTEST);
        settings.momentum = 0.0;
    }
}

/// Whether a stage with these settings gains by letting its groups' shares swing.
fn may_swing(request: &Request, task: &Task, settings: &Settings) -> bool {
    let options = request.options;
    let is_long = settings.updates(task.count) as f64 * settings.sweeps_per_update() as f64 >= LONG_RUN;
    let units_suit = !(task.gaussian || task.counts || task.real_hidden || task.ordered && is_long);
    let steps_are_open = options.learning_rate.is_none() && options.schedule.is_none() && options.momentum.is_none();
    let has_an_end = request.is_whole || request.views[0].paged.is_some();
    let is_plain_run = has_an_end && request.init.is_none() && request.views[0].modalities.is_empty();
    settings.sampler == Sampler::Grouped && units_suit && steps_are_open && is_plain_run
}
