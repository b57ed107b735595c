//! What an input holds and how it is read, for `info`.

use std::fmt;

use crate::schema::{Scale, Sort};
use harmonium_core::rows::{Modality, Part};
use harmonium_core::units::Units;
use serde::Serialize;

use crate::formats::Source;
use crate::schema::{Form, Role, Slot};
use crate::words::{counted, listed, shape_text, tally};
use crate::{Dataset, Kind, Schema, number};

/// The size of a data set and the reading of its columns.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The sort of data.
    pub kind: Kind,
    /// The number of rows.
    pub rows: usize,
    /// The number of modelled columns.
    pub columns: usize,
    /// The number of missing cells in the modelled columns.
    pub missing: usize,
    /// The sum of the row weights, if the rows have weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effective_rows: Option<f64>,
    /// One entry for each column of a table, modelled or not, and one for all the columns of other data.
    pub reading: Vec<ColumnSummary>,
}

/// How a column is read.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// The column's name.
    pub name: String,
    /// `binary`, `spin`, `numeric`, `ordinal`, `count`, `date`, `counts`, `categorical`, `weights`, `group` or `unmodelled`.
    pub read_as: &'static str,
    /// The column's labels or range, or why it is not modelled.
    pub detail: String,
    /// The number of the column's missing cells.
    pub missing: usize,
    /// The words in it that were taken as missing values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_words: Vec<String>,
}

fn units_name(units: Units) -> &'static str {
    match units {
        Units::Binary => "binary",
        Units::Spin => "spin",
        Units::Counts => "counts",
        Units::Categorical(_) => "categorical",
        Units::Gaussian | Units::Relu | Units::Drelu => "numeric",
    }
}

fn read_as(slot: &Slot) -> &'static str {
    match slot.scale() {
        Some(Scale { calendar: Some(_), .. }) => "date",
        Some(Scale { sort: Sort::Count, .. }) => "count",
        Some(Scale { sort: Sort::Ordinal, .. }) => "ordinal",
        _ => units_name(slot.layer.units),
    }
}

fn detail(slot: &Slot) -> String {
    if let Some(Scale { calendar: Some(calendar), range: Some(range), .. }) = slot.scale() {
        return range.map(|end| calendar.text(end)).join(" to ");
    }
    match slot.layer.scales.get(slot.column).and_then(|scale| Some((scale.whole, scale.range?))) {
        Some((whole, [lowest, highest])) => {
            format!(
                "{}{} to {}",
                if whole { "whole numbers, " } else { "" },
                number::text(lowest),
                number::text(highest)
            )
        }
        None if slot.labels.is_empty() => slot.expected(),
        None => listed(slot.labels),
    }
}

impl Dataset {
    /// Describes the data.
    pub fn summary(&self) -> Summary {
        Summary {
            kind: self.schema.kind(),
            rows: self.rows.len(),
            columns: self.schema.columns(),
            missing: self.rows.missing_cells(),
            effective_rows: self.rows.weights.as_ref().map(|weights| weights.iter().map(|&w| f64::from(w)).sum()),
            reading: self.reading(),
        }
    }

    fn reading(&self) -> Vec<ColumnSummary> {
        let columns = self.schema.columns();
        let units = self.schema.layers[0].units;
        let detail = match &self.schema.form {
            Form::Table(table) => {
                let mut modelled = self.schema.slots().into_iter().zip(self.missing_by_column());
                let mut missing_words = self.missing_words().into_iter();
                let entries = table.columns.iter().filter_map(|column| {
                    let (read_as, detail, missing) = match &column.role {
                        Role::Modelled { .. } => {
                            modelled.next().map(|(slot, missing)| (read_as(&slot), detail(&slot), missing))?
                        }
                        Role::Copied { reason } => ("unmodelled", reason.clone(), 0),
                        Role::Weight => ("weights", String::new(), 0),
                        Role::Group => ("group", String::new(), 0),
                    };
                    let is_modelled = matches!(column.role, Role::Modelled { .. });
                    let missing_words = is_modelled.then(|| missing_words.next()).flatten().unwrap_or_default();
                    Some(ColumnSummary { name: column.name.clone(), read_as, detail, missing, missing_words })
                });
                return entries.collect();
            }
            Form::Several(_) => {
                let of_input = |(at, (input, schema)): (usize, (Modality, Schema))| {
                    let origin = self.origins.get(at).and_then(Option::as_ref);
                    let source = origin.map_or(&self.source, |origin| &origin.source).clone();
                    let own =
                        Dataset { rows: self.rows.only(input.parts), schema, source, ..self.select(&[]) }.reading();
                    let name = move |column: &str| {
                        if column == "all" { input.name.clone() } else { format!("{}.{column}", input.name) }
                    };
                    own.into_iter().map(move |column| ColumnSummary { name: name(&column.name), ..column })
                };
                return self.schema.inputs().into_iter().enumerate().flat_map(of_input).collect();
            }
            Form::Array(_) if self.schema.is_described() => format!("{columns} colours and gradients"),
            Form::Array(array) => {
                format!("{} {}", shape_text(&array.shape), if array.grey { "levels" } else { "values" })
            }
            Form::Ratings(_) => counted(columns, "item"),
            Form::Documents(_) => counted(columns, "word"),
            Form::Sequences(sequences) => {
                format!("{} of {}", counted(columns, "site"), String::from_utf8_lossy(sequences.alphabet.letters()))
            }
        };
        let missing = self.rows.missing_cells();
        vec![ColumnSummary {
            name: "all".into(),
            read_as: units_name(units),
            detail,
            missing,
            missing_words: Vec::new(),
        }]
    }

    /// For each modelled column of a table, the words in it that were taken as missing values.
    fn missing_words(&self) -> Vec<Vec<String>> {
        match &*self.source {
            Source::Table(table) if table.modelled.len() == self.schema.columns() => {
                table.modelled.iter().map(|&column| table.columns[column].missing_words.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn missing_by_column(&self) -> Vec<usize> {
        let missing = Vec::from_iter(self.rows.parts.iter().map(Part::missing_by_column));
        self.schema.slots().iter().map(|slot| missing[slot.part][slot.column]).collect()
    }
}

impl fmt::Display for Summary {
    /// Writes a line for each column, or one for a long run of columns that are read alike.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows = counted(self.rows, "row");
        let columns = counted(self.columns, "modelled column");
        write!(f, "{:?}: {rows}, {columns}, {}", self.kind, counted(self.missing, "missing cell"))?;
        if let Some(total) = self.effective_rows {
            write!(f, "; the row weights sum to {total:.2}")?;
        }
        let mut lines = Vec::new();
        for run in self.reading.chunk_by(|a, b| a.read_as == b.read_as) {
            match run {
                [first, .., last] if run.len() > 40 => lines.push(ColumnSummary {
                    name: format!("{} … {}", first.name, last.name),
                    read_as: first.read_as,
                    detail: counted(run.len(), "column"),
                    missing: run.iter().map(|column| column.missing).sum(),
                    missing_words: tally(run.iter().flat_map(|column| column.missing_words.clone()))
                        .into_keys()
                        .collect(),
                }),
                _ => lines.extend_from_slice(run),
            }
        }
        let width = lines.iter().map(|line| line.name.chars().count()).max().unwrap_or(0).min(40);
        for ColumnSummary { name, read_as, detail, missing, missing_words } in lines {
            let remark = match (missing, &missing_words[..]) {
                (0, _) => String::new(),
                (_, []) => format!(" ({missing} missing)"),
                (_, words) => format!(" ({missing} missing: {})", listed(words)),
            };
            write!(f, "\n  {}", format!("{name:width$}  {read_as:11}  {detail}{remark}").trim_end())?;
        }
        Ok(())
    }
}
