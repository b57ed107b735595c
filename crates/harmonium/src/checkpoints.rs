//! The checkpoints beside a model's file, and which of them a run goes on from.
//!
//! A run writes `MODEL.checkpoint`. If it finds another run's there, that is set aside as `MODEL.N.checkpoint`, where
//! the other run's command finds it again.

use crate::{Cluster, Data, Error, ErrorKind, Model, Observer, ReadOptions, Result};
use harmonium_core::Run;
use harmonium_core::base::Archive;
use harmonium_core::rows::fingerprint;
use harmonium_core::train::Trainer;
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) fn checkpoint_of(model: &Path) -> PathBuf {
    model.with_added_extension("checkpoint")
}

/// How a run begins.
pub(crate) enum Beginning<'a> {
    Training(Box<Trainer<'a>>),
    /// The same run has already made this model.
    Finished(Box<Model>),
}

/// What earlier runs left at a model's path. All ranks make the same calls, and only the first touches the files.
pub(crate) struct Checkpoints<'a> {
    pub model: &'a Path,
    pub cluster: Cluster,
    pub observer: &'a dyn Observer,
}

impl Checkpoints<'_> {
    /// Goes on from a checkpoint with the very same data and settings. With `resume`, the latest checkpoint may differ
    /// in settings that were not given, and is refused if it differs in anything else.
    pub fn begin<'t>(&self, resume: bool, new_trainer: impl Fn() -> Result<Trainer<'t>>) -> Result<Beginning<'t>> {
        let latest = checkpoint_of(self.model);
        let [has_latest] = self.cluster.any([self.cluster.leads() && latest.exists()]);
        let mut trainer = new_trainer()?;
        if resume
            && !has_latest
            && let Some(model) = self.finished(&trainer)
        {
            return Ok(Beginning::Finished(Box::new(model)));
        }
        let mut refusal = None;
        for path in has_latest.then(|| latest.clone()).into_iter().chain(self.set_aside()) {
            let adopts = resume && path == latest;
            let restored = self.open(&path).and_then(|(model, archive)| {
                let record = model.last_record().ok_or_else(|| Error::new(ErrorKind::Input, "it is no checkpoint"))?;
                trainer.check_same_run(record)?;
                let own = trainer.other_settings(record);
                if !adopts && !own.is_empty() {
                    return Err(Error::new(ErrorKind::Input, "it has other settings"));
                }
                if let Err(error) = trainer.restore(record.clone(), &archive) {
                    trainer = new_trainer()?;
                    return Err(error.into());
                }
                Ok(own)
            });
            match restored {
                Ok(own) => {
                    self.observer.note(&format!(
                        "Resuming from {}, in {}{}.",
                        trainer.place(),
                        path.display(),
                        with(&own)
                    ));
                    if path != latest {
                        self.clear_latest()?;
                        self.rename(&path, &latest)?;
                    }
                    return Ok(Beginning::Training(Box::new(trainer)));
                }
                Err(error) if adopts => refusal = Some(error.about(format!("cannot resume from {}", path.display()))),
                Err(_) => {}
            }
        }
        if let Some(refusal) = refusal {
            return Err(refusal);
        } else if resume {
            self.observer.note(&format!("There is no checkpoint {}, so training starts afresh.", latest.display()));
        }
        self.clear_latest()?;
        Ok(Beginning::Training(Box::new(trainer)))
    }

    fn open(&self, path: &Path) -> Result<(Model, Archive)> {
        let bytes = self.cluster.leads().then(|| harmonium_data::read_file(path)).transpose();
        let shared = self.cluster.first(bytes.as_ref().ok().and_then(Option::as_deref).unwrap_or_default());
        bytes.map_err(Error::from).and_then(|_| Model::unpack(&shared, path.display()))
    }

    /// The model at the path, if this run has made it.
    fn finished(&self, trainer: &Trainer) -> Option<Model> {
        let (model, _) = self.open(self.model).ok()?;
        let record = model.last_record().filter(|record| record.finished && trainer.check_same_run(record).is_ok())?;
        let own = with(&trainer.other_settings(record));
        self.observer.note(&format!("This run had already finished{own}; {} is its model.", self.model.display()));
        Some(model)
    }

    fn numbered(&self, number: u32) -> PathBuf {
        checkpoint_of(&self.model.with_added_extension(number.to_string()))
    }

    /// The checkpoints that were set aside.
    fn set_aside(&self) -> Vec<PathBuf> {
        let first = self.numbered(1);
        let folder = first.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = self.cluster.leads().then(|| fs::read_dir(folder).ok()).flatten().into_iter().flatten().flatten();
        let number = |entry: fs::DirEntry| {
            let number = entry.path().with_extension("").extension()?.to_str()?.parse().ok()?;
            (self.numbered(number).file_name()? == entry.file_name()).then_some(number)
        };
        let mut numbers: Vec<u32> = entries.filter_map(number).collect();
        numbers.sort_unstable();
        self.cluster.first(&numbers).into_iter().map(|number| self.numbered(number)).collect()
    }

    /// Sets the latest checkpoint aside, if there is one.
    fn clear_latest(&self) -> Result<()> {
        let latest = checkpoint_of(self.model);
        if self.cluster.leads() && latest.exists() {
            let free =
                (1..).map(|number| self.numbered(number)).find(|path| !path.exists()).expect("numbers never end");
            self.rename(&latest, &free)?;
            self.observer.note(&format!(
                "This run cannot go on from {}, which is kept as {}. Delete that if it is not needed.",
                latest.display(),
                free.display()
            ));
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let renamed = if self.cluster.leads() { fs::rename(from, to) } else { Ok(()) };
        renamed.map_err(|cause| Error::new(ErrorKind::Output, format!("cannot move {}: {cause}", from.display())))
    }
}

/// A phrase that lists the settings which a resumed run keeps in place of the defaults.
fn with(settings: &[String]) -> String {
    if settings.is_empty() { String::new() } else { format!(", with its own {}", settings.join(", ")) }
}

/// The model so far of an earlier run to `path`.
pub fn earlier_run(path: &Path) -> Option<Model> {
    let checkpoint = checkpoint_of(path);
    Model::load(if checkpoint.exists() { &checkpoint } else { path }).ok()
}

/// Whether a change of defaults may explain why `data` differs from the rows of the earlier run. Reading the file again
/// with that run's schema then gives the rows to resume on, if [`was_trained_on`] confirms it.
pub fn read_otherwise(earlier: &Model, data: &Data, options: &ReadOptions) -> bool {
    if earlier.schema == data.0.schema {
        return earlier.schema.has_patches() && !was_trained_on(earlier, data);
    }
    earlier.schema.honours(options, &data.0.schema)
}

/// Whether these are the rows of the model's last run.
pub fn was_trained_on(model: &Model, data: &Data) -> bool {
    let learned = || match model.fitted.has_first_layer() {
        true => Some(fingerprint(&model.fitted.first_features(&data.0.rows, Run::new(&()).ok()?).ok()?)),
        false => Some(fingerprint(&model.cells(&data.0.rows))),
    };
    model.schema == data.0.schema && model.last_record().is_some_and(|record| Some(&record.data) == learned().as_ref())
}
