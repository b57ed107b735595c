//! Cutting text into lines of cells, on all threads.
//!
//! `csv_core` reads what stands in quotes. The rest is cut here, as a CSV reader would not say which cells were quoted,
//! takes only separators of one byte, and sees no quote after a space.

use std::sync::Arc;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use rayon::prelude::*;

use crate::error::{Outcome, refuse};
use crate::table::{Line, Record};

/// About how many bytes one thread takes at a time.
const CHUNK: usize = 1 << 18;

/// How a file separates and quotes its cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect<'a> {
    /// The text between two cells. A space stands for any run of spaces.
    pub separator: &'a str,
    /// The characters that may enclose a cell.
    pub quotes: [u8; 2],
    /// Whether a backslash within quotes escapes the next character.
    pub backslashes: bool,
}

/// The lines that begin within some part of a text.
struct Chunk {
    start: usize,
    end: usize,
    /// The lines that are not blank, numbered from 0 at `start`.
    lines: Vec<Line>,
    line_breaks: usize,
    /// The first line with a quote that is never closed.
    unclosed: Option<usize>,
}

/// Reads cells one after another.
struct Scanner<'a> {
    text: &'a Arc<String>,
    dialect: Dialect<'a>,
    at: usize,
    line_breaks: usize,
    unclosed: Option<usize>,
    /// A CSV reader for each quote of the dialect, built when it is first needed.
    readers: [Option<Reader>; 2],
    unquoted: Vec<u8>,
    /// The number of cells in the last line.
    width: usize,
}

fn count_line_breaks(text: &str) -> usize {
    text.matches(['\n', '\r']).count() - text.matches("\r\n").count()
}

impl<'a> Scanner<'a> {
    fn new(text: &'a Arc<String>, dialect: Dialect<'a>, at: usize) -> Scanner<'a> {
        let readers = [None, None];
        Scanner { text, dialect, at, line_breaks: 0, unclosed: None, readers, unquoted: vec![0; 256], width: 0 }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn is_cell_end(&self, rest: &[u8]) -> bool {
        let separator = self.dialect.separator.as_bytes();
        match rest.first() {
            None | Some(b'\n' | b'\r') => true,
            Some(&byte) => byte == separator[0] && (separator.len() == 1 || rest.starts_with(separator)),
        }
    }

    /// Lets `csv_core` read a cell that begins with a quote. Returns the cell as written and the length of its content.
    fn unquote(&mut self, rest: &'a str, kind: usize) -> (&'a str, usize) {
        let Dialect { separator, quotes, backslashes } = self.dialect;
        let reader = self.readers[kind].get_or_insert_with(|| {
            let mut builder = ReaderBuilder::new();
            builder.delimiter(separator.as_bytes()[0]).quote(quotes[kind]).escape(backslashes.then_some(b'\\')).build()
        });
        reader.reset();
        let mut read = 0;
        let mut written = 0;
        while read < rest.len() {
            let (result, input, output) = reader.read_field(&rest.as_bytes()[read..], &mut self.unquoted[written..]);
            read += input;
            written += output;
            match result {
                ReadFieldResult::OutputFull => self.unquoted.resize(2 * self.unquoted.len(), 0),
                ReadFieldResult::Field { .. } => return (&rest[..read - 1], written),
                ReadFieldResult::InputEmpty | ReadFieldResult::End => break,
            }
        }
        (rest, written)
    }

    /// Adds the next cell if it is properly quoted. Otherwise its quotes belong to its text, as in `"Ann" B`.
    fn take_quoted(&mut self, cells: &mut Record) -> bool {
        let rest = self.rest().trim_start_matches(' ');
        let Some(kind) = self.dialect.quotes.iter().position(|quote| rest.as_bytes().first() == Some(quote)) else {
            return false;
        };
        let quote = char::from(self.dialect.quotes[kind]);
        let (written, length) = self.unquote(rest, kind);
        let enclosed = written.trim_end_matches(' ');
        let content = String::from_utf8_lossy(&self.unquoted[..length.saturating_sub(written.len() - enclosed.len())]);
        let line_breaks = if written.contains(['\n', '\r']) { count_line_breaks(written) } else { 0 };
        // Many programs write tab-separated text without quoting, so that a cell may begin with a quotation.
        let is_tabbed = self.dialect.separator == "\t";
        let doubles_quotes = enclosed.len() == content.len() + 2 + content.matches(quote).count();
        let is_proper = enclosed.len() > 1
            && enclosed.ends_with(quote)
            && (doubles_quotes || self.dialect.backslashes)
            && self.is_cell_end(&rest.as_bytes()[written.len()..])
            && !(is_tabbed && line_breaks > 0 && content.contains('\t'));
        if is_proper {
            cells.push_marked(&content, true);
            self.at = self.text.len() - rest.len() + written.len();
            self.line_breaks += line_breaks;
        } else if !is_tabbed && (line_breaks > 0 || written.matches(quote).count() == 1) {
            self.unclosed.get_or_insert(self.line_breaks);
        }
        is_proper
    }

    fn take_cell(&mut self, cells: &mut Record) {
        if !self.take_quoted(cells) {
            let rest = self.rest();
            let length = (0..rest.len()).find(|&at| self.is_cell_end(&rest.as_bytes()[at..])).unwrap_or(rest.len());
            if length > 0 || self.dialect.separator != " " {
                cells.push(&rest[..length]);
            }
            self.at += length;
        }
    }

    /// The cells up to the next line break outside quotes.
    fn take_cells(&mut self) -> Record {
        let Dialect { separator, quotes, .. } = self.dialect;
        let rest = self.rest();
        let stop = memchr::memchr3(b'\n', b'\r', quotes[0], rest.as_bytes()).unwrap_or(rest.len());
        let has_no_quote = quotes[0] == quotes[1] && rest.as_bytes().get(stop) != Some(&quotes[0]);
        if has_no_quote && separator.len() == 1 && separator != " " {
            self.at += stop;
            let cells = Record::split(self.text, self.at - stop..self.at, separator.as_bytes()[0], self.width);
            self.width = cells.len();
            return cells;
        }
        let mut cells = Record::default();
        loop {
            self.take_cell(&mut cells);
            if !self.rest().starts_with(separator) {
                return cells;
            }
            self.at += separator.len();
        }
    }
}

impl Dialect<'_> {
    /// The lines that begin from the byte `start` and before `until`.
    fn chunk(self, text: &Arc<String>, start: usize, until: usize) -> Chunk {
        let mut scanner = Scanner::new(text, self, start);
        let mut lines = Vec::new();
        while scanner.at < until {
            if !scanner.rest().starts_with(['\n', '\r']) {
                lines.push(Line { number: scanner.line_breaks, cells: scanner.take_cells() });
            }
            scanner.at += if scanner.rest().starts_with("\r\n") { 2 } else { scanner.rest().len().min(1) };
            scanner.line_breaks += 1;
        }
        Chunk { start, end: scanner.at, lines, line_breaks: scanner.line_breaks, unclosed: scanner.unclosed }
    }

    /// The cell that a text begins with, and what follows it.
    pub fn first_cell(self, text: &str) -> (Record, &str) {
        let copy = Arc::new(text.to_owned());
        let mut scanner = Scanner::new(&copy, self, 0);
        let mut cell = Record::default();
        scanner.take_cell(&mut cell);
        (cell, &text[scanner.at..])
    }

    /// The cells of the first `count` lines, or of fewer if they are long. Faults such as an unclosed quote are
    /// ignored.
    pub fn first_records(self, text: &str, count: usize) -> Vec<Record> {
        let line_ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
        let is_enough = |&(lines, end): &(usize, usize)| lines >= 2 * count || lines >= 20 && end >= CHUNK;
        let until = line_ends.enumerate().find(is_enough).map_or(text.len(), |(_, end)| end);
        let head = Arc::new(text[..until].to_owned());
        self.chunk(&head, 0, until).lines.into_iter().take(count).map(|line| line.cells).collect()
    }

    /// All the lines that are not blank. They begin at the byte `start`, which is on the first line.
    pub fn lines(self, text: &Arc<String>, start: usize) -> Outcome<Vec<Line>> {
        let mut edges = vec![start];
        while let Some(&edge) = edges.last().filter(|&&edge| edge < text.len()) {
            let from = text.len().min(edge + CHUNK);
            edges.push(memchr::memchr(b'\n', &text.as_bytes()[from..]).map_or(text.len(), |at| from + at + 1));
        }
        let chunks: Vec<Chunk> = edges.par_windows(2).map(|pair| self.chunk(text, pair[0], pair[1])).collect();
        let mut lines = Vec::with_capacity(chunks.iter().map(|chunk| chunk.lines.len()).sum());
        let mut at = start;
        let mut number = 1;
        for (chunk, &until) in chunks.into_iter().zip(&edges[1..]) {
            // A chunk that began inside a quoted cell is read again from where the last one ended.
            let chunk = if chunk.start == at { chunk } else { self.chunk(text, at, until) };
            if let Some(line) = chunk.unclosed.map(|line| number + line) {
                refuse!("a quote on line {line} is never closed; close it, or double it if it belongs to the text");
            }
            lines.extend(chunk.lines.into_iter().map(|line| Line { number: number + line.number, ..line }));
            at = chunk.end;
            number += chunk.line_breaks;
        }
        Ok(lines)
    }
}
