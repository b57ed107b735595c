//! Sources as rows. Each module infers the schema of one form, and encodes sources by it.

pub(crate) mod array;

use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use crate::error::{Outcome, refuse};
use crate::schema::Form;
use crate::source::Source;
use crate::{ReadOptions, Schema};

/// Rows, and how the file's numbers relate to them.
pub(crate) struct Encoded {
    pub rows: Rows,
    /// The file's number for a binary unit that is on: 255 for grey levels, else 1.
    pub white: f64,
}

pub(crate) fn infer(source: &mut Source, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Schema> {
    match source {
        Source::Array(file) => array::infer(file, options, notes),
    }
}

pub(crate) fn encode(
    source: &mut Source,
    schema: &Schema,
    _options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Encoded> {
    match (source, &schema.form) {
        (Source::Array(_), Form::Table(_) | Form::Ratings(_)) => refuse!("the model reads tables"),
        (Source::Array(file), _) => array::encode(file, schema, notes),
    }
}

/// Sparse cells from rows of (column, value) in ascending order of column.
pub(crate) fn sparse<Row: IntoIterator<Item = (u32, f32)>>(rows: impl IntoIterator<Item = Row>) -> Cells {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        for (column, value) in row.into_iter().filter(|(_, value)| *value != 0.0) {
            columns.push(column);
            values.push(value);
        }
        starts.push(columns.len());
    }
    Cells::Sparse { starts, columns, values }
}

/// Stores bits without gaps as bytes, and counts as sparse rows.
pub(crate) fn compact(part: &mut Part) {
    let Cells::Floats(cells) = &part.cells else { return };
    match part.units {
        Units::Binary | Units::Spin if cells.iter().all(|&cell| cell == 0.0 || cell == 1.0) => {
            part.cells = Cells::Bytes(cells.iter().map(|&cell| 255 * cell as u8).collect());
        }
        Units::Counts => part.cells = sparse(cells.chunks(part.columns).map(|row| (0..).zip(row.iter().copied()))),
        _ => {}
    }
}
