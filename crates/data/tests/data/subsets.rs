//! Parts of an input, written as the input had them.

use harmonium_data::arrays::read_named;

use crate::alignments::STOCKHOLM;
use crate::columns::PATIENTS;
use crate::fixtures::{grey_png, idx, npy, npy_with, parquet, zip};
use crate::ratings::RATINGS;
use crate::support::*;

#[test]
fn a_subset_reads_as_those_rows_did() {
    let inputs: [(&str, Vec<u8>); 11] = [
        ("t.csv", PATIENTS.into()),
        ("t.csv", "a;b\n1,5;2\n--;7\n2,5;4\n".into()),
        ("t.dat", "1 0 1\n0 NA 1\n".into()),
        ("t.parquet", parquet()),
        ("r.csv", RATINGS.into()),
        ("a.idx", idx(8, &[2, 1, 2], &[0, 9, 200, 7])),
        ("a.npy", npy(">f4", &[2, 2], &[0.5, -3.0, 8.0, 2.0])),
        ("a.svm", "0 1:2\n1 2:3 4:1\n".into()),
        ("a.txt", "moon rocket\nrocket rocket\n".into()),
        ("a.a3m", ">a\nACDE\n>b\nAcC-E\n".into()),
        ("a.sto", STOCKHOLM.into()),
    ];
    for (name, content) in inputs {
        let scratch = Scratch::new();
        let data = read(name, content);
        let part = format!("part.{}", data.extension());
        data.write_subset(&scratch.path(&part), &[1]).unwrap();
        assert_eq!(shown(&scratch.read_as(&part, &data.schema).unwrap()), shown(&data.select(&[1])), "{name}");
    }
}

#[test]
fn an_archives_labels_go_with_their_rows() {
    const STRUCTURED: &str = "{'descr': [('age', '|u1')], 'fortran_order': False, 'shape': (2,), }";
    let scratch = Scratch::new();
    let arrays = [
        ("x.npy", npy("|u1", &[2, 2], &[0.0, 9.0, 200.0, 7.0])),
        ("labels.npy", npy("<i8", &[2], &[4.0, 7.0])),
        ("names.npy", npy_with("|S1", false, &[2], b"ab")),
        ("records.npy", [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{STRUCTURED:118}ab").as_bytes()].concat()),
    ];
    scratch.put("a.npz", zip(&arrays));
    scratch.read("a.npz", &options!()).unwrap().write_subset(&scratch.path("part.npz"), &[1]).unwrap();
    let part = read_named(&scratch.path("part.npz")).unwrap();
    assert_eq!((&part["x"].values[..], &part["labels"].values[..]), (&[200.0, 7.0][..], &[7.0][..]));
}

#[test]
fn a_folders_files_are_copied_to_a_new_folder() {
    let scratch = Scratch::new();
    scratch.put("in/cat/1.png", grey_png(2, 2, 5));
    scratch.put("in/dog/1.png", grey_png(2, 2, 9));
    let data = scratch.read("in", &options!()).unwrap();
    data.write_subset(&scratch.path("out"), &[1]).unwrap();
    assert_eq!(scratch.read("out", &options!()).unwrap().row_names(), data.row_names()[1..]);
    assert_refused(data.write_subset(&scratch.path("out"), &[0]), &["exists already"]);
}
