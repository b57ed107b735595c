//! Which fields were categories to the program that wrote the file.
//!
//! Parquet has no such type, so pandas, Polars and R record it in the metadata. Arrow's schema there is a FlatBuffer
//! (`Message.fbs` and `Schema.fbs`), and its one flag is not worth building the Arrow libraries for.

use base64::Engine;
use parquet::file::metadata::KeyValue;
use serde_json::Value;

/// A place in a FlatBuffer.
#[derive(Clone, Copy)]
struct Place<'a> {
    buffer: &'a [u8],
    at: usize,
}

impl<'a> Place<'a> {
    fn ahead(self, bytes: isize) -> Option<Place<'a>> {
        Some(Place { at: self.at.checked_add_signed(bytes)?, ..self })
    }

    fn bytes<const N: usize>(self) -> Option<[u8; N]> {
        self.buffer.get(self.at..)?.first_chunk().copied()
    }

    fn long(self) -> Option<isize> {
        Some(i32::from_le_bytes(self.bytes()?) as isize)
    }

    fn short(self) -> Option<isize> {
        Some(u16::from_le_bytes(self.bytes()?) as isize)
    }

    /// Follows the offset that is stored at this place.
    fn target(self) -> Option<Place<'a>> {
        self.ahead(self.long()?)
    }

    /// Follows a member of the FlatBuffer table at this place, if the table has that member.
    fn member(self, number: isize) -> Option<Place<'a>> {
        let directory = self.ahead(-self.long()?)?;
        let slot = Some(4 + 2 * number).filter(|&slot| Some(slot) < directory.short())?;
        self.ahead(directory.ahead(slot)?.short().filter(|&offset| offset > 0)?)?.target()
    }
}

fn in_arrow_schema(encoded: &str, count: usize) -> Option<Vec<bool>> {
    const MESSAGE_HEADER: isize = 2;
    const SCHEMA_FIELDS: isize = 1;
    const FIELD_DICTIONARY: isize = 4;
    let bytes = base64::prelude::BASE64_STANDARD.decode(encoded).ok()?;
    // A marker and the length come before the message.
    let message = Place { buffer: bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes), at: 4 }.target()?;
    let fields = message.member(MESSAGE_HEADER)?.member(SCHEMA_FIELDS)?;
    let is_dictionary = |field: isize| Some(fields.ahead(4 + 4 * field)?.target()?.member(FIELD_DICTIONARY).is_some());
    (0..fields.long()?).take(count).map(is_dictionary).collect()
}

fn in_pandas_metadata(json: &str, names: &[&str]) -> Option<Vec<bool>> {
    let metadata: Value = json.parse().ok()?;
    let columns = metadata["columns"].as_array()?.iter().filter(|column| column["pandas_type"] == "categorical");
    let categorical = Vec::from_iter(columns.filter_map(|column| column["name"].as_str()));
    Some(names.iter().map(|name| categorical.contains(name)).collect())
}

/// Whether each of the top-level fields, which have these names, is a dictionary. The list is empty if the file does
/// not say.
pub(super) fn find(metadata: &[KeyValue], names: &[&str]) -> Vec<bool> {
    let entry = |key: &str| metadata.iter().find(|entry| entry.key == key)?.value.as_deref();
    let by_arrow = entry("ARROW:schema").and_then(|encoded| in_arrow_schema(encoded, names.len()));
    by_arrow.or_else(|| in_pandas_metadata(entry("pandas")?, names)).unwrap_or_default()
}
