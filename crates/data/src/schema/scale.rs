//! Standardising one column of real values.

use serde::{Deserialize, Serialize};

use crate::number::{self, Survey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scale {
    pub mean: f64,
    pub sd: f64,
    /// The spacing of the values, or 0 if they are continuous.
    pub step: f64,
    pub whole: bool,
    /// The lowest and highest values in training.
    pub range: Option<[f64; 2]>,
}

impl Scale {
    pub const IDENTITY: Scale = Scale { mean: 0.0, sd: 1.0, step: 0.0, whole: false, range: None };

    /// Fits a column, in which NaN is a gap.
    pub fn fit(column: impl IntoIterator<Item = f64>) -> Scale {
        let values = Vec::from_iter(column);
        Scale::fit_surveyed(&values, &Survey::of(values.iter().copied()))
    }

    /// The same, given the column's survey.
    pub fn fit_surveyed(values: &[f64], &Survey { lowest, highest, whole, observed, .. }: &Survey) -> Scale {
        if observed == 0 {
            return Scale::IDENTITY;
        }
        let values = values.iter().filter(|value| !value.is_nan());
        let mean = (values.clone().sum::<f64>() / observed as f64).clamp(lowest, highest);
        let variance = values.clone().map(|value| (value - mean).powi(2)).sum::<f64>() / observed as f64;
        let step = match (whole, lowest == highest) {
            (true, _) => 1.0,
            (false, true) => 1e-3 * mean.abs(),
            (false, false) => spacing(values.copied().collect()),
        };
        // Rounding to a step is noise of variance step²/12, so no column is known more sharply than that.
        let sd = variance.max(step * step / 12.0).sqrt().max(1e-150);
        Scale { mean, sd, step, whole, range: Some([lowest, highest]) }
    }

    pub fn standardise(&self, value: f64) -> f32 {
        // The bound keeps the square finite in single precision.
        ((value - self.mean) / self.sd).clamp(-1e15, 1e15) as f32
    }

    /// The value of a cell, whole, non-negative or constant if the training column was.
    pub fn restore(&self, cell: f32) -> f64 {
        let value = self.mean + self.sd * f64::from(cell);
        let value = if self.whole { value.round() } else { value };
        match self.range {
            Some([lowest, highest]) if lowest == highest => value.clamp(lowest, highest),
            Some([lowest, _]) if lowest >= 0.0 && value <= 0.0 => 0.0,
            _ => value,
        }
    }

    /// A value to five digits of the column's spread, which is about all that a cell holds.
    pub fn text(&self, value: f64) -> String {
        let digits = (4.0 - self.sd.log10().floor()).clamp(0.0, 300.0) as usize;
        number::text(format!("{value:.digits$}").parse().unwrap_or(value))
    }
}

/// The least distance between values, if they repeat enough to show that they lie on a grid.
fn spacing(mut values: Vec<f64>) -> f64 {
    let count = values.len();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    if 2 * values.len() > count {
        return 0.0;
    }
    values.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
}
