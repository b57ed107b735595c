//! A network in training.

use super::{History, NetworkStep, NetworkUpdates, Optimizer, Resumable, UpdateContext};
use crate::base::Archive;
use crate::dense::Gradient;
use crate::machine::Machine;
use crate::{Device, Result};
use harmonium_kernels::Matrix;
use itertools::izip;

/// The optimiser of one network.
pub struct NetworkLearner {
    /// Its place among the stage's networks, which names it in a checkpoint.
    number: usize,
    history: History,
    pub(crate) backend: Box<dyn NetworkUpdates>,
}

impl NetworkLearner {
    pub fn new(number: usize, network: &Machine, optimizer: Optimizer, device: &Device) -> NetworkLearner {
        NetworkLearner { number, history: History::new(optimizer, network), backend: device.hold(network) }
    }

    /// Moves the network along the sum of some gradients, with the L2 penalty `decay`. `ceilings` bound the precisions of its
    /// last layers. Returns false if a parameter is no longer usable.
    pub fn step(
        &mut self,
        network: &mut Machine,
        gradients: &[Gradient],
        decay: f32,
        ceilings: &[Vec<f32>],
        context: UpdateContext,
    ) -> bool {
        let rule = context.rule().for_network();
        let mut of_layers = gradients[0].layers.clone();
        for gradient in &gradients[1..] {
            of_layers.iter_mut().zip(&gradient.layers).for_each(|(sum, own)| sum.add(1.0, own));
        }
        let step = NetworkStep { gradients, of_layers: &mut of_layers, rule, decay };
        let mut usable = self.backend.step(network, &mut self.history, step, context);
        let outputs = network.layers.len() - ceilings.len();
        let layers = izip!(&mut network.layers, &mut self.history.layers, of_layers).enumerate();
        for (index, (layer, memory, step)) in layers.skip(network.visible) {
            let ceilings = index.checked_sub(outputs).map_or(&[][..], |part| &ceilings[part]);
            rule.move_layer(layer, step, memory, &[], ceilings);
            usable &= layer.is_usable();
        }
        usable
    }

    fn matrices(&mut self) -> impl Iterator<Item = (String, &mut Matrix)> {
        self.history.named(format!("trainer.network.{}.", self.number))
    }
}

impl Resumable for NetworkLearner {
    fn store(&mut self, common: &mut Archive, _: &mut Archive) {
        self.backend.read_memory(&mut [], &mut self.history);
        self.matrices().for_each(|(name, matrix)| common.put_matrix(&name, matrix));
    }

    fn restore(&mut self, archive: &Archive) -> Result<()> {
        self.matrices().try_for_each(|(name, matrix)| archive.fill_matrix(&name, matrix))
    }

    fn divergence(&self) -> Option<u64> {
        self.backend.divergence()
    }
}
