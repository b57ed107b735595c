//! The work of an update, as the CPU and the GPU each do it. This is the only file of training that chooses between them.

use super::{GpuUpdates, History, Memory, Moves, Phases, Rule, Settings, UpdateContext};
use crate::Device;
use crate::backend::{Cpu, Engine, Gpu};
use crate::dense::{Gradient, Products};
use crate::machine::Machine;
use crate::rows::Rows;
use harmonium_kernels::Matrix;

/// Takes the statistics of a machine's two phases, and steps along their difference.
pub(crate) trait MachineUpdates: Send + Sync {
    /// Prepares for batches from these rows.
    fn meet(&mut self, _engine: &Engine, _rows: &Rows) {}

    /// Prepares for an update.
    fn begin(&self, _engine: &Engine, _memory: &Memory, _settings: &Settings) {}

    /// Runs both phases. The hidden layers' means are centred on `offsets`.
    fn run(&self, phases: &mut Phases, moves: &Moves, offsets: &[Vec<f32>]);

    /// Moves every parameter, with each Gaussian unit's precision held under its ceiling. Returns false if one is known to be
    /// unusable.
    fn step(&self, learner: LearnerParts, rule: Rule, ceilings: &[Vec<f32>], context: UpdateContext) -> bool;
}

/// What a step reads and changes.
pub(crate) struct LearnerParts<'a> {
    pub engine: &'a mut Engine,
    pub phases: &'a Phases,
    pub memory: &'a mut Memory,
}

/// Steps along the gradient of a network's couplings.
pub(crate) trait NetworkUpdates: Products + Send {
    /// Also sums the gradients of the layers over the ranks. Returns false if a weight is known to be unusable.
    fn step(&self, network: &mut Machine, history: &mut History, step: NetworkStep, context: UpdateContext) -> bool;

    /// Brings the host's copy of the weights up to date.
    fn read_weights(&self, _network: &mut Machine) {}

    /// Brings the host's copy of what training remembers up to date.
    fn read_memory(&self, _means: &mut [Matrix], _history: &mut History) {}

    /// The first update, counted from 1, that would have made a parameter unusable.
    fn divergence(&self) -> Option<u64> {
        None
    }
}

pub(crate) struct NetworkStep<'a> {
    pub gradients: &'a [Gradient],
    /// The sum of their terms for each layer.
    pub of_layers: &'a mut [Matrix],
    pub rule: Rule,
    /// What multiplies the rates of the first couplings.
    pub paces: &'a [f32],
    pub decay: f32,
}

impl Engine {
    /// With `shows_layers`, the host's copy of the layers is brought up to date after every step.
    pub(crate) fn updates(&self, shows_layers: bool) -> Box<dyn MachineUpdates> {
        if self.gpu.is_some() { Box::new(GpuUpdates { rows: None, shows_layers }) } else { Box::new(Cpu) }
    }

    /// The back end that holds its weights, for dense products with them and for what training keeps beside them.
    pub(crate) fn holder(&self) -> &dyn NetworkUpdates {
        self.gpu.as_deref().map_or(&Cpu, |gpu| gpu)
    }
}

impl Device {
    /// Sends a network's weights to where they are multiplied and trained.
    pub(crate) fn hold(&self, network: &Machine) -> Box<dyn NetworkUpdates> {
        Gpu::new(self, network, |_| false).map_or(Box::new(Cpu), |gpu| Box::new(gpu))
    }
}
