//! The covariance RBM and the mcRBM (Ranzato and Hinton, 2010): a gated RBM whose x and y are the same real row v.
//!
//! ```text
//! u = v / sqrt(|v|² / D + ½)      e = d − P'(R'u)² / 2      −E = −|v|² / 2 + b·v + g·e + h·(a + W'v)
//! ```
//!
//! The covariance units g pool squared filters. The mean units h may be absent. Here v is the leading
//! [components](super::Components) of the user's row.

use crate::base::MOST_COLUMNS;
use crate::dense::Gradient;
use crate::machine::Machine;
use crate::models::{Layout, Projection, SUMS, cellwise, given_input, layer_means, times, weighted};
use crate::units::Units;
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::izip;

/// The layers: v, u, the filters' outputs, g and h. The couplings are R, P and W.
const ROW: usize = 0;
const SCALED: usize = 1;
const FILTERS: usize = 2;
pub(crate) const POOLS: usize = 3;
const MEANS: usize = 4;

pub(crate) fn covariance_layout(
    visible: &[(Units, usize)],
    components: usize,
    hidden: usize,
    factors: usize,
    means: usize,
) -> Option<Layout> {
    let &[(Units::Gaussian, columns)] = visible else { return None };
    (columns <= MOST_COLUMNS && (1..=columns).contains(&components)).then_some(())?;
    let mut layers = vec![(SUMS, components), (SUMS, components), (SUMS, factors), (Units::Binary, hidden)];
    let mut couplings = vec![(SCALED, FILTERS), (FILTERS, POOLS)];
    if means > 0 {
        layers.push((Units::Binary, means));
        couplings.push((ROW, MEANS));
    }
    Some((layers, couplings))
}

pub struct Covariance<'a> {
    pub isa: Isa,
    graph: &'a Machine,
    weights: Vec<Projection<'a>>,
}

/// What some rows give rise to.
pub struct FilterOutputs {
    scaled: Matrix,
    /// What each row was divided by.
    divisors: Vec<f32>,
    outputs: Matrix,
    /// Minus half their squares.
    squares: Matrix,
    /// The inputs to g, and to any h.
    inputs: Vec<Matrix>,
}

impl<'a> Covariance<'a> {
    pub fn new(graph: &'a Machine, isa: Isa) -> Covariance<'a> {
        Covariance { isa, graph, weights: graph.couplings.iter().map(|c| Projection::new(&c.weights, isa)).collect() }
    }

    /// The number of components in v.
    pub fn columns(&self) -> usize {
        self.graph.layers[ROW].size()
    }

    /// Random filters, which are shared out evenly among the pools.
    pub fn initialise(graph: &mut Machine, isa: Isa, key: Key) {
        let factors = graph.layers[FILTERS].size();
        let pools = graph.layers[POOLS].size();
        let spread = (graph.layers[ROW].size() as f32).powf(-0.5);
        (0..).zip(&mut graph.couplings).for_each(|(k, each)| each.randomise(0.5 * spread, isa, key.with(k)));
        let fewer = factors.min(pools);
        graph.couplings[1].weights =
            Matrix::from_fn(factors, pools, |factor, pool| f32::from(factor * fewer / factors == pool * fewer / pools));
        for (layer, bias) in graph.layers[POOLS..].iter_mut().zip([2.0, -2.0]) {
            layer.parameters = Matrix::from_fn(1, layer.size(), |_, _| bias);
        }
        // Short filters have next to no gradient on whitened rows, and may never grow.
        Covariance::restrain(graph, 1.0);
    }

    pub fn filter_length(graph: &Machine) -> f32 {
        let filters = &graph.couplings[0].weights;
        (filters.cells().map(|weight| weight * weight).sum::<f32>() / filters.columns() as f32).sqrt()
    }

    /// Gives all filters one length, which follows their own slowly from what it was `before`, and makes each pool a weighted
    /// mean of squares. Otherwise a few filters would grow at the cost of the rest.
    pub fn restrain(graph: &mut Machine, before: f32) {
        let length = 0.95 * before + 0.05 * Covariance::filter_length(graph);
        graph.couplings[1].weights.all_mut().iter_mut().for_each(|weight| *weight = weight.max(0.0));
        rescale_columns(&mut graph.couplings[0].weights, |weight| weight * weight, |sum| length / sum.sqrt());
        rescale_columns(&mut graph.couplings[1].weights, |weight| weight, f32::recip);
    }

    /// Those of the factors, then those of the mean units, each as a row.
    pub fn filters(graph: &Machine) -> Vec<Matrix> {
        graph.couplings.iter().step_by(2).map(|coupling| coupling.weights.transposed()).collect()
    }

    pub fn see(&self, rows: &Matrix) -> FilterOutputs {
        let isa = self.isa;
        let columns = rows.columns() as f32;
        let divisor = |row: usize| (isa.dot(rows.row(row), rows.row(row)) as f32 / columns + 0.5).sqrt();
        let divisors = Vec::from_iter((0..rows.rows()).map(divisor));
        let scaled = cellwise(isa, rows, rows, |row, cell, _| cell * divisors[row].recip());
        let outputs = self.weights[0].project(&scaled);
        let squares = cellwise(isa, &outputs, &outputs, |_, output, _| -0.5 * output * output);
        let inputs = self.weights[1..].iter().zip([&squares, rows]).map(|(weights, of)| weights.project(of)).collect();
        FilterOutputs { scaled, divisors, outputs, squares, inputs }
    }

    /// The means of g, and of any h.
    pub fn hidden(&self, seen: &FilterOutputs) -> Vec<Matrix> {
        self.graph.layers[POOLS..]
            .iter()
            .zip(&seen.inputs)
            .map(|(layer, input)| layer_means(self.isa, layer, input))
            .collect()
    }

    /// Each row's ln f, but for `−|v|² / 2`. The hidden units are summed out unless they are held.
    pub fn gains(&self, rows: &Matrix, seen: &FilterOutputs, held: Option<&[Matrix]>) -> Vec<f64> {
        let isa = self.isa;
        let layers = &self.graph.layers;
        let of_layer = |row: usize, (k, input): (usize, &Matrix)| match held {
            Some(held) => isa.dot(held[k].row(row), input.row(row)),
            None => isa.sum_softplus(given_input(isa, &layers[POOLS + k], input.row(row)).field()),
        };
        let of_hidden = |row: usize| seen.inputs.iter().enumerate().map(|each| of_layer(row, each)).sum::<f64>();
        (0..rows.rows()).map(|row| isa.dot(rows.row(row), layers[ROW].bias()) + of_hidden(row)).collect()
    }

    /// The derivative of those gains by v, with these values of the hidden units.
    pub fn slopes(&self, seen: &FilterOutputs, hidden: &[Matrix]) -> Matrix {
        let isa = self.isa;
        let columns = seen.scaled.columns();
        let bias = self.graph.layers[ROW].bias();
        let pull = self.weights[0].gather(&times(isa, &seen.outputs, &self.weights[1].gather(&hidden[0])));
        let mut slopes =
            hidden.get(1).map_or_else(|| Matrix::zeros(pull.rows(), columns), |h| self.weights[2].gather(h));
        for (row, divisor) in seen.divisors.iter().enumerate() {
            let scaled = seen.scaled.row(row);
            let pull = pull.row(row);
            let share = divisor.recip();
            let along = isa.dot(scaled, pull) as f32 / columns as f32;
            let cells = slopes.row_mut(row);
            isa.vectorise(
                #[inline(always)]
                || izip!(cells, bias, pull, scaled).for_each(|(cell, b, t, u)| *cell += b - (t - u * along) * share),
            );
        }
        slopes
    }

    /// The gradient of Σ coefficient × ln f, with those by R, P, W and the biases of g and v multiplied by their `paces`.
    pub fn statistics(&self, rows: &Matrix, coefficients: &[f32], paces: [f32; 4]) -> Gradient {
        let isa = self.isa;
        let seen = self.see(rows);
        let mut gradient = Gradient::none(self.graph);
        let paced = paces.map(|pace| Vec::from_iter(coefficients.iter().map(|coefficient| pace * coefficient)));
        let hidden = self.hidden(&seen);
        gradient.deltas[FILTERS] = weighted(isa, &seen.outputs, &self.weights[1].gather(&hidden[0]), &paced[0]);
        gradient.deltas[FILTERS].scale(-1.0);
        gradient.tally(isa, ROW, &self.graph.layers[ROW], rows, &paced[3]);
        for (index, means, of_weights, of_bias) in izip!(POOLS.., &hidden, &paced[1..], [&paced[3], &paced[2]]) {
            gradient.tally(isa, index, &self.graph.layers[index], means, of_bias);
            gradient.deltas[index] = cellwise(isa, means, means, |row, mean, _| of_weights[row] * mean);
        }
        gradient.values[..POOLS].clone_from_slice(&[rows.clone(), seen.scaled, seen.squares]);
        gradient
    }
}

/// Takes the terms of the mean units and of the row's bias out of a gradient, and returns them.
pub fn split_off_means(gradient: &mut Gradient, graph: &Machine) -> Gradient {
    let mut own = Gradient::none(graph);
    for layer in [ROW, MEANS] {
        std::mem::swap(&mut own.values[layer], &mut gradient.values[layer]);
        std::mem::swap(&mut own.deltas[layer], &mut gradient.deltas[layer]);
        std::mem::swap(&mut own.layers[layer], &mut gradient.layers[layer]);
    }
    own
}

/// Multiplies each column by `factor` of the sum of its cells' `terms`.
fn rescale_columns(matrix: &mut Matrix, term: impl Fn(f32) -> f32, factor: impl Fn(f32) -> f32) {
    let mut sums = vec![1e-12; matrix.stride()];
    for row in 0..matrix.rows() {
        sums.iter_mut().zip(matrix.row(row)).for_each(|(sum, &cell)| *sum += term(cell));
    }
    sums.iter_mut().for_each(|sum| *sum = factor(*sum));
    (0..matrix.rows()).for_each(|row| matrix.row_mut(row).iter_mut().zip(&sums).for_each(|(cell, by)| *cell *= by));
}
