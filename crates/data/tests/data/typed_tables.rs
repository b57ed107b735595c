//! Workbooks and Parquet files.

use crate::columns::PATIENTS;
use crate::fixtures::{gzip, parquet, sheet, xlsx};
use crate::support::*;

#[test]
fn a_sheet_reads_as_its_csv_does() {
    let book = read("t.xlsx", xlsx(&[("Data", sheet(&format!("Patients\n\n{PATIENTS}")))]));
    let text = read("t.csv", PATIENTS);
    assert_eq!((shown(&book), &book.schema), (shown(&text), &text.schema));
}

#[test]
fn a_cover_sheet_is_passed_over_unless_it_is_named() {
    let book = xlsx(&[("Cover", sheet("x\n1.5\n2.5")), ("Data", sheet(PATIENTS))]);
    assert_noted(&read("t.xlsx", &book), "the sheet `Data`");
    for name in ["cover", "1"] {
        assert_eq!(shown(&read_with("t.xlsx", &book, &options!("sheet": name)).unwrap()), ["1.5", "2.5"]);
    }
    assert_refused(read_with("t.xlsx", &book, &options!("sheet": "Other")), &["`Other`", "`Cover`, `Data`"]);
}

#[test]
fn a_workbooks_dates_are_copied_as_dates() {
    let data = read("t.xlsx", xlsx(&[("Data", sheet("day,x\n@44197,1\n@44198.5,0"))]));
    let text = written("s.csv", |path| data.write_subset(path, &[0, 1]));
    assert_eq!(text, "day,x\n2021-01-01,1\n2021-01-02 12:00:00,0\n");
}

#[test]
fn a_stray_cell_far_from_the_table_is_named_as_the_cause() {
    let rows = sheet(PATIENTS) + r#"<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>"#;
    assert_refused(read_with("t.xlsx", xlsx(&[("Data", rows)]), &options!()), &["limit", "stray cells"]);
}

#[test]
fn parquet_keeps_its_types_and_nulls() {
    for data in [read("t.parquet", parquet()), read("t.parquet.gz", gzip(parquet()))] {
        assert_eq!(readings(&data), ["unmodelled", "numeric", "binary", "categorical"]);
        assert_eq!(shown(&data), ["1.5|true|red", "|false|green", "-2.25|true|red"]);
        assert!(data.row_names()[1].starts_with("2021-01-02 00:00:00"));
    }
}
