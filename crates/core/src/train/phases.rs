//! The statistics of one update: the data's (the positive phase) and the model's (the negative phase).
//!
//! Rows of both phases stand in one list, with coefficients that are positive for data and negative for chains. The
//! gradient of a coupling is then one product: its lower layer's states, transposed, times its upper layer's responses.

use super::moves::Moves;
use super::options::{Objective, Sampler};
use super::product::{Product, Responses, Share};
use super::recorder::{Recorder, Slot, uppers};
use super::settings::Settings;
use crate::backend::engine::Engine;
use crate::machine::{Machine, Side};
use crate::mcmc::chains::Chains;
use crate::mcmc::on_device::{RemoteRows, RowWeights, Stimulus};
use crate::rows::Rows;
use crate::units::state::State;
use harmonium_kernels::{Crew, Isa, Key, Matrix, Packed};
use std::ops::Range;
use std::sync::Arc;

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
}

impl Phase {
    fn new(machine: &Machine, rows: usize, blocks: usize) -> Phase {
        let group = rows.div_ceil(16).max(10).min(rows.div_ceil(2)).max(1);
        let groups = rows.div_ceil(group);
        let edge = |block: usize| (block * groups / blocks * group).min(rows);
        let blocks =
            (0..blocks).map(|block| Chains::new(machine, edge(block), edge(block + 1) - edge(block))).collect();
        let zeros = machine.layers.iter().map(|layer| Matrix::zeros(layer.parameters.rows(), layer.size())).collect();
        Phase { blocks, rows, group, tallies: vec![zeros; groups] }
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
        let slot = |chains: &'a mut Chains| Slot {
            coefficients: &coefficients[chains.first..][..chains.len()],
            responses: shares.iter_mut().filter_map(Iterator::next).collect(),
            tallies: tallies.split_off_mut(..chains.len().div_ceil(group)).unwrap_or_default(),
            group,
            chains,
        };
        self.blocks.iter_mut().map(slot).collect()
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
    /// If the data has missing cells, every row's visible states as last drawn.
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
    pub fn run(&mut self, engine: &Engine, batch: Batch, offsets: &[Vec<f32>], settings: &Settings, key: Key) {
        let moves = Moves::new(engine, batch, settings, key);
        if engine.remote.is_some() {
            self.run_there(&moves);
        } else {
            self.run_here(&moves, offsets);
        }
        for (layer, fills) in self.fills.iter_mut().enumerate() {
            for (&row, (chains, place)) in batch.chosen.iter().zip(self.positive.places()) {
                fills.copy_row(row, &chains.states[layer], place);
            }
        }
    }

    fn run_here(&mut self, moves: &Moves, offsets: &[Vec<f32>]) {
        let Moves { engine, batch, settings, up, .. } = *moves;
        let coefficients = self.coefficients(engine.machine(), batch, settings);
        let sizes = Vec::from_iter(self.positive.blocks.iter().chain(&self.negative.blocks).map(Chains::len));
        let largest = harmonium_kernels::largest_magnitude(&coefficients);
        let mut shares = Vec::from_iter(
            self.responses.iter_mut().map(|each| each.shares(sizes.iter().copied(), largest).into_iter()),
        );
        let recorder = Recorder { engine, level: up, offsets, pseudo: settings.objective == Objective::Pseudo };
        let (of_data, of_chains) = coefficients.split_at(self.positive.rows);
        let positive = self.positive.slots(of_data, &mut shares);
        let negative = self.negative.slots(of_chains, &mut shares);
        let fills = &self.fills;

        let run_block = |(mut data, mut model): (Slot, Slot)| {
            let mut run_chains = |data: &Chains| {
                let key = moves.advance(model.chains, data);
                model.chains.sample(engine, up, Side::Hidden, key);
                recorder.receive(model.chains);
                recorder.record(&mut model);
            };
            // Persistent chains go first, so that the data meets the upward weights while they are still in cache.
            if settings.chains > 0 && settings.sampler != Sampler::Cd {
                run_chains(data.chains);
            }
            moves.load(data.chains, None, fills);
            if batch.fields.is_empty() {
                recorder.receive(data.chains);
            }
            recorder.record(&mut data);
            if settings.chains > 0 && settings.sampler == Sampler::Cd {
                run_chains(data.chains);
            }
        };
        self.crew.share(positive.into_iter().zip(negative).collect(), |blocks| blocks.into_iter().for_each(run_block));

        for (layer, (state, _)) in self.states.iter_mut().enumerate() {
            for (place, (chains, row)) in self.positive.places().chain(self.negative.places()).enumerate() {
                state.copy_row(place, &chains.states[layer], row);
            }
        }
    }

    /// On a device each phase is one block, and the gradients stay there.
    fn run_there(&mut self, moves: &Moves) {
        let Moves { engine, batch, settings, up, .. } = *moves;
        let data = &mut self.positive.blocks[0];
        let model = &mut self.negative.blocks[0];
        let of_data = relative_weights(batch.rows, batch.chosen);
        let of_chains = match settings.sampler {
            Sampler::Cd => relative_weights(batch.rows, &batch.chosen[..batch.chosen.len().min(model.len())]),
            _ => RowWeights { counted: if of_data.counted > 0 { model.len() } else { 0 }, weights: Vec::new() },
        };

        moves.load(data, self.resident.as_ref(), &self.fills);
        let stimulus = if batch.fields.is_empty() { Stimulus::Present } else { Stimulus::Given };
        data.respond_there(engine, up, stimulus, &of_data, settings.centring);
        let key = moves.advance(model, data);
        model.respond_there(engine, up, Stimulus::Drawn(key), &of_chains, settings.centring);

        let share = |rows: &RowWeights| {
            1.0 / if rows.weights.is_empty() { rows.counted.max(1) as f32 } else { rows.weights.iter().sum() }
        };
        engine.weights().set_gradients(engine.machine(), [(data, share(&of_data)), (model, -share(&of_chains))]);
    }

    /// Prepares some tiles of one coupling's product.
    pub fn product(&self, isa: Isa, coupling: usize, tiles: Range<usize>) -> Product<'_> {
        let (states, responses) = &self.states[coupling];
        Product::new(isa, states, &self.responses[*responses], tiles)
    }
}

/// The weights of the chosen rows, as shares of the largest.
fn relative_weights(rows: &Rows, chosen: &[usize]) -> RowWeights {
    let Some(all) = &rows.weights else { return RowWeights { counted: chosen.len(), weights: Vec::new() } };
    let largest = chosen.iter().map(|&row| all[row]).fold(0.0, f32::max);
    let counted = if largest > 0.0 { chosen.len() } else { 0 };
    RowWeights { counted, weights: chosen[..counted].iter().map(|&row| all[row] / largest).collect() }
}
