//! What a run decides for itself: its penalty, when to stop, and which model to keep.

use crate::check::{assert_refused, mean};
use crate::models::*;
use crate::oracle::{Oracle, Row};
use harmonium_core::Model;
use harmonium_core::base::Archive;
use harmonium_core::learn::{Optimizer, Sampler};
use harmonium_core::machine::Machine;
use harmonium_core::models::{Family, Record, TrainOptions};
use harmonium_core::units::Units::Binary;

/// The strengths of a machine with so little structure that training soon overfits, and of one with much.
const WEAK: f32 = 1.0;
pub const STRONG: f32 = 2.5;

/// A machine, few rows to train on, and many to judge by.
pub fn small_data(strength: f32) -> (Machine, Vec<Row>, Vec<Row>) {
    let truth = rbm_of_strength(&[(Binary, 12)], (Binary, 3), strength);
    let mut cells = typical_rows(&truth, 1220);
    let test = cells.split_off(220);
    (truth, cells, test)
}

fn train(strength: f32, change: impl FnOnce(&mut TrainOptions)) -> (Model, Record) {
    let (truth, cells, _) = small_data(strength);
    let rows = to_rows(&truth, &cells);
    let mut run = trainer(&rows, None, &with(change));
    (finish(&mut run).unwrap(), run.record())
}

fn score(strength: f32, model: &Model) -> f64 {
    mean(&Oracle::new(model.machine()).log_likelihoods(&small_data(strength).2))
}

#[test]
fn the_penalty_that_a_run_finds_beats_none_and_a_far_stronger_one() {
    let (tuned, record) = train(WEAK, |_| {});
    let found = record.last.settings.l1b;
    assert!(record.course.l1b == Some(found) && record.rows == 220, "{record}");
    for l1b in [0.0, 100.0 * found] {
        let (fixed, record) = train(WEAK, |o| {
            o.l1b = Some(l1b);
            o.weight_decay = Some(0.0);
            o.optimizer = Some(Optimizer::Adam);
            o.no_monitor = true;
        });
        assert!(record.last.settings.l1b == l1b && score(WEAK, &fixed) < score(WEAK, &tuned), "{l1b}");
    }
}

#[test]
fn a_given_penalty_stays_and_the_run_stops_when_it_overfits() {
    let unpenalised = |o: &mut TrainOptions| {
        o.weight_decay = Some(0.0);
        o.optimizer = Some(Optimizer::Adam);
        o.epochs = Some(3000);
    };
    let (guarded, record) = train(STRONG, unpenalised);
    assert!(record.last.settings.l1b == 0.0 && record.updates < 6000 && record.rows == 220, "{record}");
    let (last, _) = train(STRONG, |o| {
        unpenalised(o);
        o.no_monitor = true;
    });
    assert!(score(STRONG, &guarded) > score(STRONG, &last));
}

#[test]
fn small_data_gets_its_held_out_rows_back_in_every_family() {
    for family in [Family::Visible, Family::Mixture, Family::Dbm, Family::Dbn, Family::Helmholtz, Family::Autoencoder] {
        let (_, record) = train(STRONG, |o| {
            o.model = Some(family);
            o.epochs = Some(30);
        });
        assert!(record.held_out_rows > 0 && record.rows == 220, "{record}");
    }
}

#[test]
fn a_run_goes_on_from_any_checkpoint_to_the_same_model() {
    let (truth, cells, _) = small_data(STRONG);
    let rows = to_rows(&truth, &cells);
    let options = with(|o: &mut TrainOptions| o.epochs = Some(800));
    let (model, record) = train(STRONG, |o| *o = options.clone());
    let rejoined = record.course.rejoined.unwrap();
    for updates in [300, rejoined, rejoined + 7] {
        let mut run = trainer(&rows, None, &options);
        (0..updates).for_each(|_| run.step().unwrap());
        let mut archive = Archive::default();
        run.model().store(&mut archive);
        run.store(&mut archive);
        let mut resumed = trainer(&rows, None, &options);
        resumed.restore(run.record(), &archive).unwrap();
        assert!(finish(&mut resumed).unwrap() == model && resumed.record() == record, "{updates}");
    }
}

/// Steps along a weight decay overshoot, and grow without end, once the rate times the decay exceeds 2.
#[test]
fn a_run_that_diverges_at_its_default_rate_goes_back_and_slows_down() {
    for sampler in [Sampler::Pcd, Sampler::Grouped] {
        let (model, record) = train(STRONG, |o| (o.weight_decay, o.sampler) = (Some(100.0), Some(sampler)));
        assert!(record.course.setbacks > 0 && record.last.settings.learning_rate * 100.0 < 2.0, "{record}");
        assert!(score(STRONG, &model) > -12.0 * 2f64.ln());
    }
}

#[test]
fn the_gap_of_a_ruined_model_does_not_move_the_penalty() {
    let (truth, cells, _) = small_data(STRONG);
    let rows = to_rows(&truth, &cells);
    for (rate, is_ruined) in [(0.005, false), (300.0, true)] {
        let mut run = trainer(&rows, None, &with(|o: &mut TrainOptions| o.learning_rate = Some(rate)));
        let first = run.record().course.l1b;
        while run.record().curve.len() < 2 {
            run.step().unwrap();
        }
        let Record { course, curve, .. } = run.record();
        assert_eq!(curve[1].training < curve[0].training - 2.0, is_ruined);
        assert_eq!((course.chance_gap.is_none(), course.l1b == first), (is_ruined, is_ruined));
    }
}

#[test]
fn a_run_that_only_gets_worse_at_a_given_rate_is_an_error() {
    let (truth, cells, _) = small_data(STRONG);
    let options = with(|o: &mut TrainOptions| {
        o.sampler = Some(Sampler::Pcd);
        o.learning_rate = Some(3000.0);
        o.weight_decay = Some(0.0);
        o.epochs = Some(20);
    });
    assert_refused(finish(&mut trainer(&to_rows(&truth, &cells), None, &options)), "worse than an untrained one");
}
