//! The layers of independent units that resemble some rows.

use super::Rows;
use crate::units::Units;
use crate::units::layer::Layer;

impl Layer {
    /// Independent units with the weighted frequencies, or moments, of the observed cells of one part of the rows.
    ///
    /// Each frequency is smoothed by one imagined row of every kind, so nothing is impossible. Real columns arrive
    /// standardised, and are smoothed towards that.
    pub fn base_rates(rows: &Rows, index: usize) -> Layer {
        let part = &rows.parts[index];
        let mut layer = Layer::neutral(part.units, part.columns);
        let total: f64 = (0..rows.len()).map(|row| f64::from(rows.weight(row))).sum();
        let scale = if rows.weights.is_some() { effective_rows(rows) / total } else { 1.0 };
        let mut observed = vec![scale * total; part.columns];
        let (mut sums, mut squares) = (vec![0.0; layer.size()], vec![0.0; part.columns]);
        for row in 0..rows.len() {
            let weight = scale * f64::from(rows.weight(row));
            part.for_each_nonzero(row, |column, x| match part.units {
                _ if x.is_nan() => observed[column] -= weight,
                Units::Categorical(_) => sums[x as usize * part.columns + column] += weight,
                _ => {
                    sums[column] += weight * f64::from(x);
                    squares[column] += weight * f64::from(x * x);
                }
            });
        }
        let words: f64 = sums.iter().sum();
        for (column, &seen) in observed.iter().enumerate() {
            let mut set = |k: usize, unit: usize, value: f64| layer.parameters.row_mut(k)[unit] = value as f32;
            match part.units {
                Units::Counts => set(0, column, ((sums[column] + 1.0) / (words + part.columns as f64)).ln()),
                Units::Categorical(colours) => {
                    let units = (column..sums.len()).step_by(part.columns);
                    // Colour 0 is the zero cell, which the loop above did not visit.
                    sums[column] = (seen - units.clone().map(|unit| sums[unit]).sum::<f64>()).max(0.0);
                    let log_count = |unit: usize| (sums[unit] + 2.0 / f64::from(colours)).ln();
                    let centre = units.clone().map(log_count).sum::<f64>() / f64::from(colours);
                    units.for_each(|unit| set(0, unit, log_count(unit) - centre));
                }
                Units::Binary | Units::Spin => {
                    set(0, column, ((sums[column] + 1.0) / (seen - sums[column] + 1.0)).ln())
                }
                Units::Gaussian | Units::Relu | Units::Drelu => {
                    let mean = sums[column] / (seen + 1.0);
                    let variance = (squares[column] + 1.0) / (seen + 1.0) - mean * mean;
                    set(0, column, mean / variance);
                    set(1, column, 1.0 / variance);
                }
            }
        }
        layer
    }
}

/// How many independent rows the weighted ones are worth: (Σ w)² / Σ w².
pub fn effective_rows(rows: &Rows) -> f64 {
    let weights = || (0..rows.len()).map(|row| f64::from(rows.weight(row)));
    weights().sum::<f64>().powi(2) / weights().map(|w| w * w).sum::<f64>()
}
