//! The gated RBM (Memisevic and Hinton, 2010): a model of the change from x to y. Its likelihood is that of y given x.

mod energy;
mod training;

pub(crate) use energy::gated_layout;
pub use energy::{Gated, H, X, Y};

use super::{
    CHAIN_OPTIONS, Design, Family, Model, ModelFamily, Parameters, Recipe, Stage, StagePlan, THIRD_ORDER, ThreeWay,
    check_conditional, check_whole,
};
use crate::base::{Silent, in_rounds, parallel, require};
use crate::dense::{Observed, collect_ranges, map_observed};
use crate::estimate::{
    Average, Estimate, EvaluateOptions, Evaluation, Marginal, Method, Offsets, evaluate, exact, observe_as_bits,
};
use crate::infer::InferOptions;
use crate::learn::{LearnerStart, NetworkLearner};
use crate::machine::{BaseRates, Undirected};
use crate::rows::{Cells, Part, Rows};
use crate::{Error, Result, Run};
use harmonium_kernels::Matrix;
use training::{GatedStage, plan_gated};

/// The steps of each row's annealing.
const STEPS: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub struct GatedRbm(pub ThreeWay);

pub(super) const RECIPE: Recipe = Recipe {
    takes: &[CHAIN_OPTIONS, &["factors", "joint"]],
    given_part: Some(0),
    plan: plan_gated,
    untrained: |plan, inputs, key| {
        let mut model = plan.blank_three_way(inputs)?;
        Gated::initialise(&mut model.graph, &inputs.base.layers, inputs.isa, key.named("weights"));
        Ok(Model::Gated(GatedRbm(model)))
    },
    ..THIRD_ORDER
};

impl GatedRbm {
    /// Whether it is a model of x and y together.
    pub fn is_joint(&self) -> bool {
        matches!(self.0.design, Design::Gated { joint: true, .. })
    }
}

impl ModelFamily for GatedRbm {
    fn family(&self) -> Family {
        Family::Gated
    }

    fn parameters(&self) -> &dyn Parameters {
        &self.0
    }

    fn parameters_mut(&mut self) -> &mut dyn Parameters {
        &mut self.0
    }

    fn new_stage(&self, plan: &StagePlan, start: LearnerStart) -> Result<Box<dyn Stage>> {
        let learner = NetworkLearner::new(0, &self.0.graph, start.settings.optimizer, &start.inputs.device);
        Ok(Box::new(GatedStage { model: self.clone(), learner, measure: plan.measure() }))
    }

    fn remedy(&self) -> &'static str {
        "it needs an input, and `complete MODEL x=NEW --like X Y` transforms rows"
    }

    fn has_partition(&self) -> bool {
        true
    }

    /// The features of a pair describe its transformation.
    fn means(&self, rows: &Rows, _: usize, _: &InferOptions, run: Run) -> Result<Matrix> {
        check_whole(rows)?;
        let gated = Gated::new(&self.0.graph, run.isa);
        map_observed(rows, run, "inferring", |pair| gated.means(H, [&pair.cells[0], &pair.cells[1]]))
    }

    /// Each x leaves an RBM of its own, which is evaluated like any other.
    fn score(&self, rows: &Rows, offsets: &Offsets, options: &EvaluateOptions, run: Run) -> Result<Evaluation> {
        check_conditional(Family::Gated, rows, options)?;
        let gated = Gated::new(&self.0.graph, run.isa);
        let outputs = Rows::new(rows.parts[1..].to_vec());
        let key = options.key();
        let given = |row: usize| gated.given(&observe_as_bits(rows, row..row + 1, 0, key, run.isa).cells[0]);
        let steps = options.steps.unwrap_or(STEPS);
        let mut each_row =
            EvaluateOptions { steps: Some(steps), chains: options.chains.or(Some(4)), ..options.clone() };
        if options.methods.is_empty() {
            // A sum that is cheap for one row may not be for all.
            let is_cheap = exact::cost(&given(0)) * rows.len() as f64 <= 10.0 * exact::CHEAP;
            each_row.methods = if is_cheap { vec![Method::Exact] } else { vec![Method::Ais, Method::Raise] };
        }
        let of_row = |row: usize| {
            let options = EvaluateOptions { seed: key.with(row as u64).below(usize::MAX) as u64, ..each_row.clone() };
            let rbm = Undirected::new(given(row), BaseRates::new(self.0.base.layers[1..].to_vec(), vec![1.0]));
            let density = Marginal::new(&rbm, &options, run.isa)?;
            evaluate(&density, &outputs.select(&[row]), &Offsets::default(), &options, &Silent(run.observer))
        };
        // The first row is scored alone, so that a method which does not suit is refused at once.
        let mut each = vec![Ok(of_row(0)?)];
        in_rounds(run.observer, "scoring", rows.len() - 1, |round| {
            each.extend(parallel::map(round, |row| of_row(row + 1)))
        })?;
        let each: Vec<Evaluation> = each.into_iter().collect::<Result<_>>()?;
        let methods = Vec::from_iter(each[0].log_likelihood.keys().copied());
        let average = Average::per_row(rows);
        let mut result = Evaluation::empty(rows.len(), &methods, steps);
        for &method in methods.iter().rev() {
            let figures = || each.iter().map(|row| row.log_likelihood[&method]);
            let error = average.error(&Vec::from_iter(figures().map(|figure| figure.error)));
            result.scores = offsets.added_to(figures().map(|figure| figure.value));
            result.log_likelihood.insert(method, Estimate::new(average.of(&result.scores), error));
        }
        result.sweeps = each.iter().map(|row| row.sweeps).sum();
        result.judge(options, steps);
        Ok(result)
    }
}

impl Model {
    /// Does to each new row what turned a pair's x into its y, or undoes it to a new y. One pair serves all rows. The result is
    /// the means of the other input.
    pub fn transform(&self, new: &Rows, pairs: &Rows, run: Run) -> Result<Part> {
        let Model::Gated(model) = self else { return Err(Error::Unsuitable("only a gated model takes --like".into())) };
        self.base().check_rows(new)?;
        let (given, wanted) = if new.lacks(0, 0) { (Y, X) } else { (X, Y) };
        require!(given == X || model.is_joint(), Unsuitable, "only a model trained with --joint gives x for a y");
        check_whole(&new.only(given - X..given - X + 1))?;
        require!(
            [1, new.len()].contains(&pairs.len()),
            Unsuitable,
            "--like has {} pairs for {} new rows; give one pair, or one for each row",
            pairs.len(),
            new.len()
        );
        let hidden = self.hidden_means(pairs, None, &InferOptions::default(), run)?;
        let gated = Gated::new(&model.0.graph, run.isa);
        let cells = collect_ranges(new.len(), run, "inferring", |range| {
            let own = hidden.select(range.clone().map(|row| row % pairs.len()));
            gated.means(wanted, [&own, &Observed::of_range(new, range, run.isa).cells[given - X]]).cells().collect()
        })?;
        Ok(Part { cells: Cells::Floats(cells), ..new.parts[wanted - X] })
    }
}
