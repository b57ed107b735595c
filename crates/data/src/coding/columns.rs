//! Guessing what a table's column holds.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::headings::{Heading, are_different};
use super::people;
use crate::error::{Outcome, refuse};
use crate::number::{self, Survey};
use crate::options::ColumnKind;
use crate::reasons::{CONSTANT, EMPTY, IDS, IDS_OR_TEXT, PEOPLE, ROW_NUMBERS};
use crate::schema::{Filler, Scale, Sort};
use crate::table::{Declared, Medium, Numbers, Table};
use crate::words::{self, commonest, excerpt, listed};

/// The most categories that a column may have.
pub(crate) const MOST_CATEGORIES: usize = 20_000;

/// Beside a column of sentences, one with more categories than this does not keep the table from being read as documents.
pub(super) const MANY_CATEGORIES: usize = 200;

/// A column with at most this many different values may hold categories, even if they look like measurements.
const FEW: usize = 20;
/// The most values of an ordinal column.
const MOST_LEVELS: usize = 1000;

pub(super) enum Guess {
    Numbers(Survey, Scale),
    /// The labels of off and on, or none for probabilities.
    Binary(Vec<String>),
    Categories(Vec<String>),
    /// The column is copied to outputs and not modelled, for this reason.
    Copied(String),
}

impl Guess {
    /// Whether it is of numbers other than times.
    pub fn is_measure(&self) -> bool {
        matches!(self, Guess::Numbers(_, scale) if !scale.is_time())
    }
}

/// A column's different values, and how often each occurs.
type Distinct<'a> = [(&'a str, usize)];

fn copied(reason: &str) -> Outcome<Guess> {
    Ok(Guess::Copied(reason.into()))
}

fn heading(table: &Table, column: usize) -> Heading {
    table.header.as_ref().map(|header| Heading::new(&header[column])).unwrap_or_default()
}

/// Whether a column may hold people's names, addresses or telephone numbers. This takes less evidence than [`guess`]
/// needs to leave the column unmodelled.
pub(crate) fn may_name_people(table: &Table, column: usize) -> bool {
    let heading = heading(table, column);
    let distinct = table.distinct(column);
    people::words_name_people(&heading, &distinct) || people::could_be_full_names(&heading, &distinct)
}

pub(super) fn guess(table: &Table, column: usize) -> Outcome<Guess> {
    let declared = table.columns[column].declared;
    match declared {
        Declared::Unmodelled(reason) => return copied(reason),
        Declared::Dates => return guess_dates(table, column),
        _ => {}
    }
    let are_whole = table.plain(column).is_some_and(|plain| matches!(plain.numbers, Numbers::Short(_)));
    let are_versions = !are_whole && are_versions(table, column);
    let are_plain = table.plain(column).is_some() && !table.holds_strings(column);
    if are_plain && declared == Declared::Nothing && !are_versions {
        return guess_numbers(table, column);
    }
    let distinct = table.distinct(column);
    let heading = heading(table, column);
    let count: usize = distinct.iter().map(|(_, count)| count).sum();
    if distinct.is_empty() {
        return copied(EMPTY);
    }
    if commonest(distinct.iter().take(100).map(|(value, _)| is_date(value))).is_some_and(|(dates, _)| dates) {
        return guess_dates(table, column);
    }
    if people::words_name_people(&heading, &distinct) {
        return copied(PEOPLE);
    }
    let is_fraction = |(value, _): &(&str, usize)| number::parse_any(value).is_some_and(|value| value.fract() != 0.0);
    if table.width() > 1 && heading.names_ids(|| distinct.len() == count && !distinct.iter().any(is_fraction)) {
        return copied(IDS);
    }
    let numbers = table.unit_of(column).map_or(0, |(_, count)| count);
    let missing = distinct.iter().filter(|(value, _)| table.missing.has_among_numbers(value));
    let strays = count.saturating_sub(numbers + missing.map(|(_, count)| count).sum::<usize>());
    // A few stray words among numbers are typing errors, which reading them as numbers reports. Many make the column
    // categorical.
    if numbers > strays
        && (strays <= 1 || 20 * strays <= count)
        && !are_versions
        && !are_codes(table, column, &distinct)
    {
        return guess_numbers(table, column);
    }
    if let Some(labels) = yes_and_no(&distinct) {
        return Ok(Guess::Binary(labels));
    }
    let labels = labels(&distinct, table.rows());
    let mostly_distinct = declared != Declared::Categories && are_mostly_distinct(labels.len(), count);
    let are_mixed = declared != Declared::Categories && numbers > strays && strays > 0;
    match labels.len() {
        1 if table.rows() > 1 => copied(CONSTANT),
        many if many > MOST_CATEGORIES
            || many > MANY_CATEGORIES && are_sentences(&distinct)
            || mostly_distinct
            || many > FEW && are_mixed =>
        {
            match distinct.iter().find(|(value, _)| !number::is_quantity(value)) {
                Some((stray, _)) if are_mixed => {
                    copied(&format!("numbers mixed with text, such as {}", excerpt(stray)))
                }
                _ if mostly_distinct => copied(IDS_OR_TEXT),
                _ => copied(&format!("{many} different values")),
            }
        }
        _ => Ok(Guess::Categories(labels)),
    }
}

fn are_sentences(distinct: &Distinct) -> bool {
    distinct.iter().map(|(value, _)| value.split_whitespace().count()).sum::<usize>() > 5 * distinct.len()
}

fn dates(table: &Table, column: usize) -> Outcome<Guess> {
    let calendar = table.calendar(column, None)?;
    let values = table.dates(column, &calendar)?;
    let survey = Survey::of_column(&values);
    Ok(Guess::Numbers(survey, Scale { calendar: Some(calendar), ..Scale::fit_surveyed(&values, &survey) }))
}

/// Dates that cannot all be read are left out, with the cause.
fn guess_dates(table: &Table, column: usize) -> Outcome<Guess> {
    dates(table, column).or_else(|problem| match problem.0.contains("either way round") {
        true => copied("dates whose day and month could be either way round"),
        false => copied("dates, not all of which can be read"),
    })
}

fn are_mostly_distinct(different: usize, count: usize) -> bool {
    count >= 4 && 5 * different > 4 * count || different > FEW && 2 * different > count
}

/// Whether a column has few values, and among them both `1.1` and `1.10` in common use, as no measurements do.
fn are_versions(table: &Table, column: usize) -> bool {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for cell in table.column(column).take(300).filter(|cell| cell.contains('.')) {
        *counts.entry(cell.trim()).or_default() += 1;
        if counts.len() > FEW {
            return false;
        }
    }
    let is_common = |cell: &str| counts.get(cell).is_some_and(|&count| count >= 3);
    let has_twin = |cell: &str| {
        let short = cell.trim_end_matches('0');
        short != cell && !short.ends_with('.') && is_common(cell) && is_common(short)
    };
    counts.keys().any(|cell| has_twin(cell))
}

/// Whether values that look like numbers are codes, by the file's types or by zeros in front.
fn are_codes(table: &Table, column: usize, distinct: &Distinct) -> bool {
    let values = distinct.iter().map(|(value, _)| *value).filter(|value| !table.missing.has_among_numbers(value));
    let is_digits = |value: &str| value.bytes().all(|byte| byte.is_ascii_digit());
    let are_digits = values.clone().all(is_digits);
    // Whole tables of measurements get stored as strings too, so strings count as codes only if they have few different
    // values, or all have one length, as postcodes do.
    let are_few = distinct.len() <= FEW && !are_mostly_distinct(distinct.len(), table.rows());
    let are_as_long = are_digits && values.clone().all(|value| value.len() > 3 && value.len() == distinct[0].0.len());
    let has_true_numbers = || (0..table.width()).any(|at| table.plain(at).is_some() && !table.holds_strings(at));
    let by_type = match table.columns[column].declared {
        Declared::Categories => true,
        Declared::Strings => are_as_long || are_few && values.clone().all(|value| value.parse::<f64>().is_ok()),
        // Quotes and a sheet's text cells are weaker evidence than a column's type, as a spreadsheet may make text of
        // numbers by accident.
        _ if matches!(table.medium, Medium::Memory) || !table.holds_strings(column) => false,
        _ => are_digits && are_few && has_true_numbers(),
    };
    by_type || values.clone().any(|value| number::has_leading_zero(value) && is_digits(value))
}

fn guess_numbers(table: &Table, column: usize) -> Outcome<Guess> {
    let values = table.numbers(column)?;
    let survey = Survey::of_column(&values);
    let heading = heading(table, column);
    if people::numbers_name_people(&heading, &survey) {
        return copied(PEOPLE);
    }
    let could_keep_books = table.width() > 1;
    if could_keep_books && heading.names_ids(|| survey.whole && survey.observed > 2 && are_different(&values)) {
        return copied(IDS);
    }
    // Days such as 20210304 are known by their heading, or by being many and all valid.
    let could_be_days = survey.whole
        && survey.within(18e6, 22e6)
        && (heading.has_any("date day time datetime") || survey.observed >= 30);
    if let Some(Ok(days)) = could_be_days.then(|| dates(table, column)) {
        return Ok(days);
    }
    if heading.names_times(&survey) {
        return Ok(Guess::Numbers(survey, Scale { sort: Sort::Time, ..Scale::fit_surveyed(&values, &survey) }));
    }
    match heading.bookkeeping(&values, &survey).filter(|_| could_keep_books && !table.notation(column).has_unit()) {
        Some(reason) => copied(reason),
        None => Ok(Guess::Numbers(survey, Scale::fit_surveyed(&values, &survey))),
    }
}

/// What samples hold in a column that is left out for some reason.
pub(super) fn filler(table: &Table, column: usize, reason: &str) -> Option<Filler> {
    let values = Vec::from_iter(table.observed(column));
    let is_code = |value: &&str| value.len() <= 40 && !value.contains(' ');
    // Plain words, such as the names of towns, are no ids.
    let are_codes = || {
        values.iter().all(is_code)
            && 2 * values.iter().filter(|value| value.contains(char::is_numeric)).count() > values.len()
    };
    match reason {
        EMPTY | CONSTANT => Some(Filler::Constant(values.first().copied().unwrap_or_default().into())),
        IDS | ROW_NUMBERS => Some(Filler::ids(values.into_iter())),
        IDS_OR_TEXT if are_codes() => Some(Filler::ids(values.into_iter())),
        _ => None,
    }
}

/// Reads a column as the kind that the user asked for.
pub(super) fn force(table: &Table, column: usize, kind: ColumnKind) -> Outcome<Guess> {
    let name = &table.names[column];
    let distinct = LazyCell::new(|| table.distinct(column));
    if kind != ColumnKind::Ignore && table.plain(column).is_none() && distinct.is_empty() {
        refuse!("column `{name}` is empty, so it cannot be modelled; leave out its --column");
    }
    Ok(match kind {
        ColumnKind::Ignore | ColumnKind::Text => Guess::Copied("as asked".into()),
        ColumnKind::Date => dates(table, column)?,
        ColumnKind::Numeric | ColumnKind::Count | ColumnKind::Ordinal => {
            let values = table.numbers(column)?;
            let survey = Survey::of_column(&values);
            let sort = match kind {
                ColumnKind::Count if !survey.counts() => refuse!(
                    "column `{name}` runs from {}, and counts are whole numbers from 0; pass --column '{name}=numeric'",
                    survey.range()
                ),
                ColumnKind::Ordinal if distinct.len() > MOST_LEVELS => refuse!(
                    "column `{name}` has {} values, and an ordinal one may have {MOST_LEVELS}; pass --column '{name}=numeric'",
                    distinct.len()
                ),
                ColumnKind::Count => Sort::Count,
                ColumnKind::Ordinal => Sort::Ordinal,
                _ => Sort::Number,
            };
            Guess::Numbers(survey, Scale { sort, ..Scale::fit_surveyed(&values, &survey) })
        }
        ColumnKind::Categorical => match labels(&distinct, table.rows()) {
            labels if labels.len() <= MOST_CATEGORIES => Guess::Categories(labels),
            labels => refuse!(
                "column `{name}` has {} categories, and the limit is {}; merge the rare ones, or pass --column '{name}=ignore'",
                labels.len(),
                MOST_CATEGORIES
            ),
        },
        ColumnKind::Binary => {
            let survey = table.numbers(column).map(|values| Survey::of(values.iter().copied()));
            let labels = labels(&distinct, table.rows());
            match (yes_and_no(&distinct), survey) {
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
fn labels(distinct: &Distinct, rows: usize) -> Vec<String> {
    let mut spellings: BTreeMap<String, Vec<(&str, usize)>> = BTreeMap::new();
    for &(spelling, count) in distinct {
        spellings.entry(words::folded(spelling)).or_default().push((spelling, count));
    }
    let mut labels = Vec::new();
    for (key, mut spellings) in spellings {
        spellings.sort_by_key(|&(spelling, count)| (Reverse(count), spelling));
        // Short codes that are all in common use, such as the genotypes AA, Aa and aa, are told apart by their case.
        let is_code = key.len() <= 2 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
        let kept = spellings.iter().filter(|(_, count)| is_code && *count >= 3 && 10 * count >= rows).count();
        labels.extend(spellings[..kept.max(1)].iter().map(|(spelling, _)| spelling.to_string()));
    }
    let order = |label: &String| number::parse_any(label).unwrap_or(f64::INFINITY);
    labels.sort_by(|a, b| order(a).total_cmp(&order(b)));
    labels
}

/// The column's words for no and yes, if it has no others.
fn yes_and_no(distinct: &Distinct) -> Option<Vec<String>> {
    let mut spellings = distinct.to_vec();
    spellings.sort_by_key(|&(spelling, count)| (Reverse(count), spelling));
    let meanings: Vec<bool> = spellings.iter().map(|(spelling, _)| words::truth(spelling)).collect::<Option<_>>()?;
    // In a column that also has `f` or `t`, the letter `n` does not mean no.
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
    in_digits
        || crate::calendar::pattern_of(cell, true).is_some()
        || matches!(lengths(':')[..], [1 | 2, 2, ..])
        || words.len() <= 4 && words.iter().any(is_month)
}
