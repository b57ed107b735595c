//! Rows as the user knows them: as pictures, words, letters or the lines of a table.

use super::Study;
use crate::{Kind, Method, Result};
use harmonium_core::rows::Rows;
use harmonium_report::{Block, Section, Table, Tiles};

/// The most columns and words that are shown of a row.
const MOST_CELLS: usize = 24;
const MOST_WORDS: usize = 12;

impl Study<'_> {
    pub(super) fn pixels(&self, rows: &Rows) -> Vec<Vec<u8>> {
        (0..rows.len()).map(|row| self.schema.to_pixels(rows, row)).collect()
    }

    /// A document's words, led by those that it uses most beyond their base rates.
    fn telling_words(&self, rows: &Rows, row: usize) -> Vec<String> {
        let rates = self.model.fitted.base().layers[0].means(self.isa);
        let length = rows.length(row);
        let mut counts = Vec::new();
        rows.parts[0].for_each_nonzero(row, |word, count| {
            counts.push((count * (count / (length * rates[word])).ln(), word, count))
        });
        counts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let words = self.schema.header();
        let entry = |(_, word, count): (f32, usize, f32)| {
            if count == 1.0 { words[word].clone() } else { format!("{}\u{a0}×{count}", words[word]) }
        };
        counts.into_iter().map(entry).collect()
    }

    /// A row's cells under [`Study::cell_names`].
    fn cells(&self, rows: &Rows, row: usize) -> Vec<String> {
        let cut = |all: Vec<String>, most: usize| -> Vec<String> {
            let more = (all.len() > most).then(|| "…".to_owned());
            all.into_iter().take(most).chain(more).collect()
        };
        match self.schema.kind() {
            Kind::Sequences => vec![self.schema.display_row(rows, row).concat()],
            Kind::Documents => vec![cut(self.telling_words(rows, row), MOST_WORDS).join(", ")],
            _ => cut(self.schema.display_row(rows, row), MOST_CELLS),
        }
    }

    fn cell_names(&self) -> Vec<String> {
        match self.schema.kind() {
            Kind::Sequences => vec!["sequence".into()],
            Kind::Documents => vec!["most telling words".into()],
            _ => {
                let names = self.schema.header();
                let cut = (names.len() > MOST_CELLS).then(|| format!("{} more", names.len() - MOST_CELLS));
                names.into_iter().take(MOST_CELLS).chain(cut).collect()
            }
        }
    }

    /// A table with a line for each (leading cells, rows, row).
    pub(super) fn table<'a>(
        &self,
        leading: &[&str],
        lines: impl Iterator<Item = (Vec<String>, &'a Rows, usize)>,
    ) -> Block {
        let header: Vec<String> = leading.iter().map(|&name| name.into()).chain(self.cell_names()).collect();
        let lines = lines.map(|(lead, rows, row)| [lead, self.cells(rows, row)].concat());
        Block::Table(Table { aligned: self.schema.kind() == Kind::Sequences, ..Table::new(&header, lines) })
    }

    /// For each of some rows of a coded table, its most surprising cell and what was expected there.
    fn reasons(&self, chosen: &[usize]) -> Result<Vec<String>> {
        if self.model.coded.is_none() {
            return Ok(Vec::new());
        }
        let [surprises, expected] =
            self.model.surprises(&self.rows.select(chosen), &self.inferring(), self.observer)?;
        let names = self.schema.header();
        let spell = self.schema.speller();
        let reason = |row: usize| {
            crate::questions::oddest(surprises.row(row))
                .map(|column| format!("{}, expected {}", names[column], spell(column, expected.row(row)[column])))
        };
        Ok((0..chosen.len()).map(|row| reason(row).unwrap_or_default()).collect())
    }

    pub(super) fn unusual_rows(&self) -> Result<Option<Section>> {
        let Some(evaluation) = self.evaluation else { return Ok(None) };
        let scores = &evaluation.scores;
        let shape = self.schema.picture_shape();
        let mut order: Vec<usize> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let median = scores[order[order.len() / 2]];
        order.truncate(if shape.is_some() { 12 } else { 8 });
        let score = |row: usize| format!("{:.1}", scores[row]);
        let block = match shape {
            Some(shape) => Block::Tiles(Tiles {
                captions: order.iter().map(|&row| score(row)).collect(),
                ..Tiles::new("", shape, self.pixels(&self.rows.select(&order)))
            }),
            None => {
                let reasons = self.reasons(&order)?;
                let lead = |(place, &row): (usize, &usize)| {
                    (
                        [self.names[row].clone(), score(row)].into_iter().chain(reasons.get(place).cloned()).collect(),
                        self.rows,
                        row,
                    )
                };
                self.table(
                    &["row", "score", "oddest cell"][..2 + reasons.len().min(1)],
                    order.iter().enumerate().map(lead),
                )
            }
        };
        let kind = if evaluation.best().0 == Method::Pseudo { "pseudo-likelihood" } else { "likelihood" };
        let guide =
            format!("The rows with the lowest log {kind}, which are worth checking; the median is {median:.1} nats.");
        Ok((scores.len() > 1).then(|| Section::new("Unusual rows", guide, vec![block])))
    }
}
