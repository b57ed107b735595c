//! Counter-based random numbers: each is a hash of a key and a position, so no state is carried or shared.

use crate::simd::{Floats, Ints, LANE_NUMBERS};

const GOLDEN: u32 = 0x9e37_79b9;
const MULTIPLIERS: [u32; 2] = [0x7feb_352d, 0x846c_a68b];

/// Names one stream of random numbers. Derive a new one for each purpose, chain and step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    /// The range of [`Key::draw`].
    pub const RANGE: f32 = (1u32 << 31) as f32;

    pub fn new(seed: u64) -> Key {
        Key(0x6861_726d_6f6e_6975).with(seed)
    }

    /// An independent stream for each number. The mixing is SplitMix64's (Steele, Lea and Flood, 2014).
    #[inline]
    pub fn with(self, number: u64) -> Key {
        let mut z = self.0.wrapping_add(number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        Key(z ^ z >> 31)
    }

    /// An independent stream for each purpose.
    pub fn named(self, purpose: &str) -> Key {
        purpose.bytes().fold(self.with(u64::MAX - 1), |key, byte| key.with(byte.into()))
    }

    /// The low and the high half, from which a device derives the same streams.
    pub fn halves(self) -> [u32; 2] {
        [self.0 as u32, (self.0 >> 32) as u32]
    }

    /// The key itself, as a uniform number strictly between 0 and 1.
    #[inline]
    pub fn uniform(self) -> f64 {
        ((self.0 >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// A standard normal number, by Box and Muller's method.
    pub fn normal(self) -> f64 {
        (-2.0 * self.with(0).uniform().ln()).sqrt() * (std::f64::consts::TAU * self.with(1).uniform()).cos()
    }

    /// The key itself, as a whole number below `limit`.
    #[inline]
    pub fn below(self, limit: usize) -> usize {
        ((u128::from(self.0) * limit as u128) >> 64) as usize
    }

    /// The numbers below `count`, in random order.
    pub fn permutation(self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        (1..count).rev().for_each(|i| order.swap(i, self.with(i as u64).below(i + 1)));
        order
    }

    /// Two rounds of multiply and xor-shift, with half of the key entering each. Only 32-bit operations are used, as
    /// vector units have them all.
    #[inline]
    fn word(self, position: u32) -> u32 {
        let x = position.wrapping_mul(GOLDEN).wrapping_add(self.0 as u32);
        let x = (x ^ x >> 16).wrapping_mul(MULTIPLIERS[0]);
        (x ^ x >> 15 ^ (self.0 >> 32) as u32).wrapping_mul(MULTIPLIERS[1])
    }

    /// The stream's draw for one unit: an odd number below 2³¹, so never at either end of the range.
    #[inline]
    pub fn draw(self, position: usize) -> u32 {
        self.word(position as u32) >> 1 | 1
    }

    /// The stream's uniform number for one binary unit, less ½, in steps of 2⁻³². Two neighbours share a word for their
    /// leading 16 bits. The other 16 seldom matter, and come from the far end of the stream.
    #[inline]
    pub fn centred_draw(self, unit: usize) -> i32 {
        let leading = self.word((unit / 2) as u32) >> (16 * (unit % 2));
        (leading << 16 | self.word(!(unit as u32)) >> 16) as i32
    }
}

/// [`Key::draw`] for one vector of positions after another.
pub(crate) struct Draws<F: Floats> {
    counter: F::Ints,
    salt: F::Ints,
}

impl<F: Floats> Draws<F> {
    #[inline(always)]
    pub fn new(key: Key) -> Self {
        Draws::in_order(key, &LANE_NUMBERS)
    }

    /// With each vector's positions in another order.
    #[inline(always)]
    pub fn in_order(key: Key, lanes: &[u32]) -> Self {
        let counter = F::Ints::load(lanes) * F::Ints::splat(GOLDEN) + F::Ints::splat(key.0 as u32);
        Draws { counter, salt: F::Ints::splat((key.0 >> 32) as u32) }
    }

    #[inline(always)]
    pub fn next_words(&mut self) -> F::Ints {
        let x = self.counter;
        self.counter = x + F::Ints::splat(GOLDEN.wrapping_mul(F::LANES as u32));
        let x = (x ^ x.shr(16)) * F::Ints::splat(MULTIPLIERS[0]);
        (x ^ x.shr(15) ^ self.salt) * F::Ints::splat(MULTIPLIERS[1])
    }

    #[inline(always)]
    pub fn next(&mut self) -> F::Ints {
        self.next_words().shr(1) | F::Ints::splat(1)
    }

    /// The next draws, scaled into (0, 1].
    #[inline(always)]
    pub fn next_uniform(&mut self) -> F {
        self.next().to_floats() * F::splat(1.0 / Key::RANGE)
    }
}
