//! Fits by L-BFGS, against the pseudo-likelihood's gradient written out in full, and against known graphs.

use harmonium_core::base::{Archive, isa};
use harmonium_core::learn::Objective;
use harmonium_core::machine::Machine;
use harmonium_core::models::{Family, TrainOptions};
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Units;
use harmonium_core::{Key, Model};
use itertools::iproduct;

/// Rows of a Markov chain along the sites, which keeps its colour with the chance `stay` and otherwise draws one at random.
fn chain(units: Units, sites: usize, count: usize, stay: f64) -> Rows {
    let colours = units.choices().unwrap();
    let mut colour = 0;
    let cell = |number: usize| {
        let key = Key::new(7).with(number as u64);
        if number.is_multiple_of(sites) || key.uniform() > stay {
            colour = key.with(0).below(colours);
        }
        colour as f32
    };
    Rows::new(vec![Part { units, columns: sites, cells: Cells::Floats((0..count * sites).map(cell).collect()) }])
}

fn options(change: impl FnOnce(&mut TrainOptions)) -> TrainOptions {
    let mut options = TrainOptions::default();
    options.model = Some(Family::Visible);
    options.objective = Some(Objective::Pseudo);
    change(&mut options);
    options
}

fn finish(mut trainer: Trainer) -> Model {
    while !trainer.is_finished() {
        trainer.step().unwrap();
    }
    trainer.model()
}

fn fit(data: TrainingData, options: &TrainOptions) -> Machine {
    finish(Trainer::new(data, options, isa().unwrap()).unwrap()).shallow().unwrap().clone()
}

/// The largest derivative of the mean log pseudo-likelihood, less `decay` times the pairs' squared couplings.
fn largest_slope(machine: &Machine, rows: &Rows, decay: f64) -> f64 {
    let layer = &machine.layers[0];
    let weight = |a: usize, b: usize| f64::from(machine.couplings[0].weights.row(a)[b]);
    let is_binary = layer.units.per_column() == 1;
    let total: f64 = (0..rows.len()).map(|row| f64::from(rows.weight(row))).sum();
    let mut of_fields = vec![0.0; layer.size()];
    let mut of_pairs = vec![vec![0.0; layer.size()]; layer.size()];
    for row in 0..rows.len() {
        let cells = rows.parts[0].row(row).into_iter().enumerate();
        let unit = |(site, cell): (usize, f32)| match is_binary {
            true => (cell == 1.0).then_some(site),
            false => Some(cell as usize * layer.columns + site),
        };
        let on = Vec::from_iter(cells.filter_map(unit));
        let odds = |unit: usize| {
            (f64::from(layer.bias()[unit]) + on.iter().map(|&other| weight(unit, other)).sum::<f64>()).exp()
        };
        for site in 0..layer.columns {
            let sum = layer.units_of(site).map(odds).sum::<f64>() + f64::from(is_binary);
            for unit in layer.units_of(site) {
                let residual = (f64::from(on.contains(&unit)) - odds(unit) / sum) * f64::from(rows.weight(row)) / total;
                of_fields[unit] += residual;
                on.iter().for_each(|&other| of_pairs[unit][other] += residual);
            }
        }
    }
    let pairs = iproduct!(0..layer.size(), 0..layer.size()).filter(|(a, b)| a % layer.columns != b % layer.columns);
    let slopes = pairs.map(|(a, b)| of_pairs[a][b] + of_pairs[b][a] - 2.0 * decay * weight(a, b));
    slopes.chain(of_fields).fold(0.0, |most, slope| slope.abs().max(most))
}

fn coupled_pairs(machine: &Machine) -> Vec<[usize; 2]> {
    let layer = &machine.layers[0];
    let weights = &machine.couplings[0].weights;
    let is_coupled =
        |&[i, j]: &[usize; 2]| iproduct!(layer.units_of(i), layer.units_of(j)).any(|(a, b)| weights.row(a)[b] != 0.0);
    (0..layer.columns).flat_map(|i| (i + 1..layer.columns).map(move |j| [i, j])).filter(is_coupled).collect()
}

/// The shapes cover several bands of sites, bands of one to three tiles, and more rows than a block holds.
#[test]
fn the_fit_is_where_the_penalised_gradient_vanishes() {
    let shapes = [
        (Units::Binary, 37),
        (Units::Spin, 4),
        (Units::Categorical(5), 8),
        (Units::Categorical(21), 4),
        (Units::Categorical(70), 2),
    ];
    for (units, sites) in shapes {
        let mut rows = chain(units, sites, 2100, 0.5);
        rows.weights = Some((0..rows.len()).map(|row| 1.0 + (row % 3) as f32).collect());
        let decay = 0.002;
        let fitted = |epochs| {
            let options = options(|o| {
                (o.weight_decay, o.field_decay, o.tolerance, o.epochs) =
                    (Some(decay), Some(0.0), Some(0.0), Some(epochs))
            });
            largest_slope(&fit(TrainingData::new(&rows), &options), &rows, decay)
        };
        // Rounding hides gains below about 1e-7 of the loss, and so slopes below the root of that.
        let [before, after] = [0, 300].map(fitted);
        assert!(before > 5e-3 && after < 3e-4, "{units:?}: {before} to {after}");
    }
}

#[test]
fn strong_couplings_are_not_shrunk_and_absent_ones_are() {
    let (sites, count, stay) = (20, 10_000, 0.96);
    let machine = fit(TrainingData::new(&chain(Units::Spin, sites, count, stay)), &options(|_| {}));
    let coupling = |i: usize, j: usize| f64::from(machine.couplings[0].weights.row(i)[j]) / 4.0;
    let mean = (1..sites).map(|site| coupling(site - 1, site)).sum::<f64>() / (sites - 1) as f64;
    // If the graph were known, each J = atanh(stay) would have this error. Not knowing it is allowed to double that.
    let error = 2.0 / ((1.0 - stay * stay) * (count * (sites - 1)) as f64).sqrt();
    assert!((mean - f64::atanh(stay)).abs() < 4.0 * error, "{mean}");
    let others = iproduct!(0..sites, 0..sites).filter(|(i, j)| i + 1 < *j).map(|(i, j)| coupling(i, j).powi(2));
    let spread = (others.clone().sum::<f64>() / others.count() as f64).sqrt();
    assert!(spread < 1.0 / ((1.0 - stay * stay) * count as f64).sqrt(), "{spread}");
}

#[test]
fn a_given_or_pruned_graph_lasts_through_boltzmann_learning() {
    let links = Vec::from_iter((1..8).map(|site| [site - 1, site]));
    for (units, objective) in
        iproduct!([Units::Spin, Units::Categorical(3)], [Objective::Pseudo, Objective::Likelihood])
    {
        let rows = chain(units, 8, 4000, 0.4);
        let mut options =
            options(|o| (o.objective, o.epochs) = (Some(objective), (objective == Objective::Likelihood).then_some(3)));
        assert_eq!(coupled_pairs(&fit(TrainingData::new(&rows), &options)).len(), 28);
        let given = [[0, 5], [2, 3], [6, 7]];
        assert_eq!(
            coupled_pairs(&fit(TrainingData { edges: Some(&given), ..TrainingData::new(&rows) }, &options)),
            given
        );
        // The gradient of an absent pair has a standard error below 1/√4000 = 0.016 for spins, and a third of that for colours.
        options.l1 = Some(if units == Units::Spin { 0.1 } else { 0.04 });
        assert_eq!(coupled_pairs(&fit(TrainingData::new(&rows), &options)), links, "{units:?} {objective}");
    }
}

#[test]
fn a_run_resumes_exactly_from_any_iteration_or_stage() {
    let spins = chain(Units::Spin, 6, 300, 0.6);
    let letters = chain(Units::Categorical(4), 9, 300, 0.6);
    let boltzmann = options(|o| (o.objective, o.epochs) = (None, Some(4)));
    let seeded = options(|o| (o.model, o.objective, o.epochs) = (None, None, Some(4)));
    let runs = [
        (&spins, options(|_| {})),
        (&letters, options(|o| o.l1 = Some(0.02))),
        (&spins, boltzmann),
        (&letters, seeded),
    ];
    for (rows, options) in runs {
        let new = || {
            Trainer::new(TrainingData { is_alignment: true, ..TrainingData::new(rows) }, &options, isa().unwrap())
                .unwrap()
        };
        let whole = finish(new());
        let mut broken = new();
        while !broken.is_finished() {
            broken.step().unwrap();
            let mut archive = Archive::default();
            broken.model().store(&mut archive);
            broken.store(&mut archive);
            let record = broken.record();
            broken = new();
            broken.restore(record, &Archive::from_bytes(&archive.to_bytes()).unwrap()).unwrap();
        }
        assert!(broken.model() == whole, "{options:?}");
    }
}
