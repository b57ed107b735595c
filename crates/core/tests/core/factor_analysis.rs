//! Real columns that are mostly missing, and the machine of Gaussian units that they get.

use crate::check::{assert_follows, assert_near};
use crate::determinism::{assert_same_on_any_threads, checkpoint, run_to_the_end};
use crate::models::*;
use crate::oracle::{Oracle, Row};
use harmonium_core::Key;
use harmonium_core::base::Archive;
use harmonium_core::infer::Conditions;
use harmonium_core::models::{StageKind, TrainOptions};
use harmonium_core::rows::{Cells, Part, Rows, fingerprint};
use harmonium_core::units::Units::Gaussian;
use itertools::{Itertools, izip};

const COLUMNS: usize = 100;
const NOISE: f64 = 0.5;

fn normal(seed: u64, row: usize, column: usize) -> f64 {
    Key::new(seed).with(row as u64).with(column as u64).normal()
}

/// A column's weights on two factors. The first is like a user's generosity, and the same in all columns.
fn loadings(column: usize) -> [f64; 2] {
    [0.6, 0.6 * normal(1, column, 0)]
}

/// Whole rows, and the same with four fifths of their cells missing.
fn ratings(count: usize) -> [Vec<Row>; 2] {
    let cell = |row: usize, column: usize| {
        let [first, second] = loadings(column);
        first * normal(2, row, 0) + second * normal(2, row, 1) + NOISE * normal(3, row, column)
    };
    let is_kept = |row: usize, column: usize| Key::new(4).with(row as u64).with(column as u64).uniform() < 0.2;
    [false, true].map(|blanks| {
        let shown =
            |row: usize, column: usize| if blanks && !is_kept(row, column) { f64::NAN } else { cell(row, column) };
        (0..count).map(|row| (0..COLUMNS).map(|column| shown(row, column)).collect()).collect()
    })
}

fn rows_of(cells: &[Row]) -> Rows {
    to_rows(&rbm(&[(Gaussian, COLUMNS)], (Gaussian, 1)), cells)
}

/// The best guesses at a row's cells, by one who knows their source.
fn ideal_guesses(row: &Row) -> Row {
    let seen = (0..COLUMNS).filter(|&column| !row[column].is_nan()).map(|column| (loadings(column), row[column]));
    let sum = |term: &dyn Fn([f64; 2], f64) -> f64| seen.clone().map(|(w, x)| term(w, x)).sum::<f64>() / NOISE.powi(2);
    let [a, d] = [0, 1].map(|k| 1.0 + sum(&|w, _| w[k] * w[k]));
    let b = sum(&|w, _| w[0] * w[1]);
    let [s, t] = [0, 1].map(|k| sum(&|w, x| w[k] * x));
    let factors = [d * s - b * t, a * t - b * s].map(|each| each / (a * d - b * b));
    (0..COLUMNS).map(|column| izip!(loadings(column), factors).map(|(w, h)| w * h).sum()).collect()
}

#[test]
fn mostly_missing_cells_are_guessed_nearly_as_well_as_their_source_would() {
    let [whole, given] = ratings(300);
    let rows = rows_of(&given);
    let model = finish(&mut trainer(&rows, None, &TrainOptions::default())).unwrap();
    let found = model.complete(&rows, 0, &Default::default(), run()).unwrap();
    let over_gaps = |values: Vec<f64>| {
        let gaps = izip!(values, given.concat()).filter(|pair| pair.1.is_nan()).collect_vec();
        gaps.iter().map(|pair| pair.0 * pair.0).sum::<f64>() / gaps.len() as f64
    };
    let error = |guesses: Vec<Row>| over_gaps(izip!(guesses.concat(), whole.concat()).map(|(a, b)| a - b).collect());
    let (own, ideal) = (error(from_rows(&found.best)), error(given.iter().map(ideal_guesses).collect()));
    // Three weights from a column's 60 cells add a twentieth to the squared error. Twice that is allowed.
    assert!(own < 1.1 * ideal, "{own} against {ideal}");
    assert_near(over_gaps(from_rows(&found.uncertainty).concat()) / own, 1.0, 0.1, "the stated over the true variance");
}

#[test]
fn it_is_the_default_only_for_mostly_missing_cells_and_without_options_of_gradient_steps() {
    let [whole, given] = ratings(30).map(|cells| rows_of(&cells));
    let stage = |rows: &Rows, options: TrainOptions| trainer(rows, None, &options).record().last.stage;
    let brief = || with(|o: &mut TrainOptions| (o.hidden, o.no_monitor) = (Some(vec![3]), true));
    assert_eq!(stage(&given, brief()), StageKind::FactorAnalysis);
    assert_eq!(stage(&whole, brief()), StageKind::Flat);
    let mut stepped = brief();
    stepped.learning_rate = Some(0.01);
    assert_eq!(stage(&given, stepped), StageKind::Flat);
}

#[test]
fn a_run_is_the_same_on_any_threads_and_from_any_checkpoint() {
    let rows = rows_of(&ratings(30)[1]);
    let options = with(|o: &mut TrainOptions| (o.epochs, o.no_monitor) = (Some(3), true));
    let new = || trainer(&rows, None, &options);
    assert_same_on_any_threads("factor analysis", || run_to_the_end(new()));
    let (whole, mut broken) = (run_to_the_end(new()), new());
    while !broken.is_finished() {
        let archive = Archive::from_bytes(&checkpoint(&mut broken)).unwrap();
        broken = new();
        broken.restore(archive.field("record").unwrap(), &archive).unwrap();
        broken.step().unwrap();
    }
    assert!(checkpoint(&mut broken) == whole);
}

#[test]
fn samples_are_exact_with_or_without_fixed_cells() {
    let machine = &rbm(&[(Gaussian, 2)], (Gaussian, 2));
    let (oracle, row) = (Oracle::new(machine), vec![1.3, f64::NAN]);
    let fixed = to_rows(machine, std::slice::from_ref(&row));
    for (fixed, exact) in [(None, oracle.distribution()), (Some(&fixed), oracle.posterior(&row))] {
        let conditions = Conditions { fixed, ..Default::default() };
        let drawn = fitted(machine).sample(4000, conditions, &Default::default(), run()).unwrap();
        assert!(drawn.mixing.is_none());
        assert_follows(machine, &drawn.rows, &exact, "drawn exactly");
    }
}

/// The same rows, with only their observed cells stored.
fn sparse_rows_of(cells: &[Row]) -> Rows {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in cells {
        for (column, &cell) in (0..).zip(row).filter(|(_, cell)| !cell.is_nan()) {
            columns.push(column);
            values.push(cell as f32);
        }
        starts.push(columns.len());
    }
    Rows::new(vec![Part { units: Gaussian, columns: COLUMNS, cells: Cells::Sparse { starts, columns, values } }])
}

#[test]
fn sparse_rows_give_the_results_of_dense_ones() {
    let [whole, mut cells] = ratings(40);
    cells[0] = whole[0].clone();
    cells[1].fill(f64::NAN);
    cells[2][..3].fill(0.0);
    let results = |rows: Rows, learning_rate: Option<f64>| {
        let options = with(|o: &mut TrainOptions| {
            (o.hidden, o.epochs, o.learning_rate, o.no_monitor) = (Some(vec![3]), Some(2), learning_rate, true)
        });
        let model = finish(&mut trainer(&rows, None, &options)).unwrap();
        let some = rows.select(&[2, 1, 0, 5]);
        let filled = model.complete(&some, 0, &Default::default(), run()).unwrap().best;
        let features = model.encode(&some, None, &Default::default(), run()).unwrap();
        let scores = model.evaluate(&some, &Default::default(), &Default::default(), run()).unwrap().scores;
        let gaps = (rows.missing_cells(), rows.parts[0].missing_by_column(), [0, 1].map(|row| rows.lacks(0, row)));
        (fingerprint(&rows), gaps, filled, features, scores)
    };
    for learning_rate in [None, Some(0.001)] {
        assert!(results(sparse_rows_of(&cells), learning_rate) == results(rows_of(&cells), learning_rate));
    }
}
