//! The one trainer: a series of stages, each a loop over batches that is watched, and can be stopped and resumed.

mod backward;
mod batches;
mod begin;
mod checkpoint;
mod confine;
mod defaults;
mod descent;
mod given;
mod idle;
mod inputs;
mod joint;
mod learner;
mod mixture;
mod monitor;
mod moves;
mod on_device;
mod online_ais;
mod optimizer;
mod options;
mod pathways;
mod phases;
mod plan;
mod product;
mod record;
mod recorder;
mod settings;
mod sklearn;
mod step;
mod stream;
mod tempered_chains;
mod three_way;
mod wake_sleep;
mod work;

pub use batches::{Paged, Pages};
pub use inputs::{Labelling, TrainingData};
pub use monitor::{Jacobian, Point};
pub use options::{FinetuneOptions, HiddenUnits, Objective, Optimizer, Pretraining, Sampler, Schedule, TrainOptions};
pub use record::Record;
pub use settings::{Reads, Settings, Stage};
pub use sklearn::{SklearnRbm, SparseRows};
pub use stream::Stream;

use crate::base::error::require;
use crate::base::observer::{Observer, Progress};
use crate::machine::Machine;
use crate::models::Family;
use crate::models::deep::{Stack, with_mean_field};
use crate::rows::split::{fingerprint, split};
use crate::units::Units;
use crate::{Cluster, Device, Error, Fitted, Result};
use batches::Batches;
use given::Given;
use harmonium_kernels::{Isa, Key};
use inputs::Inputs;
use monitor::{Monitor, POINTS};
use optimizer::Rule;
use std::borrow::Cow;
use tempered_chains::TemperedChains;
use work::Work;

/// A device is asked after at most so many updates whether training has diverged. Each question makes it wait.
const UNCHECKED_UPDATES: u64 = 256;

/// What an update needs to know of its stage.
#[derive(Clone, Copy)]
pub(crate) struct UpdateContext<'a> {
    /// With this rank's part of the batch and the chains.
    pub settings: &'a Settings,
    pub update: u64,
    total: u64,
    key: Key,
    /// For mean field and networks.
    isa: Isa,
    pub cluster: &'a Cluster,
    /// This rank's share in the gradient.
    pub weight: f32,
}

impl UpdateContext<'_> {
    /// This update's key for a purpose.
    fn now(self, purpose: &str) -> Key {
        self.key.with(self.update).named(purpose)
    }

    fn rule(self) -> Rule {
        Rule::new(self.settings, self.update, self.total, 1.0)
    }
}

pub struct Trainer<'a> {
    /// All the rows, and then those that some stages are confined to.
    views: Vec<Inputs<'a>>,
    training_data: TrainingData<'a>,
    /// The pathways that are pretrained, each as its last stage left it, until they are joined.
    pathways: Vec<Fitted>,
    fingerprint: String,
    other_inputs: String,
    /// Whether the held-out rows choose a stage's model, and may end it early.
    validates: bool,
    stages: Vec<Settings>,
    given: Given,
    /// The present stage, and the updates made in it.
    stage: usize,
    update: u64,
    work: Work,
    monitor: Option<Monitor>,
    batches: Batches<'a>,
    curve: Vec<Point>,
}

impl<'a> Trainer<'a> {
    pub fn new(training_data: TrainingData<'a>, options: &TrainOptions, isa: Isa) -> Result<Trainer<'a>> {
        let given = Given::training(options);
        let options = &if training_data.whitened_pictures { defaults::for_patches(options) } else { options.clone() };
        let holds_out = !options.no_monitor && options.model != Some(Family::Independent);
        let mut inputs = Trainer::inputs(training_data, holds_out.then_some(1000), false, options.seed, isa)?;
        if let Some(init) = training_data.init {
            let same = inputs.classes.is_none_or(|classes| init.label_units() == Some(classes));
            require!(same, Unsuitable, "the model of --init has no label unit for these classes; leave out --labels");
            inputs.classes = init.label_units();
        }
        (inputs.device, inputs.cluster) = (options.device.clone(), options.cluster.clone());
        let mut views = inputs.with_views()?;
        let stages = plan::training(options, training_data, &views)?;
        let last = &stages[stages.len() - 1];
        let hidden = [last.hidden_units.into()].into_iter().chain(views[0].classes.map(|_| Units::Categorical(2)));
        let visible = training_data.rows.parts.iter().map(|part| (part.units, true));
        options.device.admit(last.model, visible.chain(hidden.map(|units| (units, false))))?;
        views.retain(|view| view.reads == Reads::All || stages.iter().any(|stage| stage.reads == view.reads));
        Trainer::start(training_data, views, stages, given, training_data.valid.is_some())
    }

    /// Makes a classifier of the data's `init` or, without labels, an autoencoder.
    pub fn finetune(
        training_data: TrainingData<'a>,
        options: &FinetuneOptions,
        isa: Isa,
        observer: &dyn Observer,
    ) -> Result<Trainer<'a>> {
        let (model, labelled) =
            (training_data.init.expect("there is a model to fine-tune"), training_data.labels.is_some());
        let most = if labelled { 5000 } else { 1000 };
        let mut inputs =
            Trainer::inputs(training_data, (!options.no_monitor).then_some(most), labelled, options.seed, isa)?;
        let stages = plan::finetuning(options, model, (training_data.rows, inputs.training.len()), labelled)?;
        inputs.base = model.with_machine(Machine::independent(model.base.clone()));
        if labelled {
            let isa = stages[0].precision(isa);
            inputs.rows = with_mean_field(model, training_data.rows, isa, observer)?;
            inputs.valid = training_data.valid.map(|valid| with_mean_field(model, valid, isa, observer)).transpose()?;
        }
        Trainer::start(training_data, vec![inputs], stages, Given::finetuning(options), true)
    }

    /// Without validation rows, holds out a tenth of the rows, and at most `spared`.
    fn inputs(
        training_data: TrainingData<'a>,
        spared: Option<usize>,
        only_labelled: bool,
        seed: u64,
        isa: Isa,
    ) -> Result<Inputs<'a>> {
        let TrainingData { rows, valid, labels, .. } = training_data;
        require!(!rows.is_empty(), Unsuitable, "the data has no rows");
        let base = match training_data.init.filter(|_| training_data.keeps_base || only_labelled) {
            Some(model) => model.with_machine(Machine::independent(model.base.clone())),
            None => inputs::base_of(rows)?,
        };
        valid.iter().try_for_each(|valid| base.machine.check_rows(valid))?;
        training_data.init.iter().try_for_each(|model| model.machine.check_rows(rows))?;

        let needed = labels.filter(|_| only_labelled);
        let usable = |count: usize, labels: Option<&crate::rows::Labels>| {
            Vec::from_iter((0..count).filter(|&row| labels.is_none_or(|labels| labels[row].is_some())))
        };
        let all = usable(rows.len(), needed.map(|labels| labels.of_rows));
        let spare = spared.filter(|_| valid.is_none() && all.len() >= 200).map_or(0, |most| most.min(all.len() / 10));
        let some = if all.len() < rows.len() { Cow::Owned(rows.select(&all)) } else { Cow::Borrowed(rows) };
        let sets = split(&some, &[spare], held_out_key(seed));
        let [spared, training] = [0, 1].map(|set| Vec::from_iter(sets[set].iter().map(|&k| all[k])));
        let held_out = valid.map_or(spared, |valid| usable(valid.len(), needed.map(|labels| labels.of_valid)));
        require!(!training.is_empty(), Unsuitable, "no row has a label");
        Ok(Inputs {
            reads: Reads::All,
            modalities: training_data.modalities,
            rows: Cow::Borrowed(rows),
            paged: training_data.paged,
            device: Device::default(),
            cluster: Cluster::default(),
            valid: valid.map(Cow::Borrowed),
            classes: labels.map(|labels| labels.classes),
            jacobian: training_data.jacobian,
            depth: 0,
            ceilings: Vec::new(),
            labels,
            training,
            held_out,
            base,
            isa,
        })
    }

    fn start(
        training_data: TrainingData<'a>,
        mut views: Vec<Inputs<'a>>,
        stages: Vec<Settings>,
        given: Given,
        validates: bool,
    ) -> Result<Trainer<'a>> {
        let last = &stages[stages.len() - 1];
        let ceilings = inputs::ceilings(training_data.rows, training_data.resolutions, last.least_sigma as f32);
        for view in &mut views {
            let own = training_data.modalities.iter().find(|each| view.reads == Reads::Input(each.name.clone()));
            view.ceilings = ceilings[own.map_or(0..ceilings.len(), |own| own.parts.clone())].to_vec();
            view.depth = last.hidden.len();
        }
        let (fingerprint, other_inputs) = (fingerprint(training_data.rows), record::other_inputs(training_data));
        let on_cpu = views[0].device.is_cpu();
        views[0].cluster.check_same(|| format!("{fingerprint} {other_inputs} {stages:?} {on_cpu}"))?;
        stages.iter().try_for_each(|stage| stage.share(&views[0].cluster).map(drop))?;
        let (work, monitor, batches) = enter(&stages, 0, training_data.init, &views)?;
        let (curve, pathways) = Default::default();
        let mut trainer = Trainer {
            views,
            training_data,
            pathways,
            fingerprint,
            other_inputs,
            validates,
            stages,
            given,
            stage: 0,
            update: 0,
            work,
            monitor,
            batches,
            curve,
        };
        trainer.watch();
        trainer.advance()?;
        Ok(trainer)
    }

    fn updates_of(&self, settings: &Settings) -> u64 {
        settings.updates(view(&self.views, settings).count())
    }

    fn total(&self) -> u64 {
        self.updates_of(&self.stages[self.stage])
    }

    /// The present stage's part of the curve.
    fn points(&self) -> &[Point] {
        &self.curve[self.curve.partition_point(|point| point.stage < self.stage)..]
    }

    fn stage_is_over(&self) -> bool {
        self.update >= self.total()
            || self.validates && monitor::is_overfitting(self.points(), self.stages[self.stage].stage)
    }

    pub fn is_finished(&self) -> bool {
        self.stage + 1 == self.stages.len() && self.stage_is_over()
    }

    /// Goes on to the next stage, if this one is over.
    fn advance(&mut self) -> Result<()> {
        while self.stage + 1 < self.stages.len() && self.stage_is_over() {
            self.next_stage(self.own_model())?;
            self.watch();
        }
        Ok(())
    }

    /// Enters the next stage, with the model that this one has made.
    fn next_stage(&mut self, model: Fitted) -> Result<()> {
        let ([last, next], mut before) = ([0, 1].map(|ahead| &self.stages[self.stage + ahead]), Some(model));
        if matches!(last.reads, Reads::Input(_)) && next.reads != last.reads {
            self.pathways.extend(before.take().map(|model| model.with_stack(model.frozen(last.scales()))));
        }
        if before.is_none() && !matches!(next.reads, Reads::Input(_)) {
            let stacks = Vec::from_iter(self.pathways.drain(..).filter_map(|pathway| pathway.stack));
            before = Some(self.views[0].base.with_stack(Stack::abreast(&stacks)));
        }
        (self.work, self.monitor, self.batches) = enter(&self.stages, self.stage + 1, before.as_ref(), &self.views)?;
        (self.stage, self.update) = (self.stage + 1, 0);
        Ok(())
    }

    /// How far the run is, in words.
    pub fn place(&self) -> String {
        let stage = format!(" in stage {} of {}", self.stage + 1, self.stages.len());
        format!("update {} of {}{}", self.update, self.total(), if self.stages.len() > 1 { &stage } else { "" })
    }

    /// The same as a share of all stages' work.
    pub fn progress(&self) -> Progress {
        let units = |settings: &Settings| view(&self.views, settings).base.machine.size();
        let cost = |each: &Settings| if self.stages.len() > 1 { defaults::cost(each, units(each)) } else { 1 };
        let whole = |stages: &[Settings]| {
            stages.iter().fold(0, |sum: u64, each| sum.saturating_add(cost(each).saturating_mul(self.updates_of(each))))
        };
        let done = whole(&self.stages[..self.stage]).saturating_add(self.update * cost(&self.stages[self.stage]));
        let monitor = self.points().last().and_then(|point| point.held_out);
        let (measure, part) = (self.stages[self.stage].stage.measure(), (self.stage + 1, self.stages.len()));
        Progress { measure, part, ..Progress::new("training", done, whole(&self.stages), monitor) }
    }

    /// Has an update's rows at hand.
    fn reach(&mut self, update: u64) -> Result<()> {
        let inputs = view(&self.views, &self.stages[self.stage]);
        if let Some(window) = self.batches.reach(inputs, update)? {
            self.work.meet(window, inputs.cluster.key(key_of(&self.stages, self.stage)).named("window").with(update));
        }
        Ok(())
    }

    /// Makes one update. After an error the trainer is of no more use.
    pub fn step(&mut self) -> Result<()> {
        let result = self.take_step();
        self.views[0].device.unless_failed(result)
    }

    /// Fails if the device has, or if training diverged there, so that what was read from it is not kept.
    pub fn check_device(&self) -> Result<()> {
        let learning_rate = self.stages[self.stage].learning_rate;
        let diverged = self.work.divergence().map(|update| Error::Diverged { update, learning_rate });
        self.views[0].device.unless_failed(diverged.map_or(Ok(()), Err))
    }

    fn take_step(&mut self) -> Result<()> {
        self.reach(self.update)?;
        let (total, update, cluster) = (self.total(), self.update, &self.views[0].cluster);
        let (settings, key) = (&self.stages[self.stage].share(cluster)?, cluster.key(key_of(&self.stages, self.stage)));
        let (inputs, chosen, weight) = self.batches.take(view(&self.views, settings), update);
        let isa = settings.precision(inputs.isa);
        if !self.work.update(inputs, chosen, UpdateContext { settings, update, total, key, isa, cluster, weight }) {
            return Err(Error::Diverged { update: update + 1, learning_rate: settings.learning_rate });
        }
        self.update += 1;
        let points =
            POINTS.min(if settings.model == Family::Mixture { settings.epochs as u64 } else { total.div_ceil(50) });
        let is_point = self.update * points / total > (self.update - 1) * points / total;
        if is_point || self.update.is_multiple_of(UNCHECKED_UPDATES) {
            self.check_device()?;
        }
        if is_point {
            self.watch();
        }
        self.advance()
    }

    /// Adds a point to the learning curve.
    fn watch(&mut self) {
        let Some(monitor) = &mut self.monitor else { return };
        let (model, update, inputs) = (self.work.model(), self.update, view(&self.views, &self.stages[self.stage]));
        let epoch = update as f64 / inputs.count().div_ceil(self.stages[self.stage].batch) as f64;
        let point = |(training, held_out)| Point { stage: self.stage, update, epoch, training, held_out };
        // Ranks on different processors would round differently, and must not decide differently.
        let own =
            monitor.measure(&model, update, inputs.isa).into_iter().flat_map(|(first, second)| [Some(first), second]);
        let figures = inputs.cluster.first(&Vec::from_iter(own.flatten()));
        self.curve.extend(figures.first().map(|&training| point((training, figures.get(1).copied()))));
        if self.best().is_some_and(|best| best.update == update) {
            self.monitor.iter_mut().for_each(|monitor| monitor.best = Some(model.clone()));
        } else if self.stage_is_over() {
            let refuted = |monitor: &&mut Monitor| inputs.cluster.any([monitor.refutes_best(&model, inputs.isa)])[0];
            self.monitor.iter_mut().filter(refuted).for_each(|monitor| monitor.best = None);
        }
    }

    /// The stage's best point so far, if held-out rows choose its model.
    fn best(&self) -> Option<&Point> {
        monitor::best(self.points(), self.stages[self.stage].stage).filter(|_| self.validates)
    }

    /// At the end of such a stage, its best model and the update.
    fn chosen(&self) -> Option<(&Fitted, u64)> {
        Some((self.monitor.as_ref()?.best.as_ref().filter(|_| self.stage_is_over())?, self.best()?.update))
    }

    fn tempered_chains(&self) -> Option<&TemperedChains> {
        self.work.learner.as_ref()?.tempered_chains.as_ref()
    }

    /// The model as it stands, or the best one of a finished run. While its upper layers are pretrained, any deep model is a
    /// belief net, and while its pathways are, just the base rates.
    pub fn model(&self) -> Fitted {
        match (&self.stages[self.stage].reads, self.training_data.first_layer) {
            (Reads::Input(_), _) => self.views[0].base.clone(),
            (_, Some(first)) => first.under(self.own_model()),
            (_, None) => self.own_model(),
        }
    }

    /// That of the rows which the stage reads.
    fn own_model(&self) -> Fitted {
        let (mut model, update) =
            self.chosen().map_or_else(|| (self.work.model(), self.update), |(model, update)| (model.clone(), update));
        self.tempered_chains()
            .into_iter()
            .for_each(|tempered_chains| model.undirected_mut().trajectory = tempered_chains.trajectory(update));
        model
    }

    pub fn record(&self) -> Record {
        let (settings, earlier) = self.stages.split_last().expect("a run has a stage");
        Record {
            settings: settings.clone(),
            pretraining: earlier.to_vec(),
            data: self.fingerprint.clone(),
            other_inputs: self.other_inputs.clone(),
            rows: self.views[0].count(),
            held_out_rows: self.views[0].held_out.len(),
            stage: self.stage,
            updates: self.update,
            finished: self.is_finished(),
            kept: self.chosen().map_or(self.update, |chosen| chosen.1),
            ladder: self.tempered_chains().map(TemperedChains::report),
            curve: self.curve.clone(),
        }
    }
}

fn held_out_key(seed: u64) -> Key {
    Key::new(seed).named("train").named("held out")
}

fn key_of(stages: &[Settings], stage: usize) -> Key {
    (0..stage).fold(Key::new(stages[0].seed).named("train"), |key, _| key.named("next stage"))
}

fn view<'v, 'a>(views: &'v [Inputs<'a>], settings: &Settings) -> &'v Inputs<'a> {
    views.iter().find(|view| view.reads == settings.reads).expect("every stage has its view")
}

/// Begins a stage, from the model so far.
fn enter<'a>(
    stages: &[Settings],
    stage: usize,
    before: Option<&Fitted>,
    views: &[Inputs],
) -> Result<(Work, Option<Monitor>, Batches<'a>)> {
    let inputs = view(views, &stages[stage]);
    let (settings, key, last) = (&stages[stage], key_of(stages, stage), stages[..stage].last());
    let model = begin::begin(settings, before.map(|model| (model, last)), inputs, key)?;
    let monitor = settings.monitor.then(|| Monitor::new(&model, settings, inputs, key));
    let trained = before.is_some() && !matches!(settings.stage, Stage::Pretraining { mirrored: false, .. });
    let work = Work::new(model, trained, &settings.share(&inputs.cluster)?, inputs, key)?;
    Ok((work, monitor, Batches::new(inputs, settings.batch, key)))
}
