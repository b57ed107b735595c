//! A run's last stage on rows that arrive in chunks, with no end known.
//!
//! The chains and the optimiser live on between chunks. A rate cannot fall to zero at an unknown time, so it stays as it is,
//! and the noise of the chains is removed by averaging the machine's recent parameters (Shamir and Zhang, 2013).

use super::{Running, Trainer, TrainingData, key_of};
use crate::base::{Observer, in_rounds, require};
use crate::learn::{Inputs, Optimizer, Reads, Schedule, Settings, UpdateContext};
use crate::machine::{BaseRates, Machine};
use crate::models::{Fitting, Record};
use crate::{Cluster, Device, Error, Model, Result, Run};
use harmonium_kernels::{Isa, Key};

/// The average lags behind by about one part in this many of the rows so far.
const RECENCY: f32 = 10.0;
/// The batches from which a mixture's components are estimated anew.
const EM_BATCHES: u64 = 20;

pub struct Stream {
    running: Running,
    /// Its settings are those of the stage, and it counts the rows and the updates.
    record: Record,
    /// The weight decay times the rows, if it is to fall as they grow.
    prior: Option<f64>,
    /// The running average of the machine, if the stage trains one.
    average: Option<Machine>,
    base: BaseRates,
    first_layer: Option<Model>,
    classes: Option<usize>,
    ceilings: Vec<Vec<f32>>,
    key: Key,
    isa: Isa,
    device: Device,
}

impl Trainer<'_> {
    /// Runs any pretraining, and hands over the last stage before its first update. The starting model has `seen` so many rows.
    pub fn into_stream(mut self, given_decay: bool, seen: usize, observer: &dyn Observer) -> Result<Stream> {
        let recipe = self.stages[self.stages.len() - 1].model.recipe();
        require!(recipe.fitting != Fitting::Counting, Unsuitable, "an independent model takes all its rows at once");
        let alone = self.views[0].cluster.size() == 1 && self.views[0].paged.is_none();
        require!(alone, Unsuitable, "chunks are taken by one process, and from memory");
        while self.stage + 1 < self.stages.len() {
            if observer.interrupted() {
                return Err(Error::Interrupted);
            }
            self.step()?;
            observer.progress(self.progress());
        }
        let mut record = self.record();
        let key = key_of(&self.stages, self.stage);
        let inputs = self.views.swap_remove(0);
        let prior =
            (!given_decay && recipe.is_pairwise).then_some(record.last.settings.weight_decay * record.rows as f64);
        let Settings { schedule, epochs, learning_rate, .. } = &mut record.last.settings;
        // That is the mean of a rate which falls to zero.
        *learning_rate *=
            if *schedule != Schedule::Constant && self.running.stage.learner().is_none() { 0.5 } else { 1.0 };
        *schedule = Schedule::Constant;
        *epochs = 1;
        record.rows = seen;
        record.finished = true;
        let Inputs { base, classes, ceilings, isa, device, .. } = inputs;
        let average = self.running.stage.learner().map(|learner| learner.engine.latest());
        let first_layer = self.training_data.first_layer.cloned();
        Ok(Stream {
            running: self.running,
            record,
            prior,
            average,
            base,
            first_layer,
            classes,
            ceilings,
            key,
            isa,
            device,
        })
    }
}

impl Stream {
    /// Goes once through a chunk, in random order. After a divergence the stream is of no more use.
    pub fn feed(&mut self, training_data: TrainingData, observer: &dyn Observer) -> Result<()> {
        let TrainingData { rows, labels, modalities, jacobian, .. } = training_data;
        self.base.check_rows(rows)?;
        let plan = &self.record.last;
        let batch = plan.settings.batch;
        let reads = plan.reads.clone();
        let classifies = plan.needs_labels();
        let usable = |&row: &usize| {
            labels.filter(|_| classifies).is_none_or(|labels| labels.of_rows[row].is_some())
                && (reads != Reads::Complete || modalities.iter().all(|input| rows.has(input, row)))
        };
        let key = self.key.named("chunk").with(self.record.updates);
        let order = Vec::from_iter(key.permutation(rows.len()).into_iter().filter(usable));
        let inputs = Inputs {
            rows: self.running.stage.prepare(rows, Run { isa: self.isa, observer })?,
            base: self.base.clone(),
            ceilings: self.ceilings.clone(),
            classes: self.classes,
            depth: plan.hidden.len(),
            isa: self.isa,
            device: self.device.clone(),
            cluster: Cluster::default(),
            paged: None,
            valid: None,
            training: Vec::new(),
            held_out: Vec::new(),
            reads,
            modalities,
            labels,
            jacobian,
        };
        self.running.stage.meet(&inputs.rows, key);
        if let Some(prior) = self.prior.filter(|_| !order.is_empty()) {
            let decay = &mut self.record.last.settings.weight_decay;
            *decay = decay.min(prior / (self.record.rows + order.len()) as f64);
        }
        let batches = Vec::from_iter(order.chunks(batch));
        let mut usable = true;
        in_rounds(observer, "training", batches.len(), |round| {
            usable = usable && batches[round].iter().all(|chosen| self.update(&inputs, chosen));
        })?;
        let update = self.record.updates;
        let learning_rate = self.record.last.settings.learning_rate;
        let usable = usable && self.running.divergence().is_none();
        self.device.unless_failed(if usable { Ok(()) } else { Err(Error::Diverged { update, learning_rate }) })
    }

    /// A short batch takes a short step, so that the sizes of the chunks do not matter.
    fn update(&mut self, inputs: &Inputs, chosen: &[usize]) -> bool {
        let mut settings = self.record.last.settings.clone();
        let share = chosen.len() as f64 / settings.batch as f64;
        // Adam already divides by the noise, which grows as the root of that.
        settings.learning_rate *= if settings.optimizer == Optimizer::Adam { share.sqrt() } else { share };
        let update = self.record.updates;
        let isa = self.record.last.precision(self.isa);
        let context = UpdateContext {
            settings: &settings,
            scales: [1.0; 2],
            update,
            total: EM_BATCHES,
            key: self.key,
            isa,
            cluster: &inputs.cluster,
            weight: 1.0,
        };
        let usable = self.running.update(inputs, &chosen.repeat(settings.batch / chosen.len()), context);
        self.record.updates = update + 1;
        self.record.kept = update + 1;
        self.record.rows += chosen.len();
        let weight = (RECENCY * chosen.len() as f32 / self.record.rows as f32).min(1.0);
        if let Some((average, learner)) = self.average.as_mut().zip(self.running.stage.learner()).filter(|_| usable) {
            average.move_towards(&learner.engine.latest(), weight);
        }
        usable
    }

    pub fn model(&self) -> Model {
        let mut model = self.running.stage.model();
        model
            .parameters_mut()
            .undirected_mut()
            .into_iter()
            .zip(&self.average)
            .for_each(|(own, average)| own.machine.clone_from(average));
        model.on_first_layer_of(self.first_layer.as_ref())
    }

    pub fn record(&self) -> Record {
        self.record.clone()
    }
}
