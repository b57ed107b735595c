//! Lists of the matrix rows to add and to subtract: the sparse side of a product.
//!
//! Row sums read each list once for every tile of columns, so lists are kept small. An entry is 8 times its row, which an
//! address can scale to cache lines at no cost. It takes one 16-bit slot, or two in a list for a matrix of many rows.

mod positions;
pub(crate) mod reference;

use crate::bits::{Bits, hamming_distance, ones};
use crate::isa::{Isa, dispatch};
use crate::matrix::{TILE, padded};
use crate::simd::{Floats, Ints};
use positions::{Finder, SPILL};

/// Each run of entries is filled up to a multiple of this with [`Lists::filler`].
pub(crate) const GROUP: usize = 4;
/// The factor from a row's number to its entry.
pub(crate) const SCALE: usize = 8;

/// One list: the slots `start..middle` are added and `middle..end` subtracted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub middle: usize,
    pub end: usize,
    /// Whether the sum takes the place of what the output held.
    pub replace: bool,
    /// Whether the sum is that of the list and the anchor together.
    pub anchored: bool,
}

/// A list of rows for each row of an output. No row exceeds `filler()`; the row sums rely on that.
#[derive(Clone, Debug, Default)]
pub struct Lists {
    width: usize,
    /// The entries of all the lists. Only the start of the vector is in use.
    slots: Vec<u16>,
    used: usize,
    pub(crate) spans: Vec<Span>,
    /// The rows that most lists hold, which are summed once for all. Empty unless [`Lists::anchor_at`] was called.
    pub(crate) anchor: Span,
    anchor_bits: Vec<u32>,
    /// Whether a list may name a row twice.
    #[allow(dead_code, reason = "only the matrix unit asks")]
    pub(crate) may_repeat: bool,
    columns: (Vec<u32>, Bits),
}

/// Decodes the entries of a group, which has `GROUP` slots, or twice as many if the entries are wide.
#[inline(always)]
pub(crate) fn entries<const SLOTS: usize>(group: &[u16; SLOTS]) -> [usize; GROUP] {
    // Whole words are read, because the row sums are limited by their loads.
    let word = |k: usize| opaque(bytemuck::pod_read_unaligned::<u64>(bytemuck::cast_slice(&group[k..k + 4])) as usize);
    if SLOTS > GROUP {
        let [low, high] = [word(0), word(4)];
        return [opaque(low & 0xffff_ffff), opaque(low >> 32), opaque(high & 0xffff_ffff), opaque(high >> 32)];
    }
    let low = word(0);
    let high = opaque(low >> 32);
    [opaque(low & 0xffff), opaque((low as u32 >> 16) as usize), opaque(high & 0xffff), opaque(high >> 16)]
}

/// Returns its argument, hidden from the optimiser, which would otherwise compute addresses in vectors and pay to
/// extract them.
#[inline(always)]
#[allow(unused_mut)]
fn opaque(mut number: usize) -> usize {
    // SAFETY: there is no instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) number, options(pure, nomem, nostack, preserves_flags));
    }
    number
}

impl Lists {
    /// Empties the lists, ready for a matrix of `width` rows.
    pub fn reset(&mut self, width: usize) {
        assert!(padded(width) * SCALE <= u32::MAX as usize);
        self.width = width;
        self.used = 0;
        self.anchor = Span::default();
        self.may_repeat = false;
        self.anchor_bits.clear();
        self.spans.clear();
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The row that stands for zeros.
    pub(crate) fn filler(&self) -> usize {
        padded(self.width)
    }

    /// Whether an entry takes one slot.
    pub(crate) fn is_narrow(&self) -> bool {
        self.filler() * SCALE <= u16::MAX.into()
    }

    /// The number of slots that all the lists use together.
    pub(crate) fn used(&self) -> usize {
        self.used
    }

    /// For any span, the groups that it adds and those that it subtracts.
    #[inline(always)]
    pub(crate) fn groups<'a, const SLOTS: usize>(&'a self) -> impl Fn(&Span) -> [&'a [[u16; SLOTS]]; 2] {
        let slots = &self.slots[..];
        // SAFETY: spans are made only here, of slots that were written, and the slots never shrink.
        move |span| unsafe {
            [
                slots.get_unchecked(span.start..span.middle).as_chunks().0,
                slots.get_unchecked(span.middle..span.end).as_chunks().0,
            ]
        }
    }

    /// The rows in some slots, fillers included.
    #[inline(always)]
    pub(crate) fn rows(&self, slots: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
        let entry = |slots: &[u16]| usize::from(slots[0]) | slots.get(1).map_or(0, |&high| usize::from(high) << 16);
        self.slots[slots].chunks_exact(if self.is_narrow() { 1 } else { 2 }).map(move |slots| entry(slots) / SCALE)
    }

    /// Appends a list of the given rows, repeats included.
    pub fn push(&mut self, rows: &[u32], replace: bool) {
        assert!(rows.iter().fold(0, |most, &row| most.max(row as usize + 1)) <= self.width);
        self.may_repeat = true;
        let start = self.used;
        let end = self.run_of_rows(rows.iter().map(|&row| row as usize), rows.len());
        self.spans.push(Span { start, middle: end, end, replace, anchored: false });
    }

    /// Lets later lists of ones name only their differences from these bits. That changes the order of a sum, so it is
    /// for [packed](crate::Packed) matrices alone, where the order does not matter.
    pub fn anchor_at(&mut self, isa: Isa, bits: &[u32]) {
        let start = self.used;
        let end = self.run_of_bits(self.finder(isa), bits, bits, 0);
        self.anchor = Span { start, middle: end, end, ..Span::default() };
        self.anchor_bits.clear();
        self.anchor_bits.extend(bits);
    }

    /// Appends a list of the set bits of each row.
    pub fn push_ones(&mut self, isa: Isa, bits: &Bits, replace: bool) {
        self.push_changes(isa, bits, bits, &[], replace);
    }

    /// Like [`Lists::push_ones`], but the list of a row that is `carried` turns the sum for its bits in `old` into the
    /// sum for `new`.
    pub fn push_changes(&mut self, isa: Isa, old: &Bits, new: &Bits, carried: &[bool], replace: bool) {
        let finder = self.finder(isa);
        let anchor = std::mem::take(&mut self.anchor_bits);
        isa.vectorise(
            #[inline(always)]
            || {
                for row in 0..new.rows() {
                    let bits = new.row(row);
                    let start = self.used;
                    let carried = carried.get(row) == Some(&true);
                    let anchored =
                        !carried && !anchor.is_empty() && hamming_distance(bits, &anchor) < hamming_distance(bits, &[]);
                    let from = if carried {
                        old.row(row)
                    } else if anchored {
                        &anchor
                    } else {
                        bits
                    };
                    let middle = self.run_of_bits(finder, bits, from, if carried || anchored { u32::MAX } else { 0 });
                    let end = if carried || anchored { self.run_of_bits(finder, from, bits, u32::MAX) } else { middle };
                    self.spans.push(Span { start, middle, end, replace: replace && !carried, anchored });
                }
            },
        );
        self.anchor_bits = anchor;
    }

    /// Replaces the lists by one for each column of a tile of `bits`, which names the rows where that column is set.
    pub fn set_to_columns(&mut self, isa: Isa, bits: &Bits, tile: usize, anchored: bool) {
        self.reset(bits.rows());
        let (mut words, mut columns) = std::mem::take(&mut self.columns);
        let count = TILE.min(bits.columns() - tile * TILE);
        words.clear();
        words.extend(bits.all().iter().skip(tile).step_by(bits.columns().div_ceil(TILE)));
        words.resize(padded(bits.rows()), 0);
        if (columns.rows(), columns.columns()) != (count, bits.rows()) {
            columns = Bits::zeros(count, bits.rows());
        }
        (0..count).for_each(|bit| dispatch!(isa, gather_bit(&words, bit as u32, columns.row_mut(bit))));
        if let Some(anchor) = anchored.then(|| columns.majority(isa)).flatten() {
            self.anchor_at(isa, &anchor);
        }
        self.push_ones(isa, &columns, true);
        self.columns = (words, columns);
    }

    fn finder(&self, isa: Isa) -> Option<Finder> {
        Finder::new(isa, self.width).filter(|_| self.is_narrow())
    }

    /// Appends the positions of `bits & !(except & mask)`, and returns where they end.
    #[inline(always)]
    fn run_of_bits(&mut self, finder: Option<Finder>, bits: &[u32], except: &[u32], mask: u32) -> usize {
        assert!(bits.len() == self.width.div_ceil(TILE));
        let Some(finder) = finder else { return self.run_of_single_bits(bits, except, mask) };
        let count = finder.find(bits, except, mask, self.room(bits.len() * TILE));
        self.close(count)
    }

    fn run_of_single_bits(&mut self, bits: &[u32], except: &[u32], mask: u32) -> usize {
        let rows = ones(bits).filter(|row| (except[row / TILE] & mask) >> (row % TILE) & 1 == 0);
        self.run_of_rows(rows, hamming_distance(bits, &[]))
    }

    /// Appends at most `most` rows, and returns where they end.
    #[inline(always)]
    fn run_of_rows(&mut self, rows: impl Iterator<Item = usize>, most: usize) -> usize {
        let count = match self.is_narrow() {
            true => rows.zip(self.room(most)).map(|(row, slot)| *slot = (row * SCALE) as u16).count(),
            false => 2 * rows.zip(self.room(2 * most).as_chunks_mut().0).map(|(row, slots)| *slots = wide(row)).count(),
        };
        self.close(count)
    }

    /// Ends a run of slots that were just written: pads its last group with fillers, and returns where it ends.
    #[inline(always)]
    fn close(&mut self, slots: usize) -> usize {
        let [low, high] = wide(self.filler());
        let narrow = self.is_narrow();
        let fillers = [[low, if narrow { low } else { high }]; GROUP];
        self.slots[self.used + slots..][..2 * GROUP].copy_from_slice(fillers.as_flattened());
        self.used += if narrow { slots.next_multiple_of(GROUP) } else { slots.next_multiple_of(2 * GROUP) };
        self.used
    }

    #[inline(always)]
    fn room(&mut self, slots: usize) -> &mut [u16] {
        let needed = self.used + slots + SPILL;
        if self.slots.len() < needed {
            self.slots.resize(needed, 0);
        }
        &mut self.slots[self.used..]
    }
}

/// A row's entry as two slots.
#[inline(always)]
fn wide(row: usize) -> [u16; 2] {
    [(row * SCALE) as u16, ((row * SCALE) >> 16) as u16]
}

/// Collects one bit of each word.
#[inline(always)]
fn gather_bit<F: Floats>(words: &[u32], bit: u32, out: &mut [u32]) {
    for (out, words) in out.iter_mut().zip(words.as_chunks::<TILE>().0) {
        *out = 0;
        for lane in (0..TILE).step_by(F::LANES) {
            let set = (F::Ints::load(&words[lane..]).shr(bit) & F::Ints::splat(1)).to_floats();
            *out |= F::mask_bits(F::splat(0.0).less(set)) << lane;
        }
    }
}
