//! Regression trees on binned columns, grown by second-order gains (Chen and Guestrin, 2016).

use crate::frame::Frame;
use crate::numeric::{quantile, sorted};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tree {
    Leaf(f64),
    /// A row goes to the second branch if its value is at least the threshold. A missing value goes to the first.
    Split {
        column: usize,
        threshold: f64,
        branches: Box<[Tree; 2]>,
    },
}

impl Tree {
    pub fn predict(&self, row: &[f64]) -> f64 {
        match self {
            Tree::Leaf(value) => *value,
            Tree::Split { column, threshold, branches } => {
                branches[usize::from(row[*column] >= *threshold)].predict(row)
            }
        }
    }

    pub fn fits(&self, width: usize) -> bool {
        match self {
            Tree::Leaf(_) => true,
            Tree::Split { column, branches, .. } => *column < width && branches.iter().all(|branch| branch.fits(width)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Growth {
    pub depth: usize,
    pub fewest_rows: usize,
    /// Added to the curvature of every leaf.
    pub ridge: f64,
    pub least_gain: f64,
}

/// For each column its thresholds, and for each row the number of those that it reaches. Only a missing value reaches none.
pub struct Binned(Vec<(Vec<f64>, Vec<u8>)>);

impl Binned {
    pub fn new(frame: &Frame, most: u8) -> Binned {
        let of_column = |column: usize| {
            let ascending = sorted(frame.column(column));
            let mut thresholds = Vec::from_iter(ascending.iter().copied().dedup());
            if thresholds.len() > most.into() {
                thresholds = (0..most).map(|k| quantile(&ascending, f64::from(k) / f64::from(most))).dedup().collect();
            }
            thresholds.iter_mut().take(1).for_each(|lowest| *lowest = f64::MIN);
            let bins =
                frame.column(column).map(|value| thresholds.partition_point(|&own| own <= value) as u8).collect();
            (thresholds, bins)
        };
        Binned((0..frame.width).map(of_column).collect())
    }

    /// The tree of some rows, each of which has a slope and a curvature in `targets`. A leaf holds the ratio of their sums.
    pub fn grow(&self, columns: &[usize], rows: Vec<usize>, targets: &[[f64; 2]], growth: Growth) -> Tree {
        let add = |sums: [f64; 3], more: [f64; 3]| [0, 1, 2].map(|k| sums[k] + more[k]);
        let own = |row: usize| [targets[row][0], targets[row][1], 1.0];
        let whole = rows.iter().fold([0.0; 3], |sums, &row| add(sums, own(row)));
        let merit = |sums: [f64; 3]| sums[0] * sums[0] / (sums[1] + growth.ridge);
        let mut best = (merit(whole) + growth.least_gain + 1e-9, None);
        for &column in columns.iter().filter(|_| growth.depth > 0 && rows.len() >= 2 * growth.fewest_rows) {
            let (thresholds, bins) = &self.0[column];
            let mut histogram = vec![[0.0; 3]; thresholds.len() + 1];
            rows.iter()
                .for_each(|&row| histogram[usize::from(bins[row])] = add(histogram[usize::from(bins[row])], own(row)));
            let mut below = [0.0; 3];
            for (bin, &sums) in histogram[..thresholds.len()].iter().enumerate().filter(|pair| pair.1[2] > 0.0) {
                below = add(below, sums);
                let above = add(whole, below.map(|sum| -sum));
                if below[2].min(above[2]) >= growth.fewest_rows as f64 && merit(below) + merit(above) > best.0 {
                    best = (merit(below) + merit(above), Some((column, bin)));
                }
            }
        }
        let Some((column, bin)) = best.1 else { return Tree::Leaf(whole[0] / (whole[1] + growth.ridge)) };
        let (thresholds, bins) = &self.0[column];
        let (below, above) = rows.into_iter().partition(|&row| usize::from(bins[row]) <= bin);
        let branches =
            [below, above].map(|rows| self.grow(columns, rows, targets, Growth { depth: growth.depth - 1, ..growth }));
        Tree::Split { column, threshold: thresholds[bin], branches: Box::new(branches) }
    }
}
