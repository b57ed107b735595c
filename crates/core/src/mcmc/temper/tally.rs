//! What chains have seen of the intervals between rungs.
//!
//! Let Δ be a state's log weight on an interval's upper rung, less that on its lower one. Δ has a higher mean among the upper
//! rung's states than among the lower's. For a narrow interval the difference is the variance of Δ, which says how hard the
//! interval is to cross, and the middle is the difference in ln Z. Unlike a swap rate, neither saturates at a wide interval.

use serde::{Deserialize, Serialize};

/// Sums are whole numbers of this, so that they do not depend on their order.
const STEP: f64 = 1.0 / 65536.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mean {
    sum: i64,
    count: i64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.merge(&Mean { sum: (value / STEP).round() as i64, count: 1 });
    }

    fn merge(&mut self, other: &Mean) {
        self.sum = self.sum.wrapping_add(other.sum);
        self.count = self.count.wrapping_add(other.count);
    }

    /// As if `prior` had been seen so many times as well.
    fn with_prior(self, prior: f64, times: f64) -> f64 {
        (self.sum as f64 * STEP + times * prior) / (self.count as f64 + times).max(1e-9)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// For each length of document and each interval, Δ among the states below it and among those above.
    deltas: Vec<Vec<[Mean; 2]>>,
    /// The chance of crossing each interval.
    crossings: Vec<Mean>,
    pub round_trips: u64,
}

/// The chance that a Metropolis move with this log ratio is taken.
pub fn acceptance(log_ratio: f64) -> f64 {
    if log_ratio.is_nan() { 0.0 } else { log_ratio.min(0.0).exp() }
}

impl Tally {
    pub fn new(lengths: usize, intervals: usize) -> Tally {
        let deltas = vec![vec![Default::default(); intervals]; lengths];
        Tally { deltas, crossings: vec![Mean::default(); intervals], round_trips: 0 }
    }

    pub fn has_shape(&self, lengths: usize, intervals: usize) -> bool {
        (self.deltas.len(), self.crossings.len()) == (lengths, intervals)
            && self.deltas.iter().all(|own| own.len() == intervals)
    }

    pub fn is_empty(&self) -> bool {
        self.crossings.iter().all(|mean| mean.count == 0)
    }

    /// How often the lowest interval was tried.
    pub fn tries(&self) -> i64 {
        self.crossings[0].count
    }

    /// Enters the Δ of one state, and the log ratio of its move across the interval.
    pub fn one_side(&mut self, length: usize, interval: usize, above: bool, delta: f64, log_ratio: f64) {
        self.deltas[length][interval][usize::from(above)].add(delta);
        self.crossings[interval].add(acceptance(log_ratio));
    }

    /// Enters the Δ of a state on each side, and returns the log ratio of their swap.
    pub fn both_sides(&mut self, length: usize, interval: usize, below: f64, above: f64) -> f64 {
        self.deltas[length][interval][0].add(below);
        self.one_side(length, interval, true, above, below - above);
        below - above
    }

    pub fn merge(&mut self, other: &Tally) {
        let theirs = other.deltas.iter().flatten().flatten().chain(&other.crossings);
        let own = self.deltas.iter_mut().flatten().flatten().chain(&mut self.crossings);
        own.zip(theirs).for_each(|(own, theirs)| own.merge(theirs));
        self.round_trips += other.round_trips;
    }

    pub fn swap_rates(&self) -> Vec<f64> {
        self.crossings.iter().map(|mean| mean.with_prior(0.0, 0.0)).collect()
    }

    /// Each interval's variance of Δ, which chance can make negative, and for each length each interval's difference in ln Z.
    /// Where chains have seldom been, the `earlier` differences and a variance of 1 stand in.
    pub fn estimates(&self, earlier: &[Vec<f64>]) -> (Vec<f64>, Vec<Vec<f64>>) {
        let mut variances = vec![(0.0, 0.0); self.crossings.len()];
        let mut differences = vec![Vec::new(); self.deltas.len()];
        for (length, intervals) in self.deltas.iter().enumerate() {
            for (interval, &[below, above]) in intervals.iter().enumerate() {
                let (prior, times) = earlier.get(length).map_or((0.0, 0.0), |earlier| (earlier[interval], 2.0));
                let low = below.with_prior(prior - 0.5, times);
                let high = above.with_prior(prior + 0.5, times);
                let weight = below.count.min(above.count) as f64 + 1e-3;
                variances[interval] = (variances[interval].0 + weight * (high - low), variances[interval].1 + weight);
                differences[length].push((low + high) / 2.0);
            }
        }
        (variances.into_iter().map(|(sum, weight)| sum / weight).collect(), differences)
    }
}
