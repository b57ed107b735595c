//! The defaults that the families share, and from which each departs. Each rule was chosen by the likelihood of validation rows.

use super::course::USUAL_MOMENTUM;
use super::{Code, Family, Freedom, StageKind, StagePlan, TrainOptions};
use crate::Result;
use crate::base::check_memory;
use crate::learn::{Inputs, Objective, Optimizer, Reads, Sampler, Schedule, Settings};
use crate::rows::{Rows, effective_rows};
use crate::units::{HiddenUnits, Units};
use itertools::Itertools;

/// The work of a run, in weights times updates. For binary units it takes about two minutes on two cores.
const BUDGET: f64 = 4e10;
/// The precision of the prior on the weights of words.
const WORD_PRECISION: f64 = 5.0;
/// The weight decay that keeps a model of documents from false modes. It falls in proportion beyond so many rows, and so many words.
const MODE_DECAY: f64 = 6e-5;
const MODE_ROWS: f64 = 3333.0;
const MODE_WORDS: f64 = 2000.0;

/// What a stage's defaults depend on: the model that it trains, and the rows that it reads.
#[derive(Clone)]
pub(crate) struct Task {
    pub family: Family,
    pub hidden: Vec<usize>,
    pub pathways: Vec<Vec<usize>>,
    /// Whether the inputs have pathways of their own, planned or given.
    pub is_forked: bool,
    pub reads: Reads,
    pub code: Option<Code>,
    /// The number of weights that the stage trains, in one direction.
    pub weights: f64,
    /// Whether the model has a label unit.
    pub is_labelled: bool,
    pub real_hidden: bool,
    pub gaussian: bool,
    pub counts: bool,
    pub categorical: bool,
    /// Whether it has ordered units, which have few free weights and learn in few updates.
    pub ordered: bool,
    /// Whether the rows are aligned sequences, for which the same holds.
    pub is_alignment: bool,
    pub columns: usize,
    /// The number of visible units. A categorical column has one for each colour.
    pub units: usize,
    /// The number of training rows, and how many independent rows they are worth.
    pub count: usize,
    pub rows: f64,
    /// The mean number of words in a row.
    pub length: f64,
    /// The mean of a row's cells, summed: for binary units, how many are on.
    pub active: f64,
}

/// The settings of a stage for which the user gives no option.
pub(crate) struct Defaults {
    pub batch: usize,
    pub sampler: Sampler,
    /// The number of persistent chains, or 0 if the stage draws no samples.
    pub chains: usize,
    pub sweeps: usize,
    pub updates: usize,
    pub optimizer: Optimizer,
    pub sgd_rate: f64,
    pub adam_rate: f64,
    /// Multiplies either rate. Large steps would undo any pretraining.
    pub caution: f64,
    pub weight_decay: f64,
    pub sparsity: Option<f64>,
    pub least_sigma: f64,
}

fn active_units(rows: &Rows) -> f64 {
    let mut sum = 0.0;
    let some = (0..rows.len()).step_by(rows.len().div_ceil(1000));
    for (row, part) in itertools::iproduct!(some.clone(), &rows.parts) {
        part.for_each_nonzero(row, |_, cell| sum += f64::from(cell.abs().min(1.0)));
    }
    sum / some.len() as f64
}

impl Task {
    /// The task of a model with no hidden layers yet, on `count` of the rows.
    pub fn new(family: Family, rows: &Rows, count: usize) -> Task {
        let has = |units: Units| rows.parts.iter().any(|part| part.units.name() == units.name());
        Task {
            family,
            hidden: Vec::new(),
            pathways: Vec::new(),
            is_forked: false,
            reads: Reads::All,
            code: None,
            weights: 0.0,
            is_labelled: false,
            real_hidden: false,
            gaussian: has(Units::Gaussian),
            counts: has(Units::Counts),
            categorical: has(Units::Categorical(0)),
            ordered: false,
            is_alignment: false,
            columns: rows.parts.iter().map(|part| part.columns).sum(),
            units: rows.parts.iter().map(|part| part.columns * part.units.per_column()).sum(),
            count,
            rows: effective_rows(rows) * count as f64 / rows.len() as f64,
            length: (0..rows.len()).map(|row| f64::from(rows.length(row))).sum::<f64>() / rows.len() as f64,
            active: active_units(rows),
        }
    }

    pub fn with_hidden(self, hidden: Vec<usize>) -> Task {
        let sizes = [&self.units].into_iter().chain(&hidden).map(|&size| size as f64);
        let weights =
            sizes.tuple_windows().map(|(lower, upper)| lower * upper).sum::<f64>() / self.pathways.len().max(1) as f64;
        Task { hidden, weights, ..self }
    }

    /// Whether all its visible units are bits.
    pub fn is_binary(&self) -> bool {
        !(self.gaussian || self.counts || self.categorical)
    }

    /// The same task on the rows of another view.
    pub fn on(&self, view: &Inputs) -> Task {
        let share = view.count() as f64 / self.count as f64;
        Task { reads: view.reads.clone(), count: view.count(), rows: self.rows * share, ..self.clone() }
    }

    /// The size of a first hidden layer, if its family wants no other.
    pub fn usual_width(&self) -> usize {
        self.affordable(match self {
            Task { counts: true, .. } => 50,
            Task { real_hidden: true, .. } => (2 * self.columns).clamp(16, 100),
            Task { ordered: true, .. } => {
                ((1.4 * self.rows.sqrt()) as usize).max(3 * self.columns / 2).next_multiple_of(16).clamp(32, 256)
            }
            // It takes many binary units to pin down one real number.
            Task { gaussian: true, .. } => (4 * self.columns).clamp(128, 500),
            _ => {
                let rows = self.rows as usize;
                (rows / 64).clamp(2 * self.columns, 4 * self.columns).max(self.units / 8).min(rows / 3).clamp(32, 500)
            }
        })
    }

    /// At most so many hidden units as have 20 million weights.
    pub fn affordable(&self, width: usize) -> usize {
        width.min(20_000_000 / self.units).max(1)
    }

    /// The updates of a stage that has a `share` of the usual number, if a weight costs `cost` times one between binary units.
    pub fn updates(&self, share: f64, cost: f64) -> usize {
        let most = if self.is_alignment { 2400.0 } else { 100_000.0 };
        let wanted = (60.0 * self.rows.powf(2.0 / 3.0)).min(most) * if self.ordered { 0.35 } else { 1.0 };
        (share * wanted).max(2000.0).min(BUDGET / (cost * self.weights)).max(200.0) as usize
    }

    /// What a weight of its machine costs. Documents also overfit soon.
    pub fn cost(&self) -> f64 {
        match self {
            Task { counts: true, .. } => 30.0,
            Task { gaussian: true, real_hidden: true, .. } => 60.0,

            Task { is_alignment: true, .. } => 6.0,
            _ if self.gaussian || self.real_hidden => 4.0,
            _ => 1.0,
        }
    }

    /// The weight decay of a replicated softmax, times its rows.
    fn tightness_for_documents(&self) -> f64 {
        // A document's gradient is taken for each word, and so is the prior, which rules a small corpus.
        let prior = WORD_PRECISION / self.length.max(1.0);
        // Without a further decay, long documents get modes that no chain visits. In a large vocabulary less of it is needed, since
        // each word has less of the text.
        let against_modes = MODE_DECAY * self.rows.min(MODE_ROWS) * (MODE_WORDS / self.units as f64).min(1.0);
        prior + against_modes
    }

    /// The defaults of an RBM.
    pub fn machine_defaults(&self, options: &TrainOptions) -> Defaults {
        let has_reals = self.gaussian || self.real_hidden;
        let has_even_gradients =
            !(has_reals || self.counts || self.categorical || self.is_forked) && self.reads == Reads::All;
        // The weights have a standard normal prior, which is made tighter as the columns come to outnumber the rows.
        let tightness = match self {
            Task { counts: true, real_hidden: false, .. } => self.tightness_for_documents(),
            Task { counts: true, .. } => 0.1,
            // The bins of an ordered unit share a few weights.
            Task { ordered: true, .. } => (1.0 + 80.0 * self.columns as f64 / self.rows).min(12.0),
            _ => (1.0 + 20.0 * self.units as f64 / self.rows).min(12.0),
        };
        Defaults {
            batch: 100,
            sampler: match self {
                // Such persistent chains would never leave their mode, and the modes' weights would drift apart unseen.
                Task { counts: true, real_hidden: true, .. } => Sampler::ParallelTempering,
                Task { is_labelled: true, .. } => Sampler::Pcd,
                _ => Sampler::Grouped,
            },
            chains: 100,
            sweeps: match () {
                // With two, groups that lie far apart now and then end with the wrong shares.
                _ if self.counts => 5,
                _ if self.ordered => {
                    if self.weights > 1e4 {
                        2
                    } else {
                        4
                    }
                }
                _ if has_reals && self.weights > 5e4 => 3,
                _ if self.is_alignment => ((3e6 / self.weights) as usize).clamp(2, 4),
                _ => 10,
            },
            updates: self.updates(1.0, self.cost()),
            optimizer: if has_even_gradients { Optimizer::Sgd } else { Optimizer::Adam },
            sgd_rate: match options.sampler {
                _ if has_reals => 0.005,
                // Larger steps swing the modes' weights faster than states can follow, which cuts a trajectory.
                Some(Sampler::Trajectory) => 0.01,
                _ => 0.1,
            },
            adam_rate: match self {
                // An unbounded hidden unit grows with the document, and large weights let it lock onto one word.
                Task { counts: true, real_hidden: true, .. } => 0.003 / self.length.sqrt(),
                Task { counts: true, .. } => 0.01,
                // Few of an alignment's units are on in any row.
                Task { is_alignment: true, real_hidden: false, .. } if self.family == Family::Rbm => {
                    adam_rate(2 * self.columns)
                }
                _ => adam_rate(self.units),
            },
            caution: 1.0,
            weight_decay: tightness / self.rows,
            sparsity: None,
            least_sigma: 0.05,
        }
    }

    /// The defaults of a stage that trains all the layers of a deep model. Dense products are quickest on whole vectors of rows.
    pub fn deep_defaults(&self, options: &TrainOptions, share: f64, cost: f64) -> Defaults {
        let usual = self.machine_defaults(options);
        let updates = if self.is_forked { 1000 } else { self.updates(share, cost) };
        Defaults { batch: 128, updates, ..usual }
    }

    /// The same for feed-forward networks.
    pub fn network_defaults(&self, options: &TrainOptions, share: f64, cost: f64) -> Defaults {
        let adam_rate = adam_rate(self.hidden.iter().copied().fold(self.units, usize::max));
        Defaults { chains: 0, optimizer: Optimizer::Adam, adam_rate, ..self.deep_defaults(options, share, cost) }
    }

    /// The plan of a stage, in which the options overrule the defaults.
    pub fn plan(&self, stage: StageKind, options: &TrainOptions, defaults: Defaults) -> Result<StagePlan> {
        let batch = options.batch.unwrap_or(defaults.batch).min(self.count).min(100_000);
        let sampler = options.sampler.unwrap_or(defaults.sampler);
        let chains = match sampler {
            _ if defaults.chains == 0 => 0,
            Sampler::Cd => batch,
            _ => options.chains.unwrap_or(defaults.chains),
        };
        check_memory(6.0 * self.weights, "the weights and their optimiser", "use fewer --hidden units or columns")?;
        let copies = if let StageKind::WakeSleep { samples } = stage { 2 * samples } else { 1 };
        let floats = 3.0 * ((copies * batch + chains) * (self.units + self.hidden.iter().sum::<usize>())) as f64;
        check_memory(floats, "the chains", "use a smaller --batch or fewer --chains")?;
        let optimizer = options.optimizer.unwrap_or(defaults.optimizer);
        let rate = match optimizer {
            Optimizer::Sgd => defaults.sgd_rate,
            Optimizer::Momentum => 0.1 * defaults.sgd_rate,
            Optimizer::Adam => defaults.adam_rate,
        };
        let settings = Settings {
            sampler,
            objective: options.objective.unwrap_or(Objective::Likelihood),
            sweeps: options.sweeps.unwrap_or(defaults.sweeps),
            chains,
            batch,
            epochs: options.epochs.unwrap_or(defaults.updates.div_ceil(self.count.div_ceil(batch))),
            learning_rate: options.learning_rate.unwrap_or(rate * defaults.caution),
            schedule: options.schedule.unwrap_or(Schedule::Linear),
            optimizer,
            momentum: options.momentum.unwrap_or(USUAL_MOMENTUM),
            adam_epsilon: Settings::usual_epsilon(),
            weight_decay: options.weight_decay.unwrap_or(defaults.weight_decay),
            l1b: options.l1b.unwrap_or(0.0),
            l1: options.l1.unwrap_or(0.0),
            decoupled_decay: options.decoupled_decay.unwrap_or(0.0),
            field_decay: 0.0,
            tolerance: 0.0,
            learns_decay: false,
            sparsity: options.sparsity.or(defaults.sparsity),
            sparsity_cost: options.sparsity_cost.unwrap_or(0.4),
            sparsity_fades: false,
            least_sigma: options.least_sigma.unwrap_or(defaults.least_sigma),
            centring: !options.no_centring,
            monitor: !options.no_monitor,
            seed: options.seed,
        };
        let Task { family, hidden, pathways, reads, code, .. } = self.clone();
        let hidden_units = options.hidden_units.unwrap_or(HiddenUnits::Binary);
        // Contrastive divergence is run for its features, which the likelihood does not judge.
        let guarded = settings.monitor && (chains == 0 || sampler != Sampler::Cd);
        let freedom = Freedom { guarded, slows_down: guarded && options.learning_rate.is_none(), ..Freedom::default() };
        Ok(StagePlan {
            model: family,
            stage,
            hidden,
            pathways,
            reads,
            code,
            hidden_units,
            starts_sparse: false,
            settings,
            freedom,
        })
    }
}

/// Adam moves each weight by about its rate, and so a unit's input by that times the root of the number of its weights.
pub(crate) fn adam_rate(fan_in: usize) -> f64 {
    (0.08 / (fan_in as f64).sqrt()).min(0.01)
}
