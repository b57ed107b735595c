//! What the deep families add to a machine: mean field, directed layers, and classifiers.

mod beliefs;
mod classifier;
mod mean_field;
mod pruning;
mod stack;

pub use beliefs::{Beliefs, imagined};
pub use classifier::{class_probabilities, classifier_for, classify, with_mean_field};
pub use mean_field::MeanField;
pub use stack::{Stack, Top, Wake, label_log_f};

use harmonium_kernels::Key;

/// Each row's class, where it is known.
pub type Labels = [Option<u16>];

/// One of some choices, drawn in proportion to the exponentials of their log weights.
pub(crate) fn pick(log_weights: &[f64], key: Key) -> usize {
    let (total, mut left) = (crate::statistics::log_sum_exp(log_weights), key.uniform());
    let passes = |log_weight: &f64| {
        left -= (log_weight - total).exp();
        left < 0.0
    };
    log_weights.iter().position(passes).unwrap_or(log_weights.len() - 1)
}
