//! Weka's ARFF: a list of typed attributes, and then a table.

use super::lines::Dialect;
use crate::error::{Outcome, refuse};
use crate::files;
use crate::table::{Declared, Line, Medium, Record, Table};
use crate::tensor::cell_count;
use crate::words::{counted, excerpt};

const COMMAS: Dialect = Dialect { separator: ",", quotes: *b"'\"", backslashes: true };
const SPACES: Dialect = Dialect { separator: " ", ..COMMAS };

struct Attribute {
    name: String,
    declared: Declared,
    /// The value of a cell that a sparse row leaves out: 0, or the first category.
    zero: String,
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('%')
}

fn starts_with_keyword(line: &str, keyword: &str) -> bool {
    line.trim_start().get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword))
}

pub(crate) fn is_arff(text: &str) -> bool {
    files::lines(text)
        .find(|(_, line)| !is_comment(line))
        .is_some_and(|(_, line)| starts_with_keyword(line, "@relation"))
}

fn cells_of(line: &str, dialect: Dialect) -> Record {
    dialect.first_records(line, 1).pop().unwrap_or_default()
}

/// Reads `@attribute NAME TYPE`, where a type such as `{red, green}` lists categories.
fn attribute(line: &str) -> Outcome<Attribute> {
    let line = line.replace('\t', " ");
    let words = cells_of(&line, SPACES);
    let name = if words.is_string(1) { words.get(1) } else { words.get(1).split('{').next().unwrap_or_default() };
    let after_name = line.split_once(name).map_or("", |(_, rest)| rest);
    let mut zero = "0".to_owned();
    let declared = match words.get(2).to_lowercase().as_str() {
        kind if ["numeric", "real", "integer"].iter().any(|number| kind.starts_with(number)) => Declared::Nothing,
        "string" => Declared::Strings,
        "date" => Declared::Dates,
        _ => {
            let Some((_, categories)) = after_name.split_once('{') else {
                refuse!(
                    "the attribute {} is not numeric, nominal, a string or a date; save a flat table",
                    excerpt(name)
                );
            };
            zero = cells_of(categories.trim_end().trim_end_matches('}'), COMMAS).get(0).trim().to_owned();
            Declared::Categories
        }
    };
    Ok(Attribute { name: name.to_owned(), declared, zero })
}

/// A row written as `{INDEX VALUE, ...}`, with its zeros written out.
fn sparse_row(entries: &str, attributes: &[Attribute]) -> Outcome<Record> {
    let mut cells = Vec::from_iter(attributes.iter().map(|attribute| (attribute.zero.clone(), false)));
    let mut rest = entries.trim();
    while let Some((index, after)) = rest.split_once([' ', '\t']) {
        let Some(cell) = index.parse().ok().and_then(|index: usize| cells.get_mut(index)) else {
            refuse!("{} is not the index of an attribute; count them from 0", excerpt(index));
        };
        let (value, after) = COMMAS.first_cell(after);
        *cell = (value.get(0).to_owned(), value.is_string(0));
        rest = after.trim_start_matches([',', ' ', '\t']);
    }
    Ok(Record::from_marked(cells))
}

fn row(line: &str, attributes: &[Attribute]) -> Outcome<Record> {
    let cells = match line.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(entries) => sparse_row(entries, attributes)?,
        None if line.contains(',') => cells_of(line.trim().trim_end_matches(','), COMMAS),
        None => cells_of(&line.replace('\t', " "), SPACES),
    };
    if cells.len() != attributes.len() {
        let attributes = counted(attributes.len(), "attribute");
        refuse!(
            "it has {} for {attributes}; give one for each, with ? where it is missing",
            counted(cells.len(), "cell")
        );
    }
    // Only a bare question mark is a missing value.
    let typed = cells.marked().zip(attributes).map(|((cell, quoted), attribute)| match cell.trim() {
        "?" if !quoted => ("", false),
        cell => (cell, matches!(attribute.declared, Declared::Strings | Declared::Categories)),
    });
    Ok(Record::from_marked(typed))
}

pub(crate) fn read(text: &str) -> Outcome<Table> {
    let mut lines = files::lines(text).filter(|(_, line)| !is_comment(line));
    let mut attributes = Vec::new();
    for (number, line) in lines.by_ref().take_while(|(_, line)| !starts_with_keyword(line, "@data")) {
        if starts_with_keyword(line, "@attribute") {
            attributes.push(attribute(line).map_err(|problem| problem.within(format!("line {number}")))?);
        }
    }
    let lines = Vec::from_iter(lines);
    if attributes.is_empty() || lines.is_empty() {
        refuse!("it needs @attribute lines, and then rows under a line @data; save or copy it again");
    }
    cell_count(&[lines.len(), attributes.len()])?;
    let read = |(number, line)| match row(line, &attributes) {
        Ok(cells) => Ok(Line { number, cells }),
        Err(problem) => Err(problem.within(format!("line {number}"))),
    };
    let lines = lines.into_iter().map(read).collect::<Outcome<_>>()?;
    let header = attributes.iter().map(|attribute| attribute.name.clone()).collect();
    let table = Table::new(Some(header), lines, Medium::Text(b','))?;
    Ok(table.declaring(attributes.iter().map(|attribute| attribute.declared)))
}
