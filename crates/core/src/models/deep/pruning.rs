//! Taking a column out of a model, so that a classifier cannot read its own label.

use super::Stack;
use crate::Fitted;
use crate::machine::Machine;
use crate::machine::network::Network;
use harmonium_kernels::Isa;

/// In a chain of layers, the column's input at these means joins the first hidden bias.
fn remove(chain: &mut Machine, (part, column): (usize, usize), means: &[f32]) {
    let layer = chain.layers[part].clone();
    let others = Vec::from_iter((0..layer.columns).filter(|&other| other != column));
    if let Some(coupling) = chain.couplings.get_mut(part) {
        for unit in layer.units_of(column) {
            let cells = chain.layers[coupling.upper].bias_mut().iter_mut().zip(coupling.weights.row(unit));
            cells.for_each(|(bias, weight)| *bias += means[unit] * weight);
        }
        coupling.weights = coupling.weights.select(layer.units_of_all(&others));
    }
    chain.layers[part] = layer.restricted(&others);
    if others.is_empty() {
        chain.layers.remove(part);
        chain.visible -= 1;
        chain.couplings.retain(|coupling| coupling.lower != part);
        let ends = chain.couplings.iter_mut().flat_map(|coupling| [&mut coupling.lower, &mut coupling.upper]);
        ends.for_each(|end| *end -= usize::from(*end > part));
    }
}

impl Fitted {
    /// Without one column of a part, which must leave another. The model has hidden units, and loses any classifier.
    pub fn without_column(&self, place: (usize, usize), isa: Isa) -> Fitted {
        let means = self.base[place.0].means(isa);
        let without = |mut chain: Machine, means: &[f32]| {
            remove(&mut chain, place, means);
            chain
        };
        let base = without(Machine::independent(self.base.clone()), &means).layers;
        let stack = self.stack.as_ref().map(|stack| {
            // Nothing flows from a generated column to the layer above it.
            let generative = without(stack.generative_chain(), &vec![0.0; means.len()]);
            Stack { up: Network(without(stack.up.0.clone(), &means)), ..Stack::tied(&generative, stack.top.clone()) }
        });
        let recognition = self.recognition.as_ref().map(|network| Network(without(network.0.clone(), &means)));
        Fitted { stack, recognition, ..Fitted::new(without(self.machine.clone(), &means), base, self.lengths.clone()) }
    }
}
