//! The graph of a fully visible model: a list of pairs of columns, or a square matrix.

use super::table_of;
use crate::error::{Outcome, refuse};
use crate::formats::{Format, delimited};
use crate::table::{Expected, Table};
use crate::words::{self, Names, counted, listed};
use crate::{Error, ReadOptions, open};

/// Reads the pairs of places among `columns`, each once and with the lower first. Returns them with a note for the user.
/// A `name` with a line break is the text itself.
pub fn read_edges(name: &str, columns: &[String]) -> Result<(Vec<[usize; 2]>, String), Error> {
    let read = || {
        let open = |header: Option<bool>| {
            let options = &ReadOptions { header, ..ReadOptions::default() };
            match name.contains('\n') {
                true => {
                    delimited::read(&name.to_owned().into(), Format::Csv, &Expected::by(None), options, &mut Vec::new())
                }
                false => table_of(name, open::source(name, None, options, &mut Vec::new())?),
            }
        };
        // A single edge between named columns looks like a header without rows.
        let table = open(None).or_else(|problem| open(Some(false)).map_err(|_| problem))?;
        let is_matrix = table.width() == columns.len() && table.rows() == columns.len() && columns.len() > 3;
        let (mut edges, form) = if is_matrix {
            (of_matrix(&table)?, "the cells of a matrix that are not 0")
        } else {
            of_list(table, columns)?
        };
        edges.iter_mut().for_each(|pair| pair.sort_unstable());
        edges.retain(|[i, j]| i != j);
        edges.sort_unstable();
        edges.dedup();
        if edges.is_empty() {
            refuse!("it joins no two different columns");
        }
        let note = format!("The graph has {}, read as {form}.", counted(edges.len(), "edge"));
        Ok((edges, note))
    };
    read().map_err(|problem| problem.reading(if name.contains('\n') { "the edges" } else { name }))
}

fn of_matrix(table: &Table) -> Outcome<Vec<[usize; 2]>> {
    let mut edges = Vec::new();
    for j in 0..table.width() {
        edges.extend(table.numbers(j)?.iter().enumerate().filter(|(_, cell)| cell.abs() > 0.0).map(|(i, _)| [i, j]));
    }
    Ok(edges)
}

/// The first two cells of a line name columns, or else number them.
fn of_list(mut table: Table, columns: &[String]) -> Outcome<(Vec<[usize; 2]>, &'static str)> {
    if table.width() < 2 {
        refuse!("each line needs two columns of the data, such as 3,7");
    }
    // pandas and R write the numbers of the rows first, under no name.
    let is_index =
        |header: &Vec<String>| header.len() > 2 && (header[0].trim().is_empty() || header[0].starts_with("Unnamed"));
    let ends = if table.header.as_ref().is_some_and(is_index) { [1, 2] } else { [0, 1] };
    let names = Names::new(columns);
    let number = |cell: &str| {
        crate::number::parse_any(cell).filter(|own| own.fract() == 0.0 && *own >= 0.0).map(|own| own as usize)
    };
    let by_name = |cell: &str| names.find(words::bare(cell)).or_else(|| names.find(&number(cell)?.to_string()));
    let is_column = |cell: &str| by_name(cell).or(number(cell)).is_some();
    if table
        .header
        .as_ref()
        .is_some_and(|header| header[..2].iter().all(|cell| by_name(cell).is_some() && number(cell).is_none()))
    {
        table.read_header_as_data();
    }
    // A heading above names looks like any other line.
    let first = usize::from(table.header.is_none() && !is_column(table.cell(0, 0)) && !is_column(table.cell(0, 1)));
    let cells = || (first..table.rows()).flat_map(|row| ends.map(|column| (row, column, table.cell(row, column))));
    let (lowest, form) = match () {
        _ if cells().all(|(.., cell)| by_name(cell).is_some()) && number(&columns[0]) != Some(1) => {
            (None, "names of columns")
        }
        _ if cells().all(|(.., cell)| number(cell).is_some()) => {
            match cells().any(|(.., cell)| number(cell) == Some(0)) {
                true => (Some(0), "columns counted from 0"),
                false if cells().all(|(.., cell)| by_name(cell).is_some()) => (None, "columns counted from 1"),
                false => (Some(1), "columns counted from 1"),
            }
        }
        _ => (None, "names of columns"),
    };
    let mut places = Vec::new();
    for (row, column, cell) in cells() {
        let place = lowest.map_or_else(|| by_name(cell), |lowest| Some(number(cell)? - lowest));
        let Some(place) = place.filter(|&place| place < columns.len()) else {
            refuse!(
                "{}, but the data has {}: {}",
                table.cite(row, column),
                counted(columns.len(), "column"),
                listed(columns)
            );
        };
        places.push(place);
    }
    Ok((places.as_chunks().0.to_vec(), form))
}
