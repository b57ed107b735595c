//! svmlight text and SciPy's matrices.

use harmonium_core::rows::Cells;
use harmonium_core::units::Units;

use crate::fixtures::scipy;
use crate::support::*;

const COUNTS: &str = "0 1:2 4:1\n1\n2,5 qid:7 3:1 2:5 # unsorted\n";

#[test]
fn svmlight_gives_counts_and_keeps_empty_rows() {
    for name in ["a.svm", "a.txt"] {
        let data = read(name, COUNTS);
        assert_eq!(data.schema.layers(), [(Units::Counts, 4)]);
        assert_eq!(cells(&data), [2., 0., 0., 1., 0., 0., 0., 0., 0., 5., 1., 0.]);
        assert_eq!(data.rows.missing_cells(), 0);
    }
}

#[test]
fn a_later_file_is_numbered_as_the_training_file_was() {
    let from_one = read("a.svm", COUNTS);
    let from_zero = read("a.svm", "0 0:2 2:1\n");
    assert_eq!(cells(&read_as(&from_one, "b.svm", "0 2:3\n").unwrap()), [0.0, 3.0, 0.0, 0.0]);
    assert_eq!(cells(&read_as(&from_zero, "b.svm", "0 2:3\n").unwrap()), [0.0, 0.0, 3.0]);
    assert_refused(read_as(&from_one, "b.svm", "0 1:1\n0 5:1\n"), &["line 2", "index 5", "1 to 4"]);
    assert_noted(&read_as(&array(&[1.0, 0.0], &[1, 2]), "b.svm", "0 1:1\n").unwrap(), "Index 1 is taken");
}

#[test]
fn bad_entries_are_refused_with_their_line() {
    for (entry, cause) in [("3", "INDEX:VALUE"), ("3:inf", "finite"), ("1:2", "twice"), ("99999999:1", "limit")] {
        assert_refused(read_with("a.svm", format!("0 1:1\n0 1:1 {entry}\n"), &options!()), &["line 2", cause]);
    }
    let fraction = read_with("a.svm", "0 1:2.5\n", &options!("visible-units": "counts"));
    assert_refused(fraction, &["line 1", "2.5", "whole numbers"]);
}

#[test]
fn csr_csc_and_coo_match_the_dense_array() {
    for [a, b, c] in [[1.0, 1.0, 1.0], [0.5, -2.0, 3.0]] {
        let dense = array(&[0.0, a, b, 0.0, 0.0, 0.0, c, 0.0, 0.0], &[3, 3]);
        for file in [
            scipy("csr", [3., 3.], &[a, b, c], [("indices", &[1., 2., 0.]), ("indptr", &[0., 2., 2., 3.])]),
            scipy("csc", [3., 3.], &[c, a, b], [("indices", &[2., 0., 0.]), ("indptr", &[0., 1., 2., 3.])]),
            scipy("coo", [3., 3.], &[b, c - 1.0, a, 1.0], [("row", &[0., 2., 0., 2.]), ("col", &[2., 0., 1., 0.])]),
        ] {
            let sparse = read("a.npz", file);
            assert_eq!((sparse.schema.layers(), cells(&sparse)), (dense.schema.layers(), cells(&dense)));
        }
    }
}

#[test]
fn a_wide_matrix_stays_sparse() {
    let rows: Vec<f64> = (0..2000).map(f64::from).collect();
    let columns: Vec<f64> = rows.iter().map(|row| 50.0 * row).collect();
    for value in [1.0, 3.0] {
        let file = scipy("coo", [2000., 100_000.], &[value; 2000], [("row", &rows), ("col", &columns)]);
        let training = read("a.npz", &file);
        for data in [read_as(&training, "b.npz", &file).unwrap(), training] {
            assert!(matches!(&data.rows.parts[0].cells, Cells::Sparse { values, .. } if values.len() == 2000));
            assert_eq!(data.summary().columns, 100_000);
        }
    }
}

#[test]
fn a_matrix_that_contradicts_its_shape_is_refused() {
    let matrix = |shape| scipy("coo", shape, &[1.0], [("row", &[2.0]), ("col", &[0.0])]);
    assert_refused(read_with("a.npz", matrix([2., 2.]), &options!()), &["do not fit", "2 × 2"]);
    assert_refused(read_with("a.npz", matrix([1e12, 2.]), &options!()), &["limits"]);
}

#[test]
fn a_comment_may_say_that_indices_count_from_zero() {
    let data = read("a.svm", "# Column indices are zero-based\n0 1:3 2:1\n1 2:2\n");
    assert_eq!(cells(&data), [0.0, 3.0, 1.0, 0.0, 0.0, 2.0]);
    assert_eq!(cells(&read("b.svm", written("b.svm", |path| data.write_subset(path, &[1])))), [0.0, 0.0, 2.0]);
    let later = read_as(&data, "c.svm", "# Column indices are one-based\n0 3:2\n").unwrap();
    assert_eq!(cells(&later), [0.0, 0.0, 2.0]);
}
