//! Averages of logarithms and weights, their standard errors, and other plain statistics.

use harmonium_kernels::{Isa, Key, Matrix};

/// ln Σ exp(x).
pub fn log_sum_exp(values: &[f64]) -> f64 {
    let peak = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if peak.is_infinite() { peak } else { peak + values.iter().map(|x| (x - peak).exp()).sum::<f64>().ln() }
}

pub fn log_mean_exp(values: &[f64]) -> f64 {
    log_sum_exp(values) - (values.len() as f64).ln()
}

/// [`log_mean_exp`] with each value left out in turn.
pub fn leave_one_out(values: &[f64]) -> Vec<f64> {
    let total = log_sum_exp(values);
    let without = |i: usize| match (values[i] - total).exp() {
        // The subtraction would cancel for the one value that holds most of the sum.
        share if share > 0.6 => log_sum_exp(&[&values[..i], &values[i + 1..]].concat()),
        share => total + (-share).ln_1p(),
    };
    (0..values.len()).map(|i| without(i) - (values.len() as f64 - 1.0).ln()).collect()
}

/// The jackknife's standard error, from an estimate's leave-one-out values. Unlike the delta method's, it keeps
/// growing when one importance weight dominates.
pub fn jackknife_error(left_out: &[f64]) -> f64 {
    (left_out.len() as f64 - 1.0) * mean_and_error(left_out, None).1
}

/// Kish's effective sample size, (Σ w)² / Σ w², from the logarithms of the weights.
pub fn effective_sample_size(log_weights: &[f64]) -> f64 {
    let doubled: Vec<f64> = log_weights.iter().map(|w| 2.0 * w).collect();
    (2.0 * log_sum_exp(log_weights) - log_sum_exp(&doubled)).exp()
}

/// The weighted mean of independent values, and its standard error (0 for a single value).
pub fn mean_and_error(values: &[f64], weights: Option<&[f32]>) -> (f64, f64) {
    let weighted = || values.iter().enumerate().map(|(i, x)| (weights.map_or(1.0, |w| f64::from(w[i])), x));
    let total: f64 = weighted().map(|(w, _)| w).sum();
    let mean = weighted().map(|(w, x)| w * x).sum::<f64>() / total;
    let squares: f64 = weighted().map(|(w, x)| (w * (x - mean) / total).powi(2)).sum();
    let count = values.len() as f64;
    (mean, (squares * count / (count - 1.0).max(1.0)).sqrt())
}

/// The average precision of a ranking, and its precision among the `top` best items. Each item is a score and whether
/// it is relevant. Ties go to the earlier item. Returns `None` if no item is relevant.
pub fn ranking_precision(mut items: Vec<(f64, bool)>, top: usize) -> Option<[f64; 2]> {
    items.sort_by(|a, b| b.0.total_cmp(&a.0));
    let ranks = Vec::from_iter((1..=items.len()).filter(|rank| items[rank - 1].1));
    let sum: f64 = ranks.iter().zip(1..).map(|(&rank, found)| f64::from(found) / rank as f64).sum();
    let early = ranks.partition_point(|&rank| rank <= top) as f64 / top.min(items.len()) as f64;
    (!ranks.is_empty()).then_some([sum / ranks.len() as f64, early])
}

/// Pearson's correlation, unless one side is constant.
pub fn pearson(x: &[f64], y: &[f64]) -> Option<f64> {
    let [mean_x, mean_y] = [x, y].map(|values| values.iter().sum::<f64>() / values.len() as f64);
    let centred = || x.iter().zip(y).map(|(x, y)| (x - mean_x, y - mean_y));
    let spread = centred().map(|(x, _)| x * x).sum::<f64>() * centred().map(|(_, y)| y * y).sum::<f64>();
    (spread > 0.0).then(|| centred().map(|(x, y)| x * y).sum::<f64>() / spread.sqrt())
}

/// The plain mean of each column of a matrix.
pub fn column_means(matrix: &Matrix) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.columns()];
    (0..matrix.rows()).for_each(|row| sums.iter_mut().zip(matrix.row(row)).for_each(|(sum, &x)| *sum += f64::from(x)));
    sums.iter().map(|sum| (sum / matrix.rows() as f64) as f32).collect()
}

/// The rows' mean squared distance from their mean.
pub(crate) fn total_variance(rows: &Matrix, isa: Isa) -> f64 {
    let squares = isa.dot(rows.all(), rows.all()) / rows.rows() as f64;
    let of_mean: f64 = column_means(rows).into_iter().map(|mean| f64::from(mean).powi(2)).sum();
    (squares - of_mean).max(0.0)
}

/// ln of the mean of some importance weights, with its jackknife error.
pub fn log_mean_exp_and_error(log_weights: &[f64]) -> (f64, f64) {
    (log_mean_exp(log_weights), jackknife_error(&leave_one_out(log_weights)))
}

/// Draws an index with probability proportional to the exponential of its log weight.
pub(crate) fn pick(log_weights: &[f64], key: Key) -> usize {
    let total = log_sum_exp(log_weights);
    let mut left = key.uniform();
    let passes = |log_weight: &f64| {
        left -= (log_weight - total).exp();
        left < 0.0
    };
    log_weights.iter().position(passes).unwrap_or(log_weights.len() - 1)
}

/// Spearman's correlation: Pearson's of the ranks, where equal values share their mean rank.
pub fn spearman(x: &[f64], y: &[f64]) -> Option<f64> {
    let ranks = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let rank = |value: &f64| sorted.partition_point(|own| own < value) + sorted.partition_point(|own| own <= value);
        Vec::from_iter(values.iter().map(|value| rank(value) as f64))
    };
    pearson(&ranks(x), &ranks(y))
}
