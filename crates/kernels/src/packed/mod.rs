//! Fixed-point matrices, two cells to a word, and the sums of their rows.
//!
//! A cell is a whole number of steps, within ±8191. In each tile of 32 columns, word `l` is
//! `65536 * cell[16 + l] + cell[l] + 8192`. Four words can then be added as they are without the halves meeting, so
//! the sum is widened to 32 bits once in four rows. That costs no more than the cache takes to deliver the rows, and
//! unlike 16-bit sums it cannot overflow, so the step depends on the largest cell alone.
//!
//! A tile of a row is one cache line, and the lines of one tile in all the rows form a panel. Sums go panel by panel, each
//! for all the lists, so that rows come from the first-level cache: that is nearly twice as fast as reading whole rows
//! from the second.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
mod reference;

use crate::isa::{Isa, dispatch};
use crate::lists::{GROUP, Lists, SCALE, entries};
use crate::math::ROUNDER;
use crate::matrix::{Line, TILE, padded};
use crate::simd::{Floats, Ints, MOST_LANES, finish_streaming, prefetch};

/// Words in a tile of columns.
pub(crate) const HALF: usize = TILE / 2;
/// The word for two zeros.
pub(crate) const ZEROS: u32 = 8192;
/// About as many lines as the first-level cache holds.
const CACHE_LINES: usize = 800;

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

    /// Splits the first rows into bands of the given sizes, which threads can fill apart from each other.
    pub fn bands(&mut self, sizes: impl Iterator<Item = usize>) -> Vec<Band<'_>> {
        let height = self.height();
        let rows = self.rows;
        let per_step = 1.0 / self.step;
        let mut rest: Vec<&mut [Line]> = self.lines.chunks_mut(height).map(|panel| &mut panel[..rows]).collect();
        let band = |size: usize| {
            let take = |rest: &mut _| <[Line]>::split_off_mut(rest, ..size).expect("the bands lie within the matrix");
            Band { panels: rest.iter_mut().map(take).collect(), per_step }
        };
        sizes.map(band).collect()
    }

    /// Splits a matrix and its transpose into tiles of 32 rows.
    pub fn tiles<'a>(&'a mut self, transpose: &'a mut Packed) -> Vec<Tile<'a>> {
        assert_eq!((self.rows, self.columns, self.step), (transpose.columns, transpose.rows, transpose.step));
        let rows = self.rows;
        let height = transpose.height();
        let bands = self.bands((0..rows).step_by(TILE).map(|first| TILE.min(rows - first)));
        bands.into_iter().zip(transpose.lines.chunks_mut(height)).map(|(band, panel)| Tile { band, panel }).collect()
    }
}

/// Some rows of a matrix: their lines in each panel.
pub struct Band<'a> {
    pub(crate) panels: Vec<&'a mut [Line]>,
    pub(crate) per_step: f32,
}

/// Up to 32 rows of a matrix, and the panel of its transpose that holds the same cells.
pub struct Tile<'a> {
    pub(crate) band: Band<'a>,
    pub(crate) panel: &'a mut [Line],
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
        assert_eq!(rows.len(), TILE * tile.band.panels.iter().map(|lines| lines.len()).sum::<usize>());
        dispatch!(self, pack_tile(rows, tile, streams))
    }

    /// Adds each list's sum of rows to one padded row of `out`. With a step that is a power of two, nothing is rounded.
    pub fn add_packed_rows(self, matrix: &Packed, lists: &Lists, out: &mut [f32]) {
        assert_eq!((lists.width(), out.len()), (matrix.rows, lists.spans.len() * padded(matrix.columns)));
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if self.level == crate::isa::Level::Avx512 && amx::is_quicker(lists) {
            // SAFETY: an `Isa` of this level exists only if its features were detected.
            return unsafe { amx::add_packed_rows(matrix, lists, out) };
        }
        if !out.is_empty() {
            dispatch!(self, add_packed_rows(matrix, lists, out))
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
    for (values, lines) in values.as_chunks::<TILE>().0.iter().zip(&mut band.panels) {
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
    let stride = TILE * tile.band.panels.len();
    let per_step = F::splat(tile.band.per_step);
    let squares = tile.band.panels.iter_mut().zip(tile.panel.as_chunks_mut::<TILE>().0);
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

#[inline(always)]
fn add_packed_rows<F: Floats>(matrix: &Packed, lists: &Lists, out: &mut [f32]) {
    // Several panels share a pass if they fit in the cache together, or if not even one does.
    let cached = match CACHE_LINES / matrix.height() {
        0 if matrix.height() > 2 * CACHE_LINES => 4,
        count => count,
    };
    let most = cached.min((F::REGISTERS - 4) * F::LANES / TILE);
    let mut first = 0;
    while first < matrix.panels() {
        first += match (lists.is_narrow(), most.min(matrix.panels() - first)) {
            (true, 4..) => pass::<F, 4, GROUP>(matrix, lists, first, out),
            (true, 2..) => pass::<F, 2, GROUP>(matrix, lists, first, out),
            (true, _) => pass::<F, 1, GROUP>(matrix, lists, first, out),
            (false, 2..) => pass::<F, 2, { 2 * GROUP }>(matrix, lists, first, out),
            (false, _) => pass::<F, 1, { 2 * GROUP }>(matrix, lists, first, out),
        };
    }
}

/// The vector at an entry's row.
///
/// # Safety
/// It must lie within the words, which must begin at a vector of a line.
#[inline(always)]
unsafe fn load<F: Floats>(words: &[u32], entry: usize) -> F::Ints {
    // SSE2 can add a vector straight from memory only if it is known to be aligned.
    // SAFETY: the caller's promise. A vector is plain words, and lines are aligned for the widest.
    unsafe { words.as_ptr().add(entry * (HALF / SCALE)).cast::<F::Ints>().read() }
}

/// Sums the listed rows in `N` panels from `first` on, where a group of entries has `SLOTS` slots. Returns `N`.
#[inline(always)]
fn pass<F: Floats, const N: usize, const SLOTS: usize>(
    matrix: &Packed,
    lists: &Lists,
    first: usize,
    out: &mut [f32],
) -> usize {
    let height = matrix.height();
    let stride = padded(matrix.columns);
    let step = F::splat(matrix.step);
    assert!(lists.width() == matrix.rows && lists.is_narrow() == (SLOTS == GROUP));
    let (lines, rest) = matrix.lines[first * height..].split_at(N * height);
    let words: &[u32] = bytemuck::cast_slice(lines);
    let nothing = Sums::<F, N> { whole: [[F::Ints::splat(0); 2]; N], high: [[F::Ints::splat(0); 2]; N], groups: 0 };
    let groups = lists.groups::<SLOTS>();
    let mut anchor = nothing;
    // SAFETY: no row of a list exceeds its filler, and by the assertion each of the panels has a line for that.
    unsafe { anchor.add::<SLOTS, false>(words, height, groups(&lists.anchor)[0]) };
    // Rows are read in no order that the CPU could foresee, so each list fetches its share of the next panels. Lines come
    // in pairs.
    let share = if lists.used() < height { 0 } else { rest.len().min(N * height).div_ceil(2 * lists.spans.len()) };
    let mut next = rest.as_ptr();
    for (span, out) in lists.spans.iter().zip(out.chunks_exact_mut(stride)) {
        let end = next.wrapping_add(2 * share);
        while next < end {
            prefetch::<2>(next);
            next = next.wrapping_add(2);
        }
        let out = &mut out[first * TILE..][..N * TILE];
        for half in 0..2 * N {
            prefetch::<1>(out.as_ptr().wrapping_add(4 * stride + half * HALF));
        }
        let [added, subtracted] = groups(span);
        let mut sums = if span.anchored { anchor } else { nothing };
        // SAFETY: as above.
        unsafe {
            sums.add::<SLOTS, false>(words, height, added);
            sums.add::<SLOTS, true>(words, height, subtracted);
        }
        if span.replace { sums.write::<true>(step, out) } else { sums.write::<false>(step, out) }
    }
    N
}

/// For the one or two vectors of a line in each of `N` panels, the sums of whole words and of their high halves.
#[derive(Clone, Copy)]
struct Sums<F: Floats, const N: usize> {
    whole: [[F::Ints; 2]; N],
    high: [[F::Ints; 2]; N],
    /// The number of groups that were added, less the number that were subtracted.
    groups: u32,
}

impl<F: Floats, const N: usize> Sums<F, N> {
    /// Adds the sums, in units of `step`, to `N` tiles of a row, or puts them in their place.
    #[inline(always)]
    fn write<const REPLACE: bool>(&self, step: F, out: &mut [f32]) {
        let zeros = F::Ints::splat(self.groups.wrapping_mul(GROUP as u32 * ZEROS));
        for tile in 0..N {
            for v in 0..HALF / F::LANES {
                let high = self.high[tile][v];
                for (half, sum) in [(0, self.whole[tile][v] - high.shl(16) - zeros), (HALF, high)] {
                    let out = &mut out[tile * TILE + half + v * F::LANES..];
                    sum.to_floats().mul_add(step, if REPLACE { F::splat(0.0) } else { F::load(out) }).store(out);
                }
            }
        }
    }

    /// Adds or subtracts the rows of some groups.
    ///
    /// # Safety
    /// `words` must be `N` panels of `height` lines, and every row must be below that.
    #[inline(always)]
    unsafe fn add<const SLOTS: usize, const SUBTRACT: bool>(
        &mut self,
        words: &[u32],
        height: usize,
        groups: &[[u16; SLOTS]],
    ) {
        for group in groups {
            let [a, b, c, d] = entries(group);
            for tile in 0..N {
                for v in 0..HALF / F::LANES {
                    // SAFETY: the caller's promise.
                    let sum = unsafe {
                        let words = words.get_unchecked(tile * height * HALF + v * F::LANES..);
                        (load::<F>(words, a) + load::<F>(words, b)) + (load::<F>(words, c) + load::<F>(words, d))
                    };
                    let whole = &mut self.whole[tile][v];
                    let high = &mut self.high[tile][v];
                    (*whole, *high) = if SUBTRACT {
                        (*whole - sum, *high - sum.sar(16))
                    } else {
                        (*whole + sum, *high + sum.sar(16))
                    };
                }
            }
        }
        let count = groups.len() as u32;
        self.groups = self.groups.wrapping_add(if SUBTRACT { count.wrapping_neg() } else { count });
    }
}
