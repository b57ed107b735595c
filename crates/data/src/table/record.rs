//! The cells of one row, as text.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bytewise::marks_of;

/// Cells that share one buffer, in which each is followed by one byte that is no part of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(String, bool)>", into = "Vec<(String, bool)>")]
pub(crate) struct Record {
    buffer: Buffer,
    /// Where the first cell begins in the buffer.
    start: u32,
    /// Where each cell ends.
    ends: Vec<u32>,
    /// Whether the file says that a cell is a string, by its type or by quotes. The list ends with the last such cell.
    strings: Vec<bool>,
}

#[derive(Clone, Debug)]
enum Buffer {
    Own(String),
    /// The text of the whole file, which lines without quotes need not copy.
    File(Arc<String>),
}

impl Default for Buffer {
    fn default() -> Buffer {
        Buffer::Own(String::new())
    }
}

impl Record {
    /// Cuts a line of a file at each `separator`, which is ASCII. `expected` is about the number of cells.
    pub fn split(file: &Arc<String>, line: Range<usize>, separator: u8, expected: usize) -> Record {
        let start = line.start as u32;
        let mut ends = Vec::with_capacity(expected);
        let (blocks, rest) = file.as_bytes()[line.clone()].as_chunks();
        for (first, block) in (start..).step_by(64).zip(blocks) {
            let mut marks = marks_of(block, separator);
            ends.extend((0..marks.count_ones()).map(|_| {
                let end = first + marks.trailing_zeros();
                marks &= marks - 1;
                end
            }));
        }
        let places = ((line.end - rest.len()) as u32..).zip(rest);
        ends.extend(places.filter(|(_, byte)| **byte == separator).map(|(at, _)| at));
        ends.push(line.end as u32);
        Record { buffer: Buffer::File(Arc::clone(file)), start, ends, strings: Vec::new() }
    }

    fn text(&self) -> &str {
        match &self.buffer {
            Buffer::Own(text) => text,
            Buffer::File(text) => text,
        }
    }

    /// Where a cell begins in the buffer.
    fn start_of(&self, column: usize) -> u32 {
        column.checked_sub(1).map_or(self.start, |before| self.ends[before] + 1)
    }

    /// The whole buffer, and the places of some cells in it.
    #[inline]
    pub fn places(&self, columns: Range<usize>) -> (&[u8], impl Iterator<Item = Range<usize>>) {
        let mut next = self.start_of(columns.start) as usize;
        let place = move |&end: &u32| std::mem::replace(&mut next, end as usize + 1)..end as usize;
        (self.text().as_bytes(), self.ends[columns].iter().map(place))
    }

    pub fn push(&mut self, cell: &str) {
        let Buffer::Own(text) = &mut self.buffer else {
            *self = Record::from_marked(self.marked().chain([(cell, false)]));
            return;
        };
        text.push_str(cell);
        self.ends.push(text.len() as u32);
        text.push(',');
    }

    /// Adds a cell, which may be known to be a string whatever it looks like.
    pub fn push_marked(&mut self, cell: &str, is_string: bool) {
        self.push(cell);
        if is_string {
            self.strings.resize(self.len() - 1, false);
            self.strings.push(true);
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell as it was written; empty if the record is shorter.
    #[inline]
    pub fn get(&self, column: usize) -> &str {
        self.ends.get(column).map_or("", |&end| &self.text()[self.start_of(column) as usize..end as usize])
    }

    pub fn is_string(&self, column: usize) -> bool {
        self.strings.get(column) == Some(&true)
    }

    pub fn forget_strings(&mut self) {
        self.strings = Vec::new();
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        (0..self.len()).map(|column| self.get(column))
    }

    /// Each cell, and whether it is known to be a string.
    pub fn marked(&self) -> impl Iterator<Item = (&str, bool)> {
        (0..self.len()).map(|column| (self.get(column), self.is_string(column)))
    }

    pub fn from_marked(cells: impl IntoIterator<Item = (impl AsRef<str>, bool)>) -> Record {
        let mut record = Record::default();
        for (cell, is_string) in cells {
            record.push_marked(cell.as_ref(), is_string);
        }
        record
    }

    pub fn select(&self, columns: &[usize]) -> Record {
        Record::from_marked(columns.iter().map(|&column| (self.get(column), self.is_string(column))))
    }

    /// These cells, and then those of `other`.
    pub fn followed_by(&self, other: impl Into<Record>) -> Record {
        Record::from_marked(self.marked().chain(other.into().marked()))
    }
}

/// Records are equal if their cells read alike, quoted or not.
impl PartialEq for Record {
    fn eq(&self, other: &Record) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<Cell: AsRef<str>> FromIterator<Cell> for Record {
    fn from_iter<Cells: IntoIterator<Item = Cell>>(cells: Cells) -> Record {
        Record::from_marked(cells.into_iter().map(|cell| (cell, false)))
    }
}

impl From<Vec<String>> for Record {
    fn from(cells: Vec<String>) -> Record {
        cells.iter().collect()
    }
}

impl From<Vec<(String, bool)>> for Record {
    fn from(cells: Vec<(String, bool)>) -> Record {
        Record::from_marked(cells)
    }
}

impl From<Record> for Vec<(String, bool)> {
    fn from(record: Record) -> Vec<(String, bool)> {
        record.marked().map(|(cell, is_string)| (cell.to_owned(), is_string)).collect()
    }
}
