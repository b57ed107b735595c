//! How closely an autoencoder gives rows back.

use crate::{Data, Model, Observer, Result};
use harmonium_core::Run;
use harmonium_core::base::mean_and_error;
use serde::Serialize;
use std::fmt;

/// An autoencoder's squared error, summed over each row's observed cells.
///
/// Grey levels run from 0 to 1, real columns count in their standard deviations, and words as shares of their document.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReconstructionError {
    /// The number of rows.
    pub rows: usize,
    /// The mean of the rows' squared errors.
    pub squared_error: f64,
    /// Each row's squared error.
    #[serde(skip)]
    pub scores: Vec<f64>,
}

impl Model {
    /// Scores an autoencoder, which has no likelihood for [`Model::evaluate`] to give. Any other model is refused.
    pub fn reconstruction_error(&self, data: &Data, observer: &dyn Observer) -> Result<ReconstructionError> {
        let mut scores = Vec::new();
        let mut weights = Vec::new();
        for part in data.parts() {
            let part = part?;
            let rows = self.rows_of(&part)?;
            scores.extend(self.fitted.squared_errors(&self.cells(rows), Run::new(observer)?)?);
            weights.extend((0..rows.len()).map(|row| rows.weight(row)));
        }
        Ok(ReconstructionError { rows: scores.len(), squared_error: mean_and_error(&scores, Some(&weights)).0, scores })
    }
}

impl fmt::Display for ReconstructionError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "{:<11} {:.4} squared, summed over a row\n{:<11} {}",
            "error", self.squared_error, "rows", self.rows
        )?;
        write!(f, "An autoencoder has no likelihood. This says how much its code keeps, not how probable the rows are.")
    }
}
