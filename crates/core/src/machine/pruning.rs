//! Taking a column out of a machine, so that a classifier cannot read its own label.

use super::{BaseRates, Machine, Undirected};
use harmonium_kernels::Isa;

impl Machine {
    /// The machine or network without one column of a visible layer. The input that the column gives at these means joins
    /// the bias of the first hidden layer.
    pub(crate) fn without_column(&self, part: usize, column: usize, means: &[f32]) -> Machine {
        let mut chain = self.clone();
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
        chain
    }
}

impl BaseRates {
    pub(crate) fn without_column(&self, part: usize, column: usize) -> BaseRates {
        self.changed(|layers| Machine::independent(layers.to_vec()).without_column(part, column, &[]).layers)
    }
}

impl Undirected {
    /// The column's input at its base rates joins the hidden bias. The trajectory is dropped.
    pub(crate) fn without_column(&self, part: usize, column: usize, isa: Isa) -> Undirected {
        let machine = self.machine.without_column(part, column, &self.base.layers[part].means(isa));
        Undirected::new(machine, self.base.without_column(part, column))
    }
}
