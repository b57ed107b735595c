//! What an update is told, and what it leaves for a checkpoint.

use super::{Rule, Settings};
use crate::base::Archive;
use crate::{Cluster, Result};
use harmonium_kernels::{Isa, Key};

/// What an update needs to know of its stage.
#[derive(Clone, Copy)]
pub struct UpdateContext<'a> {
    /// The stage's settings, with this rank's part of the batch and the chains.
    pub settings: &'a Settings,
    /// What multiplies a layer's input on the way up, and on the way down.
    pub scales: [f32; 2],
    pub update: u64,
    /// How many of the updates before this one the optimiser remembers.
    pub remembered: u64,
    /// The share of the learning rate's schedule that is done.
    pub share: f64,
    /// Whether its batch is the last of an epoch.
    pub ends_epoch: bool,
    pub key: Key,
    /// The instruction set for mean field and networks.
    pub isa: Isa,
    pub cluster: &'a Cluster,
    /// This rank's share in the gradient.
    pub weight: f32,
}

impl UpdateContext<'_> {
    /// This update's key for a purpose.
    pub fn key_for(self, purpose: &str) -> Key {
        self.key.with(self.update).named(purpose)
    }

    pub fn rule(self) -> Rule {
        Rule::new(self.settings, self.remembered, self.share, 1.0)
    }

    pub fn decay(self) -> f32 {
        self.settings.weight_decay as f32
    }

    /// The learning rate at this update.
    pub fn rate(self) -> f32 {
        self.settings.rate(self.share) as f32
    }
}

/// Something that training remembers between updates, and that a checkpoint must therefore hold.
pub trait Resumable {
    /// What all ranks share goes into `common`, and what is this rank's alone into `own`.
    fn store(&mut self, common: &mut Archive, own: &mut Archive);

    fn restore(&mut self, archive: &Archive) -> Result<()>;

    /// The first update that diverged without saying so. A card does not stop for that, so this waits for it.
    fn divergence(&self) -> Option<u64> {
        None
    }
}
