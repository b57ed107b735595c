//! The cells of one row, as text.

use serde::{Deserialize, Serialize};

/// Cells that share one buffer, in which each is followed by one byte that is no part of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    text: String,
    /// Where each cell ends in `text`.
    ends: Vec<u32>,
    /// Whether the file says that a cell is a string, by its type or by quotes. The list ends with the last such cell.
    strings: Vec<bool>,
}

impl Record {
    /// Cuts a line at each `separator`, which is ASCII. `scratch` is memory to work in.
    pub fn split(line: &str, separator: u8, scratch: &mut Vec<u32>) -> Record {
        scratch.resize(scratch.len().max(line.len() + 1), 0);
        let mut count = 0;
        // Cells are short and vary in length, so a branch on each byte would often be mispredicted.
        for (at, byte) in (0..).zip(line.bytes()) {
            scratch[count] = at;
            count += usize::from(byte == separator);
        }
        scratch[count] = line.len() as u32;
        Record { text: [line, ","].concat(), ends: scratch[..=count].to_vec(), strings: Vec::new() }
    }

    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len() as u32);
        self.text.push(',');
    }

    /// Adds a cell, which may be known to be a string whatever it looks like.
    pub fn push_marked(&mut self, cell: &str, is_string: bool) {
        if is_string {
            self.strings.resize(self.len(), false);
            self.strings.push(true);
        }
        self.push(cell);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell as it was written; empty if the record is shorter.
    pub fn get(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        &self.text[start as usize..end as usize]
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
