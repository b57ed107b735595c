//! The gradient of a network's log probabilities, by the delta rule and by back-propagation.

use super::{Pass, UNIT_COST, add_in_bands, in_bands};
use crate::machine::{Coupling, Machine};
use crate::units::Units;
use harmonium_kernels::{Isa, Key, Matrix, Strided, padded};
use itertools::izip;

/// Dropout skips a layer with fewer units than this, which has none to spare.
const NARROW: usize = 50;

/// A coupling's gradient is its lower layer's values, transposed, times its upper layer's deltas.
pub struct Gradient {
    pub values: Vec<Matrix>,
    /// The derivative by each layer's input. It is empty for a layer that has no input.
    pub deltas: Vec<Matrix>,
    /// The derivative by each layer's parameters.
    pub layers: Vec<Matrix>,
    /// Further terms of one coupling: the numbers of some of its rows, and a matrix that holds them side by side.
    pub rows: Option<(usize, Vec<u32>, Matrix)>,
}

/// A coupling's position and shape, which are all that its gradient needs to know of it.
#[derive(Clone, Copy)]
pub struct CouplingShape {
    pub index: usize,
    pub lower: usize,
    pub upper: usize,
    pub columns: usize,
}

impl CouplingShape {
    pub fn of(index: usize, coupling: &Coupling) -> CouplingShape {
        CouplingShape { index, lower: coupling.lower, upper: coupling.upper, columns: coupling.weights.columns() }
    }
}

impl Gradient {
    pub fn none(graph: &Machine) -> Gradient {
        let empty = vec![Matrix::default(); graph.layers.len()];
        let layers = graph.layers.iter().map(|layer| Matrix::zeros(layer.parameters.rows(), layer.size())).collect();
        Gradient { values: empty.clone(), deltas: empty, layers, rows: None }
    }

    /// Adds the gradient of a coupling's rows, from `first` on, to the padded rows of `out`.
    pub fn add_to(&self, isa: Isa, coupling: CouplingShape, first: usize, out: &mut [f32]) {
        let CouplingShape { index, lower, upper, columns } = coupling;
        if self.deltas[upper].rows() > 0 {
            isa.add_product(Strided::columns_of(&self.values[lower], first), &self.deltas[upper], out);
        }
        let Some((_, numbers, terms)) = self.rows.as_ref().filter(|rows| rows.0 == index) else { return };
        let stride = padded(columns);
        let span = terms.columns() / columns;
        for (place, &number) in numbers.iter().enumerate() {
            if let Some(out) =
                (number as usize).checked_sub(first).and_then(|row| out.get_mut(row * stride..(row + 1) * stride))
            {
                let terms = &terms.row(place / span)[place % span * columns..][..columns];
                out.iter_mut().zip(terms).for_each(|(out, term)| *out += term);
            }
        }
    }
}

impl Pass<'_> {
    /// The derivative of Σ coefficient × ln p(target) by a layer's input. Missing cells count nothing.
    pub fn errors(&self, layer: usize, targets: &Matrix, coefficients: &[f32]) -> Matrix {
        self.map(layer, |row, given, out| {
            given.layer.units.unit().mean(given, out);
            let cells = out.iter_mut().zip(targets.row(row));
            cells.for_each(|(out, x)| *out = if x.is_nan() { 0.0 } else { coefficients[row] * (x - *out) });
        })
    }

    fn droppable(&self, layer: usize, share: f32) -> f32 {
        if self.graph.layers[layer].size() < NARROW { 0.0 } else { share }
    }

    /// Sets a share of a layer's values to zero, and raises the others to keep their mean.
    pub fn drop_out(&mut self, layer: usize, share: f32, key: Key) {
        let share = self.droppable(layer, share);
        let isa = self.isa;
        let stride = self.values[layer].stride();
        in_bands(&mut self.values[layer], UNIT_COST * stride, |rows, cells| {
            for (row, cells) in rows.zip(cells.chunks_mut(stride)).filter(|_| share > 0.0) {
                isa.drop_out(share, key.with(layer as u64).with(row as u64), cells);
            }
        });
    }

    /// Back-propagates one step: the derivative by a layer's values, from the deltas of the layers that it feeds.
    pub fn pull(&self, layer: usize, deltas: &[Matrix]) -> Matrix {
        let fed =
            self.graph.couplings.iter().enumerate().filter(|(_, c)| c.lower == layer && deltas[c.upper].rows() > 0);
        let mut pulls = fed.map(|(index, coupling)| self.products.downwards(self, index, &deltas[coupling.upper]));
        let mut pull = pulls.next().unwrap_or_else(|| Matrix::zeros(self.rows(), self.graph.layers[layer].size()));
        pulls.for_each(|other| add_in_bands(self.isa, &mut pull, &other));
        pull
    }

    /// Applies the chain rule to turn a derivative by a layer's means into one by its input. `dropped` is the dropout
    /// rate.
    pub fn through(&self, layer: usize, pull: &Matrix, dropped: f32) -> Matrix {
        let dropped = self.droppable(layer, dropped);
        let scale = 1.0 / (1.0 - dropped);
        let all_kept = dropped == 0.0;
        self.map(layer, |row, given, out| {
            given.layer.units.unit().variance(given, out);
            for (out, pull, &value) in izip!(out, pull.row(row), self.values[layer].row(row)) {
                *out *= pull * scale * f32::from(all_kept | (value != 0.0));
            }
        })
    }

    /// Adds to the deltas of each inner layer what it contributes to later ones.
    pub fn propagate(&self, deltas: &mut [Matrix], dropped: f32) {
        let feeds = |layer: &usize| self.graph.couplings.iter().any(|coupling| coupling.lower == *layer);
        for layer in (self.graph.visible..self.graph.layers.len()).rev().filter(feeds) {
            let back = self.through(layer, &self.pull(layer, deltas), dropped);
            match deltas[layer].rows() {
                0 => deltas[layer] = back,
                _ => add_in_bands(self.isa, &mut deltas[layer], &back),
            }
        }
    }

    pub fn no_deltas(&self) -> Vec<Matrix> {
        vec![Matrix::default(); self.values.len()]
    }

    pub fn gradient(self, deltas: Vec<Matrix>) -> Gradient {
        let of_layer = |(index, deltas): (usize, &Matrix)| {
            let layer = &self.graph.layers[index];
            let mut gradient = Matrix::zeros(layer.parameters.rows(), layer.size());
            for row in 0..deltas.rows() {
                let repeats = self.graph.bias_repeats(index, self.lengths[row]);
                gradient.row_mut(0).iter_mut().zip(deltas.row(row)).for_each(|(sum, delta)| *sum += repeats * delta);
            }
            gradient
        };
        Gradient { layers: deltas.iter().enumerate().map(of_layer).collect(), values: self.values, deltas, rows: None }
    }

    /// The delta rule: the gradient of Σ coefficient × ln p(each layer's own values | the layers before it).
    pub fn local_gradient(self, coefficients: &[f32]) -> Gradient {
        let mut deltas = self.no_deltas();
        let mut precisions = Vec::new();
        for (index, layer) in self.graph.layers.iter().enumerate().skip(self.graph.visible) {
            deltas[index] = self.errors(index, &self.values[index], coefficients);
            if layer.units == Units::Gaussian {
                let means = self.means(index);
                let mut sums = vec![0.0; layer.size()];
                for (row, coefficient) in coefficients.iter().enumerate() {
                    let cells = izip!(&mut sums, self.values[index].row(row), means.row(row), layer.parameters.row(1));
                    for (sum, x, mean, precision) in cells.filter(|cell| !cell.1.is_nan()) {
                        *sum += 0.5 * coefficient * (mean * mean + 1.0 / precision - x * x);
                    }
                }
                precisions.push((index, sums));
            }
        }
        let mut gradient = self.gradient(deltas);
        precisions
            .iter()
            .for_each(|(index, sums)| gradient.layers[*index].row_mut(1)[..sums.len()].copy_from_slice(sums));
        gradient
    }
}
