//! Replicated softmax with the words summed out, where a document's length acts as an inverse temperature.
//!
//! For binary hidden units, documents of N words give h the weight `exp(N g(h))`, with
//! `g(h) = a·h + ln Σ exp(b + W h)`. Block Gibbs sampling hardly moves at large N, because N words drawn from h pin h
//! down. Drawing one hidden unit at a time from this marginal moves far better, and costs the same at every N. Annealing
//! N up from 0 then passes through every length, so one run gives all their Z.

use super::{AnnealingPath, Betas};
use crate::backend::{Chains, Engine};
use crate::machine::{Machine, Side};
use crate::units::Units;
use harmonium_kernels::{Field, Key, Matrix};
use itertools::izip;
use std::ops::Range;

/// For each hidden unit, what switching it on, and what switching it off, multiplies each word's odds by.
pub struct Collapsed {
    factors: [Matrix; 2],
    /// The same for the weight of h itself: exp(±a).
    own_factors: [Vec<f64>; 2],
}

impl Collapsed {
    /// Whether the machine has counts alone, and one layer of binary hidden units.
    pub fn suits(machine: &Machine) -> bool {
        let is_binary = machine.hidden().is_some_and(|hidden| matches!(hidden.units, Units::Binary | Units::Spin));
        is_binary && !machine.is_deep() && machine.has_counts() && machine.visible == 1
    }

    /// `None` unless the machine suits, and the exponentials of its weights are safe in `f32`.
    pub fn new(engine: &Engine) -> Option<Collapsed> {
        let machine = Some(engine.machine()).filter(|machine| Collapsed::suits(machine))?;
        let weights = &machine.couplings[0].weights;
        let isa = engine.isa;
        (isa.largest_magnitude(weights.all()) < 15.0).then(|| {
            let mut on = Matrix::zeros(weights.columns(), weights.rows());
            isa.write_columns(weights, 0, on.all_mut());
            let mut off = on.clone();
            off.scale(-1.0);
            [&mut on, &mut off].into_iter().for_each(|factors| isa.exp(factors.all_mut()));
            let of_bias =
                |sign: f64| Vec::from_iter(machine.layers[1].bias().iter().map(|&a| (sign * f64::from(a)).exp()));
            Collapsed { factors: [on, off], own_factors: [1.0, -1.0].map(of_bias) }
        })
    }

    /// Puts the words' odds under one chain's hidden units into the chains' scratch row.
    fn weigh_row(engine: &Engine, chains: &mut Chains, row: usize) {
        let words = &engine.machine().layers[0];
        let field = Field { bias: words.bias(), beta: 1.0, input: chains.inputs[0].row(row), units: words.size() };
        engine.isa.softmax(field, &mut chains.scratch.all_mut()[..words.bias().len()]);
    }

    /// Draws each free hidden unit of the chain last weighed in turn, at a length that need not be whole. A coin picks the
    /// direction, which makes the sweep its own reverse. It keeps the odds up to date, and returns the change of g.
    ///
    /// `sums` keeps what the odds would sum to after each unit's flip, where that is known. Any flip puts them all out of date, but a
    /// long document goes whole sweeps without one.
    fn sweep_row(
        &self,
        engine: &Engine,
        chains: &mut Chains,
        row: usize,
        sums: &mut [Option<f32>],
        length: f64,
        key: Key,
    ) -> f64 {
        let isa = engine.isa;
        let [words, hidden] = [0, 1].map(|index| &engine.machine().layers[index]);
        let key = key.with(chains.stream(row));
        let odds = &mut chains.scratch.all_mut()[..words.bias().len()];
        let bits = chains.states[1].bits_mut();
        let clamp = &chains.clamps[1];
        let mut changes = 0.0;
        let backwards = key.uniform() < 0.5;
        for unit in (0..hidden.size()).map(|k| if backwards { hidden.size() - 1 - k } else { k }) {
            let on = bits.get(row, unit);
            let factors = self.factors[usize::from(on)].row(unit);
            let sum = *sums[unit].get_or_insert_with(|| isa.dot(odds, factors) as f32);
            let uniform = key.with(unit as u64).uniform();
            let is_held = clamp.as_ref().is_some_and(|clamp| clamp.held.get(row, unit));
            if is_held || surely_stays(f64::from(sum) * self.own_factors[usize::from(on)][unit], length, uniform) {
                continue;
            }
            let change = f64::from(sum).ln() + f64::from(if on { -hidden.bias()[unit] } else { hidden.bias()[unit] });
            if uniform * (1.0 + (-length * change).exp()) < 1.0 {
                bits.set(row, unit, !on);
                changes += change;
                sums.fill(None);
                let scale = 1.0 / sum;
                isa.vectorise(
                    #[inline(always)]
                    || {
                        odds.iter_mut()
                            .zip(factors)
                            .for_each(|(odds, factor)| *odds = (*odds * factor * scale).max(1e-24))
                    },
                );
                odds[words.size()..].fill(0.0);
            }
        }
        changes
    }

    /// A sweep of every chain at its own length for each key.
    pub fn advance(&self, engine: &Engine, chains: &mut Chains, keys: &[Key]) {
        chains.receive(engine, Side::Visible);
        for row in 0..chains.len() {
            Collapsed::weigh_row(engine, chains, row);
            let sums = &mut vec![None; self.factors[0].rows()];
            keys.iter().for_each(|&key| _ = self.sweep_row(engine, chains, row, sums, chains.lengths[row].into(), key));
        }
        chains.moved();
    }

    /// One sweep of every chain, each at `length(its row, its own length)`, with the log weights kept as [`AnnealingPath`] describes.
    pub fn sweep(
        &self,
        engine: &Engine,
        chains: &mut Chains,
        length: impl Fn(usize, f64) -> f64,
        key: Key,
        mut log_weights: Option<&mut [f64]>,
    ) {
        chains.receive(engine, Side::Visible);
        for row in 0..chains.len() {
            let length = length(row, chains.lengths[row].into());
            Collapsed::weigh_row(engine, chains, row);
            let sums = &mut vec![None; self.factors[0].rows()];
            let change = self.sweep_row(engine, chains, row, sums, length, key);
            if let Some(log_weights) = &mut log_weights {
                log_weights[row] -= length * change;
            }
        }
        chains.moved();
    }
}

/// Whether a flip that multiplies exp(g) by `ratio` is sure to be refused, as most are. It takes no logarithm and no exponential:
/// the odds against the flip are at least exp(t), with t = N (1 − ratio), and that is above the start of its series.
fn surely_stays(ratio: f64, length: f64, uniform: f64) -> bool {
    let t = length * (1.0 - ratio);
    uniform * (2.0 + t * (1.0 + t * (0.5 + t / 6.0))) >= 1.0
}

/// The length a given share of the way from 0 to `length`. Steps are even in ln(1 + N), since the spread of g shrinks
/// about as 1/N.
pub fn stretched(length: f64, share: f64) -> f64 {
    (length.ln_1p() * share).exp_m1()
}

/// The path on which the hidden units see ever longer documents, from no words at β = 0 to each chain's own length.
pub struct LengthPath<'a> {
    pub collapsed: &'a Collapsed,
    pub engine: &'a Engine,
}

impl AnnealingPath for LengthPath<'_> {
    fn draw_start(&self, chains: &mut Chains, key: Key) {
        self.collapsed.sweep(self.engine, chains, |_, _| 0.0, key, None);
    }

    /// With no words, every state of the hidden units has the weight 1.
    fn log_z_start(&self, _: f32) -> f64 {
        self.engine.machine.layers[1].size() as f64 * std::f64::consts::LN_2
    }

    fn add_log_f(&self, chains: &mut Chains, beta: f64, sign: f64, totals: &mut [f64]) {
        let mut whole = vec![0.0; chains.len()];
        chains.add_log_f(self.engine, self.engine.machine.level(), Side::Hidden, sign, &mut whole);
        izip!(totals, whole, &chains.lengths)
            .for_each(|(total, whole, &length)| *total += whole * share_of(length, beta));
    }

    fn anneal(
        &self,
        chains: &mut Chains,
        steps: Range<usize>,
        betas: Betas,
        key: Key,
        mut log_weights: Option<&mut [f64]>,
    ) {
        for step in steps {
            let length = |_, own: f64| stretched(own, betas(step));
            self.collapsed.sweep(self.engine, chains, length, key.with(step as u64), log_weights.as_deref_mut());
        }
    }

    fn draw_side(&self, chains: &mut Chains, side: Side, key: Key) {
        chains.sample(self.engine, self.engine.machine.level(), side, key);
    }

    fn beta_of_length(&self, length: f32, longest: f32) -> Option<f64> {
        Some(f64::from(length).ln_1p() / f64::from(longest.max(1.0)).ln_1p())
    }
}

/// The share of a document's length that it has at β. The log weight of h is in proportion to it.
pub fn share_of(length: f32, beta: f64) -> f64 {
    stretched(length.into(), beta) / f64::from(length).max(1.0)
}
