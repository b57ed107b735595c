//! Eight lanes in an array, which the compiler keeps in two 128-bit registers: NEON on ARM, SSE2 on x86.

use super::{Floats, Ints};

#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct F([f32; 8]);

#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct I([u32; 8]);

/// An array written out lane by lane, which vectorises more surely than a loop.
macro_rules! lanes {
    (|$i:ident| $value:expr) => {
        lanes!(|$i| $value; 0 1 2 3 4 5 6 7)
    };
    (|$i:ident| $value:expr; $($lane:literal)*) => {
        [$({ let $i: usize = $lane; $value }),*]
    };
}

macro_rules! lanewise {
    ($type:ident: $($trait:ident $method:ident $operation:ident),*) => {$(
        impl std::ops::$trait for $type {
            type Output = $type;
            #[inline(always)]
            fn $method(self, other: $type) -> $type {
                $type(lanes!(|i| self.0[i].$operation(other.0[i])))
            }
        }
    )*};
}

macro_rules! inlined {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}

lanewise!(F: Add add add, Sub sub sub, Mul mul mul, Div div div);
lanewise!(I: Add add wrapping_add, Sub sub wrapping_sub, Mul mul wrapping_mul);
lanewise!(I: BitAnd bitand bitand, BitOr bitor bitor, BitXor bitxor bitxor);

impl Floats for F {
    const LANES: usize = 8;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 16 } else { 8 };
    type Ints = I;
    /// All ones or all zeros in each lane.
    type Mask = I;

    inlined! {
        fn splat(value: f32) -> F { F([value; 8]) }
        fn load(values: &[f32]) -> F { let values = &values[..8]; F(lanes!(|i| values[i])) }
        fn store(self, values: &mut [f32]) { values[..8].copy_from_slice(&self.0) }
        fn mul_add(self, factor: F, term: F) -> F { self * factor + term }
        fn min(self, other: F) -> F { F(lanes!(|i| if self.0[i] < other.0[i] { self.0[i] } else { other.0[i] })) }
        fn max(self, other: F) -> F { F(lanes!(|i| if self.0[i] > other.0[i] { self.0[i] } else { other.0[i] })) }
        fn sqrt(self) -> F { F(lanes!(|i| self.0[i].sqrt())) }
        fn less(self, other: F) -> I { I(lanes!(|i| if self.0[i] < other.0[i] { u32::MAX } else { 0 })) }
        fn select(mask: I, yes: F, no: F) -> F { (no.to_bits() ^ (mask & (yes.to_bits() ^ no.to_bits()))).as_floats() }
        fn mask_bits(mask: I) -> u32 { (mask & I(lanes!(|i| 1 << i))).0.iter().fold(0, |all, bit| all | bit) }
        fn mask(bits: u32) -> I { I(lanes!(|i| if bits & (1 << i) != 0 { u32::MAX } else { 0 })) }
        fn to_bits(self) -> I { I(lanes!(|i| self.0[i].to_bits())) }
    }
}

impl Ints for I {
    type Floats = F;

    inlined! {
        fn splat(value: u32) -> I { I([value; 8]) }
        fn load(values: &[u32]) -> I { let values = &values[..8]; I(lanes!(|i| values[i])) }
        fn load_bytes(values: &[u8]) -> I { let values = &values[..8]; I(lanes!(|i| u32::from(values[i]))) }
        fn store(self, values: &mut [u32]) { values[..8].copy_from_slice(&self.0) }
        fn shl(self, bits: u32) -> I { I(lanes!(|i| self.0[i] << bits)) }
        fn shr(self, bits: u32) -> I { I(lanes!(|i| self.0[i] >> bits)) }
        fn sar(self, bits: u32) -> I { I(lanes!(|i| (self.0[i] as i32 >> bits) as u32)) }
        fn to_floats(self) -> F { F(lanes!(|i| self.0[i] as i32 as f32)) }
        fn as_floats(self) -> F { F(lanes!(|i| f32::from_bits(self.0[i]))) }
        fn interleave(self, other: I) -> (I, I) {
            let both = [self.0, other.0];
            (I(lanes!(|i| both[i % 2][i / 2])), I(lanes!(|i| both[i % 2][4 + i / 2])))
        }
    }
}
