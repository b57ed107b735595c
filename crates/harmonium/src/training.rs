//! A training run, with its checkpoints.

use crate::{Data, Error, InferOptions, Model, Observer, Result, TrainOptions};
use harmonium_core::engine::isa;
use harmonium_core::infer::hidden_means;
use harmonium_core::train::{Family, Material, Trainer, for_patches};
use harmonium_data::check_writable;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The wait between checkpoints doubles from the first to the second of these.
const CHECKPOINT_WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(8)];
const PROGRESS_WAIT: Duration = Duration::from_millis(100);

/// A training run, set up step by step and then [run](Training::run).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Training<'a> {
    data: &'a Data,
    options: &'a TrainOptions,
    valid: Option<&'a Data>,
    init: Option<&'a Model>,
    output: Option<&'a Path>,
    resume: bool,
}

impl<'a> Training<'a> {
    /// Default options give a good model of most data.
    pub fn new(data: &'a Data, options: &'a TrainOptions) -> Training<'a> {
        Training { data, options, valid: None, init: None, output: None, resume: false }
    }

    /// Rows that choose the run's best model, and end it early if it overfits. They come from [`Data::read_like`] or
    /// [`Data::split`]. Without them a few rows are held out, only to watch the run by.
    pub fn valid(self, valid: &'a Data) -> Training<'a> {
        Training { valid: Some(valid), ..self }
    }

    /// Starts from a model, and takes its architecture. The data must come from its [`Model::read`].
    pub fn init(self, init: &'a Model) -> Training<'a> {
        Training { init: Some(init), ..self }
    }

    /// Saves the model at `path`. Until then, a checkpoint that is never more than about eight seconds old stands
    /// beside it, with `.checkpoint` added to the name.
    pub fn save_to(self, path: &'a Path) -> Training<'a> {
        Training { output: Some(path), ..self }
    }

    /// Goes on from the checkpoint of [`Training::save_to`], if there is one, to the very model that an unbroken run
    /// would have made.
    pub fn resume(self) -> Training<'a> {
        Training { resume: true, ..self }
    }

    /// Trains. If the observer interrupts, the model so far is returned, and is not [finished](Model::is_finished).
    pub fn run(self, observer: &dyn Observer) -> Result<Model> {
        self.output.map(check_writable).transpose()?;
        let schema = self.init.map_or(&self.data.0.schema, |model| &model.schema);
        let resolutions: Vec<Vec<f32>> = (0..schema.layers().len()).map(|part| schema.resolution(part)).collect();
        let material = Material {
            rows: self.data.rows_for(schema)?,
            valid: self.valid.map(|valid| valid.rows_for(schema)).transpose()?,
            init: self.init.map(|model| &model.fitted.machine),
            resolutions: &resolutions,
            jacobian: &|rows, row| schema.log_jacobian(rows, row),
        };
        let patches = (schema.is_whitened() && schema.picture_shape().is_some() && self.init.is_none())
            .then(|| for_patches(self.options));
        let mut trainer = Trainer::new(material, patches.as_ref().unwrap_or(self.options), isa()?)?;
        if let Some(finished) =
            self.output.map(|path| self.pick_up(path, &mut trainer, observer)).transpose()?.flatten()
        {
            return Ok(finished);
        }

        let (mut shown, mut saved, mut wait) = (Instant::now(), Instant::now(), CHECKPOINT_WAITS[0]);
        while !trainer.is_finished() && !observer.interrupted() {
            trainer.step()?;
            if shown.elapsed() >= PROGRESS_WAIT {
                observer.progress(trainer.progress());
                shown = Instant::now();
            }
            if let Some(path) = self.output.filter(|_| saved.elapsed() >= wait && !trainer.is_finished()) {
                self.model(&trainer).save_with(&checkpoint_of(path), |archive| trainer.store(archive))?;
                (saved, wait) = (Instant::now(), CHECKPOINT_WAITS[1].min(2 * wait));
            }
        }
        observer.progress(trainer.progress());

        let model = self.model(&trainer);
        match self.output {
            Some(path) if model.is_finished() => {
                model.save(path)?;
                // A checkpoint that stays behind leads to the same model again.
                std::fs::remove_file(checkpoint_of(path)).ok();
            }
            Some(path) => keep_unfinished(&model, &mut trainer, path, observer)?,
            None => {}
        }
        if model.is_finished() && self.features_are_constant(&model) {
            observer.note(
                "Every row has almost the same features, so the model has learned no structure. Try another \
                 --learning-rate or more --epochs, unless the columns really are independent.",
            );
        }
        let ladder = model.record.as_ref().and_then(|record| record.ladder.as_ref());
        if model.is_finished() && ladder.is_some_and(|ladder| ladder.swap_rates.iter().any(|&rate| rate < 0.02)) {
            observer.note(
                "The sampler's ladder has a gap that states hardly cross, so the modes' shares may be wrong. Try a lower \
                 --learning-rate.",
            );
        }
        Ok(model)
    }

    fn model(&self, trainer: &Trainer) -> Model {
        Model { fitted: trainer.model(), schema: self.data.0.schema.clone(), record: Some(trainer.record()) }
    }

    /// Takes up what an earlier run left at `path`. Returns its model if it had finished.
    fn pick_up(&self, path: &Path, trainer: &mut Trainer, observer: &dyn Observer) -> Result<Option<Model>> {
        let checkpoint = checkpoint_of(path);
        let name = checkpoint.display();
        match (self.resume, checkpoint.exists()) {
            (true, true) => {
                let (_, archive) = Model::open(&checkpoint)?;
                let restored = archive.field("training").and_then(|record| trainer.restore(record, &archive));
                restored.map_err(|error| Error::from(error).about(format!("cannot resume from {name}")))?;
                let progress = trainer.progress();
                observer.note(&format!("Resuming from update {} of {}, in {name}.", progress.done, progress.total));
            }
            (true, false) => {
                let is_this_run = |model: &Model| {
                    model
                        .record
                        .as_ref()
                        .is_some_and(|record| record.finished && trainer.check_same_run(record).is_ok())
                };
                if let Some(model) = Model::load(path).ok().filter(is_this_run) {
                    observer.note(&format!("This run had already finished; {} is its model.", path.display()));
                    return Ok(Some(model));
                }
                observer.note(&format!("There is no checkpoint {name}, so training starts afresh."));
            }
            (false, true) => observer.note(&format!("Starting afresh; --resume would have gone on from {name}.")),
            (false, false) => {}
        }
        Ok(None)
    }

    fn features_are_constant(&self, model: &Model) -> bool {
        let rows = &self.data.0.rows;
        let some = rows.select(&(0..rows.len()).step_by(rows.len().div_ceil(100)).collect::<Vec<_>>());
        let mut options = InferOptions::default();
        (options.sweeps, options.chains) = (Some(4), Some(1));
        let means = isa().and_then(|isa| hidden_means(&model.fitted, &some, &options, isa, &()));
        let constant = |means: harmonium_core::Matrix| {
            let like_first = |row: usize| means.row(row).iter().zip(means.row(0)).all(|(a, b)| (a - b).abs() < 0.01);
            means.rows() > 1 && (1..means.rows()).all(like_first)
        };
        model.fitted.machine.family() == Family::Rbm && means.is_ok_and(constant)
    }
}

fn checkpoint_of(model: &Path) -> PathBuf {
    model.with_added_extension("checkpoint")
}

/// Writes the checkpoint, and the model too unless that would replace anything but an unfinished one.
fn keep_unfinished(model: &Model, trainer: &mut Trainer, path: &Path, observer: &dyn Observer) -> Result<()> {
    let checkpoint = checkpoint_of(path);
    model.save_with(&checkpoint, |archive| trainer.store(archive))?;
    let free = !path.exists() || Model::load(path).is_ok_and(|old| !old.is_finished());
    if free {
        model.save(path)?;
    }
    let (progress, usable) = (trainer.progress(), if free { path } else { &checkpoint }.display());
    observer.note(&format!(
        "Stopped at update {} of {}. The model so far is {usable}; add --resume to the same command to go on.",
        progress.done, progress.total
    ));
    Ok(())
}
