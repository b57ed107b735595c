//! Apache Parquet.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use parquet::basic::{Compression, LogicalType, TimeUnit};
use parquet::bloom_filter::Sbbf;
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::{Type, TypePtr};

use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::table::{Line, Table};
use crate::tensor::cell_count;

fn damaged(cause: ParquetError) -> Problem {
    Problem::damaged("a Parquet file", cause)
}

pub(crate) struct Reader(SerializedFileReader<File>);

/// A row group without its first rows, whose pages are passed over undecoded.
struct Rest<'a>(&'a dyn RowGroupReader, usize);

impl RowGroupReader for Rest<'_> {
    fn metadata(&self) -> &RowGroupMetaData {
        self.0.metadata()
    }

    fn num_columns(&self) -> usize {
        self.0.num_columns()
    }

    fn get_column_page_reader(&self, column: usize) -> Result<Box<dyn PageReader>> {
        self.0.get_column_page_reader(column)
    }

    fn get_column_reader(&self, column: usize) -> Result<ColumnReader> {
        let mut reader = self.0.get_column_reader(column)?;
        match &mut reader {
            ColumnReader::BoolColumnReader(own) => own.skip_records(self.1),
            ColumnReader::Int32ColumnReader(own) => own.skip_records(self.1),
            ColumnReader::Int64ColumnReader(own) => own.skip_records(self.1),
            ColumnReader::Int96ColumnReader(own) => own.skip_records(self.1),
            ColumnReader::FloatColumnReader(own) => own.skip_records(self.1),
            ColumnReader::DoubleColumnReader(own) => own.skip_records(self.1),
            ColumnReader::ByteArrayColumnReader(own) => own.skip_records(self.1),
            ColumnReader::FixedLenByteArrayColumnReader(own) => own.skip_records(self.1),
        }?;
        Ok(reader)
    }

    fn get_column_bloom_filter(&self, _: usize) -> Option<&Sbbf> {
        None
    }

    fn get_row_iter(&self, projection: Option<Type>) -> Result<RowIter<'_>> {
        RowIter::from_row_group(projection, self)
    }
}

impl Reader {
    pub fn open(path: &Path) -> Outcome<Reader> {
        let reader = SerializedFileReader::new(files::open_seekable(path)?).map_err(damaged)?;
        for chunk in reader.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
                refuse!("it is compressed with Brotli or LZO; save it with snappy, zstd, gzip or lz4");
            }
            // The row reader asserts this.
            if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).min(chunk.compressed_size()) < 0 {
                return Err(damaged(ParquetError::General("a column lies outside the file".into())));
            }
        }
        Ok(Reader(reader))
    }

    fn columns(&self) -> &[TypePtr] {
        self.0.metadata().file_metadata().schema().get_fields()
    }

    fn group_sizes(&self) -> impl Iterator<Item = usize> {
        self.0.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize)
    }

    /// The header, and the number of rows.
    pub fn outline(&self) -> (Vec<String>, usize) {
        (
            self.columns().iter().map(|column| column.name().to_owned()).collect(),
            self.group_sizes().fold(0, usize::saturating_add),
        )
    }

    /// Adds these rows, which ascend, to `lines`. `before` rows lie in other files.
    pub fn read(&self, ranges: &[Range<usize>], before: usize, lines: &mut Vec<Line>) -> Outcome<()> {
        let mut first = 0;
        for (index, size) in self.group_sizes().enumerate() {
            let clipped = ranges.iter().map(|range| range.start.max(first)..range.end.min(first + size));
            for range in clipped.filter(|range| !range.is_empty()) {
                let group = self.0.get_row_group(index).map_err(damaged)?;
                for (number, row) in
                    range.clone().zip(Rest(&*group, range.start - first).get_row_iter(None).map_err(damaged)?)
                {
                    let row = row.map_err(damaged)?;
                    let cells =
                        row.get_column_iter().zip(self.columns()).map(|((_, field), column)| text(field, column));
                    lines.push(Line { number: before + number + 1, cells: cells.collect() });
                }
            }
            first += size;
        }
        Ok(())
    }
}

pub(crate) fn read(path: &Path) -> Outcome<Table> {
    let (reader, mut lines) = (Reader::open(path)?, Vec::new());
    let (header, rows) = reader.outline();
    cell_count(&[rows, header.len()])?;
    reader.read(std::slice::from_ref(&(0..rows)), 0, &mut lines)?;
    Table::new(Some(header), lines, None)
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
