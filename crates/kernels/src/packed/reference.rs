//! These kernels as plain scalar code: the definition that the vector forms are tested against.

use super::{Band, HALF, Packed, Tile, ZEROS};
use crate::lists::Lists;
use crate::lists::reference::add_rows;
use crate::matrix::{Line, TILE};

fn word(low: f32, high: f32) -> u32 {
    ((high.round_ties_even() as i32) << 16).wrapping_add(low.round_ties_even() as i32).wrapping_add(ZEROS as i32) as u32
}

fn line(cell: impl Fn(usize) -> f32) -> Line {
    Line(std::array::from_fn(|l| word(cell(l), cell(HALF + l))))
}

pub fn pack_row(values: &[f32], band: &mut Band, row: usize) {
    let per_step = band.per_step;
    for (tile, lines) in band.lines().enumerate() {
        lines[row] = line(|column| values[tile * TILE + column] * per_step);
    }
}

pub fn pack_tile(rows: &[f32], tile: &mut Tile, _shared: bool) {
    let stride = TILE * tile.band.panels;
    let factor = tile.band.per_step;
    rows.chunks(stride).enumerate().for_each(|(row, values)| pack_row(values, &mut tile.band, row));
    for column in 0..stride {
        tile.panel[column] = line(|row| rows.get(row * stride + column).map_or(0.0, |value| value * factor));
    }
}

pub fn add_packed_rows(matrix: &Packed, lists: &Lists, out: &mut [f32], _next: &[f32]) {
    add_rows(lists, TILE * matrix.panels(), out, |row, column| {
        let word = matrix.lines[column / TILE * matrix.height() + row].0[column % HALF];
        let steps = if column % TILE < HALF { (word & 0xffff) as i32 - ZEROS as i32 } else { word as i32 >> 16 };
        f64::from(steps) * f64::from(matrix.step)
    });
}
