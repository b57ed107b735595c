//! The parts for alignments.

use super::Study;
use super::checks::against_data;
use crate::{InspectOptions, Result};
use harmonium_core::analysis::inspect::{connected_correlations, frequencies};
use harmonium_core::base::pearson;
use harmonium_report::{Block, Figure, Section};

/// The most pairs of sites whose correlations are compared.
const MOST_PAIRS: usize = 5000;

impl Study<'_> {
    pub(super) fn contacts(&self) -> Result<Option<Section>> {
        if self.model.lacks_contacts().is_some() {
            return Ok(None);
        }
        let rows = self.rows.select(self.examples(20_000));
        let options = InspectOptions { seed: self.options.seed, ..InspectOptions::default() };
        Ok(Some(self.model.inspect_contacts(Some(&rows), &options, self.observer)?.section()))
    }

    /// An imported model may have no wild type, and then takes the first sequence that has no unknown letter.
    pub(super) fn scan(&self) -> Result<Option<Section>> {
        let mut options = InspectOptions::default();
        if self.schema.reference().is_none() {
            let known = |&row: &usize| self.rows.parts[0].row(row).iter().all(|cell| !cell.is_nan());
            let Some(row) = (0..self.rows.len()).find(known) else { return Ok(None) };
            options.wild_type = Some(self.schema.display_row(self.rows, row).concat());
        }
        Ok(Some(self.model.inspect_mutations(&options, self.observer)?.section()))
    }

    pub(super) fn sequence_statistics(&self) -> Option<Section> {
        let sites = self.schema.columns();
        let all: Vec<[usize; 2]> = (0..sites).flat_map(|i| (i + 1..sites).map(move |j| [i, j])).collect();
        let pairs: Vec<_> = self.key.permutation(all.len()).into_iter().take(MOST_PAIRS).map(|at| all[at]).collect();
        let sides = [self.rows, &self.samples];
        let statistics = [
            ("Site frequencies", sides.map(frequencies)),
            ("Connected pair correlations", sides.map(|rows| connected_correlations(rows, &pairs))),
        ];
        let mut figures = Vec::new();
        let mut drawings = Vec::new();
        for (name, values) in statistics {
            let Some(correlation) = pearson(&values[0], &values[1]) else { continue };
            figures.push(Figure::new(format!("Pearson, {}", name.to_lowercase()), format!("{correlation:.3}")));
            drawings.push(against_data(name, &values));
        }
        let mut notes = vec![format!(
            "There are {} samples, and the weights of the data's sequences add up to {:.0}. Chance alone keeps the \
             figures below 1, the more so the fewer there are of either.",
            self.samples.len(),
            (0..self.rows.len()).map(|row| f64::from(self.rows.weight(row))).sum::<f64>()
        )];
        if pairs.len() < all.len() {
            notes.push(format!("The correlations are those of {MOST_PAIRS} random pairs of sites, of {}.", all.len()));
        }
        let guide =
            "Each dot is a letter at a site, or two letters at two sites; a faithful model puts it on the diagonal.";
        let blocks = vec![Block::Figures(figures), Block::Drawings(drawings), Block::Notes(notes)];
        Some(Section::new("Samples against data", guide, blocks))
    }
}
