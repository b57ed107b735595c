//! Rows in the form that a machine reads and writes: one [`Part`] for each visible layer.

mod base_rates;
mod copies;
mod part;
mod reservoir;
mod split;
mod states;

pub use base_rates::effective_rows;
pub use copies::copies;
pub(crate) use part::to_bytes;
pub use part::{Cells, Part};
pub(crate) use reservoir::Reservoir;
pub(crate) use split::split_keeping;
pub use split::{fingerprint, split};

use crate::Cluster;
use crate::units::Units;
use itertools::{Itertools, izip};
use std::ops::Range;

/// The most words in a document.
pub const LONGEST_DOCUMENT: f32 = 250_000.0;

/// Each row's class, where it is known.
pub type Labels = [Option<u16>];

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
        let part = &self.parts[part];
        let mut empty = true;
        if part.units == Units::Counts && self.usual_words > 0 {
            part.for_each_nonzero(row, |_, _| empty = false);
            return empty;
        }
        part.can_have_missing() && part.floats(row).iter().all(|x| x.is_nan())
    }

    /// The columns of a part that are missing in a row.
    pub(crate) fn missing_columns(&self, part: usize, row: usize) -> Vec<usize> {
        let own = &self.parts[part];
        match () {
            _ if part == 0 && self.lacks_words(row) => (0..own.columns).collect(),
            _ if own.missing_in(row) == 0 => Vec::new(),
            _ => own.floats(row).iter().positions(|x| x.is_nan()).collect(),
        }
    }

    /// Whether a row has no missing cell.
    pub(crate) fn is_whole(&self, row: usize) -> bool {
        !self.lacks_words(row) && self.parts.iter().all(|part| part.missing_in(row) == 0)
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
