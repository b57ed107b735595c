//! The steps of an annealing run, and the weighing between them.

use super::{Chains, Engine};
use crate::machine::{Level, Path, Side};
use harmonium_kernels::Key;
use std::ops::Range;

/// Within each run of so many steps, the weighing after a step and the one before the next may be made as one. That rounds
/// differently, so steps give the same weights only if they are divided at multiples of this.
pub(crate) const JOINED_STEPS: usize = 16;
/// The largest change of β for which that pays.
const FINE: f64 = 1.1e-3;

/// Some consecutive Gibbs sweeps along a path.
pub(crate) struct AnnealedSweeps<'a> {
    pub path: &'a Path,
    pub steps: Range<usize>,
    /// β at each step.
    pub betas: &'a dyn Fn(usize) -> f64,
    /// The side that is weighed, with the other summed out.
    pub kept: Side,
    pub key: Key,
}

impl AnnealedSweeps<'_> {
    pub fn run(&self, engine: &Engine, chains: &mut Chains, log_weights: Option<&mut [f64]>) {
        self.run_with(engine, chains, log_weights, |chains, level, step, _| {
            for side in [self.kept.other(), self.kept] {
                chains.sample(engine, level, side, self.key.with(step as u64));
            }
        })
    }

    /// With another move in place of the sweep. It is given the level, the step and any log weights, which gain ln f before it and
    /// lose ln f after it.
    pub fn run_with(
        &self,
        engine: &Engine,
        chains: &mut Chains,
        mut log_weights: Option<&mut [f64]>,
        mut make_move: impl FnMut(&mut Chains, Level, usize, Option<&mut [f64]>),
    ) {
        let AnnealedSweeps { path, ref steps, betas, kept, .. } = *self;
        let follows_closely = |step: usize| {
            let is_within = step < steps.end && !(step - steps.start).is_multiple_of(JOINED_STEPS);
            is_within && (betas(step) - betas(step - 1)).abs() <= FINE
        };
        let mut layers = path.start.clone();
        let mut earlier = path.start.clone();
        for step in steps.clone() {
            std::mem::swap(&mut layers, &mut earlier);
            let level = path.at(engine.isa, betas(step) as f32, &mut layers);
            match &mut log_weights {
                Some(log_weights) if follows_closely(step) => {
                    let last = Level { beta: betas(step - 1) as f32, layers: &earlier };
                    engine.backend().weigh_change(engine, chains, [last, level], kept, log_weights)
                }
                Some(log_weights) => engine.backend().weigh(engine, chains, level.into(), kept, 1.0, log_weights),
                None => {}
            }
            make_move(chains, level, step, log_weights.as_deref_mut());
            if let Some(log_weights) = log_weights.as_mut().filter(|_| !follows_closely(step + 1)) {
                chains.add_log_f(engine, level, kept, -1.0, log_weights);
            }
        }
    }
}
