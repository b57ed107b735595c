//! Standardising one column of real values.

use crate::calendar::Calendar;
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
    #[serde(default, skip_serializing_if = "Sort::is_number")]
    pub sort: Sort,
    /// How the values are written, if they are dates or times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Calendar>,
}

/// What a column's numbers are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sort {
    #[default]
    Number,
    Count,
    Ordinal,
    /// Times that are written as plain numbers.
    Time,
}

impl Sort {
    fn is_number(&self) -> bool {
        *self == Sort::Number
    }
}

impl Scale {
    pub const IDENTITY: Scale =
        Scale { mean: 0.0, sd: 1.0, step: 0.0, whole: false, range: None, sort: Sort::Number, calendar: None };

    pub fn is_time(&self) -> bool {
        self.calendar.is_some() || self.sort == Sort::Time
    }

    /// Fits a column, in which NaN is a missing value.
    pub fn fit(column: impl IntoIterator<Item = f64>) -> Scale {
        let values = Vec::from_iter(column);
        Scale::fit_surveyed(&values, &Survey::of_column(&values))
    }

    /// Like [`Scale::fit`], given the column's survey.
    pub fn fit_surveyed(values: &[f64], &Survey { lowest, highest, whole, observed, .. }: &Survey) -> Scale {
        if observed == 0 {
            return Scale::IDENTITY;
        }
        let mean = (sum(values, |value| value) / observed as f64).clamp(lowest, highest);
        let variance = sum(values, |value| (value - mean) * (value - mean)) / observed as f64;
        let step = match (whole, lowest == highest) {
            (true, _) => 1.0,
            (false, true) => 1e-3 * mean.abs(),
            (false, false) => spacing(values, observed),
        };
        // Rounding to a step is noise of variance step²/12, so no column is known more sharply than that.
        let sd = variance.max(step * step / 12.0).sqrt().max(1e-150);
        Scale { mean, sd, step, whole, range: Some([lowest, highest]), ..Scale::IDENTITY }
    }

    #[inline]
    pub fn standardise(&self, value: f64) -> f32 {
        // The bound keeps the square finite in single precision.
        (((value - self.mean) / self.sd) as f32).clamp(-1e15, 1e15)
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

/// The sum of a term for each value that is not missing.
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    number::reduce(values, 0.0, |value| if value.is_nan() { 0.0 } else { term(value) }, |sum, term| sum + term)
}

/// The least distance between values, if the `count` that are not missing repeat enough to show that they lie on a grid.
fn spacing(values: &[f64], count: usize) -> f64 {
    // Values with different hashes are different, which settles most columns without sorting them.
    let bits = (8 * count).ilog2();
    let mut is_taken = vec![0u8; 1 << bits];
    for value in values {
        is_taken[((value + 0.0).to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize] |=
            u8::from(!value.is_nan());
    }
    if 2 * is_taken.into_iter().map(u32::from).sum::<u32>() as usize > count {
        return 0.0;
    }
    let mut values = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    if 2 * values.len() > count {
        return 0.0;
    }
    values.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
}
