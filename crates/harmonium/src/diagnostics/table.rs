//! Checks of a table's samples in the user's own values, which no coding can flatter.

use super::{Check, Diagnostics};
use crate::{Kind, Model};
use harmonium_core::Key;
use harmonium_core::analysis::diagnose::draw_rows;
use harmonium_core::rows::Rows;
use harmonium_tables::{Frame, PairFit, detection, nearest_distances, worst_pairs};
use serde::Serialize;

/// The fewest and the most rows in each set, the most columns, and the most training cells that are searched for each row.
const FEWEST: usize = 30;
const MOST: usize = 2000;
const MOST_COLUMNS: usize = 300;
const SEARCHED_CELLS: usize = 2_000_000;

/// The highest area under the curve that passes, beside two standard errors.
const DETECTABLE: f64 = 0.7;

/// The share of the samples by which a pair of columns may be off, beside twice what chance explains.
const PAIR_TOLERANCE: f64 = 0.04;
const PAIRS: usize = 4;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Detection {
    pub auc: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Pairs {
    pub worst: Vec<Pair>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Pair {
    pub columns: [String; 2],
    pub distance: f64,
    pub chance: f64,
    #[serde(skip)]
    pub places: [usize; 2],
}

/// How near the samples come to the training rows, beside the held-out rows.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Nearest {
    pub median: f64,
    pub median_in_data: f64,
    /// The share of the samples that are nearer than all but 5% of the held-out rows.
    pub too_near: f64,
}

impl Model {
    pub(super) fn check_table(&self, [samples, data]: [&Rows; 2], training: Option<&Rows>, key: Key) -> Diagnostics {
        let schema = &self.schema;
        let size = samples.len().min(data.len()).min(MOST);
        if schema.kind() != Kind::Table && !schema.is_coded() || size < FEWEST || schema.columns() > MOST_COLUMNS {
            return Diagnostics::default();
        }
        let mut real = schema.frame(&draw_rows(data, size, key.named("table")));
        let made = schema.frame(samples).select(&Vec::from_iter(0..real.len()));
        let kinds = schema.kinds();
        // No sample can have a category that training did not see.
        for (cell, kind) in real.cells.iter_mut().zip(kinds.iter().cycle()) {
            if matches!(*kind, harmonium_tables::Kind::Categories(count) if *cell >= count as f64) {
                *cell = f64::NAN;
            }
        }
        let names = schema.header();
        let pair = |PairFit { columns, distance, chance }| Pair {
            columns: columns.map(|column| names[column].clone()),
            distance,
            chance,
            places: columns,
        };
        let nearest = |rows: &Rows| {
            let trained = schema.frame(&draw_rows(rows, SEARCHED_CELLS / real.width, key.named("trained")));
            nearest(nearest_distances([&with_missing_of(&made, &real), &real], &trained, &kinds))
        };
        Diagnostics {
            detection: Some(detected(&real, &made)),
            pairs: pairs(worst_pairs(&real, &made, &kinds, PAIRS).into_iter().map(pair).collect()),
            nearest_rows: training.map(nearest),
            ..Diagnostics::default()
        }
    }
}

/// Samples that lack the cells which as many real rows lack.
fn with_missing_of(made: &Frame, real: &Frame) -> Frame {
    let cells = made.cells.iter().zip(&real.cells).map(|(&own, theirs)| if theirs.is_nan() { f64::NAN } else { own });
    Frame { width: made.width, cells: cells.collect() }
}

/// Trees would know a real row by the values that go with its missing cells. So, if that loses little, the rows are compared only in
/// the columns that nearly all of them have.
fn detected(real: &Frame, made: &Frame) -> Check<Detection> {
    let mut columns = Vec::from_iter(0..real.width);
    columns.sort_by_cached_key(|&column| real.column(column).filter(|value| value.is_nan()).count());
    let whole = |columns: &[usize]| {
        Vec::from_iter((0..real.len()).filter(|&row| columns.iter().all(|&column| !real.row(row)[column].is_nan())))
    };
    let kept = (1..=real.width).rev().find(|&count| 10 * whole(&columns[..count]).len() >= 9 * real.len());
    let (auc, size) = match kept.filter(|&count| 4 * count >= 3 * real.width) {
        Some(count) => {
            let rows = whole(&columns[..count]);
            let part = |frame: &Frame| {
                Frame::from_rows(
                    count,
                    rows.iter().map(|&row| Vec::from_iter(columns[..count].iter().map(|&own| frame.row(row)[own]))),
                )
            };
            (detection(&part(real), &part(made)), rows.len())
        }
        None => (detection(real, &with_missing_of(made, real)), real.len()),
    };
    let ok = auc <= DETECTABLE + 2.0 / (6.0 * size as f64).sqrt();
    let verdict = match ok {
        true => "so they mostly pass for data.",
        false => {
            "so they do not pass for data. See the worst pairs, and try more --hidden units or --epochs, or more rows."
        }
    };
    let explanation = format!(
        "Boosted trees tell the samples from the data with an AUC of {auc:.2}, where 0.5 is chance and 1 is always, {verdict}"
    );
    Check { figures: Detection { auc }, ok, explanation }
}

fn pairs(worst: Vec<Pair>) -> Option<Check<Pairs>> {
    let Pair { columns: [a, b], distance, chance, .. } = worst.first()?;
    let ok = *distance <= PAIR_TOLERANCE + 2.0 * chance;
    let explanation = format!(
        "The worst pair of columns is `{a}` and `{b}`: {:.1}% of the samples would have to move to match the data, where chance \
         explains {:.1}%{}",
        100.0 * distance,
        100.0 * chance,
        if ok { "." } else { ", so the model has that relation wrong." }
    );
    Some(Check { figures: Pairs { worst }, ok, explanation })
}

fn nearest(mut distances: [Vec<f64>; 2]) -> Check<Nearest> {
    distances.iter_mut().for_each(|own| own.sort_by(f64::total_cmp));
    let [made, real] = &distances;
    let size = real.len();
    let too_near = made.partition_point(|&own| own < real[size / 20]) as f64 / size as f64;
    let ok = too_near <= 0.1 + 1.0 / (size as f64).sqrt();
    let figures = Nearest { median: made[size / 2], median_in_data: real[size / 2], too_near };
    let explanation = format!(
        "A sample's nearest training row is {:.3} away (the median), and a held-out row's {:.3}. {:.1}% of the samples are as near as \
         the nearest 5% of the held-out rows, so {}",
        figures.median,
        figures.median_in_data,
        100.0 * too_near,
        if ok {
            "they keep their distance."
        } else {
            "they give training rows away: try fewer --hidden units, or --valid."
        }
    );
    Check { figures, ok, explanation }
}
