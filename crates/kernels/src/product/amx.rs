//! The product in bfloat16 on the matrix unit. Word `j` of a square has terms `j` and `16 + j` of 32, which takes no
//! shuffles.

use super::Strided;
use crate::amx::{NO_SUMS, SIDE, Step, with_unit};
use crate::matrix::{Matrix, TILE};
use crate::simd::avx512::{F, I};
use crate::simd::{Floats, Ints};
use std::ops::Range;

/// The number of terms in a slice of the product, chosen so that 32 left-hand rows stay in the first-level cache.
const DEPTH: usize = 256;
/// The number of right-hand columns that are packed at once, chosen so that they stay in the second-level cache.
const WIDTH: usize = 1024;

/// As [`Isa::add_terms`](crate::Isa::add_terms). One of the strides of `left` is 1.
#[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]
pub fn add_product(left: Strided, right: &Matrix, all: Range<usize>, out: &mut [f32]) {
    let stride = right.stride();
    let slices = all.clone().step_by(DEPTH).flat_map(|first| (0..stride).step_by(WIDTH).map(move |j| (first, j)));
    with_unit(
        DEPTH.min(all.len()).div_ceil(TILE) * (1 + WIDTH.min(stride) / TILE),
        #[inline(always)]
        |unit, steps| {
            let mut sums = NO_SUMS;
            for (first, column) in slices {
                let terms = first..all.end.min(first + DEPTH);
                let columns = column..stride.min(column + WIDTH);
                let depth = terms.len().div_ceil(TILE);
                let (of_left, of_right) = steps[..depth * (1 + columns.len() / TILE)].split_at_mut(depth);
                pack_right(right, terms.clone(), column, of_right);
                for (row, out) in (0..).step_by(TILE).zip(out.chunks_mut(TILE * stride)) {
                    pack_left(left, row..row + out.len() / stride, terms.clone(), of_left);
                    for (column, panel) in columns.clone().step_by(TILE).zip(of_right.chunks_exact(depth)) {
                        unit.multiply_floats(of_left, panel, &mut sums);
                        for (cells, sums) in out[column..].chunks_mut(stride).zip(&sums) {
                            for (cells, sums) in cells[..TILE].chunks_exact_mut(SIDE).zip(sums) {
                                (F::load(cells) + I::load(&sums.0).as_floats()).store(cells);
                            }
                        }
                    }
                }
            }
        },
    );
}

/// Rounds two vectors to bfloat16, and puts a lane of each in a word.
#[inline(always)]
fn pair(low: F, high: F) -> I {
    let half = I::splat(0x8000);
    (low.to_bits() + half).shr(16) | (high.to_bits() + half) & I::splat(0xffff_0000)
}

/// Packs the right-hand matrix as steps, 32 columns at a time.
#[inline(always)]
fn pack_right(right: &Matrix, terms: Range<usize>, column: usize, steps: &mut [Step]) {
    static ZEROS: [f32; WIDTH] = [0.0; WIDTH];
    let depth = terms.len().div_ceil(TILE);
    let row = |term: usize| if term < terms.end { &right.row(term)[column..] } else { &ZEROS }.as_chunks::<TILE>().0;
    for (step, first) in terms.clone().step_by(TILE).enumerate() {
        for j in 0..SIDE {
            for ((steps, low), high) in steps.chunks_exact_mut(depth).zip(row(first + j)).zip(row(first + SIDE + j)) {
                for half in [0, SIDE] {
                    pair(F::load(&low[half..]), F::load(&high[half..])).store(&mut steps[step][half + j].0);
                }
            }
        }
    }
}

/// Packs up to 32 left-hand rows. The lines of further rows are not cleared, and their sums go unused.
#[inline(always)]
fn pack_left(left: Strided, rows: Range<usize>, terms: Range<usize>, steps: &mut [Step]) {
    if left.column_stride == 1 {
        for (line, row) in rows.enumerate() {
            let values = &left.values[row * left.row_stride..][terms.clone()];
            for (step, values) in steps.iter_mut().zip(values.chunks(TILE)) {
                let (low, high) = values.split_at(SIDE.min(values.len()));
                pair(F::load_some(low), F::load_some(high)).store(&mut step[line].0);
            }
        }
        return;
    }
    for (step, first) in steps.iter_mut().zip(terms.clone().step_by(TILE)) {
        for (lines, row) in step.chunks_exact_mut(SIDE).zip(rows.clone().step_by(SIDE)) {
            let mut square = [I::splat(0); SIDE];
            for (words, term) in square.iter_mut().zip(first..terms.end) {
                let low = F::load_some(&left.values[term * left.column_stride + row..]);
                *words = match term + SIDE < terms.end {
                    true => pair(low, F::load_some(&left.values[(term + SIDE) * left.column_stride + row..])),
                    false => pair(low, F::splat(0.0)),
                };
            }
            I::transpose(&mut square);
            for (words, line) in square.iter().zip(lines) {
                words.store(&mut line.0);
            }
        }
    }
}
