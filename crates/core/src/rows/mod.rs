//! Rows in the form that a machine reads and writes: one [`Part`] for each visible layer.

mod base_rates;
mod copies;
mod reservoir;
mod split;
mod states;

pub use base_rates::effective_rows;
pub use copies::copies;
pub(crate) use reservoir::Reservoir;
pub(crate) use split::split_keeping;
pub use split::{fingerprint, split};

use crate::Cluster;
use crate::units::Units;
use harmonium_kernels::Matrix;
use itertools::izip;
use std::ops::Range;

/// The most words in a document.
pub const LONGEST_DOCUMENT: f32 = 250_000.0;

/// Each row's class, where it is known.
pub type Labels = [Option<u16>];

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
    /// Compressed sparse rows with ascending columns, for binary units and counts. An absent cell is zero. A sentence has
    /// its tokens in their order instead, each with the count 1.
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

    /// Calls `visit(column, value)` for each cell of a row that is not zero, missing cells included.
    pub fn for_each_nonzero(&self, row: usize, mut visit: impl FnMut(usize, f32)) {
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
        let mut cells = vec![0.0; self.columns];
        self.for_each_nonzero(row, |i, x| cells[i] = x);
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
        matches!(self.cells, Cells::Floats(_))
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
        match &self.cells {
            Cells::Floats(floats) => floats.iter().filter(|x| x.is_nan()).count(),
            Cells::Bytes(_) | Cells::Sparse { .. } => 0,
        }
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
                    self.for_each_nonzero(row, |column, value| {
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
}

impl Part {
    /// Its rows, followed by another's.
    fn followed_by(&self, other: &Part) -> Part {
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

/// A data set, a batch of samples or a set of completions. There is at least one part, and all have the same rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    pub parts: Vec<Part>,
    /// How much each row counts in every average. `None` is 1 for all.
    pub weights: Option<Vec<f32>>,
    /// Rows with the same number are relatives, and stay on one side of a split.
    pub groups: Option<Vec<u32>>,
    /// Beside other inputs an empty document is an absent one, which is imagined with so many words. Otherwise 0.
    pub usual_words: u32,
    /// If it is not empty, each row's values in full precision, for a caller that needs more than the cells hold.
    pub numbers: Vec<f64>,
}

/// One of several named inputs, and the parts that hold it.
#[derive(Clone, Debug, PartialEq)]
pub struct Modality {
    pub name: String,
    pub parts: Range<usize>,
}

impl Rows {
    /// Unweighted, unrelated rows.
    pub fn new(parts: Vec<Part>) -> Rows {
        Rows { parts, weights: None, groups: None, usual_words: 0, numbers: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.parts[0].rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn weight(&self, row: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// A document's number of words, and 1 for any other row.
    pub fn length(&self, row: usize) -> f32 {
        if self.parts[0].units != Units::Counts {
            return 1.0;
        }
        let mut words = 0.0;
        self.parts[0].for_each_nonzero(row, |_, count| words += f64::from(count));
        if words == 0.0 { self.usual_words as f32 } else { words.round() as f32 }
    }

    /// Whether the whole of a part is absent from a row.
    pub fn lacks(&self, part: usize, row: usize) -> bool {
        let Part { units, columns, cells } = &self.parts[part];
        let mut empty = true;
        if *units == Units::Counts && self.usual_words > 0 {
            self.parts[part].for_each_nonzero(row, |_, _| empty = false);
            return empty;
        }
        matches!(cells, Cells::Floats(floats) if floats[row * columns..][..*columns].iter().all(|x| x.is_nan()))
    }

    pub fn has(&self, modality: &Modality, row: usize) -> bool {
        !modality.parts.clone().all(|part| self.lacks(part, row))
    }

    /// Whether a row's document is absent.
    pub(crate) fn lacks_words(&self, row: usize) -> bool {
        self.usual_words > 0 && self.parts[0].units == Units::Counts && self.lacks(0, row)
    }

    /// These rows, followed by others with the same columns. None are relatives.
    pub(crate) fn followed_by(&self, other: &Rows) -> Rows {
        let parts = izip!(&self.parts, &other.parts).map(|(own, theirs)| own.followed_by(theirs)).collect();
        let weights = [self, other].iter().flat_map(|rows| (0..rows.len()).map(|row| rows.weight(row))).collect();
        Rows { weights: Some(weights), usual_words: self.usual_words, ..Rows::new(parts) }
    }

    /// Some of the parts.
    pub fn only(&self, parts: Range<usize>) -> Rows {
        self.with_parts(self.parts[parts].to_vec())
    }

    /// Rows with other cells, and the weights and groups of these.
    pub fn with_parts(&self, parts: Vec<Part>) -> Rows {
        Rows { weights: self.weights.clone(), groups: self.groups.clone(), ..Rows::new(parts) }
    }

    /// The number of missing cells.
    pub fn missing_cells(&self) -> usize {
        let absent = (0..self.len()).filter(|&row| self.lacks_words(row)).count();
        self.parts.iter().map(Part::missing_cells).sum::<usize>() + absent * self.parts[0].columns
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Rows {
        let width = self.numbers.len() / self.len().max(1);
        Rows {
            numbers: rows.iter().flat_map(|row| &self.numbers[row * width..][..width]).copied().collect(),
            parts: self.parts.iter().map(|part| part.select(rows)).collect(),
            weights: self.weights.as_ref().map(|weights| rows.iter().map(|&row| weights[row]).collect()),
            groups: self.groups.as_ref().map(|groups| rows.iter().map(|&row| groups[row]).collect()),
            usual_words: self.usual_words,
        }
    }
}

impl Cluster {
    /// All ranks' rows, which have no weights.
    pub(crate) fn rows(&self, own: Rows) -> Rows {
        if self.size() == 1 {
            return own;
        }
        let join = |part: &Part| match &part.cells {
            Cells::Bytes(bytes) => Cells::Bytes(self.joined(bytes)),
            Cells::Floats(floats) => Cells::Floats(self.joined(floats)),
            Cells::Sparse { starts, columns, values } => {
                let mut all = vec![0];
                for length in self.joined(&Vec::from_iter(starts.windows(2).map(|ends| ends[1] - ends[0]))) {
                    all.push(all[all.len() - 1] + length);
                }
                Cells::Sparse { starts: all, columns: self.joined(columns), values: self.joined(values) }
            }
        };
        Rows { parts: own.parts.iter().map(|part| Part { cells: join(part), ..*part }).collect(), ..own }
    }
}
