//! Row-major matrices whose rows start on cache lines.

use bytemuck::{Pod, Zeroable};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Rows of floats are padded with zeros to a multiple of this, the units in one word of bits.
pub const TILE: usize = 32;

/// The length of a row of `columns` floats with its padding.
#[inline]
pub fn padded(columns: usize) -> usize {
    columns.next_multiple_of(TILE)
}

/// One cache line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u32; 16]);

// SAFETY: sixteen words fill the 64 bytes with no padding, and every bit pattern is valid.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

/// A matrix of `f32`. Rows come with their padding, which writers leave at zero.
#[derive(Debug, Default)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    /// The rows begin at `start`, on a cache line. A plain vector can grow without a copy, and be handed on.
    cells: Vec<f32>,
    start: usize,
}

impl Clone for Matrix {
    fn clone(&self) -> Matrix {
        let mut copy = Matrix::default();
        copy.append(self);
        copy
    }
}

impl PartialEq for Matrix {
    fn eq(&self, other: &Matrix) -> bool {
        (self.rows, self.columns, self.all()) == (other.rows, other.columns, other.all())
    }
}

/// Some rows of a matrix that is being made. The thread that will fill them is the one to clear them.
pub struct Blank<'a> {
    cells: &'a mut [MaybeUninit<f32>],
    /// The number of the matrix's cells that have been cleared.
    cleared: &'a AtomicUsize,
}

impl<'a> Blank<'a> {
    /// The padded rows, set to zero.
    pub fn zeros(self) -> &'a mut [f32] {
        self.cells.fill(MaybeUninit::new(0.0));
        self.cleared.fetch_add(self.cells.len(), Ordering::Release);
        // SAFETY: every cell was just written.
        unsafe { self.cells.assume_init_mut() }
    }
}

impl Matrix {
    /// A matrix whose bands of `size` rows are all cleared by `fill`, which may hand them to other threads. Clearing them on one
    /// thread would hold up the others, which would then have to claim each line from its cache.
    pub fn from_blanks(rows: usize, columns: usize, size: usize, fill: impl FnOnce(Vec<Blank>)) -> Matrix {
        let mut matrix = Matrix { rows, columns, ..Matrix::default() };
        let count = rows * matrix.stride();
        matrix.reserve(count);
        let cleared = &AtomicUsize::new(0);
        let bands = matrix.cells.spare_capacity_mut()[..count].chunks_mut((size * padded(columns)).max(1));
        fill(bands.map(|cells| Blank { cells, cleared }).collect());
        assert_eq!(cleared.load(Ordering::Acquire), count, "a band was left blank");
        // SAFETY: a band can be cleared only once, so by the assertion all of them were.
        unsafe { matrix.cells.set_len(matrix.start + count) };
        matrix
    }

    /// Makes room for more cells, and keeps the first row on a cache line.
    fn reserve(&mut self, more: usize) {
        if more == 0 {
            return;
        }
        let own = self.start..self.cells.len();
        self.cells.reserve(more + size_of::<Line>() / size_of::<f32>());
        self.start = self.cells.as_ptr().addr().wrapping_neg() % size_of::<Line>() / size_of::<f32>();
        if self.start != own.start {
            self.cells.resize(self.start.max(own.start) + own.len(), 0.0);
            self.cells.copy_within(own.clone(), self.start);
            self.cells.truncate(self.start + own.len());
        }
    }

    pub fn zeros(rows: usize, columns: usize) -> Matrix {
        let mut matrix = Matrix { rows, columns, ..Matrix::default() };
        let count = rows * matrix.stride();
        matrix.reserve(count);
        matrix.cells.resize(matrix.start + count, 0.0);
        matrix
    }

    pub fn from_fn(rows: usize, columns: usize, mut value: impl FnMut(usize, usize) -> f32) -> Matrix {
        let mut matrix = Matrix::zeros(rows, columns);
        for i in 0..rows {
            matrix.row_mut(i)[..columns].iter_mut().enumerate().for_each(|(j, cell)| *cell = value(i, j));
        }
        matrix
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
    pub fn stride(&self) -> usize {
        padded(self.columns)
    }

    /// All rows, with their padding.
    #[inline]
    pub fn all(&self) -> &[f32] {
        &self.cells[self.start..]
    }

    #[inline]
    pub fn all_mut(&mut self) -> &mut [f32] {
        &mut self.cells[self.start..]
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.cells[self.start + row * self.stride()..][..self.stride()]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let stride = self.stride();
        &mut self.cells[self.start + row * stride..][..stride]
    }

    /// The cells, row after row, without padding.
    pub fn cells(&self) -> impl Iterator<Item = f32> + '_ {
        (0..self.rows).flat_map(|row| &self.row(row)[..self.columns]).copied()
    }

    /// The same, in the matrix's own memory.
    pub fn into_cells(mut self) -> Vec<f32> {
        for row in 0..self.rows {
            let first = self.start + row * self.stride();
            self.cells.copy_within(first..first + self.columns, row * self.columns);
        }
        self.cells.truncate(self.rows * self.columns);
        self.cells.shrink_to_fit();
        self.cells
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Matrix {
        let rows = Vec::from_iter(rows);
        let mut chosen = Matrix { rows: rows.len(), columns: self.columns, ..Matrix::default() };
        chosen.reserve(rows.len() * self.stride());
        rows.into_iter().for_each(|row| chosen.cells.extend_from_slice(self.row(row)));
        chosen
    }

    /// Adds the rows of another matrix of the same width. A matrix with no rows takes any width.
    pub fn append(&mut self, other: &Matrix) {
        assert!(self.rows == 0 || self.columns == other.columns);
        self.rows += other.rows;
        self.columns = other.columns;
        self.reserve(other.all().len());
        self.cells.extend_from_slice(other.all());
    }

    /// Joins matrices with the same number of rows side by side.
    pub fn abreast(parts: &[Matrix]) -> Matrix {
        let mut all = Matrix::zeros(parts[0].rows(), parts.iter().map(Matrix::columns).sum());
        let mut first = 0;
        for part in parts {
            let columns = part.columns();
            (0..part.rows())
                .for_each(|row| all.row_mut(row)[first..][..columns].copy_from_slice(&part.row(row)[..columns]));
            first += columns;
        }
        all
    }

    pub fn scale(&mut self, factor: f32) {
        self.all_mut().iter_mut().for_each(|cell| *cell *= factor);
    }

    /// `self += factor * other`.
    #[inline(always)]
    pub fn add(&mut self, factor: f32, other: &Matrix) {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns));
        self.all_mut().iter_mut().zip(other.all()).for_each(|(cell, other)| *cell += factor * other);
    }

    pub fn transposed(&self) -> Matrix {
        let mut transposed = Matrix::zeros(self.columns, self.rows);
        self.transpose_into(&mut transposed);
        transposed
    }

    pub fn transpose_into(&self, out: &mut Matrix) {
        assert_eq!((out.rows, out.columns), (self.columns, self.rows));
        // The transpose takes a band of rows at a time, so that both matrices are accessed in whole cache lines.
        for (band, rows) in self.all().chunks(16 * self.stride().max(1)).enumerate() {
            for column in 0..self.columns {
                let cells = rows[column..].iter().step_by(self.stride());
                out.row_mut(column)[16 * band..].iter_mut().zip(cells).for_each(|(to, from)| *to = *from);
            }
        }
    }
}
