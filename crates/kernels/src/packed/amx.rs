//! Sums of packed rows as a dense product of bytes, which is as exact, and quicker where the lists are long.
//!
//! A list becomes a row of factors that are 0, 1 or −1. A right-hand step has 64 terms of 16 columns: their cells' low bytes in
//! one square, and their high bytes in the other.

use super::Packed;
use crate::amx::{NO_SUMS, SIDE, Step, with_unit};
use crate::lists::{Lists, Origin};
use crate::matrix::{Line, TILE, padded};
use crate::simd::avx512::{F, I};
use crate::simd::{Floats, Ints};
use std::ops::Range;

const TERMS: usize = 4 * SIDE;
/// The number of dense factors that take as long as one entry of a list. At its best the matrix unit manages twice as
/// many, but on a shared core its speed can fall to a third.
const FACTORS_PER_ENTRY: usize = 6;

/// Whether the lists can go to the unit, and would be summed sooner there.
pub fn is_quicker(lists: &Lists) -> bool {
    // Splitting the cells into bytes costs as much as 32 more lists.
    let cost = lists.width() * (lists.outputs().next_multiple_of(TILE) + TILE);
    lists.is_narrow()
        && !lists.may_repeat
        && !lists.is_bundled()
        && lists.width() >= TERMS
        && cost < FACTORS_PER_ENTRY * lists.used()
        && crate::amx::is_usable()
}

/// As [`Isa::add_packed_rows`](crate::Isa::add_packed_rows), for lists that [`is_quicker`] accepts.
#[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]
pub fn add_packed_rows(matrix: &Packed, lists: &Lists, out: &mut [f32]) {
    let depth = lists.width().div_ceil(TERMS);
    let stride = matrix.panels() * TILE;
    let step = F::splat(matrix.step);
    with_unit(
        depth * (2 + lists.outputs().div_ceil(TILE)),
        #[inline(always)]
        |unit, steps| {
            let (of_panel, of_lists) = steps.split_at_mut(2 * depth);
            let mut sums = NO_SUMS;
            spread(lists, depth, of_lists);
            for (first, panel) in (0..).step_by(TILE).zip(matrix.lines.chunks_exact(matrix.height())) {
                split_bytes(&panel[..padded(lists.width())], of_panel);
                for (column, right) in [first, first + SIDE].into_iter().zip(of_panel.chunks_exact(depth)) {
                    let blocks = lists.spans().chunks(TILE).zip(out.chunks_mut(TILE * stride));
                    for ((spans, out), left) in blocks.zip(of_lists.chunks_exact(depth)) {
                        unit.multiply_bytes(left, right, &mut sums);
                        for (row, (span, [low, high])) in spans.iter().zip(&sums).enumerate() {
                            let out = &mut out[row * stride + column..];
                            let old = if span.replaces() { F::splat(0.0) } else { F::load(out) };
                            (I::load(&low.0) + I::load(&high.0).shl(8)).to_floats().mul_add(step, old).store(out);
                        }
                    }
                }
            }
        },
    );
}

/// Writes the lists as dense rows of factors, in steps of 32 lists each.
#[inline(always)]
fn spread(lists: &Lists, depth: usize, steps: &mut [Step]) {
    let mark = |slots: Range<usize>, factor: i8, lines: &mut [Line]| {
        let factors: &mut [i8] = bytemuck::cast_slice_mut(lines);
        lists.rows(slots).for_each(|row| factors[row] = factor);
        factors[lists.filler()] = 0;
    };
    let mut own = vec![Line([0; SIDE]); depth + 1];
    let mut anchor = own.clone();
    mark(0..lists.anchor_slots(), 1, &mut anchor);
    for (list, (span, [added, subtracted])) in lists.each().enumerate() {
        match span.origin() {
            Origin::Nothing => own.fill(Line([0; SIDE])),
            Origin::Anchor => own.copy_from_slice(&anchor),
            Origin::Previous => {}
        }
        mark(added, 1, &mut own);
        mark(subtracted, if span.origin() == Origin::Nothing { -1 } else { 0 }, &mut own);
        steps[list / TILE * depth..][..depth].iter_mut().zip(&own).for_each(|(step, line)| step[list % TILE] = *line);
    }
}

/// Splits a panel's cells into bytes: first the steps of its first 16 columns, and then those of the others. Terms past
/// the panel are not cleared, since their factors are zero.
#[inline(always)]
fn split_bytes(panel: &[Line], steps: &mut [Step]) {
    let (firsts, seconds) = steps.split_at_mut(steps.len() / 2);
    for ((lines, first), second) in panel.chunks(TERMS).zip(firsts).zip(seconds) {
        for (j, [a, b, c, d]) in (0..SIDE).zip(lines.as_chunks().0) {
            let (low_ab, high_ab) = exchange(I::load(&a.0), I::load(&b.0), 8, 0x00ff_00ff);
            let (low_cd, high_cd) = exchange(I::load(&c.0), I::load(&d.0), 8, 0x00ff_00ff);
            let lows = exchange(low_ab, low_cd, 16, 0xffff);
            let highs = exchange(high_ab, high_cd, 16, 0xffff);
            lows.0.store(&mut first[j].0);
            // The first columns' cells are raised by 8192. This takes 32 from each byte, with no borrowing.
            ((highs.0 + I::splat(0x6060_6060)) ^ I::splat(0x8080_8080)).store(&mut first[SIDE + j].0);
            lows.1.store(&mut second[j].0);
            highs.1.store(&mut second[SIDE + j].0);
        }
    }
}

/// The fields that `mask` picks from both vectors, and then the fields `bits` above those.
#[inline(always)]
fn exchange(first: I, second: I, bits: u32, mask: u32) -> (I, I) {
    let low = I::splat(mask);
    let high = I::splat(!mask);
    (first & low | second.shl(bits) & high, first.shr(bits) & low | second & high)
}
