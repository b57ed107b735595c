//! Which cells are missing, and which only look so.

use harmonium_data::Dataset;
use harmonium_data::input::{Cells, Input};

use crate::support::*;

fn missing(cells: &[&str]) -> Vec<String> {
    read("t.csv", column("v", cells)).summary().reading[0].missing_words.clone()
}

#[test]
fn a_code_among_codes_of_its_kind_is_a_value() {
    for cells in
        [["NA", "EU", "AS"], ["NA", "EMEA", "APAC"], ["Na", "Cl", "K"], ["NAT", "LAB", "GRN"], [".c", ".h", ".rs"]]
    {
        let data = read("t.csv", column("v", &cells));
        assert_eq!(first_column(&data)[..3], cells);
        let completed = written("c.csv", |path| data.write_completed(path, &[constant(&data, 0.0)]));
        assert_eq!(completed, column("v", &cells));
    }
    for others in [["red", "blue"], ["M", "F"], ["NO", "YES"], ["1.5", "2"]] {
        assert_eq!(missing(&["NA", others[0], others[1]]), ["NA"]);
    }
}

#[test]
fn quotes_make_a_string_only_where_numbers_have_none() {
    let by_r = read("t.csv", column("v", &["\"NA\"", "NA", "\"red\"", "\"blue\""]));
    assert_eq!(first_column(&by_r)[..4], ["NA", "", "red", "blue"]);
    let again = read("c.csv", written("c.csv", |path| by_r.write_subset(path, &Vec::from_iter(0..60))));
    assert_eq!(first_column(&again)[0], "NA");
    assert_eq!(again.rows.missing_cells(), by_r.rows.missing_cells());

    let quoted = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    let all_quoted: String = column("v", &["NA", "red", "blue"]).lines().map(quoted).collect();
    assert_eq!(first_column(&read("t.csv", all_quoted))[..3], ["", "red", "blue"]);
}

#[test]
fn a_typed_string_is_a_value() {
    let cells = Vec::from_iter(["NA", "red", "", "?"].repeat(5).into_iter().map(String::from));
    let of =
        |cells| Dataset::take(Input::Table { header: &["v".into()], columns: &[cells] }, None, &options!()).unwrap();
    assert_eq!(shown(&of(Cells::Strings(cells)))[..4], ["NA", "red", "", "?"]);
}

#[test]
fn the_words_of_statistics_packages_and_spreadsheets_are_missing_in_any_column() {
    for word in ["#NV", "#N/D", "#¡DIV/0!", "#ИМЯ?", "Err:502", ":", ".", ".b", "<NA>", "\\N", "NULL", "NaT"] {
        assert_eq!(missing(&[word, "1.5", "7"]), [word]);
        assert_eq!(missing(&[word, "red", "blue"]), [word]);
    }
    for word in ["none", "unknown", "-"] {
        assert_eq!(missing(&[word, "1.5", "7"]), [word]);
        assert!(missing(&[word, "red", "blue"]).is_empty());
    }
    let summary = read("t.csv", column("v", &["#NV", "1.5", "7"])).summary().to_string();
    assert!(summary.contains("(20 missing: `#NV`)"), "{summary}");
}

#[test]
fn an_accountants_dash_is_zero() {
    for cells in [["\" 1,200 \"", " -   ", " (17)"], ["\"$1,200\"", " $-   ", "-$17"]] {
        assert_eq!(first_column(&read("t.csv", column("v", &cells)))[..3], ["1200", "0", "-17"]);
    }
}

#[test]
fn named_words_replace_the_usual_ones_and_are_remembered() {
    let named = options!("na-values": ["refused,-999"]);
    let words = read_with("t.csv", column("v", &["refused", "NA", "red", ""]), &named).unwrap();
    assert_eq!(first_column(&words)[..4], ["", "NA", "red", ""]);
    let numbers = read_with("t.csv", column("v", &["-999", "2.5", "7"]), &named).unwrap();
    assert_eq!(first_column(&numbers)[..3], ["", "2.5", "7"]);
    let later = read_as(&numbers, "t.csv", column("v", &["-999.0", "refused", "NA", "7"])).unwrap();
    assert_eq!(first_column(&later)[..4], ["", "", "", "7"]);
}
