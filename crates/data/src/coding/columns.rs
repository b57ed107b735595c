//! Guessing what a table's column holds.

use std::collections::BTreeMap;

use super::array::MOST_COLOURS;
use crate::error::{Outcome, refuse};
use crate::number::{self, Survey};
use crate::options::ColumnKind;
use crate::table::Table;
use crate::words::{self, commonest, excerpt, is_numeric_gap, listed, tally};

/// A column with more categories than this is modelled only if the user asks.
const MOST_GUESSED_COLOURS: usize = 200;

pub(super) enum Guess {
    Numbers(Vec<f64>),
    /// The labels of off and on, or none for probabilities.
    Binary(Vec<String>),
    Categories(Vec<String>),
    /// Not modelled, for this reason.
    Copied(String),
}

pub(super) fn guess(table: &Table, column: usize) -> Outcome<Guess> {
    let copied = |reason: &str| Ok(Guess::Copied(reason.into()));
    let observed = table.observed(column);
    let count = observed.clone().filter(|cell| !is_numeric_gap(cell)).count();
    if observed.clone().next().is_none() {
        return copied("empty");
    }
    let name = table.header.as_ref().map(|header| header[column].trim());
    if name.is_some_and(is_id_name) && table.width() > 1 {
        return copied("ids");
    }
    if commonest(observed.clone().take(100).map(is_date)).is_some_and(|(dates, _)| dates) {
        return copied("dates");
    }
    let (unit, numbers) = table.unit_of(column).unwrap_or_default();
    // Zeros in front mark codes, such as postcodes.
    let is_code =
        |cell: &str| cell.len() > 3 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit());
    let strays = count - numbers;
    // One stray word among numbers is a slip that the user should hear of. Many are categories.
    if numbers > strays && (strays <= 1 || 20 * strays <= count) && !observed.clone().map(str::trim).any(is_code) {
        let values = table.numbers(column)?;
        return match bookkeeping(name, &values).filter(|_| table.width() > 1 && unit.is_empty()) {
            Some(reason) => copied(reason),
            None => Ok(Guess::Numbers(values)),
        };
    }
    if let Some(labels) = yes_and_no(table, column) {
        return Ok(Guess::Binary(labels));
    }
    let (labels, count) = (labels(table, column), observed.clone().count());
    let mostly_distinct = count >= 4 && 5 * labels.len() > 4 * count || labels.len() > 20 && 2 * labels.len() > count;
    match labels.len() {
        1 if table.rows() > 1 => copied("the same in every row"),
        many if many > MOST_GUESSED_COLOURS || mostly_distinct || many > 20 && numbers > strays && strays > 0 => {
            match observed.clone().find(|cell| !number::is_quantity(cell)) {
                Some(stray) if numbers > strays => {
                    copied(&format!("numbers mixed with text, such as {}", excerpt(stray)))
                }
                _ if mostly_distinct => copied("ids or free text"),
                _ => copied(&format!("{many} different values")),
            }
        }
        _ => Ok(Guess::Categories(labels)),
    }
}

/// The reading that the user asked for.
pub(super) fn force(table: &Table, column: usize, kind: ColumnKind) -> Outcome<Guess> {
    let name = &table.names[column];
    if kind != ColumnKind::Ignore && table.observed(column).next().is_none() {
        refuse!("column `{name}` is empty, so it cannot be modelled; leave out its --column");
    }
    Ok(match kind {
        ColumnKind::Ignore | ColumnKind::Text => Guess::Copied("as asked".into()),
        ColumnKind::Numeric => Guess::Numbers(table.numbers(column)?),
        ColumnKind::Categorical => match labels(table, column) {
            labels if labels.len() < MOST_COLOURS => Guess::Categories(labels),
            labels => refuse!(
                "column `{name}` has {} categories, and the limit is {}; merge the rare ones, or pass --column '{name}=ignore'",
                labels.len(),
                MOST_COLOURS - 1
            ),
        },
        ColumnKind::Binary => {
            let (survey, labels) = (table.numbers(column).map(Survey::of), labels(table, column));
            match (yes_and_no(table, column), survey) {
                (Some(labels), _) => Guess::Binary(labels),
                (_, Ok(survey)) if survey.within(0.0, 1.0) => Guess::Binary(Vec::new()),
                _ if labels.len() == 2 => Guess::Binary(labels),
                (_, Ok(survey)) => refuse!(
                    "column `{name}` runs from {}, and binary units need values from 0 to 1; divide by the largest \
                     value or binarise, or pass --column '{name}=numeric'",
                    survey.range()
                ),
                _ => refuse!(
                    "column `{name}` holds {}, not two values; pass --column '{name}=categorical'",
                    listed(&labels)
                ),
            }
        }
    })
}

/// A column's categories, each in its commonest spelling: numbers in order, then words.
fn labels(table: &Table, column: usize) -> Vec<String> {
    let mut spellings: BTreeMap<String, Vec<(&str, usize)>> = BTreeMap::new();
    for (spelling, count) in tally(table.observed(column).map(words::bare)) {
        spellings.entry(words::key(spelling)).or_default().push((spelling, count));
    }
    let mut labels = Vec::new();
    for (key, mut spellings) in spellings {
        spellings.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        // In short codes that are in common use, such as the genotypes AA, Aa and aa, case is meaning.
        let is_code = key.len() <= 2 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
        let kept = spellings.iter().filter(|(_, count)| is_code && *count >= 3 && 10 * count >= table.rows()).count();
        labels.extend(spellings[..kept.max(1)].iter().map(|(spelling, _)| spelling.to_string()));
    }
    let order = |label: &String| number::parse_any(label).unwrap_or(f64::INFINITY);
    labels.sort_by(|a, b| order(a).total_cmp(&order(b)));
    labels
}

/// The column's words for no and yes, if it has no others.
fn yes_and_no(table: &Table, column: usize) -> Option<Vec<String>> {
    let mut spellings: Vec<(&str, usize)> = tally(table.observed(column).map(words::bare)).into_iter().collect();
    spellings.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let meanings: Vec<bool> = spellings.iter().map(|(spelling, _)| words::truth(spelling)).collect::<Option<_>>()?;
    // `n` beside `f` or `t` is a code for something else.
    let has =
        |letters: [&str; 2]| spellings.iter().any(|(spelling, _)| letters.contains(&words::key(spelling).as_str()));
    if has(["y", "n"]) && has(["t", "f"]) {
        return None;
    }
    let spelled = |meaning| meanings.iter().position(|&other| other == meaning).map(|at| spellings[at].0);
    let [no, yes] = match words::key(spellings.first()?.0).as_str() {
        "0" | "1" => ["0", "1"],
        "true" | "false" | "t" | "f" => ["false", "true"],
        _ => ["no", "yes"],
    };
    Some(vec![spelled(false).unwrap_or(no).to_owned(), spelled(true).unwrap_or(yes).to_owned()])
}

/// The words of a column's name in lower case: `PassengerId` and `passenger_id` give the same.
fn name_words(name: &str) -> Vec<String> {
    let mut parted = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            parted.push(' ');
        }
        parted.extend(letter.to_lowercase());
    }
    parted.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn is_id_name(name: &str) -> bool {
    let words = name_words(name);
    [words.first(), words.last()].into_iter().flatten().any(|word| ["id", "uuid", "guid"].contains(&word.as_str()))
}

/// Why a column of numbers is no measurement, if it is not.
fn bookkeeping(name: Option<&str>, values: &[f64]) -> Option<&'static str> {
    let survey = Survey::of(values.iter().copied());
    let words = name.map(name_words);
    let named = |names: &[&str]| words.iter().flatten().any(|word| names.contains(&word.as_str()));
    // Seconds since 1970 and yyyymmdd are this large, and a spreadsheet's day numbers lie in that range.
    if survey.lowest > 1e7 && named(&["date", "time", "timestamp", "datetime", "at"])
        || survey.within(2e4, 7e4) && named(&["date"])
    {
        return Some("dates");
    }
    let counts_up = values.len() >= 5 && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let index_names = ["", "index", "idx", "row", "no", "nr", "key", "unnamed 0", "index level 0"];
    let is_index = words.as_ref().is_some_and(|words| index_names.contains(&words.join(" ").as_str()));
    let distinct = || tally(values.iter().map(|value| value.to_bits())).len() == values.len();
    (survey.whole && (counts_up || is_index && values.len() > 2 && distinct())).then_some("row numbers")
}

/// Whether a cell is a date or a time of day, in any of the usual orders.
fn is_date(cell: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let cell = cell.trim();
    if !cell.contains(|c: char| c.is_ascii_digit()) || cell.len() > 40 || number::parse_any(cell).is_some() {
        return false;
    }
    let start = cell.split([' ', 'T']).next().unwrap_or(cell);
    let lengths = |mark: char| -> Vec<usize> {
        start
            .split(mark)
            .map(|field| if field.bytes().all(|byte| byte.is_ascii_digit()) { field.len() } else { 0 })
            .collect()
    };
    let in_digits = ['-', '/', '.']
        .into_iter()
        .any(|mark| matches!(lengths(mark)[..], [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 2 | 4] | [4, 2]));
    let is_month = |word: &&str| word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(&word.to_lowercase()));
    let words: Vec<&str> = cell.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    in_digits || matches!(lengths(':')[..], [1 | 2, 2, ..]) || words.len() <= 4 && words.iter().any(is_month)
}
