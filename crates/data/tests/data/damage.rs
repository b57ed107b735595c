//! Cut and altered files, of every format.

use harmonium_data::Error;

use crate::alignments::{CLUSTAL, STOCKHOLM};
use crate::columns::PATIENTS;
use crate::fixtures::{gzip, idx, npy, parquet, ramp_png, scipy, sheet, xlsx, zip};
use crate::media::stack;
use crate::ratings::RATINGS;
use crate::support::*;
use crate::typed_tables::ARFF;

/// Formats that show when they are cut short.
fn binary_files() -> Vec<(&'static str, Vec<u8>)> {
    let array = npy("<f4", &[2, 2], &[0.5, -3.0, 8.0, 2.0]);
    vec![
        ("a.idx", idx(8, &[2, 2, 2], &[0, 9, 200, 7, 1, 2, 3, 4])),
        ("a.npy.gz", gzip(&array)),
        ("a.npz", zip(&[("x.npy", array.clone())])),
        ("a.npy", array),
        ("s.npz", scipy("csr", [2., 3.], &[2., 1.], [("indices", &[1., 2.]), ("indptr", &[0., 1., 2.])])),
        ("t.csv.gz", gzip(PATIENTS)),
        ("t.xlsx", xlsx(&[("Data", sheet(PATIENTS))])),
        ("t.parquet", parquet()),
    ]
}

#[test]
fn a_nested_or_endless_array_header_is_refused_unparsed() {
    for bracket in [b'{', b'(', b'['] {
        let array = [&b"\x93NUMPY\x01\x00\x76\x00"[..], &[bracket; 0x76]].concat();
        assert_refused(read_with("a.npy", array.clone(), &options!()), &["header is damaged"]);
        assert_refused(read_with("a.npz", zip(&[("x.npy", array)]), &options!()), &["header is damaged"]);
    }
    assert_refused(read_with("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", &options!()), &["4294967295 bytes"]);
}

#[test]
fn a_cut_file_is_an_error_that_names_it() {
    for (name, bytes) in binary_files() {
        for length in (0..bytes.len()).rev().step_by(bytes.len().div_ceil(60)) {
            assert_refused(read_with(name, &bytes[..length], &options!()), &[name]);
        }
    }
}

#[test]
fn an_altered_file_gives_sound_rows_or_an_error() {
    let texts = [
        ("t.csv", PATIENTS),
        ("t.csv", "Title\n\na;b;c\n1,5;\"x; é\";3\n2,5;y;\nTotal;;3\n"),
        ("t.txt", "# a b\n1 0\n0 1\n"),
        ("r.csv", RATINGS),
        ("a.svm", "0 1:2 4:1\n1\n2 2:5 3:1\n"),
        ("a.txt", "moon rocket\nrocket café\n"),
        ("a.a3m", ">a/3-6\nACDE\n>b\nAcC-E*\n"),
        ("a.sto", STOCKHOLM),
        ("a.aln", CLUSTAL),
        ("t.arff", ARFF),
    ];
    let mut files = binary_files();
    files.push(("a.png", ramp_png(3, 2)));
    files.push(("a.tif", stack(&[[300, 699], [400, 500]])));
    files.push(("t.zip", zip(&[("t.csv", PATIENTS.into())])));
    files.extend(texts.map(|(name, text)| (name, text.into())));
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(3);
    for (name, bytes) in files {
        let training = read(name, &bytes);
        for _ in 0..100 {
            let mut altered = bytes.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..altered.len());
                match random.u8(..4) {
                    0 => altered[at] = random.u8(..),
                    1 => altered.insert(at, *random.choice(b"\n\r\t,;:\" #>.-09").unwrap()),
                    2 => altered.swap(at, random.usize(..=at)),
                    _ => drop(altered.drain(at.max(1)..altered.len().min(at + random.usize(1..12)))),
                }
            }
            scratch.put(name, &altered);
            for result in [scratch.read(name, &options!()), scratch.read_as(name, &training.schema)] {
                match result {
                    Ok(data) => {
                        data.schema.validate().unwrap();
                        assert!(data.rows.parts.iter().all(|part| part.rows() == data.row_names().len()));
                        assert!(cells(&data).iter().all(|cell| !cell.is_infinite()), "{name}: {altered:?}");
                        assert!(data.summary().rows > 0, "{name}: {altered:?}");
                    }
                    Err(error) => assert!(matches!(error, Error::Input { .. }), "{name}: {error}"),
                }
            }
        }
    }
}
