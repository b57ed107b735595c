//! The cells of the columns that one visible layer models.

use crate::units::Units;
use harmonium_kernels::Matrix;
use itertools::izip;
use std::borrow::Cow;

/// The cells of one part, row after row.
///
/// What a number means depends on the units: for binary and spin units the probability that the unit is on (so ±1
/// data is held as 0 and 1), for Gaussian units the standardised value, for categorical units the index of the
/// colour, and for counts the count.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// Probabilities in 255ths, for binary and spin units only.
    Bytes(Vec<u8>),
    /// Any numbers. NaN is missing. Counts have no missing cells.
    Floats(Vec<f32>),
    /// Compressed sparse rows with ascending columns. An absent cell is zero for binary units and counts, and missing for
    /// Gaussian units. A sentence has its tokens in their order instead, each with the count 1.
    Sparse { starts: Vec<usize>, columns: Vec<u32>, values: Vec<f32> },
}

/// Probabilities as the cells of [`Cells::Bytes`].
pub(crate) fn to_bytes(means: &Matrix) -> Vec<u8> {
    means.cells().map(|mean| (255.0 * mean + 0.5) as u8).collect()
}

/// The columns that one visible layer models.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub units: Units,
    pub columns: usize,
    pub cells: Cells,
}

impl Part {
    /// So many rows of missing cells, or of empty documents.
    pub fn absent(units: Units, columns: usize, rows: usize) -> Part {
        let cells = match units {
            Units::Counts => Cells::Sparse { starts: vec![0; rows + 1], columns: Vec::new(), values: Vec::new() },
            _ => Cells::Floats(vec![f32::NAN; rows * columns]),
        };
        Part { units, columns, cells }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.cells {
            Cells::Bytes(bytes) => bytes.len() / self.columns,
            Cells::Floats(floats) => floats.len() / self.columns,
            Cells::Sparse { starts, .. } => starts.len() - 1,
        }
    }

    /// Whether only the observed cells are stored.
    pub(crate) fn lists_observed(&self) -> bool {
        self.units == Units::Gaussian && matches!(self.cells, Cells::Sparse { .. })
    }

    /// Calls `visit(column, value)` for each cell of a row that is not zero, missing cells included.
    pub fn for_each_nonzero(&self, row: usize, mut visit: impl FnMut(usize, f32)) {
        if self.lists_observed() {
            return self.row(row).into_iter().enumerate().filter(|(_, x)| *x != 0.0).for_each(|(i, x)| visit(i, x));
        }
        self.for_each_entry(row, visit);
    }

    /// The same for each cell that differs from an absent one. It takes no time for the absent cells of a sparse row.
    pub(crate) fn for_each_entry(&self, row: usize, mut visit: impl FnMut(usize, f32)) {
        let dense = row * self.columns..(row + 1) * self.columns;
        match &self.cells {
            Cells::Bytes(bytes) => {
                let cells = bytes[dense].iter().enumerate();
                cells.filter(|(_, byte)| **byte != 0).for_each(|(i, &byte)| visit(i, f32::from(byte) / 255.0));
            }
            Cells::Floats(floats) => {
                floats[dense].iter().enumerate().filter(|(_, x)| **x != 0.0).for_each(|(i, &x)| visit(i, x));
            }
            Cells::Sparse { starts, columns, values } => {
                (starts[row]..starts[row + 1]).for_each(|k| visit(columns[k] as usize, values[k]));
            }
        }
    }

    /// One row, with every cell written out.
    pub fn row(&self, row: usize) -> Vec<f32> {
        let mut cells = vec![if self.lists_observed() { f32::NAN } else { 0.0 }; self.columns];
        self.for_each_entry(row, |i, x| cells[i] = x);
        cells
    }

    /// The same, without a copy where the cells are floats.
    pub(crate) fn floats(&self, row: usize) -> Cow<'_, [f32]> {
        match &self.cells {
            Cells::Floats(floats) => floats[row * self.columns..][..self.columns].into(),
            _ => self.row(row).into(),
        }
    }

    /// The cells of a row that are not missing, each with its column.
    pub(crate) fn observed(&self, row: usize) -> Vec<(u32, f32)> {
        if !self.lists_observed() {
            return (0..).zip(self.floats(row).iter().copied()).filter(|(_, x)| !x.is_nan()).collect();
        }
        let mut cells = Vec::new();
        self.for_each_entry(row, |column, x| cells.push((column as u32, x)));
        cells
    }

    pub fn cell(&self, row: usize, column: usize) -> f32 {
        match &self.cells {
            Cells::Bytes(bytes) => f32::from(bytes[row * self.columns + column]) / 255.0,
            Cells::Floats(floats) => floats[row * self.columns + column],
            Cells::Sparse { .. } => self.row(row)[column],
        }
    }

    pub(crate) fn can_have_missing(&self) -> bool {
        matches!(self.cells, Cells::Floats(_)) || self.lists_observed()
    }

    /// Whether any cell of a binary part is a probability strictly between 0 and 1.
    pub fn is_grey(&self) -> bool {
        let between = |x: &f32| *x > 0.0 && *x < 1.0;
        matches!(self.units, Units::Binary | Units::Spin)
            && match &self.cells {
                Cells::Bytes(bytes) => bytes.iter().any(|byte| (1..255).contains(byte)),
                Cells::Floats(values) | Cells::Sparse { values, .. } => values.iter().any(between),
            }
    }

    /// The share of a binary part's observed cells that lie between 0.1 and 0.9, in some hundreds of evenly spaced rows.
    pub(crate) fn midtones(&self) -> f32 {
        let rows = if self.units == Units::Binary { self.rows() } else { 0 };
        let (mut between, mut observed) = (0, rows.div_ceil(rows / 256 + 1) * self.columns);
        for row in (0..rows).step_by(rows / 256 + 1) {
            self.for_each_nonzero(row, |_, cell| {
                between += usize::from((0.1..0.9).contains(&cell));
                observed -= usize::from(cell.is_nan());
            });
        }
        between as f32 / observed.max(1) as f32
    }

    /// The number of missing cells.
    pub fn missing_cells(&self) -> usize {
        (0..self.rows()).map(|row| self.missing_in(row)).sum()
    }

    /// The same for one row.
    pub(crate) fn missing_in(&self, row: usize) -> usize {
        match &self.cells {
            Cells::Floats(_) => self.floats(row).iter().filter(|x| x.is_nan()).count(),
            Cells::Sparse { starts, .. } if self.lists_observed() => self.columns - (starts[row + 1] - starts[row]),
            Cells::Bytes(_) | Cells::Sparse { .. } => 0,
        }
    }

    /// The same for each column.
    pub fn missing_by_column(&self) -> Vec<usize> {
        let mut missing = vec![if self.lists_observed() { self.rows() } else { 0 }; self.columns];
        for row in 0..self.rows() {
            match &self.cells {
                Cells::Floats(_) => {
                    izip!(&mut missing, &*self.floats(row)).for_each(|(n, x)| *n += usize::from(x.is_nan()))
                }
                _ if self.lists_observed() => self.for_each_entry(row, |column, _| missing[column] -= 1),
                _ => break,
            }
        }
        missing
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Part {
        fn dense<T: Copy>(cells: &[T], width: usize, rows: &[usize]) -> Vec<T> {
            rows.iter().flat_map(|row| &cells[row * width..(row + 1) * width]).copied().collect()
        }
        let cells = match &self.cells {
            Cells::Bytes(bytes) => Cells::Bytes(dense(bytes, self.columns, rows)),
            Cells::Floats(floats) => Cells::Floats(dense(floats, self.columns, rows)),
            Cells::Sparse { .. } => {
                let mut starts = vec![0];
                let mut columns = Vec::new();
                let mut values = Vec::new();
                for &row in rows {
                    self.for_each_entry(row, |column, value| {
                        columns.push(column as u32);
                        values.push(value);
                    });
                    starts.push(columns.len());
                }
                Cells::Sparse { starts, columns, values }
            }
        };
        Part { units: self.units, columns: self.columns, cells }
    }

    /// Its rows, followed by another's.
    pub(super) fn followed_by(&self, other: &Part) -> Part {
        let cells = match (&self.cells, &other.cells) {
            (Cells::Bytes(own), Cells::Bytes(theirs)) => Cells::Bytes([&own[..], theirs].concat()),
            (
                Cells::Sparse { starts, columns, values },
                Cells::Sparse { starts: later, columns: more, values: others },
            ) => Cells::Sparse {
                starts: starts.iter().copied().chain(later[1..].iter().map(|start| start + columns.len())).collect(),
                columns: [&columns[..], more].concat(),
                values: [&values[..], others].concat(),
            },
            _ => Cells::Floats(
                [self, other].iter().flat_map(|part| (0..part.rows()).flat_map(|row| part.row(row))).collect(),
            ),
        };
        Part { cells, ..*self }
    }
}
