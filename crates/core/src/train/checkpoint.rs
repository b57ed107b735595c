//! Everything beyond the model that a run needs to go on exactly. Random streams are keyed by the update, so they need
//! no saving.

use super::{Difference, Trainer, differences, held_out_key, key_of};
use crate::base::{Archive, require};
use crate::learn::{Batches, Origin, Reads};
use crate::models::{Classifier, Leg, Point, Record, StagePlan};
use crate::rows::split_keeping;
use crate::{Error, Model, Result, Run};
use itertools::Itertools;
use std::borrow::Cow;

/// The header's field for the rows that are kept from training.
const HELD_OUT: &str = "trainer.held_out";
const MISMATCH: &str = "its model does not match its settings";

impl Trainer<'_> {
    /// Adds the trainer's own state to an archive of [`Trainer::model`] and [`Trainer::record`]. All ranks must call
    /// it, and each gets the chains of all. Those of the others stand under `rank.N.`.
    pub fn store(&mut self, archive: &mut Archive) {
        let mut own = Archive::default();
        let cluster = &self.views[0].cluster;
        self.running.stage.state().into_iter().for_each(|part| part.store(archive, &mut own));
        if cluster.size() > 1 {
            for (rank, bytes) in cluster.each(&own.to_bytes()).iter().enumerate().skip(1) {
                let theirs = Archive::from_bytes(bytes).expect("another rank just made it");
                archive.extend(theirs.renamed(|name| Some(format!("rank.{rank}.{name}"))));
            }
            archive.put_field("ranks", &cluster.size());
        }
        archive.extend(own);
        archive.put_field(HELD_OUT, &self.views[0].spared());
        let own = matches!(self.stages[self.stage].reads, Reads::Input(_)).then(|| self.own_model());
        for (k, pathway) in self.pathways.0.iter().chain(&own).enumerate() {
            pathway.store_as(&format!("trainer.pathway.{k}."), archive);
        }
        self.monitor.iter().for_each(|monitor| monitor.store(archive));
    }

    /// Goes on from a checkpoint of the same run, in a trainer that has not passed its stage. The run keeps its own
    /// settings and held-out rows, whatever the present defaults are.
    pub fn restore(&mut self, record: Record, archive: &Archive) -> Result<()> {
        self.check_same_run(&record)?;
        let stages = Vec::from_iter(record.stages().cloned());
        let held_out = archive.field::<Option<_>>(HELD_OUT)?.unwrap_or_else(|| self.unlisted_held_out(&record));
        let is_read_anew = self.read_as_stored(archive)?;
        if is_read_anew || stages != self.stages || held_out != self.views[0].spared() {
            *self = self.with_plan(stages, held_out)?;
        }
        let ranks = archive.field("ranks").unwrap_or(1);
        let cluster = self.views[0].cluster.clone();
        require!(ranks == cluster.size(), Unsuitable, "it has the chains of {ranks} rank(s); go on with as many");
        require!((self.stage..self.stages.len()).contains(&record.stage), Damaged, "{MISMATCH}");
        while self.stage < record.stage {
            self.next_stage(self.running.stage.model())?;
        }
        let pathway = |k: usize| Model::restore_as(&format!("trainer.pathway.{k}."), archive);
        for (k, own) in self.pathways.0.iter_mut().enumerate() {
            let stored = pathway(k)?;
            require!(stored.has_shape_of(own), Damaged, "{MISMATCH}");
            *own = stored;
        }
        let model = match self.stages[self.stage].reads {
            Reads::Input(_) => pathway(self.pathways.0.len())?,
            _ => Model::restore(archive)?.upper().clone(),
        };
        let fits = model.has_shape_of(&self.running.stage.model()) && record.updates <= self.total();
        require!(fits && record.curve.is_sorted_by_key(|point| point.stage), Damaged, "{MISMATCH}");
        self.update = record.updates;
        self.curve = record.curve;
        self.course = record.course;
        let Leg { start, end, .. } = self.leg();
        let latest = self.course.restarted.max(self.course.rejoined.unwrap_or(0));
        let is_in_order = [start.max(latest), self.update, end, self.total()].is_sorted();
        require!(is_in_order, Damaged, "{MISMATCH}");
        if self.validates && self.course.best.is_none() {
            // Version 0.1.0 kept only the curve.
            let merit = |point: &Point| point.held_out.map(|figure| self.plan().measure().merit(figure));
            let scored = self.points().iter().filter_map(|point| Some((*point, merit(point)?)));
            self.course.best = scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0);
        }
        if let Some(origin) = self.course.rejoined {
            self.batches =
                Batches::of_all(self.inputs(), self.plan().settings.batch, key_of(&self.stages, self.stage), origin);
        }
        self.begin_again(&model, Origin::Stored)?;
        // The missing cells that were stored are those of the last update's window.
        self.update.checked_sub(1).map(|last| self.reach(last)).transpose()?;
        let has_best = self.course.best.is_some();
        self.monitor.iter_mut().try_for_each(|monitor| monitor.restore(archive, &model, has_best))?;
        let mut own = Cow::Borrowed(archive);
        if !cluster.leads() {
            let prefix = format!("rank.{}.", cluster.rank());
            own.to_mut().extend(archive.renamed(|name| name.strip_prefix(&prefix).map(String::from)));
        }
        self.running.restore(&own)
    }

    /// Reads the rows as a stored classifier does, unless a new one would read them alike. Returns whether it did.
    fn read_as_stored(&mut self, archive: &Archive) -> Result<bool> {
        let stored = self.plan().needs_labels().then(|| Model::restore(archive)).transpose()?;
        let sweeps = stored.and_then(|model| Some(model.classifier()?.sweeps));
        let Some(sweeps) = sweeps.filter(|&sweeps| sweeps != Classifier::SWEEPS) else { return Ok(false) };
        let run = Run::unobserved(self.views[0].isa);
        self.training_data.read_for_classifier(&mut self.views[0], &self.stages[0], sweeps, run)?;
        Ok(true)
    }

    /// The rows that may be trained on or held out, in their order.
    fn usable_rows(&self) -> Vec<usize> {
        self.views[0].training.iter().merge(self.views[0].spared()).copied().collect()
    }

    /// The held-out rows of a checkpoint that does not list them, which were drawn with no regard to copies.
    fn unlisted_held_out(&self, record: &Record) -> Vec<usize> {
        let usable = self.usable_rows();
        let size = if self.training_data.valid.is_none() { record.held_out_rows } else { 0 };
        let sets = split_keeping(
            &self.training_data.rows.select(&usable),
            &[],
            &[size],
            held_out_key(record.last.settings.seed),
        );
        sets[0].iter().map(|&place| usable[place]).collect()
    }

    /// A new trainer of the same rows, with stored stages and held-out rows in place of the planned ones.
    fn with_plan(&self, stages: Vec<StagePlan>, held_out: Vec<usize>) -> Result<Self> {
        let damaged = |error: Error| Error::Damaged(format!("its settings are damaged: {error}"));
        stages.iter().try_for_each(StagePlan::check).map_err(damaged)?;
        require!(self.stages[self.stages.len() - 1].could_end(&stages), Damaged, "{MISMATCH}");
        let mut inputs = self.views[0].clone();
        if self.training_data.valid.is_none() {
            let usable = self.usable_rows();
            inputs.training = usable.iter().copied().filter(|row| held_out.binary_search(row).is_err()).collect();
            let fits = !inputs.training.is_empty() && inputs.training.len() + held_out.len() == usable.len();
            require!(fits, Damaged, "its held-out rows are not rows of the data");
            inputs.held_out = held_out;
        }
        let confined = stages.iter().any(|stage| stage.reads != Reads::All);
        let views = if confined { inputs.with_views()? } else { vec![inputs] };
        let has_view = |stage: &StagePlan| views.iter().any(|view| view.reads == stage.reads);
        require!(stages.iter().all(has_view), Unsuitable, "its inputs have other names; give the original command");
        Trainer::start(self.training_data, views, stages, self.given.clone(), self.validates)
    }

    fn differences(&self, record: &Record) -> Vec<Difference> {
        differences(&Vec::from_iter(record.stages().cloned()), &self.stages)
    }

    /// Refuses the record of a run with other data, or with another value of a setting that was given.
    pub fn check_same_run(&self, record: &Record) -> Result<()> {
        let remedy = "give the original command, or leave out --resume to start afresh";
        require!(
            record.data == self.fingerprint,
            Unsuitable,
            "it was trained on other data; {remedy} (from its parameters, with --init)"
        );
        require!(
            record.other_inputs == self.other_inputs,
            Unsuitable,
            "it had other labels, or another --init, --valid or --window; {remedy}"
        );
        match self.differences(record).into_iter().find(|difference| self.given.includes(difference)) {
            Some(Difference { name, stored, planned, .. }) => {
                Err(Error::Unsuitable(format!("it was trained with {name} {stored}, not {planned}; {remedy}")))
            }
            None => Ok(()),
        }
    }

    /// The settings that a record has in place of the planned ones, such as `sweeps 5`.
    pub fn other_settings(&self, record: &Record) -> Vec<String> {
        let words = |Difference { name, stored, in_pretraining, .. }| {
            format!("{}{name} {stored}", if in_pretraining { "pretraining " } else { "" })
        };
        self.differences(record).into_iter().map(words).unique().collect()
    }
}
