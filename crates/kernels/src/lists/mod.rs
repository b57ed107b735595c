//! Lists of the matrix rows to add and to subtract: the sparse side of a product.
//!
//! Row sums read each list once for every tile of columns, so lists are kept small. An entry is 8 times its row, which an
//! address can scale to cache lines at no cost. It takes one 16-bit slot, or two in a list for a matrix of many rows.

mod bundles;
mod listing;
mod positions;
pub(crate) mod reference;
mod span;

pub(crate) use bundles::{BUNDLE, CLASSES, members, toggled_before};
pub use listing::Listing;
pub(crate) use span::{Origin, Span};

use crate::bits::{Bits, hamming_distance, ones};
use crate::isa::Isa;
use crate::matrix::{TILE, padded};
use positions::{Finder, SPILL};
use std::ops::Range;

/// Each run of entries is filled up to a multiple of this with [`Lists::filler`].
pub(crate) const GROUP: usize = 4;
/// The factor from a row's number to its entry.
pub(crate) const SCALE: usize = 8;

/// A list of rows for each row of an output. No row exceeds `filler()`; the row sums rely on that.
#[derive(Clone, Debug, Default)]
pub struct Lists {
    width: usize,
    /// The entries of all the lists. Only the start of the vector is in use.
    slots: Vec<u16>,
    used: usize,
    /// Each list begins where the last one ends.
    spans: Vec<Span>,
    /// The first so many slots name the rows that most lists hold, which are summed once for all.
    anchor_slots: usize,
    anchor_bits: Vec<u32>,
    /// The number of rows of the output, if the spans are the classes of bundles.
    bundled: Option<usize>,
    /// Whether a list may name a row twice.
    #[allow(dead_code, reason = "only the matrix unit asks")]
    pub(crate) may_repeat: bool,
    columns: Bits,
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
        self.anchor_slots = 0;
        self.bundled = None;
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
        Lists::is_narrow_for(self.width)
    }

    fn is_narrow_for(width: usize) -> bool {
        padded(width) * SCALE <= u16::MAX.into()
    }

    /// The number of slots that all the lists use together.
    pub(crate) fn used(&self) -> usize {
        self.used
    }

    pub(crate) fn slots(&self) -> &[u16] {
        &self.slots
    }

    pub(crate) fn anchor_slots(&self) -> usize {
        self.anchor_slots
    }

    pub(crate) fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// The number of rows of the output.
    pub(crate) fn outputs(&self) -> usize {
        self.bundled.unwrap_or(self.spans.len())
    }

    pub(crate) fn is_bundled(&self) -> bool {
        self.bundled.is_some()
    }

    /// Whether each sum is made of its own list alone.
    pub(crate) fn are_apart(&self) -> bool {
        !self.is_bundled() && self.spans.iter().all(|span| span.origin() == Origin::Nothing)
    }

    /// Each span, with the slots that it adds and those that it subtracts.
    #[inline(always)]
    pub(crate) fn each(&self) -> impl Iterator<Item = (Span, [Range<usize>; 2])> {
        self.spans.iter().scan(self.anchor_slots, |start, &span| {
            let slots = span.slots(*start);
            *start = slots[1].end;
            Some((span, slots))
        })
    }

    /// The rows in some slots, fillers included.
    #[inline(always)]
    pub(crate) fn rows(&self, slots: Range<usize>) -> impl Iterator<Item = usize> {
        let entry = |slots: &[u16]| usize::from(slots[0]) | slots.get(1).map_or(0, |&high| usize::from(high) << 16);
        self.slots[slots].chunks_exact(if self.is_narrow() { 1 } else { 2 }).map(move |slots| entry(slots) / SCALE)
    }

    /// Appends a list of the given rows, repeats included.
    pub fn push(&mut self, rows: &[u32], replace: bool) {
        assert!(rows.iter().fold(0, |most, &row| most.max(row as usize + 1)) <= self.width);
        assert!(!self.is_bundled());
        self.may_repeat = true;
        let added = self.run_of_rows(rows.iter().map(|&row| row as usize), rows.len());
        self.spans.push(Span::new(added, 0, Origin::Nothing, replace));
    }

    /// Lets the lists of ones, which must all follow, name only their differences from these bits. That changes the order of a
    /// sum, so it is for [packed](crate::Packed) matrices alone, where the order does not matter.
    pub fn anchor_at(&mut self, isa: Isa, bits: &[u32]) {
        assert!(self.used == 0 && self.spans.is_empty());
        if !bits.is_empty() {
            self.anchor_slots = self.run_of_bits(self.finder(isa), bits, bits, 0);
        }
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
        self.push_rows(isa, new, replace, |row| (carried.get(row) == Some(&true)).then(|| old.row(row)), false);
    }

    /// Appends a list for each row of bits, which names its differences from the `carried` bits if there are any. Otherwise it names
    /// those from the nearest of zeros, the anchor and, if the lists are `chained`, the row before.
    #[inline(always)]
    fn push_rows<'a>(
        &mut self,
        isa: Isa,
        rows: &'a Bits,
        replace: bool,
        carried: impl Fn(usize) -> Option<&'a [u32]>,
        chained: bool,
    ) {
        assert!(!self.is_bundled());
        let finder = self.finder(isa);
        let anchor = std::mem::take(&mut self.anchor_bits);
        isa.vectorise(
            #[inline(always)]
            || {
                for row in 0..rows.rows() {
                    let bits = rows.row(row);
                    let carried = carried(row);
                    let previous = if chained && row > 0 { rows.row(row - 1) } else { &[] };
                    let (origin, from) = match carried {
                        Some(old) => (Origin::Nothing, old),
                        None => nearest(bits, [(Origin::Anchor, &anchor), (Origin::Previous, previous)]),
                    };
                    let (except, mask) = if from.is_empty() { (bits, 0) } else { (from, u32::MAX) };
                    let added = self.run_of_bits(finder, bits, except, mask);
                    let subtracted = if from.is_empty() { 0 } else { self.run_of_bits(finder, from, bits, mask) };
                    self.spans.push(Span::new(added, subtracted, origin, replace && carried.is_none()));
                }
            },
        );
        self.anchor_bits = anchor;
    }

    /// Replaces the lists by one for each column of a tile of `bits`, which names the rows where that column is set. For a
    /// matrix that `is_packed`, a list may name only its differences from most others, or from its neighbour, as suits pictures.
    pub fn set_to_columns(&mut self, isa: Isa, bits: &Bits, tile: usize, is_packed: bool) {
        self.reset(bits.rows());
        let mut columns = std::mem::take(&mut self.columns);
        bits.transpose_tile(isa, tile, &mut columns);
        if let Some(anchor) = is_packed.then(|| columns.majority(isa)).flatten() {
            self.anchor_at(isa, &anchor);
        }
        self.push_rows(isa, &columns, true, |_| None, is_packed);
        self.columns = columns;
    }

    fn finder(&self, isa: Isa) -> Option<Finder> {
        Finder::new(isa, self.width).filter(|_| self.is_narrow())
    }

    /// Appends the positions of `bits & !(except & mask)`, and returns the number of their slots.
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

    /// Appends at most `most` rows, and returns the number of their slots.
    #[inline(always)]
    fn run_of_rows(&mut self, rows: impl Iterator<Item = usize>, most: usize) -> usize {
        let count = match self.is_narrow() {
            true => rows.zip(self.room(most)).map(|(row, slot)| *slot = (row * SCALE) as u16).count(),
            false => 2 * rows.zip(self.room(2 * most).as_chunks_mut().0).map(|(row, slots)| *slots = wide(row)).count(),
        };
        self.close(count)
    }

    /// Ends a run of slots that were just written: pads its last group with fillers, and returns its length.
    #[inline(always)]
    fn close(&mut self, slots: usize) -> usize {
        let [low, high] = wide(self.filler());
        let narrow = self.is_narrow();
        let fillers = [[low, if narrow { low } else { high }]; GROUP];
        self.slots[self.used + slots..][..2 * GROUP].copy_from_slice(fillers.as_flattened());
        let length = if narrow { slots.next_multiple_of(GROUP) } else { slots.next_multiple_of(2 * GROUP) };
        self.used += length;
        length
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

/// Of zeros and some other origins, the one whose bits are nearest. Empty bits stand for zeros, and for an origin that is absent.
#[inline(always)]
fn nearest<'a>(bits: &[u32], others: [(Origin, &'a [u32]); 2]) -> (Origin, &'a [u32]) {
    let mut best = (Origin::Nothing, &[][..]);
    let mut least = None;
    for other in others.into_iter().filter(|other| !other.1.is_empty()) {
        // A second run of entries has fillers of its own.
        let distance = hamming_distance(bits, other.1) + GROUP;
        if distance
            < *least.get_or_insert_with(
                #[inline(always)]
                || hamming_distance(bits, &[]),
            )
        {
            (best, least) = (other, Some(distance));
        }
    }
    best
}

/// A row's entry as two slots.
#[inline(always)]
fn wide(row: usize) -> [u16; 2] {
    [(row * SCALE) as u16, ((row * SCALE) >> 16) as u16]
}
