//! Cells as the user's numbers and words, and the other way round.

use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use super::{Form, Layer, Role, Schema};
use crate::error::{Outcome, refuse};
use crate::words::{self, Categories, Names, listed, shape_text};
use crate::{Alphabet, Decimal, Error, number};

/// The label of the spare category of a table's column.
const UNSEEN: &str = "(other)";

/// One modelled column: where it lies in the rows, and how it is spelled.
pub(crate) struct Slot<'a> {
    pub part: usize,
    pub column: usize,
    pub layer: &'a Layer,
    pub labels: &'a [String],
    /// Whether the labels are strings although they look like numbers.
    pub strings: bool,
    pub alphabet: Option<Alphabet>,
    /// The highest real value that can be written.
    ceiling: f64,
}

impl Slot<'_> {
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
                self.layer.scales[self.column].restore(cell).min(self.ceiling)
            }
        }
    }

    /// The user's text for a cell. A missing cell is empty.
    pub fn text(&self, cell: f32) -> String {
        let colour = cell.round() as usize;
        match (self.alphabet, self.layer.scales.get(self.column)) {
            (Some(alphabet), _) => match alphabet.letters().get(colour).filter(|_| !cell.is_nan()) {
                Some(&letter) => char::from(letter).into(),
                None => if alphabet == Alphabet::Protein { "X" } else { "N" }.into(),
            },
            _ if cell.is_nan() => String::new(),
            _ if !self.labels.is_empty() => self.labels.get(colour).map_or(UNSEEN.into(), String::clone),
            (_, Some(scale)) => scale.text(self.value(cell)),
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
            (_, Units::Binary) => "a value from 0 to 1".into(),
            (_, Units::Spin) => "-1 or 1".into(),
            (_, Units::Counts) => "a count".into(),
            (_, Units::Categorical(colours)) => format!("a whole number from 0 to {}", colours - 1),
            _ => "a finite number".into(),
        }
    }

    /// The cell for what a user typed.
    fn parse(&self, text: &str) -> Option<f32> {
        match (self.alphabet, text.trim().as_bytes()) {
            (Some(alphabet), &[letter]) => alphabet.colour(letter).map(f32::from),
            (Some(_), _) => None,
            _ if !self.labels.is_empty() => Labels::of(self).find(text),
            _ => self.cell(number::parse(text, Decimal::Point)?),
        }
    }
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
            let mut next = |part: usize, labels, strings| {
                taken[part] += 1;
                Slot { part, column: taken[part] - 1, layer: &self.layers[part], labels, strings, alphabet, ceiling }
            };
            match form {
                Form::Table(table) => slots.extend(table.columns.iter().filter_map(|column| match &column.role {
                    Role::Modelled { layer, labels } => Some(next(parts.start + layer, labels, column.strings)),
                    _ => None,
                })),
                _ => slots.extend((0..self.layers[parts.start].columns).map(|_| next(parts.start, &[], false))),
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
        self.slots().iter().map(|slot| convert(slot, cells[slot.part][slot.column])).collect()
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

    /// One row that holds the cells given as `COLUMN=VALUE`, such as `colour=red` or `23=G`, and is missing elsewhere.
    pub fn parse_fixed(&self, fixed: &[String]) -> Result<Rows, Error> {
        let slots = self.slots();
        let names = self.header();
        let mut cells: Vec<Vec<f32>> = self.layers.iter().map(|layer| vec![f32::NAN; layer.columns]).collect();
        for text in fixed {
            let wrong = |problem: String| Error::Argument(format!("cannot fix `{text}`: {problem}"));
            let (name, value) = text.split_once('=').ok_or_else(|| wrong("write it as COLUMN=VALUE".into()))?;
            let Some(slot) = Names::new(&names).find(name).map(|at| &slots[at]) else {
                return Err(wrong(format!("the model has no column `{name}`; it has {}", listed(&names))));
            };
            if slot.layer.units == Units::Counts || slot.layer.whitening.is_some() {
                return Err(wrong("single counts and whitened pixels cannot be held; clamp hidden units".into()));
            }
            let cell = slot.parse(value).ok_or_else(|| wrong(format!("the value must be {}", slot.expected())))?;
            let earlier = std::mem::replace(&mut cells[slot.part][slot.column], cell);
            if !earlier.is_nan() && earlier != cell {
                return Err(wrong(format!("`{name}` is already fixed to another value")));
            }
        }
        let usual_words = if let Form::Several(several) = &self.form { several.usual_words } else { 0 };
        cells.iter_mut().take(usual_words.min(1) as usize).for_each(|absent| absent.fill(0.0));
        Ok(Rows { usual_words, ..self.dense_rows(cells) })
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
