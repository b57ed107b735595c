//! How well samples pass for rows of a table.

use crate::frame::{Frame, Kind};
use crate::numeric::{quantile, sorted};
use crate::trees::{Binned, Growth};
use harmonium_core::base::parallel;
use itertools::{Itertools, izip};

const FOLDS: usize = 3;
const TREES: usize = 100;
const LEARNING_RATE: f64 = 0.1;
const GROWTH: Growth = Growth { depth: 6, fewest_rows: 20, ridge: 1.0, least_gain: 0.0 };

/// A column's values are put in so many classes to compare its relations.
const CLASSES: usize = 6;

/// The area under the ROC curve of boosted trees (Friedman, 2001) that tell samples from as many real rows, by cross-validation.
pub fn detection(real: &Frame, samples: &Frame) -> f64 {
    let both = Frame::from_rows(real.width, real.rows().zip(samples.rows()).flat_map(<[_; 2]>::from));
    let binned = Binned::new(&both, 255);
    let columns = Vec::from_iter(0..both.width);
    let of_fold = |fold: usize| {
        let (held, seen): (Vec<usize>, Vec<usize>) = (0..both.len()).partition(|row| row / 2 % FOLDS == fold);
        let mut odds = vec![0.0; both.len()];
        for _ in 0..TREES {
            let target = |(row, odds): (usize, &f64)| {
                let chance = 1.0 / (1.0 + (-odds).exp());
                [(row % 2) as f64 - chance, chance * (1.0 - chance)]
            };
            let tree =
                binned.grow(&columns, seen.clone(), &Vec::from_iter(odds.iter().enumerate().map(target)), GROWTH);
            izip!(&mut odds, both.rows()).for_each(|(odds, row)| *odds += LEARNING_RATE * tree.predict(row));
        }
        Vec::from_iter(held.into_iter().map(|row| (row % 2, odds[row])))
    };
    let all = parallel::map(0..FOLDS, of_fold).concat();
    let [of_real, of_samples] = [0, 1].map(|kind| sorted(all.iter().filter(|pair| pair.0 == kind).map(|pair| pair.1)));
    let beaten =
        |&own: &f64| of_real.partition_point(|&other| other < own) + of_real.partition_point(|&other| other <= own);
    0.5 * of_samples.iter().map(beaten).sum::<usize>() as f64 / (of_real.len() * of_samples.len()) as f64
}

/// How two columns go together in the samples, against the data.
#[derive(Clone, Debug)]
pub struct PairFit {
    pub columns: [usize; 2],
    /// The share of the samples that would have to move to another pair of classes, and the part of that which chance explains.
    pub distance: f64,
    pub chance: f64,
}

/// The pairs of columns whose joint distribution in the samples is furthest from the data's, beyond chance.
pub fn worst_pairs(real: &Frame, samples: &Frame, kinds: &[Kind], count: usize) -> Vec<PairFit> {
    let of_column = |column: usize| {
        let ascending = sorted(real.column(column));
        let cuts = Vec::from_iter((1..CLASSES).map(|k| quantile(&ascending, k as f64 / CLASSES as f64)));
        let runs = ascending.iter().dedup_with_count().sorted_by_key(|run| std::cmp::Reverse(run.0));
        let common = Vec::from_iter(runs.take(CLASSES - 1).map(|run| *run.1));
        let class = |value: f64| match kinds[column] {
            _ if value.is_nan() => None,
            Kind::Categories(_) => Some(common.iter().position(|&own| own == value).unwrap_or(CLASSES - 1)),
            _ => Some(cuts.partition_point(|&cut| cut < value)),
        };
        [real, samples].map(|frame| Vec::from_iter(frame.column(column).map(class)))
    };
    let classes = Vec::from_iter((0..real.width).map(of_column));
    let of_pair = |(a, b): (usize, usize)| {
        let [(ours, m), (theirs, n)] = [0, 1].map(|set| {
            let mut counts = [0.0; CLASSES * CLASSES];
            izip!(&classes[a][set], &classes[b][set])
                .filter_map(|(a, b)| a.zip(*b))
                .for_each(|(a, b)| counts[a * CLASSES + b] += 1.0);
            let total = counts.iter().sum::<f64>().max(1.0);
            (counts.map(|count| count / total), total)
        });
        // The mean absolute value of a Gaussian is 0.8 of its standard deviation.
        let chance = izip!(ours, theirs).map(|(p, q)| 0.4 * ((p * m + q * n) / (m * n)).sqrt()).sum();
        PairFit { columns: [a, b], distance: izip!(ours, theirs).map(|(p, q)| 0.5 * (p - q).abs()).sum(), chance }
    };
    let all = (0..real.width).tuple_combinations().map(of_pair);
    all.k_largest_by(count, |a, b| (a.distance - a.chance).total_cmp(&(b.distance - b.chance))).collect()
}

/// For each row of each set, its distance to the nearest training row: the mean over the columns of the difference in rank, or of
/// whether the categories differ (Gower, 1971). It is 0 for a copy.
pub fn nearest_distances<const N: usize>(sets: [&Frame; N], training: &Frame, kinds: &[Kind]) -> [Vec<f64>; N] {
    let ascending = Vec::from_iter((0..training.width).map(|column| sorted(training.column(column))));
    let place = |(&value, (kind, all)): (&f64, (&Kind, &Vec<f64>))| match kind {
        _ if value.is_nan() => -2.0,
        Kind::Categories(_) => value as f32,
        _ => {
            (all.partition_point(|&own| own < value) + all.partition_point(|&own| own <= value)) as f32
                / (2 * all.len().max(1)) as f32
        }
    };
    let placed = |frame: &Frame| Vec::from_iter(frame.cells.iter().zip(izip!(kinds, &ascending).cycle()).map(place));
    let trained = placed(training);
    let nearest = |row: &[f32]| {
        let distance = |other: &[f32]| izip!(row, other).map(|(a, b)| (a - b).abs().min(1.0)).sum::<f32>();
        f64::from(trained.chunks(row.len()).map(distance).fold(f32::MAX, f32::min)) / row.len() as f64
    };
    sets.map(|frame| parallel::map(placed(frame).chunks(frame.width), nearest))
}
