//! Writing Apache Parquet, in the types of the file that was read wherever they hold the cells.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::categories;
use crate::number;
use crate::table::outline::Outline;
use crate::table::outline::leaves::{Entry, Leaf, leaves_of};
use crate::table::outline::values::{Meaning, Stored};
use crate::table::{Batches, Record};

/// The types that a new column may get, of which it takes the first that holds all its cells. Strings hold anything.
const NEW_TYPES: [Meaning; 6] = [
    Meaning::Boolean,
    Meaning::Integer { bits: 64, signed: true },
    Meaning::Double,
    Meaning::Date,
    Meaning::Timestamp { ticks: 1_000_000, utc: false },
    Meaning::Timestamp { ticks: 1_000_000, utc: true },
];

/// A top-level field, whose leaves take their cells from the column `first` on.
struct Field {
    kind: TypePtr,
    leaves: Vec<Leaf>,
    first: usize,
}

impl Field {
    /// Each leaf with its first column.
    fn placed_leaves(&self) -> impl Iterator<Item = (&Leaf, usize)> {
        self.leaves.iter().scan(self.first, |next, leaf| Some((leaf, std::mem::replace(next, *next + leaf.width()))))
    }

    fn width(&self) -> usize {
        self.leaves.iter().map(Leaf::width).sum()
    }

    fn holds(&self, cells: &Record) -> bool {
        self.placed_leaves().all(|(leaf, first)| leaf.add_entries(cells, first, &mut Vec::new()).is_some())
    }

    fn new(name: &str, meaning: Option<Meaning>, first: usize) -> Result<Field> {
        let (physical, logical) = match meaning {
            Some(Meaning::Boolean) => (Physical::BOOLEAN, None),
            Some(Meaning::Integer { .. }) => (Physical::INT64, None),
            Some(Meaning::Double) => (Physical::DOUBLE, None),
            Some(Meaning::Date) => (Physical::INT32, Some(LogicalType::Date)),
            Some(Meaning::Timestamp { utc, .. }) => {
                (Physical::INT64, Some(LogicalType::timestamp(utc, TimeUnit::MICROS)))
            }
            _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let builder = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
        let kind = Arc::new(builder.with_logical_type(logical).build()?);
        let leaves = leaves_of(&SchemaDescriptor::new(root(vec![Arc::clone(&kind)])?));
        Ok(Field { kind, leaves, first })
    }
}

fn root(fields: Vec<TypePtr>) -> Result<TypePtr> {
    Type::group_type_builder("schema").with_fields(fields).build().map(Arc::new)
}

/// The fields of the file that was read whose columns are among the `names`, in their order.
fn old_fields(outline: &Outline, names: &[String]) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut next = 0;
    for leaves in outline.leaves.chunk_by(|a, b| a.field == b.field) {
        let columns = Vec::from_iter(leaves.iter().flat_map(Leaf::column_names));
        if let Some(at) = names[next..].windows(columns.len()).position(|own| own == columns) {
            fields.push(Field {
                kind: Arc::clone(&outline.fields[leaves[0].field]),
                leaves: leaves.into(),
                first: next + at,
            });
            next += at + columns.len();
        }
    }
    fields
}

/// Whether a cell could be stored in a new column of some type without loss.
fn suits(meaning: Meaning, cells: &Record, column: usize) -> bool {
    match cells.get(column) {
        _ if cells.is_string(column) => false,
        "" => true,
        text if meaning == Meaning::Double => text == "NaN" || number::parse_shortest(text).is_some(),
        text => {
            meaning.parse(text).is_some()
                && (matches!(meaning, Meaning::Integer { .. }) || text.parse::<u64>().is_err())
        }
    }
}

/// The fields that hold all the rows, and whether they are exactly those of the outline.
fn choose_fields(names: &[String], outline: Option<&Outline>, batches: &mut Batches) -> io::Result<(Vec<Field>, bool)> {
    let mut old = outline.map(|outline| old_fields(outline, names)).unwrap_or_default();
    let mut candidates = vec![NEW_TYPES.to_vec(); names.len()];
    batches.for_each(|batch| {
        old.retain(|field| batch.iter().all(|cells| field.holds(cells)));
        for (column, types) in candidates.iter_mut().enumerate() {
            types.retain(|&meaning| batch.iter().all(|cells| suits(meaning, cells, column)));
        }
        Ok(())
    })?;
    let kept = old.len();
    let mut old = old.into_iter().peekable();
    let mut fields = Vec::new();
    let mut column = 0;
    while column < names.len() {
        let is_empty = candidates[column].len() == NEW_TYPES.len();
        let meaning = candidates[column].first().copied().filter(|_| !is_empty);
        let field = old.next_if(|field| field.first == column);
        let field = field.map_or_else(|| Field::new(&names[column], meaning, column), Ok)?;
        column += field.width();
        fields.push(field);
    }
    let are_same = kept == fields.len() && outline.is_some_and(|outline| outline.fields.len() == kept);
    Ok((fields, are_same))
}

fn encode<T: DataType>(
    writer: &mut ColumnWriterImpl<T>,
    entries: Vec<Entry>,
    value: fn(Stored) -> Option<T::T>,
) -> Result<usize> {
    let definitions = Vec::from_iter(entries.iter().map(|entry| entry.definition));
    let repetitions = Vec::from_iter(entries.iter().map(|entry| entry.repetition));
    let values: Option<Vec<T::T>> = entries.into_iter().filter_map(|entry| entry.value).map(value).collect();
    let values = values.ok_or_else(|| ParquetError::General("a column's type contradicts its storage".into()))?;
    writer.write_batch(&values, Some(&definitions), Some(&repetitions))
}

fn write_leaf(writer: &mut ColumnWriter, entries: Vec<Entry>) -> Result<usize> {
    macro_rules! encode {
        ($writer:ident, $stored:pat => $value:expr) => {
            encode($writer, entries, |value| if let $stored = value { Some($value) } else { None })
        };
    }
    match writer {
        ColumnWriter::BoolColumnWriter(own) => encode!(own, Stored::Boolean(x) => x),
        ColumnWriter::Int32ColumnWriter(own) => encode!(own, Stored::Integer(x) => x as i32),
        ColumnWriter::Int64ColumnWriter(own) => encode!(own, Stored::Integer(x) => x),
        ColumnWriter::Int96ColumnWriter(own) => encode!(own, Stored::Int96(x) => x),
        ColumnWriter::FloatColumnWriter(own) => encode!(own, Stored::Real(x) => x as f32),
        ColumnWriter::DoubleColumnWriter(own) => encode!(own, Stored::Real(x) => x),
        ColumnWriter::ByteArrayColumnWriter(own) => encode!(own, Stored::Bytes(x) => x),
        ColumnWriter::FixedLenByteArrayColumnWriter(own) => encode!(own, Stored::Bytes(x) => x.into()),
    }
}

/// Writes a row group for each batch. `outline` is that of the file that the rows were read from.
pub(crate) fn write(
    out: &mut dyn Write,
    names: &[String],
    outline: Option<&Outline>,
    batches: &mut Batches,
) -> io::Result<()> {
    let (fields, are_same) = choose_fields(names, outline, batches)?;
    // The metadata of pandas and Arrow is kept only with the very fields that it describes.
    let metadata = outline.filter(|_| are_same).map(|outline| outline.metadata.clone());
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(metadata);
    let schema = root(fields.iter().map(|field| Arc::clone(&field.kind)).collect())?;
    // The library wants a sink that threads can share, so it fills a buffer that is emptied after each group.
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties.build()))?;
    batches.for_each(|batch| {
        let mut group = writer.next_row_group()?;
        for (leaf, first) in fields.iter().flat_map(Field::placed_leaves) {
            let mut entries = Vec::new();
            batch
                .iter()
                .try_for_each(|cells| leaf.add_entries(cells, first, &mut entries))
                .expect("the field holds all");
            if !leaf.categories.is_empty() {
                categories::write(&mut group, leaf, &entries)?;
                continue;
            }
            let mut column = group.next_column()?.expect("the schema has the leaf");
            write_leaf(column.untyped(), entries)?;
            column.close()?;
        }
        group.close()?;
        out.write_all(&std::mem::take(writer.inner_mut()))
    })?;
    out.write_all(&writer.into_inner()?)
}
