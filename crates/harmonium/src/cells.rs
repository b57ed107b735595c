//! Between the user's rows and the machine's.

use crate::coded::Coded;
use crate::{Error, ErrorKind, Family, InferOptions, Model, Observer, Result};
use harmonium_core::rows::Rows;
use harmonium_core::{Key, Run};
use harmonium_tables::Engine;
use std::borrow::Cow;

impl Model {
    /// The machine's rows for the user's.
    pub(crate) fn cells<'a>(&self, rows: &'a Rows) -> Cow<'a, Rows> {
        self.coded.as_ref().map_or(Cow::Borrowed(rows), |coded| Cow::Owned(coded.encode(&self.schema, rows).0))
    }

    /// The same for features and classes. An observed value whose relation needs a missing one has no cell, so such rows are filled.
    pub(crate) fn informed_cells<'a>(&self, rows: &'a Rows, observer: &dyn Observer) -> Result<Cow<'a, Rows>> {
        if self.coded.is_none() || rows.missing_cells() == 0 || self.fitted.family() == Family::Autoencoder {
            return Ok(self.cells(rows));
        }
        self.ask(&InferOptions::default(), observer, |engine, coded| {
            let mut frame = coded.frame(&self.schema, rows);
            engine.fill_open_rows(&mut frame)?;
            Ok(Cow::Owned(coded.encode_frame(&frame, rows).0))
        })
    }

    /// The user's rows for the machine's. Values are drawn within their states.
    pub(crate) fn values(&self, cells: Rows, key: Key) -> Rows {
        let Some(coded) = &self.coded else { return cells };
        coded.rows(&self.schema, &coded.coding.decode(&cells, None, key))
    }

    /// Puts a question about a table's values to the model, whether or not its columns are coded.
    pub(crate) fn ask<T>(
        &self,
        options: &InferOptions,
        observer: &dyn Observer,
        question: impl FnOnce(Engine, &Coded) -> Result<T>,
    ) -> Result<T> {
        let schema = &self.schema;
        let plain;
        let coded = match &self.coded {
            Some(coded) => &**coded,
            None if schema.is_whitened() || self.fitted.base().has_counts() || !schema.inputs().is_empty() => {
                return Err(Error::new(
                    ErrorKind::Input,
                    "this needs a model of one table, array or alignment, with no whitening",
                ));
            }
            None => {
                plain = Coded::plain(schema);
                &plain
            }
        };
        question(Engine { coding: &coded.coding, model: &self.for_drawing(), options, run: Run::new(observer)? }, coded)
    }
}
