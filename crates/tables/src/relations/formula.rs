//! A number as a sum, or a product of powers, of other numbers, and a residual.

use crate::numeric::wrapped;
use crate::states::{Bins, Grid};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub column: usize,
    pub coefficient: f64,
    /// In a product, the value that stands in for any below it, so that it has a logarithm.
    pub floor: f64,
}

/// The prediction is g = offset + Σ coefficient × value or, for a product, the same in logarithms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub terms: Vec<Term>,
    pub is_product: bool,
    pub intercept: f64,
    /// A column of categories, each of which adds an offset of its own.
    pub key: Option<usize>,
    pub offsets: Vec<f64>,
    /// Whether the residual is the value over g, and not the value less g.
    pub is_ratio: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    pub prediction: Prediction,
    pub residuals: Bins,
}

impl std::ops::Deref for Formula {
    type Target = Prediction;

    fn deref(&self) -> &Prediction {
        &self.prediction
    }
}

impl Formula {
    pub fn is_exact(&self) -> bool {
        self.residuals.count() == 1
    }
}

impl Prediction {
    /// g, or its logarithm, without the term of one column. It is NaN if a value that it needs is missing.
    #[inline]
    fn sum(&self, row: &[f64], skipped: Option<usize>) -> f64 {
        let offset = match self.key.map(|key| row[key]) {
            Some(category) if category.is_nan() => f64::NAN,
            category => category.and_then(|own| self.offsets.get(own as usize)).copied().unwrap_or(0.0),
        };
        let terms = self.terms.iter().filter(|term| Some(term.column) != skipped);
        terms.fold(self.intercept + offset, |sum, term| sum + term.coefficient * self.scaled(term, row[term.column]))
    }

    #[inline]
    fn scaled(&self, term: &Term, value: f64) -> f64 {
        if self.is_product { libm::log(if value < term.floor { term.floor } else { value }) } else { value }
    }

    #[inline]
    fn unscaled(&self, sum: f64) -> f64 {
        if self.is_product { libm::exp(sum.clamp(-200.0, 200.0)) } else { sum }
    }

    pub fn of(&self, row: &[f64]) -> f64 {
        self.unscaled(self.sum(row, None))
    }

    /// A value's residual, and the derivative of that by the value. A difference is from the nearest value on the column's grid.
    #[inline]
    pub fn residual(&self, value: f64, row: &[f64], grid: &Grid) -> (f64, f64) {
        let predicted = self.of(row);
        match self.is_ratio {
            true => (value / predicted, predicted.recip()),
            false => (wrapped(value - grid.near(predicted), grid.period), 1.0),
        }
    }

    /// The value that has this residual.
    pub fn value(&self, residual: f64, row: &[f64], grid: &Grid) -> f64 {
        let value = if self.is_ratio { self.of(row) * residual } else { grid.near(self.of(row)) + residual };
        grid.snap(grid.period.map_or(value, |period| grid.near(value).rem_euclid(period)))
    }

    /// The relation between a value's residual and one term's column, with the other columns as they are in a row.
    pub fn line(&self, value: f64, row: &[f64], column: usize, period: Option<f64>) -> Option<Line<'_>> {
        let term = self.terms.iter().find(|term| term.column == column)?;
        Some(Line { prediction: self, term, value, rest: self.sum(row, Some(column)), period })
    }
}

/// A residual as a function of one term's column.
pub struct Line<'a> {
    prediction: &'a Prediction,
    term: &'a Term,
    value: f64,
    rest: f64,
    period: Option<f64>,
}

impl Line<'_> {
    pub fn residual_at(&self, parent: f64) -> f64 {
        let Line { prediction, term, value, rest, period } = *self;
        let predicted = prediction.unscaled(rest + term.coefficient * prediction.scaled(term, parent));
        if prediction.is_ratio { value / predicted } else { wrapped(value - predicted, period) }
    }

    /// The column's value that leaves this residual, or NaN if none does. Of the solutions for a time of day it is the one nearest
    /// to `centre`.
    pub fn solve(&self, residual: f64, centre: f64) -> f64 {
        let Line { prediction, term, value, rest, period } = *self;
        let predicted = if prediction.is_ratio { value / residual } else { value - residual };
        let sum = if prediction.is_product { libm::log(predicted) } else { predicted };
        let solution = prediction.unscaled((sum - rest) / term.coefficient);
        centre + wrapped(solution - centre, period.map(|period| period / term.coefficient.abs()))
    }
}
