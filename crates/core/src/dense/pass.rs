//! The values of a graph's layers for some rows, and the inputs that they put on each other.

use super::Observed;
use super::bands::{in_bands, in_shares, threads_for};
use crate::backend::Weights;
use crate::machine::{Coupling, Machine};
use crate::units::layer::Layer;
use crate::units::state::State;
use crate::units::{Given, Units};
use harmonium_kernels::{Isa, Key, Matrix, Strided};

/// What a unit's mean or draw costs, in multiplications of a product.
pub(super) const UNIT_COST: usize = 40;
/// So many weights are worth keeping in the caches of two cores, half in each.
const MANY_WEIGHTS: usize = 50_000;

#[derive(Clone)]
pub struct Pass<'a> {
    pub isa: Isa,
    pub graph: &'a Machine,
    /// Its weights, if they are on a device, which then takes the products.
    pub remote: Option<&'a Weights>,
    /// Row `r` draws from random stream `first + r`.
    pub first: usize,
    pub lengths: Vec<f32>,
    /// For each layer, empty until it is reached.
    pub values: Vec<Matrix>,
    pub inputs: Vec<Matrix>,
}

fn transposed(isa: Isa, matrix: &Matrix) -> Matrix {
    let mut out = Matrix::zeros(matrix.columns(), matrix.rows());
    in_bands(&mut out, UNIT_COST * matrix.rows(), |columns, out| isa.write_columns(matrix, columns.start, out));
    out
}

fn product(isa: Isa, left: &Matrix, right: &Matrix) -> Matrix {
    let mut out = Matrix::zeros(left.rows(), right.columns());
    in_bands(&mut out, right.all().len(), |rows, out| {
        isa.add_product(Strided::rows_from(left, rows.start), right, out)
    });
    out
}

/// `upper × weights'`. The rows are transposed, there and back, unless the weights are fewer; the sums are the same.
fn downwards(isa: Isa, weights: &Matrix, upper: &Matrix) -> Matrix {
    if weights.all().len() < upper.rows() * (weights.rows() + weights.columns()) {
        return product(isa, upper, &transposed(isa, weights));
    }
    transposed(isa, &product(isa, weights, &transposed(isa, upper)))
}

impl<'a> Pass<'a> {
    /// With the values of the first layers.
    pub fn new(graph: &'a Machine, (first, lengths): (usize, &[f32]), mut values: Vec<Matrix>, isa: Isa) -> Pass<'a> {
        values.resize(graph.layers.len(), Matrix::default());
        Pass {
            isa,
            graph,
            remote: None,
            first,
            lengths: lengths.to_vec(),
            inputs: vec![Matrix::default(); values.len()],
            values,
        }
    }

    /// With rows of data in the first layers, and their missing cells at the base rates.
    pub fn of(graph: &'a Machine, observed: &Observed, base: &[Layer], isa: Isa) -> Pass<'a> {
        Pass::new(graph, (observed.first, &observed.lengths), observed.filled(base, isa), isa)
    }

    pub(crate) fn on(self, remote: Option<&'a Weights>) -> Pass<'a> {
        Pass { remote, ..self }
    }

    /// Values of a coupling's upper layer, times its weights transposed.
    pub(super) fn downwards(&self, index: usize, upper: &Matrix) -> Matrix {
        let here = || downwards(self.isa, &self.graph.couplings[index].weights, upper);
        self.remote.map_or_else(here, |weights| weights.multiply(index, upper, true))
    }

    pub fn rows(&self) -> usize {
        self.lengths.len()
    }

    /// Whether a layer's bias counts once for each word.
    pub(super) fn is_above_words(&self, layer: usize) -> bool {
        self.graph.has_counts() && self.graph.couplings.iter().any(|c| c.lower == 0 && c.upper == layer)
    }

    /// The input to a layer from those before it.
    pub fn input_from_below(&self, layer: usize) -> Matrix {
        if let Some(weights) = self.remote {
            let mut input = Matrix::zeros(self.rows(), self.graph.layers[layer].size());
            for (index, coupling) in self.graph.couplings.iter().enumerate().filter(|each| each.1.upper == layer) {
                input.add(1.0, &weights.multiply(index, &self.values[coupling.lower], false));
            }
            return input;
        }
        let couplings = self.graph.couplings.iter().filter(|coupling| coupling.upper == layer);
        let weights: usize = couplings.clone().map(|coupling| coupling.weights.all().len()).sum();
        // The halves do not depend on the threads, and so neither does the sum.
        let (parts, threads) = (if weights >= MANY_WEIGHTS { 2 } else { 1 }, threads_for(self.rows() * weights));
        let mut sums = Vec::from_iter((0..parts).map(|_| Matrix::zeros(self.rows(), self.graph.layers[layer].size())));
        let (size, stride) = (self.rows().div_ceil(threads.div_ceil(parts)).max(1), sums[0].stride());
        let bands = sums.iter_mut().enumerate().flat_map(|(part, sum)| {
            sum.all_mut().chunks_mut(size * stride).enumerate().map(move |(band, out)| (part, band * size, out))
        });
        in_shares(bands.collect(), threads, |(part, first, out)| {
            for Coupling { lower, weights, .. } in couplings.clone() {
                let terms = part * weights.rows() / parts..(part + 1) * weights.rows() / parts;
                self.isa.add_terms(Strided::rows_from(&self.values[*lower], first), weights, terms, out);
            }
        });
        let mut input = sums.remove(0);
        sums.iter().for_each(|sum| input.add(1.0, sum));
        for (row, length) in self.lengths.iter().enumerate().filter(|_| self.is_above_words(layer)) {
            // The units add the bias once themselves.
            let cells = input.row_mut(row).iter_mut().zip(self.graph.layers[layer].bias());
            cells.for_each(|(input, bias)| *input += (length - 1.0) * bias);
        }
        input
    }

    /// Sets a layer's input as a network has it, from the layers before.
    pub fn receive(&mut self, layer: usize) {
        self.inputs[layer] = self.input_from_below(layer);
    }

    /// Adds the input from the layers after it, as a machine has it.
    pub fn receive_from_above(&mut self, layer: usize) {
        for (index, coupling) in self.graph.couplings.iter().enumerate().filter(|each| each.1.lower == layer) {
            let input = self.downwards(index, &self.values[coupling.upper]);
            self.inputs[layer].add(1.0, &input);
        }
    }

    pub(crate) fn given(&self, layer: usize, row: usize) -> Given<'_> {
        let (input, length) = (self.inputs[layer].row(row), self.lengths[row]);
        Given { isa: self.isa, layer: &self.graph.layers[layer], beta: 1.0, input, length }
    }

    /// A matrix of the layer's shape, made by `fill(row, its units, its cells)`.
    pub(super) fn map(&self, layer: usize, fill: impl Fn(usize, Given, &mut [f32]) + Sync) -> Matrix {
        let mut all = Matrix::zeros(self.rows(), self.graph.layers[layer].size());
        let stride = all.stride();
        in_bands(&mut all, UNIT_COST * stride, |rows, out| {
            rows.zip(out.chunks_mut(stride)).for_each(|(row, out)| fill(row, self.given(layer, row), out));
        });
        all
    }

    pub fn means(&self, layer: usize) -> Matrix {
        self.map(layer, |_, given, out| given.layer.units.unit().mean(given, out))
    }

    pub fn draws(&self, layer: usize, key: Key) -> Matrix {
        self.map(layer, |row, given, out| {
            let (mut state, key) =
                (State::zeros(given.layer, 1), key.with(layer as u64).with((self.first + row) as u64));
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

    /// Adds to each row's total `sign` times the logarithm of the layer's weight, summed over its states.
    pub fn add_cumulants(&self, layer: usize, sign: f64, totals: &mut [f64]) {
        let (unit, mut scratch) = (self.graph.layers[layer].units.unit(), vec![0.0; self.inputs[layer].stride()]);
        (0..).zip(totals).for_each(|(row, total)| *total += sign * unit.cumulant(self.given(layer, row), &mut scratch));
    }

    /// The same for the product of a layer's values with some input.
    pub fn add_overlaps(&self, layer: usize, input: &Matrix, sign: f64, totals: &mut [f64]) {
        let overlap = |row: usize| self.isa.dot(self.values[layer].row(row), input.row(row));
        (0..).zip(totals).for_each(|(row, total)| *total += sign * overlap(row));
    }

    /// The same for the log probability of some values, given the layer's input. Missing cells are summed out.
    pub fn add_log_p(&self, layer: usize, values: &Matrix, sign: f64, totals: &mut [f64]) {
        let mut scratch = vec![0.0; values.stride()];
        for (row, total) in totals.iter_mut().enumerate() {
            let (given, x) = (self.given(layer, row), values.row(row));
            let (own, unit) = (given.layer, given.layer.units.unit());
            let log_weight =
                |x: &[f32]| self.isa.dot(x, own.bias()) + self.isa.dot(x, given.input) + unit.shape_potential(own, x);
            let mut log_f = log_weight(x);
            if x[0].is_nan() && own.units == Units::Counts {
                continue;
            } else if log_f.is_nan() && own.units != Units::Counts {
                let missing = Vec::from_iter((0..own.columns).filter(|&column| x[column].is_nan()));
                let (rest, units) = (own.restricted(&missing), own.units_of_all(&missing));
                let input = Matrix::from_fn(1, units.len(), |_, unit| given.input[units[unit]]);
                log_f = log_weight(&Vec::from_iter(x.iter().map(|&x| if x.is_nan() { 0.0 } else { x })))
                    + unit
                        .cumulant(Given { layer: &rest, input: input.all(), ..given }, &mut scratch[..input.stride()]);
            }
            *total += sign * (log_f - unit.cumulant(given, &mut scratch));
        }
    }
}
