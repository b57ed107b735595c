//! Where along a path its models are placed.

use serde::{Deserialize, Serialize};

/// Two or more ascending positions, from 0 to 1. Between them it is a straight line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spacing(pub Vec<f64>);

impl Spacing {
    pub fn even(intervals: usize) -> Spacing {
        Spacing((0..=intervals).map(|k| k as f64 / intervals as f64).collect())
    }

    pub fn intervals(&self) -> usize {
        self.0.len() - 1
    }

    /// The position when a share of the intervals has been crossed.
    pub fn at(&self, share: f64) -> f64 {
        let place = share * self.intervals() as f64;
        let interval = (place as usize).min(self.intervals() - 1);
        (self.0[interval] + (place - interval as f64) * (self.0[interval + 1] - self.0[interval])).min(1.0)
    }

    /// The interval that a position lies in, and how far across it.
    pub fn locate(&self, position: f64) -> (usize, f64) {
        let interval = self.0.partition_point(|&other| other <= position).clamp(1, self.intervals()) - 1;
        (
            interval,
            ((position - self.0[interval]) / (self.0[interval + 1] - self.0[interval]).max(1e-300)).clamp(0.0, 1.0),
        )
    }

    /// The number of the position nearest to another.
    pub fn nearest(&self, position: f64) -> usize {
        let (interval, across) = self.locate(position);
        interval + across.round() as usize
    }

    /// So many intervals, all equally hard to cross, given the difficulty of each of some equal shares of the present ones.
    pub fn evened(&self, difficulties: &[f64], intervals: usize) -> Spacing {
        // Measurements are noisy, so no stretch is left quite bare.
        let floor = 0.1 * difficulties.iter().sum::<f64>() / difficulties.len() as f64 + 1e-9;
        let mut totals = vec![0.0];
        difficulties.iter().for_each(|each| totals.push(totals[totals.len() - 1] + each + floor));
        let whole = totals[totals.len() - 1];
        let totals = Spacing(totals);
        let position = |k: usize| {
            let (share, across) = totals.locate(whole * k as f64 / intervals as f64);
            self.at((share as f64 + across) / difficulties.len() as f64)
        };
        Spacing((0..intervals).map(position).chain([1.0]).collect())
    }
}
