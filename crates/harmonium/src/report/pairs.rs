//! The pairs of columns whose relation the samples have least right.

use super::Study;
use crate::diagnostics::{Diagnostics, Pair};
use harmonium_report::{Block, Chart, Drawing, Ink, Mark, Section, Series, Table};
use harmonium_tables::{Frame, Kind};
use std::collections::BTreeMap;

const MOST_POINTS: usize = 600;
const MOST_LINES: usize = 4;

/// Beside categories, a number is put in these classes.
const CLASSES: [&str; 3] = ["low", "middle", "high"];

impl Study<'_> {
    pub(super) fn worst_pairs(&self, found: &Diagnostics) -> Option<Section> {
        let worst = &found.pairs.as_ref()?.figures.worst;
        let frames =
            [&self.rows.select(self.examples(self.samples.len())), &self.samples].map(|rows| self.schema.frame(rows));
        let kinds = self.schema.kinds();
        let is_plain =
            |column: usize| !matches!(kinds[column], Kind::Categories(_)) && !self.schema.holds_dates(column);
        let (plain, others): (Vec<&Pair>, Vec<&Pair>) =
            worst.iter().partition(|pair| pair.places.into_iter().all(is_plain) && self.shows_rows);
        let mut blocks = vec![Block::Drawings(plain.into_iter().map(|pair| scatter(pair, &frames)).collect())];
        blocks.extend(others.into_iter().map(|pair| Block::Table(self.combinations(pair, &frames, &kinds))));
        let guide =
            "The pairs of columns on which the samples (orange) differ most from the data (blue), beyond chance.";
        Some(Section::new("Worst pairs", guide, blocks))
    }

    /// The combinations of values whose shares differ most.
    fn combinations(&self, pair: &Pair, frames: &[Frame; 2], kinds: &[Kind]) -> Table {
        let spell = self.schema.speller();
        let cuts = pair.places.map(|column| {
            let mut all = Vec::from_iter(frames[0].column(column).filter(|value| !value.is_nan()));
            all.sort_by(f64::total_cmp);
            Vec::from_iter((1..CLASSES.len()).filter_map(|class| all.get(class * all.len() / CLASSES.len()).copied()))
        });
        let label = |side: usize, value: f64| match kinds[pair.places[side]] {
            Kind::Categories(_) => spell(pair.places[side], value),
            _ => CLASSES[cuts[side].partition_point(|&cut| cut < value)].into(),
        };
        let mut shares = BTreeMap::<[String; 2], [f64; 2]>::new();
        for (set, frame) in frames.iter().enumerate() {
            let values = Vec::from_iter(
                frame.rows().map(|row| pair.places.map(|column| row[column])).filter(|[a, b]| !(a + b).is_nan()),
            );
            for &[a, b] in &values {
                shares.entry([label(0, a), label(1, b)]).or_default()[set] += 1.0 / values.len() as f64;
            }
        }
        let mut lines = Vec::from_iter(shares);
        lines.sort_by(|(_, a), (_, b)| (b[0] - b[1]).abs().total_cmp(&(a[0] - a[1]).abs()));
        let line = |(labels, shares): ([String; 2], [f64; 2])| {
            [labels, shares.map(|share| format!("{:.1}%", 100.0 * share))].concat()
        };
        Table::new(
            &[&pair.columns[0][..], &pair.columns[1], "data", "samples"],
            lines.into_iter().take(MOST_LINES).map(line),
        )
    }
}

fn scatter(pair: &Pair, frames: &[Frame; 2]) -> Drawing {
    let cloud = |(frame, ink): (&Frame, Ink)| {
        let points = frame
            .rows()
            .map(|row| [row[pair.places[0]], row[pair.places[1]], 0.0])
            .filter(|[x, y, _]| !(x + y).is_nan());
        Series { name: "", ink, mark: Mark::Cloud, points: points.take(MOST_POINTS).collect() }
    };
    let series = frames.iter().zip([Ink::Blue, Ink::Orange]).map(cloud).collect();
    Chart { title: &pair.columns[1], x_label: &pair.columns[0], series, ..Chart::default() }.draw()
}
