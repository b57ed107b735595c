//! A matrix as bands of rows, each in a buffer that the adapter can bind.

use harmonium_core::device::Remote;
use std::ops::Range;

/// Bands and pieces start at multiples of this many rows, which puts them on the 256 bytes that a binding needs.
pub const FEWEST_ROWS: usize = 64;

/// The most rows in one dispatch. It keeps the dispatch short, and its loops within the 65,535 turns that Mesa allows.
const MOST_ROWS: usize = 4096;

pub struct Bands {
    /// The rows in each: a power of two.
    pub height: usize,
    pub buffers: Vec<wgpu::Buffer>,
}

/// A buffer and some of its bytes, or nothing.
pub type Slice = Option<(wgpu::Buffer, Range<u64>)>;

pub fn bands(matrix: &Remote) -> &Bands {
    matrix.memory.downcast_ref().expect("a device is given only its own matrices")
}

/// Those of these rows that the matrix has. They must lie in one band.
pub fn slice(matrix: &Remote, rows: &Range<usize>) -> Slice {
    let Bands { height, buffers } = bands(matrix);
    let (band, end) = (rows.start / height, rows.end.min(matrix.rows));
    let bytes = |row: usize| (4 * matrix.width * (row - band * height)) as u64;
    buffers.get(band).filter(|_| rows.start < end).map(|buffer| (buffer.clone(), bytes(rows.start)..bytes(end)))
}

pub fn stretches(count: usize, length: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..count).step_by(length).map(move |first| first..count.min(first + length))
}

/// Cuts so many rows into pieces, none of which crosses a band of these matrices.
pub fn pieces<'a>(count: usize, matrices: impl IntoIterator<Item = &'a Remote>) -> Vec<Range<usize>> {
    stretches(count, matrices.into_iter().map(|matrix| bands(matrix).height).fold(MOST_ROWS, usize::min)).collect()
}
