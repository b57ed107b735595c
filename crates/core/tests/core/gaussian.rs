//! What training does for many correlated Gaussian columns: groups with one noise, whitened steps and Ising sweeps.

use crate::check::{LIMIT, assert_draws, assert_near};
use crate::determinism::{assert_same_on_any_threads, checkpoint, run_to_the_end};
use crate::models::*;
use crate::oracle::{Distribution, Row, inputs, states};
use harmonium_core::backend::{Chains, Engine};
use harmonium_core::base::Archive;
use harmonium_core::learn::{HiddenIsing, Optimizer, Sampler};
use harmonium_core::machine::{BaseRates, Machine};
use harmonium_core::models::TrainOptions;
use harmonium_core::units::Units::{Binary, Gaussian};
use harmonium_core::units::{Layer, State};
use harmonium_core::{Key, Matrix};
use itertools::{Itertools, izip};

const COLUMNS: usize = 200;

fn normal(seed: u64, row: usize, column: usize) -> f64 {
    Key::new(seed).with(row as u64).with(column as u64).normal()
}

/// Standardised rows in which one factor makes 90% of every column's variance.
fn correlated_rows(count: usize) -> Vec<Row> {
    let cell = |row: usize, column: usize| 0.9f64.sqrt() * normal(1, row, 0) + 0.1f64.sqrt() * normal(2, row, column);
    (0..count).map(|row| (0..COLUMNS).map(|column| cell(row, column)).collect()).collect()
}

fn grouped_adam(like: &Machine, batch: usize) -> TrainOptions {
    let mut o = training(like);
    (o.sampler, o.optimizer, o.batch) = (Some(Sampler::Grouped), Some(Optimizer::Adam), Some(batch));
    o
}

#[test]
fn ising_sweeps_have_the_exact_distribution_of_the_hidden_units() {
    // Two layers, of which neither fills its padding.
    let mut machine = rbm(&[(Gaussian, 150), (Gaussian, 50)], (Binary, 4));
    machine.couplings[1].weights = Matrix::from_fn(50, 4, |unit, _| 0.15 * normal(3, unit, 0) as f32);
    let log_f = |state: &Row| {
        let of_layer = |part: usize| {
            let parameters = &machine.layers[part].parameters;
            let terms = izip!(
                inputs(&machine.couplings[part].weights.transposed(), state),
                parameters.row(0),
                parameters.row(1)
            );
            terms.map(|(input, &bias, &gamma)| (input + f64::from(bias)).powi(2) / f64::from(2.0 * gamma)).sum::<f64>()
        };
        of_layer(0) + of_layer(1) + izip!(state, machine.layers[2].bias()).map(|(h, &c)| h * f64::from(c)).sum::<f64>()
    };
    let exact = Distribution::from_log_weights(
        states(&machine.layers[2]).into_iter().map(|h| (h.clone(), log_f(&h))).collect(),
    );

    assert!(HiddenIsing::suits(&machine));
    let mut chains = Chains::new(&machine, 0, 8000);
    HiddenIsing::new(&Engine::exact(machine.clone(), isa())).advance(&mut chains, 10, Key::new(1));
    let State::Bits(bits) = &chains.states()[2] else { panic!("the hidden units are binary") };
    let drawn =
        (0..bits.rows()).map(|row| (0..4).map(|unit| f64::from(bits.get(row, unit))).collect_vec()).collect_vec();
    for (state, _) in &exact.0 {
        let is_it = |row: &Row| f64::from(row == state);
        assert_draws(&drawn.iter().map(is_it).collect_vec(), exact.moments(is_it), format_args!("{state:?}"));
    }
}

#[test]
fn a_step_along_the_leading_component_is_cut_by_its_spread() {
    let like = Machine::rbm(vec![Layer::neutral(Gaussian, COLUMNS)], Layer::neutral(Binary, 16));
    let rows = to_rows(&like, &correlated_rows(1000));
    // Adam's first step moves each weight by the rate. This is the share of those squares that ends up along the factor, whose
    // axis has the same value for every column.
    let [plain, whitened] = [Sampler::Pcd, Sampler::Grouped].map(|sampler| {
        let mut options = grouped_adam(&like, 500);
        (options.sampler, options.chains) = (Some(sampler), Some(500));
        let mut run = trainer(&rows, None, &options);
        let mut step = run.model().machine().couplings[0].weights.clone();
        run.step().unwrap();
        step.add(-1.0, &run.model().machine().couplings[0].weights);
        let along: f64 = inputs(&step, &[1.0; COLUMNS]).iter().map(|sum| sum * sum / COLUMNS as f64).sum();
        along / (options.learning_rate.unwrap().powi(2) * like.weight_count() as f64)
    });
    // The factor has 180 times the columns' variance, give or take 1 in so many rows.
    assert!(plain > 0.5 && whitened < 1.0 / (180.0 - LIMIT), "the shares are {plain} and {whitened}");
}

#[test]
fn a_tight_group_owns_samples_that_have_the_noise_of_a_machine() {
    // Half of the rows lie tightly around −0.5, and the others loosely around 0.5.
    let cell = |row: usize, column: usize| [-0.5, 0.5][row % 2] + [0.1, 1.0][row % 2] * normal(4, row, column);
    let cells = (0..400).map(|row| (0..COLUMNS).map(|column| cell(row, column)).collect()).collect_vec();
    let rows = to_rows(&Machine::independent(vec![Layer::neutral(Gaussian, COLUMNS)]), &cells);
    let groups = BaseRates::of_rows(&rows).unwrap().with_groups(&rows, isa(), Key::new(1)).mixture();

    let samples = Matrix::from_fn(50, COLUMNS, |row, column| (0.7 * normal(5, row, column) - 0.5) as f32);
    let chances = groups.responsibilities(&[samples], isa());
    let tight =
        groups.members().iter().positions(|layers| layers[0].bias()[..COLUMNS].iter().sum::<f32>() < 0.0).collect_vec();
    for row in 0..chances.rows() {
        assert_near(tight.iter().map(|&group| f64::from(chances.row(row)[group])).sum(), 1.0, 1e-3, row);
    }
}

#[test]
fn such_a_run_is_the_same_on_any_number_of_threads_and_across_a_checkpoint() {
    // Wide enough for rough products, and for threads to share them.
    let like = Machine::rbm(vec![Layer::neutral(Gaussian, COLUMNS)], Layer::neutral(Binary, 130));
    let rows = to_rows(&like, &correlated_rows(200));
    let mut options = grouped_adam(&like, 100);
    (options.chains, options.epochs) = (Some(70), Some(4));
    assert_same_on_any_threads("the run", || {
        let mut run = trainer(&rows, None, &options);
        (0..2 * rayon::current_num_threads()).for_each(|_| run.step().unwrap());
        let archive = Archive::from_bytes(&checkpoint(&mut run)).unwrap();
        let mut resumed = trainer(&rows, None, &options);
        resumed.restore(archive.field("record").unwrap(), &archive).unwrap();
        run_to_the_end(resumed)
    });
}
