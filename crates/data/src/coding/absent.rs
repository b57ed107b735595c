//! Columns of a model that a table lacks, which completion takes as missing in every row.

use crate::Schema;
use crate::schema::Form;
use crate::table::Table;
use crate::words::{Names, listed};

/// Adds the model's columns that a table lacks, as empty ones. A table with none of the model's columns is left alone,
/// and is refused later.
pub(crate) fn add_columns(table: &mut Table, schema: &Schema, notes: &mut Vec<String>) {
    let Form::Table(form) = &schema.form else { return };
    let names = Names::new(&table.names);
    let absent = Vec::from_iter(schema.header().into_iter().filter(|name| names.find(name).is_none()));
    if !form.named || table.header.is_none() || absent.is_empty() || absent.len() == schema.columns() {
        return;
    }
    let (noun, verb) = if absent.len() == 1 { ("column", "is") } else { ("columns", "are") };
    let mut note = format!("The data lacks the model's {noun} {}, which {verb} added and filled.", listed(&absent));
    // A column that seems absent may only have been renamed.
    let trained = Vec::from_iter(form.columns.iter().map(|column| column.name.clone()));
    let trained = Names::new(&trained);
    let unknown = Vec::from_iter(table.names.iter().filter(|name| trained.find(name).is_none()));
    if !unknown.is_empty() {
        note += &format!(" The model does not know {}.", listed(&unknown));
    }
    notes.push(note);
    absent.into_iter().for_each(|name| table.add_empty_column(name));
}
