//! The statistics of one update: the data's (the positive phase) and the model's (the negative phase).
//!
//! Rows of both phases stand in one list, with coefficients that are positive for data and negative for chains. The
//! gradient of a coupling is then one product: its lower layer's states, transposed, times its upper layer's responses.

use super::{Moves, Product, ResponseRows, Responses, Settings, Slot, Streaming, uppers};
use crate::backend::Chains;
use crate::machine::Machine;
use crate::rows::Rows;
use crate::units::State;
use harmonium_kernels::{Crew, Isa, Matrix, Packed};
use std::ops::Range;
use std::sync::Arc;

/// A document counts as one row, whatever its length; this keeps the shortest from counting too much for each word.
const SHORT_DOCUMENT: f32 = 10.0;

/// The most groups in which the rows of a [`Phase`] are summed, each to its own tally.
const MOST_TALLIES: usize = 20;

/// The usual number of clamped sweeps in a [`Batch`].
pub(crate) const CLAMPED_SWEEPS: usize = 3;

/// The data of one update.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub rows: &'a Rows,
    pub chosen: &'a [usize],
    /// Values that stand for those rows in the machine's first layers, in place of their own cells.
    pub drawn: &'a [Matrix],
    /// In a deep machine, the mean-field inputs that they were drawn from.
    pub fields: &'a [Matrix],
    /// The clamped sweeps that refresh what is unobserved in a row, at each use.
    pub sweeps: usize,
}

impl<'a> Batch<'a> {
    pub fn of_rows(rows: &'a Rows, chosen: &'a [usize]) -> Batch<'a> {
        Batch { rows, chosen, drawn: &[], fields: &[], sweeps: CLAMPED_SWEEPS }
    }
}

/// The coefficients of an average over rows, or over their words, from each row's weight and length.
pub fn average_coefficients(rows: &[(f32, f32)], sign: f32) -> Vec<f32> {
    let per_word = |&(weight, length): &(f32, f32)| weight / (length + SHORT_DOCUMENT);
    let total: f32 = rows.iter().map(|row| per_word(row) * row.1).sum();
    rows.iter().map(|row| if total > 0.0 { sign * per_word(row) / total } else { 0.0 }).collect()
}

/// The chains of one phase. Rows are summed in fixed groups, and each block holds whole groups, so that sums do not
/// depend on the number of blocks.
pub struct Phase {
    pub blocks: Vec<Chains>,
    pub(crate) rows: usize,
    group: usize,
    /// For each group and layer, the sum of coefficients times statistics.
    tallies: Vec<Vec<Matrix>>,
}

impl Phase {
    fn new(machine: &Machine, rows: usize, sweeps: usize, blocks: usize) -> Phase {
        // Short groups divide more evenly among threads, but one thread adds their tallies, which only many sweeps make up for.
        let least = rows.div_ceil(MOST_TALLIES).max(if sweeps >= 4 { 5 } else { 8 });
        let even = (least..2 * least).find(|group| rows.is_multiple_of(2 * group));
        let group = even.unwrap_or(least).min(rows.div_ceil(2)).max(1);
        let groups = rows.div_ceil(group);
        let edge = |block: usize| (block * groups / blocks * group).min(rows);
        let blocks =
            (0..blocks).map(|block| Chains::new(machine, edge(block), edge(block + 1) - edge(block))).collect();
        let zeros = machine.layers.iter().map(|layer| Matrix::zeros(layer.parameters.rows(), layer.size())).collect();
        Phase { blocks, rows, group, tallies: vec![zeros; groups] }
    }

    /// Each chain's block and its row there.
    pub fn places(&self) -> impl Iterator<Item = (&Chains, usize)> {
        self.blocks.iter().flat_map(Chains::places)
    }

    /// Splits the phase's share of the coefficients and the responses among its blocks.
    pub(crate) fn slots<'a>(
        &'a mut self,
        coefficients: &'a [f32],
        shares: &mut [impl Iterator<Item = ResponseRows<'a>>],
    ) -> Vec<Slot<'a>> {
        let mut tallies = &mut self.tallies[..];
        let group = self.group;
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
    pub fn total(&self, isa: Isa, layer: usize) -> Option<Matrix> {
        let mut total = self.tallies.first()?[layer].clone();
        for tally in &self.tallies[1..] {
            isa.vectorise(
                #[inline(always)]
                || total.add(1.0, &tally[layer]),
            );
        }
        Some(total)
    }
}

/// Both phases, and the two factors of the weights' gradient.
pub struct Phases {
    /// A member for each block of a phase.
    pub crew: Arc<Crew>,
    pub(crate) streaming: Streaming,
    pub positive: Phase,
    pub negative: Phase,
    /// Every row's states as last drawn: the visible ones if the data has missing cells, and all if a deep posterior is sampled.
    pub fills: Vec<State>,

    /// For each coupling, its lower layer's states in both phases, and the number of its upper layer's responses.
    pub(crate) states: Vec<(State, usize)>,
    pub(crate) responses: Vec<Responses>,
}

impl Phases {
    pub fn new(machine: &Machine, settings: &Settings, threads: usize) -> Phases {
        let rows = settings.batch + settings.chains;
        // Both phases share one step, on which the responses of far more chains than rows would round to nothing.
        let alike = settings.chains <= 16 * settings.batch;
        let is_bounded = |layer: usize| machine.layers[layer].units.choices().is_some();
        let packs = |upper: usize| {
            let mut lowers = machine.couplings.iter().filter(|each| each.upper == upper).map(|each| each.lower);
            is_bounded(upper) && lowers.all(is_bounded) && rows <= Packed::LONGEST_LIST && alike
        };
        Phases {
            crew: Arc::new(Crew::new(threads)),
            streaming: Streaming::default(),
            positive: Phase::new(machine, settings.batch, settings.sweeps, threads),
            negative: Phase::new(machine, settings.chains, settings.sweeps, threads),
            fills: Vec::new(),

            states: machine
                .couplings
                .iter()
                .map(|c| (State::zeros(&machine.layers[c.lower], rows), c.upper - uppers(machine).start))
                .collect(),
            responses: uppers(machine)
                .map(|upper| match packs(upper) {
                    true => Responses::Packed(Packed::zeros(rows, machine.layers[upper].size())),
                    false => Responses::Floats(Matrix::zeros(rows, machine.layers[upper].size())),
                })
                .collect(),
        }
    }

    /// Each phase is an average over its own rows, or words. A short batch is filled up with rows that count nothing.
    pub(crate) fn coefficients(&self, moves: &Moves) -> Vec<f32> {
        let Batch { rows, chosen, .. } = moves.batch;
        let mut data =
            Vec::from_iter(chosen.iter().map(|&row| (rows.weight(row), moves.engine.machine.length_of(rows, row))));
        data.resize(self.positive.rows, (0.0, 1.0));
        let chains = match moves.restarts {
            _ if data.iter().all(|(weight, length)| weight * length == 0.0) => vec![(0.0, 1.0); self.negative.rows],
            true => data[..self.negative.rows].to_vec(),
            false => self.negative.places().map(|(chains, row)| (1.0, chains.lengths[row])).collect(),
        };
        [average_coefficients(&data, 1.0), average_coefficients(&chains, -1.0)].concat()
    }

    /// Prepares some tiles of one coupling's product.
    pub fn product(&self, isa: Isa, coupling: usize, tiles: Range<usize>) -> Product<'_> {
        let (states, responses) = &self.states[coupling];
        Product::new(isa, states, &self.responses[*responses], tiles)
    }

    /// Keeps the missing cells that the positive phase drew, for the next time that its rows come up.
    pub fn keep_fills(&mut self, chosen: &[usize]) {
        for (layer, fills) in self.fills.iter_mut().enumerate() {
            for (&row, (chains, place)) in chosen.iter().zip(self.positive.places()) {
                fills.copy_row(row, &chains.states[layer], place);
            }
        }
    }
}
