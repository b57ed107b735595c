//! Schemas as release 0.1.0 stored them, for files that training would now read otherwise.

use harmonium_data::{Dataset, Schema};
use image::{ImageBuffer, ImageFormat, Luma};
use serde_json::{Value, json};

use crate::fixtures::{encoded, npy};
use crate::support::*;

fn read_by(schema: Value, name: &str, content: impl AsRef<[u8]>) -> Dataset {
    let schema: Schema = serde_json::from_value(schema).unwrap();
    Dataset::read_as(&Scratch::new().put(name, content), &schema, &options!()).unwrap()
}

fn categories(name: &str, labels: &[&str]) -> Value {
    json!({
        "form": {"table": {"named": true, "columns": [{"name": name, "role": "modelled", "layer": 0, "labels": labels}]}},
        "layers": [{"units": {"categorical": labels.len() + 1}, "columns": 1}]
    })
}

fn grey(shape: &[usize]) -> Value {
    json!({
        "form": {"array": {"shape": shape, "grey": true, "framing": "whole"}},
        "layers": [{"units": "binary", "columns": 2}]
    })
}

#[test]
fn stored_categories_stay_categories() {
    let people = read_by(categories("name", &["Ann", "Bob"]), "t.csv", column("name", &["Bob", "Ann"]));
    assert_eq!(cells(&people)[..2], [1.0, 0.0]);
    let codes = read_by(categories("v", &[".", "7", "12"]), "t.csv", column("v", &["007", "12.0", ".", "NA"]));
    assert_eq!(shown(&codes)[..4], ["7", "12", ".", ""]);
}

#[test]
fn a_code_that_was_taken_as_missing_is_not_overwritten() {
    let table = column("v", &["EU", "NA", "AS"]);
    let data = read_by(categories("v", &["AS", "EU"]), "t.csv", &table);
    assert_eq!(written("c.csv", |path| data.write_completed(path, &[constant(&data, 0.0)])), table);
}

#[test]
fn stored_numbers_keep_their_scale() {
    let schema = json!({
        "form": {"table": {"named": true, "columns": [{"name": "PERSONID", "role": "modelled", "layer": 0}]}},
        "layers": [{"units": "gaussian", "columns": 1,
                    "scales": [{"mean": 10.0, "sd": 2.0, "step": 1.0, "whole": true, "range": [7.0, 12.0]}]}]
    });
    assert_eq!(cells(&read_by(schema, "t.csv", column("PERSONID", &["007", "012"])))[..2], [-1.5, 1.0]);
}

#[test]
fn stored_grey_levels_stay_shares_of_white() {
    assert_eq!(cells(&read_by(grey(&[2]), "a.npy", npy("|u1", &[1, 2], &[0.0, 2.0]))), [0.0, 2.0 / 255.0]);
    let deep = ImageBuffer::<Luma<u16>, _>::from_vec(2, 1, vec![51 * 257, 65_535]).unwrap();
    assert_eq!(cells(&read_by(grey(&[1, 2]), "a.png", encoded(deep, ImageFormat::Png))), [0.2, 1.0]);
}

#[test]
fn stored_words_keep_their_indices() {
    let schema = json!({
        "form": {"documents": {"vocabulary": [], "first_index": 1, "log_counts": false}},
        "layers": [{"units": "counts", "columns": 2}]
    });
    assert_eq!(cells(&read_by(schema, "a.svm", "# Column indices are zero-based\n0 1:3 2:1\n")), [3.0, 1.0]);
}

#[test]
fn a_model_of_lines_still_reads_them_as_documents() {
    let schema = json!({
        "form": {"documents": {"vocabulary": ["moon", "rocket"], "first_index": 1, "log_counts": false}},
        "layers": [{"units": "counts", "columns": 2}]
    });
    assert_eq!(cells(&read_by(schema, "a.txt", "1 moon moon\n2 moon rocket\n")), [2.0, 0.0, 1.0, 1.0]);
}
