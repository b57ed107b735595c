//! The likelihood curve of a run, and what validation rows decide.

use crate::check::{assert_near, mean};
use crate::models::Parts;
use crate::models::*;
use crate::oracle::Oracle;
use harmonium_core::base::Archive;
use harmonium_core::learn::Optimizer;
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Units::{Binary, Drelu, Gaussian};

/// Two real-valued layers have no sum, so the curve comes from annealing; the oracle integrates.
#[test]
fn trajectory_ais_follows_the_exact_likelihood() {
    let truth = rbm_of_strength(&[(Gaussian, 2)], (Drelu, 2), 1.3);
    let (cells, mut o) = (typical_rows(&truth, 400), training(&truth));
    (o.no_monitor, o.epochs, o.optimizer) = (false, Some(10), Some(Optimizer::Adam));
    let [rows, valid] = [&cells[..300], &cells[300..]].map(|cells| to_rows(&truth, cells));
    let mut run = Trainer::new(TrainingData { valid: Some(&valid), ..TrainingData::new(&rows) }, &o, isa()).unwrap();
    let mut checked = 0;
    while !run.is_finished() {
        run.step().unwrap();
        let record = run.record();
        if let Some(point) = record.curve.last().filter(|point| point.update == record.kept) {
            // Each model's log weights have a variance below 0.1, over 128 chains.
            let (exact, error) = (Oracle::new(run.model().machine()).log_likelihoods(&cells[300..]), 0.03);
            assert_near(point.held_out.unwrap(), mean(&exact), 4.0 * error, point.update);
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn validation_rows_stop_a_run_that_overfits_and_keep_its_best_model_across_a_checkpoint() {
    let truth = rbm(&[(Binary, 9)], (Binary, 3));
    let (cells, mut o) = (typical_rows(&truth, 340), training(&truth));
    (o.no_monitor, o.hidden, o.epochs) = (false, Some(vec![16]), Some(1500));
    (o.optimizer, o.learning_rate) = (Some(Optimizer::Adam), Some(0.002));
    let [rows, valid] = [&cells[..40], &cells[40..]].map(|cells| to_rows(&truth, cells));
    let start = || Trainer::new(TrainingData { valid: Some(&valid), ..TrainingData::new(&rows) }, &o, isa()).unwrap();
    let (mut run, mut archive) = (start(), Archive::default());
    (0..1500).for_each(|_| run.step().unwrap());
    let (midway, earlier) = (run.record(), run.model());
    earlier.store(&mut archive);
    run.store(&mut archive);

    let (model, record) = (finish(&mut run).unwrap(), run.record());
    assert!(record.finished && record.kept < midway.updates && record.updates < 6000, "{record}");
    let best = record.curve.iter().filter_map(|point| point.held_out).fold(f64::MIN, f64::max);
    let score = |machine| mean(&Oracle::new(machine).log_likelihoods(&cells[40..]));
    assert_near(score(model.machine()), best, 1e-4, "the kept model");
    assert!(score(&earlier.machine().clone()) < best - 0.05);

    let mut resumed = start();
    resumed.restore(midway, &archive).unwrap();
    assert!(finish(&mut resumed).unwrap() == model && resumed.record() == record);
}
