//! A rough likelihood of held-out and training rows, now and then during a run.

use super::follower::{CHAINS, Follower};
use crate::archive::Archive;
use crate::engine::Engine;
use crate::evaluate::gaps::Scorer;
use crate::evaluate::{Effort, EvaluateOptions, Method, Offsets, bounded, evaluate, exact};
use crate::machine::Machine;
use crate::rows::Rows;
use crate::statistics::mean_and_error;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key};
use serde::{Deserialize, Serialize};

/// Measurements in a run, after the one at its start.
pub const POINTS: u64 = 30;
/// A run has stopped improving when this many measurements in a row show it overfitting.
const PATIENCE: usize = 8;

/// One point of a learning curve, in nats per row. It is estimated from one side, which flatters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub update: u64,
    pub epoch: f64,
    pub training: f64,
    pub held_out: Option<f64>,
}

/// What is added to a row's log-likelihood to state it in the user's units.
pub type Jacobian<'a> = &'a (dyn Fn(&Rows, usize) -> f64 + Sync);

/// The best point by the held-out rows.
pub fn best(curve: &[Point]) -> Option<&Point> {
    let scored = curve.iter().filter_map(|point| Some((point, point.held_out?)));
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0)
}

/// Whether the held-out rows have long been below their best while the training rows were above what they scored then.
/// A dip of both is the noise of large steps, which passes as the learning rate falls.
pub fn is_overfitting(curve: &[Point]) -> bool {
    let Some((best, latest)) = best(curve).zip(curve.last_chunk::<PATIENCE>()) else { return false };
    latest.iter().all(|point| point.update > best.update && point.training > best.training)
}

pub struct Monitor {
    /// Training rows, and any that are held out.
    sets: Vec<(Rows, Offsets)>,
    /// For each chain and measurement.
    sweeps: usize,
    /// `None` if ln Z is summed, or if documents need one for each length.
    follower: Option<Follower>,
    /// With validation rows, the machine of the best point so far.
    pub best: Option<Machine>,
    key: Key,
}

impl Monitor {
    /// Watches a sample of the training rows and of the held-out ones. `sweeps` is the whole run's number of chain
    /// sweeps, of which the monitor spends a fifteenth or so.
    pub fn new(
        model: &Fitted,
        sets: [(&Rows, &[usize]); 2],
        jacobian: Jacobian,
        sweeps: u64,
        isa: Isa,
        key: Key,
    ) -> Monitor {
        let most = if sets.iter().any(|(rows, _)| rows.gaps() > 0) { [100, 100] } else { [1000, 5000] };
        let sample = |((rows, chosen), most): ((&Rows, &[usize]), usize)| {
            let rows = rows
                .select(&key.permutation(chosen.len()).into_iter().take(most).map(|k| chosen[k]).collect::<Vec<_>>());
            let offsets = Offsets { rows: (0..rows.len()).map(|row| jacobian(&rows, row)).collect(), log_z: 0.0 };
            (rows, offsets)
        };
        let (machine, sweeps) = (&model.machine, (sweeps / (30 * POINTS * CHAINS as u64)).clamp(32, 20_000) as usize);
        let follows = !is_cheap(machine, sweeps) && !machine.has_counts();
        Monitor {
            sets: sets.into_iter().zip(most).filter(|(set, _)| !set.1.is_empty()).map(sample).collect(),
            follower: follows.then(|| Follower::new(&model.path(), machine, isa, key.named("follower"))),
            best: None,
            sweeps,
            key,
        }
    }

    /// `None` if the model has no likelihood just now.
    pub fn measure(&mut self, model: &Fitted, update: u64, epoch: f64, isa: Isa) -> Option<Point> {
        bounded::check(&model.machine).ok()?;
        let scores: Vec<Option<f64>> = match &mut self.follower {
            Some(follower) => {
                let (exact, key) = (Engine::exact(model.machine.clone(), isa), self.key.named("follower").with(update));
                let log_z = follower.follow(&exact, &model.path(), self.sweeps, key);
                let effort = Some(Effort { steps: 20, chains: 8 });
                let scorer = Scorer { engine: &exact, base: &model.base, effort, key: self.key };
                let score = |(rows, offsets): &(Rows, Offsets)| {
                    let log_f = scorer.log_f(rows, &()).ok()?.into_iter().zip(&offsets.rows);
                    let log_f: Vec<f64> = log_f.map(|((log_f, _), offset)| log_f + offset).collect();
                    Some(mean_and_error(&log_f, rows.weights.as_deref()).0 - log_z)
                };
                self.sets.iter().map(score).collect()
            }
            None => {
                let whole = self.sets.iter().all(|(rows, _)| rows.gaps() == 0) || model.machine.is_mixture();
                let methods =
                    vec![if whole && is_cheap(&model.machine, self.sweeps) { Method::Exact } else { Method::Ais }];
                // One seed throughout, so that both sets of rows share an estimate of Z.
                let steps = Some((2 * self.sweeps).clamp(100, 3000));
                let options = EvaluateOptions { methods, steps, chains: Some(16), ..Default::default() };
                let score = |(rows, offsets): &(Rows, Offsets)| evaluate(model, rows, offsets, &options, isa, &()).ok();
                self.sets.iter().map(|set| Some(score(set)?.best().1.value)).collect()
            }
        };
        let score = |set: usize| scores.get(set).copied().flatten().filter(|score| score.is_finite());
        Some(Point { update, epoch, training: score(0)?, held_out: score(1) })
    }

    pub fn store(&self, archive: &mut Archive) {
        self.follower.iter().for_each(|follower| follower.store(archive));
        self.best.iter().for_each(|best| archive.put_machine("trainer.best.", best));
    }

    pub fn restore(&mut self, archive: &Archive, model: &Fitted, has_best: bool) -> Result<()> {
        self.best = has_best.then(|| archive.machine("trainer.best.", &model.machine)).transpose()?;
        self.follower.iter_mut().try_for_each(|follower| follower.restore(archive, model))
    }
}

/// Whether summing Z costs no more than so many sweeps of the follower's chains.
fn is_cheap(machine: &Machine, sweeps: usize) -> bool {
    machine.is_mixture() || exact::cost(machine) <= (4 * sweeps * CHAINS * machine.size()) as f64
}
