//! Small numerical helpers.

/// The values that are not missing, in ascending order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut all = Vec::from_iter(values.into_iter().filter(|value| !value.is_nan()));
    all.sort_unstable_by(f64::total_cmp);
    all
}

/// The value below which a share of some ascending values lies, or 0 if there are none.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted.get((share * sorted.len().saturating_sub(1) as f64) as usize).copied().unwrap_or(0.0)
}

/// The mean and the standard deviation of some (value, weight) pairs.
pub fn moments(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, f64) {
    let total = pairs.clone().map(|pair| pair.1).sum::<f64>().max(1e-300);
    let mean = pairs.clone().map(|(value, weight)| value * weight).sum::<f64>() / total;
    (mean, (pairs.map(|(value, weight)| (value - mean).powi(2) * weight).sum::<f64>() / total).sqrt())
}

/// The quantile of the standard normal distribution, to about 0.01, by Tukey's lambda distribution.
pub fn normal_score(share: f64) -> f64 {
    4.91 * (share.powf(0.14) - (1.0 - share).powf(0.14))
}

/// The place in whose stretch of the weights' total a uniform number falls.
pub fn choose(weights: impl Iterator<Item = f64> + Clone, uniform: f64) -> usize {
    let mut left = uniform * weights.clone().sum::<f64>();
    let mut last = 0;
    for (place, weight) in weights.enumerate().filter(|pair| pair.1 > 0.0) {
        last = place;
        left -= weight;
        if left < 0.0 {
            break;
        }
    }
    last
}

/// The dot product, in eight partial sums so that it can be vectorised.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let lanes = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|k| sums[k] + a[k] * b[k]));
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The value within half a period of 0 that differs from this one by whole periods.
pub fn wrapped(value: f64, period: Option<f64>) -> f64 {
    period.map_or(value, |period| value - period * (value / period).round())
}
