//! Rows together with their schema and the file that they came from.

pub(crate) mod large;
mod origin;
mod piece;

use std::sync::Arc;

use harmonium_core::rows::Rows;

use large::Large;
pub(crate) use origin::{InputFile, Origin};
use piece::Piece;
pub(crate) use piece::Spool;

use crate::coding::{self, Encoded};
use crate::error::Outcome;
use crate::formats::{ArrayFile, Container, Source};
use crate::table::Table;
use crate::tensor::Tensor;
use crate::{Error, Purpose, ReadOptions, Schema};

/// An input, ready for a model.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// One part for each of the schema's layers.
    pub rows: Rows,
    /// How the rows were made.
    pub schema: Schema,
    /// Sentences for the user about what was guessed, changed or left out.
    pub notes: Vec<String>,
    pub(crate) source: Arc<Source>,
    /// For each of the rows, its row number in the source.
    pub(crate) picked: Vec<usize>,
    /// The number that the source uses for a binary unit that is on: 255 for grey levels, and otherwise 1.
    pub(crate) white: f64,
    /// The label of each of the source's rows, if labels were asked for.
    pub(crate) given: Option<Arc<Vec<Option<String>>>>,
    /// With several inputs, the origin of each one that has every row. `source` is then the input that names the rows.
    pub(crate) origins: Vec<Option<Origin>>,
    /// The files of several inputs, if they were read to be split.
    pub(crate) files: Arc<[InputFile]>,
    pub(crate) pictures: Option<Arc<Tensor>>,
    /// The whole data, if the rows are only a sample of it.
    pub large: Option<Arc<Large>>,
    /// The place of the rows in large data, if they are one part of it.
    pub(crate) piece: Option<Piece>,
}

impl Dataset {
    /// Encodes a source by the given schema, or else by one that is inferred from it.
    pub(crate) fn of(
        source: Source,
        schema: Option<&Schema>,
        options: &ReadOptions,
        mut notes: Vec<String>,
    ) -> Outcome<Dataset> {
        let mut source = coding::convert(source, schema, options, &mut notes)?;
        let schema = schema.cloned().map_or_else(|| coding::infer(&source, options, &mut notes), Ok)?;
        match (&mut source, options.purpose) {
            (Source::Table(table), purpose) => {
                coding::absent::add_columns(table, &schema, purpose == Purpose::Complete, &mut notes)
            }
            (Source::Array(file), Purpose::Denoise) => coding::noisy::clip(file, &schema, &mut notes),
            _ => {}
        }
        let Encoded { mut rows, white } = coding::encode(&mut source, &schema, options, &mut notes)?;
        source.frames().into_iter().for_each(|all| rows.groups = Some(all.iter().map(|at| at.0 as u32).collect()));
        let picked = (0..rows.len()).collect();
        let source = Arc::new(source);
        Ok(Dataset {
            picked,
            rows,
            schema,
            notes,
            source,
            white,
            given: None,
            origins: Vec::new(),
            files: Arc::default(),
            pictures: None,
            large: None,
            piece: None,
        })
    }

    /// The picture that a row stands for, with its height, width and channels.
    pub fn thumbnail(&self, row: usize) -> Option<(Vec<u8>, (usize, usize, usize))> {
        let own = if let Source::Array(file) = &*self.source { file.pictures.as_ref() } else { None };
        let all = self.pictures.as_deref().or(own).filter(|all| self.picked[row] < all.rows())?;
        Some((all.select(&[self.picked[row]]).bytes, all.picture_shape()?))
    }

    /// Refuses a sample, or a part, of large data.
    pub fn check_whole(&self) -> Result<(), Error> {
        let refusal = || Error::Argument("this needs all the rows at once; pass --window 0".into());
        (self.large.is_none() && self.piece.is_none()).then_some(()).ok_or_else(refusal)
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Dataset {
        Dataset {
            rows: self.rows.select(rows),
            schema: self.schema.clone(),
            notes: self.notes.clone(),
            source: Arc::clone(&self.source),
            picked: rows.iter().map(|&row| self.picked[row]).collect(),
            white: self.white,
            given: self.given.clone(),
            files: Arc::clone(&self.files),
            pictures: self.pictures.clone(),
            large: None,
            piece: None,
            origins: self.origins.iter().map(|origin| Some(origin.as_ref()?.select(rows))).collect(),
        }
    }

    /// One row for each row of the leading input: the first, where a picture has a row for each of its captions.
    pub fn distinct_rows(&self) -> Vec<usize> {
        let mut seen = std::collections::HashSet::new();
        (0..self.rows.len()).filter(|&row| seen.insert(self.picked[row])).collect()
    }

    /// The number of each row in the input, from 0. A picture with several captions is listed once.
    pub fn row_numbers(&self) -> Vec<usize> {
        self.distinct_rows().into_iter().map(|row| self.picked[row]).collect()
    }

    /// What to call each row: its id, user, record, file or line, or else its number from 1 in the input.
    pub fn row_names(&self) -> Vec<String> {
        self.names_from(|_, _| true)
    }

    /// Like [`Dataset::row_names`], but never from a column that names people, as a report may be passed on.
    pub fn impersonal_row_names(&self) -> Vec<String> {
        self.names_from(|table, column| !coding::may_name_people(table, column))
    }

    /// The table's columns that are modelled as dates or times.
    pub(crate) fn date_columns(&self, table: &Table) -> Vec<usize> {
        let slots = if self.schema.inputs().is_empty() { self.schema.slots() } else { Vec::new() };
        let dates =
            slots.iter().zip(&table.modelled).filter(|(slot, _)| slot.scale().is_some_and(|scale| scale.is_time()));
        dates.map(|(_, &column)| column).collect()
    }

    fn names_from(&self, is_allowed: impl Fn(&Table, usize) -> bool) -> Vec<String> {
        let ids = match &*self.source {
            Source::Table(table) => {
                let dates = self.date_columns(table).into_iter().filter(|&column| table.tells_rows_apart(column));
                table.id_columns().chain(dates).find(|&column| is_allowed(table, column))
            }
            Source::Ratings(list) => Some(list.fields[0]).filter(|&column| is_allowed(&list.table, column)),
            _ => None,
        };
        let name = |&row: &usize| match (&*self.source, ids) {
            (Source::Table(table), Some(column)) => table.cell(row, column).trim().to_owned(),
            (Source::Array(ArrayFile { container: Container::Folder(folder), .. }), _) => folder.name(row),
            (Source::Array(ArrayFile { container: Container::Frames { folder, frames }, .. }), _) => {
                format!("{} #{}", folder.name(frames[row].0), frames[row].1 + 1)
            }
            (Source::Ratings(list), Some(_)) => list.users[row].clone(),
            (Source::Texts(texts), _) => texts.names[row].clone(),
            (Source::Alignment(alignment), _) if !alignment.records[row].name().is_empty() => {
                alignment.records[row].name().to_owned()
            }
            _ => (self.piece.as_ref().map_or(0, |piece| piece.rows.start) + row + 1).to_string(),
        };
        self.picked.iter().map(name).collect()
    }
}
