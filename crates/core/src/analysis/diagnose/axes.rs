//! The data's principal components.

use crate::base::{centred, column_means, leading_axes};
use harmonium_kernels::{Isa, Key, Matrix};

const AXES: usize = 4;
const ROUNDS: usize = 60;

pub struct Axes {
    origin: Vec<f32>,
    /// A column for each axis, the one with the most variance first.
    directions: Matrix,
    isa: Isa,
}

impl Axes {
    /// There are fewer than four axes if the points span fewer dimensions.
    pub fn of(points: &Matrix, isa: Isa, key: Key) -> Axes {
        let origin = column_means(points);
        Axes { directions: leading_axes(&centred(points, &origin), AXES, ROUNDS, isa, key), origin, isa }
    }

    /// The coordinates of the points, as a list for each axis.
    pub fn project(&self, points: &Matrix) -> Vec<Vec<f64>> {
        let points = centred(points, &self.origin);
        let directions = self.directions.transposed();
        let along =
            |axis: usize| (0..points.rows()).map(|row| self.isa.dot(points.row(row), directions.row(axis))).collect();
        (0..directions.rows()).map(along).collect()
    }
}

/// The largest Kolmogorov-Smirnov distance between two sets of points along any one axis.
pub fn largest_share_gap(first: &[Vec<f64>], second: &[Vec<f64>]) -> f64 {
    let along = |(first, second): (&Vec<f64>, &Vec<f64>)| {
        let steps = |places: &[f64], sign: f64| Vec::from_iter(places.iter().map(|&x| (x, sign / places.len() as f64)));
        let mut steps = [steps(first, 1.0), steps(second, -1.0)].concat();
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let cuts = steps.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|step| step.1).sum::<f64>());
        cuts.fold((0.0_f64, 0.0_f64), |(gap, most), step| (gap + step, most.max((gap + step).abs()))).1
    };
    first.iter().zip(second).map(along).fold(0.0, f64::max)
}
