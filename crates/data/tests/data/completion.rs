//! Masks, filled gaps, their uncertainty, and scores for each row.

use harmonium_data::write_table;

use crate::columns::PATIENTS;
use crate::fixtures::{grey_png, npy};
use crate::support::*;

fn completed(name: &str, content: &str, fill: f32) -> String {
    let data = read(name, content);
    written(name, |path| data.write_completed(path, &[constant(&data, fill)]))
}

#[test]
fn only_the_gaps_change() {
    let table = PATIENTS.replace("1.25", "1.2500").replace("yes,Oslo", "YES,oslo");
    let expected = table.replace("11,,", "11,40,").replace("NA", "no").replace("yes,,", "yes,Bergen,");
    assert_eq!(completed("t.csv", &table, 0.0), expected);
}

#[test]
fn fills_follow_the_files_separator_and_decimal_mark() {
    assert_eq!(completed("t.csv", "a;b\n1,5;1\n;0\n3,0;1\n", 0.0), "a;b\n1,5;1\n2,25;0\n3,0;1\n");
}

#[test]
fn fills_are_whole_or_non_negative_where_the_column_is() {
    let filled = completed("t.csv", "whole,positive,free\n-3,0.5,-1.5\n4,2.5,0.5\nNA,NA,NA\n", -1.75);
    assert_eq!(filled.lines().last(), Some("-6,0,-2.25"));
}

#[test]
fn several_draws_are_numbered() {
    let data = read("t.csv", "a,b\n1,\n0,1\n");
    let text = written("c.csv", |path| data.write_completed(path, &[constant(&data, 0.2), constant(&data, 0.9)]));
    assert_eq!(text, "draw,a,b\n1,1,0\n1,0,1\n2,1,1\n2,0,1\n");
}

#[test]
fn uncertainty_is_in_the_users_units_and_zero_where_observed() {
    let data = read("t.csv", "id,a,b\np,10.5,1\nq,,\nr,30.5,0\n");
    let text = written("u.csv", |path| data.write_uncertainty(path, &constant(&data, 0.25)));
    assert_eq!(text, "id,a,b\np,0,0\nq,2.5,0.25\nr,0,0\n");
}

#[test]
fn an_array_keeps_its_observed_bits_exactly() {
    let scratch = Scratch::new();
    let seen = [0.1 + 0.2, 1e9 + 0.7, -std::f64::consts::PI];
    let data = array(&[seen[0], seen[1], seen[2], f64::NAN], &[2, 2]);
    data.write_completed(&scratch.path("c.npy"), &[constant(&data, 0.0)]).unwrap();
    let expected = [seen[0], seen[1], seen[2], seen[1]].map(f64::to_le_bytes).concat();
    assert!(std::fs::read(scratch.path("c.npy")).unwrap().ends_with(&expected));
}

#[test]
fn a_mask_blanks_grey_pixels_and_fills_are_grey_levels() {
    let scratch = Scratch::new();
    let mut data = read("a.npy", npy("|u1", &[2, 1, 2], &[10.0, 20.0, 30.0, 40.0]));
    data.blank(&scratch.put("m.npy", npy("|b1", &[2], &[0.0, 1.0]))).unwrap();
    assert_eq!(written("c.csv", |path| data.write_completed(path, &[constant(&data, 0.2)])), "10,51\n30,51\n");
    assert_refused(data.blank(&scratch.put("m.csv", "0,1\n0,1\n1,1\n")), &["m.csv", "3 rows", "has 2"]);
    data.blank(&scratch.put("m.png", grey_png(2, 1, 255))).unwrap();
    assert_eq!(data.rows.missing_cells(), 4);
}

#[test]
fn a_mask_with_a_header_needs_only_its_own_columns() {
    let mut data = read("t.csv", PATIENTS);
    data.blank(&Scratch::new().put("m.csv", "change\n1\n0\n0\n0\n0\n")).unwrap();
    assert_eq!(shown(&data)[..2], ["2021-03-01|34||yes|Oslo", "2021-03-09|51|1.25|no|Bergen"]);
}

#[test]
fn records_keep_their_titles_and_insertions() {
    assert_eq!(completed("a.a3m", ">a one\nAcXE\n>b\nA-F\n", 2.0), ">a one\nAcCE\n>b\nA-F\n");
}

#[test]
fn scores_follow_the_columns_that_name_the_rows() {
    let scored = |name, content| {
        let data = read(name, content).select(&[1]);
        written("s.csv", |path| data.write_per_row(path, &["score".into()], &[-1.5]))
    };
    assert_eq!(scored("t.csv", PATIENTS), "patient_id,seen,remark,score\n23,2021-03-09,came back twice,-1.5\n");
    assert_eq!(scored("a.fasta", ">a\nACDE\n>b x\nACDF\n"), "name,score\nb,-1.5\n");
    assert_eq!(scored("a.svm", "3 1:2\n7 2:1\n"), "label,score\n7,-1.5\n");
}

#[test]
fn what_a_spreadsheet_would_run_is_written_as_text() {
    let cells = ["=1+1", "+A1", "-A1*2", "@SUM(A1)", " =A1", "-1.5", "+3", "-", "a=b"];
    let text = written("t.csv", |path| write_table(path, &["=x".into()], cells.map(|cell| vec![cell.to_owned()])));
    assert_eq!(text, "'=x\n'=1+1\n'+A1\n'-A1*2\n'@SUM(A1)\n' =A1\n-1.5\n+3\n-\na=b\n");
    assert_eq!(completed("t.csv", "id,x\n=A1,1\nb,\n", 0.0), "id,x\n'=A1,1\nb,0\n");
}
