//! The classes of rows.

use crate::{Data, Error, ErrorKind, Model, Observer, Result};
use harmonium_core::Run;
use harmonium_core::base::{isa, log_sum_exp, ranking_precision};
use harmonium_data::Dataset;
use serde::Serialize;
use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// What a classifier made of some rows. Recordings are classified whole, by their frames' mean log probabilities.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The number of rows, or of recordings.
    pub rows: usize,
    /// The model's names for its classes.
    pub classes: Vec<String>,
    /// If the data has labels, the share of the labelled rows that were classified wrongly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_rate: Option<f64>,
    /// The error rate over the single frames of recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_error_rate: Option<f64>,
    /// If rows have several labels and these are given: over the classes, the mean average precision of the rows' ranking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_average_precision: Option<f64>,
    /// The mean over the classes of the share of a class's 50 likeliest rows that have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision_at_50: Option<f64>,
    /// For each true class, how many of its rows got each class. Labels that the model does not know add a last line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusion: Vec<Vec<usize>>,
    /// Each row's likeliest class, as its place in `classes`.
    #[serde(skip)]
    pub predicted: Vec<usize>,
    /// Rows × classes, in row-major order.
    #[serde(skip)]
    pub probabilities: Vec<f64>,
    #[serde(skip)]
    data: Cow<'a, Dataset>,
    #[serde(skip)]
    several: bool,
    /// For each class, its average precision and its precision at 50.
    #[serde(skip)]
    pub(crate) precisions: Vec<Option<[f64; 2]>>,
}

impl<'a> Prediction<'a> {
    fn of(data: Cow<'a, Dataset>, (classes, several): (&[String], bool), probabilities: Vec<f64>) -> Prediction<'a> {
        let likeliest = |row: &[f64]| (0..row.len()).rev().max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        let predicted: Vec<usize> = probabilities.chunks(classes.len()).map(likeliest).collect();
        let mut confusion = Vec::new();
        for (truth, &guess) in data.class_numbers(classes).filter(|_| !several).into_iter().flatten().zip(&predicted) {
            let Some(truth) = truth else { continue };
            confusion.resize(confusion.len().max(classes.len()).max(truth + 1), vec![0; classes.len()]);
            confusion[truth][guess] += 1;
        }
        let labelled: usize = confusion.iter().flatten().sum();
        let right: usize = confusion.iter().enumerate().filter_map(|(class, line)| line.get(class)).sum();
        let error_rate = (labelled > 0).then(|| (labelled - right) as f64 / labelled as f64);
        let sets = data.label_sets(classes).filter(|_| several).unwrap_or_default();
        let of_class = |class: usize| {
            let rows = probabilities.chunks(classes.len()).zip(&sets);
            ranking_precision(rows.filter_map(|(row, set)| Some((row[class], set.as_ref()?[class]))).collect(), 50)
        };
        let precisions = Vec::from_iter((0..classes.len()).map(of_class));
        let found = precisions.iter().flatten().count();
        let mean =
            |k: usize| (found > 0).then(|| precisions.iter().flatten().map(|each| each[k]).sum::<f64>() / found as f64);
        Prediction {
            mean_average_precision: mean(0),
            precision_at_50: mean(1),
            several,
            precisions,
            rows: predicted.len(),
            classes: classes.to_vec(),
            error_rate,
            frame_error_rate: None,
            confusion,
            predicted,
            probabilities,
            data,
        }
    }

    /// Writes each row's class. A table repeats the row's name or unmodelled columns; an array needs classes that are numbers.
    /// Where a row can have several, there is a column for each class, with a 1 if it is more likely than not.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        if self.several {
            let flags = Vec::from_iter(self.probabilities.iter().map(|chance| chance.round()));
            return Ok(self.data.write_per_row(path.as_ref(), &self.classes, &flags)?);
        }
        let names = Vec::from_iter(self.predicted.iter().map(|&class| vec![self.classes[class].clone()]));
        Ok(self.data.write_cells_per_row(path.as_ref(), &["predicted".into()], &names)?)
    }

    /// Writes the probabilities in the same way, with a column for each class.
    pub fn write_probabilities(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.data.write_per_row(path.as_ref(), &self.classes, &self.probabilities)?)
    }
}

impl Model {
    /// The names of the classes that the model can predict; none unless it was fine-tuned with labels or has a label unit.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// If `labels` names a table column that the model was trained on: the model without that column, for fine-tuning. A
    /// classifier must not read its own label.
    pub fn without_label_column(&self, labels: &str) -> Result<Option<Model>> {
        let Some((model, (schema, (part, column)))) = self.fitted.layered().zip(self.schema.without_labels(labels))
        else {
            return Ok(None);
        };
        let place =
            self.schema.places().iter().position(|own| own.0 == [part, column]).expect("the column is modelled");
        let coded = self.coded.as_ref().map(|coded| Arc::new(coded.without(&self.schema, place)));
        let fitted = if coded.is_some() { self.fitted.clone() } else { model.without_column(part, column, isa()?) };
        let finetuning = self.finetuning.clone().filter(|_| fitted.classifier().is_some());
        let classes =
            if fitted.label_units().is_some() || finetuning.is_some() { self.classes.clone() } else { Vec::new() };
        Ok(Some(Model { fitted, schema, coded, record: self.record.clone(), finetuning, classes }))
    }

    /// Classifies rows, and counts the errors if they have labels.
    pub fn predict<'a>(&self, data: &'a Data, observer: &dyn Observer) -> Result<Prediction<'a>> {
        let chances = self
            .fitted
            .class_probabilities(&*self.informed_cells(self.rows_of(data)?, observer)?, Run::new(observer)?)?;
        let several = self.fitted.classifier().is_some_and(|classifier| classifier.has_several_labels());
        if !several && data.0.has_several_labels() {
            let message =
                "these rows have several labels each, but the model was taught one a row; fine-tune it with such lists";
            return Err(Error::new(ErrorKind::Input, message));
        }
        let mut found =
            Prediction::of(Cow::Borrowed(&data.0), (&self.classes, several), chances.cells().map(f64::from).collect());
        if let Some(recordings) = data.0.recordings().filter(|_| !several) {
            let pooled = recordings.iter().flat_map(|frames| {
                let log_p = |class: usize| {
                    frames.iter().map(|&row| f64::from(chances.row(row)[class]).max(1e-30).ln()).sum::<f64>()
                        / frames.len() as f64
                };
                let logs = Vec::from_iter((0..chances.columns()).map(log_p));
                let total = log_sum_exp(&logs);
                logs.into_iter().map(move |log| (log - total).exp())
            });
            let firsts = data.0.select(&Vec::from_iter(recordings.iter().map(|frames| frames[0])));
            found = Prediction {
                frame_error_rate: found.error_rate,
                ..Prediction::of(Cow::Owned(firsts), (&self.classes, false), pooled.collect())
            };
        }
        if let Some(others) = found.confusion.get(self.classes.len()) {
            let count: usize = others.iter().sum();
            observer.note(&format!(
                "The label of {count} of the rows is none of the model's classes, so they count as errors."
            ));
        }
        Ok(found)
    }
}

impl fmt::Display for Prediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(rate) = self.error_rate {
            let labelled = self.confusion.iter().flatten().sum::<usize>() as f64;
            let error = (rate * (1.0 - rate) / labelled).sqrt();
            writeln!(f, "{:<11} {:.2}% ± {:.2} of {labelled} with a label", "error rate", 100.0 * rate, 100.0 * error)?;
        }
        if let Some((mean, early)) = self.mean_average_precision.zip(self.precision_at_50) {
            writeln!(f, "{:<11} {mean:.4}, and precision at 50 is {early:.4}", "MAP")?;
        }
        self.frame_error_rate.iter().try_for_each(|rate| writeln!(f, "{:<11} {:.2}% wrong", "frames", 100.0 * rate))?;
        write!(f, "{:<11} {}\n{:<11} {}", "classes", self.classes.len(), "rows", self.rows)
    }
}
