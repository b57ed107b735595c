//! The columns of a Parquet file and their types. A table keeps them, so that it can be written again with the same types.

pub(crate) mod leaves;
pub(crate) mod values;

use parquet::file::metadata::KeyValue;
use parquet::schema::types::TypePtr;

use self::leaves::Leaf;
use self::values::Stored;
use super::Declared;

/// A file's columns and their types.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    pub fields: Vec<TypePtr>,
    pub leaves: Vec<Leaf>,
    /// What pandas and Arrow recorded of their own types.
    pub metadata: Vec<KeyValue>,
}

impl Outline {
    pub fn leaf_names(&self) -> Vec<String> {
        self.leaves.iter().map(|leaf| leaf.name.clone()).collect()
    }

    pub fn width(&self) -> usize {
        self.leaves.iter().map(Leaf::width).sum()
    }

    pub fn header(&self) -> Vec<String> {
        self.leaves.iter().flat_map(Leaf::column_names).collect()
    }

    pub fn declared(&self) -> impl Iterator<Item = Declared> {
        self.leaves.iter().flat_map(|leaf| std::iter::repeat_n(leaf.declared(), leaf.width()))
    }

    /// For each leaf, whether its type makes it a column of categories.
    pub fn worded_leaves(&self) -> impl Iterator<Item = bool> {
        self.leaves.iter().map(|leaf| matches!(leaf.declared(), Declared::Strings | Declared::Categories))
    }

    /// The number that the file stores for a date or a time in the column of this name.
    pub fn count_of(&self, name: &str, text: &str) -> Option<f64> {
        let leaf = self.leaves.iter().find(|leaf| leaf.name == name)?;
        if let Stored::Integer(count) = leaf.meaning.parse(text)? { Some(count as f64) } else { None }
    }

    /// Takes in another file of the same leaves, whose lists may have other lengths.
    pub fn merge(&mut self, other: &Outline) {
        for (leaf, other) in self.leaves.iter_mut().zip(&other.leaves) {
            leaf.length = leaf.length.and(other.length);
        }
    }
}
