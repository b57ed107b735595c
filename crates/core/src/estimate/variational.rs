//! The density of a deep model, whose hidden units cannot be summed out.
//!
//! Draws h from an approximate posterior q give importance weights f(v, h) / q(h | v), whose mean is f(v). One draw, picked by
//! its weight, is also where RAISE starts. The weights' mean times the reverse run's weight then has the mean p_ann(v), however
//! poor q is (Burda, Grosse and Salakhutdinov, 2015, section 4).

use super::{Density, MachinePartition, Method, Origins, Partition, RowWeight, Weighing, exact, grey_key};
use crate::backend::Chains;
use crate::base::{Observer, log_mean_exp_and_error, log_sum_exp, mean_and_error, pick, require};
use crate::dense::{Observed, collect_ranges, copy_row_of_each};
use crate::rows::Rows;
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};

/// How a deep model infers its hidden units.
pub trait Posterior: Sync {
    /// q(h | v) for some rows.
    fn given<'a>(&'a self, observed: &'a Observed, isa: Isa) -> Box<dyn Proposal + 'a>;

    /// Roughly the work, in units visited, of summing Z and each row's f, or some figure past `enough`.
    fn cost_of_sums(&self, rows: &Rows, enough: f64) -> f64;

    /// Each row's ln f, by a sum over every hidden state. The key draws grey levels.
    fn sum(&self, rows: &Rows, key: Key, run: Run) -> Result<Vec<f64>>;
}

/// The approximate posterior of some rows.
pub trait Proposal {
    /// Each row's log importance weight. If `whole`, also the state that goes with it, in the machine that is annealed.
    fn draw(&self, whole: bool, key: Key) -> (Vec<f64>, Vec<Matrix>);

    /// Draws the layers of that machine which the states leave out.
    fn draw_rest(&self, _states: &mut Vec<Matrix>, _key: Key) {}

    /// Each row's variational bound on ln f, if that has a closed form.
    fn bounds(&self) -> Vec<f64> {
        Vec::new()
    }
}

pub struct Variational<'a> {
    pub posterior: Box<dyn Posterior + 'a>,
    pub partition: Option<MachinePartition>,
    /// The draws for each row.
    pub samples: usize,
    pub isa: Isa,
}

/// Some rows, with their grey levels drawn as every estimator draws them. The first uses the random stream `first`.
pub(crate) fn observe_as_bits(
    rows: &Rows,
    chosen: impl Iterator<Item = usize>,
    first: usize,
    key: Key,
    isa: Isa,
) -> Observed {
    Observed { first, ..Observed::of(rows, &Vec::from_iter(chosen), Some(&|row| grey_key(key, row)), isa) }
}

impl Density for Variational<'_> {
    fn partition(&self) -> Option<&dyn Partition> {
        self.partition.as_ref().map(|partition| partition as _)
    }

    fn usual_methods(&self, rows: &Rows) -> Vec<Method> {
        match self.partition {
            _ if self.posterior.cost_of_sums(rows, exact::CHEAP) <= exact::CHEAP => vec![Method::Exact],
            Some(_) => vec![Method::Raise, Method::Bound],
            None => vec![Method::Bound],
        }
    }

    fn check(&self, method: Method, rows: &Rows) -> Result<()> {
        if method == Method::Exact {
            self.partition.iter().try_for_each(|partition| exact::check(&partition.exact.machine))?;
            let is_affordable = self.posterior.cost_of_sums(rows, exact::LIMIT) <= exact::LIMIT;
            require!(
                is_affordable,
                Unsuitable,
                "this model has too many hidden states to sum for each row; leave out --method"
            );
        }
        let anneals = matches!(method, Method::Ais | Method::Raise);
        require!(
            !anneals || self.partition.is_some(),
            Options,
            "this model has no Z to anneal for; use --method importance,bound"
        );
        let is_shallow = matches!(method, Method::Csl | Method::Pseudo);
        require!(!is_shallow, Options, "--method csl and pseudo are not for deep models; leave out --method");
        Ok(())
    }

    fn weigh(
        &self,
        rows: &Rows,
        Weighing { is_exact, key, .. }: Weighing,
        observer: &dyn Observer,
    ) -> Result<Vec<RowWeight>> {
        let run = Run { isa: self.isa, observer };
        if is_exact {
            return Ok(self
                .posterior
                .sum(rows, key, run)?
                .into_iter()
                .map(|log_f| RowWeight::tight((log_f, 0.0)))
                .collect());
        }
        collect_ranges(rows.len(), run, "scoring", |range| {
            let observed = observe_as_bits(rows, range.clone(), range.start, key, self.isa);
            let proposal = self.posterior.given(&observed, self.isa);
            let draw = |number: usize| proposal.draw(false, key.named("proposals").with(number as u64)).0;
            let draws = Vec::from_iter((0..self.samples).map(draw));
            let bounds = proposal.bounds();
            let of_row = |row: usize| {
                let log_weights = Vec::from_iter(draws.iter().map(|draw| draw[row]));
                let bound = bounds.get(row).map_or_else(|| mean_and_error(&log_weights, None), |&bound| (bound, 0.0));
                RowWeight { log_f: log_mean_exp_and_error(&log_weights), bound }
            };
            (0..range.len()).map(of_row).collect()
        })
    }

    fn load(&self, chains: &mut Chains, Origins { rows, row, weighing, key }: Origins) -> Vec<f64> {
        let first = chains.first;
        let key = key.named("proposals");
        let observed = observe_as_bits(rows, chains.numbers().map(row), first, weighing.key, self.isa);
        let proposal = self.posterior.given(&observed, self.isa);
        let (mut totals, mut kept) = proposal.draw(true, key);
        for key in (1..self.samples).map(|draw| key.with(draw as u64)) {
            let (log_weights, states) = proposal.draw(true, key);
            for (row, (total, log_weight)) in totals.iter_mut().zip(log_weights).enumerate() {
                if pick(&[*total, log_weight], key.named("kept").with((first + row) as u64)) == 1 {
                    copy_row_of_each(&mut kept, &states, row);
                }
                *total = log_sum_exp(&[*total, log_weight]);
            }
        }
        proposal.draw_rest(&mut kept, key);
        let has_lengths = self.partition().is_some_and(Partition::depends_on_length);
        chains.set_lengths(|chain| if has_lengths { observed.lengths[chain - first] } else { 1.0 });
        chains.put(0, &kept, |chain| chain - first);
        totals.iter().map(|total| total - (self.samples as f64).ln()).collect()
    }

    fn is_variational(&self) -> bool {
        true
    }
}
