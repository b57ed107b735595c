//! Replicated softmax with the words summed out, where a document's length acts as an inverse temperature.
//!
//! For binary hidden units, documents of N words give h the weight `exp(N g(h))`, with
//! `g(h) = a·h + ln Σ exp(b + W h)`. Block Gibbs sampling hardly moves at large N, because N words drawn from h pin h
//! down. Drawing one hidden unit at a time from this marginal moves far better, and costs the same at every N. Annealing
//! N up from 0 then passes through every length, so one run gives all their Z.

use super::anneal::{AnnealingPath, Runs};
use super::chains::Chains;
use super::population::blocks;
use crate::Result;
use crate::backend::engine::Engine;
use crate::base::observer::{Observer, Progress, Silent};
use crate::machine::Side;
use crate::units::Units;
use harmonium_kernels::{Field, Isa, Key, Matrix, largest_magnitude};
use std::ops::Range;

/// For each hidden unit, what switching it on, and what switching it off, multiplies each word's odds by.
pub struct Collapsed {
    factors: [Matrix; 2],
}

impl Collapsed {
    /// `None` unless the machine has counts alone, one layer of binary hidden units, and weights whose exponentials are safe in `f32`.
    pub fn new(engine: &Engine) -> Option<Collapsed> {
        let machine = engine.machine();
        let binary = matches!(machine.hidden()?.units, Units::Binary | Units::Spin) && !machine.is_deep();
        let weights = &machine.couplings[0].weights;
        (machine.has_counts() && machine.visible == 1 && binary && largest_magnitude(weights.all()) < 15.0).then(|| {
            let mut on = weights.transposed();
            engine.isa.exp(on.all_mut());
            let mut off = on.clone();
            off.all_mut().iter_mut().for_each(|factor| *factor = 1.0 / *factor);
            Collapsed { factors: [on, off] }
        })
    }

    /// Draws each free hidden unit of one chain in turn, at a length that need not be whole. A coin picks the direction,
    /// which makes the sweep its own reverse. Returns g before and after.
    fn sweep_row(
        &self,
        isa: Isa,
        engine: &Engine,
        chains: &mut Chains,
        row: usize,
        length: f64,
        key: Key,
    ) -> (f64, f64) {
        let [words, hidden] = [0, 1].map(|index| &engine.machine().layers[index]);
        let field = Field { bias: words.bias(), beta: 1.0, input: chains.inputs[0].row(row), units: words.size() };
        let odds = &mut chains.scratch[..words.bias().len()];
        let before = isa.softmax(field, odds) + chains.states[1].dot(isa, row, hidden.bias());
        let (bits, clamp) = (chains.states[1].bits_mut(), &chains.clamps[1]);
        let (mut g, backwards) = (before, key.uniform() < 0.5);
        for unit in (0..hidden.size()).map(|k| if backwards { hidden.size() - 1 - k } else { k }) {
            let on = bits.get(row, unit);
            let factors = self.factors[usize::from(on)].row(unit);
            let sum = isa.dot(odds, factors) as f32;
            let change = f64::from(sum).ln() + f64::from(if on { -hidden.bias()[unit] } else { hidden.bias()[unit] });
            let free = clamp.as_ref().is_none_or(|clamp| !clamp.held.get(row, unit));
            if free && key.with(unit as u64).uniform() * (1.0 + (-length * change).exp()) < 1.0 {
                bits.set(row, unit, !on);
                g += change;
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
        (before, g)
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
            let (length, key) = (length(row, chains.lengths[row].into()), key.with((chains.first + row) as u64));
            let (before, after) = self.sweep_row(engine.isa, engine, chains, row, length, key);
            if let Some(log_weights) = &mut log_weights {
                log_weights[row] += length * (before - after);
            }
        }
        chains.moved();
    }

    /// AIS: for each of the ascending lengths, each chain's log weight.
    pub fn forward(
        &self,
        engine: &Engine,
        lengths: &[f32],
        (steps, chains): (usize, Range<usize>),
        key: Key,
        observer: &dyn Observer,
    ) -> Result<Vec<Vec<f64>>> {
        let (machine, longest) = (engine.machine(), f64::from(lengths[lengths.len() - 1]));
        let schedule = |step: usize, _| stretched(longest, step as f64 / steps as f64);
        let ladder = Lengthening { collapsed: self, engine, schedule: &schedule, key };
        let mut runs = Runs::new(blocks(machine, chains));
        let (mut done, mut all) = (0, Vec::new());
        for &length in lengths {
            // Step 0, at length 0, draws h uniformly.
            let next = (done..=steps).find(|&step| step > 0 && schedule(step, 0.0) > length.into());
            let next = next.unwrap_or(steps + 1);
            runs.climb(&ladder, done..next, (&Silent(observer), "AIS"))?;
            done = next;
            observer.progress(Progress::new("AIS", done as u64 - 1, steps as u64, None));
            let mut log_weights = Vec::new();
            for (chains, so_far) in &mut runs.0 {
                let mut totals: Vec<f64> = so_far.iter().map(|log_weight| log_weight + log_z_empty(engine)).collect();
                chains.set_lengths(|_| length);
                chains.add_log_f(engine, machine.level(), Side::Hidden, 1.0, &mut totals);
                log_weights.extend(totals);
            }
            all.push(log_weights);
        }
        Ok(all)
    }

    /// RAISE for chains that hold documents: each one's log weight, which stands for −ln Z at its length. A chain draws h
    /// from its document, and shortens from there.
    pub fn reverse(
        &self,
        engine: &Engine,
        blocks: Vec<Chains>,
        steps: usize,
        key: Key,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let (level, mut runs) = (engine.machine().level(), Runs::new(blocks));
        runs.each(|chains, log_weights| {
            chains.sample(engine, level, Side::Hidden, key.named("start"));
            chains.add_log_f(engine, level, Side::Hidden, -1.0, log_weights);
            log_weights.iter_mut().for_each(|log_weight| *log_weight -= log_z_empty(engine));
        });
        let schedule = |step: usize, length: f64| stretched(length, 1.0 - step as f64 / steps as f64);
        runs.climb(&Lengthening { collapsed: self, engine, schedule: &schedule, key }, 0..steps, (observer, "RAISE"))?;
        Ok(runs.log_weights())
    }
}

/// ln Z at length 0, where every h weighs 1.
fn log_z_empty(engine: &Engine) -> f64 {
    engine.machine().layers[1].size() as f64 * std::f64::consts::LN_2
}

/// The length a given share of the way from 0 to `length`. Steps are even in ln(1 + N), since the spread of g shrinks
/// about as 1/N.
pub fn stretched(length: f64, share: f64) -> f64 {
    (length.ln_1p() * share).exp_m1()
}

/// Collapsed sweeps at the lengths of a schedule, which sees the step and the chain's own length.
pub struct Lengthening<'a> {
    pub collapsed: &'a Collapsed,
    pub engine: &'a Engine,
    pub schedule: &'a (dyn Fn(usize, f64) -> f64 + Sync),
    pub key: Key,
}

impl AnnealingPath for Lengthening<'_> {
    fn climb(&self, chains: &mut Chains, steps: Range<usize>, mut log_weights: Option<&mut [f64]>) {
        for step in steps {
            let (length, key) = (|_, own: f64| (self.schedule)(step, own), self.key.with(step as u64));
            self.collapsed.sweep(self.engine, chains, length, key, log_weights.as_deref_mut());
        }
    }
}
