//! The one training loop.

use super::{
    BALANCING_SHARES, ChosenSettings, FOR_ALIGNMENTS, Monitor, POINTS, Running, TrainingData, other_inputs, rebalance,
};
use crate::base::{Progress, require};
use crate::learn::{
    Batches, Inputs, NegativePhase, Origin, Reads, Sampler, Settings, UpdateContext, precision_ceilings,
};
use crate::models::{
    Before, Classifier, Course, FinetuneOptions, Fitting, Leg, Pathways, Point, Pretraining, Record, Request,
    StageKind, StagePlan, TrainOptions,
};
use crate::rows::{Part, effective_rows, fingerprint};
use crate::{Error, Model, Result, Run};
use harmonium_kernels::{Isa, Key};

/// A device is asked after at most so many updates whether training has diverged. Each question makes it wait.
const UNCHECKED_UPDATES: u64 = 256;
/// A point of the curve takes a least number of sweeps. So a machine with more weights than this gets fewer, down to these.
const LARGE_MACHINE: u64 = 1_000_000;
const FEWEST_POINTS: u64 = 8;

pub struct Trainer<'a> {
    /// All the rows, and then those that some stages are confined to.
    pub(super) views: Vec<Inputs<'a>>,
    pub(super) training_data: TrainingData<'a>,
    /// The pathways that are pretrained, each as its last stage left it, until they are joined.
    pub(super) pathways: Pathways,
    pub(super) fingerprint: String,
    pub(super) other_inputs: String,
    /// Whether the held-out rows choose a stage's model, and may end it early, even if it is not guarded.
    pub(super) validates: bool,
    pub(super) stages: Vec<StagePlan>,
    pub(super) given: ChosenSettings,
    /// The present stage, and the updates made in it.
    pub(super) stage: usize,
    pub(super) update: u64,
    pub(super) running: Running,
    pub(super) monitor: Option<Monitor>,
    pub(super) batches: Batches<'a>,
    pub(super) curve: Vec<Point>,
    pub(super) course: Course,
}

impl<'a> Trainer<'a> {
    pub fn new(training_data: TrainingData<'a>, options: &TrainOptions, isa: Isa) -> Result<Trainer<'a>> {
        let TrainingData { init, first_layer, are_pictures, whitened_pictures, is_alignment, init_record, .. } =
            training_data;
        let above = init.and_then(|model| options.family_above(model));
        let family = match init {
            Some(model) => above.unwrap_or(model.family()),
            None => options.family(!training_data.modalities.is_empty(), first_layer.is_some())?,
        };
        let modalities = if family.recipe().is_pairwise { training_data.modalities } else { &[] };
        let training_data = TrainingData { modalities, ..training_data };
        let holds_out = !options.no_monitor && family.recipe().fitting != Fitting::Counting;
        let mut inputs = training_data.inputs(holds_out.then_some(1000), false, options.seed, isa)?;
        if let Some(init) = init.filter(|_| above.is_none()) {
            let is_same = inputs.classes.is_none_or(|classes| init.label_units() == Some(classes));
            require!(
                is_same,
                Unsuitable,
                "the model of --init has no label unit for these classes; leave out --labels"
            );
            inputs.classes = init.label_units();
        }
        if family.has_groups() && inputs.base.groups.is_none() {
            options.check()?;
            inputs.base = inputs.base.with_groups(training_data.rows, isa, Key::new(options.seed).named("groups"));
        }
        let mut views =
            Inputs { device: options.device.clone(), cluster: options.cluster.clone(), ..inputs }.with_views()?;
        let whole = &match init {
            Some(rbm) if above.is_some() => options.above(rbm)?,
            Some(model) => options.with_architecture_of(model)?,
            None => options.clone(),
        };
        let can_compare = !views[0].held_out.is_empty() && init.is_none() && !training_data.is_chunk;
        let is_whole = training_data.paged.is_none() && !training_data.is_chunk;
        let plan = |views: &[Inputs]| {
            let options = whole;
            Request {
                family,
                options,
                init,
                views,
                are_pictures,
                whitened_pictures,
                is_alignment,
                is_whole,
                can_compare,
                init_settings: init_record.map(|record| &record.last.settings),
            }
            .stages()
        };
        let mut stages = plan(&views)?;
        if stages.iter().all(StagePlan::takes_all_rows) {
            views[0].take_back_spared();
            stages = plan(&views)?;
        }
        views.retain(|view| view.reads == Reads::All || stages.iter().any(|stage| stage.reads == view.reads));
        Trainer::start(training_data, views, stages, ChosenSettings::training(options), training_data.valid.is_some())
    }

    /// Makes a classifier of the data's `init` or, without labels, an autoencoder.
    pub fn finetune(training_data: TrainingData<'a>, options: &FinetuneOptions, run: Run) -> Result<Trainer<'a>> {
        let model = training_data.init.expect("there is a model to fine-tune");
        let is_labelled = training_data.labels.is_some();
        let spared = (!options.no_monitor).then_some(if is_labelled { 5000 } else { 1000 });
        let mut inputs = training_data.inputs(spared, is_labelled, options.seed, run.isa)?;
        let plan = options.stage(model, &inputs, training_data.are_pictures)?;
        inputs.base = model.base().clone();
        if is_labelled {
            training_data.read_for_classifier(&mut inputs, &plan, Classifier::SWEEPS, run)?;
        }
        Trainer::start(training_data, vec![inputs], vec![plan], ChosenSettings::finetuning(options), true)
    }

    pub(crate) fn start(
        training_data: TrainingData<'a>,
        mut views: Vec<Inputs<'a>>,
        stages: Vec<StagePlan>,
        given: ChosenSettings,
        validates: bool,
    ) -> Result<Trainer<'a>> {
        let last = &stages[stages.len() - 1];
        let ceilings =
            precision_ceilings(training_data.rows, training_data.resolutions, last.settings.least_sigma as f32);
        for view in &mut views {
            let own = training_data.modalities.iter().find(|each| view.reads == Reads::Input(each.name.clone()));
            view.ceilings = ceilings[own.map_or(0..ceilings.len(), |own| own.parts.clone())].to_vec();
            view.depth = last.hidden.len();
        }
        let fingerprint = fingerprint(training_data.rows);
        let other_inputs = other_inputs(training_data);
        let on_cpu = views[0].device.is_cpu();
        views[0].cluster.check_same(|| format!("{fingerprint} {other_inputs} {stages:?} {on_cpu}"))?;
        stages.iter().try_for_each(|stage| stage.settings.share(&views[0].cluster).map(drop))?;
        let (running, monitor, batches) =
            enter(&stages, 0, training_data.init.map_or(Before::Nothing, Before::Given), &views)?;

        let mut trainer = Trainer {
            views,
            training_data,
            pathways: Pathways::default(),
            fingerprint,
            other_inputs,
            validates,
            stages,
            given,
            stage: 0,
            update: 0,
            running,
            monitor,
            batches,
            curve: Vec::new(),
            course: Course::default(),
        };
        trainer.set_course();
        trainer.watch()?;
        trainer.advance()?;
        Ok(trainer)
    }

    fn updates_of(&self, plan: &StagePlan) -> u64 {
        plan.settings.updates(view(&self.views, plan).count())
    }

    pub(super) fn plan(&self) -> &StagePlan {
        &self.stages[self.stage]
    }

    pub(super) fn total(&self) -> u64 {
        self.updates_of(&self.stages[self.stage])
    }

    /// The present stage's part of the curve.
    pub(super) fn points(&self) -> &[Point] {
        &self.curve[self.curve.partition_point(|point| point.stage < self.stage)..]
    }

    pub(crate) fn inputs(&self) -> &Inputs<'a> {
        view(&self.views, self.plan())
    }

    /// The stage's settings, with what it has decided so far.
    pub(super) fn settings(&self) -> Settings {
        self.course.settings(self.plan())
    }

    pub(super) fn leg(&self) -> Leg {
        self.course.leg.unwrap_or(Leg { start: 0, end: self.total(), from: 0.0 })
    }

    /// The share of the learning rate's schedule that is done. Where the groups' shares swing, an optimiser's trial goes through the
    /// whole schedule, or the optimiser with the larger steps would be judged by a swing.
    fn share_of_schedule(&self) -> f64 {
        let is_trial = self.course.race.is_on() && self.lets_shares_swing();
        let trial = is_trial.then(|| Leg { start: self.course.restarted, end: self.next_point(), from: 0.0 });
        trial.unwrap_or(self.leg()).share(self.update)
    }

    /// How many independent rows the stage's training rows are worth.
    pub(super) fn effective_rows(&self) -> f64 {
        let inputs = self.inputs();
        effective_rows(&inputs.rows) * inputs.count() as f64 / inputs.rows.len() as f64
    }

    fn set_course(&mut self) {
        self.course = Course::new(self.plan().freedom, self.effective_rows());
        // The RBM has learned the held-out rows of small data, so they would favour it over any deeper model.
        if self.grown_from().is_some_and(|rbm| rbm.data == self.fingerprint && rbm.rows > self.views[0].count()) {
            self.rejoin();
        }
    }

    /// The record of the given RBM that a deep machine grows from. Its one stage goes on as if that had been the stage before it.
    pub(super) fn grown_from(&self) -> Option<&Record> {
        let is_grown = matches!(self.stages[0].stage, StageKind::Joint { pretraining: Pretraining::First, .. });
        self.training_data.init_record.filter(|_| is_grown)
    }

    pub(super) fn stage_is_over(&self) -> bool {
        self.update >= self.leg().end
    }

    /// The update after which the model is next measured.
    pub(super) fn next_point(&self) -> u64 {
        let plan = self.plan();
        let total = self.total().max(1);
        // EM changes its model only once in an epoch.
        let is_em = plan.model.recipe().fitting == Fitting::ExpectationMaximisation;
        let weights = self.running.stage.learner().map_or(0, |learner| learner.engine.machine.weight_count() as u64);
        let affordable = (POINTS * LARGE_MACHINE / weights.max(1)).max(FEWEST_POINTS);
        let points = if is_em { plan.settings.epochs as u64 } else { total.div_ceil(50).max(3).min(affordable) }
            .clamp(1, POINTS);
        let next = ((self.update * points / total + 1) * total).div_ceil(points);
        next.min(self.leg().end)
    }

    pub fn is_finished(&self) -> bool {
        self.stage + 1 == self.stages.len() && self.stage_is_over()
    }

    /// Goes on to the next stage, if this one is over.
    fn advance(&mut self) -> Result<()> {
        while self.stage + 1 < self.stages.len() && self.stage_is_over() {
            self.next_stage(self.own_model())?;
            self.watch()?;
        }
        Ok(())
    }

    /// Enters the next stage, with the model that this one has made.
    pub(super) fn next_stage(&mut self, model: Model) -> Result<()> {
        let [last, next] = [0, 1].map(|ahead| &self.stages[self.stage + ahead]);
        let below = self.pathways.hand_over(model, last, next, &self.views[0].base)?;
        let before = below.as_ref().map_or(Before::Nothing, |model| Before::Pretrained(model, last.scales()));
        self.stage += 1;
        self.update = 0;
        (self.running, self.monitor, self.batches) = enter(&self.stages, self.stage, before, &self.views)?;
        let Course { l1b, rejoined, race, .. } = self.course;
        self.set_course();
        if self.plan().freedom.continues {
            self.course.l1b = l1b;
            self.course.race = race;
            rejoined.into_iter().for_each(|_| self.rejoin());
            if self.settings().optimizer != self.plan().settings.optimizer {
                self.begin_again(&self.running.stage.model(), Origin::Trained)?;
            }
        }
        Ok(())
    }

    /// How far the run is, in words.
    pub fn place(&self) -> String {
        let stage = format!(" in stage {} of {}", self.stage + 1, self.stages.len());
        format!("update {} of {}{}", self.update, self.total(), if self.stages.len() > 1 { &stage } else { "" })
    }

    /// The same as a share of all stages' work.
    pub fn progress(&self) -> Progress {
        let cost =
            |plan: &StagePlan| if self.stages.len() > 1 { plan.cost(view(&self.views, plan).base.size()) } else { 1 };
        let whole = |stages: &[StagePlan]| {
            stages.iter().fold(0, |sum: u64, each| sum.saturating_add(cost(each).saturating_mul(self.updates_of(each))))
        };
        let done = whole(&self.stages[..self.stage]).saturating_add(self.update * cost(&self.stages[self.stage]));
        let done = if self.is_finished() { whole(&self.stages) } else { done };
        let monitor = self.points().iter().rev().find_map(|point| point.held_out);
        let measure = self.plan().measure().name();
        let part = (self.stage + 1, self.stages.len());
        Progress { measure, part, ..Progress::new("training", done, whole(&self.stages), monitor) }
    }

    /// Has an update's rows at hand.
    pub(super) fn reach(&mut self, update: u64) -> Result<()> {
        let inputs = view(&self.views, &self.stages[self.stage]);
        if let Some(window) = self.batches.reach(inputs, update)? {
            self.running
                .stage
                .meet(&window.rows, inputs.cluster.key(key_of(&self.stages, self.stage)).named("window").with(update));
        }
        Ok(())
    }

    /// Makes one update. After an error the trainer is of no more use.
    pub fn step(&mut self) -> Result<()> {
        let result = self.take_step();
        self.views[0].device.unless_failed(result)
    }

    /// Fails if the device has, or if training diverged there, so that what was read from it is not kept.
    pub fn check_device(&mut self) -> Result<()> {
        let learning_rate = self.settings().learning_rate;
        let diverged = self.running.divergence().map(|update| Error::Diverged { update, learning_rate });
        self.views[0].device.unless_failed(diverged.map_or(Ok(()), Err))
    }

    fn take_step(&mut self) -> Result<()> {
        self.reach(self.update)?;
        let plan = &self.stages[self.stage];
        let next_point = self.next_point();
        let cluster = &self.views[0].cluster;
        let settings = self.settings();
        let share = self.share_of_schedule();
        let (inputs, chosen, weight) = self.batches.take(view(&self.views, plan), self.update);
        let context = UpdateContext {
            settings: &settings.share(cluster)?,
            scales: plan.scales(),
            update: self.update,
            remembered: self.update - self.course.restarted,
            share,
            ends_epoch: self.batches.ends_epoch(self.update),
            key: cluster.key(key_of(&self.stages, self.stage)),
            isa: plan.precision(inputs.isa),
            cluster,
            weight,
        };
        self.update += 1;
        let is_usable = self.running.update(inputs, chosen, context);
        if self.running.stage.has_converged() {
            self.course.leg = Some(Leg { start: 0, end: self.update, from: 0.0 });
        }
        let is_point = self.update == next_point || self.stage_is_over();
        let is_asked = is_point || self.update.is_multiple_of(UNCHECKED_UPDATES);
        if let Some(update) =
            if is_usable { is_asked.then(|| self.running.divergence()).flatten() } else { Some(self.update) }
        {
            if !self.may_slow_down() {
                return Err(Error::Diverged { update, learning_rate: settings.learning_rate });
            }
            self.retreat()?;
        }
        if is_point {
            self.views[0].device.unless_failed(Ok(()))?;
            self.balance()?;
            self.watch()?;
        }
        self.advance()
    }

    /// Sets a model's shares of the groups right, and with more care at the end of a stage. Returns whether it changed.
    pub(super) fn rebalance(&self, model: &mut Model) -> Result<bool> {
        let settings = &self.plan().settings;
        // The last figure of the held-out rows is quoted, so it must not be that of a swing.
        let is_due = !self.lets_shares_swing() || self.stage_is_over() || self.is_time_to_rejoin();
        if settings.sampler != Sampler::Grouped || settings.chains == 0 || !is_due {
            return Ok(false);
        }
        let share = BALANCING_SHARES[usize::from(self.stage_is_over())];
        let share = if self.training_data.is_alignment { FOR_ALIGNMENTS * share } else { share };
        let budget = (share * self.total() as f64 * settings.sweeps_per_update() as f64) as usize;
        rebalance(
            model,
            self.inputs(),
            budget,
            self.stage_is_over(),
            key_of(&self.stages, self.stage).named("balance").with(self.update),
        )
    }

    fn balance(&mut self) -> Result<()> {
        let mut model = self.running.stage.model();
        if self.rebalance(&mut model)? {
            let state = self.running.state();
            self.begin_again(&model, Origin::Untrained)?;
            self.running.restore(&state)?;
        }
        Ok(())
    }

    /// Goes on with another model of the same shape.
    pub(super) fn begin_again(&mut self, model: &Model, origin: Origin) -> Result<()> {
        let plan = &StagePlan { settings: self.settings(), ..self.plan().clone() };
        self.running = Running::new(model, origin, plan, self.inputs(), key_of(&self.stages, self.stage))?;
        if let Some(window) = self.batches.window() {
            self.running.stage.meet(&window.rows, Key::new(0));
        }
        Ok(())
    }

    /// At the end of such a stage, its best model and the update.
    fn chosen(&self) -> Option<(&Model, u64)> {
        Some((self.monitor.as_ref()?.best.as_ref().filter(|_| self.stage_is_over())?, self.course.best?.update))
    }

    fn negative_phase(&self) -> Option<&dyn NegativePhase> {
        Some(&*self.running.stage.learner()?.negative)
    }

    /// The model as it stands, or the best one of a finished run. While its upper layers are pretrained, any deep model is a
    /// belief net, and while its pathways are, just the base rates.
    pub fn model(&self) -> Model {
        let base = &self.views[0].base;
        match (&self.plan().reads, self.training_data.first_layer) {
            (Reads::Input(_), _) => Model::of_machine(base.machine.clone(), base),
            (_, first_layer) => self.own_model().on_first_layer_of(first_layer),
        }
    }

    /// The model of the rows that the stage reads.
    pub(super) fn own_model(&self) -> Model {
        let (mut model, update) = self
            .chosen()
            .map_or_else(|| (self.running.stage.model(), self.update), |(model, update)| (model.clone(), update));
        if let Some(negative) = self.negative_phase() {
            model.set_trajectory(negative.trajectory(update));
        }
        model
    }

    pub fn record(&self) -> Record {
        let (last, earlier) = self.stages.split_last().expect("a run has a stage");
        let inputs = &self.views[0];
        // A checkpoint needs the plan, and a finished model is described by what was chosen.
        let settings = if self.is_finished() { self.course.settings(last) } else { last.settings.clone() };
        let midtones = Vec::from_iter(self.training_data.rows.parts.iter().map(Part::midtones));
        Record {
            last: StagePlan { settings, ..last.clone() },
            pretraining: earlier.to_vec(),
            data: self.fingerprint.clone(),
            other_inputs: self.other_inputs.clone(),
            rows: inputs.count() + self.course.rejoined.map_or(0, |_| inputs.spared().len()),
            held_out_rows: inputs.held_out.len(),
            midtones: if midtones.iter().any(|&share| share > 0.0) { midtones } else { Vec::new() },
            stage: self.stage,
            updates: self.update,
            finished: self.is_finished(),
            kept: self.chosen().map_or(self.update, |chosen| chosen.1),
            ladder: self.negative_phase().and_then(NegativePhase::ladder),
            curve: self.curve.clone(),
            course: self.course.clone(),
        }
    }
}

pub(crate) fn key_of(stages: &[StagePlan], stage: usize) -> Key {
    (0..stage).fold(Key::new(stages[0].settings.seed).named("train"), |key, _| key.named("next stage"))
}

pub(crate) fn view<'v, 'a>(views: &'v [Inputs<'a>], plan: &StagePlan) -> &'v Inputs<'a> {
    views.iter().find(|view| view.reads == plan.reads).expect("every stage has its view")
}

/// Begins a stage, from the model so far.
fn enter<'a>(
    stages: &[StagePlan],
    stage: usize,
    before: Before,
    views: &[Inputs],
) -> Result<(Running, Option<Monitor>, Batches<'a>)> {
    let plan = &stages[stage];
    let inputs = view(views, plan);
    let key = key_of(stages, stage);
    let (model, origin) = plan.first_model(before, inputs, key)?;
    let monitor = plan.settings.monitor.then(|| Monitor::new(&model, plan, inputs, key));

    Ok((Running::new(&model, origin, plan, inputs, key)?, monitor, Batches::new(inputs, plan.settings.batch, key)))
}
