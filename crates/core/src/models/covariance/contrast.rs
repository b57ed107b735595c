//! Divisive normalisation of a patch's components z (Lyu and Simoncelli, 2009), in a form that can be undone:
//!
//! ```text
//! v = z / sqrt(a + b pᵞ)      p = Σ w z²      w ∝ b / (a + b) on the leading components, and 0 on the others
//! ```
//!
//! The power p differs a thousandfold between a patch of sky and one of an edge. Left in, it takes up all the mean units, and
//! splits the density into modes that the chains cannot cross. A component that does not follow it, such as brightness, gets b = 0.

use harmonium_kernels::Matrix;
use itertools::izip;

/// γ, on which stored models depend. Below 1, the length of v still tells the power. Nearer to 1 the likelihood is a little higher,
/// but a sample that is slightly too long comes back with far too much contrast.
const EXPONENT: f64 = 0.75;
/// The rounds of fitting. More gain less than a tenth of a nat.
const ROUNDS: usize = 30;

pub struct Contrast {
    /// a, the variance that each component has in a flat patch.
    floors: Vec<f64>,
    /// b, what it gains with the power.
    slopes: Vec<f64>,
    /// w, for the leading components.
    weights: Vec<f64>,
}

impl Contrast {
    /// From the stored rows a and b.
    pub fn new(variances: &Matrix, leading: usize) -> Contrast {
        let mut cells = variances.cells().map(f64::from);
        let [floors, slopes] = [(); 2].map(|()| cells.by_ref().take(variances.columns()).collect());
        Contrast::weighted(floors, slopes, leading)
    }

    /// Whether stored rows are an a and a b of so many components.
    pub fn is_sound(variances: &Matrix, size: usize) -> bool {
        [variances.rows(), variances.columns()] == [2, size]
            && izip!(variances.row(0), variances.row(1)).take(size).all(|(&a, &b)| a > 0.0 && b >= 0.0)
    }

    fn weighted(floors: Vec<f64>, slopes: Vec<f64>, leading: usize) -> Contrast {
        let shares = Vec::from_iter(izip!(&floors, &slopes).take(leading).map(|(a, b)| b / (a + b)));
        let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Contrast { floors, slopes, weights: shares.iter().map(|share| share / total).collect() }
    }

    /// The rows a and b under which these components are likeliest as normal ones, with each a at least its `least`. The updates
    /// are the multiplicative ones of Févotte, Bertin and Durrieu (2009).
    pub fn fit(components: &Matrix, leading: usize, least: &[f64]) -> Matrix {
        let size = least.len();
        let mut contrast = Contrast::weighted(vec![0.5; size], vec![0.5; size], leading);
        for _ in 0..ROUNDS {
            // For a and then b: the part of the gradient that raises it, and the part that lowers it.
            let mut sums = vec![[f64::MIN_POSITIVE; 4]; size];
            for row in (0..components.rows()).map(|row| &components.row(row)[..size]) {
                let gain = contrast.power(row).powf(EXPONENT);
                for (sums, &z, variance) in izip!(&mut sums, row, contrast.variances(gain)) {
                    let lowers = variance.recip();
                    let raises = (f64::from(z) * lowers).powi(2);
                    izip!(sums, [raises, lowers, gain * raises, gain * lowers]).for_each(|(sum, term)| *sum += term);
                }
            }
            let floors = izip!(&contrast.floors, &sums, least).map(|(a, sums, least)| least.max(a * sums[0] / sums[1]));
            let slopes = izip!(&contrast.slopes, &sums).map(|(b, sums)| b * sums[2] / sums[3]);
            contrast = Contrast::weighted(floors.collect(), slopes.collect(), leading);
        }
        Matrix::from_fn(2, size, |row, k| [&contrast.floors, &contrast.slopes][row][k] as f32)
    }

    fn power(&self, row: &[f32]) -> f64 {
        izip!(&self.weights, row).map(|(w, &z)| w * f64::from(z).powi(2)).sum()
    }

    /// Each component's variance where pᵞ is `gain`.
    fn variances(&self, gain: f64) -> impl Iterator<Item = f64> {
        izip!(&self.floors, &self.slopes).map(move |(a, b)| a + b * gain)
    }

    /// Σ w v² times each of `terms`.
    fn weigh(&self, normalised: &[f32], terms: &[f64]) -> f64 {
        izip!(&self.weights, normalised, terms).map(|(w, &v, term)| w * f64::from(v).powi(2) * term).sum()
    }

    /// Turns z into v. The row may stop after the leading components.
    pub fn divide(&self, row: &mut [f32]) {
        let gain = self.power(row).powf(EXPONENT);
        izip!(row, self.variances(gain)).for_each(|(cell, variance)| *cell /= variance.sqrt() as f32);
    }

    /// ln |dv / dz| at z. The Jacobian is a diagonal matrix plus one of rank 1.
    pub fn log_jacobian(&self, row: &[f32]) -> f64 {
        let power = self.power(row).max(f64::MIN_POSITIVE);
        let gain = power.powf(EXPONENT);
        let following = izip!(&self.weights, row, &self.slopes, self.variances(gain))
            .map(|(w, &z, b, variance)| w * f64::from(z).powi(2) * b * gain / variance);
        (-EXPONENT * following.sum::<f64>() / power).ln_1p() - 0.5 * self.variances(gain).map(f64::ln).sum::<f64>()
    }

    /// Turns v back into z. The power solves p = Σ w v² (a + b pᵞ), whose right side is concave, so Newton's steps fall to it from
    /// any start above.
    pub fn multiply(&self, row: &mut [f32]) {
        let flat = self.weigh(row, &self.floors);
        let slope = self.weigh(row, &self.slopes);
        let mut power = (flat + slope).max(1.0).powf((1.0 - EXPONENT).recip());
        loop {
            let rise = slope * power.powf(EXPONENT - 1.0);
            let next = (flat + (1.0 - EXPONENT) * rise * power) / (1.0 - EXPONENT * rise);
            if !(0.0..power).contains(&next) {
                break;
            }
            power = next;
        }
        izip!(row, self.variances(power.powf(EXPONENT))).for_each(|(cell, variance)| *cell *= variance.sqrt() as f32);
    }
}
