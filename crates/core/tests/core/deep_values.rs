//! Values of deep models that were worked out apart from this project.

use crate::check::*;
use crate::deep_oracle::*;
use crate::known_values::{ROW, machine, matrix, two_layers, vector};
use crate::models::Parts;
use crate::models::of_stack;
use crate::models::run;
use crate::models::*;
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::estimate::{Method, Start, ais};
use harmonium_core::machine::{Machine, Network, Path, plain};
use harmonium_core::mcmc::GibbsPath;
use harmonium_core::models::Stack;
use harmonium_core::units::Units::Binary;
use harmonium_core::{Key, Model};
use itertools::Itertools;

/// Layers of 4, 3, 2 and perhaps 2 units, from the seeds of their weights and biases.
fn chain(weights: &[usize], biases: &[usize]) -> Machine {
    let mut arrays = two_layers([weights[0], biases[0], biases[1]], 4, 3);
    arrays.extend([("weights_2", matrix(weights[1], 3, 2)), ("hidden_bias_2", vector(biases[2], 2))]);
    if let ([.., w], [_, _, _, b]) = (weights, biases) {
        arrays.extend([("weights_3", matrix(*w, 2, 2)), ("hidden_bias_3", vector(*b, 2))]);
    }
    machine(arrays, Binary)
}

fn two() -> Model {
    fitted(&chain(&[2, 5], &[2, 3, 4]))
}

fn three() -> Model {
    fitted(&chain(&[2, 5, 7], &[2, 3, 4, 5]))
}

fn belief_net() -> Model {
    let (lower, top) = (crate::known_values::rbm(), fitted(&machine(two_layers([5, 6, 4], 3, 2), Binary)));
    of_stack(&lower, Stack::tied(&lower), top.parameters().as_machine().cloned())
}

fn helmholtz() -> Model {
    let (generative, up) = (chain(&[2, 5], &[2, 3, 4]), Network(chain(&[8, 10], &[0, 5, 6])));
    of_stack(&generative, Stack { up, ..Stack::tied(&generative) }, None)
}

/// The derivative by one cell of one of the [`parameters`].
fn slope(model: &Model, (matrix, i, j): (usize, usize, usize), objective: impl Fn(&Model) -> f64) -> f64 {
    let mut marked = model.clone();
    parameters(&mut marked)[matrix].row_mut(i)[j] = f32::NAN;
    differences(model, objective)[coordinates(&marked).iter().position(|cell| cell.is_nan()).unwrap()]
}

#[test]
fn likelihoods_bounds_and_derivatives() {
    let row = &ROW.to_vec();
    for (model, log_z, [exact, bounded], cell, derivative) in [
        (two(), Some(6.3897105816), [-5.1976153476, -5.2813179514], (4, 0, 1), -0.3043933655),
        (three(), Some(8.7904197715), [-5.3705434152, -5.4976244838], (5, 0, 1), -0.3204793777),
        (belief_net(), Some(4.2148821704), [-5.0306282933, -5.5139715842], (8, 1, 0), 0.3006365129),
        (helmholtz(), None, [-4.9216900507, -8.2650539982], (9, 1, 0), 0.2048425922),
    ] {
        let mut options = evaluation(&[Method::Exact, Method::Bound], 1, 2);
        options.samples = Some(400);
        let found = try_evaluate(&model, &to_rows(model.machine(), &vec![row.clone(); 50]), &options).unwrap();
        assert_near(found.log_likelihood[&Method::Exact].value, exact, ROUNDING, "the likelihood");
        assert_estimates(found.log_likelihood[&Method::Bound], bounded, "the bound");
        assert_all_near(
            &found.log_z.values().map(|log_z| log_z.value).collect_vec(),
            log_z.as_slice(),
            ROUNDING,
            "ln Z",
        );
        assert_all_near(&[log_p(&model, row), bound(&model, row, None)], &[exact, bounded], 1e-6, "the oracle");
        assert_near(slope(&model, cell, |model| log_p(model, row)), derivative, 1e-4, "the derivative");
    }
    assert_near(slope(&two(), (4, 0, 1), |model| bound(model, row, None)), -0.3831635752, 1e-4, "that of the bound");
    assert_near(slope(&three(), (5, 0, 1), |model| bound(model, row, None)), -0.3586925379, 1e-4, "that of the bound");
    let (posterior, total) = (joints(&helmholtz(), row), log_p(&helmholtz(), row));
    let reweighted =
        |model: &Model| posterior.iter().map(|(state, log_p)| (log_p - total).exp() * log_q(model, row, state)).sum();
    assert_near(slope(&helmholtz(), (3, 0, 1), reweighted), 0.2591734584, 1e-4, "the reweighted step");
}

#[test]
fn mean_fields() {
    let of_two = [0.3440259923, 0.2834004818, 0.0755017724, 0.5910174724, 0.4836768383];
    let of_three = [0.4291575107, 0.2707843811, 0.0969084384, 0.6030607175, 0.7717685506, 0.8539895854, 0.3407129747];
    for (model, expected) in [(two(), &of_two[..]), (three(), &of_three)] {
        let rows = to_rows(model.machine(), &[ROW.into()]);
        let layer = |layer| model.encode(&rows, Some(layer), &Default::default(), run()).unwrap().cells().collect_vec();
        assert_all_near(
            &(1..=model.machine().depth()).flat_map(layer).map(f64::from).collect_vec(),
            expected,
            1e-5,
            "the means",
        );
    }
}

#[test]
fn annealing_in_four_steps_has_its_exact_expectations() {
    for (model, mean_log_weight) in [(two(), 6.3094933547), (three(), 8.5939518407)] {
        let (engine, path) = (&Engine::exact(model.machine().clone(), isa()), &Path::uniform(model.machine()));
        let blocks = vec![Chains::new(model.machine(), 0, 100_000)];
        let log_weights = ais(&GibbsPath::for_ais(engine, engine, path), blocks, 4, Key::new(1), &()).unwrap();
        assert_replicates(&log_weights, mean_log_weight, 0.0, "the mean log weight of AIS");
    }
    for (model, log_p_annealed) in [(two(), -4.9919658439), (three(), -5.1120050694), (belief_net(), -5.0276690685)] {
        let ratio = |seed: u64| {
            let mut options = evaluation(&[Method::Raise], 4, 500);
            (options.start, options.samples, options.seed) = (Some(Start::Uniform), Some(2), seed);
            let found = try_evaluate(&model, &to_rows(model.machine(), &[ROW.into()]), &options).unwrap();
            (found.log_likelihood[&Method::Raise].value - log_p_annealed).exp()
        };
        assert_replicates(&(0..100).map(ratio).collect_vec(), 1.0, 0.0, "the mean weight of RAISE");
    }
}

#[test]
fn plain_weights_of_deep_machines_come_back_the_same() {
    for original in dbms() {
        let again =
            plain::to_machine_units(plain::import(plain::export(&original, &[]), None, None).unwrap(), &[]).unwrap();
        assert_all_near(&coordinates(&fitted(&again)), &coordinates(&fitted(&original)), 1e-5, name(&original));
    }
}
