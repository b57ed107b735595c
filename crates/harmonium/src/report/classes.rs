//! A classifier's errors.

use super::Study;
use crate::{Prediction, Result};
use harmonium_report::{Block, Figure, Section, Table, Tiles};

/// With more classes, a matrix could not be read, so only the commonest confusions are listed.
const MOST_CLASSES: usize = 30;

impl Study<'_> {
    pub(super) fn classes(&self) -> Result<Option<Section>> {
        if self.model.classes.is_empty() {
            return Ok(None);
        }
        let found = self.model.predict(self.data, self.observer)?;
        let Prediction { classes, confusion, predicted, .. } = &found;
        if let Some((mean, early)) = found.mean_average_precision.zip(found.precision_at_50) {
            let figures = [("Mean average precision", mean), ("Precision at 50", early)];
            let line = |(name, own): (&String, &Option<[f64; 2]>)| {
                own.map(|own| vec![name.clone(), format!("{:.3}", own[0]), format!("{:.2}", own[1])])
            };
            let table = Table::new(
                &["class", "average precision", "at 50"],
                classes.iter().zip(&found.precisions).filter_map(line),
            );
            let figures = figures.map(|(label, value)| Figure::new(label, format!("{value:.3}"))).to_vec();
            let guide =
                "For each class, the rows are ranked by its probability; the precision is the share that have it.";
            return Ok(Some(Section::new("Classes", guide, vec![Block::Figures(figures), Block::Table(table)])));
        }
        let Some(rate) = found.error_rate else {
            let count = |class: usize| {
                vec![classes[class].clone(), predicted.iter().filter(|&&own| own == class).count().to_string()]
            };
            let table = Table::new(&["class", "rows"], (0..classes.len()).map(count));
            let guide = "How many rows get each class. With --labels, this part shows the errors.";
            return Ok(Some(Section::new("Classes", guide, vec![Block::Table(table)])));
        };
        let percent = |label: &str, rate: f64| Figure::new(label, format!("{:.2}%", 100.0 * rate));
        let frames = found.frame_error_rate.map(|rate| percent("The same for single frames", rate));
        let name = |class: usize| classes.get(class).map_or("(other)".into(), String::clone);
        let (guide, table) = if classes.len() <= MOST_CLASSES {
            let count = |count: &usize| if *count == 0 { "·".into() } else { count.to_string() };
            let line = |(truth, counts): (usize, &Vec<usize>)| {
                [name(truth)].into_iter().chain(counts.iter().map(count)).collect()
            };
            let header = Vec::from_iter(["truth"].into_iter().chain(classes.iter().map(String::as_str)));
            let guide =
                "The confusion matrix: a line is the rows of one true class, and a column those that were given one.";
            (guide, Table::new(&header, confusion.iter().enumerate().map(line)))
        } else {
            let mut pairs = Vec::from_iter(
                (0..confusion.len()).flat_map(|truth| (0..classes.len()).map(move |guess| (truth, guess))),
            );
            pairs.retain(|&(truth, guess)| truth != guess && confusion[truth][guess] > 0);
            pairs.sort_by_key(|&(truth, guess)| std::cmp::Reverse(confusion[truth][guess]));
            let line =
                |&(truth, guess): &(usize, usize)| vec![name(truth), name(guess), confusion[truth][guess].to_string()];
            ("The commonest confusions.", Table::new(&["truth", "predicted", "rows"], pairs.iter().take(20).map(line)))
        };
        let mut blocks = vec![
            Block::Figures([percent("Error rate", rate)].into_iter().chain(frames).collect()),
            Block::Table(table),
        ];

        if let Some(shape) = self.schema.picture_shape().filter(|_| self.shows_rows && found.frame_error_rate.is_none())
        {
            let truths = self.data.0.class_numbers(classes).unwrap_or_default();
            let wrong = self
                .shuffled
                .iter()
                .filter_map(|&row| Some((row, truths[row].filter(|&truth| truth != predicted[row])?)));
            let shown = |(row, truth): (usize, usize)| {
                (self.schema.to_pixels(self.rows, row), format!("{} → {}", name(truth), name(predicted[row])))
            };
            let (pixels, captions): (Vec<_>, _) = wrong.take(24).map(shown).unzip();
            let label = "Some errors, as truth → prediction";
            blocks.extend(
                (!pixels.is_empty()).then(|| Block::Tiles(Tiles { captions, ..Tiles::new(label, shape, pixels) })),
            );
        }
        Ok(Some(Section::new("Classes", guide, blocks)))
    }
}
