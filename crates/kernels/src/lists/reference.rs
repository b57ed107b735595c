//! These kernels as plain scalar code: the definition that the vector forms are tested against.

use super::Lists;
use crate::bits::set_bits;

pub fn gather_bit(words: &[u32], bit: u32, out: &mut [u32]) {
    set_bits(words.len(), out, |row| words[row] >> bit & 1 == 1);
}

/// Sums each list of the rows whose cells are given.
pub fn add_rows(lists: &Lists, stride: usize, out: &mut [f32], cell: impl Fn(usize, usize) -> f64) {
    for (span, out) in lists.spans.iter().zip(out.chunks_mut(stride)) {
        for (column, out) in out.iter_mut().enumerate() {
            let sum = |slots| -> f64 {
                lists.rows(slots).filter(|&row| row != lists.filler()).map(|row| cell(row, column)).sum()
            };
            let anchor = if span.anchored { sum(lists.anchor.start..lists.anchor.end) } else { 0.0 };
            let change = anchor + sum(span.start..span.middle) - sum(span.middle..span.end);
            *out = change as f32 + if span.replace { 0.0 } else { *out };
        }
    }
}
