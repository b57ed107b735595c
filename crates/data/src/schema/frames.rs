//! Rows as the values of the modelled columns, in full precision, and back.

use super::{Form, Schema, Slot, scale::Sort};
use crate::calendar::Unit;
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;
use harmonium_tables::{Frame, Kind};

impl Slot<'_> {
    fn kind(&self) -> Kind {
        match (self.scale(), self.layer.units) {
            (Some(scale), _) if scale.calendar.as_ref().is_some_and(|own| own.unit == Unit::Clock) => Kind::Clock,
            (Some(scale), _) => match scale.sort {
                Sort::Number | Sort::Time => {
                    if scale.is_time() {
                        Kind::Date
                    } else {
                        Kind::Number
                    }
                }
                Sort::Count => Kind::Count,
                Sort::Ordinal => Kind::Ordinal,
            },
            _ if !self.labels.is_empty() => Kind::Categories(self.labels.len()),
            (_, Units::Categorical(colours)) => Kind::Categories(colours.into()),
            _ => Kind::Categories(2),
        }
    }
}

impl Schema {
    /// Whether a model should give the numbers ordered units. The rows then keep them in full precision.
    pub fn is_coded(&self) -> bool {
        match &self.form {
            Form::Table(table) => table.coded,
            Form::Array(array) => array.coded,
            _ => false,
        }
    }

    /// What each modelled column holds.
    pub fn kinds(&self) -> Vec<Kind> {
        self.slots().iter().map(Slot::kind).collect()
    }

    /// Each modelled column's part and place in it, with the mean and the standard deviation of a real one.
    pub fn places(&self) -> Vec<([usize; 2], (f64, f64))> {
        let place =
            |slot: &Slot| ([slot.part, slot.column], slot.scale().map_or((0.0, 1.0), |scale| (scale.mean, scale.sd)));
        self.slots().iter().map(place).collect()
    }

    /// The rows' numbers, and the places of their categories among the labels.
    pub fn frame(&self, rows: &Rows) -> Frame {
        let slots = self.slots();
        let mut cells = Vec::with_capacity(rows.len() * slots.len());
        for row in 0..rows.len() {
            let own = Vec::from_iter(rows.parts.iter().map(|part| part.row(row)));
            cells.extend(slots.iter().map(|slot| match (own[slot.part][slot.column], slot.scale()) {
                (cell, Some(_)) => slot.in_row(rows, row).number(cell),
                (cell, None) => cell.into(),
            }));
        }
        Frame { width: slots.len(), cells }
    }

    pub fn rows_of_frame(&self, frame: &Frame) -> Rows {
        let slots = self.slots();
        let mut cells = vec![Vec::new(); self.layers.len()];
        let mut numbers = Vec::new();
        for (&value, slot) in frame.cells.iter().zip(slots.iter().cycle()) {
            cells[slot.part].push(slot.scale().map_or(value as f32, |scale| scale.standardise(value)));
            numbers.extend(slot.scale().filter(|_| self.is_coded()).map(|_| value));
        }
        Rows { numbers, ..self.dense_rows(cells) }
    }

    /// Uncertainties as the cells that [`Dataset::write_uncertainty`](crate::Dataset::write_uncertainty) takes.
    pub fn rows_of_spreads(&self, frame: &Frame) -> Rows {
        let mut cells = vec![Vec::new(); self.layers.len()];
        for (spread, ([part, _], (_, sd))) in frame.cells.iter().zip(self.places().into_iter().cycle()) {
            cells[part].push((spread / sd) as f32);
        }
        self.dense_rows(cells)
    }

    /// A function that writes a value of a frame's column as the user would.
    pub fn speller(&self) -> impl Fn(usize, f64) -> String + Sync {
        let slots = self.slots();
        move |column, value| Slot { exact: Some(value), ..slots[column] }.text(value as f32)
    }

    /// Whether a modelled column holds dates or times.
    pub fn holds_dates(&self, column: usize) -> bool {
        self.slots()[column].calendar().is_some()
    }

    /// The place among the modelled columns of the one that a flag names.
    pub fn column_named(&self, name: &str, flag: &str) -> Result<usize, crate::Error> {
        let names = self.header();
        let absent =
            || format!("--{flag} {name}: the model has no such column; it has {}", crate::words::listed(&names));
        crate::words::Names::new(&names).find(name).ok_or_else(|| crate::Error::Argument(absent()))
    }
}
