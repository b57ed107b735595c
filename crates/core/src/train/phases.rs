//! The statistics of one update: the data's (the positive phase) and the model's (the negative phase).
//!
//! Rows of both phases stand in one list, with coefficients that are positive for data and negative for chains. The
//! gradient of a coupling is then one product: its lower layer's states, transposed, times its upper layer's responses.

use super::options::{Objective, Sampler};
use super::product::{Product, Responses, Share};
use super::recorder::{Recorder, Slot, uppers};
use super::settings::Settings;
use crate::chains::Chains;
use crate::collapsed::Collapsed;
use crate::device::{Later, RemoteRows, fill};
use crate::engine::Engine;
use crate::level::Level;
use crate::machine::{Machine, Side};
use crate::rows::Rows;
use crate::state::State;
use harmonium_kernels::{Crew, Isa, Key, Matrix, Packed};
use std::ops::Range;
use std::sync::Arc;

/// Clamped sweeps that refresh a row's gaps at each use.
const GAP_SWEEPS: u64 = 3;
/// A document counts as one row, whatever its length; this keeps the shortest from counting too much for each word.
const SHORT_DOCUMENT: f32 = 10.0;

/// The data of one update.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub rows: &'a Rows,
    pub chosen: &'a [usize],
    /// Values that stand for those rows in the machine's first layers, in place of their own cells.
    pub drawn: &'a [Matrix],
    /// In a deep machine, the mean-field inputs that they were drawn from.
    pub fields: &'a [Matrix],
}

/// The coefficients of an average over rows, or over their words, from each row's weight and length.
pub fn average(rows: &[(f32, f32)], sign: f32) -> Vec<f32> {
    let per_word = |&(weight, length): &(f32, f32)| weight / (length + SHORT_DOCUMENT);
    let total: f32 = rows.iter().map(|row| per_word(row) * row.1).sum();
    rows.iter().map(|row| if total > 0.0 { sign * per_word(row) / total } else { 0.0 }).collect()
}

/// The chains of one phase. Rows are summed in fixed groups, and each block holds whole groups, so that sums do not
/// depend on the number of blocks.
pub struct Phase {
    pub blocks: Vec<Chains>,
    rows: usize,
    group: usize,
    /// For each group and layer, the sum of coefficients times statistics.
    tallies: Vec<Vec<Matrix>>,
    /// For each block.
    pending: Vec<Vec<Later>>,
}

impl Phase {
    fn new(machine: &Machine, rows: usize, blocks: usize) -> Phase {
        let group = rows.div_ceil(16).max(10).min(rows.div_ceil(2)).max(1);
        let groups = rows.div_ceil(group);
        let edge = |block: usize| (block * groups / blocks * group).min(rows);
        let pending = (0..blocks).map(|_| Vec::new()).collect();
        let blocks =
            (0..blocks).map(|block| Chains::new(machine, edge(block), edge(block + 1) - edge(block))).collect();
        let zeros = machine.layers.iter().map(|layer| Matrix::zeros(layer.parameters.rows(), layer.size())).collect();
        Phase { blocks, rows, group, tallies: vec![zeros; groups], pending }
    }

    /// Each chain's block and its row there.
    pub fn places(&self) -> impl Iterator<Item = (&Chains, usize)> {
        self.blocks.iter().flat_map(|chains| (0..chains.len()).map(move |row| (chains, row)))
    }

    /// Splits the phase's share of the coefficients and the responses among its blocks.
    fn slots<'a>(
        &'a mut self,
        coefficients: &'a [f32],
        shares: &mut [impl Iterator<Item = Share<'a>>],
    ) -> Vec<Slot<'a>> {
        let (mut tallies, group) = (&mut self.tallies[..], self.group);
        let slot = |(chains, pending): (&'a mut Chains, _)| Slot {
            pending,
            coefficients: &coefficients[chains.first..][..chains.len()],
            responses: shares.iter_mut().filter_map(Iterator::next).collect(),
            tallies: tallies.split_off_mut(..chains.len().div_ceil(group)).unwrap_or_default(),
            group,
            chains,
        };
        self.blocks.iter_mut().zip(&mut self.pending).map(slot).collect()
    }

    /// The phase's statistics for one layer.
    pub fn total(&self, layer: usize) -> Option<Matrix> {
        let mut total = self.tallies.first()?[layer].clone();
        for tally in &self.tallies[1..] {
            total.all_mut().iter_mut().zip(tally[layer].all()).for_each(|(total, part)| *total += part);
        }
        Some(total)
    }
}

/// Both phases, and the two factors of the weights' gradient.
pub struct Phases {
    /// A member for each block of a phase.
    pub crew: Arc<Crew>,
    pub positive: Phase,
    pub negative: Phase,
    /// If the data has gaps, every row's visible states as last drawn.
    pub fills: Vec<State>,
    /// The rows, if a device holds them.
    pub(super) resident: Option<RemoteRows>,
    /// For each coupling, its lower layer's states in both phases, and the number of its upper layer's responses.
    states: Vec<(State, usize)>,
    responses: Vec<Responses>,
}

impl Phases {
    pub fn new(machine: &Machine, settings: &Settings, threads: usize) -> Phases {
        let rows = settings.batch + settings.chains;
        // Both phases share one step, on which the responses of far more chains than rows would round to nothing.
        let alike = settings.chains <= 16 * settings.batch;
        let bounded =
            machine.layers.iter().all(|layer| layer.units.choices().is_some()) && rows <= Packed::LONGEST_LIST && alike;
        Phases {
            crew: Arc::new(Crew::new(threads)),
            positive: Phase::new(machine, settings.batch, threads),
            negative: Phase::new(machine, settings.chains, threads),
            fills: Vec::new(),
            resident: None,
            states: machine
                .couplings
                .iter()
                .map(|c| (State::zeros(&machine.layers[c.lower], rows), c.upper - uppers(machine).start))
                .collect(),
            responses: machine.layers[uppers(machine)]
                .iter()
                .map(|upper| match bounded {
                    true => Responses::Packed(Packed::zeros(rows, upper.size())),
                    false => Responses::Floats(Matrix::zeros(rows, upper.size())),
                })
                .collect(),
        }
    }

    /// Each phase is an average over its own rows, or words. A short batch is filled up with rows that count nothing.
    fn coefficients(&self, machine: &Machine, Batch { rows, chosen, .. }: Batch, settings: &Settings) -> Vec<f32> {
        let length = |row: usize| if machine.has_counts() { rows.length(row) } else { 1.0 };
        let mut data: Vec<(f32, f32)> = chosen.iter().map(|&row| (rows.weight(row), length(row))).collect();
        data.resize(self.positive.rows, (0.0, 1.0));
        let chains = match settings.sampler {
            _ if data.iter().all(|(weight, length)| weight * length == 0.0) => vec![(0.0, 1.0); self.negative.rows],
            Sampler::Cd => data[..self.negative.rows].to_vec(),
            _ => self.negative.places().map(|(chains, row)| (1.0, chains.lengths[row])).collect(),
        };
        [average(&data, 1.0), average(&chains, -1.0)].concat()
    }

    /// Runs both phases on one batch.
    pub fn run(&mut self, engine: &Engine, data: Batch, offsets: &[Vec<f32>], settings: &Settings, key: Key) {
        let (machine, Batch { rows, chosen: batch, drawn, fields }) = (engine.machine(), data);
        let [up, down] = settings.scales().map(|beta| Level { beta, layers: &machine.layers });
        let coefficients = self.coefficients(machine, data, settings);
        let sizes = Vec::from_iter(self.positive.blocks.iter().chain(&self.negative.blocks).map(Chains::len));
        let largest = harmonium_kernels::largest_magnitude(&coefficients);
        let mut shares = Vec::from_iter(
            self.responses.iter_mut().map(|each| each.shares(sizes.iter().copied(), largest).into_iter()),
        );
        let recorder = Recorder { engine, level: up, offsets, pseudo: settings.objective == Objective::Pseudo };
        let (of_data, of_chains) = coefficients.split_at(self.positive.rows);
        let positive = self.positive.slots(of_data, &mut shares);
        let negative = self.negative.slots(of_chains, &mut shares);
        let collapsed = (settings.sampler != Sampler::Cd && settings.sweeps > 1 && up.beta == 1.0)
            .then(|| Collapsed::new(engine))
            .flatten();
        let (fills, source) = (&self.fills, |row: usize| batch[row % batch.len()]);
        let [grey_key, gap_key, chain_key] = [0, 1, 2].map(|purpose| key.with(purpose));

        let run_block = |(mut data, mut model): (Slot, Slot)| {
            // Persistent chains go first, so that the data meets the upward weights while they are still in cache.
            let mut run_chains = |data: &Chains| {
                if settings.sampler == Sampler::Cd {
                    model.chains.restart_from(data);
                    model.chains.sample(engine, up, Side::Hidden, key);
                }
                for key in (0..settings.sweeps).map(|sweep| (sweep, chain_key.with(sweep as u64))) {
                    match &collapsed {
                        Some(collapsed) if key.0 + 1 < settings.sweeps => {
                            collapsed.sweep(engine, model.chains, |_, own| own, key.1, None)
                        }
                        _ => {
                            model.chains.sample(engine, down, Side::Visible, key.1);
                            model.chains.sample(engine, up, Side::Hidden, key.1);
                        }
                    }
                }
                recorder.receive(model.chains);
                recorder.record(&mut model);
            };
            if settings.chains > 0 && settings.sampler != Sampler::Cd {
                run_chains(data.chains);
            }
            if let Some(resident) = &self.resident {
                data.chains.load_there(engine, resident, source, grey_key);
            } else if drawn.is_empty() {
                data.chains.load(engine, rows, |row| (source(row), grey_key.with(row as u64)));
            } else {
                data.chains.set_lengths(|row| if machine.has_counts() { rows.length(source(row)) } else { 1.0 });
                data.chains.put(0, drawn, |row| row % batch.len());
            }
            if !fills.is_empty() {
                refresh_gaps(data.chains, (engine, [up, down]), rows, fills, &source, gap_key);
            }
            match fields {
                [] => recorder.receive(data.chains),
                _ => data.chains.put_inputs(engine, fields, |row| row % batch.len()),
            }
            recorder.record(&mut data);
            if settings.chains > 0 && settings.sampler == Sampler::Cd {
                run_chains(data.chains);
            }
        };
        self.crew.share(positive.into_iter().zip(negative).collect(), |blocks| blocks.into_iter().for_each(run_block));

        if let Some(remote) = &engine.remote {
            for (index, coupling) in machine.couplings.iter().enumerate() {
                let factors = |phase| Chains::factors(phase, coupling.lower, coupling.upper);
                remote.set_product(index, &[&self.positive.blocks[0], &self.negative.blocks[0]].map(factors));
            }
            for Phase { tallies, pending, .. } in [&mut self.positive, &mut self.negative] {
                tallies[0].iter_mut().zip(pending[0].drain(..)).for_each(|(tally, later)| fill(tally, later));
            }
            if self.fills.is_empty() {
                return;
            }
        }
        for (layer, (state, _)) in self.states.iter_mut().enumerate() {
            for (place, (chains, row)) in self.positive.places().chain(self.negative.places()).enumerate() {
                state.copy_row(place, &chains.states[layer], row);
            }
            if let Some(fills) = self.fills.get_mut(layer) {
                batch.iter().enumerate().for_each(|(place, &row)| fills.copy_row(row, state, place));
            }
        }
    }

    /// Prepares some tiles of one coupling's product.
    pub fn product(&self, isa: Isa, coupling: usize, tiles: Range<usize>) -> Product<'_> {
        let (states, responses) = &self.states[coupling];
        Product::new(isa, states, &self.responses[*responses], tiles)
    }
}

/// Each row's gaps are a persistent chain of their own, moved with the observed cells clamped.
fn refresh_gaps(
    chains: &mut Chains,
    (engine, [up, down]): (&Engine, [Level; 2]),
    rows: &Rows,
    fills: &[State],
    source: &dyn Fn(usize) -> usize,
    key: Key,
) {
    chains.clamp_observed(engine.machine(), rows, source);
    let mut last = chains.states[..fills.len()].to_vec();
    // A checkpoint keeps no words, so an absent document starts afresh.
    for (state, fills) in last.iter_mut().zip(fills).filter(|pair| !matches!(pair.1, State::Words(_))) {
        (0..chains.len()).for_each(|row| state.copy_row(row, fills, source(chains.first + row)));
    }
    chains.start_free_units_at(last);
    for key in (0..GAP_SWEEPS).map(|sweep| key.with(sweep)) {
        chains.sample(engine, up, Side::Hidden, key);
        chains.sample(engine, down, Side::Visible, key);
    }
}
