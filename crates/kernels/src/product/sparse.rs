//! A slice of a product whose left-hand factors are mostly zero, as pixels and drawn states are.
//!
//! Leaving out a zero term changes no sum, so the result is that of the dense product to the last bit.

use super::{Strided, copy_and_look_ahead};
use crate::matrix::TILE;
use crate::simd::Floats;

/// The number of rows that are sampled to decide whether the sparse product is quicker.
const SAMPLE: usize = 8;

/// Each row's factors that are not zero, with their columns.
#[derive(Default)]
pub(crate) struct Entries {
    all: Vec<(u32, f32)>,
    ends: Vec<usize>,
}

impl Entries {
    /// Lists the factors that are not zero. Returns false, and lists nothing, if the dense product would be quicker.
    #[inline(always)]
    pub fn list(&mut self, left: Strided, rows: usize, depth: usize) -> bool {
        let factors = |row: usize| (0..depth).map(move |k| left.values[row * left.row_stride + k * left.column_stride]);
        let sample = (0..SAMPLE).flat_map(|turn| factors(turn * rows / SAMPLE));
        if rows < SAMPLE || sample.filter(|&factor| factor != 0.0).nth(2 * SAMPLE * depth / 5).is_some() {
            return false;
        }
        self.all.resize(rows * depth, (0, 0.0));
        self.ends.clear();
        let mut end = 0;
        for row in 0..rows {
            for entry in (0..).zip(factors(row)) {
                self.all[end] = entry;
                end += usize::from(entry.1 != 0.0);
            }
            self.ends.push(end);
        }
        true
    }

    /// `out += entries × right`, whose rows have `stride` cells. Two tiles of each fit in `panel`.
    #[inline(always)]
    pub fn add_product<F: Floats>(&self, right: &[f32], stride: usize, panel: &mut [f32], out: &mut [f32]) {
        let mut column = 0;
        while column < stride {
            let right = &right[column..];
            let out = &mut out[column..];
            column += match (F::LANES, column + 2 * TILE <= stride && F::REGISTERS >= 16) {
                (8, true) => self.add_panel::<F, 8>(right, stride, panel, out),
                (8, false) | (_, true) => self.add_panel::<F, 4>(right, stride, panel, out),
                _ => self.add_panel::<F, 2>(right, stride, panel, out),
            };
        }
    }

    /// Adds the product to the first `N` vectors of each row. Returns their width.
    #[inline(always)]
    fn add_panel<F: Floats, const N: usize>(
        &self,
        right: &[f32],
        stride: usize,
        panel: &mut [f32],
        out: &mut [f32],
    ) -> usize {
        let width = N * F::LANES;
        let mut start = 0;
        for (from, to) in right.chunks(stride).zip(panel.chunks_exact_mut(width)) {
            copy_and_look_ahead(from, to);
        }
        for (out, &end) in out.chunks_mut(stride).zip(&self.ends) {
            let out = &mut out[..width];
            let mut sums = [F::splat(0.0); N];
            for (v, sum) in sums.iter_mut().enumerate() {
                *sum = F::load(&out[v * F::LANES..]);
            }
            for &(k, factor) in &self.all[std::mem::replace(&mut start, end)..end] {
                let row = &panel[k as usize * width..][..width];
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = F::load(&row[v * F::LANES..]).mul_add(F::splat(factor), *sum);
                }
            }
            for (v, sum) in sums.iter().enumerate() {
                sum.store(&mut out[v * F::LANES..]);
            }
        }
        width
    }
}
