//! Filters, contacts, mutation scores, frequencies and neighbours, against sums written out in full.

use harmonium_core::analysis::inspect::*;
use harmonium_core::base::{isa, nearest, pearson};
use harmonium_core::infer::{Conditions, SampleOptions};
use harmonium_core::learn::{Objective, Optimizer};
use harmonium_core::machine::{ContactMap, Machine, PairScores, SEPARATION, Undirected};
use harmonium_core::models::{Family, TrainOptions};
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::{Layer, Units};
use harmonium_core::{Key, Matrix, Model, Run};
use itertools::iproduct;

const SITES: usize = 7;
const COLOURS: usize = 4;
const POTTS: Units = Units::Categorical(COLOURS as u16);
const WILD_TYPE: [u16; SITES] = [1, 3, 0, 2, 2, 1, 3];

fn random(rows: usize, columns: usize, scale: f32, key: Key) -> Matrix {
    Matrix::from_fn(rows, columns, |i, j| scale * key.with((i * columns + j) as u64).normal() as f32)
}

fn biased(units: Units, columns: usize, key: Key) -> Layer {
    Layer { units, columns, parameters: random(1, columns * units.per_column(), 0.5, key) }
}

fn rbm(hidden: Units, columns: usize, scale: f32) -> Machine {
    let mut machine = Machine::rbm(vec![biased(POTTS, SITES, Key::new(1))], biased(hidden, columns, Key::new(2)));
    machine.couplings[0].weights = random(SITES * COLOURS, columns * hidden.per_column(), scale, Key::new(3));
    machine
}

/// A Potts model in which `coupling(i, a, j, b)` is asked only for `i < j`.
fn potts(layer: Layer, coupling: impl Fn(usize, usize, usize, usize) -> f32) -> Machine {
    let (sites, size) = (layer.columns, layer.size());
    let mut machine = Machine::fully_visible(layer);
    machine.couplings[0].weights = Matrix::from_fn(size, size, |x, y| {
        let (x, y) = if x % sites < y % sites { (x, y) } else { (y, x) };
        if x % sites == y % sites { 0.0 } else { coupling(x % sites, x / sites, y % sites, y / sites) }
    });
    machine
}

fn random_potts() -> Machine {
    let coupling = |i, a, j, b| Key::new(4).with((((i * 9 + a) * 9 + j) * 9 + b) as u64).normal() as f32;
    potts(biased(POTTS, SITES, Key::new(1)), coupling)
}

fn sequences(cells: impl IntoIterator<Item = f32>, sites: usize) -> Rows {
    Rows::new(vec![Part { units: POTTS, columns: sites, cells: Cells::Floats(Vec::from_iter(cells)) }])
}

/// ln f of a sequence, with the hidden states listed one by one.
fn log_f(machine: &Machine, sequence: &[u16]) -> f64 {
    let on: Vec<usize> = (0..SITES).map(|site| usize::from(sequence[site]) * SITES + site).collect();
    let own: f64 = on.iter().map(|&unit| f64::from(machine.layers[0].bias()[unit])).sum();
    let input = |to: usize| on.iter().map(|&unit| f64::from(machine.couplings[0].weights.row(unit)[to])).sum::<f64>();
    let Some(hidden) = machine.hidden() else {
        return own + if machine.is_lateral() { on.iter().map(|&unit| input(unit)).sum::<f64>() / 2.0 } else { 0.0 };
    };
    let states = (0u32..1 << hidden.size()).filter(|state| !machine.is_mixture() || state.count_ones() == 1);
    let energy = |state: u32| -> f64 {
        (0..hidden.size()).filter(|k| state >> k & 1 == 1).map(|k| f64::from(hidden.bias()[k]) + input(k)).sum()
    };
    own + states.map(|state| energy(state).exp()).sum::<f64>().ln()
}

fn changed(changes: &[(usize, u16)]) -> [u16; SITES] {
    let mut sequence = WILD_TYPE;
    changes.iter().for_each(|&(site, colour)| sequence[site] = colour);
    sequence
}

#[test]
fn scans_and_variants_are_differences_of_log_probabilities() {
    let independent = Machine::independent(vec![biased(POTTS, SITES, Key::new(1))]);
    for machine in [rbm(Units::Binary, 3, 1.0), rbm(Units::Categorical(3), 1, 1.0), random_potts(), independent] {
        let truth = |changes: &[(usize, u16)]| log_f(&machine, &changed(changes)) - log_f(&machine, &WILD_TYPE);
        let scan = mutation_scan(&machine, &WILD_TYPE, isa().unwrap());
        for (site, colour) in iproduct!(0..SITES, 0..COLOURS) {
            assert!((scan[site][colour] - truth(&[(site, colour as u16)])).abs() < 1e-4, "{site} to {colour}");
        }
        // More than one block of chains, so that the wild type is in another than the first variant.
        let doubles = (0..600).map(|k: usize| vec![(k % 3, (k / 3 % 4) as u16), (3 + k % 4, (k / 12 % 4) as u16)]);
        let variants: Vec<_> = doubles.chain([vec![]]).collect();
        let scores = variant_scores(&machine, &WILD_TYPE, &variants, isa().unwrap(), &()).unwrap();
        assert_eq!(scores.len(), variants.len());
        for (score, variant) in scores.iter().zip(&variants) {
            assert!((score - truth(variant)).abs() < 1e-4, "{variant:?}");
        }
    }
}

/// The scores that the probabilities alone imply, from all double changes to the wild type.
fn brute_contacts(machine: &Machine) -> Vec<f64> {
    let norm = |(i, j): (usize, usize)| {
        let f = |a: usize, b: usize| log_f(machine, &changed(&[(i, a as u16), (j, b as u16)]));
        let mean = |of: &dyn Fn(usize) -> f64| (0..COLOURS).map(of).sum::<f64>() / COLOURS as f64;
        let centred = |(a, b)| f(a, b) - mean(&|k| f(k, b)) - mean(&|k| f(a, k)) + mean(&|k| mean(&|l| f(k, l)));
        if i == j { 0.0 } else { iproduct!(1..COLOURS, 1..COLOURS).map(|at| centred(at).powi(2)).sum::<f64>().sqrt() }
    };
    let norms: Vec<f64> = iproduct!(0..SITES, 0..SITES).map(norm).collect();
    let sum = |i: usize| norms[i * SITES..][..SITES].iter().sum::<f64>();
    let corrected = |(i, j): (usize, usize)| norms[i * SITES + j] - sum(i) * sum(j) / norms.iter().sum::<f64>();
    iproduct!(0..SITES, 0..SITES).map(|(i, j)| if i == j { 0.0 } else { corrected((i, j)) }).collect()
}

fn assert_close(ours: &[f64], truth: &[f64], share: f64) {
    let bound = share * truth.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    assert!(
        ours.len() == truth.len() && ours.iter().zip(truth).all(|(a, b)| (a - b).abs() < bound),
        "{ours:?} {truth:?}"
    );
}

fn contacts(machine: &Machine, variances: &[f32]) -> ContactMap {
    contact_map(machine, variances, &PairScores::new(&machine.layers[0], None, Some(0)), isa().unwrap(), &()).unwrap()
}

#[test]
fn a_potts_model_has_the_contacts_that_its_probabilities_imply() {
    let map = contacts(&random_potts(), &[]);
    assert_close(&map.scores, &brute_contacts(&random_potts()), 1e-4);
    let ranked = map.ranked(SEPARATION..SITES);
    assert!(ranked.is_sorted_by(|a, b| a.1 >= b.1));
    assert_eq!(itertools::sorted(ranked.iter().map(|(pair, _)| *pair)).collect::<Vec<_>>(), [[0, 5], [0, 6], [1, 6]]);
}

#[test]
fn so_has_an_rbm_with_weak_weights_in_any_gauge() {
    // The formula is of second order, so its relative error is about the size of the weights.
    let mut machine = rbm(Units::Binary, 3, 0.01);
    for (site, colour) in iproduct!(0..SITES, 0..COLOURS) {
        machine.couplings[0].weights.row_mut(colour * SITES + site)[0] += 0.1 * site as f32;
    }
    let rows = sequences(WILD_TYPE.map(f32::from), SITES);
    let variances = hidden_variances(&machine, &rows, isa().unwrap(), &()).unwrap();
    assert_close(&contacts(&machine, &variances).scores, &brute_contacts(&machine), 0.05);
}

#[test]
fn hidden_variances_follow_the_weights_of_rows() {
    let (machine, other) = (rbm(Units::Binary, 3, 1.0), changed(&[(0, 0), (4, 1)]));
    let of = |rows: &Rows| hidden_variances(&machine, rows, isa().unwrap(), &()).unwrap().into_iter().map(f64::from);
    let rows = sequences([WILD_TYPE, other].concat().into_iter().map(f32::from), SITES);
    let weighted = Rows { weights: Some(vec![0.6, 0.2]), ..rows.clone() };
    assert_close(&Vec::from_iter(of(&weighted)), &Vec::from_iter(of(&rows.select(&[0, 0, 0, 1]))), 1e-5);
}

#[test]
fn training_finds_planted_pairs_as_the_top_contacts() {
    let (sites, planted) = (16, [[0, 9], [2, 14], [3, 8], [6, 12]]);
    let coupling = |i, a, j, b| if planted.contains(&[i, j]) && (a + i) % COLOURS == b { 2.0 } else { 0.0 };
    let source = Model::from(Undirected::without_data(potts(biased(POTTS, sites, Key::new(5)), coupling)));
    let mut sampling = SampleOptions::default();
    sampling.sweeps = Some(30);
    let rows = source.sample(2000, Conditions::default(), &sampling, Run::new(&()).unwrap()).unwrap().rows;

    for family in [Family::Visible, Family::Rbm] {
        let mut options = TrainOptions::default();
        (options.model, options.optimizer, options.learning_rate) = (Some(family), Some(Optimizer::Adam), Some(0.02));
        (options.epochs, options.batch, options.weight_decay, options.no_monitor) =
            (Some(60), Some(100), Some(1e-3), true);
        match family {
            Family::Rbm => (options.hidden, options.sweeps) = (Some(vec![24]), Some(3)),
            _ => options.objective = Some(Objective::Pseudo),
        }

        let mut trainer = Trainer::new(TrainingData::new(&rows), &options, isa().unwrap()).unwrap();
        while !trainer.is_finished() {
            trainer.step().unwrap();
        }
        let machine = trainer.model().shallow().unwrap().clone();
        let variances = machine.hidden().map(|_| hidden_variances(&machine, &rows, isa().unwrap(), &()).unwrap());
        let ranked = contacts(&machine, &variances.unwrap_or_default()).ranked(SEPARATION..sites);
        assert_eq!(
            itertools::sorted(ranked[..4].iter().map(|(pair, _)| *pair)).collect::<Vec<_>>(),
            planted,
            "{family}"
        );
        assert!(ranked[3].1 > 2.0 * ranked[4].1, "{family}: {:?}", &ranked[..6]);
    }
}

#[test]
fn filters_sum_to_zero_over_real_colours_and_keep_their_differences() {
    let machine = rbm(Units::Binary, 3, 1.0);
    for (spare, unit, site) in iproduct!([false, true], 0..3, 0..SITES) {
        let (filters, kept) =
            (Filters::of(&machine, |_, _| COLOURS - usize::from(spare)), COLOURS - usize::from(spare));
        let shown = |colour: usize| filters.parts[0].row(unit)[colour * SITES + site];
        let stored = |colour: usize| machine.couplings[0].weights.row(colour * SITES + site)[unit];
        assert!((0..kept).map(shown).sum::<f32>().abs() < 1e-5 && (kept..COLOURS).all(|colour| shown(colour) == 0.0));
        assert!((1..kept).all(|colour| (shown(colour) - shown(0) - stored(colour) + stored(0)).abs() < 1e-5));
    }
}

#[test]
fn visible_means_and_the_lengths_of_filters_follow_their_formulas() {
    let mut machine = Machine::rbm(vec![Layer::neutral(Units::Binary, 2)], Layer::neutral(Units::Binary, 1));
    machine.layers[0].bias_mut()[1] = -30.0;
    machine.couplings[0].weights = Matrix::from_fn(2, 1, |unit, _| [3.0, 4.0][unit]);
    let means = visible_means(&machine, &Matrix::from_fn(1, 1, |_, _| 0.5), isa().unwrap()).parts[0].row(0);
    assert!((means[0] - 1.0 / (1.0 + (-1.5f32).exp())).abs() < 1e-4 && means[1] < 1e-6);
    let filters = Filters::of(&machine, |layer, _| machine.layers[layer].units.per_column());
    assert_close(&filters.norms(), &[5.0], 1e-6);
    assert_close(&filters.reaches(machine.visible_layers(), isa().unwrap()), &[1.5], 1e-3);
}

#[test]
fn frequencies_and_correlations_are_weighted_and_skip_gaps() {
    let rows = Rows { weights: Some(vec![3.0, 1.0, 4.0]), ..sequences([0.0, 1.0, 2.0, 3.0, 2.0, f32::NAN], 2) };
    assert_close(&frequencies(&rows), &[0.375, 0.0, 0.625, 0.0, 0.0, 0.75, 0.0, 0.25], 1e-9);
    let mut truth = [0.0; COLOURS * COLOURS];
    for (a, b, sign) in [(0, 1, 1.0), (2, 3, 1.0), (0, 3, -1.0), (2, 1, -1.0)] {
        truth[a * COLOURS + b] = sign * 0.75 * 0.25;
    }
    assert_close(&connected_correlations(&rows, &[[0, 1]]), &truth, 1e-9);
    assert_close(&[pearson(&[1.0, 2.0, 3.0], &[10.0, 30.0, 20.0]).unwrap()], &[0.5], 1e-9);
    assert_eq!(pearson(&[1.0, 2.0], &[3.0, 3.0]), None);
}

#[test]
fn nearest_rows_are_those_of_a_full_sort() {
    let (collection, queries) = (random(90, 5, 1.0, Key::new(6)), random(70, 5, 1.0, Key::new(7)));
    let mean = |k: usize| (0..90).map(|row| f64::from(collection.row(row)[k])).sum::<f64>() / 90.0;
    let dot =
        |x: &[f32], y: &[f32]| (0..5).map(|k| (f64::from(x[k]) - mean(k)) * (f64::from(y[k]) - mean(k))).sum::<f64>();
    for (sought, top) in iproduct!([Some(&queries), None], [1, 7, 1000]) {
        let found = nearest(&collection, sought, top, false, Run::new(&()).unwrap()).unwrap();
        assert_eq!(found.len(), sought.unwrap_or(&collection).rows());
        for (query, matches) in found.iter().enumerate() {
            let x = sought.unwrap_or(&collection).row(query);
            let cosine = |row: usize| {
                dot(x, collection.row(row)) / (dot(x, x) * dot(collection.row(row), collection.row(row))).sqrt()
            };
            let mut all: Vec<f64> = (0..90).filter(|&row| sought.is_some() || row != query).map(cosine).collect();
            all.sort_by(|a, b| b.total_cmp(a));
            all.truncate(top);
            assert_close(&matches.iter().map(|&(row, _)| cosine(row)).collect::<Vec<_>>(), &all, 1e-5);
            assert_close(&matches.iter().map(|&(_, ours)| ours.into()).collect::<Vec<_>>(), &all, 1e-5);
        }
    }
}

#[test]
fn joint_activity_is_that_of_sums_written_out() {
    let cell = |number: u64| f32::from(Key::new(number / 4).uniform() * Key::new(9).with(number).uniform() > 0.2);
    let cells = Vec::from_iter((0..4 * 50).map(cell));
    let weights = Vec::from_iter((0..50).map(|row| (1 + row % 4) as f32));
    let part = Part { units: Units::Binary, columns: 4, cells: Cells::Floats(cells.clone()) };
    let rows = Rows { weights: Some(weights.clone()), ..Rows::new(vec![part]) };
    let mean = |of: &dyn Fn(&[f32]) -> f32| {
        f64::from(
            cells.chunks(4).zip(&weights).map(|(row, weight)| weight * of(row)).sum::<f32>()
                / weights.iter().sum::<f32>(),
        )
    };
    let rates = [0, 1, 2, 3].map(|column| mean(&|row| row[column]));
    let counts = [0.0, 1.0, 2.0, 3.0, 4.0].map(|count| mean(&|row| f32::from(row.iter().sum::<f32>() == count)));
    assert_close(&active_counts(&rows), &counts, 1e-5);
    let mut independent = [0.0; 5];
    for state in 0..16u32 {
        let chance = |column: usize| if state >> column & 1 == 1 { rates[column] } else { 1.0 - rates[column] };
        independent[state.count_ones() as usize] += (0..4).map(chance).product::<f64>();
    }
    assert_close(&independent_counts(&rows), &independent, 1e-5);
    let triplets = [[0, 1, 2], [3, 0, 2]];
    let truth =
        triplets.map(|triplet| mean(&|row| triplet.iter().map(|&column| row[column] - rates[column] as f32).product()));
    assert_close(&triplet_correlations(&rows, &triplets), &truth, 1e-4);
}
