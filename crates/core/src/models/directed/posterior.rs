//! The posterior of a directed model, for which the recognition net proposes hidden values.

use super::{Directed, label_log_f};
use crate::backend::Chains;
use crate::base::{log_sum_exp, pick};
use crate::dense::{Observed, Pass, collect_ranges, copy_row_of_each};
use crate::estimate::{
    Density, EvaluateOptions, MachinePartition, Posterior, Proposal, Variational, exact, observe_as_bits,
};
use crate::infer::{Conditional, Inference, PosteriorSampler};
use crate::machine::{Machine, Side};
use crate::models::Parameters;
use crate::rows::Rows;
use crate::units::Layer;
use crate::{Result, Run};
use harmonium_kernels::{Isa, Key, Matrix};

impl Directed {
    /// The density, with so many draws for each row unless the options give a number.
    pub(crate) fn density(&self, samples: usize, options: &EvaluateOptions, isa: Isa) -> Result<Box<dyn Density + '_>> {
        let partition = self.top.as_ref().map(|top| MachinePartition::new(top, options, isa)).transpose()?;
        Ok(Box::new(Variational {
            posterior: Box::new(self),
            partition,
            samples: options.samples.unwrap_or(samples),
            isa,
        }))
    }

    pub(crate) fn conditional(&self) -> Conditional<'_> {
        Conditional { machine: self.bottom(), base: &self.base, sampler: Box::new(self) }
    }

    fn hidden_bits(&self) -> usize {
        self.stack.up.hidden_layers().iter().map(Layer::size).sum()
    }

    /// One move of Metropolis within Gibbs (Mattei and Frellsen, 2018). The recognition net proposes hidden values for each
    /// chain's visible ones, and the free visible units are drawn from the values that stand. `hidden` holds those from the bottom
    /// up, and while it is empty every proposal is taken.
    fn metropolis(&self, inference: &Inference, chains: &mut Chains, hidden: &mut Vec<Matrix>, key: Key) {
        let stack = &self.stack;
        let isa = inference.engine.isa;
        let first = stack.up.visible;
        let observed = Observed::of_chains(chains, stack.up.visible_layers(), isa);
        let mut old = stack.start(&observed, &self.base, isa);
        let new = stack.draw_up(&old, key.named("proposal"));
        let mut standing = new.values[first..].to_vec();
        if !hidden.is_empty() {
            old.values[first..].clone_from_slice(hidden);
            (first + 1..old.values.len()).for_each(|layer| old.receive(layer));
            let [old, new] = [old, new].map(|up| stack.wake(up, &observed).log_weights(self.top_machine(), None));
            for (row, chain) in chains.numbers().enumerate() {
                if key.named("accept").with(chain as u64).uniform().ln() >= new[row] - old[row] {
                    copy_row_of_each(&mut standing, hidden, row);
                }
            }
        }
        chains.put(first, &standing[..stack.up.tier(1).len()], |chain| chain - observed.first);
        chains.sample(&inference.engine, inference.path.last(), Side::Visible, key);
        *hidden = standing;
    }
}

impl PosteriorSampler for &Directed {
    /// Far from the posterior hardly any proposal would be taken, so for the first half of the burn-in all are.
    fn run(&self, inference: &Inference, chains: &mut Chains, visit: &mut dyn FnMut(&mut Chains, &[f64])) {
        let mut hidden = Vec::new();
        let shares = vec![1.0 / inference.chains as f64; chains.len()];
        inference.group_path().draw_given(chains, 1.0, inference.key.named("start"));
        for step in 0..inference.burn_in() {
            if 2 * step < inference.burn_in() {
                hidden.clear();
            }
            self.metropolis(inference, chains, &mut hidden, inference.key.with(step as u64));
        }
        for key in inference.averaged_keys() {
            self.metropolis(inference, chains, &mut hidden, key);
            visit(chains, &shares);
        }
    }
}

impl Posterior for &Directed {
    fn given<'a>(&'a self, observed: &'a Observed, isa: Isa) -> Box<dyn Proposal + 'a> {
        Box::new(Recognition { model: self, start: self.stack.start(observed, &self.base, isa), observed })
    }

    fn cost_of_sums(&self, rows: &Rows, _: f64) -> f64 {
        let units = self.stack.down.size() + self.top_machine().map_or(0, Machine::size);
        self.top_machine().map_or(0.0, exact::cost)
            + (self.hidden_bits() as f64).exp2() * rows.len() as f64 * (20 * units + 1000) as f64
    }

    fn sum(&self, rows: &Rows, key: Key, run: Run) -> Result<Vec<f64>> {
        let stack = &self.stack;
        collect_ranges(rows.len(), run, "exact sum", |range| {
            let observed = observe_as_bits(rows, range.clone(), range.start, key, run.isa);
            let mut totals = vec![f64::NEG_INFINITY; range.len()];
            for mut rest in 0..1u64 << self.hidden_bits() {
                let mut up = Pass::new(&stack.up, 0, &observed.lengths, Vec::new(), run.isa);
                for (values, layer) in up.values.iter_mut().zip(&stack.up.layers).skip(stack.up.visible) {
                    *values = Matrix::from_fn(range.len(), layer.size(), |_, unit| (rest >> unit & 1) as f32);
                    rest >>= layer.size();
                }
                let log_p = stack.wake(up, &observed).log_p(self.top_machine(), None);
                totals.iter_mut().zip(log_p).for_each(|(total, log_p)| *total = log_sum_exp(&[*total, log_p]));
            }
            totals
        })
    }
}

/// The recognition net's q(h | v) for some rows.
struct Recognition<'a> {
    model: &'a Directed,
    start: Pass<'a>,
    observed: &'a Observed,
}

impl Proposal for Recognition<'_> {
    fn draw(&self, _: bool, key: Key) -> (Vec<f64>, Vec<Matrix>) {
        let stack = &self.model.stack;
        let mut wake = stack.wake(stack.draw_up(&self.start, key), self.observed);
        let log_weights = wake.log_weights(self.model.top_machine(), None);
        (log_weights, wake.down.values.drain(..stack.up.roots().len()).collect())
    }

    fn draw_rest(&self, states: &mut Vec<Matrix>, key: Key) {
        let Some((top, unit)) = self.model.top_machine().zip(self.model.label()) else { return };
        let each = label_log_f(top, states, self.start.isa);
        let label = |row: usize| pick(&each[row], key.named("label").with((self.observed.first + row) as u64));
        states.push(Matrix::from_fn(each.len(), unit.size(), |row, class| f32::from(class == label(row))));
    }
}
