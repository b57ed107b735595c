//! CSV, TSV and other text with separated cells.

use std::sync::Arc;

use super::Format;
use super::lines::Dialect;
use crate::error::Outcome;
use crate::missing::is_missing_word;
use crate::table::{Expected, Medium, Record, Table};
use crate::text::holds_byte;
use crate::words::commonest;
use crate::{ReadOptions, files, number};

/// How many lines are enough to tell the separator.
const SAMPLE: usize = 200;
/// The separators to try, ordered from the likeliest to the least likely to occur inside a cell.
const SEPARATORS: [&str; 5] = [",", "|", "::", ";", "\t"];

pub(crate) fn read(
    file: &Arc<String>,
    format: Format,
    expected: &Expected,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Table> {
    // Excel declares the separator in a first line such as `sep=;`.
    let declared = file.strip_prefix("sep=").and_then(|rest| rest.split_at_checked(1));
    let text = declared.map_or(file.as_str(), |(_, rest)| rest);
    let backslashes = escapes_quotes(text);
    let separator = match options.separator.as_deref().or(declared.map(|(separator, _)| separator)) {
        Some("tab" | "\\t") => "\t",
        Some("space") => " ",
        Some(given) => given,
        None => {
            let guess = guess_separator(text, format, backslashes);
            if !matches!((format, guess), (Format::Csv, ",") | (Format::Tsv, "\t")) {
                let name = match guess {
                    "\t" => "tabs".into(),
                    " " => "spaces".into(),
                    _ => format!("`{guess}`"),
                };
                notes.push(format!("Cells are taken to be separated by {name}; --separator changes that."));
            }
            guess
        }
    };
    let byte = if let &[byte] = separator.as_bytes() { byte } else { b'\t' };
    let lines = dialect(separator, backslashes).lines(file, file.len() - text.len())?;
    Table::from_lines(lines, Medium::Text(byte), expected, options, notes)
}

fn dialect(separator: &str, backslashes: bool) -> Dialect<'_> {
    Dialect { separator, quotes: [b'"'; 2], backslashes }
}

/// Whether a quote within a cell is written `\"`, as by R and MySQL. No letter can follow a quote that ends a cell.
fn escapes_quotes(text: &str) -> bool {
    holds_byte(text, b'\\')
        && memchr::memmem::find_iter(text.as_bytes(), b"\\\"")
            .any(|at| text[at + 2..].starts_with(char::is_alphanumeric))
}

/// The result of cutting the first lines at one separator.
struct Trial {
    /// The lines that have the commonest number of cells, if that is more than one.
    agreeing: Vec<Record>,
    /// The share of the lines that agree.
    agreement: f64,
}

impl Trial {
    fn of(text: &str, separator: &str, backslashes: bool) -> Trial {
        let mut records = dialect(separator, backslashes).first_records(text, SAMPLE);
        let is_blank = |cells: &Record| cells.len() < 2 && cells.get(0).trim().is_empty();
        records.retain(|cells| !is_blank(cells) && (cells.get(0) != "#" || separator != " "));
        let all = records.len();
        // A quote that encloses no cell shows that the separator is the wrong one.
        let has_stray_quote = |cells: &Record| cells.marked().any(|(cell, quoted)| !quoted && cell.starts_with('"'));
        records.retain(|cells| cells.len() > 1 && (separator == "\t" || !has_stray_quote(cells)));
        let width = commonest(records.iter().map(Record::len)).map_or(0, |(width, _)| width);
        // R leaves the column of row names out of the header.
        let has_short_header = records.first().is_some_and(|header| header.len() + 1 == width);
        records.retain(|cells| cells.len() == width);
        let agreement = (records.len() + usize::from(has_short_header)) as f64 / all.max(1) as f64;
        Trial { agreeing: records, agreement }
    }

    /// Whether all cells of some column, under the first line, pass a test.
    fn has_column(&self, test: impl Fn(&Record, usize) -> bool) -> bool {
        let [first, body @ ..] = &self.agreeing[..] else { return false };
        !body.is_empty() && (0..first.len()).any(|column| body.iter().all(|cells| test(cells, column)))
    }
}

/// The separator that gives most lines the same number of cells.
fn guess_separator(text: &str, format: Format, backslashes: bool) -> &'static str {
    let scored = SEPARATORS.map(|separator| (separator, Trial::of(text, separator, backslashes).agreement));
    // A few more agreeing lines do not outweigh the order of the separators: a title may hold a comma.
    let best = scored.iter().map(|(_, share)| *share).fold(0.0, f64::max);
    let is_spaced = || {
        let trial = Trial::of(text, " ", backslashes);
        trial.agreement > 0.8
            && (format == Format::Delimited || is_mostly_numbers(text) || trial.has_column(Record::is_string))
    };
    match scored.iter().rfind(|(_, share)| *share > 0.3 && *share >= 0.8 * best) {
        Some((",", _)) if is_one_column_of_decimal_commas(text) => ";",
        Some((separator, _)) => separator,
        None if is_spaced() => " ",
        None if format == Format::Tsv => "\t",
        None => ",",
    }
}

/// Whether a single name stands above numbers such as `1,5`.
fn is_one_column_of_decimal_commas(text: &str) -> bool {
    let mut lines = files::lines(text).take(SAMPLE).map(|(_, line)| line);
    lines.next().is_some_and(|name| !name.contains([',', ' ']))
        && lines.all(|line| number::parse(line, crate::Decimal::Comma).is_some() || !line.contains(','))
}

fn is_number(cell: &str) -> bool {
    is_missing_word(cell) || number::parse_any(cell).is_some()
}

fn is_mostly_numbers(text: &str) -> bool {
    let lines = files::lines(text).take(SAMPLE).filter(|(_, line)| !line.starts_with('#'));
    let cells = lines.flat_map(|(_, line)| line.split([' ', '\t', ',', ';', '|']).filter(|cell| !cell.is_empty()));
    commonest(cells.map(is_number)).is_some_and(|(numbers, _)| numbers)
}

/// Whether plain text can only be a table: it is mostly numbers, or has the same number of tabs on every line.
pub(crate) fn is_table(text: &str) -> bool {
    let mut tabs = files::lines(text).take(SAMPLE).map(|(_, line)| line.trim_end_matches(' ').matches('\t').count());
    tabs.next().is_some_and(|first| first > 0 && tabs.all(|count| count == first)) || is_mostly_numbers(text)
}

/// Whether some separator gives the lines as many cells, with a column of numbers or of quoted strings.
pub(crate) fn has_typed_column(text: &str) -> bool {
    let backslashes = escapes_quotes(text);
    let is_typed = |cells: &Record, column| {
        cells.is_string(column) || number::parse_any(cells.get(column)).is_some() || cells.get(column) == "NA"
    };
    let mut trials = SEPARATORS.iter().chain(&[" "]).map(|separator| Trial::of(text, separator, backslashes));
    trials.any(|trial| trial.agreement > 0.9 && trial.has_column(is_typed))
}
