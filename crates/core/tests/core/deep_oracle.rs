//! Exact answers for small deep models, in `f64`, from their parameters alone.

use crate::models::Parts;
use crate::models::{Shape, deep, rbm, scaled};
use crate::models::{of_stack, undirected};
use crate::oracle::{Distribution, Oracle, Row, inputs, log_sum, states};
use harmonium_core::machine::Machine;
use harmonium_core::models::{Directed, Stack};
use harmonium_core::units::Units::{Binary, Categorical};
use harmonium_core::units::{Layer, Units};
use harmonium_core::{Matrix, Model};
use itertools::Itertools;

/// The values of some layers' units.
pub type Values = Vec<Vec<f64>>;

/// A directed model whose recognition weights are unlike its generative ones. With `top`, a belief net.
pub fn directed(visible: &[Shape], hidden: &[Shape], top: Option<&[Shape]>) -> Model {
    let chain = deep(visible, hidden);
    of_stack(&chain, Stack::new(scaled(&chain, 0.5), &chain), top.map(|parts| undirected(&rbm(parts, (Binary, 2)))))
}

/// Belief nets and Helmholtz machines over these visible layers.
pub fn directed_models(visible: &[Shape]) -> [Model; 3] {
    let two = [(Binary, 3), (Binary, 2)];
    [
        directed(visible, &two[..1], Some(&two[..1])),
        directed(visible, &two, Some(&[(Binary, 2), (Categorical(3), 1)])),
        directed(visible, &two, None),
    ]
}

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn bias(layer: &Layer) -> impl Iterator<Item = f64> {
    layer.bias()[..layer.size()].iter().map(|&bias| bias.into())
}

/// A layer's bias and its input from the layers before it. Above words, the bias counts for each.
pub fn fields(graph: &Machine, layer: usize, values: &[Vec<f64>]) -> Vec<f64> {
    let feeding = graph.couplings.iter().filter(|coupling| coupling.upper == layer).collect_vec();
    let repeats = if graph.has_counts() && feeding[0].lower == 0 { values[0].iter().sum() } else { 1.0 };
    let all = feeding.iter().map(|coupling| inputs(&coupling.weights, &values[coupling.lower])).collect_vec();
    bias(&graph.layers[layer])
        .enumerate()
        .map(|(j, bias)| repeats * bias + all.iter().map(|input| input[j]).sum::<f64>())
        .collect()
}

fn log_bernoulli(values: &[f64], fields: &[f64]) -> f64 {
    values.iter().zip(fields).map(|(x, field)| sigmoid((2.0 * x - 1.0) * field).ln()).sum()
}

/// A whole row as the values of the visible units.
pub fn unit_values(model: &Model, row: &Row) -> Values {
    let mut values = model.base().layers.iter().map(|layer| vec![0.0; layer.size()]).collect_vec();
    Oracle::new(model.machine()).units(row).into_iter().for_each(|(layer, unit, x)| values[layer][unit] = x);
    values
}

/// The independent visible layers that the generative network makes of these hidden values, from the top down.
pub fn outputs(stack: &Stack, hidden: &[Vec<f64>]) -> Machine {
    let layer = |index: usize| {
        let (mut layer, fields) = (stack.down.layers[index].clone(), fields(&stack.down, index, hidden));
        layer.bias_mut().iter_mut().zip(fields).for_each(|(bias, field)| *bias = field as f32);
        layer
    };
    Machine::independent(stack.outputs().map(layer).collect())
}

/// Every state of the directed layers, from the top down, with its log probability and the visible layers under it.
pub fn priors(model: &Model) -> Vec<(Values, f64, Machine)> {
    let stack = model.stack().unwrap();
    let weigh = |state: Values| {
        let top = model.parameters().undirected().map_or(0.0, |top| {
            let labels = top.machine.visible_layers()[1..].iter().map(|_| f64::NAN);
            Oracle::new(&top.machine).log_likelihoods(&[state[0].iter().copied().chain(labels).collect()])[0]
        });
        let below = (stack.down.visible..stack.depth())
            .map(|layer| log_bernoulli(&state[layer], &fields(&stack.down, layer, &state)));
        (state.clone(), top + below.sum::<f64>(), outputs(stack, &state))
    };
    stack.down.layers[..stack.depth()].iter().map(states).multi_cartesian_product().map(weigh).collect()
}

/// For each state, ln p(row, state).
pub fn joints(model: &Model, row: &Row) -> Vec<(Values, f64)> {
    let join = |(state, prior, visible): (Values, f64, Machine)| {
        (state, prior + Oracle::new(&visible).log_likelihoods(std::slice::from_ref(row))[0])
    };
    priors(model).into_iter().map(join).collect()
}

pub fn log_likelihoods(model: &Model, rows: &[Row]) -> Vec<f64> {
    if model.stack().is_none() {
        return Oracle::new(model.machine()).log_likelihoods(rows);
    }
    let given = |(_, prior, visible): (Values, f64, Machine)| (prior, Oracle::new(&visible).log_likelihoods(rows));
    let states = priors(model).into_iter().map(given).collect_vec();
    (0..rows.len()).map(|row| log_sum(states.iter().map(|(prior, given)| prior + given[row]))).collect()
}

pub fn log_p(model: &Model, row: &Row) -> f64 {
    log_likelihoods(model, std::slice::from_ref(row))[0]
}

/// ln q(state | a whole row), for a state from the top down.
pub fn log_q(model: &Model, row: &Row, state: &Values) -> f64 {
    let up = &model.stack().unwrap().up;
    let values = [unit_values(model, row), state.iter().rev().cloned().collect()].concat();
    (up.visible..values.len()).map(|layer| log_bernoulli(&values[layer], &fields(up, layer, &values))).sum()
}

/// The ways to fill a row's gaps, which are in discrete columns.
pub fn posterior(model: &Model, row: &Row) -> Distribution {
    let rows = Oracle::new(model.machine()).completions(row).into_iter().map(|(row, _)| row).collect_vec();
    Distribution::from_log_weights(rows.iter().cloned().zip(log_likelihoods(model, &rows)).collect())
}

/// A deep machine's mean field beside a whole row, and any label.
pub fn mean_field(model: &Model, row: &Row, label: Option<usize>) -> Values {
    let halves = model.machine().hidden_layers().iter().map(|layer| vec![0.5; layer.size()]).collect();
    mean_field_from(model.machine(), [unit_values(model, row), halves].concat(), 200, label)
}

/// The same after so many sweeps from these values of every layer.
pub fn mean_field_from(machine: &Machine, mut values: Values, sweeps: usize, label: Option<usize>) -> Values {
    let downwards = machine.couplings.iter().map(|coupling| coupling.weights.transposed()).collect_vec();
    for layer in (0..sweeps).flat_map(|_| machine.visible..machine.layers.len()) {
        let mut fields = fields(machine, layer, &values);
        if let Some(weights) = downwards.get(layer) {
            fields.iter_mut().zip(inputs(weights, &values[layer + 1])).for_each(|(field, more)| *field += more);
        }
        values[layer] = match (machine.layers[layer].units, label) {
            (Categorical(_), Some(label)) => (0..fields.len()).map(|class| f64::from(class == label)).collect(),
            (units, _) => means(units, &fields),
        };
    }
    values.split_off(machine.visible)
}

fn means(units: Units, fields: &[f64]) -> Vec<f64> {
    let mean = |&field: &f64| match units {
        Categorical(_) => (field - log_sum(fields.iter().copied())).exp(),
        Units::Gaussian => field,
        _ => sigmoid(field),
    };
    fields.iter().map(mean).collect()
}

/// The variational bound on a whole row's ln p, or with a label on that of both.
pub fn bound(model: &Model, row: &Row, label: Option<usize>) -> f64 {
    if model.stack().is_some() {
        let term =
            |(state, log_p): (Values, f64)| log_q(model, row, &state).exp() * (log_p - log_q(model, row, &state));
        return joints(model, row).into_iter().map(term).sum();
    }
    log_p(model, row) - divergence(model, row, label)
}

/// That of a deep machine's mean field from its posterior.
pub fn divergence(model: &Model, row: &Row, label: Option<usize>) -> f64 {
    let (means, states) = (mean_field(model, row, label), Oracle::new(model.machine()).deep_states(row));
    let q = |state: &Values| {
        let units = model.machine().hidden_layers().iter().zip(state).zip(&means);
        let chances = units.flat_map(|((layer, state), means)| {
            state.iter().zip(means).map(|(&x, &m)| {
                if x == 1.0 {
                    m
                } else if layer.units == Binary {
                    1.0 - m
                } else {
                    1.0
                }
            })
        });
        chances.product::<f64>()
    };
    let total = log_sum(states.iter().map(|state| state.1));
    let possible = states.iter().filter(|(state, _)| q(state) > 0.0);
    possible.map(|(state, log_f)| q(state) * (q(state).ln() - log_f + total)).sum()
}

/// A network's means, up to and including a layer.
pub fn forward(network: &Machine, mut values: Values, last: usize) -> Values {
    (values.len()..=last)
        .for_each(|layer| values.push(means(network.layers[layer].units, &fields(network, layer, &values))));
    values
}

/// The matrices that training may move: of the undirected machine, then of each network.
pub fn parameters(model: &mut Model) -> Vec<&mut Matrix> {
    let is_directed = model.stack().is_some();
    let graphs: Vec<&mut Machine> = match model {
        Model::Classifier(classifier) => vec![&mut classifier.network],
        _ if is_directed => {
            let Directed { stack: Stack { up, down }, top, .. } = model.directed_mut().unwrap();
            top.iter_mut().map(|top| &mut top.machine).chain([&mut up.0, &mut down.0]).collect()
        }
        _ => vec![&mut model.parameters_mut().undirected_mut().unwrap().machine],
    };
    graphs.into_iter().flat_map(Machine::matrices_mut).collect()
}

/// Their cells.
pub fn coordinates(model: &Model) -> Vec<f64> {
    let (mut model, mut all) = (model.clone(), Vec::new());
    for matrix in parameters(&mut model) {
        all.extend(matrix.cells().map(f64::from));
    }
    all
}

/// An objective's derivatives by those cells, by central differences.
pub fn differences(model: &Model, objective: impl Fn(&Model) -> f64) -> Vec<f64> {
    const STEP: f32 = 1.0 / 256.0;
    let shapes = parameters(&mut model.clone()).iter().map(|matrix| (matrix.rows(), matrix.columns())).collect_vec();
    let cells =
        shapes.into_iter().enumerate().flat_map(|(k, (rows, columns))| itertools::iproduct!([k], 0..rows, 0..columns));
    let slope = |(k, i, j): (usize, usize, usize)| {
        let [below, above] = [-STEP, STEP].map(|step| {
            let mut moved = model.clone();
            parameters(&mut moved)[k].row_mut(i)[j] += step;
            objective(&moved)
        });
        (above - below) / f64::from(2.0 * STEP)
    };
    cells.map(slope).collect()
}
