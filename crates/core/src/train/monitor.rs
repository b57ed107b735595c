//! A rough measure of held-out and training rows, now and then during a stage.

use crate::backend::Engine;
use crate::base::{Archive, log_mean_exp, mean_and_error, require};
use crate::estimate::{
    EvaluateOptions, MachinePartition, Method, Offsets, Partition, Weighing, WithError, ais, exact, pseudo,
};
use crate::learn::{Inputs, ONLINE_CHAINS, OnlineAis};
use crate::machine::{Machine, Undirected, check_bounded};
use crate::models::{Measure, Stage, StagePlan, Watched};
use crate::rows::Rows;
use crate::{Model, Result, Run};
use harmonium_kernels::{Isa, Key};
use itertools::izip;

/// Measurements in a run, after the one at its start.
pub const POINTS: u64 = 30;
/// By so many nats an estimate of ln Z may mislead, even after longer annealing.
pub(crate) const DOUBT: f64 = 0.5;

/// The draws of a deep model's hidden units for each row: at a point of the curve, and when the best model is chosen. Few draws
/// understate the likelihood more as the upper layers learn.
const SAMPLES: [usize; 2] = [10, 100];

/// The rows that show whether a model's modes have lost their shapes.
const SHAPE_ROWS: usize = 32;

pub struct Monitor {
    /// Training rows, and any that are held out.
    sets: Vec<Watched>,
    /// For each chain and measurement.
    sweeps: usize,
    /// `None` if no Z is needed, if it is summed, or if documents need one for each length.
    online_ais: Option<OnlineAis>,
    /// The model of the best point so far, if the stage keeps one.
    pub best: Option<Model>,
    key: Key,
}

impl Monitor {
    /// Watches a sample of the training rows and of the held-out ones, for a fifteenth or so of the stage's work.
    pub fn new(model: &Model, plan: &StagePlan, inputs: &Inputs, key: Key) -> Monitor {
        let settings = &plan.settings;
        let labels = inputs.labels;
        let valid = inputs.valid.as_deref();
        let mut sets = [
            (&*inputs.rows, inputs.training.clone(), false),
            (valid.unwrap_or(&inputs.rows), inputs.held_out.clone(), valid.is_some()),
        ];
        // A row with missing values takes a thousand times as long to score, so whole rows are watched where most are whole.
        let whole = sets
            .each_ref()
            .map(|(rows, among, _)| Vec::from_iter(among.iter().copied().filter(|&row| rows.is_whole(row))));
        let are_whole = izip!(&sets, &whole).all(|(set, whole)| 2 * whole.len() >= set.1.len());
        izip!(&mut sets, whole).filter(|_| are_whole).for_each(|(set, whole)| set.1 = whole);
        let likelihood = plan.measure() == Measure::Likelihood;
        let most = match likelihood {
            true if plan.anneals_each_row() => [32, 32],
            true if model.layered().is_some() && model.shallow().is_none() => [250, 1000],
            true if !are_whole => [100, 100],
            _ => [1000, 5000],
        };
        let sample = |((rows, among, valid), most): ((&Rows, Vec<usize>, bool), usize)| {
            let chosen = Vec::from_iter(key.permutation(among.len()).into_iter().take(most).map(|k| among[k]));
            let rows = rows.select(&chosen);
            let targets = labels.map(|labels| labels.targets(valid, &chosen));
            let offsets =
                Offsets { rows: (0..rows.len()).map(|row| (inputs.jacobian)(&rows, row)).collect(), log_z: 0.0 };
            Watched { rows, offsets, targets: targets.unwrap_or_default() }
        };
        let all = settings
            .updates(inputs.count())
            .saturating_mul((settings.sweeps_per_update() / inputs.cluster.size()) as u64);
        let sweeps = (all / (30 * POINTS * ONLINE_CHAINS as u64)).clamp(32, 20_000) as usize;
        let is_annealed =
            |own: &&Undirected| likelihood && !is_cheap(&own.machine, sweeps) && !own.machine.has_counts();
        let follow = |own: &Undirected| {
            OnlineAis::new(&own.path(), &own.machine, &inputs.device, inputs.isa, key.named("follower"))
        };
        Monitor {
            sets: sets.into_iter().zip(most).filter(|(set, _)| !set.1.is_empty()).map(sample).collect(),
            online_ais: model.parameters().undirected().filter(is_annealed).map(follow),
            best: None,
            sweeps,
            key,
        }
    }

    /// The figures of the training rows and of any held-out ones. It is `None` if the model has none just now.
    pub fn measure(&mut self, stage: &dyn Stage, model: &Model, update: u64, isa: Isa) -> Option<Vec<WithError>> {
        let undirected = model.parameters().undirected();
        let log_z = match self.online_ais.as_mut().zip(undirected) {
            Some((online_ais, own)) => {
                check_bounded(&own.machine).ok()?;
                let key = self.key.named("follower").with(update);
                Some(online_ais.follow(own, self.sweeps, isa, key)?)
            }
            None => None,
        };
        let score = |set: &Watched| {
            let own = stage.scores(set, Run::unobserved(isa));
            set.mean(own.map_or_else(|| self.log_likelihoods(model, log_z, set, SAMPLES[0], isa), Result::ok)?)
        };
        self.sets.iter().map(score).collect()
    }

    /// Whether the best model fails to beat the last one clearly, where the figures rest on annealing. The best of many rough figures
    /// is often just the one that missed most of Z, so that of online AIS is found again by far longer runs.
    pub fn refutes_best(&self, last: &Model, isa: Isa) -> bool {
        let is_annealed = self.online_ais.is_some() || last.shallow().is_some_and(Machine::has_counts);
        let Some((best, set)) = self.best.as_ref().zip(self.sets.last()).filter(|_| is_annealed) else { return false };
        let log_z = |model: &Model| {
            let steps = (10 * self.sweeps).clamp(1000, 10_000);
            let device = self.online_ais.as_ref()?.device.clone();
            let options = EvaluateOptions { device, steps: Some(steps), ..Default::default() };
            let partition = MachinePartition::new(model.parameters().undirected()?, &options, isa).ok()?;
            let log_weights =
                ais(&*partition.path(Method::Ais), partition.blocks(0..ONLINE_CHAINS), steps, self.key, &()).ok()?;
            Some(log_mean_exp(&log_weights))
        };
        let score = |model: &Model| Some(set.mean(self.log_likelihoods(model, log_z(model), set, SAMPLES[1], isa)?)?.0);
        score(last).is_some_and(|last| Some(last + DOUBT) >= score(best))
    }

    /// How far the pseudo-likelihood of some whole training rows has fallen since the best model, if there are such rows. It depends
    /// on the shapes of the modes, and hardly on their shares.
    pub fn fall_of_shapes(&self, model: &Model, isa: Isa) -> Option<f64> {
        let rows = &self.sets.first()?.rows;
        let whole = rows.select(&Vec::from_iter((0..rows.len()).filter(|&row| rows.is_whole(row)).take(SHAPE_ROWS)));
        let score = |model: &Model| {
            let engine = Engine::exact(model.shallow()?.clone(), isa);
            let scores = pseudo::log_pseudo_likelihood(&engine, &whole, self.key, &()).ok()?;
            (!scores.is_empty()).then(|| mean_and_error(&scores, whole.weights.as_deref()).0)
        };
        Some(score(self.best.as_ref()?)? - score(model)?)
    }

    /// Each row's log-likelihood, with the ln Z of online AIS if there is one.
    fn log_likelihoods(
        &self,
        model: &Model,
        log_z: Option<f64>,
        Watched { rows, offsets, .. }: &Watched,
        samples: usize,
        isa: Isa,
    ) -> Option<Vec<f64>> {
        if let Some(machine) = model.shallow().filter(|_| log_z.is_none()) {
            let is_summable = self.sets.iter().all(|set| set.rows.missing_cells() == 0) || is_always_cheap(machine);
            let methods = vec![if is_summable && is_cheap(machine, self.sweeps) { Method::Exact } else { Method::Ais }];
            // One seed throughout, so that both sets of rows share an estimate of Z.
            let options = EvaluateOptions {
                methods,
                steps: Some((2 * self.sweeps).clamp(100, 3000)),
                chains: Some(16),
                ..Default::default()
            };
            return Some(model.evaluate(rows, offsets, &options, Run::unobserved(isa)).ok()?.scores);
        }
        let density = model.density(&EvaluateOptions { samples: Some(samples), ..Default::default() }, isa).ok()?;
        let log_z = match density.partition() {
            None => 0.0,
            // Annealing for each length would take longer than the training.
            Some(partition) if partition.depends_on_length() => return None,
            Some(partition) => log_z.or_else(|| Some(exact::log_z(partition.summable()?, &[1.0], &()).ok()?[0]))?,
        };
        let weights = density.weigh(rows, Weighing { is_exact: false, steps: 0, key: self.key }, &()).ok()?;
        Some(weights.iter().zip(&offsets.rows).map(|(row, offset)| row.log_f.0 + offset - log_z).collect())
    }

    pub fn store(&self, archive: &mut Archive) {
        self.online_ais.iter().for_each(|online_ais| online_ais.store(archive));
        self.best.iter().for_each(|best| best.store_as("trainer.best.", archive));
    }

    pub fn restore(&mut self, archive: &Archive, model: &Model, has_best: bool) -> Result<()> {
        self.best = has_best.then(|| Model::restore_as("trainer.best.", archive)).transpose()?;
        require!(self.best.iter().all(|best| best.has_shape_of(model)), Damaged, "its best model is of another shape");
        self.online_ais.iter_mut().try_for_each(|online_ais| online_ais.restore(archive))
    }
}

/// Whether summing Z costs no more than so many sweeps of the chains of online AIS.
fn is_cheap(machine: &Machine, sweeps: usize) -> bool {
    is_always_cheap(machine) || exact::cost(machine) <= (4 * sweeps * ONLINE_CHAINS * machine.size()) as f64
}

/// Whether Z has a closed form, or the hidden units have no more states than there are units, so that a sum over them costs about as
/// much as a sweep.
fn is_always_cheap(machine: &Machine) -> bool {
    machine.is_gaussian()
        || matches!(machine.hidden_layers(), [hidden] if hidden.columns == 1 && hidden.units.per_column() > 1)
}

impl Watched {
    /// The weighted mean of the rows' scores, if it is finite.
    fn mean(&self, scores: Vec<f64>) -> Option<WithError> {
        Some(mean_and_error(&scores, self.rows.weights.as_deref())).filter(|mean| mean.0.is_finite())
    }
}
