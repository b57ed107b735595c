//! Choosing the pieces and the bins of a number.
//!
//! A value keeps its identity only if several rows have it. Any other is spread over a stretch that it shares with its neighbours,
//! so that samples repeat it no more often than new rows would.

use super::Grid;
use super::bins::{Bins, Piece, Stored};
use crate::numeric::{moments, normal_score, quantile, sorted};
use itertools::Itertools;

/// A column has at most about so many pieces, each of at least so many rows. In the tails they are smaller.
const PIECES: f64 = 100.0;
const FEWEST_ROWS: f64 = 5.0;
const FEWEST_IN_TAILS: f64 = 3.0;

/// A column is discrete if it has at most so many values, and at most this share of its rows have one of their own.
const MOST_LEVELS: usize = 400;
const MOST_SINGLES: f64 = 0.02;

/// A gap parts two clusters if it is so many times as long as the span of the next few values on either side.
const GAP: f64 = 2.0;
const NEIGHBOURS: usize = 4;

/// A spike covers the empty stretch beside it, up to this share of the column's spread. A narrower one would make every row that
/// has it seem far more usual than any other.
const SPIKE_REACH: f64 = 0.25;

/// A tail's scale is this share of the extent of its bin, or of half the spread if that is more.
const TAIL_SCALE: f64 = 0.4;
/// The tails of dates are nearly flat, so that the next years' rows all lose about the same.
const DATE_TAIL_SCALE: f64 = 100.0;

/// How the values of a column are to be put in bins.
#[derive(Clone, Copy)]
pub struct Binning {
    pub grid: Grid,
    pub most_bins: usize,
    /// Whether every value is a spike.
    pub is_ordinal: bool,
    /// Whether the values are residuals. A formula is solved for their spikes, which must then be narrow.
    pub is_residual: bool,
    /// The least scale of the tails. Continuous values are told apart to a millionth of it.
    pub spread: f64,
}

/// One of a column's different values, with its number of rows and their weight.
#[derive(Clone, Copy)]
struct Level {
    value: f64,
    count: f64,
    weight: f64,
}

impl Binning {
    /// The bins of some (value, weight) pairs. Missing values are left out.
    pub fn fit(self, values: impl Iterator<Item = (f64, f64)>) -> Bins {
        let least = (1e-6 * self.spread).max(1e-100);
        let mut values = Vec::from_iter(values.filter(|pair| pair.0.is_finite()));
        values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut levels: Vec<Level> = Vec::new();
        for (value, weight) in values.into_iter().map(|(value, weight)| (self.grid.snap(value), weight)) {
            let tolerance = if self.grid.step > 0.0 { 0.0 } else { least.max(1e-12 * value.abs()) };
            match levels.last_mut().filter(|last| value - last.value <= tolerance) {
                Some(last) => *last = Level { count: last.count + 1.0, weight: last.weight + weight, ..*last },
                None => levels.push(Level { value, count: 1.0, weight }),
            }
        }
        if levels.is_empty() {
            levels.push(Level { value: 0.0, count: 1.0, weight: 1.0 });
        }
        let pieces = self.pieces(&levels, least);
        let bins = merged(pieces, self.most_bins);
        let tail = |bin: &[Piece]| {
            let sd = moments(bin.iter().map(|piece| (piece.middle(), piece.rows))).1;
            let widest = bin.iter().map(|piece| piece.high - piece.low).fold(0.0, f64::max);
            (2.0 * sd).max(widest).max(0.5 * self.spread)
                * if self.grid.is_date && !self.is_residual { DATE_TAIL_SCALE } else { TAIL_SCALE }
        };
        Bins::new(Stored { tails: [tail(&bins[0]), tail(&bins[bins.len() - 1])], bins })
    }

    /// The runs of levels that become pieces, and whether each is a spike.
    fn runs<'a>(&self, levels: &'a [Level]) -> Vec<(&'a [Level], bool)> {
        let rows: f64 = levels.iter().map(|level| level.count).sum();
        let usual = (rows / PIECES).max(0.7 * rows.sqrt()).max(FEWEST_ROWS);
        let singles = levels.iter().filter(|level| level.count == 1.0).count() as f64;
        let frequent = match () {
            _ if self.is_ordinal || levels.len() == 1 => 1.0,
            _ if levels.len() <= MOST_LEVELS && singles <= MOST_SINGLES * rows => FEWEST_IN_TAILS,
            _ => (0.25 * usual).max(FEWEST_ROWS),
        };
        let span = |from: usize, to: usize| levels[to.min(levels.len() - 1)].value - levels[from].value;
        let is_gap = |at: usize| {
            let is_inside = at >= NEIGHBOURS && at + NEIGHBOURS <= levels.len();
            is_inside && span(at - 1, at) > GAP * span(at - NEIGHBOURS, at - 1).max(span(at, at + NEIGHBOURS - 1))
        };
        let mut runs = Vec::new();
        let mut start = 0;
        let mut held = 0.0;
        let mut before = 0.0;
        for (at, level) in levels.iter().enumerate() {
            held += level.count;
            let is_spike = level.count >= frequent;
            let is_cut = levels.get(at + 1).is_none_or(|next| next.count >= frequent || is_gap(at + 1));
            let wanted = (0.5 * f64::min(before, rows - before)).clamp(FEWEST_IN_TAILS, usual);
            let is_full = held >= wanted && rows - before - held >= FEWEST_IN_TAILS;
            if is_spike || is_cut || is_full {
                runs.push((&levels[start..=at], is_spike));
                start = at + 1;
                before += std::mem::take(&mut held);
            }
        }
        runs
    }

    fn pieces(&self, levels: &[Level], least: f64) -> Vec<Piece> {
        let step = self.grid.step;
        let gaps = sorted(levels.windows(2).map(|pair| pair[1].value - pair[0].value));
        // Where the decimals are far finer than the values lie, a spike is as wide as the usual distance between values.
        let finest = if step > 0.0 { step } else { least.max(1e-12 * levels[0].value.abs()) };
        let resolution = quantile(&gaps, 0.25).max(finest);
        let runs = self.runs(levels);
        let ends = |run: &[Level]| [run[0].value, run[run.len() - 1].value];
        let piece = |(at, &(run, is_spike)): (usize, &(&[Level], bool))| {
            let [first, last] = ends(run);
            let below = at.checked_sub(1).map(|before| first - ends(runs[before].0)[1]);
            let above = runs.get(at + 1).map(|next| ends(next.0)[0] - last);
            let reach = match run.len() {
                _ if is_spike && self.is_residual => 0.5 * if step > 0.0 { step } else { resolution },
                _ if is_spike => (0.5 * resolution).max(SPIKE_REACH * self.spread),
                1 => f64::INFINITY,
                count => 2.0 * (last - first) / (count - 1) as f64,
            };
            // A piece goes at most halfway to the next, and covers whole cells of the grid.
            let margin = |side: Option<f64>| {
                let margin = side.map_or(0.0, |gap| reach.min(0.5 * gap));
                if step > 0.0 {
                    step * ((margin / step - 0.499).floor().max(0.0) + 0.5)
                } else {
                    margin.max(0.5 * finest)
                }
            };
            let [down, up] = if is_spike { [below.or(above), above.or(below)] } else { [below, above] }.map(margin);
            let rows = run.iter().map(|level| level.weight).sum();
            Piece { low: first - down, high: last + up, rows, value: is_spike.then_some(first) }
        };
        let mut pieces = Vec::from_iter(runs.iter().enumerate().map(piece));
        for at in 1..pieces.len() {
            pieces[at].low = pieces[at].low.max(pieces[at - 1].high);
            pieces[at].high = pieces[at].high.max(pieces[at].low + 0.1 * finest.max(1e-12 * pieces[at].low.abs()));
        }
        pieces
    }
}

/// Joins neighbouring pieces into at most so many bins, by Ward's (1963) method. Distance is measured both in normal scores,
/// which keeps a heavy spike apart, and in the values themselves, which keeps clusters apart.
pub(super) fn merged(pieces: Vec<Piece>, most: usize) -> Vec<Vec<Piece>> {
    let rows: f64 = pieces.iter().map(|piece| piece.rows).sum();
    let (mean, sd) = moments(pieces.iter().map(|piece| (piece.middle(), piece.rows)));
    let mut before = 0.0;
    let alone = |piece: Piece| {
        before += piece.rows;
        let value = ((piece.middle() - mean) / sd.max(1e-300)).clamp(-6.0, 6.0);
        (vec![piece], piece.rows, [normal_score((before - 0.5 * piece.rows) / rows), value])
    };
    let mut bins = Vec::from_iter(pieces.into_iter().map(alone));
    loop {
        let costs = bins
            .iter()
            .tuple_windows()
            .map(|((_, m, a), (_, n, b))| m * n / (m + n) * ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)));
        let Some(at) = costs.position_min_by(f64::total_cmp).filter(|_| bins.len() > most) else {
            return bins.into_iter().map(|bin| bin.0).collect();
        };
        let (more, n, b) = bins.remove(at + 1);
        let (own, m, a) = &mut bins[at];
        own.extend(more);
        *a = [0, 1].map(|k| (*m * a[k] + n * b[k]) / (*m + n));
        *m += n;
    }
}
