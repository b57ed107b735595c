//! Cells as the user's numbers and words, and the other way round.

use super::Scale;
use crate::calendar::Calendar;
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use super::{Form, Layer, Role, Schema};
use crate::error::{Outcome, refuse};
use crate::words::{self, Categories, listed, shape_text};
use crate::{Alphabet, Decimal, number};

/// The label of the spare category of a table's column.
const UNSEEN: &str = "(other)";

/// One modelled column: where it lies in the rows, and how it is spelled.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub part: usize,
    pub column: usize,
    pub layer: &'a Layer,
    pub labels: &'a [String],
    /// Whether the labels are strings although they look like numbers.
    pub strings: bool,
    pub padded: &'a [String],
    pub alphabet: Option<Alphabet>,
    /// The highest real value that can be written.
    pub(super) ceiling: f64,
    /// The number of the cell at hand in full precision, if its row keeps that.
    pub(super) exact: Option<f64>,
    pub(super) is_coded: bool,
}

impl<'a> Slot<'a> {
    pub fn scale(&self) -> Option<&'a Scale> {
        self.layer.scales.get(self.column)
    }

    pub fn calendar(&self) -> Option<&'a Calendar> {
        self.scale()?.calendar.as_ref()
    }

    /// The slot as it reads the cell of one row.
    pub fn in_row(&self, rows: &Rows, row: usize) -> Slot<'a> {
        let exact = self
            .scale()
            .filter(|_| self.is_coded)
            .and_then(|_| rows.numbers.get(row * self.layer.columns + self.column));
        Slot { exact: exact.copied(), ..*self }
    }

    /// The value of a real cell. That of a date is its calendar's count.
    pub fn number(&self, cell: f32) -> f64 {
        let restored = || self.layer.scales[self.column].restore(cell).min(self.ceiling);
        if cell.is_nan() { f64::NAN } else { self.exact.unwrap_or_else(restored) }
    }

    /// The user's number for a cell. A yes or no is 1 or 0, and a letter is its colour.
    pub fn value(&self, cell: f32) -> f64 {
        match self.layer.units {
            _ if cell.is_nan() => f64::NAN,
            Units::Binary | Units::Spin if !self.labels.is_empty() => {
                number::parse_any(&self.text(cell)).unwrap_or(cell.round().into())
            }
            _ if !self.labels.is_empty() => number::parse_any(&self.text(cell)).unwrap_or(f64::NAN),
            Units::Spin => f64::from(2.0 * cell - 1.0),
            Units::Binary | Units::Counts | Units::Categorical(_) => cell.into(),
            Units::Gaussian | Units::Relu | Units::Drelu => {
                let digits = self.calendar().and_then(|calendar| calendar.text(self.number(cell)).parse().ok());
                digits.unwrap_or_else(|| self.number(cell))
            }
        }
    }

    /// The user's text for a cell. A missing cell is empty.
    pub fn text(&self, cell: f32) -> String {
        let colour = cell.round() as usize;
        match (self.alphabet, self.layer.scales.get(self.column)) {
            (Some(alphabet), _) => match alphabet.letters().get(colour).filter(|_| !cell.is_nan()) {
                Some(&letter) => char::from(letter).into(),
                None => alphabet.unknown().into(),
            },
            _ if cell.is_nan() => String::new(),
            _ if !self.labels.is_empty() => self.labels.get(colour).map_or(UNSEEN.into(), String::clone),
            (_, Some(Scale { calendar: Some(calendar), .. })) => calendar.text(self.number(cell)),
            (_, Some(scale)) if self.exact.is_none() => scale.text(self.value(cell)),
            (_, Some(_)) => number::exact_text(self.value(cell)),
            _ => number::text(self.value(cell)),
        }
    }

    /// The cell for a number, if the units can take it.
    pub fn cell(&self, value: f64) -> Option<f32> {
        let counts = value >= 0.0 && value.fract() == 0.0;
        match self.layer.units {
            _ if value.abs() > number::LARGEST => None,
            Units::Counts => counts.then_some(value as f32),
            _ if value.is_nan() => Some(f32::NAN),
            Units::Binary => (0.0..=1.0).contains(&value).then_some(value as f32),
            Units::Spin => (value.abs() == 1.0).then_some(f32::from(value > 0.0)),
            Units::Categorical(colours) => (counts && value < colours.into()).then_some(value as f32),
            Units::Gaussian | Units::Relu | Units::Drelu => Some(self.layer.scales[self.column].standardise(value)),
        }
    }

    /// What the column can hold, for messages.
    pub fn expected(&self) -> String {
        match (self.alphabet, self.layer.units) {
            (Some(alphabet), _) => format!("one of {}", String::from_utf8_lossy(alphabet.letters())),
            _ if !self.labels.is_empty() => format!("one of {}", listed(self.labels)),
            _ if self.calendar().is_some() => format!("a date or a time such as {}", self.text(0.0)),
            (_, Units::Binary) => "a value from 0 to 1".into(),
            (_, Units::Spin) => "-1 or 1".into(),
            (_, Units::Counts) => "a count".into(),
            (_, Units::Categorical(colours)) => format!("a whole number from 0 to {}", colours - 1),
            _ => "a finite number".into(),
        }
    }

    /// The value in a frame for what a user typed.
    pub(super) fn parse(&self, text: &str) -> Option<f64> {
        match (self.alphabet, text.trim().as_bytes(), self.calendar()) {
            (Some(alphabet), &[letter], _) => alphabet.colour(letter).map(f64::from),
            (Some(_), ..) => None,
            (.., Some(calendar)) => calendar.number(text),
            _ if !self.labels.is_empty() => Labels::of(self).find(text).map(f64::from),
            _ => {
                let value = number::parse(text, Decimal::Point)?;
                self.cell(value).map(|cell| if self.layer.is_real() { value } else { cell.into() })
            }
        }
    }
}

/// A label with the spaces that it has among some padded ones.
pub(crate) fn as_padded(label: String, padded: &[String]) -> String {
    padded.iter().find(|own| own.trim() == label).cloned().unwrap_or(label)
}

/// Finds a column's labels however they are spelled.
pub(crate) struct Labels<'a> {
    categories: Categories<'a>,
    two_valued: bool,
}

impl<'a> Labels<'a> {
    pub fn of(slot: &Slot<'a>) -> Labels<'a> {
        Labels { categories: Categories::new(slot.labels), two_valued: slot.layer.is_two_valued() }
    }

    pub fn find(&self, text: &str) -> Option<f32> {
        let known = self.categories.find(text).map(|colour| colour as f32);
        known.or_else(|| words::truth(text).filter(|_| self.two_valued).map(f32::from))
    }
}

impl Schema {
    /// The modelled columns in the user's order.
    pub(crate) fn slots(&self) -> Vec<Slot<'_>> {
        let mut taken = vec![0; self.layers.len()];
        let mut slots = Vec::new();
        for (form, parts) in self.forms() {
            let alphabet = if let Form::Sequences(sequences) = form { Some(sequences.alphabet) } else { None };
            let ceiling = if matches!(form, Form::Array(array) if array.grey) { 255.0 } else { f64::INFINITY };
            let mut next = |part: usize, labels, strings, padded| {
                taken[part] += 1;
                Slot {
                    part,
                    column: taken[part] - 1,
                    layer: &self.layers[part],
                    labels,
                    strings,
                    padded,
                    alphabet,
                    ceiling,
                    exact: None,
                    is_coded: self.is_coded(),
                }
            };
            match form {
                Form::Table(table) => slots.extend(table.columns.iter().filter_map(|column| match &column.role {
                    Role::Modelled { layer, labels } => {
                        Some(next(parts.start + layer, labels, column.strings, &column.padded))
                    }
                    _ => None,
                })),
                _ => slots.extend((0..self.layers[parts.start].columns).map(|_| next(parts.start, &[], false, &[]))),
            }
        }
        slots
    }

    /// Converts each cell of a row, unwhitened and in the user's order.
    pub(crate) fn map_row<T>(&self, rows: &Rows, row: usize, convert: impl Fn(&Slot, f32) -> T) -> Vec<T> {
        let unwhitened = |(layer, part): (&Layer, &Part)| match &layer.whitening {
            Some(whitening) => whitening.stretch(&part.row(row), -1),
            None => part.row(row),
        };
        let cells: Vec<Vec<f32>> = self.layers.iter().zip(&rows.parts).map(unwhitened).collect();
        self.slots().iter().map(|slot| convert(&slot.in_row(rows, row), cells[slot.part][slot.column])).collect()
    }

    /// Refuses rows that are not of this schema.
    pub(crate) fn check_rows(&self, rows: &Rows) -> Outcome<()> {
        let given: Vec<usize> = rows.parts.iter().map(|part| part.columns).collect();
        let expected: Vec<usize> = self.layers.iter().map(|layer| layer.columns).collect();
        if given != expected {
            refuse!("the rows have {} columns, and the data has {}", shape_text(&given), shape_text(&expected));
        }
        Ok(())
    }

    /// A row as numbers in the user's units, in the order of [`Schema::header`]. Categories that are words give NaN.
    pub fn row_values(&self, rows: &Rows, row: usize) -> Vec<f64> {
        self.map_row(rows, row, |slot, cell| slot.value(cell))
    }

    /// A row in the user's words and units, in the order of [`Schema::header`].
    ///
    /// A document instead gives the words that it holds, the commonest first, as `word` or `word ×3`.
    pub fn display_row(&self, rows: &Rows, row: usize) -> Vec<String> {
        let Form::Documents(documents) = &self.form else {
            return self.map_row(rows, row, |slot, cell| slot.text(cell));
        };
        let mut counts = Vec::new();
        rows.parts[0].for_each_nonzero(row, |column, count| counts.push((column, count)));
        counts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let entry = |(column, count): (usize, f32)| {
            let word = documents.vocabulary.get(column).cloned();
            let word = word.unwrap_or_else(|| (column + documents.first_index).to_string());
            if count == 1.0 { word } else { format!("{word} ×{}", number::text(count.into())) }
        };
        counts.into_iter().map(entry).collect()
    }

    /// The name of each colour of a categorical column, or of off and on. Empty for other units.
    pub fn colour_names(&self, part: usize, column: usize) -> Vec<String> {
        let colours = match self.layers[part].units {
            Units::Binary | Units::Spin => 2,
            Units::Categorical(colours) => colours,
            _ => 0,
        };
        let slots = self.slots();
        let slot = slots.iter().filter(|slot| (slot.part, slot.column) == (part, column));
        slot.flat_map(|slot| (0..colours).map(|colour| slot.text(colour.into()))).collect()
    }

    /// Rows from the cells of each layer.
    pub(crate) fn dense_rows(&self, cells: Vec<Vec<f32>>) -> Rows {
        let part = |(layer, cells): (&Layer, _)| Part {
            units: layer.units,
            columns: layer.columns,
            cells: Cells::Floats(cells),
        };
        Rows::new(self.layers.iter().zip(cells).map(part).collect())
    }
}
