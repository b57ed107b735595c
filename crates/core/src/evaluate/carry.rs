//! An evaluation of some rows, carried over to any number of others. They share its Z, so each needs only its own weight.

use super::{Deep, Offsets, log_f, scorer};
use crate::backend::engine::Engine;
use crate::base::error::require;
use crate::base::observer::{Observer, Silent};
use crate::estimate::{EvaluateOptions, Evaluation, Method, pseudo};
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key};

pub struct Carried<'a> {
    model: &'a Fitted,
    exact: Engine,
    options: EvaluateOptions,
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
    pub fn suits(model: &Fitted, options: &EvaluateOptions) -> bool {
        model.three_way.is_none() && !model.machine.has_counts() && !options.methods.contains(&Method::Csl)
    }

    /// Evaluates a sample of the rows, which then count for nothing until they are added.
    pub fn new(
        model: &'a Fitted,
        (rows, offsets): (&Rows, &Offsets),
        options: &EvaluateOptions,
        isa: Isa,
        observer: &dyn Observer,
    ) -> Result<Carried<'a>> {
        require!(
            Carried::suits(model, options),
            Options,
            "this model or method needs all the rows at once; pass --window 0"
        );
        let found = Evaluation {
            rows: 0,
            scores: Vec::new(),
            ..super::evaluate(model, rows, offsets, options, isa, observer)?
        };
        let (methods, exact) = (
            Vec::from_iter(found.log_likelihood.keys().copied()),
            Engine::exact(model.undirected().machine.clone(), isa),
        );
        let sums = vec![0.0; methods.len()];
        let mut carried =
            Carried { model, exact, options: options.clone(), found, methods, shifts: Vec::new(), sums, weight: 0.0 };
        let (figures, weight) = (carried.figures(rows, offsets, observer)?, weighted_sum(rows, std::iter::repeat(1.0)));
        let means = figures.into_iter().map(|own| weighted_sum(rows, own.into_iter()) / weight);
        carried.shifts =
            carried.found.log_likelihood.values().zip(means).map(|(found, mean)| found.value - mean).collect();
        Ok(carried)
    }

    /// For each method, each row's score but for a constant.
    fn figures(&self, rows: &Rows, offsets: &Offsets, observer: &dyn Observer) -> Result<Vec<Vec<f64>>> {
        let (Carried { model, exact, options, methods, .. }, observer) = (self, &Silent(observer));
        let scorer = scorer(model, exact, (options, methods), options.steps.unwrap_or(20_000));
        let deep = Deep::of((model, rows), (options, methods), (exact.isa, scorer.key), observer)?;
        let first = log_f((model, deep.as_ref()), rows, (&scorer, methods[0]), observer)?;
        let of_method = |&method: &Method| match (method, &deep) {
            (Method::Pseudo, _) => pseudo::log_pseudo_likelihood(exact, rows, scorer.key.named("grey"), observer),
            (Method::Exact, _) | (_, None) => Ok(offsets.added_to(first.clone()).0),
            (Method::Bound, Some(deep)) => Ok(offsets.added_to(deep.weighed.iter().map(|row| row.bound).collect()).0),
            (_, Some(deep)) => Ok(offsets.added_to(deep.log_f()).0),
        };
        methods.iter().map(of_method).collect()
    }

    /// The best one, which the scores are by.
    pub fn method(&self) -> Method {
        self.methods[0]
    }

    /// Takes in more rows, and returns their scores.
    pub fn add(&mut self, rows: &Rows, offsets: &Offsets, observer: &dyn Observer) -> Result<Vec<f64>> {
        // Or every chunk would draw its grey levels with the same numbers.
        self.options.seed = Key::new(self.options.seed).below(usize::MAX) as u64;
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
