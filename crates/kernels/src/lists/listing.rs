//! The quickest way to list some chains' bits for a packed matrix. Every way gives the same sums.

use super::{BUNDLE, Lists};
use crate::bits::{Bits, hamming_distance};
use crate::isa::Isa;
use crate::matrix::TILE;

/// The number of bundles that stand for all, when the ways are compared.
const SAMPLE: usize = 4;
/// Besides their rows, a bundle's many short lists cost each chain as much as so many rows in each panel.
const OVERHEAD: usize = 26;
/// Making them costs a row for so many bits.
const BITS_PER_ROW: usize = 3;

/// How rows of bits are listed where no sum is carried over.
pub enum Listing {
    /// Each names its differences from these bits, or its ones if there are none.
    Anchored(Vec<u32>),
    /// In [bundles](Lists::push_bundles), at the cost of about so many rows of the matrix for each.
    Bundled(usize),
}

impl Listing {
    /// The quicker one, for a matrix of so many columns.
    pub fn choose(isa: Isa, bits: &Bits, columns: usize) -> Listing {
        let anchor = bits.majority(isa).unwrap_or_default();
        let rows = (bits.rows() / BUNDLE).min(SAMPLE) * BUNDLE;
        // The matrix unit is quicker still with lists as long as those that bundles suit.
        if rows == 0 || !Lists::is_narrow_for(bits.columns()) || isa.has_matrix_unit() {
            return Listing::Anchored(anchor);
        }
        let (apart, together) = isa.vectorise(
            #[inline(always)]
            || {
                let mut apart = 0;
                let mut together = 0;
                for first in (0..rows).step_by(BUNDLE) {
                    let own: [&[u32]; BUNDLE] = std::array::from_fn(|row| bits.row(first + row));
                    for row in own {
                        apart += hamming_distance(row, &anchor);
                    }
                    for word in 0..own[0].len() {
                        together += own.iter().fold(0, |union, row| union | row[word]).count_ones() as usize;
                    }
                }
                (apart, together)
            },
        );
        let cost = together / rows + OVERHEAD + bits.columns() / BITS_PER_ROW / columns.div_ceil(TILE).max(1);
        if cost < apart / rows { Listing::Bundled(cost) } else { Listing::Anchored(anchor) }
    }

    /// Adds to each row's saving the cost of listing `new` afresh, less that of listing its differences from `old`.
    pub fn add_savings(&self, isa: Isa, old: &Bits, new: &Bits, savings: &mut [isize]) {
        isa.vectorise(
            #[inline(always)]
            || {
                for (row, saving) in savings.iter_mut().enumerate() {
                    let afresh = match self {
                        Listing::Anchored(anchor) => hamming_distance(new.row(row), anchor),
                        Listing::Bundled(cost) => *cost,
                    };
                    *saving += afresh as isize - hamming_distance(new.row(row), old.row(row)) as isize;
                }
            },
        )
    }
}
