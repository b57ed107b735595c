//! A column that one or two others fix in all rows, or nearly all, by a table.

use crate::numeric::choose;
use harmonium_core::Key;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The values of the keys. With one key, the second is 0.
pub type Keys = [f64; 2];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub keys: Vec<usize>,
    /// The keys, the value and the weight of the training rows that had them, in ascending order.
    pub entries: Vec<(Keys, f64, f64)>,
    /// The weight that each key gives to the column's own distribution, for values that it was never seen with.
    pub doubt: f64,
    /// The width of the values that count as one, which turns a probability into a density.
    pub width: f64,
}

pub fn keys_of(keys: &[usize], row: &[f64]) -> Keys {
    [row[keys[0]], keys.get(1).map_or(0.0, |&key| row[key])]
}

impl Lookup {
    /// The table of a column in some (row, weight) pairs.
    pub fn fit<'a>(
        keys: Vec<usize>,
        column: usize,
        width: f64,
        rows: impl Iterator<Item = (&'a [f64], f64)>,
    ) -> Lookup {
        let mut all = Vec::from_iter(rows.map(|(row, weight)| (keys_of(&keys, row), row[column], weight)));
        all.retain(|(keys, value, _)| !(keys[0] + keys[1] + value).is_nan());
        all.sort_by(|a, b| (a.0, a.1).partial_cmp(&(b.0, b.1)).expect("none is missing"));
        let runs = || all.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        let entries = Vec::from_iter(runs().map(|run| (run[0].0, run[0].1, run.iter().map(|entry| entry.2).sum())));
        // Each value after a key's first was a surprise when it came.
        let different = entries.iter().map(|entry| entry.0).dedup().count();
        let doubt = (0.5 + (entries.len() - different) as f64) / different.max(1) as f64;
        Lookup { keys, entries, doubt, width }
    }

    pub fn is_exact(&self) -> bool {
        self.entries.windows(2).all(|pair| pair[0].0 != pair[1].0)
    }

    /// The entries for a row's keys.
    #[inline]
    pub fn entries_for(&self, row: &[f64]) -> &[(Keys, f64, f64)] {
        let keys = keys_of(&self.keys, row);
        let rest = &self.entries[self.entries.partition_point(|entry| entry.0 < keys)..];
        &rest[..rest.iter().take_while(|entry| entry.0 == keys).count()]
    }

    pub fn matches(&self, a: f64, b: f64) -> bool {
        (a - b).abs() < 0.5 * self.width
    }

    /// The density of a value in a row, where the column's own distribution gives it the density `marginal`.
    pub fn density(&self, value: f64, row: &[f64], marginal: f64) -> f64 {
        let entries = self.entries_for(row);
        let own: f64 = entries.iter().filter(|entry| self.matches(entry.1, value)).map(|entry| entry.2).sum();
        (own / self.width + self.doubt * marginal) / (entries.iter().map(|entry| entry.2).sum::<f64>() + self.doubt)
    }

    /// Draws one of the values that a row's keys were seen with, if they were seen.
    pub fn draw(&self, row: &[f64], key: Key) -> Option<f64> {
        let entries = self.entries_for(row);
        entries.get(choose(entries.iter().map(|entry| entry.2), key.uniform())).map(|entry| entry.1)
    }
}
