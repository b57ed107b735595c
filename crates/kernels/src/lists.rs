//! Lists of the matrix rows to add and to subtract: the sparse side of a product.
//!
//! Row sums read each list once for every tile of columns, so lists are kept small. An entry is 8 times its row, which an
//! address can scale to cache lines at no cost. It takes one 16-bit slot, or two in a list for a matrix of many rows.

use crate::bits::{Bits, ones};
use crate::isa::{Isa, Level, dispatch};
use crate::matrix::{TILE, padded};
use crate::simd::{Floats, Ints};

/// Each run of entries is filled up to a multiple of this with [`Lists::filler`].
pub(crate) const GROUP: usize = 4;
/// An entry divided by its row.
pub(crate) const SCALE: usize = 8;
/// Slots that a vector store may touch past the end of a run.
const SPILL: usize = 64;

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
    /// Longer than its used part.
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

/// The entries of a group that has `GROUP` slots, or twice as many.
#[inline(always)]
pub(crate) fn entries<const SLOTS: usize>(group: &[u16; SLOTS]) -> [usize; GROUP] {
    // Whole words are read, because the row sums are limited by their loads.
    let pair = |k: usize| usize::from(group[k]) | usize::from(group[k + 1]) << 16;
    if SLOTS > GROUP {
        return [opaque(pair(0)), opaque(pair(2)), opaque(pair(4)), opaque(pair(6))];
    }
    let (low, high) = (opaque(pair(0)), opaque(pair(2)));
    [opaque(low & 0xffff), opaque(low >> 16), opaque(high & 0xffff), opaque(high >> 16)]
}

/// The same number, hidden from the compiler, which would compute addresses in vectors and pay to take them out again.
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
        (self.width, self.used, self.anchor, self.may_repeat) = (width, 0, Span::default(), false);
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

    /// The slots of all the lists together.
    pub(crate) fn used(&self) -> usize {
        self.used
    }

    /// The groups that a span adds, and those that it subtracts.
    #[inline(always)]
    pub(crate) fn groups<const SLOTS: usize>(&self, span: &Span) -> [&[[u16; SLOTS]]; 2] {
        // SAFETY: spans are made only here, of slots that were written, and the slots never shrink.
        let (added, subtracted) = unsafe {
            (self.slots.get_unchecked(span.start..span.middle), self.slots.get_unchecked(span.middle..span.end))
        };
        [added.as_chunks().0, subtracted.as_chunks().0]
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
        let end = self.run_of_bits(isa, bits, bits, 0);
        self.anchor = Span { start, middle: end, end, ..Span::default() };
        self.anchor_bits.clear();
        self.anchor_bits.extend(bits);
    }

    /// Appends a list of the set bits.
    pub fn push_ones(&mut self, isa: Isa, bits: &[u32], replace: bool) {
        let (start, anchor) = (self.used, std::mem::take(&mut self.anchor_bits));
        let span = if !anchor.is_empty() && isa.differences(bits, &anchor) < isa.differences(bits, &[]) {
            Span { replace, anchored: true, ..self.change(isa, &anchor, bits) }
        } else {
            let end = self.run_of_bits(isa, bits, bits, 0);
            Span { start, middle: end, end, replace, anchored: false }
        };
        self.spans.push(span);
        self.anchor_bits = anchor;
    }

    /// Appends a list that turns the sum for the bits `old` into the sum for `new`.
    pub fn push_change(&mut self, isa: Isa, old: &[u32], new: &[u32]) {
        let span = self.change(isa, old, new);
        self.spans.push(span);
    }

    fn change(&mut self, isa: Isa, old: &[u32], new: &[u32]) -> Span {
        let start = self.used;
        let middle = self.run_of_bits(isa, new, old, u32::MAX);
        Span { start, middle, end: self.run_of_bits(isa, old, new, u32::MAX), ..Span::default() }
    }

    /// Starts again with a list for each column of one tile of `bits`, of the rows where that column is set.
    pub fn set_to_columns(&mut self, isa: Isa, bits: &Bits, tile: usize, anchored: bool) {
        self.reset(bits.rows());
        let ((mut words, mut columns), count) =
            (std::mem::take(&mut self.columns), TILE.min(bits.columns() - tile * TILE));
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
        (0..count).for_each(|bit| self.push_ones(isa, columns.row(bit), true));
        self.columns = (words, columns);
    }

    /// Appends the positions of `bits & !(except & mask)`, and returns where they end.
    fn run_of_bits(&mut self, isa: Isa, bits: &[u32], except: &[u32], mask: u32) -> usize {
        assert!(bits.len() == self.width.div_ceil(TILE) && except.len() == bits.len());
        if !self.is_narrow() || isa.level == Level::Scalar {
            let rows = ones(bits).filter(|row| (except[row / TILE] & mask) >> (row % TILE) & 1 == 0);
            return self.run_of_rows(rows, bits.iter().map(|word| word.count_ones() as usize).sum());
        }
        let out = self.room(bits.len() * TILE);
        let count = match isa.level {
            // SAFETY: the level vouches for the other features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if is_x86_feature_detected!("avx512vbmi2") => unsafe { compress(bits, except, mask, out) },
            // SAFETY: the level vouches for the features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if bits.len() >= 8 => unsafe { peel(bits, except, mask, out) },
            _ => look_up(bits, except, mask, out),
        };
        self.close(count)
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

    /// Takes in the slots that were just written, fills up their last group, and returns where it ends.
    #[inline(always)]
    fn close(&mut self, slots: usize) -> usize {
        let ([low, high], narrow) = (wide(self.filler()), self.is_narrow());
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

/// For each byte, the entries of its set bits, and how many there are.
static BYTES: ([[u16; 8]; 256], [u8; 256]) = {
    let (mut entries, mut counts) = ([[0; 8]; 256], [0; 256]);
    let mut byte = 0;
    while byte < 256 {
        let mut rest = byte as u8;
        while rest != 0 {
            entries[byte][counts[byte] as usize] = (rest.trailing_zeros() as usize * SCALE) as u16;
            rest &= rest - 1;
            counts[byte] += 1;
        }
        byte += 1;
    }
    (entries, counts)
};

/// For each byte of a narrow row, its first bit's entry in every lane. A counter would be spread out anew for each.
static FIRSTS: [[u16; 8]; (1 << 16) / (8 * SCALE)] = {
    let (mut firsts, mut byte) = ([[0; 8]; _], 0);
    while byte < firsts.len() {
        firsts[byte] = [(byte * 8 * SCALE) as u16; 8];
        byte += 1;
    }
    firsts
};

/// Writes the narrow entries of `bits & !(except & mask)`, a byte at a time, and returns their number.
fn look_up(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    assert!(out.len() >= bits.len() * TILE + 8);
    let mut count = 0;
    for ((word, except), firsts) in bits.iter().zip(except).zip(FIRSTS.as_chunks::<4>().0) {
        for (byte, first) in (word & !(except & mask)).to_le_bytes().into_iter().zip(firsts) {
            let entries: [u16; 8] = std::array::from_fn(|k| BYTES.0[usize::from(byte)][k].wrapping_add(first[k]));
            // SAFETY: `count` is at most the number of bits so far.
            unsafe { out.get_unchecked_mut(count..count + 8) }.copy_from_slice(&entries);
            count += usize::from(BYTES.1[usize::from(byte)]);
        }
    }
    count
}

/// The same, 64 bits at a time.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "popcnt,bmi1,avx512f,avx512bw,avx512vbmi2")]
fn compress(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    use std::arch::x86_64::*;
    let positions: [u8; 64] = std::array::from_fn(|position| position as u8);
    // SAFETY: the array is as long as the vector.
    let positions = unsafe { _mm512_loadu_si512(positions.as_ptr().cast()) };
    let (mut count, mut first) = (0, _mm512_setzero_si512());
    let mut list = |set: u64| {
        let (found, number) = (_mm512_mask_compress_epi8(positions, set, positions), set.count_ones() as usize);
        let mut write = |at: usize, half: __m256i| {
            let entries = _mm512_add_epi16(first, _mm512_slli_epi16::<{ SCALE.ilog2() }>(_mm512_cvtepu8_epi16(half)));
            // SAFETY: so is the slice.
            unsafe { _mm512_storeu_si512(out[at..at + 32].as_mut_ptr().cast(), entries) };
        };
        write(count, _mm512_castsi512_si256(found));
        if number > 32 {
            write(count + 32, _mm512_extracti64x4_epi64::<1>(found));
        }
        count += number;
        first = _mm512_add_epi16(first, _mm512_set1_epi16(64 * SCALE as i16));
    };
    let ((pairs, last), (except_pairs, except_last)) = (bits.as_chunks::<2>(), except.as_chunks::<2>());
    for (&pair, &except) in pairs.iter().zip(except_pairs) {
        list(
            bytemuck::cast::<_, u64>(pair) & !(bytemuck::cast::<_, u64>(except) & bytemuck::cast::<_, u64>([mask; 2])),
        );
    }
    last.iter().zip(except_last).for_each(|(word, except)| list((word & !(except & mask)).into()));
    count
}

/// The same in another order: the lowest set bit of each of 16 words, then the next lowest, and so on. With so many words
/// that half of the lanes are filled, it is up to twice as fast as [`look_up`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "popcnt,avx512f,avx512bw,avx512vl")]
fn peel(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    use std::arch::x86_64::*;
    assert!(out.len() >= bits.len() * TILE + 16 && except.len() == bits.len());
    let splat = |number: usize| _mm512_set1_epi32(number as i32);
    // As a float, a lone bit has its position plus 127 for an exponent.
    let firsts: [u32; 16] = std::array::from_fn(|lane| ((lane * TILE).wrapping_sub(127) * SCALE) as u32);
    // SAFETY: the array is as long as the vector.
    let (mut count, mut first) = (0, unsafe { _mm512_loadu_si512(firsts.as_ptr().cast()) });
    for (bits, except) in bits.chunks(16).zip(except.chunks(16)) {
        let lanes = u16::MAX >> (16 - bits.len());
        // SAFETY: the lanes that are read lie within the slice.
        let load = |words: &[u32]| unsafe { _mm512_maskz_loadu_epi32(lanes, words.as_ptr().cast()) };
        let mut words = _mm512_andnot_si512(_mm512_and_si512(load(except), splat(mask as usize)), load(bits));
        let mut left = _mm512_test_epi32_mask(words, words);
        while left != 0 {
            let rest = _mm512_and_si512(words, _mm512_sub_epi32(words, splat(1)));
            let lowest = _mm512_castps_si512(_mm512_cvtepu32_ps(_mm512_xor_si512(words, rest)));
            let entries = _mm512_add_epi32(first, _mm512_srli_epi32::<{ 23 - SCALE.ilog2() }>(lowest));
            let found = _mm512_cvtepi32_epi16(_mm512_maskz_compress_epi32(left, entries));
            // SAFETY: `count` is at most the number of bits.
            unsafe { _mm256_storeu_si256(out.as_mut_ptr().add(count).cast(), found) };
            count += left.count_ones() as usize;
            (words, left) = (rest, _mm512_test_epi32_mask(rest, rest));
        }
        first = _mm512_add_epi32(first, splat(16 * TILE * SCALE));
    }
    count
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
