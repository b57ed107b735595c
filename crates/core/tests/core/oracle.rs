//! Exact answers for small machines, in `f64` and from the energy alone. Of the core it uses only the parameters.
//!
//! Discrete units are enumerated and real ones integrated numerically, so every distribution is a finite list.

use harmonium_core::machine::Machine;
use harmonium_core::units::{Layer, Units};
use harmonium_core::{Key, Matrix};
use itertools::{Itertools, iproduct};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The cells of all visible layers, side by side. NaN is a gap.
pub type Row = Vec<f64>;

/// Rows with their probabilities.
pub struct Distribution(pub Vec<(Row, f64)>);

impl Distribution {
    pub fn from_log_weights(rows: Vec<(Row, f64)>) -> Distribution {
        let total = log_sum(rows.iter().map(|row| row.1));
        Distribution(rows.into_iter().map(|(row, log_weight)| (row, (log_weight - total).exp())).collect())
    }

    /// The mean and the variance of a function of the row.
    pub fn moments(&self, of: impl Fn(&Row) -> f64) -> (f64, f64) {
        let values = self.0.iter().map(|(row, p)| (of(row), p)).collect_vec();
        let mean: f64 = values.iter().map(|(x, p)| *p * x).sum();
        (mean, values.iter().map(|(x, p)| *p * (x - mean).powi(2)).sum())
    }

    pub fn draw(&self, count: usize, key: Key) -> Vec<Row> {
        let mut sums = self.0.iter().map(|row| row.1).collect_vec();
        (1..sums.len()).for_each(|k| sums[k] += sums[k - 1]);
        let place = |uniform: f64| sums.partition_point(|&sum| sum < uniform * sums[sums.len() - 1]);
        (0..count).map(|k| self.0[place(key.with(k as u64).uniform())].0.clone()).collect()
    }
}

pub fn log_sum(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = values.clone().fold(f64::NEG_INFINITY, f64::max);
    peak + values.map(|x| (x - peak).exp()).sum::<f64>().ln()
}

/// The nodes and log weights of a Gauss-Legendre rule on [0, 1], by Newton's method.
static LEGENDRE: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    const ORDER: f64 = 40.0;
    let value_and_slope = |x: f64| {
        let next = |(last, now): (f64, f64), k: f64| (now, ((2.0 * k - 1.0) * x * now - (k - 1.0) * last) / k);
        let (last, now) = (2..=ORDER as u32).map(f64::from).fold((1.0, x), next);
        (now, ORDER * (x * now - last) / (x * x - 1.0))
    };
    let node = |k: u32| {
        let guess = (std::f64::consts::PI * (f64::from(k) + 0.75) / (ORDER + 0.5)).cos();
        let x = (0..8).fold(guess, |x, _| x - value_and_slope(x).0 / value_and_slope(x).1);
        ((1.0 + x) / 2.0, -((1.0 - x * x) * value_and_slope(x).1.powi(2)).ln())
    };
    (0..ORDER as u32).map(node).collect()
});

/// Nodes and log weights on x ≥ 0 that cover all of `exp(t x − γ x² / 2)`.
fn half_line(t: f64, gamma: f64) -> impl Iterator<Item = (f64, f64)> {
    let peak = (t / gamma).max(0.0);
    let reach = (8.0 / gamma.sqrt()).min(if t < 0.0 { -32.0 / t } else { f64::INFINITY });
    let (low, high) = ((peak - reach).max(0.0), peak + reach);
    LEGENDRE.iter().map(move |(x, log_weight)| (low + x * (high - low), log_weight + (high - low).ln()))
}

fn parameter(layer: &Layer, k: usize, unit: usize) -> f64 {
    layer.parameters.row(k)[unit].into()
}

/// Minus one unit's own energy.
fn potential(layer: &Layer, unit: usize, x: f64) -> f64 {
    let at = |k: usize| parameter(layer, k, unit);
    match layer.units {
        Units::Gaussian | Units::Relu => at(0) * x - at(1) * x * x / 2.0,
        Units::Drelu => at(0) * x + at(1) * x.abs() - at(if x >= 0.0 { 2 } else { 3 }) * x * x / 2.0,
        _ => at(0) * x,
    }
}

/// The unit that a cell sets, and its value.
fn unit_of(layer: &Layer, column: usize, cell: f64) -> (usize, f64) {
    match layer.units {
        Units::Categorical(_) => (cell as usize * layer.columns + column, 1.0),
        _ => (column, cell),
    }
}

/// The cells that a column can hold, each with the logarithm of the measure that it stands for.
fn cells(layer: &Layer, column: usize, input: f64) -> Vec<(f64, f64)> {
    let at = |k: usize| parameter(layer, k, column);
    match layer.units {
        // The trapezoid rule, which converges exponentially on sums of Gaussians.
        Units::Gaussian => {
            let step = 0.5 / at(1).sqrt();
            (-26..=26).map(|k| ((at(0) + input) / at(1) + f64::from(k) * step, step.ln())).collect()
        }
        Units::Relu => half_line(at(0) + input, at(1)).collect(),
        Units::Drelu => {
            let negative = half_line(at(1) - at(0) - input, at(3)).map(|(x, log_weight)| (-x, log_weight));
            half_line(at(1) + at(0) + input, at(2)).chain(negative).collect()
        }
        Units::Categorical(colours) => (0..colours).map(|colour| (colour.into(), 0.0)).collect(),
        Units::Binary | Units::Spin => vec![(0.0, 0.0), (1.0, 0.0)],
        Units::Counts => unreachable!("counts are enumerated as whole documents"),
    }
}

/// Every document of a length, with the logarithm of the number of word sequences that give it.
fn documents(words: usize, length: usize) -> Vec<(Row, f64)> {
    let mut ways = BTreeMap::<Vec<u32>, f64>::new();
    for sequence in (0..length).map(|_| 0..words).multi_cartesian_product() {
        let mut counts = vec![0; words];
        sequence.into_iter().for_each(|word| counts[word] += 1);
        *ways.entry(counts).or_default() += 1.0;
    }
    ways.into_iter().map(|(counts, ways)| (counts.into_iter().map(f64::from).collect(), ways.ln())).collect()
}

/// The values of every unit, in each state of a binary layer or a single categorical unit.
pub fn states(layer: &Layer) -> Vec<Vec<f64>> {
    let all = (0..layer.size()).map(|_| [0.0, 1.0]).multi_cartesian_product();
    all.filter(|state| layer.units.per_column() == 1 || state.iter().sum::<f64>() == 1.0).collect()
}

/// `values' weights`.
pub fn inputs(weights: &Matrix, values: &[f64]) -> Vec<f64> {
    (0..weights.columns())
        .map(|j| (0..weights.rows()).map(|i| values[i] * f64::from(weights.row(i)[j])).sum())
        .collect()
}

/// Each visible column's layer and its place there.
pub fn columns(machine: &Machine) -> impl Iterator<Item = (usize, usize)> + '_ {
    (0..machine.visible).flat_map(|index| (0..machine.layers[index].columns).map(move |column| (index, column)))
}

#[derive(Clone)]
pub struct Oracle<'a> {
    pub machine: &'a Machine,
    /// The words in a document that is wholly unknown.
    pub length: usize,
    /// Hidden columns that are held at a cell.
    pub held: Vec<(usize, f64)>,
}

/// The usual number of words in a document.
pub const LENGTH: usize = 4;

impl<'a> Oracle<'a> {
    pub fn new(machine: &'a Machine) -> Oracle<'a> {
        Oracle { machine, length: LENGTH, held: Vec::new() }
    }

    /// The layer, unit and value that each cell of a row sets.
    pub fn units(&self, row: &Row) -> Vec<(usize, usize, f64)> {
        let set = |((index, column), &cell): ((usize, usize), &f64)| {
            let (unit, x) = unit_of(&self.machine.layers[index], column, cell);
            (index, unit, x)
        };
        columns(self.machine).zip(row).map(set).filter(|unit| unit.2 != 0.0).collect()
    }

    /// For each hidden column, its cells with their log weights beside a whole row.
    pub fn hidden_weights(&self, row: &Row) -> Vec<Vec<(f64, f64)>> {
        let (Some(hidden), visible) = (self.machine.hidden(), self.units(row)) else { return Vec::new() };
        let repeats = if self.machine.has_counts() { row.iter().sum::<f64>() - 1.0 } else { 0.0 };
        let weight = |index: usize, i: usize, j: usize| f64::from(self.machine.couplings[index].weights.row(i)[j]);
        let input = |j: usize| {
            repeats * parameter(hidden, 0, j) + visible.iter().map(|&(l, i, x)| x * weight(l, i, j)).sum::<f64>()
        };
        let inputs = (0..hidden.size()).map(input).collect_vec();
        let of_column = |column: usize| {
            let held = self.held.iter().find(|held| held.0 == column).map(|held| vec![(held.1, 0.0)]);
            let weigh = |(cell, log_measure): (f64, f64)| {
                let (unit, x) = unit_of(hidden, column, cell);
                (cell, log_measure + potential(hidden, unit, x) + inputs[unit] * x)
            };
            held.unwrap_or_else(|| cells(hidden, column, inputs[column])).into_iter().map(weigh).collect()
        };
        (0..hidden.columns).map(of_column).collect()
    }

    /// Each hidden column's distribution given a whole row, as rows of one cell.
    pub fn hidden_posteriors(&self, row: &Row) -> Vec<Distribution> {
        let as_rows = |cells: Vec<(f64, f64)>| cells.into_iter().map(|(cell, weight)| (vec![cell], weight)).collect();
        self.hidden_weights(row).into_iter().map(as_rows).map(Distribution::from_log_weights).collect()
    }

    /// Every state of a chain of discrete hidden layers, with its log weight beside a whole row.
    pub fn deep_states(&self, row: &Row) -> Vec<(Vec<Vec<f64>>, f64)> {
        let (machine, first) = (self.machine, self.hidden_weights(row));
        let weigh = |state: Vec<Vec<f64>>| {
            let of_cell =
                |(cells, x): (&Vec<(f64, f64)>, &f64)| cells.iter().find(|cell| cell.0 == *x).map(|cell| cell.1);
            let mut log_f: f64 = first.iter().zip(&state[0]).map(of_cell).sum::<Option<f64>>()?;
            for (level, layer) in machine.hidden_layers().iter().enumerate().skip(1) {
                let input = inputs(&machine.couplings[machine.visible + level - 1].weights, &state[level - 1]);
                log_f += (0..layer.size()).map(|j| state[level][j] * (parameter(layer, 0, j) + input[j])).sum::<f64>();
            }
            Some((state, log_f))
        };
        machine.hidden_layers().iter().map(states).multi_cartesian_product().filter_map(weigh).collect()
    }

    fn log_f_of_whole(&self, row: &Row) -> f64 {
        let units = self.units(row);
        let mut log_f: f64 = units.iter().map(|&(l, unit, x)| potential(&self.machine.layers[l], unit, x)).sum();
        if self.machine.is_lateral() {
            let pairs = iproduct!(&units, &units).filter(|(a, b)| a.1 < b.1);
            log_f += pairs.map(|(a, b)| f64::from(self.machine.couplings[0].weights.row(a.1)[b.1])).sum::<f64>();
        }
        if self.machine.is_deep() {
            return log_f + log_sum(self.deep_states(row).into_iter().map(|state| state.1));
        }
        log_f + self.hidden_weights(row).iter().map(|cells| log_sum(cells.iter().map(|cell| cell.1))).sum::<f64>()
    }

    /// Every way to fill a row's gaps, with its log weight.
    pub fn completions(&self, row: &Row) -> Vec<(Row, f64)> {
        let choices = |((index, column), &cell): ((usize, usize), &f64)| match cell.is_nan() {
            true => cells(&self.machine.layers[index], column, 0.0),
            false => vec![(cell, 0.0)],
        };
        let join = |cells: Vec<(f64, f64)>| (cells.iter().map(|c| c.0).collect(), cells.iter().map(|c| c.1).sum());
        let mut rows: Vec<(Row, f64)> = match self.machine.has_counts() && row[0].is_nan() {
            true => documents(row.len(), self.length),
            false => columns(self.machine).zip(row).map(choices).multi_cartesian_product().map(join).collect(),
        };
        rows.iter_mut().for_each(|(row, log_weight)| *log_weight += self.log_f_of_whole(row));
        rows
    }

    /// ln f, with the gaps summed out.
    pub fn log_f(&self, row: &Row) -> f64 {
        log_sum(self.completions(row).iter().map(|row| row.1))
    }

    pub fn posterior(&self, row: &Row) -> Distribution {
        Distribution::from_log_weights(self.completions(row))
    }

    /// A row that is all gaps.
    pub fn blank(&self) -> Row {
        columns(self.machine).map(|_| f64::NAN).collect()
    }

    pub fn distribution(&self) -> Distribution {
        self.posterior(&self.blank())
    }

    pub fn log_z(&self) -> f64 {
        self.log_f(&self.blank())
    }

    pub fn log_likelihoods(&self, rows: &[Row]) -> Vec<f64> {
        let mut log_z = BTreeMap::new();
        let of_row = |row: &Row| {
            let length = if self.machine.has_counts() { row.iter().sum::<f64>() as usize } else { 1 };
            self.log_f(row) - *log_z.entry(length).or_insert_with(|| Oracle { length, ..self.clone() }.log_z())
        };
        rows.iter().map(of_row).collect()
    }

    /// Σ ln p(column | the rest).
    pub fn log_pseudo_likelihood(&self, row: &Row) -> f64 {
        let without = |column: usize| [&row[..column], &[f64::NAN], &row[column + 1..]].concat();
        (0..row.len()).map(|column| self.log_f(row) - self.log_f(&without(column))).sum()
    }
}

/// A machine's parameters: those of the layers, then those of the couplings.
pub fn matrices(machine: &mut Machine) -> Vec<&mut Matrix> {
    let layers = machine.layers.iter_mut().map(|layer| &mut layer.parameters);
    layers.chain(machine.couplings.iter_mut().map(|coupling| &mut coupling.weights)).collect()
}

/// The derivatives of an objective by central differences, each in the place of its parameter.
pub fn gradient(machine: &Machine, objective: impl Fn(&Oracle) -> f64) -> Machine {
    const STEP: f32 = 1.0 / 1024.0;
    let mut gradient = machine.clone();
    for (index, matrix) in matrices(&mut gradient).into_iter().enumerate() {
        let symmetric = machine.is_lateral() && index == 1;
        *matrix = Matrix::from_fn(matrix.rows(), matrix.columns(), |i, j| {
            let [low, high] = [-STEP, STEP].map(|step| matrix.row(i)[j] + step);
            let [below, above] = [low, high].map(|value| {
                let mut moved = machine.clone();
                let cells = matrices(&mut moved).swap_remove(index);
                cells.row_mut(i)[j] = value;
                if symmetric {
                    cells.row_mut(j)[i] = value;
                }
                objective(&Oracle::new(&moved))
            });
            ((above - below) / (f64::from(high) - f64::from(low))) as f32
        });
    }
    gradient
}
