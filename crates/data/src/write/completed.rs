//! The input with its missing cells filled, and the uncertainty of each fill.

use std::borrow::Cow;
use std::path::Path;

use harmonium_core::rows::Rows;

use super::pieces::NOT_IN_PIECES;
use crate::error::{Outcome, Problem, refuse};
use crate::formats::alignment::Alignment;
use crate::formats::{Format, Source};
use crate::grid::{Speller, speller};
use crate::number::{self, Survey};
use crate::replace::replace;
use crate::schema::{Form, Slot};
use crate::table::{Notation, Record, Table};
use crate::tensor::{Element, Tensor, cell_count};
use crate::{Dataset, Error};

/// How the cells of a modelled column are written. `strings` says whether those of the input are.
enum ColumnStyle<'a> {
    Categories {
        strings: bool,
        padded: Vec<String>,
    },
    Numbers {
        spell: Speller,
        strings: bool,
    },
    /// The numbers of units that are not real, such as grey levels.
    Probabilities(Notation, bool),
    /// Numbers that were read from text and go to a file with types, however they were spelled.
    Converted(Cow<'a, [f64]>),
}

impl<'a> ColumnStyle<'a> {
    fn of(table: &'a Table, column: usize, slot: &Slot, format: Format) -> ColumnStyle<'a> {
        let strings = table.holds_strings(column);
        if !slot.labels.is_empty() {
            return ColumnStyle::Categories { strings, padded: table.padded(column, slot.labels) };
        }
        let is_converted = table.separator().is_some()
            && !format.holds_cells()
            && slot.calendar().is_none()
            && !table.notation(column).has_unit();
        match is_converted.then(|| table.numbers(column)) {
            Some(Ok(numbers)) => ColumnStyle::Converted(numbers),
            _ if !slot.layer.is_real() => ColumnStyle::Probabilities(table.notation(column), strings),
            _ => ColumnStyle::Numbers { spell: speller(table, column, slot), strings },
        }
    }
}

impl Dataset {
    /// Writes the input with each missing cell taken from `filled`, and every other cell as it was.
    ///
    /// Several draws are written one after another, and tables then begin with a `draw` column. Ratings in a table
    /// are written as each user's unrated items, best first.
    pub fn write_completed(&self, path: &Path, filled: &[Rows]) -> Result<(), Error> {
        self.complete(path, filled).map_err(|problem| problem.writing(path))
    }

    /// Writes the uncertainty of each cell, and 0 for those observed.
    ///
    /// Gaussian cells of `spread` are standardised deviations, which are written in the user's units. Other cells
    /// are the probability that the guess is wrong.
    pub fn write_uncertainty(&self, path: &Path, spread: &Rows) -> Result<(), Error> {
        self.uncertainty(path, spread).map_err(|problem| problem.writing(path))
    }

    pub(crate) fn spreads(&self, spread: &Rows) -> Vec<f64> {
        let of_row = |row| {
            let sizes = self.schema.map_row(spread, row, |slot, cell| {
                f64::from(cell * slot.layer.scales.get(slot.column).map_or(1.0, |scale| scale.sd as f32))
            });
            sizes.into_iter().zip(self.missing_in(row)).map(|(size, is_missing)| if is_missing { size } else { 0.0 })
        };
        (0..self.rows.len()).flat_map(of_row).collect()
    }

    fn uncertainty(&self, path: &Path, spread: &Rows) -> Outcome<()> {
        self.check_like(spread)?;
        let values = self.spreads(spread);
        match &self.schema.form {
            Form::Ratings(form) if Format::of(path).is_some_and(Format::holds_table) => {
                self.write_rating_spread(path, form, &values)
            }
            _ => self.per_row(path, &self.schema.header(), &values),
        }
    }

    fn check_like(&self, rows: &Rows) -> Outcome<()> {
        self.schema.check_rows(rows)?;
        if rows.len() != self.rows.len() {
            refuse!("there are results for {} rows, and the data has {}", rows.len(), self.rows.len());
        }
        cell_count(&[rows.len(), self.schema.columns()]).map(drop)
    }

    /// Refuses sparse rows that would be too many once filled.
    pub fn check_fillable(&self) -> Result<(), Error> {
        let [rows, columns] = [self.rows.len(), self.schema.columns()];
        let problem =
            || Problem(format!("{rows} rows of {columns} cells are too many to fill at once; give fewer rows"));
        cell_count(&[rows, columns]).map(drop).map_err(|_| problem().reading("the data"))
    }

    pub(crate) fn missing_in(&self, row: usize) -> Vec<bool> {
        self.schema.map_row(&self.rows, row, |_, cell| cell.is_nan())
    }

    fn complete(&self, path: &Path, draws: &[Rows]) -> Outcome<()> {
        draws.iter().try_for_each(|draw| self.check_like(draw))?;
        let format = self.schema.output_format(path)?;
        match (&*self.source, &self.schema.form) {
            _ if self.piece.is_some() && draws.len() > 1 => refuse!("{NOT_IN_PIECES}"),
            (Source::Ratings(_), Form::Ratings(form)) if format.holds_table() => self.write_ranked(path, form, draws),
            (Source::Alignment(alignment), _) if format == alignment.format => {
                self.complete_records(path, alignment, draws)
            }
            (Source::Array(file), _) if format.holds_array() || format.holds_table() => {
                self.complete_numbers(path, draws, file.tensor.element, |row| self.array_row(file, row))
            }
            (Source::Table(table), _) if table.modelled.len() != self.schema.columns() => {
                self.complete_rows(path, draws)
            }
            (Source::Table(table), _) if format.holds_table() => self.complete_table(path, format, table, draws),
            (Source::Table(table), _) if format.holds_array() => {
                let numbers: Vec<_> = table.modelled.iter().map(|&column| table.numbers(column).ok()).collect();
                self.complete_numbers(path, draws, Element::F64, |row| {
                    // A column of yes and no has no numbers in the file.
                    let cells = self.schema.row_values(&self.rows, row).into_iter().zip(&numbers);
                    cells.map(|(value, numbers)| numbers.as_ref().map_or(value, |all| all[self.picked[row]])).collect()
                })
            }
            _ => self.complete_rows(path, draws),
        }
    }

    /// A fill of a binary unit as a grey level, if the input had those.
    pub(crate) fn grey_level(&self, slot: &Slot, cell: f32) -> Option<f64> {
        (self.white != 1.0 && slot.layer.is_two_valued()).then(|| (self.white * f64::from(cell)).round())
    }

    /// Rounds a fill of a binary unit if the input has bits alone.
    pub(crate) fn rounding(&self) -> impl Fn(&Slot, f32) -> f32 {
        let cells = |part: usize| (0..self.rows.len()).flat_map(move |row| self.rows.parts[part].row(row));
        let surveys = (0..self.rows.parts.len()).map(|part| Survey::of(cells(part).map(f64::from)));
        let bits = Vec::from_iter(surveys.map(|survey| survey.whole && survey.observed > 0));
        move |slot, cell| if slot.layer.is_two_valued() && bits[slot.part] { cell.round() } else { cell }
    }

    fn complete_numbers(
        &self,
        path: &Path,
        draws: &[Rows],
        element: Element,
        observed: impl Fn(usize) -> Vec<f64>,
    ) -> Outcome<()> {
        let rounded = self.rounding();
        let fill = |slot: &Slot, cell| {
            let value = self.grey_level(slot, cell).unwrap_or_else(|| slot.value(rounded(slot, cell)));
            if element == Element::F64 { value } else { f64::from(value as f32) }
        };
        let mut values = Vec::new();
        for draw in draws {
            for row in 0..self.rows.len() {
                let cells =
                    observed(row).into_iter().zip(self.schema.map_row(draw, row, fill)).zip(self.missing_in(row));
                values.extend(cells.map(|((seen, fill), is_missing)| if is_missing { fill } else { seen }));
            }
        }
        let shape = vec![draws.len() * self.rows.len(), self.schema.columns()];
        self.write_array(path, &Tensor::exact(shape, element, &values), self.schema.written_header().as_deref())
    }

    fn complete_table(&self, path: &Path, format: Format, table: &Table, draws: &[Rows]) -> Outcome<()> {
        let rounded = self.rounding();
        let fill = |slot: &Slot, cell| {
            self.grey_level(slot, cell).map_or_else(|| slot.text(rounded(slot, cell)), number::text)
        };
        let slots = self.schema.slots();
        let style = |(slot, &column)| ColumnStyle::of(table, column, slot, format);
        let styles = Vec::from_iter(slots.iter().zip(&table.modelled).map(style));
        self.write_draws(path, Some(table), table.header.clone(), draws, |draw, row| {
            let line = self.picked[row];
            let mut cells = Vec::from_iter(table.row(line).marked().map(|(cell, is_string)| (cell.into(), is_string)));
            let fills = self.schema.map_row(draw, row, fill).into_iter().zip(self.missing_in(row));
            for (((style, slot), &column), (fill, is_missing)) in
                styles.iter().zip(&slots).zip(&table.modelled).zip(fills)
            {
                cells[column] = match style {
                    ColumnStyle::Converted(_) if is_missing => (Cow::Owned(fill), false),
                    ColumnStyle::Converted(numbers) => (numbers[line].to_string().into(), false),
                    _ if !is_missing => continue,
                    ColumnStyle::Probabilities(notation, strings) => (notation.spell(&fill).into(), *strings),
                    ColumnStyle::Numbers { spell, strings } => {
                        (spell(&slot.in_row(draw, row), draw.parts[slot.part].cell(row, slot.column)).into(), *strings)
                    }
                    ColumnStyle::Categories { strings, padded } => {
                        (crate::schema::as_padded(fill, padded).into(), *strings)
                    }
                };
            }
            vec![Record::from_marked(cells)]
        })
    }

    /// Writes the lines of each row of each draw, after the draw's number if there are several.
    pub(super) fn write_draws(
        &self,
        path: &Path,
        like: Option<&Table>,
        header: Option<Vec<String>>,
        draws: &[Rows],
        lines: impl Fn(&Rows, usize) -> Vec<Record>,
    ) -> Outcome<()> {
        let are_several = draws.len() > 1;
        let header = header.map(|names| Vec::from_iter(are_several.then(|| "draw".into()).into_iter().chain(names)));
        let lines = &lines;
        let all = (1usize..).zip(draws).flat_map(|(number, draw)| {
            let lead = Record::from_iter(are_several.then(|| number.to_string()));
            (0..self.rows.len()).flat_map(move |row| lines(draw, row)).map(move |cells| lead.followed_by(cells))
        });
        self.write_row_cells(path, like, header.as_deref(), all)
    }

    /// Keeps each record's whole header, its insertions and the case of its letters.
    fn complete_records(&self, path: &Path, alignment: &Alignment, draws: &[Rows]) -> Outcome<()> {
        replace(path, |out| {
            for (number, draw) in (1..).zip(draws) {
                let mark = if draws.len() > 1 { format!(" draw={number}") } else { String::new() };
                for (row, record) in self.picked.iter().map(|&at| &alignment.records[at]).enumerate() {
                    let mut letters = record.letters.clone();
                    let fills = self.schema.display_row(draw, row).into_iter().zip(self.missing_in(row));
                    for ((at, _), (fill, _)) in
                        alignment.sites(record).zip(fills).filter(|(_, (_, is_missing))| *is_missing)
                    {
                        letters.replace_range(at..=at, &fill);
                    }
                    writeln!(out, ">{}{mark}\n{letters}", record.title)?;
                }
            }
            Ok(())
        })
    }

    /// Writes the completed rows through the schema, for formats that hold nothing besides the modelled cells.
    fn complete_rows(&self, path: &Path, draws: &[Rows]) -> Outcome<()> {
        if self.piece.is_some() {
            refuse!("{NOT_IN_PIECES}");
        }
        let mut cells = vec![Vec::new(); self.rows.parts.len()];
        for draw in draws {
            for ((own, filled), cells) in self.rows.parts.iter().zip(&draw.parts).zip(&mut cells) {
                let pairs = (0..own.rows()).flat_map(|row| own.row(row).into_iter().zip(filled.row(row)));
                cells.extend(pairs.map(|(seen, fill)| if seen.is_nan() { fill } else { seen }));
            }
        }
        let names = self.row_names();
        self.schema.write_named_rows(path, &self.schema.dense_rows(cells), &|row| names[row % names.len()].clone())
    }
}
