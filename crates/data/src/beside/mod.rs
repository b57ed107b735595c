//! The small files that go with a model: a graph, variants and their assay, residue numbers, and a structure.

mod edges;
mod numbering;
mod structure;
mod variants;

pub use edges::read_edges;
pub use numbering::read_numbering;
pub use structure::{Chain, Residue, Structure};
pub use variants::{read_assay, read_variants};

use crate::error::{Outcome, refuse};
use crate::formats::Source;
use crate::table::Table;
use crate::{ReadOptions, Schema, open};

/// A file as a table, whatever its name and however few columns it has.
fn table_of(name: &str, source: Source) -> Outcome<Table> {
    let as_table = ReadOptions { format: Some("csv".into()), ..ReadOptions::default() };
    match source {
        Source::Table(table) => Ok(table),
        Source::Array(file) => Table::from_tensor(&file.tensor),
        Source::Texts(texts) if texts.folder.is_none() => {
            table_of(name, open::source(name, None, &as_table, &mut Vec::new())?)
        }
        other => refuse!("it holds {}, and should be a table", other.description()),
    }
}

fn source_of(name: &str) -> Outcome<Source> {
    open::source(name, None, &ReadOptions::default(), &mut Vec::new())
}

/// A column of whole numbers.
fn whole_numbers(table: &Table, column: usize) -> Outcome<Vec<i64>> {
    let numbers = table.numbers(column)?;
    if let Some(row) = numbers.iter().position(|number| number.fract() != 0.0) {
        refuse!("{}, which is no whole number", table.cite(row, column));
    }
    Ok(numbers.iter().map(|&number| number as i64).collect())
}

/// The number that a file gives each site: its own, or that of its column in the alignment. `used` are the file's numbers.
fn numbers_meant(schema: &Schema, used: &[i64]) -> Outcome<Vec<i64>> {
    let own = Vec::from_iter(schema.site_numbers().into_iter().map(|number| number as i64));
    let columns = Vec::from_iter(1..=own.len() as i64);
    let may_be_columns = used.iter().all(|&number| (1..=own.len() as i64).contains(&number));
    if !may_be_columns || own == columns {
        return Ok(own);
    } else if !used.iter().all(|number| own.contains(number)) {
        return Ok(columns);
    } else if !schema.is_renumbered() {
        refuse!(
            "its numbers could be alignment columns or {}; pass --numbering columns for the first, or --offset 0 for the second",
            schema.numbering()
        );
    }
    Ok(own)
}
