//! The layout of a matrix on the device.
//!
//! A matrix is cut into panels of 16 columns, and each panel holds its rows one after another. A cell is one row of one panel:
//! a word of bits, 16 halves or 16 floats. Threads that take neighbouring rows so touch neighbouring cells. The columns that
//! pad the last panel stay zero.

use harmonium_core::backend::{Form, PANEL, Remote};
use harmonium_kernels::padded;
use std::sync::OnceLock;

/// A matrix's buffer, which is made when it is first used.
pub type Memory = OnceLock<wgpu::Buffer>;

pub fn memory(matrix: &Remote) -> &Memory {
    matrix.memory.downcast_ref().expect("a device is given only its own matrices")
}

pub fn panels(matrix: &Remote) -> usize {
    matrix.columns.div_ceil(PANEL)
}

pub fn bytes(matrix: &Remote) -> usize {
    let in_cell = match matrix.form {
        Form::Bits => 4,
        Form::Halves => 2 * PANEL,
        Form::Floats => 4 * PANEL,
    };
    in_cell * matrix.rows * panels(matrix)
}

/// The shape of a matrix of bits or floats, for the passage between the host's layout and the device's.
#[derive(Clone, Copy)]
pub struct Shape {
    rows: usize,
    panels: usize,
    is_bits: bool,
    /// The words in one of the host's rows.
    stride: usize,
}

impl Shape {
    pub fn of(matrix: &Remote) -> Shape {
        let is_bits = matrix.form == Form::Bits;
        let stride = padded(matrix.columns) / if is_bits { 32 } else { 1 };
        Shape { rows: matrix.rows, panels: panels(matrix), is_bits, stride }
    }

    /// Calls `visit` with each cell's number on the device, the place of its row on the host, and its panel. It takes a few
    /// rows at a time, so that both sides stay in cache.
    fn for_each_cell(self, mut visit: impl FnMut(usize, usize, usize)) {
        for first in (0..self.rows).step_by(64) {
            for panel in 0..self.panels {
                for row in first..self.rows.min(first + 64) {
                    visit(panel * self.rows + row, row * self.stride, panel);
                }
            }
        }
    }

    pub fn to_device(self, words: &[u32]) -> Vec<u32> {
        let mut cells = vec![0; self.rows * self.panels * if self.is_bits { 1 } else { PANEL }];
        self.for_each_cell(|cell, row, panel| match self.is_bits {
            true => cells[cell] = words[row + panel / 2] >> (PANEL * (panel % 2)) & 0xffff,
            false => cells[PANEL * cell..][..PANEL].copy_from_slice(&words[row + PANEL * panel..][..PANEL]),
        });
        cells
    }

    pub fn to_host(self, cells: &[u32]) -> Vec<u32> {
        let mut words = vec![0; self.rows * self.stride];
        // Nothing comes back from a device that has failed.
        if !cells.is_empty() {
            self.for_each_cell(|cell, row, panel| match self.is_bits {
                true => words[row + panel / 2] |= cells[cell] << (PANEL * (panel % 2)),
                false => words[row + PANEL * panel..][..PANEL].copy_from_slice(&cells[PANEL * cell..][..PANEL]),
            });
        }
        words
    }
}
