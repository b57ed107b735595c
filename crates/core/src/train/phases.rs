//! The statistics of one update: the data's (the positive phase) and the model's (the negative phase).
//!
//! Rows of both phases stand in one list, with coefficients that are positive for data and negative for chains. The
//! weights' gradient is then one product: visible states, transposed, times the rows' responses.

use super::options::{Objective, Sampler};
use super::product::{Product, Responses, Share};
use super::settings::Settings;
use crate::chains::Chains;
use crate::collapsed::Collapsed;
use crate::engine::Engine;
use crate::machine::{Machine, Side};
use crate::rows::Rows;
use crate::state::State;
use harmonium_kernels::{Crew, Isa, Key, Matrix, Packed};
use itertools::izip;
use std::ops::Range;

/// Clamped sweeps that refresh a row's gaps at each use.
const GAP_SWEEPS: u64 = 3;
/// A document counts as one row, whatever its length; this keeps the shortest from counting too much for each word.
const SHORT_DOCUMENT: f32 = 10.0;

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
    fn slots<'a>(&'a mut self, coefficients: &'a [f32], shares: impl Iterator<Item = Share<'a>>) -> Vec<Slot<'a>> {
        let (mut tallies, group) = (&mut self.tallies[..], self.group);
        let slot = |(chains, responses): (&'a mut Chains, Share<'a>)| Slot {
            coefficients: &coefficients[chains.first..][..chains.len()],
            responses,
            tallies: tallies.split_off_mut(..chains.len().div_ceil(group)).unwrap_or_default(),
            group,
            chains,
        };
        self.blocks.iter_mut().zip(shares).map(slot).collect()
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

/// One block, with the places that its results go.
struct Slot<'a> {
    chains: &'a mut Chains,
    coefficients: &'a [f32],
    responses: Share<'a>,
    tallies: &'a mut [Vec<Matrix>],
    group: usize,
}

/// What all slots share.
#[derive(Clone, Copy)]
struct Recorder<'a> {
    engine: &'a Engine,
    /// What is subtracted from the hidden means.
    offsets: &'a [f32],
    pseudo: bool,
}

impl Recorder<'_> {
    fn record(self, slot: &mut Slot) {
        let (isa, machine, chains) = (self.engine.isa, self.engine.machine(), &mut *slot.chains);
        let upper = machine.couplings[0].upper;
        chains.receive(self.engine, if self.pseudo { Side::Visible } else { Side::Hidden });
        slot.tallies.iter_mut().flatten().for_each(|tally| tally.all_mut().fill(0.0));
        let mut means = Matrix::zeros(1, machine.layers[upper].size());
        let means = means.all_mut();
        for (row, &coefficient) in slot.coefficients.iter().enumerate() {
            let tally = &mut slot.tallies[row / slot.group];
            if machine.is_lateral() {
                // The layer responds with its own state or, for the pseudo-likelihood, with what was not foreseen of it.
                means.fill(0.0);
                if self.pseudo {
                    machine.layers[0].units.unit().mean(chains.given(self.engine, machine.level(), 0, row), means);
                    means.iter_mut().for_each(|mean| *mean = -*mean);
                }
                chains.states[0].add_to(isa, row, 1.0, means);
            } else {
                for (layer, state, tally) in izip!(machine.visible_layers(), &chains.states, &mut *tally) {
                    state.add_to(isa, row, coefficient, tally.row_mut(0));
                    if let State::Reals(reals) = state {
                        layer.units.unit().add_shape_statistics(reals.row(row), coefficient, tally);
                    }
                }
                let given = chains.given(self.engine, machine.level(), upper, row);
                given.layer.units.unit().mean(given, means);
                given.layer.units.unit().add_expected_shape_statistics(given, coefficient, &mut tally[upper]);
            }
            let (cells, per_word) =
                (izip!(&mut *means, tally[upper].row_mut(0), self.offsets), coefficient * chains.lengths[row]);
            isa.vectorise(
                #[inline(always)]
                || {
                    for (mean, tally, offset) in cells {
                        *tally += per_word * *mean;
                        *mean = coefficient * (*mean - offset);
                    }
                },
            );
            match &mut slot.responses {
                Share::Packed(band) => isa.pack_row(means, band, row),
                Share::Floats(floats) => floats[row * means.len()..][..means.len()].copy_from_slice(means),
            }
        }
    }
}

/// Both phases, and the two factors of the weights' gradient.
pub struct Phases {
    /// A member for each block of a phase.
    pub crew: Crew,
    pub positive: Phase,
    pub negative: Phase,
    /// If the data has gaps, every row's visible states as last drawn.
    pub fills: Vec<State>,
    /// The visible states of both phases.
    states: Vec<State>,
    responses: Responses,
}

impl Phases {
    pub fn new(machine: &Machine, settings: &Settings, threads: usize) -> Phases {
        let rows = settings.batch + settings.chains;
        let upper = &machine.layers[machine.layers.len() - 1];
        // Both phases share one step, on which the responses of far more chains than rows would round to nothing.
        let alike = settings.chains <= 16 * settings.batch;
        let bounded =
            machine.layers.iter().all(|layer| layer.units.choices().is_some()) && rows <= Packed::LONGEST_LIST && alike;
        Phases {
            crew: Crew::new(threads),
            positive: Phase::new(machine, settings.batch, threads),
            negative: Phase::new(machine, settings.chains, threads),
            fills: Vec::new(),
            states: machine.visible_layers().iter().map(|layer| State::zeros(layer, rows)).collect(),
            responses: match bounded {
                true => Responses::Packed(Packed::zeros(rows, upper.size())),
                false => Responses::Floats(Matrix::zeros(rows, upper.size())),
            },
        }
    }

    /// Each phase is an average over its own rows, or words. A short batch is filled up with rows that count nothing.
    fn coefficients(&self, rows: &Rows, batch: &[usize], settings: &Settings) -> Vec<f32> {
        let average = |weights: Vec<(f32, f32)>, sign: f32| -> Vec<f32> {
            let per_word = |&(weight, length): &(f32, f32)| weight / (length + SHORT_DOCUMENT);
            let total: f32 = weights.iter().map(|row| per_word(row) * row.1).sum();
            weights.iter().map(|row| if total > 0.0 { sign * per_word(row) / total } else { 0.0 }).collect()
        };
        let mut data: Vec<(f32, f32)> = batch.iter().map(|&row| (rows.weight(row), rows.length(row))).collect();
        data.resize(self.positive.rows, (0.0, 1.0));
        let chains = match settings.sampler {
            _ if data.iter().all(|(weight, length)| weight * length == 0.0) => vec![(0.0, 1.0); self.negative.rows],
            Sampler::Cd => data[..self.negative.rows].to_vec(),
            _ => self.negative.places().map(|(chains, row)| (1.0, chains.lengths[row])).collect(),
        };
        [average(data, 1.0), average(chains, -1.0)].concat()
    }

    /// Runs both phases on one batch.
    pub fn run(
        &mut self,
        engine: &Engine,
        rows: &Rows,
        batch: &[usize],
        offsets: &[f32],
        settings: &Settings,
        key: Key,
    ) {
        let (machine, level) = (engine.machine(), engine.machine().level());
        let coefficients = self.coefficients(rows, batch, settings);
        let sizes = self.positive.blocks.iter().chain(&self.negative.blocks).map(Chains::len);
        let mut shares = self.responses.shares(sizes, harmonium_kernels::largest_magnitude(&coefficients)).into_iter();
        let recorder = Recorder { engine, offsets, pseudo: settings.objective == Objective::Pseudo };
        let (of_data, of_chains) = coefficients.split_at(self.positive.rows);
        let positive = self.positive.slots(of_data, &mut shares);
        let negative = self.negative.slots(of_chains, shares);
        let collapsed =
            (settings.sampler != Sampler::Cd && settings.sweeps > 1).then(|| Collapsed::new(engine)).flatten();
        let (fills, source) = (&self.fills, |row: usize| batch[row % batch.len()]);
        let [grey_key, gap_key, chain_key] = [0, 1, 2].map(|purpose| key.with(purpose));

        let run_block = |(mut data, mut model): (Slot, Slot)| {
            // Persistent chains go first, so that the data meets the upward weights while they are still in cache.
            let mut run_chains = |data: &Chains| {
                if settings.sampler == Sampler::Cd {
                    model.chains.restart_from(data);
                    model.chains.sample(engine, level, Side::Hidden, key);
                }
                for key in (0..settings.sweeps).map(|sweep| (sweep, chain_key.with(sweep as u64))) {
                    match &collapsed {
                        Some(collapsed) if key.0 + 1 < settings.sweeps => {
                            collapsed.sweep(engine, model.chains, |_, own| own, key.1, None)
                        }
                        _ => {
                            model.chains.sample(engine, level, Side::Visible, key.1);
                            model.chains.sample(engine, level, Side::Hidden, key.1);
                        }
                    }
                }
                recorder.record(&mut model);
            };
            if settings.chains > 0 && settings.sampler != Sampler::Cd {
                run_chains(data.chains);
            }
            data.chains.load(engine, rows, |row| (source(row), grey_key.with(row as u64)));
            if !fills.is_empty() {
                refresh_gaps(data.chains, engine, rows, fills, &source, gap_key);
            }
            recorder.record(&mut data);
            if settings.chains > 0 && settings.sampler == Sampler::Cd {
                run_chains(data.chains);
            }
        };
        self.crew.share(positive.into_iter().zip(negative).collect(), |blocks| blocks.into_iter().for_each(run_block));

        for (layer, state) in self.states.iter_mut().enumerate().take(machine.visible) {
            for (place, (chains, row)) in self.positive.places().chain(self.negative.places()).enumerate() {
                state.copy_row(place, &chains.states[layer], row);
            }
            if let Some(fills) = self.fills.get_mut(layer) {
                batch.iter().enumerate().for_each(|(place, &row)| fills.copy_row(row, state, place));
            }
        }
    }

    /// Prepares some tiles of one visible layer's product.
    pub fn product(&self, isa: Isa, layer: usize, tiles: Range<usize>) -> Product<'_> {
        Product::new(isa, &self.states[layer], &self.responses, tiles)
    }
}

/// Each row's gaps are a persistent chain of their own, moved with the observed cells clamped.
fn refresh_gaps(
    chains: &mut Chains,
    engine: &Engine,
    rows: &Rows,
    fills: &[State],
    source: &dyn Fn(usize) -> usize,
    key: Key,
) {
    chains.clamp_observed(engine.machine(), rows, source);
    let mut last = chains.states[..fills.len()].to_vec();
    for (state, fills) in last.iter_mut().zip(fills) {
        (0..chains.len()).for_each(|row| state.copy_row(row, fills, source(chains.first + row)));
    }
    chains.start_free_units_at(last);
    (0..GAP_SWEEPS).for_each(|sweep| chains.sweep(engine, engine.machine().level(), key.with(sweep)));
}
