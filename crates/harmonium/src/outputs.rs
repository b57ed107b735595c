//! Rows and numbers that a model made.

use crate::{Data, Error, ErrorKind, Kind, Mixing, Result};
use harmonium_core::Key;
use harmonium_core::rows::Rows;
use harmonium_data::{Dataset, Denoised, Grid, Schema};
use std::path::Path;

fn values(schema: &Schema, rows: &Rows) -> Vec<f64> {
    (0..rows.len()).flat_map(|row| schema.row_values(rows, row)).collect()
}

/// New rows, in the user's columns, units and alphabet. Denoised ones also have the form and the scale of their input.
#[derive(Clone, Debug)]
pub struct Samples {
    pub(crate) schema: Schema,
    pub(crate) rows: Rows,
    /// The rows as a PNG file shows them, if that differs.
    pub(crate) pictures: Option<Rows>,
    pub(crate) mixing: Option<Mixing>,
    pub(crate) denoised: Option<Denoised>,
    /// Decides the fresh ids of drawn rows.
    pub(crate) ids: Option<Key>,
}

impl Samples {
    pub(crate) fn new(schema: Schema, rows: Rows) -> Samples {
        Samples { schema, rows, pictures: None, mixing: None, denoised: None, ids: None }
    }

    /// For a tempering sampler or a population: any ladder, and whether the samples are in equilibrium.
    pub fn mixing(&self) -> Option<&Mixing> {
        self.mixing.as_ref()
    }

    /// One of several inputs alone.
    pub fn input(&self, name: &str) -> Result<Samples> {
        let (_, input, schema) = self.schema.input(name)?;
        let denoised = self.denoised.as_ref().map(|all| all.input(name)).transpose()?.flatten();
        let pictures = self.pictures.as_ref().map(|all| all.only(input.parts.clone()));
        Ok(Samples {
            schema,
            rows: self.rows.only(input.parts),
            pictures,
            mixing: self.mixing.clone(),
            denoised,
            ids: self.ids,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// Rows × modelled columns, in row-major order. A letter is its place in the alphabet, and a category that is a
    /// word is NaN; [`Samples::text`] has both.
    pub fn values(&self) -> Vec<f64> {
        self.denoised.as_ref().map_or_else(|| values(&self.schema, &self.rows), Denoised::values)
    }

    #[doc(hidden)]
    pub fn grid(&self) -> Result<Grid> {
        Ok(match (&self.denoised, self.ids) {
            (Some(denoised), _) => denoised.grid(),
            (None, Some(key)) => self.schema.sample_grid(&self.rows, key),
            (None, None) => self.schema.grid(&self.rows),
        }?)
    }

    /// Each row's cells as text; for a document, its words.
    pub fn text(&self) -> Vec<Vec<String>> {
        let text = |row: usize| match &self.denoised {
            Some(denoised) => denoised.text(row),
            None => self.schema.display_row(&self.rows, row),
        };
        (0..self.rows.len()).map(text).collect()
    }

    /// Writes an array, a table, FASTA, text or a PNG grid, as the extension says. A table of samples also has the constant columns, and fresh ids.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let pictures = self.pictures.as_ref().filter(|_| extension_among(path.as_ref(), &["png"]).is_ok());
        Ok(match (&self.denoised, self.ids) {
            (Some(denoised), _) => denoised.write(path.as_ref()),
            (None, Some(key)) => self.schema.write_samples(path.as_ref(), pictures.unwrap_or(&self.rows), key),
            (None, None) => self.schema.write_rows(path.as_ref(), &self.rows),
        }?)
    }
}

/// Data with its missing values filled in.
#[derive(Clone, Debug)]
pub struct Completion<'a> {
    pub(crate) data: &'a Data,
    pub(crate) filled: Vec<Rows>,
    /// The uncertainty of each guess. A model with directed pathways gives none.
    pub(crate) uncertainty: Option<Rows>,
    pub(crate) input: Option<String>,
    pub(crate) top: Option<usize>,
}

impl Completion<'_> {
    /// Chooses one of several inputs. Otherwise it is the one that was left out, or the only one with missing values.
    #[must_use]
    pub fn input(self, name: &str) -> Self {
        Completion { input: Some(name.into()), ..self }
    }

    /// How many of the likeliest words or tags a table lists for a row that had none. Otherwise it is 5.
    #[must_use]
    pub fn top(self, count: usize) -> Self {
        Completion { top: Some(count), ..self }
    }

    /// The name of the input that is written, if there are several.
    fn wanted(&self) -> Result<Option<String>> {
        let several = self.data.0.schema.kind() == Kind::Several || self.input.is_some();
        Ok(several.then(|| self.data.0.wanted_input(self.input.as_deref())).transpose()?)
    }

    /// Rows × modelled columns, as [`Samples::values`] gives them. Several draws follow one another.
    pub fn values(&self) -> Result<Vec<f64>> {
        let schema = &self.data.0.schema;
        let Some(name) = self.wanted()? else {
            return Ok(self.filled.iter().flat_map(|rows| values(schema, rows)).collect());
        };
        let (_, input, own) = schema.input(&name)?;
        Ok(self.filled.iter().flat_map(|rows| values(&own, &rows.only(input.parts.clone()))).collect())
    }

    /// Writes the data as it came, with its missing values filled in. Ratings are written as each user's unrated items,
    /// best first.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(match self.wanted()? {
            Some(name) => self.data.0.write_input(path.as_ref(), &name, &self.filled, self.top),
            None => self.data.0.write_completed(path.as_ref(), &self.filled),
        }?)
    }

    /// Writes the standard deviation of each missing real value, and for a discrete one the chance that its best guess
    /// is wrong.
    pub fn write_uncertainty(&self, path: impl AsRef<Path>) -> Result<()> {
        let (data, spread) = self.spread()?;
        Ok(data.write_uncertainty(path.as_ref(), &spread)?)
    }

    fn spread(&self) -> Result<(Dataset, Rows)> {
        let none =
            || Error::new(ErrorKind::Options, "directed pathways give no uncertainty; train with --model multimodal");
        let spread = self.uncertainty.as_ref().ok_or_else(none)?;
        let own = self.wanted()?.map(|name| self.data.0.part_for(&name)).transpose()?;
        Ok(own.map_or_else(|| (self.data.0.clone(), spread.clone()), |(own, parts)| (own, spread.only(parts))))
    }

    /// The name of the completed input, if there are several, and each draw.
    #[doc(hidden)]
    pub fn grids(&self) -> Result<(Option<String>, Vec<Grid>)> {
        let data = &self.data.0;
        let name = self.wanted()?;
        let grid = |rows: &Rows| {
            let Some(name) = &name else { return data.completed_grid(rows) };
            let (_, input, schema) = data.schema.input(name)?;
            let rows = rows.only(input.parts);
            data.own_input(name)?.map_or_else(|| schema.grid(&rows), |own| own.completed_grid(&rows))
        };
        let grids = self.filled.iter().map(grid).collect::<std::result::Result<_, _>>()?;
        Ok((name, grids))
    }

    #[doc(hidden)]
    pub fn uncertainty_grid(&self) -> Result<Grid> {
        let (data, spread) = self.spread()?;
        Ok(data.uncertainty_grid(&spread)?)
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

impl Features {
    /// Writes them as the columns `hidden_0`, `hidden_1` and so on. A table repeats the names or unmodelled columns of the `data`.
    pub fn write(&self, data: &Data, path: &Path) -> Result<()> {
        data.rows_for(&data.0.schema)?;
        let names = Vec::from_iter((0..self.columns).map(|unit| format!("hidden_{unit}")));
        Ok(data.0.write_per_row(path, &names, &self.values)?)
    }
}

/// The one among these extensions that the path has, in either case.
pub(crate) fn extension_among(path: &Path, known: &[&'static str]) -> Result<&'static str> {
    let found = known.iter().find(|known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)));
    found.copied().ok_or_else(|| {
        let message = format!("cannot write {}: its name must end in .{}", path.display(), known.join(" or ."));
        Error::new(ErrorKind::Output, message)
    })
}
