//! Where weights and chains live, and the batch operations on them.
//!
//! An [`Engine`] holds a machine's weights in the form that its [`Backend`] reads. The CPU is one back end and the GPU
//! another, and the algorithms above this layer call them alike.

mod annealed;
mod chains;
mod cpu;
mod device;
mod engine;
mod gpu;
mod stored;

pub(crate) use annealed::{AnnealedSweeps, JOINED_STEPS};
pub use chains::{Chains, chain_count};
pub(crate) use chains::{Clamp, Receipt};
pub use cpu::blocks;
pub(crate) use cpu::{Cpu, largest_block};
pub use device::Device;
pub use engine::Engine;
pub(crate) use engine::Link;
pub use gpu::{
    Accelerator, Ends, Factor, Form, Gpu, Later, PANEL, Pending, Remote, Source, Step, Visit, statistics, vectors,
};
pub(crate) use gpu::{Learning, RemoteRows, RowWeights, States, Stimulus, Workspace, fill};

use crate::machine::{Level, Levels, Machine, Side};
use harmonium_kernels::Key;

/// The operations on a block of chains. [`Chains`] has a method that describes each.
pub(crate) trait Backend {
    fn device(&self) -> Device;

    /// Brings a machine up to date with the parameters that training has changed here.
    fn read(&self, machine: &mut Machine);

    fn sample(&self, engine: &Engine, chains: &mut Chains, levels: Levels, side: Side, key: Key);

    /// Moves the free visible units of clamped chains, and the hidden ones of a deep machine.
    fn sweep_clamped(&self, engine: &Engine, chains: &mut Chains, sweeps: &ClampedSweeps) {
        sweeps.run(engine, chains);
    }

    /// Adds `sign` times each chain's log weight to its total, now or when the totals are collected.
    fn weigh(&self, engine: &Engine, chains: &mut Chains, levels: Levels, kept: Side, sign: f64, totals: &mut [f64]);

    /// Adds what each chain's log weight gains from the first level to the second, which is near it.
    fn weigh_change(&self, engine: &Engine, chains: &mut Chains, levels: [Level; 2], kept: Side, totals: &mut [f64]) {
        chains.add_log_f(engine, levels[0], kept, -1.0, totals);
        self.weigh(engine, chains, levels[1].into(), kept, 1.0, totals);
    }

    /// Makes the sweeps. Each chain's log weight gains ln f before each sweep, and loses ln f after it.
    fn anneal(&self, engine: &Engine, chains: &mut Chains, sweeps: &AnnealedSweeps, log_weights: &mut [f64]) {
        sweeps.run(engine, chains, Some(log_weights));
    }

    /// Takes up the hidden layers' inputs, which were set from outside.
    fn take_inputs(&self, engine: &Engine, chains: &mut Chains);
}

/// Some Gibbs sweeps that draw the hidden side under one model, and the visible side under another.
pub(crate) struct ClampedSweeps<'a> {
    pub up: Level<'a>,
    pub down: Level<'a>,
    pub count: usize,
    pub key: Key,
}

impl ClampedSweeps<'_> {
    fn run(&self, engine: &Engine, chains: &mut Chains) {
        for key in (0..self.count as u64).map(|sweep| self.key.with(sweep)) {
            chains.sample(engine, self.up, Side::Hidden, key);
            chains.sample(engine, self.down, Side::Visible, key);
        }
    }
}
