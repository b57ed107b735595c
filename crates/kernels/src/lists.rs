//! Lists of the matrix rows to add and to subtract: the sparse side of a product.

use crate::bits::Bits;
use crate::isa::{Isa, dispatch};
use crate::matrix::{TILE, padded};
use crate::simd::{Floats, Ints, MOST_LANES};

/// Each run of indices is filled up to a multiple of this with [`Lists::filler`].
pub(crate) const GROUP: usize = 4;

/// One list: `start..middle` is added and `middle..end` subtracted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: usize,
    pub middle: usize,
    pub end: usize,
    /// Whether the sum takes the place of what the output held.
    pub replace: bool,
}

/// A list of indices for each row of an output. No index exceeds `filler()`; the row sums rely on that.
#[derive(Clone, Debug, Default)]
pub struct Lists {
    width: usize,
    /// Longer than its used part, so that whole vectors can be stored at the end.
    pub(crate) indices: Vec<u32>,
    used: usize,
    pub(crate) spans: Vec<Span>,
    words: Vec<u32>,
}

impl Lists {
    /// Empties the lists, ready for a matrix of `width` rows.
    pub fn reset(&mut self, width: usize) {
        assert!(width < 1 << 31);
        (self.width, self.used) = (width, 0);
        self.spans.clear();
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The index that stands for a row of zeros.
    pub(crate) fn filler(&self) -> u32 {
        padded(self.width) as u32
    }

    /// Appends a list of the given indices, repeats included.
    pub fn push(&mut self, indices: &[u32], replace: bool) {
        assert!(indices.iter().max().is_none_or(|&index| (index as usize) < self.width));
        let start = self.used;
        self.room(indices.len())[..indices.len()].copy_from_slice(indices);
        let end = self.close(indices.len());
        self.spans.push(Span { start, middle: end, end, replace });
    }

    /// Appends a list of the set bits.
    pub fn push_ones(&mut self, isa: Isa, bits: &[u32], replace: bool) {
        let start = self.used;
        let end = self.run(isa, bits, bits, 0);
        self.spans.push(Span { start, middle: end, end, replace });
    }

    /// Appends a list that turns the sum for the bits `old` into the sum for `new`.
    pub fn push_change(&mut self, isa: Isa, old: &[u32], new: &[u32]) {
        let start = self.used;
        let middle = self.run(isa, new, old, u32::MAX);
        let end = self.run(isa, old, new, u32::MAX);
        self.spans.push(Span { start, middle, end, replace: false });
    }

    /// Starts again with a list for each column of one tile of `bits`, of the rows where that column is set.
    pub fn set_to_columns(&mut self, isa: Isa, bits: &Bits, tile: usize) {
        self.reset(bits.rows());
        let mut words = std::mem::take(&mut self.words);
        words.clear();
        words.extend((0..bits.rows()).map(|row| bits.row(row)[tile]));
        words.resize(bits.rows().next_multiple_of(MOST_LANES), 0);
        for bit in 0..TILE.min(bits.columns() - tile * TILE) as u32 {
            let start = self.used;
            let out = self.room(words.len());
            let count = dispatch!(isa, list_column(&words, bit, out));
            let end = self.close(count);
            self.spans.push(Span { start, middle: end, end, replace: true });
        }
        self.words = words;
    }

    /// Appends the positions of `bits & !(except & mask)`, and returns where they end.
    fn run(&mut self, isa: Isa, bits: &[u32], except: &[u32], mask: u32) -> usize {
        assert_eq!(bits.len() * TILE, padded(self.width));
        let out = self.room(bits.len() * TILE);
        let count = dispatch!(isa, list_ones(bits, except, mask, out));
        self.close(count)
    }

    fn room(&mut self, count: usize) -> &mut [u32] {
        let needed = self.used + count + MOST_LANES;
        if self.indices.len() < needed {
            self.indices.resize(needed, 0);
        }
        &mut self.indices[self.used..]
    }

    fn close(&mut self, count: usize) -> usize {
        let filler = self.filler();
        self.indices[self.used + count..][..GROUP].fill(filler);
        self.used += count.next_multiple_of(GROUP);
        self.used
    }
}

#[inline(always)]
fn list_ones<F: Floats>(bits: &[u32], except: &[u32], mask: u32, out: &mut [u32]) -> usize {
    let mut count = 0;
    for (k, (word, except)) in bits.iter().zip(except).enumerate() {
        for lane in (0..TILE).step_by(F::LANES) {
            let set = (word & !(except & mask)) >> lane & ((1 << F::LANES) - 1);
            F::Ints::store_positions(set, (k * TILE + lane) as u32, &mut out[count..]);
            count += set.count_ones() as usize;
        }
    }
    count
}

#[inline(always)]
fn list_column<F: Floats>(words: &[u32], bit: u32, out: &mut [u32]) -> usize {
    let mut count = 0;
    for (k, words) in words.chunks_exact(F::LANES).enumerate() {
        let set = F::mask_bits(F::splat(0.0).less((F::Ints::load(words).shr(bit) & F::Ints::splat(1)).to_floats()));
        F::Ints::store_positions(set, (k * F::LANES) as u32, &mut out[count..]);
        count += set.count_ones() as usize;
    }
    count
}
