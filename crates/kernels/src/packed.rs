//! Fixed-point matrices, two cells to a word, and the sums of their rows.
//!
//! A cell is a whole number of steps, within ±8191. In each tile of 32 columns, word `l` is
//! `65536 * cell[16 + l] + cell[l] + 8192`. Four words can then be added as they are without the halves meeting, so
//! the sum is widened to 32 bits once in four rows. That costs no more than the cache takes to deliver the rows, and
//! unlike 16-bit sums it cannot overflow, so the step depends on the largest cell alone.

use crate::isa::{Isa, dispatch};
use crate::lists::{GROUP, Lists};
use crate::math::ROUNDER;
use crate::matrix::{Line, TILE, padded};
use crate::simd::{Floats, Ints, MOST_LANES};
use bytemuck::Zeroable;
use std::marker::PhantomData;

/// Words in a tile of columns.
pub(crate) const HALF: usize = TILE / 2;
/// The word for two zeros.
pub(crate) const ZEROS: u32 = 8192;

/// A matrix in fixed point. Rows of zeros follow its own, up to and including [`Lists::filler`].
#[derive(Clone, Debug)]
pub struct Packed {
    rows: usize,
    columns: usize,
    lines: Vec<Line>,
    /// What one unit of a cell stands for.
    pub step: f32,
}

impl Packed {
    /// The most steps that a cell holds.
    pub const LIMIT: f32 = 8191.0;
    /// The longest list whose sum is sure to fit in 32 bits.
    pub const LONGEST_LIST: usize = 1 << 18;

    pub fn zeros(rows: usize, columns: usize) -> Packed {
        let lines = vec![Line::zeroed(); (padded(rows) + 1) * columns.div_ceil(TILE)];
        let mut packed = Packed { rows, columns, lines, step: 1.0 };
        bytemuck::cast_slice_mut(&mut packed.lines).fill(ZEROS);
        packed
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Words in a row.
    pub fn stride(&self) -> usize {
        padded(self.columns) / 2
    }

    pub(crate) fn words(&self) -> &[u32] {
        bytemuck::cast_slice(&self.lines)
    }

    /// The words of all rows, for [`Isa::pack_row`].
    pub fn words_mut(&mut self) -> &mut [u32] {
        let length = self.rows * self.stride();
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..length]
    }

    /// Splits a matrix and its transpose into tiles of 32 rows, which threads can fill apart from each other.
    pub fn tiles<'a>(&'a mut self, transpose: &'a mut Packed) -> Vec<Tile<'a>> {
        assert_eq!((self.rows, self.columns, self.step), (transpose.columns, transpose.rows, transpose.step));
        let (stride, transpose_stride, per_step) = (self.stride(), transpose.stride(), 1.0 / self.step);
        let strips: *mut u32 = transpose.lines.as_mut_ptr().cast();
        let tile = |(k, rows): (usize, &'a mut [u32])| {
            let strip = strips.wrapping_add(k * HALF);
            Tile { rows, stride, strip, transpose_stride, per_step, transpose: PhantomData }
        };
        self.words_mut().chunks_mut(TILE * stride).enumerate().map(tile).collect()
    }
}

/// Up to 32 rows of a matrix, and the same cells of its transpose: one cache line in each row of that.
pub struct Tile<'a> {
    pub(crate) rows: &'a mut [u32],
    pub(crate) stride: usize,
    strip: *mut u32,
    transpose_stride: usize,
    pub(crate) per_step: f32,
    transpose: PhantomData<&'a mut [u32]>,
}

// SAFETY: the pointer is used only to reach this tile's own lines, which no other tile shares.
unsafe impl Send for Tile<'_> {}

impl Tile<'_> {
    /// This tile's words in one row of the transpose.
    #[inline(always)]
    pub(crate) fn column(&mut self, column: usize) -> &mut [u32] {
        assert!(column < 2 * self.stride);
        // SAFETY: `tiles` checked that the transpose has a row for each padded column and a line in it for each tile,
        // and it stays borrowed for as long as the tile lives.
        unsafe { std::slice::from_raw_parts_mut(self.strip.add(column * self.transpose_stride), HALF) }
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
    /// Rounds `values * factor`, which must be within [`Packed::LIMIT`], into one row of words.
    pub fn pack_row(self, values: &[f32], factor: f32, out: &mut [u32]) {
        dispatch!(self, pack_row(values, factor, out))
    }

    /// Rounds a tile's padded rows into it.
    pub fn pack_tile(self, rows: &[f32], tile: &mut Tile) {
        assert_eq!(rows.len(), 2 * tile.rows.len());
        self.pack_row(rows, tile.per_step, tile.rows);
        dispatch!(self, pack_columns(rows, tile))
    }

    /// Adds each list's sum of rows to one padded row of `out`. With a step that is a power of two, nothing is rounded.
    pub fn add_packed_rows(self, matrix: &Packed, lists: &Lists, out: &mut [f32]) {
        assert_eq!((lists.width(), out.len()), (matrix.rows, lists.spans.len() * 2 * matrix.stride()));
        dispatch!(self, add_packed_rows(matrix, lists, out))
    }
}

#[inline(always)]
fn word<F: Floats>(low: F, high: F, factor: F) -> F::Ints {
    let (low, high) = (low.mul_add(factor, F::splat(ROUNDER)), high.mul_add(factor, F::splat(ROUNDER)));
    // The shift drops the rounder's own bits from the high half.
    high.to_bits().shl(16) + low.to_bits() + F::Ints::splat(ZEROS.wrapping_sub(ROUNDER.to_bits()))
}

#[inline(always)]
fn pack_row<F: Floats>(values: &[f32], factor: f32, out: &mut [u32]) {
    for (tile, words) in values.as_chunks::<TILE>().0.iter().zip(out.as_chunks_mut::<HALF>().0) {
        for lane in (0..HALF).step_by(F::LANES) {
            word(F::load(&tile[lane..]), F::load(&tile[HALF + lane..]), F::splat(factor)).store(&mut words[lane..]);
        }
    }
}

#[inline(always)]
fn pack_columns<F: Floats>(rows: &[f32], tile: &mut Tile) {
    let (stride, factor) = (2 * tile.stride, F::splat(tile.per_step));
    for column in (0..stride).step_by(F::LANES) {
        for lane in (0..HALF).step_by(F::LANES) {
            let mut block = [F::Ints::splat(0); MOST_LANES];
            for (i, words) in block[..F::LANES].iter_mut().enumerate() {
                let low = rows.get((lane + i) * stride + column..).unwrap_or_default();
                let high = rows.get((HALF + lane + i) * stride + column..).unwrap_or_default();
                let low = if low.len() < F::LANES { F::splat(0.0) } else { F::load(low) };
                let high = if high.len() < F::LANES { F::splat(0.0) } else { F::load(high) };
                *words = word(low, high, factor);
            }
            // Interleaving the two halves of the block log₂(LANES) times transposes it.
            for _ in 0..F::LANES.ilog2() {
                let old = block;
                for i in 0..F::LANES / 2 {
                    (block[2 * i], block[2 * i + 1]) = old[i].interleave(old[i + F::LANES / 2]);
                }
            }
            for (i, words) in block[..F::LANES].iter().enumerate() {
                words.store(&mut tile.column(column + i)[lane..]);
            }
        }
    }
}

#[inline(always)]
fn add_packed_rows<F: Floats>(matrix: &Packed, lists: &Lists, out: &mut [f32]) {
    // A pass takes as many tiles as the registers hold sums for, and serves every list, so that its part of the
    // matrix stays in cache even when the whole would not.
    let most = ((F::REGISTERS - 4) * F::LANES / TILE).min(8);
    let tiles = matrix.stride() / HALF;
    let mut first = 0;
    for passes_left in (1..=tiles.div_ceil(most)).rev() {
        let count = (tiles - first).div_ceil(passes_left).min(most);
        match count {
            1 => pass::<F, 1>(matrix, lists, first, out),
            2 => pass::<F, 2>(matrix, lists, first, out),
            3 => pass::<F, 3>(matrix, lists, first, out),
            4 => pass::<F, 4>(matrix, lists, first, out),
            5 => pass::<F, 5>(matrix, lists, first, out),
            6 => pass::<F, 6>(matrix, lists, first, out),
            7 => pass::<F, 7>(matrix, lists, first, out),
            _ => pass::<F, 8>(matrix, lists, first, out),
        }
        first += count;
    }
}

/// Sums tiles `first..first + N` of the listed rows.
#[inline(always)]
fn pass<F: Floats, const N: usize>(matrix: &Packed, lists: &Lists, first: usize, out: &mut [f32]) {
    let (stride, vectors) = (matrix.stride(), HALF / F::LANES);
    assert!((first + N) * HALF <= stride && lists.width() == matrix.rows);
    let words = &matrix.words()[first * HALF..];
    for (span, out) in lists.spans.iter().zip(out.chunks_exact_mut(2 * stride)) {
        let mut whole = [[F::Ints::splat(0); 2]; N];
        let mut high = whole;
        macro_rules! accumulate {
            ($range:expr, $sign:tt) => {
                for group in lists.indices[$range].as_chunks::<GROUP>().0 {
                    // SAFETY: no index exceeds the filler, the matrix has that row, and the tiles lie within a row.
                    let [a, b, c, d] = group.map(|i| unsafe { words.get_unchecked(i as usize * stride..).get_unchecked(..N * HALF) });
                    for tile in 0..N {
                        for v in 0..vectors {
                            let at = tile * HALF + v * F::LANES;
                            let sum = (F::Ints::load(&a[at..]) + F::Ints::load(&b[at..]))
                                + (F::Ints::load(&c[at..]) + F::Ints::load(&d[at..]));
                            whole[tile][v] = whole[tile][v] $sign sum;
                            high[tile][v] = high[tile][v] $sign sum.sar(16);
                        }
                    }
                }
            };
        }
        accumulate!(span.start..span.middle, +);
        accumulate!(span.middle..span.end, -);

        let net_rows = ((span.middle - span.start) as u32).wrapping_sub((span.end - span.middle) as u32);
        let zeros = F::Ints::splat(net_rows.wrapping_mul(ZEROS));
        let out = &mut out[first * TILE..][..N * TILE];
        for tile in 0..N {
            for v in 0..vectors {
                let low = whole[tile][v] - high[tile][v].shl(16) - zeros;
                for (half, sum) in [(0, low), (HALF, high[tile][v])] {
                    let out = &mut out[tile * TILE + half + v * F::LANES..];
                    let old = if span.replace { F::splat(0.0) } else { F::load(out) };
                    sum.to_floats().mul_add(F::splat(matrix.step), old).store(out);
                }
            }
        }
    }
}
