//! Workbooks, ARFF, and plain Parquet files.

use calamine::{Data, Reader};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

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
        assert_eq!(readings(&data), ["date", "numeric", "binary", "categorical"]);
        assert_eq!(
            shown(&data),
            [
                "2021-01-01 00:00:00|1.5|true|red",
                "2021-01-02 00:00:00||false|green",
                "2021-01-06 00:00:00|-2.25|true|red"
            ]
        );
        assert!(data.row_names()[1].starts_with("2021-01-02 00:00:00"));
    }
}

fn workbook(fill: impl FnOnce(&mut Worksheet) -> Result<(), XlsxError>) -> Vec<u8> {
    let mut book = Workbook::new();
    fill(book.add_worksheet().set_name("Sales").unwrap()).unwrap();
    book.save_to_buffer().unwrap()
}

/// A merged title over a table whose regions are merged, with a share missing, and a footnote.
fn sales() -> Vec<u8> {
    workbook(|sheet| {
        let format = |code: &str| Format::new().set_num_format(code);
        sheet.merge_range(0, 0, 0, 4, "Sales by region", &Format::new())?;
        sheet.write_row(1, 0, ["region", "share", "zip", "day", "remark"])?;
        sheet.merge_range(2, 0, 4, 0, "north", &Format::new())?.merge_range(5, 0, 7, 0, "south", &Format::new())?;
        for (row, share) in [(2, 0.25), (4, 0.5), (5, 0.75), (6, 0.25), (7, 0.75)] {
            sheet.write_number_with_format(row, 1, share, &format("0%"))?;
        }
        for row in 2..8 {
            sheet.write_number_with_format(row, 2, [501, 10_001][row as usize % 2], &format("00000"))?;
            sheet.write_number_with_format(row, 3, 44_197, &format("dd.mm.yyyy"))?;
            sheet.write_string(row, 4, format!("=1+{row}"))?;
        }
        sheet.write_string(9, 0, "Figures are provisional").map(drop)
    })
}

#[test]
fn a_merged_cell_gives_its_value_to_all_its_rows() {
    let data = read("t.xlsx", sales());
    assert_eq!(first_column(&data), ["north", "north", "north", "south", "south", "south"]);
    assert_eq!(shown(&data)[..2], ["north|0.25|00501|2021-01-01", "north||10001|2021-01-01"]);
}

#[test]
fn a_workbook_comes_back_with_its_types_and_formats() {
    let scratch = Scratch::new();
    let data = read("t.xlsx", sales());
    data.write_completed(&scratch.path("c.xlsx"), &[constant(&data, 0.0)]).unwrap();
    let mut book = calamine::open_workbook_auto(scratch.path("c.xlsx")).unwrap();
    let cells = book.worksheet_range("Sales").unwrap();
    assert_eq!(cells[2][..3], [Data::String("north".into()), Data::Float(0.5), Data::Float(10_001.0)]);
    assert!(matches!(cells[2][3], Data::DateTime(day) if day.as_f64() == 44_197.0));
    assert_eq!(cells[2][4], Data::String("=1+3".into()));
    assert_eq!(shown(&scratch.read("c.xlsx", &options!()).unwrap())[0], "north|0.25|00501|2021-01-01");
}

#[test]
fn a_workbook_opens_though_its_zip_headers_disagree_on_a_time() {
    let mut bytes = sales();
    // The time of the first entry's own header is at byte 10, in steps of two seconds.
    bytes[10] ^= 1;
    assert_eq!(shown(&read("t.xlsx", bytes)), shown(&read("t.xlsx", sales())));
}

pub const ARFF: &str = "% Weather\n@RELATION w\n@attribute 'wind speed' REAL\n@attribute grade {1, 2}\n\
    @attribute place {'New York',NA}\n@data\n1.5,2,'New York'\n?,1,NA\n{0 4, 2 NA}\n";

#[test]
fn arff_has_typed_attributes_and_sparse_rows() {
    let data = read("t.arff", ARFF);
    assert_eq!(data.schema.header(), ["wind speed", "grade", "place"]);
    assert_eq!(readings(&data), ["numeric", "categorical", "categorical"]);
    assert_eq!(shown(&data), ["1.5|2|New York", "|1|NA", "4|1|NA"]);
    assert_refused(read_with("t.arff", format!("{ARFF}1,2\n"), &options!()), &["line 10", "2 cells for 3 attributes"]);
}
