//! CSV, TSV and other text with separated cells.

use std::borrow::Cow;

use csv::StringRecord;

use super::Format;
use crate::error::{Outcome, Problem, refuse};
use crate::table::{Expected, Line, Table};
use crate::words::commonest;
use crate::{ReadOptions, files, number};

/// Stands in for a separator of several characters.
const STAND_IN: u8 = 0x1f;
/// How many lines are enough to tell the separator.
const SAMPLE: usize = 200;

pub(crate) fn read(
    text: &str,
    format: Format,
    expected: &Expected,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Table> {
    // Excel's way to declare the separator.
    let declared = text.strip_prefix("sep=").and_then(|rest| rest.split_at_checked(1));
    let text = declared.map_or(text, |(_, rest)| rest);
    let separator = match options.separator.as_deref().or(declared.map(|(separator, _)| separator)) {
        Some("tab" | "\\t") => "\t",
        Some("space") => " ",
        Some(given) => given,
        None => {
            let guess = guess_separator(text, format);
            if !matches!((format, guess), (Format::Csv, ",") | (Format::Tsv, "\t")) {
                let name = if guess == "\t" {
                    "tabs".into()
                } else if guess == " " {
                    "spaces".into()
                } else {
                    format!("`{guess}`")
                };
                notes.push(format!("Cells are taken to be separated by {name}; --separator changes that."));
            }
            guess
        }
    };
    let byte = if let &[byte] = separator.as_bytes() { byte } else { b'\t' };
    Table::from_lines(split(text, separator, usize::MAX)?, Some(byte), expected, options, notes)
}

/// The separator that gives most lines the same number of cells. Ties go to the one least likely inside a cell.
fn guess_separator(text: &str, format: Format) -> &'static str {
    let head = &text[..text.match_indices(['\n', '\r']).nth(2 * SAMPLE).map_or(text.len(), |(at, _)| at)];
    let agreement = |separator: &str| {
        let mut lines = split(head, separator, SAMPLE).unwrap_or_default();
        lines.retain(|line| line.cells.get(0) != Some("#") || separator != " ");
        let widths = lines.iter().map(|line| line.cells.len()).filter(|&width| width > 1);
        commonest(widths).map_or(0.0, |(_, count)| count as f64 / lines.len() as f64)
    };
    let scored = [",", "|", "::", ";", "\t"].map(|separator| (separator, agreement(separator)));
    // A few more agreeing lines do not outweigh that order: a title may hold a comma.
    let best = scored.iter().map(|(_, share)| *share).fold(0.0, f64::max);
    match scored.iter().rfind(|(_, share)| *share > 0.3 && *share >= 0.8 * best) {
        Some((",", _)) if is_one_column_of_decimal_commas(head) => ";",
        Some((separator, _)) => separator,
        None if agreement(" ") > 0.8 && (format == Format::Delimited || is_mostly_numbers(head)) => " ",
        None if format == Format::Tsv => "\t",
        None => ",",
    }
}

/// Whether a single name stands above numbers such as `1,5`.
fn is_one_column_of_decimal_commas(text: &str) -> bool {
    let mut lines = files::lines(text).map(|(_, line)| line);
    lines.next().is_some_and(|name| !name.contains([',', ' ']))
        && lines.all(|line| number::parse(line, crate::Decimal::Comma).is_some() || !line.contains(','))
}

fn is_mostly_numbers(text: &str) -> bool {
    let lines = files::lines(text).take(SAMPLE).filter(|(_, line)| !line.starts_with('#'));
    let cells = lines.flat_map(|(_, line)| line.split([' ', '\t', ',', ';', '|']).filter(|cell| !cell.is_empty()));
    let is_number = |cell| crate::words::is_gap(cell) || number::parse_any(cell).is_some();
    commonest(cells.map(is_number)).is_some_and(|(numbers, _)| numbers)
}

/// Whether plain text is a table: mostly numbers, or the same number of tabs on every line.
pub(crate) fn is_table(text: &str) -> bool {
    let mut tabs = files::lines(text).take(SAMPLE).map(|(_, line)| line.trim_end_matches(' ').matches('\t').count());
    tabs.next().is_some_and(|first| first > 0 && tabs.all(|count| count == first)) || is_mostly_numbers(text)
}

/// The first `most` lines that are not blank. Spaces separate in runs.
fn split(text: &str, separator: &str, most: usize) -> Outcome<Vec<Line>> {
    let mut text = Cow::Borrowed(text);
    let byte = match separator.as_bytes() {
        &[byte] => byte,
        _ => {
            text = text.replace(separator, &char::from(STAND_IN).to_string()).into();
            STAND_IN
        }
    };
    // A quote opens a cell only right after the separator, so the space that people type there has to go.
    let spaced = files::lines(&text).take(SAMPLE).all(|(_, line)| !line.contains(&format!("{separator}\"")));
    if byte != b' '
        && spaced
        && text.contains(&format!("{separator} \""))
        && !text.contains(&format!("{separator} \"\""))
    {
        text = text.replace(&format!("{separator} \""), &format!("{separator}\"")).into();
    }
    // Many programs write tab-separated text without quoting, so that a cell may begin with a quotation.
    let quotation =
        |cell: &str| cell.starts_with('"') && cell[1..].contains('"') && !cell.ends_with('"') && !cell.contains("\"\"");
    let quoting = byte != b'\t' || !text.split(['\t', '\n', '\r']).any(|cell| quotation(cell.trim_end()));

    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.has_headers(false).flexible(true).delimiter(byte).quoting(quoting).from_reader(text.as_bytes());
    let (mut lines, mut record) = (Vec::new(), StringRecord::new());
    let (mut start, mut number) = (0, 1);
    while lines.len() < most && reader.read_record(&mut record).map_err(|cause| Problem::damaged("a table", cause))? {
        let end = reader.position().byte() as usize;
        // The span begins with any blank lines, and may begin or end in the middle of a CRLF.
        let breaks = |from: usize, to: usize| {
            let bytes = text.as_bytes();
            (from..to)
                .filter(|&at| bytes[at] == b'\r' || bytes[at] == b'\n' && (at == 0 || bytes[at - 1] != b'\r'))
                .count()
        };
        let body = text[start..end].trim_start_matches(['\r', '\n']);
        let here = number + breaks(start, end - body.len());
        let spans_lines = record.as_slice().contains(['\n', '\r']);
        let last_open = end == text.len()
            && record.iter().next_back().is_some_and(|last| body.ends_with(&format!("{}\"{last}", char::from(byte))));
        if most == usize::MAX && quoting && (spans_lines || last_open) && body.matches('"').count() % 2 == 1 {
            refuse!("a quote on line {here} is never closed; close it, or double it if it belongs to the text");
        }
        (start, number) = (end, number + breaks(start, end));
        let cells = record.iter().filter(|cell| byte != b' ' || !cell.is_empty()).collect();
        lines.push(Line { number: here, cells });
    }
    Ok(lines)
}
