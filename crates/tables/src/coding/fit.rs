//! Fitting a coding to the training rows.

use super::layout::lay_out;
use super::missingness::Missingness;
use super::{Coding, Variable, block_value};
use crate::frame::{Frame, Kind};
use crate::numeric::{moments, normal_score, sorted};
use crate::relations::{Evidence, Lookup, Relation, Rule, find_relations, one_hot_blocks};
use crate::states::{Binning, Grid, Pools, States};
use harmonium_core::Key;
use harmonium_core::base::parallel;
use harmonium_core::units::Units;
use itertools::izip;

/// The most rows that are fitted to. More would hardly move a bin.
const MOST_ROWS: usize = 200_000;

/// Relations are sought in tables of at most so many columns, and of at least so many rows.
const MOST_RELATED: usize = 300;
const FEWEST_RELATED: usize = 30;

/// A category's profile has so many features, each a random combination of the other columns.
const FEATURES: usize = 32;

/// What a family of models wants of a coding.
#[derive(Clone, Copy)]
pub struct Design {
    pub has_relations: bool,
    /// Whether all columns must be in one layer.
    pub is_one_layer: bool,
}

/// A number has at most so many bins. Each has a bias to learn, and costs time in every sweep.
fn most_bins(rows: usize, columns: usize) -> usize {
    match rows {
        ..100 => 8,
        100..1000 => 16,
        _ if columns > 100 => 16,
        20_000.. => 32,
        _ => 24,
    }
}

impl Coding {
    /// The coding of some rows, or `None` if no column has more than one value.
    pub fn fit(frame: &Frame, kinds: &[Kind], weights: Option<&[f32]>, design: Design) -> Option<Coding> {
        let weight = |row: usize| weights.map_or(1.0, |all| f64::from(all[row]));
        let mut chosen = Key::new(0).named("coding").permutation(frame.len());
        chosen.retain(|&row| weight(row) > 0.0);
        chosen.truncate(MOST_ROWS);
        chosen.sort_unstable();
        let scale = chosen.len() as f64 / chosen.iter().map(|&row| weight(row)).sum::<f64>();
        let weights = Vec::from_iter(chosen.iter().map(|&row| scale * weight(row)));
        let written = frame.select(&chosen);

        let has_relations = design.has_relations && frame.width <= MOST_RELATED && written.len() >= FEWEST_RELATED;
        let blocks = if has_relations { one_hot_blocks(&written, kinds) } else { Vec::new() };
        let kinds =
            Vec::from_iter(kinds.iter().copied().chain(blocks.iter().map(|block| Kind::Categories(block.len() + 1))));
        let grids = parallel::map(kinds.iter().enumerate(), |(column, &kind)| match kind {
            Kind::Categories(_) => Grid::default(),
            _ => Grid::fit(&sorted(written.column(column)), kind),
        });
        let inward = |row: &[f64]| {
            let own = izip!(row, &grids).map(|(&value, grid)| grid.inward(value));
            Vec::from_iter(own.chain(blocks.iter().map(|block| block_value(&row[block.clone()]))))
        };
        let frame = &Frame::from_rows(kinds.len(), written.rows().map(inward));

        let most_bins = most_bins(frame.len(), frame.width);
        let own = parallel::map(0..frame.width, |column| {
            let values = frame.column(column).zip(weights.iter().copied()).filter(|pair| !pair.0.is_nan());
            let Kind::Categories(count) = kinds[column] else {
                let spread = moments(values.clone()).1;
                let spread = if spread > 0.0 { spread } else { grids[column].step.max(1e-3) };
                let is_ordinal = kinds[column] == Kind::Ordinal;
                return States::Bins(
                    Binning { grid: grids[column], most_bins, is_ordinal, is_residual: false, spread }.fit(values),
                );
            };
            // A category may be named by the schema, and occur only in rows that were left out.
            let mut rows = vec![1e-9; count];
            values
                .filter(|pair| pair.0 < count as f64)
                .for_each(|(category, weight)| rows[category.round() as usize] += weight);
            States::Pools(Pools::fit(rows, || profiles(frame, &kinds, column, count)))
        });

        let mut relations = vec![None; frame.width];
        for (index, block) in (written.width..).zip(&blocks) {
            for (place, column) in (1..).zip(block.clone()) {
                let entry = |value: usize| ([value as f64, 0.0], f64::from(value == place), frame.len() as f64);
                let entries = (0..=block.len()).map(entry).collect();
                relations[column] =
                    Some(Relation::Lookup(Lookup { keys: vec![index], entries, doubt: 1.0, width: 1.0 }));
            }
        }
        let mut rules = Vec::new();
        if has_relations {
            let (sample, columns) = Evidence::sample_of(frame);
            let evidence = Evidence {
                frame,
                weights: &weights,
                kinds: &kinds,
                grids: &grids,
                own: &own,
                most_bins,
                sample,
                columns,
            };
            find_relations(&evidence, &mut relations);
            let is_member = |column: usize| blocks.iter().any(|block| block.contains(&column));
            let looks_up = |a: usize, b: usize| matches!(&relations[a], Some(Relation::Lookup(own)) if own.keys == [b]);
            rules = Rule::find(&evidence, |a, b| is_member(a) || is_member(b) || looks_up(a, b) || looks_up(b, a));
        }

        let variable = |(grid, own, relation)| Variable { grid, own, relation, site: None };
        let mut variables = Vec::from_iter(izip!(grids, own, relations).map(variable));
        let layers = lay_out(&mut variables, design.is_one_layer);
        let missingness = Missingness::fit(&written);
        let order = ancestral_order(&variables);
        (!layers.is_empty()).then_some(Coding {
            variables,
            blocks,
            order,
            rules,
            layers,
            rows: frame.len() as f64,
            missingness,
        })
    }

    /// The coding of a model whose units are the columns themselves. Each column is given by its site, and a number by its mean and
    /// standard deviation too. Questions can then be put to that model as to any other.
    pub fn plain(layers: Vec<(Units, usize)>, kinds: &[Kind], columns: &[([usize; 2], (f64, f64))]) -> Coding {
        let variable = |(kind, &(site, (mean, sd))): (&Kind, &([usize; 2], (f64, f64)))| {
            let own = match kind {
                Kind::Categories(count) => States::Pools(Pools::separate(vec![1e9; *count])),
                _ => States::Normal { mean, sd },
            };
            Variable { grid: Grid::default(), own, relation: None, site: Some(site) }
        };
        let variables = Vec::from_iter(izip!(kinds, columns).map(variable));
        let order = ancestral_order(&variables);
        Coding {
            variables,
            blocks: Vec::new(),
            order,
            rules: Vec::new(),
            layers,
            rows: 1.0,
            missingness: Missingness::default(),
        }
    }
}

/// The variables with each after its parents. Any that follow from themselves are left out.
pub(super) fn ancestral_order(variables: &[Variable]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_placed = vec![false; variables.len()];
    loop {
        let is_ready =
            |&index: &usize| !is_placed[index] && variables[index].parents().iter().all(|&parent| is_placed[parent]);
        let ready = Vec::from_iter((0..variables.len()).filter(is_ready));
        if ready.is_empty() {
            return order;
        }
        ready.iter().for_each(|&index| is_placed[index] = true);
        order.extend(ready);
    }
}

/// For each category of a column, the sum over its rows of some features: random combinations of the other columns' normal scores,
/// and random signs for their categories.
fn profiles(frame: &Frame, kinds: &[Kind], column: usize, count: usize) -> Vec<Vec<f64>> {
    let mut sums = vec![vec![0.0; FEATURES]; count];
    for other in (0..frame.width).filter(|&other| other != column) {
        let key = Key::new(other as u64).named("profile");
        let ascending = sorted(frame.column(other));
        for row in frame.rows().filter(|row| row[column] < count as f64 && !row[other].is_nan()) {
            let (key, size) = match kinds[other] {
                Kind::Categories(_) => (key.with(row[other] as u64), 1.0),
                _ => {
                    let ranks = ascending.partition_point(|&own| own < row[other])
                        + ascending.partition_point(|&own| own <= row[other]);
                    (key, normal_score(0.5 * ranks as f64 / ascending.len() as f64))
                }
            };
            let signs = key.below(usize::MAX);
            for (feature, sum) in sums[row[column] as usize].iter_mut().enumerate() {
                *sum += if signs >> feature & 1 == 1 { size } else { -size };
            }
        }
    }
    sums
}
