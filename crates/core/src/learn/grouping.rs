//! Finding the data's groups: seeds by greedy k-means++ (Arthur and Vassilvitskii, 2007), then EM, and then merging.
//!
//! A group that is split in two does little harm, but two that are taken for one do. So it starts with many.

use super::grouping_rows::{LayerTotals, RowBlock};
use crate::base::{dot, parallel, pick};
use crate::dense::Observed;
use crate::machine::{BaseRates, Groups, MOST_GROUPS};
use crate::rows::Rows;
use crate::units::{ColumnSums, Layer, Units};
use harmonium_kernels::{Isa, Key, Matrix};
use itertools::{Itertools, izip};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The rows that shape the groups, and those that give their shares.
const FOR_SHAPES: usize = 4096;
const FOR_SHARES: usize = 32_768;
/// The most cells that are held at once.
pub(crate) const MOST_CELLS: usize = 1 << 23;
/// A group needs so many rows.
const FEWEST_ROWS: f64 = 5.0;
/// Each group is drawn towards the whole data as if it held so many more rows.
const PRIOR_ROWS: f64 = 1.0;
/// The rows that are tried for each seed.
const CANDIDATES: usize = 8;
const EM_STEPS: usize = 8;
const BLOCK: usize = 256;

impl BaseRates {
    /// These base rates, with the groups of the rows that they came from.
    pub fn with_groups(self, rows: &Rows, isa: Isa, key: Key) -> BaseRates {
        let order = key.named("rows").permutation(rows.len());
        let count = FOR_SHAPES.min(MOST_CELLS / self.size()).max(1);
        let chosen = &order[..count.min(order.len())];
        let grey = |row: usize| key.named("grey").with(row as u64);
        let block = |chosen: &[usize]| RowBlock::new(rows, chosen, &self.layers, grey, isa);
        let sample = Sample::new(rows, chosen, parallel::map(chosen.chunks(BLOCK), block), &self, isa);
        let points = parallel::map(chosen.chunks(BLOCK), |chosen| {
            points(&Observed::of(rows, chosen, Some(&grey), isa), &self, isa)
        });
        let mut groups = sample.groups(&sample.sums(&sample.seeds(points, key.named("seeds"))));
        for round in 0..3 {
            for step in 1..=EM_STEPS {
                let sums = sample.sums(&parallel::map(&sample.blocks, |block| block.responsibilities(&groups, isa)));
                groups = sample.groups(&if step == EM_STEPS && round < 2 { sample.merged(sums) } else { sums });
            }
        }
        let mut totals = vec![1e-3; groups.count()];
        let blocks = Vec::from_iter(
            order.chunks(count).take(FOR_SHARES.div_ceil(FOR_SHAPES)).flat_map(|some| some.chunks(BLOCK)),
        );
        for (chosen, chances) in
            izip!(&blocks, parallel::map(&blocks, |chosen| block(chosen).responsibilities(&groups, isa)))
        {
            for (place, &row) in chosen.iter().enumerate() {
                izip!(&mut totals, chances.row(place))
                    .for_each(|(total, chance)| *total += f64::from(sample.scale * rows.weight(row) * chance));
            }
        }
        let whole: f64 = totals.iter().sum();
        groups.shares = totals.iter().map(|total| (total / whole) as f32).collect();
        let groups = if groups.count() == 1 { Groups::one(self.layers.clone()) } else { groups };
        BaseRates { groups: Some(Arc::new(groups)), ..self }
    }
}

/// The rows as points, between which the seeds are spread.
fn points(observed: &Observed, base: &BaseRates, isa: Isa) -> Matrix {
    let mut points = observed.filled(base, isa);
    // Documents are compared by the roots of their words' frequencies.
    for (row, length) in observed.lengths.iter().enumerate().filter(|_| base.has_counts()) {
        points[0].row_mut(row).iter_mut().for_each(|count| *count = (*count / length.max(1.0)).sqrt());
    }
    Matrix::abreast(&points)
}

/// Gives the groups' Gaussian layers one variance for each column, and keeps their means.
///
/// A machine has the same noise in all its modes. Its samples could never belong to a group that is tighter than that, however
/// like that group's rows they are, and the group would seem to have lost its share.
fn pool_variances(mut layers: Vec<&mut Layer>, shares: &[f32]) {
    for unit in 0..layers[0].size() {
        let variances = izip!(&layers, shares).map(|(layer, share)| share / layer.parameters.row(1)[unit]);
        let pooled = shares.iter().sum::<f32>() / variances.sum::<f32>();
        for layer in &mut layers {
            let own = std::mem::replace(&mut layer.parameters.row_mut(1)[unit], pooled);
            layer.bias_mut()[unit] *= pooled / own;
        }
    }
}

/// A group's weighted sums over its rows, with any missing cell at the group's mean.
#[derive(Clone)]
struct Sums {
    rows: f64,
    /// For each layer, those of each statistic that has a row of parameters, one row after another.
    statistics: Vec<Vec<f64>>,
}

impl Sums {
    fn plus(&self, factor: f64, other: &Sums) -> Sums {
        let add = |(own, theirs): (&Vec<f64>, &Vec<f64>)| izip!(own, theirs).map(|(a, b)| a + factor * b).collect();
        let statistics = izip!(&self.statistics, &other.statistics).map(add).collect();
        Sums { rows: self.rows + factor * other.rows, statistics }
    }
}

/// The rows that shape the groups.
struct Sample<'a> {
    base: &'a BaseRates,
    blocks: Vec<RowBlock>,
    /// Their weights, times `scale`, which makes them add up to the number of rows that they are worth.
    weights: Vec<f32>,
    scale: f32,
    /// The sums of one average row.
    average: Sums,
    isa: Isa,
}

impl<'a> Sample<'a> {
    fn new(rows: &Rows, chosen: &[usize], blocks: Vec<RowBlock>, base: &'a BaseRates, isa: Isa) -> Sample<'a> {
        let weights = Vec::from_iter(chosen.iter().map(|&row| f64::from(rows.weight(row)).max(1e-30)));
        let scale = weights.iter().sum::<f64>() / dot(&weights, &weights);
        let neutral = |layer: &Layer| {
            let mut means = Matrix::zeros(layer.parameters.rows(), layer.size());
            layer.units.unit().mean(layer.alone(isa, base.median_length()), means.row_mut(0));
            layer.units.unit().add_expected_shape_statistics(layer.alone(isa, 1.0), 1.0, &mut means);
            means.cells().map(f64::from).collect()
        };
        let average = Sums { rows: 1.0, statistics: base.layers.iter().map(neutral).collect() };
        let weights = weights.iter().map(|weight| (scale * weight) as f32).collect();
        Sample { base, blocks, weights, scale: scale as f32, average, isa }
    }

    /// Gives each row of each block to the nearest of some points that lie far apart.
    fn seeds(&self, points: Vec<Matrix>, key: Key) -> Vec<Matrix> {
        let point = |row: usize| points[row / BLOCK].row(row % BLOCK);
        let rows = self.weights.len();
        let squares = Vec::from_iter((0..rows).map(|row| self.isa.dot(point(row), point(row)) as f32));
        let count = (rows / (2 * FEWEST_ROWS as usize)).clamp(1, MOST_GROUPS);
        let mut nearest = vec![(1e30_f32, 0); rows];
        let mut candidates = Matrix::zeros(CANDIDATES, points[0].columns());
        for seed in 0..count {
            let odds = Vec::from_iter(
                izip!(&nearest, &self.weights)
                    .map(|(own, weight)| f64::from(own.0 + 1e-6).ln() + f64::from(*weight).ln()),
            );
            let tried = Vec::from_iter((0..CANDIDATES).map(|k| pick(&odds, key.with(seed as u64).with(k as u64))));
            tried.iter().enumerate().for_each(|(k, &row)| candidates.row_mut(k).copy_from_slice(point(row)));
            let products = parallel::map(&points, |points| {
                let mut products = Matrix::zeros(CANDIDATES, points.rows());
                self.isa.dots(&candidates, points, &mut products);
                products
            });
            let distance = |k: usize, row: usize| {
                (squares[row] + squares[tried[k]] - 2.0 * products[row / BLOCK].row(k)[row % BLOCK]).max(0.0)
            };
            let cost = |k: usize| (0..rows).map(|row| self.weights[row] * distance(k, row).min(nearest[row].0)).sum();
            let best = (0..CANDIDATES).map(cost).position_min_by(f32::total_cmp).unwrap_or(0);
            for (row, own) in nearest.iter_mut().enumerate().filter(|(row, own)| distance(best, *row) < own.0) {
                *own = (distance(best, row), seed);
            }
        }
        let of_block =
            |own: &[(f32, usize)]| Matrix::from_fn(own.len(), count, |row, seed| (own[row].1 == seed).into());
        nearest.chunks(BLOCK).map(of_block).collect()
    }

    /// The groups' sums, from the responsibilities of each block.
    fn sums(&self, responsibilities: &[Matrix]) -> Vec<Sums> {
        let blocks = izip!(&self.blocks, responsibilities, self.weights.chunks(BLOCK));
        let of_blocks = parallel::map(blocks, |(block, chances, weights)| {
            // Chances that are next to nothing would make subnormal numbers, which are slow.
            let share =
                |row: usize, group: usize| Some(chances.row(row)[group] * weights[row]).filter(|&share| share > 1e-6);
            let shares =
                Matrix::from_fn(chances.rows(), chances.columns(), |row, group| share(row, group).unwrap_or(0.0));
            let of_group = |group: usize| (0..shares.rows()).map(|row| f64::from(shares.row(row)[group])).sum();
            (
                Vec::<f64>::from_iter((0..shares.columns()).map(of_group)),
                block.totals(shares, &self.base.layers, self.isa),
            )
        });
        let (counts, totals) = of_blocks
            .into_iter()
            .reduce(|mut all, own| {
                izip!(&mut all.0, own.0).for_each(|(all, own)| *all += own);
                izip!(&mut all.1, own.1).for_each(|(all, own)| all.add(&own));
                all
            })
            .expect("there are rows");
        let of_group = |(group, rows): (usize, f64)| {
            let of_layer = |(totals, layer, average): (&LayerTotals, &Layer, &Vec<f64>)| {
                let sums = totals.statistics.iter().flat_map(|own| &own.row(group)[..layer.size()]);
                let missing = totals.missing.row(group)[..layer.columns].iter().cycle();
                let mean = |(&sum, &missing, average): (&f32, &f32, &f64)| {
                    (f64::from(sum) + 0.1 * average) / ((rows - f64::from(missing)).max(0.0) + 0.1)
                };
                izip!(sums, missing, average).map(|each| rows * mean(each)).collect()
            };
            Sums {
                rows,
                statistics: izip!(&totals, &self.base.layers, &self.average.statistics).map(of_layer).collect(),
            }
        };
        parallel::map(counts.into_iter().enumerate(), of_group)
    }

    /// The independent units that have a group's statistics, smoothed towards those of the whole data.
    fn layers(&self, sums: &Sums) -> Vec<Layer> {
        let smoothed = sums.plus(PRIOR_ROWS, &self.average);
        // Units smooth their own sums by a row or so, which these many rows make negligible.
        let scale = FOR_SHARES as f64 / smoothed.rows;
        let fit = |(statistics, base): (&Vec<f64>, &Layer)| {
            let (values, shapes) = statistics.split_at(base.size());
            let mut values = Vec::from_iter(values.iter().map(|sum| scale * sum));
            if matches!(base.units, Units::Categorical(_)) {
                values[..base.columns].fill(0.0);
            }
            let squares = shapes.iter().map(|sum| -2.0 * scale * sum).collect();
            let mut layer = Layer::neutral(base.units, base.columns);
            base.units
                .unit()
                .fit(&mut layer, &ColumnSums { observed: vec![FOR_SHARES as f64; base.columns], values, squares });
            layer
        };
        smoothed.statistics.iter().zip(&self.base.layers).map(fit).collect()
    }

    fn groups(&self, sums: &[Sums]) -> Groups {
        let shares = Vec::from_iter(sums.iter().map(|own| own.rows as f32 + 1e-3));
        let mut members = parallel::map(sums, |own| self.layers(own));
        for part in self.base.layers.iter().positions(|layer| layer.units == Units::Gaussian) {
            pool_variances(members.iter_mut().map(|layers| &mut layers[part]).collect(), &shares);
        }
        Groups::new(shares, members)
    }

    /// The log-likelihood of a group's rows and of their being in it, as if each row were left out of the fit in turn.
    ///
    /// That costs about 1 for each parameter (Stone, 1977), and far more for a value that only one of the rows has.
    fn merit(&self, sums: &Sums) -> f64 {
        let layers = self.layers(sums);
        let of_layer = |(layer, statistics, average): (&Layer, &Vec<f64>, &Vec<f64>)| {
            let log_z = layer.units.unit().cumulant(layer.alone(self.isa, 1.0), &mut vec![0.0; layer.bias().len()]);
            let term = |(value, &sum, average): (f32, &f64, &f64)| {
                let prior = PRIOR_ROWS * average + 1e-9;
                let left_out = || sum * ((sum + prior) / ((sum - 1.0).max(0.0) + prior)).ln();
                f64::from(value) * sum - if layer.units.is_real() { 1.0 } else { left_out() }
            };
            izip!(layer.parameters.cells(), statistics, average).map(term).sum::<f64>() - sums.rows * log_z
        };
        let of_rows: f64 = izip!(&layers, &sums.statistics, &self.average.statistics).map(of_layer).sum();
        of_rows + sums.rows * sums.rows.max(1e-9).ln()
    }

    /// Joins groups that have too few rows to others, and then any two that are better as one.
    fn merged(&self, mut all: Vec<Sums>) -> Vec<Sums> {
        let mut merits = Vec::from_iter(all.iter().map(|sums| self.merit(sums)));
        let mut gains = BTreeMap::<_, f64>::new();
        let mut alive = Vec::from_iter(0..all.len());
        loop {
            let smallest = alive.iter().copied().find(|&group| all[group].rows < FEWEST_ROWS);
            let pairs = alive
                .iter()
                .copied()
                .tuple_combinations()
                .filter(|&(a, b)| smallest.is_none_or(|own| own == a || own == b));
            let new = Vec::from_iter(pairs.clone().filter(|pair| !gains.contains_key(pair)));
            let with_gain =
                |(a, b): (usize, usize)| ((a, b), self.merit(&all[a].plus(1.0, &all[b])) - merits[a] - merits[b]);
            gains.extend(parallel::map(new, with_gain));
            let best = pairs.map(|(a, b)| (gains[&(a, b)], a, b)).max_by(|x, y| x.0.total_cmp(&y.0));
            let Some((gain, a, b)) = best.filter(|best| best.0 > 0.0 || smallest.is_some()) else {
                return alive.into_iter().map(|group| all[group].clone()).collect();
            };
            alive.retain(|&group| group != a && group != b);
            alive.push(all.len());
            all.push(all[a].plus(1.0, &all[b]));
            merits.push(gain + merits[a] + merits[b]);
        }
    }
}
