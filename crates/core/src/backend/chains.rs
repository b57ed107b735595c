//! A block of Markov chains: the one Gibbs sampler behind training, sampling and annealing.

use super::{Engine, Pending, States};
use crate::machine::{Level, Levels, Machine, Side};
use crate::rows::Rows;
use crate::units::{Given, Layer, State};
use harmonium_kernels::{Bits, Key, Lists, Matrix, padded};
use std::ops::Range;

/// The units of one layer that are held, and their values.
#[derive(Clone)]
pub(crate) struct Clamp {
    pub held: Bits,
    pub values: State,
}

/// What a side's inputs were computed from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Receipt {
    pub(crate) version: u64,
    /// False once the states that they came from have moved.
    pub(crate) current: bool,
}

/// The states of some chains, and the inputs that their layers put on each other.
///
/// Chain `first + row` draws from its own random stream, so results do not depend on how chains are put in blocks.
#[derive(Clone)]
pub struct Chains {
    pub first: usize,
    /// If the chains were picked from a block on the CPU, their rows there, whose random streams they keep.
    pub(crate) picked: Option<Vec<usize>>,
    /// Each chain's number of words; 1 in a machine without counts.
    pub(crate) lengths: Vec<f32>,
    /// The group of the data that each chain is tied to, while it is annealed from there.
    pub(crate) groups: Vec<usize>,
    pub(crate) states: States,
    pub(crate) clamps: Vec<Option<Clamp>>,
    /// These visible layers are wholly clamped, and need neither inputs nor draws.
    pub(crate) settled: Vec<usize>,
    /// Further input to a layer from outside the machine, such as a noisy observation.
    pub(crate) evidence: Vec<Option<Matrix>>,
    pub(crate) inputs: Vec<Matrix>,
    /// Each layer's bits when the other side last received them.
    pub(crate) sent: Vec<Bits>,
    pub(crate) receipts: [Receipt; 2],
    pub(crate) lists: Lists,
    /// One row, as long as that of the widest layer.
    pub(crate) scratch: Matrix,
}

impl Chains {
    /// Chains with every unit at zero, and length 1.
    pub fn new(machine: &Machine, first: usize, count: usize) -> Chains {
        let layers = machine.layers.len();
        Chains {
            first,
            picked: None,
            lengths: vec![1.0; count],
            groups: vec![0; count],
            states: States::new(machine.layers.iter().map(|layer| State::zeros(layer, count)).collect()),
            clamps: vec![None; layers],
            settled: Vec::new(),
            evidence: vec![None; layers],
            inputs: vec![Matrix::default(); layers],
            sent: vec![Bits::default(); layers],
            receipts: Default::default(),
            lists: Lists::default(),
            scratch: Matrix::zeros(1, machine.layers.iter().map(Layer::size).max().unwrap_or(0)),
        }
    }

    /// The block and the row of each of its chains, for listing those of several blocks.
    pub(crate) fn places(&self) -> impl Iterator<Item = (&Chains, usize)> {
        (0..self.len()).map(move |row| (self, row))
    }

    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// The numbers of its chains in the whole job.
    pub fn numbers(&self) -> Range<usize> {
        self.first..self.first + self.len()
    }

    /// The number of a chain's random stream.
    pub(crate) fn stream(&self, row: usize) -> u64 {
        (self.first + self.picked.as_ref().map_or(row, |rows| rows[row])) as u64
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// Gives each chain a number of words.
    pub fn set_lengths(&mut self, length: impl Fn(usize) -> f32) {
        self.lengths.iter_mut().zip(self.first..).for_each(|(slot, chain)| *slot = length(chain));
        self.moved();
    }

    /// To be called after states were changed from outside.
    pub(crate) fn moved(&mut self) {
        self.receipts.iter_mut().for_each(|receipt| receipt.current = false);
    }

    /// Sets each chain's visible units to a row of data: `source` gives its number and the key that its grey levels are
    /// drawn with. Missing cells are left at zero, and nothing is clamped.
    pub fn load(&mut self, engine: &Engine, rows: &Rows, source: impl Fn(usize) -> (usize, Key)) {
        for (layer, (part, state)) in rows.parts.iter().zip(self.states.iter_mut()).enumerate() {
            for row in 0..self.lengths.len() {
                let (source_row, key) = source(self.first + row);
                state.load(engine.isa, row, part, source_row, key.with(layer as u64));
                if let State::Words(words) = state {
                    self.lengths[row] =
                        if words[row].is_empty() { rows.usual_words } else { words[row].len() as u32 } as f32;
                }
            }
        }
        self.release();
        self.moved();
    }

    /// Holds the loaded visible units at their present values, except where the chain's row has a missing cell.
    pub fn clamp_observed(&mut self, machine: &Machine, rows: &Rows, source: impl Fn(usize) -> usize) {
        for (index, layer) in machine.layers.iter().enumerate().take(rows.parts.len()) {
            let mut held = Bits::zeros(self.len(), layer.size());
            held.all_mut().fill(u32::MAX);
            for row in 0..self.len() {
                if let Some(last) = held.row_mut(row).last_mut() {
                    *last >>= padded(layer.size()) - layer.size();
                }
                for column in rows.missing_columns(index, source(self.first + row)) {
                    layer.units_of(column).for_each(|unit| held.set(row, unit, false));
                }
            }
            self.clamps[index] = Some(Clamp { held, values: self.states[index].clone() });
        }
    }

    /// Takes these states, but keeps the clamped units as they are held.
    pub(crate) fn start_free_units_at(&mut self, states: Vec<State>) {
        for ((state, mut start), clamp) in self.states.iter_mut().zip(states).zip(&self.clamps) {
            if let Some(clamp) = clamp {
                (0..start.rows()).for_each(|row| start.copy_masked(row, &clamp.values, row, clamp.held.row(row)));
            }
            *state = start;
        }
        self.moved();
    }

    /// Takes another block's states, and the inputs that go with them, but not its clamps.
    pub(crate) fn restart_from(&mut self, other: &Chains) {
        if self.copy_there(other) {
            return;
        }
        Vec::clone_from(&mut self.states, &other.states);
        self.lengths.clone_from(&other.lengths);
        self.inputs.clone_from(&other.inputs);
        self.sent.clone_from(&other.sent);
        self.receipts = other.receipts;
        self.settled.clone_from(&other.settled);
        self.unsettle();
    }

    /// Gives one chain the states of another, which has the same length and clamps.
    pub(crate) fn copy_chain(&mut self, row: usize, source: &Chains, source_row: usize) {
        self.states.iter_mut().zip(source.states()).for_each(|(own, theirs)| own.copy_row(row, theirs, source_row));
        self.moved();
    }

    /// Exchanges the states in some rows with those in the same rows of another block. Where both blocks have their
    /// inputs from the same weights, those go along, and need not be summed again.
    pub(crate) fn swap_chains(&mut self, other: &mut Chains, rows: &[usize]) {
        if rows.is_empty() || self.swap_there(other, rows) {
            return;
        }
        let shared = self.receipts == other.receipts;
        for (layer, &row) in itertools::iproduct!(0..self.states.len(), rows) {
            self.states[layer].swap_row(&mut other.states[layer], row);
            if shared && self.inputs[layer].rows() > 0 {
                self.inputs[layer].row_mut(row).swap_with_slice(other.inputs[layer].row_mut(row));
            }
            if shared && self.sent[layer].rows() > 0 && other.sent[layer].rows() > 0 {
                self.sent[layer].row_mut(row).swap_with_slice(other.sent[layer].row_mut(row));
            }
        }
        if !shared {
            [self, other].into_iter().for_each(Chains::moved);
        }
    }

    /// Sets some layers, from `first` on, to dense values, of which chain `c` takes row `source(c)`.
    pub(crate) fn put(&mut self, first: usize, values: &[Matrix], source: impl Fn(usize) -> usize) {
        for (state, values) in self.states[first..].iter_mut().zip(values) {
            (0..state.rows()).for_each(|row| state.set_row(row, values.row(source(self.first + row))));
        }
        self.moved();
    }

    /// Takes the hidden layers' inputs from mean field in the same way. They stand until the next [`Chains::receive`].
    pub(crate) fn put_inputs(&mut self, engine: &Engine, inputs: &[Matrix], source: impl Fn(usize) -> usize) {
        for (own, inputs) in self.inputs.iter_mut().zip(inputs).skip(engine.machine.visible) {
            *own = inputs.select((0..self.lengths.len()).map(|row| source(self.first + row)));
        }
        self.receipts = Default::default();
        engine.backend().take_inputs(engine, self);
    }

    pub fn states(&self) -> &[State] {
        &self.states
    }

    pub fn release(&mut self) {
        self.clamps.fill(None);
        self.unsettle();
    }

    /// Lets all layers take inputs again. Those of the settled ones are out of date, so none can be carried.
    pub(crate) fn unsettle(&mut self) {
        if !std::mem::take(&mut self.settled).is_empty() {
            self.receipts[Side::Visible as usize] = Receipt::default();
        }
    }

    /// One chain's units in a layer, given the inputs last received.
    #[inline(always)]
    pub(crate) fn given<'a>(&'a self, engine: &Engine, level: Level<'a>, layer: usize, row: usize) -> Given<'a> {
        let input = self.inputs[layer].row(row);
        let length = self.lengths[row];
        Given { isa: engine.isa, layer: &level.layers[layer], beta: level.beta, input, length }
    }

    /// Draws the free units of one side, given the rest.
    pub fn sample<'a>(&mut self, engine: &Engine, levels: impl Into<Levels<'a>>, side: Side, key: Key) {
        if engine.machine.side(side).next().is_some() {
            engine.backend().sample(engine, self, levels.into(), side, key);
        }
    }

    /// One Gibbs sweep: hidden units, then visible ones. On the visible units alone it is its own reverse.
    pub fn sweep(&mut self, engine: &Engine, level: Level, key: Key) {
        self.sample(engine, level, Side::Hidden, key);
        self.sample(engine, level, Side::Visible, key);
    }

    /// Adds to each chain's total `sign` times the log weight of its `kept` side, with the other side summed out.
    pub fn add_log_f(&mut self, engine: &Engine, level: Level, kept: Side, sign: f64, totals: &mut [f64]) {
        engine.backend().weigh(engine, self, level.into(), kept, sign, totals);
        self.collect(totals);
    }

    /// Adds what a device has kept back from the totals.
    pub(crate) fn collect(&mut self, totals: &mut [f64]) {
        if let later @ Some(_) = self.states.ask_weights() {
            totals.copy_from_slice(&Pending(totals.to_vec(), later).wait());
        }
    }

    /// Each chain's ln f(v): minus its free energy.
    pub fn log_f(&mut self, engine: &Engine) -> Vec<f64> {
        let mut totals = vec![0.0; self.len()];
        self.add_log_f(engine, engine.machine.level(), Side::Visible, 1.0, &mut totals);
        totals
    }
}

/// The number of chains in some blocks.
pub fn chain_count(blocks: &[Chains]) -> usize {
    blocks.iter().map(Chains::len).sum()
}
