//! Rows of bits.

use crate::isa::Isa;
use crate::matrix::TILE;

/// A matrix of bits, 32 to a word. Writers leave the bits past the last column at zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bits {
    rows: usize,
    columns: usize,
    words: Vec<u32>,
}

impl Bits {
    pub fn zeros(rows: usize, columns: usize) -> Bits {
        Bits { rows, columns, words: vec![0; rows * columns.div_ceil(TILE)] }
    }

    /// Makes this matrix a copy of `source`, reusing its memory.
    pub fn copy_from(&mut self, source: &Bits) {
        self.rows = source.rows;
        self.columns = source.columns;
        self.words.clone_from(&source.words);
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline]
    pub fn all(&self) -> &[u32] {
        &self.words
    }

    #[inline]
    pub fn all_mut(&mut self) -> &mut [u32] {
        &mut self.words
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u32] {
        let stride = self.columns.div_ceil(TILE);
        &self.words[row * stride..][..stride]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [u32] {
        let stride = self.columns.div_ceil(TILE);
        &mut self.words[row * stride..][..stride]
    }

    #[inline]
    pub fn rows_mut(&mut self, first: usize, count: usize) -> &mut [u32] {
        let stride = self.columns.div_ceil(TILE);
        &mut self.words[first * stride..][..count * stride]
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> bool {
        self.row(row)[column / TILE] >> (column % TILE) & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, row: usize, column: usize, on: bool) {
        let word = &mut self.row_mut(row)[column / TILE];
        *word = *word & !(1 << (column % TILE)) | u32::from(on) << (column % TILE);
    }

    /// Makes `out` the transpose of a tile of columns.
    pub(crate) fn transpose_tile(&self, isa: Isa, tile: usize, out: &mut Bits) {
        /// So many squares of 32 × 32 bits lie side by side, one in each lane.
        const SQUARES: usize = 8;
        let stride = self.columns.div_ceil(TILE);
        let words = self.rows.div_ceil(TILE);
        out.rows = TILE.min(self.columns - tile * TILE);
        out.columns = self.rows;
        out.words.resize(out.rows * words, 0);
        for (first, rows) in (0..).step_by(SQUARES).zip(self.words.chunks(SQUARES * TILE * stride)) {
            let mut squares = [[0; SQUARES]; TILE];
            for (square, rows) in rows.chunks(TILE * stride).take(SQUARES).enumerate() {
                squares.iter_mut().zip(rows.chunks_exact(stride)).for_each(|(own, row)| own[square] = row[tile]);
            }
            isa.vectorise(
                #[inline(always)]
                || transpose_squares(&mut squares),
            );
            for (column, squares) in out.words.chunks_mut(words).zip(&squares) {
                column[first..].iter_mut().zip(squares).for_each(|(word, square)| *word = *square);
            }
        }
    }

    /// The bits that are set in most of the first 15 rows, if those rows are clearly nearer to these bits than to all
    /// zeros.
    pub fn majority(&self, isa: Isa) -> Option<Vec<u32>> {
        let stride = self.columns.div_ceil(TILE);
        let voters = 15;
        let rows = self.words.get(..voters * stride)?;
        let ones = isa.differences(rows, &[]);
        if 5 * ones < voters * self.columns {
            return None;
        }
        // Each bit position has a counter of four bits, whose highest is set from 8 on.
        let mut counters = vec![[0; 4]; stride];
        for row in rows.chunks(stride) {
            for (counter, &(mut carry)) in counters.iter_mut().zip(row) {
                for digit in counter {
                    (*digit, carry) = (*digit ^ carry, *digit & carry);
                }
            }
        }
        let majority: Vec<u32> = counters.iter().map(|counter| counter[3]).collect();
        let apart: usize = rows.chunks(stride).map(|row| isa.differences(row, &majority)).sum();
        (5 * apart < 4 * ones).then_some(majority)
    }
}

impl Isa {
    fn differences(self, bits: &[u32], other: &[u32]) -> usize {
        self.vectorise(
            #[inline(always)]
            || hamming_distance(bits, other),
        )
    }
}

/// Exchanges the two quarters off each square's diagonal, then those of each quarter, and so on down to single bits.
#[inline(always)]
fn transpose_squares<const N: usize>(squares: &mut [[u32; N]; TILE]) {
    for side in [16, 8, 4, 2, 1] {
        let low_bits = u32::MAX / ((1 << side) + 1);
        for pair in 0..TILE / 2 {
            let row = pair + (pair & !(side - 1));
            let [mut upper, mut lower] = [squares[row], squares[row + side]];
            for (upper, lower) in upper.iter_mut().zip(&mut lower) {
                let differences = (*upper >> side ^ *lower) & low_bits;
                *upper ^= differences << side;
                *lower ^= differences;
            }
            [squares[row], squares[row + side]] = [upper, lower];
        }
    }
}

/// The number of bits in which two rows differ. An empty `other` stands for zeros.
#[inline(always)]
pub(crate) fn hamming_distance(bits: &[u32], other: &[u32]) -> usize {
    let long = |pair: [u32; 2]| bytemuck::cast::<_, u64>(pair);
    let (pairs, last) = bits.as_chunks::<2>();
    let (other_pairs, other_last) = other.as_chunks::<2>();
    let mut count = last.first().map_or(0, |word| (word ^ other_last.first().unwrap_or(&0)).count_ones());
    if other.is_empty() {
        for &pair in pairs {
            count += long(pair).count_ones();
        }
    }
    for (&pair, &other) in pairs.iter().zip(other_pairs) {
        count += (long(pair) ^ long(other)).count_ones();
    }
    count as usize
}

/// The positions of the set bits.
pub fn ones(words: &[u32]) -> impl Iterator<Item = usize> + '_ {
    words.iter().enumerate().flat_map(|(k, &word)| {
        let mut rest = word;
        (0..word.count_ones()).map(move |_| {
            let position = k * TILE + rest.trailing_zeros() as usize;
            rest &= rest - 1;
            position
        })
    })
}

/// Sets the first `count` bits by a rule, and clears the rest.
pub(crate) fn set_bits(count: usize, out: &mut [u32], on: impl Fn(usize) -> bool) {
    out.fill(0);
    (0..count).filter(|&i| on(i)).for_each(|i| out[i / TILE] |= 1 << (i % TILE));
}
