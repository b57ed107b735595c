//! The states of a column of categories. Where there are many, rare ones that go with like rows share a state.

use crate::numeric::choose;
use harmonium_core::Key;
use harmonium_core::base::KMeans;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

/// Up to so many categories all have states of their own.
const FEW: usize = 32;

/// Of more, at most so many have, and those need this share of the rows and so many rows.
const MOST_ALONE: usize = 96;
const ALONE_SHARE: f64 = 0.0025;
const ALONE_ROWS: f64 = 10.0;

/// The others make at most so many pools, with this share of the rows for each.
const MOST_POOLS: usize = 32;
const POOL_SHARE: f64 = 0.01;

/// A category's profile is drawn towards the average as if by so many more rows.
const PRIOR_ROWS: f64 = 3.0;

/// The pools as a file has them: each category's state, and the weight of its training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    states: Vec<usize>,
    rows: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Pools {
    stored: Stored,
    /// Each state's categories, and their weight.
    members: Vec<(Vec<usize>, f64)>,
    rows: f64,
}

impl From<Pools> for Stored {
    fn from(pools: Pools) -> Stored {
        pools.stored
    }
}

impl TryFrom<Stored> for Pools {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Pools, Self::Error> {
        let Stored { states, rows } = &stored;
        let is_sound = !rows.is_empty()
            && states.len() == rows.len()
            && rows.iter().all(|&rows| rows > 0.0)
            && states.iter().sorted().dedup().enumerate().all(|(place, &state)| place == state);
        if is_sound { Ok(Pools::new(stored)) } else { Err("its categories do not match their states") }
    }
}

impl Pools {
    fn new(stored: Stored) -> Pools {
        let mut members = vec![(Vec::new(), 0.0); stored.states.iter().max().map_or(0, |last| last + 1)];
        for (category, (&state, rows)) in stored.states.iter().zip(&stored.rows).enumerate() {
            members[state].0.push(category);
            members[state].1 += rows;
        }
        Pools { rows: stored.rows.iter().sum(), stored, members }
    }

    /// A state for each category.
    pub fn separate(rows: Vec<f64>) -> Pools {
        Pools::new(Stored { states: (0..rows.len()).collect(), rows })
    }

    /// The states of categories with these weights. `profiles` gives, for each, the sum of some standardised features of its rows.
    pub fn fit(rows: Vec<f64>, profiles: impl FnOnce() -> Vec<Vec<f64>>) -> Pools {
        if rows.len() <= FEW {
            return Pools::separate(rows);
        }
        let total: f64 = rows.iter().sum();
        let order = Vec::from_iter((0..rows.len()).sorted_by(|&a, &b| rows[b].total_cmp(&rows[a])));
        let is_common = |&&category: &&usize| rows[category] >= ALONE_ROWS.max(ALONE_SHARE * total);
        let (alone, rare) = order.split_at(order.iter().take(MOST_ALONE).take_while(is_common).count());
        let share = rare.iter().map(|&category| rows[category]).sum::<f64>() / total;
        let count = ((share / POOL_SHARE) as usize).clamp(1, MOST_POOLS).min(rare.len());
        let sums = profiles();
        let point = |&category: &usize| sums[category].iter().map(|sum| sum / (rows[category] + PRIOR_ROWS)).collect();
        let weights = Vec::from_iter(rare.iter().map(|&category| rows[category]));
        let points = Vec::from_iter(rare.iter().map(point));
        let pools = KMeans::fit(&points, &weights, count).clusters(&points);
        let used = Vec::from_iter(pools.iter().copied().sorted().dedup());
        let mut states = vec![0; rows.len()];
        alone.iter().enumerate().for_each(|(state, &category)| states[category] = state);
        izip!(rare, pools)
            .for_each(|(&own, pool)| states[own] = alone.len() + used.partition_point(|&other| other < pool));
        Pools::new(Stored { states, rows })
    }

    /// The same categories in a single state.
    pub fn pooled(&self) -> Pools {
        Pools::new(Stored { states: vec![0; self.categories()], rows: self.stored.rows.clone() })
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn categories(&self) -> usize {
        self.stored.rows.len()
    }

    pub fn members(&self, state: usize) -> &[usize] {
        &self.members[state].0
    }

    pub fn share(&self, state: usize) -> f64 {
        self.members[state].1 / self.rows
    }

    /// The probability of a category that training did not see, which counts as half a row.
    pub fn unseen(&self) -> f64 {
        0.5 / (self.rows + 0.5)
    }

    /// A category's state, and its probability there.
    pub fn locate(&self, category: usize) -> (usize, f64) {
        let state = self.stored.states[category];
        (state, (1.0 - self.unseen()) * self.stored.rows[category] / self.members[state].1)
    }

    pub fn draw(&self, state: usize, key: Key) -> usize {
        let members = self.members(state);
        members[choose(members.iter().map(|&category| self.stored.rows[category]), key.uniform())]
    }
}
