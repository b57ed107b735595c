//! Tables of tags and of captions, as texts.

use std::collections::HashMap;

use super::links::Links;
use crate::ReadOptions;
use crate::coding::text_column;
use crate::error::{Outcome, refuse};
use crate::formats::Texts;
use crate::missing::is_missing_word;
use crate::schema::Reading;
use crate::table::Table;
use crate::words::{self, Names, listed};

fn is_for_tags(name: &str) -> bool {
    ["tag", "tags", "keyword", "keywords"].contains(&name.to_lowercase().trim_matches(|c: char| !c.is_alphabetic()))
}

/// The columns that hold tags: those whose heading says so or else, if the input's name says so, the columns of words
/// besides the rows' names.
pub(super) fn tag_columns(table: &Table, input: &str, naming: Option<usize>) -> Vec<usize> {
    let mut others = (0..table.width()).filter(|&column| Some(column) != naming);
    let is_words = |&column: &usize| table.observed(column).any(|cell| words::truth(cell).is_none());
    let titled = Vec::from_iter(others.clone().filter(|&column| is_for_tags(&table.names[column])).filter(is_words));
    match (titled.len(), table.header.is_some()) {
        (0, false) if is_for_tags(input) => {
            others.skip(usize::from(naming.is_none() && table.width() > 1)).filter(is_words).collect()
        }
        (0, true) if is_for_tags(input) && table.width() <= 2 => others.rfind(is_words).into_iter().collect(),
        _ => titled,
    }
}

/// Gathers the tags of all the lines of each name into one text. Returns the texts, their links, and for each line the
/// number of its text. Spaces separate tags only if the tags are not `known` yet and no other separator occurs.
pub(super) fn tags(
    table: &Table,
    columns: &[usize],
    links: Option<Links>,
    known: bool,
) -> (Texts, Option<Links>, Vec<usize>) {
    let own = (0..table.width()).find(|column| !columns.contains(column));
    let name = |line: usize| match (&links, own) {
        (Some(links), _) => links.rows[line].clone(),
        (None, Some(column)) => (table.cell(line, column).trim().to_owned(), None),
        (None, None) => ((line + 1).to_string(), None),
    };
    let mut places = HashMap::new();
    let mut rows = Vec::new();
    let mut lists = Vec::<Vec<&str>>::new();
    let mut of_lines = Vec::new();
    for line in 0..table.rows() {
        let (name, row) = name(line);
        let place = *places.entry(row.ok_or_else(|| words::key(&name))).or_insert(rows.len());
        of_lines.push(place);
        if place == rows.len() {
            rows.push((name, row));
            lists.push(Vec::new());
        }
        lists[place].extend(
            columns.iter().map(|&column| words::bare(table.cell(line, column))).filter(|cell| !is_missing_word(cell)),
        );
    }
    let parted = lists.iter().filter(|list| list.len() > 1 || list.iter().any(|cell| cell.contains([',', ';', '|'])));
    let spaced =
        !known && 10 * parted.count() < lists.iter().filter(|list| list.iter().any(|cell| cell.contains(' '))).count();
    let texts =
        lists.iter().map(|list| list.join("\n")).map(|text| if spaced { text.replace(' ', "\n") } else { text });
    let names = rows.iter().map(|row| row.0.clone()).collect();
    (
        Texts { texts: texts.collect(), names, folder: None, reading: Reading::Tags },
        links.map(|_| Links { column: None, are_numbers: false, rows }),
        of_lines,
    )
}

/// A text for each line, named by its own words.
pub(super) fn captions(table: &Table, naming: Option<usize>, options: &ReadOptions) -> Outcome<Texts> {
    let titled =
        ["caption", "captions", "sentence", "text"].iter().find_map(|title| Names::new(&table.names).find(title));
    let asked = options.column_kinds().next().is_some();
    let only = (table.width() <= 2).then(|| table.width() - 1 - usize::from(naming == Some(1)));
    let Some(column) = titled.filter(|_| !asked).or(text_column(table, None, options)?).or(only) else {
        refuse!("it has the columns {}; name that of the captions `caption`", listed(&table.names));
    };
    let text = |cell: &str| if is_missing_word(cell) { String::new() } else { words::bare(cell).to_owned() };
    let texts = Vec::from_iter(table.column(column).map(text));
    Ok(Texts { names: texts.clone(), texts, folder: None, reading: Reading::Sentence })
}
