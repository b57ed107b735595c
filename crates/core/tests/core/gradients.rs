//! The trainer's update against the oracle's gradient.
//!
//! The model is put back after each update while the chains go on, so the updates are replicates at fixed parameters.

use crate::check::{assert_near, assert_replicates, mean};
use crate::models::Parts;
use crate::models::*;
use crate::oracle::{LENGTH, Oracle, Row, gradient, matrices};
use harmonium_core::base::Archive;
use harmonium_core::learn::{Objective, Optimizer, Sampler};
use harmonium_core::machine::{Basis, Machine, Site, Sites};
use harmonium_core::models::TrainOptions;
use harmonium_core::rows::Rows;
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Layer;
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu, Gaussian, Relu};
use harmonium_core::{Key, Matrix, Model};
use itertools::{Itertools, iproduct, izip};

const RATE: f64 = 0.125;
pub const ROWS: usize = 12;
/// Updates that let the gaps' chains forget their start, and then those that are measured.
const WARM_UP: usize = 10;
const REPLICATES: usize = 100;
/// Weights and responses are rounded to one part in 8,000 of the largest.
const SLACK: f64 = 5e-4;

pub fn options(machine: &Machine, change: impl FnOnce(&mut TrainOptions)) -> TrainOptions {
    let mut o = training(machine);
    (o.batch, o.chains, o.sweeps, o.epochs) = (Some(ROWS), Some(60), Some(8), Some(1000));
    (o.learning_rate, o.no_centring) = (Some(RATE), true);
    change(&mut o);
    o
}

/// Rows unlike the model's own, so that the gradient is large.
pub fn unusual_rows(machine: &Machine) -> Vec<Row> {
    Oracle::new(fitted(machine).base()).distribution().draw(ROWS, Key::new(1))
}

/// The parameters as training moves them: precisions by their logarithms.
fn coordinates(machine: &Machine) -> Machine {
    let mut machine = machine.clone();
    for layer in &mut machine.layers {
        for k in if layer.units == Drelu { 2 } else { 1 }..layer.parameters.rows() {
            layer.parameters.row_mut(k).iter_mut().for_each(|gamma| *gamma = gamma.ln());
        }
    }
    machine
}

pub fn values(mut machine: Machine) -> Vec<f64> {
    matrices(&mut machine).iter().flat_map(|matrix| matrix.cells()).map(f64::from).collect()
}

/// Successive updates from the same parameters, each divided by the learning rate.
fn updates(machine: &Machine, rows: &Rows, options: &TrainOptions, count: usize) -> Vec<Vec<f64>> {
    let mut trainer = trainer(rows, Some(machine), options);
    let before = values(coordinates(machine));
    let update = |_| {
        trainer.step().unwrap();
        let after = values(coordinates(trainer.model().machine()));
        let mut archive = Archive::default();
        Model::of_machine(machine.clone(), trainer.model().base()).store(&mut archive);
        trainer.store(&mut archive);
        trainer.restore(trainer.record(), &archive).unwrap();
        izip!(after, &before).map(|(after, before)| (after - before) / RATE).collect()
    };
    (0..count).map(update).collect()
}

/// The gradient of the rows' weighted mean log-likelihood, which for documents is per word.
pub fn likelihood_gradient(machine: &Machine, rows: &Rows) -> Machine {
    let (cells, weights) = (from_rows(rows), (0..rows.len()).map(|row| f64::from(rows.weight(row))).collect_vec());
    let total = weights.iter().sum::<f64>() * if machine.has_counts() { LENGTH as f64 } else { 1.0 };
    gradient(machine, |oracle| izip!(oracle.log_likelihoods(&cells), &weights).map(|(x, w)| x * w / total).sum())
}

/// Adds the pull of one more sighting of each word, at the base rates. It is on the centred biases, so it moves no weight.
fn with_word_prior(mut gradient: Machine, rows: &Rows) -> Machine {
    if gradient.has_counts() {
        let weighted =
            |cell: &dyn Fn(usize) -> f32| (0..rows.len()).map(|row| rows.weight(row) * cell(row)).sum::<f32>();
        let corpus = rows.len() as f32 * weighted(&|row| rows.length(row)) / weighted(&|_| 1.0);
        let words = gradient.layers[0].size();
        let rates = Layer::base_rates(rows, 0).means(isa());
        for (g, rate) in izip!(&mut gradient.layers[0].bias_mut()[..words], rates) {
            *g += (1.0 - words as f32 * rate) / corpus;
        }
    }
    gradient
}

/// Half the gradient for the weights, each of which enters two conditionals.
fn pseudo_gradient(machine: &Machine, rows: &[Row]) -> Machine {
    let mut all =
        gradient(machine, |oracle| mean(&rows.iter().map(|row| oracle.log_pseudo_likelihood(row)).collect_vec()));
    all.couplings[0].weights.all_mut().iter_mut().for_each(|value| *value /= 2.0);
    all
}

/// From the gradient by the parameters to the step in [`coordinates`]. A real hidden unit's scale is held: the γ of a
/// ReLU or a Gaussian, and the product of a dReLU's two.
fn in_coordinates(machine: &Machine, mut gradient: Machine) -> Machine {
    for (index, layer, step) in izip!(0.., &machine.layers, &mut gradient.layers) {
        let by_log = |k: usize, unit: usize| layer.parameters.row(k)[unit] * step.parameters.row(k)[unit];
        step.parameters = Matrix::from_fn(layer.parameters.rows(), layer.size(), |k, unit| match (layer.units, k) {
            (Gaussian, 1) if index < machine.visible => by_log(1, unit),
            (Gaussian | Relu, 1) => 0.0,
            (Drelu, 2 | 3) => by_log(k, unit) - by_log(5 - k, unit),
            _ => step.parameters.row(k)[unit],
        });
    }
    gradient
}

#[track_caller]
pub fn assert_steps_along(machine: &Machine, rows: &Rows, options: &TrainOptions, gradient: Machine) {
    let found = updates(machine, rows, options, WARM_UP + REPLICATES);
    for (k, expected) in values(in_coordinates(machine, with_word_prior(gradient, rows))).into_iter().enumerate() {
        let replicates = found[WARM_UP..].iter().map(|update| update[k]).collect_vec();
        assert_replicates(&replicates, expected, SLACK, format_args!("{}, parameter {k}", name(machine)));
    }
}

/// Replaces each weight's gradient by a function of its coupling, its two units and itself.
fn change_weights(gradient: &mut Machine, change: impl Fn(usize, usize, usize, f32) -> f32) {
    for (index, coupling) in gradient.couplings.iter_mut().enumerate() {
        let old = &coupling.weights;
        coupling.weights = Matrix::from_fn(old.rows(), old.columns(), |i, j| change(index, i, j, old.row(i)[j]));
    }
}

/// Each hidden unit's mean over the rows.
fn hidden_means(machine: &Machine, rows: &Rows) -> Vec<f32> {
    let posteriors = from_rows(rows).iter().map(|row| Oracle::new(machine).hidden_posteriors(row)).collect_vec();
    let of_unit = |j: usize| mean(&posteriors.iter().map(|row| row[j].moments(|h| h[0]).0).collect_vec()) as f32;
    (0..posteriors[0].len()).map(of_unit).collect()
}

/// The step in the plain parameters that a gradient step in the centred ones comes to. `penalise` acts between the two.
fn centred(machine: &Machine, rows: &Rows, plain: Machine, penalise: impl FnOnce(&mut Machine)) -> Machine {
    let visible = (0..machine.visible).map(|part| Layer::base_rates(rows, part).means(isa()));
    let offsets = visible.chain([hidden_means(machine, rows)]).collect_vec();
    let (mut step, upper, lateral) = (plain.clone(), machine.couplings[0].upper, machine.is_lateral());
    let sites = machine.layers[0].columns;
    change_weights(&mut step, |lower, i, j, g| match lateral && i % sites == j % sites {
        true => 0.0,
        false => {
            g - offsets[lower][i] * plain.layers[upper].bias()[j] - plain.layers[lower].bias()[i] * offsets[upper][j]
        }
    });
    penalise(&mut step);
    for (lower, coupling) in step.couplings.iter().enumerate() {
        for (i, j) in iproduct!(0..coupling.weights.rows(), 0..coupling.weights.columns()) {
            step.layers[lower].bias_mut()[i] -= coupling.weights.row(i)[j] * offsets[upper][j];
            if !lateral {
                step.layers[upper].bias_mut()[j] -= coupling.weights.row(i)[j] * offsets[lower][i];
            }
        }
    }
    step
}

fn sampled_machines() -> Vec<Machine> {
    [rbms(), fully_visibles()].concat()
}

#[test]
fn persistent_chains_give_the_gradient_of_weighted_rows_with_gaps() {
    for machine in &sampled_machines() {
        let mut rows = to_rows(machine, &with_missing(machine, unusual_rows(machine)));
        rows.weights = Some((0..ROWS).map(|row| (row % 4) as f32).collect());
        assert_steps_along(machine, &rows, &options(machine, |_| ()), likelihood_gradient(machine, &rows));
    }
}

#[test]
fn centring_steps_along_the_gradient_of_the_centred_parameters() {
    for machine in &sampled_machines() {
        let rows = to_rows(machine, &unusual_rows(machine));
        let expected = centred(machine, &rows, likelihood_gradient(machine, &rows), |_| ());
        assert_steps_along(machine, &rows, &options(machine, |o| o.no_centring = false), expected);
    }
}

#[test]
fn long_contrastive_divergence_gives_the_gradient() {
    let machines =
        [rbm(MIXED, (Drelu, 2)), rbm(&[(Counts, 4)], (Binary, 3)), rbm(MIXED, (Binary, 3)), fully_visible((Binary, 5))];
    for machine in &machines {
        let mut rows = to_rows(machine, &unusual_rows(machine));
        rows.weights = Some((0..ROWS).map(|row| 1.0 + (row % 2) as f32).collect());
        let options = options(machine, |o| (o.sampler, o.sweeps) = (Some(Sampler::Cd), Some(30)));
        assert_steps_along(machine, &rows, &options, likelihood_gradient(machine, &rows));
    }
}

#[test]
fn one_step_of_contrastive_divergence_contrasts_rows_with_their_reconstructions() {
    let machine = rbm(&[(Binary, 5)], (Binary, 3));
    let (oracle, rows) = (Oracle::new(&machine), unusual_rows(&machine));
    let mut reconstructions: Vec<(Row, f64)> = Vec::new();
    for h in (0..3).map(|_| [0.0, 1.0]).multi_cartesian_product() {
        let given = Oracle { held: h.into_iter().enumerate().collect(), ..oracle.clone() };
        let share = mean(&rows.iter().map(|row| (given.log_f(row) - oracle.log_f(row)).exp()).collect_vec());
        reconstructions.extend(given.distribution().0.into_iter().map(|(row, p)| (row, share * p)));
    }
    let expected = gradient(&machine, |oracle| {
        let model: f64 = reconstructions.iter().map(|(row, p)| p * oracle.log_f(row)).sum();
        mean(&rows.iter().map(|row| oracle.log_f(row)).collect_vec()) - model
    });
    let many = to_rows(&machine, &rows).select(&(0..20 * ROWS).map(|k| k % ROWS).collect_vec());
    let options =
        options(&machine, |o| (o.sampler, o.sweeps, o.batch) = (Some(Sampler::Cd), Some(1), Some(many.len())));
    assert_steps_along(&machine, &many, &options, expected);
}

/// The rows are every document of two lengths, each weighing its probability. Most rows have the greater length, but
/// half of the weight has the lesser.
#[test]
fn documents_of_several_lengths_leave_their_own_model_where_it_is() {
    let machine = rbm_of_strength(&[(Counts, 4)], (Binary, 3), 1.5);
    let all = [1, 5].into_iter().flat_map(|length| Oracle { length, ..Oracle::new(&machine) }.distribution().0);
    let (cells, weights): (Vec<Row>, Vec<f32>) = all.map(|(row, p)| (row, p as f32)).unzip();
    let rows = Rows { weights: Some(weights), ..to_rows(&machine, &cells) };
    for sampler in [Sampler::Pcd, Sampler::Cd] {
        let options = options(&machine, |o| (o.sampler, o.batch) = (Some(sampler), Some(rows.len())));
        assert_steps_along(&machine, &rows, &options, scaled(&machine, 0.0));
    }
}

/// The model never draws the last word and no row has it, so only the prior moves its bias: by (1 − 3/51) / 48.
#[test]
fn a_word_that_the_corpus_lacks_is_pulled_up() {
    let mut machine = Machine::rbm(vec![Layer::neutral(Counts, 3)], Layer::neutral(Binary, 2));
    machine.layers[0].bias_mut()[2] = -20.0;
    let rows = to_rows(&machine, &vec![vec![2.0, 2.0, 0.0]; ROWS]);
    assert_near(updates(&machine, &rows, &options(&machine, |_| ()), 1)[0][2], 1.0 / 51.0, SLACK, "the last bias");
}

/// The hidden units together choose the word that a document repeats, so no chain changes it by one unit at a time.
#[test]
fn jumps_give_the_modes_of_documents_their_shares() {
    let mut machine = Machine::rbm(vec![Layer::neutral(Counts, 3)], Layer::neutral(Binary, 4));
    machine.layers[0].bias_mut()[..3].copy_from_slice(&[-6.0, 6.0, -6.0]);
    machine.layers[1].bias_mut()[..4].fill(0.125);
    machine.couplings[0].weights = Matrix::from_fn(3, 4, |word, _| [3.0, -3.0, 0.0][word]);
    // The rows lean to either side, and are too alike to make two groups.
    let row = |k: usize| if k.is_multiple_of(2) { vec![2.0, 1.0, 1.0] } else { vec![1.0, 2.0, 1.0] };
    let rows = to_rows(&machine, &(0..ROWS).map(row).collect_vec());
    let options = options(&machine, |o| o.sampler = Some(Sampler::Grouped));
    assert_steps_along(&machine, &rows, &options, likelihood_gradient(&machine, &rows));
}

#[test]
fn thousands_of_chains_beside_a_batch_of_one_all_count() {
    let machine = rbm(&[(Binary, 5)], (Binary, 3));
    let rows = to_rows(&machine, &unusual_rows(&machine)[..1]);
    let options = options(&machine, |o| (o.batch, o.chains, o.sweeps) = (Some(1), Some(5000), Some(4)));
    assert_steps_along(&machine, &rows, &options, likelihood_gradient(&machine, &rows));
}

#[test]
fn layers_that_end_within_a_vector_get_their_gradient() {
    let machine = rbm(&[(Binary, 3)], (Binary, 35));
    let rows = to_rows(&machine, &unusual_rows(&machine));
    assert_steps_along(&machine, &rows, &options(&machine, |_| ()), likelihood_gradient(&machine, &rows));

    // The oracle gets Z from the narrow side.
    let machine = transposed(&machine);
    let cells = (0..ROWS).map(|row| (0..35).map(|i| f64::from((row * i) % 5 < 2)).collect()).collect_vec();
    let expected = gradient(&machine, |oracle| {
        mean(&cells.iter().map(|row| oracle.log_f(row)).collect_vec())
            - Oracle::new(&transposed(oracle.machine)).log_z()
    });
    assert_steps_along(&machine, &to_rows(&machine, &cells), &options(&machine, |_| ()), expected);
}

#[test]
fn the_pseudo_likelihood_gets_its_gradient_with_no_sampling() {
    for machine in &fully_visibles() {
        let cells = unusual_rows(machine);
        let options = options(machine, |o| o.objective = Some(Objective::Pseudo));
        assert_steps_along(machine, &to_rows(machine, &cells), &options, pseudo_gradient(machine, &cells));
    }
}

#[test]
fn weight_decay_and_l1b_pull_on_the_weights_alone() {
    let (decay, l1b) = (0.2, 0.3);
    let machines =
        [rbm(MIXED, (Binary, 3)), rbm(&[(Categorical(3), 3)], (Drelu, 2)), fully_visible((Categorical(3), 3))];
    for (machine, centring) in iproduct!(&machines, [false, true]) {
        let weights = machine.couplings.iter().map(|coupling| &coupling.weights).collect_vec();
        let size = |j: usize| {
            let column = weights.iter().flat_map(|w| (0..w.rows()).map(|i| f64::from(w.row(i)[j].abs())));
            mean(&column.collect_vec()) as f32
        };
        let penalise = |gradient: &mut Machine| {
            change_weights(gradient, |index, i, j, g| match weights[index].row(i)[j] {
                0.0 => g,
                w if machine.is_lateral() => g - decay * w - l1b * w.signum() * (size(i) + size(j)) / 2.0,
                w => g - decay * w - l1b * w.signum() * size(j),
            })
        };
        let rows = to_rows(machine, &unusual_rows(machine));
        let mut expected = likelihood_gradient(machine, &rows);
        match centring {
            true => expected = centred(machine, &rows, expected, penalise),
            false => penalise(&mut expected),
        }
        let options = options(machine, |o| {
            (o.weight_decay, o.l1b, o.no_centring) = (Some(decay.into()), Some(l1b.into()), !centring);
        });
        assert_steps_along(machine, &rows, &options, expected);
    }
}

#[test]
fn sparsity_pulls_each_hidden_mean_towards_the_target() {
    let (target, cost, machine) = (0.1, 0.8, rbm(&[(Binary, 5)], (Binary, 3)));
    let rows = to_rows(&machine, &unusual_rows(&machine));
    let pulls = hidden_means(&machine, &rows).into_iter().map(|mean| cost * (target - mean)).collect_vec();
    let visible = Layer::base_rates(&rows, 0).means(isa());
    let mut plain = likelihood_gradient(&machine, &rows);
    izip!(plain.layers[1].bias_mut(), &pulls).for_each(|(g, pull)| *g += pull);
    change_weights(&mut plain, |_, i, j, g| g + visible[i] * pulls[j]);
    for (centring, expected) in [(true, centred(&machine, &rows, plain.clone(), |_| ())), (false, plain)] {
        let options = options(&machine, |o| {
            (o.sparsity, o.sparsity_cost, o.no_centring) = (Some(target.into()), Some(cost.into()), !centring);
        });
        assert_steps_along(&machine, &rows, &options, expected);
    }
}

/// The pseudo-likelihood's gradient has no noise, so each update is known.
#[test]
fn momentum_sums_a_steady_gradient_and_adam_normalises_it() {
    let machine = fully_visible((Binary, 5));
    let cells = unusual_rows(&machine);
    let (rows, steady) = (to_rows(&machine, &cells), values(pseudo_gradient(&machine, &cells)));
    let run = |optimizer: Optimizer| {
        let options = options(&machine, |o| {
            (o.objective, o.optimizer, o.momentum) = (Some(Objective::Pseudo), Some(optimizer), Some(0.5));
        });
        updates(&machine, &rows, &options, 3)
    };
    for (with_momentum, by_adam, sum) in izip!(run(Optimizer::Momentum), run(Optimizer::Adam), [1.0, 1.5, 1.75]) {
        for (with_momentum, by_adam, g) in izip!(with_momentum, by_adam, &steady) {
            assert_near(with_momentum, sum * g, SLACK, "momentum");
            assert!(g.abs() < 0.02 || (by_adam - g.signum()).abs() < 0.1, "Adam made {by_adam} of {g}");
        }
    }
}

#[test]
fn every_tempering_sampler_steps_along_the_exact_gradient() {
    let machines = [
        rbm(MIXED, (Drelu, 2)),
        rbm(&[(Counts, 4)], (Binary, 3)),
        rbm(&[(Counts, 4)], (Relu, 2)),
        fully_visible((Categorical(3), 3)),
    ];
    let samplers =
        [Sampler::ParallelTempering, Sampler::SimulatedTempering, Sampler::TemperedTransitions, Sampler::Trajectory];
    for (machine, sampler) in iproduct!(&machines, samplers) {
        let (rows, options) =
            (to_rows(machine, &unusual_rows(machine)), options(machine, |o| o.sampler = Some(sampler)));
        let mut found = updates(machine, &rows, &options, WARM_UP + REPLICATES).split_off(WARM_UP);
        let expected = values(in_coordinates(machine, likelihood_gradient(machine, &rows)));
        // A trajectory sets its own pace, so only the direction of its steps is known.
        let along = |update: &Vec<f64>| izip!(update, &expected).map(|(a, b)| a * b).sum::<f64>();
        let pace = mean(&found.iter().map(along).collect_vec()) / along(&expected);
        found.iter_mut().flatten().filter(|_| sampler == Sampler::Trajectory).for_each(|step| *step /= pace);
        assert!(pace > 0.1);
        for (k, expected) in expected.iter().enumerate() {
            let replicates = found.iter().map(|update| update[k]).collect_vec();
            assert_replicates(
                &replicates,
                *expected,
                SLACK,
                format_args!("{sampler} on {}, parameter {k}", name(machine)),
            );
        }
    }
}

/// The plain step is the oracle's gradient, and the first update of both runs has the same chains.
#[test]
fn an_ordered_site_steps_along_the_gradient_of_its_coefficients() {
    let machine = rbm(&[(Categorical(4), 2)], (Binary, 3));
    let rows = to_rows(&machine, &unusual_rows(&machine));
    let functions = Matrix::from_fn(2, 4, |k, bin| [[-1.5, -0.5, 0.5, 1.5], [0.5, -0.5, -0.5, 0.5]][k][bin]);
    let duals = Matrix::from_fn(2, 4, |k, bin| functions.row(k)[bin] / [5.0, 1.0][k]);
    let ordered = Site { states: 4, basis: Some(Basis { functions: functions.clone(), duals }) };
    let sites = Sites::from([vec![ordered, Site { states: 4, basis: None }]]);
    let init = fitted(&machine);
    let [plain, found] = [None, Some(&sites)].map(|sites| {
        let data = TrainingData { init: Some(&init), sites, ..TrainingData::new(&rows) };
        let mut trainer = Trainer::new(data, &options(&machine, |_| {}), isa()).unwrap();
        trainer.step().unwrap();
        let mut step = trainer.model().machine().couplings[0].weights.clone();
        step.add(-1.0, &machine.couplings[0].weights);
        step
    });
    for (bin, hidden) in iproduct!(0..4, 0..3) {
        let terms = iproduct!(0..2, 0..4)
            .map(|(k, other)| functions.row(k)[bin] * functions.row(k)[other] * plain.row(2 * other)[hidden]);
        assert_near(found.row(2 * bin)[hidden].into(), terms.sum::<f32>().into(), 1e-5, "the ordered site");
        assert_near(
            found.row(2 * bin + 1)[hidden].into(),
            plain.row(2 * bin + 1)[hidden].into(),
            1e-5,
            "the other site",
        );
    }
    assert!(plain.cells().any(|step| step.abs() > 1e-3));
}
