//! The positions of a row's set bits, as the narrow entries of a [list](crate::lists).

use super::SCALE;
use crate::isa::{Isa, Level};
use crate::matrix::TILE;
use wide::{CmpEq, i8x16, u16x8, u32x4};

/// Slots that a vector store may touch past the last entry.
pub(crate) const SPILL: usize = 64;

/// A method of finding set bits that this CPU can run.
#[derive(Clone, Copy)]
pub(crate) struct Finder(Way);

#[derive(Clone, Copy)]
enum Way {
    LookUp,
    #[cfg(target_arch = "x86_64")]
    Compress,
    #[cfg(target_arch = "x86_64")]
    Peel,
    #[cfg(target_arch = "x86_64")]
    PeelHalves,
}

impl Finder {
    /// The quickest method for rows of the given number of bits. The scalar reference has none.
    #[allow(unused_variables)]
    pub fn new(isa: Isa, width: usize) -> Option<Finder> {
        Some(Finder(match isa.level {
            Level::Scalar => return None,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if is_x86_feature_detected!("avx512vbmi2") => Way::Compress,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if width >= 8 * TILE => Way::Peel,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => Way::PeelHalves,
            _ => Way::LookUp,
        }))
    }

    /// Writes the entries of `bits & !(except & mask)`, and returns their number. `out` needs [`SPILL`] slots to spare.
    #[inline(always)]
    pub fn find(self, bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
        assert!(out.len() >= bits.len() * TILE + SPILL && except.len() == bits.len());
        // SAFETY: `new` saw to the features, and the assertion to the lengths.
        unsafe {
            match self.0 {
                Way::LookUp => look_up(bits, except, mask, out),
                #[cfg(target_arch = "x86_64")]
                Way::Compress => compress(bits, except, mask, out),
                #[cfg(target_arch = "x86_64")]
                Way::Peel => peel(bits, except, mask, out),
                #[cfg(target_arch = "x86_64")]
                Way::PeelHalves => peel_halves(bits, except, mask, out),
            }
        }
    }
}

/// For each byte, the entries of its set bits.
static BYTES: [[u16; 8]; 256] = {
    let mut entries = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut rest = byte as u8;
        let mut count = 0;
        while rest != 0 {
            entries[byte][count] = (rest.trailing_zeros() as usize * SCALE) as u16;
            rest &= rest - 1;
            count += 1;
        }
        byte += 1;
    }
    entries
};

/// For each byte of a narrow row, the entry of its first bit in every lane. Loading it is quicker than broadcasting a
/// counter.
static FIRSTS: [[u16; 8]; (1 << 16) / (8 * SCALE)] = {
    let mut firsts = [[0; 8]; _];
    let mut byte = 0;
    while byte < firsts.len() {
        firsts[byte] = [(byte * 8 * SCALE) as u16; 8];
        byte += 1;
    }
    firsts
};

/// The number of set bits in each byte. Not every CPU has an instruction for it.
static COUNTS: [u8; 256] = {
    let mut counts = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        counts[byte] = byte.count_ones() as u8;
        byte += 1;
    }
    counts
};

/// Finds the bytes that are not zero, 64 at a time, and looks their set bits up in a table.
///
/// # Safety
/// The lengths must be as [`Finder::find`] asserts.
#[inline(always)]
unsafe fn look_up(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    let mut count = 0;
    for ((bits, except), firsts) in bits.chunks(16).zip(except.chunks(16)).zip(FIRSTS.as_chunks::<64>().0) {
        let mut words = [u32x4::ZERO; 4];
        let mut occupied = 0;
        for (k, (bits, except)) in bits.chunks(4).zip(except.chunks(4)).enumerate() {
            words[k] = quad(bits) & !(quad(except) & u32x4::splat(mask));
            let empty = bytemuck::cast::<_, i8x16>(words[k]).cmp_eq(i8x16::ZERO).move_mask();
            occupied |= u64::from(!empty as u16) << (16 * k);
        }
        let bytes: [u8; 64] = bytemuck::cast(words);
        while occupied != 0 {
            let place = occupied.trailing_zeros() as usize;
            let byte = usize::from(bytes[place]);
            let entries = u16x8::new(BYTES[byte]) + u16x8::new(firsts[place]);
            // SAFETY: `count` is at most the number of bits so far.
            unsafe { out.get_unchecked_mut(count..count + 8) }.copy_from_slice(entries.as_array_ref());
            count += usize::from(COUNTS[byte]);
            occupied &= occupied - 1;
        }
    }
    count
}

/// Up to four words, with zeros after them.
#[inline(always)]
fn quad(words: &[u32]) -> u32x4 {
    u32x4::new(
        words.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|k| words.get(k).copied().unwrap_or(0))),
    )
}

/// Finds the set bits 64 at a time, with AVX-512's compress instruction.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "popcnt,bmi1,avx512f,avx512bw,avx512vbmi2")]
fn compress(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    use std::arch::x86_64::*;
    let positions: [u8; 64] = std::array::from_fn(|position| position as u8);
    // SAFETY: the array is as long as the vector.
    let positions = unsafe { _mm512_loadu_si512(positions.as_ptr().cast()) };
    let mut count = 0;
    let mut first = _mm512_setzero_si512();
    let mut list = |set: u64| {
        let found = _mm512_mask_compress_epi8(positions, set, positions);
        let number = set.count_ones() as usize;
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
    let (pairs, last) = bits.as_chunks::<2>();
    let (except_pairs, except_last) = except.as_chunks::<2>();
    for (&pair, &except) in pairs.iter().zip(except_pairs) {
        list(
            bytemuck::cast::<_, u64>(pair) & !(bytemuck::cast::<_, u64>(except) & bytemuck::cast::<_, u64>([mask; 2])),
        );
    }
    last.iter().zip(except_last).for_each(|(word, except)| list((word & !(except & mask)).into()));
    count
}

/// The lowest set bit of each of 16 words, then the next lowest, and so on. On long rows it is faster than
/// [`look_up`].
///
/// # Safety
/// The lengths must be as [`Finder::find`] asserts.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "popcnt,avx512f,avx512bw,avx512vl")]
unsafe fn peel(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    use std::arch::x86_64::*;
    let splat = |number: usize| _mm512_set1_epi32(number as i32);
    // As a float, a lone bit has its position plus 127 for an exponent.
    let firsts: [u32; 16] = std::array::from_fn(|lane| ((lane * TILE).wrapping_sub(127) * SCALE) as u32);
    let mut count = 0;
    // SAFETY: the array is as long as the vector.
    let mut first = unsafe { _mm512_loadu_si512(firsts.as_ptr().cast()) };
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
            words = rest;
            left = _mm512_test_epi32_mask(rest, rest);
        }
        first = _mm512_add_epi32(first, splat(16 * TILE * SCALE));
    }
    count
}

/// For each byte, the shuffle that moves the 16-bit lanes of its clear bits to the front.
#[cfg(target_arch = "x86_64")]
static SHUFFLES: [[u16; 8]; 256] = {
    let mut shuffles = [[0; 8]; 256];
    let mut place = 0;
    while place < 256 * 8 {
        shuffles[place / 8][place % 8] = 0x0100 + 0x0202 * (BYTES[255 - place / 8][place % 8] / SCALE as u16);
        place += 1;
    }
    shuffles
};

/// A lone bit times this de Bruijn sequence has four high bits that tell its position.
#[cfg(target_arch = "x86_64")]
const DE_BRUIJN: u16 = 0x09af;

/// Like [`peel`], for AVX2 and the 16-bit halves of the words.
///
/// # Safety
/// The lengths must be as [`Finder::find`] asserts.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "popcnt,avx2")]
#[inline]
unsafe fn peel_halves(bits: &[u32], except: &[u32], mask: u32, out: &mut [u16]) -> usize {
    use std::arch::x86_64::*;
    const POSITIONS: [[u8; 16]; 2] = {
        let mut positions = [0; 16];
        let mut bit = 0;
        while bit < 16 {
            positions[(DE_BRUIJN << bit >> 12) as usize] = (bit * SCALE) as u8;
            bit += 1;
        }
        [positions; 2]
    };
    let splat = |number: usize| _mm256_set1_epi16(number as i16);
    let halves = |word: usize| {
        let left = _mm256_set1_epi32(bits.len() as i32 - word as i32);
        let lanes = _mm256_cmpgt_epi32(left, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        // SAFETY: the lanes that are read lie within the slice.
        let load = |words: &[u32]| unsafe { _mm256_maskload_epi32(words.as_ptr().wrapping_add(word).cast(), lanes) };
        _mm256_andnot_si256(_mm256_and_si256(load(except), _mm256_set1_epi32(mask as i32)), load(bits))
    };
    let mut count = 0;
    // Lists each lane's lowest bit, and returns the others.
    let mut peel = |halves: __m256i, first: __m256i| {
        let rest = _mm256_and_si256(halves, _mm256_sub_epi16(halves, splat(1)));
        let hash = _mm256_mullo_epi16(_mm256_xor_si256(halves, rest), splat(DE_BRUIJN.into()));
        let position = _mm256_shuffle_epi8(bytemuck::cast(POSITIONS), _mm256_srli_epi16::<12>(hash));
        let entries = _mm256_add_epi16(first, position);
        let is_empty = _mm256_cmpeq_epi16(halves, splat(0));
        let empty = _mm256_movemask_epi8(_mm256_packs_epi16(is_empty, splat(0))) as u32;
        for (entries, empty) in [
            (_mm256_castsi256_si128(entries), empty & 0xff),
            (_mm256_extracti128_si256::<1>(entries), empty >> 16 & 0xff),
        ] {
            let found = _mm_shuffle_epi8(entries, bytemuck::cast(SHUFFLES[empty as usize]));
            // SAFETY: `count` is at most the number of bits.
            unsafe { _mm_storeu_si128(out.as_mut_ptr().add(count).cast(), found) };
            count += 8 - empty.count_ones() as usize;
        }
        rest
    };
    let mut first = bytemuck::cast(std::array::from_fn::<u16, 16, _>(|lane| (lane * 16 * SCALE) as u16));
    for word in (0..bits.len()).step_by(16) {
        // The end of a loop is hard to foresee, so two vectors share one.
        let mut low = halves(word);
        if bits.len() - word > 8 {
            let mut high = halves(word + 8);
            let second = _mm256_add_epi16(first, splat(8 * TILE * SCALE));
            loop {
                (low, high) = (peel(low, first), peel(high, second));
                let any = _mm256_or_si256(low, high);
                if _mm256_testz_si256(any, any) == 1 {
                    break;
                }
            }
        }
        while _mm256_testz_si256(low, low) == 0 {
            low = peel(low, first);
        }
        first = _mm256_add_epi16(first, splat(16 * TILE * SCALE));
    }
    count
}
