//! The words that programs and people write in place of a missing value.

use crate::words::{bare, truth};
use crate::{ReadOptions, number};

/// The words for a missing value that R, pandas, SAS, Stata, databases and statistical offices write, in columns of any
/// kind.
const IN_ANY_COLUMN: &str = "na n/a n.a. <na> nan -nan null <null> (null) [null] \\n ? . .. ._ : \
    1.#ind -1.#ind 1.#qnan -1.#qnan -nan(ind) nan(ind)";
/// A spreadsheet's `#N/A` in several languages, and its other errors that end in neither `!` nor `?`.
const SPREADSHEET_ERRORS: &str = "#N/A #NA #NV #N/V #ND #N/D #N/B #I/T #I/K #YOK #Н/Д #Δ/Υ #HIÁNYZIK #NEDOSTUPNÝ \
    #NENÍ_K_DISPOZICI #GETTING_DATA";
/// The words that mean a missing value only in a column of numbers. Among words, any of them may well be a category.
const AMONG_NUMBERS: &str = "- -- --- – — ... … * ** / none nil missing unknown undefined n.a nd n.d. n/d k.a. k.a \
    n.v. n.b. s/o s/d н/д";

fn is_among(cell: &str, words: &str) -> bool {
    words.split(' ').any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell is an error such as `#DIV/0!`, `#¿NOMBRE?` or `Err:502`, or the `####` of a column too narrow.
fn is_spreadsheet_error(cell: &str) -> bool {
    match cell.strip_prefix('#') {
        Some(name) => {
            let exclaimed = name.ends_with(['!', '?']) && !name.contains(char::is_lowercase);
            let overflowed = name.len() > 2 && name.bytes().all(|byte| byte == b'#');
            exclaimed || overflowed || is_among(cell, SPREADSHEET_ERRORS) || cell == "#N/A N/A"
        }
        None => ["Err:5", "Fehler:5"].iter().any(|start| cell.strip_prefix(start).is_some_and(|rest| rest.len() == 2)),
    }
}

/// Whether a cell is empty, or holds one of the usual words for a missing value.
pub(crate) fn is_missing_word(cell: &str) -> bool {
    let cell = bare(cell);
    match cell.as_bytes() {
        [] | b"NaT" => true,
        // SAS and Stata tell kinds of missing values apart as `.a` to `.z`.
        [b'.', letter] if letter.is_ascii_alphabetic() => true,
        _ if is_spreadsheet_error(cell) => true,
        // Most cells are settled by their ends, without a search of the list.
        [.., b'0'..=b'9'] => false,
        [first, ..] if first.is_ascii_alphabetic() && !matches!(first, b'n' | b'N') => false,
        _ => is_among(cell, IN_ANY_COLUMN),
    }
}

/// Whether a cell stands for a missing value where a number belongs.
pub(crate) fn is_missing_number(cell: &str) -> bool {
    is_missing_word(cell) || !cell.ends_with(|last: char| last.is_ascii_digit()) && is_among(bare(cell), AMONG_NUMBERS)
}

/// Whether a word for a missing value is rather a code of the same kind as the `others` in its column: `NA` for North
/// America beside `EU`, `Na` for sodium beside `Cl`, or `NAN` for an airport beside `SYD`.
pub(crate) fn is_code_among(word: &str, others: &[&str]) -> bool {
    let mostly = |test: fn(&str) -> bool| 2 * others.iter().filter(|other| test(other)).count() > others.len();
    match word.as_bytes() {
        // A point and a letter may be a file name's extension, and a lone sign may be one of several signs that are
        // categories.
        [b'.', letter] if letter.is_ascii_alphabetic() => {
            return others.is_empty() || mostly(|other| other.starts_with('.'));
        }
        [_] => return mostly(|other| other.len() == 1 && !other.contains(char::is_alphanumeric)),
        _ if others.iter().all(|other| truth(other).is_some()) => return false,
        _ => {}
    }
    let same_case = |(a, b): (u8, u8)| b.is_ascii_alphabetic() && a.is_ascii_uppercase() == b.is_ascii_uppercase();
    let is_alike = |other: &&&str| other.len() == word.len() && word.bytes().zip(other.bytes()).all(same_case);
    let alike = others.iter().filter(is_alike).count();
    let is_region = |other: &&str| ["EU", "EMEA", "APAC", "APJ", "LATAM"].contains(other);
    match word {
        // No program spells a missing value in this way.
        "Na" | "Nan" => alike > 0,
        "NA" if others.iter().any(is_region) => true,
        "NA" | "na" | "NAN" => 2 * alike > others.len(),
        _ => false,
    }
}

/// The words that the user named with `--na-values`.
#[derive(Clone, Debug, Default)]
pub(crate) struct NamedMissing {
    words: Vec<String>,
    /// Those of the words that are numbers, which match however they are spelled.
    numbers: Vec<f64>,
    /// Whether these words replace the usual ones, which are then ordinary values.
    pub replaces_usual: bool,
}

impl NamedMissing {
    /// Words given for this file replace the usual ones. Without any, those given `in_training` join the usual ones.
    pub fn new(in_training: Option<&[String]>, options: &ReadOptions) -> NamedMissing {
        let replaces_usual = !options.na_values.is_empty();
        let words = match in_training {
            Some(words) if !replaces_usual => words.to_vec(),
            _ => options.missing_words(),
        };
        let numbers = words.iter().filter_map(|word| word.parse().ok()).collect();
        NamedMissing { words, numbers, replaces_usual }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn has_number(&self, value: f64) -> bool {
        self.numbers.contains(&value)
    }

    /// Whether a cell is empty or one of the words.
    pub fn has(&self, cell: &str) -> bool {
        let cell = bare(cell);
        cell.is_empty()
            || self.words.iter().any(|word| word == cell)
            || !self.numbers.is_empty() && number::parse_any(cell).is_some_and(|value| self.has_number(value))
    }

    /// Whether a cell stands for a missing value where a number belongs.
    pub fn has_among_numbers(&self, cell: &str) -> bool {
        self.has(cell) || !self.replaces_usual && is_missing_number(cell)
    }
}
