//! A rough measure of held-out and training rows, now and then during a stage.

use super::online_ais::{CHAINS, OnlineAis};
use super::settings::{Settings, Stage};
use super::{Inputs, three_way};
use crate::backend::engine::Engine;
use crate::base::archive::Archive;
use crate::base::error::require;
use crate::base::statistics::{log_mean_exp, mean_and_error};
use crate::estimate::annealed::Annealer;
use crate::estimate::missing::Scorer;
use crate::estimate::{Effort, EvaluateOptions, Method, exact};
use crate::evaluate::latent::Latent;
use crate::evaluate::{Offsets, evaluate};
use crate::infer::squared_errors;
use crate::machine::{Machine, bounded};
use crate::mcmc::spacing::Spacing;
use crate::models::Family;
use crate::models::deep::classify;
use crate::rows::Rows;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key, Matrix};
use serde::{Deserialize, Serialize};

/// Measurements in a run, after the one at its start.
pub const POINTS: u64 = 30;
/// A run has stopped improving when this many measurements in a row show it overfitting.
const PATIENCE: usize = 8;

/// One point of a learning curve, in its stage's measure. A likelihood is estimated from one side, which flatters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub stage: usize,
    pub update: u64,
    pub epoch: f64,
    pub training: f64,
    pub held_out: Option<f64>,
}

/// What is added to a row's log-likelihood to state it in the user's units.
pub type Jacobian<'a> = &'a (dyn Fn(&Rows, usize) -> f64 + Sync);

/// The best point by the held-out rows.
pub fn best(curve: &[Point], stage: Stage) -> Option<&Point> {
    let scored = curve.iter().filter_map(|point| Some((point, stage.merit(point.held_out?))));
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0)
}

/// Whether the held-out rows have long been below their best while the training rows were above what they scored then.
/// A dip of both is the noise of large steps, which passes as the learning rate falls.
pub fn is_overfitting(curve: &[Point], stage: Stage) -> bool {
    let Some((best, latest)) = best(curve, stage).zip(curve.last_chunk::<PATIENCE>()) else { return false };
    latest.iter().all(|point| point.update > best.update && stage.merit(point.training) > stage.merit(best.training))
}

/// Some rows, with what takes their likelihood to the user's units, and their labels.
struct Set {
    rows: Rows,
    offsets: Offsets,
    targets: Matrix,
}

pub struct Monitor {
    stage: Stage,
    /// Training rows, and any that are held out.
    sets: Vec<Set>,
    /// For each chain and measurement.
    sweeps: usize,
    /// `None` if no Z is needed, if it is summed, or if documents need one for each length.
    online_ais: Option<OnlineAis>,
    /// If held-out rows choose the model, that of the best point so far.
    pub best: Option<Fitted>,
    key: Key,
}

impl Monitor {
    /// Watches a sample of the training rows and of the held-out ones, for a fifteenth or so of the stage's work.
    pub fn new(model: &Fitted, settings: &Settings, inputs: &Inputs, key: Key) -> Monitor {
        let (labels, valid) = (inputs.labels, inputs.valid.as_deref());
        let sets = [
            (&*inputs.rows, &inputs.training, false),
            (valid.unwrap_or(&inputs.rows), &inputs.held_out, valid.is_some()),
        ];
        let likelihood = settings.stage.measure() == Stage::Flat.measure();
        let most = match likelihood {
            true if model.family().is_deep() => [250, 1000],
            true if sets.iter().any(|(rows, ..)| rows.missing_cells() > 0) => [100, 100],
            _ => [1000, 5000],
        };
        let sample = |((rows, among, valid), most): ((&Rows, &Vec<usize>, bool), usize)| {
            let chosen = Vec::from_iter(key.permutation(among.len()).into_iter().take(most).map(|k| among[k]));
            let (rows, targets) = (rows.select(&chosen), labels.map(|labels| labels.targets(valid, &chosen)));
            let offsets =
                Offsets { rows: (0..rows.len()).map(|row| (inputs.jacobian)(&rows, row)).collect(), log_z: 0.0 };
            Set { rows, offsets, targets: targets.unwrap_or_default() }
        };
        let all = settings
            .updates(inputs.count())
            .saturating_mul(((settings.batch + settings.chains * settings.sweeps) / inputs.cluster.size()) as u64);
        let (own, sweeps) = (model.undirected(), (all / (30 * POINTS * CHAINS as u64)).clamp(32, 20_000) as usize);
        let follows = likelihood && !is_cheap(&own.machine, sweeps) && !own.machine.has_counts();
        Monitor {
            sets: sets.into_iter().zip(most).filter(|(set, _)| !set.1.is_empty()).map(sample).collect(),
            online_ais: follows.then(|| {
                OnlineAis::new(&own.path(), &own.machine, (&inputs.device, inputs.isa), key.named("follower"))
            }),
            stage: settings.stage,
            best: None,
            sweeps,
            key,
        }
    }

    /// The training rows' figure and the held-out ones'. `None` if the model has none just now.
    pub fn measure(&mut self, model: &Fitted, update: u64, isa: Isa) -> Option<(f64, Option<f64>)> {
        let own = model.undirected();
        bounded::check(&own.machine).ok()?;
        let (exact, key) = (Engine::exact(own.machine.clone(), isa), self.key.named("follower").with(update));
        let log_z = self.online_ais.as_mut().map(|online_ais| online_ais.follow(&exact, &own.path(), self.sweeps, key));
        let score = |set: &Set| {
            let each = match self.stage {
                Stage::Reconstruction => squared_errors(model, &set.rows, isa, &()).ok()?,
                Stage::ThreeWay(_) => three_way::measure(model, (&set.rows, &set.offsets), isa).ok()?,
                Stage::Classification { .. } => brier_scores(model, set, isa)?,
                _ => self.log_likelihoods((model, &exact), log_z, set)?,
            };
            Some(mean_and_error(&each, set.rows.weights.as_deref()).0).filter(|score| score.is_finite())
        };
        Some((score(&self.sets[0])?, self.sets.get(1).and_then(score)))
    }

    /// Whether the best model fails to beat the last one after far longer annealing. The best of many rough figures
    /// is often just the one that missed most of Z.
    pub fn refutes_best(&self, last: &Fitted, isa: Isa) -> bool {
        let (Some(best), Some(online_ais), Some(set)) = (&self.best, &self.online_ais, self.sets.get(1)) else {
            return false;
        };
        let score = |model: &Fitted| {
            let (exact, path) = (Engine::exact(model.undirected().machine.clone(), isa), model.undirected().path());
            let (fast, steps) =
                (Engine::on(&online_ais.device, exact.machine().clone(), isa), (50 * self.sweeps).clamp(2000, 20_000));
            let annealer =
                Annealer { fast: &fast, exact: &exact, path: &path, spacing: &Spacing::even(1), steps, key: self.key };
            let log_z = log_mean_exp(&annealer.forward(fast.blocks(0..CHAINS), &()).ok()?.log_weights);
            Some(
                mean_and_error(&self.log_likelihoods((model, &exact), Some(log_z), set)?, set.rows.weights.as_deref())
                    .0,
            )
        };
        bounded::check(&last.undirected().machine).is_ok() && score(last) >= score(best)
    }

    /// `log_z` is from online AIS.
    fn log_likelihoods(
        &self,
        (model, exact): (&Fitted, &Engine),
        log_z: Option<f64>,
        Set { rows, offsets, .. }: &Set,
    ) -> Option<Vec<f64>> {
        let (isa, key) = (exact.isa, self.key);
        let (log_f, log_z): (Vec<f64>, f64) = match (Latent::new(model, 10, isa, key), log_z) {
            (Some(latent), _) => {
                let log_z = match model.family() {
                    Family::Helmholtz => 0.0,
                    // Annealing for each length would take longer than the training.
                    _ if exact.machine().has_counts() => return None,
                    _ => log_z.or_else(|| Some(exact::log_z(exact, &[1.0], &()).ok()?[0]))?,
                };
                (latent.weigh(rows, &()).ok()?.iter().map(|row| row.log_f.0).collect(), log_z)
            }
            (None, Some(log_z)) => {
                let scorer =
                    Scorer { engine: exact, base: &model.base, effort: Some(Effort { steps: 20, chains: 8 }), key };
                (scorer.log_f(rows, &()).ok()?.iter().map(|row| row.0).collect(), log_z)
            }
            (None, None) => {
                let whole = self.sets.iter().all(|set| set.rows.missing_cells() == 0) || model.machine.is_mixture();
                let methods =
                    vec![if whole && is_cheap(&model.machine, self.sweeps) { Method::Exact } else { Method::Ais }];
                // One seed throughout, so that both sets of rows share an estimate of Z.
                let steps = Some((2 * self.sweeps).clamp(100, 3000));
                let options = EvaluateOptions { methods, steps, chains: Some(16), ..Default::default() };
                return Some(evaluate(model, rows, offsets, &options, isa, &()).ok()?.scores);
            }
        };
        Some(log_f.iter().zip(&offsets.rows).map(|(log_f, offset)| log_f + offset - log_z).collect())
    }

    pub fn store(&self, archive: &mut Archive) {
        self.online_ais.iter().for_each(|online_ais| online_ais.store(archive));
        self.best.iter().for_each(|best| best.store_as("trainer.best.", archive));
    }

    pub fn restore(&mut self, archive: &Archive, model: &Fitted, has_best: bool) -> Result<()> {
        self.best = has_best.then(|| Fitted::restore_as("trainer.best.", archive)).transpose()?;
        require!(self.best.iter().all(|best| best.has_shape_of(model)), Damaged, "its best model is of another shape");
        self.online_ais.iter_mut().try_for_each(|online_ais| online_ais.restore(archive, model.undirected()))
    }
}

/// Each row's squared distance from certainty of its label. It follows the error rate, with less noise.
fn brier_scores(model: &Fitted, set: &Set, isa: Isa) -> Option<Vec<f64>> {
    let chances = classify(model.classifier.as_ref()?, &model.base, &set.rows, isa, &()).ok()?;
    let miss = |row: usize, class: usize| f64::from(chances.row(row)[class] - set.targets.row(row)[class]);
    Some((0..chances.rows()).map(|row| (0..chances.columns()).map(|class| miss(row, class).powi(2)).sum()).collect())
}

/// Whether summing Z costs no more than so many sweeps of the chains of online AIS.
fn is_cheap(machine: &Machine, sweeps: usize) -> bool {
    machine.is_mixture() || exact::cost(machine) <= (4 * sweeps * CHAINS * machine.size()) as f64
}
