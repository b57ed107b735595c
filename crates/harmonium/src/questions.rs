//! One column given the others: predictions, and why a row is odd.

use crate::{Data, Error, ErrorKind, InferOptions, Model, Observer, Result};
use harmonium_data::Grid;
use harmonium_tables::{Belief, Frame, Kind};
use serde::Serialize;
use std::fmt;
use std::path::Path;

/// Columns of answers, with a line for each row of the data.
#[derive(Clone, Debug)]
pub struct Answers<'a> {
    data: &'a Data,
    columns: Vec<Answer>,
}

/// One column of [`Answers`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// Its heading.
    pub name: String,
    /// Each row's number. It is NaN for a word, and where there is none.
    pub values: Vec<f64>,
    /// Each row's cell as text, if they are categories or dates.
    pub words: Option<Vec<String>>,
}

impl Answer {
    fn numbers(name: String, values: impl Iterator<Item = f64>) -> Answer {
        Answer { name, values: values.collect(), words: None }
    }

    fn of_grid(name: String, grid: &Grid, column: usize) -> Answer {
        Answer {
            name,
            values: grid.values.iter().skip(column).step_by(grid.columns).copied().collect(),
            words: grid.words[column].clone(),
        }
    }

    fn text(&self, row: usize) -> String {
        let number = || Some(self.values[row]).filter(|value| !value.is_nan()).map(|value| value.to_string());
        self.words.as_ref().map_or_else(|| number().unwrap_or_default(), |words| words[row].clone())
    }
}

impl Answers<'_> {
    /// The columns, in the order in which they are written.
    pub fn columns(&self) -> &[Answer] {
        &self.columns
    }

    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// Writes a table, which repeats each row's name or unmodelled columns.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let lines = (0..self.data.rows()).map(|row| self.columns.iter().map(|column| column.text(row)).collect());
        Ok(self.data.0.write_cells_per_row(path.as_ref(), &self.names(), &Vec::from_iter(lines))?)
    }

    #[doc(hidden)]
    pub fn grid(&self) -> Grid {
        Grid {
            kind: crate::Kind::Table,
            header: self.names(),
            columns: self.columns.len(),
            values: (0..self.data.rows())
                .flat_map(|row| self.columns.iter().map(move |column| column.values[row]))
                .collect(),
            words: self.columns.iter().map(|column| column.words.clone()).collect(),
            filled: Vec::new(),
            places: Vec::new(),
        }
    }
}

/// What a model expects of one column, given the others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TargetPrediction<'a> {
    /// The column's name.
    pub target: String,
    /// The number of rows.
    pub rows: usize,
    /// For categories, the share of the rows with a value of their own that were given another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_rate: Option<f64>,
    /// For numbers, the root mean square error over those rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The share of those rows whose value lies from the lowest quantile to the highest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The column `predicted`, and one such as `q0.05` for each quantile.
    #[serde(skip)]
    pub answers: Answers<'a>,
    /// For categories, a column for each.
    #[serde(skip)]
    pub probabilities: Option<Answers<'a>>,
}

/// A figure to the digits that single precision has.
fn short(value: f64) -> f64 {
    (value as f32).to_string().parse().unwrap_or(value)
}

impl Model {
    /// Whether a column holds categories, and not numbers or dates.
    #[doc(hidden)]
    pub fn has_categories(&self, target: &str) -> Result<bool> {
        Ok(matches!(self.schema.kinds()[self.schema.column_named(target, "target")?], Kind::Categories(_)))
    }

    /// Predicts any column from the others, with no fine-tuning: the likeliest category, or a number's mean and its `quantiles`.
    ///
    /// The rows' own values in that column only score the prediction. A file without the column must be read with
    /// [`Purpose::Complete`](crate::Purpose::Complete).
    pub fn predict_target<'a>(
        &self,
        data: &'a Data,
        target: &str,
        quantiles: &[f64],
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<TargetPrediction<'a>> {
        let schema = &self.schema;
        let column = schema.column_named(target, "target")?;
        let has_categories = self.has_categories(target)?;
        if !quantiles.iter().all(|&share| share > 0.0 && share < 1.0) || !quantiles.is_sorted_by(|a, b| a < b) {
            return Err(Error::new(
                ErrorKind::Options,
                "--quantiles takes ascending shares between 0 and 1, such as 0.05,0.95",
            ));
        } else if has_categories && !quantiles.is_empty() {
            return Err(Error::new(
                ErrorKind::Options,
                format!("`{target}` holds categories, which have no quantiles; use --probabilities"),
            ));
        }
        let rows = self.rows_of(data)?;
        let answer = |_, belief: Belief| {
            let points = [belief.guess().0].into_iter().chain(quantiles.iter().map(|&share| belief.quantile(share)));
            (Vec::from_iter(points), belief.probabilities())
        };
        let found = self.ask(options, observer, |engine, coded| {
            Ok(engine.predict(&coded.frame(schema, rows), coded.place(column), answer)?)
        })?;

        let known = schema.frame(rows);
        let of_point = |(point, name): (usize, String)| {
            let mut frame = known.clone();
            found.iter().enumerate().for_each(|(row, own)| frame.row_mut(row)[column] = own.0[point]);
            Result::Ok(Answer::of_grid(name, &schema.grid(&schema.rows_of_frame(&frame))?, column))
        };
        let names = ["predicted".into()].into_iter().chain(quantiles.iter().map(|share| format!("q{share}")));
        let spell = schema.speller();
        let of_category =
            |own: usize| Answer::numbers(spell(column, own as f64), found.iter().map(|row| short(row.1[own])));
        let scored = Vec::from_iter(known.column(column).zip(&found).filter(|pair| !pair.0.is_nan()));
        let mean = |applies: bool, term: &dyn Fn(f64, &[f64]) -> f64| {
            (applies && !scored.is_empty())
                .then(|| scored.iter().map(|(truth, own)| term(*truth, &own.0)).sum::<f64>() / scored.len() as f64)
        };
        Ok(TargetPrediction {
            target: schema.header().swap_remove(column),
            rows: rows.len(),
            error_rate: mean(has_categories, &|truth, own| f64::from(truth != own[0])),
            rmse: mean(!has_categories, &|truth, own| (truth - own[0]).powi(2)).map(f64::sqrt),
            coverage: mean(quantiles.len() > 1, &|truth, own| {
                f64::from((own[1]..=own[own.len() - 1]).contains(&truth))
            }),
            answers: Answers { data, columns: names.enumerate().map(of_point).collect::<Result<_>>()? },
            probabilities: has_categories
                .then(|| Answers { data, columns: (0..found[0].1.len()).map(of_category).collect() }),
        })
    }

    /// For each cell, its surprise given the rest of its row and the value that was expected, as frames of the modelled columns.
    pub(crate) fn surprises(
        &self,
        rows: &harmonium_core::rows::Rows,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<[Frame; 2]> {
        self.ask(options, observer, |engine, coded| {
            Ok(engine.explain(&coded.frame(&self.schema, rows))?.map(|frame| coded.own_columns(&frame)))
        })
    }

    /// Why rows are odd. The column `most_surprising` names each row's oddest cell. Each modelled column then has its values,
    /// `NAME_expected` from the rest of the row, and `NAME_surprise`: the nats by which the value is less likely than a typical one.
    pub fn explain<'a>(&self, data: &'a Data, options: &InferOptions, observer: &dyn Observer) -> Result<Answers<'a>> {
        let schema = &self.schema;
        let rows = self.rows_of(data)?;
        let [surprises, expected] = self.surprises(rows, options, observer)?;
        let names = schema.header();
        let words =
            surprises.rows().map(|row| oddest(row).map(|column| names[column].clone()).unwrap_or_default()).collect();
        let mut columns =
            vec![Answer { name: "most_surprising".into(), values: vec![f64::NAN; rows.len()], words: Some(words) }];
        let seen = schema.grid(rows)?;
        let expected = schema.grid(&schema.rows_of_frame(&expected))?;
        for (column, name) in names.iter().enumerate() {
            columns.extend([
                Answer::of_grid(name.clone(), &seen, column),
                Answer::of_grid(format!("{name}_expected"), &expected, column),
                Answer::numbers(
                    format!("{name}_surprise"),
                    surprises.column(column).map(|nats| (100.0 * nats).round() / 100.0),
                ),
            ]);
        }
        Ok(Answers { data, columns })
    }
}

/// The column with the largest of a row's surprises.
pub(crate) fn oddest(surprises: &[f64]) -> Option<usize> {
    (0..surprises.len())
        .filter(|&column| !surprises[column].is_nan())
        .max_by(|&a, &b| surprises[a].total_cmp(&surprises[b]))
}

impl fmt::Display for TargetPrediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:<11} {}", "target", self.target)?;
        self.error_rate.iter().try_for_each(|rate| writeln!(f, "{:<11} {:.2}%", "error rate", 100.0 * rate))?;
        self.rmse.iter().try_for_each(|error| {
            writeln!(f, "{:<11} {}", "RMS error", short(format!("{error:.3e}").parse().unwrap_or(*error)))
        })?;
        self.coverage.iter().try_for_each(|share| {
            writeln!(f, "{:<11} {:.1}% of the values lie between the quantiles", "coverage", 100.0 * share)
        })?;
        write!(f, "{:<11} {}", "rows", self.rows)
    }
}
