//! What the deep families add to a machine: directed layers, beliefs about every layer, and classifiers.

mod beliefs;
mod classifier;
mod pruning;
mod stack;

pub use beliefs::{Beliefs, imagined};
pub(crate) use classifier::in_blocks;
pub use classifier::{classifier_for, classify, with_mean_field};
pub use stack::{Stack, Top, Wake, label_log_f};

use harmonium_kernels::Key;

/// One of some choices, drawn in proportion to the exponentials of their log weights.
pub(crate) fn pick(log_weights: &[f64], key: Key) -> usize {
    let (total, mut left) = (crate::base::statistics::log_sum_exp(log_weights), key.uniform());
    let passes = |log_weight: &f64| {
        left -= (log_weight - total).exp();
        left < 0.0
    };
    log_weights.iter().position(passes).unwrap_or(log_weights.len() - 1)
}
