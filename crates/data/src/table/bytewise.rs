//! Eight bytes of text at a time, as one little-endian word (Warren, Hacker's Delight, section 6-1).
//!
//! Cells are short and vary in length, so a branch on each byte would often be mispredicted.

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

/// The same with a minus and a decimal mark allowed. No bytes give NaN.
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

/// The most decimals of [`parse_fraction`], and the powers of five up to that.
const MOST_DECIMALS: usize = 24;
const FIVES: [u64; MOST_DECIMALS + 1] = {
    let mut powers = [1; MOST_DECIMALS + 1];
    let mut decimals = 1;
    while decimals <= MOST_DECIMALS {
        powers[decimals] = 5 * powers[decimals - 1];
        decimals += 1;
    }
    powers
};

/// For each power of five, shifted up to fill 64 bits, 2¹²⁷ over it, rounded down.
const RECIPROCALS: [u64; MOST_DECIMALS + 1] = {
    let mut reciprocals = [0; MOST_DECIMALS + 1];
    let mut decimals = 0;
    while decimals <= MOST_DECIMALS {
        let divisor = FIVES[decimals] << FIVES[decimals].leading_zeros();
        reciprocals[decimals] = ((u128::MAX >> 1) / divisor as u128) as u64;
        decimals += 1;
    }
    reciprocals
};

/// The double nearest to `digits / 10^decimals`, which is `digits / 5^decimals` times a power of two.
///
/// Multiplying by the reciprocal gives a quotient of 62 bits or more that is too small by less than 2. If both ends of that
/// range round to the same double, so does the exact value. Otherwise, for about one number in 500, this gives `None`.
#[inline]
fn nearest_double(digits: u64, decimals: usize) -> Option<f64> {
    let up = (digits | 1).leading_zeros();
    let down = FIVES[decimals].leading_zeros();
    let quotient = ((u128::from(digits << up) * u128::from(RECIPROCALS[decimals])) >> 64) as u64;
    let is_certain = (quotient as f64 == quotient.saturating_add(2) as f64) | (digits == 0);
    let exponent = 1023 + down - up - 63 - decimals as u32;
    is_certain.then_some(quotient as f64 * f64::from_bits(u64::from(exponent) << 52))
}

/// Reads a cell of some text as programs write a double in full: any minus, up to seven digits, the mark, and the decimals.
#[inline]
pub(super) fn parse_fraction(text: &[u8], cell: Range<usize>, decimal: Option<Decimal>) -> Option<f64> {
    let is_negative = *text.get(cell.start)? == b'-';
    let start = cell.start + usize::from(is_negative);
    let first = u64::from_le_bytes(*text[start..].first_chunk()?);
    let length = places_of(first, mark_of(decimal)).trailing_zeros() / 8;
    let decimals = cell.end.checked_sub(start + length as usize + 1)?;
    if !(1..8).contains(&length) || decimals > MOST_DECIMALS {
        return None;
    }

    let mut fraction = 0;
    let mut is_number = true;
    for (word, later) in text[..cell.end].last_chunk::<MOST_DECIMALS>()?.as_chunks().0.iter().zip([16, 8, 0]) {
        let others = 8 - decimals.saturating_sub(later).min(8) as u32;
        let digits = (u64::from_le_bytes(*word) ^ each_byte(b'0')) & u64::MAX.unbounded_shl(8 * others);
        is_number &= are_digits(digits);
        fraction = 100_000_000 * fraction + u128::from(joined(digits));
    }
    let whole = u128::from(parse_whole(first, length).filter(|_| is_number)?);
    let digits = u64::try_from(((whole * u128::from(FIVES[decimals])) << decimals) + fraction).ok()?;
    Some(f64::from_bits(nearest_double(digits, decimals)?.to_bits() | u64::from(is_negative) << 63))
}
