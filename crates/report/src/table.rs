//! Cells of text, for a page or a terminal.

use crate::drawing::printable;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Whether the last column holds aligned letters.
    pub aligned: bool,
    /// On a page, the address of a picture before each row; or none.
    pub pictures: Vec<String>,
}

impl Table {
    pub fn new(header: &[impl ToString], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
        let header = header.iter().map(ToString::to_string).collect();
        Table { header, rows: Vec::from_iter(rows), aligned: false, pictures: Vec::new() }
    }

    /// The CSS class of each column.
    pub(crate) fn classes(&self) -> Vec<&'static str> {
        let class = |column: usize| {
            let mut cells = self.rows.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty());
            let is_number = |cell: &String| cell.split(" ± ").all(|part| part.parse::<f64>().is_ok());
            match () {
                _ if self.aligned && column + 1 == self.header.len() => "letters",
                _ if cells.clone().all(is_number) => "number",
                _ if cells.any(|cell| cell.len() > 40) => "prose",
                _ => "word",
            }
        };
        (0..self.header.len()).map(class).collect()
    }
}

/// Plain text in aligned columns. A column with no entries is left out.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(widest).collect();
        let classes = self.classes();
        let line = |cells: &Vec<String>| {
            let padded = (0..widths.len()).filter(|&column| widths[column] > 0).map(|column| {
                let cell = printable(&cells[column]);
                let width = widths[column].min(40).max(self.header[column].len());
                if classes[column] == "number" { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
            });
            padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        f.write_str(&[&self.header].into_iter().chain(&self.rows).map(line).collect::<Vec<_>>().join("\n"))
    }
}
