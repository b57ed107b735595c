//! Parquet's nested fields as flat columns.
//!
//! The file stores each leaf of a field by itself, with two levels for each value (Melnik and others, 2010, section 4.1).
//! The definition level counts the optional and repeated fields above the value that are present. The repetition level
//! is the depth of the list that the value continues, and 0 at the start of a row.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};
use serde_json::Value;

use super::values::{Meaning, Stored};
use crate::table::{Declared, Record};

/// A stored value, or the place of a null or an empty list.
#[derive(Debug)]
pub(crate) struct Entry {
    pub definition: i16,
    pub repetition: i16,
    pub value: Option<Stored>,
}

/// How long the lists of a leaf are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    Unseen,
    /// Every row has a list of this many numbers, and each position in it becomes a column.
    Fixed(usize),
    /// The leaf is one column: it has no lists, or they are written out as JSON.
    Irregular,
}

impl Length {
    pub fn and(self, other: Length) -> Length {
        match (self, other) {
            (Length::Unseen, known) | (known, Length::Unseen) => known,
            _ if self == other => self,
            _ => Length::Irregular,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    /// The names of the fields from the root down to the leaf, joined by points.
    pub name: String,
    pub column: ColumnDescPtr,
    pub meaning: Meaning,
    /// The top-level field that it belongs to.
    pub field: usize,
    /// For each list around it from the outermost, the definition level from which that list has an item.
    lists: Vec<i16>,
    pub length: Length,
    pub is_dictionary: bool,
    /// The categories of a dictionary column, in the dictionary's order.
    pub categories: Arc<[Vec<u8>]>,
}

/// The way from the root to a field.
#[derive(Clone, Default)]
struct FieldPath {
    names: Vec<String>,
    definition: i16,
    lists: Vec<i16>,
}

/// Adds the way to each leaf under `field`. The two levels that the format puts inside a list or a map have no `name`.
fn descend(field: &Type, named: bool, mut way: FieldPath, leaves: &mut Vec<FieldPath>) {
    let info = field.get_basic_info();
    way.names.extend(named.then(|| field.name().to_owned()));
    way.definition += i16::from(info.repetition() != Repetition::REQUIRED);
    way.lists.extend((info.repetition() == Repetition::REPEATED).then_some(way.definition));
    if field.is_primitive() {
        return leaves.push(way);
    }
    let is_collection = matches!(info.converted_type(), ConvertedType::LIST | ConvertedType::MAP);
    let wraps_item = !named && info.repetition() == Repetition::REPEATED && field.get_fields().len() == 1;
    for child in field.get_fields() {
        descend(child, !is_collection && !wraps_item, way.clone(), leaves);
    }
}

pub(crate) fn leaves_of(schema: &SchemaDescriptor) -> Vec<Leaf> {
    let mut ways = Vec::new();
    for field in schema.root_schema().get_fields() {
        descend(field, true, FieldPath::default(), &mut ways);
    }
    let leaf = |(at, way): (usize, FieldPath)| {
        let meaning = Meaning::of(&schema.column(at));
        Leaf {
            name: way.names.join("."),
            column: schema.column(at),
            meaning,
            field: schema.get_column_root_idx(at),
            length: if way.lists.len() == 1 && meaning.is_number() { Length::Unseen } else { Length::Irregular },
            lists: way.lists,
            is_dictionary: false,
            categories: Arc::default(),
        }
    };
    ways.into_iter().enumerate().map(leaf).collect()
}

impl Leaf {
    pub fn is_list(&self) -> bool {
        !self.lists.is_empty()
    }

    pub fn width(&self) -> usize {
        if let Length::Fixed(length) = self.length { length } else { 1 }
    }

    pub fn column_names(&self) -> Vec<String> {
        match self.length {
            Length::Fixed(length) => (0..length).map(|at| format!("{}[{at}]", self.name)).collect(),
            _ => vec![self.name.clone()],
        }
    }

    pub fn declared(&self) -> Declared {
        match (self.length, self.meaning.declared()) {
            (Length::Fixed(_), _) => Declared::Nothing,
            _ if self.is_list() => Declared::Unmodelled("lists"),
            (_, Declared::Nothing | Declared::Strings) if self.is_dictionary => Declared::Categories,
            (_, declared) => declared,
        }
    }

    /// The length of one row's list.
    pub fn length_of(&self, row: &[Entry]) -> Length {
        match row[0].definition - self.lists[0] {
            0.. => Length::Fixed(row.len()),
            -1 => Length::Irregular,
            _ => Length::Unseen,
        }
    }

    fn text(&self, entry: &Entry) -> Option<String> {
        entry.value.as_ref().map(|value| self.meaning.text(value))
    }

    /// Adds the cells for one row's entries.
    pub fn add_cells(&self, row: &[Entry], cells: &mut Record) {
        match self.length {
            Length::Fixed(length) => {
                (0..length)
                    .for_each(|at| cells.push(&row.get(at).and_then(|entry| self.text(entry)).unwrap_or_default()));
            }
            _ if self.is_list() => cells.push(&self.json(row, 0).unwrap_or_default()),
            _ => match self.text(&row[0]) {
                Some(text) => cells.push_marked(&text, self.meaning.declared() == Declared::Strings),
                None => cells.push(""),
            },
        }
    }

    /// The list that some entries make at a depth, or `None` for a null.
    fn json(&self, entries: &[Entry], depth: usize) -> Option<String> {
        let Some(&level) = self.lists.get(depth) else {
            let text = self.text(&entries[0])?;
            let is_bare = self.meaning.is_number() && !text.ends_with(['N', 'f']);
            return Some(if is_bare { text } else { Value::from(text).to_string() });
        };
        let items = entries.chunk_by(|_, next| next.repetition as usize > depth + 1);
        let items = items.filter(|item| item[0].definition >= level);
        let items = Vec::from_iter(items.map(|item| self.json(item, depth + 1).unwrap_or("null".into())));
        (entries[0].definition >= level - 1).then(|| format!("[{}]", items.join(", ")))
    }

    /// Adds the entries for the cells of a row from the column `first` on, or gives `None` if the leaf cannot hold them.
    pub fn add_entries(&self, cells: &Record, first: usize, entries: &mut Vec<Entry>) -> Option<()> {
        let value = |column: usize| match cells.get(column) {
            "" if !cells.is_string(column) => Value::Null,
            text => text.into(),
        };
        let row = match (self.length, value(first)) {
            (Length::Fixed(length), _) => {
                let items = Vec::from_iter((first..first + length).map(value));
                let is_null = items.iter().all(Value::is_null) && self.lists[0] > 1;
                if is_null { Value::Null } else { items.into() }
            }
            (_, Value::String(json)) if self.is_list() => json.parse().ok()?,
            (_, value) => value,
        };
        self.shred(&row, 0, 0, entries)
    }

    fn shred(&self, value: &Value, depth: usize, repetition: i16, entries: &mut Vec<Entry>) -> Option<()> {
        let deepest = self.column.max_def_level();
        let (definition, value) = match (self.lists.get(depth), value) {
            (Some(_), Value::Array(items)) if !items.is_empty() => {
                let repetitions = std::iter::once(repetition).chain(std::iter::repeat(depth as i16 + 1));
                return items
                    .iter()
                    .zip(repetitions)
                    .try_for_each(|(item, own)| self.shred(item, depth + 1, own, entries));
            }
            (Some(level), Value::Array(_)) => (level - 1, None),
            (Some(&level), Value::Null) if level > 1 => (level - 2, None),
            (None, Value::Null) if self.column.self_type().is_optional() => (deepest - 1, None),
            (Some(_), _) | (None, Value::Null) => return None,
            (None, Value::String(text)) => (deepest, Some(self.meaning.parse(text)?)),
            (None, other) => (deepest, Some(self.meaning.parse(&other.to_string())?)),
        };
        entries.push(Entry { definition, repetition, value });
        Some(())
    }
}
