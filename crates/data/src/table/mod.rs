//! A table of text cells, from whichever format.

mod layout;
mod numbers;

use std::collections::HashMap;

use csv::StringRecord;

pub(crate) use layout::{Expected, Line};

use crate::Decimal;
use crate::error::{Outcome, refuse};
use crate::tensor::Tensor;
use crate::words::{self, Names, excerpt, listed, numbered};

#[derive(Debug)]
pub(crate) struct Table {
    /// The header as it was written.
    pub header: Option<Vec<String>>,
    /// A distinct name for each column: from the header, or else its number.
    pub names: Vec<String>,
    /// Each has a cell for each column.
    pub lines: Vec<Line>,
    /// `None` for formats whose cells have types.
    pub separator: Option<u8>,
    /// The decimal mark, if the user gave it.
    pub decimal: Option<Decimal>,
    /// The mark for columns whose own numbers do not show it.
    usual_decimal: Option<Decimal>,
    /// The table's column for each modelled one, once the table is encoded.
    pub modelled: Vec<usize>,
}

impl Table {
    pub fn new(header: Option<Vec<String>>, lines: Vec<Line>, separator: Option<u8>) -> Outcome<Table> {
        let Some(first) = lines.first() else {
            refuse!("it has no rows of data; if its only row is no header, pass --header false");
        };
        let names = header.as_deref().map_or_else(|| numbered(first.cells.len()), distinct_names);
        let mut table = Table { header, names, lines, separator, decimal: None, usual_decimal: None, modelled: vec![] };
        table.usual_decimal = table.prevailing_decimal();
        Ok(table)
    }

    /// An array as a table without a header.
    pub fn from_tensor(tensor: &Tensor) -> Outcome<Table> {
        if tensor.width() == 0 {
            refuse!("it has no columns; save it as rows × columns");
        }
        let cells = |row| tensor.row(row).map(|value| value.to_string()).collect::<StringRecord>();
        Table::new(None, (0..tensor.rows()).map(|row| Line { number: row + 1, cells: cells(row) }).collect(), None)
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.lines.iter().map(move |line| &line.cells[column])
    }

    /// The cells of a column that are not gaps.
    pub fn observed(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.column(column).filter(|cell| !words::is_gap(cell))
    }

    /// The column that a flag names, by name or by number from 1.
    pub fn find(&self, name: &str, flag: &str) -> Outcome<usize> {
        let by_number = || name.trim().parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < self.width());
        match Names::new(&self.names).find(name).or_else(by_number) {
            Some(column) => Ok(column),
            None => refuse!("--{flag} names `{name}`, but the columns are {}", listed(&self.names)),
        }
    }

    /// Where a cell is and what it holds, to open a message.
    pub fn cite(&self, row: usize, column: usize) -> String {
        let (line, place) = (&self.lines[row], if self.separator.is_some() { "line" } else { "row" });
        format!("{place} {}, column `{}` holds {}", line.number, self.names[column], excerpt(&line.cells[column]))
    }

    /// The first unmodelled column whose cells are short and tell nearly all rows apart.
    pub fn id_column(&self) -> Option<usize> {
        self.unmodelled().into_iter().find(|&column| {
            let distinct = words::tally(self.observed(column).filter(|cell| cell.len() <= 80)).len();
            10 * distinct > 9 * self.lines.len()
        })
    }

    /// The columns that are copied through.
    pub fn unmodelled(&self) -> Vec<usize> {
        let mut modelled = vec![false; self.width()];
        self.modelled.iter().for_each(|&column| modelled[column] = true);
        (0..self.width()).filter(|&column| !modelled[column]).collect()
    }
}

fn distinct_names(header: &[String]) -> Vec<String> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let name = |(at, cell): (usize, &String)| {
        // NumPy marks the header as a comment.
        let cell = words::bare(if at == 0 { cell.strip_prefix("# ").unwrap_or(cell) } else { cell });
        let name = if cell.is_empty() { format!("column {}", at + 1) } else { cell.to_owned() };
        match *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} ({count})"),
        }
    };
    header.iter().enumerate().map(name).collect()
}
