//! The distribution of each column, in the data and in samples.

use super::Study;
use crate::Kind;
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;
use harmonium_report::{Block, Chart, Drawing, Ink, Mark, Section, Series, paired_bars};
use std::collections::HashMap;

const MOST_COLUMNS: usize = 48;
const MOST_BARS: usize = 10;
const BINS: f64 = 24.0;

/// A modelled column.
pub(super) struct Column {
    pub name: String,
    /// Its place among the user's columns.
    pub place: usize,
    pub part: usize,
    /// Its place in the part.
    pub index: usize,
}

/// A column's observed values, each with its row's weight.
type Values = Vec<(f64, f64)>;

/// The weighted share of each bin. `spread` gives a value's bins and its share in each.
fn shares<const N: usize>(values: &Values, bins: usize, spread: impl Fn(f64) -> [(usize, f64); N]) -> Vec<f64> {
    let mut shares = vec![0.0; bins];
    let total = values.iter().map(|(_, weight)| weight).sum::<f64>().max(1e-300);
    for &(value, weight) in values {
        spread(value).into_iter().for_each(|(bin, share)| shares[bin.min(bins - 1)] += share * weight / total);
    }
    shares
}

/// Bars for the commonest labels, in their own order.
fn bars(name: &str, labels: Vec<String>, [data, samples]: [Vec<f64>; 2]) -> Drawing {
    let mut order: Vec<usize> = (0..labels.len()).filter(|&at| data[at] + samples[at] > 0.0).collect();
    order.sort_by(|&a, &b| (data[b] + samples[b]).total_cmp(&(data[a] + samples[a])));
    let rest = order.split_off(order.len().min(MOST_BARS));
    order.sort_unstable();
    let mut lines: Vec<_> = order.into_iter().map(|at| (labels[at].clone(), [data[at], samples[at]])).collect();
    if !rest.is_empty() {
        lines.push((format!("{} more", rest.len()), [data, samples].map(|all| rest.iter().map(|&at| all[at]).sum())));
    }
    paired_bars(name, &lines)
}

fn range<'a>(values: impl IntoIterator<Item = &'a (f64, f64)>) -> (f64, f64) {
    values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), (value, _)| (low.min(*value), high.max(*value)))
}

fn histogram(name: &str, sides: [&Values; 2]) -> Drawing {
    // Data in whole or half steps needs bins that each hold equally many of them, or it would look like a comb.
    let (least, most) = range(sides[0]);
    let fits = |step: f64| sides[0].iter().all(|(x, _)| (x - step * (x / step).round()).abs() <= 1e-5 * (most - least));
    let step = [1.0, 0.5].into_iter().find(|&step| !sides[0].is_empty() && fits(step));
    let (low, high) = range(sides.into_iter().flatten());
    let (start, width) = match step {
        Some(step) => (step * ((low / step).round() - 0.5), step * ((high - low) / step / BINS).ceil().max(1.0)),
        None => (low, ((high - low) / (BINS - 0.01)).max(f64::MIN_POSITIVE)),
    };
    let bins = ((high - start) / width) as usize + 1;
    let [data, samples] = sides.map(|values| shares(values, bins, |value| [(((value - start) / width) as usize, 1.0)]));
    if high == low || step == Some(width) && bins <= MOST_BARS {
        let labels = (0..bins).map(|bin| (start + width * (bin as f64 + 0.5)).to_string());
        return bars(name, labels.collect(), [data, samples]);
    }
    let outline = |shares: Vec<f64>, ink: Ink| {
        let height = |bin: usize| shares.get(bin).copied().unwrap_or(0.0);
        let corners = (0..=bins)
            .flat_map(|edge| [edge.wrapping_sub(1), edge].map(|bin| [start + width * edge as f64, height(bin), 0.0]));
        Series { name: "", ink, mark: Mark::Area, points: corners.collect() }
    };
    let series = vec![outline(data, Ink::Blue), outline(samples, Ink::Orange)];
    Chart { title: name, small: true, series, ..Chart::default() }.draw()
}

impl Study<'_> {
    /// The modelled columns, in the user's order.
    pub(super) fn columns(&self) -> Vec<Column> {
        let places: HashMap<String, usize> = self.schema.header().into_iter().zip(0..).collect();
        let mut columns = Vec::new();
        for part in 0..self.rows.parts.len() {
            let names = self.schema.column_names(part).into_iter().enumerate();
            columns.extend(names.map(|(index, name)| Column { place: places[&name], name, part, index }));
        }
        columns.sort_by_key(|column| column.place);
        columns
    }

    /// Each column's values: in the user's units if they are real, and otherwise the cells themselves.
    fn values(&self, rows: &Rows, columns: &[Column]) -> Vec<Values> {
        let mut all = vec![Values::new(); columns.len()];
        for row in 0..rows.len() {
            let real = rows.parts.iter().any(|part| part.units.is_real()).then(|| match self.schema.is_coded() {
                true => self.schema.frame(&rows.select(&[row])).cells,
                false => self.schema.row_values(rows, row),
            });
            let cells: Vec<Vec<f32>> = rows.parts.iter().map(|part| part.row(row)).collect();
            for (column, values) in columns.iter().zip(&mut all) {
                let real = real.as_ref().filter(|_| rows.parts[column.part].units.is_real());
                let value = real.map_or(cells[column.part][column.index].into(), |real| real[column.place]);
                values.extend(value.is_finite().then_some((value, rows.weight(row).into())));
            }
        }
        all
    }

    /// Bars for equal stretches of a column of dates.
    fn periods(&self, column: &Column, sides: [&Values; 2]) -> Drawing {
        let (low, high) = range(sides.into_iter().flatten());
        let width = ((high - low) / MOST_BARS as f64).floor() + 1.0;
        let spell = self.schema.speller();
        let labels = (0..MOST_BARS).map(|bar| format!("{}…", spell(column.place, low + width * bar as f64))).collect();
        bars(
            &column.name,
            labels,
            sides.map(|side| shares(side, MOST_BARS, |value| [(((value - low) / width) as usize, 1.0)])),
        )
    }

    pub(super) fn distributions(&self) -> Option<Section> {
        let mut columns = self.columns();
        let mut which = "first";
        let all = columns.len();
        let data = self.rows.select(self.examples(5 * self.samples.len()));
        if self.schema.kind() == Kind::Ratings {
            let missing = data.parts[0].missing_by_column();
            columns.sort_by_key(|column| missing[column.index]);
            columns.truncate(12);
            which = "most rated";
        }
        columns.truncate(MOST_COLUMNS);
        let [data, samples] = [&data, &self.samples].map(|rows| self.values(rows, &columns));
        let draw = |(at, column): (usize, &Column)| {
            let sides = [&data[at], &samples[at]];
            let labels = self.schema.colour_names(column.part, column.index);
            let bins = labels.len();
            match self.rows.parts[column.part].units {
                Units::Binary | Units::Spin => {
                    bars(&column.name, labels, sides.map(|side| shares(side, 2, |on| [(0, 1.0 - on), (1, on)])))
                }
                Units::Categorical(_) => {
                    bars(&column.name, labels, sides.map(|side| shares(side, bins, |colour| [(colour as usize, 1.0)])))
                }
                _ if self.schema.holds_dates(column.place) => self.periods(column, sides),
                _ => histogram(&column.name, sides),
            }
        };
        let mut guide = format!(
            "The data (blue, with any percentages) and {} samples (orange) should be spread alike.",
            self.samples.len()
        );
        if columns.len() < all {
            guide += &format!(" These are the {which} {} of {all} columns.", columns.len());
        }
        Some(Section::new("Columns", guide, vec![Block::Drawings(columns.iter().enumerate().map(draw).collect())]))
    }
}
