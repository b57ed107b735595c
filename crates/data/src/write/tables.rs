//! Rows of cells as delimited text, a workbook or Parquet.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use crate::error::{Outcome, refuse};
use crate::formats::{Format, parquet, workbook};
use crate::missing::is_missing_word;
use crate::replace::replace;
use crate::table::{Batches, Medium, Record, Table, distinct_names};
use crate::words::{defused, numbered};

/// How a table is to be written.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub header: Option<&'a [String]>,
    /// The table that was read, whose separator and types are kept where the format allows it.
    pub like: Option<&'a Table>,
}

/// A cell as delimited text. A string has quotes if it `had_quotes`, or would otherwise be read as missing or as a number.
fn delimited_cell(cell: &str, is_string: bool, had_quotes: bool, separator: u8) -> Cow<'_, str> {
    let cell = defused(cell);
    let is_mistakable = || is_missing_word(&cell) || cell.bytes().all(|byte| byte.is_ascii_digit());
    let has_special = cell.bytes().any(|byte| [separator, b'"', b'\n', b'\r'].contains(&byte));
    match &*cell {
        // If spaces separate the cells, an empty cell would vanish.
        "" if separator == b' ' => if is_string { "\"\"" } else { "NA" }.into(),
        "" => cell,
        _ if has_special || is_string && (had_quotes || is_mistakable()) => {
            format!("\"{}\"", cell.replace('"', "\"\"")).into()
        }
        _ => cell,
    }
}

impl Layout<'_> {
    /// The separator to write, if the path names a format of delimited text.
    pub fn separator(&self, path: &Path) -> Option<u8> {
        let own = self.like.and_then(Table::separator);
        match Format::of(path)? {
            Format::Csv => own.filter(|own| b";|".contains(own)).or(Some(b',')),
            Format::Tsv => Some(b'\t'),
            Format::Delimited | Format::Text => own.or(Some(b'\t')),
            _ => None,
        }
    }

    pub fn write_delimited(
        &self,
        out: &mut dyn Write,
        separator: u8,
        rows: impl Iterator<Item = Record>,
    ) -> io::Result<()> {
        let mut builder = csv::WriterBuilder::new();
        let mut writer = builder.delimiter(separator).quote_style(csv::QuoteStyle::Never).from_writer(out);
        let header = self.header.map(|names| Record::from_marked(names.iter().map(|name| (name, name.is_empty()))));
        // Beside quoted strings, an NA without quotes is missing.
        let had_quotes = self.like.is_some_and(|table| table.separator().is_some());
        for row in header.into_iter().chain(rows) {
            for (cell, is_string) in row.marked() {
                writer.write_field(delimited_cell(cell, is_string, had_quotes, separator).as_bytes())?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.flush()
    }

    /// Writes rows of `width` cells as a workbook or as Parquet.
    pub fn write_typed(&self, path: &Path, width: usize, batches: &mut Batches) -> Outcome<()> {
        let names = self.header.map_or_else(|| numbered(width), distinct_names);
        let medium = self.like.map(|table| &table.medium);
        match Format::of(path) {
            Some(Format::Parquet) => {
                let outline = if let Some(Medium::Parquet(outline)) = medium { Some(&**outline) } else { None };
                replace(path, |out| parquet::write(out, &names, outline, batches))
            }
            Some(Format::Xlsx) => {
                let sheet = if let Some(Medium::Sheet(name)) = medium { Some(name.as_str()) } else { None };
                let format = |name: &String| {
                    let table = self.like.filter(|table| self.header.is_some() || table.width() == width)?;
                    table.columns[table.names.iter().position(|own| own == name)?].number_format.as_deref()
                };
                let formats = Vec::from_iter(names.iter().map(format));
                replace(path, |out| workbook::write(out, sheet, self.header, &formats, batches))
            }
            _ => refuse!("a table needs a name that ends in .csv, .tsv, .xlsx or .parquet"),
        }
    }

    pub fn write(&self, path: &Path, rows: impl Iterator<Item = Record>) -> Outcome<()> {
        if let Some(separator) = self.separator(path) {
            return replace(path, |out| self.write_delimited(out, separator, rows));
        }
        let rows = Vec::from_iter(rows);
        self.write_typed(path, rows.first().map_or(0, Record::len), &mut Batches::InMemory(rows))
    }
}
