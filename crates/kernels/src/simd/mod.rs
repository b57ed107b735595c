//! The few vector operations that the kernels are written in.
//!
//! The x86 types are safe to use only on a CPU with their features. They are private to this crate, and the
//! `dispatch!` macro, which has the proof in hand, is the only place that names them.

use crate::matrix::Line;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

/// Implements binary operators with functions of the types inside, which may be intrinsics.
macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident $function:path),*) => {$(
        impl std::ops::$trait for $type {
            type Output = $type;
            #[inline(always)]
            #[allow(unused_unsafe)]
            fn $method(self, other: $type) -> $type {
                // SAFETY: see the module's documentation.
                $type(unsafe { $function(self.0, other.0) })
            }
        }
    )*};
}

/// Defines methods whose bodies may be intrinsics. Each that touches memory slices it to the vector's length first.
macro_rules! methods {
    ($(fn $name:ident($($parameter:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name($($parameter)*) $(-> $result)? {
            // SAFETY: see the module's documentation, and the macro's.
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    )*};
}

/// Defines `opaque`, which returns a vector hidden from the optimiser. That would otherwise do a series of 16-bit products in 32 bits.
/// Its calls also stay in their order.
#[cfg(target_arch = "x86_64")]
macro_rules! opaque_vector {
    ($type:ty, $register:ident, $feature:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        fn opaque(mut vector: $type) -> $type {
            // SAFETY: there is no instruction.
            unsafe { std::arch::asm!("/* {0} */", inout($register) vector, options(nomem, nostack, preserves_flags)) };
            vector
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod portable;

/// The lanes of the widest vector.
pub const MOST_LANES: usize = 16;

/// A vector of `f32`.
pub trait Floats: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    /// The number of lanes: 8 or 16.
    const LANES: usize;
    /// How many vectors fit in the registers.
    const REGISTERS: usize;
    type Ints: Ints<Floats = Self>;
    type Halves: Halves<Floats = Self>;
    type Mask: Copy;

    fn splat(value: f32) -> Self;
    fn load(values: &[f32]) -> Self;
    fn store(self, values: &mut [f32]);
    /// `self * factor + term`, fused where the CPU can.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// Lane `i` becomes bit `i`.
    fn mask_bits(mask: Self::Mask) -> u32;
    /// Bit `i` becomes lane `i`. Higher bits are ignored.
    fn mask(bits: u32) -> Self::Mask;
    fn to_bits(self) -> Self::Ints;
    /// The same vector, which is computed before that of any later call.
    ///
    /// The optimiser would finish one long chain of steps before it began the next, and the CPU cannot look far enough ahead to
    /// overlap them.
    fn in_turn(self) -> Self;

    #[inline(always)]
    fn lanes(self) -> [f32; MOST_LANES] {
        let mut lanes = [0.0; MOST_LANES];
        self.store(&mut lanes);
        lanes
    }

    /// Like `load`, with zeros past the end of the slice.
    #[inline(always)]
    fn load_some(values: &[f32]) -> Self {
        if values.len() >= Self::LANES {
            return Self::load(values);
        }
        let mut lanes = [0.0; MOST_LANES];
        lanes[..values.len()].copy_from_slice(values);
        Self::load(&lanes)
    }

    /// Like `store`, dropping the lanes past the end of the slice.
    #[inline(always)]
    fn store_some(self, values: &mut [f32]) {
        if values.len() >= Self::LANES {
            self.store(values);
        } else {
            values.copy_from_slice(&self.lanes()[..values.len()]);
        }
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        let lanes = self.lanes();
        let half: [f32; 8] = std::array::from_fn(|i| lanes[i] + lanes[i + 8]);
        let quarter: [f64; 4] = std::array::from_fn(|i| f64::from(half[i]) + f64::from(half[i + 4]));
        (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
    }
}

/// A vector of 32-bit words, with wrapping arithmetic.
pub trait Ints:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    type Floats;

    fn splat(value: u32) -> Self;
    fn load(values: &[u32]) -> Self;
    fn load_bytes(values: &[u8]) -> Self;
    fn store(self, values: &mut [u32]);
    fn shl(self, bits: u32) -> Self;
    fn shr(self, bits: u32) -> Self;
    /// Shifts right, copying the sign.
    fn sar(self, bits: u32) -> Self;
    /// The larger of each two words, read as signed.
    fn max(self, other: Self) -> Self;
    /// The words' values, read as signed.
    fn to_floats(self) -> Self::Floats;
    fn as_floats(self) -> Self::Floats;
    /// Transposes the square of the first vectors.
    fn transpose(square: &mut [Self; MOST_LANES]);

    /// Stores one of a line's vectors, past the caches where the CPU can. [`finish_streaming`] must follow before any
    /// other use of the line.
    #[inline(always)]
    fn stream(self, line: &mut Line, vector: usize) {
        self.store(&mut line.0[8 * vector..]);
    }
}

/// A vector of 16-bit numbers, twice as many as there are floats. `+` and `-` wrap.
pub trait Halves: Copy + Add<Output = Self> + Sub<Output = Self> + BitXor<Output = Self> {
    type Floats: Floats;
    /// Which two neighbouring floats each word holds, once they are rounded. It is the order that the CPU packs them in.
    const PAIRS: &[u32; MOST_LANES] = &LANE_NUMBERS;

    fn splat(value: u16) -> Self;
    /// The lanes of both vectors, in the order of [`Halves::PAIRS`], rounded and held within the signed range. None may exceed 2³⁰.
    fn rounded(first: Self::Floats, second: Self::Floats) -> Self;
    /// The low and then the high half of each word.
    fn of_words(words: <Self::Floats as Floats>::Ints) -> Self;
    /// The high half of the unsigned product, which multiplies fractions of 2¹⁶.
    fn mul_high(self, other: Self) -> Self;
    /// The unsigned difference, or zero if that would be negative.
    fn excess_over(self, other: Self) -> Self;
    /// The signed difference, held within its range.
    fn saturating_sub(self, other: Self) -> Self;
    /// Adds to each word of `sum` the products of the two signed halves in that word. Only an [`Isa`](crate::Isa) whose rough
    /// products are in fixed point may use it.
    fn add_pair_products(self, other: Self, sum: <Self::Floats as Floats>::Ints) -> <Self::Floats as Floats>::Ints;
    /// All ones in the negative lanes.
    fn sign_masks(self) -> Self;
    /// Which of the first 32 lanes are below `-margin`, and which are below `margin`, as bits in the order of the floats.
    fn below(vectors: [Self; 2], margin: i8) -> [u32; 2];
}

/// Transposes a square of `SIDE` vectors by interleaving its two halves log₂(`SIDE`) times. `interleave` gives `(a0 b0 a1 b1 ...)`, as
/// its first and second halves.
#[inline(always)]
fn transpose_by<I: Copy, const SIDE: usize>(square: &mut [I], interleave: impl Fn(I, I) -> (I, I)) {
    for _ in 0..SIDE.ilog2() {
        let old: [I; SIDE] = *square.first_chunk().expect("the square is whole");
        for i in 0..SIDE / 2 {
            (square[2 * i], square[2 * i + 1]) = interleave(old[i], old[i + SIDE / 2]);
        }
    }
}

/// Waits for the stores of [`Ints::stream`].
#[inline(always)]
pub fn finish_streaming() {
    // SAFETY: every x86-64 CPU has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Asks for a line to be brought into the cache of the given level. The address need not be valid.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch<const LEVEL: u8>(address: *const impl Sized) {
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        if LEVEL == 1 {
            _mm_prefetch::<_MM_HINT_T0>(address.cast())
        } else {
            _mm_prefetch::<_MM_HINT_T1>(address.cast())
        }
    }
}

/// Asks for a line that is about to be written, and that another core may hold.
#[inline(always)]
#[allow(unused_variables)]
pub fn claim(address: *const Line) {
    // SAFETY: a CPU that lacks the instruction ignores it, and it never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

/// Each lane's own number.
pub const LANE_NUMBERS: [u32; MOST_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
