//! Eight bytes of text at a time, as one little-endian word (Warren, Hacker's Delight, section 6-1).
//!
//! Cells are short and vary in length, so a branch on each byte would often be mispredicted.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::Decimal;

const fn each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The highest bit of each byte that is `wanted`.
fn places_of(word: u64, wanted: u8) -> u64 {
    let differences = word ^ each_byte(wanted);
    !(((differences & each_byte(0x7f)) + each_byte(0x7f)) | differences | each_byte(0x7f))
}

/// A bit for each byte of a block that is `wanted`.
pub(super) fn marks_of(block: &[u8; 64], wanted: u8) -> u64 {
    /// Multiplying by this moves the highest bit of each byte into the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let of_word = |word: [u8; 8]| places_of(u64::from_le_bytes(word), wanted).wrapping_mul(GATHER) >> 56;
    block.as_chunks().0.iter().rfold(0, |marks, &word| marks << 8 | of_word(word))
}

/// The number whose eight digits are the bytes, with the first digit in the lowest.
fn joined(digits: u64) -> u32 {
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32
}

/// The eight bytes with which a cell of some text begins, and its length, unless it is longer or the text ends first.
#[inline]
pub(super) fn word_of(text: &[u8], cell: &Range<usize>) -> Option<(u64, u32)> {
    let length = cell.end - cell.start;
    let word = text.get(cell.start..).filter(|_| length <= 8)?.first_chunk()?;
    Some((u64::from_le_bytes(*word), length as u32))
}

/// Reads the first `length` bytes, at most 8, as a whole number without a sign or a leading zero. No bytes give 0.
#[inline]
pub(super) fn parse_whole(word: u64, length: u32) -> Option<u32> {
    let digits = (word ^ each_byte(b'0')).unbounded_shl(64 - 8 * length);
    let has_leading_zero = (word as u8 == b'0') & (length > 1);
    (are_digits(digits) & !has_leading_zero).then_some(joined(digits))
}

fn are_digits(digits: u64) -> bool {
    (digits.wrapping_add(each_byte(0x80 - 10)) | digits) & each_byte(0x80) == 0
}

fn mark_of(decimal: Option<Decimal>) -> u8 {
    // No text holds the byte 255.
    decimal.map_or(u8::MAX, |decimal| if decimal == Decimal::Point { b'.' } else { b',' })
}

/// Like [`parse_whole`], with a minus and a decimal mark allowed. No bytes give NaN.
///
/// The digits and the power of ten are exact as doubles, and so their quotient is correctly rounded (Clinger, 1990).
#[inline]
pub(super) fn parse_number(word: u64, length: u32, decimal: Option<Decimal>) -> Option<f64> {
    const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    let mark = mark_of(decimal);
    let is_empty = length == 0;
    let sign = u32::from((word as u8 == b'-') & !is_empty);
    let word = word >> (8 * sign);
    let length = length - sign;
    let has_leading_zero = (word as u8 == b'0') & (length > 1) & ((word >> 8) as u8 != mark);

    // The digits before the mark move up into its place.
    let digits = (word ^ each_byte(b'0')).unbounded_shl(64 - 8 * length);
    let marks = places_of(digits, mark ^ b'0');
    let has_mark = marks != 0;
    let up_to_mark = select_unpredictable(has_mark, marks ^ marks.wrapping_sub(1), 0);
    let digits = (digits << 8) & up_to_mark | digits & !up_to_mark;
    let decimals = (marks.leading_zeros() / 8 % 8) as usize;

    let size = f64::from(joined(digits)) / POWERS[decimals];
    let bits = select_unpredictable(is_empty, f64::NAN.to_bits(), size.to_bits() | u64::from(sign) << 63);
    let is_number = are_digits(digits) & (length > u32::from(has_mark)) & !has_leading_zero;
    (is_number | is_empty).then_some(f64::from_bits(bits))
}

/// The most decimals of [`parse_fraction`].
const MOST_DECIMALS: usize = 24;

/// The constants for reading a fraction with `d` decimals.
#[derive(Clone, Copy)]
struct Decimals {
    /// Selects the last `d` bytes of three words.
    masks: [u64; 3],
    /// 10ᵈ, modulo 2⁶⁴.
    power: u64,
    /// The first 64 bits of 10⁻ᵈ, which is about `reciprocal · 2^exponent`.
    reciprocal: u64,
    exponent: i32,
}

const DECIMALS: [Decimals; MOST_DECIMALS + 1] = {
    let mut all = [Decimals { masks: [0; 3], power: 1, reciprocal: u64::MAX, exponent: -64 }; MOST_DECIMALS + 1];
    let mut d = 1;
    while d <= MOST_DECIMALS {
        let byte = MOST_DECIMALS - d;
        all[d].masks = all[d - 1].masks;
        all[d].masks[byte / 8] |= 0xff << (8 * (byte % 8));
        all[d].power = all[d - 1].power.wrapping_mul(10);
        // 10⁻ᵈ = 2⁻ᵈ / 5ᵈ, and 5ᵈ is shifted up to fill 64 bits.
        let fives = 5u64.pow(d as u32);
        let shift = fives.leading_zeros();
        all[d].reciprocal = ((1 << 127) / (fives << shift) as u128) as u64;
        all[d].exponent = shift as i32 - 127 - d as i32;
        d += 1;
    }
    all
};

impl Decimals {
    /// The double nearest to `digits · 10⁻ᵈ`.
    ///
    /// The top 63 bits of the product with the reciprocal are too small by less than 2. If both ends of that range round to
    /// the same double, so does the exact value. Otherwise, for a few numbers in a thousand, this gives `None`.
    #[inline]
    fn nearest_double(&self, digits: u64) -> Option<f64> {
        let shift = (digits | 1).leading_zeros();
        let top = ((u128::from(digits << shift) * u128::from(self.reciprocal)) >> 65) as i64;
        let is_certain = (top as f64 == top.saturating_add(2) as f64) | (digits == 0);
        let power_of_two = f64::from_bits(((1023 + 65 + self.exponent - shift as i32) as u64) << 52);
        is_certain.then_some(top as f64 * power_of_two)
    }
}

/// Reads a cell of some text as programs write a double in full: any minus, up to seven digits, the mark, and the decimals.
#[inline]
pub(super) fn parse_fraction(text: &[u8], cell: Range<usize>, decimal: Option<Decimal>) -> Option<f64> {
    let is_negative = *text.get(cell.start)? == b'-';
    let start = cell.start + usize::from(is_negative);
    let first = u64::from_le_bytes(*text.get(start..)?.first_chunk()?);
    let length = places_of(first, mark_of(decimal)).trailing_zeros() / 8;
    let count = cell.end.wrapping_sub(start + length as usize + 1);
    let decimals = DECIMALS.get(count).filter(|_| (1..8).contains(&length))?;
    let whole = u64::from(parse_whole(first, length)?);

    let (words, _) = text.get(..cell.end)?.last_chunk::<MOST_DECIMALS>()?.as_chunks();
    let words: [u64; 3] = from_fn(|at| (u64::from_le_bytes(words[at]) ^ each_byte(b'0')) & decimals.masks[at]);
    let groups = words.map(|word| u64::from(joined(word)));
    // Any 19 digits fit in 64 bits, and zeros before them do not count.
    let fits = (length as usize + count <= 19) | (whole == 0) & (groups[0] < 1000);
    if !words.into_iter().fold(fits, |all, word| all & are_digits(word)) {
        return None;
    }
    let fraction = (groups[0] * 100_000_000 + groups[1]) * 100_000_000 + groups[2];
    let size = decimals.nearest_double(whole * decimals.power + fraction)?;
    Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
}
