//! Fixed-point matrices, two cells to a word.
//!
//! A cell is a whole number of steps, within ±8191. In each tile of 32 columns, word `l` is
//! `65536 * cell[16 + l] + cell[l] + 8192`. Four words can then be added as they are without the halves meeting, so
//! the sum is widened to 32 bits once in four rows. That costs no more than the cache takes to deliver the rows, and
//! unlike 16-bit sums it cannot overflow, so the step depends on the largest cell alone.
//!
//! A tile of a row is one cache line, and the lines of one tile in all the rows form a panel.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
mod band;
mod reference;
mod sums;

pub use band::{Band, Tile};

use crate::isa::{Isa, dispatch};
use crate::lists::Lists;
use crate::math::ROUNDER;
use crate::matrix::{Line, TILE, padded};
use crate::simd::{Floats, Ints, MOST_LANES, claim, finish_streaming};
use sums::add_packed_rows;

/// Words in a tile of columns.
pub(crate) const HALF: usize = TILE / 2;
/// The word for two zeros.
pub(crate) const ZEROS: u32 = 8192;

/// A matrix in fixed point. In each panel, rows of zeros follow its own, up to and including [`Lists::filler`].
#[derive(Clone, Debug)]
pub struct Packed {
    rows: usize,
    columns: usize,
    pub(crate) lines: Vec<Line>,
    /// The real value of a cell that holds 1.
    pub step: f32,
}

impl Packed {
    /// The largest magnitude of a cell, in steps.
    pub const LIMIT: f32 = 8191.0;
    /// The longest list whose sum is sure to fit in 32 bits.
    pub const LONGEST_LIST: usize = 1 << 18;

    pub fn zeros(rows: usize, columns: usize) -> Packed {
        Packed {
            rows,
            columns,
            lines: vec![Line([ZEROS; HALF]); (padded(rows) + 1) * columns.div_ceil(TILE)],
            step: 1.0,
        }
    }

    /// The number of cache lines in a panel.
    pub(crate) fn height(&self) -> usize {
        padded(self.rows) + 1
    }

    pub(crate) fn panels(&self) -> usize {
        self.columns.div_ceil(TILE)
    }
}

/// The largest absolute value, or NaN if there is one. Floats without their signs order as their bits do.
#[inline(always)]
pub fn largest_magnitude(values: &[f32]) -> f32 {
    let mut largest = 0;
    for value in values {
        largest = largest.max(value.to_bits() & !(1 << 31));
    }
    f32::from_bits(largest)
}

impl Isa {
    /// [`largest_magnitude`] with these vectors, for a caller that is not vectorised itself.
    pub fn largest_magnitude(self, values: &[f32]) -> f32 {
        self.vectorise(
            #[inline(always)]
            || largest_magnitude(values),
        )
    }

    /// Rounds a padded row, whose values are within [`Packed::LIMIT`] steps, into one row of a band.
    pub fn pack_row(self, values: &[f32], band: &mut Band, row: usize) {
        dispatch!(self, pack_row(values, band, row))
    }

    /// Rounds a tile's padded rows into it.
    ///
    /// If it `streams`, the caches are passed by. That pays where distant cores hold the old cells.
    pub fn pack_tile(self, rows: &[f32], tile: &mut Tile, streams: bool) {
        assert_eq!(rows.len(), TILE * tile.band.panels * tile.band.rows);
        dispatch!(self, pack_tile(rows, tile, streams))
    }

    /// Adds each list's sum of rows to one padded row of `out`. With a step that is a power of two, nothing is rounded.
    pub fn add_packed_rows(self, matrix: &Packed, lists: &Lists, out: &mut [f32]) {
        self.add_packed_rows_before(matrix, lists, out, &[])
    }

    /// The same for a matrix that is already in the cache. The values that the caller needs `next`, if any, are fetched meanwhile.
    pub fn add_packed_rows_before(self, matrix: &Packed, lists: &Lists, out: &mut [f32], next: &[f32]) {
        assert_eq!((lists.width(), out.len()), (matrix.rows, lists.outputs() * padded(matrix.columns)));
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if self.level == crate::isa::Level::Avx512 && amx::is_quicker(lists) {
            // SAFETY: an `Isa` of this level exists only if its features were detected.
            return unsafe { amx::add_packed_rows(matrix, lists, out) };
        }
        if !out.is_empty() {
            dispatch!(self, add_packed_rows(matrix, lists, out, next))
        }
    }
}

/// Values as whole numbers of steps, each added to the bits of [`ROUNDER`].
#[inline(always)]
fn rounded<F: Floats>(values: &[f32], per_step: F) -> F::Ints {
    F::load(values).mul_add(per_step, F::splat(ROUNDER)).to_bits()
}

#[inline(always)]
fn word<I: Ints>(low: I, high: I) -> I {
    // The shift drops the rounder's own bits from the high half.
    high.shl(16) + low + I::splat(ZEROS.wrapping_sub(ROUNDER.to_bits()))
}

#[inline(always)]
fn put<F: Floats, const STREAM: bool>(words: F::Ints, line: &mut Line, lane: usize) {
    if STREAM { words.stream(line, lane / F::LANES) } else { words.store(&mut line.0[lane..]) }
}

#[inline(always)]
fn pack_row<F: Floats>(values: &[f32], band: &mut Band, row: usize) {
    let per_step = F::splat(band.per_step);
    for (values, lines) in values.as_chunks::<TILE>().0.iter().zip(band.lines()) {
        // Rows are packed in turn, over those that all threads have read.
        lines.get(row + 3).inspect(|&line| claim(line));
        for lane in (0..HALF).step_by(F::LANES) {
            let words = word(rounded(&values[lane..], per_step), rounded(&values[HALF + lane..], per_step));
            words.store(&mut lines[row].0[lane..]);
        }
    }
}

#[inline(always)]
fn pack_tile<F: Floats>(rows: &[f32], tile: &mut Tile, streams: bool) {
    if streams {
        pack_squares::<F, true>(rows, tile);
        finish_streaming();
    } else {
        pack_squares::<F, false>(rows, tile);
    }
}

/// Each weight is read once, as the rows of a square may all fall into the same few sets of the cache. Each line is written
/// whole before the next, which a write past the caches needs.
#[inline(always)]
fn pack_squares<F: Floats, const STREAM: bool>(rows: &[f32], tile: &mut Tile) {
    let stride = TILE * tile.band.panels;
    let per_step = F::splat(tile.band.per_step);
    let squares = tile.band.lines().zip(tile.panel.as_chunks_mut::<TILE>().0);
    // The mirror's words, still by rows.
    let mut pairs = [[0; TILE]; HALF];
    for (first, (lines, mirror)) in (0..).step_by(TILE).zip(squares) {
        for (upper, pairs) in pairs.iter_mut().enumerate() {
            let mut cells = [[F::Ints::splat(ROUNDER.to_bits()); TILE / 8]; 2];
            for (row, cells) in [upper, HALF + upper].into_iter().zip(&mut cells) {
                let Some(line) = lines.get_mut(row) else { break };
                let values = &rows[row * stride + first..][..TILE];
                for (cell, values) in cells.iter_mut().zip(values.chunks_exact(F::LANES)) {
                    *cell = rounded(values, per_step);
                }
                for v in 0..HALF / F::LANES {
                    put::<F, STREAM>(word(cells[v], cells[HALF / F::LANES + v]), line, v * F::LANES);
                }
            }
            for v in 0..TILE / F::LANES {
                word(cells[0][v], cells[1][v]).store(&mut pairs[v * F::LANES..]);
            }
        }
        for (column, lines) in (0..).step_by(F::LANES).zip(mirror.chunks_exact_mut(F::LANES)) {
            let mut blocks = [[F::Ints::splat(0); MOST_LANES]; 2];
            for (block, pairs) in blocks.iter_mut().zip(pairs.chunks_exact(F::LANES)) {
                for (words, pairs) in block.iter_mut().zip(pairs) {
                    *words = F::Ints::load(&pairs[column..]);
                }
                F::Ints::transpose(block);
            }
            for (i, line) in lines.iter_mut().enumerate() {
                for (v, block) in blocks[..HALF / F::LANES].iter().enumerate() {
                    put::<F, STREAM>(block[i], line, v * F::LANES);
                }
            }
        }
    }
}
