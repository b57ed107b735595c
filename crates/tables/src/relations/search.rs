//! Choosing the relations of a table, greedily, by the likelihood that each gains.

use super::formula::Prediction;
use super::lookup::keys_of;
use super::regression::Scale;
use super::{Formula, Lookup, Relation};
use crate::frame::{Frame, Kind};
use crate::numeric::{moments, quantile, sorted};
use crate::states::{Binning, Grid, States};
use harmonium_core::Key;
use harmonium_core::base::parallel;
use itertools::{Itertools, izip};
use std::collections::HashMap;

/// The nats for each row that a formula must gain over the column's own distribution. Hidden units learn looser relations well.
/// Between two Gaussian columns it is a correlation of 0.93.
const LEAST_GAIN: f64 = 1.0;

/// A lookup must gain so many nats in all, and leave at most so many in each row and this share of the column's entropy.
const LOOKUP_NATS: f64 = 40.0;
const LOOKUP_ENTROPY: f64 = 0.1;
const LOOKUP_SHARE: f64 = 0.1;

/// The most rows that relations are sought in, and the work that the pairs of columns may cost, in cells visited.
const MOST_ROWS: usize = 4000;
const PAIR_WORK: usize = 20_000_000;

/// Pairs of keys are tried among so many columns with the most states.
const PAIRED_KEYS: usize = 24;

/// The training rows, and what is known of each column by itself.
pub struct Evidence<'a> {
    pub frame: &'a Frame,
    pub weights: &'a [f64],
    pub kinds: &'a [Kind],
    pub grids: &'a [Grid],
    pub own: &'a [States],
    pub most_bins: usize,
    /// A random sample of the rows, by row and by column.
    pub sample: Frame,
    pub columns: Vec<Vec<f64>>,
}

impl<'a> Evidence<'a> {
    pub fn sample_of(frame: &Frame) -> (Frame, Vec<Vec<f64>>) {
        let count = (PAIR_WORK / frame.width.pow(2)).clamp(MOST_ROWS / 8, MOST_ROWS).min(frame.len());
        let sample = frame.select(&Key::new(0).named("relations").permutation(frame.len())[..count]);
        let columns = (0..frame.width).map(|column| sample.column(column).collect()).collect();
        (sample, columns)
    }

    pub fn is_number(&self, column: usize) -> bool {
        !matches!(self.kinds[column], Kind::Categories(_))
    }

    /// Whether nearly every value that is drawn for a column is one that training saw.
    fn is_key(&self, column: usize) -> bool {
        let is_discrete =
            self.own[column].bins().is_none_or(|bins| bins.spikes().map(|spike| spike.1).sum::<f64>() > 0.98);
        is_discrete && self.own[column].count() > 1
    }

    /// The width of the values of a column that count as one.
    fn width(&self, column: usize) -> f64 {
        let pieces =
            self.own[column].bins().into_iter().flat_map(|bins| (0..bins.count()).flat_map(|bin| bins.pieces(bin)));
        match self.grids[column].step {
            _ if !self.is_number(column) => 1.0,
            0.0 => pieces.map(|piece| piece.high - piece.low).fold(f64::MAX, f64::min),
            step => step,
        }
    }

    /// The binning of a prediction's residuals.
    fn binning(&self, column: usize, prediction: &Prediction) -> Binning {
        let observed = self.sample.rows().map(|row| prediction.residual(row[column], row, &self.grids[column]).0);
        let spread = |values: &[f64]| moments(values.iter().map(|&value| (value, 1.0))).1;
        let [own, left] =
            [sorted(self.columns[column].iter().copied()), sorted(observed)].map(|values| spread(&values));
        let (grid, spread) = match prediction.is_ratio {
            true => (Grid::default(), left),
            false => (Grid { origin: 0.0, ..self.grids[column] }, left.max(0.01 * own)),
        };
        Binning { grid, most_bins: self.most_bins, is_ordinal: false, is_residual: true, spread }
    }

    /// What a prediction gains for each row, where each half of the sample is scored by the other's densities.
    fn gain_of_formula(&self, column: usize, prediction: &Prediction) -> f64 {
        let grid = self.grids[column];
        let of_row = |row: &[f64]| (row[column], prediction.residual(row[column], row, &grid));
        let all = Vec::from_iter(self.sample.rows().map(of_row).filter(|(_, (residual, _))| residual.is_finite()));
        let halves = <[_; 2]>::from(all.split_at(all.len() / 2));
        let of_residuals = self.binning(column, prediction);
        let spread = moments(all.iter().map(|each| (each.0, 1.0))).1;
        let mut gain = 0.0;
        for (seen, new) in [(halves[0], halves[1]), (halves[1], halves[0])] {
            let own = States::Bins(Binning { grid, spread, ..of_residuals }.fit(seen.iter().map(|each| (each.0, 1.0))));
            let left = States::Bins(of_residuals.fit(seen.iter().map(|each| (each.1.0, 1.0))));
            let ratios =
                new.iter().map(|&(value, (residual, slope))| left.marginal(residual) * slope / own.marginal(value));
            gain += ratios.map(|ratio| libm::log(ratio).max(-20.0)).sum::<f64>();
        }
        // The coefficients and the offsets were fitted on these very rows.
        let offsets = prediction.key.map_or(0, |key| sorted(self.columns[key].iter().copied()).iter().dedup().count());
        let rows = self.columns[column].iter().filter(|value| !value.is_nan()).count();
        (gain - (4 * prediction.terms.len() + 3 * offsets + 10) as f64) / rows.max(1) as f64
    }

    fn best_formula(&self, column: usize, allowed: &[bool], scales: &[Scale]) -> Option<(f64, Candidate)> {
        let mut all = Vec::from_iter(scales.iter().flat_map(|scale| scale.predictions(column, allowed)));
        for prediction in all.clone().into_iter().filter(|prediction| prediction.is_product) {
            // A ratio is continuous, which the values are not where the formula leaves less open than their rounding does.
            let misses = sorted(self.sample.rows().map(|row| (row[column] - prediction.of(row)).abs()));
            if quantile(&misses, 0.5) > 0.5 * self.grids[column].step && quantile(&misses, 0.5) > 0.0 {
                all.push(Prediction { is_ratio: true, ..prediction });
            }
        }
        let scored = all
            .into_iter()
            .map(|prediction| (self.gain_of_formula(column, &prediction), Candidate::Formula(prediction)));
        scored.filter(|pair| pair.0 >= LEAST_GAIN).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// What a lookup gains for each row, where each is predicted from the others with its keys.
    fn gain_of_lookup(&self, column: usize, keys: &[usize], marginals: &[f64]) -> Option<f64> {
        let bits = |row: &[f64]| keys_of(keys, row).map(|value| (value + 0.0).to_bits());
        let is_whole = |row: &&[f64]| keys.iter().chain([&column]).all(|&own| !row[own].is_nan());
        // Most candidates fail within a few rows.
        let mut first = HashMap::new();
        let mut clashes = 0;
        for (seen, row) in self.sample.rows().filter(is_whole).enumerate() {
            clashes += usize::from(*first.entry(bits(row)).or_insert(row[column]) != row[column]);
            if clashes > 3 + seen / 20 {
                return None;
            }
        }
        let width = self.width(column);
        // Many keys need many rows to repeat in.
        let rows = if 8 * first.len() > self.sample.len() { self.frame } else { &self.sample };
        let lookup = Lookup::fit(keys.to_vec(), column, width, rows.rows().map(|row| (row, 1.0)));
        let mut costs = [0.0; 2];
        let mut new_keys = 0.0;
        let mut count = 0.0;
        for (row, marginal) in izip!(self.sample.rows(), marginals).filter(|pair| is_whole(&pair.0)) {
            let entries = lookup.entries_for(row);
            let others = entries.iter().map(|entry| entry.2).sum::<f64>() - 1.0;
            let alike = entries.iter().filter(|entry| entry.1 == row[column]).map(|entry| entry.2).sum::<f64>() - 1.0;
            let marginal = (marginal * width).min(1.0);
            if others > 0.0 {
                costs[0] -= libm::log(marginal);
                costs[1] -= libm::log((alike + lookup.doubt * marginal) / (others + lookup.doubt));
            }
            new_keys += f64::from(others == 0.0);
            count += 1.0;
        }
        let [own, left] = costs;
        let is_tight = left <= (LOOKUP_ENTROPY * count).min(LOOKUP_SHARE * own) && new_keys <= 0.2 * count;
        (is_tight && own - left >= LOOKUP_NATS).then(|| (own - left) / self.sample.len() as f64)
    }

    fn best_lookup(&self, column: usize, allowed: &[bool]) -> Option<(f64, Candidate)> {
        let keys = (0..allowed.len()).filter(|&key| allowed[key] && self.is_key(key));
        let keys = Vec::from_iter(keys.sorted_by_key(|&key| std::cmp::Reverse(self.own[key].count())));
        let marginal = |&value: &f64| if value.is_nan() { 1.0 } else { self.own[column].marginal(value) };
        let marginals = Vec::from_iter(self.columns[column].iter().map(marginal));
        let scored = |keys: Vec<usize>| {
            // Of two columns that fix each other, the number is to follow the category.
            let preference = if keys.iter().any(|&key| self.is_number(key)) { 0.9 } else { 1.0 };
            Some((preference * self.gain_of_lookup(column, &keys, &marginals)?, Candidate::Lookup(keys)))
        };
        let best = |all: Vec<Vec<usize>>| all.into_iter().filter_map(scored).max_by(|a, b| a.0.total_cmp(&b.0));
        best(keys.iter().map(|&key| vec![key]).collect())
            .or_else(|| best(keys.iter().copied().take(PAIRED_KEYS).combinations(2).collect()))
    }

    fn fit(&self, column: usize, candidate: Candidate) -> Relation {
        let rows = self.frame.rows().zip(self.weights.iter().copied());
        match candidate {
            Candidate::Lookup(keys) => Relation::Lookup(Lookup::fit(keys, column, self.width(column), rows)),
            Candidate::Formula(prediction) => {
                let residuals =
                    rows.map(|(row, weight)| (prediction.residual(row[column], row, &self.grids[column]).0, weight));
                Relation::Formula(Formula { residuals: self.binning(column, &prediction).fit(residuals), prediction })
            }
        }
    }
}

enum Candidate {
    Formula(Prediction),
    Lookup(Vec<usize>),
}

impl Candidate {
    fn parents(&self) -> Vec<usize> {
        match self {
            Candidate::Formula(prediction) => {
                prediction.terms.iter().map(|term| term.column).chain(prediction.key).collect()
            }
            Candidate::Lookup(keys) => keys.clone(),
        }
    }
}

/// Adds relations to those that some columns already have. No column comes to follow from itself.
pub fn find_relations(evidence: &Evidence, relations: &mut [Option<Relation>]) {
    let scales = [false, true].map(|is_product| Scale::new(evidence, is_product));
    let given = Vec::from_iter(relations.iter().map(Option::is_some));
    let allowed_for = |column: usize, relations: &[Option<Relation>]| {
        let mut allowed = Vec::from_iter(given.iter().map(|is_given| !is_given));
        let mut pending = vec![column];
        while let Some(ancestor) = pending.pop() {
            allowed[ancestor] = false;
            let follows =
                |other: &usize| relations[*other].as_ref().is_some_and(|own| own.parents().contains(&ancestor));
            pending.extend((0..allowed.len()).filter(|&other| allowed[other]).filter(follows));
        }
        allowed
    };
    let best = |column: usize, relations: &[Option<Relation>]| {
        if relations[column].is_some() || evidence.own[column].count() < 2 {
            return None;
        }
        let allowed = allowed_for(column, relations);
        let both = [evidence.best_lookup(column, &allowed), evidence.best_formula(column, &allowed, &scales)];
        both.into_iter().flatten().max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut candidates = parallel::map(0..relations.len(), |column| best(column, relations));
    loop {
        let gains = candidates.iter().enumerate().filter_map(|(column, own)| Some((column, own.as_ref()?.0)));
        let Some((column, _)) = gains.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
        let Some((_, candidate)) = candidates[column].take() else { return };
        let allowed = allowed_for(column, relations);
        if candidate.parents().iter().all(|&parent| allowed[parent]) {
            relations[column] = Some(evidence.fit(column, candidate));
        } else {
            candidates[column] = best(column, relations);
        }
    }
}
