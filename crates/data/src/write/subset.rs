//! Some rows of the input, in its own format.

use std::path::Path;

use super::write_tensor;
use crate::error::Outcome;
use crate::formats::{Format, npz};
use crate::source::{ArrayFile, Container, Source};
use crate::tensor::Tensor;
use crate::{Dataset, Error, files};

impl Dataset {
    /// The extension, without a dot, that [`Dataset::write_subset`] needs. It is empty if the subset is a folder.
    pub fn extension(&self) -> &str {
        match &*self.source {
            Source::Array(file) => match file.container {
                Container::Npy => "npy",
                Container::Idx => "idx",
                Container::Npz { .. } => "npz",
            },
        }
    }

    /// Writes the given rows as the input had them, with their labels, names and unmodelled columns.
    pub fn write_subset(&self, path: &Path, rows: &[usize]) -> Result<(), Error> {
        self.subset(path, rows).map_err(|problem| problem.writing(path))
    }

    fn subset(&self, path: &Path, rows: &[usize]) -> Outcome<()> {
        let picked: Vec<usize> = rows.iter().map(|&row| self.picked[row]).collect();
        match &*self.source {
            Source::Array(ArrayFile { tensor, container: Container::Npz { path: archive, name }, .. })
                if Format::of(path) == Some(Format::Npz) =>
            {
                write_archive(path, archive, name, tensor.rows(), &picked)
            }
            Source::Array(file) if file.tensor.bytes.is_empty() => {
                let shape = [&[rows.len()], &file.tensor.shape[1..]].concat();
                let values = rows.iter().flat_map(|&row| self.array_row(file, row));
                write_tensor(path, &Tensor::new(shape, file.tensor.element, values), None)
            }
            Source::Array(file) => write_tensor(path, &file.tensor.select(&picked), None),
        }
    }

    /// One of our rows in the numbers of the array that it came from.
    pub(super) fn array_row(&self, file: &ArrayFile, row: usize) -> Vec<f64> {
        if file.tensor.bytes.is_empty() {
            return self.rows.parts[0].row(row).iter().map(|&cell| (self.white * f64::from(cell)).round()).collect();
        }
        file.tensor.row(self.picked[row]).collect()
    }
}

/// Writes rows of the array `name`, and of each array with as many rows, such as its labels.
fn write_archive(path: &Path, archive: &Path, name: &str, rows: usize, picked: &[usize]) -> Outcome<()> {
    let mut archive = npz::Archive::open(archive)?;
    let mut tensors = Vec::new();
    for other in archive.names() {
        if other == name || archive.shape(&other)?.first() == Some(&rows) {
            tensors.push((archive.tensor(&other)?.select(picked), other));
        }
    }
    files::replace(path, |out| npz::write(out, tensors.iter().map(|(tensor, name)| (name.as_str(), tensor))))
}
