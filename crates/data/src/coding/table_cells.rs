//! A table's modelled columns as the machine's cells.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use harmonium_core::rows::Rows;
use rayon::prelude::*;

use super::{array, compact};
use crate::Schema;
use crate::error::{Outcome, refuse};
use crate::missing::is_missing_word;
use crate::number::{self, Survey};
use crate::schema::{Labels, Scale, Slot};
use crate::table::Table;
use crate::words::{bare, counted, excerpt, listed, tally};

/// The rows that one thread fills at a time.
const BLOCK: usize = 64;

/// One column on its way into the rows.
enum Coded<'a> {
    /// Standardised only as they are copied, which saves a pass over them.
    Reals(Cow<'a, [f64]>, &'a Scale),
    Cells(Vec<f32>),
}

impl Coded<'_> {
    fn cell(&self, row: usize) -> f32 {
        match self {
            Coded::Reals(values, scale) => scale.standardise(values[row]),
            Coded::Cells(cells) => cells[row],
        }
    }

    fn missing_rows(&self) -> Vec<usize> {
        match self {
            Coded::Reals(values, _) => (0..values.len()).filter(|&row| values[row].is_nan()).collect(),
            Coded::Cells(cells) => (0..cells.len()).filter(|&row| cells[row].is_nan()).collect(),
        }
    }
}

/// A coded column, and what the user should hear of it.
struct Reading<'a> {
    coded: Coded<'a>,
    notes: Vec<String>,
    missing_words: Vec<String>,
}

fn code_numbers<'a>(table: &'a Table, column: usize, slot: &Slot<'a>) -> Outcome<Coded<'a>> {
    let values = table.numbers(column)?;
    if let Some(scale) = slot.layer.scales.get(slot.column) {
        return Ok(Coded::Reals(values, scale));
    }
    let cell = |(row, &value)| match slot.cell(value) {
        Some(cell) => Ok(cell),
        None => {
            refuse!("{}; {}", table.cite(row, column), array::unsuitable(slot, &Survey::of(values.iter().copied())))
        }
    };
    values.iter().enumerate().map(cell).collect::<Outcome<_>>().map(Coded::Cells)
}

/// The cells of a binary column whose labels are numbers, if it holds no others.
fn code_bits(table: &Table, column: usize, slot: &Slot) -> Option<Vec<f32>> {
    let [off, on] = slot.labels else { return None };
    let levels = [number::parse_shortest(off)?, number::parse_shortest(on)?];
    let cell = |&value: &f64| {
        (value.is_nan() || levels.contains(&value)).then(|| ((value - levels[0]) / (levels[1] - levels[0])) as f32)
    };
    table.numbers(column).ok()?.iter().map(cell).collect()
}

/// `spare` is the colour for categories that were not seen in training. A binary column has none.
fn code_labels(
    table: &Table,
    column: usize,
    slot: &Slot,
    spare: Option<u16>,
    notes: &mut Vec<String>,
) -> Outcome<Vec<f32>> {
    let name = &table.names[column];
    let labels = Labels::of(slot);
    let values = table.values_among(column, &Vec::from_iter(slot.labels.iter().map(String::as_str)));
    let mut found: HashMap<&str, Option<f32>> = HashMap::new();
    let mut cells = Vec::with_capacity(values.len());
    let mut unseen = Vec::new();
    for (row, value) in values.into_iter().enumerate() {
        let Some(value) = value else {
            cells.push(f32::NAN);
            continue;
        };
        cells.push(match (*found.entry(value).or_insert_with(|| labels.find(value)), spare) {
            (Some(cell), _) => cell,
            (None, Some(spare)) => {
                unseen.push(value);
                spare.into()
            }
            (None, None) if table.missing.has_among_numbers(value) => f32::NAN,
            (None, None) => refuse!(
                "{}, and the model takes {}; correct the cell, or train with --column '{name}=numeric' or '{name}=categorical'",
                table.cite(row, column),
                slot.expected()
            ),
        });
    }
    let kept = tally(found.into_keys().filter(|value| is_missing_word(value) && !table.missing.replaces_usual));
    notes.extend(kept.into_keys().map(|word| {
        format!("In column `{name}`, {} is a category; --na-values '{word}' takes it as missing.", excerpt(word))
    }));
    if !unseen.is_empty() {
        let cells = counted(unseen.len(), "cell");
        let names = Vec::from_iter(tally(unseen).into_keys());
        notes.push(format!("Column `{name}` has {cells} with categories not seen in training: {}.", listed(&names)));
    }
    Ok(cells)
}

fn read_column<'a>(table: &'a Table, column: usize, slot: &Slot<'a>, schema: &Schema) -> Outcome<Reading<'a>> {
    let mut notes = Vec::new();
    let bits = (slot.layer.is_two_valued()).then(|| code_bits(table, column, slot)).flatten();
    let coded = match bits {
        Some(cells) => Coded::Cells(cells),
        None if slot.labels.is_empty() => code_numbers(table, column, slot)?,
        None => Coded::Cells(code_labels(table, column, slot, schema.unseen_colour(slot.part), &mut notes)?),
    };
    // In a file with types, NaN is no word that could have meant anything else.
    let is_word = |cell: &&str| !cell.is_empty() && (*cell != "NaN" || table.separator().is_some());
    let words = coded.missing_rows().into_iter().map(|row| bare(table.cell(row, column))).filter(is_word);
    let missing_words = BTreeSet::from_iter(words).into_iter().map(str::to_owned).collect();
    Ok(Reading { coded, notes, missing_words })
}

/// Says which words were taken as missing values, and where.
fn missing_note(table: &Table) -> Option<String> {
    let mut places: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (column, name) in table.columns.iter().zip(&table.names) {
        column.missing_words.iter().for_each(|word| places.entry(word).or_default().push(name));
    }
    let place = |(word, names): (&&str, &Vec<&str>)| match names.len() {
        ..=3 => format!("{} in {}", excerpt(word), listed(names)),
        many => format!("{} in {many} columns", excerpt(word)),
    };
    let list = Vec::from_iter(places.iter().take(12).map(place)).join("; ");
    (!list.is_empty()).then(|| format!("Taken as missing: {list}. --na-values names the words that are."))
}

/// The rows for a table whose modelled columns have been found.
pub(super) fn encode(table: &mut Table, schema: &Schema, notes: &mut Vec<String>) -> Outcome<Rows> {
    let slots = schema.slots();
    let readings =
        slots.par_iter().zip(&table.modelled).map(|(slot, &column)| read_column(table, column, slot, schema));
    // Collecting twice reports the first bad column, whichever thread finished first.
    let readings: Vec<Reading> = readings.collect::<Vec<_>>().into_iter().collect::<Outcome<_>>()?;
    let of_part = |part: usize| {
        let own = Vec::from_iter(readings.iter().zip(&slots).filter(|(_, slot)| slot.part == part));
        let mut cells = vec![0.0; own.len() * table.rows()];
        cells.par_chunks_mut(BLOCK * own.len()).enumerate().for_each(|(block, cells)| {
            for (reading, slot) in &own {
                let places = cells[slot.column..].iter_mut().step_by(own.len());
                places.zip(block * BLOCK..).for_each(|(place, row)| *place = reading.coded.cell(row));
            }
        });
        cells
    };
    let mut rows = schema.dense_rows((0..schema.layers.len()).map(of_part).collect());
    rows.parts.iter_mut().for_each(compact);

    notes.extend(readings.iter().flat_map(|reading| reading.notes.iter().cloned()));
    let missing_words = Vec::from_iter(readings.into_iter().map(|reading| reading.missing_words));
    for (&column, words) in table.modelled.iter().zip(missing_words) {
        table.columns[column].missing_words = words;
    }
    notes.extend(missing_note(table));
    Ok(rows)
}
