//! A training run, with its checkpoints.

use crate::checkpoints::{Beginning, Checkpoints, checkpoint_of, earlier_run, was_trained_on};
use crate::coded::{Coded, CodedPages};
use crate::model::log_jacobian;
use crate::{
    Cluster, Data, Error, ErrorKind, Family, FinetuneOptions, InferOptions, Kind, Model, Observer, Result, TrainOptions,
};
use harmonium_core::base::{isa, mean_and_error};
use harmonium_core::learn::{Labelling, Paged, Pages};
use harmonium_core::models::Record;
use harmonium_core::rows::Rows;
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::{Key, Matrix, Model as Fitted, Run};
use harmonium_data::beside::read_edges;
use harmonium_data::{Claim, Schema, check_model_output, write_companion};
use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The wait between checkpoints doubles from the first to the second of these.
const CHECKPOINT_WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(8)];
/// Training goes on for at least this many times as long as a checkpoint took to write.
const WORK_PER_CHECKPOINT: u32 = 20;
const PROGRESS_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Options<'a> {
    Training(&'a TrainOptions),
    Finetuning(&'a FinetuneOptions),
}

/// A training run, set up step by step and then [run](Training::run).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Training<'a> {
    pub(crate) data: &'a Data,
    pub(crate) options: Options<'a>,
    valid: Option<&'a Data>,
    pub(crate) init: Option<&'a Model>,
    first_layer: Option<&'a Model>,
    output: Option<&'a Path>,
    resume: bool,
    pub(crate) classes: Option<&'a [String]>,
    /// The coding of the rows, once the run has settled it.
    pub(crate) coded: Option<&'a Arc<Coded>>,
}

impl<'a> Training<'a> {
    /// Default options give a good model of most data. If the data has labels, a DBM or a DBN gets a label unit.
    pub fn new(data: &'a Data, options: &'a TrainOptions) -> Training<'a> {
        Training {
            data,
            options: Options::Training(options),
            valid: None,
            init: None,
            first_layer: None,
            output: None,
            resume: false,
            classes: None,
            coded: None,
        }
    }

    /// Back-propagation through a model's layers. If the data has labels, the result is the same model with a classifier
    /// beside it, and otherwise an autoencoder. The data must come from the model's [`Model::read`].
    pub fn finetune(model: &'a Model, data: &'a Data, options: &'a FinetuneOptions) -> Training<'a> {
        Training {
            data,
            options: Options::Finetuning(options),
            valid: None,
            init: Some(model),
            first_layer: None,
            output: None,
            resume: false,
            classes: None,
            coded: None,
        }
    }

    /// Rows that choose the run's best model, and end it early if it overfits. They come from [`Data::read_like`] or
    /// [`Data::split`]. Without them some rows are held out for that, and small data gets those back before the end.
    pub fn valid(self, valid: &'a Data) -> Training<'a> {
        Training { valid: Some(valid), ..self }
    }

    /// Starts from a model, and takes its architecture. The data must come from its [`Model::read`].
    pub fn init(self, init: &'a Model) -> Training<'a> {
        Training { init: Some(init), ..self }
    }

    /// Trains a belief net on the features of a covariance model, which stays as it is and becomes the net's first layer. The
    /// data must come from its [`Model::read`].
    pub fn first_layer(self, model: &'a Model) -> Training<'a> {
        Training { first_layer: Some(model), ..self }
    }

    /// Saves the model at `path`. Until then, a checkpoint that is about eight seconds old at most (older if it is huge) stands
    /// beside it, with `.checkpoint` added to the name. A run with the same data and settings goes on from it, and any
    /// other run sets it aside. A second run to the path is refused while this one lasts, and so is a path that holds
    /// anything but a model.
    pub fn save_to(self, path: &'a Path) -> Training<'a> {
        Training { output: Some(path), ..self }
    }

    /// Goes on from the checkpoint of [`Training::save_to`], if there is one, to the very model that an unbroken run
    /// would have made. Options that are not set are the checkpoint's, and other data or options are refused. If the
    /// run has already finished, its model is returned.
    pub fn resume(self) -> Training<'a> {
        Training { resume: true, ..self }
    }

    /// Trains. If the observer interrupts, the model so far is returned, and is not [finished](Model::is_finished).
    pub fn run(self, observer: &dyn Observer) -> Result<Model> {
        let coded = self.coding();
        let flat = self.options_of_flat_run();
        let options = flat.as_ref().map_or(self.options, Options::Training);
        Training { coded: coded.as_ref(), options, ..self }.run_coded(observer)
    }

    /// The model so far of the run that is resumed.
    fn resumed(&self) -> Option<Model> {
        self.output.filter(|_| self.resume && self.cluster().size() == 1).and_then(earlier_run)
    }

    /// Over several inputs or a first layer, the number of sizes decides between an RBM and a deep model. So a run of
    /// such an RBM that is resumed without its size is planned with the checkpoint's.
    fn options_of_flat_run(&self) -> Option<TrainOptions> {
        let Options::Training(options @ TrainOptions { hidden: None, .. }) = self.options else { return None };
        let is_multimodal =
            options.model.is_none_or(|family| family == Family::Multimodal) && !self.data.0.schema.inputs().is_empty();
        let run = (self.init.is_none() && (is_multimodal || self.first_layer.is_some())).then(|| self.resumed())??;
        let plan = &run.last_record()?.last;
        (plan.model == Family::Rbm).then(|| {
            let mut options = options.clone();
            options.hidden = Some(plan.hidden.clone());
            options
        })
    }

    /// The coding of the starting model or of the run that is resumed, or else one that is fitted to the rows.
    pub(crate) fn coding(&self) -> Option<Arc<Coded>> {
        let (Options::Training(options), None) = (self.options, self.init.or(self.first_layer)) else {
            return self.init?.coded.clone();
        };
        let is_same = |run: &Model| {
            options.model.is_none_or(|family| family == run.fitted.family()) && was_trained_on(run, self.data)
        };
        match self.resumed().filter(is_same) {
            Some(run) => run.coded,
            // Only Gaussian units have a sigma.
            None if options.least_sigma.is_some() => None,
            None => Coded::fit(&self.data.0.schema, &self.data.0.rows, options.model),
        }
    }

    fn run_coded(self, observer: &dyn Observer) -> Result<Model> {
        let outputs = self
            .output
            .filter(|_| self.cluster().leads())
            .into_iter()
            .flat_map(|path| [path.into(), checkpoint_of(path)]);
        let _claims = outputs.map(|path| Ok(Claim::new(&path)?)).collect::<Result<Vec<_>>>()?;
        self.output.filter(|_| self.cluster().leads()).map(check_model_output).transpose()?;
        let classes = self.classes()?;
        self.with_training_data(&classes, observer, |training_data| {
            let new_trainer = || self.trainer(training_data, observer);
            let Some(model) = self.output else { return self.finish(new_trainer()?, &classes, observer) };
            match (Checkpoints { model, cluster: self.cluster(), observer }).begin(self.resume, new_trainer)? {
                Beginning::Training(trainer) => self.finish(*trainer, &classes, observer),
                Beginning::Finished(model) => Ok(*model),
            }
        })
    }

    fn cluster(&self) -> Cluster {
        if let Options::Training(options) = self.options { options.cluster.clone() } else { Cluster::default() }
    }

    /// Calls `work` with the rows and labels as a trainer takes them.
    pub(crate) fn with_training_data<T>(
        &self,
        classes: &[String],
        observer: &dyn Observer,
        work: impl FnOnce(TrainingData) -> Result<T>,
    ) -> Result<T> {
        if self.init.is_some() && self.first_layer.is_some() {
            return Err(Error::new(ErrorKind::Options, "--init brings its own first layer; leave out --first-layer"));
        }
        let schema = self.init.or(self.first_layer).map_or(&self.data.0.schema, |model| &model.schema);
        let first_layer =
            self.first_layer.or(self.init.filter(|init| init.fitted.has_first_layer())).map(|model| &model.fitted);
        let streams = first_layer.is_none() && matches!(self.options, Options::Training(_));
        let large = self.data.0.large.as_ref().filter(|_| streams);
        let pages = large.map(|large| match self.coded {
            Some(coded) => Arc::new(CodedPages(large.clone(), Arc::clone(coded), schema.clone())),
            None => Arc::clone(large) as Arc<dyn Pages>,
        });
        // Coded rows come with the mean of what the coding adds to their log-likelihoods.
        let rows_of = |data: &'a Data, sample: bool| -> Result<(Cow<Rows>, Option<f64>)> {
            let rows = if sample { data.sample_for(schema) } else { data.rows_for(schema) }?;
            let tuned = self.init.filter(|_| matches!(self.options, Options::Finetuning(_)) && self.coded.is_some());
            if let Some(model) = tuned {
                return Ok((model.informed_cells(rows, observer)?, Some(0.0)));
            }
            Ok(match (self.coded, first_layer) {
                (Some(coded), _) => {
                    let (cells, offsets) = coded.encode(schema, rows);
                    (Cow::Owned(cells), Some(mean_and_error(&offsets, rows.weights.as_deref()).0))
                }
                (_, Some(first)) => (Cow::Owned(first.first_features(rows, Run::new(observer)?)?), Some(0.0)),
                _ => (Cow::Borrowed(rows), None),
            })
        };
        let (rows, offset) = rows_of(self.data, streams)?;
        let valid = self.valid.map(|valid| rows_of(valid, false)).transpose()?.map(|pair| pair.0);
        let is_cpu = !matches!(self.options, Options::Training(options) if !options.device.is_cpu());
        let sites = self.coded.map(|coded| coded.coding.sites(is_cpu));
        let several = self.data.0.has_several_labels();
        let [of_rows, of_valid] = [Some(self.data), self.valid].map(|data| targets(data?, classes, several));
        if matches!(self.options, Options::Finetuning(_))
            && of_rows.is_some()
            && self.valid.is_some()
            && of_valid.is_none()
        {
            let message = "the validation rows need labels too; give them with --valid-labels";
            return Err(Error::new(ErrorKind::Options, message));
        }
        let of_valid = of_valid.unwrap_or_default();
        let family = match self.options {
            Options::Training(options) => self.init.map(|init| init.fitted.family()).or(options.model),
            Options::Finetuning(_) => None,
        };

        let resolutions: Vec<Vec<f32>> = match self.coded {
            Some(_) => rows.parts.iter().map(|part| vec![0.0; part.columns]).collect(),
            None => (0..schema.layers().len()).map(|part| schema.resolution(part)).collect(),
        };
        let edges = self.edges(schema, observer)?;
        let inputs = schema.inputs().into_iter();
        let training_data = TrainingData {
            labels: of_rows.as_ref().map(|of_rows| Labelling {
                classes: classes.len(),
                of_rows: &of_rows.0,
                of_valid: &of_valid.0,
                several: several.then_some([&of_rows.1, &of_valid.1]),
            }),
            rows: &rows,
            paged: large.zip(pages.as_ref()).map(|(large, pages)| Paged {
                pages,
                sampled: &large.sampled,
                window: large.window,
            }),
            valid: valid.as_deref(),
            init: self.init.map(|model| model.fitted.upper()),
            modalities: &Vec::from_iter(inputs.map(|(input, _)| input)),
            first_layer,
            init_record: self.init.and_then(|init| init.record.as_ref()),
            is_chunk: false,
            is_alignment: schema.kind() == Kind::Sequences,
            gap: schema.gap(),
            edges: edges.as_deref(),
            sites: sites.as_ref(),
            are_pictures: schema.picture_shape().is_some(),
            // A covariance model whitens patches itself.
            whitened_pictures: (schema.is_whitened() || schema.has_patches() && family == Some(Family::Covariance))
                && schema.picture_shape().is_some()
                && self.init.or(self.first_layer).is_none(),
            resolutions: &resolutions,
            jacobian: &|rows, row| offset.unwrap_or_else(|| log_jacobian(schema, family, rows, row)),
        };
        work(training_data)
    }

    /// The pairs of the machine's columns that the options name.
    fn edges(&self, schema: &Schema, observer: &dyn Observer) -> Result<Option<Vec<[usize; 2]>>> {
        let Options::Training(TrainOptions { edges: Some(file), .. }) = self.options else { return Ok(None) };
        let columns = match self.coded {
            Some(coded) => coded.labels(schema).swap_remove(0).into_iter().map(|(name, _)| name).collect(),
            None => schema.column_names(0),
        };
        let (edges, note) = read_edges(file, &columns)?;
        observer.note(&note);
        Ok(Some(edges))
    }

    pub(crate) fn trainer<'m>(&self, training_data: TrainingData<'m>, observer: &dyn Observer) -> Result<Trainer<'m>> {
        Ok(match self.options {
            Options::Training(options) => Trainer::new(training_data, options, isa()?)?,
            Options::Finetuning(options) => Trainer::finetune(training_data, options, Run::new(observer)?)?,
        })
    }

    fn finish(&self, mut trainer: Trainer, classes: &[String], observer: &dyn Observer) -> Result<Model> {
        // A run that goes on has settings of its own, which present defaults cannot make idle.
        if let Options::Training(options) = self.options
            && trainer.progress().done == 0
        {
            trainer.refuse_idle(options)?;
        }
        let cluster = self.cluster();
        let mut shown = Instant::now();
        let mut saved = shown;
        let mut wait = CHECKPOINT_WAITS[0];
        while !trainer.is_finished() {
            let [stops, due] = cluster.any([observer.interrupted(), saved.elapsed() >= wait]);
            if stops {
                break;
            } else if let Some(path) = self.output.filter(|_| due) {
                let begun = Instant::now();
                self.checkpoint(&mut trainer, classes, path)?;
                saved = Instant::now();
                wait = CHECKPOINT_WAITS[1].min(2 * wait).max(WORK_PER_CHECKPOINT * (saved - begun));
            }
            trainer.step()?;
            if shown.elapsed() >= PROGRESS_WAIT {
                observer.progress(trainer.progress());
                shown = Instant::now();
            }
        }
        observer.progress(trainer.progress());

        let model = self.model(trainer.model(), trainer.record(), classes);
        trainer.check_device()?;
        if let Some(path) = self.output.filter(|_| !model.is_finished()) {
            self.checkpoint(&mut trainer, classes, path)?;
        }
        match self.output.filter(|_| cluster.leads()) {
            Some(path) if model.is_finished() => {
                model.save(path)?;
                // A checkpoint that stays behind leads to the same model again.
                std::fs::remove_file(checkpoint_of(path)).ok();
            }
            Some(path) => keep_unfinished(&model, &trainer, path, observer)?,
            None => {}
        }
        // No rank goes on, or ends the job, before the files are safe.
        cluster.any([false]);
        if model.is_finished() {
            self.warn(&model, observer);
        }
        Ok(model)
    }

    /// Tells of the signs that training has failed.
    fn warn(&self, model: &Model, observer: &dyn Observer) {
        let record = model.last_record();
        if let Some([start, end]) = record.and_then(Record::setback) {
            observer.note(&format!(
                "Training made the model worse: its log-likelihood fell from about {start:.1} to {end:.1}. Contrastive \
                 divergence does not follow the likelihood; leave out --sampler."
            ));
        } else if record.is_some_and(|record| record.kept == 0 && record.updates > 0) && self.init.is_some() {
            observer.note("No update improved on the starting model, so that one was kept.");
        } else if self.features_are_constant(model) {
            observer.note(
                "Every row has almost the same features, so the model has learned no structure. Try another \
                 --learning-rate or more --epochs, unless the columns really are independent.",
            );
        }
        let ladder = model.last_record().and_then(|record| record.ladder.as_ref());
        if ladder.is_some_and(|ladder| ladder.swap_rates.iter().any(|&rate| rate < 0.02)) {
            observer.note(
                "The sampler's ladder has a gap that states hardly cross, so the modes' shares may be wrong. Try a lower \
                 --learning-rate.",
            );
        }
    }

    /// All ranks make it, and the first writes it.
    fn checkpoint(&self, trainer: &mut Trainer, classes: &[String], path: &Path) -> Result<()> {
        let mut archive = self.model(trainer.model(), trainer.record(), classes).archive();
        trainer.store(&mut archive);
        trainer.check_device()?;
        if self.cluster().leads() {
            write_companion(&checkpoint_of(path), path, |out| out.write_all(&archive.to_bytes()))?;
        }
        Ok(())
    }

    /// Those of the starting model's label unit, or else those of the data.
    pub(crate) fn classes(&self) -> Result<Vec<String>> {
        if let Some(classes) = self.classes {
            return Ok(classes.to_vec());
        }
        let Some(init) = self.init.filter(|init| init.fitted.label_units().is_some()) else {
            return Ok(self.data.0.classes()?.unwrap_or_default());
        };
        if self.data.0.class_numbers(&init.classes).is_some_and(|numbers| numbers.contains(&Some(init.classes.len()))) {
            let message = format!(
                "the model's label unit knows only the classes {}; give those, or train it without --labels",
                init.classes.join(", ")
            );
            return Err(Error::new(ErrorKind::Input, message));
        }
        Ok(init.classes.clone())
    }

    pub(crate) fn model(&self, fitted: Fitted, own: Record, classes: &[String]) -> Model {
        let own = Some(own);
        let (record, finetuning) = match self.init {
            Some(init) if fitted.classifier().is_some() => (init.record.clone(), own),
            _ => (own, None),
        };
        let classes =
            if finetuning.is_some() || fitted.label_units().is_some() { classes.to_vec() } else { Vec::new() };
        Model { fitted, schema: self.data.0.schema.clone(), coded: self.coded.cloned(), record, finetuning, classes }
    }

    fn features_are_constant(&self, model: &Model) -> bool {
        if model.fitted.shallow().and(model.fitted.layered()).is_none() || model.finetuning.is_some() {
            return false;
        }
        let rows = &self.data.0.rows;
        // Evenly spaced rows could all be of one group, where the groups take turns.
        let some = rows.select(&Key::new(0).permutation(rows.len())[..rows.len().min(100)]);
        let mut options = InferOptions::default();
        options.sweeps = Some(4);
        options.chains = Some(1);
        let means = Run::new(&()).and_then(|run| model.fitted.hidden_means(&model.cells(&some), None, &options, run));
        let constant = |means: Matrix| {
            let like_first = |row: usize| means.row(row).iter().zip(means.row(0)).all(|(a, b)| (a - b).abs() < 0.01);
            means.rows() > 1 && (1..means.rows()).all(like_first)
        };
        means.is_ok_and(constant)
    }
}

/// Each row's class, if the data has labels. Where rows have `several`, that only says whether they are known, and a matrix
/// has a 0 or 1 for each class.
fn targets(data: &Data, classes: &[String], several: bool) -> Option<(Vec<Option<u16>>, Matrix)> {
    if several {
        let sets = data.0.label_sets(classes)?;
        let flag = |row: usize, class: usize| f32::from(sets[row].as_ref().is_some_and(|set| set[class]));
        return Some((
            sets.iter().map(|set| set.as_ref().map(|_| 0)).collect(),
            Matrix::from_fn(sets.len(), classes.len(), flag),
        ));
    }
    let known = |class: Option<usize>| class.filter(|&class| class < classes.len()).map(|class| class as u16);
    Some((data.0.class_numbers(classes)?.into_iter().map(known).collect(), Matrix::default()))
}

/// Writes the model beside its checkpoint, unless that would replace anything but an unfinished one.
fn keep_unfinished(model: &Model, trainer: &Trainer, path: &Path, observer: &dyn Observer) -> Result<()> {
    let checkpoint = checkpoint_of(path);
    let free = !path.exists() || Model::load(path).is_ok_and(|old| !old.is_finished());
    if free {
        model.save(path)?;
    }
    let place = trainer.place();
    let usable = if free { path } else { &checkpoint }.display();
    observer.note(&format!("Stopped at {place}. The model so far is {usable}; run the same command again to go on."));
    Ok(())
}
