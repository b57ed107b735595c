//! Eight lanes in one AVX2 register.

use super::{Floats, Halves, Ints, MOST_LANES, transpose_by};
use crate::matrix::Line;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct F(__m256);

#[derive(Clone, Copy)]
pub struct I(__m256i);

#[derive(Clone, Copy)]
pub struct H(__m256i);

operators!(F: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);
operators!(I: Add add _mm256_add_epi32, Sub sub _mm256_sub_epi32, Mul mul _mm256_mullo_epi32);
operators!(I: BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256, BitXor bitxor _mm256_xor_si256);
operators!(H: Add add _mm256_add_epi16, Sub sub _mm256_sub_epi16, BitXor bitxor _mm256_xor_si256);

impl Floats for F {
    const LANES: usize = 8;
    const REGISTERS: usize = 16;
    type Ints = I;
    type Halves = H;
    /// A mask is a vector in which only each lane's sign bit counts.
    type Mask = __m256;

    methods! {
        fn splat(value: f32) -> F { F(_mm256_set1_ps(value)) }
        fn load(values: &[f32]) -> F { F(_mm256_loadu_ps(values[..8].as_ptr())) }
        fn store(self, values: &mut [f32]) { _mm256_storeu_ps(values[..8].as_mut_ptr(), self.0) }
        fn mul_add(self, factor: F, term: F) -> F { F(_mm256_fmadd_ps(self.0, factor.0, term.0)) }
        fn min(self, other: F) -> F { F(_mm256_min_ps(self.0, other.0)) }
        fn max(self, other: F) -> F { F(_mm256_max_ps(self.0, other.0)) }
        fn sqrt(self) -> F { F(_mm256_sqrt_ps(self.0)) }
        fn less(self, other: F) -> __m256 { _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0) }
        fn select(mask: __m256, yes: F, no: F) -> F { F(_mm256_blendv_ps(no.0, yes.0, mask)) }
        fn mask_bits(mask: __m256) -> u32 { _mm256_movemask_ps(mask) as u32 }
        fn mask(bits: u32) -> __m256 {
            I(_mm256_sllv_epi32(I::splat(bits).0, I::load(&[31, 30, 29, 28, 27, 26, 25, 24]).0)).as_floats().0
        }
        fn to_bits(self) -> I { I(_mm256_castps_si256(self.0)) }
        fn in_turn(self) -> F { I(opaque(self.to_bits().0)).as_floats() }
    }
}

impl Ints for I {
    type Floats = F;

    methods! {
        fn splat(value: u32) -> I { I(_mm256_set1_epi32(value as i32)) }
        fn load(values: &[u32]) -> I { I(_mm256_loadu_si256(values[..8].as_ptr().cast())) }
        fn load_bytes(values: &[u8]) -> I { I(_mm256_cvtepu8_epi32(_mm_loadl_epi64(values[..8].as_ptr().cast()))) }
        fn store(self, values: &mut [u32]) { _mm256_storeu_si256(values[..8].as_mut_ptr().cast(), self.0) }
        fn stream(self, line: &mut Line, vector: usize) {
            _mm256_stream_si256(line.0[8 * vector..][..8].as_mut_ptr().cast(), self.0)
        }
        fn shl(self, bits: u32) -> I { I(_mm256_sllv_epi32(self.0, I::splat(bits).0)) }
        fn shr(self, bits: u32) -> I { I(_mm256_srlv_epi32(self.0, I::splat(bits).0)) }
        fn sar(self, bits: u32) -> I { I(_mm256_srav_epi32(self.0, I::splat(bits).0)) }
        fn max(self, other: I) -> I { I(_mm256_max_epi32(self.0, other.0)) }
        fn to_floats(self) -> F { F(_mm256_cvtepi32_ps(self.0)) }
        fn as_floats(self) -> F { F(_mm256_castsi256_ps(self.0)) }
        fn transpose(square: &mut [I; MOST_LANES]) {
            // Shuffles within 128 bits are quicker, so the four quarters are transposed first, and two then change places.
            for rows in square[..8].chunks_exact_mut(4) {
                transpose_by::<I, 4>(rows, #[inline(always)] |a, b| {
                    (I(_mm256_unpacklo_epi32(a.0, b.0)), I(_mm256_unpackhi_epi32(a.0, b.0)))
                });
            }
            for i in 0..4 {
                let (upper, lower) = (square[i].0, square[i + 4].0);
                square[i] = I(_mm256_permute2x128_si256::<0x20>(upper, lower));
                square[i + 4] = I(_mm256_permute2x128_si256::<0x31>(upper, lower));
            }
        }
    }
}

opaque_vector!(__m256i, ymm_reg, "avx2");

impl Halves for H {
    type Floats = F;
    /// Packing works on each 128 bits apart.
    const PAIRS: &[u32; MOST_LANES] = &[0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15];

    methods! {
        fn splat(value: u16) -> H { H(_mm256_set1_epi16(value as i16)) }
        fn rounded(first: F, second: F) -> H {
            H(_mm256_packs_epi32(_mm256_cvtps_epi32(first.0), _mm256_cvtps_epi32(second.0)))
        }
        fn of_words(words: I) -> H { H(words.0) }
        fn mul_high(self, other: H) -> H { H(opaque(_mm256_mulhi_epu16(self.0, other.0))) }
        fn excess_over(self, other: H) -> H { H(_mm256_subs_epu16(self.0, other.0)) }
        fn saturating_sub(self, other: H) -> H { H(_mm256_subs_epi16(self.0, other.0)) }
        fn add_pair_products(self, other: H, sum: I) -> I { sum + I(_mm256_madd_epi16(self.0, other.0)) }
        fn sign_masks(self) -> H { H(_mm256_srai_epi16::<15>(self.0)) }
        fn below([first, second]: [H; 2], margin: i8) -> [u32; 2] {
            let in_order = I::load(&[0, 4, 1, 5, 2, 6, 3, 7]);
            let bytes = _mm256_permutevar8x32_epi32(_mm256_packs_epi16(first.0, second.0), in_order.0);
            let margin = _mm256_set1_epi8(margin);
            let [raised, lowered] = [_mm256_adds_epi8(bytes, margin), _mm256_subs_epi8(bytes, margin)];
            [_mm256_movemask_epi8(raised) as u32, _mm256_movemask_epi8(lowered) as u32]
        }
    }
}
