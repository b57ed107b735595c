//! Sixteen lanes in one AVX-512 register.

use super::{Floats, Ints};
use crate::matrix::Line;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct F(__m512);

#[derive(Clone, Copy)]
pub struct I(__m512i);

operators!(F: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
operators!(I: Add add _mm512_add_epi32, Sub sub _mm512_sub_epi32, Mul mul _mm512_mullo_epi32);
operators!(I: BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512, BitXor bitxor _mm512_xor_si512);

impl Floats for F {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Ints = I;
    type Mask = __mmask16;

    methods! {
        fn splat(value: f32) -> F { F(_mm512_set1_ps(value)) }
        fn load(values: &[f32]) -> F { F(_mm512_loadu_ps(values[..16].as_ptr())) }
        fn store(self, values: &mut [f32]) { _mm512_storeu_ps(values[..16].as_mut_ptr(), self.0) }
        fn mul_add(self, factor: F, term: F) -> F { F(_mm512_fmadd_ps(self.0, factor.0, term.0)) }
        fn min(self, other: F) -> F { F(_mm512_min_ps(self.0, other.0)) }
        fn max(self, other: F) -> F { F(_mm512_max_ps(self.0, other.0)) }
        fn sqrt(self) -> F { F(_mm512_sqrt_ps(self.0)) }
        fn less(self, other: F) -> __mmask16 { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0) }
        fn select(mask: __mmask16, yes: F, no: F) -> F { F(_mm512_mask_blend_ps(mask, no.0, yes.0)) }
        fn mask_bits(mask: __mmask16) -> u32 { u32::from(mask) }
        fn mask(bits: u32) -> __mmask16 { bits as __mmask16 }
        fn to_bits(self) -> I { I(_mm512_castps_si512(self.0)) }
    }
}

impl F {
    /// Adds to each lane of `sum` the two products of bfloat16 numbers that the same lane of the others holds.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bf16")]
    pub fn dot_pairs(self, other: F, sum: F) -> F {
        // SAFETY: both types are 64 bytes of any value.
        let pairs = |words: F| unsafe { std::mem::transmute::<__m512, __m512bh>(words.0) };
        F(_mm512_dpbf16_ps(sum.0, pairs(self), pairs(other)))
    }
}

impl Ints for I {
    type Floats = F;

    methods! {
        fn splat(value: u32) -> I { I(_mm512_set1_epi32(value as i32)) }
        fn load(values: &[u32]) -> I { I(_mm512_loadu_si512(values[..16].as_ptr().cast())) }
        fn load_bytes(values: &[u8]) -> I { I(_mm512_cvtepu8_epi32(_mm_loadu_si128(values[..16].as_ptr().cast()))) }
        fn store(self, values: &mut [u32]) { _mm512_storeu_si512(values[..16].as_mut_ptr().cast(), self.0) }
        fn stream(self, line: &mut Line, _: usize) { _mm512_stream_si512(line.0.as_mut_ptr().cast(), self.0) }
        fn shl(self, bits: u32) -> I { I(_mm512_sllv_epi32(self.0, I::splat(bits).0)) }
        fn shr(self, bits: u32) -> I { I(_mm512_srlv_epi32(self.0, I::splat(bits).0)) }
        fn sar(self, bits: u32) -> I { I(_mm512_srav_epi32(self.0, I::splat(bits).0)) }
        fn to_floats(self) -> F { F(_mm512_cvtepi32_ps(self.0)) }
        fn as_floats(self) -> F { F(_mm512_castsi512_ps(self.0)) }
        fn interleave(self, other: I) -> (I, I) {
            let first = I::load(&[0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]);
            let second = first + I::splat(8);
            (I(_mm512_permutex2var_epi32(self.0, first.0, other.0)), I(_mm512_permutex2var_epi32(self.0, second.0, other.0)))
        }
    }
}
