//! ln f of rows under a deep model, whose hidden units cannot be summed out.
//!
//! Draws from an approximate posterior give importance weights for it. One of them, picked by its weight, is also where
//! RAISE starts: the weights' mean times the reverse run's weight then has mean p_ann(v), however poor the draws are.

use crate::base::observer::Observer;
use crate::base::statistics::{jackknife_error, leave_one_out, log_mean_exp, log_sum_exp, mean_and_error};
use crate::dense::{Observed, Pass, map_ranges};
use crate::estimate::mean_field::MeanField;
use crate::estimate::missing::grey_key;
use crate::machine::network::Network;
use crate::mcmc::chains::Chains;
use crate::models::deep::{Stack, label_log_f, pick};
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use std::borrow::Cow;
use std::ops::Range;

/// What the draws say of one row, each figure with its standard error.
#[derive(Clone, Copy)]
pub struct Weighed {
    pub log_f: (f64, f64),
    /// The variational lower bound on ln f.
    pub bound: (f64, f64),
}

pub struct Latent<'a> {
    model: &'a Fitted,
    /// For a deep machine.
    guess: Option<Cow<'a, Network>>,
    /// Draws for each row.
    samples: usize,
    isa: Isa,
    key: Key,
}

/// The approximate posterior of some rows.
enum Proposal<'a> {
    Field(MeanField<'a>),
    Network(&'a Stack, Pass<'a>, &'a Observed),
}

impl Proposal<'_> {
    /// Each row's log weight. If `whole`, also the state that goes with it, in the machine that is annealed.
    fn draw(&self, whole: bool, key: Key) -> (Vec<f64>, Vec<Matrix>) {
        match self {
            Proposal::Field(field) => field.propose(whole, key),
            Proposal::Network(stack, start, observed) => {
                let (mut wake, top) = (stack.wake(stack.draw_up(start, key), observed), stack.top_model());
                let log_weights = wake.log_weights(top.map(|top| &top.machine), None);
                (log_weights, wake.down.values.drain(..stack.up.roots().len()).collect())
            }
        }
    }
}

impl<'a> Latent<'a> {
    /// `None` unless the model is deep.
    pub fn new(model: &'a Fitted, samples: usize, isa: Isa, key: Key) -> Option<Latent<'a>> {
        let guess = model.machine.is_deep().then(|| model.first_guess());
        (guess.is_some() || model.stack.is_some()).then_some(Latent { model, guess, samples, isa, key })
    }

    fn observe(&self, rows: &Rows, chosen: &[usize], first: usize) -> Observed {
        Observed { first, ..Observed::of(rows, chosen, Some(&|row| grey_key(self.key, row)), self.isa) }
    }

    fn proposal<'b>(&'b self, observed: &'b Observed) -> Proposal<'b> {
        let Fitted { machine, base, stack, .. } = self.model;
        match (stack, &self.guess) {
            (Some(stack), _) => Proposal::Network(stack, stack.start(observed, base, self.isa), observed),
            (None, guess) => {
                let guess = guess.as_ref().expect("a deep machine has one");
                Proposal::Field(MeanField::from_network(
                    (machine, guess),
                    (observed, base),
                    MeanField::SWEEPS,
                    self.isa,
                ))
            }
        }
    }

    pub fn weigh(&self, rows: &Rows, observer: &dyn Observer) -> Result<Vec<Weighed>> {
        let block = |range: Range<usize>| -> Vec<Weighed> {
            let observed = self.observe(rows, &Vec::from_iter(range.clone()), range.start);
            let (proposal, key) = (self.proposal(&observed), self.key.named("proposals"));
            let draws = Vec::from_iter((0..self.samples).map(|draw| proposal.draw(false, key.with(draw as u64)).0));
            let bounds = if let Proposal::Field(field) = &proposal { field.bounds() } else { Vec::new() };
            let of_row = |row: usize| {
                let log_weights = Vec::from_iter(draws.iter().map(|draw| draw[row]));
                Weighed {
                    log_f: (log_mean_exp(&log_weights), jackknife_error(&leave_one_out(&log_weights))),
                    bound: bounds.get(row).map_or_else(|| mean_and_error(&log_weights, None), |&bound| (bound, 0.0)),
                }
            };
            (0..range.len()).map(of_row).collect()
        };
        let mut all = Vec::new();
        map_ranges(rows.len(), (observer, "scoring"), block, |some| all.extend(some))?;
        Ok(all)
    }

    /// Sets chains of the annealed machine to states that go with their rows. Returns each one's estimate of ln f.
    pub fn start(&self, chains: &mut Chains, rows: &Rows, row: impl Fn(usize) -> usize, key: Key) -> Vec<f64> {
        let (first, count) = (chains.first, chains.len());
        let observed = self.observe(rows, &Vec::from_iter((first..first + count).map(row)), first);
        let proposal = self.proposal(&observed);
        let (mut totals, mut kept) = proposal.draw(true, key);
        for key in (1..self.samples).map(|draw| key.with(draw as u64)) {
            let (log_weights, state) = proposal.draw(true, key);
            for (row, (total, log_weight)) in totals.iter_mut().zip(log_weights).enumerate() {
                if pick(&[*total, log_weight], key.named("kept").with((first + row) as u64)) == 1 {
                    kept.iter_mut()
                        .zip(&state)
                        .for_each(|(kept, state)| kept.row_mut(row).copy_from_slice(state.row(row)));
                }
                *total = log_sum_exp(&[*total, log_weight]);
            }
        }
        let machine = &self.model.undirected().machine;
        if let Some(classes) = self.model.label_units().filter(|_| self.model.stack.is_some()) {
            let each = label_log_f(machine, &kept, self.isa);
            let label = |row: usize| pick(&each[row], key.named("label").with((first + row) as u64));
            kept.push(Matrix::from_fn(count, classes, |row, class| f32::from(class == label(row))));
        }
        chains.set_lengths(|chain| if machine.has_counts() { observed.lengths[chain - first] } else { 1.0 });
        chains.put(0, &kept, |chain| chain - first);
        totals.iter().map(|total| total - (self.samples as f64).ln()).collect()
    }

    /// Roughly the work, in units visited, of [`Latent::sum`] over so many rows.
    pub fn cost_of_sum(stack: &Stack, rows: usize) -> f64 {
        let bits = stack.up.hidden_layers().iter().map(|layer| layer.size() as f64).sum::<f64>();
        let top = stack.top_model().map_or(0, |top| top.machine.size());
        bits.exp2() * rows as f64 * (20 * (stack.down.size() + top) + 1000) as f64
    }

    /// Each row's ln f, by a sum over every state of the directed layers.
    pub fn sum(&self, stack: &Stack, rows: &Rows, observer: &dyn Observer) -> Result<Vec<f64>> {
        let bits: usize = stack.up.hidden_layers().iter().map(|layer| layer.size()).sum();
        let block = |range: Range<usize>| {
            let observed = self.observe(rows, &Vec::from_iter(range.clone()), range.start);
            let mut totals = vec![f64::NEG_INFINITY; range.len()];
            for mut rest in 0..1u64 << bits {
                let mut up = Pass::new(&stack.up, (0, &observed.lengths), Vec::new(), self.isa);
                for (values, layer) in up.values.iter_mut().zip(&stack.up.layers).skip(stack.up.visible) {
                    *values = Matrix::from_fn(range.len(), layer.size(), |_, unit| (rest >> unit & 1) as f32);
                    rest >>= layer.size();
                }
                let log_p = stack.wake(up, &observed).log_p(stack.top_model().map(|top| &top.machine), None);
                totals.iter_mut().zip(log_p).for_each(|(total, log_p)| *total = log_sum_exp(&[*total, log_p]));
            }
            totals
        };
        let mut all = Vec::new();
        map_ranges(rows.len(), (observer, "exact sum"), block, |some| all.extend(some))?;
        Ok(all)
    }
}
