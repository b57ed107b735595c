//! New rows in the user's columns, units and alphabet.

use std::io::{self, Write};
use std::path::Path;

use harmonium_core::Key;
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;

use super::{write_cells, write_tensor};
use crate::error::{Outcome, refuse};
use crate::formats::{Format, sparse};
use crate::missing::is_missing_word;
use crate::picture::grid_png;
use crate::replace::replace;
use crate::schema::{DocumentsForm, Form};
use crate::table::Record;
use crate::tensor::{Element, Tensor, cell_count};
use crate::{Error, Schema, check_writable, number};

impl Schema {
    /// The cells of a row of a table. A category that could pass for a number or a missing value is marked as a string.
    fn marked_cells(&self, rows: &Rows, row: usize) -> Vec<(String, bool)> {
        self.map_row(rows, row, |slot, cell| {
            let text = slot.text(cell);
            let is_string = !cell.is_nan() && (slot.strings || is_missing_word(&text));
            (crate::schema::as_padded(text, slot.padded), is_string)
        })
    }

    /// Checks, before long work, that rows of this schema could be written at `path`.
    pub fn check_output(&self, path: &Path) -> Result<(), Error> {
        self.output_format(path).map_err(|problem| problem.writing(path))?;
        check_writable(path)
    }

    /// Writes rows such as samples: as an array of rows × columns, a table, FASTA, svmlight, text or a PNG grid.
    pub fn write_rows(&self, path: &Path, rows: &Rows) -> Result<(), Error> {
        let names = |row| format!("sample_{}", row + 1);
        self.write_named_rows(path, rows, &names).map_err(|problem| problem.writing(path))
    }

    /// Writes samples in the same way. A table also gets its constants and fresh ids, of which `key` decides the random ones.
    pub fn write_samples(&self, path: &Path, rows: &Rows, key: Key) -> Result<(), Error> {
        let fillers = self.fillers();
        if fillers.is_empty() || !Format::of(path).is_some_and(Format::holds_table) {
            return self.write_rows(path, rows);
        }
        let mut header = self.header();
        fillers.iter().for_each(|&(place, name, _)| header.insert(place, name.into()));
        let record = |row: usize| {
            let mut cells = self.marked_cells(rows, row);
            fillers.iter().for_each(|&(place, _, filler)| cells.insert(place, (filler.text(row, key), false)));
            Record::from_marked(cells)
        };
        write_cells(path, None, Some(&header), (0..rows.len()).map(record)).map_err(|problem| problem.writing(path))
    }

    fn can_write(&self, format: Format) -> bool {
        match format {
            Format::Npy | Format::Npz | Format::Idx => self.slots().iter().all(|slot| {
                slot.layer.is_two_valued() || slot.labels.iter().all(|label| number::parse_any(label).is_some())
            }),
            Format::Text if matches!(self.form, Form::Documents(_)) => self.vocabulary().is_some(),
            Format::Csv | Format::Tsv | Format::Delimited | Format::Text | Format::Xlsx | Format::Parquet => true,
            Format::Svmlight => matches!(self.form, Form::Documents(_)),
            Format::Fasta | Format::A3m => self.alphabet().is_some(),
            Format::Png => self.picture_shape().is_some(),
            _ => false,
        }
    }

    pub(super) fn output_format(&self, path: &Path) -> Outcome<Format> {
        let Some(format) = Format::of(path).filter(|format| self.can_write(*format)) else {
            let mut choices = vec!["fasta", "svm", "png", "csv", "tsv", "xlsx", "parquet", "txt", "npy", "npz"];
            choices.retain(|extension| Format::named(extension).is_some_and(|format| self.can_write(format)));
            refuse!("rows of this model need a name that ends in one of .{}", choices.join(", ."));
        };
        Ok(format)
    }

    /// The header of a table of modelled columns, if the user's columns have names.
    pub(crate) fn written_header(&self) -> Option<Vec<String>> {
        let named = match &self.form {
            Form::Array(_) => false,
            Form::Table(table) => table.named,
            Form::Documents(_) => self.vocabulary().is_some(),
            Form::Ratings(_) | Form::Sequences(_) | Form::Several(_) => true,
        };
        named.then(|| self.header())
    }

    pub(super) fn write_named_rows(&self, path: &Path, rows: &Rows, name: &dyn Fn(usize) -> String) -> Outcome<()> {
        self.check_rows(rows)?;
        let all = 0..rows.len();
        let letters = |row| self.display_row(rows, row).concat();
        match (self.output_format(path)?, &self.form, self.picture_shape()) {
            (Format::Png, _, Some(shape)) => {
                let tiles: Vec<Vec<u8>> = all.map(|row| self.to_pixels(rows, row)).collect();
                let columns = (tiles.len() as f64).sqrt().ceil() as usize;
                let zoom = (1024 / (columns * shape.1).max(1)).clamp(1, 4);
                replace(path, |out| out.write_all(&grid_png(&tiles, shape, columns, zoom)))
            }
            (Format::Fasta | Format::A3m, ..) => replace(path, |out| {
                all.into_iter().try_for_each(|row| writeln!(out, ">{}\n{}", name(row), letters(row)))
            }),
            (format @ (Format::Svmlight | Format::Text), Form::Documents(documents), _) => {
                replace(path, |out| write_documents(out, format, documents, rows))
            }
            (format, Form::Sequences(_), _) if format.holds_table() => write_cells(
                path,
                None,
                Some(&["name".into(), "sequence".into()]),
                all.map(|row| vec![name(row), letters(row)]),
            ),
            (format, Form::Table(_) | Form::Ratings(_) | Form::Several(_), _) if format.holds_table() => write_cells(
                path,
                None,
                self.written_header().as_deref(),
                all.map(|row| Record::from_marked(self.marked_cells(rows, row))),
            ),
            _ => {
                let shape = vec![rows.len(), self.columns()];
                cell_count(&shape)?;
                let values: Vec<f64> = all.flat_map(|row| self.row_values(rows, row)).collect();
                write_tensor(path, &Tensor::exact(shape, self.element(), &values), self.written_header().as_deref())
            }
        }
    }

    /// The type for an array of drawn states. Large bytes would be read back as grey levels.
    fn element(&self) -> Element {
        match (&self.form, self.layers[0].units) {
            _ if self.layers.len() > 1 => Element::F64,
            (Form::Array(array), _) if array.grey && self.layers[0].is_real() => Element::U8,
            (_, Units::Binary) => Element::U8,
            (_, Units::Spin) => Element::I8,
            (_, Units::Counts | Units::Categorical(_)) => Element::I32,
            _ => Element::F64,
        }
    }
}

/// Writes a document a line: as svmlight with the label 0, or as its words, each as often as it occurs.
fn write_documents(out: &mut dyn Write, format: Format, documents: &DocumentsForm, rows: &Rows) -> io::Result<()> {
    if format == Format::Svmlight && documents.first_index == 0 {
        writeln!(out, "{}", sparse::statement(0))?;
    }
    for row in 0..rows.len() {
        let mut tokens = if format == Format::Svmlight { vec!["0".to_owned()] } else { Vec::new() };
        rows.parts[0].for_each_nonzero(row, |column, count| match format {
            Format::Svmlight => {
                tokens.push(format!("{}:{}", column + documents.first_index, number::text(count.into())))
            }
            _ => tokens.extend(std::iter::repeat_n(documents.vocabulary[column].clone(), count.round() as usize)),
        });
        writeln!(out, "{}", tokens.join(" "))?;
    }
    Ok(())
}
