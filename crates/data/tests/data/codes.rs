//! Values that look like measurements and are not, and columns that name people.

use crate::fixtures::npy;
use crate::support::*;

#[test]
fn codes_keep_their_digits() {
    for cells in [&["007", "012", "150"][..], &["1.1", "1.10", "beta"], &["1.1", "1.10", "1.2"]] {
        let data = read("t.csv", column("v", cells));
        assert_eq!(readings(&data)[0], "categorical");
        assert_eq!(first_column(&data)[..3], *cells);
    }
    assert_eq!(readings(&read("t.csv", column("v", &["1.50", "1.25", "2", "2.0"])))[0], "numeric");
}

#[test]
fn a_later_file_may_respell_a_code_only_where_that_leaves_no_doubt() {
    let later = |known: &[&str], cells: &[&str]| {
        let training = read_with("t.csv", column("v", known), &options!("column": ["v=categorical"])).unwrap();
        first_column(&read_as(&training, "t.csv", column("v", cells)).unwrap())[..cells.len()].to_vec()
    };
    assert_eq!(later(&["007", "012"], &["7", "12.0", "07"]), ["007", "012", "(other)"]);
    assert_eq!(later(&["1.1", "1.25"], &["1.10", "1.1"]), ["(other)", "1.1"]);
}

#[test]
fn a_name_that_ends_in_id_is_that_of_ids_unless_it_is_a_word() {
    let numbers = Vec::from_iter((0..60).map(|row| (row * 37 % 101).to_string()));
    let numbers = Vec::from_iter(numbers.iter().map(String::as_str));
    let reading = |name| readings(&read("t.csv", column(name, &numbers)))[0];
    assert_eq!(
        ["PERSONID", "hhid", "userId", "lipid", "paid"].map(reading),
        ["unmodelled", "unmodelled", "unmodelled", "numeric", "numeric"]
    );
}

#[test]
fn a_fill_has_its_columns_unit() {
    for (cells, fill) in [(["10%", "", "30%"], "20%"), (["$10", "", "$30"], "$20"), (["10 kg", "", "30 kg"], "20 kg")] {
        let data = read("t.csv", column("v", &cells));
        let completed = written("c.csv", |path| data.write_completed(path, &[constant(&data, 0.0)]));
        assert_eq!(completed, column("v", &[cells[0], fill, cells[2]]));
    }
}

#[test]
fn small_bytes_are_no_grey_levels() {
    let of = |values: &[f64]| read("a.npy", npy("|u1", &[2, 3], values));
    let genotypes = of(&[0.0, 1.0, 2.0, 2.0, 0.0, 1.0]);
    assert_eq!(readings(&genotypes), ["categorical"]);
    assert_eq!(shown(&genotypes), ["0|1|2", "2|0|1"]);
    assert_eq!(shown(&of(&[0.0, 16.0, 2.0, 9.0, 0.0, 1.0])), ["0|16|2", "9|0|1"]);
    assert_eq!(cells(&of(&[0.0, 51.0, 255.0, 0.0, 0.0, 0.0]))[..3], [0.0, 0.2, 1.0]);
}

/// Thirty-six made-up words, each used by `form`.
fn invented(form: impl Fn(&str, usize) -> String) -> Vec<String> {
    let syllables = ["Ba", "Ko", "Mi", "Ru", "Te", "Zo"];
    (0..36).map(|at| form(&format!("{}{}x", syllables[at / 6], syllables[at % 6].to_lowercase()), at)).collect()
}

#[test]
fn columns_that_name_people_stay_out_of_the_schema() {
    let cases = [
        ("name", invented(|word, _| word.into())),
        ("Nachname", invented(|word, _| word.to_lowercase())),
        ("seen_by", invented(|word, _| format!("Q. {word}"))),
        ("x", invented(|word, _| format!("Placeholder {word}"))),
        ("x", invented(|word, _| format!("{word}@example.org"))),
        ("x", invented(|_, at| format!("(202) 555-01{at:02}"))),
        ("phone", invented(|_, at| format!("20255501{at:02}"))),
    ];
    for (heading, values) in cases {
        let table = column(heading, &Vec::from_iter(values.iter().map(String::as_str)));
        let data = read("t.csv", &table);
        assert_eq!(data.summary().reading[0].detail, "personal details", "{}", values[0]);
        assert!(!serde_json::to_string(&data.schema).unwrap().contains(&values[1]));
        assert_eq!(written("c.csv", |path| data.write_completed(path, std::slice::from_ref(&data.rows))), table);
        let asked = read_with("t.csv", &table, &options!("column": ["1=categorical"])).unwrap();
        assert_eq!(first_column(&asked)[1], values[1]);
    }
}

#[test]
fn things_with_names_are_still_modelled() {
    let cases = [
        ("x", ["San Jose", "San Antonio", "Dallas"]),
        ("product_name", ["Red Chair", "Blue Chair", "Oak Table"]),
        ("name", ["setosa", "virginica", "versicolor"]),
        ("phone", ["yes", "no", "mobile"]),
    ];
    for (heading, cells) in cases {
        assert_eq!(readings(&read("t.csv", column(heading, &cells)))[0], "categorical", "{heading}");
    }
}

#[test]
fn a_page_calls_rows_by_ids_and_never_by_people() {
    let table =
        |lead: &dyn Fn(&str, usize) -> String| format!("who,y\n{}", invented(lead)[..8].join(",1.5\n") + ",2.5\n");
    let people = read("t.csv", table(&|word, _| format!("Placeholder {word}")));
    assert_eq!(people.row_names()[1], "Placeholder Bakox");
    assert_eq!(people.impersonal_row_names()[1], "2");
    assert_eq!(read("t.csv", table(&|_, at| format!("S-{at}"))).impersonal_row_names()[1], "S-1");
}
