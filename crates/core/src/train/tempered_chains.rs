//! Tempering under the persistent chains: before each update, their states take a turn on a ladder.

use super::options::Sampler;
use super::phases::Phases;
use super::settings::Settings;
use crate::backend::engine::Engine;
use crate::base::archive::Archive;
use crate::base::error::require;
use crate::machine::Machine;
use crate::machine::path::Path;
use crate::mcmc::chains::Chains;
use crate::mcmc::spacing::Spacing;
use crate::mcmc::temper::{Ladder, LadderPath, Method, Rungs, TemperingLadder};
use crate::{Fitted, Result};
use harmonium_kernels::Key;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Updates between two tunings of the temperatures, and between two looks at a trajectory's last interval.
const TUNING: u64 = 20;
const LOOKING: u64 = 6;
/// The variances of an interval at which swaps succeed about 30% and 25% of the time.
const FREEZE_AT: f64 = 2.0;
const JOIN_BELOW: f64 = 2.5;
/// A model that leaves its last frozen copy behind in fewer updates is moving too fast for its chains.
const HASTY: u64 = 50;
/// Modes first part within a few updates at the full rate, and that is the stretch that the ladder needs most.
const FIRST_BRAKE: f64 = 2.0;

/// The state of parallel trajectory tempering (Béreux, Decelle, Furtlehner and Seoane), whose lower rungs are frozen
/// copies of the model. They do not change with it, so the chains feel at once when a mode's weight shifts.
#[derive(Default, Serialize, Deserialize)]
struct Trajectory {
    #[serde(skip)]
    engines: Vec<Engine>,
    /// The update at which each was frozen.
    updates: Vec<u64>,
    /// The learning rate is divided by the exponential of this.
    brake: f64,
}

pub struct TemperedChains {
    tempering: TemperingLadder,
    path: Path,
    /// Steps of the ladder for each update.
    steps: usize,
    trajectory: Option<Trajectory>,
}

/// The most rungs below the top. A trajectory's are whole models, which the file keeps.
fn most_intervals(sampler: Sampler, machine: &Machine, chains: usize) -> usize {
    match sampler {
        Sampler::Trajectory => (25_000_000 / (machine.weight_count() + chains * machine.size())).clamp(4, 64),
        _ => (50_000_000 / (chains * machine.size())).clamp(8, 256),
    }
}

impl TemperedChains {
    /// `None` if the sampler has no ladder.
    pub fn new(
        settings: &Settings,
        engine: &Engine,
        path: Path,
        phases: &mut Phases,
        key: Key,
    ) -> Result<Option<TemperedChains>> {
        let (method, steps) = match settings.sampler {
            Sampler::Cd | Sampler::Pcd => return Ok(None),
            Sampler::ParallelTempering | Sampler::Trajectory => (Method::Parallel, 1),
            Sampler::SimulatedTempering => (Method::Simulated, settings.sweeps),
            Sampler::TemperedTransitions => (Method::Transitions, settings.sweeps),
        };
        let first = (settings.sampler == Sampler::Trajectory).then(|| [path.first_machine(engine.machine())]);
        let ladder_path = first
            .as_ref()
            .map_or(LadderPath::Temperatures(engine, &path), |first| LadderPath::Trajectory(engine, first));
        let most = most_intervals(settings.sampler, engine.machine(), settings.chains);
        let tempering = TemperingLadder::new(
            (method, most),
            ladder_path,
            &mut phases.negative.blocks,
            400,
            (&phases.crew, &()),
            key,
        )?;
        let trajectory = first.as_ref().map(|[first]| {
            let lower = &tempering.spacing().0[..tempering.spacing().intervals()];
            let frozen = |&share: &f64| engine.with(first.towards(engine.machine(), share as f32));
            Trajectory {
                engines: lower.iter().map(frozen).collect(),
                updates: vec![0; lower.len()],
                brake: FIRST_BRAKE,
            }
        });
        Ok(Some(TemperedChains { tempering, path, steps, trajectory }))
    }

    /// What multiplies the learning rate.
    pub fn pace(&self) -> f64 {
        self.trajectory.as_ref().map_or(1.0, |trajectory| (-trajectory.brake).exp())
    }

    pub fn report(&self) -> Ladder {
        self.tempering.report()
    }

    /// The machines that were frozen up to an update.
    pub fn trajectory(&self, update: u64) -> Vec<Machine> {
        let frozen = self.trajectory.iter().flat_map(|trajectory| trajectory.engines.iter().zip(&trajectory.updates));
        frozen.filter(|(_, at)| **at <= update).map(|(engine, _)| engine.machine().clone()).collect()
    }

    pub fn exchange(&mut self, engine: &Engine, phases: &mut Phases, update: u64, key: Key) {
        self.path.target.clone_from(&engine.machine().layers);
        let rungs = match &self.trajectory {
            Some(trajectory) => trajectory.rungs(engine),
            None => LadderPath::Temperatures(engine, &self.path).rungs(self.tempering.spacing()),
        };
        let (top, first) = (&mut phases.negative.blocks, update as usize * self.steps);
        self.tempering.run(&rungs, top, first..first + self.steps, &phases.crew, key);
        phases.crew.share(top.iter_mut().collect(), |blocks| {
            blocks.into_iter().for_each(|chains| rungs.complete(chains, key.with(update).named("complete")));
        });
        match &mut self.trajectory {
            Some(trajectory) if (update + 1).is_multiple_of(LOOKING) => {
                trajectory.follow(&mut self.tempering, engine, top, update)
            }
            None if (update + 1).is_multiple_of(TUNING) => self.tempering.tune(top),
            _ => {}
        }
    }

    pub fn store(&self, archive: &mut Archive, machine: &Machine) {
        self.tempering.store(archive, machine);
        archive.put_field("trail", &self.trajectory);
    }

    pub fn restore(&mut self, archive: &Archive, model: &Fitted, engine: &Engine, top: &[Chains]) -> Result<()> {
        self.tempering.restore(archive, &model.machine, top)?;
        if let Some(trajectory) = &mut self.trajectory {
            *trajectory = archive.field("trail")?;
            trajectory.engines = model.trajectory.iter().map(|knot| engine.with(knot.clone())).collect();
            let whole =
                [trajectory.engines.len(), trajectory.updates.len()] == [self.tempering.spacing().intervals(); 2];
            require!(whole, Damaged, "its trajectory does not match its ladder");
        }
        Ok(())
    }
}

impl Trajectory {
    fn rungs<'a>(&'a self, engine: &'a Engine) -> Rungs<'a> {
        Rungs::Separate(self.engines.iter().chain([engine]).map(Cow::Borrowed).collect())
    }

    /// Freezes a copy of the model if swaps with the last one have grown rare, and drops copies that are not needed.
    fn follow(&mut self, tempering: &mut TemperingLadder, engine: &Engine, top: &mut [Chains], update: u64) {
        self.brake = (self.brake - 0.002 * LOOKING as f64).max(0.0);
        let variance = tempering.take_last_variance();
        if variance <= FREEZE_AT {
            return;
        }
        // The noise of large steps alone can part the model from its last copy, and no number of copies mends that.
        if update.saturating_sub(self.updates[self.updates.len() - 1]) < HASTY || variance > 2.0 * FREEZE_AT {
            self.brake = (self.brake + 0.3).min(5.0);
        }
        self.engines.push(engine.with(engine.latest().into_owned()));
        self.updates.push(update);
        let keep = |rungs: Vec<usize>, tempering: &mut TemperingLadder, top: &[Chains]| {
            tempering.rebuild(&rungs, top, Spacing::even(rungs.len()))
        };
        keep((0..self.engines.len()).collect(), tempering, top);
        let most = most_intervals(Sampler::Trajectory, engine.machine(), crate::mcmc::population::count(top));
        while self.engines.len() > 2 {
            let (rungs, count) = (self.rungs(engine), self.engines.len());
            let without =
                (1..count - 1).map(|rung| (tempering.variance_between(&rungs, [rung - 1, rung + 1], top), rung));
            let spare = without.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < JOIN_BELOW || count > most);
            let Some((_, spare)) = spare else { break };
            self.engines.remove(spare);
            self.updates.remove(spare);
            keep((0..count).filter(|&rung| rung != spare).collect(), tempering, top);
        }
    }
}
