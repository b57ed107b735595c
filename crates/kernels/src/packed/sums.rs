//! Sums of a packed matrix's rows.
//!
//! They go panel by panel, each for all the lists, so that rows come from the first-level cache: that is nearly twice as fast as
//! reading whole rows from the second. They are then limited by their loads, and a load of a plain number costs as much as one of a
//! vector or two, so the loops keep all that they can in registers.

use super::{HALF, Packed, ZEROS};
use crate::lists::{BUNDLE, CLASSES, GROUP, Lists, Origin, SCALE, entries, toggled_before};
use crate::matrix::{Line, TILE, padded};
use crate::simd::{Floats, Ints, prefetch};

/// About as many lines as the first-level cache holds.
const CACHE_LINES: usize = 800;

#[inline(always)]
pub(super) fn add_packed_rows<F: Floats>(matrix: &Packed, lists: &Lists, out: &mut [f32], next: &[f32]) {
    // Several panels share a pass if they fit in the cache together, or if not even one does.
    let cached = match CACHE_LINES / matrix.height() {
        0 if matrix.height() > 2 * CACHE_LINES => 4,
        count => count,
    };
    let most = cached.min((F::REGISTERS - 4) * F::LANES / TILE);
    let mut first = 0;
    while first < matrix.panels() {
        first += match (lists.is_narrow(), most.min(matrix.panels() - first)) {
            (true, 4..) if F::LANES > 8 => Pass::<F, 4, GROUP>::run(matrix, lists, first, out, next),
            (true, 2..) => Pass::<F, 2, GROUP>::run(matrix, lists, first, out, next),
            (true, _) => Pass::<F, 1, GROUP>::run(matrix, lists, first, out, next),
            (false, 2..) => Pass::<F, 2, { 2 * GROUP }>::run(matrix, lists, first, out, next),
            (false, _) => Pass::<F, 1, { 2 * GROUP }>::run(matrix, lists, first, out, next),
        };
    }
}

/// A pass through all the lists, for `N` panels. A group of entries has `SLOTS` slots.
struct Pass<F: Floats, const N: usize, const SLOTS: usize> {
    /// The first panel, and the distance in words from one to the next.
    words: *const u32,
    panel: usize,
    step: F,
    /// The next group of entries.
    group: *const [u16; SLOTS],
    /// These panels' cells in the next row of the output, and the distance from one row to the next.
    out: *mut f32,
    stride: usize,
    /// The next line to fetch of the panels that follow, how far they should have been fetched, and the bytes that each span adds to that.
    ahead: *const Line,
    due: *const Line,
    share: usize,
}

impl<F: Floats, const N: usize, const SLOTS: usize> Pass<F, N, SLOTS> {
    /// Sums the listed rows in the panels from `first` on. Returns `N`.
    #[inline(always)]
    fn run(matrix: &Packed, lists: &Lists, first: usize, out: &mut [f32], next: &[f32]) -> usize {
        let height = matrix.height();
        let stride = padded(matrix.columns);
        assert!(lists.width() == matrix.rows && lists.is_narrow() == (SLOTS == GROUP));
        assert!(out.len() == lists.outputs() * stride);
        let (lines, rest) = matrix.lines[first * height..].split_at(N * height);
        let ahead: &[u8] = match next.len() / matrix.panels() {
            0 if lists.used() < height => &[],
            0 => bytemuck::cast_slice(&rest[..rest.len().min(lines.len())]),
            part => bytemuck::cast_slice(&next[first * part..][..N * part]),
        };
        let pass = Self {
            words: lines.as_ptr().cast(),
            panel: height * HALF,
            step: F::splat(matrix.step),
            group: lists.slots().as_ptr().cast(),
            out: out[first * TILE..].as_mut_ptr(),
            stride,
            ahead: ahead.as_ptr().cast(),
            due: ahead.as_ptr().cast(),
            share: ahead.len() / lists.spans().len(),
        };
        // SAFETY: the pass stands at the start of these lists and of an output with a row for each. No row of a list exceeds its
        // filler, and by the first assertion each of the panels has a line for that.
        unsafe { if SLOTS == GROUP && lists.is_bundled() { pass.bundles(lists) } else { pass.singles(lists) } }
        N
    }

    /// # Safety
    /// See [`Pass::run`].
    #[inline(always)]
    unsafe fn singles(mut self, lists: &Lists) {
        let mut anchor = Sums::nothing();
        // SAFETY: the anchor and the spans count the slots in their order, and there is a row of output for each span.
        unsafe {
            self.take::<false>(lists.anchor_slots(), &mut anchor);
            let mut sums = Sums::nothing();
            for &span in lists.spans() {
                self.fetch_panels();
                self.fetch_output();
                match span.origin() {
                    Origin::Nothing => sums = Sums::nothing(),
                    Origin::Anchor => sums = anchor,
                    Origin::Previous => {}
                }
                self.take::<false>(span.added(), &mut sums);
                self.take::<true>(span.subtracted(), &mut sums);
                self.write(&sums, span.replaces());
            }
        }
    }

    /// One sum runs through all the classes of a bundle. A chain's own is what that gains while the classes hold the chain.
    ///
    /// # Safety
    /// See [`Pass::run`].
    #[inline(always)]
    unsafe fn bundles(mut self, lists: &Lists) {
        let outputs = lists.outputs();
        let replaces = lists.spans()[0].replaces();
        for (first, spans) in (0..).step_by(BUNDLE).zip(lists.spans().as_chunks::<CLASSES>().0) {
            let mut running = Sums::nothing();
            let mut chains = [Sums::nothing(); BUNDLE];
            // Written out, the classes keep the chains' sums in registers, and each has a branch of its own for the CPU to learn.
            macro_rules! each_class {
                ($($class:literal)*) => {$(
                    self.fetch_panels();
                    // SAFETY: the spans count the slots in their order.
                    unsafe { self.take::<false>(spans[$class].added(), &mut running) };
                    let chain = &mut chains[toggled_before($class + 1)];
                    *chain = running.less(chain);
                )*};
            }
            const { assert!(CLASSES == 15) };
            each_class!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14);
            macro_rules! each_chain {
                ($($chain:literal)*) => {$(
                    if first + $chain < outputs {
                        self.fetch_output();
                        // SAFETY: no more rows are written than the output has.
                        unsafe { self.write(&chains[$chain], replaces) };
                    }
                )*};
            }
            each_chain!(0 1 2 3);
        }
    }

    /// Rows are read in no order that the CPU could foresee, so each span fetches its share of the next panels. Every line is asked
    /// for, since not all CPUs bring its neighbour along.
    #[inline(always)]
    fn fetch_panels(&mut self) {
        self.due = self.due.wrapping_byte_add(self.share);
        while self.ahead < self.due {
            (0..4).for_each(|line| prefetch::<2>(self.ahead.wrapping_add(line)));
            self.ahead = self.ahead.wrapping_add(4);
        }
    }

    /// Fetches a later row of the output.
    #[inline(always)]
    fn fetch_output(&self) {
        for half in 0..2 * N {
            prefetch::<1>(self.out.wrapping_add(4 * self.stride + half * HALF));
        }
    }

    /// Adds or subtracts the rows in the next slots.
    ///
    /// # Safety
    /// The lists must have so many more, in whole groups.
    #[inline(always)]
    unsafe fn take<const SUBTRACT: bool>(&mut self, slots: usize, sums: &mut Sums<F, N>) {
        let raised = (slots * (GROUP * ZEROS as usize / SLOTS)) as u32;
        sums.raised = if SUBTRACT { sums.raised.wrapping_sub(raised) } else { sums.raised.wrapping_add(raised) };
        let end = self.group.cast::<u16>().wrapping_add(slots).cast();
        while self.group < end {
            // SAFETY: the caller's promise.
            let [a, b, c, d] = entries(unsafe { &*self.group });
            self.group = self.group.wrapping_add(1);
            for tile in 0..N {
                for v in 0..HALF / F::LANES {
                    // SAFETY: see `run`.
                    let sum = unsafe {
                        let words = self.words.add(tile * self.panel + v * F::LANES);
                        (load::<F>(words, a) + load::<F>(words, b)) + (load::<F>(words, c) + load::<F>(words, d))
                    };
                    let whole = &mut sums.whole[tile][v];
                    let high = &mut sums.high[tile][v];
                    (*whole, *high) = if SUBTRACT {
                        (*whole - sum, *high - sum.sar(16))
                    } else {
                        (*whole + sum, *high + sum.sar(16))
                    };
                }
            }
        }
    }

    /// Adds the sums to the next row of the output, or puts them in its place.
    ///
    /// # Safety
    /// The output must have another row.
    #[inline(always)]
    unsafe fn write(&mut self, sums: &Sums<F, N>, replaces: bool) {
        // SAFETY: the caller's promise, and a row has a tile for each panel.
        let out = unsafe { std::slice::from_raw_parts_mut(self.out, N * TILE) };
        if replaces {
            sums.write::<true>(self.step, out)
        } else {
            sums.write::<false>(self.step, out)
        }
        self.out = self.out.wrapping_add(self.stride);
    }
}

/// The vector at an entry's row.
///
/// # Safety
/// It must lie within a panel, at whose first line `words` must point to a vector.
#[inline(always)]
unsafe fn load<F: Floats>(words: *const u32, entry: usize) -> F::Ints {
    // SSE2 can add a vector straight from memory only if it is known to be aligned.
    // SAFETY: the caller's promise. A vector is plain words, and lines are aligned for the widest.
    unsafe { words.add(entry * (HALF / SCALE)).cast::<F::Ints>().read() }
}

/// For the one or two vectors of a line in each of `N` panels, the sums of whole words and of their high halves.
#[derive(Clone, Copy)]
struct Sums<F: Floats, const N: usize> {
    whole: [[F::Ints; 2]; N],
    high: [[F::Ints; 2]; N],
    /// What the whole words hold of [`ZEROS`].
    raised: u32,
}

impl<F: Floats, const N: usize> Sums<F, N> {
    #[inline(always)]
    fn nothing() -> Self {
        Sums { whole: [[F::Ints::splat(0); 2]; N], high: [[F::Ints::splat(0); 2]; N], raised: 0 }
    }

    #[inline(always)]
    fn less(mut self, other: &Self) -> Self {
        for tile in 0..N {
            for v in 0..HALF / F::LANES {
                self.whole[tile][v] = self.whole[tile][v] - other.whole[tile][v];
                self.high[tile][v] = self.high[tile][v] - other.high[tile][v];
            }
        }
        Sums { raised: self.raised.wrapping_sub(other.raised), ..self }
    }

    /// Adds the sums, in units of `step`, to `N` tiles of a row, or puts them in their place.
    #[inline(always)]
    fn write<const REPLACE: bool>(&self, step: F, out: &mut [f32]) {
        let raised = F::Ints::splat(self.raised);
        for tile in 0..N {
            for v in 0..HALF / F::LANES {
                let high = self.high[tile][v];
                for (half, sum) in [(0, self.whole[tile][v] - high.shl(16) - raised), (HALF, high)] {
                    let out = &mut out[tile * TILE + half + v * F::LANES..];
                    sum.to_floats().mul_add(step, if REPLACE { F::splat(0.0) } else { F::load(out) }).store(out);
                }
            }
        }
    }
}
