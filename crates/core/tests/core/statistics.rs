//! Averages and splits, on seeded random cases.

use crate::check::{assert_all_near, assert_near, mean};
use harmonium_core::Key;
use harmonium_core::base::{
    effective_sample_size, jackknife_error, leave_one_out, log_mean_exp, log_sum_exp, mean_and_error,
};
use harmonium_core::rows::{Cells, Part, Rows, fingerprint, split};
use harmonium_core::units::Units;
use itertools::Itertools;

fn cases() -> impl Iterator<Item = Key> {
    (0..200).map(Key::new)
}

/// From 2 to 20 numbers, which may lie close together or hundreds apart.
fn numbers(key: Key) -> Vec<f64> {
    let spread = [0.1, 3.0, 100.0][key.named("spread").below(3)];
    (0..2 + key.below(19)).map(|k| spread * key.with(k as u64).normal()).collect()
}

fn without(values: &[f64], k: usize) -> Vec<f64> {
    [&values[..k], &values[k + 1..]].concat()
}

#[test]
fn sums_of_exponentials_match_the_direct_ones_and_never_overflow() {
    for values in cases().map(numbers) {
        let direct = |values: &[f64]| mean(&values.iter().map(|x| x.exp()).collect_vec()).ln();
        let far = values.iter().map(|x| x + 1e4).collect_vec();
        assert_near(log_mean_exp(&far) - 1e4, direct(&values), 1e-9, "ln mean exp");
        let expected = (0..values.len()).map(|k| 1e4 + direct(&without(&values, k))).collect_vec();
        assert_all_near(&leave_one_out(&far), &expected, 1e-9, "with one left out");
    }
    assert_eq!(log_sum_exp(&[f64::NEG_INFINITY; 2]), f64::NEG_INFINITY);
    assert_near(effective_sample_size(&[900.0, 900.0, 900.0 + 2f64.ln()]), 16.0 / 6.0, 1e-9, "the effective size");
}

#[test]
fn the_jackknife_of_a_mean_is_its_usual_standard_error() {
    for values in cases().map(numbers) {
        let (count, centre) = (values.len() as f64, mean(&values));
        let expected = (values.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
        let left_out = (0..values.len()).map(|k| mean(&without(&values, k))).collect_vec();
        assert_near(jackknife_error(&left_out), expected, 1e-9, "the jackknife");
        let (found, error) = mean_and_error(&values, Some(&vec![3.0; values.len()]));
        assert_all_near(&[found, error], &[centre, expected], 1e-9, "with equal weights");
    }
}

fn one_column(cells: Vec<f32>) -> Rows {
    Rows::new(vec![Part { units: Units::Gaussian, columns: 1, cells: Cells::Floats(cells) }])
}

#[test]
fn a_split_uses_each_row_once_and_keeps_relatives_together() {
    for key in cases() {
        let count = 1 + key.below(60);
        let groups = (0..count).map(|row| key.with(row as u64).below(20) as u32).collect_vec();
        let sizes = ["first", "second"].map(|name| key.named(name).below(count / 2 + 1));
        let rows = Rows { groups: Some(groups.clone()), ..one_column(vec![0.0; count]) };
        let sets = split(&rows, &sizes, key);
        assert_eq!(sets.concat().into_iter().sorted().collect_vec(), (0..count).collect_vec());
        assert!(sets.iter().zip(sizes).all(|(set, size)| set.len() <= size));
        assert!(sets.iter().flat_map(|set| set.iter().map(|&row| groups[row]).unique()).all_unique());
        let unrelated = split(&Rows { groups: None, ..rows }, &sizes, key);
        assert_eq!([unrelated[0].len(), unrelated[1].len()], sizes);
    }
}

#[test]
fn a_fingerprint_sees_values_order_gaps_and_weights() {
    let cells = [[0.0, 1.0], [1.0, 0.0], [0.0, 2.0], [f32::NAN, 1.0]];
    let weighted = Rows { weights: Some(vec![1.0, 2.0]), ..one_column(cells[0].into()) };
    assert!(cells.map(|cells| one_column(cells.into())).iter().chain([&weighted]).map(fingerprint).all_unique());
}

#[test]
fn average_precision_is_the_mean_over_the_wanted_ranks() {
    let items = vec![(0.1, true), (0.9, true), (0.5, false), (0.4, true), (0.2, false)];
    let found = harmonium_core::base::ranking_precision(items, 2).unwrap();
    crate::check::assert_all_near(&found, &[(1.0 + 2.0 / 3.0 + 3.0 / 5.0) / 3.0, 0.5], 1e-12, "precisions");
    assert_eq!(harmonium_core::base::ranking_precision(vec![(1.0, false)], 2), None);
}
