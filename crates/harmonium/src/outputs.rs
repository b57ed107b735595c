//! Rows and numbers that a model made.

use crate::{Data, Error, ErrorKind, Mixing, Result};
use harmonium_core::rows::Rows;
use harmonium_data::Schema;
use std::path::Path;

fn values(schema: &Schema, rows: &Rows) -> Vec<f64> {
    (0..rows.len()).flat_map(|row| schema.row_values(rows, row)).collect()
}

/// New rows, in the user's columns, units and alphabet.
#[derive(Clone, Debug)]
pub struct Samples {
    pub(crate) schema: Schema,
    pub(crate) rows: Rows,
    pub(crate) mixing: Option<Mixing>,
}

impl Samples {
    /// For a tempering sampler: its ladder, and whether the samples are in equilibrium.
    pub fn mixing(&self) -> Option<&Mixing> {
        self.mixing.as_ref()
    }

    /// Rows × modelled columns, in row-major order. A letter is its place in the alphabet, and a category that is a
    /// word is NaN; [`Samples::text`] has both.
    pub fn values(&self) -> Vec<f64> {
        values(&self.schema, &self.rows)
    }

    /// Each row's cells as text; for a document, its words.
    pub fn text(&self) -> Vec<Vec<String>> {
        (0..self.rows.len()).map(|row| self.schema.display_row(&self.rows, row)).collect()
    }

    /// Writes an array, a table, FASTA, text or a PNG grid, as the extension says.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.schema.write_rows(path.as_ref(), &self.rows)?)
    }
}

/// Data with its gaps filled.
#[derive(Clone, Debug)]
pub struct Completion<'a> {
    pub(crate) data: &'a Data,
    pub(crate) filled: Vec<Rows>,
    pub(crate) uncertainty: Rows,
}

impl Completion<'_> {
    /// Rows × modelled columns, as [`Samples::values`] gives them. Several draws follow one another.
    pub fn values(&self) -> Vec<f64> {
        self.filled.iter().flat_map(|rows| values(&self.data.0.schema, rows)).collect()
    }

    /// Writes the data as it came, with its gaps filled. Ratings are written as each user's unrated items, best first.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.data.0.write_completed(path.as_ref(), &self.filled)?)
    }

    /// Writes each real gap's standard deviation, and for each discrete one the chance that its best guess is wrong.
    pub fn write_uncertainty(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.data.0.write_uncertainty(path.as_ref(), &self.uncertainty)?)
    }
}

/// The hidden units' means for some rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Features {
    /// The number of hidden units.
    pub columns: usize,
    /// Rows × hidden units, in row-major order.
    pub values: Vec<f32>,
}

/// The one among these extensions that the path has, in either case.
pub(crate) fn extension_among(path: &Path, known: &[&'static str]) -> Result<&'static str> {
    let found = known.iter().find(|known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)));
    found.copied().ok_or_else(|| {
        let message = format!("cannot write {}: its name must end in .{}", path.display(), known.join(" or ."));
        Error::new(ErrorKind::Output, message)
    })
}
