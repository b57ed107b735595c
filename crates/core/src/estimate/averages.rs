//! Means over rows, which have weights and lengths.

use crate::base::{jackknife_error, leave_one_out, mean_and_error};
use crate::rows::Rows;
use crate::units::Units;

/// The rows' lengths. Rows of one length share a Z.
pub struct Lengths {
    pub distinct: Vec<f32>,
    /// Each row's place in `distinct`.
    pub index: Vec<usize>,
}

impl Lengths {
    /// Without `counts`, one Z serves them all.
    pub fn of(rows: &Rows, counts: bool) -> Lengths {
        let all: Vec<f32> = (0..rows.len()).map(|row| if counts { rows.length(row) } else { 1.0 }).collect();
        let mut distinct = all.clone();
        distinct.sort_by(f32::total_cmp);
        distinct.dedup();
        Lengths { index: all.iter().map(|length| distinct.partition_point(|other| other < length)).collect(), distinct }
    }

    /// One value for each length, as one for each row.
    pub fn spread(&self, values: &[f64]) -> Vec<f64> {
        self.index.iter().map(|&index| values[index]).collect()
    }
}

/// A weighted mean over rows of a score times a factor: the log-likelihood per row, or per word.
pub struct Average {
    pub weights: Vec<f32>,
    pub factors: Vec<f64>,
}

impl Average {
    pub fn per_row(rows: &Rows) -> Average {
        Average { weights: (0..rows.len()).map(|row| rows.weight(row)).collect(), factors: vec![1.0; rows.len()] }
    }

    /// `None` unless the rows are documents alone, of which some have words.
    pub fn per_word(rows: &Rows) -> Option<Average> {
        let lengths = Vec::from_iter((0..rows.len()).map(|row| rows.length(row)));
        let is_text = rows.parts.len() == 1 && rows.parts[0].units == Units::Counts;
        (is_text && lengths.iter().any(|&length| length > 0.0)).then(|| Average {
            weights: lengths.iter().enumerate().map(|(row, length)| rows.weight(row) * length.min(1.0)).collect(),
            factors: lengths.iter().map(|length| 1.0 / f64::from(length.max(1.0))).collect(),
        })
    }

    pub fn of(&self, scores: &[f64]) -> f64 {
        let scaled: Vec<f64> = scores.iter().zip(&self.factors).map(|(score, factor)| score * factor).collect();
        mean_and_error(&scaled, Some(&self.weights)).0
    }

    /// The error that independent errors in the rows give the average.
    pub fn error(&self, errors: &[f64]) -> f64 {
        let squares =
            itertools::izip!(errors, &self.factors, &self.weights).map(|(e, f, &w)| (e * f * f64::from(w)).powi(2));
        squares.sum::<f64>().sqrt() / self.weights.iter().map(|&w| f64::from(w)).sum::<f64>()
    }

    /// The jackknife's error, where row `r`'s score is ln mean exp of `draws[index(r)]`.
    pub fn error_of_draws(&self, draws: &[Vec<f64>], index: impl Fn(usize) -> usize) -> f64 {
        let total: f64 = self.weights.iter().map(|&w| f64::from(w)).sum();
        let mut shares = vec![0.0; draws.len()];
        (0..self.weights.len())
            .for_each(|row| shares[index(row)] += f64::from(self.weights[row]) * self.factors[row] / total);
        let mut left_out = vec![0.0; draws[0].len()];
        for (draws, share) in draws.iter().zip(shares) {
            left_out.iter_mut().zip(leave_one_out(draws)).for_each(|(sum, value)| *sum += share * value);
        }
        jackknife_error(&left_out)
    }
}

/// What takes figures from the machine's units to the user's.
#[derive(Default)]
pub struct Offsets {
    /// Added to each row's log-likelihood. If it is empty, nothing is.
    pub rows: Vec<f64>,
    /// Added to ln Z.
    pub log_z: f64,
}

impl Offsets {
    /// The rows' figures in the user's units.
    pub(crate) fn added_to(&self, figures: impl Iterator<Item = f64>) -> Vec<f64> {
        figures.zip(self.rows.iter().chain(std::iter::repeat(&0.0))).map(|(value, offset)| value + offset).collect()
    }
}
