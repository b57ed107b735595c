//! Scores and features, one row for each row of the input.

use std::path::Path;

use super::write_tensor;
use crate::error::{Outcome, refuse};
use crate::tensor::{Element, Tensor};
use crate::{Dataset, Error};

impl Dataset {
    /// Writes `values`, which are rows × `names`. In a table they follow each row's name or unmodelled columns.
    pub fn write_per_row(&self, path: &Path, names: &[String], values: &[f64]) -> Result<(), Error> {
        self.per_row(path, names, values).map_err(|problem| problem.writing(path))
    }

    fn per_row(&self, path: &Path, names: &[String], values: &[f64]) -> Outcome<()> {
        let rows = self.rows.len();
        if names.is_empty() || values.len() != rows * names.len() {
            refuse!("{} values do not make {rows} rows of {}", values.len(), names.len());
        }
        write_tensor(path, &Tensor::exact(vec![rows, names.len()], Element::F32, values), Some(names))
    }
}
