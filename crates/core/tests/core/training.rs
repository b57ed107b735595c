//! Whole runs: that they learn, take any shape of data, and fail aloud.

use crate::check::{Feature, assert_near, assert_refused, mean};
use crate::models::Parts;
use crate::models::*;
use crate::oracle::{Oracle, Row};
use harmonium_core::Error;
use harmonium_core::estimate::Method;
use harmonium_core::learn::Streaming;
use harmonium_core::learn::{Objective, Optimizer, Sampler, Schedule};
use harmonium_core::machine::Machine;
use harmonium_core::models::{Family, TrainOptions};
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Layer;
use harmonium_core::units::Units::{Binary, Categorical, Counts, Drelu, Gaussian, Relu, Spin};
use harmonium_kernels::Key;
use itertools::{Itertools, iproduct};
use std::f64::consts::LN_2;
use std::time::{Duration, Instant};

fn log_likelihood(machine: &Machine, rows: &[Row]) -> f64 {
    mean(&Oracle::new(machine).log_likelihoods(rows))
}

fn independent_columns(machine: &Machine, rows: &[Row]) -> Machine {
    Machine::independent((0..machine.visible).map(|part| Layer::base_rates(&to_rows(machine, rows), part)).collect())
}

/// How much of the way a machine has come from independent columns to the machine that made the rows.
fn share_learned(learned: &Machine, truth: &Machine, rows: &[Row]) -> f64 {
    let floor = log_likelihood(&independent_columns(truth, rows), rows);
    let gain = log_likelihood(truth, rows) - floor;
    assert!(gain > 0.03, "{} has only {gain} nats to learn", name(truth));
    (log_likelihood(learned, rows) - floor) / gain
}

#[test]
fn training_from_nothing_learns_most_of_what_a_planted_model_knows() {
    let planted = [
        (rbm_of_strength(&[(Binary, 5)], (Binary, 3), 2.0), Objective::Likelihood),
        (rbm_of_strength(&[(Categorical(3), 3)], (Drelu, 2), 1.5), Objective::Likelihood),
        (rbm_of_strength(MIXED, (Relu, 2), 2.0), Objective::Likelihood),
        (rbm_of_strength(&[(Counts, 4)], (Spin, 3), 1.5), Objective::Likelihood),
        (fully_visible((Categorical(3), 3)), Objective::Likelihood),
        (fully_visible((Binary, 5)), Objective::Pseudo),
    ];
    for (truth, objective) in planted {
        let (cells, mut o) = (typical_rows(&truth, 2000), training(&truth));
        (o.objective, o.optimizer, o.schedule) = (Some(objective), Some(Optimizer::Adam), Some(Schedule::Linear));
        (o.learning_rate, o.batch, o.chains, o.epochs) = (Some(0.03), Some(50), Some(50), Some(30));
        let learned = finish(&mut trainer(&to_rows(&truth, &cells), None, &o)).unwrap().machine().clone();
        let share = share_learned(&learned, &truth, &cells);
        assert!(share > 0.8, "{} learned {share} of it", name(&truth));
    }
}

/// Each document takes its words from one half of the vocabulary, which is worth ln 2 for each word.
#[test]
fn topics_are_learned_though_every_word_is_rare() {
    const WORDS: usize = 8000;
    const LENGTH: u64 = 200;
    let like = Machine::independent(vec![Layer::neutral(Counts, WORDS)]);
    let document = |row: u64| {
        let mut counts = vec![0.0; WORDS];
        let first = row as usize % 2 * WORDS / 2;
        (0..LENGTH).for_each(|word| counts[first + Key::new(row).with(word).below(WORDS / 2)] += 1.0);
        counts
    };
    let rows = to_rows(&like, &(0..600).map(document).collect_vec());
    let options = with(|o: &mut TrainOptions| (o.hidden, o.epochs, o.no_monitor) = (Some(vec![4]), Some(30), true));
    let model = finish(&mut trainer(&rows, None, &options)).unwrap();
    let scores = score(model.machine(), &(600..650).map(document).collect_vec(), Method::Exact).scores;
    let gain = mean(&scores) / LENGTH as f64 + (WORDS as f64).ln();
    assert!(gain > LN_2 / 3.0, "it gained {gain} for each word");
}

#[test]
fn each_epoch_of_em_raises_the_likelihood_of_a_mixture() {
    let truth = rbm_of_strength(&[(Binary, 6), (Categorical(3), 1)], (Categorical(3), 1), 1.5);
    let whole = typical_rows(&truth, 1000);
    let (rows, mut options) = (to_rows(&truth, &whole), training(&truth));
    (options.batch, options.epochs) = (Some(300), Some(40));
    let mut run = trainer(&rows, None, &options);
    let mut curve = vec![log_likelihood(run.model().machine(), &whole)];
    while !run.is_finished() {
        run.step().unwrap();
        curve.push(log_likelihood(run.model().machine(), &whole));
    }
    // What EM raises includes a prior that is worth one row to each component.
    assert!(curve.is_sorted_by(|a, b| *b > a - 1e-3), "{curve:?}");
    assert!(share_learned(run.model().machine(), &truth, &whole) > 0.9);
    assert_near(Oracle::new(run.model().machine()).log_z(), 0.0, 1e-2, "ln Z");

    let gappy = to_rows(&truth, &with_missing(&truth, whole.clone()));
    assert!(
        share_learned(&finish(&mut trainer(&gappy, None, &options)).unwrap().machine().clone(), &truth, &whole) > 0.8
    );
}

#[test]
fn an_untrained_model_has_the_frequencies_of_the_data() {
    for truth in every_machine().iter().filter(|machine| !machine.is_mixture()) {
        let (cells, mut options) = (typical_rows(truth, 1000), training(truth));
        options.epochs = Some(0);
        let untrained = finish(&mut trainer(&to_rows(truth, &cells), None, &options)).unwrap().machine().clone();
        let exact = Oracle::new(&untrained).distribution();
        for feature in Feature::all(truth) {
            let of = |row: &Row| feature.of(row[feature.column]);
            assert_near(exact.moments(of).0, mean(&cells.iter().map(of).collect_vec()), 0.01, name(truth));
        }
    }
}

#[test]
fn a_short_batch_is_averaged_over_its_own_rows_and_every_row_is_used() {
    // Row i has unit i on. The chains never switch one on, so an update of the biases is the batch's mean.
    let mut machine = Machine::rbm(vec![Layer::neutral(Binary, 13)], Layer::neutral(Binary, 2));
    machine.layers[0].bias_mut()[..13].fill(-40.0);
    let rows = to_rows(&machine, &(0..13).map(|i| (0..13).map(|j| f64::from(i == j)).collect()).collect_vec());
    for (sampler, chains) in [(Sampler::Pcd, 7), (Sampler::Pcd, 25), (Sampler::Cd, 10)] {
        let mut o = training(&machine);
        (o.sampler, o.chains, o.batch, o.epochs) = (Some(sampler), Some(chains), Some(10), Some(1));
        (o.learning_rate, o.no_centring) = (Some(3.0), true);
        let learned = finish(&mut trainer(&rows, Some(&machine), &o)).unwrap().machine().clone();
        let tenths = learned.layers[0].bias()[..13].iter().map(|bias| (10.0 * (bias + 40.0)).round() as i32);
        assert_eq!(tenths.sorted().collect_vec(), [[3; 10].as_slice(), &[10; 3]].concat());
    }
}

/// Trains with the monitor on, and demands a usable model that gives the probe a finite score.
#[track_caller]
fn assert_trains(like: &Machine, rows: &[Row], probe: Row, change: impl FnOnce(&mut TrainOptions)) {
    let (rows, mut options) = (to_rows(like, rows), training(like));
    options.no_monitor = false;
    change(&mut options);
    let mut trainer = trainer(&rows, None, &options);
    let model = finish(&mut trainer).unwrap_or_else(|error| panic!("{}: {error}", name(like)));
    model.machine().validate().unwrap();
    assert!(trainer.record().finished && !trainer.record().curve.is_empty(), "{}", name(like));
    let scores = try_evaluate(&model, &to_rows(like, &[probe]), &evaluation(&[], 10, 4)).unwrap().scores;
    assert!(scores[0].is_finite(), "{}", name(like));
}

#[test]
fn one_row_one_column_and_one_hidden_unit_all_train() {
    let visible = [Binary, Spin, Gaussian, Counts, Categorical(3), Categorical(1)];
    let rbms =
        iproduct!(visible, [Binary, Relu, Drelu, Gaussian]).map(|(units, hidden)| rbm(&[(units, 1)], (hidden, 1)));
    let others =
        [fully_visible((Binary, 1)), fully_visible((Categorical(3), 1)), rbm(&[(Binary, 1)], (Categorical(1), 1))];
    for (like, sampler) in iproduct!(rbms.chain(others), [Sampler::Pcd, Sampler::Cd]) {
        let row = vec![f64::from(like.layers[0].units != Categorical(1))];
        assert_trains(&like, std::slice::from_ref(&row), vec![0.0], |o| o.sampler = o.sampler.and(Some(sampler)));
    }
}

#[test]
fn any_batch_size_goes_with_any_number_of_chains() {
    for (like, (batch, chains)) in iproduct!(&trainable_machines(), [(1, 3), (10, 1), (100, 33)]) {
        let rows = with_missing(like, typical_rows(like, 13));
        assert_trains(like, &rows, rows[0].clone(), |o| {
            o.batch = Some(batch);
            o.chains = o.chains.and(Some(chains));
            o.epochs = Some(2);
        });
    }
}

#[test]
fn constant_and_wholly_missing_columns_train_and_other_values_there_score_finitely() {
    for like in &every_machine() {
        let mut rows = typical_rows(like, 40);
        rows.iter_mut().for_each(|row| row[..2].copy_from_slice(&[0.0, 1.0]));
        if !like.has_counts() {
            rows.iter_mut().flat_map(|row| row.get_mut(2)).for_each(|cell| *cell = f64::NAN);
        }
        let probe = [&[1.0, 0.0], &typical_rows(like, 1)[0][2..]].concat();
        assert_trains(like, &rows, probe, |o| {
            (o.optimizer, o.learning_rate, o.epochs) = (Some(Optimizer::Adam), Some(0.01), Some(50));
        });
    }
}

#[test]
fn empty_documents_count_for_nothing() {
    let like = rbm(&[(Counts, 4)], (Binary, 3));
    let rows = [typical_rows(&like, 3), vec![vec![0.0; 4]; 9]].concat();
    for sampler in [Sampler::Pcd, Sampler::Cd] {
        assert_trains(&like, &rows, rows[0].clone(), |o| (o.sampler, o.batch) = (Some(sampler), Some(2)));
    }
    assert_refused(Trainer::new(TrainingData::new(&to_rows(&like, &rows[3..])), &training(&like), isa()), "empty");
}

#[test]
fn divergence_stops_the_run_and_names_the_update() {
    for (like, rate) in iproduct!(trainable_machines().iter().filter(|like| !like.is_mixture()), [1e12, 1e38]) {
        let (rows, mut options) = (to_rows(like, &typical_rows(like, 20)), training(like));
        options.learning_rate = Some(rate);
        let result = finish(&mut trainer(&rows, None, &options));
        assert!(matches!(result, Err(Error::Diverged { update: 1, .. })), "{}", name(like));
        assert_refused(result, "--learning-rate");
    }
}

#[test]
fn the_monitor_follows_the_likelihood_of_rows_that_training_never_sees() {
    let truth = rbm(&[(Binary, 5)], (Binary, 3));
    let cells = typical_rows(&truth, 400);
    let (rows, valid) = (to_rows(&truth, &cells[..300]), to_rows(&truth, &cells[300..]));
    let mut options = training(&truth);
    options.no_monitor = false;
    let mut run =
        Trainer::new(TrainingData { valid: Some(&valid), ..TrainingData::new(&rows) }, &options, isa()).unwrap();
    let learned = finish(&mut run).unwrap().machine().clone();
    let record = run.record();
    let kept = record.curve.iter().find(|point| point.update == record.kept).unwrap();
    assert_near(kept.training, log_likelihood(&learned, &cells[..300]), 1e-4, "training");
    assert_near(kept.held_out.unwrap(), log_likelihood(&learned, &cells[300..]), 1e-4, "held out");

    let record = trainer(&rows, None, &options).record();
    assert!(record.held_out_rows > 0 && record.rows + record.held_out_rows == 300);
}

#[test]
fn options_that_do_not_suit_the_model_are_refused_before_training() {
    let like = rbm(MIXED, (Relu, 2));
    let rows = to_rows(&like, &typical_rows(&like, 5));
    let ask = |change: fn(&mut TrainOptions)| Trainer::new(TrainingData::new(&rows), &with(change), isa());
    assert_refused(ask(|o| o.objective = Some(Objective::Pseudo)), "--model visible");
    assert_refused(ask(|o| o.model = Some(Family::Visible)), "--model rbm");
    assert_refused(ask(|o| o.batch = Some(0)), "--batch");
    assert_refused(ask(|o| o.learning_rate = Some(f64::NAN)), "--learning-rate");
    assert_refused(Trainer::new(TrainingData::new(&to_rows(&like, &[])), &training(&like), isa()), "no rows");
}

#[test]
fn only_a_usual_run_of_many_hidden_units_on_pictures_starts_sparse() {
    let machine = rbm(&[(Binary, 4)], (Binary, 2));
    let rows = to_rows(&machine, &typical_rows(&machine, 50));
    for (are_pictures, hidden, epochs, bias) in
        [(true, 200, None, -3.0), (false, 200, None, 0.0), (true, 20, None, 0.0), (true, 200, Some(2), 0.0)]
    {
        let options = with(|o: &mut TrainOptions| (o.hidden, o.epochs) = (Some(vec![hidden]), epochs));
        let trainer = Trainer::new(TrainingData { are_pictures, ..TrainingData::new(&rows) }, &options, isa()).unwrap();
        let first = trainer.model().machine().layers[1].bias()[0];
        assert_near(first.into(), bias, 0.5, format_args!("{are_pictures}, {hidden}, {epochs:?}"));
    }
}

#[test]
fn a_crew_takes_the_quicker_way_of_writing_weights_and_follows_a_change() {
    let mut streaming = Streaming::default();
    let mut now = Instant::now();
    for quicker in [true, false, true] {
        let mut taken = 0;
        for _ in 0..4000 {
            streaming.tick(now);
            taken += usize::from(streaming.is_on() == quicker);
            now += Duration::from_micros(if streaming.is_on() == quicker { 500 } else { 550 });
        }
        assert!((3800..4000).contains(&taken), "{taken} updates took the quicker way");
    }
}
