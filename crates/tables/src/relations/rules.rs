//! Combinations that no training row has, where chance cannot explain that.

use super::Evidence;
use crate::frame::Kind;
use crate::numeric::{moments, sorted};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

/// An order is a rule if chance would have broken it in so many rows: with the columns independent, and with their difference
/// Gaussian.
const EXPECTED_BREAKS: [f64; 2] = [20.0, 8.0];

/// The nats by which an exclusion must beat chance, beyond those that name it among all that could have been found.
const EXCLUSION_NATS: f64 = 5.0;

/// A column takes part in exclusions if it has at most so many classes. A number's classes are its values with this share of the
/// rows, and all the rest.
const MOST_CLASSES: usize = 32;
const CLASS_SHARE: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// The first column is at most the second.
    Order([usize; 2]),
    /// Pairs of classes that two columns never have together.
    Exclusion { columns: [usize; 2], classes: [Vec<f64>; 2], pairs: Vec<[usize; 2]> },
}

/// The place of a value among the classes, with one more for any other value.
fn class_of(classes: &[f64], value: f64) -> usize {
    classes.iter().position(|&class| class == value).unwrap_or(classes.len())
}

impl Rule {
    pub fn columns(&self) -> [usize; 2] {
        let (Rule::Order(columns) | Rule::Exclusion { columns, .. }) = self;
        *columns
    }

    /// A missing value breaks no rule.
    pub fn is_broken(&self, row: &[f64]) -> bool {
        let [a, b] = self.columns().map(|column| row[column]);
        match self {
            Rule::Order(_) => a > b,
            Rule::Exclusion { classes, pairs, .. } => {
                !(a + b).is_nan() && pairs.contains(&[class_of(&classes[0], a), class_of(&classes[1], b)])
            }
        }
    }

    /// The rules of the rows. `are_tied` says whether a relation already settles two columns.
    pub fn find(evidence: &Evidence, are_tied: impl Fn(usize, usize) -> bool) -> Vec<Rule> {
        let Evidence { kinds, columns, .. } = evidence;
        let classes = Vec::from_iter((0..kinds.len()).map(|column| classes(evidence, column)));
        let tests = classes.iter().map(Vec::len).sum::<usize>() * kinds.len();
        let mut rules = Vec::new();
        for (a, b) in (0..columns.len()).tuple_combinations().filter(|&(a, b)| !are_tied(a, b)) {
            if evidence.is_number(a) && evidence.is_number(b) {
                rules.extend([[a, b], [b, a]].into_iter().filter(|&pair| is_order(evidence, pair)).map(Rule::Order));
            }
            if !classes[a].is_empty() && !classes[b].is_empty() {
                rules.extend(exclusion(evidence, [a, b], [&classes[a], &classes[b]], tests));
            }
        }
        rules
    }
}

fn is_order(evidence: &Evidence, [a, b]: [usize; 2]) -> bool {
    let [lower, upper] = [a, b].map(|column| &evidence.columns[column]);
    let is_kept = evidence.grids[a].is_hhmm == evidence.grids[b].is_hhmm
        && !izip!(lower, upper).any(|(a, b)| a > b)
        && !evidence.frame.rows().any(|row| row[a] > row[b]);
    if !is_kept {
        return false;
    }
    let gaps = sorted(izip!(lower, upper).map(|(a, b)| b - a));
    let rows = gaps.len() as f64 * evidence.frame.len() as f64 / lower.len() as f64;
    let uppers = sorted(upper.iter().copied());
    let crossings: usize = lower.iter().map(|&value| uppers.partition_point(|&other| other < value)).sum();
    let independent = crossings as f64 / (lower.len() * uppers.len()) as f64;
    let (mean, sd) = moments(gaps.iter().map(|&gap| (gap, 1.0)));
    let gaussian = 0.5 * libm::erfc(mean / sd.max(1e-300) / std::f64::consts::SQRT_2);
    rows * independent >= EXPECTED_BREAKS[0] && rows * gaussian >= EXPECTED_BREAKS[1]
}

fn classes(evidence: &Evidence, column: usize) -> Vec<f64> {
    match (evidence.kinds[column], evidence.own[column].bins()) {
        (Kind::Categories(count @ ..=MOST_CLASSES), _) => (0..count).map(|class| class as f64).collect(),
        (_, Some(bins)) => bins.spikes().filter(|spike| spike.1 >= CLASS_SHARE).map(|spike| spike.0).collect(),
        _ => Vec::new(),
    }
}

/// A class of one column excludes the classes of the other that it was never seen with, if it was seen with all others more than
/// once. Single sightings show that more are to come (Good, 1953).
fn exclusion(evidence: &Evidence, columns: [usize; 2], classes: [&Vec<f64>; 2], tests: usize) -> Option<Rule> {
    let sizes = classes.map(|own| own.len() + 1);
    let mut counts = vec![vec![0.0; sizes[1]]; sizes[0]];
    for (a, b) in
        izip!(&evidence.columns[columns[0]], &evidence.columns[columns[1]]).filter(|(a, b)| !(*a + *b).is_nan())
    {
        counts[class_of(classes[0], *a)][class_of(classes[1], *b)] += 1.0;
    }
    let turned = Vec::from_iter((0..sizes[1]).map(|b| Vec::from_iter(counts.iter().map(|line| line[b]))));
    let mut pairs = Vec::new();
    for (side, (lines, others)) in [(&counts, &turned), (&turned, &counts)].into_iter().enumerate() {
        let totals = Vec::from_iter(others.iter().map(|line| line.iter().sum::<f64>()));
        for (class, line) in lines.iter().enumerate().filter(|(_, line)| !line.contains(&1.0)) {
            let absent = Vec::from_iter((0..line.len()).filter(|&other| line[other] == 0.0 && totals[other] > 0.0));
            let share = absent.iter().map(|&other| totals[other]).sum::<f64>() / totals.iter().sum::<f64>();
            let naming = absent.len().min(line.len() - absent.len()) as f64 * (line.len() as f64).ln();
            if -line.iter().sum::<f64>() * (-share).ln_1p() > naming + (tests as f64).ln() + EXCLUSION_NATS {
                pairs.extend(absent.into_iter().map(|other| if side == 0 { [class, other] } else { [other, class] }));
            }
        }
    }
    pairs.sort_unstable();
    pairs.dedup();
    // The rows outside the sample may show some of them after all.
    for row in evidence.frame.rows().take(if pairs.is_empty() { 0 } else { usize::MAX }) {
        let values = columns.map(|column| row[column]);
        let pair = [0, 1].map(|side| class_of(classes[side], values[side]));
        pairs.retain(|other| *other != pair || (values[0] + values[1]).is_nan());
    }
    (!pairs.is_empty()).then(|| Rule::Exclusion { columns, classes: classes.map(Vec::clone), pairs })
}
