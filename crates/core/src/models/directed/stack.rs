//! Directed layers, with a network for each direction.

use crate::base::log_sum_exp;
use crate::dense::{Observed, Pass};
use crate::machine::{BaseRates, Coupling, Machine, Network};
use crate::rows::Labels;
use crate::units::Given;
use harmonium_kernels::{Isa, Key, Matrix};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// From the visible layers up through tiers of hidden ones.
    pub up: Network,
    /// The same layers the other way round, with parameters of their own.
    pub down: Network,
}

/// One state of the hidden layers beside some rows, as both networks see it.
pub struct Wake<'a> {
    pub up: Pass<'a>,
    pub down: Pass<'a>,
}

impl Stack {
    /// The networks with the weights of two chains of the same layers.
    pub fn new(recognition: Machine, generative: &Machine) -> Stack {
        Stack { up: Network(recognition), down: Network::mirror(generative) }
    }

    /// Both directions with the weights of one chain of layers.
    pub fn tied(chain: &Machine) -> Stack {
        Stack::new(chain.clone(), chain)
    }

    /// The same as [`Stack::new`], with the weights of the top layer multiplied by `scales` on the way up and down.
    pub(crate) fn with_scaled_top(mut recognition: Machine, mut generative: Machine, scales: [f32; 2]) -> Stack {
        let highest = recognition.layers.len() - 1;
        for (chain, factor) in [&mut recognition, &mut generative].into_iter().zip(scales) {
            chain.couplings.iter_mut().filter(|each| each.upper == highest).for_each(|each| each.weights.scale(factor));
        }
        Stack::new(recognition, &generative)
    }

    /// The stack whose highest layer is drawn from its own biases, and is no input.
    pub fn with_own_prior(mut self) -> Stack {
        self.down.visible = 0;
        self
    }

    /// The number of directed hidden layers, which in `down` come before the visible ones.
    pub fn depth(&self) -> usize {
        self.up.hidden_layers().len()
    }

    pub fn outputs(&self) -> Range<usize> {
        self.depth()..self.down.layers.len()
    }

    /// The stacks of several pathways, side by side.
    pub(crate) fn abreast(pathways: &[Stack]) -> Stack {
        let up = Machine::abreast(&Vec::from_iter(pathways.iter().map(|each| each.up.0.clone())));
        let down = Machine::abreast(&Vec::from_iter(pathways.iter().map(Stack::generative_chain)));
        Stack::new(up, &down)
    }

    /// Those of a pass through `up` that the top machine sees, in its order.
    pub fn highest(&self, mut values: Vec<Matrix>) -> Vec<Matrix> {
        values.drain(self.up.roots()).rev().collect()
    }

    /// The generative weights and biases, in the order of `up`.
    pub fn generative_chain(&self) -> Machine {
        let mut chain = self.up.0.clone();
        let depth = self.depth();
        let (hidden, visible) = self.down.layers.split_at(depth);
        chain.layers = visible.iter().chain(hidden.iter().rev()).cloned().collect();
        for coupling in &mut chain.couplings {
            let place = Network::mirrored(&self.up, coupling.lower) - self.up.roots().len();
            coupling.weights = self.down.couplings[place].weights.transposed();
        }
        chain
    }

    /// Draws the hidden layers upwards. `start` is a pass through `up` whose first hidden layer has its input.
    pub fn draw_up<'a>(&self, start: &Pass<'a>, key: Key) -> Pass<'a> {
        let mut up = start.clone();
        for layer in self.up.visible..self.up.layers.len() {
            (layer > self.up.visible).then(|| up.receive(layer));
            up.values[layer] = up.draws(layer, key);
        }
        up
    }

    /// The start for [`Stack::draw_up`].
    pub fn start(&self, observed: &Observed, base: &BaseRates, isa: Isa) -> Pass<'_> {
        let mut start = Pass::of(&self.up, observed, base, isa);
        start.receive(self.up.visible);
        start
    }

    /// Gives the generative network the same hidden values, and the observed cells.
    pub fn wake<'a>(&'a self, up: Pass<'a>, observed: &Observed) -> Wake<'a> {
        let values = up.values[self.up.visible..].iter().rev().chain(&observed.cells).cloned().collect();
        let mut down = Pass::new(&self.down, up.first, &up.lengths, values, up.isa);
        (self.down.visible..self.down.layers.len()).for_each(|layer| down.receive(layer));
        Wake { up, down }
    }

    /// Draws all the layers downwards, from these values of the highest unless they have their own biases.
    pub fn dream(&self, top: Vec<Matrix>, first: usize, lengths: &[f32], isa: Isa, key: Key) -> Pass<'_> {
        Pass::new(&self.down, first, lengths, top, isa).forward(Some(key))
    }

    /// An autoencoder's means of the visible layers, given its codes.
    pub fn decode(&self, encoded: &Pass) -> Pass<'_> {
        let code = encoded.values[encoded.values.len() - 1].clone();
        Pass::new(&self.down, encoded.first, &encoded.lengths, vec![code], encoded.isa).forward(None)
    }
}

impl Wake<'_> {
    /// For each row, ln p(cells, hidden values), but for the top machine's Z. Unknown labels are summed out.
    pub fn log_p(&self, top: Option<&Machine>, labels: Option<&Labels>) -> Vec<f64> {
        let down = &self.down;
        let mut totals = top.map_or(vec![0.0; down.rows()], |top| {
            let all = label_log_f(top, &down.values[..down.graph.visible], down.isa).into_iter().enumerate();
            let label = |row: usize| labels.and_then(|labels| labels[row]).map(usize::from);
            all.map(|(row, each)| label(row).map_or_else(|| log_sum_exp(&each), |label| each[label])).collect()
        });
        (down.graph.visible..down.values.len())
            .for_each(|layer| down.add_log_p(layer, &down.values[layer], 1.0, &mut totals));
        totals
    }

    /// The same less ln q(hidden values | cells): an importance weight for the row's ln f.
    pub fn log_weights(&self, top: Option<&Machine>, labels: Option<&Labels>) -> Vec<f64> {
        let up = &self.up;
        let mut totals = self.log_p(top, labels);
        (up.graph.visible..up.values.len()).for_each(|layer| up.add_log_p(layer, &up.values[layer], -1.0, &mut totals));
        totals
    }
}

/// For each row of values of a top machine's first layers, its ln f beside each label, or alone if it has no labels.
pub fn label_log_f(top: &Machine, values: &[Matrix], isa: Isa) -> Vec<Vec<f64>> {
    let rows = values[0].rows();
    let label = values.len();
    let labels = top.visible_layers().iter().skip(label).map(|label| Matrix::zeros(rows, label.size()));
    let mut pass = Pass::new(top, 0, &vec![1.0; rows], values.iter().cloned().chain(labels).collect(), isa);
    pass.receive(top.visible);
    let mut scratch = vec![0.0; pass.inputs[top.visible].stride()];
    let mut buffer = Vec::new();
    let of_row = |row: usize| {
        let own: f64 =
            values.iter().zip(&top.layers).map(|(values, layer)| isa.dot(values.row(row), layer.bias())).sum();
        let given = pass.given(top.visible, row);
        let mut log_f = |given: Given| own + given.layer.units.unit().cumulant(given, &mut scratch);
        let Some(Coupling { weights, .. }) = top.couplings.get(label) else { return vec![log_f(given)] };
        let beside = |(class, bias): (usize, &f32)| {
            f64::from(*bias) + log_f(given.with_evidence(weights.row(class), &mut buffer))
        };
        top.layers[label].bias()[..weights.rows()].iter().enumerate().map(beside).collect()
    };
    (0..rows).map(of_row).collect()
}
