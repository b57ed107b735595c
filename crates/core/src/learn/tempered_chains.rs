//! Tempering under the persistent chains: before each update, their states take a turn on a ladder of temperatures.

use super::{Batch, ChainStart, NegativePhase, Phases, UpdateContext};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::Archive;
use crate::machine::{Machine, Path};
use crate::mcmc::{Ladder, LadderPath, LadderSite, Rungs, Tempering, TemperingLadder};

/// The updates between two tunings of the temperatures.
const TUNING: u64 = 20;
/// The sweeps that place a new ladder's rungs.
pub(crate) const PLACING_SWEEPS: usize = 400;

pub(crate) struct TemperedChains {
    ladder: TemperingLadder,
    path: Path,
    /// The steps of the ladder for each update.
    steps: usize,
}

impl TemperedChains {
    pub fn new(method: Tempering, steps: usize, start: ChainStart) -> Result<TemperedChains> {
        let ChainStart { model, engine, phases, settings, key, .. } = start;
        let path = model.path();
        let most = (50_000_000 / (settings.chains * model.machine.size())).clamp(8, 256);
        let site = LadderSite { path: LadderPath::Temperatures(engine, &path), crew: &phases.crew, observer: &() };
        let ladder = TemperingLadder::new(method, most, site, &mut phases.negative.blocks, PLACING_SWEEPS, key)?;
        Ok(TemperedChains { ladder, path, steps })
    }
}

/// Takes the negative phase's chains through some steps of a ladder, and draws the side that the ladder sums out.
pub(crate) fn exchange(
    ladder: &mut TemperingLadder,
    rungs: &Rungs,
    phases: &mut Phases,
    steps: usize,
    context: UpdateContext,
) {
    let key = context.key.named("ladder");
    let first = context.update as usize * steps;
    ladder.run(rungs, &mut phases.negative.blocks, first..first + steps, &phases.crew, key);
    phases.crew.share(phases.negative.blocks.iter_mut().collect(), |blocks| {
        blocks.into_iter().for_each(|chains| rungs.complete(chains, key.with(context.update).named("complete")));
    });
}

impl NegativePhase for TemperedChains {
    fn prepare(&mut self, engine: &Engine, phases: &mut Phases, _: Batch, context: UpdateContext) {
        self.path.target.clone_from(&engine.machine().layers);
        let rungs = LadderPath::Temperatures(engine, &self.path).rungs(self.ladder.spacing());
        exchange(&mut self.ladder, &rungs, phases, self.steps, context);
        if (context.update + 1).is_multiple_of(TUNING) {
            self.ladder.tune(&phases.negative.blocks);
        }
    }

    fn ladder(&self) -> Option<Ladder> {
        Some(self.ladder.report())
    }

    fn store(&self, archive: &mut Archive, machine: &Machine) {
        self.ladder.store(archive, machine);
    }

    fn restore(&mut self, archive: &Archive, machine: &Machine, chains: &[Chains]) -> Result<()> {
        self.ladder.restore(archive, machine, chains)
    }
}
