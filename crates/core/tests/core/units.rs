//! Each unit type on its own: its cumulant, its mean and its draws.

use crate::check::{ROUNDING, assert_all_near, assert_draws, assert_near};
use crate::models::{random_layer, rbm, score, to_rows, typical_rows};
use crate::oracle::Oracle;
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::estimate::Method;
use harmonium_core::machine::{Machine, Path, Side};
use harmonium_core::rows::{Cells, Part, Rows, effective_rows};
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu, Gaussian, Relu, Spin};
use harmonium_core::units::{Layer, State, Units};
use harmonium_core::{Isa, Key, Matrix};
use itertools::{Itertools, iproduct};

fn cumulant(layer: &Layer, isa: Isa) -> f64 {
    Path { start: vec![layer.clone()], target: Vec::new() }.log_z_start(isa, 1.0)
}

#[test]
fn the_mean_is_the_derivative_of_the_cumulant() {
    const STEP: f32 = 1.0 / 32.0;
    let types = [Binary, Spin, Gaussian, Counts, Categorical(3), Relu, Drelu];
    for (isa, units, columns) in iproduct!(Isa::available(), types, [1, 7, 33]) {
        let layer = random_layer((units, columns), Key::new(1));
        let derivative = |unit: usize| {
            let [below, above] = [-STEP, STEP].map(|step| {
                let mut moved = layer.clone();
                moved.bias_mut()[unit] += step;
                cumulant(&moved, isa)
            });
            (above - below) / f64::from(2.0 * STEP)
        };
        let (mut expected, means) = ((0..layer.size()).map(derivative).collect_vec(), layer.means(isa));
        // The padding must stay at zero.
        expected.resize(means.len(), 0.0);
        let what = format!("{columns} {} on {}", units.name(), isa.name());
        assert_all_near(&means.into_iter().map(f64::from).collect_vec(), &expected, 5e-4, what);
    }
}

/// One unit's parameters, and its cumulant, mean and variance by high-precision arithmetic.
const RECTIFIED: [(Units, &[f32], [f64; 3]); 5] = [
    (Relu, &[0.0, 1.0], [0.22579135, 0.79788456, 0.36338023]),
    (Relu, &[2.0, 2.0], [1.4904501, 1.1126356, 0.3746776]),
    (Relu, &[-40.0, 1.0], [-3.6895035, 0.024968847, 0.00062266838]),
    (Relu, &[40.0, 1.0], [800.91894, 40.0, 1.0]),
    (Drelu, &[0.5, -1.0, 1.0, 2.0], [0.28188499, 0.30081187, 0.43590208]),
];

#[test]
fn rectified_units_have_their_known_moments() {
    for (isa, (units, parameters, [expected, mean, variance])) in iproduct!(Isa::available(), RECTIFIED) {
        let layer = Layer { units, columns: 1, parameters: Matrix::from_fn(parameters.len(), 1, |k, _| parameters[k]) };
        let what = format!("{} {parameters:?} on {}", units.name(), isa.name());
        // The vector kernels work in f32 throughout.
        let rounding = if isa.name() == "scalar" { 2e-7 } else { 5e-6 };
        assert_near(cumulant(&layer, isa) / expected, 1.0, rounding, &what);
        assert_near(f64::from(layer.means(isa)[0]) / mean, 1.0, rounding, &what);

        let machine = Machine::rbm(vec![Layer::neutral(Binary, 1)], layer);
        let exact = Oracle::new(&machine).hidden_posteriors(&vec![0.0]).remove(0);
        assert_near(Oracle::new(&machine).log_f(&vec![0.0]) / expected, 1.0, 1e-7, &what);
        assert_near(exact.moments(|x| x[0]).1 / variance, 1.0, 1e-7, &what);

        let mut chains = Chains::new(&machine, 0, 50_000);
        chains.sample(&Engine::new(machine.clone(), isa), machine.level(), Side::Hidden, Key::new(1));
        let State::Reals(draws) = &chains.states()[1] else { panic!("{what} holds no real numbers") };
        assert!(units == Drelu || draws.cells().all(|x| x >= 0.0));
        for power in [1, 2] {
            let standardised = |x: f64| ((x - mean) / variance.sqrt()).powi(power);
            let values = draws.cells().map(|x| standardised(x.into())).collect_vec();
            assert_draws(&values, exact.moments(|x| standardised(x[0])), &what);
        }
    }
}

#[test]
fn inputs_of_a_thousand_give_exact_free_energies() {
    for (isa, hidden) in iproduct!(Isa::available(), [Binary, Relu, Drelu, Categorical(2)]) {
        let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 2)], Layer::neutral(hidden, 1));
        machine.couplings[0].weights.row_mut(0)[0] = 1000.0;
        machine.couplings[0].weights.row_mut(1)[0] = -1000.0;
        let (rows, engine) = ([vec![1.0, 0.0], vec![0.0, 1.0]], Engine::new(machine.clone(), isa));
        let mut chains = Chains::new(&machine, 0, 2);
        chains.load(&engine, &to_rows(&machine, &rows), |row| (row, Key::new(1)));
        let expected = rows.map(|row| Oracle::new(&machine).log_f(&row));
        assert_all_near(&chains.log_f(&engine), &expected, 1e-6, format!("{} on {}", hidden.name(), isa.name()));
    }
}

#[track_caller]
fn assert_same_distribution(machine: &Machine, other: &Machine) {
    let rows = typical_rows(machine, 20);
    let [before, after] = [machine, other].map(|machine| score(machine, &rows, Method::Exact).scores);
    assert_all_near(&after, &before, ROUNDING, "ln p after a change of gauge");
}

#[test]
fn moving_a_sites_mean_weight_into_the_hidden_bias_changes_no_probability() {
    for hidden in [Binary, Drelu] {
        let machine = rbm(&[(Categorical(3), 3)], (hidden, 2));
        let mut gauged = machine.clone();
        for (site, j) in iproduct!(0..3, 0..2) {
            let (units, weights) = (machine.layers[0].units_of(site), &mut gauged.couplings[0].weights);
            let mean = units.clone().map(|i| weights.row(i)[j]).sum::<f32>() / 3.0;
            units.clone().for_each(|i| weights.row_mut(i)[j] -= mean);
            units.for_each(|i| gauged.layers[0].bias_mut()[i] += site as f32);
            gauged.layers[1].bias_mut()[j] += mean;
        }
        assert_same_distribution(&machine, &gauged);
    }
}

#[test]
fn rescaling_a_real_hidden_unit_changes_no_probability() {
    for (hidden, powers) in [(Relu, &[1, 2][..]), (Drelu, &[1, 1, 2, 2])] {
        let machine = rbm(&[(Binary, 5)], (hidden, 2));
        let mut gauged = machine.clone();
        (0..5).for_each(|i| gauged.couplings[0].weights.row_mut(i)[0] *= 3.0);
        powers.iter().enumerate().for_each(|(k, &power)| gauged.layers[1].parameters.row_mut(k)[0] *= 3f32.powi(power));
        assert_same_distribution(&machine, &gauged);
    }
}

#[test]
fn base_rates_are_the_smoothed_weighted_frequencies_of_the_observed_cells() {
    // Two rows of weight 3, two of weight 1 and a gap, many times over.
    const REPEATS: usize = 2000;
    let cases: [(Units, [f32; 5], &[f64]); 3] = [
        (Binary, [1.0, 0.5, 0.0, 1.0, f32::NAN], &[5.5 / 8.0]),
        (Gaussian, [1.0, -0.5, 0.0, 2.0, f32::NAN], &[3.5 / 8.0]),
        (Categorical(4), [0.0, 2.0, 0.0, 1.0, f32::NAN], &[0.5, 0.125, 0.375, 0.0]),
    ];
    for (units, cells, expected) in cases {
        let mut rows = Rows::new(vec![Part { units, columns: 1, cells: Cells::Floats(cells.repeat(REPEATS)) }]);
        rows.weights = Some([3.0, 3.0, 1.0, 1.0, 2.0].repeat(REPEATS));
        assert_near(effective_rows(&rows), REPEATS as f64 * 100.0 / 24.0, 1e-6, "the effective rows");
        let layer = Layer::base_rates(&rows, 0);
        let means = layer.means(Isa::available()[0]).into_iter().take(layer.size()).map(f64::from).collect_vec();
        assert_all_near(&means, expected, 1.0 / REPEATS as f64, units.name());
        assert!(layer.is_usable() && means.iter().all(|&mean| mean > 0.0));
    }
}
