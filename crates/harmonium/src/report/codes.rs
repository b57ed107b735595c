//! An autoencoder's reconstructions, and the map of its codes.

use super::Study;
use crate::Result;
use harmonium_core::analysis::diagnose::Axes;
use harmonium_report::{Block, Chart, Figure, Ink, Mark, Section, Series, Tiles};
use std::collections::BTreeMap;

/// The most rows on the map, and the colours of its commonest labels.
const MOST_POINTS: usize = 5000;
const INKS: [Ink; 6] = [Ink::Blue, Ink::Orange, Ink::Green, Ink::Red, Ink::Purple, Ink::Plain];

impl Study<'_> {
    pub(super) fn reconstructions(&self) -> Result<Section> {
        let error = self.model.reconstruction_error(self.data, self.observer)?;
        let figure = Figure::new("Squared error, summed over a row", format!("{:.4}", error.squared_error));
        if !self.shows_rows {
            let guide = "The error says how much of a row its code keeps.";
            return Ok(Section::new("Reconstructions", guide, vec![Block::Figures(vec![figure])]));
        }
        let shape = self.schema.picture_shape();
        let rows = self.rows.select(self.examples(if shape.is_some() { 12 } else { 4 }));
        let again = self.model.cleaned(&rows, None, &self.inferring(), self.observer)?;
        let block = match shape {
            Some(shape) => Block::Tiles(Tiles {
                columns: Some(rows.len()),
                ..Tiles::new("", shape, [&rows, &again].map(|rows| self.pixels(rows)).concat())
            }),
            None => {
                let pair =
                    |row: usize| [(vec!["data".into()], &rows, row), (vec!["from its code".into()], &again, row)];
                self.table(&["source"], (0..rows.len()).flat_map(pair))
            }
        };
        let guide = "Under each row is what the autoencoder makes of its code. It has no likelihood: the error says how much the \
                     code keeps, not how probable a row is.";
        Ok(Section::new("Reconstructions", guide, vec![Block::Figures(vec![figure]), block]))
    }

    pub(super) fn map(&self) -> Result<Option<Section>> {
        let chosen = self.examples(MOST_POINTS);
        let codes = self.model.fitted.hidden_means(
            &self.model.cells(&self.rows.select(chosen)),
            None,
            &self.inferring(),
            self.run(),
        )?;
        let axis = |k: usize| Vec::from_iter((0..codes.rows()).map(|row| f64::from(codes.row(row)[k])));
        let (places, name) = match codes.columns() {
            2 => (vec![axis(0), axis(1)], "Code"),
            _ => (Axes::of(&codes, self.isa, self.key).project(&codes), "Component"),
        };
        let [across, up, ..] = &places[..] else { return Ok(None) };

        let labels = self.data.0.labels();
        let mut groups = BTreeMap::<Option<&String>, Vec<[f64; 3]>>::new();
        for (point, &row) in chosen.iter().enumerate() {
            groups.entry(labels.as_ref().and_then(|labels| labels[row].first())).or_default().push([
                across[point],
                up[point],
                0.0,
            ]);
        }
        let mut rest = groups.remove(&None).unwrap_or_default();
        let mut groups =
            Vec::from_iter(groups.into_iter().filter_map(|(label, points)| Some((label?.as_str(), points))));
        groups.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
        rest.extend(groups.drain(groups.len().min(INKS.len())..).flat_map(|(_, points)| points));
        let rest = if groups.is_empty() { ("", rest, Ink::Blue) } else { ("others", rest, Ink::Grey) };
        let inked = groups.into_iter().zip(INKS).map(|((name, points), ink)| (name, points, ink));
        let series =
            [rest].into_iter().chain(inked).map(|(name, points, ink)| Series { name, ink, mark: Mark::Cloud, points });

        let [x_label, title] = &[1, 2].map(|number| format!("{name} {number}"));
        let chart = Chart { title, x_label, series: series.collect(), ..Chart::default() };
        let plane = if codes.columns() == 2 { "its code" } else { "its code's two leading principal components" };
        let guide =
            format!("Each dot is a row, placed by {plane}. Any labels only colour the dots; the model never saw them.");
        Ok(Some(Section::new("Map", guide, vec![Block::Drawings(vec![chart.draw()])])))
    }
}
