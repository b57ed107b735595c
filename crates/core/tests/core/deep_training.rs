//! The deep models' updates against finite differences, and their runs of several stages.

use crate::check::*;
use crate::deep_oracle::*;
use crate::models::Parts;
use crate::models::run;
use crate::models::*;
use crate::oracle::{Oracle, Row};
use harmonium_core::base::Archive;
use harmonium_core::estimate::Method;
use harmonium_core::learn::{Labelling, Optimizer, Sampler};
use harmonium_core::machine::Network;
use harmonium_core::models::{
    Autoencoder, Code, Family, FinetuneOptions, Pretraining, Race, Stack, StageKind, TrainOptions,
};
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Units::{Binary, Counts, Gaussian};
use harmonium_core::{Key, Matrix, Model};
use itertools::{Itertools, iproduct, izip};

const RATE: f64 = 0.125;
const BITS: &[Shape] = &[(Binary, 4)];
const TWO: &[Shape] = &[(Binary, 3), (Binary, 2)];

/// The first update of each of many runs, divided by the learning rate.
pub fn first_updates(model: &Model, training_data: TrainingData, change: impl Fn(&mut TrainOptions)) -> Vec<Vec<f64>> {
    let update = |seed: u64| {
        let mut o = with(|o: &mut TrainOptions| {
            (o.optimizer, o.learning_rate, o.weight_decay) = (Some(Optimizer::Sgd), Some(RATE), Some(0.0))
        });
        (o.no_centring, o.no_monitor, o.seed) = (true, true, seed);
        change(&mut o);
        let mut trainer = Trainer::new(TrainingData { init: Some(model), ..training_data }, &o, isa()).unwrap();
        trainer.step().unwrap();
        moves(model, &trainer.model())
    };
    (0..60).map(update).collect()
}

/// A precision moves by its logarithm; this gives the derivative by the precision itself.
fn moves(before: &Model, after: &Model) -> Vec<f64> {
    let mut marked = before.clone();
    let layers = match before.stack() {
        Some(_) => &mut marked.directed_mut().unwrap().stack.down.layers,
        None => &mut marked.parameters_mut().undirected_mut().unwrap().machine.layers,
    };
    layers
        .iter_mut()
        .filter(|layer| layer.units == Gaussian)
        .for_each(|layer| layer.parameters.row_mut(1).fill(f32::NAN));
    let change =
        |(old, new, mark): (f64, f64, f64)| if mark.is_nan() { (new / old).ln() / old } else { new - old } / RATE;
    izip!(coordinates(before), coordinates(after), coordinates(&marked)).map(change).collect()
}

#[track_caller]
pub fn assert_gradient(updates: &[Vec<f64>], exact: &[f64], slack: f64, what: &str) {
    assert!(exact.iter().any(|slope| slope.abs() > 0.05), "{what} has no gradient to test");
    for (k, slope) in exact.iter().enumerate() {
        assert_replicates(
            &updates.iter().map(|update| update[k]).collect_vec(),
            *slope,
            slack,
            format!("{what}, parameter {k}"),
        );
    }
}

/// Three rows, each many times.
fn batch(model: &Model) -> (Vec<Row>, Rows) {
    let cells = Oracle::new(&harmonium_core::machine::Machine::independent(model.base().layers.clone()))
        .distribution()
        .draw(3, Key::new(1));
    (cells.clone(), to_rows(model.machine(), &cells.into_iter().cycle().take(30).collect_vec()))
}

/// Documents count for each word.
fn mean_over(cells: &[Row], model: &Model, score: impl Fn(usize, &Row) -> f64) -> f64 {
    let words = if model.machine().has_counts() { cells[0].iter().sum() } else { 1.0 };
    mean(&cells.iter().enumerate().map(|(k, row)| score(k, row)).collect_vec()) / words
}

#[test]
fn a_deep_machine_climbs_its_bound() {
    for model in dbms().iter().map(fitted) {
        let ((cells, rows), labels) = (batch(&model), [Some(2), None, Some(0)].repeat(10));
        let labels =
            model.label_units().map(|classes| Labelling { classes, of_rows: &labels, of_valid: &[], several: None });
        let label = |k: usize| labels.and_then(|labels| labels.of_rows[k]).map(usize::from);
        let exact = differences(&model, |model| {
            let log_p = log_likelihoods(model, &cells);
            mean_over(&cells, model, |k, row| log_p[k] - divergence(model, row, label(k)))
        });
        let training_data = TrainingData { labels, ..TrainingData::new(&rows) };
        let updates = first_updates(&model, training_data, |o| (o.mean_field, o.chains) = (Some(30), Some(50)));
        assert_gradient(&updates, &exact, 5e-4, &name(model.machine()));
    }
}

#[test]
fn with_a_sampled_posterior_it_climbs_the_likelihood_itself() {
    let unlabelled = dbms().into_iter().filter(|machine| machine.label().is_none()).collect_vec();
    for (machine, has_missing) in iproduct!(&unlabelled, [false, true]) {
        let model = fitted(machine);
        let cells = if has_missing { with_missing(machine, batch(&model).0) } else { batch(&model).0 };
        let rows = to_rows(machine, &cells.iter().cloned().cycle().take(30).collect_vec());
        let exact = differences(&model, |model| {
            let log_p = log_likelihoods(model, &cells);
            mean_over(&cells, model, |k, _| log_p[k])
        });
        // The rows of a chunk get enough sweeps at their first use.
        let training_data = TrainingData { is_chunk: true, ..TrainingData::new(&rows) };
        assert_gradient(&first_updates(&model, training_data, |o| o.chains = Some(50)), &exact, 5e-4, &name(machine));
    }
}

/// A step of the centred weights leaves the mean input to each layer as the biases' own step makes it.
#[test]
fn a_centred_step_is_the_plain_one_in_centred_parameters() {
    let model = directed(BITS, TWO, None);
    let (cells, rows) = batch(&model);
    let [plain, centred] = [true, false].map(|no_centring| {
        let mut o = with(|o: &mut TrainOptions| (o.optimizer, o.learning_rate) = (Some(Optimizer::Sgd), Some(RATE)));
        (o.no_centring, o.no_monitor) = (no_centring, true);
        let mut trainer =
            Trainer::new(TrainingData { init: Some(&model), ..TrainingData::new(&rows) }, &o, isa()).unwrap();
        trainer.step().unwrap();
        trainer.model().stack().unwrap().up.clone()
    });
    let before = &model.stack().unwrap().up;
    let means = (0..4).map(|unit| mean(&cells.iter().map(|row| row[unit]).collect_vec())).collect_vec();
    let [old, new] = [before, &centred].map(|network| fields(network, 1, std::slice::from_ref(&means)));
    for unit in 0..3 {
        let step = f64::from(plain.layers[1].bias()[unit] - before.layers[1].bias()[unit]);
        assert!(step.abs() > 1e-3, "unit {unit} has no gradient to test");
        assert_near(new[unit] - old[unit], step, 1e-5, "the mean input");
        for (lower, mean) in means.iter().enumerate() {
            let [plain, centred] =
                [&plain, &centred].map(|network| f64::from(network.couplings[0].weights.row(lower)[unit]));
            assert_near(centred, plain - mean * step, 1e-5, "the weight");
        }
    }
}

/// The recognition net learns the model's own rows and states, and with several draws the data's posterior as well.
#[test]
fn wake_sleep_climbs_the_bound_and_reweighted_wake_sleep_the_likelihood() {
    for (model, samples) in iproduct!(&directed_models(&[(Binary, 3)]), [1, 300]) {
        let (cells, rows) = batch(model);
        let every_row = Oracle::new(model.machine()).distribution().0;
        let known = every_row.iter().map(|(row, _)| (row, joints(model, row))).collect_vec();
        let cross_entropy = |moved: &Model, row: &Row, total: f64| -> f64 {
            let joints = &known.iter().find(|each| each.0 == row).unwrap().1;
            joints.iter().map(|(state, log_p)| (log_p - total).exp() * log_q(moved, row, state)).sum()
        };
        let exact = differences(model, |moved| {
            let mut generative = moved.clone();
            generative.directed_mut().unwrap().stack.up = model.stack().unwrap().up.clone();
            let wake = |_, row: &Row| match samples {
                1 => bound(&generative, row, None),
                _ => log_p(&generative, row) + cross_entropy(moved, row, log_p(model, row)),
            };
            mean_over(&cells, model, wake)
                + every_row.iter().map(|(row, _)| cross_entropy(moved, row, 0.0)).sum::<f64>()
        });
        // Normalised weights have a bias of the order of 1 / samples.
        let updates = first_updates(model, TrainingData::new(&rows), |o| o.samples = Some(samples));
        assert_gradient(&updates, &exact, 4e-3, &format!("{:?} with {samples} draws", model.family()));
    }
}

#[test]
fn the_generative_gradient_is_right_for_every_kind_of_column_and_for_gaps() {
    for visible in [MIXED, &[(Counts, 4)]] {
        let model = directed(visible, TWO, None);
        let cells = with_missing(model.machine(), batch(&model).0);
        let rows = to_rows(model.machine(), &cells.iter().cloned().cycle().take(30).collect_vec());
        let exact = differences(&model, |model| {
            let log_p = log_likelihoods(model, &cells);
            mean_over(&cells, model, |k, _| log_p[k])
        });
        let (first, updates) = (
            model.stack().unwrap().up.matrices().flat_map(Matrix::cells).count(),
            first_updates(&model, TrainingData::new(&rows), |o| o.samples = Some(300)),
        );
        assert_gradient(
            &updates.iter().map(|update| update[first..].to_vec()).collect_vec(),
            &exact[first..],
            4e-3,
            &name(model.machine()),
        );
    }
}

fn plain_finetuning(labelled: bool) -> FinetuneOptions {
    with(|o: &mut FinetuneOptions| {
        (o.optimizer, o.learning_rate, o.batch, o.epochs) = (Some(Optimizer::Sgd), Some(RATE), Some(30), Some(1 << 28));
        (o.dropout, o.input_dropout, o.no_monitor) = (labelled.then_some(0.0), labelled.then_some(0.0), true);
    })
}

fn models_to_finetune() -> Vec<Model> {
    let machines = [rbm(MIXED, (Binary, 3)), deep(BITS, TWO), deep(&[(Counts, 4)], TWO), dbms().remove(6)];
    machines.iter().map(fitted).chain(directed_models(MIXED)).collect()
}

/// The inputs of a model's classifier. A DBM's include its second layer's mean field, in bytes.
fn classifier_inputs(model: &Model, row: &Row, sweeps: usize) -> Values {
    let mut values = unit_values(model, row);
    if let Model::Dbm(dbm) = model {
        let guess = forward(&dbm.first_guess(), values.clone(), model.machine().layers.len() - 1);
        let above = mean_field_from(model.machine(), guess, sweeps, None).remove(1);
        values.push(above.iter().map(|mean| (255.0 * mean).round() / 255.0).collect());
    }
    values
}

/// Each layer of each row, moved against the finite differences of `log_p` by a share of the rows' spread.
fn adversarial_examples(rows: &[Values], share: f64, log_p: impl Fn(usize, Values) -> f64) -> Vec<Values> {
    let flat = rows.iter().map(|row| row.concat()).collect_vec();
    let variance = |unit: usize| {
        let cells = flat.iter().map(|row| row[unit]).collect_vec();
        mean(&cells.iter().map(|cell| (cell - mean(&cells)).powi(2)).collect_vec())
    };
    let distance = share * (0..flat[0].len()).map(variance).sum::<f64>().sqrt();
    let moved = |k: usize, layer: usize| {
        let at = |unit: usize, step: f64| {
            let mut row = rows[k].clone();
            row[layer][unit] += step;
            log_p(k, row)
        };
        let slopes = (0..rows[k][layer].len()).map(|unit| at(unit, 1e-4) - at(unit, -1e-4)).collect_vec();
        let norm = slopes.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        izip!(&rows[k][layer], slopes).map(|(cell, slope)| cell - distance * slope / norm).collect()
    };
    (0..rows.len()).map(|k| (0..rows[k].len()).map(|layer| moved(k, layer)).collect()).collect()
}

/// Compares a step of fine-tuning with finite differences. The run is resumed just before, with a mean field of so many sweeps.
fn assert_classifier_step(model: &Model, are_pictures: bool, adversarial: Option<f64>, sweeps: usize) {
    let (cells, rows) = batch(model);
    let labels = [Some(2), Some(1), Some(0)].repeat(10);
    let labels = Some(Labelling { classes: 3, of_rows: &labels, of_valid: &[], several: None });
    let mut options = plain_finetuning(true);
    options.adversarial = adversarial;
    let data = TrainingData { init: Some(model), labels, are_pictures, ..TrainingData::new(&rows) };
    let start = || Trainer::finetune(data, &options, run()).unwrap();
    let mut first = start();
    // The softmax starts at zero, and passes nothing back until it has grown.
    (0..400).for_each(|_| first.step().unwrap());
    let mut archive = checkpoint(&mut first);
    let Model::Classifier(mut stored) = first.model() else { panic!("it is no classifier") };
    stored.sweeps = sweeps;
    Model::Classifier(stored).store(&mut archive);
    let mut trainer = start();
    trainer.restore(first.record(), &archive).unwrap();
    let before = trainer.model();
    trainer.step().unwrap();

    let network = &before.classifier().unwrap().network;
    let last = network.layers.len() - 1;
    let plain = cells.iter().map(|row| classifier_inputs(model, row, sweeps)).collect_vec();
    let log_p = |k: usize, row: Values| forward(network, row, last)[last][2 - k].ln();
    let inputs = adversarial.map_or(plain.clone(), |share| adversarial_examples(&plain, share, log_p));
    let exact = differences(&before, |moved| {
        let network = &moved.classifier().unwrap().network;
        let values = inputs.iter().map(|row| forward(network, row.clone(), last)).collect_vec();
        let excess = |layer: usize| {
            let activity = |unit: usize| mean(&values.iter().map(|row| row[layer][unit]).collect_vec());
            mean(&(0..network.layers[layer].size()).map(|unit| (activity(unit) - 0.05).max(0.0)).collect_vec())
        };
        mean(&(0..3).map(|k| values[k][last][2 - k].ln()).collect_vec())
            - if are_pictures { 0.3 * (network.visible..last).map(excess).sum::<f64>() } else { 0.0 }
    });
    assert!(exact[..exact.len() - 9].iter().any(|slope| slope.abs() > 0.004));
    let found =
        izip!(coordinates(&before), coordinates(&trainer.model())).map(|(old, new)| (new - old) / RATE).collect_vec();
    assert_all_near(&found, &exact, 2e-4, name(&model.parameters().upward()));
    let predicted = before.class_probabilities(&rows, run()).unwrap().select([0]).cells().map(f64::from).collect_vec();
    assert_all_near(&predicted, &forward(network, plain[0].clone(), last)[last], 1e-3, "the probabilities");
}

#[test]
fn a_classifier_back_propagates_its_log_probability_less_the_cost_of_activity() {
    models_to_finetune().iter().for_each(|model| assert_classifier_step(model, false, None, 2));
    assert_classifier_step(&fitted(&deep(BITS, TWO)), true, None, 2);
}

#[test]
fn a_classifier_learns_from_rows_that_are_moved_against_their_labels() {
    for machine in [rbm(BITS, (Binary, 3)), deep(BITS, TWO)] {
        assert_classifier_step(&fitted(&machine), false, Some(0.3), 2);
    }
}

#[test]
fn only_black_and_white_pictures_get_adversarial_examples_by_default() {
    let model = fitted(&rbm(&[(Binary, 4)], (Binary, 3)));
    let labels = [Some(0), Some(1)].repeat(10);
    let labels = Some(Labelling { classes: 2, of_rows: &labels, of_valid: &[], several: None });
    let share = |[dark, light]: [u8; 2], are_pictures: bool, dropout: Option<f64>| {
        let cells = Cells::Bytes([dark, light, dark, light, light, dark, light, dark].repeat(10));
        let rows = Rows::new(vec![Part { units: Binary, columns: 4, cells }]);
        let data = TrainingData { init: Some(&model), labels, are_pictures, ..TrainingData::new(&rows) };
        let trainer = Trainer::finetune(data, &with(|o: &mut FinetuneOptions| o.dropout = dropout), run()).unwrap();
        let StageKind::Classification { adversarial, .. } = trainer.record().last.stage else {
            panic!("another stage")
        };
        adversarial
    };
    assert_eq!(share([20, 235], true, None), 0.15);
    assert_eq!(share([80, 175], true, None), 0.0);
    assert_eq!(share([20, 235], false, None), 0.0);
    assert_eq!(share([20, 235], true, Some(0.3)), 0.0);
}

#[test]
fn a_resumed_classifier_keeps_the_sweeps_of_its_mean_field() {
    for sweeps in [1, 10] {
        assert_classifier_step(&fitted(&deep(BITS, TWO)), false, None, sweeps);
    }
}

#[test]
fn an_autoencoder_back_propagates_its_reconstruction() {
    let linear = fitted(&deep(MIXED, &[(Binary, 3), (Binary, 2)]));
    let mut chain = linear.machine().clone();
    chain.layers[4] = harmonium_core::units::Layer::neutral(Gaussian, 2);
    let linear = Autoencoder::of_stack(linear.base(), Stack::tied(&chain), Code::Real);
    for model in models_to_finetune().iter().chain([&linear]) {
        let (cells, rows) = batch(model);
        let mut trainer = Trainer::finetune(
            TrainingData { init: Some(model), ..TrainingData::new(&rows) },
            &plain_finetuning(false),
            run(),
        )
        .unwrap();
        let before = trainer.model();
        trainer.step().unwrap();
        let score = |moved: &Model, row: &Row| {
            let mut stack = moved.stack().unwrap().clone();
            // The precisions stay at 1.
            let real = stack.down.layers.iter_mut().filter(|layer| layer.units == Gaussian);
            real.for_each(|layer| layer.parameters.row_mut(1).fill(1.0));
            let code = forward(&stack.up, unit_values(model, row), stack.up.layers.len() - 1).pop().unwrap();
            let visible = outputs(&stack, &forward(&stack.down, vec![code], stack.depth() - 1));
            Oracle::new(&visible).log_likelihoods(std::slice::from_ref(row))[0]
        };
        let exact = differences(&before, |moved| mean_over(&cells, moved, |_, row| score(moved, row)));
        assert_all_near(&moves(&before, &trainer.model()), &exact, 3e-4, name(&model.parameters().upward()));
    }
}

/// Rows from three noisy patterns, with the pattern of each.
fn patterns(count: usize, columns: usize) -> (Rows, Vec<Option<u16>>) {
    let bit = |row: usize, column: usize| {
        f64::from((column % 3 == row % 3) != (Key::new(row as u64).with(column as u64).uniform() < 0.05))
    };
    let cells = (0..count).map(|row| (0..columns).map(|column| bit(row, column)).collect()).collect_vec();
    (
        to_rows(&rbm(&[(Binary, columns)], (Binary, 1)), &cells),
        (0..count).map(|row| (row % 4 > 0).then_some((row % 3) as u16)).collect(),
    )
}

fn options(model: Family, hidden: &[usize], change: impl FnOnce(&mut TrainOptions)) -> TrainOptions {
    let mut o = with(|o: &mut TrainOptions| (o.model, o.hidden) = (Some(model), Some(hidden.to_vec())));
    change(&mut o);
    o
}

/// The patterns' entropy is 3.5 nats, and independent columns score 7.8.
#[test]
fn every_family_learns_with_its_defaults() {
    let (rows, labels) = patterns(300, 12);
    let labels = Labelling { classes: 3, of_rows: &labels, of_valid: &[], several: None };
    let schemes = [Pretraining::First, Pretraining::Doubled, Pretraining::Tripled, Pretraining::None];
    let dbms = schemes.map(|scheme| options(Family::Dbm, &[6, 4, 3], |o| o.pretraining = Some(scheme)));
    let tempered = options(Family::Dbm, &[6, 8], |o| o.sampler = Some(Sampler::ParallelTempering));
    let others = [Family::Dbn, Family::Helmholtz].map(|family| options(family, &[6, 4], |_| {}));
    for (o, labelled) in iproduct!(dbms.iter().chain(&others).chain([&tempered]), [false, true]) {
        if labelled && (o.model == Some(Family::Helmholtz) || o.pretraining.is_some()) {
            continue;
        }
        let training_data = TrainingData { labels: labelled.then_some(labels), ..TrainingData::new(&rows) };
        let mut o = o.clone();
        o.no_monitor = true;
        let model = finish(&mut Trainer::new(training_data, &o, isa()).unwrap()).unwrap();
        let score = try_evaluate(&model, &rows, &evaluation(&[Method::Exact], 1, 2)).unwrap().best().1.value;
        assert!(score > -4.5, "{score} with {o:?}");
        if labelled {
            let chances = model.class_probabilities(&rows, run()).unwrap();
            assert!((0..300).filter(|&row| chances.row(row)[row % 3] < 0.5).count() < 10, "{o:?}");
        }
    }
}

#[test]
fn a_deep_machine_starts_as_good_as_its_rbm() {
    let rows = patterns(300, 9).0;
    let [rbm, dbm] = [(Family::Rbm, &[4][..]), (Family::Dbm, &[4, 5, 3])].map(|(family, hidden)| {
        let mut o = options(family, hidden, |o| (o.epochs, o.no_monitor) = (Some(300), true));
        if family == Family::Dbm {
            (o.pretraining_epochs, o.epochs) = (Some(vec![300]), Some(0));
        }
        let model = finish(&mut trainer(&rows, None, &o)).unwrap();
        try_evaluate(&model, &rows, &evaluation(&[Method::Exact], 1, 2)).unwrap().best().1.value
    });
    assert_near(dbm, rbm, 0.01, "the grown machine");
}

#[test]
fn a_wide_layer_of_a_belief_net_starts_as_good_as_the_rbm_below_it() {
    let rows = patterns(300, 9).0;
    let score = |o: TrainOptions| {
        let model = finish(&mut trainer(&rows, None, &o)).unwrap();
        try_evaluate(&model, &rows, &evaluation(&[Method::Exact], 1, 2)).unwrap().best().1.value
    };
    // A net's first layer is trained by SGD in so short a run.
    let rbm = score(options(Family::Rbm, &[4], |o| (o.epochs, o.optimizer) = (Some(300), Some(Optimizer::Sgd))));
    let [narrow, wide] = [8, 11].map(|top| {
        score(options(Family::Dbn, &[4, top], |o| (o.pretraining_epochs, o.epochs) = (Some(vec![300, 0]), Some(0))))
    });
    assert_near(wide, rbm, 0.01, "the mirrored net");
    assert!(narrow < rbm - 0.1, "{narrow} against {rbm}");
}

#[test]
fn a_given_rbm_is_the_first_layer_of_a_deep_model() {
    let rows = patterns(300, 9).0;
    let score = |model: &Model| try_evaluate(model, &rows, &evaluation(&[Method::Exact], 1, 2)).unwrap().best().1.value;
    let first = finish(&mut trainer(&rows, None, &options(Family::Rbm, &[4], |o| o.epochs = Some(300)))).unwrap();
    let grow =
        |o: &TrainOptions| Trainer::new(TrainingData { init: Some(&first), ..TrainingData::new(&rows) }, o, isa());
    for family in [Family::Dbm, Family::Dbn] {
        let with_epochs = |epochs: usize| {
            options(family, &[4, 11], |o| {
                (o.epochs, o.pretraining_epochs) = (Some(epochs), (family == Family::Dbn).then(|| vec![epochs]))
            })
        };
        let grown = finish(&mut grow(&with_epochs(0)).unwrap()).unwrap();
        assert_eq!((grown.family(), grown.hidden_sizes()), (family, vec![4, 11]));
        assert_near(score(&grown), score(&first), 0.01, family);
        assert_resumes(|| grow(&with_epochs(2)).unwrap());
        assert_refused(grow(&options(family, &[5, 11], |_| {})).map(drop), "must begin with its 4 units");
        let for_each_layer = options(family, &[4, 11], |o| o.pretraining_epochs = Some(vec![1, 1]));
        assert_refused(grow(&for_each_layer).map(drop), "stands for the first layer's pretraining");
    }
}

#[test]
fn a_machine_that_grows_from_an_rbm_takes_over_its_optimiser_and_its_rows() {
    let rows = patterns(300, 9).0;
    let mut first = trainer(
        &rows,
        None,
        &options(Family::Rbm, &[4], |o| (o.epochs, o.optimizer) = (Some(30), Some(Optimizer::Sgd))),
    );
    let (model, record) = (finish(&mut first).unwrap(), first.record());
    assert_eq!(record.rows, 300);
    for (init_record, optimizer, rejoined) in [(Some(&record), Optimizer::Sgd, Some(0)), (None, Optimizer::Adam, None)]
    {
        let data = TrainingData { init: Some(&model), init_record, ..TrainingData::new(&rows) };
        let o = options(Family::Dbm, &[4, 3], |o| o.epochs = Some(3));
        let grown = Trainer::new(data, &o, isa()).unwrap().record();
        assert_eq!((grown.last.settings.optimizer, grown.course.rejoined), (optimizer, rejoined));
        assert_resumes(|| Trainer::new(data, &o, isa()).unwrap());
    }
}

/// Off centre, the first steps of a wide machine are many times too large.
#[test]
fn a_trained_hidden_layer_is_centred_on_the_data_from_the_start() {
    let rows = patterns(300, 9).0;
    let first = fitted(&rbm(&[(Binary, 9)], (Binary, 4)));
    // The belief net's top RBM has the data's second layer as its only hidden one.
    for (family, tier, layer) in [(Family::Dbm, 1, 1), (Family::Dbm, 2, 2), (Family::Dbn, 2, 1)] {
        let o = options(family, &[4, 11], |o| (o.epochs, o.no_monitor) = (Some(2), true));
        let data = TrainingData { init: Some(&first), ..TrainingData::new(&rows) };
        let mut trainer = Trainer::new(data, &o, isa()).unwrap();
        let features = trainer.model().encode(&rows, Some(tier), &Default::default(), run()).unwrap();
        let offsets = checkpoint(&mut trainer).matrix(&format!("trainer.means.{layer}")).unwrap();
        for (unit, offset) in offsets.cells().enumerate() {
            let activity = mean(&(0..300).map(|row| f64::from(features.row(row)[unit])).collect_vec());
            // A belief net's offsets are from 300 draws, whose mean has a standard error of 0.029 at the most.
            assert_near(offset.into(), activity, 3.0 * 0.029, format!("{family}, layer {tier}, unit {unit}"));
        }
    }
}

#[test]
fn only_a_long_run_of_wide_layers_on_pictures_starts_its_upper_units_sparse() {
    let rows = patterns(300, 9).0;
    let first = fitted(&rbm(&[(Binary, 9)], (Binary, 200)));
    for (are_pictures, upper, epochs, is_sparse) in
        [(true, 200, 3000, true), (false, 200, 3000, false), (true, 20, 3000, false), (true, 200, 30, false)]
    {
        let o = options(Family::Dbm, &[200, upper], |o| (o.epochs, o.no_monitor) = (Some(epochs), true));
        let data = TrainingData { init: Some(&first), are_pictures, ..TrainingData::new(&rows) };
        let model = Trainer::new(data, &o, isa()).unwrap().model();
        let activity =
            model.encode(&rows, Some(2), &Default::default(), run()).unwrap().cells().map(f64::from).collect_vec();
        assert_eq!(mean(&activity) < 0.25, is_sparse, "{are_pictures}, {upper}, {epochs}: {}", mean(&activity));
    }
}

#[test]
fn joint_training_keeps_the_optimiser_that_the_first_layer_chose() {
    let rows = patterns(300, 9).0;
    let o = options(Family::Dbm, &[4, 3], |o| o.epochs = Some(2));
    for (race, optimizer) in [(Race::Sgd, Optimizer::Sgd), (Race::Planned, Optimizer::Adam)] {
        let mut first = trainer(&rows, None, &o);

        let archive = checkpoint(&mut first);
        let mut record = first.record();
        record.course.race = race;
        let mut resumed = trainer(&rows, None, &o);
        resumed.restore(record, &archive).unwrap();
        finish(&mut resumed).unwrap();
        assert_eq!(resumed.record().last.settings.optimizer, optimizer);
    }
}

#[test]
fn the_recognition_net_learns_to_foresee_the_mean_field() {
    let model = fitted(&deep(BITS, TWO));
    let (cells, rows) = batch(&model);
    let mut frozen =
        with(|o: &mut TrainOptions| (o.learning_rate, o.epochs, o.no_monitor) = (Some(0.0), Some(4000), true));
    frozen.mean_field = Some(3);
    let trained = finish(
        &mut Trainer::new(TrainingData { init: Some(&model), ..TrainingData::new(&rows) }, &frozen, isa()).unwrap(),
    )
    .unwrap();
    let miss = |guessing: &Model| {
        let of_row = |row: &Row| {
            izip!(
                forward(
                    &Network(
                        guessing
                            .networks()
                            .first()
                            .map_or_else(|| Network::bottom_up(guessing.machine()).0, |&own| own.clone())
                    ),
                    vec![row.clone()],
                    2
                )[1..]
                    .concat(),
                mean_field(&model, row, None).concat()
            )
            .map(|(a, b)| (a - b).abs())
            .sum()
        };
        mean(&cells.iter().map(of_row).collect_vec())
    };
    assert!(miss(&trained) < 0.1 * miss(&model), "{} against {}", miss(&trained), miss(&model));
}

fn checkpoint(trainer: &mut Trainer) -> Archive {
    let mut archive = Archive::default();
    archive.put_field("record", &trainer.record());
    trainer.model().store(&mut archive);
    trainer.store(&mut archive);
    Archive::from_bytes(&archive.to_bytes()).unwrap()
}

/// A new trainer takes over after every few updates, on another number of threads.
pub fn assert_resumes<'a>(start: impl Fn() -> Trainer<'a> + Sync) {
    let on = |threads: usize| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let whole = on(1).install(|| finish(&mut start()).unwrap());
    let (mut archive, mut stages) = (checkpoint(&mut start()), Vec::new());
    for threads in (1..=3).cycle() {
        let ended = on(threads).install(|| {
            let mut trainer = start();
            trainer.restore(archive.field("record").unwrap(), &archive).unwrap();
            stages.push(trainer.record().stage);
            for _ in 0..3 {
                if !trainer.is_finished() {
                    trainer.step().unwrap();
                }
            }
            archive = checkpoint(&mut trainer);
            trainer.is_finished().then(|| (trainer.model(), trainer.record()))
        });
        if let Some((model, record)) = ended {
            assert!(model == whole && Model::restore(&archive).unwrap() == whole, "{record}");
            return assert_eq!(stages.into_iter().dedup().count(), record.stages().count());
        }
    }
}

#[test]
fn a_run_resumes_in_any_stage_to_the_same_model_on_any_threads() {
    let ((rows, labels), (valid, of_valid)) = (patterns(300, 200), patterns(30, 200));
    let labels = Some(Labelling { classes: 3, of_rows: &labels, of_valid: &of_valid, several: None });
    let training_data = TrainingData { valid: Some(&valid), ..TrainingData::new(&rows) };
    for (family, labels) in [
        (Family::Dbm, labels),
        (Family::Dbm, None),
        (Family::Dbn, labels),
        (Family::Autoencoder, None),
        (Family::Helmholtz, None),
    ] {
        let o = options(family, &[150, 70, 40], |o| {
            (o.epochs, o.pretraining_epochs) = (Some(2), (family != Family::Helmholtz).then(|| vec![2]))
        });
        assert_resumes(|| Trainer::new(TrainingData { labels, ..training_data }, &o, isa()).unwrap());
    }
    let (model, o) = (
        fitted(&deep(&[(Binary, 200)], &[(Binary, 150), (Binary, 70)])),
        with(|o: &mut FinetuneOptions| o.epochs = Some(2)),
    );
    assert_resumes(|| {
        Trainer::finetune(TrainingData { labels, init: Some(&model), ..training_data }, &o, run()).unwrap()
    });
}
