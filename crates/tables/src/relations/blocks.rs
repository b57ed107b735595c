//! One-hot blocks: neighbouring columns of bits, of which no row has two on.

use crate::frame::{Frame, Kind};
use std::ops::Range;

/// Chance would have put two on together in so many rows, if the columns were independent.
const EXPECTED_CLASHES: f64 = 12.0;

pub fn one_hot_blocks(frame: &Frame, kinds: &[Kind]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut start = 0;
    while start < frame.width {
        let mut is_taken = vec![false; frame.len()];
        let mut taken = 0;
        let mut expected = 0.0;
        let mut end = start;
        while kinds.get(end) == Some(&Kind::Categories(2)) && taken < frame.len() {
            let on = Vec::from_iter(frame.column(end).enumerate().filter(|pair| pair.1 == 1.0).map(|pair| pair.0));
            if on.iter().any(|&row| std::mem::replace(&mut is_taken[row], true)) {
                break;
            }
            expected += (taken * on.len()) as f64 / frame.len() as f64;
            taken += on.len();
            end += 1;
        }
        if expected >= EXPECTED_CLASHES {
            blocks.push(start..end);
        }
        start = if expected >= EXPECTED_CLASHES { end } else { start + 1 };
    }
    blocks
}
