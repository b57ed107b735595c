//! The column that `--labels` names, which is copied and not modelled.

use crate::open;
use crate::table::Table;

/// Why a column of labels is not modelled.
pub(crate) const ROLE: &str = "the labels";

/// The column that `--labels` names, unless it names a file.
pub(crate) fn column_named(table: &Table, spec: &str) -> Option<usize> {
    table.find(spec, "labels").ok().filter(|&column| table.names[column] == spec || !is_file(spec))
}

/// Whether `--labels` names a file.
pub(crate) fn is_file(spec: &str) -> bool {
    open::split_spec(spec).0.is_file()
}
