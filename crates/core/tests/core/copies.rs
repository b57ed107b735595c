//! Splits keep the copies of a row together, and part rows that repeat by chance.

use crate::check::assert_draws;
use harmonium_core::Key;
use harmonium_core::rows::{Cells, Part, Rows, split};
use harmonium_core::units::Units;

fn rows(units: Units, columns: usize, count: usize, cell: impl Fn(usize, usize) -> f32) -> Rows {
    let cells = (0..count * columns).map(|index| cell(index / columns, index % columns)).collect();
    Rows::new(vec![Part { units, columns, cells: Cells::Floats(cells) }])
}

fn key(row: usize, column: usize) -> Key {
    Key::new(7).with(row as u64).with(column as u64)
}

/// The rows of a fifth of the data that also occur in the rest.
fn leaked(rows: &Rows) -> usize {
    let sets = split(rows, &[rows.len() / 5], Key::new(1));
    assert!(sets[0].len() + 5 > rows.len() / 5, "only {} rows were set aside", sets[0].len());
    let cells = |&row: &usize| Vec::from_iter(rows.parts[0].row(row).into_iter().map(f32::to_bits));
    let rest: std::collections::HashSet<_> = sets[1].iter().map(cells).collect();
    sets[0].iter().filter(|row| rest.contains(&cells(row))).count()
}

#[test]
fn copies_stay_on_one_side() {
    // Either every row has a copy, or just a few do.
    for distinct in [500, 950] {
        let real = |row: usize, column| key(row % distinct, column).normal() as f32;
        let gappy = |row: usize, column| if column == row % distinct % 6 { f32::NAN } else { real(row, column) };
        let colour = |row: usize, column| key(row % distinct, column).below(4) as f32;
        let bit = |row: usize, column| key(row % distinct, column).below(2) as f32;
        assert_eq!(leaked(&rows(Units::Gaussian, 6, 1000, real)), 0);
        assert_eq!(leaked(&rows(Units::Gaussian, 6, 1000, gappy)), 0);
        assert_eq!(leaked(&rows(Units::Categorical(4), 14, 1000, colour)), 0);
        assert_eq!(leaked(&rows(Units::Binary, 100, 1000, bit)), 0);
    }
}

#[test]
fn a_copy_joins_two_groups() {
    let mut twice = rows(Units::Gaussian, 6, 400, |row, column| key(row % 200, column).normal() as f32);
    // The first 200 rows are in pairs, and their copies are in no group.
    twice.groups = Some((0..400).map(|row| if row < 200 { row / 2 } else { row }).collect());
    let aside = split(&twice, &[80], Key::new(1)).remove(0);
    assert_eq!(aside.len(), 80);
    assert!(aside.iter().all(|row| aside.contains(&((row % 200) ^ 1)) && aside.contains(&(row % 200 + 200))));
}

#[test]
fn rows_that_repeat_by_chance_keep_their_shares_on_both_sides() {
    let rare_bits = rows(Units::Binary, 8, 2000, |row, column| f32::from(key(row, column).uniform() < 0.2));
    let noisy_pattern = |row: usize, column: usize| (column % 3 == row % 3) != (key(row, column).uniform() < 0.03);
    let noisy_patterns = rows(Units::Binary, 24, 2000, |row, column| f32::from(noisy_pattern(row, column)));
    let fixed_patterns = rows(Units::Binary, 64, 2000, |row, column| key(row % 10, column).below(2) as f32);
    for data in [rare_bits, noisy_patterns, fixed_patterns] {
        let aside = split(&data, &[400], Key::new(1)).remove(0);
        for typical in (0..10).map(|row| data.parts[0].row(row)) {
            let is_typical = |row: usize| f64::from(data.parts[0].row(row) == typical);
            let share = (0..2000).map(is_typical).sum::<f64>() / 2000.0;
            assert_draws(
                &Vec::from_iter(aside.iter().copied().map(is_typical)),
                (share, share * (1.0 - share)),
                "a row",
            );
        }
    }
}
