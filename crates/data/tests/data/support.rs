//! Scratch folders, and shorthand for what the tests ask of a data set.

use std::fmt::{Debug, Display};
use std::fs;
use std::path::PathBuf;

use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_data::{Dataset, Error, ReadOptions, Schema};

/// Options from their lines in a configuration file, given as JSON: `options!("patch": 4)`.
macro_rules! options {
    ($($fields:tt)*) => {
        serde_json::from_value::<harmonium_data::ReadOptions>(serde_json::json!({ $($fields)* })).unwrap()
    };
}
pub(crate) use options;

/// A temporary folder.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn spec(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    /// Writes a file as it is given, and returns its path.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.spec(name)
    }

    pub fn read(&self, name: &str, options: &ReadOptions) -> Result<Dataset, Error> {
        Dataset::read(&self.spec(name), options)
    }

    pub fn read_as(&self, name: &str, schema: &Schema) -> Result<Dataset, Error> {
        Dataset::read_as(&self.spec(name), schema, &options!())
    }
}

pub fn read_with(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Dataset, Error> {
    Dataset::read(&Scratch::new().put(name, content), options)
}

#[track_caller]
pub fn read(name: &str, content: impl AsRef<[u8]>) -> Dataset {
    read_with(name, content, &options!()).unwrap()
}

/// Reads a file for the model that was trained on `training`.
pub fn read_as(training: &Dataset, name: &str, content: impl AsRef<[u8]>) -> Result<Dataset, Error> {
    Dataset::read_as(&Scratch::new().put(name, content), &training.schema, &options!())
}

pub fn array(values: &[f64], shape: &[usize]) -> Dataset {
    Dataset::from_array(values, shape, None, &options!()).unwrap()
}

/// The text that `write` puts in a file of this name.
#[track_caller]
pub fn written(name: &str, write: impl FnOnce(&std::path::Path) -> Result<(), Error>) -> String {
    let scratch = Scratch::new();
    write(&scratch.path(name)).unwrap();
    fs::read_to_string(scratch.path(name)).unwrap()
}

/// Each row in the user's words, with `|` between the cells.
pub fn shown(data: &Dataset) -> Vec<String> {
    (0..data.rows.len()).map(|row| data.schema.display_row(&data.rows, row).join("|")).collect()
}

/// Every cell of the first part.
pub fn cells(data: &Dataset) -> Vec<f32> {
    (0..data.rows.len()).flat_map(|row| data.rows.parts[0].row(row)).collect()
}

/// How each column of a table is read.
pub fn readings(data: &Dataset) -> Vec<&'static str> {
    data.summary().reading.iter().map(|column| column.read_as).collect()
}

/// Rows shaped like the data's, with one value in every cell.
pub fn constant(data: &Dataset, value: f32) -> Rows {
    let part = |part: &Part| Part { cells: Cells::Floats(vec![value; part.rows() * part.columns]), ..*part };
    Rows::new(data.rows.parts.iter().map(part).collect())
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, impl Display + Debug>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "expected {words:?} in: {message}");
}

#[track_caller]
pub fn assert_noted(data: &Dataset, words: &str) {
    assert!(data.notes.iter().any(|note| note.contains(words)), "expected {words:?} in {:#?}", data.notes);
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

/// A table of 60 rows, whose first column goes round these cells, beside one of numbers.
pub fn column(name: &str, cells: &[&str]) -> String {
    let line = |row: usize| format!("{},{}.5\n", cells[row % cells.len()], row * 37 % 23);
    format!("{name},y\n{}", (0..60).map(line).collect::<String>())
}

/// The first modelled cell of each row, in the user's words.
pub fn first_column(data: &Dataset) -> Vec<String> {
    (0..data.rows.len()).map(|row| data.schema.display_row(&data.rows, row).remove(0)).collect()
}
