//! Where the training rows had missing values. Each column has a small tree, which asks about the values of the row and about the
//! columns that were emptied before it.

use crate::frame::Frame;
use crate::trees::{Binned, Growth, Tree};
use harmonium_core::Key;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The most rows that are fitted to, and the cells that all trees may visit at each depth.
const MOST_ROWS: usize = 20_000;
const WORK: usize = 200_000_000;

/// A split must lower the squared error by so many times the variance, which chance does less than once in 100,000 tries.
const SIGNIFICANT: f64 = 20.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Missingness(Vec<(usize, Tree)>);

impl Missingness {
    pub fn fit(frame: &Frame) -> Missingness {
        let missing =
            Vec::from_iter((0..frame.width).map(|column| frame.column(column).filter(|value| value.is_nan()).count()));
        let order = Vec::from_iter(
            (0..frame.width).filter(|&column| missing[column] > 0).sorted_by_key(|&column| missing[column]),
        );
        if order.is_empty() {
            return Missingness::default();
        }
        let count = (WORK / order.len() / frame.width).clamp(1000, MOST_ROWS).min(frame.len());
        let sample = frame.select(&Key::new(0).named("missing").permutation(frame.len())[..count]);
        let binned = Binned::new(&sample, 32);
        let tree = |(place, &column): (usize, &usize)| {
            let features = Vec::from_iter((0..frame.width).filter(|other| !order[place..].contains(other)));
            let targets = Vec::from_iter(sample.column(column).map(|value| [f64::from(value.is_nan()), 1.0]));
            let rate = missing[column] as f64 / frame.len() as f64;
            let growth =
                Growth { depth: 4, fewest_rows: 10, ridge: 0.0, least_gain: SIGNIFICANT * rate * (1.0 - rate) };
            (column, binned.grow(&features, Vec::from_iter(0..count), &targets, growth))
        };
        Missingness(order.iter().enumerate().map(tree).collect())
    }

    pub fn apply(&self, row: &mut [f64], kept: &[usize], key: Key) {
        for (column, tree) in self.0.iter().filter(|pair| !kept.contains(&pair.0)) {
            if key.with(*column as u64).uniform() < tree.predict(row) {
                row[*column] = f64::NAN;
            }
        }
    }

    pub fn fits(&self, width: usize) -> bool {
        self.0.iter().all(|(column, tree)| *column < width && tree.fits(width))
    }
}
