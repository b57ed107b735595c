//! A table's coding, as a model with a schema keeps it.

use crate::{Error, ErrorKind, Family, Result};
use harmonium_core::learn::Pages;
use harmonium_core::rows::Rows;

use harmonium_data::Schema;
use harmonium_tables::{Coding, Design, Frame, Kind};
use serde::{Deserialize, Serialize};

use std::ops::Range;
use std::sync::Arc;

/// Fewer rows show no more of a number than its mean and its spread.
const FEWEST_ROWS: usize = 20;

/// A column that the machine has learned and the schema has since left out. It is missing in every row.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Absent {
    /// Its place when it was left out.
    place: usize,
    name: String,
    kind: Kind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Coded {
    pub coding: Coding,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    absent: Vec<Absent>,
}

impl Coded {
    /// The coding of training rows, unless the family, or rows of plain bits, need none.
    pub fn fit(schema: &Schema, rows: &Rows, family: Option<Family>) -> Option<Arc<Coded>> {
        if !schema.is_coded()
            || rows.len() < FEWEST_ROWS
            || matches!(family, Some(Family::Autoencoder | Family::Covariance | Family::Gated | Family::Caption))
        {
            return None;
        }
        let design = Design {
            has_relations: family != Some(Family::Independent),
            is_one_layer: family == Some(Family::Visible),
        };
        let coding = Coding::fit(&schema.frame(rows), &schema.kinds(), rows.weights.as_deref(), design)
            .filter(Coding::is_needed)?;
        Some(Arc::new(Coded { coding, absent: Vec::new() }))
    }

    /// The coding by which questions are put to a model whose units are its columns.
    pub fn plain(schema: &Schema) -> Coded {
        Coded { coding: Coding::plain(schema.layers(), &schema.kinds(), &schema.places()), absent: Vec::new() }
    }

    /// Something of each of the schema's columns, with the same of the absent ones put back in their places.
    fn widened<T>(&self, mut own: Vec<T>, of_absent: impl Fn(&Absent) -> T) -> Vec<T> {
        self.absent.iter().rev().for_each(|absent| own.insert(absent.place.min(own.len()), of_absent(absent)));
        own
    }

    pub fn narrowed<T>(&self, mut all: Vec<T>) -> Vec<T> {
        self.absent.iter().for_each(|absent| drop(all.remove(absent.place.min(all.len() - 1))));
        all
    }

    /// Refuses a coding from a file that does not suit its schema.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let is_sound = schema.is_coded() && self.coding.validate(&self.widened(schema.kinds(), |absent| absent.kind));
        is_sound.then_some(()).ok_or_else(|| Error::new(ErrorKind::Input, "its coding does not describe its columns"))
    }

    /// The coding's number for one of the schema's columns.
    pub fn place(&self, column: usize) -> usize {
        self.narrowed(Vec::from_iter(0..self.coding.width()))[column]
    }

    pub fn without(&self, schema: &Schema, place: usize) -> Coded {
        let mut smaller = self.clone();
        smaller.coding.detach(self.place(place));
        smaller.absent.push(Absent { place, name: schema.header().swap_remove(place), kind: schema.kinds()[place] });
        smaller
    }

    pub fn frame(&self, schema: &Schema, rows: &Rows) -> Frame {
        let frame = schema.frame(rows);
        if self.absent.is_empty() {
            return frame;
        }
        Frame::from_rows(self.coding.width(), frame.rows().map(|row| self.widened(row.to_vec(), |_| f64::NAN)))
    }

    /// A frame of the coding's columns as one of the schema's.
    pub fn own_columns(&self, frame: &Frame) -> Frame {
        Frame::from_rows(frame.width - self.absent.len(), frame.rows().map(|row| self.narrowed(row.to_vec())))
    }

    /// The user's rows for a frame of the coding's columns.
    pub fn rows(&self, schema: &Schema, frame: &Frame) -> Rows {
        schema.rows_of_frame(&self.own_columns(frame))
    }

    /// The machine's rows for the user's, and what turns the likelihood of each into that of the user's values.
    pub fn encode(&self, schema: &Schema, rows: &Rows) -> (Rows, Vec<f64>) {
        self.encode_frame(&self.frame(schema, rows), rows)
    }

    /// The same for a frame of the rows' values.
    pub fn encode_frame(&self, frame: &Frame, rows: &Rows) -> (Rows, Vec<f64>) {
        let (cells, offsets) = self.coding.encode(frame);
        (Rows { weights: rows.weights.clone(), groups: rows.groups.clone(), ..cells }, offsets)
    }

    fn names(&self, schema: &Schema) -> Vec<String> {
        self.widened(schema.header(), |absent| absent.name.clone())
    }

    /// For each site of each layer, its name and a label for each state.
    pub fn labels(&self, schema: &Schema) -> Vec<Vec<(String, Vec<String>)>> {
        let columns = self.widened(Vec::from_iter((0..schema.columns()).map(Some)), |_| None);
        let spell = schema.speller();
        self.coding.labels(&self.names(schema), &|place, value| {
            columns[place].map_or_else(|| value.to_string(), |own| spell(own, value))
        })
    }

    pub fn relations(&self, schema: &Schema) -> Vec<String> {
        self.coding.describe(&self.names(schema))
    }
}

/// Large data, as the machine's rows.
pub(crate) struct CodedPages(pub Arc<dyn Pages>, pub Arc<Coded>, pub Schema);

impl Pages for CodedPages {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn stretches(&self) -> usize {
        self.0.stretches()
    }

    fn read(&self, ranges: &[Range<usize>]) -> harmonium_core::Result<Rows> {
        Ok(self.1.encode(&self.2, &self.0.read(ranges)?).0)
    }
}
