//! A run's last stage on rows that arrive in chunks, with no end known.
//!
//! The chains and the optimiser live on between chunks. A rate cannot fall to zero at an unknown time, so it stays as it is,
//! and the noise of the chains is removed by averaging the machine's recent parameters (Shamir and Zhang, 2013).

use super::options::{Optimizer, Schedule};
use super::settings::{Settings, Stage};
use super::work::Work;
use super::{Inputs, Reads, Record, Trainer, TrainingData, UpdateContext, key_of};
use crate::base::error::require;
use crate::base::observer::{Observer, in_rounds};
use crate::machine::Machine;
use crate::models::Family;
use crate::models::deep::with_mean_field;
use crate::{Cluster, Device, Error, Fitted, Result};
use harmonium_kernels::{Isa, Key};
use std::borrow::Cow;

/// The average lags behind by about one part in this many of the rows so far.
const RECENCY: f32 = 10.0;
/// The batches from which a mixture's components are estimated anew.
const EM_BATCHES: u64 = 20;

pub struct Stream {
    work: Work,
    /// Its settings are those of the stage, and it counts the rows and the updates.
    record: Record,
    /// The weight decay times the rows, if it is to fall as they grow.
    prior: Option<f64>,
    average: Machine,
    base: Fitted,
    first_layer: Option<Fitted>,
    classes: Option<usize>,
    ceilings: Vec<Vec<f32>>,
    key: Key,
    isa: Isa,
    device: Device,
}

impl Trainer<'_> {
    /// Runs any pretraining, and hands over the last stage before its first update. The starting model has `seen` so many rows.
    pub fn into_stream(mut self, given_decay: bool, seen: usize, observer: &dyn Observer) -> Result<Stream> {
        let family = self.stages[self.stages.len() - 1].model;
        require!(family != Family::Independent, Unsuitable, "an independent model takes all its rows at once");
        let alone = self.views[0].cluster.size() == 1 && self.views[0].paged.is_none();
        require!(alone, Unsuitable, "chunks are taken by one process, and from memory");
        while self.stage + 1 < self.stages.len() {
            if observer.interrupted() {
                return Err(Error::Interrupted);
            }
            self.step()?;
            observer.progress(self.progress());
        }
        let (mut record, key, inputs) = (self.record(), key_of(&self.stages, self.stage), self.views.swap_remove(0));
        let prior =
            (!given_decay && !family.is_third_order()).then_some(record.settings.weight_decay * record.rows as f64);
        let Settings { schedule, epochs, learning_rate, .. } = &mut record.settings;
        // That is the mean of a rate which falls to zero.
        *learning_rate *= if *schedule != Schedule::Constant && self.work.learner.is_none() { 0.5 } else { 1.0 };
        (*schedule, *epochs, record.rows, record.finished) = (Schedule::Constant, 1, seen, true);
        let Inputs { base, classes, ceilings, isa, device, .. } = inputs;
        let (average, first_layer) =
            (self.work.model().undirected().machine.clone(), self.training_data.first_layer.cloned());
        Ok(Stream { work: self.work, record, prior, average, base, first_layer, classes, ceilings, key, isa, device })
    }
}

impl Stream {
    /// Goes once through a chunk, in random order. After a divergence the stream is of no more use.
    pub fn feed(&mut self, training_data: TrainingData, observer: &dyn Observer) -> Result<()> {
        let TrainingData { rows, labels, modalities, jacobian, .. } = training_data;
        self.base.machine.check_rows(rows)?;
        self.work.model.three_way.iter().try_for_each(|_| crate::models::three_way::check_whole(rows))?;
        let Settings { stage, batch, reads, .. } = self.record.settings.clone();
        let classifies = matches!(stage, Stage::Classification { .. });
        let usable = |&row: &usize| {
            labels.filter(|_| classifies).is_none_or(|labels| labels.of_rows[row].is_some())
                && (reads != Reads::Complete || modalities.iter().all(|input| rows.has(input, row)))
        };
        let key = self.key.named("chunk").with(self.record.updates);
        let order = Vec::from_iter(key.permutation(rows.len()).into_iter().filter(usable));
        let inputs = Inputs {
            rows: if classifies {
                with_mean_field(&self.work.model, rows, self.isa, observer)?
            } else {
                Cow::Borrowed(rows)
            },
            base: self.base.clone(),
            ceilings: self.ceilings.clone(),
            classes: self.classes,
            depth: self.record.settings.hidden.len(),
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
        self.work.meet(&inputs, key);
        if let Some(prior) = self.prior.filter(|_| !order.is_empty()) {
            let decay = &mut self.record.settings.weight_decay;
            *decay = decay.min(prior / (self.record.rows + order.len()) as f64);
        }
        let (batches, mut usable) = (Vec::from_iter(order.chunks(batch)), true);
        in_rounds(observer, "training", batches.len(), |round| {
            usable = usable && batches[round].iter().all(|chosen| self.update(&inputs, chosen));
        })?;
        let Record { updates: update, settings: Settings { learning_rate, .. }, .. } = self.record;
        let usable = usable && self.work.divergence().is_none();
        self.device.unless_failed(if usable { Ok(()) } else { Err(Error::Diverged { update, learning_rate }) })
    }

    /// A short batch takes a short step, so that the sizes of the chunks do not matter.
    fn update(&mut self, inputs: &Inputs, chosen: &[usize]) -> bool {
        let mut settings = self.record.settings.clone();
        let share = chosen.len() as f64 / settings.batch as f64;
        // Adam already divides by the noise, which grows as the root of that.
        settings.learning_rate *= if settings.optimizer == Optimizer::Adam { share.sqrt() } else { share };
        let (update, isa) = (self.record.updates, settings.precision(self.isa));
        let context = UpdateContext {
            settings: &settings,
            update,
            total: EM_BATCHES,
            key: self.key,
            isa,
            cluster: &inputs.cluster,
            weight: 1.0,
        };
        let usable = self.work.update(inputs, &chosen.repeat(settings.batch / chosen.len()), context);
        (self.record.updates, self.record.kept) = (update + 1, update + 1);
        self.record.rows += chosen.len();
        let weight = (RECENCY * chosen.len() as f32 / self.record.rows as f32).min(1.0);
        if let Some(learner) = self.work.learner.as_ref().filter(|_| usable) {
            for (average, now) in self.average.matrices_mut().zip(learner.engine.latest().matrices()) {
                average
                    .all_mut()
                    .iter_mut()
                    .zip(now.all())
                    .for_each(|(average, now)| *average += weight * (now - *average));
            }
        }
        usable
    }

    pub fn model(&self) -> Fitted {
        let mut model = self.work.model();
        model.undirected_mut().machine.clone_from(&self.average);
        self.first_layer.iter().fold(model, |model, first| first.under(model))
    }

    pub fn record(&self) -> Record {
        self.record.clone()
    }
}
