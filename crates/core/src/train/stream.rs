//! A run's last stage on rows that arrive in chunks, with no end known.
//!
//! The chains and the optimiser live on between chunks. A rate cannot fall to zero at an unknown time, so it stays as it is,
//! and the noise of the chains is removed by averaging the machine's recent parameters (Shamir and Zhang, 2013).

use super::{BALANCING_SHARES, Running, Trainer, TrainingData, key_of, rebalance};
use crate::base::{Observer, in_rounds, require};
use crate::learn::{Edges, Inputs, MOST_CELLS, Optimizer, Origin, Reads, Sampler, Schedule, Settings, UpdateContext};
use crate::machine::{BaseRates, Machine, Sites};
use crate::models::{Course, Fitting, Record};
use crate::rows::{Reservoir, Rows};
use crate::{Cluster, Device, Error, Model, Result, Run};
use harmonium_kernels::{Isa, Key};
use std::borrow::Cow;
use std::sync::Arc;

/// The average lags behind by about one part in this many of the rows so far.
const RECENCY: f32 = 10.0;
/// The batches from which a mixture's components are estimated anew.
const EM_BATCHES: u64 = 20;

/// The most rows that are kept, to find the groups by.
const KEPT_ROWS: usize = 8192;
/// The groups are found anew when the rows have grown by this factor, and the shares are set right when the updates have.
const GROWTH: f64 = 1.3;
/// The shares are set right after so many updates at the soonest, and at the latest.
const BALANCING_WAITS: [u64; 2] = [100, 2000];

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
    sites: Sites,
    edges: Edges,

    /// Rows of all chunks, if the groups' shares are kept.
    reservoir: Option<Reservoir>,
    /// The rows and the updates at which the groups were last found, and their shares last set.
    grouped_at: usize,
    balanced_at: u64,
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
        record.course = Course::default();
        let size = KEPT_ROWS.min(MOST_CELLS / inputs.base.size()).max(1);
        let is_grouped = record.last.settings.sampler == Sampler::Grouped && recipe.fitting == Fitting::Gradient;
        let has_groups = is_grouped && inputs.base.groups.is_some() && record.last.settings.chains > 0;
        let reservoir = has_groups.then(|| Reservoir::new(&inputs.rows, size));
        let Inputs { base, classes, ceilings, sites, edges, isa, device, .. } = inputs;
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
            sites,
            edges,
            reservoir,
            grouped_at: seen,
            balanced_at: 0,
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
        let prepared = self.running.stage.prepare(rows, Run { isa: self.isa, observer })?;
        let inputs = Inputs { reads, modalities, labels, jacobian, ..self.inputs(prepared) };
        self.reservoir.iter_mut().for_each(|reservoir| reservoir.add(rows, key.named("reservoir")));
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
        let result = if usable { self.keep_shares(&inputs) } else { Err(Error::Diverged { update, learning_rate }) };
        self.device.unless_failed(result)
    }

    fn inputs<'a>(&self, rows: Cow<'a, Rows>) -> Inputs<'a> {
        Inputs {
            training: (0..rows.len()).collect(),
            rows,
            base: self.base.clone(),
            ceilings: self.ceilings.clone(),
            sites: Arc::clone(&self.sites),
            gap: None,
            edges: self.edges.clone(),
            classes: self.classes,
            depth: self.record.last.hidden.len(),
            isa: self.isa,
            device: self.device.clone(),
            cluster: Cluster::default(),
            paged: None,
            valid: None,
            held_out: Vec::new(),
            reads: Reads::All,
            modalities: &[],
            labels: None,
            jacobian: &|_, _| 0.0,
        }
    }

    /// Rebalances a model on the kept rows, at a cost in proportion to so many updates.
    fn rebalance(&self, model: &mut Model, updates: u64, is_finished: bool) -> Result<()> {
        let share = if is_finished { 1.0 } else { BALANCING_SHARES[1] };
        let Some(reservoir) = self.reservoir.as_ref().filter(|kept| !kept.rows.is_empty()) else { return Ok(()) };
        let budget = share * updates as f64 * self.record.last.settings.sweeps_per_update() as f64;
        let key = self.key.named("balance").with(self.record.updates);
        rebalance(model, &self.inputs(Cow::Borrowed(&reservoir.rows)), budget as usize, is_finished, key).map(drop)
    }

    /// Now and then, finds the groups anew and sets the shares of the model in training right.
    fn keep_shares(&mut self, chunk: &Inputs) -> Result<()> {
        let waited = self.record.updates - self.balanced_at;
        let wait = ((self.balanced_at as f64 * (GROWTH - 1.0)) as u64).clamp(BALANCING_WAITS[0], BALANCING_WAITS[1]);
        let has_grown = self.record.rows as f64 > GROWTH * self.grouped_at as f64;
        let Some(reservoir) = self.reservoir.as_ref().filter(|_| has_grown || waited >= wait) else { return Ok(()) };
        let mut model = self.running.stage.model();
        // The groups of a belief net are those of its top layers, which the rows do not show.
        if has_grown && model.parameters().as_machine().is_some() {
            self.base = self.base.clone().with_groups(&reservoir.rows, self.isa, self.key.named("groups"));
            *model.parameters_mut().base_mut() = self.base.clone();
        }
        self.grouped_at = if has_grown { self.record.rows } else { self.grouped_at };
        if waited >= wait {
            self.rebalance(&mut model, waited, false)?;
            self.balanced_at = self.record.updates;
        }
        let state = self.running.state();
        self.running = Running::new(&model, Origin::Untrained, &self.record.last, chunk, self.key)?;
        self.running.restore(&state)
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
            remembered: update,
            share: 1.0,
            ends_epoch: (update + 1).is_multiple_of(EM_BATCHES),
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

    /// The average of the recent models, with the groups' shares set right.
    pub fn model(&self) -> Result<Model> {
        let mut model = self.running.stage.model();
        model
            .parameters_mut()
            .undirected_mut()
            .into_iter()
            .zip(&self.average)
            .for_each(|(own, average)| own.machine.clone_from(average));
        self.rebalance(&mut model, self.record.updates.min(BALANCING_WAITS[1]), true)?;
        Ok(model.on_first_layer_of(self.first_layer.as_ref()))
    }

    pub fn record(&self) -> Record {
        self.record.clone()
    }
}
