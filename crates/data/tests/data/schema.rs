//! The schema as a model file stores it.

use harmonium_core::units::Units;
use harmonium_data::{Dataset, Kind, Schema};
use serde_json::{Value, json};

use crate::columns::PATIENTS;
use crate::fixtures::ramp_png;
use crate::ratings::RATINGS;
use crate::support::*;

fn one_of_each_form() -> [Dataset; 5] {
    [
        read("t.csv", PATIENTS),
        read("r.csv", RATINGS),
        read("a.txt", "moon rocket\nrocket café\n"),
        read("a.a3m", ">ref\nmkACD\n>b\nAEF\n"),
        read_with("a.png", ramp_png(9, 9), &options!("patch": 1, "patches": 20)).unwrap(),
    ]
}

#[test]
fn saving_and_loading_is_exact() {
    for Dataset { schema, .. } in one_of_each_form() {
        let loaded: Schema = serde_json::from_str(&serde_json::to_string(&schema).unwrap()).unwrap();
        loaded.validate().unwrap();
        assert_eq!(loaded, schema);
    }
}

#[test]
fn the_documented_example_is_what_is_stored() {
    let page = include_str!("../../../../docs/schema.md");
    let block = |language: &str| page.split(&format!("```{language}")).nth(1).unwrap().split("```").next().unwrap();
    let stored = serde_json::to_value(read("t.csv", block("csv")).schema).unwrap();
    assert_eq!(stored, serde_json::from_str::<Value>(block("json")).unwrap());
}

/// The JSON pointer of every value.
fn pointers(value: &Value, here: String) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, value)| (at.to_string(), value)).collect(),
        _ => Vec::new(),
    };
    inner.into_iter().flat_map(|(key, value)| pointers(value, format!("{here}/{key}"))).chain([here.clone()]).collect()
}

#[test]
fn a_changed_schema_is_refused_or_still_fits_its_own_layers() {
    let mut refused = 0;
    for data in one_of_each_form() {
        let stored = serde_json::to_value(&data.schema).unwrap();
        for pointer in pointers(&stored, String::new()) {
            for other in [json!(0), json!(7), json!(-1.0), json!([]), json!("binary"), json!(null)] {
                let mut changed = stored.clone();
                *changed.pointer_mut(&pointer).unwrap() = other;
                let Ok(schema) = serde_json::from_value::<Schema>(changed) else { continue };
                if schema.validate().is_err() {
                    refused += 1;
                    continue;
                }
                let gaps = schema.rows_of_frame(&harmonium_tables::Frame {
                    width: schema.columns(),
                    cells: vec![f64::NAN; schema.columns()],
                });
                assert_eq!(schema.header().len(), schema.columns(), "{pointer}");
                assert_eq!(schema.row_values(&gaps, 0).len(), schema.columns(), "{pointer}");
            }
        }
    }
    assert!(refused > 50, "only {refused} changes were refused");
}

#[test]
fn a_model_without_data_has_a_plain_schema() {
    let kind = |units| Schema::plain(units, 9).kind();
    assert_eq!(
        [Units::Spin, Units::Counts, Units::Categorical(21)].map(kind),
        [Kind::Array, Kind::Documents, Kind::Sequences]
    );
    let schema = Schema::plain(Units::Gaussian, 2);
    assert_eq!(cells(&Dataset::from_array(&[-3.5, 8.0], &[1, 2], Some(&schema), &options!()).unwrap()), [-3.5, 8.0]);
}

#[test]
fn fixed_cells_are_given_in_the_users_words() {
    let schema = read("t.csv", PATIENTS).schema;
    let fix = |cells: &[&str]| schema.parse_fixed(&cells.iter().map(|&cell| cell.into()).collect::<Vec<_>>());
    assert_eq!(schema.display_row(&fix(&["Age=30", "city=oslo"]).unwrap().row.unwrap(), 0), ["", "30", "", "", "Oslo"]);
    assert_refused(fix(&["city=Lima"]), &["`Bergen`, `Oslo`"]);
    assert_refused(fix(&["height=2"]), &["no column `height`"]);
    assert_refused(fix(&["age=30", "age=31"]), &["already fixed"]);
}
