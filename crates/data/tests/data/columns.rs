//! What a table's columns are taken to be, in training and later.

use harmonium_core::units::Units;

use crate::support::*;

pub const PATIENTS: &str = "\
patient_id,seen,age,change,smoker,city,remark
17,2021-03-01,34,-0.5,yes,Oslo,first visit
23,2021-03-09,51,1.25,no,Bergen,came back twice
31,2021-04-11,,0.75,no,Oslo,moved away
48,2021-05-02,29,-2,NA,Bergen,has a cold
52,2021-05-30,46,0.5,yes,,nothing new
";

#[test]
fn each_column_gets_its_own_units() {
    let data = read("t.csv", PATIENTS);
    let expected = ["unmodelled", "date", "numeric", "numeric", "binary", "categorical", "unmodelled"];
    assert_eq!(readings(&data), expected);
    assert_eq!(data.schema.layers(), [(Units::Gaussian, 3), (Units::Binary, 1), (Units::Categorical(3), 1)]);
    assert_eq!(data.row_names(), ["17", "23", "31", "48", "52"]);
    assert_noted(&data, "`patient_id` (ids), `remark` (ids or free text)");

    let summary = data.summary();
    assert_eq!((summary.rows, summary.columns, summary.missing), (5, 5, 3));
    assert!(summary.to_string().contains("whole numbers, 29 to 51 (1 missing)"), "{summary}");
}

#[test]
fn dates_are_read_in_any_order_and_written_back_alike() {
    let noon = 19_767.5 * 86_400.0;
    for (date, number) in [
        ("1N/02/2024", 19_767.0),
        ("1N.2.24", 19_767.0),
        ("2/1N/2024", 19_767.0),
        ("2024/02/1N", 19_767.0),
        ("Feb 1N 2024", 19_767.0),
        ("2024年2月1N日", 19_767.0),
        ("2024-02-1NT12:00:00Z", noon),
        ("2024-02-1N 14:00:00+02:00", noon),
        ("2/1N/24 12:00 PM", noon),
        ("202N-02", 649.0),
        ("10:0N", 36_240.0),
    ] {
        let cells = [4, 5, 4, 5].map(|digit| date.replace('N', &digit.to_string()));
        let data = read("t.csv", format!("when,x\n{}", cells.each_ref().map(|cell| format!("{cell},2\n")).concat()));
        assert_eq!((data.schema.frame(&data.rows).cells[0], &shown(&data)[1]), (number, &format!("{}|2", cells[1])));
    }
    for word in ["16:9", "Sat 10:00", "1 2 10"] {
        assert_eq!(
            readings(&read("t.csv", format!("kind,x\n{}", format!("{word},2\nother,3\n{word},4\n").repeat(3))))[0],
            "categorical",
            "{word}"
        );
    }
    let training = read("t.csv", "when,x\n14/02/2024,1.5\n15/02/2024,2.5\n");
    assert_eq!(
        shown(&read_as(&training, "u.csv", "when,x\n03/04/2024,2\n2024-04-05,2\n").unwrap()),
        ["03/04/2024|2", "05/04/2024|2"]
    );
    assert_refused(read_as(&training, "u.csv", "when,x\n31/02/2024,2\n"), &["line 2", "not a date"]);
}

#[test]
fn a_gap_is_never_zero() {
    for gap in ["", " ", "NA", "n/a", "NaN", "null", "?", "#N/A", "-", "None"] {
        let data = read("t.csv", format!("a,b\n1,0\n{gap},1\n0,1\n"));
        assert_eq!(shown(&data), ["1|0", "|1", "0|1"], "{gap}");
    }
    assert_eq!(shown(&read("t.csv", "pain,x\nnone,1\nmild,0\nnone,1\n"))[0], "none|1");
}

#[test]
fn codes_are_categories() {
    let postcodes = read("t.csv", "zip,x\n01234,1\n90210,0\n01234,0\n90210,1\n");
    assert_eq!(postcodes.schema.colour_names(0, 0), ["01234", "90210", "(other)"]);
    let genotypes = read("t.csv", format!("gene\n{}", "AA\nAa\naa\n".repeat(3)));
    assert_eq!(shown(&genotypes)[..3], ["AA", "Aa", "aa"]);
}

#[test]
fn a_table_of_signs_has_spin_units() {
    assert_eq!(read("t.txt", "-1 1 1 -1\n1 1 -1 -1\n").schema.layers(), [(Units::Spin, 4)]);
}

#[test]
fn options_override_the_guesses() {
    let asked = options!("column": ["Age=categorical", "city=ignore", "1=numeric"]);
    let data = read_with("t.csv", PATIENTS, &asked).unwrap();
    assert_eq!(readings(&data)[..6], ["numeric", "date", "categorical", "numeric", "binary", "unmodelled"]);

    let refusal = |options| read_with("t.csv", PATIENTS, &options);
    assert_refused(refusal(options!("column": ["weight=numeric"])), &["`weight`", "`age`"]);
    assert_refused(refusal(options!("column": ["age=integer"])), &["NAME=KIND", "numeric"]);
    assert_refused(refusal(options!("visible-units": "binary")), &["`age`", "29 to 51", "binarise"]);
    assert_refused(refusal(options!("identity": 0.9)), &["--identity", "does not apply"]);
}

#[test]
fn later_files_are_matched_by_name() {
    let training = read("t.csv", PATIENTS);
    let later = read_as(&training, "u.csv", "CITY;Smoker;extra;change;age\noslo;TRUE;x;0,5;40\n").unwrap();
    assert_eq!(shown(&later), ["|40|0.5|yes|Oslo"]);
    assert_refused(read_as(&training, "u.csv", "age,change,smoker\n40,0.5,no\n"), &["lacks", "`city`"]);
    let maybe = read_as(&training, "u.csv", "age,change,smoker,city\n40,0.5,maybe,Oslo\n");
    assert_refused(maybe, &["line 2", "`smoker`", "`maybe`"]);
}

#[test]
fn files_without_a_header_are_matched_by_position() {
    let training = read("t.csv", "1,0,1\n0,0,1\n");
    assert_eq!(shown(&read_as(&training, "u.csv", "0,1,1\n").unwrap()), ["0|1|1"]);
    assert_refused(read_as(&training, "u.csv", "0,1\n1,1\n"), &["2 × 2", "rows of 3"]);
    let from_array = array(&[1.0, 0.0, 1.0], &[1, 3]);
    assert_eq!(shown(&read_as(&from_array, "u.csv", "a,b,c\n0,,1\n").unwrap()), ["0||1"]);
}

#[test]
fn an_unseen_category_takes_the_spare_colour() {
    let later = read_as(&read("t.csv", PATIENTS), "u.csv", "age,change,smoker,city\n40,0.5,no,Lima\n").unwrap();
    assert_eq!(later.schema.unseen_colour(2), Some(2));
    assert_eq!(later.rows.parts[2].row(0), [2.0]);
    assert_noted(&later, "`Lima`");
}

#[test]
fn weights_and_groups_come_from_columns() {
    let table = "x,w,family\n1,2,a\n0,0.5,b\n1,1,A\n0,1,\n1,1,\n";
    let options = options!("weights": "w", "group": "family");
    let data = read_with("t.csv", table, &options).unwrap();
    assert_eq!(readings(&data), ["binary", "weights", "group"]);
    assert_eq!(data.rows.weights, Some(vec![2.0, 0.5, 1.0, 1.0, 1.0]));
    assert_eq!(data.rows.groups, Some(vec![0, 1, 0, 2, 3]));
    assert_eq!(read_as(&data, "u.csv", table).unwrap().rows, data.rows);
    assert_eq!(read_as(&data, "u.csv", "x\n1\n").unwrap().rows.weights, None);
    assert_refused(read_with("t.csv", table.replace("0.5", "-1"), &options), &["line 3", "`w`", "0 or more"]);
}

#[test]
fn wide_tables_give_exactly_the_numbers_that_were_written() {
    let mut random = fastrand::Rng::with_seed(1);
    // The first columns are small whole numbers until their last row, and the others have from 0 to 26 decimals, at many sizes.
    let mut cell = |row: usize, column: usize| match column {
        _ if random.u8(..10) == 0 => String::new(),
        0..20 if row < 49 => random.u16(..).to_string(),
        0 => u16::MAX.to_string(),
        _ => format!("{:.*}", column % 27, (2.0 * random.f64() - 1.0) * 10f64.powi(random.i32(-7..9))),
    };
    let rows = Vec::from_iter((0..50).map(|row| Vec::from_iter((0..60).map(|column| cell(row, column)))));
    let text = Vec::from_iter(rows.iter().map(|row| row.join(";"))).join("\n");
    for text in [text.replace('.', ","), text] {
        let data = read("t.csv", text);
        let scratch = Scratch::new();
        data.write_completed(&scratch.path("c.npy"), &[constant(&data, 0.0)]).unwrap();
        let bytes = std::fs::read(scratch.path("c.npy")).unwrap();
        let values = bytes[bytes.len() - 8 * 50 * 60..].as_chunks().0.iter().map(|&cell| f64::from_le_bytes(cell));
        for ((value, cell), read) in values.zip(rows.concat()).zip(cells(&data)) {
            assert!(if cell.is_empty() { read.is_nan() } else { cell.parse() == Ok(value) }, "{cell} gave {value}");
        }
    }
}

#[test]
fn short_cells_that_only_resemble_numbers_are_none() {
    for cell in ["1.2.3", "1-2", "--1", "-.", "1/2", "1:2x", "é1", "1 2"] {
        assert_refused(read_with("t.csv", column("v", &[cell, "1.5"]), &options!("column": ["v=numeric"])), &[cell]);
    }
    let cells = ["-.5", "5.", "-0.25", "99999999", "-9999999", "1e3"];
    let data = read_with("t.csv", column("v", &cells), &options!("column": ["v=numeric"])).unwrap();
    assert_close(data.schema.scaling(0).unwrap().0[0], 90_001_004.25 / 6.0, 1e-6);
    assert_eq!(data.summary().reading[0].detail, "-9999999 to 99999999");
}
