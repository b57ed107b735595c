//! An evaluation of some rows, carried over to any number of others. They share its Z, so each needs only its own weight.

use super::{Average, Density, Evaluation, Method, Offsets, Weighing, pseudo};
use crate::Result;
use crate::base::{Observer, Silent};
use crate::rows::Rows;
use harmonium_kernels::Key;

pub struct Carried<'a> {
    density: Box<dyn Density + 'a>,
    weighing: Weighing,
    /// That of the first rows.
    found: Evaluation,
    methods: Vec<Method>,
    /// For each method, what takes a row's own figure to its score, and the weighted sum of the scores so far.
    shifts: Vec<f64>,
    sums: Vec<f64>,
    weight: f64,
}

fn weighted_sum(rows: &Rows, figures: impl Iterator<Item = f64>) -> f64 {
    (0..rows.len()).zip(figures).map(|(row, figure)| f64::from(rows.weight(row)) * figure).sum()
}

impl<'a> Carried<'a> {
    /// Goes on from the evaluation of a sample of the rows, which then count for nothing until they are added.
    pub(crate) fn new(
        density: Box<dyn Density + 'a>,
        found: Evaluation,
        rows: &Rows,
        offsets: &Offsets,
        key: Key,
        observer: &dyn Observer,
    ) -> Result<Carried<'a>> {
        let methods = Vec::from_iter(found.log_likelihood.keys().copied());
        let steps = found.steps.unwrap_or(density.usual_steps());
        let weighing = Weighing { is_exact: methods[0] == Method::Exact, steps, key };
        let found = Evaluation { rows: 0, scores: Vec::new(), ..found };
        let sums = vec![0.0; methods.len()];
        let mut carried = Carried { density, weighing, found, methods, shifts: Vec::new(), sums, weight: 0.0 };
        let average = Average::per_row(rows);
        let figures = carried.figures(rows, offsets, observer)?;
        let estimates = carried.found.log_likelihood.values();
        carried.shifts = estimates.zip(figures).map(|(found, own)| found.value - average.of(&own)).collect();
        Ok(carried)
    }

    /// For each method, each row's score but for a constant.
    fn figures(&self, rows: &Rows, offsets: &Offsets, observer: &dyn Observer) -> Result<Vec<Vec<f64>>> {
        let Carried { density, weighing, methods, .. } = self;
        let observer = &Silent(observer);
        let first = density.weigh(rows, *weighing, observer)?;
        let is_drawn = density.is_variational() && weighing.is_exact && methods.len() > 1;
        let drawn =
            is_drawn.then(|| density.weigh(rows, Weighing { is_exact: false, ..*weighing }, observer)).transpose()?;
        let of_method = |&method: &Method| {
            let weights = drawn.as_ref().filter(|_| method != Method::Exact).unwrap_or(&first).iter();
            match (method, density.marginal()) {
                (Method::Pseudo, Some(marginal)) => {
                    pseudo::log_pseudo_likelihood(&marginal.partition.exact, rows, weighing.key.named("grey"), observer)
                }
                (Method::Bound, _) => Ok(offsets.added_to(weights.map(|row| row.bound.0))),
                _ => Ok(offsets.added_to(weights.map(|row| row.log_f.0))),
            }
        };
        methods.iter().map(of_method).collect()
    }

    /// The best one, which the scores are by.
    pub fn method(&self) -> Method {
        self.methods[0]
    }

    /// Takes in more rows, and returns their scores.
    pub fn add(&mut self, rows: &Rows, offsets: &Offsets, observer: &dyn Observer) -> Result<Vec<f64>> {
        // Otherwise every chunk would draw its grey levels with the same numbers.
        self.weighing.key = self.weighing.key.named("next");
        let mut scores = self.figures(rows, offsets, observer)?;
        for (scores, shift, sum) in itertools::izip!(&mut scores, &self.shifts, &mut self.sums) {
            scores.iter_mut().for_each(|score| *score += shift);
            *sum += weighted_sum(rows, scores.iter().copied());
        }
        self.weight += weighted_sum(rows, std::iter::repeat(1.0));
        self.found.rows += rows.len();
        Ok(scores.swap_remove(0))
    }

    /// The evaluation of all that were added. Its errors, gap and verdict are the sample's.
    pub fn finish(mut self) -> Evaluation {
        self.found.log_likelihood.values_mut().zip(self.sums).for_each(|(found, sum)| found.value = sum / self.weight);
        self.found
    }
}
