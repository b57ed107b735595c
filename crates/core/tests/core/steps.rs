//! The size of the steps that a run takes by default.

use crate::check::mean;
use crate::guard::{STRONG, small_data};
use crate::models::*;
use harmonium_core::Key;
use harmonium_core::estimate::Method;
use harmonium_core::learn::{Optimizer, Sampler, Schedule};
use harmonium_core::machine::Machine;
use harmonium_core::models::{Race, Record, TrainOptions};
use harmonium_core::rows::Rows;
use harmonium_core::train::Trainer;
use harmonium_core::units::{Layer, Units::Categorical};
use itertools::{Itertools, izip};

/// 220 rows, which make two batches once some are held out.
fn bits() -> Rows {
    let (truth, cells, _) = small_data(STRONG);
    to_rows(&truth, &cells)
}

/// The rate, the momentum and the schedule that a run plans.
fn planned(rows: &Rows, change: impl FnOnce(&mut TrainOptions)) -> (f64, f64, Schedule) {
    let settings = trainer(rows, None, &with(change)).record().last.settings;
    (settings.learning_rate, settings.momentum, settings.schedule)
}

/// Makes an update, and gives the most that a weight moved in it.
fn largest_move(run: &mut Trainer) -> f64 {
    let before = run.model();
    run.step().unwrap();
    let after = run.model();
    let [before, after] = [&before, &after].map(|model| model.machine().couplings[0].weights.cells());
    izip!(before, after).map(|(before, after)| f64::from(after - before).abs()).fold(0.0, f64::max)
}

/// Adam's first step moves a weight by its rate times g / (g + ε), where the largest gradient g is far above ε.
fn assert_is_first_step(largest_move: f64, rate: f64) {
    assert!((0.9 * rate..rate).contains(&largest_move), "a weight moved by {largest_move} at a rate of {rate}");
}

#[test]
fn adam_takes_large_steps_without_momentum_and_smaller_ones_in_a_longer_run() {
    for (updates, rate) in [(2000, 0.04), (4000, 0.04), (16_000, 0.02), (64_000, 0.01), (256_000, 0.01)] {
        assert_eq!(planned(&bits(), |o| o.epochs = Some(updates / 2)), (rate, 0.0, Schedule::Quadratic), "{updates}");
    }
}

#[test]
fn steps_that_the_user_chooses_are_not_enlarged() {
    let rows = bits();
    assert_eq!(planned(&rows, |o| o.learning_rate = Some(0.01)), (0.01, 0.9, Schedule::Linear));
    assert_eq!(planned(&rows, |o| o.momentum = Some(0.8)), (0.005, 0.8, Schedule::Linear));
    assert_eq!(planned(&rows, |o| o.optimizer = Some(Optimizer::Momentum)).1, 0.9);
    assert_eq!(planned(&rows, |o| o.optimizer = Some(Optimizer::Sgd)), (0.1, 0.9, Schedule::Linear));
    assert_eq!(planned(&rows, |o| o.sampler = Some(Sampler::Pcd)), (0.005, 0.9, Schedule::Linear));
}

#[test]
fn an_optimiser_is_judged_after_its_steps_have_shrunk() {
    let rows = bits();
    let mut run = trainer(&rows, None, &with(|o: &mut TrainOptions| o.epochs = Some(1500)));
    let rate = run.record().last.settings.learning_rate;
    // The first of 30 points ends Adam's trial, after 100 updates.
    let moves = (0..99).map(|_| largest_move(&mut run)).collect_vec();
    assert_eq!(run.record().course.race, Race::TryingPlanned);
    assert_is_first_step(moves[0], rate);
    assert!(moves[98] < 0.01 * rate, "{moves:?}");
    run.step().unwrap();
    assert_eq!(run.record().course.race, Race::TryingSgd);
    let record = finish(&mut run).map(|_| run.record()).unwrap();
    assert_eq!(record.last.settings.schedule == Schedule::Linear, record.course.race == Race::Sgd, "{record}");
}

#[test]
fn adam_begins_afresh_when_a_run_goes_back_to_its_best_model() {
    let rows = bits();
    let options = with(|o: &mut TrainOptions| {
        (o.weight_decay, o.optimizer, o.epochs) = (Some(0.0), Some(Optimizer::Adam), Some(3000));
    });
    let mut run = trainer(&rows, None, &options);
    while !run.record().course.is_winding_up {
        assert!(!run.is_finished());
        run.step().unwrap();
    }
    let record = run.record();
    let rate = record.last.settings.rate(record.course.leg.unwrap().from) * 0.6_f64.powi(record.course.setbacks as i32);
    assert_is_first_step(largest_move(&mut run), rate);
}

#[test]
fn a_run_that_is_too_short_to_try_both_optimisers_takes_adam_if_it_is_watched() {
    let rows = bits();
    assert_eq!(planned(&rows, |o| o.epochs = Some(50)), (0.04, 0.0, Schedule::Quadratic));
    assert_eq!(planned(&rows, |o| (o.epochs, o.no_monitor) = (Some(50), true)), (0.1, 0.9, Schedule::Linear));
}

/// Five patterns of 300 letters, of which 3% are drawn anew, have an entropy of 41 nats. As independent letters they have about 315.
#[test]
fn a_run_whose_swings_ruin_its_model_goes_on_with_steady_steps() {
    let like = Machine::independent(vec![Layer::neutral(Categorical(4), 300)]);
    let letter = |row: u64, column: u64| {
        let own = Key::new(1).with(row).with(column);
        let source = if own.uniform() < 0.03 { own.named("letter") } else { Key::new(2).with(row % 5).with(column) };
        source.below(4) as f64
    };
    let cells = (0..250).map(|row| (0..300).map(|column| letter(row, column)).collect_vec()).collect_vec();
    let [rows, held_out] = [&cells[..150], &cells[150..]].map(|cells| to_rows(&like, cells));
    let mut steadied = 0;
    for seed in 0..4 {
        let options = with(|o: &mut TrainOptions| (o.epochs, o.seed) = (Some(200), seed));
        let mut run = trainer(&rows, None, &options);
        let model = finish(&mut run).unwrap();
        let found = mean(&try_evaluate(&model, &held_out, &evaluation(&[Method::Raise], 300, 50)).unwrap().scores);
        assert!(found > -132.0, "seed {seed} gets {found}, which is not two thirds of the way");
        let Record { course, last, .. } = run.record();
        assert_eq!(last.settings.momentum > 0.0, course.is_steadied);
        steadied += usize::from(course.is_steadied);
    }
    assert!(steadied > 0);
}
