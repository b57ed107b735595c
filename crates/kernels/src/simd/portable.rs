//! Eight lanes in two 128-bit registers: NEON on ARM, SSE2 on x86. The `wide` crate chooses the instructions.

use super::{Floats, Halves, Ints, MOST_LANES, transpose_by};
use bytemuck::cast;
use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};
use wide::{CmpEq, CmpLt, f32x8, i8x16, i16x8, i16x16, i32x4, i32x8, u16x8, u16x16, u32x8};

#[derive(Clone, Copy)]
pub struct F(f32x8);

#[derive(Clone, Copy)]
pub struct I(i32x8);

#[derive(Clone, Copy)]
pub struct H(i16x16);

operators!(F: Add add Add::add, Sub sub Sub::sub, Mul mul Mul::mul, Div div Div::div);
operators!(I: Add add Add::add, Sub sub Sub::sub, Mul mul Mul::mul);
operators!(I: BitAnd bitand BitAnd::bitand, BitOr bitor BitOr::bitor, BitXor bitxor BitXor::bitxor);
operators!(H: Add add Add::add, Sub sub Sub::sub, BitXor bitxor BitXor::bitxor);

#[inline(always)]
fn eight<T: Copy>(values: &[T]) -> [T; 8] {
    *values.first_chunk().expect("a vector has eight lanes")
}

impl Floats for F {
    const LANES: usize = 8;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 16 } else { 8 };
    type Ints = I;
    type Halves = H;
    /// All ones or all zeros in each lane.
    type Mask = f32x8;

    methods! {
        fn splat(value: f32) -> F { F(f32x8::splat(value)) }
        fn load(values: &[f32]) -> F { F(cast(eight(values))) }
        fn store(self, values: &mut [f32]) { values[..8].copy_from_slice(self.0.as_array_ref()) }
        fn mul_add(self, factor: F, term: F) -> F {
            if cfg!(target_arch = "aarch64") {
                let [a, b, c] = [self.0.to_array(), factor.0.to_array(), term.0.to_array()];
                return F(f32x8::new(from_fn(|i| a[i].mul_add(b[i], c[i]))));
            }
            self * factor + term
        }
        fn min(self, other: F) -> F { F(self.0.fast_min(other.0)) }
        fn max(self, other: F) -> F { F(self.0.fast_max(other.0)) }
        fn sqrt(self) -> F { F(self.0.sqrt()) }
        fn less(self, other: F) -> f32x8 { self.0.cmp_lt(other.0) }
        fn select(mask: f32x8, yes: F, no: F) -> F { F(mask.blend(yes.0, no.0)) }
        fn mask_bits(mask: f32x8) -> u32 { mask.move_mask() as u32 }
        fn mask(bits: u32) -> f32x8 {
            let each = i32x8::new([1, 2, 4, 8, 16, 32, 64, 128]);
            cast((i32x8::splat(bits as i32) & each).cmp_eq(each))
        }
        fn to_bits(self) -> I { I(cast(self.0)) }
        fn in_turn(self) -> F {
            let [low, high]: [i32x4; 2] = cast(self.0);
            #[cfg(target_arch = "x86_64")]
            let [low, high] = [opaque(cast(low)), opaque(cast(high))];
            F(cast([low, high]))
        }
    }
}

impl Ints for I {
    type Floats = F;

    methods! {
        fn splat(value: u32) -> I { I(i32x8::splat(value as i32)) }
        fn load(values: &[u32]) -> I { I(cast(eight(values))) }
        fn load_bytes(values: &[u8]) -> I { I(i32x8::new(eight(values).map(i32::from))) }
        fn store(self, values: &mut [u32]) { values[..8].copy_from_slice(&cast::<_, [u32; 8]>(self.0)) }
        fn shl(self, bits: u32) -> I { I(self.0 << bits) }
        fn shr(self, bits: u32) -> I { I(cast(cast::<_, u32x8>(self.0) >> bits)) }
        fn sar(self, bits: u32) -> I { I(self.0 >> bits) }
        fn max(self, other: I) -> I { I(self.0.max(other.0)) }
        fn to_floats(self) -> F { F(self.0.round_float()) }
        fn as_floats(self) -> F { F(cast(self.0)) }
        fn transpose(square: &mut [I; MOST_LANES]) {
            transpose_by::<I, 8>(square, #[inline(always)] |a, b| {
                let both = [a.0.to_array(), b.0.to_array()];
                (I(i32x8::new(from_fn(|i| both[i % 2][i / 2]))), I(i32x8::new(from_fn(|i| both[i % 2][4 + i / 2]))))
            })
        }
    }
}

#[cfg(target_arch = "x86_64")]
opaque_vector!(std::arch::x86_64::__m128i, xmm_reg, "sse2");

impl Halves for H {
    type Floats = F;

    methods! {
        fn splat(value: u16) -> H { H(i16x16::splat(value as i16)) }
        fn rounded(first: F, second: F) -> H {
            let narrow = |floats: F| i16x8::from_i32x8_saturate(floats.0.fast_round_int());
            H(cast([narrow(first), narrow(second)]))
        }
        fn of_words(words: I) -> H { H(cast(words.0)) }
        fn mul_high(self, other: H) -> H {
            let [a, b, c, d]: [u16x8; 4] = cast([self.0, other.0]);
            let products = [a.mul_keep_high(c), b.mul_keep_high(d)];
            #[cfg(target_arch = "x86_64")]
            let products = [opaque(cast(products[0])), opaque(cast(products[1]))];
            H(cast(products))
        }
        fn excess_over(self, other: H) -> H { H(cast(cast::<_, u16x16>(self.0).saturating_sub(cast(other.0)))) }
        fn saturating_sub(self, other: H) -> H { H(self.0.saturating_sub(other.0)) }
        fn add_pair_products(self, other: H, sum: I) -> I { sum + I(self.0.dot(other.0)) }
        fn sign_masks(self) -> H { H(self.0 >> 15) }
        fn below([first, second]: [H; 2], margin: i8) -> [u32; 2] {
            let [low, high] = [i8x16::from_i16x16_saturate(first.0), i8x16::from_i16x16_saturate(second.0)];
            let bits = |bytes: i8x16, bound: i8| bytes.saturating_sub(i8x16::splat(bound)).move_mask() as u32;
            [bits(low, -margin) | bits(high, -margin) << 16, bits(low, margin) | bits(high, margin) << 16]
        }
    }
}
