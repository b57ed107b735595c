//! A table's columns as words: which cells hold a value, and which stand for a missing one.

use crate::words::tally;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::Table;
use crate::missing::{is_code_among, is_missing_word};
use crate::words::bare;

impl Table {
    /// Whether most of a column's values are strings by the file's own account.
    pub fn holds_strings(&self, column: usize) -> bool {
        let records = self.lines.iter().map(|line| &line.cells).filter(|cells| !is_missing_word(cells.get(column)));
        let marks = Vec::from_iter(records.take(20).map(|cells| cells.is_string(column)));
        2 * marks.iter().filter(|&&is_string| is_string).count() > marks.len()
    }

    /// Each cell without its spaces, or `None` if it is missing.
    pub fn values(&self, column: usize) -> Vec<Option<&str>> {
        let others: HashSet<&str> =
            match self.column(column).any(|cell| !cell.trim().is_empty() && is_missing_word(cell)) {
                true => self.column(column).map(bare).filter(|cell| !is_missing_word(cell)).collect(),
                false => HashSet::new(),
            };
        self.values_among(column, &Vec::from_iter(others))
    }

    /// Like [`Table::values`], for a column whose `categories` are known, so that a model reads a word alike in every
    /// file.
    pub fn values_among(&self, column: usize, categories: &[&str]) -> Vec<Option<&str>> {
        // In a column that quotes its strings, a word without quotes is not a category.
        let quotes_strings = self.holds_strings(column);
        let is_category =
            |word: &str| !quotes_strings && (categories.contains(&word) || is_code_among(word, categories));
        let mut verdicts: HashMap<&str, bool> = HashMap::new();
        let values = self.lines.iter().map(|line| {
            let cell = bare(line.cells.get(column));
            let is_plainly_value =
                self.missing.replaces_usual || line.cells.is_string(column) || !is_missing_word(cell);
            let is_value = is_plainly_value || *verdicts.entry(cell).or_insert_with(|| is_category(cell));
            (is_value && !self.missing.has(cell)).then_some(cell)
        });
        values.collect()
    }

    /// The values of a column that are not missing.
    pub fn observed(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.values(column).into_iter().flatten()
    }

    /// The labels that a column always writes with the same spaces around them, each as it is written.
    pub fn padded(&self, column: usize, labels: &[String]) -> Vec<String> {
        if self.column(column).all(|cell| cell.trim().len() == cell.len()) {
            return Vec::new();
        }
        let cells: HashSet<&str> = self.column(column).collect();
        let spellings = tally(cells.iter().map(|cell| cell.trim()));
        let labels: HashSet<&str> = labels.iter().map(String::as_str).collect();
        let is_usual =
            |cell: &&str| cell.trim() != *cell && spellings[cell.trim()] == 1 && labels.contains(cell.trim());
        BTreeSet::from_iter(cells.into_iter().filter(is_usual)).into_iter().map(str::to_owned).collect()
    }

    /// A column's different values in order of appearance, and how often each occurs.
    pub fn distinct(&self, column: usize) -> Vec<(&str, usize)> {
        let mut places = HashMap::new();
        let mut counts = Vec::new();
        for value in self.observed(column) {
            let place = *places.entry(value).or_insert(counts.len());
            if place == counts.len() {
                counts.push((value, 0));
            }
            counts[place].1 += 1;
        }
        counts
    }
}
