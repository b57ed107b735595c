//! Right-hand factors that are rounded once, for many products in fixed point.

use super::Strided;
use super::fixed::{TERMS, Unrounded, Words, add_slices};
use crate::isa::{Isa, Rough, dispatch_vectors};
use crate::matrix::Matrix;
use crate::simd::{Floats, MOST_LANES};

/// The columns whose words lie together, so that a panel is read from a few runs of memory.
const BLOCK: usize = MOST_LANES;

/// A slice of a right-hand matrix: some of its rows, in order.
pub struct Rounded {
    terms: usize,
    /// A row for each block of columns.
    words: Matrix,
    /// For each column, with the padding.
    steps: Vec<f32>,
}

impl Rounded {
    /// The rows of each slice but the last.
    pub const TERMS: usize = TERMS;
}

impl Words for &Rounded {
    #[inline(always)]
    fn terms(self) -> usize {
        self.terms
    }

    #[inline(always)]
    fn fill<F: Floats, const N: usize>(self, column: usize, panel: &mut [f32], steps: &mut [f32]) {
        let width = N * F::LANES;
        steps[..width].copy_from_slice(&self.steps[column..][..width]);
        let run = width.min(BLOCK);
        for place in (0..width).step_by(run) {
            let block = self.words.row((column + place) / BLOCK).chunks_exact(BLOCK);
            for (words, own) in panel.chunks_exact_mut(width).zip(block) {
                words[place..][..run].copy_from_slice(&own[column % BLOCK..][..run]);
            }
        }
    }
}

impl Isa {
    /// Whether its products are in fixed point, so that [`Isa::round`] may be used.
    pub fn has_fixed_products(self) -> bool {
        matches!(self.rough, Some(Rough::Fixed))
    }

    /// Rounds a slice, given as its padded rows.
    pub fn round(self, rows: &[f32], stride: usize) -> Rounded {
        let terms = rows.len() / stride;
        assert!(self.has_fixed_products() && (1..=Rounded::TERMS).contains(&terms));
        let words = Matrix::zeros(stride / BLOCK, terms.div_ceil(2) * BLOCK);
        let mut slice = Rounded { terms, words, steps: vec![0.0; stride] };
        dispatch_vectors!(self, round(Unrounded { rows, stride }, &mut slice));
        slice
    }

    /// `out += left × right`, with the very result of [`Isa::add_product`].
    pub fn add_rounded_product(self, left: &Matrix, right: &[Rounded], out: &mut [f32]) {
        assert!(self.has_fixed_products());
        assert_eq!(left.columns(), right.iter().map(|slice| slice.terms).sum());
        assert!(right.iter().all(|slice| left.rows() * slice.steps.len() == out.len()));
        if !out.is_empty() {
            dispatch_vectors!(self, add_rounded_product(Strided::rows_of(left), right, out))
        }
    }
}

#[inline(always)]
fn round<F: Floats>(rows: Unrounded, Rounded { words, steps, .. }: &mut Rounded) {
    let length = words.columns();
    for (block, steps) in steps.chunks_exact_mut(BLOCK).enumerate() {
        let words = &mut words.row_mut(block)[..length];
        match F::LANES {
            BLOCK => rows.fill::<F, 1>(block * BLOCK, words, steps),
            _ => rows.fill::<F, 2>(block * BLOCK, words, steps),
        }
    }
}

#[inline(always)]
fn add_rounded_product<F: Floats>(left: Strided, right: &[Rounded], out: &mut [f32]) {
    add_slices::<F>(left, right.iter(), right[0].steps.len(), out);
}
