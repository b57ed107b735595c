//! The settings of one stage of a run, with every default filled in.

use super::defaults::Task;
use super::options::{HiddenUnits, Objective, Optimizer, Pretraining, Sampler, Schedule, TrainOptions};
use crate::base::error::require;
use crate::base::memory::check_memory;
use crate::models::three_way::Design;
use crate::models::{Code, Family};
use crate::{Cluster, Result};
use harmonium_kernels::Isa;
use serde::{Deserialize, Serialize};
use std::fmt;

/// What a stage does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Trains a model that has at most one hidden layer.
    Flat,
    /// Trains an RBM on the layers below it.
    Pretraining {
        /// What multiplies its inputs on the way up and down.
        scales: [f32; 2],
        /// Whether it starts as the RBM below it, upside down.
        mirrored: bool,
    },
    /// Trains a whole deep machine, and its recognition net.
    Joint {
        pretraining: Pretraining,
        mean_field: usize,
    },
    /// Trains directed layers, and any RBM above them.
    WakeSleep {
        samples: usize,
    },
    Reconstruction,
    Classification {
        dropout: f32,
        input_dropout: f32,
        random_start: bool,
    },
    /// Trains a third-order model.
    #[serde(rename = "third")]
    ThreeWay(Design),
}

/// The rows that a stage learns from, where there are several inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reads {
    #[default]
    All,
    /// Those that have every input.
    Complete,
    /// This input alone, from the rows that have it.
    Input(String),
}

impl Reads {
    fn is_all(&self) -> bool {
        *self == Reads::All
    }
}

impl Stage {
    /// The name of what its learning curve measures.
    pub fn measure(self) -> &'static str {
        match self {
            Stage::Reconstruction | Stage::ThreeWay(Design::Gated { .. }) => "squared error",
            Stage::Classification { .. } => "Brier score",
            _ => "log-likelihood",
        }
    }

    /// A figure of its curve, turned so that higher is better.
    pub fn merit(self, figure: f64) -> f64 {
        if self.measure() == Stage::Flat.measure() { figure } else { -figure }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Stage::Flat | Stage::ThreeWay(_) => "training",
            Stage::Pretraining { .. } => "pretraining",
            Stage::Joint { .. } => "joint training",
            Stage::WakeSleep { .. } => "wake-sleep",
            Stage::Reconstruction | Stage::Classification { .. } => "fine-tuning",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub model: Family,
    pub stage: Stage,
    /// The size of each tier of hidden layers that the stage's model has.
    pub hidden: Vec<usize>,
    /// For each input, the sizes of its own layers in those tiers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pathways: Vec<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Reads::is_all")]
    pub reads: Reads,
    /// Set if the top one of them is an autoencoder's code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    pub hidden_units: HiddenUnits,
    pub sampler: Sampler,
    pub objective: Objective,
    pub sweeps: usize,
    pub chains: usize,
    pub batch: usize,
    pub epochs: usize,
    pub learning_rate: f64,
    pub schedule: Schedule,
    pub optimizer: Optimizer,
    pub momentum: f64,
    pub weight_decay: f64,
    pub l1b: f64,
    pub sparsity: Option<f64>,
    pub sparsity_cost: f64,
    pub least_sigma: f64,
    pub centring: bool,
    pub monitor: bool,
    pub seed: u64,
}

impl Settings {
    /// Fills in the defaults of a stage that trains on `count` rows.
    pub fn new(options: &TrainOptions, task: &Task, count: usize) -> Result<Settings> {
        let (model, stage) = (task.model, task.stage);
        let batch = options.batch.unwrap_or(task.batch()).min(count).min(100_000);
        let sampler = options.sampler.unwrap_or(task.sampler());
        let objective = options.objective.unwrap_or(Objective::Likelihood);
        let chains = match sampler {
            _ if objective == Objective::Pseudo || !task.has_chains() => 0,
            Sampler::Cd => batch,
            _ => options.chains.unwrap_or(100),
        };
        check_memory(6.0 * task.weights(), "the weights and their optimiser", "use fewer --hidden units or columns")?;
        let copies = if let Stage::WakeSleep { samples } = stage { 2 * samples } else { 1 };
        check_memory(
            3.0 * ((copies * batch + chains) * (task.units + task.hidden.iter().sum::<usize>())) as f64,
            "the chains",
            "use a smaller --batch or fewer --chains",
        )?;

        let epochs = match model {
            Family::Independent => 0,
            Family::Mixture => options.epochs.unwrap_or(30),
            _ => options.epochs.unwrap_or(task.updates().div_ceil(count.div_ceil(batch))),
        };
        let optimizer = options.optimizer.unwrap_or(task.optimizer());
        Ok(Settings {
            model,
            stage,
            hidden: task.hidden.clone(),
            pathways: task.pathways.clone(),
            reads: task.reads.clone(),
            code: task.code,
            hidden_units: options.hidden_units.unwrap_or(HiddenUnits::Binary),
            sampler,
            objective,
            sweeps: options.sweeps.unwrap_or(task.sweeps()),
            chains,
            batch,
            epochs,
            learning_rate: options.learning_rate.unwrap_or(task.learning_rate(optimizer, sampler)),
            schedule: options.schedule.unwrap_or(Schedule::Linear),
            optimizer,
            momentum: options.momentum.unwrap_or(0.9),
            weight_decay: options.weight_decay.unwrap_or(task.weight_decay()),
            l1b: options.l1b.unwrap_or(0.0),
            sparsity: options.sparsity.or(task.sparsity()),
            sparsity_cost: options.sparsity_cost.unwrap_or(0.4),
            least_sigma: options.least_sigma.unwrap_or(0.05),
            centring: !options.no_centring && model != Family::Mixture,
            monitor: !options.no_monitor,
            seed: options.seed,
        })
    }

    /// Checks stored settings as the options that would give them are checked.
    pub(super) fn check(&self) -> Result<()> {
        let mut options = TrainOptions {
            hidden: Some(self.hidden.iter().chain(self.pathways.iter().flatten()).copied().collect()),
            sweeps: Some(self.sweeps),
            chains: (self.chains > 0).then_some(self.chains),
            batch: Some(self.batch),
            epochs: Some(self.epochs),
            learning_rate: Some(self.learning_rate),
            momentum: Some(self.momentum),
            weight_decay: Some(self.weight_decay),
            l1b: Some(self.l1b),
            sparsity: self.sparsity,
            sparsity_cost: Some(self.sparsity_cost),
            least_sigma: Some(self.least_sigma),
            ..TrainOptions::default()
        };
        match self.stage {
            Stage::Joint { mean_field, .. } => options.mean_field = Some(mean_field),
            Stage::WakeSleep { samples } => options.samples = Some(samples),
            _ => {}
        }
        options.check()
    }

    /// This rank's part of the batch and the chains.
    pub(super) fn share(&self, cluster: &Cluster) -> Result<Settings> {
        let (Settings { batch, chains, .. }, ranks) = (self.clone(), cluster.size());
        require!(
            batch >= ranks && !(1..ranks).contains(&chains),
            Options,
            "{ranks} ranks cannot share a batch of {batch} and {chains} chains; raise --batch and --chains, or use fewer ranks"
        );
        require!(
            ranks == 1 || self.sampler != Sampler::Trajectory,
            Options,
            "--sampler trajectory runs in one process; use parallel-tempering"
        );
        Ok(Settings { batch: cluster.share(batch).len(), chains: cluster.share(chains).len(), ..self.clone() })
    }

    /// What multiplies a layer's input on the way up, and on the way down.
    pub fn scales(&self) -> [f32; 2] {
        if let Stage::Pretraining { scales, .. } = self.stage { scales } else { [1.0; 2] }
    }

    /// Wide layers learn sooner by rough products.
    pub(super) fn precision(&self, isa: Isa) -> Isa {
        if self.hidden.iter().any(|&size| size >= 100) { isa.rough() } else { isa }
    }

    /// The updates of the stage, on so many rows.
    pub fn updates(&self, rows: usize) -> u64 {
        self.epochs as u64 * rows.div_ceil(self.batch) as u64
    }

    /// The learning rate when a share of the run is done.
    pub fn rate(&self, share: f64) -> f64 {
        self.learning_rate
            * match self.schedule {
                Schedule::Constant => 1.0,
                Schedule::Linear => 1.0 - share,
                Schedule::Cosine => 0.5 + 0.5 * (std::f64::consts::PI * share).cos(),
                Schedule::Inverse => 1.0 / (1.0 + 99.0 * share),
            }
    }
}
