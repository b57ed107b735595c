//! Words in cells and names, and phrases for messages.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use crate::{Decimal, number};

/// What a spreadsheet takes as the start of a formula.
const FORMULA_SIGNS: [char; 4] = ['=', '+', '-', '@'];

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

/// A category's text without the differences of spelling, so that `New  York.` equals `new york`. Digits stay as they
/// are.
pub(crate) fn folded(cell: &str) -> String {
    let lower = bare(cell).nfkc().flat_map(char::to_lowercase);
    let folded: String = lower.map(|c| if c == '’' { '\'' } else { c }).collect();
    let unstopped = folded.strip_suffix('.').filter(|word| word.ends_with(char::is_alphabetic)).unwrap_or(&folded);
    unstopped.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The value of a whole number such as `2`, `+2` or `2.0`. Leading zeros and long runs of digits make a code instead.
fn whole_number(cell: &str) -> Option<f64> {
    let value = number::parse(cell, Decimal::Point).filter(|_| !number::has_leading_zero(cell))?;
    Some(value).filter(|value| value.fract() == 0.0 && value.abs() < 1e15)
}

/// The key by which names and classes are compared. It is [`folded`], and also makes `2.0` equal to `2`.
pub(crate) fn key(cell: &str) -> String {
    whole_number(bare(cell)).map_or_else(|| folded(cell), number::text)
}

/// Finds a cell among the categories of a training file, which another program may have respelled.
pub(crate) struct Categories<'a> {
    exact: HashMap<&'a str, usize>,
    folded: HashMap<String, usize>,
    /// The categories that are numbers, by the text of their value. A value that several categories share finds none.
    numbers: HashMap<String, Option<(usize, &'a str)>>,
    /// Whether all the numeric categories have as many decimals, as measurements do and version numbers do not.
    are_aligned: bool,
    /// Whether some categories have leading zeros, which then tell codes apart.
    are_padded: bool,
}

impl<'a> Categories<'a> {
    pub fn new(categories: &'a [String]) -> Categories<'a> {
        let all = categories.iter().map(String::as_str).zip(0..);
        let mut numbers = HashMap::new();
        let mut decimals = Vec::new();
        for (category, at) in all.clone() {
            let Some(value) = number::parse_any(category).filter(|value| value.abs() < 1e15) else { continue };
            numbers.entry(number::text(value)).and_modify(|found| *found = None).or_insert(Some((at, category)));
            decimals.push(category.split_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len()));
        }
        Categories {
            exact: all.clone().collect(),
            folded: all.map(|(category, at)| (folded(category), at)).collect(),
            numbers,
            are_aligned: decimals.windows(2).all(|pair| pair[0] == pair[1]),
            are_padded: categories.iter().any(|category| number::has_leading_zero(category)),
        }
    }

    pub fn find(&self, cell: &str) -> Option<usize> {
        let cell = bare(cell);
        let spelled = self.exact.get(cell).or_else(|| self.folded.get(&folded(cell)));
        spelled.copied().or_else(|| self.find_number(cell))
    }

    /// A program that took the column for numbers writes `7` for `007`, `2.0` for `2` and `0.5` for `0.50`, and may
    /// have done so to the training file. It never writes `07` for `007`, or `1.10` for `1.1`.
    fn find_number(&self, cell: &str) -> Option<usize> {
        let value = number::parse_any(cell).filter(|_| !self.are_padded || !number::has_leading_zero(cell))?;
        let (at, category) = (*self.numbers.get(&number::text(value))?)?;
        let is_whole = value.fract() == 0.0 && !category.contains('.');
        let is_shortened = number::parse_shortest(cell.strip_suffix(".0").unwrap_or(cell)).is_some();
        let has_other_mark = cell.replace(',', ".") == category.replace(',', ".");
        (is_whole || is_shortened && self.are_aligned || has_other_mark).then_some(at)
    }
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
pub(crate) fn defused(cell: &str) -> Cow<'_, str> {
    let text = cell.trim();
    let runs = text.len() > 1 && text.starts_with(FORMULA_SIGNS) && !number::is_quantity(text);
    if runs { format!("'{cell}").into() } else { cell.into() }
}

/// A count with its noun, such as `1 row` or `2 rows`.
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
