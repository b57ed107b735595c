//! Reading Apache Parquet.

mod categories;
mod dictionaries;
mod write;

use std::collections::HashSet;
use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::table::outline::Outline;
use crate::table::outline::leaves::{self, Entry, Leaf, Length};
use crate::table::outline::values::Stored;
use crate::table::{Line, Medium, Record, Table};
use crate::tensor::cell_count;

pub(crate) use write::write;

/// The rows of a leaf that are decoded at a time.
const BATCH: usize = 1024;

fn damaged(cause: ParquetError) -> Problem {
    Problem::damaged("a Parquet file", cause)
}

/// A callback that is given each row's entries, and says whether it wants more.
type Visitor<'a> = &'a mut dyn FnMut(&[Entry]) -> ControlFlow<()>;

/// Decodes these rows of one leaf in one row group. The pages between them are passed over.
fn decode<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    stored: fn(T::T) -> Stored,
    leaf: &Leaf,
    ranges: &[Range<usize>],
    visit: Visitor,
) -> Result<ControlFlow<()>> {
    let mut position = 0;
    for range in ranges {
        position += reader.skip_records(range.start - position)?;
        while position < range.end {
            let mut definitions = Vec::new();
            let mut repetitions = Vec::new();
            let mut values = Vec::new();
            let wanted = BATCH.min(range.end - position);
            let (rows, _, count) =
                reader.read_records(wanted, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
            if rows == 0 {
                return Err(ParquetError::EOF(format!("column {} has too few rows", leaf.name)));
            }
            let mut values = values.into_iter().map(stored);
            // The file stores no levels for a leaf whose levels would all be 0.
            let entry = |at: usize| {
                let definition = definitions.get(at).copied().unwrap_or(0);
                let value = if definition == leaf.column.max_def_level() { values.next() } else { None };
                Entry { definition, repetition: repetitions.get(at).copied().unwrap_or(0), value }
            };
            let entries = Vec::from_iter((0..count).map(entry));
            if entries.chunk_by(|_, next| next.repetition > 0).try_for_each(&mut *visit).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            position += rows;
        }
    }
    Ok(ControlFlow::Continue(()))
}

pub(crate) struct Reader {
    file: SerializedFileReader<File>,
    leaves: Vec<Leaf>,
}

impl Reader {
    fn open(path: &Path) -> Outcome<Reader> {
        let file = SerializedFileReader::new(files::open_seekable(path)?).map_err(damaged)?;
        for chunk in file.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
                refuse!("it is Parquet compressed with Brotli or LZO; save it with snappy, zstd, gzip or lz4");
            }
            // The column reader would panic on a negative offset or size.
            if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).min(chunk.compressed_size()) < 0 {
                return Err(damaged(ParquetError::General("a column lies outside the file".into())));
            }
        }
        let leaves = leaves::leaves_of(file.metadata().file_metadata().schema_descr());
        if leaves.is_empty() {
            refuse!("it has no columns");
        }
        Ok(Reader { file, leaves })
    }

    fn group_sizes(&self) -> impl Iterator<Item = usize> {
        self.file.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize)
    }

    pub fn rows(&self) -> usize {
        self.group_sizes().fold(0, usize::saturating_add)
    }

    /// Visits these rows, which ascend, of the leaf with the number `at`.
    fn visit(&self, at: usize, ranges: &[Range<usize>], visit: Visitor) -> Outcome<()> {
        let leaf = &self.leaves[at];
        let mut first = 0;
        for (index, size) in self.group_sizes().enumerate() {
            let within = super::shards::clipped(ranges, &(first..first + size));
            first += size;
            if within.is_empty() {
                continue;
            }
            let group = self.file.get_row_group(index).map_err(damaged)?;
            let flow = match group.get_column_reader(at).map_err(damaged)? {
                ColumnReader::BoolColumnReader(own) => decode(own, Stored::Boolean, leaf, &within, visit),
                ColumnReader::Int32ColumnReader(own) => {
                    decode(own, |x| Stored::Integer(x.into()), leaf, &within, visit)
                }
                ColumnReader::Int64ColumnReader(own) => decode(own, Stored::Integer, leaf, &within, visit),
                ColumnReader::Int96ColumnReader(own) => decode(own, Stored::Int96, leaf, &within, visit),
                ColumnReader::FloatColumnReader(own) => decode(own, |x| Stored::Real(x.into()), leaf, &within, visit),
                ColumnReader::DoubleColumnReader(own) => decode(own, Stored::Real, leaf, &within, visit),
                ColumnReader::ByteArrayColumnReader(own) => decode(own, Stored::Bytes, leaf, &within, visit),
                ColumnReader::FixedLenByteArrayColumnReader(own) => {
                    decode(own, |x| Stored::Bytes(x.into()), leaf, &within, visit)
                }
            };
            if flow.map_err(damaged)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn visit_all(&self, at: usize, visit: Visitor) -> Outcome<()> {
        self.visit(at, std::slice::from_ref(&(0..self.rows())), visit)
    }

    /// The file's columns and types. This reads through every list of numbers, to see whether all are equally long.
    pub fn outline(&self) -> Outcome<Outline> {
        let file = self.file.metadata().file_metadata();
        let fields = file.schema().get_fields().to_vec();
        let metadata = file.key_value_metadata().cloned().unwrap_or_default();
        let dictionaries = dictionaries::find(&metadata, &Vec::from_iter(fields.iter().map(|field| field.name())));
        let mut leaves = self.leaves.clone();
        for (at, leaf) in leaves.iter_mut().enumerate() {
            leaf.is_dictionary = dictionaries.get(leaf.field) == Some(&true);
            if leaf.is_dictionary {
                leaf.categories = categories::read(&self.file, at, leaf).map_err(damaged)?.into();
            }
            if leaf.length == Length::Unseen {
                self.visit_all(at, &mut |row| {
                    leaf.length = leaf.length.and(leaf.length_of(row));
                    if leaf.length == Length::Irregular { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                })?;
            }
        }
        Ok(Outline { fields, leaves, metadata })
    }

    /// The cells of these rows, which ascend, in the columns of an outline.
    pub fn read(&self, outline: &Outline, ranges: &[Range<usize>]) -> Outcome<Vec<Record>> {
        let mut records: Vec<Record> = Vec::new();
        for (at, (own, usual)) in self.leaves.iter().zip(&outline.leaves).enumerate() {
            let mut leaf = own.clone();
            leaf.length = usual.length;
            let mut row = 0;
            self.visit(at, ranges, &mut |entries| {
                records.resize_with(records.len().max(row + 1), Record::default);
                leaf.add_cells(entries, &mut records[row]);
                row += 1;
                ControlFlow::Continue(())
            })?;
        }
        if records.iter().any(|cells| cells.len() != outline.width()) {
            return Err(damaged(ParquetError::General("its columns differ in length".into())));
        }
        Ok(records)
    }

    /// The rows in which a leaf first has a value that is not among those `seen`. The search stops once `seen` holds
    /// `most` values.
    pub fn rows_with_new_values(&self, at: usize, seen: &mut HashSet<String>, most: usize) -> Outcome<Vec<usize>> {
        let leaf = &self.leaves[at];
        let mut found = Vec::new();
        let mut row = 0;
        if !leaf.is_list() && seen.len() < most {
            self.visit_all(at, &mut |entries| {
                let is_new = entries[0].value.as_ref().is_some_and(|value| seen.insert(leaf.meaning.text(value)));
                found.extend(is_new.then_some(row));
                row += 1;
                if seen.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        Ok(found)
    }
}

/// Does some work on a file, and makes an error of a decoder's panic.
pub(crate) fn with_reader<T>(path: &Path, work: impl FnOnce(&Reader) -> Outcome<T>) -> Outcome<T> {
    Problem::guard("a Parquet file", || work(&Reader::open(path)?))
}

pub(crate) fn read(path: &Path) -> Outcome<Table> {
    with_reader(path, |reader| {
        let outline = Arc::new(reader.outline()?);
        cell_count(&[reader.rows(), outline.width()])?;
        let records = reader.read(&outline, std::slice::from_ref(&(0..reader.rows())))?;
        let lines = (1..).zip(records).map(|(number, cells)| Line { number, cells }).collect();
        let table = Table::new(Some(outline.header()), lines, Medium::Parquet(Arc::clone(&outline)))?;
        Ok(table.declaring(outline.declared()))
    })
}
