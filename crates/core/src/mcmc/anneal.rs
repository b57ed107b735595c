//! The one annealing loop. Forwards it gives samples and AIS; backwards, RAISE.

use super::chains::Chains;
use crate::Result;
use crate::backend::engine::Engine;
use crate::base::observer::{Observer, in_rounds};
use crate::base::parallel;
use crate::machine::Side;
use crate::machine::path::{Level, Path};
use crate::units::layer::Layer;
use harmonium_kernels::Key;
use std::ops::Range;

/// A series of models, each with a move that leaves it unchanged and is its own reverse.
pub trait AnnealingPath: Sync {
    /// Takes the chains through the given steps. If there are log weights, each gains ln f(x) before each move and
    /// loses ln f(x) after it, f being that step's model. Between two steps this is the usual ratio of their weights.
    fn climb(&self, chains: &mut Chains, steps: Range<usize>, log_weights: Option<&mut [f64]>);
}

/// Gibbs sweeps along a path, at the temperatures of a schedule.
pub struct GibbsPath<'a> {
    pub engine: &'a Engine,
    pub path: &'a Path,
    /// β at each step.
    pub schedule: &'a (dyn Fn(usize) -> f32 + Sync),
    /// The side that is weighed, with the other summed out.
    pub kept: Side,
    pub key: Key,
}

impl GibbsPath<'_> {
    /// The weighed steps on a device, each of which is told its neighbours' levels.
    fn climb_there(&self, chains: &mut Chains, steps: Range<usize>) {
        let mut levels = [(); 3].map(|_| (0.0, self.path.start.clone()));
        let set = |(beta, layers): &mut (f32, Vec<Layer>), step: usize| {
            *beta = self.path.at(self.engine.isa, (self.schedule)(step), layers).beta;
        };
        steps.clone().take(1).for_each(|step| set(&mut levels[2], step));
        for step in steps.clone() {
            levels.rotate_left(1);
            let goes_on = step + 1 < steps.end;
            if goes_on {
                set(&mut levels[2], step + 1);
            }
            let [before, level, after] = levels.each_ref().map(|(beta, layers)| Level { beta: *beta, layers });
            let neighbours = [(step > steps.start).then_some(before), goes_on.then_some(after)];
            chains.anneal_there(self.engine, level, neighbours, self.kept, self.key.with(step as u64));
        }
    }
}

impl AnnealingPath for GibbsPath<'_> {
    fn climb(&self, chains: &mut Chains, steps: Range<usize>, mut log_weights: Option<&mut [f64]>) {
        if let Some(log_weights) = log_weights.as_mut().filter(|_| self.engine.remote.is_some()) {
            self.climb_there(chains, steps);
            return chains.collect(log_weights);
        }
        let mut layers = self.path.start.clone();
        for step in steps {
            let level = self.path.at(self.engine.isa, (self.schedule)(step), &mut layers);
            if let Some(log_weights) = &mut log_weights {
                chains.weigh(self.engine, level, self.kept, 1.0, log_weights);
            }
            for side in [self.kept.other(), self.kept] {
                chains.sample(self.engine, level, side, self.key.with(step as u64));
            }
            if let Some(log_weights) = &mut log_weights {
                chains.weigh(self.engine, level, self.kept, -1.0, log_weights);
            }
        }
    }
}

/// β = 1/steps, 2/steps, ..., 1, and 1 from then on.
pub fn rising(steps: usize) -> impl Fn(usize) -> f32 + Sync {
    move |step| ((step + 1) as f64 / steps as f64).min(1.0) as f32
}

/// The same temperatures, from 1 down.
pub fn falling(steps: usize) -> impl Fn(usize) -> f32 + Sync {
    move |step| ((steps - step) as f64 / steps as f64) as f32
}

/// Blocks of chains with their log weights.
pub struct Runs(pub Vec<(Chains, Vec<f64>)>);

impl Runs {
    pub fn new(blocks: Vec<Chains>) -> Runs {
        let zeros = |chains: Chains| (vec![0.0; chains.len()], chains);
        Runs(blocks.into_iter().map(zeros).map(|(log_weights, chains)| (chains, log_weights)).collect())
    }

    pub fn each(&mut self, work: impl Fn(&mut Chains, &mut [f64]) + Sync) {
        parallel::each(&mut self.0, |(chains, log_weights)| work(chains, log_weights));
    }

    /// Takes every block through the steps, with no barrier between threads except to tell the observer.
    pub fn climb(
        &mut self,
        ladder: &dyn AnnealingPath,
        steps: Range<usize>,
        watch: (&dyn Observer, &'static str),
    ) -> Result<()> {
        in_rounds(watch.0, watch.1, steps.len(), |round| {
            let round = steps.start + round.start..steps.start + round.end;
            self.each(|chains, log_weights| ladder.climb(chains, round.clone(), Some(log_weights)));
        })
    }

    pub fn log_weights(&self) -> Vec<f64> {
        self.0.iter().flat_map(|(_, log_weights)| log_weights).copied().collect()
    }
}

/// β at each of so many sweeps. The last half are at the target, where modes that appear only late can still fill.
pub(crate) fn rising_then_level(sweeps: usize) -> impl Fn(usize) -> f32 + Sync {
    rising(sweeps - sweeps / 2)
}

/// Draws the free units from the path's start and anneals them.
pub(crate) fn anneal_and_burn_in(chains: &mut Chains, engine: &Engine, path: &Path, sweeps: usize, key: Key) {
    chains.sample(engine, path.first(), Side::Visible, key.named("start"));
    GibbsPath { engine, path, schedule: &rising_then_level(sweeps), kept: Side::Visible, key }.climb(
        chains,
        0..sweeps,
        None,
    );
}
