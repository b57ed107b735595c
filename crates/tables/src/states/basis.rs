//! The smooth functions of the bin from which an ordered unit's weights are made.

use super::Bins;
use crate::numeric::{moments, normal_score};
use harmonium_core::Matrix;
use harmonium_core::machine::Basis;
use itertools::izip;

/// A bin that one value fills gets a function of its own if it holds this share of the rows.
const HEAVY: f64 = 0.05;

/// An empty stretch of so many standard deviations parts two clusters.
const WIDE_GAP: f64 = 0.15;

/// A column has so many functions beyond the leading ones, times the cube root of the rows.
const RANK: f64 = 0.6;

/// The root mean square of a leading function. One weight does the work of many that a categorical site would have, so it is large.
const SIZE: f64 = 2.5;

/// The functions for a column with so many rows: the normal score, the heavy spikes, a step at each wide gap, the value itself, and then cosines of the bin's
/// number, of which more rows allow more. They are made orthogonal. Later ones are smaller, so they learn more slowly and their
/// penalty is higher.
pub fn basis(bins: &Bins, rows: f64) -> Basis {
    let count = bins.count();
    let shares = Vec::from_iter((0..count).map(|bin| bins.share(bin)));
    let mut before = 0.0;
    let score = |share: &f64| {
        before += share;
        normal_score(before - 0.5 * share)
    };
    let mut wanted = vec![Vec::from_iter(shares.iter().map(score))];
    let is_heavy = |&bin: &usize| shares[bin] >= HEAVY.max(3.0 / count as f64) && bins.moments(bin).1 == 0.0;
    wanted.extend((0..count).filter(is_heavy).map(|heavy| (0..count).map(|bin| f64::from(bin == heavy)).collect()));
    let spread = bins.spread();
    let parts_clusters = |&bin: &usize| {
        let [below, above] = [bins.pieces(bin - 1)[bins.pieces(bin - 1).len() - 1], bins.pieces(bin)[0]];
        above.low - below.high > WIDE_GAP * spread
            && (HEAVY..1.0 - HEAVY).contains(&shares[..bin].iter().sum())
            && below.value.is_none()
            && above.value.is_none()
    };
    wanted
        .extend((1..count).filter(parts_clusters).map(|first| (0..count).map(|bin| f64::from(bin >= first)).collect()));
    let leading = wanted.len();
    let (mean, sd) = moments((0..count).map(|bin| (bins.moments(bin).0, shares[bin])));
    wanted.push((0..count).map(|bin| ((bins.moments(bin).0 - mean) / sd).clamp(-4.0, 4.0)).collect());
    let cosine = |k: usize, bin: usize| libm::cos(std::f64::consts::PI * k as f64 * (bin as f64 + 0.5) / count as f64);
    wanted.extend((2..count).chain([1]).map(|k| (0..count).map(|bin| cosine(k, bin)).collect()));

    // Rare bins count for more than their rows, or the functions would be huge there.
    let weights = Vec::from_iter(shares.iter().map(|share| 0.7 * share + 0.3 / count as f64));
    let inner = |a: &[f64], b: &[f64]| izip!(a, b, &weights).map(|(a, b, weight)| a * b * weight).sum::<f64>();
    let mut found = vec![vec![1.0; count]];
    let mut sizes = Vec::new();
    let most = leading + (RANK * libm::cbrt(rows)) as usize;
    for (number, mut function) in wanted.into_iter().enumerate() {
        let whole = inner(&function, &function);
        for earlier in &found {
            let along = inner(&function, earlier);
            izip!(&mut function, earlier).for_each(|(own, theirs)| *own -= along * theirs);
        }
        let left = inner(&function, &function);
        if left > 0.03 * whole && sizes.len() < most.min(count - 1) {
            found.push(function.iter().map(|value| value / left.sqrt()).collect());
            let order = if number < leading { 0 } else { 1 + sizes.len().saturating_sub(leading) };
            sizes.push(SIZE / (1 + order) as f64);
        }
    }
    Basis {
        functions: Matrix::from_fn(sizes.len(), count, |k, bin| (found[k + 1][bin] * sizes[k]) as f32),
        duals: Matrix::from_fn(sizes.len(), count, |k, bin| (found[k + 1][bin] * weights[bin] / sizes[k]) as f32),
    }
}
