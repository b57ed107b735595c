//! Lists of variants such as `A23G:K40R`: one a line, or a column of a table.

use crate::error::{Outcome, Problem, refuse};
use crate::formats::Source;
use crate::missing::NamedMissing;
use crate::options::ColumnKind;
use crate::schema::changes_in;
use crate::table::Table;
use crate::words::{self, counted, excerpt, listed};
use crate::{Error, ReadOptions, open};

const FORM: &str = "write them as in A23G:K40R, one a line or in a table's column";

/// The variants in a file, as they are written. `--column NAME=text` picks among a table's columns.
pub fn read_variants(name: &str, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Vec<String>, Error> {
    options.validate()?;
    let mut read = || {
        let mut layout_notes = Vec::new();
        let cells = match open::source(name, None, options, &mut layout_notes)? {
            Source::Texts(texts) if texts.folder.is_none() => texts.texts,
            Source::Table(table) => {
                notes.append(&mut layout_notes);
                cells(&table, column_of(&table, options)?).map(str::to_owned).collect()
            }
            other => refuse!("it holds {}, not variants; {FORM}", other.description()),
        };
        without_surroundings(&cells, notes)
    };
    read().map_err(|problem: Problem| problem.reading(name))
}

fn is_variant(cell: &str) -> bool {
    changes_in(words::bare(cell)).is_some()
}

/// The variants in a table, each with its number in the `assay` column, or else NaN.
pub fn read_assay(
    name: &str,
    assay: &str,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<(String, f64)>, Error> {
    options.validate()?;
    let mut read = || {
        let open = |options: &ReadOptions, notes: &mut Vec<String>| match open::source(name, None, options, notes)? {
            Source::Table(table) => Ok(table),
            _ => refuse!("--assay needs a table, with a column of variants and one of measurements"),
        };
        let mut table = open(options, notes)?;
        // A header whose other names are numbers, such as doses, looks like one more row.
        if table.header.is_none() && options.header.is_none() && !is_variant(table.cell(0, column_of(&table, options)?))
        {
            notes.clear();
            table = open(&ReadOptions { header: Some(true), ..options.clone() }, notes)?;
        }
        table.missing = NamedMissing::new(None, options);
        let measured = table.numbers(table.find(assay, "assay")?)?;
        let rows = table.column(column_of(&table, options)?).map(words::bare).zip(measured.iter());
        let rows = rows.filter(|(cell, _)| !table.missing.has(cell) && !cell.starts_with('#'));
        Ok(rows.map(|(cell, &value)| (cell.to_owned(), value)).collect())
    };
    read().map_err(|problem: Problem| problem.reading(name))
}

/// A column's cells. In a table of words alone, the first variant may have been taken for a header.
fn cells(table: &Table, column: usize) -> impl Iterator<Item = &str> {
    let first = table.header.iter().map(move |header| header[column].as_str()).filter(|name| is_variant(name));
    first.chain(table.observed(column))
}

/// The column of variants.
fn column_of(table: &Table, options: &ReadOptions) -> Outcome<usize> {
    if let Some((name, _)) = options.column_kinds().find(|(_, kind)| *kind == ColumnKind::Text) {
        return table.find(name, "column");
    }
    let changes = |cell: &&str| changes_in(words::bare(cell)).is_some_and(|changes| !changes.is_empty());
    let suits =
        |&column: &usize| 2 * cells(table, column).filter(changes).count() >= cells(table, column).count().max(1);
    match (0..table.width()).filter(suits).collect::<Vec<_>>()[..] {
        _ if table.width() == 1 => Ok(0),
        [column] => Ok(column),
        [] => refuse!("no column holds mostly variants; {FORM}, or name the column with --column NAME=text"),
        ref several => {
            let names: Vec<&String> = several.iter().map(|&column| &table.names[column]).collect();
            refuse!("the columns {} all hold variants; pick one with --column NAME=text", listed(&names));
        }
    }
}

/// Drops comments, and any title or heading above the first variant.
fn without_surroundings(cells: &[String], notes: &mut Vec<String>) -> Outcome<Vec<String>> {
    let cells: Vec<&str> = cells.iter().map(|cell| words::bare(cell)).filter(|cell| !cell.starts_with('#')).collect();
    let Some(first) = cells.iter().position(|cell| is_variant(cell)) else { refuse!("it has no variants; {FORM}") };
    if first > 0 {
        notes.push(format!("Skipped {} above the first variant, from {}.", counted(first, "line"), excerpt(cells[0])));
    }
    Ok(cells[first..].iter().map(|&cell| cell.to_owned()).collect())
}
