//! Parallel trajectory tempering (Béreux, Decelle, Furtlehner and Seoane, 2025), whose lower rungs are frozen copies of the
//! model. They do not change with it, so the chains feel at once when a mode's weight shifts.

use super::{Batch, ChainStart, NegativePhase, PLACING_SWEEPS, Phases, UpdateContext, exchange};
use crate::Result;
use crate::backend::{Chains, Engine};
use crate::base::{Archive, require};
use crate::machine::Machine;
use crate::mcmc::{Ladder, LadderPath, LadderSite, Rungs, Spacing, Tempering, TemperingLadder};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// The updates between two looks at the last interval.
const LOOKING: u64 = 6;
/// The variances of an interval at which swaps succeed about 30% and 25% of the time.
const FREEZE_AT: f64 = 2.0;
const JOIN_BELOW: f64 = 2.5;
/// A model that leaves its last frozen copy behind in fewer updates is moving too fast for its chains.
const HASTY: u64 = 50;
/// Modes first part within a few updates at the full rate, and that is the stretch that the ladder needs most.
const FIRST_BRAKE: f64 = 2.0;
/// The checkpoint's field for the [`Pacing`].
const FIELD: &str = "trail";

#[derive(Serialize, Deserialize)]
struct Pacing {
    /// The update at which each copy was frozen.
    updates: Vec<u64>,
    /// The learning rate is divided by the exponential of this.
    brake: f64,
}

pub(crate) struct TrajectoryChains {
    ladder: TemperingLadder,
    frozen: Vec<Engine>,
    pacing: Pacing,
    /// The most copies, all of which the model's file keeps.
    most: usize,
}

fn rungs_of<'a>(frozen: &'a [Engine], engine: &'a Engine) -> Rungs<'a> {
    Rungs::Separate(frozen.iter().chain([engine]).map(Cow::Borrowed).collect())
}

impl TrajectoryChains {
    pub fn new(ChainStart { model, engine, phases, settings, key, .. }: ChainStart) -> Result<TrajectoryChains> {
        let machine = &model.machine;
        let first = [model.path().first_machine(machine)];
        let most = (25_000_000 / (machine.weight_count() + settings.chains * machine.size())).clamp(4, 64);
        let site = LadderSite { path: LadderPath::Trajectory(engine, &first), crew: &phases.crew, observer: &() };
        let ladder =
            TemperingLadder::new(Tempering::Parallel, most, site, &mut phases.negative.blocks, PLACING_SWEEPS, key)?;
        // The model of a checkpoint brings its own copies.
        let mut copies = model.trajectory.clone();
        if copies.is_empty() {
            let lower = &ladder.spacing().0[..ladder.spacing().intervals()];
            copies.extend(lower.iter().map(|&share| first[0].towards(machine, share as f32)));
        }
        let pacing = Pacing { updates: vec![0; copies.len()], brake: FIRST_BRAKE };
        Ok(TrajectoryChains {
            ladder,
            frozen: copies.into_iter().map(|copy| engine.with(copy)).collect(),
            pacing,
            most,
        })
    }

    /// Freezes a copy of the model if swaps with the last one have grown rare, and drops copies that are not needed.
    fn follow(&mut self, engine: &Engine, top: &mut [Chains], update: u64) {
        let TrajectoryChains { ladder, frozen, pacing: Pacing { updates, brake }, most } = self;
        *brake = (*brake - 0.002 * LOOKING as f64).max(0.0);
        let variance = ladder.take_last_variance();
        if variance <= FREEZE_AT {
            return;
        }
        // The noise of large steps alone can part the model from its last copy, and no number of copies mends that.
        if update.saturating_sub(updates[updates.len() - 1]) < HASTY || variance > 2.0 * FREEZE_AT {
            *brake = (*brake + 0.3).min(5.0);
        }
        frozen.push(engine.with(engine.latest()));
        updates.push(update);
        ladder.rebuild(&Vec::from_iter(0..frozen.len()), top, Spacing::even(frozen.len()));
        while let count @ 3.. = frozen.len() {
            let rungs = rungs_of(frozen, engine);
            let without = (1..count - 1).map(|rung| (ladder.variance_between(&rungs, [rung - 1, rung + 1], top), rung));
            let spare = without.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < JOIN_BELOW || count > *most);
            let Some((_, spare)) = spare else { break };
            frozen.remove(spare);
            updates.remove(spare);
            ladder.rebuild(&Vec::from_iter((0..count).filter(|&rung| rung != spare)), top, Spacing::even(count - 1));
        }
    }
}

impl NegativePhase for TrajectoryChains {
    fn prepare(&mut self, engine: &Engine, phases: &mut Phases, _: Batch, context: UpdateContext) {
        exchange(&mut self.ladder, &rungs_of(&self.frozen, engine), phases, 1, context);
        if (context.update + 1).is_multiple_of(LOOKING) {
            self.follow(engine, &mut phases.negative.blocks, context.update);
        }
    }

    fn pace(&self) -> f64 {
        (-self.pacing.brake).exp()
    }

    fn ladder(&self) -> Option<Ladder> {
        Some(self.ladder.report())
    }

    fn trajectory(&self, update: u64) -> Vec<Machine> {
        let frozen = self.frozen.iter().zip(&self.pacing.updates);
        frozen.filter(|(_, at)| **at <= update).map(|(engine, _)| engine.machine().clone()).collect()
    }

    fn store(&self, archive: &mut Archive, machine: &Machine) {
        self.ladder.store(archive, machine);
        archive.put_field(FIELD, &self.pacing);
    }

    fn restore(&mut self, archive: &Archive, machine: &Machine, chains: &[Chains]) -> Result<()> {
        self.ladder.restore(archive, machine, chains)?;
        self.pacing = archive.field(FIELD)?;
        let is_whole = [self.frozen.len(), self.pacing.updates.len()] == [self.ladder.spacing().intervals(); 2];
        require!(is_whole, Damaged, "its trajectory does not match its ladder");
        Ok(())
    }
}
