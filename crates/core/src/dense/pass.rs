//! The values of a graph's layers for some rows, and the inputs that they put on each other.

use super::{Observed, Products, add_in_bands, copy_in_bands, from_bands};
use crate::backend::Cpu;
use crate::machine::{BaseRates, Machine};
use crate::units::{Given, State, Units};
use harmonium_kernels::{Isa, Key, Matrix, padded};

/// What a unit's mean or draw costs, in multiplications of a product.
pub(crate) const UNIT_COST: usize = 40;

#[derive(Clone)]
pub struct Pass<'a> {
    pub isa: Isa,
    pub graph: &'a Machine,
    pub(crate) products: &'a dyn Products,
    /// Row `r` draws from random stream `first + r`.
    pub first: usize,
    pub lengths: Vec<f32>,
    /// The values of each layer. A layer's matrix is empty until the pass reaches it.
    pub values: Vec<Matrix>,
    pub inputs: Vec<Matrix>,
}

impl<'a> Pass<'a> {
    /// Starts a pass from the values of the first layers.
    pub fn new(graph: &'a Machine, first: usize, lengths: &[f32], mut values: Vec<Matrix>, isa: Isa) -> Pass<'a> {
        values.resize(graph.layers.len(), Matrix::default());
        Pass {
            isa,
            graph,
            products: &Cpu,
            first,
            lengths: lengths.to_vec(),
            inputs: vec![Matrix::default(); values.len()],
            values,
        }
    }

    /// Starts a pass from rows of data. Missing cells take their means under the base rates.
    pub fn of(graph: &'a Machine, observed: &Observed, base: &BaseRates, isa: Isa) -> Pass<'a> {
        Pass::new(graph, observed.first, &observed.lengths, observed.filled(base, isa), isa)
    }

    /// Copies the pass onto another graph, which has the same first layers.
    pub fn with_graph<'b>(&self, graph: &'b Machine) -> Pass<'b> {
        Pass::new(graph, self.first, &self.lengths, self.values.iter().map(copy_in_bands).collect(), self.isa)
    }

    /// Makes the pass take its matrix products on another back end.
    pub(crate) fn on(self, products: &'a dyn Products) -> Pass<'a> {
        Pass { products, ..self }
    }

    pub fn rows(&self) -> usize {
        self.lengths.len()
    }

    /// The input to a layer from those before it.
    pub fn input_from_below(&self, layer: usize) -> Matrix {
        let mut input = self.products.upwards(self, layer);
        self.graph.add_bias_repeats(layer, &self.lengths, &mut input);
        input
    }

    /// Sets a layer's input from the layers before it, as in a feed-forward network.
    pub fn receive(&mut self, layer: usize) {
        self.inputs[layer] = self.input_from_below(layer);
    }

    /// Adds the input from the layers after this one, as in an undirected machine.
    pub fn receive_from_above(&mut self, layer: usize) {
        for (index, coupling) in self.graph.couplings.iter().enumerate().filter(|each| each.1.lower == layer) {
            let input = self.products.downwards(self, index, &self.values[coupling.upper]);
            add_in_bands(self.isa, &mut self.inputs[layer], &input);
        }
    }

    pub(crate) fn given(&self, layer: usize, row: usize) -> Given<'_> {
        let input = self.inputs[layer].row(row);
        let length = self.lengths[row];
        Given { isa: self.isa, layer: &self.graph.layers[layer], beta: 1.0, input, length }
    }

    /// A matrix of the layer's shape, made by `fill(row, its units, its cells)`.
    pub(super) fn map(&self, layer: usize, fill: impl Fn(usize, Given, &mut [f32]) + Sync) -> Matrix {
        let size = self.graph.layers[layer].size();
        let stride = padded(size);
        from_bands(self.rows(), size, UNIT_COST * stride, |rows, out| {
            rows.zip(out.chunks_mut(stride)).for_each(|(row, out)| fill(row, self.given(layer, row), out));
        })
    }

    pub fn means(&self, layer: usize) -> Matrix {
        self.map(layer, |_, given, out| given.layer.units.unit().mean(given, out))
    }

    pub fn draws(&self, layer: usize, key: Key) -> Matrix {
        self.map(layer, |row, given, out| {
            let mut state = State::zeros(given.layer, 1);
            let key = key.with(layer as u64).with((self.first + row) as u64);
            given.layer.units.unit().sample(given, key, &mut state, 0, out);
            out.fill(0.0);
            state.add_to(self.isa, 0, 1.0, out);
        })
    }

    /// Goes through all the layers of a network, setting each to its means or, with a key, to draws.
    pub fn forward(mut self, key: Option<Key>) -> Pass<'a> {
        for layer in self.graph.visible..self.graph.layers.len() {
            self.receive(layer);
            self.values[layer] = key.map_or_else(|| self.means(layer), |key| self.draws(layer, key));
        }
        self
    }

    /// Adds `sign` times the layer's cumulant Γ, the logarithm of its weight summed over its states, to each row's
    /// total.
    pub fn add_cumulants(&self, layer: usize, sign: f64, totals: &mut [f64]) {
        let unit = self.graph.layers[layer].units.unit();
        let mut scratch = vec![0.0; self.inputs[layer].stride()];
        (0..).zip(totals).for_each(|(row, total)| *total += sign * unit.cumulant(self.given(layer, row), &mut scratch));
    }

    /// Adds `sign` times the dot product of the layer's values and `input` to each row's total.
    pub fn add_overlaps(&self, layer: usize, input: &Matrix, sign: f64, totals: &mut [f64]) {
        let overlap = |row: usize| self.isa.dot(self.values[layer].row(row), input.row(row));
        (0..).zip(totals).for_each(|(row, total)| *total += sign * overlap(row));
    }

    /// Adds `sign` times ln p(`values` | the layer's input) to each row's total. Missing cells are summed out.
    pub fn add_log_p(&self, layer: usize, values: &Matrix, sign: f64, totals: &mut [f64]) {
        let mut scratch = vec![0.0; values.stride()];
        for (row, total) in totals.iter_mut().enumerate() {
            let given = self.given(layer, row);
            let x = values.row(row);
            let own = given.layer;
            let unit = given.layer.units.unit();
            let log_weight =
                |x: &[f32]| self.isa.dot(x, own.bias()) + self.isa.dot(x, given.input) + unit.shape_potential(own, x);
            let mut log_f = log_weight(x);
            if x[0].is_nan() && own.units == Units::Counts {
                continue;
            } else if log_f.is_nan() && own.units != Units::Counts {
                let missing = Vec::from_iter((0..own.columns).filter(|&column| x[column].is_nan()));
                let rest = own.restricted(&missing);
                let units = own.units_of_all(&missing);
                let input = Matrix::from_fn(1, units.len(), |_, unit| given.input[units[unit]]);
                log_f = log_weight(&Vec::from_iter(x.iter().map(|&x| if x.is_nan() { 0.0 } else { x })))
                    + unit
                        .cumulant(Given { layer: &rest, input: input.all(), ..given }, &mut scratch[..input.stride()]);
            }
            *total += sign * (log_f - unit.cumulant(given, &mut scratch));
        }
    }
}
