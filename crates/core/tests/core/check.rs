//! Comparisons, and the one allowance for chance.

use crate::models::{from_rows, name};
use crate::oracle::{Distribution, Row, columns};
use harmonium_core::estimate::Estimate;
use harmonium_core::machine::Machine;
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;
use itertools::Itertools;
use std::fmt::{Debug, Display};

/// Standard errors that a figure may be off by. Chance does that to one comparison in 25 million, or one in 3 million
/// if the error comes from a hundred replicates; the suite makes some 20,000.
pub const LIMIT: f64 = 5.5;

/// What `f32` fields may cost a log-likelihood of a few nats.
pub const ROUNDING: f64 = 2e-5;

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64, what: impl Display) {
    assert!((found - expected).abs() <= tolerance, "{what}: {found} is not within {tolerance:.2e} of {expected}");
}

#[track_caller]
pub fn assert_all_near(found: &[f64], expected: &[f64], tolerance: f64, what: impl Display) {
    for (k, (found, expected)) in found.iter().zip_eq(expected).enumerate() {
        assert_near(*found, *expected, tolerance, format_args!("{what}, item {k}"));
    }
}

/// The estimate must be right within its error, and that error small enough for this to mean something.
#[track_caller]
pub fn assert_estimates(found: Estimate, expected: f64, what: impl Display) {
    assert!(found.error < 0.06, "{what}: the error of {found} is too large to test anything");
    assert_near(found.value, expected, LIMIT * found.error + ROUNDING, what);
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// For the mean of independent replicates, with their own spread as the error.
#[track_caller]
pub fn assert_replicates(values: &[f64], expected: f64, slack: f64, what: impl Display) {
    let centre = mean(values);
    let variance = values.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64;
    assert_near(centre, expected, LIMIT * (variance / values.len() as f64).sqrt() + slack, what);
}

/// For the mean of independent draws whose exact mean and variance are known. The second term is Bernstein's, which
/// keeps the bound true for rare events.
#[track_caller]
pub fn assert_draws(values: &[f64], (expected, variance): (f64, f64), what: impl Display) {
    let count = values.len() as f64;
    assert_near(mean(values), expected, LIMIT * (variance / count).sqrt() + LIMIT * LIMIT / (3.0 * count), what);
}

/// A real or counted column's value, or whether a discrete one holds a given cell.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    pub column: usize,
    cell: Option<f64>,
}

impl Feature {
    pub fn all(machine: &Machine) -> Vec<Feature> {
        let of_column = |(column, (index, _)): (usize, (usize, usize))| match machine.layers[index].units {
            Units::Categorical(colours) => (0..colours).map(|c| Feature { column, cell: Some(c.into()) }).collect(),
            _ => vec![Feature { column, cell: None }],
        };
        columns(machine).enumerate().flat_map(of_column).collect()
    }

    pub fn of(self, cell: f64) -> f64 {
        self.cell.map_or(cell, |own| f64::from(cell == own))
    }
}

/// Independent samples must have each unit's mean, and each state's frequency or, with real columns, each pair's mean.
#[track_caller]
pub fn assert_follows(machine: &Machine, samples: &Rows, exact: &Distribution, what: impl Display) {
    let (samples, features, name) = (from_rows(samples), Feature::all(machine), name(machine));
    let compare = |of: &dyn Fn(&Row) -> f64, which: &dyn Debug| {
        let values = samples.iter().map(of).collect_vec();
        assert_draws(&values, exact.moments(of), format_args!("{name}, {what}, {which:?}"));
    };
    features.iter().for_each(|a| compare(&|row| a.of(row[a.column]), a));
    if machine.visible_layers().iter().any(|layer| layer.units.is_real()) {
        for (k, a) in features.iter().enumerate() {
            features[k..].iter().for_each(|b| compare(&|row| a.of(row[a.column]) * b.of(row[b.column]), &(a, b)));
        }
    } else {
        exact.0.iter().for_each(|(state, _)| compare(&|row| f64::from(row == state), state));
    }
}

/// Each sample must hold the cells of `given` that are not gaps.
#[track_caller]
pub fn assert_keeps(given: &Row, found: &Row) {
    let kept =
        |(given, found): (&f64, &f64)| if given.is_nan() { found.is_finite() } else { *given as f32 == *found as f32 };
    assert!(given.iter().zip_eq(found).all(kept), "{found:?} does not complete {given:?}");
}

#[track_caller]
pub fn assert_refused<T>(result: harmonium_core::Result<T>, words: &str) {
    let Err(error) = result else { panic!("it was not refused with '{words}'") };
    assert!(error.to_string().contains(words), "'{error}' does not say '{words}'");
}
