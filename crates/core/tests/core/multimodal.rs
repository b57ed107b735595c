//! A tiny machine with two pathways against enumeration, with and without an absent input.

use crate::check::*;
use crate::deep_oracle::{coordinates, differences, forward, sigmoid};
use crate::deep_training::{assert_gradient, assert_resumes, first_updates};
use crate::models::Parts;
use crate::models::run;
use crate::models::with_lengths;
use crate::models::*;
use crate::oracle::{Distribution, Oracle, Row, inputs, log_sum, states};
use harmonium_core::estimate::Method::{Ais, Exact, Raise};
use harmonium_core::infer::{Conditions, InferOptions, SampleOptions};
use harmonium_core::learn::{Labelling, Optimizer, Schedule};
use harmonium_core::machine::{Machine, Network};
use harmonium_core::models::{Family, FinetuneOptions, StageKind, TrainOptions};
use harmonium_core::rows::{Cells, Modality, Part, Rows};
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Units::{Binary, Counts, Gaussian};
use harmonium_core::{Key, Matrix, Model};
use itertools::{Itertools, iproduct, izip};

const WORDS: usize = 2;
const NAN: f64 = f64::NAN;

/// Three words or tags, and two bits.
fn machine(counts: bool) -> Machine {
    let pathways = [rbm(&[(if counts { Counts } else { Binary }, 3)], (Binary, 2)), rbm(&[(Binary, 2)], (Binary, 3))];
    let mut machine = Machine::abreast(&pathways).stacked(random_layer((Binary, 2), Key::new(7)));
    for (k, coupling) in (0..).zip(&mut machine.couplings).skip(2) {
        coupling.randomise(1.3, isa(), Key::new(k));
    }
    machine
}

fn model(machine: &Machine) -> Model {
    with_lengths(fitted(machine), &[if machine.has_counts() { WORDS as f32 } else { 1.0 }])
}

/// The log weight of one sequence of words, or of some bits, and values of every other unit.
fn log_weight(machine: &Machine, values: &[Vec<f64>]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let own = machine.layers.iter().zip(values).enumerate().map(|(index, (layer, values))| {
        let repeats = if machine.has_counts() && index == 2 { WORDS as f64 } else { 1.0 };
        repeats * dot(values, &layer.bias().iter().map(|&bias| bias.into()).collect_vec())
    });
    let pairs =
        machine.couplings.iter().map(|each| dot(&inputs(&each.weights, &values[each.lower]), &values[each.upper]));
    own.sum::<f64>() + pairs.sum::<f64>()
}

/// Every whole row that agrees with this one, once for each sequence of words, with its log weight.
fn completions(machine: &Machine, row: &Row) -> Vec<(Row, f64)> {
    let counted =
        |words: Vec<usize>| (0..3).map(|word| words.iter().filter(|&&own| own == word).count() as f64).collect_vec();
    let first = match machine.has_counts() {
        true => (0..WORDS).map(|_| 0..3).multi_cartesian_product().map(counted).collect(),
        false => states(&machine.layers[0]),
    };
    let weigh = |(first, second): (Vec<f64>, Vec<f64>)| {
        let hidden = machine.hidden_layers().iter().map(states).multi_cartesian_product();
        let all = hidden.map(|hidden| log_weight(machine, &[vec![first.clone(), second.clone()], hidden].concat()));
        let log_f = log_sum(all.collect_vec().into_iter());
        ([first, second].concat(), log_f)
    };
    let mut all = iproduct!(first, states(&machine.layers[1])).map(weigh).collect_vec();
    all.retain(|(whole, _)| whole.iter().zip(row).all(|(own, given)| given.is_nan() || own == given));
    all
}

/// A document's figure is that of its words in one order.
fn log_p(machine: &Machine, row: &Row) -> f64 {
    let total = |row: &Row| log_sum(completions(machine, row).into_iter().map(|each| each.1));
    let orders = if machine.has_counts() && row[..3].contains(&1.0) { 2.0_f64 } else { 1.0 };
    total(row) - total(&vec![NAN; 5]) - orders.ln()
}

fn cells() -> Vec<Row> {
    vec![vec![1.0, 0.0, 1.0, 0.0, 1.0], vec![NAN, NAN, NAN, 1.0, 0.0], vec![0.0, 1.0, 1.0, NAN, NAN]]
}

fn rows(machine: &Machine, cells: &[Row]) -> Rows {
    let emptied = |row: &Row| {
        row.iter()
            .enumerate()
            .map(|(k, &x)| if machine.has_counts() && k < 3 && x.is_nan() { 0.0 } else { x })
            .collect()
    };
    Rows {
        usual_words: if machine.has_counts() { WORDS as u32 } else { 0 },
        ..to_rows(machine, &cells.iter().map(emptied).collect_vec())
    }
}

#[test]
fn the_likelihood_sums_out_an_absent_input() {
    for machine in [false, true].map(machine) {
        let exact = cells().iter().map(|row| log_p(&machine, row)).collect_vec();
        let (model, rows) = (model(&machine), rows(&machine, &cells()));
        let summed = try_evaluate(&model, &rows, &evaluation(&[Exact], 1, 2)).unwrap();
        assert_all_near(&summed.scores, &exact, 5.0 * ROUNDING, name(&machine));
        let mut options = evaluation(&[Ais, Raise], 100, 200);
        options.samples = Some(4000);
        for (method, estimate) in
            try_evaluate(&model, &rows.select(&[0, 1, 2].repeat(10)), &options).unwrap().log_likelihood
        {
            assert_estimates(estimate, mean(&exact), format!("{method}, {}", name(&machine)));
        }
    }
}

#[test]
fn samples_and_generated_inputs_follow_the_machine() {
    for machine in [false, true].map(machine) {
        let options = with(|o: &mut SampleOptions| o.sweeps = Some(100));
        let drawn = from_rows(&model(&machine).sample(3000, Conditions::default(), &options, run()).unwrap().rows);
        let options = with(|o: &mut InferOptions| o.sweeps = Some(100));
        let given = rows(&machine, &cells());
        let [guesses, draws] =
            [0, 2000].map(|draws| model(&machine).generate(&given, draws, &options, run()).unwrap().0);
        let mut cases = vec![(vec![NAN; 5], drawn)];
        cases.extend((1..3).map(|k| (cells().remove(k), draws.iter().map(|draw| from_rows(draw).remove(k)).collect())));
        for ((k, (row, found)), column) in iproduct!(cases.iter().enumerate(), 0..5) {
            let exact = Distribution::from_log_weights(completions(&machine, row)).moments(|whole| whole[column]);
            let what = format!("{}, case {k}, column {column}", name(&machine));
            assert_draws(&found.iter().map(|each| each[column]).collect_vec(), exact, &what);
            if k > 0 {
                // Eight chains average fifty conditional means each, which are worth a hundred draws at least.
                assert_near(
                    from_rows(&guesses[0])[k][column],
                    exact.0,
                    LIMIT * (exact.1 / 100.0).sqrt() + ROUNDING,
                    what,
                );
            }
        }
    }
}

/// Each layer's mean field, with the gaps as further unknowns.
fn mean_field(machine: &Machine, row: &Row) -> Vec<Vec<f64>> {
    let mut values = machine.layers.iter().map(|layer| vec![0.5; layer.size()]).collect_vec();
    for (layer, unit) in
        (0..300).flat_map(|_| (0..5).flat_map(|layer| (0..machine.layers[layer].size()).map(move |unit| (layer, unit))))
    {
        let [off, on] = [0.0, 1.0].map(|x| {
            values[layer][unit] = x;
            log_weight(machine, &values)
        });
        let given = row.get(3 * layer + unit).copied().filter(|cell| layer < 2 && !cell.is_nan());
        values[layer][unit] = given.unwrap_or(sigmoid(on - off));
    }
    values
}

#[test]
fn the_fused_code_and_the_gradient_infer_an_absent_input() {
    let (machine, options) = (machine(false), with(|o: &mut InferOptions| o.sweeps = Some(100)));
    let (model, fields) = (model(&machine), cells().iter().map(|row| mean_field(&machine, row)).collect_vec());
    let codes = model.encode(&rows(&machine, &cells()), None, &options, run()).unwrap();
    let expected = fields.iter().flat_map(|values| values[4].clone()).collect_vec();
    assert_all_near(&codes.cells().map(f64::from).collect_vec(), &expected, 1e-4, "the code");

    let exact = differences(&model, |moved| {
        let log_z = log_sum(completions(moved.machine(), &vec![NAN; 5]).into_iter().map(|each| each.1));
        mean(&fields.iter().map(|values| log_weight(moved.machine(), values)).collect_vec()) - log_z
    });
    let rows = rows(&machine, &cells()).select(&[0, 1, 2].repeat(10));
    assert_gradient(
        &first_updates(&model, TrainingData::new(&rows), |o| o.mean_field = Some(60)),
        &exact,
        5e-4,
        "the bound",
    );
}

#[test]
fn only_rows_that_have_their_inputs_climb_the_likelihood_by_a_sampled_posterior() {
    let machine = machine(false);
    let model = model(&machine);
    let modalities = &[("a", 0..1), ("b", 1..2)].map(|(name, parts)| Modality { name: name.into(), parts });
    let [whole, lacking] = [[0, 0, 0], [0, 1, 2]].map(|chosen| rows(&machine, &cells()).select(&chosen.repeat(10)));
    let of = |rows| TrainingData { init: Some(&model), modalities, ..TrainingData::new(rows) };
    for (rows, expected) in [(&whole, None), (&lacking, Some(3))] {
        let stage = Trainer::new(of(rows), &TrainOptions::default(), isa()).unwrap().record().last.stage;
        assert!(matches!(stage, StageKind::Joint { mean_field, .. } if mean_field == expected), "{stage:?}");
    }
    let exact = differences(&model, |moved| log_p(moved.machine(), &cells()[0]));
    // The rows' chains settle during some updates that are too small to matter.
    let update = |seed: u64| {
        let mut o = with(|o: &mut TrainOptions| (o.optimizer, o.learning_rate) = (Some(Optimizer::Sgd), Some(1e-3)));
        (o.schedule, o.weight_decay, o.no_centring) = (Some(Schedule::Constant), Some(0.0), true);
        (o.no_monitor, o.seed) = (true, seed);
        let mut trainer = Trainer::new(of(&whole), &o, isa()).unwrap();
        let [before, after] = [6, 1].map(|steps| {
            (0..steps).for_each(|_| trainer.step().unwrap());
            coordinates(&trainer.model())
        });
        izip!(before, after).map(|(old, new)| (new - old) / 1e-3).collect_vec()
    };
    assert_gradient(&(0..60).map(update).collect_vec(), &exact, 5e-4, "the likelihood");
}

/// Each of 40 tags tells the class, and 400 other bits are noise.
#[test]
fn a_classifier_learns_from_a_few_tags_beside_many_features() {
    let key = Key::new(3);
    let tag = |row: usize| key.named("tag").with(row as u64).below(40);
    let noise = |row: usize, column: usize| key.with(row as u64).with(column as u64).below(2) as f32;
    let cells =
        [Matrix::from_fn(800, 400, noise), Matrix::from_fn(800, 40, |row, column| f32::from(column == tag(row)))];
    let part =
        |cells: Matrix| Part { units: Binary, columns: cells.columns(), cells: Cells::Floats(cells.cells().collect()) };
    let all = Rows::new(cells.map(part).into());
    let rows = all.select(&(0..400).collect_vec());
    let modalities = &[("image", 0..1), ("tags", 1..2)].map(|(name, parts)| Modality { name: name.into(), parts });
    let data = TrainingData { modalities, ..TrainingData::new(&rows) };
    let options = with(|o: &mut TrainOptions| (o.hidden, o.epochs, o.no_monitor) = (Some(vec![20]), Some(2), true));
    let model = finish(&mut Trainer::new(data, &options, isa()).unwrap()).unwrap();

    let classes = (0..400).map(|row| Some((tag(row) % 2) as u16)).collect_vec();
    let labels = Some(Labelling { classes: 2, of_rows: &classes, of_valid: &[], several: None });
    let options = with(|o: &mut FinetuneOptions| o.no_monitor = true);
    let [as_inputs, as_one_table] = [data.modalities, &[]].map(|modalities| {
        let data = TrainingData { init: Some(&model), labels, modalities, ..data };
        let classifier = finish(&mut Trainer::finetune(data, &options, run()).unwrap()).unwrap();
        let chances = classifier.class_probabilities(&all, run()).unwrap();
        (400..800).filter(|&row| chances.row(row)[tag(row) % 2] < 0.5).count()
    });
    assert!(2 * as_inputs < as_one_table, "{as_inputs} and {as_one_table} of 400 new rows are wrong");
}

#[test]
fn a_classifier_reads_the_pathways_and_back_propagates_through_both_routes() {
    let machine = machine(false);
    let cells = [vec![1.0, 0.0, 1.0, 0.0, 1.0], vec![0.0, 1.0, 1.0, 1.0, 0.0]];
    let (model, rows) = (model(&machine), rows(&machine, &cells).select(&[0, 1].repeat(10)));
    let classes = [Some(0), Some(1)].repeat(10);
    let labels = Some(Labelling { classes: 2, of_rows: &classes, of_valid: &[], several: None });
    let modalities = &[("a", 0..1), ("b", 1..2)].map(|(name, parts)| Modality { name: name.into(), parts });
    let data = TrainingData { init: Some(&model), labels, modalities, ..TrainingData::new(&rows) };
    let plain = with(|o: &mut FinetuneOptions| {
        (o.optimizer, o.learning_rate, o.batch, o.epochs) =
            (Some(Optimizer::Sgd), Some(0.125), Some(20), Some(1 << 28));
        (o.input_dropout, o.no_monitor) = (Some(0.0), true);
    });
    let mut trainer = Trainer::finetune(data, &plain, run()).unwrap();
    let [before, after] = [40, 1].map(|steps| {
        (0..steps).for_each(|_| trainer.step().unwrap());
        trainer.model()
    });
    let into_last = before.classifier().unwrap().network.couplings.iter().filter(|coupling| coupling.upper == 5);
    assert_eq!(into_last.map(|coupling| coupling.lower).collect_vec(), [4, 2, 3]);
    let exact = differences(&before, |moved| {
        let network = &moved.classifier().unwrap().network;
        let log_p = |k: usize| forward(network, vec![cells[k][..3].to_vec(), cells[k][3..].to_vec()], 5)[5][k].ln();
        0.5 * (log_p(0) + log_p(1))
    });
    let found = izip!(coordinates(&before), coordinates(&after)).map(|(old, new)| (new - old) / 0.125).collect_vec();
    assert_all_near(&found, &exact, 2e-4, "the gradient");
    let usual = with(|o: &mut FinetuneOptions| o.epochs = Some(3));
    assert_resumes(|| Trainer::finetune(data, &usual, run()).unwrap());
}

/// The first input always tells the class, and the second is a noisy copy that adds nothing to it.
#[test]
fn a_classifier_learns_to_do_without_its_better_input() {
    let machine = rbm_of_strength(&[(Binary, 2), (Binary, 2)], (Binary, 8), 0.5);
    let row = |k: usize| {
        let [class, hint] = [k % 2 == 1, (k % 2 == 1) != (k / 2).is_multiple_of(5)].map(f64::from);
        vec![class, 1.0 - class, hint, 1.0 - hint]
    };
    let (model, rows) = (fitted(&machine), to_rows(&machine, &(0..200).map(row).collect_vec()));
    let classes = [Some(0), Some(1)].repeat(100);
    let labels = Some(Labelling { classes: 2, of_rows: &classes, of_valid: &[], several: None });
    let modalities = &[("a", 0..1), ("b", 1..2)].map(|(name, parts)| Modality { name: name.into(), parts });
    let data = TrainingData { init: Some(&model), labels, modalities, ..TrainingData::new(&rows) };
    let options = with(|o: &mut FinetuneOptions| o.no_monitor = true);
    let classifier = finish(&mut Trainer::finetune(data, &options, run()).unwrap()).unwrap();
    let hints = to_rows(&machine, &[vec![0.0, 0.0, 1.0, 0.0], vec![0.0, 0.0, 0.0, 1.0]]);
    let chances = classifier.class_probabilities(&hints, run()).unwrap();
    // The hint is right in four rows of five.
    assert_all_near(&[chances.row(0)[1], chances.row(1)[0]].map(f64::from), &[0.8; 2], 0.05, "the hinted classes");
}

/// The first input has no weights in the model, so the guess at it is exactly the sigmoid of its biases.
#[test]
fn a_guess_at_an_absent_input_has_a_quarter_of_the_say_unless_it_is_real() {
    for (units, share) in [(Binary, 0.25), (Gaussian, 0.0)] {
        let mut machine = rbm(&[(units, 3), (Binary, 2)], (Binary, 4));
        machine.couplings[0].weights.scale(0.0);
        let cells = [vec![1.0, 0.0, 1.0, 0.0, 1.0], vec![0.0, 1.0, 1.0, 1.0, 0.0]];
        let (model, rows) = (fitted(&machine), to_rows(&machine, &cells).select(&[0, 1].repeat(10)));
        let classes = [Some(0), Some(1)].repeat(10);
        let labels = Some(Labelling { classes: 2, of_rows: &classes, of_valid: &[], several: None });
        let modalities = &[("a", 0..1), ("b", 1..2)].map(|(name, parts)| Modality { name: name.into(), parts });
        let data = TrainingData { init: Some(&model), labels, modalities, ..TrainingData::new(&rows) };
        let options =
            with(|o: &mut FinetuneOptions| (o.epochs, o.learning_rate, o.no_monitor) = (Some(20), Some(0.05), true));
        assert_resumes(|| Trainer::finetune(data, &options, run()).unwrap());
        let classifier = finish(&mut Trainer::finetune(data, &options, run()).unwrap()).unwrap();

        let network = &classifier.classifier().unwrap().network;
        let guess = machine.layers[0].bias()[..3].iter().map(|&bias| sigmoid(bias.into())).collect_vec();
        let [alone, guessed] =
            [vec![0.0; 3], guess].map(|first| forward(network, vec![first, vec![0.0, 1.0]], 5)[5][0]);
        assert!((alone - guessed).abs() > 1e-3, "{alone} and {guessed}");
        let absent = to_rows(&machine, &[vec![NAN, NAN, NAN, 0.0, 1.0]]);
        let found = classifier.class_probabilities(&absent, run()).unwrap().row(0)[0];
        assert_near(found.into(), alone + share * (guessed - alone), 1e-5, format!("{units:?}"));
    }
}

#[test]
fn the_joint_units_above_an_rbms_pathways_are_its_own_where_those_are_nearly_linear() {
    let mut machine = rbm(&[(Binary, 3), (Binary, 2)], (Binary, 4));
    machine.couplings.iter_mut().for_each(|coupling| coupling.weights.scale(0.05));
    machine.layers[2].parameters.scale(0.1);
    let cells = vec![vec![1.0, 0.0, 1.0], vec![1.0, 1.0]];
    let joint = &forward(&Network::forked(&machine), cells.clone(), 4)[4];
    assert_all_near(joint, &forward(&machine, cells, 2)[2], 2e-3, "the joint layer");
}

#[test]
fn one_joint_layer_is_an_rbm_of_both_inputs() {
    let machine = rbm(&[(Binary, 3), (Binary, 2)], (Binary, 3));
    assert_all_near(
        &score(&machine, &cells(), Exact).scores,
        &Oracle::new(&machine).log_likelihoods(&cells()),
        ROUNDING,
        "flat",
    );
}

#[test]
fn a_run_with_pathways_resumes_in_any_stage() {
    let bit =
        |row: usize, column: usize| if row % 5 == column / 30 { f32::NAN } else { f32::from(row % 3 == column % 3) };
    let part = |first: usize| Part {
        units: Binary,
        columns: 30,
        cells: Cells::Floats(Matrix::from_fn(300, 30, |row, column| bit(row, first + column)).cells().collect()),
    };
    let rows = Rows::new(vec![part(0), part(30)]);
    let modalities = [("a", 0..1), ("b", 1..2)].map(|(name, parts)| Modality { name: name.into(), parts });
    for family in [Family::Multimodal, Family::Dbn, Family::Autoencoder] {
        let options = with(|o: &mut TrainOptions| {
            (o.model, o.hidden, o.epochs, o.pretraining_epochs) =
                (Some(family), Some(vec![8, 6, 4]), Some(2), Some(vec![2]));
        });
        assert_resumes(|| {
            Trainer::new(TrainingData { modalities: &modalities, ..TrainingData::new(&rows) }, &options, isa()).unwrap()
        });
    }
}
