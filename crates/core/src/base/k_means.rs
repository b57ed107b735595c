//! Lloyd's algorithm, from k-means++ seeds (Arthur and Vassilvitskii, 2007).

use super::pick;
use harmonium_kernels::Key;
use itertools::{Itertools, izip};

const ROUNDS: usize = 7;

/// The centres of clusters. One may have no points.
pub struct KMeans(Vec<Vec<f64>>);

fn distance(a: &[f64], b: &[f64]) -> f64 {
    izip!(a, b).map(|(a, b)| (a - b).powi(2)).sum()
}

impl KMeans {
    pub fn fit(points: &[Vec<f64>], weights: &[f64], count: usize) -> KMeans {
        let mut centres = KMeans(Vec::new());
        let mut nearest = vec![1e30_f64; points.len()];
        for seed in 0..count as u64 {
            let odds = Vec::from_iter(izip!(&nearest, weights).map(|(distance, weight)| (distance * weight).ln()));
            let chosen = &points[pick(&odds, Key::new(seed))];
            izip!(&mut nearest, points).for_each(|(own, point)| *own = distance(point, chosen).min(*own));
            centres.0.push(chosen.clone());
        }
        for _ in 0..ROUNDS {
            let mut totals = vec![0.0; count];
            for (point, cluster, weight) in izip!(points, centres.clusters(points), weights) {
                totals[cluster] += weight;
                izip!(&mut centres.0[cluster], point)
                    .for_each(|(centre, own)| *centre += (own - *centre) * weight / totals[cluster]);
            }
        }
        centres
    }

    /// The nearest centre to each point.
    pub fn clusters(&self, points: &[Vec<f64>]) -> Vec<usize> {
        let closest =
            |point: &Vec<f64>| self.0.iter().map(|centre| distance(point, centre)).position_min_by(f64::total_cmp);
        points.iter().filter_map(closest).collect()
    }
}
