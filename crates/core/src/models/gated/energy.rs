//! The gated RBM: `−E = Σ w_ijk x_i y_j h_k`, and each layer's own potential.
//!
//! In that sum x and y are centred on their means in the data. Otherwise a hidden unit could reach y through the mean of x,
//! and would learn pictures in place of changes.
//!
//! The full model is the factored one with a factor for each pair `(i, j)`, so that only the hidden units have weights.

use crate::base::pick;
use crate::dense::{Gradient, product};
use crate::machine::Machine;
use crate::models::{Layout, Projection, SUMS, given_input, layer_draws, layer_means, times, weighted};
use crate::units::{Layer, Units};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::iproduct;

/// The layers of the three groups. Each one's factors are the layer three before it, and the couplings have the same order.
/// The biases of the first two layers are the centres of x and y.
pub const H: usize = 5;
pub const X: usize = 6;
pub const Y: usize = 7;

/// One row in so many has a scout, which makes so many sweeps.
const ROWS_PER_SCOUT: usize = 4;
const SCOUT_SWEEPS: u64 = 3;

pub(crate) fn gated_layout(visible: &[(Units, usize)], hidden: usize, factors: Option<usize>) -> Option<Layout> {
    let &[x, y] = visible else { return None };
    let suits = |units: Units| matches!(units, Units::Binary | Units::Spin | Units::Gaussian);
    let sums = (SUMS, factors.unwrap_or(x.1.saturating_mul(y.1)));
    let couplings = (H..=if factors.is_some() { Y } else { H }).map(|group| (group, group - 3)).collect();
    (suits(x.0) && suits(y.0))
        .then(|| (vec![(SUMS, x.1), (SUMS, y.1), sums, sums, sums, (Units::Binary, hidden), x, y], couplings))
}

pub struct Gated<'a> {
    isa: Isa,
    graph: &'a Machine,
    weights: Vec<Projection<'a>>,
}

impl<'a> Gated<'a> {
    pub fn new(graph: &'a Machine, isa: Isa) -> Gated<'a> {
        Gated { isa, graph, weights: graph.couplings.iter().map(|each| Projection::new(&each.weights, isa)).collect() }
    }

    /// Random weights, since factors at zero have no gradient, and the base rates.
    pub fn initialise(graph: &mut Machine, base: &[Layer], isa: Isa, key: Key) {
        // Each filter's output starts with a deviation of 0.4, whatever the data's.
        let of_filters = |layer: &Layer| {
            let mut variances = vec![0.0; layer.parameters.stride()];
            layer.units.unit().variance(layer.alone(isa, 1.0), &mut variances);
            0.4 / variances[..layer.size()].iter().sum::<f32>().max(1.0).sqrt()
        };
        let of_hidden =
            if graph.couplings.len() == 1 { 0.001 } else { 5.0 / (graph.layers[H].size().max(25) as f32).sqrt() };
        for ((k, each), spread) in
            (0..).zip(&mut graph.couplings).zip([of_hidden, of_filters(&base[0]), of_filters(&base[1])])
        {
            each.randomise(spread, isa, key.with(k));
        }
        graph.layers[X..].clone_from_slice(base);
        for (centre, layer) in graph.layers.iter_mut().zip(base) {
            centre.bias_mut()[..layer.size()].copy_from_slice(&layer.means(isa)[..layer.size()]);
        }
    }

    /// In the full model, each factor with the unit of `group` that it belongs to.
    fn pairs(&self, group: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let [x, y] = [X, Y].map(|group| 0..self.graph.layers[group].size());
        iproduct!(x, y).map(move |(i, j)| if group == X { i } else { j }).enumerate()
    }

    fn centred(&self, group: usize, values: &Matrix) -> Matrix {
        let mut values = values.clone();
        if let Some(centre) = group.checked_sub(X).map(|layer| self.graph.layers[layer].bias()) {
            let rows = Vec::from_iter(0..values.rows() as u32);
            self.isa.add_to_rows(&Vec::from_iter(centre.iter().map(|mean| -mean)), &rows, &mut values);
        }
        values
    }

    fn project(&self, group: usize, values: &Matrix) -> Matrix {
        let values = &self.centred(group, values);
        if let Some(weights) = self.weights.get(group - H) {
            return weights.project(values);
        }
        let mut factors = Matrix::zeros(values.rows(), self.graph.layers[H - 1].size());
        for row in 0..values.rows() {
            let from = values.row(row);
            let to = factors.row_mut(row);
            self.pairs(group).for_each(|(factor, unit)| to[factor] = from[unit]);
        }
        factors
    }

    /// The input to a group, from the other two's projections.
    fn input(&self, group: usize, one: &Matrix, other: &Matrix) -> Matrix {
        let factors = times(self.isa, one, other);
        if let Some(weights) = self.weights.get(group - H) {
            return weights.gather(&factors);
        }
        let mut input = Matrix::zeros(factors.rows(), self.graph.layers[group].size());
        for row in 0..factors.rows() {
            let from = factors.row(row);
            let to = input.row_mut(row);
            self.pairs(group).for_each(|(factor, unit)| to[unit] += from[factor]);
        }
        input
    }

    /// The means of a group, given the values of the other two in their order.
    pub fn means(&self, group: usize, others: [&Matrix; 2]) -> Matrix {
        let mut projections =
            (H..=Y).filter(|&other| other != group).zip(others).map(|each| self.project(each.0, each.1));
        let [one, other] = [(); 2].map(|()| projections.next().unwrap_or_default());
        layer_means(self.isa, &self.graph.layers[group], &self.input(group, &one, &other))
    }

    /// The RBM on y and h that one row of x leaves.
    pub fn given(&self, x: &Matrix) -> Machine {
        let mut rbm = Machine::rbm(vec![self.graph.layers[Y].clone()], self.graph.layers[H].clone());
        let of_hidden = self.weights[0].weights;
        let of_x = self.project(X, x);
        let each = of_x.select(vec![0; of_hidden.rows()]);
        rbm.couplings[0].weights = self.input(Y, &each, of_hidden).transposed();
        let shifts = product(self.isa, &self.graph.layers[Y - X].parameters, &rbm.couplings[0].weights);
        rbm.layers[1].parameters.add(-1.0, &shifts);
        rbm
    }

    /// The weighted sum of the statistics of some states, each group beside its projection.
    fn statistics(&self, groups: [(&Matrix, &Matrix); 3], coefficients: &[f32]) -> Gradient {
        let mut gradient = Gradient::none(self.graph);
        for (k, (values, _)) in groups.into_iter().enumerate() {
            gradient.tally(self.isa, H + k, &self.graph.layers[H + k], values, coefficients);
            if k < self.weights.len() {
                gradient.values[H + k] = self.centred(H + k, values);
                gradient.deltas[H + k - 3] =
                    weighted(self.isa, groups[(k + 1) % 3].1, groups[(k + 2) % 3].1, coefficients);
            }
        }
        gradient
    }

    /// Each row's ln f(h | x), with y summed out.
    fn log_f_of_hidden(&self, hidden: &Matrix, of_x: &Matrix) -> Vec<f64> {
        let [centre, own, y] = [Y - X, H, Y].map(|layer| &self.graph.layers[layer]);
        let inputs = self.input(Y, of_x, &self.project(H, hidden));
        let mut scratch = vec![0.0; inputs.stride()];
        let of_row = |row: usize| {
            y.units.unit().cumulant(given_input(self.isa, y, inputs.row(row)), &mut scratch)
                + self.isa.dot(hidden.row(row), own.bias())
                - self.isa.dot(inputs.row(row), centre.bias())
        };
        (0..hidden.rows()).map(of_row).collect()
    }

    /// Gives some rows a rival to their hidden state, from a short chain that starts far from the data. The likelier of the two
    /// tends to stay. Contrastive divergence alone never sees the modes that such chains fall into, and lets them take over.
    fn scout(&self, hidden: &mut Matrix, of_x: &Matrix, key: Key, first: usize) {
        let count = hidden.rows().div_ceil(ROWS_PER_SCOUT);
        let of_x = &of_x.select(0..count);
        let draw = |group: usize, input: &Matrix, key: Key| {
            layer_draws(self.isa, &self.graph.layers[group], input, key.with(group as u64), first)
        };
        let coin = |row: usize, unit: usize| {
            let key = key.named("start").with((first + row) as u64);
            f32::from(key.with(unit as u64).uniform() < key.uniform())
        };
        let mut scouts = Matrix::from_fn(count, hidden.columns(), coin);
        for key in (0..SCOUT_SWEEPS).map(|sweep| key.with(sweep)) {
            let y = draw(Y, &self.input(Y, of_x, &self.project(H, &scouts)), key);
            scouts = draw(H, &self.input(H, of_x, &self.project(Y, &y)), key);
        }
        let [own, rivals] = [&hidden.select(0..count), &scouts].map(|states| self.log_f_of_hidden(states, of_x));
        for row in 0..count {
            if pick(&[own[row], rivals[row]], key.named("kept").with((first + row) as u64)) == 1 {
                hidden.row_mut(row).copy_from_slice(scouts.row(row));
            }
        }
    }

    /// Contrastive divergence on a block of pairs. Unless the model is `joint`, x stays as it is.
    pub fn contrast(
        &self,
        [x, y]: [&Matrix; 2],
        coefficients: &[f32],
        joint: bool,
        sweeps: usize,
        key: Key,
        first: usize,
    ) -> [Gradient; 2] {
        let isa = self.isa;
        let layers = &self.graph.layers;
        let mut of_x = self.project(X, x);
        let mut of_y = self.project(Y, y);
        let mut to_hidden = self.input(H, &of_x, &of_y);
        let record = |x: (&Matrix, &Matrix), y: (&Matrix, &Matrix), to_hidden: &Matrix, coefficients: &[f32]| {
            let hidden = layer_means(isa, &layers[H], to_hidden);
            self.statistics([(&hidden, &self.project(H, &hidden)), x, y], coefficients)
        };
        let mut data = record((x, &of_x), (y, &of_y), &to_hidden, coefficients);
        let mut drawn_x = None;
        let mut drawn_y = Matrix::default();
        for (sweep, key) in (0..sweeps).map(|sweep| (sweep, key.with(sweep as u64))) {
            let draw =
                |group: usize, input: &Matrix| layer_draws(isa, &layers[group], input, key.with(group as u64), first);
            let mut hidden = draw(H, &to_hidden);
            if sweep == 0 {
                self.scout(&mut hidden, &of_x, key.named("scouts"), first);
            }
            let of_hidden = self.project(H, &hidden);
            drawn_y = draw(Y, &self.input(Y, &of_x, &of_hidden));
            of_y = self.project(Y, &drawn_y);
            if joint {
                of_x = self.project(X, drawn_x.insert(draw(X, &self.input(X, &of_y, &of_hidden))));
            }
            to_hidden = self.input(H, &of_x, &of_y);
        }
        let negative = Vec::from_iter(coefficients.iter().map(|coefficient| -coefficient));
        let mut model = record((drawn_x.as_ref().unwrap_or(x), &of_x), (&drawn_y, &of_y), &to_hidden, &negative);
        if !joint {
            // Both phases have the same x, so one product serves them.
            data.deltas[X - 3].add(1.0, &std::mem::take(&mut model.deltas[X - 3]));
            [&mut data, &mut model].into_iter().for_each(|phase| phase.layers[X].scale(0.0));
        }
        [data, model]
    }

    /// For each factor, its filters on x and on y. The full model has, for each hidden unit, the pattern in x that it moves
    /// most strongly and what becomes of that.
    pub fn filter_pairs(&self) -> [Matrix; 2] {
        if let [_, x, y] = &self.weights[..] {
            return [x, y].map(|group| group.weights.transposed());
        }
        let all = self.weights[0].weights;
        let [x, y] = [X, Y].map(|group| self.graph.layers[group].size());
        let mut pairs = [Matrix::default(), Matrix::default()];
        for unit in 0..all.rows() {
            let map = Matrix::from_fn(x, y, |i, j| all.row(unit)[i * y + j]);
            let back = map.transposed();
            let mut from = Matrix::from_fn(1, x, |_, i| Key::new(i as u64).normal() as f32);
            for _ in 0..30 {
                from = product(self.isa, &product(self.isa, &from, &map), &back);
                from.scale((self.isa.dot(from.all(), from.all()) as f32).sqrt().max(1e-20).recip());
            }
            pairs[1].append(&product(self.isa, &from, &map));
            pairs[0].append(&from);
        }
        pairs
    }
}
