//! A block of chains' part in the statistics of an update.

use super::ResponseRows;
use crate::backend::{Chains, Engine};
use crate::machine::{Level, Machine, Side};
use crate::units::State;
use harmonium_kernels::Matrix;
use itertools::izip;
use std::ops::Range;

/// One block, with the places that its results go.
pub struct Slot<'a> {
    pub chains: &'a mut Chains,
    pub coefficients: &'a [f32],
    /// For each upper layer.
    pub responses: Vec<ResponseRows<'a>>,
    pub tallies: &'a mut [Vec<Matrix>],
    pub group: usize,
}

/// What all slots share.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    pub engine: &'a Engine,
    /// The model that gives the hidden means.
    pub level: Level<'a>,
    /// What is subtracted from each layer's means.
    pub offsets: &'a [Vec<f32>],
    pub pseudo: bool,
}

impl Recorder<'_> {
    pub fn receive(self, chains: &mut Chains) {
        chains.receive(self.engine, if self.pseudo { Side::Visible } else { Side::Hidden });
        if self.engine.machine().is_deep() {
            // Only the upper layers of that side respond.
            chains.settled = Vec::from_iter(0..self.engine.machine().visible);
            chains.receive(self.engine, Side::Visible);
            chains.unsettle();
        }
    }

    /// For chains that have their inputs.
    pub fn record(self, slot: &mut Slot) {
        let isa = self.engine.isa;
        let machine = self.engine.machine();
        let chains = &*slot.chains;
        slot.tallies.iter_mut().flatten().for_each(|tally| tally.all_mut().fill(0.0));
        for (row, &coefficient) in slot.coefficients.iter().enumerate().filter(|_| !machine.is_lateral()) {
            for (layer, state, tally) in
                izip!(machine.visible_layers(), chains.states(), &mut slot.tallies[row / slot.group])
            {
                state.add_to(isa, row, coefficient, tally.row_mut(0));
                if let State::Reals(reals) = state {
                    layer.units.unit().add_shape_statistics(reals.row(row), coefficient, tally);
                }
            }
        }
        for (upper, responses) in uppers(machine).zip(&mut slot.responses) {
            let mut means = Matrix::zeros(1, machine.layers[upper].size());
            let means = means.all_mut();
            for (row, &coefficient) in slot.coefficients.iter().enumerate() {
                let tally = &mut slot.tallies[row / slot.group][upper];
                if machine.is_lateral() {
                    // The layer responds with its own state or, for the pseudo-likelihood, with what was not foreseen of it.
                    means.fill(0.0);
                    if self.pseudo {
                        machine.layers[0].units.unit().mean(chains.given(self.engine, self.level, 0, row), means);
                        means.iter_mut().for_each(|mean| *mean = -*mean);
                    }
                    chains.states[0].add_to(isa, row, 1.0, means);
                } else {
                    let given = chains.given(self.engine, self.level, upper, row);
                    given.layer.units.unit().mean(given, means);
                    given.layer.units.unit().add_expected_shape_statistics(given, coefficient, tally);
                }
                let per_word = coefficient * machine.bias_repeats(upper, chains.lengths[row]);
                let cells = izip!(&mut *means, tally.row_mut(0), &self.offsets[upper]);
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for (mean, tally, offset) in cells {
                            *tally += per_word * *mean;
                            *mean = coefficient * (*mean - offset);
                        }
                    },
                );
                match responses {
                    ResponseRows::Packed(band) => isa.pack_row(means, band, row),
                    ResponseRows::Floats(floats) => floats[row * means.len()..][..means.len()].copy_from_slice(means),
                }
            }
        }
    }
}

/// The layers that are the upper one of a coupling.
pub fn uppers(machine: &Machine) -> Range<usize> {
    machine.visible.min(machine.layers.len() - 1)..machine.layers.len()
}
