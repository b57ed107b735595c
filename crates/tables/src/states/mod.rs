//! The states of one column, and the distribution of its values within each.

mod basis;
mod binning;
mod bins;
mod grid;
mod pools;

pub use basis::basis;
pub use binning::Binning;
pub use bins::Bins;
pub use grid::Grid;
pub use pools::Pools;

use harmonium_core::Key;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum States {
    Bins(Bins),
    Pools(Pools),
    /// A Gaussian unit, whose cell is the standardised value. It serves the questions that are put to a model without a coding.
    #[serde(skip)]
    Normal {
        mean: f64,
        sd: f64,
    },
}

/// The distribution of one site, given the hidden units.
#[derive(Clone, Copy)]
pub enum Chances<'a> {
    /// There is only one state.
    Certain,
    /// The probability of the second of two.
    Bit(f64),
    /// The probability of state k is at k times the stride.
    Strided(&'a [f32], usize),
    /// The mean and the variance of a Gaussian unit.
    Normal(f64, f64),
}

impl Chances<'_> {
    #[inline]
    pub fn of(self, state: usize) -> f64 {
        match self {
            Chances::Bit(on) => (if state == 0 { 1.0 - on } else { on }).max(1e-9),
            Chances::Strided(all, stride) => f64::from(all[state * stride]).max(1e-30),
            Chances::Certain | Chances::Normal(..) => 1.0,
        }
    }

    /// Draws one of the first `count` states, which hold all but a negligible share.
    #[inline]
    pub fn draw(self, count: usize, key: Key) -> usize {
        let mut left = key.uniform();
        let passes = |&state: &usize| {
            left -= self.of(state);
            left < 0.0
        };
        let likeliest = || (0..count).max_by(|&a, &b| self.of(a).total_cmp(&self.of(b))).unwrap_or(0);
        (0..count).find(passes).unwrap_or_else(likeliest)
    }
}

impl States {
    pub fn count(&self) -> usize {
        match self {
            States::Bins(bins) => bins.count(),
            States::Pools(pools) => pools.count(),
            States::Normal { .. } => 0,
        }
    }

    pub fn bins(&self) -> Option<&Bins> {
        if let States::Bins(bins) = self { Some(bins) } else { None }
    }

    /// A value's cell in the machine, and its density given that cell. A category that was never seen has a missing cell.
    pub fn locate(&self, value: f64) -> (f32, f64) {
        let (state, density) = match self {
            States::Bins(bins) => bins.locate(value),
            States::Pools(pools) if value >= pools.categories() as f64 => return (f32::NAN, pools.unseen()),
            States::Pools(pools) => pools.locate(value.round() as usize),
            States::Normal { mean, sd } => return (((value - mean) / sd) as f32, sd.recip()),
        };
        (state as f32, density)
    }

    /// The density of a value, where the states have these chances.
    pub fn density(&self, value: f64, chances: Chances) -> f64 {
        let (cell, density) = self.locate(value);
        match chances {
            Chances::Normal(mean, variance) => {
                let exponent = -0.5 * (f64::from(cell) - mean).powi(2) / variance;
                density * exponent.exp().max(1e-100) / (std::f64::consts::TAU * variance).sqrt()
            }
            _ if cell.is_nan() => density,
            _ => density * chances.of(cell as usize),
        }
    }

    /// The density of a value among the training rows.
    pub fn marginal(&self, value: f64) -> f64 {
        let (cell, density) = self.locate(value);
        density * if cell.is_nan() { 1.0 } else { self.share(cell as usize) }
    }

    /// A state's share of the training rows.
    pub fn share(&self, state: usize) -> f64 {
        match self {
            States::Bins(bins) => bins.share(state),
            States::Pools(pools) => pools.share(state),
            States::Normal { .. } => 1.0,
        }
    }

    /// Draws a value that has this cell. A number is not yet on its grid.
    pub fn draw_within(&self, cell: f32, key: Key) -> f64 {
        let state = (cell as usize).min(self.count().saturating_sub(1));
        match self {
            States::Bins(bins) => bins.draw(state, key),
            States::Pools(pools) => pools.draw(state, key) as f64,
            States::Normal { mean, sd } => mean + sd * f64::from(cell),
        }
    }

    pub fn draw(&self, chances: Chances, key: Key) -> f64 {
        let cell = match chances {
            Chances::Normal(mean, variance) => (mean + variance.sqrt() * key.with(0).normal()) as f32,
            _ => chances.draw(self.count(), key.with(0)) as f32,
        };
        self.draw_within(cell, key.with(1))
    }

    /// Draws a value like the training rows'.
    pub fn draw_marginal(&self, key: Key) -> f64 {
        let state = crate::numeric::choose((0..self.count()).map(|state| self.share(state)), key.with(0).uniform());
        self.draw_within(state as f32, key.with(1))
    }
}
