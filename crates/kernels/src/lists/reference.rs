//! These kernels as plain scalar code: the definition that the vector forms are tested against.

use super::{BUNDLE, CLASSES, Lists, Origin, members};
use std::ops::Range;

/// Sums each list of the rows whose cells are given.
pub fn add_rows(lists: &Lists, stride: usize, out: &mut [f32], cell: impl Fn(usize, usize) -> f64) {
    for column in 0..stride {
        let sum = |slots: Range<usize>| -> f64 {
            lists.rows(slots).filter(|&row| row != lists.filler()).map(|row| cell(row, column)).sum()
        };
        let mut sums = Vec::new();
        for (span, [added, subtracted]) in lists.each() {
            let origin = match span.origin() {
                Origin::Nothing => 0.0,
                Origin::Anchor => sum(0..lists.anchor_slots()),
                Origin::Previous => sums[sums.len() - 1],
            };
            sums.push(origin + sum(added) - sum(subtracted));
        }
        for (row, out) in out.chunks_mut(stride).enumerate() {
            let (span, change) = if lists.is_bundled() {
                let first = row / BUNDLE * CLASSES;
                let own = (0..CLASSES).filter(|&class| members(class) >> (row % BUNDLE) & 1 == 1);
                (lists.spans()[first], own.map(|class| sums[first + class]).sum())
            } else {
                (lists.spans()[row], sums[row])
            };
            out[column] = change as f32 + if span.replaces() { 0.0 } else { out[column] };
        }
    }
}
