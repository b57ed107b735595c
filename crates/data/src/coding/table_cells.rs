//! A table's modelled columns as the machine's cells.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use harmonium_core::rows::{Cells, Part, Rows};
use rayon::prelude::*;

use super::{array, compact};
use crate::Schema;
use crate::error::{Outcome, refuse};
use crate::missing::is_missing_word;
use crate::number::{self, Survey};
use crate::schema::{Labels, Layer, Scale, Slot};
use crate::table::{Numbers, Table};
use crate::words::{bare, counted, excerpt, listed, tally};

/// The rows that one thread fills at a time.
const BLOCK: usize = 512;

/// One column's values, ready to be copied into the rows.
enum Coded<'a> {
    /// Real numbers and their scale. They are standardised as they are copied, which saves a pass over them.
    Reals(Cow<'a, Numbers>, Scale),
    /// A column with two different numbers and none missing, and the number that stands for on.
    Bits(Cow<'a, Numbers>, f64),
    Cells(Vec<f32>),
}

impl Coded<'_> {
    /// Writes the cells from the row `first` on.
    fn write(&self, first: usize, out: &mut [f32]) {
        match self {
            Coded::Reals(numbers, scale) => numbers.convert_into(first, out, |value| scale.standardise(value)),
            Coded::Bits(numbers, on) => numbers.convert_into(first, out, |value| f32::from(value == *on)),
            Coded::Cells(cells) => out.copy_from_slice(&cells[first..][..out.len()]),
        }
    }
}

/// A coded column, with the notes about it for the user.
struct Reading<'a> {
    coded: Coded<'a>,
    notes: Vec<String>,
    missing_words: Vec<String>,
}

fn numbers(table: &Table, column: usize) -> Outcome<Cow<'_, Numbers>> {
    Ok(match table.plain(column) {
        Some(plain) => Cow::Borrowed(&plain.numbers),
        None => Cow::Owned(Numbers::Long(table.numbers(column)?.into_owned())),
    })
}

fn code_numbers<'a>(table: &'a Table, column: usize, slot: &Slot) -> Outcome<Coded<'a>> {
    if let Some(scale) = slot.layer.scales.get(slot.column) {
        let dates = scale.calendar.as_ref().map(|calendar| table.dates(column, calendar)).transpose()?;
        let values = dates.map_or_else(|| numbers(table, column), |dates| Ok(Cow::Owned(Numbers::Long(dates))))?;
        return Ok(Coded::Reals(values, scale.clone()));
    }
    let values = table.numbers(column)?;
    let cell = |(row, &value)| match slot.cell(value) {
        Some(cell) => Ok(cell),
        None => {
            refuse!("{}; {}", table.cite(row, column), array::unsuitable(slot, &Survey::of(values.iter().copied())))
        }
    };
    values.iter().enumerate().map(cell).collect::<Outcome<_>>().map(Coded::Cells)
}

/// The cells of a binary column whose labels are numbers, if it holds no others.
fn code_bits<'a>(table: &'a Table, column: usize, slot: &Slot) -> Option<Coded<'a>> {
    let [off, on] = slot.labels else { return None };
    let off = number::parse_shortest(off)?;
    let on = number::parse_shortest(on)?;
    let numbers = numbers(table, column).ok()?;
    let values = numbers.values();
    let bits = values.iter().filter(|&&value| (value == off) | (value == on)).count();
    let missing = values.iter().filter(|value| value.is_nan()).count();
    let scale = Scale { mean: off, sd: on - off, ..Scale::IDENTITY };
    match missing {
        _ if bits + missing < table.rows() || off >= on => None,
        0 => Some(Coded::Bits(numbers, on)),
        _ => Some(Coded::Reals(numbers, scale)),
    }
}

/// Codes a column by its labels. `spare` is the category for labels that were not seen in training. A binary column has
/// none.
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
        Some(bits) => bits,
        None if slot.labels.is_empty() => code_numbers(table, column, slot)?,
        None => Coded::Cells(code_labels(table, column, slot, schema.unseen_colour(slot.part), &mut notes)?),
    };
    // In a file with types, NaN can only mean a missing value, so it is not reported as a word that was taken for one.
    let is_word = |cell: &&str| !cell.is_empty() && (*cell != "NaN" || table.separator().is_some());
    let may_have_words = table.plain(column).is_none_or(|plain| plain.has_missing_words);
    let mut cells = vec![0.0; if may_have_words { table.rows() } else { 0 }];
    coded.write(0, &mut cells);
    let words =
        (0..cells.len()).filter(|&row| cells[row].is_nan()).map(|row| bare(table.cell(row, column))).filter(is_word);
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

fn row_major<T: Clone + Default + Send>(columns: &[&Coded], rows: usize, convert: impl Fn(f32) -> T + Sync) -> Vec<T> {
    let mut cells = vec![T::default(); rows * columns.len()];
    cells.par_chunks_mut(BLOCK * columns.len()).enumerate().for_each(|(block, cells)| {
        let mut own = vec![0.0; cells.len() / columns.len()];
        for (at, column) in columns.iter().enumerate() {
            column.write(block * BLOCK, &mut own);
            cells.chunks_exact_mut(columns.len()).zip(&own).for_each(|(row, &cell)| row[at] = convert(cell));
        }
    });
    cells
}

/// Encodes a table's rows, once `table.modelled` has been set.
pub(super) fn encode(table: &mut Table, schema: &Schema, notes: &mut Vec<String>) -> Outcome<Rows> {
    let slots = schema.slots();
    let readings =
        slots.par_iter().zip(&table.modelled).map(|(slot, &column)| read_column(table, column, slot, schema));
    // Collecting twice reports the first bad column, whichever thread finished first.
    let readings: Vec<Reading> = readings.collect::<Vec<_>>().into_iter().collect::<Outcome<_>>()?;
    let of_layer = |(part, layer): (usize, &Layer)| {
        let own = readings.iter().zip(&slots).filter(|(_, slot)| slot.part == part);
        let columns = Vec::from_iter(own.map(|(reading, _)| &reading.coded));
        let cells = match columns.iter().all(|column| matches!(column, Coded::Bits(..))) {
            true => Cells::Bytes(row_major(&columns, table.rows(), |cell| 255 * u8::from(cell > 0.5))),
            false => Cells::Floats(row_major(&columns, table.rows(), |cell| cell)),
        };
        Part { units: layer.units, columns: layer.columns, cells }
    };
    let mut rows = Rows::new(schema.layers.iter().enumerate().map(of_layer).collect());
    rows.parts.iter_mut().for_each(compact);
    let reals = readings.iter().zip(&slots).filter_map(|(reading, slot)| match &reading.coded {
        Coded::Reals(numbers, _) if slot.layer.is_real() && schema.is_coded() => Some(numbers.values()),
        _ => None,
    });
    let reals = Vec::from_iter(reals);
    rows.numbers = (0..table.rows()).flat_map(|row| reals.iter().map(move |column| column[row])).collect();

    notes.extend(readings.iter().flat_map(|reading| reading.notes.iter().cloned()));
    let missing_words = Vec::from_iter(readings.into_iter().map(|reading| reading.missing_words));
    for (&column, words) in table.modelled.iter().zip(missing_words) {
        table.columns[column].missing_words = words;
    }
    notes.extend(missing_note(table));
    Ok(rows)
}
