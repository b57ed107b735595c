//! Words in cells and names, and phrases for messages.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use crate::{Decimal, number};

/// What a spreadsheet takes as the start of a formula.
const FORMULA_SIGNS: [char; 4] = ['=', '+', '-', '@'];

fn is_among(cell: &str, words: &[&str]) -> bool {
    let cell = bare(cell);
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Most cells are numbers, and no word for a gap ends as they do.
fn ends_in_a_digit(cell: &str) -> bool {
    cell.as_bytes().last().is_some_and(u8::is_ascii_digit)
}

/// Whether a cell is a gap in a column of any kind.
pub(crate) fn is_gap(cell: &str) -> bool {
    let words = ["", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "\\n", "?"];
    let errors = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"];
    !ends_in_a_digit(cell) && (is_among(cell, &words) || is_among(cell, &errors))
}

/// Whether a cell is a gap among numbers. Among words, `none` or `-` may well be a category.
pub(crate) fn is_numeric_gap(cell: &str) -> bool {
    let words = ["-", "--", "–", "—", ".", "..", "none", "nil", "missing", "unknown"];
    !ends_in_a_digit(cell) && (is_gap(cell) || is_among(cell, &words))
}

/// The meaning of a plain yes or no.
pub(crate) fn truth(cell: &str) -> Option<bool> {
    match key(cell).as_str() {
        "1" | "yes" | "y" | "true" | "t" => Some(true),
        "0" | "no" | "n" | "false" | "f" => Some(false),
        _ => None,
    }
}

/// A cell without the spaces around it, or the apostrophe that [`defused`] adds.
pub(crate) fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_SIGNS)).unwrap_or(cell)
}

/// What the spellings of one category share: `New  York.` and `new york`, or `2.0` and `2`.
pub(crate) fn key(cell: &str) -> String {
    let cell = bare(cell);
    // Long digit strings are codes, which a float would confuse.
    if let Some(value) = number::parse(cell, Decimal::Point).filter(|_| cell.len() < 16) {
        return number::text(value);
    }
    let folded: String = cell.nfkc().flat_map(char::to_lowercase).map(|c| if c == '’' { '\'' } else { c }).collect();
    let unstopped = folded.strip_suffix('.').filter(|word| word.ends_with(char::is_alphabetic)).unwrap_or(&folded);
    unstopped.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Finds a name among others: as written, or else ignoring case, spaces and punctuation if that leaves no doubt.
pub(crate) struct Names<'a> {
    exact: HashMap<&'a str, usize>,
    loose: HashMap<String, Option<usize>>,
}

fn loosened(name: &str) -> String {
    name.nfkc().flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric()).collect()
}

impl<'a> Names<'a> {
    pub fn new(names: &'a [String]) -> Names<'a> {
        let mut loose = HashMap::new();
        for (at, name) in names.iter().enumerate() {
            loose.entry(loosened(name)).and_modify(|found| *found = None).or_insert(Some(at));
        }
        Names { exact: names.iter().map(String::as_str).zip(0..).collect(), loose }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact.get(bare(name)).copied().or_else(|| *self.loose.get(&loosened(name))?)
    }
}

/// How often each item occurs.
pub(crate) fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// The item that occurs most, and how often. A tie goes to the greatest.
pub(crate) fn commonest<T: Ord>(items: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    tally(items).into_iter().max_by_key(|(_, count)| *count)
}

/// A cell as it is safe to write: one that a spreadsheet would run gets a leading apostrophe.
pub(crate) fn defused(cell: &str) -> String {
    let text = cell.trim();
    let runs = text.len() > 1 && text.starts_with(FORMULA_SIGNS) && !number::is_quantity(text);
    if runs { format!("'{cell}") } else { cell.to_owned() }
}

/// `1 row`, `2 rows`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn shape_text(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ")
}

/// The start of a text, fit to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    let start: String = text.trim().chars().take(40).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{start}{}`", if text.trim().chars().nth(40).is_some() { "…" } else { "" })
}

/// The first few of some names.
pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> = names.iter().take(12).map(|name| excerpt(name.as_ref())).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The names of columns or rows that have none: their numbers from 1.
pub(crate) fn numbered(count: usize) -> Vec<String> {
    (1..=count).map(|number| number.to_string()).collect()
}
