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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    lines: Vec<Line>,
}

/// Some rows of a matrix that is being made. The thread that will fill them is the one to clear them.
pub struct Blank<'a> {
    lines: &'a mut [MaybeUninit<Line>],
    /// The number of the matrix's lines that have been cleared.
    cleared: &'a AtomicUsize,
}

impl<'a> Blank<'a> {
    /// The padded rows, set to zero.
    pub fn zeros(self) -> &'a mut [f32] {
        self.lines.fill(MaybeUninit::zeroed());
        self.cleared.fetch_add(self.lines.len(), Ordering::Release);
        // SAFETY: every line was just written.
        bytemuck::cast_slice_mut(unsafe { self.lines.assume_init_mut() })
    }
}

impl Matrix {
    /// A matrix whose bands of `size` rows are all cleared by `fill`, which may hand them to other threads. Clearing them on one
    /// thread would hold up the others, which would then have to claim each line from its cache.
    pub fn from_blanks(rows: usize, columns: usize, size: usize, fill: impl FnOnce(Vec<Blank>)) -> Matrix {
        let width = padded(columns) / 16;
        let count = rows * width;
        let mut lines = Vec::with_capacity(count);
        let cleared = &AtomicUsize::new(0);
        let bands = lines.spare_capacity_mut()[..count].chunks_mut((size * width).max(1));
        fill(bands.map(|lines| Blank { lines, cleared }).collect());
        assert_eq!(cleared.load(Ordering::Acquire), count, "a band was left blank");
        // SAFETY: a band can be cleared only once, so by the assertion all of them were.
        unsafe { lines.set_len(count) };
        Matrix { rows, columns, lines }
    }

    pub fn zeros(rows: usize, columns: usize) -> Matrix {
        Matrix { rows, columns, lines: bytemuck::zeroed_vec(rows * padded(columns) / 16) }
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
        bytemuck::cast_slice(&self.lines)
    }

    #[inline]
    pub fn all_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.all()[row * self.stride()..][..self.stride()]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let stride = self.stride();
        &mut self.all_mut()[row * stride..][..stride]
    }

    /// The cells, row after row, without padding.
    pub fn cells(&self) -> impl Iterator<Item = f32> + '_ {
        (0..self.rows).flat_map(|row| &self.row(row)[..self.columns]).copied()
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Matrix {
        let width = self.stride() / 16;
        let rows = rows.into_iter();
        let mut chosen =
            Matrix { rows: 0, columns: self.columns, lines: Vec::with_capacity(rows.size_hint().0 * width) };
        for row in rows {
            chosen.lines.extend_from_slice(&self.lines[row * width..][..width]);
            chosen.rows += 1;
        }
        chosen
    }

    /// Adds the rows of another matrix of the same width. A matrix with no rows takes any width.
    pub fn append(&mut self, other: &Matrix) {
        assert!(self.rows == 0 || self.columns == other.columns);
        self.rows += other.rows;
        self.columns = other.columns;
        self.lines.extend_from_slice(&other.lines);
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
