//! Rows in the user's units and words, for a caller that keeps them in memory.

use crate::schema::as_padded;
use crate::table::Table;
use harmonium_core::Key;
use harmonium_core::rows::Rows;

use crate::formats::Source;
use crate::schema::Slot;
use crate::table::Medium;
use crate::tensor::cell_count;
use crate::{Dataset, Error, Kind, Schema};

/// Rows × modelled columns, as values in memory.
#[derive(Clone, Debug)]
pub struct Grid {
    pub kind: Kind,
    /// The columns' names. It is empty unless the user's columns have names.
    pub header: Vec<String>,
    pub columns: usize,
    /// The numbers, in row-major order. A category that is a word is NaN.
    pub values: Vec<f64>,
    /// For each column of categories, letters or dates, its cells as text.
    pub words: Vec<Option<Vec<String>>>,
    /// For completed rows, which cells were filled.
    pub filled: Vec<bool>,
    /// For completed rows that came as an array or a table, the input's column number for each of these columns.
    pub places: Vec<usize>,
}

pub(crate) type Speller = Box<dyn Fn(&Slot, f32) -> String>;

/// Writes a fill of a number or of a date as a table's column writes its own.
pub(crate) fn speller(table: &Table, column: usize, slot: &Slot) -> Speller {
    match slot.calendar().map(|trained| table.calendar(column, Some(trained)).unwrap_or_else(|_| trained.clone())) {
        Some(calendar) => Box::new(move |slot, cell| calendar.text(slot.number(cell))),
        None => {
            let notation = table.notation(column);
            Box::new(move |slot, cell| notation.spell(&slot.text(cell)))
        }
    }
}

impl Schema {
    pub fn grid(&self, rows: &Rows) -> Result<Grid, Error> {
        self.grid_by(rows, |slot, cell| if slot.strings { f64::NAN } else { slot.value(cell) })
    }

    /// Samples as whole rows, with the columns that are not modelled. `key` decides their random ids.
    pub fn sample_grid(&self, rows: &Rows, key: Key) -> Result<Grid, Error> {
        let mut grid = self.grid(rows)?;
        for (place, name, filler) in self.fillers() {
            let words = Vec::from_iter((0..rows.len()).map(|row| filler.text(row, key)));
            let widened = |(row, word): (&[f64], &String)| {
                [&row[..place], &[word.parse().unwrap_or(f64::NAN)], &row[place..]].concat()
            };
            grid.values = grid.values.chunks(grid.columns).zip(&words).flat_map(widened).collect();
            grid.columns += 1;
            grid.header.insert(place, name.into());
            grid.words.insert(place, Some(words));
        }
        Ok(grid)
    }

    fn grid_by(&self, rows: &Rows, value: impl Fn(&Slot, f32) -> f64) -> Result<Grid, Error> {
        cell_count(&[rows.len(), self.columns()]).map_err(|problem| problem.reading("the result"))?;
        let words = |slot: &Slot| {
            let text = |row: usize| {
                as_padded(slot.in_row(rows, row).text(rows.parts[slot.part].cell(row, slot.column)), slot.padded)
            };
            let is_date = slot.calendar().is_some_and(|calendar| !calendar.pattern.ends_with("%Y%m%d"));
            (!slot.labels.is_empty() || slot.alphabet.is_some() || is_date).then(|| (0..rows.len()).map(text).collect())
        };
        Ok(Grid {
            kind: self.kind(),
            header: self.written_header().unwrap_or_default(),
            columns: self.columns(),
            values: (0..rows.len()).flat_map(|row| self.map_row(rows, row, &value)).collect(),
            words: self.slots().iter().map(words).collect(),
            filled: Vec::new(),
            places: Vec::new(),
        })
    }
}

impl Dataset {
    /// One completion of these rows, with the fills that [`Dataset::write_completed`] writes.
    pub fn completed_grid(&self, filled: &Rows) -> Result<Grid, Error> {
        let rounded = self.rounding();
        let value = |slot: &Slot, cell| self.grey_level(slot, cell).unwrap_or_else(|| slot.value(rounded(slot, cell)));
        let mut grid = self.marking_missing(self.schema.grid_by(filled, value)?);
        if let Source::Table(table) = &*self.source {
            // Numbers that came as strings, such as `12%`, are filled with strings like them.
            for (at, (slot, &column)) in self.schema.slots().iter().zip(&grid.places).enumerate() {
                let is_text = table.holds_strings(column) || slot.calendar().is_some() && grid.words[at].is_some();
                if matches!(table.medium, Medium::Memory) && slot.layer.is_real() && is_text {
                    let spell = speller(table, column, slot);
                    let text = |row| spell(&slot.in_row(filled, row), filled.parts[slot.part].cell(row, slot.column));
                    grid.words[at] = Some((0..filled.len()).map(text).collect());
                }
            }
        }
        Ok(grid)
    }

    /// The uncertainty of each cell, as [`Dataset::write_uncertainty`] gives it.
    pub fn uncertainty_grid(&self, spread: &Rows) -> Result<Grid, Error> {
        let grid = self.marking_missing(self.schema.grid(&self.rows)?);
        Ok(Grid { values: self.spreads(spread), words: vec![None; grid.columns], ..grid })
    }

    fn marking_missing(&self, grid: Grid) -> Grid {
        let places = match &*self.source {
            Source::Table(table) if table.modelled.len() == grid.columns => table.modelled.clone(),
            Source::Array(file) if file.tensor.width() == grid.columns => (0..grid.columns).collect(),
            _ => Vec::new(),
        };
        Grid { filled: (0..self.rows.len()).flat_map(|row| self.missing_in(row)).collect(), places, ..grid }
    }

    /// One of several inputs alone, if its own file or array has every row.
    pub fn own_input(&self, name: &str) -> Result<Option<Dataset>, Error> {
        let (place, input, schema) = self.schema.input(name)?;
        let origin = self.origins[place].clone().filter(|_| schema.kind() != Kind::Documents);
        Ok(origin.map(|origin| Dataset {
            rows: self.rows.only(input.parts),
            source: origin.source,
            picked: origin.picked,
            white: origin.white,
            schema,
            ..self.clone()
        }))
    }
}
