//! The files of several inputs as they were given, so that some rows of each can be written again.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::{VOCABULARY, vocabulary_of, write_cells};
use crate::Dataset;
use crate::dataset::InputFile;
use crate::error::{Outcome, refuse};
use crate::formats::Source;
use crate::table::Record;

impl InputFile {
    /// Writes the lines of some leading rows, each of which has the given number in the output.
    fn write(&self, folder: &Path, numbers: &HashMap<usize, usize>) -> Outcome<()> {
        let number = |line: usize| numbers.get(&self.leads[line]?).copied();
        let lines = Vec::from_iter((0..self.leads.len()).filter(|&line| number(line).is_some()));
        let path = folder.join(&self.name).with_extension(self.data.extension());
        if let Some(text) = vocabulary_of(&self.data) {
            fs::write(folder.join(VOCABULARY), text)?;
        }
        match (&*self.data.source, self.numbering) {
            (Source::Table(table), Some(column)) => {
                let renumbered = |&line: &usize| {
                    let number = number(line).unwrap_or_default().to_string();
                    let mut cells = Vec::from_iter(table.row(line).marked());
                    cells[column].0 = &number;
                    Record::from_marked(cells)
                };
                write_cells(&path, Some(table), table.header.as_deref(), lines.iter().map(renumbered))
            }
            _ => self.data.subset(&path, &lines),
        }
    }
}

impl Dataset {
    /// Writes some rows of several inputs as a new folder, with a file or folder named after each input.
    pub(super) fn write_files(&self, folder: &Path, rows: &[usize]) -> Outcome<()> {
        if self.files.is_empty() {
            refuse!("several inputs are written together only if they were read with the purpose `Split`");
        }
        // The leading input is written in its own order, which gives each of its rows a new number.
        let mut leading = Vec::from_iter(rows.iter().map(|&row| self.picked[row]));
        leading.sort_unstable();
        leading.dedup();
        let numbers = HashMap::from_iter(leading.into_iter().zip(0..));
        fs::create_dir(folder)?;
        self.files.iter().try_for_each(|file| file.write(folder, &numbers))
    }
}
