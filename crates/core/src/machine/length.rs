//! The rule for documents (Salakhutdinov and Hinton, 2009, "Replicated softmax").
//!
//! The bias of the hidden layer above the words counts once for each word, so that it keeps pace with the input from the
//! words. Each length N then has its own Z. Every other bias, and every bias of a machine without counts, counts once.

use super::Machine;
use crate::rows::Rows;
use crate::units::Units;
use harmonium_kernels::Matrix;

impl Machine {
    /// Whether the first part of a row is a document.
    #[inline]
    pub fn has_counts(&self) -> bool {
        self.layers[0].units == Units::Counts
    }

    /// The length that a row has for this machine, which is 1 unless the machine reads the row's words itself.
    pub(crate) fn length_of(&self, rows: &Rows, row: usize) -> f32 {
        if self.has_counts() { rows.length(row) } else { 1.0 }
    }

    #[inline]
    fn is_above_words(&self, layer: usize) -> bool {
        self.has_counts() && self.couplings.first().is_some_and(|coupling| coupling.upper == layer)
    }

    /// How many times a layer's bias counts in a row of this length.
    #[inline]
    pub(crate) fn bias_repeats(&self, layer: usize, length: f32) -> f32 {
        if self.is_above_words(layer) { length } else { 1.0 }
    }

    /// Adds the repeats of a layer's bias to its inputs, all but the one that the units add themselves.
    pub(crate) fn add_bias_repeats(&self, layer: usize, lengths: &[f32], inputs: &mut Matrix) {
        for (row, length) in lengths.iter().enumerate().filter(|_| self.is_above_words(layer)) {
            let cells = inputs.row_mut(row).iter_mut().zip(self.layers[layer].bias());
            cells.for_each(|(input, bias)| *input += (length - 1.0) * bias);
        }
    }

    /// What those repeats add to the log weight of a layer's state, whose product with a bias is given by `dot`.
    #[inline]
    pub(crate) fn potential_of_repeats(&self, layer: usize, length: f32, dot: impl FnOnce(&[f32]) -> f64) -> f64 {
        if self.is_above_words(layer) { f64::from(length - 1.0) * dot(self.layers[layer].bias()) } else { 0.0 }
    }
}
