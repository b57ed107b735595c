//! Rows and results as files. The extension picks the format, and every file is replaced atomically.

mod completed;
mod inputs;
mod per_row;
mod pieces;
mod ranked;
mod samples;
mod subset;

use std::io::{self, Write};
use std::path::Path;

use crate::error::{Outcome, Problem, refuse};
use crate::formats::{Format, idx, npy, npz};
use crate::tensor::Tensor;
use crate::words::defused;
use crate::{Error, files, number};

pub(crate) use pieces::Piece;

const NUMBER_FORMATS: &str = "numbers need a name that ends in .npy, .npz, .csv or .tsv";

/// Writes a table as `.csv` or `.tsv`. A cell that a spreadsheet would run as a formula is written as text.
pub fn write_table(path: &Path, header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> Result<(), Error> {
    write_cells(path, None, Some(header), rows).map_err(|problem| problem.writing(path))
}

/// Checks, before long work, that the name is of a format that holds numbers for each row.
pub fn check_per_row_output(path: &Path) -> Result<(), Error> {
    let holds = |format: Format| format.holds_cells() || format.holds_array();
    if Format::of(path).is_some_and(holds) { Ok(()) } else { Err(Problem(NUMBER_FORMATS.into()).writing(path)) }
}

/// `own` is the separator of the input, which is kept where the extension allows it.
fn separator_for(path: &Path, own: Option<u8>) -> Outcome<u8> {
    Ok(match Format::of(path) {
        Some(Format::Csv) => own.filter(|own| b";|".contains(own)).unwrap_or(b','),
        Some(Format::Tsv) => b'\t',
        Some(Format::Delimited | Format::Text) => own.unwrap_or(b'\t'),
        _ => refuse!("a table needs a name that ends in .csv or .tsv"),
    })
}

fn put_cells(
    out: &mut dyn Write,
    separator: u8,
    header: Option<&[String]>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    // Between spaces an empty cell would vanish.
    let spelled = |cell: &String| if cell.is_empty() && separator == b' ' { "NA".into() } else { defused(cell) };
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    for row in header.map(<[String]>::to_vec).into_iter().chain(rows) {
        writer.write_record(row.iter().map(spelled))?;
    }
    writer.flush()
}

fn write_cells(
    path: &Path,
    own: Option<u8>,
    header: Option<&[String]>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Outcome<()> {
    let separator = separator_for(path, own)?;
    files::replace(path, |out| put_cells(out, separator, header, rows))
}

/// Writes an array, or its rows as a table under `header`.
fn write_tensor(path: &Path, tensor: &Tensor, header: Option<&[String]>) -> Outcome<()> {
    match Format::of(path) {
        Some(Format::Npy) => files::replace(path, |out| npy::write(out, tensor)),
        Some(Format::Npz) => files::replace(path, |out| npz::write(out, [("data", tensor)])),
        Some(Format::Idx) => files::replace(path, |out| idx::write(out, tensor)),
        Some(format) if format.holds_cells() => {
            write_cells(path, None, header, (0..tensor.rows()).map(|row| tensor.row(row).map(number::text).collect()))
        }
        _ => refuse!("{NUMBER_FORMATS}"),
    }
}
