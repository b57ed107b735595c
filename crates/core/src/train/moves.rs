//! How the chains of an update's two phases come by their states.

use super::options::Sampler;
use super::phases::Batch;
use super::settings::Settings;
use crate::backend::engine::Engine;
use crate::machine::Side;
use crate::machine::path::Level;
use crate::mcmc::chains::Chains;
use crate::mcmc::collapsed::Collapsed;
use crate::mcmc::on_device::RemoteRows;
use crate::units::state::State;
use harmonium_kernels::Key;

/// Clamped sweeps that refresh a row's missing cells at each use.
const MISSING_SWEEPS: u64 = 3;

/// What the blocks of one update share.
pub struct Moves<'a> {
    pub engine: &'a Engine,
    pub batch: Batch<'a>,
    pub settings: &'a Settings,
    /// The models that hidden units, and visible ones, are drawn under.
    pub up: Level<'a>,
    down: Level<'a>,
    collapsed: Option<Collapsed>,
    key: Key,
}

impl<'a> Moves<'a> {
    pub fn new(engine: &'a Engine, batch: Batch<'a>, settings: &'a Settings, key: Key) -> Moves<'a> {
        let [up, down] = settings.scales().map(|beta| Level { beta, layers: &engine.machine().layers });
        let collapses = settings.sampler != Sampler::Cd && settings.sweeps > 1 && up.beta == 1.0;
        let collapsed = collapses.then(|| Collapsed::new(engine)).flatten();
        Moves { engine, batch, settings, up, down, collapsed, key }
    }

    /// The row of data that a chain of the positive phase stands for.
    fn source(&self, chain: usize) -> usize {
        self.batch.chosen[chain % self.batch.chosen.len()]
    }

    /// Puts the batch into chains of the positive phase. `fills` are every row's visible states as last drawn, if the data
    /// has missing cells.
    pub fn load(&self, chains: &mut Chains, resident: Option<&RemoteRows>, fills: &[State]) {
        let Batch { rows, chosen, drawn, fields } = self.batch;
        let grey_key = self.key.with(0);
        if let Some(resident) = resident {
            chains.load_there(self.engine, resident, chosen, grey_key);
        } else if drawn.is_empty() {
            chains.load(self.engine, rows, |row| (self.source(row), grey_key.with(row as u64)));
        } else {
            let has_counts = self.engine.machine().has_counts();
            chains.set_lengths(|row| if has_counts { rows.length(self.source(row)) } else { 1.0 });
            chains.put(0, drawn, |row| row % chosen.len());
        }
        if !fills.is_empty() {
            self.refresh_missing(chains, fills);
        }
        if !fields.is_empty() {
            chains.put_inputs(self.engine, fields, |row| row % chosen.len());
        }
    }

    /// Each row's missing cells are a persistent chain of their own, moved with the observed cells clamped.
    fn refresh_missing(&self, chains: &mut Chains, fills: &[State]) {
        chains.clamp_observed(self.engine.machine(), self.batch.rows, |chain| self.source(chain));
        let mut last = chains.states[..fills.len()].to_vec();
        // A checkpoint keeps no words, so an absent document starts afresh.
        for (state, fills) in last.iter_mut().zip(fills).filter(|pair| !matches!(pair.1, State::Words(_))) {
            (0..chains.len()).for_each(|row| state.copy_row(row, fills, self.source(chains.first + row)));
        }
        chains.start_free_units_at(last);
        for key in (0..MISSING_SWEEPS).map(|sweep| self.key.with(1).with(sweep)) {
            chains.sample(self.engine, self.up, Side::Hidden, key);
            chains.sample(self.engine, self.down, Side::Visible, key);
        }
    }

    /// Sweeps chains of the negative phase, from the `data` if they are not persistent. The last draw of the hidden side is
    /// left to the caller, who needs its inputs too. Returns the key of that draw.
    pub fn advance(&self, chains: &mut Chains, data: &Chains) -> Key {
        if self.settings.sampler == Sampler::Cd {
            chains.restart_from(data);
            chains.sample(self.engine, self.up, Side::Hidden, self.key);
        }
        let last = self.settings.sweeps as u64 - 1;
        let key_of = |sweep: u64| self.key.with(2).with(sweep);
        for key in (0..last).map(key_of) {
            if let Some(collapsed) = &self.collapsed {
                collapsed.sweep(self.engine, chains, |_, own| own, key, None);
            } else {
                chains.sample(self.engine, self.down, Side::Visible, key);
                chains.sample(self.engine, self.up, Side::Hidden, key);
            }
        }
        chains.sample(self.engine, self.down, Side::Visible, key_of(last));
        key_of(last)
    }
}
