//! A network in training.

use super::{History, NetworkStep, NetworkUpdates, Optimizer, Resumable, UpdateContext};
use crate::base::{Archive, column_means};
use crate::dense::{Gradient, product};
use crate::machine::{Coupling, Machine};
use crate::{Device, Result};
use harmonium_kernels::Matrix;
use itertools::izip;

/// The optimiser of one network.
pub struct NetworkLearner {
    /// Its place among the stage's networks, which names it in a checkpoint.
    number: usize,
    history: History,
    /// What multiplies the rates of the first couplings.
    pub(crate) paces: Vec<f32>,
    pub(crate) backend: Box<dyn NetworkUpdates>,
}

impl NetworkLearner {
    pub fn new(number: usize, network: &Machine, optimizer: Optimizer, device: &Device) -> NetworkLearner {
        NetworkLearner {
            number,
            history: History::new(optimizer, network),
            paces: Vec::new(),
            backend: device.hold(network),
        }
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
        let step = NetworkStep { gradients, of_layers: &mut of_layers, rule, paces: &self.paces, decay };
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

    /// The same step in the centred parameters, in which a layer's input comes from the one below less its mean over the batch
    /// (Schraudolph, 1998). Otherwise every step of the weights would mostly move the biases.
    pub fn centred_step(
        &mut self,
        network: &mut Machine,
        mut gradients: Vec<Gradient>,
        decay: f32,
        ceilings: &[Vec<f32>],
        context: UpdateContext,
    ) -> bool {
        // A bias that counts for each word could not make up for the offsets.
        if !context.settings.centring || network.has_counts() {
            return self.step(network, &gradients, decay, ceilings, context);
        }
        let mut offsets = Gradient::none(network);
        for Coupling { lower, upper, .. } in &network.couplings {
            let means = column_means(&gradients[gradients.len() - 1].values[*lower]);
            offsets.values[*lower] = Matrix::from_fn(1, means.len(), |_, unit| means[unit]);
            let of_bias = |unit: usize| gradients.iter().map(|each| each.layers[*upper].row(0)[unit]).sum::<f32>();
            offsets.deltas[*upper] = Matrix::from_fn(1, network.layers[*upper].size(), |_, unit| -of_bias(unit));
        }
        context.cluster.sum(&mut offsets.values, 1.0 / context.cluster.size() as f32);
        let means = offsets.values.clone();
        let mean_inputs = |network: &Machine| {
            Vec::from_iter(network.couplings.iter().map(|own| product(context.isa, &means[own.lower], &own.weights)))
        };
        let before = mean_inputs(network);
        gradients.push(offsets);
        let usable = self.step(network, &gradients, decay, ceilings, context);
        for (coupling, before, after) in izip!(&network.couplings, before, mean_inputs(network)) {
            let biases = network.layers[coupling.upper].bias_mut();
            izip!(biases, before.all(), after.all()).for_each(|(bias, before, after)| *bias -= after - before);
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
