//! The rough product on Intel's matrix unit (AMX), which multiplies squares of 16 × 16 words.
//!
//! A word holds two factors in bfloat16: word `j` of a square has terms `j` and `16 + j` of 32, which takes no shuffles. Rust
//! has no stable intrinsics for the unit, so its instructions are assembly.

use crate::matrix::{Line, Matrix, TILE};
use crate::product::Strided;
use crate::simd::avx512::{F, I};
use crate::simd::{Floats, Ints, transpose};
use std::arch::asm;
use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;

const SIDE: usize = 16;
/// The terms in a slice of the product. So many of 32 left-hand rows stay in the first-level cache.
const DEPTH: usize = 256;
/// The right-hand columns that are packed at once, and stay in the second.
const WIDTH: usize = 1024;

/// Two squares: 32 terms of 32 left-hand rows, or of 32 right-hand columns.
type Step = [Line; 2 * SIDE];
const NO_STEP: Step = [Line([0; SIDE]); 2 * SIDE];

thread_local! {
    static STEPS: Cell<Vec<Step>> = Cell::default();
}

/// Whether the CPU has the unit, and Linux lends it to this process.
pub static USABLE: LazyLock<bool> = LazyLock::new(|| {
    const BF16_AND_TILES: u32 = 1 << 22 | 1 << 24;
    const REQUEST_PERMISSION: libc::c_long = 0x1023;
    const TILE_DATA: libc::c_long = 18;
    std::arch::x86_64::__cpuid_count(7, 0).edx & BF16_AND_TILES == BF16_AND_TILES
        // SAFETY: this call takes no pointer.
        && unsafe { libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) } == 0
});

/// Palette 1, in which each of the eight registers has 16 rows of 64 bytes.
static SHAPES: Line = {
    let (bytes, rows) = (0x0040_0040, 0x1010_1010);
    Line([1, 0, 0, 0, bytes, bytes, bytes, bytes, 0, 0, 0, 0, rows, rows, 0, 0])
};

/// `out += left × right`, over some terms.
///
/// # Safety
/// The CPU must have AVX-512, and [`USABLE`] must hold.
#[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]
pub unsafe fn add_product(left: Strided, right: &Matrix, all: Range<usize>, out: &mut [f32]) {
    let (stride, mut steps, mut sums) = (right.stride(), STEPS.take(), [NO_STEP; 2]);
    let needed = DEPTH.min(all.len()).div_ceil(TILE) * (1 + WIDTH.min(stride) / TILE);
    steps.resize(needed.max(steps.len()), NO_STEP);
    // SAFETY: the caller's promise.
    unsafe { asm!("ldtilecfg [{}]", in(reg) &SHAPES, options(nostack, readonly)) };
    for (first, column) in all.clone().step_by(DEPTH).flat_map(|k| (0..stride).step_by(WIDTH).map(move |j| (k, j))) {
        let (terms, columns) = (first..all.end.min(first + DEPTH), column..stride.min(column + WIDTH));
        let depth = terms.len().div_ceil(TILE);
        let (of_left, of_right) = steps[..depth * (1 + columns.len() / TILE)].split_at_mut(depth);
        pack_right(right, terms.clone(), column, of_right);
        for (row, out) in (0..).step_by(TILE).zip(out.chunks_mut(TILE * stride)) {
            pack_left(left, row..row + out.len() / stride, terms.clone(), of_left);
            for (column, panel) in columns.clone().step_by(TILE).zip(of_right.chunks_exact(depth)) {
                // SAFETY: the registers were shaped above.
                unsafe { multiply(of_left, panel, &mut sums) };
                for (cells, sums) in out[column..].chunks_mut(stride).zip(sums.as_flattened().as_chunks::<2>().0) {
                    for (cells, sums) in cells[..TILE].chunks_exact_mut(SIDE).zip(sums) {
                        (F::load(cells) + I::load(&sums.0).as_floats()).store(cells);
                    }
                }
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { asm!("tilerelease", options(nostack, nomem)) };
    STEPS.set(steps);
}

/// Rounds two vectors to bfloat16, and puts a lane of each in a word.
#[inline(always)]
fn pair(low: F, high: F) -> I {
    let half = I::splat(0x8000);
    (low.to_bits() + half).shr(16) | (high.to_bits() + half) & I::splat(0xffff_0000)
}

/// For each 32 columns in turn, their steps.
#[inline(always)]
fn pack_right(right: &Matrix, terms: Range<usize>, column: usize, steps: &mut [Step]) {
    static ZEROS: [f32; WIDTH] = [0.0; WIDTH];
    let depth = terms.len().div_ceil(TILE);
    let row = |term: usize| if term < terms.end { &right.row(term)[column..] } else { &ZEROS }.as_chunks::<TILE>().0;
    for (step, first) in terms.clone().step_by(TILE).enumerate() {
        for j in 0..SIDE {
            for ((steps, low), high) in steps.chunks_exact_mut(depth).zip(row(first + j)).zip(row(first + SIDE + j)) {
                for half in [0, SIDE] {
                    pair(F::load(&low[half..]), F::load(&high[half..])).store(&mut steps[step][half + j].0);
                }
            }
        }
    }
}

/// Up to 32 rows. The lines of further rows keep what they held, and their sums go unused.
#[inline(always)]
fn pack_left(left: Strided, rows: Range<usize>, terms: Range<usize>, steps: &mut [Step]) {
    if left.column_stride == 1 {
        for (line, row) in rows.enumerate() {
            let values = &left.values[row * left.row_stride..][terms.clone()];
            for (step, values) in steps.iter_mut().zip(values.chunks(TILE)) {
                let (low, high) = values.split_at(SIDE.min(values.len()));
                pair(F::load_some(low), F::load_some(high)).store(&mut step[line].0);
            }
        }
        return;
    }
    for (step, first) in steps.iter_mut().zip(terms.clone().step_by(TILE)) {
        for (lines, row) in step.chunks_exact_mut(SIDE).zip(rows.clone().step_by(SIDE)) {
            let mut square = [I::splat(0); SIDE];
            for (words, term) in square.iter_mut().zip(first..terms.end) {
                let low = F::load_some(&left.values[term * left.column_stride + row..]);
                *words = match term + SIDE < terms.end {
                    true => pair(low, F::load_some(&left.values[(term + SIDE) * left.column_stride + row..])),
                    false => pair(low, F::splat(0.0)),
                };
            }
            transpose::<F>(&mut square);
            for (words, line) in square.iter().zip(lines) {
                words.store(&mut line.0);
            }
        }
    }
}

/// Sets `sums` to 32 rows of 32 floats.
///
/// # Safety
/// The registers must have their [`SHAPES`].
#[inline(always)]
unsafe fn multiply(left: &[Step], right: &[Step], sums: &mut [Step; 2]) {
    assert!(left.len() == right.len() && !left.is_empty());
    // SAFETY: each turn of the loop reads a step of either side, and the four stores fill `sums`.
    unsafe {
        asm!(
            "tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3",
            "2:",
            "tileloadd tmm4, [{left} + {line}]",
            "tileloaddt1 tmm6, [{right} + {line}]",
            "tdpbf16ps tmm0, tmm4, tmm6",
            "tileloaddt1 tmm7, [{right} + {line} + 1024]",
            "tdpbf16ps tmm1, tmm4, tmm7",
            "tileloadd tmm5, [{left} + {line} + 1024]",
            "tdpbf16ps tmm2, tmm5, tmm6",
            "tdpbf16ps tmm3, tmm5, tmm7",
            "add {left}, 2048", "add {right}, 2048", "dec {count}", "jnz 2b",
            "tilestored [{sums} + 2 * {line}], tmm0",
            "tilestored [{sums} + 2 * {line} + 64], tmm1",
            "tilestored [{sums} + 2 * {line} + 2048], tmm2",
            "tilestored [{sums} + 2 * {line} + 2112], tmm3",
            left = inout(reg) left.as_ptr() => _,
            right = inout(reg) right.as_ptr() => _,
            count = inout(reg) left.len() => _,
            line = in(reg) size_of::<Line>(),
            sums = in(reg) sums.as_mut_ptr(),
            options(nostack),
        );
    }
}
