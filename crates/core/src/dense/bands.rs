//! Sharing rows among threads. No row's result depends on its company.

use crate::Result;
use crate::observer::{Observer, in_rounds};
use harmonium_kernels::{Matrix, TILE};
use rayon::prelude::*;
use std::ops::Range;

/// Multiplications that are worth waking a thread for.
const WORTH_A_THREAD: usize = 1 << 20;
const BLOCK: usize = 128;

/// Calls `work` on bands of the matrix, with their rows' numbers. A row costs about `cost` multiplications.
pub fn in_bands(matrix: &mut Matrix, cost: usize, work: impl Fn(Range<usize>, &mut [f32]) + Sync) {
    let (rows, stride) = (matrix.rows(), matrix.stride());
    let threads = rayon::current_num_threads().min(rows * cost / WORTH_A_THREAD).max(1);
    let size = rows.div_ceil(threads).next_multiple_of(TILE).max(TILE);
    let band = |(k, cells): (usize, &mut [f32])| work(k * size..rows.min((k + 1) * size), cells);
    match threads {
        1 => matrix.all_mut().chunks_mut(size * stride).enumerate().for_each(band),
        _ => matrix.all_mut().par_chunks_mut(size * stride).enumerate().for_each(band),
    }
}

/// Runs `work` on fixed ranges that cover `count` rows, and hands the results to `gather` in order.
pub fn map_ranges<T: Send>(
    count: usize,
    (observer, stage): (&dyn Observer, &'static str),
    work: impl Fn(Range<usize>) -> T + Sync,
    mut gather: impl FnMut(T),
) -> Result<()> {
    let (threads, blocks) = (rayon::current_num_threads(), count.div_ceil(BLOCK));
    in_rounds(observer, stage, blocks.div_ceil(threads), |round| {
        let blocks = (round.start * threads..blocks.min(round.end * threads)).into_par_iter();
        let results: Vec<T> = blocks.map(|block| work(block * BLOCK..count.min((block + 1) * BLOCK))).collect();
        results.into_iter().for_each(&mut gather);
    })
}
