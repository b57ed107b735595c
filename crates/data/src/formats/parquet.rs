//! Apache Parquet.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::error::{Outcome, Problem};
use crate::files;
use crate::table::{Line, Table};

fn damaged(cause: ParquetError) -> Problem {
    Problem::damaged("a Parquet file", cause)
}

pub(crate) fn read(path: &Path) -> Outcome<Table> {
    // The reader seeks, which it cannot do through a decompressor.
    let file = if files::is_compressed(path) {
        let mut unpacked = tempfile::tempfile()?;
        unpacked.write_all(&files::read_bytes(path)?)?;
        unpacked
    } else {
        File::open(path)?
    };
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let header = reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name().to_owned());
    let mut lines = Vec::new();
    for (number, row) in (1..).zip(reader.get_row_iter(None).map_err(damaged)?) {
        let cells = row.map_err(damaged)?.get_column_iter().map(|(_, field)| text(field)).collect();
        lines.push(Line { number, cells });
    }
    Table::new(Some(header.collect()), lines, None)
}

fn text(field: &Field) -> String {
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        Field::Float(value) => value.to_string(),
        Field::Double(value) => value.to_string(),
        other => other.to_string(),
    }
}
