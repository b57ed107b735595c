//! Apache Parquet.

use std::path::Path;

use parquet::basic::{Compression, LogicalType, TimeUnit};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::table::{Line, Table};
use crate::tensor::cell_count;

fn damaged(cause: ParquetError) -> Problem {
    Problem::damaged("a Parquet file", cause)
}

pub(crate) fn read(path: &Path) -> Outcome<Table> {
    let reader = SerializedFileReader::new(files::open_seekable(path)?).map_err(damaged)?;
    let metadata = reader.metadata();
    for chunk in metadata.row_groups().iter().flat_map(|group| group.columns()) {
        if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
            refuse!("it is compressed with Brotli or LZO; save it with snappy, zstd, gzip or lz4");
        }
        // The row reader asserts this.
        if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).min(chunk.compressed_size()) < 0 {
            return Err(damaged(ParquetError::General("a column lies outside the file".into())));
        }
    }
    let columns = metadata.file_metadata().schema().get_fields();
    cell_count(&[metadata.file_metadata().num_rows() as usize, columns.len()])?;
    let mut lines = Vec::new();
    for (number, row) in (1..).zip(reader.get_row_iter(None).map_err(damaged)?) {
        let row = row.map_err(damaged)?;
        let cells = row.get_column_iter().zip(columns).map(|((_, field), column)| text(field, column)).collect();
        lines.push(Line { number, cells });
    }
    Table::new(Some(columns.iter().map(|column| column.name().to_owned()).collect()), lines, None)
}

/// Whether a column holds timestamps in nanoseconds, as pandas writes them. The row reader gives those as integers.
fn is_nanoseconds(column: &Type) -> bool {
    let logical = column.get_basic_info().logical_type_ref();
    matches!(logical, Some(LogicalType::Timestamp(stamp)) if stamp.unit == TimeUnit::NANOS)
}

fn text(field: &Field, column: &Type) -> String {
    match field {
        Field::Long(time) if is_nanoseconds(column) => Field::TimestampMicros(time.div_euclid(1000)).to_string(),
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        Field::Float(value) => value.to_string(),
        Field::Double(value) => value.to_string(),
        other => other.to_string(),
    }
}
