//! One of several inputs, as a model made or completed it.

use std::path::Path;

use harmonium_core::rows::Rows;

use super::write_cells;
use crate::error::Outcome;
use crate::formats::{Format, Source};
use crate::table::Record;
use crate::{Dataset, Error, Kind, number};

impl Dataset {
    /// The input to complete: the one that is named, or else the only one that was left out or that has missing cells.
    pub fn wanted_input(&self, name: Option<&str>) -> Result<String, Error> {
        if let Some(name) = name {
            return Ok(self.schema.input(name)?.1.name);
        }
        let inputs = Vec::from_iter(self.schema.inputs().into_iter().map(|(input, _)| input));
        let rows = &self.rows;
        let absent = Vec::from_iter(inputs.iter().filter(|input| !(0..rows.len()).any(|row| rows.has(input, row))));
        let gapped = Vec::from_iter(inputs.iter().filter(|input| {
            input
                .parts
                .clone()
                .any(|part| rows.parts[part].missing_cells() > 0 || (0..rows.len()).any(|row| rows.lacks(part, row)))
        }));
        match (&absent[..], &gapped[..]) {
            ([input], _) | ([], [input]) => Ok(input.name.clone()),
            (_, []) => Err(Error::Argument("nothing is missing; leave out the input that is to be generated".into())),
            _ => {
                let names = Vec::from_iter(gapped.iter().map(|input| input.name.as_str())).join(" or ");
                Err(Error::Argument(format!("more than one input is missing; choose {names} with --input")))
            }
        }
    }

    /// Writes an input of some completed rows: as its own file had it, if that has every row, and otherwise after each row's
    /// name. A table gives words or tags as a list, of the `top` likeliest unless they are drawn or were known.
    pub fn write_input(&self, path: &Path, name: &str, draws: &[Rows], top: Option<usize>) -> Result<(), Error> {
        let (_, input, schema) = self.schema.input(name)?;
        let draws = Vec::from_iter(draws.iter().map(|all| all.only(input.parts.clone())));
        if let Some(own) = self.own_input(name)? {
            return own.write_completed(path, &draws);
        }
        let write = || -> Outcome<()> {
            if !Format::of(path).is_some_and(Format::holds_table) {
                let cells = (0..schema.layers.len()).map(|part| {
                    draws
                        .iter()
                        .flat_map(|draw| (0..draw.len()).flat_map(move |row| draw.parts[part].row(row)))
                        .collect()
                });
                let names = self.row_names();
                return schema.write_named_rows(path, &schema.dense_rows(cells.collect()), &|row| {
                    names[row % names.len()].clone()
                });
            }
            let listed = schema.vocabulary().is_some();
            let (header, leads) = self.naming_columns();
            let cells = |draw: &Rows, row: usize| match schema.kind() {
                _ if listed => {
                    let most = top.filter(|_| !self.rows.has(&input, row)).unwrap_or(usize::MAX);
                    vec![schema.leading_words(draw, row, most).join(", ")]
                }
                Kind::Documents => schema.row_values(draw, row).into_iter().map(number::text).collect(),
                // Probabilities are written, because yes or no would hide which of several rare things is the likelier.
                _ => schema.map_row(draw, row, |slot, cell| {
                    if slot.layer.is_two_valued() && cell.fract() != 0.0 {
                        format!("{cell:.4}")
                    } else {
                        slot.text(cell)
                    }
                }),
            };
            let header = [header, if listed { vec![input.name.clone()] } else { schema.header() }].concat();
            self.write_draws(path, None, Some(header), &draws, |draw, row| {
                vec![leads[row].followed_by(cells(draw, row))]
            })
        };
        write().map_err(|problem| problem.writing(path))
    }

    /// The rows of one input alone, and which parts they are. An absent document counts as missing.
    pub fn part_for(&self, name: &str) -> Result<(Dataset, std::ops::Range<usize>), Error> {
        let (_, input, schema) = self.schema.input(name)?;
        let mut rows = self.rows.only(input.parts.clone());
        if input.parts.start == 0 && self.rows.usual_words > 0 {
            let cells = (0..rows.len())
                .flat_map(|row| vec![if self.rows.has(&input, row) { 0.0 } else { f32::NAN }; schema.columns()]);
            rows = schema.dense_rows(vec![cells.collect()]);
        }
        Ok((Dataset { rows, schema, ..self.clone() }, input.parts))
    }

    /// Writes a line for each of some rows, with these cells after the row's name.
    pub fn write_lines(&self, path: &Path, header: &[String], lines: Vec<(usize, Vec<String>)>) -> Result<(), Error> {
        let (names, leads) = self.naming_columns();
        let lines = lines.into_iter().map(|(row, cells)| leads[row].followed_by(cells));
        write_cells(path, None, Some(&[&names, header].concat()), lines).map_err(|problem| problem.writing(path))
    }

    /// The columns by which a table that is read back finds its rows.
    fn naming_columns(&self) -> (Vec<String>, Vec<Record>) {
        match self.leading_columns() {
            (header, _) if header.is_empty() || matches!(*self.source, Source::Sparse(_)) => {
                (vec!["row".into()], self.picked.iter().map(|row| Record::from_iter([row.to_string()])).collect())
            }
            named => named,
        }
    }
}
