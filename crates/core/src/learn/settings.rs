//! How one stage of a run learns, with every default filled in.

use crate::base::{choice, require};
use crate::{Cluster, Result};
use serde::{Deserialize, Serialize};

/// The shares of a run between which a fading cost of sparsity falls to zero.
const FADING: [f64; 2] = [0.4, 0.7];

choice! {
    /// Where the model's side of the gradient comes from.
    Sampler {
        /// Contrastive divergence: chains restart from each batch. Quick features, poor likelihood
        Cd,
        /// Persistent chains
        Pcd,
        /// Persistent chains in every group of the data, with the model's shares of the groups set right by annealing
        Grouped,
        /// Persistent chains that swap states along a ladder of temperatures
        ParallelTempering,
        /// Persistent chains, each with a companion that wanders over the temperatures
        SimulatedTempering,
        /// Persistent chains that are heated and cooled now and then
        TemperedTransitions,
        /// Persistent chains that swap states with the run's earlier models, which the file keeps
        Trajectory,
    }
}

choice! {
    /// What training maximises.
    Objective {
        /// The likelihood, by sampling
        Likelihood,
        /// The pseudo-likelihood, with no sampling; for fully visible models
        Pseudo,
    }
}

choice! {
    /// How a gradient becomes a step.
    Optimizer {
        /// Stochastic gradient ascent
        Sgd,
        /// The same, with momentum
        Momentum,
        /// Adam
        Adam,
    }
}

choice! {
    /// How the learning rate falls over the run.
    Schedule {
        /// It does not
        Constant,
        /// In a straight line to zero
        Linear,
        /// As the square of that line, which leaves longer for small steps
        Quadratic,
        /// Along half a cosine to zero
        Cosine,
        /// As 1/t, to a hundredth
        Inverse,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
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
    /// Adam's steps shrink for gradients below this, so that a column which is hardly ever on does not wander.
    #[serde(default = "Settings::usual_epsilon")]
    pub adam_epsilon: f64,
    pub weight_decay: f64,
    pub l1b: f64,
    #[serde(default)]
    pub l1: f64,
    #[serde(default)]
    pub decoupled_decay: f64,
    /// The pseudo-likelihood's penalty on the fields, and the gain at which its search ends.
    #[serde(default)]
    pub field_decay: f64,
    #[serde(default)]
    pub tolerance: f64,
    /// Whether each pair of binary sites learns a weight decay of its own.
    #[serde(default)]
    pub learns_decay: bool,
    pub sparsity: Option<f64>,
    pub sparsity_cost: f64,
    /// Whether that cost fades away in the middle of the run.
    #[serde(default)]
    pub sparsity_fades: bool,
    pub least_sigma: f64,
    pub centring: bool,
    pub monitor: bool,
    pub seed: u64,
}

impl Settings {
    pub(crate) fn usual_epsilon() -> f64 {
        1e-4
    }

    /// This rank's part of the batch and the chains.
    pub(crate) fn share(&self, cluster: &Cluster) -> Result<Settings> {
        let Settings { batch, chains, .. } = *self;
        let ranks = cluster.size();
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

    /// The L1b penalty of the weights below a tier. Those between hidden layers have smaller gradients, and the whole penalty would
    /// switch most of the upper units off.
    pub(crate) fn l1b_at(&self, tier: usize) -> f64 {
        if tier > 1 { 0.1 * self.l1b } else { self.l1b }
    }

    /// The cost of sparsity when a share of the run is done. Its pull is met only by a model whose hidden units are on more or less
    /// often than the data's, which distorts the groups' shares. Topics that were formed under it outlast it.
    pub(crate) fn sparsity_cost_at(&self, share: f64) -> f64 {
        let [start, end] = FADING;
        self.sparsity_cost * if self.sparsity_fades { ((end - share) / (end - start)).clamp(0.0, 1.0) } else { 1.0 }
    }

    /// The sweeps of one update, in which each row of the batch counts as one.
    pub(crate) fn sweeps_per_update(&self) -> usize {
        self.batch + self.chains * self.sweeps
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
                Schedule::Quadratic => (1.0 - share).powi(2),
                Schedule::Cosine => 0.5 + 0.5 * (std::f64::consts::PI * share).cos(),
                Schedule::Inverse => 1.0 / (1.0 + 99.0 * share),
            }
    }
}
