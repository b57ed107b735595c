//! Every kernel as plain scalar code: the definition that the vector forms are tested against.

mod rectified;

pub use rectified::{add_rectified_moment, rectified_cumulant, sample_rectified};

use crate::activation::Field;
use crate::bits::ones;
use crate::lists::Lists;
use crate::matrix::{Line, Matrix, TILE};
use crate::packed::{Band, HALF, Packed, Tile, ZEROS};
use crate::product::Strided;
use crate::random::{Key, RANGE};

fn uniform(key: Key, position: usize) -> f64 {
    f64::from(key.draw(position)) / f64::from(RANGE)
}

fn probability(t: f32) -> f64 {
    1.0 / (1.0 + f64::from(-t).exp())
}

fn set_bits(count: usize, out: &mut [u32], on: impl Fn(usize) -> bool) {
    out.fill(0);
    (0..count).filter(|&i| on(i)).for_each(|i| out[i / TILE] |= 1 << (i % TILE));
}

pub fn sample_bits(field: Field, key: Key, out: &mut [u32]) {
    set_bits(field.units, out, |i| uniform(key, i) < probability(field.at(i)));
}

pub fn sample_bytes(bytes: &[u8], key: Key, out: &mut [u32]) {
    set_bits(bytes.len(), out, |i| (key.draw(i) >> 15) * 255 < u32::from(bytes[i]) << 16);
}

pub fn sigmoid(field: Field, out: &mut [f32]) {
    (0..field.units).for_each(|i| out[i] = probability(field.at(i)) as f32);
}

pub fn exponentiate(values: &mut [f32]) {
    values.iter_mut().for_each(|x| *x = x.clamp(-41.0, 41.0).exp());
}

pub fn sum_softplus(field: Field) -> f64 {
    (0..field.units).map(|i| f64::from(field.at(i))).map(|t| t.max(0.0) + (-t.abs()).exp().ln_1p()).sum()
}

pub fn sum_selected(values: &[f32], bits: &[u32]) -> f64 {
    ones(bits).map(|i| f64::from(values[i])).sum()
}

pub fn add_to_selected(weight: f32, bits: &[u32], values: &mut [f32]) {
    ones(bits).for_each(|i| values[i] += weight);
}

pub fn normals(key: Key, out: &mut [f32]) {
    for (i, out) in out.iter_mut().enumerate() {
        let angle = (uniform(key.with(1), i) - 0.5) * std::f64::consts::PI;
        *out = ((-2.0 * uniform(key.with(0), i).ln()).sqrt() * angle.sin()) as f32;
    }
}

pub fn softmax(field: Field, out: &mut [f32]) -> f64 {
    site_softmax(field, 1, out)
}

pub fn site_softmax(field: Field, sites: usize, out: &mut [f32]) -> f64 {
    let mut total = 0.0;
    for site in 0..sites {
        let units = (site..field.units).step_by(sites);
        let peak = f64::from(units.clone().map(|i| field.at(i)).fold(f32::MIN, f32::max));
        let log_sum = peak + units.clone().map(|i| (f64::from(field.at(i)) - peak).exp()).sum::<f64>().ln();
        units.for_each(|i| out[i] = (f64::from(field.at(i)) - log_sum).exp() as f32);
        total += log_sum;
    }
    total
}

pub fn sample_sites(probabilities: &[f32], sites: usize, colours: usize, key: Key, out: &mut [u32]) {
    for site in 0..sites {
        let mut left = uniform(key, site);
        let reached = |colour: &usize| {
            left -= f64::from(probabilities[colour * sites + site]);
            left <= 0.0
        };
        let unit = (0..colours).find(reached).unwrap_or(colours - 1) * sites + site;
        out[unit / TILE] |= 1 << (unit % TILE);
    }
}

pub fn gather_bit(words: &[u32], bit: u32, out: &mut [u32]) {
    set_bits(words.len(), out, |row| words[row] >> bit & 1 == 1);
}

fn word(low: f32, high: f32) -> u32 {
    ((high.round_ties_even() as i32) << 16).wrapping_add(low.round_ties_even() as i32).wrapping_add(ZEROS as i32) as u32
}

fn line(cell: impl Fn(usize) -> f32) -> Line {
    Line(std::array::from_fn(|l| word(cell(l), cell(HALF + l))))
}

pub fn pack_row(values: &[f32], band: &mut Band, row: usize) {
    for (tile, lines) in band.panels.iter_mut().enumerate() {
        lines[row] = line(|column| values[tile * TILE + column] * band.per_step);
    }
}

pub fn pack_tile(rows: &[f32], tile: &mut Tile, _shared: bool) {
    let (stride, factor) = (TILE * tile.band.panels.len(), tile.band.per_step);
    rows.chunks(stride).enumerate().for_each(|(row, values)| pack_row(values, &mut tile.band, row));
    for column in 0..stride {
        tile.panel[column] = line(|row| rows.get(row * stride + column).map_or(0.0, |value| value * factor));
    }
}

fn add_rows(lists: &Lists, stride: usize, out: &mut [f32], cell: impl Fn(usize, usize) -> f64) {
    for (span, out) in lists.spans.iter().zip(out.chunks_mut(stride)) {
        for (column, out) in out.iter_mut().enumerate() {
            let sum = |slots| -> f64 {
                lists.rows(slots).filter(|&row| row != lists.filler()).map(|row| cell(row, column)).sum()
            };
            let anchor = if span.anchored { sum(lists.anchor.start..lists.anchor.end) } else { 0.0 };
            let change = anchor + sum(span.start..span.middle) - sum(span.middle..span.end);
            *out = change as f32 + if span.replace { 0.0 } else { *out };
        }
    }
}

pub fn add_packed_rows(matrix: &Packed, lists: &Lists, out: &mut [f32]) {
    add_rows(lists, TILE * matrix.panels(), out, |row, column| {
        let word = matrix.lines[column / TILE * matrix.height() + row].0[column % HALF];
        let steps = if column % TILE < HALF { (word & 0xffff) as i32 - ZEROS as i32 } else { word as i32 >> 16 };
        f64::from(steps) * f64::from(matrix.step)
    });
}

pub fn add_float_rows(matrix: &Matrix, lists: &Lists, out: &mut [f32]) {
    add_rows(lists, matrix.stride(), out, |row, column| matrix.row(row)[column].into());
}

pub fn add_product(left: Strided, right: &Matrix, terms: std::ops::Range<usize>, out: &mut [f32]) {
    for (i, out) in out.chunks_mut(right.stride()).enumerate() {
        for k in terms.clone() {
            let factor = left.values[i * left.row_stride + k * left.column_stride];
            out.iter_mut().zip(right.row(k)).for_each(|(out, value)| *out += factor * value);
        }
    }
}

pub fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(left, right)| f64::from(left * right)).sum()
}

pub fn add_to_rows(values: &[f32], rows: &[u32], cells: &mut [f32]) {
    for &row in rows {
        cells[row as usize * values.len()..].iter_mut().zip(values).for_each(|(cell, value)| *cell += value);
    }
}

pub fn write_columns(matrix: &Matrix, first: usize, out: &mut [f32]) {
    for (column, out) in (first..).zip(out.chunks_mut(crate::padded(matrix.rows()).max(1))) {
        (0..matrix.rows()).for_each(|row| out[row] = matrix.row(row)[column]);
    }
}

pub fn gather_rows(matrix: &Matrix, entries: &[crate::Entry], out: &mut [f32]) {
    for &(row, factor) in entries {
        out.iter_mut().zip(matrix.row(row as usize)).for_each(|(sum, cell)| *sum += factor * cell);
    }
}

pub fn scatter_row(values: &[f32], entries: &[crate::Entry], cells: &mut [f32]) {
    for &(row, factor) in entries {
        cells[row as usize * values.len()..].iter_mut().zip(values).for_each(|(cell, value)| *cell += factor * value);
    }
}

pub fn dots(few: &Matrix, many: &Matrix, out: &mut Matrix) {
    *out = Matrix::from_fn(few.rows(), many.rows(), |i, j| dot(few.row(i), many.row(j)) as f32);
}
