//! The negative phase: where the model's side of the gradient comes from.

use super::{
    Batch, Crossings, GroupedChains, Phases, Sampler, Settings, TemperedChains, TrajectoryChains, UpdateContext,
};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::Archive;
use crate::machine::{Level, Machine, Side, Undirected};
use crate::mcmc::{Ladder, Tempering};
use harmonium_kernels::Key;

/// The updates after which chains with a lifetime start again at the data.
const LIFETIME: u64 = 20;

/// What happens to the chains between the Gibbs sweeps of one update and those of the next.
pub(crate) trait NegativePhase: Send + Sync {
    /// Whether the chains start at the rows of each batch.
    fn restarts_at_data(&self) -> bool {
        false
    }

    /// Moves the chains before an update's sweeps.
    fn prepare(&mut self, _engine: &Engine, _phases: &mut Phases, _batch: Batch, _context: UpdateContext) {}

    /// Moves the chains after them, while the positive phase still holds the batch.
    fn follow(&mut self, _engine: &Engine, _phases: &mut Phases, _context: UpdateContext) {}

    /// What multiplies the learning rate.
    fn pace(&self) -> f64 {
        1.0
    }

    /// How well states move along its ladder, if it has one.
    fn ladder(&self) -> Option<Ladder> {
        None
    }

    /// The copies of the machine that it froze up to an update.
    fn trajectory(&self, _update: u64) -> Vec<Machine> {
        Vec::new()
    }

    fn store(&self, _archive: &mut Archive, _machine: &Machine) {}

    fn restore(&mut self, _archive: &Archive, _machine: &Machine, _chains: &[Chains]) -> Result<()> {
        Ok(())
    }
}

/// What a negative phase begins with.
pub(crate) struct ChainStart<'a> {
    pub model: &'a Undirected,
    pub engine: &'a Engine,
    pub phases: &'a mut Phases,
    pub settings: &'a Settings,
    /// Whether persistent chains start again at the data now and then.
    pub has_lifetime: bool,
    pub key: Key,
}

impl Sampler {
    pub(crate) fn is_tempered(self) -> bool {
        !matches!(self, Sampler::Cd | Sampler::Pcd | Sampler::Grouped)
    }

    pub(crate) fn begin(self, start: ChainStart) -> Result<Box<dyn NegativePhase>> {
        let sweeps = start.settings.sweeps;
        let persistent = Persistent { lengths: start.model.base.lengths.clone(), has_lifetime: start.has_lifetime };
        Ok(match self {
            Sampler::Cd => Box::new(ContrastiveDivergence),
            Sampler::Pcd => Box::new(persistent),
            Sampler::Grouped => Box::new(GroupedChains {
                persistent: Persistent { has_lifetime: false, ..persistent },
                groups: start.model.base.mixture(),
                crossings: Crossings::new(start.model.base.mixture().count(), start.settings.chains),
            }),
            Sampler::ParallelTempering => Box::new(TemperedChains::new(Tempering::Parallel, 1, start)?),
            Sampler::SimulatedTempering => Box::new(TemperedChains::new(Tempering::Simulated, sweeps, start)?),
            Sampler::TemperedTransitions => Box::new(TemperedChains::new(Tempering::Transitions, sweeps, start)?),
            Sampler::Trajectory => Box::new(TrajectoryChains::new(start)?),
        })
    }
}

/// Contrastive divergence (Hinton, 2002).
struct ContrastiveDivergence;

impl NegativePhase for ContrastiveDivergence {
    fn restarts_at_data(&self) -> bool {
        true
    }
}

/// Persistent contrastive divergence (Tieleman, 2008).
pub(crate) struct Persistent {
    /// The quantiles of the documents' lengths.
    lengths: Vec<f32>,
    has_lifetime: bool,
}

impl NegativePhase for Persistent {
    fn prepare(&mut self, engine: &Engine, phases: &mut Phases, batch: Batch, context: UpdateContext) {
        let machine = engine.machine();
        for chains in &mut phases.negative.blocks {
            if machine.has_counts() {
                chains.set_lengths(|chain| chain_length(&self.lengths, chain, context.settings.chains, context.update));
            }
            if self.has_lifetime && (context.update + 1).is_multiple_of(LIFETIME) {
                chains.put(0, batch.drawn, |chain| chain % batch.chosen.len());
                if batch.drawn.len() < machine.layers.len() {
                    let up = Level { beta: context.scales[0], layers: &machine.layers };
                    chains.sample(engine, up, Side::Hidden, context.key_for("renewal"));
                }
            }
        }
    }
}

/// The words of one of `count` persistent chains. A long document's chain is frozen in its mode, so each chain goes
/// slowly up and down through the lengths, melting and setting again, while together they always have the data's.
pub(crate) fn chain_length(quantiles: &[f32], chain: usize, count: usize, update: u64) -> f32 {
    let period = 2 * quantiles.len();
    // Short documents take longer to sweep, so neighbours are half a period apart and threads get like shares.
    let turn = chain / 2 + chain % 2 * count.div_ceil(2);
    let place = ((2 * turn + 1) * period / (2 * count) + (update % period as u64) as usize) % period;
    quantiles[place.min(period - 1 - place)]
}
