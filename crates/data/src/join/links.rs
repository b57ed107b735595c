//! Which row of the leading input each row of another one belongs to.

use std::path::Path;

use crate::error::{Outcome, refuse};
use crate::formats::Source;
use crate::row_names::RowNames;
use crate::table::Table;
use crate::words::{Names, excerpt, listed};
use crate::{Dataset, number};

/// For each row of a source, its name and the leading row that has it.
pub(super) struct Links {
    /// The column of a table that holds the names.
    pub column: Option<usize>,
    /// Whether that column gives the leading rows by their numbers.
    pub are_numbers: bool,
    pub rows: Vec<(String, Option<usize>)>,
}

impl Links {
    fn of<'a>(column: Option<usize>, names: impl Iterator<Item = &'a str>, known: &RowNames) -> Links {
        Links {
            column,
            are_numbers: false,
            rows: names.map(|name| (name.trim().to_owned(), known.find(name))).collect(),
        }
    }
}

/// Matches a source's rows with the leading rows by name. Returns `None` if they go by position.
pub(super) fn link(source: &mut Source, lead: &Dataset) -> Outcome<Option<Links>> {
    let names = lead.row_names();
    let known = RowNames::new(&names);
    if let Some(folder) = source.folder().filter(|_| source.frames().is_none() && lead.source.folder().is_some()) {
        let own =
            Vec::from_iter(folder.files.iter().map(|file| file.with_extension("").to_string_lossy().into_owned()));
        let stems =
            Vec::from_iter(names.iter().map(|name| Path::new(name).with_extension("").to_string_lossy().into_owned()));
        let links = Links::of(None, own.iter().map(String::as_str), &RowNames::new(&stems));
        return Ok(links.rows.iter().any(|row| row.1.is_some()).then_some(links));
    }
    let Source::Table(table) = source else { return Ok(None) };
    let titled = |title: &str| Names::new(&table.names).find(title).filter(|_| table.header.is_some());
    let by_content = || {
        let best = (0..table.width()).rev().max_by_key(|&column| known.matches(table.column(column)))?;
        // A few small numbers could be the names of files by chance.
        let is_numbers = table.observed(best).all(|cell| number::parse_any(cell).is_some());
        let least = if is_numbers { table.rows().min(names.len()) / 2 } else { 0 };
        (known.matches(table.column(best)) > least).then_some(best)
    };
    let naming = match &*lead.source {
        Source::Table(first) => first.id_columns().next().and_then(|id| titled(&first.names[id]).or_else(by_content)),
        source if source.folder().is_some() || matches!(source, Source::Alignment(_)) => by_content(),
        _ => None,
    };
    if let Some(column) = naming {
        if table.header.as_ref().is_some_and(|header| known.find(&header[column]).is_some()) {
            table.read_header_as_data();
        }
        return Ok(Some(Links::of(Some(column), table.column(column), &known)));
    }
    match (titled("row"), lead.source.folder()) {
        (Some(column), _) => by_number(table, column, names.len()).map(Some),
        (None, Some(_)) => refuse!(
            "none of its columns ({}) names the files of the folder, such as {}; add one that does",
            listed(&table.names),
            excerpt(&names[0])
        ),
        (None, None) => Ok(None),
    }
}

fn by_number(table: &Table, column: usize, count: usize) -> Outcome<Links> {
    let of_line = |(line, number): (usize, f64)| match number {
        _ if (0.0..count as f64).contains(&number) && number.fract() == 0.0 => {
            Ok((number.to_string(), Some(number as usize)))
        }
        _ => refuse!("{}, but the other input's rows count from 0 to {}", table.cite(line, column), count - 1),
    };
    let rows = table.numbers(column)?.iter().copied().enumerate().map(of_line).collect::<Outcome<_>>()?;
    Ok(Links { column: Some(column), are_numbers: true, rows })
}
