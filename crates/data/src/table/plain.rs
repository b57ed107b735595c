//! Columns of plainly written numbers, which make up the largest tables and are parsed once for all later uses.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::{Record, Table, bytewise};
use crate::{Decimal, number};

/// The most columns that one thread parses together. A wide band reads long runs of each line, which the processor
/// prefetches, but the cache line that each column is being written to must stay in the first-level cache.
const WIDEST_BAND: usize = 400;
/// The value that marks a missing cell in [`Numbers::Short`].
const SHORT_MISSING: u16 = u16::MAX;

/// A column's numbers. Small whole numbers such as pixels, counts and bits take two bytes each, because page faults on
/// fresh memory cost as much as parsing.
#[derive(Clone, Debug)]
pub(crate) enum Numbers {
    Short(Vec<u16>),
    /// Any numbers, with NaN for a missing value.
    Long(Vec<f64>),
}

fn widened(short: u16) -> f64 {
    if short == SHORT_MISSING { f64::NAN } else { short.into() }
}

impl Numbers {
    pub fn values(&self) -> Cow<'_, [f64]> {
        match self {
            Numbers::Short(all) => all.iter().copied().map(widened).collect(),
            Numbers::Long(all) => all.into(),
        }
    }

    /// Writes what `convert` makes of the numbers from the row `first` on.
    pub fn convert_into(&self, first: usize, out: &mut [f32], convert: impl Fn(f64) -> f32) {
        match self {
            Numbers::Short(all) => {
                out.iter_mut().zip(&all[first..]).for_each(|(out, &own)| *out = convert(widened(own)))
            }
            Numbers::Long(all) => out.iter_mut().zip(&all[first..]).for_each(|(out, &own)| *out = convert(own)),
        }
    }

    fn has_any(&self) -> bool {
        match self {
            Numbers::Short(all) => all.iter().any(|&short| short != SHORT_MISSING),
            Numbers::Long(all) => all.iter().any(|value| !value.is_nan()),
        }
    }

    fn push(&mut self, value: f64) {
        match self {
            Numbers::Long(all) => all.push(value),
            Numbers::Short(all) if value.is_nan() => all.push(SHORT_MISSING),
            Numbers::Short(all) if widened(value as u16) == value => all.push(value as u16),
            Numbers::Short(all) => {
                let mut long = Vec::with_capacity(all.capacity());
                long.extend(all.iter().copied().map(widened).chain([value]));
                *self = Numbers::Long(long);
            }
        }
    }
}

/// Parses a cell of plain digits for [`Numbers::Short`]. An empty cell is missing.
#[inline]
fn parse_short(word: u64, length: u32) -> Option<u16> {
    let whole = bytewise::parse_whole(word, length).filter(|&whole| whole < SHORT_MISSING.into())?;
    Some(select_unpredictable(length == 0, SHORT_MISSING, whole as u16))
}

#[derive(Debug)]
pub(crate) struct PlainColumn {
    pub numbers: Numbers,
    /// Whether some missing value is not an empty cell.
    pub has_missing_words: bool,
}

impl Table {
    /// Parses the columns that hold only plainly written numbers and missing values. A thread takes a band of them at a time.
    pub fn parse_plain_columns(&mut self) {
        let width = self.width();
        let count = width.div_ceil(WIDEST_BAND).max(1).next_multiple_of(rayon::current_num_threads());
        let band = width.div_ceil(count).max(1);
        let bands = (0..width).into_par_iter().step_by(band).map(|first| first..width.min(first + band));
        let parsed: Vec<Option<PlainColumn>> = bands.flat_map_iter(|band| self.parse_band(band)).collect();
        for (column, plain) in self.columns.iter_mut().zip(parsed) {
            column.plain = plain;
        }
    }

    fn parse_band(&self, band: Range<usize>) -> Vec<Option<PlainColumn>> {
        let decimal = self.decimal.or(self.usual_decimal);
        let empty =
            || PlainColumn { numbers: Numbers::Short(Vec::with_capacity(self.rows())), has_missing_words: false };
        let mut columns = Vec::from_iter(band.clone().map(|_| Some(empty())));
        // If the user named words or numbers as missing, every cell takes the slow path, which checks for them.
        let has_named = !self.missing.is_empty();
        for line in &self.lines {
            let (text, places) = line.cells.places(band.clone());
            for ((column, cell), slot) in band.clone().zip(places).zip(&mut columns) {
                let Some(plain) = slot else { continue };
                let is_added = match (bytewise::word_of(text, &cell), &mut plain.numbers) {
                    _ if has_named => None,
                    (Some((word, length)), Numbers::Short(all)) => {
                        parse_short(word, length).map(|short| all.push(short))
                    }
                    (Some((word, length)), Numbers::Long(all)) => {
                        bytewise::parse_number(word, length, decimal).map(|value| all.push(value))
                    }
                    (None, Numbers::Long(all)) => {
                        bytewise::parse_fraction(text, cell, decimal).map(|value| all.push(value))
                    }
                    (None, Numbers::Short(_)) => None,
                };
                if is_added.or_else(|| self.add_cell(&line.cells, column, decimal, plain)).is_none() {
                    *slot = None;
                }
            }
        }
        columns.into_iter().map(|plain| plain.filter(|plain| plain.numbers.has_any())).collect()
    }

    /// Adds a cell of any length, or gives `None` if it is not plain.
    #[inline(never)]
    fn add_cell(&self, cells: &Record, column: usize, decimal: Option<Decimal>, plain: &mut PlainColumn) -> Option<()> {
        let cell = cells.get(column);
        match number::parse_plain(cell, decimal) {
            Some(number) if !self.missing.has_number(number) => plain.numbers.push(number),
            // A padded dash may be an accountant's zero.
            _ if self.missing.has_among_numbers(cell) && !cell.contains("- ") => {
                plain.has_missing_words |= !cell.is_empty();
                plain.numbers.push(f64::NAN);
            }
            _ => return None,
        }
        Some(())
    }

    /// What [`Table::parse_plain_columns`] made of a column.
    pub fn plain(&self, column: usize) -> Option<&PlainColumn> {
        self.columns[column].plain.as_ref()
    }
}
