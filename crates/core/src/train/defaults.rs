//! The settings that suit some data. Each rule was chosen by the likelihood of validation rows.

use super::options::{Family, HiddenUnits, Optimizer, Sampler, TrainOptions};
use crate::layer::effective_rows;
use crate::rows::Rows;
use crate::units::Units;

/// The work of a run, in weights times updates. For binary units it takes about two minutes on two cores.
const BUDGET: f64 = 4e10;

/// The options for whitened pictures, which are chosen for their filters and not by likelihood. With little visible
/// noise, the hidden units would share out the variance among filters like noise. With much, only heavy tails are left to
/// them, which lie along edges.
pub fn for_patches(options: &TrainOptions) -> TrainOptions {
    let mut options = options.clone();
    if options.model.is_none_or(|model| model == Family::Rbm) {
        options.least_sigma.get_or_insert(0.9);
        if options.hidden_units.is_none() && options.sparsity.is_none() {
            options.hidden_units = Some(HiddenUnits::Relu);
            if *options.sampler.get_or_insert(Sampler::Cd) == Sampler::Cd {
                options.sweeps.get_or_insert(1);
            }
        }
    }
    options
}

/// What the defaults depend on.
pub struct Task {
    model: Family,
    real_hidden: bool,
    gaussian: bool,
    counts: bool,
    categorical: bool,
    columns: usize,
    /// Visible units: a categorical column has one for each colour.
    pub units: usize,
    /// How many independent rows the training rows are worth.
    rows: f64,
    /// The mean number of words in a row.
    length: f64,
}

impl Task {
    /// For `count` of the rows.
    pub fn new(model: Family, hidden: Units, rows: &Rows, count: usize) -> Task {
        let has = |units: Units| rows.parts.iter().any(|part| part.units.name() == units.name());
        Task {
            model,
            real_hidden: hidden.is_real(),
            gaussian: has(Units::Gaussian),
            counts: has(Units::Counts),
            categorical: has(Units::Categorical(0)),
            columns: rows.parts.iter().map(|part| part.columns).sum(),
            units: rows.parts.iter().map(|part| part.columns * part.units.per_column()).sum(),
            length: (0..rows.len()).map(|row| f64::from(rows.length(row))).sum::<f64>() / rows.len() as f64,
            rows: effective_rows(rows) * count as f64 / rows.len() as f64,
        }
    }

    pub fn hidden(&self) -> usize {
        let wanted = match self {
            Task { model: Family::Mixture, .. } => (self.rows as usize / 100).clamp(2, 100),
            Task { counts: true, .. } => 50,
            Task { real_hidden: true, .. } => (2 * self.columns).clamp(16, 100),
            // It takes many binary units to pin down one real number.
            Task { gaussian: true, .. } => (4 * self.columns).clamp(128, 500),
            _ => (2 * self.columns).max(self.units / 8).min(self.rows as usize / 3).clamp(32, 500),
        };
        wanted.min(20_000_000 / self.units).max(1)
    }

    pub fn weights(&self, hidden: usize) -> f64 {
        self.units as f64 * if self.model == Family::Visible { self.units } else { hidden } as f64
    }

    pub fn sweeps(&self, hidden: usize) -> usize {
        match self {
            Task { model: Family::Visible, .. } => 2,
            Task { counts: true, .. } => 5,
            _ if (self.gaussian || self.real_hidden) && self.weights(hidden) > 5e4 => 3,
            _ => 10,
        }
    }

    pub fn updates(&self, hidden: usize) -> usize {
        // What a weight costs, against one between binary units. Documents also overfit soon.
        let cost = match self {
            Task { counts: true, .. } => 30.0,
            Task { model: Family::Visible, .. } => 4.0,
            Task { gaussian: true, real_hidden: true, .. } => 60.0,
            _ if self.gaussian || self.real_hidden => 4.0,
            _ => 1.0,
        };
        let wanted = (60.0 * self.rows.powf(2.0 / 3.0)).clamp(2000.0, 100_000.0);
        wanted.min(BUDGET / (cost * self.weights(hidden))).max(200.0) as usize
    }

    /// Adam, wherever the gradients of different weights have very different sizes.
    pub fn optimizer(&self) -> Optimizer {
        let even = !(self.gaussian || self.real_hidden || self.counts || self.categorical);
        if even { Optimizer::Sgd } else { Optimizer::Adam }
    }

    pub fn learning_rate(&self, optimizer: Optimizer, sampler: Sampler) -> f64 {
        // Larger steps swing the modes' weights faster than states can follow, which cuts a trajectory.
        let for_bits = if sampler == Sampler::Trajectory { 0.01 } else { 0.1 };
        let sgd = if self.gaussian || self.real_hidden { 0.005 } else { for_bits };
        match optimizer {
            Optimizer::Sgd => sgd,
            Optimizer::Momentum => 0.1 * sgd,
            // An unbounded hidden unit grows with the document, and large weights let it lock onto one word.
            Optimizer::Adam if self.counts && self.real_hidden => 0.003 / self.length.sqrt(),
            Optimizer::Adam if self.counts => 0.01,
            // Adam moves each weight by about its rate, and a hidden unit's input by that times the root of their number.
            Optimizer::Adam => (0.08 / (self.units as f64).sqrt()).min(0.01),
        }
    }

    /// Topics can be read only if each document has few, which costs a little likelihood.
    pub fn sparsity(&self, hidden: usize) -> Option<f64> {
        (self.model == Family::Rbm && self.counts && !self.real_hidden && hidden >= 30).then_some(0.1)
    }

    /// A standard normal prior on each weight, made tighter as the columns come to outnumber the rows.
    pub fn weight_decay(&self) -> f64 {
        // A document's gradient is taken for each word. With less, long documents get modes that no chain visits.
        let tightness = if self.counts { 0.6 } else { (1.0 + 20.0 * self.units as f64 / self.rows).min(12.0) };
        tightness / self.rows
    }
}
