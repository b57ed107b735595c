//! What a dataset of several inputs remembers about each of them.

use std::sync::Arc;

use super::Dataset;
use crate::formats::Source;

/// Where one input's rows came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: Arc<Source>,
    pub picked: Vec<usize>,
    pub white: f64,
}

impl Origin {
    pub fn select(&self, rows: &[usize]) -> Origin {
        Origin {
            source: Arc::clone(&self.source),
            picked: rows.iter().map(|&row| self.picked[row]).collect(),
            white: self.white,
        }
    }
}

/// One input's file. Its lines are its rows, unless it is a table of tags, which may have several lines for a row.
#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    pub name: String,
    /// A dataset with the file as its source, and a row for every line.
    pub data: Dataset,
    /// The leading row that each line belongs to.
    pub leads: Vec<Option<usize>>,
    /// The column of a table that names the leading rows by their numbers, if there is one.
    pub numbering: Option<usize>,
}
