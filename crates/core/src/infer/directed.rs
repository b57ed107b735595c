//! Samples and posteriors of directed models.

use super::sample::{Conditions, Drawn, SampleOptions, sample};
use crate::backend::engine::Engine;
use crate::base::error::require;
use crate::base::observer::Observer;
use crate::dense::{Observed, map_ranges, to_rows};
use crate::machine::Side;
use crate::machine::path::Path;
use crate::mcmc::chains::Chains;
use crate::mcmc::population::no_rows;
use crate::models::deep::Stack;
use crate::rows::{Cells, Part, Rows};
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use std::ops::Range;

/// Samples of the top machine, if there is one, and then one pass down.
pub fn sample_down(
    (model, stack): (&Fitted, &Stack),
    count: usize,
    conditions: Conditions,
    options: &SampleOptions,
    isa: Isa,
    observer: &dyn Observer,
) -> Result<Drawn> {
    require!(
        model.code().is_none(),
        Unsuitable,
        "an autoencoder has no distribution to sample; train with --model dbn"
    );
    require!(
        conditions.from.is_none() && conditions.fixed.is_none(),
        Options,
        "this model draws its rows in one pass from the top, so it takes neither --from nor --fix; to hold some cells, use \
         `complete --draws`"
    );
    let top = match stack.top_model() {
        Some(top) => {
            let fixed = conditions.label.map(|label| {
                let parts = top.machine.visible_layers().iter().zip([f32::NAN, label.into()]);
                let part = |(layer, cell): (&crate::units::layer::Layer, f32)| Part {
                    units: layer.units,
                    columns: layer.columns,
                    cells: Cells::Floats(vec![cell; layer.columns]),
                };
                Rows::new(parts.map(part).collect())
            });
            let conditions = Conditions { fixed: fixed.as_ref(), ..Conditions::default() };
            Some(sample(top, count, conditions, &SampleOptions { length: None, ..options.clone() }, isa, observer)?)
        }
        None => {
            let SampleOptions { sampler: None, sweeps: None, temperature: None, .. } = options else {
                return Err(has_no_chains());
            };
            options.clamp_hidden.is_empty().then_some(None).ok_or_else(has_no_chains)?
        }
    };
    let rows = pass_down(
        model,
        top.as_ref().map(|top| &top.rows),
        (count, options.length),
        (isa, Key::new(options.seed)),
        observer,
    )?;
    Ok(Drawn { rows, mixing: top.and_then(|top| top.mixing) })
}

fn has_no_chains() -> crate::Error {
    let flags = "--sampler, --sweeps, --temperature and --clamp-hidden";
    crate::Error::Options(format!("a Helmholtz machine is sampled exactly, with no chain; leave out {flags}"))
}

/// So many rows of a directed model, from these rows of its top machine.
pub fn pass_down(
    model: &Fitted,
    top: Option<&Rows>,
    (count, length): (usize, Option<usize>),
    (isa, key): (Isa, Key),
    observer: &dyn Observer,
) -> Result<Rows> {
    let (stack, mut rows) = (model.stack.as_ref().expect("the model is directed"), no_rows(&model.machine));
    let block = |range: Range<usize>| {
        let typical = |row: usize| model.lengths[key.named("length").with(row as u64).below(model.lengths.len())];
        let lengths = Vec::from_iter(range.clone().map(|row| length.map_or(typical(row), |length| length as f32)));
        let top = top.map(|top| Observed::of(top, &Vec::from_iter(range.clone()), None, isa).cells);
        let top = top.into_iter().flatten().take(stack.down.visible).collect();
        stack.dream(top, (range.start, &lengths), isa, key.named("down")).values.split_off(stack.depth())
    };
    map_ranges(count, (observer, "sampling"), block, |values| to_rows(&model.base, &values, &mut rows))?;
    Ok(rows)
}

/// Metropolis within Gibbs (Mattei and Frellsen, 2018): the recognition net proposes hidden values for a chain's visible
/// ones, and the free visible units are drawn from those that stand. The chains are those of the model's bottom layers.
pub struct MetropolisWithinGibbs<'a> {
    stack: &'a Stack,
    engine: &'a Engine,
    path: &'a Path,
    /// The hidden layers from the bottom up; empty while every proposal is taken.
    hidden: Vec<Matrix>,
}

impl<'a> MetropolisWithinGibbs<'a> {
    pub fn new(stack: &'a Stack, engine: &'a Engine, path: &'a Path) -> MetropolisWithinGibbs<'a> {
        MetropolisWithinGibbs { stack, engine, path, hidden: Vec::new() }
    }

    /// Far from the posterior hardly any proposal would be taken, so for the first half of the way all are.
    pub fn anneal_and_burn_in(&mut self, chains: &mut Chains, steps: usize, key: Key) {
        chains.sample(self.engine, self.path.first(), Side::Visible, key.named("start"));
        for step in 0..steps {
            (2 * step < steps).then(|| self.hidden.clear());
            self.step(chains, key.with(step as u64));
        }
    }

    pub fn step(&mut self, chains: &mut Chains, key: Key) {
        let (stack, isa, first) = (self.stack, self.engine.isa, self.stack.up.visible);
        let observed = Observed::of_chains(chains, stack.up.visible_layers(), isa);
        let (mut old, top) = (stack.start(&observed, &[], isa), stack.top_model().map(|top| &top.machine));
        let new = stack.draw_up(&old, key.named("proposal"));
        let mut hidden = new.values[first..].to_vec();
        if !self.hidden.is_empty() {
            old.values[first..].clone_from_slice(&self.hidden);
            (first + 1..old.values.len()).for_each(|layer| old.receive(layer));
            let [old, new] = [old, new].map(|up| stack.wake(up, &observed).log_weights(top, None));
            let refused = |&row: &usize| {
                key.named("accept").with((chains.first + row) as u64).uniform().ln() >= new[row] - old[row]
            };
            for row in (0..chains.len()).filter(refused) {
                hidden
                    .iter_mut()
                    .zip(&self.hidden)
                    .for_each(|(new, old)| new.row_mut(row).copy_from_slice(old.row(row)));
            }
        }
        chains.put(first, &hidden[..stack.up.tier(1).len()], |chain| chain - observed.first);
        chains.sample(self.engine, self.path.last(), Side::Visible, key);
        self.hidden = hidden;
    }
}
