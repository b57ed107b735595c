//! Where along a path its models are placed.

use serde::{Deserialize, Serialize};

/// Two or more ascending positions, from 0 to 1. Between them it is a straight line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spacing(pub Vec<f64>);

impl Spacing {
    pub fn even(gaps: usize) -> Spacing {
        Spacing((0..=gaps).map(|k| k as f64 / gaps as f64).collect())
    }

    pub fn gaps(&self) -> usize {
        self.0.len() - 1
    }

    /// The position when a share of the gaps has been crossed.
    pub fn at(&self, share: f64) -> f64 {
        let place = share * self.gaps() as f64;
        let gap = (place as usize).min(self.gaps() - 1);
        (self.0[gap] + (place - gap as f64) * (self.0[gap + 1] - self.0[gap])).min(1.0)
    }

    /// The gap that a position lies in, and how far across it.
    pub fn locate(&self, position: f64) -> (usize, f64) {
        let gap = self.0.partition_point(|&other| other <= position).clamp(1, self.gaps()) - 1;
        (gap, ((position - self.0[gap]) / (self.0[gap + 1] - self.0[gap]).max(1e-300)).clamp(0.0, 1.0))
    }

    /// The number of the position nearest to another.
    pub fn nearest(&self, position: f64) -> usize {
        let (gap, across) = self.locate(position);
        gap + across.round() as usize
    }

    /// So many gaps, all equally hard to cross, given the difficulty of each of some equal shares of the present ones.
    pub fn evened(&self, difficulties: &[f64], gaps: usize) -> Spacing {
        // Measurements are noisy, so no stretch is left quite bare.
        let floor = 0.1 * difficulties.iter().sum::<f64>() / difficulties.len() as f64 + 1e-9;
        let mut totals = vec![0.0];
        difficulties.iter().for_each(|each| totals.push(totals[totals.len() - 1] + each + floor));
        let (whole, totals) = (totals[totals.len() - 1], Spacing(totals));
        let position = |k: usize| {
            let (share, across) = totals.locate(whole * k as f64 / gaps as f64);
            self.at((share as f64 + across) / difficulties.len() as f64)
        };
        Spacing((0..gaps).map(position).chain([1.0]).collect())
    }
}
