//! Rows and results as files. The extension picks the format, and every file is replaced atomically.

mod completed;
mod denoised;
mod input_files;
mod inputs;
mod per_row;
mod pieces;
mod ranked;
mod samples;
mod subset;
mod tables;

use std::path::Path;

use crate::error::{Outcome, Problem, refuse};
use crate::formats::{Format, idx, npy, npz};
use crate::replace::replace;
use crate::table::{Record, Table};
use crate::tensor::Tensor;
use crate::{Error, number};

pub use denoised::Denoised;
pub(crate) use subset::{VOCABULARY, vocabulary_of};
use tables::Layout;

const NUMBER_FORMATS: &str = "numbers need a name that ends in .npy, .npz, .csv, .tsv, .xlsx or .parquet";

/// Writes a table as `.csv`, `.tsv`, `.xlsx` or `.parquet`. A cell that a spreadsheet would run as a formula is written as text.
pub fn write_table(path: &Path, header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> Result<(), Error> {
    write_cells(path, None, Some(header), rows).map_err(|problem| problem.writing(path))
}

/// Checks, before long work, that the name is of a format that holds numbers for each row.
pub fn check_per_row_output(path: &Path) -> Result<(), Error> {
    let holds = |format: Format| format.holds_table() || format.holds_array();
    if Format::of(path).is_some_and(holds) { Ok(()) } else { Err(Problem(NUMBER_FORMATS.into()).writing(path)) }
}

/// Writes a table. `like` is the one that was read, whose separator and types are kept.
pub(crate) fn write_cells(
    path: &Path,
    like: Option<&Table>,
    header: Option<&[String]>,
    rows: impl IntoIterator<Item = impl Into<Record>>,
) -> Outcome<()> {
    Layout { header, like }.write(path, rows.into_iter().map(Into::into))
}

/// The rows of an array as those of a table.
fn tensor_records(tensor: &Tensor) -> impl Iterator<Item = Record> {
    (0..tensor.rows()).map(|row| tensor.row(row).map(number::text).collect())
}

/// Writes an array, or its rows as a table under `header`.
fn write_tensor(path: &Path, tensor: &Tensor, header: Option<&[String]>) -> Outcome<()> {
    match Format::of(path) {
        Some(Format::Npy) => replace(path, |out| npy::write(out, tensor)),
        Some(Format::Npz) => replace(path, |out| npz::write(out, [("data", tensor)])),
        Some(Format::Idx) => replace(path, |out| idx::write(out, tensor)),
        Some(format) if format.holds_table() => write_cells(path, None, header, tensor_records(tensor)),
        _ => refuse!("{NUMBER_FORMATS}"),
    }
}
