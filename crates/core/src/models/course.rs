//! What a stage decides as it goes, by its held-out rows.
//!
//! The L1b penalty λR follows the gap by which the training rows' log-likelihood exceeds the held-out rows'. At the penalised
//! optimum, scaling the weights by 1 + ε raises the first by 2ελR, and the gap by about ε times itself. So the held-out
//! likelihood is level where 2λR is near the gap, which is also MacKay's (1992) rule for the evidence. The gap needs no Z.

use super::{Point, StagePlan};
use crate::estimate::WithError;
use crate::learn::{Graph, Optimizer, Schedule, Settings};
use crate::machine::mean_magnitudes;
use harmonium_kernels::{Crew, Isa, Matrix};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// The penalty times the number of rows: at the start, at the least and at the most.
const FIRST_PENALTY: f64 = 100.0;
const LEAST_PENALTY: f64 = 1.5;
const MOST_PENALTY: f64 = 2000.0;
/// About the standard deviation of a weight's gradient in one row.
const GRADIENT_NOISE: f64 = 0.15;
/// The ratio of 2λR to the gap. It is above 1 because a penalty shrinks the ill-determined weights most, which make the gap.
const PENALTY_PER_GAP: f64 = 1.8;
/// The same beside units that join two sites, which make more of the gap than their size suggests.
const PENALTY_PER_GAP_BESIDE_PAIRS: f64 = 1.1;
/// 2R is taken as at least this. Otherwise weights that the penalty has crushed would call for ever more of it.
const LEAST_SIZE: f64 = 0.25;
/// The largest factor by which the penalty changes at once.
const LARGEST_CHANGE: f64 = 2.5;
/// What multiplies the learning rate after each setback.
const SLOWING: f64 = 0.6;
pub(super) const USUAL_MOMENTUM: f64 = 0.9;

/// What a stage may decide for itself. That is nothing which the user has set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Freedom {
    /// Whether it keeps its best model, stops when it overfits, and takes back the held-out rows of small data.
    pub guarded: bool,
    /// Whether it lowers the learning rate after a setback.
    pub slows_down: bool,
    /// Whether the groups' shares may swing until its end. A fall that comes of them alone is then no setback, and it is
    /// rebalanced only there and before its held-out rows rejoin.
    pub lets_shares_swing: bool,
    /// Adam's usual first rate, if it was given larger steps. It returns to that if it is steadied.
    pub steady_rate: Option<f64>,
    /// Whether it sets the L1b penalty.
    pub tunes_penalty: bool,
    /// Whether it goes on where the stage before it ended: from its likelihood, with its penalty and optimiser, and on its rows.
    pub continues: bool,
    /// The first rate of SGD, which falls linearly, if that may replace the planned optimiser.
    pub sgd_rate: Option<f64>,
}

/// How far the choice of an optimiser is. Each trains the untrained model up to one point of the curve, and the better goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Race {
    TryingPlanned,
    TryingSgd,
    #[default]
    Planned,
    Sgd,
}

/// Some updates, over which the learning rate goes through its schedule from the share `from` on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    pub start: u64,
    pub end: u64,
    pub from: f64,
}

impl Race {
    pub(crate) fn is_on(self) -> bool {
        matches!(self, Race::TryingPlanned | Race::TryingSgd)
    }
}

impl Leg {
    /// The share of the schedule that is done at an update.
    pub(crate) fn share(self, update: u64) -> f64 {
        let across = (update - self.start) as f64 / (self.end - self.start).max(1) as f64;
        self.from + (1.0 - self.from) * across
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    pub race: Race,
    /// The L1b penalty, if the stage sets it.
    pub l1b: Option<f64>,
    /// The part of the gap that comes only from which rows were held out.
    pub chance_gap: Option<f64>,
    /// The present leg, unless the stage is all one.
    pub leg: Option<Leg>,
    /// Whether that is a short last one, because the model began to overfit.
    pub is_winding_up: bool,
    /// How often training went back to its best model and slowed down.
    pub setbacks: u32,
    /// Whether a swing of the shares ruined the model, so that they may swing no more.
    pub is_steadied: bool,
    /// The update at which the optimiser last began afresh.
    pub restarted: u64,
    /// The update at which the held-out rows joined the training rows.
    pub rejoined: Option<u64>,
    /// The figures of the best model so far.
    pub best: Option<Point>,
}

impl Course {
    /// The course with which a stage on so many rows begins.
    pub(crate) fn new(freedom: Freedom, rows: f64) -> Course {
        let race = if freedom.sgd_rate.is_some() { Race::TryingPlanned } else { Race::Planned };
        Course { race, l1b: freedom.tunes_penalty.then_some(FIRST_PENALTY / rows), ..Course::default() }
    }

    /// Moves the penalty towards the one that a gap with this standard error calls for.
    ///
    /// Rows that are unlikely under one model are so under most. The first gap, before the model can overfit, therefore shows most
    /// of the error of all later ones.
    ///
    /// Hidden units that join two sites have a penalty of their own. Their part of the gap, which goes by the size of their weights,
    /// is no reason to shrink the other units.
    pub(crate) fn tune_penalty(
        &mut self,
        weights: &[Cow<Matrix>],
        graph: Option<&Graph>,
        (gap, error): WithError,
        rows: f64,
    ) {
        let chance = *self.chance_gap.get_or_insert(gap.clamp(-3.0 * error, 1.5 * error));
        // 2R is the sum over the hidden units of their weights' squared L1 norm, divided by the number of visible units.
        let (mut means, count) = mean_magnitudes(weights, Isa::PORTABLE, &Crew::new(1));
        let whole: f32 = means.iter().sum();
        let is_pair = |hidden: usize| graph.is_some_and(|graph| graph.is_pair(hidden));
        (0..means.len()).filter(|&hidden| is_pair(hidden)).for_each(|hidden| means[hidden] = 0.0);
        let excess = (gap - chance) * f64::from(means.iter().sum::<f32>() / whole.max(1e-30));
        let size = count as f64 * means.iter().map(|&mean| f64::from(mean).powi(2)).sum::<f64>();
        // Each weight overfits by its size times the noise of its gradient, at the most. Any more of the gap is chance.
        let most = GRADIENT_NOISE / rows.sqrt() * count as f64 * means.iter().map(|&mean| f64::from(mean)).sum::<f64>();
        let ratio = if graph.is_some() { PENALTY_PER_GAP_BESIDE_PAIRS } else { PENALTY_PER_GAP };
        let wanted = (ratio * excess.min(most) / size.max(LEAST_SIZE)).min(MOST_PENALTY / rows);
        let moved = |old: f64| wanted.clamp(old / LARGEST_CHANGE, old * LARGEST_CHANGE).max(LEAST_PENALTY / rows);
        self.l1b = self.l1b.map(moved);
    }

    /// A stage's settings, as they now stand.
    pub(crate) fn settings(&self, plan: &StagePlan) -> Settings {
        let planned = match plan.freedom.steady_rate.filter(|_| self.is_steadied) {
            Some(learning_rate) => Settings {
                learning_rate,
                momentum: USUAL_MOMENTUM,
                schedule: Schedule::Linear,
                ..plan.settings.clone()
            },
            None => plan.settings.clone(),
        };
        let sgd_rate = plan.freedom.sgd_rate.filter(|_| matches!(self.race, Race::TryingSgd | Race::Sgd));
        Settings {
            l1b: self.l1b.unwrap_or(planned.l1b),
            optimizer: if sgd_rate.is_some() { Optimizer::Sgd } else { planned.optimizer },
            schedule: if sgd_rate.is_some() { Schedule::Linear } else { planned.schedule },
            learning_rate: sgd_rate.unwrap_or(planned.learning_rate) * SLOWING.powi(self.setbacks as i32),
            ..planned
        }
    }
}
