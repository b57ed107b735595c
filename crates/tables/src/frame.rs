//! A table's modelled columns as numbers.

use serde::{Deserialize, Serialize};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Number,
    /// Whole numbers from 0, of which none is to be skipped.
    Count,
    /// Numbers of which only those that were seen can occur.
    Ordinal,
    /// Days, months or seconds, of which later rows will have later ones.
    Date,
    /// Seconds since midnight.
    Clock,
    /// The numbers of so many categories. A higher number is a category that training did not see.
    Categories(usize),
}

/// Rows of values, of which NaN is a missing one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub width: usize,
    /// The values, row after row.
    pub cells: Vec<f64>,
}

impl Frame {
    pub fn from_rows<R: AsRef<[f64]>>(width: usize, rows: impl IntoIterator<Item = R>) -> Frame {
        let mut cells = Vec::new();
        rows.into_iter().for_each(|row| cells.extend_from_slice(&row.as_ref()[..width]));
        Frame { width, cells }
    }

    pub fn len(&self) -> usize {
        self.cells.len() / self.width
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.width..][..self.width]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.cells.chunks_exact(self.width)
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.rows().map(move |row| row[column])
    }

    pub fn select(&self, rows: &[usize]) -> Frame {
        Frame::from_rows(self.width, rows.iter().map(|&row| self.row(row)))
    }

    /// The same rows, with one column missing in all.
    pub fn without(&self, column: usize) -> Frame {
        let mut blanked = self.clone();
        (0..self.len()).for_each(|row| blanked.row_mut(row)[column] = f64::NAN);
        blanked
    }
}
