//! Completions, denoised rows and features against exact posteriors.
//!
//! Each row is given many times. Every copy has chains of its own, so the answers are replicates.

use crate::check::*;
use crate::models::run;
use crate::models::*;
use crate::oracle::{Distribution, Oracle, Row, columns};
use harmonium_core::Key;
use harmonium_core::infer::InferOptions;
use harmonium_core::learn::Schedule;
use harmonium_core::machine::Machine;
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units::{Binary, Categorical, Counts, Gaussian, Spin};
use harmonium_core::units::{Layer, Units};
use itertools::{Itertools, iproduct, izip};

const COPIES: usize = 100;
const SWEEPS: usize = 60;
const CHAINS: usize = 4;
/// A spread about the chains' own mean is biased by about one part in their number.
const BIAS: f64 = 2.0 / (SWEEPS * CHAINS) as f64;

fn options() -> InferOptions {
    with(|o: &mut InferOptions| (o.sweeps, o.chains) = (Some(SWEEPS), Some(CHAINS)))
}

fn machines() -> Vec<Machine> {
    every_machine().into_iter().filter(|machine| !machine.has_counts()).collect()
}

/// A typical row with only its second cell observed.
fn mostly_gaps(machine: &Machine) -> Row {
    let mut row = Oracle::new(machine).blank();
    row[1] = typical_rows(machine, 1)[0][1];
    row
}

fn copies(machine: &Machine, row: &Row, count: usize) -> Rows {
    to_rows(machine, &vec![row.clone(); count])
}

fn column_of(rows: &Rows, column: usize) -> Vec<f64> {
    from_rows(rows).iter().map(|row| row[column]).collect()
}

fn column_units(machine: &Machine) -> impl Iterator<Item = (usize, Units)> + '_ {
    columns(machine).map(|(index, _)| machine.layers[index].units).enumerate()
}

/// The likeliest cell of a discrete column, and its probability. Near a tie there is none: whichever cell happens to
/// lead in the chains is chosen, and so looks surer than it is.
fn clear_favourite(exact: &Distribution, column: usize, units: Units) -> Option<(f64, f64)> {
    let chance = |cell: f64| (cell, exact.moments(|row| f64::from(row[column] == cell)).0);
    let ranked =
        (0..units.choices()?).map(|cell| chance(cell as f64)).sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
    (ranked[0].1 - ranked[1].1 > 0.2).then_some(ranked[0])
}

/// Real guesses must average to the mean. Two in three discrete ones must be the likeliest cell.
#[track_caller]
pub fn assert_best_guesses(machine: &Machine, guesses: &Rows, exact: &Distribution) {
    for (column, units) in column_units(machine) {
        let (found, what) = (column_of(guesses, column), format!("{}, column {column}", name(machine)));
        if units == Gaussian {
            assert_replicates(&found, exact.moments(|row| row[column]).0, 1e-5, what);
        } else if let Some((cell, _)) = clear_favourite(exact, column, units) {
            assert!(3 * found.iter().filter(|&&guess| guess == cell).count() > 2 * found.len(), "{what}");
        }
    }
}

#[test]
fn completions_have_the_posteriors_best_guesses_and_their_uncertainty() {
    for machine in &machines() {
        let row = mostly_gaps(machine);
        let exact = Oracle::new(machine).posterior(&row);
        let found = fitted(machine).complete(&copies(machine, &row, COPIES), 0, &options(), run()).unwrap();
        assert_best_guesses(machine, &found.best, &exact);
        for (column, units) in column_units(machine) {
            let (doubts, what) = (column_of(&found.uncertainty, column), format!("{}, column {column}", name(machine)));
            if units == Gaussian {
                assert_replicates(&doubts, exact.moments(|row| row[column]).1.sqrt(), BIAS, what);
            } else if let Some((cell, chance)) = clear_favourite(&exact, column, units) {
                // A copy that chose the other of two cells doubts that one.
                let as_chance = |(doubt, guess): (f64, f64)| if guess == cell { 1.0 - doubt } else { doubt };
                let chances = izip!(doubts, column_of(&found.best, column)).map(as_chance).collect_vec();
                assert_replicates(&chances, chance, BIAS, what);
            }
        }
    }
}

#[test]
fn drawn_completions_follow_the_joint_posterior() {
    for machine in &machines() {
        let row = mostly_gaps(machine);
        let found = fitted(machine).complete(&copies(machine, &row, 400), 6, &options(), run()).unwrap();
        let draws = to_rows(machine, &found.draws.iter().flat_map(from_rows).collect_vec());
        assert_eq!(draws.len(), 400 * 6);
        assert_follows(machine, &draws, &Oracle::new(machine).posterior(&row), "completed");
    }
}

#[test]
fn observed_cells_never_change() {
    for machine in &machines() {
        let mut given = with_missing(machine, typical_rows(machine, 30));
        if matches!(machine.layers[0].units, Binary | Spin) {
            given[0][0] = 0.3;
        }
        let found = fitted(machine).complete(&to_rows(machine, &given), 2, &options(), run()).unwrap();
        for rows in found.draws.iter().chain([&found.best]) {
            given.iter().zip_eq(from_rows(rows)).for_each(|(given, found)| assert_keeps(given, &found));
        }
        let mut doubts = izip!(given.concat(), from_rows(&found.uncertainty).concat());
        assert!(doubts.all(|(given, doubt)| given.is_nan() == (doubt > 0.0)), "{}", name(machine));
    }
}

#[test]
fn a_column_that_always_agrees_with_another_is_filled_from_it() {
    let like = rbm(&[(Binary, 2)], (Binary, 3));
    let given = (0..200).map(|k| vec![(k % 2) as f64, if k % 7 < 2 { f64::NAN } else { (k % 2) as f64 }]).collect_vec();
    let (rows, mut training) = (to_rows(&like, &given), training(&like));
    (training.learning_rate, training.schedule, training.weight_decay) =
        (Some(0.5), Some(Schedule::Linear), Some(0.005));
    (training.epochs, training.chains) = (Some(100), Some(100));
    let model = finish(&mut trainer(&rows, None, &training)).unwrap();
    let best = model.complete(&rows, 0, &options(), run()).unwrap().best;
    assert_eq!(column_of(&best, 1), column_of(&rows, 0));
}

/// The posterior of the clean row, given a copy with this much noise.
fn given_noisy(machine: &Machine, noisy: &Row, noise: f64) -> Distribution {
    let oracle = Oracle::new(machine);
    let mut clean = oracle.completions(&oracle.blank());
    for (row, log_weight) in &mut clean {
        let of_column = |(column, units): (usize, Units)| match units.choices() {
            None => -0.5 * ((row[column] - noisy[column]) / noise).powi(2),
            Some(_) if row[column] == noisy[column] => (1.0 - noise).ln(),
            Some(choices) => (noise / (choices - 1) as f64).ln(),
        };
        *log_weight += column_units(machine).map(of_column).sum::<f64>();
    }
    Distribution::from_log_weights(clean)
}

#[test]
fn denoising_gives_the_posteriors_best_guesses() {
    const NOISE: f64 = 0.4;
    for machine in &machines() {
        for noisy in Oracle::new(&scaled(machine, 0.3)).distribution().draw(2, Key::new(1)) {
            let found = fitted(machine).denoise(&copies(machine, &noisy, COPIES), Some(NOISE), &options(), run());
            assert_best_guesses(machine, &found.unwrap(), &given_noisy(machine, &noisy, NOISE));
        }
    }
}

/// p(y | x) for a level that is cut off at black and white, up to a factor that does not depend on x.
fn grey_likelihood(noisy: f64, clean: f64, sigma: f64) -> f64 {
    let beyond = |distance: f64| libm::erfc(distance / (sigma * 2f64.sqrt()));
    match noisy {
        0.0 => beyond(clean),
        1.0 => beyond(1.0 - clean),
        _ => (-0.5 * ((noisy - clean) / sigma).powi(2)).exp(),
    }
}

#[test]
fn denoising_grey_rows_loses_little_against_the_exact_posterior() {
    const SIGMA: f64 = 0.4;
    for machine in [rbm(&[(Binary, 5)], (Binary, 3)), fully_visible((Binary, 5))] {
        let prior = Oracle::new(&machine).distribution();
        let clean = prior.draw(4000, Key::new(1));
        let spoil = |(row, cells): (usize, &Row)| {
            let noise = |column: usize| SIGMA * Key::new(2).with(row as u64).with(column as u64).normal();
            cells.iter().enumerate().map(|(column, x)| (x + noise(column)).clamp(0.0, 1.0)).collect_vec()
        };
        let noisy = clean.iter().enumerate().map(spoil).collect_vec();
        let posterior = |noisy: &Row| {
            let log_likelihood =
                |x: &Row| izip!(noisy, x).map(|(&y, &x)| grey_likelihood(y, x, SIGMA).ln()).sum::<f64>();
            Distribution::from_log_weights(
                prior.0.iter().map(|(x, p)| (x.clone(), p.ln() + log_likelihood(x))).collect(),
            )
        };
        let exact = noisy.iter().map(posterior).collect_vec();
        for noise in [Some(SIGMA), None] {
            let found = fitted(&machine).denoise(&to_rows(&machine, &noisy), noise, &options(), run()).unwrap();
            // A guess's expected squared error is the posterior's variance, plus its squared distance from that mean.
            let mut least = 0.0;
            let mut excess = 0.0;
            for ((row, exact), column) in iproduct!(exact.iter().enumerate(), 0..5) {
                let (mean, variance) = exact.moments(|x| x[column]);
                least += variance;
                excess += (f64::from(found.parts[0].cell(row, column)) - mean).powi(2);
            }
            // The spread of the clean levels is learned from the rows, which may cost a tenth.
            assert!(excess < 0.1 * least, "{}, noise {noise:?}: {excess} beyond {least}", name(&machine));
        }
    }
}

#[test]
fn denoising_overrules_a_colour_just_when_the_odds_do() {
    // Colour 0 is eight times as common as colour 1, and turns into it with chance q / 2. They tie at q = 0.2.
    let mut machine = Machine::independent(vec![Layer::neutral(Categorical(3), 1)]);
    machine.layers[0].bias_mut()[0] = 8f32.ln();
    for (noise, expected) in [(0.19, 1.0), (0.21, 0.0)] {
        let found = fitted(&machine).denoise(&copies(&machine, &vec![1.0], 1), Some(noise), &options(), run());
        assert_eq!(column_of(&found.unwrap(), 0), [expected]);
    }
}

#[test]
fn features_are_the_hidden_means_with_gaps_averaged_over() {
    for machine in every_machine().iter().filter(|machine| machine.hidden().is_some()) {
        let (oracle, hidden) = (Oracle::new(machine), machine.hidden().unwrap());
        let whole = typical_rows(machine, 1).remove(0);
        let given = if machine.has_counts() { vec![whole] } else { vec![whole, mostly_gaps(machine)] };
        let rows = to_rows(machine, &given).select(&(0..COPIES * given.len()).map(|k| k % given.len()).collect_vec());
        let found = fitted(machine).encode(&rows, None, &options(), run()).unwrap();
        for ((k, row), unit) in iproduct!(given.iter().enumerate(), 0..hidden.size()) {
            let value = |h: &Row| match hidden.units {
                Units::Categorical(_) => f64::from(h[0] == unit as f64),
                Spin => 2.0 * h[0] - 1.0,
                _ => h[0],
            };
            let given_whole = |row: &Row| oracle.hidden_posteriors(row)[unit % hidden.columns].moments(value).0;
            let replicates = (k..rows.len()).step_by(given.len()).map(|row| found.row(row)[unit].into()).collect_vec();
            assert_replicates(&replicates, oracle.posterior(row).moments(given_whole).0, 1e-5, name(machine));
        }
    }
}

#[test]
fn grey_levels_enter_features_as_they_are() {
    let machine = rbm(&[(Binary, 3)], (Binary, 3));
    let posteriors = Oracle::new(&machine).hidden_posteriors(&vec![0.2, 1.0, 0.6]);
    for cells in [Cells::Bytes(vec![51, 255, 153]), Cells::Floats(vec![0.2, 1.0, 0.6])] {
        let rows = Rows::new(vec![Part { units: Binary, columns: 3, cells }]);
        let found =
            fitted(&machine).encode(&rows, None, &options(), run()).unwrap().cells().map(f64::from).collect_vec();
        assert_all_near(&found, &posteriors.iter().map(|h| h.moments(|h| h[0]).0).collect_vec(), 1e-6, "grey");
    }
}

#[test]
fn very_long_averages_lose_no_precision() {
    let machine = Machine::independent(vec![random_layer((Gaussian, 2), Key::new(1))]);
    let (oracle, mut options) = (Oracle::new(&machine), options());
    (options.sweeps, options.chains) = (Some(20_000), Some(50));
    let found = fitted(&machine).complete(&copies(&machine, &oracle.blank(), 1), 0, &options, run()).unwrap();
    let (mean, variance) = oracle.distribution().moments(|row| row[0]);
    assert_near(column_of(&found.best, 0)[0], mean, 1e-5, "the mean");
    assert_near(column_of(&found.uncertainty, 0)[0], variance.sqrt(), 1e-5, "the standard deviation");
}

#[test]
fn what_cannot_be_inferred_is_refused() {
    let (words, lateral) = (rbm(&[(Counts, 4)], (Binary, 3)), fully_visible((Binary, 5)));
    let [documents, bits] = [&words, &lateral].map(|machine| to_rows(machine, &typical_rows(machine, 2)));
    let (words, gappy, lateral) = (fitted(&words), copies(&lateral, &mostly_gaps(&lateral), 1), fitted(&lateral));
    assert_refused(words.complete(&documents, 0, &options(), run()), "no missing cells");
    assert_refused(words.denoise(&documents, Some(0.1), &options(), run()), "cannot be denoised");
    assert_refused(lateral.denoise(&bits, Some(0.5), &options(), run()), "--noise");
    assert_refused(lateral.denoise(&gappy, Some(0.1), &options(), run()), "`complete`");
    assert_refused(lateral.encode(&bits, None, &options(), run()), "no hidden units");
    assert_refused(lateral.complete(&documents, 0, &options(), run()), "the data has 4 counts");
}
