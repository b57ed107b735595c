//! Feed-forward networks.

use super::{Coupling, Machine};
use crate::units::Layer;
use harmonium_kernels::{Isa, Key, Matrix};
use std::ops::{Deref, DerefMut};

/// Layers and couplings as a machine has them, but each coupling feeds only its `upper` layer, which comes later. The
/// `visible` layers are the inputs, and their parameters are not used.
#[derive(Clone, Debug, PartialEq)]
pub struct Network(pub Machine);

impl Deref for Network {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.0
    }
}

impl DerefMut for Network {
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.0
    }
}

impl Network {
    /// A guess at a deep machine's posterior. Doubled weights stand in for the input from above (Salakhutdinov and
    /// Hinton, 2009).
    pub fn bottom_up(machine: &Machine) -> Network {
        let mut network = Network(machine.clone());
        let top = machine.features().end - 1;
        network.couplings.iter_mut().filter(|coupling| coupling.upper < top).for_each(|each| each.weights.scale(2.0));
        network
    }

    /// Another such guess, in which each layer hears from the one above as if that were at its mean over the data.
    pub fn under_means(machine: &Machine, means: &[Matrix]) -> Network {
        let mut network = Network(machine.clone());
        for coupling in &machine.couplings[machine.visible..] {
            coupling.absorb(&mut network.layers[coupling.lower], means[coupling.upper].all());
        }
        network
    }

    /// Where one of a machine's layers lies in its mirror.
    pub(crate) fn mirrored(chain: &Machine, layer: usize) -> usize {
        if layer < chain.visible { chain.hidden_layers().len() + layer } else { chain.layers.len() - 1 - layer }
    }

    /// A machine the other way round: from its top tier, which is the input, down to its visible layers.
    pub fn mirror(chain: &Machine) -> Network {
        let place = |layer: usize| Network::mirrored(chain, layer);
        let turn = |old: &Coupling| Coupling {
            lower: place(old.upper),
            upper: place(old.lower),
            weights: old.weights.transposed(),
        };
        let mut couplings: Vec<Coupling> = chain.couplings.iter().map(turn).collect();
        couplings.sort_by_key(|coupling| coupling.upper);
        let layers = chain.hidden_layers().iter().rev().chain(chain.visible_layers()).cloned().collect();
        Network(Machine { layers, visible: chain.roots().len(), couplings })
    }

    /// With a further input, after the others, that feeds the first inner layer through these weights.
    pub fn with_input(mut self, layer: Layer, weights: Matrix) -> Network {
        let place = self.visible;
        for end in self.couplings.iter_mut().flat_map(|coupling| [&mut coupling.lower, &mut coupling.upper]) {
            *end += usize::from(*end >= place);
        }
        self.layers.insert(place, layer);
        self.couplings.insert(place, Coupling { lower: place, upper: place + 1, weights });
        self.visible += 1;
        self
    }

    /// An RBM of binary hidden units, in which each visible layer has a copy of the hidden one as its pathway.
    ///
    /// A sigmoid has a slope of ¼ at its middle. So a joint unit that hears its copies with weights of 4 is about the RBM's own unit.
    pub fn forked(rbm: &Machine) -> Network {
        let pathways = Vec::from_iter((0..rbm.visible).map(|part| rbm.pathway(part..part + 1)));
        let mut joint = rbm.layers[rbm.visible].clone();
        let size = joint.size();
        let copies = rbm.visible as f32;
        joint.bias_mut()[..size].iter_mut().for_each(|bias| *bias = (1.0 - copies) * *bias - 2.0 * copies);
        let mut network = Network(Machine::abreast(&pathways).stacked(joint));
        for coupling in &mut network.couplings[rbm.visible..] {
            coupling.weights = Matrix::from_fn(size, size, |copy, unit| if copy == unit { 4.0 } else { 0.0 });
        }
        network
    }

    /// With zero weights to the last layer from each layer that is two steps below it.
    pub fn with_shortcuts(mut self) -> Network {
        let upper = self.layers.len() - 1;
        for index in self.couplings_into(upper - 1) {
            let lower = self.couplings[index].lower;
            let weights = Matrix::zeros(self.layers[lower].size(), self.layers[upper].size());
            self.couplings.push(Coupling { lower, upper, weights });
        }
        self
    }

    /// Draws every weight anew, with the variance `gain² × 2 / (fan-in + fan-out)` (Glorot and Bengio, 2010).
    pub fn randomise(&mut self, gain: f32, isa: Isa, key: Key) {
        for (coupling, index) in self.couplings.iter_mut().zip(0..) {
            let fans = coupling.weights.rows() + coupling.weights.columns();
            coupling.randomise(gain * (2.0 / fans as f32).sqrt(), isa, key.with(index));
        }
    }
}
