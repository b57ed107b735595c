//! Scores and features, one row for each row of the input.

use std::path::Path;

use crate::error::{Outcome, Problem, refuse};
use crate::formats::{ArrayFile, Container, Format, Source, npy};
use crate::replace::replace;
use crate::schema::Reading;
use crate::table::{Record, Table};
use crate::tensor::{Element, Tensor};
use crate::{Dataset, Error, number};

impl Dataset {
    /// Writes `values`, which are rows × `names`. In a table they follow each row's name or unmodelled columns.
    pub fn write_per_row<T: Copy + Into<f64>>(&self, path: &Path, names: &[String], values: &[T]) -> Result<(), Error> {
        self.per_row(path, names, values).map_err(|problem| problem.writing(path))
    }

    pub(super) fn per_row<T: Copy + Into<f64>>(&self, path: &Path, names: &[String], values: &[T]) -> Outcome<()> {
        let rows = self.rows.len();
        if names.is_empty() || values.len() != rows * names.len() {
            refuse!("{} values do not make {rows} rows of {}", values.len(), names.len());
        }
        if Format::of(path) == Some(Format::Npy) && self.piece.is_none() {
            return replace(path, |out| npy::write_floats(out, &[rows, names.len()], values));
        } else if !Format::of(path).is_some_and(Format::holds_table) {
            return self.write_array(path, &Tensor::exact(vec![rows, names.len()], Element::F32, values), None);
        }
        let (header, leads) = self.leading_columns_beside(names);
        let lines = leads.into_iter().zip(values.chunks(names.len()));
        let lines = lines
            .map(|(lead, values)| lead.followed_by(Record::from_iter(values.iter().map(|&x| number::text(x.into())))));
        self.write_row_cells(path, self.typed_table(), Some(&[&header, names].concat()), lines)
    }

    /// Writes cells of text in the same way. An array needs cells that are numbers.
    pub fn write_cells_per_row(&self, path: &Path, names: &[String], rows: &[Vec<String>]) -> Result<(), Error> {
        if !Format::of(path).is_some_and(Format::holds_table) {
            let number = |cell: &String| if cell.is_empty() { Ok(f64::NAN) } else { cell.parse() };
            let numbers: Result<Vec<f64>, _> = rows.iter().flatten().map(number).collect();
            let words = |_| {
                Problem("classes that are words need a name that ends in .csv, .tsv, .xlsx or .parquet".into())
                    .writing(path)
            };
            return self.write_per_row(path, names, &numbers.map_err(words)?);
        }
        let (header, leads) = self.leading_columns_beside(names);
        let lines = leads.into_iter().zip(rows).map(|(lead, cells)| lead.followed_by(Record::from_iter(cells)));
        self.write_row_cells(path, self.typed_table(), Some(&[&header, names].concat()), lines)
            .map_err(|problem| problem.writing(path))
    }

    /// The table that was read, if it has types for its copied columns to keep.
    pub(super) fn typed_table(&self) -> Option<&Table> {
        let Source::Table(table) = &*self.source else { return None };
        Some(table).filter(|table| table.separator().is_none())
    }

    /// The names of the columns that tell the rows apart, and each row's cells in them.
    pub(super) fn leading_columns(&self) -> (Vec<String>, Vec<Record>) {
        self.leading_columns_beside(&[])
    }

    /// The same for a table that goes on with other columns. Dates tell rows apart too, unless they are among those.
    pub(super) fn leading_columns_beside(&self, others: &[String]) -> (Vec<String>, Vec<Record>) {
        let named = |title: &str| {
            (vec![title.to_owned()], self.row_names().into_iter().map(|name| Record::from_iter([name])).collect())
        };
        match &*self.source {
            Source::Table(table) => {
                let mut copied = table.unmodelled();
                copied.extend(self.date_columns(table).into_iter().filter(|&at| !others.contains(&table.names[at])));
                copied.sort_unstable();
                let cells = |&row: &usize| table.row(row).select(&copied);
                (copied.iter().map(|&at| table.names[at].clone()).collect(), self.picked.iter().map(cells).collect())
            }
            Source::Sparse(file) if !file.lines.is_empty() => {
                (vec!["label".into()], self.picked.iter().map(|&row| Record::from_iter([file.label(row)])).collect())
            }
            Source::Ratings(_) => named("user"),
            Source::Alignment(_) => named("name"),
            Source::Texts(texts) => named(match (&texts.folder, texts.reading) {
                (Some(_), _) => "file",
                (None, Reading::Words) => "line",
                (None, _) => "name",
            }),
            Source::Array(ArrayFile { container: Container::Folder(_), .. }) => named("file"),
            Source::Array(ArrayFile { container: Container::Frames { folder, frames }, .. }) => {
                // With one row for each file, the rows stand for whole recordings.
                let width = if self.recordings().is_some_and(|files| files.len() == self.picked.len()) { 1 } else { 2 };
                let cells = |&row: &usize| {
                    [folder.name(frames[row].0), (frames[row].1 + 1).to_string()][..width].iter().collect()
                };
                (["file".into(), "frame".into()][..width].to_vec(), self.picked.iter().map(cells).collect())
            }
            Source::Array(_) | Source::Sparse(_) => (Vec::new(), vec![Record::default(); self.rows.len()]),
        }
    }
}
