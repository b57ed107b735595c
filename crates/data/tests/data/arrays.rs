//! IDX, `.npy` and `.npz`, and the units that their values call for.

use std::collections::BTreeMap;

use harmonium_core::rows::Cells;
use harmonium_core::units::Units;
use harmonium_data::arrays::{Array, read_named, write_named};
use harmonium_data::{Dataset, Kind};

use crate::fixtures::{gzip, idx, npy, npy_with, typed, zip};
use crate::support::*;

const BITS: [f64; 6] = [1.0, 0.0, 0.0, 1.0, 1.0, 0.0];

#[test]
fn bits_are_the_same_rows_in_every_type() {
    let expected = array(&BITS, &[2, 3]);
    assert_eq!(cells(&expected), BITS.map(|bit| bit as f32));
    let mut files = Vec::new();
    for descr in ["|b1", "|u1", "|i1", "<u2", ">i2", "<i4", ">u4", "<i8", ">u8", "<f2", "<f4", ">f4", "<f8", ">f8"] {
        files.push((descr, read("a.npy", npy(descr, &[2, 3], &BITS))));
    }
    for (code, descr) in [(8, ">u1"), (9, ">i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")] {
        files.push((descr, read("a-idx2-ubyte.gz", gzip(idx(code, &[2, 3], &typed(descr, &BITS))))));
    }
    for (descr, data) in files {
        assert_eq!((&data.schema, &data.rows), (&expected.schema, &expected.rows), "{descr}");
    }
}

#[test]
fn negative_integers_keep_their_sign() {
    for descr in ["|i1", ">i2", "<i4", ">i8"] {
        assert_eq!(shown(&read("a.npy", npy(descr, &[2, 2], &[-100.0, 5.0, 7.0, -3.0]))), ["-100|5", "7|-3"]);
    }
}

#[test]
fn fortran_order_equals_the_c_ordered_copy() {
    let by_columns = typed("<f8", &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    assert_eq!(shown(&read("a.npy", npy_with("<f8", true, &[2, 3], &by_columns))), ["1|2|3", "4|5|6"]);

    // Cell (i, j, k) of a 2 × 3 × 4 array holds 100 more than its place in C order.
    let first_axis_fastest: Vec<u8> = (0..24).map(|at| 100 + 12 * (at % 2) + 4 * (at / 2 % 3) + at / 6).collect();
    let data = read("a.npy", npy_with("|u1", true, &[2, 3, 4], &first_axis_fastest));
    assert_eq!(data.rows.parts[0].cells, Cells::Bytes((100..124).collect()));
}

#[test]
fn grey_levels_are_scaled_with_a_note_and_held_as_bytes() {
    let data = read("a.idx", idx(8, &[1, 2, 2], &[0, 51, 255, 102]));
    assert_eq!((data.schema.kind(), data.schema.layers()), (Kind::Pictures, vec![(Units::Binary, 4)]));
    assert_eq!(data.rows.parts[0].cells, Cells::Bytes(vec![0, 51, 255, 102]));
    assert_noted(&data, "divided by 255");

    let bits = read_as(&data, "b.npy", npy("|u1", &[1, 4], &BITS[..4])).unwrap();
    assert_eq!(cells(&bits), [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn other_values_are_refused_for_binary_units_with_their_range() {
    let binary = options!("visible-units": "binary");
    let levels = read_with("a.npy", npy("<f4", &[2, 2], &[0.0, 1.0, 255.0, 7.0]), &binary);
    assert_refused(levels, &["a.npy", "row 2, column 1", "0 to 255", "binarise"]);
    let signs = read_with("a.npy", npy("<i4", &[1, 2], &[-1.0, 1.0]), &binary);
    assert_refused(signs, &["-1 to 1", "--visible-units spin"]);
}

#[test]
fn signs_are_spins() {
    let data = array(&[-1.0, 1.0, 1.0, -1.0], &[1, 4]);
    assert_eq!(data.schema.layers(), [(Units::Spin, 4)]);
    assert_eq!(cells(&data), [0.0, 1.0, 1.0, 0.0]);
    assert_eq!(shown(&data), ["-1|1|1|-1"]);
}

#[test]
fn fractions_are_probabilities_and_say_so() {
    let data = array(&[0.25, 1.0], &[1, 2]);
    assert!(data.rows.parts[0].is_grey());
    assert_noted(&data, "probability");
}

#[test]
fn columns_on_any_scale_are_standardised() {
    let data = array(&[0.010, 4000.5, 3.0, 0.012, 6000.5, 3.0], &[2, 3]);
    for (cell, expected) in cells(&data).into_iter().zip([-1.0, -1.0, 0.0, 1.0, 1.0, 0.0]) {
        assert_close(cell.into(), expected, 1e-6);
    }
    // The constant column has the spread of rounding, 1 / √12.
    assert_close(data.schema.log_jacobian(&data.rows, 0, 0), -(0.001 * 1000.0 / 12f64.sqrt()).ln(), 1e-9);
    let differing = Dataset::from_array(&[0.01, 5000.0, 4.0], &[3], Some(&data.schema), &options!()).unwrap();
    assert_close(cells(&differing)[2].into(), 12f64.sqrt(), 1e-6);
}

#[test]
fn nan_is_a_gap_and_infinity_is_refused() {
    assert_eq!(shown(&array(&[1.0, f64::NAN, 0.0, 1.0], &[2, 2])), ["1|", "0|1"]);
    let infinite = read_with("a.npy", npy("<f4", &[2, 2], &[0.0, 1.0, 0.0, f64::NEG_INFINITY]), &options!());
    assert_refused(infinite, &["row 2, column 2", "infinite"]);
}

#[test]
fn one_row_or_column_works_and_a_flat_vector_is_one_row_for_a_model() {
    let row = array(&BITS, &[1, 6]);
    assert_eq!(array(&BITS, &[6, 1]).rows.len(), 6);
    assert_eq!(read_as(&row, "a.npy", npy("<f8", &[6], &BITS)).unwrap().rows, row.rows);
    assert_refused(read_with("a.npy", npy("<f8", &[6], &BITS), &options!()), &["flat", "reshape"]);
}

#[test]
fn wrong_shapes_are_refused_with_both_shapes() {
    let data = array(&BITS, &[2, 3]);
    assert_refused(read_as(&data, "a.npy", npy("<f8", &[3, 2], &BITS)), &["3 × 2", "rows of 3"]);
    assert_refused(read_as(&data, "a.npy", npy("<f8", &[0, 3], &[])), &["0 × 3", "rows of 3"]);
    assert_refused(read_with("a.npy", npy("<f8", &[0, 3], &[]), &options!()), &["0 × 3", "at least one row"]);
    let pictures = array(&BITS, &[1, 2, 3]);
    assert_refused(read_as(&pictures, "a.npy", npy("<f8", &[1, 3, 2], &BITS)), &["1 × 3 × 2", "2 × 3"]);
}

#[test]
fn arrays_that_are_not_numbers_or_not_whole_are_refused() {
    let refusal = |bytes| read_with("a.npy", bytes, &options!());
    assert_refused(refusal(npy_with("|O", false, &[2, 3], b"pickle")), &["pickled", "astype"]);
    assert_refused(refusal(npy_with("<c16", false, &[1, 1], &[0; 16])), &["<c16"]);
    assert_refused(refusal(npy("<f8", &[2, 3], &BITS[..5])), &["cut short", "48 bytes", "40"]);
    assert_refused(refusal(npy("<f8", &[1, 3], &BITS)), &["more than"]);
    assert_refused(refusal(npy("<f8", &[1 << 20, 1 << 20], &BITS)), &["limit"]);
}

#[test]
fn an_archive_gives_the_named_array_or_the_only_wide_one() {
    let scratch = Scratch::new();
    let wide = npy("|u1", &[2, 3], &BITS);
    let labels = npy("<i8", &[2], &[4.0, 7.0]);
    scratch.put("one.npz.gz", gzip(zip(&[("labels.npy", labels), ("images.npy", wide.clone())])));
    scratch.put("two.npz", zip(&[("train.npy", wide), ("test.npy", npy("|u1", &[1, 3], &BITS[3..]))]));
    assert_noted(&scratch.read("one.npz.gz", &options!()).unwrap(), "`images`");
    assert_eq!(shown(&scratch.read("two.npz:test", &options!()).unwrap()), ["1|1|0"]);
    assert_refused(scratch.read("two.npz", &options!()), &["`train`, `test`", ".npz:train"]);
    assert_refused(scratch.read("two.npz:valid", &options!()), &["`valid`", "`train`, `test`"]);
}

#[test]
fn named_arrays_survive_both_formats() {
    let scratch = Scratch::new();
    let weights = Array { shape: vec![2, 2], values: vec![0.1, -3.0, 1e-30, 7.0] };
    let arrays =
        BTreeMap::from([("weights".into(), weights), ("bias".into(), Array { shape: vec![1], values: vec![2.5] })]);
    for name in ["w.npz", "w.safetensors"] {
        write_named(&scratch.path(name), &arrays).unwrap();
        assert_eq!(read_named(&scratch.path(name)).unwrap(), arrays);
    }
    assert_refused(write_named(&scratch.path("w.csv"), &arrays), &[".safetensors or .npz"]);
}

#[test]
fn the_built_in_digits_are_grey_pictures() {
    let digits = Dataset::digits();
    assert_eq!((digits.rows.len(), digits.schema.picture_shape()), (1797, Some((8, 8, 1))));
    assert_eq!(cells(&digits)[..4], [0.0, 0.0, 5.0 / 16.0, 13.0 / 16.0]);
}
