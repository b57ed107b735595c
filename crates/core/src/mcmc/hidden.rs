//! The annealing path on an RBM's binary hidden units alone, with the visible ones summed out: f_β(h) = f(h)^β.
//!
//! Many sharp columns pin the hidden units down, so that block Gibbs sampling never leaves a mode. On the usual path a mode far
//! from the data may gain its weight only at the very end, when no chain can reach it. Here modes of like weight keep like weights
//! all the way, and a chain moves by changing one hidden unit at a time.

use super::{AnnealingPath, Betas, stretched};
use crate::backend::{Chains, Engine};
use crate::machine::{Machine, Side};
use crate::units::{Given, Units};
use harmonium_kernels::{Key, Matrix};
use itertools::izip;
use std::ops::Range;

/// The hidden units that a step draws anew, which together cost about as much as a sweep.
pub(crate) const FLIPS: usize = 8;
/// The steps through which inputs are carried before they are summed afresh, which bounds their rounding errors.
const CARRIED: usize = 64;

pub struct HiddenPath<'a> {
    /// Its weights are unrounded.
    engine: &'a Engine,
    /// For each visible layer, a row of weights for each hidden unit.
    down: Vec<Matrix>,
}

impl<'a> HiddenPath<'a> {
    /// Whether the machine is an RBM with binary hidden units, and has no documents.
    pub fn suits(machine: &Machine) -> bool {
        !machine.has_counts()
            && matches!(machine.hidden_layers(), [hidden] if matches!(hidden.units, Units::Binary | Units::Spin))
    }

    pub fn new(engine: &'a Engine) -> HiddenPath<'a> {
        HiddenPath { engine, down: engine.machine.couplings.iter().map(|each| each.weights.transposed()).collect() }
    }

    /// The power of f(h) at β. The spread of ln f grows with the columns, so the first steps are far the smallest.
    fn power(&self, beta: f64) -> f64 {
        let size = self.engine.machine.size() as f64;
        stretched(size, beta) / size
    }

    /// The logarithm of the sum over the visible units, given their inputs.
    fn cumulant(&self, inputs: &[Vec<f32>], scratch: &mut [f32]) -> f64 {
        let layers = izip!(self.engine.machine.visible_layers(), inputs).map(|(layer, input)| {
            let given = Given { isa: self.engine.isa, layer, beta: 1.0, input, length: 1.0 };
            layer.units.unit().cumulant(given, &mut scratch[..input.len()])
        });
        layers.sum()
    }
}

impl AnnealingPath for HiddenPath<'_> {
    fn draw_start(&self, chains: &mut Chains, key: Key) {
        let Machine { layers, visible, .. } = &self.engine.machine;
        for (row, chain) in chains.numbers().enumerate() {
            let key = key.with(chain as u64);
            let bits = chains.states[*visible].bits_mut();
            (0..layers[*visible].size()).for_each(|unit| bits.set(row, unit, key.with(unit as u64).uniform() < 0.5));
        }
        chains.moved();
    }

    fn log_z_start(&self, _: f32) -> f64 {
        self.engine.machine.hidden_layers()[0].size() as f64 * std::f64::consts::LN_2
    }

    fn add_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        chains.add_log_f(self.engine, self.engine.machine.level(), Side::Hidden, sign * self.power(beta), totals);
    }

    /// Each unit is chosen at random, which makes a step its own reverse.
    fn anneal(
        &self,
        chains: &mut Chains,
        steps: Range<usize>,
        betas: Betas,
        key: Key,
        mut log_weights: Option<&mut [f64]>,
    ) {
        let Engine { isa, machine, .. } = self.engine;
        let hidden = &machine.hidden_layers()[0];
        let mut scratch = chains.scratch.clone();
        let mut proposed = Vec::from_iter(self.down.iter().map(|down| vec![0.0; down.stride()]));
        let mut inputs = proposed.clone();
        for step in steps {
            let power = self.power(betas(step));
            if step % CARRIED == 0 {
                chains.moved();
            }
            chains.receive(self.engine, Side::Visible);

            for (row, chain) in chains.numbers().enumerate() {
                izip!(&mut inputs, &chains.inputs).for_each(|(own, all)| own.copy_from_slice(all.row(row)));
                let mut cumulant = self.cumulant(&inputs, scratch.all_mut());
                let bits = chains.states[machine.visible].bits_mut();
                for key in (0..FLIPS).map(|flip| key.with(step as u64).with(chain as u64).with(flip as u64)) {
                    let unit = key.below(hidden.size());
                    let sign = if bits.get(row, unit) { -1.0 } else { 1.0 };
                    for (new, old, down) in izip!(&mut proposed, &inputs, &self.down) {
                        let cells = izip!(new, old, down.row(unit));
                        isa.vectorise(
                            #[inline(always)]
                            || cells.for_each(|(new, old, weight)| *new = old + sign * weight),
                        );
                    }
                    let new = self.cumulant(&proposed, scratch.all_mut());
                    let gain = power * (new - cumulant + f64::from(sign * hidden.bias()[unit]));
                    if key.with(0).uniform() * (1.0 + (-gain).exp()) < 1.0 {
                        bits.set(row, unit, sign > 0.0);
                        std::mem::swap(&mut inputs, &mut proposed);
                        cumulant = new;
                        log_weights.iter_mut().for_each(|all| all[row] -= gain);
                    }
                }
                izip!(&inputs, &mut chains.inputs).for_each(|(own, all)| all.row_mut(row).copy_from_slice(own));
            }
            chains.receipts[Side::Hidden as usize].current = false;
        }
    }

    fn draw_side(&self, chains: &mut Chains, side: Side, key: Key) {
        chains.sample(self.engine, self.engine.machine.level(), side, key);
    }
}
