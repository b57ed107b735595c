//! Data to be read: a file by its name, or values in memory, which are taken exactly as a file of them would be.

use std::fmt;

use crate::error::{Outcome, refuse};
use crate::formats::{Container, Format, Source, Texts, alignment, npy, sparse};
use crate::schema::Reading;
use crate::table::{Declared, Line, Medium, Record, Table};
use crate::tensor::{Tensor, cell_count};
use crate::{ReadOptions, Schema, open};

#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// A file, a folder or `file.npz:name`.
    Named(&'a str),
    /// Little-endian cells in C order, of a type as NumPy spells it, such as `f4`.
    Array { shape: &'a [usize], code: &'a str, bytes: &'a [u8] },
    /// The row, column and value of each entry.
    Sparse { shape: [usize; 2], rows: &'a [i64], columns: &'a [i64], values: &'a [f64] },
    /// Columns of equal length. An empty cell is missing.
    Table { header: &'a [String], columns: &'a [Cells] },
    /// Documents, tags or captions.
    Texts(&'a [String]),
    /// Aligned sequences.
    Sequences(&'a [String]),
}

/// One column of a table.
#[derive(Clone, Debug)]
pub enum Cells {
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
    /// The text of values of any type, which are read as a file's would be.
    Words(Vec<String>),
    /// Values whose type is string, so that none but the empty one is missing.
    Strings(Vec<String>),
}

impl Cells {
    fn declared(&self) -> Declared {
        if let Cells::Strings(_) = self { Declared::Strings } else { Declared::Nothing }
    }

    fn get(&self, row: usize) -> Option<String> {
        match self {
            Cells::Singles(all) => all.get(row).map(f32::to_string),
            Cells::Doubles(all) => all.get(row).map(f64::to_string),
            Cells::Words(all) | Cells::Strings(all) => all.get(row).cloned(),
        }
    }
}

/// Writes the name by which messages call the input.
impl fmt::Display for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Input::Named(name) => name,
            Input::Array { .. } => "the array",
            Input::Sparse { .. } => "the sparse matrix",
            Input::Table { .. } => "the frame",
            Input::Texts(_) => "the texts",
            Input::Sequences(_) => "the sequences",
        })
    }
}

impl Input<'_> {
    pub(crate) fn open(
        self,
        schema: Option<&Schema>,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Outcome<Source> {
        Ok(match self {
            Input::Named(spec) => open::source(spec, schema, options, notes)?,
            Input::Array { shape, code, bytes } => {
                let Some(element) = npy::element(code) else {
                    refuse!("it holds cells of type {code}; use .astype(float)")
                };
                Source::array(Tensor::read(bytes, shape.to_vec(), element, false)?, Container::Npy, schema, options)?
            }
            Input::Sparse { shape, rows, columns, values } => {
                let places = [rows, columns].map(|all| all.iter().map(|&index| index as usize).collect());
                Source::Sparse(sparse::of_entries(sparse::checked(&shape)?, places, values)?)
            }
            Input::Table { header, columns } => {
                let line = |row: usize| {
                    let mut cells = Record::default();
                    for column in columns {
                        let cell = column.get(row)?;
                        cells.push_marked(&cell, column.declared() == Declared::Strings && !cell.is_empty());
                    }
                    (!columns.is_empty()).then_some(Line { number: row + 1, cells })
                };
                let lines = Vec::from_iter((0..).map_while(line));
                if cell_count(&[lines.len(), columns.len()])? == 0 {
                    refuse!("it has no rows or no columns");
                }
                let table = Table::new(Some(header.to_vec()), lines, Medium::Memory)?;
                Source::Table(table.declaring(columns.iter().map(Cells::declared)))
            }
            Input::Texts([]) => refuse!("there are none"),
            Input::Texts(texts) => {
                let names = crate::words::numbered(texts.len());
                Source::Texts(Texts { texts: texts.to_vec(), names, folder: None, reading: Reading::Words })
            }
            Input::Sequences(all) => {
                let record =
                    |(letters, number): (&String, usize)| format!(">{number}\n{}\n", letters.replace('>', "?"));
                Source::Alignment(alignment::read(all.iter().zip(1..).map(record).collect(), Format::Fasta, notes)?)
            }
        })
    }
}
