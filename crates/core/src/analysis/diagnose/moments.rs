//! Means and covariances, in two sets of points.

use crate::base::{centred, column_means, pearson};
use harmonium_kernels::{Isa, Matrix, Strided};
use itertools::Itertools;
use serde::Serialize;

/// The covariances are those of this many coordinates at most.
const MOST: usize = 1200;

/// How closely one list of statistics matches another. A correlation alone would hide that one list is scaled down.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Fit {
    pub pearson: f64,
    pub slope: f64,
    pub rms_error: f64,
}

impl Fit {
    /// Fits `y` against `x`. Returns `None` if either list is constant.
    pub fn of([x, y]: &[Vec<f64>; 2]) -> Option<Fit> {
        let mean =
            |of: &dyn Fn(f64, f64) -> f64| x.iter().zip(y).map(|(x, y)| of(*x, *y)).sum::<f64>() / x.len() as f64;
        let centre = mean(&|x, _| x);
        let slope = mean(&|x, y| (x - centre) * y) / mean(&|x, _| (x - centre).powi(2));
        Some(Fit { pearson: pearson(x, y)?, slope, rms_error: mean(&|x, y| (x - y).powi(2)).sqrt() })
    }
}

/// Each coordinate's mean, and the covariance of each two that belong to different `columns`.
pub fn moments(points: &Matrix, columns: &[(usize, usize)], isa: Isa) -> [Vec<f64>; 2] {
    let means = column_means(points);
    let size = points.columns().min(MOST);
    let centred = centred(points, &means[..size]);
    let mut products = Matrix::zeros(size, size);
    isa.add_product(Strided::columns_of(&centred, 0), &centred, products.all_mut());
    let pairs = (0..size).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|&(i, j)| columns[i] != columns[j]);
    let covariances = pairs.map(|(i, j)| f64::from(products.row(i)[j]) / points.rows() as f64).collect();
    [means.into_iter().map_into().collect(), covariances]
}
