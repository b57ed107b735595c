//! A row as the sum of its strongest features.

use super::Study;
use crate::{Kind, Result};
use harmonium_core::Matrix;
use harmonium_core::analysis::inspect::visible_means;
use harmonium_core::base::column_means;
use harmonium_report::{Block, Section, Table, Tiles};

/// How many features are shown, how many rows give their averages, and among how many the example is chosen.
const SHOWN: usize = 6;
const AVERAGED: usize = 100;
const CANDIDATES: usize = 10;

impl Study<'_> {
    /// A feature is strong in a row by how far its mean is from its average over rows, times the reach of its weights.
    pub(super) fn row_as_features(&self) -> Result<Option<Section>> {
        let Some(machine) = self.model.fitted.shallow().filter(|machine| machine.hidden().is_some()) else {
            return Ok(None);
        };
        let chosen = self.examples(AVERAGED);
        let named = self.model.filters();
        let means = self.model.fitted.hidden_means(
            &self.model.cells(&self.rows.select(chosen)),
            None,
            &self.inferring(),
            self.run(),
        )?;
        let mixture = machine.hidden_layers()[0].units.per_column() > 1;
        let units = means.columns();
        // A mixture's components are not compared with their averages, and a single row would be its own average.
        let average = if mixture || chosen.len() == 1 { vec![0.0; units] } else { column_means(&means) };
        let reaches =
            if mixture { vec![1.0; units] } else { named.filters.reaches(&self.model.fitted.base().layers, self.isa) };
        let strength =
            |row: usize, unit: usize| f64::from((means.row(row)[unit] - average[unit]).abs()) * reaches[unit];
        // The example is the row, among a few, whose features are strongest in total.
        let total = |row: usize| (0..units).map(|unit| strength(row, unit)).sum::<f64>();
        let best = (0..chosen.len().min(CANDIDATES)).max_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0);
        let row = chosen[best];
        let own = means.row(best);
        let amount = |unit: usize| own[unit] - average[unit];
        let mut order: Vec<usize> = (0..units).collect();
        order.sort_by(|&a, &b| strength(best, b).total_cmp(&strength(best, a)));
        let visible = order.iter().take(SHOWN).take_while(|&&unit| amount(unit).abs() >= 0.005).count();
        let strongest = &order[..visible.max(1)];

        let Some(shape) = self.model.filter_shape() else {
            let words = self.schema.kind() == Kind::Documents;
            let lines = strongest.iter().map(|&unit| {
                let weights = named.describe(unit, if words { 10 } else { 5 });
                vec![format!("{:+.2}", amount(unit)), weights.unit.clone(), weights.line(words)]
            });
            let row = self.table(&["row"], [(vec![self.names[row].clone()], self.rows, row)].into_iter());
            let features = Block::Table(Table::new(&["amount", "unit", "favours"], lines));
            return Ok(Some(section(mixture, vec![row, features])));
        };
        let mut pixels = vec![self.schema.to_pixels(self.rows, row)];
        pixels.extend(strongest.iter().take(SHOWN - 1).map(|&unit| named.picture(unit, self.isa)));
        let captions =
            ["the row".into()].into_iter().chain(strongest.iter().map(|&unit| format!("{:+.2}", amount(unit))));
        let strip = |label, pixels, captions| {
            Block::Tiles(Tiles { captions, columns: Some(SHOWN), ..Tiles::new(label, shape, pixels) })
        };
        let mut blocks = vec![strip("Its strongest features, and their amounts", pixels, captions.collect())];
        if !mixture {
            let mut counts =
                [0.0, 0.02, 0.08, 0.2, 0.5, 1.0].map(|share| (share * order.len() as f64).ceil() as usize).to_vec();
            counts.dedup();
            let mut hidden = Matrix::from_fn(counts.len(), order.len(), |_, unit| average[unit]);
            for (step, &count) in counts.iter().enumerate() {
                order[..count].iter().for_each(|&unit| hidden.row_mut(step)[unit] = own[unit]);
            }
            let sums = self.pixels(&visible_means(machine, &hidden, self.isa));
            let captions = counts.iter().map(|&count| if count == 0 { "mean".into() } else { format!("with {count}") });
            blocks.push(strip("Adding features, the strongest first", sums, captions.collect()));
        }
        Ok(Some(section(mixture, blocks)))
    }
}

fn section(mixture: bool, blocks: Vec<Block>) -> Section {
    let guide = match mixture {
        true => "A mixture explains a row by one component; each amount is the probability that it is that one.",
        false => {
            "A row is the average row plus its features, each in the amount by which it is more or less on than usual."
        }
    };
    Section::new("A row and its features", guide, blocks)
}
