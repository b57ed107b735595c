//! Finding the table among the lines of a sheet: its header, and the titles, units and totals around it.

use std::borrow::Cow;

use super::footer::Body;
use super::{Line, Medium, Table};
use crate::error::{Outcome, refuse};
use crate::missing::{NamedMissing, is_missing_number};
use crate::number::{self, is_quantity};
use crate::schema::Form;
use crate::words::{Names, commonest, counted, excerpt};
use crate::{ReadOptions, Schema};

/// How far down the header may be.
const HEAD: usize = 30;
/// How many lines are enough to tell what a column holds.
const SAMPLE: usize = 500;

/// What a model's training file says about a later one.
#[derive(Default)]
pub(crate) struct Expected {
    names: Vec<String>,
    headerless: bool,
    widths: Vec<usize>,
}

impl Expected {
    pub fn by(schema: Option<&Schema>) -> Expected {
        let Some(schema) = schema else { return Expected::default() };
        let (names, headerless, width) = match &schema.form {
            Form::Table(table) if table.named => (schema.header(), false, table.columns.len()),
            Form::Table(table) => (Vec::new(), true, table.columns.len()),
            Form::Ratings(ratings) => (ratings.fields.to_vec(), false, 3),
            _ => (Vec::new(), false, schema.columns()),
        };
        Expected { names, headerless, widths: vec![width, schema.columns()] }
    }

    fn header_among(&self, lines: &[Line]) -> Option<usize> {
        let names = Names::new(&self.names);
        let known = |line: &Line| line.filled().filter(|cell| names.find(cell).is_some()).count();
        lines.iter().take(HEAD).position(|line| !self.names.is_empty() && 2 * known(line) > self.names.len())
    }
}

pub(super) fn is_word(cell: &str) -> bool {
    !is_missing_number(cell) && number::parse_any(cell).is_none()
}

/// The first lines of a sheet, and the columns in which they mostly hold numbers.
struct Sample<'a> {
    lines: &'a [Line],
    width: usize,
    numeric: Vec<usize>,
}

impl<'a> Sample<'a> {
    fn of(lines: &'a [Line]) -> Sample<'a> {
        let width = commonest(lines.iter().map(|line| line.cells.len())).map_or(0, |(width, _)| width);
        let mostly_numbers = |&column: &usize| {
            // The first lines are skipped, because in a short sheet the titles and the header would outnumber the data.
            let body = lines[lines.len().min(2 * HEAD) / 2..].iter().map(|line| line.cell(column));
            let observed = body.filter(|cell| !is_missing_number(cell)).take(50);
            commonest(observed.map(is_quantity)).is_some_and(|(numbers, _)| numbers)
        };
        Sample { lines, width, numeric: (0..width).filter(mostly_numbers).collect() }
    }

    fn mostly(&self, line: &Line, test: impl Fn(&str) -> bool) -> bool {
        2 * self.numeric.iter().filter(|&&column| test(line.cell(column))).count() > self.numeric.len()
    }

    fn is_wide(&self, line: &Line) -> bool {
        let filled = line.filled().count();
        filled >= self.width.min(2) && 2 * filled > self.width
    }

    /// The line of names, which has words above the columns of numbers.
    fn header_above_numbers(&self) -> Option<usize> {
        let head = &self.lines[..self.lines.len().min(HEAD)];
        let is_data = |line: &Line| self.is_wide(line) && self.mostly(line, is_quantity);
        let data = head.iter().position(is_data).unwrap_or(head.len());
        let mut worded: Vec<usize> = (0..data).filter(|&at| self.mostly(&head[at], is_word)).collect();
        // Lines of words that an empty line separates from the last such line are titles.
        let last = *worded.last()?;
        worded.retain(|&at| head[last].number - head[at].number == last - at);
        worded.into_iter().rev().max_by_key(|&at| head[at].filled().count())
    }

    /// Whether a line has no name for a column that numbers the rows from `first`, as pandas and R write it.
    fn is_above_index(&self, at: usize, first: usize) -> bool {
        let line = &self.lines[at];
        let below = &self.lines[at + 1..];
        let mut numbers = below.iter().zip(first..);
        line.cell(0).is_empty() && !below.is_empty() && numbers.all(|(other, row)| other.cell(0).parse() == Ok(row))
    }

    /// Whether a line of numbers is a header all the same: pandas' 0, 1, 2, …, or years after a word.
    fn counts_up(&self, at: usize) -> bool {
        let line = &self.lines[at];
        let below = &self.lines[at + 1..];
        let named: Vec<usize> = self.numeric.iter().copied().filter(|&column| is_quantity(line.cell(column))).collect();
        let numbers: Option<Vec<u32>> = named.iter().map(|&column| line.cell(column).parse().ok()).collect();
        let Some(numbers) = numbers.filter(|all| all.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1])))
        else {
            return false;
        };
        let is_fraction = |cell: &str| cell.contains(['.', ',']) || is_missing_number(cell);
        let above_fractions = below.iter().all(|other| named.iter().all(|&column| is_fraction(other.cell(column))));
        match numbers[..] {
            _ if below.is_empty() => false,
            [0 | 1, _, ..] if above_fractions || self.is_above_index(at, 0) => true,
            [0, ..] => numbers.len() >= 4,
            // People type 1, 2, 3, 4 as data too.
            [1, ..] => numbers.len() >= 20,
            [1800..2200, _, ..] => is_word(line.cell(0)),
            _ => false,
        }
    }

    /// Whether a line is R's header, which has no cell above the row names.
    fn lacks_row_names(&self, line: &Line) -> bool {
        line.cells.len() + 1 == self.width && !self.numeric.contains(&0) && line.cells.iter().all(is_word)
    }

    /// Whether a line has words that the columns below it never repeat.
    fn stands_apart(&self, at: usize) -> bool {
        let line = &self.lines[at];
        let below = &self.lines[at + 1..];
        let repeats =
            |column| below.iter().any(|other| other.cell(column) == line.cell(column) && other.cells != line.cells);
        let distinct: std::collections::HashSet<&str> = line.filled().collect();
        2 * distinct.len() > line.filled().count()
            && (0..self.width).all(|column| line.cell(column).is_empty() || !repeats(column))
    }

    /// Where the header is, if there is one.
    fn header(&self, wanted: Option<bool>, expected: &Expected) -> Option<usize> {
        let first_wide = self.lines.iter().take(HEAD).position(|line| self.is_wide(line));
        let by_looks = |&at: &usize| match self.numeric[..] {
            _ if wanted == Some(true) || self.lacks_row_names(&self.lines[at]) => true,
            [] => !expected.headerless && self.stands_apart(at),
            _ => self.counts_up(at) || self.names_and_numbers(at),
        };
        let found = expected.header_among(self.lines).or_else(|| self.header_above_numbers());
        // A header with a single name, above an index, is too narrow for the other tests and would pass for a title.
        let lone = |&at: &usize| self.width == 2 && (self.is_above_index(at, 0) || self.is_above_index(at, 1));
        let found = found.or_else(|| (0..self.lines.len().min(HEAD)).find(lone));
        found.or(first_wide.filter(by_looks)).or(wanted.map(|_| 0)).filter(|_| wanted != Some(false))
    }

    /// Whether a line has two or more words above numbers, though most of its names are numbers themselves.
    fn names_and_numbers(&self, at: usize) -> bool {
        let worded =
            |&&column: &&usize| is_word(self.lines[at].cell(column)) && !is_quantity(self.lines[at].cell(column));
        self.numeric.iter().filter(worded).count() > 1
    }

    /// Whether a line above a table without a header is a title.
    fn is_title(&self, line: &Line) -> bool {
        let alone = self.width > 1 && line.filled().count() == 1 && is_word(line.cell(0));
        alone && (line.cells.len() < self.width || self.numeric.contains(&0)) || line.cell(0).starts_with("# ")
    }

    /// Whether the line under the header gives units: words or nothing over numbers, and no data elsewhere.
    fn is_units(&self, line: &Line) -> bool {
        let plain = |cell: &str| is_missing_number(cell) || cell.starts_with(['(', '[']);
        let worded = |&column: &usize| is_word(line.cell(column)) && !is_quantity(line.cell(column));
        let words = self.numeric.iter().filter(|column| worded(column)).count();
        let others = (0..self.width).filter(|column| self.numeric.binary_search(column).is_err());
        let dashes = self.width > 1 && line.filled().eq(self.numeric.iter().map(|_| "-"));
        (words > 0 || dashes)
            && self.numeric.iter().all(|column| worded(column) || plain(line.cell(*column)))
            && (words > 1 || others.map(|column| line.cell(column)).all(plain))
    }
}

/// The first lines, from which the layout is inferred. The user's own words for missing values are blanked, as they
/// would pass for names.
fn head<'a>(lines: &'a [Line], missing: &NamedMissing) -> Cow<'a, [Line]> {
    let head = &lines[..lines.len().min(SAMPLE)];
    if missing.is_empty() {
        return head.into();
    }
    let blanked = |line: &Line| {
        let cells = line.cells.iter().map(|cell| if is_word(cell) && missing.has(cell) { "" } else { cell });
        Line { number: line.number, cells: cells.collect() }
    };
    head.iter().map(blanked).collect()
}

/// Whether text has quotes around every cell, so that they do not tell strings from other values.
fn quotes_everything(lines: &[Line]) -> bool {
    let mut cells = lines.iter().take(SAMPLE).flat_map(|line| line.cells.marked());
    cells.all(|(cell, is_string)| is_string || cell.trim().is_empty())
}

impl Table {
    /// Finds the table among the lines of a file or sheet.
    pub fn from_lines(
        mut lines: Vec<Line>,
        medium: Medium,
        expected: &Expected,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Outcome<Table> {
        let is_hollow = |line: &Line| {
            line.filled().next().is_none()
                && (line.cells.len() > 1 || line.cells.len() == 1 && line.cells.get(0).is_empty())
        };
        let hollow = lines.iter().filter(|line| is_hollow(line)).count();
        lines.retain(|line| line.filled().next().is_some());
        if lines.is_empty() {
            refuse!("it has no cells; save or copy it again");
        }
        let head = head(&lines, &NamedMissing::new(None, options));
        let sample = Sample::of(&head);
        let header_at = sample.header(options.header, expected);
        let titles = header_at.unwrap_or_else(|| head.iter().take_while(|line| sample.is_title(line)).count());
        let has_units = header_at.and_then(|at| head.get(at + 1)).is_some_and(|line| sample.is_units(line));
        let Sample { width: usual_width, numeric, .. } = sample;

        if let Some(first) = lines.drain(..titles).next() {
            notes.push(format!(
                "Skipped {} above the table, from {}.",
                counted(titles, "line"),
                excerpt(first.filled().next().unwrap_or_default())
            ));
        }
        let header = header_at.map(|_| lines.remove(0));
        if header.is_none() && options.header.is_none() && !expected.headerless {
            notes.push("The first row is read as data; pass --header true if it names the columns.".into());
        }
        let numbers = |line: &&Line| options.header.is_none() && !line.filled().any(is_word);
        if let Some(Line { number, .. }) = header.as_ref().filter(numbers) {
            notes.push(format!("Line {number} is read as column numbers; pass --header false if it is data."));
        }
        if has_units {
            notes.push(format!("Skipped line {}, which seems to give units.", lines.remove(0).number));
        }
        let before = lines.len();
        let is_comment = |line: &Line| usual_width > 1 && line.cells.len() == 1 && line.cell(0).starts_with('#');
        let is_header =
            |line: &Line| usual_width > 1 && header.as_ref().is_some_and(|header| header.cells == line.cells);
        lines.retain(|line| !is_comment(line) && !is_header(line));
        if let skipped @ 1.. = hollow + before - lines.len() {
            notes.push(format!("Skipped {} with only empty cells, a comment or the header.", counted(skipped, "line")));
        }
        Body { width: usual_width, numeric: &numeric }.remove_footer(&mut lines, notes);
        if matches!(medium, Medium::Text(_)) && quotes_everything(&lines) {
            lines.iter_mut().for_each(|line| line.cells.forget_strings());
        }

        let (header, places) = square(header, &mut lines, usual_width, expected)?;
        let mut table = Table::new(header, lines, medium)?;
        table.columns.iter_mut().zip(places).for_each(|(column, place)| column.place = place);
        table.decimal = options.decimal;
        Ok(table)
    }
}

/// Gives all lines the same columns, without those that have neither a name nor a value. Returns the header's cells, and
/// the place that each column had.
fn square(
    header: Option<Line>,
    lines: &mut [Line],
    usual_width: usize,
    expected: &Expected,
) -> Outcome<(Option<Vec<String>>, Vec<usize>)> {
    let mut names: Option<Vec<String>> = header.map(|line| line.cells.iter().map(str::to_owned).collect());
    if let Some(names) = names.as_mut().filter(|names| names.len() == usual_width + 1 && names[0] == "#") {
        // NumPy marks the header as a comment.
        names.remove(0);
    }
    let used = |column: usize| lines.iter().any(|line| !line.cell(column).is_empty());
    if let Some(names) = names.as_mut().filter(|names| names.len() + 1 == usual_width && used(names.len())) {
        // R leaves the column of row names out of the header.
        names.insert(0, String::new());
    }
    let kept: Vec<usize> = match &names {
        Some(names) => (0..names.len()).filter(|&column| !names[column].trim().is_empty() || used(column)).collect(),
        None if expected.widths.contains(&usual_width) || used(usual_width - 1) => (0..usual_width).collect(),
        None => (0..usual_width - 1).collect(),
    };
    let width = kept.last().map_or(0, |last| last + 1);
    for line in lines {
        let length = line.cells.len();
        if length < width || (width..length).any(|column| !line.cell(column).is_empty()) {
            refuse!(
                "line {} has {} where the table has {width}; complete or remove the line, quote cells that hold the \
                 separator, or pass --separator",
                line.number,
                counted(length, "cell")
            );
        }
        if length != kept.len() {
            line.cells = line.cells.select(&kept);
        }
    }
    Ok((names.map(|names| kept.iter().map(|&column| names[column].clone()).collect()), kept))
}
