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
    /// Each has a cell for each row. They are read several times over, which is slow across rows.
    columns: Vec<StringRecord>,
    /// Each row's [`Line::number`].
    pub line_numbers: Vec<usize>,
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
    /// Each line must have a cell for each column.
    pub fn new(header: Option<Vec<String>>, lines: Vec<Line>, separator: Option<u8>) -> Outcome<Table> {
        let Some(first) = lines.first() else {
            refuse!("it has no rows of data; if its only row is no header, pass --header false");
        };
        let names = header.as_deref().map_or_else(|| numbered(first.cells.len()), distinct_names);
        let usual_decimal = numbers::prevailing_decimal(&lines, separator);
        let line_numbers = lines.iter().map(|line| line.number).collect();
        let mut columns = Vec::from_iter(names.iter().map(|_| StringRecord::with_capacity(0, lines.len())));
        for line in lines {
            columns.iter_mut().zip(&line.cells).for_each(|(column, cell)| column.push_field(cell));
        }
        Ok(Table { header, names, columns, line_numbers, separator, decimal: None, usual_decimal, modelled: vec![] })
    }

    /// Makes the header the first row.
    pub fn read_header_as_data(&mut self) {
        let Some(header) = self.header.take() else { return };
        for (column, first) in self.columns.iter_mut().zip(&header) {
            *column = std::iter::once(first.as_str()).chain(&*column).collect();
        }
        self.line_numbers.insert(0, self.line_numbers[0].saturating_sub(1));
        self.names = numbered(self.width());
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

    pub fn rows(&self) -> usize {
        self.line_numbers.len()
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        &self.columns[column][row]
    }

    pub fn row(&self, row: usize) -> Vec<String> {
        self.columns.iter().map(|column| column[row].to_owned()).collect()
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.columns[column].iter()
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
        let (line, place) = (self.line_numbers[row], if self.separator.is_some() { "line" } else { "row" });
        format!("{place} {line}, column `{}` holds {}", self.names[column], excerpt(self.cell(row, column)))
    }

    /// The first unmodelled column whose cells are short and tell nearly all rows apart.
    pub fn id_column(&self) -> Option<usize> {
        self.unmodelled().into_iter().find(|&column| {
            let distinct = words::tally(self.observed(column).filter(|cell| cell.len() <= 80)).len();
            10 * distinct > 9 * self.rows()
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
