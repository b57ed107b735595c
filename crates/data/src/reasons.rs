//! Why a column is not modelled, in the words that notes show and a schema stores. What samples have in its place depends on it.

pub const PEOPLE: &str = "personal details";
pub const EMPTY: &str = "empty";
pub const CONSTANT: &str = "the same in every row";
pub const IDS: &str = "ids";
pub const ROW_NUMBERS: &str = "row numbers";
pub const IDS_OR_TEXT: &str = "ids or free text";
