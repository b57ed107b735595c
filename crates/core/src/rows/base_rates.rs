//! The layers of independent units that resemble some rows.

use super::Rows;
use crate::units::{ColumnSums, Layer, Units};

impl Layer {
    /// Independent units with the weighted frequencies, or moments, of the observed cells of one part of the rows.
    pub fn base_rates(rows: &Rows, index: usize) -> Layer {
        let part = &rows.parts[index];
        let mut layer = Layer::neutral(part.units, part.columns);
        let total: f64 = (0..rows.len()).map(|row| f64::from(rows.weight(row))).sum();
        let scale = if rows.weights.is_some() { effective_rows(rows) / total } else { 1.0 };
        let observed = vec![if part.lists_observed() { 0.0 } else { scale * total }; part.columns];
        let mut sums = ColumnSums { observed, values: vec![0.0; layer.size()], squares: vec![0.0; part.columns] };
        for row in 0..rows.len() {
            let weight = scale * f64::from(rows.weight(row));
            part.for_each_entry(row, |column, x| match part.units {
                _ if x.is_nan() => sums.observed[column] -= weight,
                Units::Categorical(_) => sums.values[x as usize * part.columns + column] += weight,
                _ => {
                    sums.observed[column] += if part.lists_observed() { weight } else { 0.0 };
                    sums.values[column] += weight * f64::from(x);
                    sums.squares[column] += weight * f64::from(x * x);
                }
            });
        }
        part.units.unit().fit(&mut layer, &sums);
        layer
    }
}

/// How many independent rows the weighted ones are worth: (Σ w)² / Σ w².
pub fn effective_rows(rows: &Rows) -> f64 {
    let weights = || (0..rows.len()).map(|row| f64::from(rows.weight(row)));
    weights().sum::<f64>().powi(2) / weights().map(|w| w * w).sum::<f64>()
}
