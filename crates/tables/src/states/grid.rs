//! The values that a column of numbers can take, as its decimals show them.

use crate::frame::Kind;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const MOST_DECIMALS: i32 = 9;

/// The share of a column's values that may have more decimals than the column.
const STRAYS: f64 = 0.005;

/// Times written as 1435 are taken for such if they show so many different minutes, all below 60, in so many different values.
const CLOCK_MINUTES: usize = 12;
const CLOCK_VALUES: usize = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// The values are `origin` plus multiples of `step`, or continuous if that is 0.
    pub origin: f64,
    pub step: f64,
    pub decimals: i32,
    /// The length of a day, if the values are times of day.
    pub period: Option<f64>,
    /// Whether the user writes 14:35 as 1435. The values are then minutes since midnight.
    pub is_hhmm: bool,
    /// Whether the values are dates, for which it is usual to lie beyond those of training.
    pub is_date: bool,
}

fn greatest_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}

fn are_hhmm(sorted: &[f64]) -> bool {
    let is_time = |value: &f64| value.fract() == 0.0 && (0.0..=2400.0).contains(value) && value % 100.0 < 60.0;
    let late = || sorted.iter().filter(|&&value| value >= 100.0).map(|&value| value as u32).dedup();
    sorted.iter().all(is_time)
        && late().count() >= CLOCK_VALUES
        && late().map(|value| value % 100).unique().count() >= CLOCK_MINUTES
}

impl Grid {
    /// The grid of some ascending values, as the user wrote them.
    pub fn fit(sorted: &[f64], kind: Kind) -> Grid {
        let is_hhmm = kind == Kind::Number && are_hhmm(sorted);
        let period = is_hhmm.then_some(1440.0).or((kind == Kind::Clock).then_some(86_400.0));
        let continuous = Grid { period, is_hhmm, is_date: kind == Kind::Date, ..Grid::default() };
        let values = Vec::from_iter(sorted.iter().map(|&value| continuous.inward(value)));
        for decimals in 0..=MOST_DECIMALS {
            let factor = 10f64.powi(decimals);
            let whole = |value: &f64| {
                let scaled = value * factor;
                let is_whole = (scaled - scaled.round()).abs() <= 1e-15 * scaled.abs() && scaled.abs() < 1e13;
                is_whole.then(|| scaled.round() as i64)
            };
            let fitting = Vec::from_iter(values.iter().filter_map(whole));
            // The strays are counted among the different values, since one common value may be all that fits.
            let [fit, all] = [fitting.iter().dedup().count(), values.iter().dedup().count()];
            if fit > 0 && (all - fit.min(all)) as f64 <= STRAYS * all as f64 {
                let divisor =
                    fitting.iter().fold(0, |so_far, value| greatest_divisor(so_far, value.abs_diff(fitting[0])));
                let step = if kind == Kind::Count { 1 } else { divisor.max(1) };
                return Grid { origin: fitting[0] as f64 / factor, step: step as f64 / factor, decimals, ..continuous };
            }
        }
        continuous
    }

    pub fn is_sound(&self) -> bool {
        (self.origin + self.step).is_finite()
            && self.step >= 0.0
            && (0..=MOST_DECIMALS).contains(&self.decimals)
            && self.period.is_none_or(|period| period > 0.0)
    }

    /// The value for what the user wrote.
    pub fn inward(&self, written: f64) -> f64 {
        if self.is_hhmm { written - 40.0 * (written / 100.0).floor() } else { written }
    }

    /// What the user would write for a value.
    pub fn outward(&self, value: f64) -> f64 {
        if self.is_hhmm { value + 40.0 * (value / 60.0).floor() } else { value }
    }

    /// The nearest value on the grid, but for the rounding of floats.
    #[inline]
    pub fn near(&self, value: f64) -> f64 {
        if self.step > 0.0 { self.origin + self.step * ((value - self.origin) / self.step).round() } else { value }
    }

    /// The nearest value that the column can take, as the very float that its decimals are read as.
    pub fn snap(&self, value: f64) -> f64 {
        let factor = 10f64.powi(self.decimals);
        if self.step > 0.0 { (self.near(value) * factor).round() / factor + 0.0 } else { value }
    }
}
