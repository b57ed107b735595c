//! New rows in each output format.

use harmonium_data::Dataset;

use crate::columns::PATIENTS;
use crate::fixtures::npy;
use crate::support::*;

#[track_caller]
fn assert_reads_back(data: &Dataset, names: &[&str]) {
    let scratch = Scratch::new();
    for name in names {
        data.schema.write_rows(&scratch.path(name), &data.rows).unwrap();
        assert_eq!(shown(&scratch.read_as(name, &data.schema).unwrap()), shown(data), "{name}");
    }
}

#[test]
fn random_arrays_read_back_from_every_format() {
    let mut random = fastrand::Rng::with_seed(2);
    for values in [&[0.0, 1.0][..], &[-1.0, 1.0], &[0.0, 1.0, f64::NAN], &[-7.0, 12.0, 300.0], &[-2.5, 0.125, 40.75]] {
        for _ in 0..4 {
            let shape = [random.usize(2..9), random.usize(2..7)];
            let cells: Vec<f64> = (0..shape[0] * shape[1]).map(|_| *random.choice(values).unwrap()).collect();
            assert_reads_back(
                &array(&cells, &shape),
                &["s.npy", "s.npz", "s.idx.gz", "s.csv", "s.tsv.zst", "s.txt.xz"],
            );
        }
    }
}

#[test]
fn tables_documents_and_sequences_read_back() {
    assert_reads_back(&read("t.csv", PATIENTS), &["s.csv", "s.tsv"]);
    assert_reads_back(&read("t.csv", "=a,b\n=x,1\n\"y,z\",0\n=x,1\n"), &["s.csv"]);
    assert_reads_back(&read("a.txt", "moon moon rocket\nrocket café\n"), &["s.txt", "s.svm", "s.csv", "s.npy"]);
    assert_reads_back(&read("a.fasta", ">a\n-CDE\n>b\nAXDW\n"), &["s.fasta", "s.csv", "s.npy"]);
}

#[test]
fn samples_are_in_the_users_words() {
    let text = |data: Dataset, name| written(name, |path| data.schema.write_rows(path, &data.rows.select(&[0])));
    assert_eq!(text(read("t.csv", PATIENTS), "s.csv"), "seen,age,change,smoker,city\n2021-03-01,34,-0.5,yes,Oslo\n");
    assert_eq!(text(read("a.fasta", ">a\nAC-E\n"), "s.fasta"), ">sample_1\nAC-E\n");
    assert_eq!(text(array(&[-1.0, 1.0], &[1, 2]), "s.csv"), "-1,1\n");
}

#[test]
fn pictures_are_written_as_a_grid() {
    let scratch = Scratch::new();
    let data = read("a.npy", npy("|u1", &[2, 1, 2], &[10.0, 20.0, 30.0, 40.0]));
    data.schema.write_rows(&scratch.path("s.png"), &data.rows).unwrap();
    let grid = image::open(scratch.path("s.png")).unwrap().into_luma8();
    assert_eq!(grid.dimensions(), (17, 4));
    assert_eq!([0, 4, 8, 9, 16].map(|x| grid.get_pixel(x, 3)[0]), [10, 20, 128, 30, 40]);
}

#[test]
fn a_format_that_cannot_hold_the_rows_is_refused_with_the_choices() {
    let scratch = Scratch::new();
    let schema = read("t.csv", PATIENTS).schema;
    for name in ["s.png", "s.fasta", "s.npy", "s.ods", "s"] {
        assert_refused(schema.check_output(&scratch.path(name)), &[name, ".csv, .tsv"]);
    }
}
