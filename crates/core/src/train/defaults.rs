//! The settings that suit some data. Each rule was chosen by the likelihood of validation rows.

use super::options::{HiddenUnits, Optimizer, Pretraining, Sampler, TrainOptions};
use super::settings::{Reads, Settings, Stage};
use crate::models::{Code, Family};
use crate::rows::{Rows, effective_rows};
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

/// What a stage's defaults depend on.
#[derive(Clone)]
pub struct Task {
    pub model: Family,
    pub stage: Stage,
    pub hidden: Vec<usize>,
    pub pathways: Vec<Vec<usize>>,
    pub forked: bool,
    pub reads: Reads,
    pub code: Option<Code>,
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
    /// The mean of a row's cells, summed: for binary units, how many are on.
    active: f64,
}

fn active_units(rows: &Rows) -> f64 {
    let (mut sum, some) = (0.0, (0..rows.len()).step_by(rows.len().div_ceil(1000)));
    for (row, part) in itertools::iproduct!(some.clone(), &rows.parts) {
        part.for_each_nonzero(row, |_, cell| sum += f64::from(cell.abs().min(1.0)));
    }
    sum / some.len() as f64
}

impl Task {
    /// For `count` of the rows, with no hidden layers yet.
    pub fn new((model, stage): (Family, Stage), hidden: Units, rows: &Rows, count: usize) -> Task {
        let has = |units: Units| rows.parts.iter().any(|part| part.units.name() == units.name());
        Task {
            model,
            stage,
            hidden: Vec::new(),
            pathways: Vec::new(),
            forked: false,
            reads: Reads::All,
            code: None,
            real_hidden: hidden.is_real(),
            gaussian: has(Units::Gaussian),
            counts: has(Units::Counts),
            categorical: has(Units::Categorical(0)),
            columns: rows.parts.iter().map(|part| part.columns).sum(),
            units: rows.parts.iter().map(|part| part.columns * part.units.per_column()).sum(),
            length: (0..rows.len()).map(|row| f64::from(rows.length(row))).sum::<f64>() / rows.len() as f64,
            active: active_units(rows),
            rows: effective_rows(rows) * count as f64 / rows.len() as f64,
        }
    }

    /// The same on a share of the rows.
    pub fn on(&self, reads: Reads, share: f64) -> Task {
        Task { reads, rows: self.rows * share, ..self.clone() }
    }

    /// That of pretraining one of the hidden layers, counted from 0.
    pub fn of_layer(&self, layer: usize, scales: [f32; 2]) -> Task {
        let (hidden, code) = (self.hidden[..=layer].to_vec(), self.code.filter(|_| layer + 1 == self.hidden.len()));
        let bits = !(self.gaussian || self.counts || self.categorical);
        let two_below = match layer {
            0 => None,
            1 => bits.then_some(self.units),
            _ => Some(self.hidden[layer - 2]),
        };
        let mirrored = self.model == Family::Dbn
            && self.reads == Reads::All
            && two_below.is_some_and(|size| size <= self.hidden[layer]);
        let task = Task {
            stage: Stage::Pretraining { scales, mirrored },
            real_hidden: code == Some(Code::Real),
            hidden,
            code,
            ..self.clone()
        };
        let Some(&units) = self.hidden[..layer].last() else { return task };
        Task { gaussian: false, counts: false, categorical: false, columns: units, units, ..task }
    }

    /// That of each layer, in a model with pathways.
    pub fn usual_width(&self) -> usize {
        (self.units / 2).min(self.rows as usize / 3).clamp(32, 256)
    }

    pub fn usual_sizes(&self) -> Vec<usize> {
        let wanted = match self {
            Task { model: Family::Mixture, .. } => (self.rows as usize / 100).clamp(2, 100),
            Task { counts: true, model: Family::Autoencoder, .. } => 250,
            Task { counts: true, .. } => 50,
            Task { real_hidden: true, .. } => (2 * self.columns).clamp(16, 100),
            // It takes many binary units to pin down one real number.
            Task { gaussian: true, .. } => (4 * self.columns).clamp(128, 500),
            _ => (2 * self.columns).max(self.units / 8).min(self.rows as usize / 3).clamp(32, 500),
        };
        let first = wanted.min(20_000_000 / self.units).max(1);
        match self.model {
            Family::Independent | Family::Visible | Family::Gated | Family::Covariance | Family::Caption => Vec::new(),
            Family::Rbm | Family::Mixture => vec![first],
            Family::Dbm | Family::Dbn | Family::Multimodal => vec![first, first],
            Family::Helmholtz => vec![first.min(200); 2],
            Family::Autoencoder => vec![first, first.div_ceil(2), (self.columns / 8).clamp(2, 30)],
        }
    }

    /// Those that the stage trains, in one direction.
    pub fn weights(&self) -> f64 {
        let sizes = Vec::from_iter([&self.units].into_iter().chain(&self.hidden).map(|&size| size as f64));
        match self.stage {
            _ if self.model == Family::Visible => sizes[0] * sizes[0],
            Stage::Pretraining { .. } => sizes[0] * sizes[sizes.len() - 1],
            _ => sizes.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / self.pathways.len().max(1) as f64,
        }
    }

    /// Whether it trains the first layer of a pathway, and whether the layer that joins the pathways.
    fn place(&self) -> [bool; 2] {
        let pretraining = matches!(self.stage, Stage::Pretraining { .. });
        [matches!(self.reads, Reads::Input(_)) && self.hidden.len() == 1, pretraining && self.reads == Reads::Complete]
    }

    /// Whether it trains a whole machine with pathways.
    fn is_multimodal(&self) -> bool {
        matches!(self.stage, Stage::Joint { .. }) && self.forked
    }

    fn is_network(&self) -> bool {
        matches!(self.stage, Stage::WakeSleep { .. } | Stage::Reconstruction | Stage::Classification { .. })
    }

    pub fn has_chains(&self) -> bool {
        match self.stage {
            Stage::WakeSleep { .. } => self.model == Family::Dbn,
            _ => !self.is_network() && !matches!(self.model, Family::Mixture | Family::Independent | Family::Caption),
        }
    }

    /// Dense products are quickest on whole vectors of rows.
    pub fn batch(&self) -> usize {
        match self.stage {
            Stage::Flat | Stage::Pretraining { .. } => 100,
            Stage::Classification { .. } => (self.rows as usize / 4).clamp(8, 128),
            _ => 128,
        }
    }

    /// Whether a layer is pretrained only for its features, which contrastive divergence learns soonest.
    fn is_for_features(&self) -> bool {
        matches!(self.stage, Stage::Pretraining { .. })
            && (self.model != Family::Dbn || self.place()[0])
            && (!self.place()[1] || self.real_hidden)
    }

    pub fn sampler(&self) -> Sampler {
        match self {
            _ if self.is_for_features() => Sampler::Cd,
            // Such chains never leave their mode, so the modes' weights would drift apart unseen.
            Task { counts: true, real_hidden: true, .. } => Sampler::ParallelTempering,
            _ => Sampler::Pcd,
        }
    }

    pub fn sweeps(&self) -> usize {
        match self {
            _ if self.is_for_features() => 1,
            _ if self.place()[1] => 3,
            Task { model: Family::Visible, .. } => 2,
            Task { counts: true, .. } => 5,
            _ if (self.gaussian || self.real_hidden) && self.weights() > 5e4 => 3,
            Task { stage: Stage::Joint { .. } | Stage::WakeSleep { .. }, .. } => 5,
            _ => 10,
        }
    }

    pub fn updates(&self) -> usize {
        // What a weight costs, against one between binary units. Documents also overfit soon.
        let cost = match self {
            Task { stage: Stage::WakeSleep { samples }, .. } if self.model == Family::Helmholtz => {
                1.0 + *samples as f64
            }
            Task { stage: Stage::Reconstruction, .. } => 3.0,
            _ if self.is_network() => 2.0,
            Task { counts: true, .. } => 30.0,
            Task { model: Family::Visible, .. } => 4.0,
            Task { gaussian: true, real_hidden: true, .. } => 60.0,
            _ if self.gaussian || self.real_hidden => 4.0,
            Task { stage: Stage::Joint { .. }, .. } => 2.0,
            _ => 1.0,
        };
        let wanted = (60.0 * self.rows.powf(2.0 / 3.0)).min(100_000.0);
        if self.forked && !matches!(self.stage, Stage::Pretraining { .. }) {
            return 1000;
        }
        let share = match self.stage {
            _ if self.place()[1] => 0.1,
            _ if self.is_for_features() => 0.25,
            Stage::WakeSleep { .. } if self.model == Family::Dbn => 0.25,
            Stage::Pretraining { .. } | Stage::Classification { .. } => 0.5,
            // A decoder soon learns the training documents' rare words by heart.
            Stage::Reconstruction if self.counts => 0.05,
            _ => 1.0,
        };
        (share * wanted).max(2000.0).min(BUDGET / (cost * self.weights())).max(200.0) as usize
    }

    /// Adam, wherever the gradients of different weights have very different sizes.
    pub fn optimizer(&self) -> Optimizer {
        let even = !(self.gaussian || self.real_hidden || self.counts || self.categorical || self.is_network());
        if even && !self.forked && self.reads == Reads::All { Optimizer::Sgd } else { Optimizer::Adam }
    }

    pub fn learning_rate(&self, optimizer: Optimizer, sampler: Sampler) -> f64 {
        // Larger steps swing the modes' weights faster than states can follow, which cuts a trajectory.
        let for_bits = if sampler == Sampler::Trajectory { 0.01 } else { 0.1 };
        let sgd = if self.gaussian || self.real_hidden { 0.005 } else { for_bits };
        let widest = self.hidden.iter().copied().fold(self.units, usize::max) as f64;
        let rate = match optimizer {
            Optimizer::Sgd => sgd,
            Optimizer::Momentum => 0.1 * sgd,
            Optimizer::Adam if self.is_network() => (0.08 / widest.sqrt()).min(0.01),
            Optimizer::Adam if self.place()[1] && !self.real_hidden => 0.003,
            Optimizer::Adam if self.place()[0] && !self.gaussian && !self.counts => {
                (0.07 / self.active.sqrt()).min(0.03)
            }
            // An unbounded hidden unit grows with the document, and large weights let it lock onto one word.
            Optimizer::Adam if self.counts && self.real_hidden => 0.003 / self.length.sqrt(),
            Optimizer::Adam if self.counts => 0.01,
            // Adam moves each weight by about its rate, and a hidden unit's input by that times the root of their number.
            Optimizer::Adam => (0.08 / (self.units as f64).sqrt()).min(0.01),
        };
        // Large steps would undo the pretraining.
        rate * match self.stage {
            _ if self.is_multimodal() && optimizer == Optimizer::Adam => (0.002 / rate).min(0.8),
            _ if self.is_multimodal() => 0.8,
            Stage::Joint { pretraining: Pretraining::Doubled | Pretraining::Tripled, .. } => 0.2,
            Stage::WakeSleep { .. } if self.model == Family::Dbn => 0.2,
            Stage::Pretraining { mirrored: true, .. } => 0.2,
            _ => 1.0,
        }
    }

    /// Topics can be read only if each document has few, which costs a little likelihood. A dense code of real
    /// features would drown the other pathways.
    pub fn sparsity(&self) -> Option<f64> {
        let topics = self.stage == Stage::Flat && self.model == Family::Rbm && self.counts && !self.real_hidden;
        ((topics || self.place()[0] && self.gaussian) && self.hidden[0] >= 30).then_some(0.1)
    }

    /// A standard normal prior on each weight, made tighter as the columns come to outnumber the rows.
    pub fn weight_decay(&self) -> f64 {
        match self.place() {
            // Rare tags must not be forgotten.
            [true, _] if !self.gaussian && !self.counts => return 0.04 / self.rows,
            [_, true] => return 1.5 / self.rows,
            _ if self.is_multimodal() => return 0.2 / self.rows,
            _ => {}
        }
        let tightness = match self {
            Task { stage: Stage::Reconstruction | Stage::Classification { .. }, .. } => 0.0,
            // A document's gradient is taken for each word. With less, long documents get modes that no chain visits.
            Task { counts: true, real_hidden: false, .. } => 0.6,
            Task { counts: true, .. } => 0.1,
            _ => (1.0 + 20.0 * self.units as f64 / self.rows).min(12.0),
        };
        (tightness / self.rows).max(if self.is_for_features() { 2e-4 } else { 0.0 })
    }
}

/// Roughly how long an update of a deep model with so many visible units takes, in microseconds.
pub fn cost(settings: &Settings, units: usize) -> u64 {
    let sizes = Vec::from_iter([&units].into_iter().chain(&settings.hidden));
    let weights = Vec::from_iter(sizes.windows(2).map(|pair| pair[0] * pair[1]));
    let (all, top) = (weights.iter().sum::<usize>(), weights[weights.len() - 1]);
    // The weights that rows go through in dense products, and those that chains do.
    let (dense, sampled) = match settings.stage {
        Stage::Joint { mean_field, .. } => (3 * all + 2 * mean_field * top, all),
        Stage::WakeSleep { samples } => (4 * (1 + samples) * (all - top), top),
        Stage::Reconstruction => (6 * all, 0),
        _ => (all - top, top),
    };
    let sweeps = 4 * settings.batch + settings.chains * settings.sweeps;
    (dense * settings.batch / 100_000 + sampled * sweeps / 500_000) as u64 + 50
}
