//! Directed layers, with a network for each direction: belief nets, Helmholtz machines and autoencoders.

use crate::base::error::require;
use crate::base::statistics::log_sum_exp;
use crate::dense::{Observed, Pass};
use crate::machine::network::Network;
use crate::machine::{Coupling, Machine};
use crate::models::{Code, Family};
use crate::rows::Labels;
use crate::units::layer::Layer;
use crate::units::{Given, Units};
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use std::borrow::Cow;
use std::ops::Range;

/// Where the values of the highest directed layers come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Top {
    /// An RBM whose first visible layers they are, in the order of `down`. A further one holds a label.
    Machine(Box<Fitted>),
    /// Its own biases.
    Independent,
    /// The data alone: it is an autoencoder's code.
    Code(Code),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// From the visible layers up through tiers of hidden ones.
    pub up: Network,
    /// The same layers the other way round, with parameters of their own.
    pub down: Network,
    pub top: Top,
}

/// One state of the hidden layers beside some rows, as both networks see it.
pub struct Wake<'a> {
    pub up: Pass<'a>,
    pub down: Pass<'a>,
}

impl Stack {
    /// Both directions with the weights of one chain of layers.
    pub fn tied(chain: &Machine, top: Top) -> Stack {
        let mut down = Network::mirror(chain);
        down.visible *= usize::from(top != Top::Independent);
        Stack { up: Network(chain.clone()), down, top }
    }

    /// The number of directed hidden layers, which in `down` come before the visible ones.
    pub fn depth(&self) -> usize {
        self.up.hidden_layers().len()
    }

    pub fn outputs(&self) -> Range<usize> {
        self.depth()..self.down.layers.len()
    }

    pub fn top_model(&self) -> Option<&Fitted> {
        if let Top::Machine(top) = &self.top { Some(top) } else { None }
    }

    /// The stacks of several pathways, side by side.
    pub(crate) fn abreast(pathways: &[Stack]) -> Stack {
        let up = Machine::abreast(&Vec::from_iter(pathways.iter().map(|each| each.up.0.clone())));
        let down = Machine::abreast(&Vec::from_iter(pathways.iter().map(Stack::generative_chain)));
        Stack { up: Network(up), ..Stack::tied(&down, Top::Code(Code::Real)) }
    }

    /// Those of a pass through `up` that the top machine sees, in its order.
    pub fn highest(&self, mut values: Vec<Matrix>) -> Vec<Matrix> {
        values.drain(self.up.roots()).rev().collect()
    }

    /// The generative weights and biases, in the order of `up`.
    pub fn generative_chain(&self) -> Machine {
        let (mut chain, depth) = (self.up.0.clone(), self.depth());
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
    pub fn start(&self, observed: &Observed, base: &[Layer], isa: Isa) -> Pass<'_> {
        let mut start = Pass::of(&self.up, observed, base, isa);
        start.receive(self.up.visible);
        start
    }

    /// Gives the generative network the same hidden values, and the observed cells.
    pub fn wake<'a>(&'a self, up: Pass<'a>, observed: &Observed) -> Wake<'a> {
        let values = up.values[self.up.visible..].iter().rev().chain(&observed.cells).cloned().collect();
        let mut down = Pass::new(&self.down, (up.first, &up.lengths), values, up.isa);
        (self.down.visible..self.down.layers.len()).for_each(|layer| down.receive(layer));
        Wake { up, down }
    }

    /// Draws all the layers downwards, from these values of the highest unless they have their own biases.
    pub fn dream(&self, top: Vec<Matrix>, rows: (usize, &[f32]), isa: Isa, key: Key) -> Pass<'_> {
        Pass::new(&self.down, rows, top, isa).forward(Some(key))
    }

    /// An autoencoder's means of the visible layers, given its codes.
    pub fn decode(&self, encoded: &Pass) -> Pass<'_> {
        let code = encoded.values[encoded.values.len() - 1].clone();
        Pass::new(&self.down, (encoded.first, &encoded.lengths), vec![code], encoded.isa).forward(None)
    }

    /// Checks one that came from a file, whose `up` is a valid chain and whose `down` mirrors it.
    pub(crate) fn validate(&self, base: &[Layer]) -> Result<()> {
        let shape = |layer: &Layer| (layer.units, layer.columns);
        let (hidden, highest) = (self.up.hidden_layers(), &self.down.layers[..self.up.roots().len()]);
        let fits = self.up.visible_layers().iter().map(shape).eq(base.iter().map(shape))
            && match &self.top {
                Top::Code(_) | Top::Independent if highest.len() > 1 => false,
                Top::Code(Code::Real) => !matches!(highest[0].units, Units::Categorical(_)),
                _ => hidden.iter().all(|layer| layer.units == Units::Binary),
            }
            && self.top_model().is_none_or(|top| {
                let label = |layer: &Layer| matches!(shape(layer), (Units::Categorical(_), 1));
                let visible = top.machine.visible_layers();
                top.family() == Family::Rbm
                    && visible.iter().take(highest.len()).map(shape).eq(highest.iter().map(shape))
                    && visible.len() <= highest.len().max(2)
                    && visible[highest.len()..].iter().all(label)
            });
        require!(fits, Damaged, "its networks do not fit its layers");
        Ok(())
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
        let (up, mut totals) = (&self.up, self.log_p(top, labels));
        (up.graph.visible..up.values.len()).for_each(|layer| up.add_log_p(layer, &up.values[layer], -1.0, &mut totals));
        totals
    }
}

/// For each row of values of a top machine's first layers, its ln f beside each label, or alone if it has no labels.
pub fn label_log_f(top: &Machine, values: &[Matrix], isa: Isa) -> Vec<Vec<f64>> {
    let (rows, label) = (values[0].rows(), values.len());
    let labels = top.visible_layers().iter().skip(label).map(|label| Matrix::zeros(rows, label.size()));
    let mut pass = Pass::new(top, (0, &vec![1.0; rows]), values.iter().cloned().chain(labels).collect(), isa);
    pass.receive(top.visible);
    let (mut scratch, mut buffer) = (vec![0.0; pass.inputs[top.visible].stride()], Vec::new());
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

impl Fitted {
    /// The model whose Z the likelihood needs: a belief net's top RBM, or else this one.
    pub fn undirected(&self) -> &Fitted {
        self.stack.as_ref().and_then(Stack::top_model).unwrap_or(self)
    }

    pub(crate) fn undirected_mut(&mut self) -> &mut Fitted {
        if self.stack.as_ref().and_then(Stack::top_model).is_none() {
            return self;
        }
        let Some(Stack { top: Top::Machine(top), .. }) = &mut self.stack else { unreachable!("it has a top machine") };
        top
    }

    /// The visible layers and whatever is coupled to them, with the weights that generate rows.
    pub fn bottom(&self) -> Cow<'_, Machine> {
        match &self.stack {
            Some(stack) => Cow::Owned(stack.generative_chain().truncated(1)),
            None if self.machine.is_deep() => Cow::Owned(self.machine.clone().truncated(1)),
            None => Cow::Borrowed(&self.machine),
        }
    }

    /// All the hidden layers in one machine, without a label, and with the weights that lead upwards.
    pub fn upward_chain(&self) -> Machine {
        let Some(stack) = &self.stack else { return self.machine.clone().truncated(self.machine.depth().max(1)) };
        let Some(Fitted { machine: top, .. }) = stack.top_model() else { return stack.up.0.clone() };
        let mut chain = stack.up.0.clone().stacked(top.layers[top.visible].clone());
        let last = chain.couplings.iter_mut().rev().take(stack.up.roots().len());
        last.zip(&top.couplings).for_each(|(own, theirs)| own.weights.clone_from(&theirs.weights));
        chain
    }

    /// The hidden layers from the bottom up, without a label.
    pub fn hidden_layers(&self) -> Vec<&Layer> {
        let own = &self.undirected().machine;
        self.stack.iter().flat_map(|stack| stack.up.hidden_layers()).chain(&own.layers[own.features()]).collect()
    }

    /// The number of features in each tier of hidden layers.
    pub fn hidden_sizes(&self) -> Vec<usize> {
        if let Some(three_way) = &self.three_way {
            return [three_way.feature_count()]
                .into_iter()
                .chain(three_way.above.iter().flat_map(|m| m.hidden_sizes()))
                .collect();
        }
        let graphs = self.stack.iter().map(|stack| &stack.up.0).chain([&self.undirected().machine]);
        let sizes = |graph: &Machine| {
            Vec::from_iter((1..=graph.depth()).map(|tier| graph.layers[graph.tier(tier)].iter().map(Layer::size).sum()))
        };
        graphs.flat_map(sizes).collect()
    }

    /// Whether its inputs have pathways of their own.
    pub fn is_forked(&self) -> bool {
        self.stack.as_ref().map_or(&self.machine, |stack| &stack.up.0).is_forked()
    }

    /// The number of classes of its label unit, if it has one.
    pub fn label_units(&self) -> Option<usize> {
        match self.stack.as_ref().and_then(Stack::top_model) {
            Some(top) => top.machine.visible_layers().get(1).filter(|_| !self.is_forked()).map(Layer::size),
            None => self.machine.label().map(Layer::size),
        }
    }

    /// The stack in which the RBM that stood on top is directed too. It was trained with its weights multiplied by `up` on
    /// the way up and by `down` on the way down.
    pub(crate) fn frozen(&self, [up, down]: [f32; 2]) -> Stack {
        if let Some(stack) = self.stack.as_ref().filter(|stack| stack.top_model().is_none()) {
            return stack.clone();
        }
        let (rbm, mut recognition) = (&self.undirected().machine, self.upward_chain());
        let mut generative = recognition.clone();
        let highest = recognition.layers.len() - 1;
        if let Some(stack) = &self.stack {
            let old = stack.generative_chain();
            generative.layers[..highest].clone_from_slice(&old.layers);
            generative.couplings[..old.couplings.len()].clone_from_slice(&old.couplings);
            old.roots().rev().zip(&rbm.layers).for_each(|(root, layer)| generative.layers[root].clone_from(layer));
        }
        for (chain, factor) in [(&mut recognition, up), (&mut generative, down)] {
            chain.couplings.iter_mut().filter(|each| each.upper == highest).for_each(|each| each.weights.scale(factor));
        }
        if rbm.has_counts() {
            // A bias that counts for each word is part of the input, and was multiplied with it.
            recognition.layers[highest].parameters.scale(up);
        }
        Stack { up: Network(recognition), ..Stack::tied(&generative, Top::Code(Code::Real)) }
    }

    pub fn code(&self) -> Option<Code> {
        if let Top::Code(code) = self.stack.as_ref()?.top { Some(code) } else { None }
    }

    /// A model of the same data that is this stack.
    pub fn with_stack(&self, stack: Stack) -> Fitted {
        Fitted { stack: Some(stack), ..self.with_machine(Machine::independent(self.base.clone())) }
    }

    /// The autoencoder that has this model's weights, with no noise: real outputs are plain means.
    pub fn unrolled(&self, code: Code) -> Stack {
        let top = Top::Code(code);
        let mut stack = match &self.stack {
            Some(stack @ Stack { top: Top::Code(_) | Top::Independent, .. }) => Stack { top, ..stack.clone() },
            None if self.machine.is_deep() => {
                let (chain, mut doubled) = (self.upward_chain(), self.upward_chain());
                doubled.couplings.iter_mut().skip(chain.visible).for_each(|coupling| coupling.weights.scale(2.0));
                Stack {
                    up: Network(self.first_guess().0.clone().truncated(chain.depth())),
                    ..Stack::tied(&doubled, top)
                }
            }
            _ => Stack { top, ..self.frozen([1.0; 2]) },
        };
        stack.down.visible = 1;
        let Machine { layers, couplings, .. } = &mut stack.down.0;
        for Coupling { upper, weights, .. } in couplings {
            let layer = &mut layers[*upper];
            for unit in (0..layer.size()).filter(|_| layer.units == Units::Gaussian).collect::<Vec<_>>() {
                let precision = std::mem::replace(&mut layer.parameters.row_mut(1)[unit], 1.0);
                layer.bias_mut()[unit] /= precision;
                (0..weights.rows()).for_each(|row| weights.row_mut(row)[unit] /= precision);
            }
        }
        stack
    }
}
