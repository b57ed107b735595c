//! The few columns that predict a number best, by forward selection that leaves outliers out.

use super::formula::{Prediction, Term};
use super::search::Evidence;
use crate::frame::Kind;
use crate::numeric::{dot, moments, quantile, sorted, wrapped};
use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

/// The most terms of an exact total, and of any other formula.
const MOST_PARTS: usize = 32;
const MOST_TERMS: usize = 4;

/// A term is tried if it takes away this share of the residuals' variance, and kept if the variance is so much larger without it.
const TRIED: f64 = 0.02;
const KEPT: f64 = 1.2;

/// A column is given up if more than this share of its variance is left.
const HOPELESS: f64 = 0.5;

/// A residual is an outlier beyond this multiple of the size that most stay within.
const OUTLIER: f64 = 4.0;
const MOST: f64 = 0.85;

const ROUNDS: usize = 3;

/// The sampled numbers on the scale of a sum or of a product. A column that does not suit it is empty.
pub struct Scale<'a> {
    evidence: &'a Evidence<'a>,
    is_product: bool,
    values: Vec<Vec<f64>>,
    floors: Vec<f64>,
    /// The same with outliers drawn in and missing values at the median, from which the first terms are chosen.
    tamed: Vec<Vec<f64>>,
}

/// The coefficients of some columns, and the sum of squared residuals.
struct Fit {
    columns: Vec<usize>,
    coefficients: Vec<f64>,
    squares: f64,
}

/// Least squares on some rows, within the groups of any key.
struct Problem {
    target: Vec<f64>,
    columns: Vec<Vec<f64>>,
}

impl Problem {
    fn fit(&self, columns: Vec<usize>) -> Fit {
        let own = |k: usize| &self.columns[columns[k]][..];
        let ridge = |i: usize, j: usize| if i == j { 1.0 + 1e-13 } else { 1.0 };
        let gram = DMatrix::from_fn(columns.len(), columns.len(), |i, j| dot(own(i), own(j)) * ridge(i, j));
        let right = DVector::from_fn(columns.len(), |k, _| dot(own(k), &self.target));
        let solved = gram.cholesky().map(|factors| factors.solve(&right).as_slice().to_vec());
        let coefficients = solved.unwrap_or(vec![0.0; columns.len()]);
        Fit { squares: self.squares(&columns, &coefficients), columns, coefficients }
    }

    fn squares(&self, columns: &[usize], coefficients: &[f64]) -> f64 {
        let mut left = self.target.clone();
        for (&column, coefficient) in columns.iter().zip(coefficients) {
            izip!(&mut left, &self.columns[column]).for_each(|(left, value)| *left -= coefficient * value);
        }
        dot(&left, &left)
    }

    /// Adds the column that explains most of what is left, for as long as that is more than chance would.
    fn select(&self) -> Vec<usize> {
        let mut left = self.target.clone();
        let mut rest = Vec::from_iter(self.columns.iter().cloned().enumerate().filter(|pair| !pair.1.is_empty()));
        let sizes = Vec::from_iter(self.columns.iter().map(|column| dot(column, column)));
        let rows = left.len() as f64;
        let least = TRIED.max((6.0 + 2.0 * (rest.len() as f64).ln()) / rows);
        let exact = 1e-20 * dot(&left, &left);
        let mut chosen = Vec::new();
        while chosen.len() < MOST_PARTS.min(left.len() / 8) && dot(&left, &left) > exact {
            rest.retain(|(column, values)| dot(values, values) > 1e-9 * sizes[*column]);
            let gains = rest.iter().map(|(_, values)| dot(values, &left).powi(2) / dot(values, values));
            let best = gains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((place, _)) = best.filter(|best| best.1 > least * dot(&left, &left)) else { break };
            let (column, values) = rest.remove(place);
            let size = dot(&values, &values);
            for other in rest.iter_mut().map(|pair| &mut pair.1).chain([&mut left]) {
                let along = dot(other, &values) / size;
                izip!(other, &values).for_each(|(own, theirs)| *own -= along * theirs);
            }
            chosen.push(column);
        }
        chosen
    }

    /// Drops the terms that matter little. `exact` is a sum of squares that rounding alone leaves.
    fn prune(&self, mut fit: Fit, exact: f64) -> Fit {
        loop {
            let without = |k: usize| self.fit([&fit.columns[..k], &fit.columns[k + 1..]].concat());
            let best = (0..fit.columns.len()).map(without).min_by(|a, b| a.squares.total_cmp(&b.squares));
            let is_long = fit.columns.len() > MOST_TERMS && fit.squares > exact;
            match best.filter(|best| is_long || best.squares < KEPT * fit.squares + exact) {
                Some(shorter) => fit = shorter,
                None => return fit,
            }
        }
    }

    /// The simplest coefficients that fit as well: whole ones, or else those with the fewest digits.
    fn simplify(&self, fit: &Fit, exact: f64) -> Vec<f64> {
        let rounded = |digits: usize| {
            let round = |value: &f64| match digits {
                0 => value.round(),
                _ => format!("{value:.*e}", digits - 1).parse().unwrap_or(*value),
            };
            Vec::from_iter(fit.coefficients.iter().map(round))
        };
        let bar = (1.0 + 10.0 / self.target.len() as f64) * fit.squares + 1e-3 * exact;
        let fits = |own: &Vec<f64>| !own.contains(&0.0) && self.squares(&fit.columns, own) <= bar;
        (0..8).map(rounded).find(fits).unwrap_or_else(|| fit.coefficients.clone())
    }
}

impl<'a> Scale<'a> {
    pub fn new(evidence: &'a Evidence<'a>, is_product: bool) -> Scale<'a> {
        let mut scale = Scale { evidence, is_product, values: Vec::new(), floors: Vec::new(), tamed: Vec::new() };
        for (column, values) in evidence.columns.iter().enumerate() {
            let ascending = sorted(values.iter().copied());
            // Dates and times of day have no true zero, so their ratios mean nothing.
            let is_time = evidence.grids[column].is_date || evidence.grids[column].period.is_some();
            let is_positive = quantile(&ascending, 0.01) > 0.0 && !is_time;
            let suits = evidence.is_number(column) && evidence.own[column].count() > 1 && (is_positive || !is_product);
            let floor = if is_product {
                ascending.iter().find(|&&value| value > 0.0).map_or(1.0, |least| 0.5 * least)
            } else {
                0.0
            };
            let scaled =
                |value: f64| if is_product { libm::log(if value < floor { floor } else { value }) } else { value };
            let [low, middle, high] = [0.002, 0.5, 0.998].map(|share| scaled(quantile(&ascending, share)));
            let values = Vec::from_iter(values.iter().filter(|_| suits).map(|&value| scaled(value)));
            scale.tamed.push(
                values.iter().map(|value| if value.is_nan() { middle } else { value.clamp(low, high) }).collect(),
            );
            scale.values.push(values);
            scale.floors.push(floor);
        }
        scale
    }

    /// Each row's group, or `None` if its key is missing.
    fn groups(&self, key: Option<usize>) -> (Vec<Option<usize>>, usize) {
        let Some(key) = key else { return (vec![Some(0); self.evidence.columns[0].len()], 1) };
        let groups =
            Vec::from_iter(self.evidence.columns[key].iter().map(|&own| (!own.is_nan()).then_some(own as usize)));
        let count = groups.iter().flatten().max().map_or(1, |last| last + 1);
        (groups, count)
    }

    /// The predictions of a column from those that are `allowed`: without a key, and with the one that helps most.
    pub fn predictions(&self, column: usize, allowed: &[bool]) -> Vec<Prediction> {
        if self.values[column].is_empty() {
            return Vec::new();
        }
        let (plain, residuals) = self.regress(column, allowed, None);
        let left = |&key: &usize| {
            let (groups, count) = self.groups(Some(key));
            let mut sums = vec![(0.0, 0.0); count];
            let pairs = || izip!(&groups, &residuals).filter_map(|(group, own)| Some(((*group)?, (*own)?)));
            pairs().for_each(|(group, own)| sums[group] = (sums[group].0 + own, sums[group].1 + 1.0));
            // Each row is predicted from the others of its group.
            let misses = pairs().map(|(group, own)| (own - (sums[group].0 - own) / (sums[group].1 - 0.5)).powi(2));
            (misses.sum::<f64>() / pairs().map(|pair| pair.1 * pair.1).sum::<f64>().max(1e-300), key)
        };
        let keys = Vec::from_iter((0..allowed.len()).filter(|&key| allowed[key] && !self.evidence.is_number(key)));
        let key = keys.iter().map(left).filter(|pair| pair.0 < KEPT.powi(-2)).min_by(|a, b| a.0.total_cmp(&b.0));
        plain.into_iter().chain(key.and_then(|(_, key)| self.regress(column, allowed, Some(key)).0)).collect()
    }

    /// The prediction, unless it is hopeless, and the residuals of the rows that are no outliers.
    fn regress(&self, column: usize, allowed: &[bool], key: Option<usize>) -> (Option<Prediction>, Vec<Option<f64>>) {
        let grid = &self.evidence.grids[column];
        let (groups, count) = self.groups(key);
        let mut target = self.tamed[column].clone();
        let mut rows = Vec::from_iter(
            (0..target.len()).filter(|&row| groups[row].is_some() && !self.values[column][row].is_nan()),
        );
        let variance = moments(rows.iter().map(|&row| (target[row], 1.0))).1.powi(2);
        let rounding = if self.is_product { 0.0 } else { grid.step * grid.step / 3.0 }.max(1e-12 * variance);
        let mut found = (None, Vec::new());
        for round in 0..=ROUNDS {
            let centred = |value: &dyn Fn(usize) -> f64| {
                let mut sums = vec![(0.0, 0.0); count];
                let pairs = rows.iter().map(|&row| (groups[row].unwrap_or(0), value(row)));
                pairs.clone().for_each(|(group, own)| sums[group] = (sums[group].0 + own, sums[group].1 + 1.0));
                Vec::from_iter(pairs.map(|(group, own)| own - sums[group].0 / sums[group].1))
            };
            let of_column = |(other, (values, tamed)): (usize, (&Vec<f64>, &Vec<f64>))| match allowed[other]
                && !values.is_empty()
            {
                true => centred(&|row| if round == 0 || values[row].is_nan() { tamed[row] } else { values[row] }),
                false => Vec::new(),
            };
            let problem = Problem {
                target: centred(&|row| target[row]),
                columns: izip!(&self.values, &self.tamed).enumerate().map(of_column).collect(),
            };
            let exact = rounding * rows.len() as f64;
            let mut fit = problem.fit(problem.select());
            let is_hopeless = fit.squares > HOPELESS * variance * rows.len() as f64;
            // A long formula would leave few rows in which all of its columns are observed.
            let is_whole = |row: &usize| fit.columns.iter().all(|&other| !self.values[other][*row].is_nan());
            if round == ROUNDS || 2 * rows.iter().filter(|row| is_whole(row)).count() < rows.len() {
                fit = problem.prune(fit, exact);
            }
            let coefficients = if round == ROUNDS { problem.simplify(&fit, exact) } else { fit.coefficients };
            let sum = |row: usize| {
                izip!(&fit.columns, &coefficients).map(|(&other, own)| own * self.values[other][row]).sum::<f64>()
            };

            // Medians give the offsets, so that an exact relation leaves the residual 0.
            let raw = Vec::from_iter(rows.iter().map(|&row| (groups[row].unwrap_or(0), target[row] - sum(row))));
            let intercept = quantile(&sorted(raw.iter().map(|pair| pair.1)), 0.5);
            let mut offsets = vec![0.0; count];
            for (group, own) in raw.into_iter().into_group_map() {
                offsets[group] = quantile(&sorted(own.iter().map(|value| value - intercept)), 0.5);
            }
            let predicted = |row: usize| groups[row].map_or(f64::NAN, |group| intercept + offsets[group] + sum(row));
            let misses = Vec::from_iter(
                (0..target.len()).map(|row| wrapped(self.values[column][row] - predicted(row), grid.period)),
            );
            let bar = OUTLIER * quantile(&sorted(misses.iter().map(|miss| miss.abs())), MOST) + rounding.sqrt();
            rows = (0..target.len()).filter(|&row| misses[row].abs() <= bar).collect();
            rows.iter().for_each(|&row| target[row] = predicted(row) + misses[row]);

            let term =
                |(&column, &coefficient): (&usize, &f64)| Term { column, coefficient, floor: self.floors[column] };
            if let Some(Kind::Categories(all)) = key.map(|key| self.evidence.kinds[key]) {
                offsets.resize(all, 0.0);
            }
            offsets.truncate(if key.is_some() { usize::MAX } else { 0 });
            let terms =
                Vec::from_iter(izip!(&fit.columns, &coefficients).map(term).filter(|term| term.coefficient != 0.0));
            let is_useful = !is_hopeless && rows.len() >= 16 && (key.is_some() || !terms.is_empty());
            let prediction =
                Prediction { terms, is_product: self.is_product, intercept, key, offsets, is_ratio: false };
            found = (
                is_useful.then_some(prediction),
                misses.iter().map(|&miss| (miss.abs() <= bar).then_some(miss)).collect(),
            );
            if !is_useful {
                break;
            }
        }
        found
    }
}
