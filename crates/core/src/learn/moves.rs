//! How the chains of an update's two phases come by their states.

use super::{Batch, HiddenIsing, Sampler, Settings, UpdateContext};
use crate::backend::{Chains, ClampedSweeps, Engine};
use crate::machine::{Level, Side};
use crate::mcmc::Collapsed;
use crate::units::State;
use harmonium_kernels::Key;

/// What the blocks of one update share.
pub struct Moves<'a> {
    pub engine: &'a Engine,
    pub batch: Batch<'a>,
    pub settings: &'a Settings,
    /// Whether the negative phase starts again from the data.
    pub restarts: bool,
    /// The models that hidden units, and visible ones, are drawn under.
    pub up: Level<'a>,
    down: Level<'a>,
    collapsed: Option<Collapsed>,
    key: Key,
}

impl<'a> Moves<'a> {
    pub fn new(engine: &'a Engine, batch: Batch<'a>, restarts: bool, context: UpdateContext<'a>) -> Moves<'a> {
        let settings = context.settings;
        let [up, down] = context.scales.map(|beta| Level { beta, layers: &engine.machine().layers });
        let collapses = !restarts && settings.sweeps > 1 && up.beta == 1.0;
        let collapsed = collapses.then(|| Collapsed::new(engine)).flatten();
        Moves { engine, batch, settings, restarts, up, down, collapsed, key: context.key.with(context.update) }
    }

    /// The key that draws the batch's grey levels as bits.
    pub fn grey_key(&self) -> Key {
        self.key.with(0)
    }

    /// The row of data that a chain of the positive phase stands for.
    fn source(&self, chain: usize) -> usize {
        self.batch.chosen[chain % self.batch.chosen.len()]
    }

    /// Puts the batch into chains of the positive phase. `fills` are every row's states as last drawn, if there are any that must be.
    pub fn load(&self, chains: &mut Chains, fills: &[State]) {
        let Batch { rows, chosen, drawn, fields, .. } = self.batch;
        if drawn.is_empty() {
            chains.load(self.engine, rows, |row| (self.source(row), self.grey_key().with(row as u64)));
        } else {
            chains.set_lengths(|row| self.engine.machine.length_of(rows, self.source(row)));
            chains.put(0, drawn, |row| row % chosen.len());
        }
        if !fills.is_empty() {
            self.refresh_unobserved(chains, fills);
        }
        if !fields.is_empty() {
            chains.put_inputs(self.engine, fields, |row| row % chosen.len());
        }
    }

    /// Each row's missing cells and hidden units are a persistent chain of their own, moved with the observed cells clamped.
    fn refresh_unobserved(&self, chains: &mut Chains, fills: &[State]) {
        chains.clamp_observed(self.engine.machine(), self.batch.rows, |chain| self.source(chain));
        let mut last = chains.states[..fills.len()].to_vec();
        // A checkpoint keeps no words, so an absent document starts afresh.
        for (state, fills) in last.iter_mut().zip(fills).filter(|pair| !matches!(pair.1, State::Words(_))) {
            (0..chains.len()).for_each(|row| state.copy_row(row, fills, self.source(chains.first + row)));
        }
        chains.start_free_units_at(last);
        let sweeps = ClampedSweeps { up: self.up, down: self.down, count: self.batch.sweeps, key: self.key.with(1) };
        self.engine.backend().sweep_clamped(self.engine, chains, &sweeps);
    }

    /// The Ising model that stands in for all but the last sweep of persistent chains, if building it pays.
    pub fn hidden_ising(&self) -> Option<HiddenIsing> {
        let Settings { sampler, chains, sweeps, .. } = *self.settings;
        let machine = self.engine.machine();
        let is_free = sampler == Sampler::Grouped && sweeps > 1 && self.up.beta == 1.0 && self.down.beta == 1.0;
        // Its couplings cost as much as a sweep of half as many chains as there are hidden units.
        let pays = HiddenIsing::suits(machine) && machine.hidden_layers()[0].size() <= 4 * chains * sweeps;
        (is_free && pays).then(|| HiddenIsing::new(self.engine))
    }

    /// [`Moves::advance`] by that model.
    pub fn advance_by(&self, ising: &HiddenIsing, chains: &mut Chains) -> Key {
        let key = self.key.with(2);
        ising.advance(chains, self.settings.sweeps - 1, key.named("Ising"));
        chains.sample(self.engine, self.down, Side::Visible, key);
        key
    }

    /// Sweeps chains of the negative phase, from the `data` if they are not persistent. The last draw of the hidden side is
    /// left to the caller, who needs its inputs too. Returns the key of that draw.
    pub fn advance(&self, chains: &mut Chains, data: &Chains) -> Key {
        if self.restarts {
            chains.restart_from(data);
            chains.sample(self.engine, self.up, Side::Hidden, self.key);
        }
        let last = self.settings.sweeps as u64 - 1;
        let key_of = |sweep: u64| self.key.with(2).with(sweep);
        if let Some(collapsed) = &self.collapsed {
            collapsed.advance(self.engine, chains, &Vec::from_iter((0..last).map(key_of)));
        } else {
            for key in (0..last).map(key_of) {
                chains.sample(self.engine, self.down, Side::Visible, key);
                chains.sample(self.engine, self.up, Side::Hidden, key);
            }
        }
        chains.sample(self.engine, self.down, Side::Visible, key_of(last));
        key_of(last)
    }
}
