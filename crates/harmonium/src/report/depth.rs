//! What each layer of a deep model adds, how much of it is in use, and what its units respond to.

use super::Study;
use super::likelihood::Repeat;
use crate::{Evaluation, InferOptions, Kind, Model, Result, Verdict};
use harmonium_core::analysis::inspect::Responses;
use harmonium_report::{Block, Section, Table, Tiles};

/// The rows that show the units' responses.
const ROWS: usize = 2000;
/// A unit is in use if its mean has this standard deviation over the rows.
const IN_USE: f32 = 0.05;
/// The units that are shown of each upper layer, as pictures or as lines.
const PICTURES: usize = 32;
const LINES: usize = 8;
/// The most annealing steps for a model that has lost some layers.
const STEPS: usize = 2000;

impl Study<'_> {
    pub(super) fn depth(&self) -> Result<Option<Section>> {
        let fitted = &self.model.fitted;
        let depth = fitted.hidden_sizes().len();
        let Some(layered) = fitted.layered().filter(|_| depth > 1 && self.rows.len() > 1) else { return Ok(None) };
        let chosen = self.rows.select(self.examples(ROWS));
        let cells = self.model.cells(&chosen);
        let of_tier = |tier: usize| {
            let hidden = fitted.hidden_means(&cells, Some(tier), &InferOptions::default(), self.run())?;
            Ok(Responses::new(fitted.base(), &cells, &hidden, self.isa))
        };
        let tiers = (1..=depth).map(of_tier).collect::<Result<Vec<_>>>()?;
        let means = Vec::from_iter(tiers.iter().map(|tier| tier.means.clone()));

        let mut options = self.options.clone();
        options.methods.clear();
        options.tolerance = None;
        options.samples = None;
        options.steps = Some(options.steps.map_or(STEPS, |steps| steps.min(STEPS)));
        let mut lines = Vec::new();
        for (tier, Responses { deviations, .. }) in (1..).zip(&tiers) {
            let cut = self.evaluation.filter(|_| tier < depth).and_then(|_| layered.cut_above(tier, &means));
            let evaluate =
                |fitted| Model { fitted, ..self.model.clone() }.evaluate(self.data, &options, &Repeat(self.observer));
            let own = cut.map(evaluate).transpose()?;
            let used = deviations.iter().filter(|&&deviation| deviation > IN_USE).count();
            lines.push(vec![
                tier.to_string(),
                deviations.len().to_string(),
                format!("{:.0}%", 100.0 * used as f64 / deviations.len() as f64),
                if tier < depth { own.as_ref() } else { self.evaluation }.map(figure).unwrap_or_default(),
            ]);
        }
        let mut blocks =
            vec![Block::Table(Table::new(&["layer", "units", "in use", "log-likelihood up to it"], lines))];
        let mut guide = format!(
            "A unit is in use if its mean varies between rows by more than {IN_USE}. A layer's likelihood is that of this \
             model with the layers above it replaced by their average effect. A shallower model that was trained by itself \
             would do better than that, and the command compare shows by how much."
        );
        if self.shows_rows && self.schema.kind() != Kind::Several {
            guide += " Below are the upper units that vary most, each with how the rows differ where it is on.";
            blocks.extend((1..).zip(&tiers).skip(1).flat_map(|(tier, responses)| self.responses(tier, responses)));
        }
        Ok(Some(Section::new("Layers", guide, blocks)))
    }

    fn responses(&self, tier: usize, Responses { deviations, changes, .. }: &Responses) -> Vec<Block> {
        let named = self.model.filters_of(changes);
        let mut units = Vec::from_iter(0..deviations.len());
        units.sort_by(|&a, &b| deviations[b].total_cmp(&deviations[a]));
        let title = format!("Layer {tier}");
        if let Some(shape) = self.model.filter_shape() {
            let pixels = units.iter().take(PICTURES).map(|&unit| named.picture(unit, self.isa)).collect();
            return vec![Block::Tiles(Tiles::new(&title, shape, pixels))];
        }
        let are_words = self.schema.kind() == Kind::Documents;
        let line = |&unit: &usize| {
            let weights = named.describe(unit, if are_words { 10 } else { 5 });
            vec![weights.unit.clone(), weights.line(are_words)]
        };
        vec![Block::Text(title), Block::Table(Table::new(&["unit", "goes with"], units.iter().take(LINES).map(line)))]
    }
}

fn figure(evaluation: &Evaluation) -> String {
    let doubt = if evaluation.verdict == Verdict::Disagree { " (the two sides disagree)" } else { "" };
    format!("{}{doubt}", evaluation.best().1)
}
