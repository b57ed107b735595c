//! Values worked out apart from this project, which pin down the conventions and test the oracle as well as the core.

use crate::check::{ROUNDING, assert_near, assert_replicates};
use crate::models::{isa, score, to_rows};
use crate::oracle::{Oracle, Row, gradient};
use harmonium_core::Key;
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::estimate::{Annealer, Method};
use harmonium_core::machine::plain::{Arrays, import, log_z_offset, to_machine_units};
use harmonium_core::machine::{Machine, Path};
use harmonium_core::mcmc::{GibbsPath, Spacing};
use harmonium_core::units::{Layer, Units};
use itertools::{Itertools, iproduct};

type Array = (Vec<usize>, Vec<f32>);

pub const ROW: [f64; 4] = [1.0, 0.0, 1.0, 1.0];
const RBM_LOG_Z: f64 = 4.5324680801;
const RBM_FREE_ENERGY: f64 = 0.3959352784;

fn cell(seed: usize, i: usize, j: usize) -> f32 {
    (((seed + 3 * i + 5 * j + 2 * i * j) % 11) as f32 - 5.0) / 4.0
}

pub fn matrix(seed: usize, rows: usize, columns: usize) -> Array {
    (vec![rows, columns], iproduct!(0..rows, 0..columns).map(|(i, j)| cell(seed, i, j)).collect())
}

pub fn vector(seed: usize, size: usize) -> Array {
    (vec![size], (0..size).map(|i| (((seed + 4 * i) % 7) as f32 - 3.0) / 4.0).collect())
}

pub fn machine(arrays: Vec<(&str, Array)>, visible: Units) -> Machine {
    let arrays: Arrays = arrays.into_iter().map(|(name, array)| (name.into(), array)).collect();
    to_machine_units(import(arrays, Some(visible), None).unwrap(), &[]).unwrap()
}

pub fn two_layers([w, b, a]: [usize; 3], visible: usize, hidden: usize) -> Vec<(&'static str, Array)> {
    vec![
        ("weights", matrix(w, visible, hidden)),
        ("visible_bias", vector(b, visible)),
        ("hidden_bias", vector(a, hidden)),
    ]
}

pub fn rbm() -> Machine {
    machine(two_layers([2, 2, 3], 4, 3), Units::Binary)
}

#[track_caller]
fn assert_likelihood(machine: &Machine, row: &Row, log_z: f64, log_p: f64) {
    let (oracle, offset, rows) = (Oracle::new(machine), log_z_offset(machine, &[]), std::slice::from_ref(row));
    assert_near(oracle.log_z() + offset, log_z, 1e-9, "the oracle's ln Z");
    assert_near(oracle.log_likelihoods(rows)[0], log_p, 1e-9, "the oracle's ln p");
    let found = score(machine, rows, Method::Exact);
    assert_near(found.log_z[&Method::Exact].value + offset, log_z, ROUNDING, "ln Z");
    assert_near(found.scores[0], log_p, ROUNDING, "ln p");
}

#[track_caller]
fn assert_weight_derivative(machine: &Machine, row: &Row, column: usize, expected: f64) {
    let all = gradient(machine, |oracle| oracle.log_f(row) - oracle.log_z());
    assert_near(all.couplings[0].weights.row(0)[column].into(), expected, 1e-6, "the derivative");
}

#[track_caller]
fn assert_pseudo_likelihood(machine: &Machine, expected: f64) {
    assert_near(Oracle::new(machine).log_pseudo_likelihood(&ROW.into()), expected, 1e-9, "the oracle's");
    assert_near(score(machine, &[ROW.into()], Method::Pseudo).scores[0], expected, ROUNDING, "the core's");
}

#[test]
fn fully_visible_machine() {
    let weights = iproduct!(0..4, 0..4).map(|(i, j)| if i == j { 0.0 } else { cell(1, i.min(j), i.max(j)) }).collect();
    let arrays = vec![("visible_weights", (vec![4, 4], weights)), ("visible_bias", vector(1, 4))];
    let machine = machine(arrays, Units::Binary);
    assert_likelihood(&machine, &ROW.into(), 2.8416824823, -5.0916824823);
    assert_weight_derivative(&machine, &ROW.into(), 2, 0.9453920217);
    assert_pseudo_likelihood(&machine, -6.4519243107);
}

#[test]
fn binary_rbm() {
    assert_likelihood(&rbm(), &ROW.into(), RBM_LOG_Z, -4.9284033585);
    assert_near(-Oracle::new(&rbm()).log_f(&ROW.into()), RBM_FREE_ENERGY, 1e-9, "the free energy");
    assert_weight_derivative(&rbm(), &ROW.into(), 1, 0.1423400177);
    assert_pseudo_likelihood(&rbm(), -4.7107163367);
}

#[test]
fn centred_rbm() {
    let (mut machine, visible, hidden) = (rbm(), [0.25, 0.5, 0.75, 0.5], [0.5, 0.25, 0.125]);
    for (i, j) in iproduct!(0..4, 0..3) {
        machine.layers[0].bias_mut()[i] -= cell(2, i, j) * hidden[j];
        machine.layers[1].bias_mut()[j] -= cell(2, i, j) * visible[i];
    }
    assert_likelihood(&machine, &ROW.into(), 5.5122180113, -4.4480226358);
}

#[test]
fn gaussian_rbm() {
    let row = vec![0.5, -1.0, 1.5];
    // With W₀₁ raised, and with σ₀ and the weights of its unit multiplied.
    let changed = |raised: f32, sigma_factor: f32, weight_factor: f32| {
        let mut arrays = two_layers([3, 4, 5], 3, 2);
        arrays[0].1.1[1] += raised;
        arrays[0].1.1[..2].iter_mut().for_each(|weight| *weight *= weight_factor);
        arrays.push(("sigma", (vec![3], vec![0.5 * sigma_factor, 1.0, 2.0])));
        machine(arrays, Units::Gaussian)
    };
    assert_likelihood(&changed(0.0, 1.0, 1.0), &row, 5.6080380949, -3.2042164753);
    let derivative = |along: &dyn Fn(f32) -> Machine| {
        let [below, above] = [-1.0, 1.0].map(|sign| along(sign / 256.0));
        let log_p = |machine: &Machine| Oracle::new(machine).log_likelihoods(std::slice::from_ref(&row))[0];
        128.0 * (log_p(&above) - log_p(&below))
    };
    assert_near(derivative(&|x| changed(x, 1.0, 1.0)), 0.1430088553, 1e-4, "by a weight");
    assert_near(derivative(&|x| changed(0.0, x.exp(), 1.0)), -0.9547022339, 1e-4, "by ln σ");
    let by_log_variance = derivative(&|x| changed(0.0, (x / 2.0).exp(), (-x / 2.0).exp()));
    assert_near(by_log_variance, -0.4814035412, 1e-4, "by ln σ², with σW held");
}

#[test]
fn replicated_softmax() {
    let (machine, row) = (machine(two_layers([4, 6, 0], 4, 3), Units::Counts), vec![2.0, 0.0, 1.0, 1.0]);
    assert_likelihood(&machine, &row, 9.5475558935, -5.4206307721);
    assert_weight_derivative(&machine, &row, 1, -0.6448679917);
    let perplexity = score(&machine, &[row], Method::Exact).perplexity[&Method::Exact];
    assert_near(perplexity.value, 3.8773723430, ROUNDING, "the perplexity");
}

/// Four steps are so few that any slip in the order of weighing and moving shows.
#[test]
fn annealing_in_four_steps_has_its_exact_expectations() {
    const RUNS: usize = 100_000;
    let (machine, mut base) = (rbm(), Layer::neutral(Units::Binary, 4));
    base.bias_mut()[..4].copy_from_slice(&vector(1, 4).1);
    let (fast, exact) = (Engine::new(machine.clone(), isa()), Engine::exact(machine.clone(), isa()));
    let starts = [
        (Path::uniform(&machine), 4.3652618873, -4.8170264737),
        (Path::new(&[base], &machine), 4.2929164620, -4.8120026235),
    ];
    for (path, mean_log_weight, log_p_annealed) in starts {
        let annealer = Annealer {
            path: &GibbsPath::for_ais(&fast, &exact, &path),
            observer: &(),
            spacing: &Spacing::even(1),
            steps: 4,
            key: Key::new(1),
        };
        let relative = |logs: &[f64], to: f64| logs.iter().map(|log| (log - to).exp()).collect_vec();
        let mut chains = Chains::new(&machine, 0, RUNS);
        let forward = annealer.forward(vec![chains.clone()]).unwrap().log_weights;
        assert_replicates(&forward, mean_log_weight, 0.0, "the mean log weight of AIS");
        assert_replicates(&relative(&forward, RBM_LOG_Z), 1.0, 0.0, "the mean weight of AIS over Z");
        chains.load(&fast, &to_rows(&machine, &[ROW.into()]), |_| (0, Key::new(2)));
        let reverse = annealer.reverse(vec![chains]).unwrap().log_weights;
        assert_replicates(&relative(&reverse, log_p_annealed + RBM_FREE_ENERGY), 1.0, 0.0, "the mean weight of RAISE");
    }
}
