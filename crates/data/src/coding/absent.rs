//! Columns of a model that a table lacks, which are taken as missing in every row.

use crate::Schema;
use crate::schema::Form;
use crate::table::Table;
use crate::words::{Names, listed};

/// Adds the model's columns that a table lacks, as empty ones. A table with none of the model's columns is left alone,
/// and is refused later. Unless they are to be `filled`, only dates and columns with very many categories are added.
pub(crate) fn add_columns(table: &mut Table, schema: &Schema, filled: bool, notes: &mut Vec<String>) {
    let Form::Table(form) = &schema.form else { return };
    let names = Names::new(&table.names);
    let absent = Vec::from_iter(schema.header().into_iter().zip(schema.slots()).filter_map(|(name, slot)| {
        let is_optional =
            slot.scale().is_some_and(|scale| scale.is_time()) || slot.labels.len() > super::columns::MANY_CATEGORIES;
        ((filled || is_optional) && names.find(&name).is_none()).then_some(name)
    }));
    if !form.named || table.header.is_none() || absent.is_empty() || absent.len() == schema.columns() {
        return;
    }
    let (noun, verb) = if absent.len() == 1 { ("column", "is") } else { ("columns", "are") };
    let fate = if filled { "added and filled" } else { "taken as missing" };
    let mut note = format!("The data lacks the model's {noun} {}, which {verb} {fate}.", listed(&absent));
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
