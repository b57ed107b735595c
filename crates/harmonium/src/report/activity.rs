//! The part for neurons, spins and other plain bits: statistics beyond pairs, in the data and in samples.

use super::Study;
use super::checks::against_data;
use crate::{Result, SampleOptions};
use harmonium_core::analysis::inspect::{active_counts, independent_counts, triplet_correlations};
use harmonium_core::base::{Silent, pearson};
use harmonium_report::{Block, Chart, Figure, Ink, Mark, Section, Series};

const TRIPLETS: u64 = 2000;
/// These statistics are of rare events, so they get more samples than the rest of the page: as many as the data has rows, up to
/// this number, and within a budget of weights visited.
const MOST_SAMPLES: usize = 100_000;
const WORK: usize = 1_000_000_000_000;
const SWEEPS: usize = 150;

impl Study<'_> {
    pub(super) fn activity(&self) -> Result<Option<Section>> {
        let columns = self.schema.columns();
        let is_plain = self.model.has_plain_bits() && self.rows.missing_cells() == 0 && !self.rows.parts[0].is_grey();
        let Some(model) = self.model.fitted.parameters().undirected().filter(|_| is_plain && columns >= 3) else {
            return Ok(None);
        };
        let count = self.rows.len().min(MOST_SAMPLES).min(WORK / SWEEPS / model.machine.sweep_cost());
        let mut options = SampleOptions::default();
        options.sweeps = Some(SWEEPS);
        options.seed = self.options.seed;
        let draw = || self.model.sample(count, None, &[], &options, &Silent(self.observer));
        let more = (count > 2 * self.samples.len() && model.trajectory.is_empty()).then(draw).transpose()?;
        let samples = more.as_ref().map_or(&self.samples, |more| &more.rows);

        let rarest = 0.5 / self.rows.len() as f64;
        let series = |name, ink, mark, shares: Vec<f64>| {
            let seen = shares.into_iter().enumerate().filter(|&(_, share)| share > rarest);
            Series { name, ink, mark, points: seen.map(|(count, share)| [count as f64, share.log10(), 0.0]).collect() }
        };
        let series = vec![
            series("data", Ink::Blue, Mark::Line, active_counts(self.rows)),
            series("samples", Ink::Orange, Mark::Line, active_counts(samples)),
            series("independent units", Ink::Plain, Mark::Reference, independent_counts(self.rows)),
        ];
        let counts =
            Chart { title: "log₁₀ of the share of rows", x_label: "active units", series, ..Chart::default() };

        let triplet = |number: u64| {
            let order = self.key.named("triplets").with(number).permutation(columns);
            [order[0], order[1], order[2]]
        };
        let triplets = Vec::from_iter((0..TRIPLETS).map(triplet));
        let correlations = [self.rows, samples].map(|rows| triplet_correlations(rows, &triplets));
        let figure = pearson(&correlations[0], &correlations[1]);
        let blocks = vec![
            Block::Figures(
                figure
                    .map(|own| Figure::new("Pearson, triplet correlations", format!("{own:.3}")))
                    .into_iter()
                    .collect(),
            ),
            Block::Drawings(vec![counts.draw(), against_data("Triplet correlations", &correlations)]),
            Block::Notes(vec![format!(
                "There are {} samples. The correlations are the connected ones of {TRIPLETS} random triplets, as 0/1 units.",
                samples.len()
            )]),
        ];
        let guide = "How many units are active together, and how triplets of them vary together. A model of pairs is fitted to \
                     neither, so these show whether pairs are enough.";
        Ok(Some(Section::new("Joint activity", guide, blocks)))
    }
}
