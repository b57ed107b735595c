//! Sixteen lanes in one AVX-512 register.

use super::{Floats, Halves, Ints, MOST_LANES, transpose_by};
use crate::matrix::Line;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct F(__m512);

#[derive(Clone, Copy)]
pub struct I(__m512i);

#[derive(Clone, Copy)]
pub struct H(__m512i);

operators!(F: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
operators!(I: Add add _mm512_add_epi32, Sub sub _mm512_sub_epi32, Mul mul _mm512_mullo_epi32);
operators!(I: BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512, BitXor bitxor _mm512_xor_si512);
operators!(H: Add add _mm512_add_epi16, Sub sub _mm512_sub_epi16, BitXor bitxor _mm512_xor_si512);

impl Floats for F {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Ints = I;
    type Halves = H;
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
        fn in_turn(self) -> F { I(opaque(self.to_bits().0)).as_floats() }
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
        fn max(self, other: I) -> I { I(_mm512_max_epi32(self.0, other.0)) }
        fn to_floats(self) -> F { F(_mm512_cvtepi32_ps(self.0)) }
        fn as_floats(self) -> F { F(_mm512_castsi512_ps(self.0)) }
        fn transpose(square: &mut [I; MOST_LANES]) {
            let first = I::load(&[0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]);
            let second = first + I::splat(8);
            transpose_by::<I, 16>(square, #[inline(always)] |a, b| {
                (I(_mm512_permutex2var_epi32(a.0, first.0, b.0)), I(_mm512_permutex2var_epi32(a.0, second.0, b.0)))
            })
        }
    }
}

opaque_vector!(__m512i, zmm_reg, "avx512f");

/// In assembly, because the optimiser would split it into two instructions.
///
/// # Safety
/// The CPU must have AVX-512 VNNI.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn add_pair_products(left: __m512i, right: __m512i, mut sum: __m512i) -> __m512i {
    // SAFETY: the caller's promise.
    unsafe {
        std::arch::asm!(
            "vpdpwssd {}, {}, {}", inout(zmm_reg) sum, in(zmm_reg) left, in(zmm_reg) right,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    sum
}

impl Halves for H {
    type Floats = F;

    methods! {
        fn splat(value: u16) -> H { H(_mm512_set1_epi16(value as i16)) }
        fn rounded(first: F, second: F) -> H {
            // Packing takes four lanes from each vector in turn.
            let packed = _mm512_packs_epi32(_mm512_cvtps_epi32(first.0), _mm512_cvtps_epi32(second.0));
            H(_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed))
        }
        fn of_words(words: I) -> H { H(words.0) }
        fn mul_high(self, other: H) -> H { H(opaque(_mm512_mulhi_epu16(self.0, other.0))) }
        fn excess_over(self, other: H) -> H { H(_mm512_subs_epu16(self.0, other.0)) }
        fn saturating_sub(self, other: H) -> H { H(_mm512_subs_epi16(self.0, other.0)) }
        fn add_pair_products(self, other: H, sum: I) -> I { I(add_pair_products(self.0, other.0, sum.0)) }
        fn sign_masks(self) -> H { H(_mm512_srai_epi16::<15>(self.0)) }
        fn below([first, _]: [H; 2], margin: i8) -> [u32; 2] {
            let [low, high] = [_mm512_set1_epi16((-margin).into()), _mm512_set1_epi16(margin.into())];
            [_mm512_cmplt_epi16_mask(first.0, low), _mm512_cmplt_epi16_mask(first.0, high)]
        }
    }
}
