//! A table's numbers and dates as they are, and whole rows as samples.

use crate::folder::{Folder, uniform};
use std::collections::HashSet;

const QUICK: &str = "-o model --hidden 12 --epochs 150 --sweeps 2";

fn table(header: &str, rows: usize, line: impl Fn(usize) -> String) -> Folder {
    Folder::with("data.csv", [header.into()].into_iter().chain((0..rows).map(line)))
}

fn column(folder: &Folder, name: &str, place: usize) -> Vec<f64> {
    folder.cells(name).iter().map(|row| row[place].parse().unwrap()).collect()
}

#[track_caller]
fn assert_share(values: &[f64], test: impl Fn(f64) -> bool, share: f64, rows: usize) {
    let found = values.iter().filter(|&&value| test(value)).count() as f64 / values.len() as f64;
    let error = (share * (1.0 - share) * (1.0 / rows as f64 + 1.0 / values.len() as f64)).sqrt();
    assert!((found - share).abs() <= 4.0 * error, "{found} for {share}");
}

#[test]
fn samples_keep_spikes_skew_bounds_and_decimals_and_give_no_rare_value_away() {
    let folder = table("gain,salary,stars", 600, |row| {
        let gain = if uniform(row, 0) < 0.9 { 0.0 } else { 50.0 + 900.0 * uniform(row, 1) };
        format!("{gain:.1},{:.2},{}", 1000.0 * (5.0 * uniform(row, 2)).exp(), 1 + (5.0 * uniform(row, 3).sqrt()) as u8)
    });
    folder.run(&format!("train data.csv {QUICK}"));
    folder.run("sample model -n 2000 --sweeps 100 -o samples.csv");
    let [gain, salary, stars] = [0, 1, 2].map(|place| column(&folder, "samples.csv", place));
    assert_share(&gain, |value| value == 0.0, 0.9, 600);
    assert_share(&salary, |value| value < 1000.0 * 2.5f64.exp(), 0.5, 600);
    assert_share(&stars, |value| value == 5.0, 0.36, 600);
    assert!(
        salary.iter().all(|value| (1000.0..148_500.0).contains(value))
            && stars.iter().all(|value| (1.0..=5.0).contains(value))
    );
    let decimals = |cell: &String| cell.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    assert!(
        folder
            .cells("samples.csv")
            .iter()
            .all(|row| decimals(&row[0]) <= 1 && decimals(&row[1]) <= 2 && decimals(&row[2]) == 0)
    );
    // Chance alone repeats about one salary in 4,000.
    let known = HashSet::<u64>::from_iter(column(&folder, "data.csv", 1).into_iter().map(f64::to_bits));
    assert!(salary.iter().filter(|value| known.contains(&value.to_bits())).count() <= 6);

    folder.write("far.csv", "gain,salary,stars\n0,20000,5\n0,900000,5\n0,-500000,5\n");
    folder.run("evaluate model far.csv -o scores.csv --explain why.csv");
    let scores = column(&folder, "scores.csv", 0);
    assert!(scores[1..].iter().all(|score| score.is_finite() && *score < scores[0] - 10.0), "{scores:?}");
    assert!(folder.cells("why.csv")[1..].iter().all(|row| row[0] == "salary"));
    assert!(
        folder.notes("sample model -n 2 --sweeps 10 --fix salary=900000 -o far.csv").contains("far outside the data")
    );
}

#[test]
fn dates_give_the_same_likelihood_however_they_are_written() {
    const MONTHS: [&str; 3] = ["January", "February", "March"];
    let spellings: [fn(usize, usize) -> String; 7] = [
        |month, day| format!("2021-{month:02}-{day:02}"),
        |month, day| format!("{month}/{day}/2021"),
        |month, day| format!("{day:02}.{month:02}.21"),
        |month, day| format!("{day} {} 2021", MONTHS[month - 1]),
        |month, day| format!("{day:02}-{}-2021", &MONTHS[month - 1][..3]),
        |month, day| format!("2021{month:02}{day:02}"),
        |month, day| format!("2021-{month:02}-{day:02}T00:00:00Z"),
    ];
    let scores = spellings.map(|spell| {
        let folder = table("visit,x", 120, |row| {
            let date = if row == 7 { String::new() } else { spell(1 + row % 3, 1 + (28.0 * uniform(row, 0)) as usize) };
            format!("{date},{:.2}", uniform(row, 1))
        });
        folder.run("train data.csv -o model --model independent");
        folder.run("complete model data.csv -o filled.csv");
        assert!(
            (12..18).any(|day| folder.cells("filled.csv")[7][0] == spell(2, day)),
            "{:?}",
            folder.cells("filled.csv")[7]
        );
        folder.run(&format!("sample model -n 20 -o samples.csv --fix visit>={}", "2021-03-01"));
        assert!(folder.cells("samples.csv").iter().all(|row| (1..29).any(|day| row[0] == spell(3, day))));
        folder.score("model data.csv", "exact")
    });
    assert!(scores.iter().all(|score| *score == scores[0]), "{scores:?}");
}

#[test]
fn rows_of_later_years_score_alike_and_keep_the_relation_of_their_dates() {
    let folder = table("ordered,shipped", 300, |row| {
        let [month, day] = [1 + row % 12, 1 + (20.0 * uniform(row, 0)) as usize];
        format!("2021-{month:02}-{day:02},2021-{month:02}-{:02}", day + 2 + (3.0 * uniform(row, 1)) as usize)
    });
    folder.run(&format!("train data.csv {QUICK}"));
    let info = folder.json("info model").to_string();
    assert!(info.contains('≈') && !info.contains('×'), "the dates should differ by some days: {info}");
    folder.write(
        "later.csv",
        "ordered,shipped\n2022-02-10,2022-02-13\n2023-11-10,2023-11-13\n2023-11-10,\n,2023-11-13\n",
    );

    folder.run("evaluate model later.csv -o scores.csv");
    let scores = column(&folder, "scores.csv", 2);
    assert!((scores[0] - scores[1]).abs() < 0.1, "{scores:?}");
    folder.run("complete model later.csv -o filled.csv");
    assert!(
        folder.cells("filled.csv")[2..].iter().all(|row| row[..] == ["2023-11-10", "2023-11-13"]),
        "{}",
        folder.read("filled.csv")
    );
}

#[test]
fn dates_that_could_be_either_way_round_are_not_guessed_at() {
    let folder =
        table("visit,x", 40, |row| format!("{:02}/{:02}/2021,{:.2}", 1 + row % 7, 1 + row % 5, uniform(row, 1)));
    assert!(folder.notes("info data.csv").contains("either way round"));
    folder.refuses("info data.csv --column visit=date", 1, "either way round");
}

#[test]
fn samples_are_whole_rows_with_the_pattern_of_missing_values_on_request() {
    let folder = table("id,site,start,job,pay,name", 400, |row| {
        let works = uniform(row, 0) < 0.7;
        let pay = if works { format!("{:.0}", 900.0 + 500.0 * uniform(row, 1)) } else { String::new() };
        let start = format!("{:02}:{:02}", 6 + row % 4, 15 * (row % 3));
        format!("C{row:04},north,{start},{},{pay},placeholder{row}@example.org", if works { "WD " } else { "none" })
    });
    folder.run(&format!("train data.csv {QUICK}"));
    assert!(
        folder.notes("sample model -n 300 --sweeps 50 --with-missing -o samples.csv").contains("Samples lack `name`")
    );
    assert!(folder.read("samples.csv").starts_with("id,site,start,job,pay\nC0401,north,0"));
    for row in folder.cells("samples.csv") {
        assert!(row[4].is_empty() == (row[3] != "WD ") && ["00", "15", "30"].contains(&&row[2][3..]), "{row:?}");
    }
    folder.run("sample model -n 50 --sweeps 50 --fix pay>1200 --fix pay<=1300 --fix start=06:00|09:30 -o some.csv");
    assert!(column(&folder, "some.csv", 4).iter().all(|pay| *pay > 1200.0 && *pay <= 1300.0));
    assert!(folder.cells("some.csv").iter().all(|row| ["06:00", "09:30"].contains(&&*row[2])));
    folder.refuses("sample model --fix job>WD -o some.csv", 2, "no order");
}

#[test]
fn a_thousand_categories_are_modelled_and_patterns_name_columns() {
    let folder = table("town,q1,q2", 3000, |row| format!("T{}x,{},{}", row % 1000, row % 1000 / 250, row % 3));
    let reading = folder.json("info data.csv --column q*=ordinal")["reading"].clone();
    assert_eq!([0, 1, 2].map(|place| reading[place]["read_as"].clone()), ["categorical", "ordinal", "ordinal"]);
    folder.run("train data.csv -o model --hidden 8 --epochs 5 --sweeps 1");
    folder.run("sample model -n 300 --sweeps 20 -o samples.csv");
    let agrees =
        |row: &Vec<String>| row[1] == (row[0].trim_matches(['T', 'x']).parse::<usize>().unwrap() / 250).to_string();
    assert!(folder.cells("samples.csv").iter().all(agrees));
}

#[test]
fn ordered_units_survive_export_and_gaussian_ones_fail_the_report() {
    let folder = table("gain,size", 400, |row| {
        format!(
            "{:.0},{:.0}",
            if uniform(row, 0) < 0.8 { 0.0 } else { 900.0 * uniform(row, 1) },
            (8.0 * uniform(row, 2)).exp()
        )
    });
    for (units, passes) in [("gaussian", false), ("ordered", true)] {
        folder.run(&format!("train data.csv {QUICK} --visible-units {units}"));
        let found = folder.json("report model data.csv --steps 20 -o page.html");
        assert_eq!(found["diagnostics"]["detection"]["ok"], passes, "{}", found["diagnostics"]["detection"]);
    }
    folder.run("export model -o plain.npz");
    folder.run("import plain.npz -o again");
    assert!((folder.score("again data.csv", "exact") - folder.score("model data.csv", "exact")).abs() < 1e-4);
}
