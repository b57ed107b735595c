//! A prior on the frequencies of words.
//!
//! A small corpus lacks many words of its vocabulary. By the likelihood alone their biases would fall without end, and a new document
//! would pay for each of them. So every word counts as seen once more, as it does in the base rates. With V words, and T in the corpus,
//! that adds `(1 − V p) / T` to the gradient of the centred bias of a word whose base rate is p.

use super::Inputs;
use crate::machine::Machine;

/// What the prior adds to the gradient of each bias of the first layer. It is empty unless that layer has the rows' words.
pub(super) fn pull_on_words(machine: &Machine, inputs: &Inputs) -> Vec<f32> {
    if !(machine.has_counts() && inputs.base.has_counts()) {
        return Vec::new();
    }
    let words = &inputs.base.layers[0];
    let lengths = &inputs.base.lengths;
    let corpus = inputs.count() as f32 * lengths.iter().sum::<f32>() / lengths.len() as f32;
    words.means(inputs.isa)[..words.size()].iter().map(|rate| (1.0 - words.size() as f32 * rate) / corpus).collect()
}
