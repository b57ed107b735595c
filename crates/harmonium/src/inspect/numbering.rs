//! The user's own residue numbers.

use super::InspectOptions;
use crate::{Error, ErrorKind, Model, Result};
use harmonium_data::beside::read_numbering;
use std::borrow::Cow;

impl Model {
    /// The model with its sites numbered as the options say.
    pub(super) fn renumbered(&self, options: &InspectOptions) -> Result<Cow<'_, Model>> {
        let schema = &self.schema;
        let (numbers, mut phrase): (Vec<i64>, String) = match options.numbering.as_deref() {
            None if options.offset.is_none() => return Ok(Cow::Borrowed(self)),
            None => (schema.site_numbers().into_iter().map(|number| number as i64).collect(), schema.numbering()),
            Some(word) if word.eq_ignore_ascii_case("columns") => {
                ((1..=schema.columns() as i64).collect(), "alignment columns, counted from 1".into())
            }
            Some(file) => (read_numbering(file, schema)?, "your own residue numbers".into()),
        };
        let offset = i64::from(options.offset.unwrap_or(0));
        if offset != 0 {
            phrase += &format!(", {} {}", if offset > 0 { "plus" } else { "minus" }, offset.abs());
        }
        let numbers = numbers.into_iter().map(|number| usize::try_from(number.saturating_add(offset)).ok()).collect();
        let Some(numbers) = numbers else {
            return Err(Error::new(
                ErrorKind::Options,
                "a site's number would be negative; check --offset and --numbering",
            ));
        };
        Ok(Cow::Owned(Model { schema: schema.renumbered(numbers, phrase), ..self.clone() }))
    }
}
