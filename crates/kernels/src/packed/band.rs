//! Parts of a packed matrix that threads can fill apart from each other.

use super::Packed;
use crate::matrix::{Line, TILE};
use std::marker::PhantomData;

/// Some rows of a matrix: their lines in each panel. One thread makes all the bands of an update, so they allocate nothing.
pub struct Band<'a> {
    /// The first row's line in the first panel, and the distance from one panel to the next.
    first: *mut Line,
    height: usize,
    pub(super) rows: usize,
    pub(super) panels: usize,
    pub(super) per_step: f32,
    lines: PhantomData<&'a mut [Line]>,
}

// SAFETY: a band stands for slices that it alone borrows.
unsafe impl Send for Band<'_> {}

impl Band<'_> {
    /// The band's lines in each panel.
    #[inline(always)]
    pub(super) fn lines(&mut self) -> impl Iterator<Item = &mut [Line]> {
        let Band { first, height, rows, panels, .. } = *self;
        // SAFETY: `bands` gives each row to one band at most, and a panel is higher than the matrix has rows.
        (0..panels).map(move |panel| unsafe { std::slice::from_raw_parts_mut(first.add(panel * height), rows) })
    }
}

/// Up to 32 rows of a matrix, and the panel of its transpose that holds the same cells.
pub struct Tile<'a> {
    pub(super) band: Band<'a>,
    pub(super) panel: &'a mut [Line],
}

impl Packed {
    /// Splits the first rows into bands of the given sizes.
    pub fn bands(&mut self, sizes: impl Iterator<Item = usize>) -> Vec<Band<'_>> {
        let [height, panels] = [self.height(), self.panels()];
        let lines = self.lines.as_mut_ptr();
        let mut taken = 0;
        let band = |rows: usize| {
            assert!(rows <= self.rows - taken, "the bands lie within the matrix");
            let first = lines.wrapping_add(taken);
            taken += rows;
            Band { first, height, rows, panels, per_step: 1.0 / self.step, lines: PhantomData }
        };
        sizes.map(band).collect()
    }

    /// Splits a matrix and its transpose into tiles of 32 rows.
    pub fn tiles<'a>(&'a mut self, transpose: &'a mut Packed) -> Vec<Tile<'a>> {
        assert_eq!((self.rows, self.columns, self.step), (transpose.columns, transpose.rows, transpose.step));
        let rows = self.rows;
        let height = transpose.height();
        let bands = self.bands((0..rows).step_by(TILE).map(|first| TILE.min(rows - first)));
        bands.into_iter().zip(transpose.lines.chunks_mut(height)).map(|(band, panel)| Tile { band, panel }).collect()
    }
}
