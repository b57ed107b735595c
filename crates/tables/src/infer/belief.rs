//! The distribution of one missing value.

use crate::coding::Variable;
use crate::numeric::moments;
use crate::states::States;
use itertools::{Itertools, izip};

/// Draws of a category count as so many rows, beside one that is like the training rows.
const DRAWN_ROWS: f64 = 500.0;

enum Shape {
    /// The probability of each of the variable's own states.
    States(Vec<f64>),
    /// Values in ascending order, with their shares.
    Draws(Vec<(f64, f64)>),
}

pub struct Belief<'a> {
    variable: &'a Variable,
    shape: Shape,
}

impl<'a> Belief<'a> {
    pub(crate) fn of_states(variable: &'a Variable, sums: Vec<f64>) -> Belief<'a> {
        let total: f64 = sums.iter().sum();
        Belief { variable, shape: Shape::States(sums.iter().map(|sum| sum / total).collect()) }
    }

    pub(crate) fn of_draws(variable: &'a Variable, draws: impl Iterator<Item = (f64, f64)>) -> Belief<'a> {
        Belief { variable, shape: Shape::Draws(draws.sorted_unstable_by(|a, b| a.0.total_cmp(&b.0)).collect()) }
    }

    /// The probability of each category. It is empty for a number.
    pub fn probabilities(&self) -> Vec<f64> {
        let States::Pools(pools) = &self.variable.own else { return Vec::new() };
        let of_category = |category: usize| {
            let (state, within) = pools.locate(category);
            let chance =
                if let Shape::States(chances) = &self.shape { chances[state] } else { pools.share(state) / DRAWN_ROWS };
            within * chance
        };
        let mut all = Vec::from_iter((0..pools.categories()).map(of_category));
        if let Shape::Draws(draws) = &self.shape {
            draws
                .iter()
                .for_each(|&(value, share)| all.get_mut(value as usize).into_iter().for_each(|own| *own += share));
        }
        let total: f64 = all.iter().sum();
        all.iter().map(|own| own / total).collect()
    }

    /// The mean of a number, and its standard deviation.
    fn moments(&self) -> (f64, f64) {
        match (&self.shape, self.variable.own.bins()) {
            (Shape::States(chances), Some(bins)) => {
                let (mean, between) =
                    moments(chances.iter().enumerate().map(|(bin, &chance)| (bins.moments(bin).0, chance)));
                let within: f64 =
                    chances.iter().enumerate().map(|(bin, chance)| chance * bins.moments(bin).1.powi(2)).sum();
                (mean, between.hypot(within.sqrt()))
            }
            (Shape::Draws(draws), _) => moments(draws.iter().copied()),
            _ => (f64::NAN, f64::NAN),
        }
    }

    /// The best guess in the coding's own units, and its uncertainty.
    pub(crate) fn inward_guess(&self) -> (f64, f64) {
        let chances = self.probabilities();
        if let Some(best) =
            chances.iter().rev().position_max_by(|a, b| a.total_cmp(b)).map(|place| chances.len() - 1 - place)
        {
            return (best as f64, (1.0 - chances[best]).max(0.0));
        }
        let (mean, sd) = self.moments();
        let levels = self.variable.own.bins().filter(|bins| bins.is_discrete() && self.variable.relation.is_none());
        let nearest = levels
            .into_iter()
            .flat_map(|bins| bins.spikes())
            .min_by(|a, b| (a.0 - mean).abs().total_cmp(&(b.0 - mean).abs()));
        (nearest.map_or(self.variable.grid.snap(mean), |spike| spike.0), sd)
    }

    /// The likeliest category and the chance that it is wrong, or the value that a number can take nearest to its mean, and its
    /// standard deviation.
    pub fn guess(&self) -> (f64, f64) {
        let (value, uncertainty) = self.inward_guess();
        // What is left beside an exact relation is the weight of draws that break it.
        let uncertainty = if uncertainty < 0.02 * self.variable.grid.step { 0.0 } else { uncertainty };
        (self.variable.grid.outward(value), uncertainty * if self.variable.grid.is_hhmm { 100.0 / 60.0 } else { 1.0 })
    }

    /// The value that a number stays at or below with some probability.
    pub fn quantile(&self, share: f64) -> f64 {
        let value = match (&self.shape, self.variable.own.bins()) {
            (Shape::States(chances), Some(bins)) => bins.quantile(share, chances),
            (Shape::Draws(draws), _) => {
                let mut left = share;
                let passes = |draw: &&(f64, f64)| {
                    left -= draw.1;
                    left < 0.0
                };
                draws.iter().find(passes).or(draws.last()).map_or(f64::NAN, |draw| draw.0)
            }
            _ => f64::NAN,
        };
        self.variable.grid.outward(self.variable.grid.snap(value))
    }

    /// By how many nats a value is less likely than a typical one: ln E[p] − ln p(value), and at least 0.
    pub fn surprise(&self, written: f64) -> f64 {
        let own = &self.variable.own;
        let value = self.variable.grid.inward(written);
        let ratio = match (&self.shape, own) {
            (_, States::Pools(pools)) => {
                let chances = self.probabilities();
                izip!(&chances, &chances).map(|(a, b)| a * b).sum::<f64>()
                    / chances.get(value as usize).unwrap_or(&pools.unseen())
            }
            (Shape::States(chances), States::Bins(bins)) => {
                let (bin, density) = bins.locate(value);
                let typical =
                    chances.iter().enumerate().map(|(bin, chance)| chance * chance * bins.typical_density(bin));
                typical.sum::<f64>() / (chances[bin] * density)
            }
            (Shape::Draws(draws), _) => {
                // The draws are smoothed by Student's t with three degrees of freedom.
                let at = |share: f64| self.variable.grid.inward(self.quantile(share));
                let range = own.bins().map_or(0.0, |bins| bins.range()[1] - bins.range()[0]);
                let width =
                    (0.15 * (at(0.9) - at(0.1))).max(0.3 * self.variable.grid.step).max(1e-6 * range).max(1e-300);
                let kernel =
                    |x: f64, &(draw, share): &(f64, f64)| share / (1.0 + ((x - draw) / width).powi(2) / 3.0).powi(2);
                let density = |x: f64| draws.iter().map(|draw| kernel(x, draw)).sum::<f64>();
                [0.1, 0.3, 0.5, 0.7, 0.9].map(|share| 0.2 * density(at(share))).iter().sum::<f64>() / density(value)
            }
            _ => 1.0,
        };
        ratio.ln().clamp(0.0, 700.0)
    }
}
