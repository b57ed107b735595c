//! A model, its file, and what can be asked of it.

use crate::coded::Coded;
use crate::{Completion, Data, Error, ErrorKind, Family, Features, Kind, Observer, Result, Samples};
use crate::{InferOptions, ReadOptions};
use harmonium_core::base::Archive;
use harmonium_core::infer::Completion as Fills;
use harmonium_core::machine::Undirected;
use harmonium_core::models::Record;
use harmonium_core::rows::Rows;
use harmonium_core::{Key, Model as Fitted, Run};
use harmonium_data::{Dataset, Denoised, Schema, check_model_output, write_atomically};
use std::path::Path;
use std::sync::Arc;

/// The log Jacobian that converts a row's log-likelihood to the user's units. It leaves out a first part on which the
/// model conditions.
pub(crate) fn log_jacobian(schema: &Schema, family: Option<Family>, rows: &Rows, row: usize) -> f64 {
    schema.log_jacobian(rows, row, usize::from(family.and_then(Family::given_part) == Some(0)))
}

/// A Boltzmann machine, with how its data is read and how it was trained.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) fitted: Fitted,
    pub(crate) schema: Schema,
    /// How its columns become the machine's states, unless each is a unit itself.
    pub(crate) coded: Option<Arc<Coded>>,
    /// The record of its training, or `None` for an imported model.
    pub(crate) record: Option<Record>,
    /// The record of its classifier's training.
    pub(crate) finetuning: Option<Record>,
    /// The names of the classes of its classifier and its label unit, which are the same if it has both.
    pub(crate) classes: Vec<String>,
}

impl Model {
    /// Wraps imported weights as a model. The classes of a label unit are named by their numbers.
    pub(crate) fn imported(machine: Undirected, schema: Schema) -> Model {
        let fitted = Fitted::from(machine);
        let classes = (0..fitted.label_units().unwrap_or(0)).map(|class| class.to_string()).collect();
        Model { fitted, schema, coded: None, record: None, finetuning: None, classes }
    }

    /// Opens a model or a checkpoint.
    pub fn load(path: impl AsRef<Path>) -> Result<Model> {
        Ok(Model::unpack(&harmonium_data::read_file(path.as_ref())?, path.as_ref().display())?.0)
    }

    pub(crate) fn unpack(bytes: &[u8], name: impl std::fmt::Display) -> Result<(Model, Archive)> {
        let restore = || -> Result<(Model, Archive)> {
            let archive = Archive::from_bytes(bytes)?;
            Ok((Model::restore(&archive)?, archive))
        };
        restore().map_err(|error| error.about(format!("{name} is not a usable model")))
    }

    pub(crate) fn restore(archive: &Archive) -> Result<Model> {
        let fitted = Fitted::restore(archive)?;
        let schema: Schema = archive.field("schema")?;
        schema.validate()?;
        let coded = archive.field::<Option<Coded>>("coding")?.map(Arc::new);
        let classes = archive.field::<Option<Vec<String>>>("classes")?.unwrap_or_default();
        let softmax = fitted.classifier().map(|classifier| classifier.classes());
        if softmax.into_iter().chain(fitted.label_units()).any(|size| size != classes.len()) {
            return Err(Error::new(ErrorKind::Input, "its classes do not have one name each"));
        }
        let record = archive.field("training")?;
        let finetuning = archive.field("finetuning")?;
        Model { fitted, schema, coded, record, finetuning, classes }.checked()
    }

    /// Refuses a model from a file whose machine is not one of its columns.
    pub(crate) fn checked(self) -> Result<Model> {
        self.coded.iter().try_for_each(|coded| coded.check(&self.schema))?;
        let layers = self.coded.as_ref().map_or_else(|| self.schema.layers(), |coded| coded.coding.layers().to_vec());
        match self.fitted.base().layers.iter().map(|layer| (layer.units, layer.columns)).eq(layers) {
            true => Ok(self),
            false => Err(Error::new(ErrorKind::Input, "its schema does not describe its visible layers")),
        }
    }

    /// Writes the model as one safetensors file. An existing model is replaced atomically, and any other file is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        check_model_output(path.as_ref())?;
        Ok(write_atomically(path.as_ref(), |out| out.write_all(&self.archive().to_bytes()))?)
    }

    pub(crate) fn archive(&self) -> Archive {
        let mut archive = Archive::default();
        self.fitted.store(&mut archive);
        archive.put_field("schema", &self.schema);
        self.coded.iter().for_each(|coded| archive.put_field("coding", &**coded));
        archive.put_field("training", &self.record);
        self.finetuning.iter().for_each(|record| archive.put_field("finetuning", record));
        if !self.classes.is_empty() {
            archive.put_field("classes", &self.classes);
        }
        archive
    }

    /// False if training was stopped before its end.
    pub fn is_finished(&self) -> bool {
        self.last_record().is_none_or(|record| record.finished)
    }

    /// The record of the run that wrote the model.
    pub(crate) fn last_record(&self) -> Option<&Record> {
        self.finetuning.as_ref().or(self.record.as_ref())
    }

    /// Reads a file exactly as the training data was read: the same columns, scales, categories and words.
    pub fn read(&self, name: &str, options: &ReadOptions) -> Result<Data> {
        Ok(Data(Dataset::read_as(name, &self.schema, options)?))
    }

    /// Reads several inputs as the training data was read, each given as (name, file). One that is left out is absent
    /// from every row.
    pub fn read_inputs(&self, inputs: &[(&str, &str)], options: &ReadOptions) -> Result<Data> {
        Ok(Data(Dataset::read_inputs(inputs, Some(&self.schema), options)?))
    }

    /// Reads texts as the words, tags or captions that the model knows.
    pub fn read_texts(&self, texts: &[String]) -> Result<Data> {
        Ok(Data(Dataset::from_texts(texts, &self.schema)?))
    }

    /// Reads an array in row-major order as the training data was read. NaN is a missing value.
    pub fn read_array<T: Copy + Into<f64>>(&self, values: &[T], shape: &[usize]) -> Result<Data> {
        Ok(Data(Dataset::from_array(values, shape, Some(&self.schema), &ReadOptions::default())?))
    }

    /// The data's rows. It is an error if they were not read with this model's schema.
    pub(crate) fn rows_of<'a>(&self, data: &'a Data) -> Result<&'a Rows> {
        data.rows_for(&self.schema)
    }

    /// A copy of the model that never draws the category for unseen values, which has no name to be written under.
    pub(crate) fn for_drawing(&self) -> Fitted {
        let mut fitted = self.fitted.clone();
        for part in (0..fitted.base().visible).filter(|_| self.coded.is_none()) {
            self.schema.unseen_colour(part).into_iter().for_each(|colour| fitted.forbid_colour(part, colour.into()));
        }
        fitted
    }

    /// Checks, before long work, that this model's samples, or those of one of its inputs, could be written at `path`.
    #[doc(hidden)]
    pub fn check_output(&self, path: impl AsRef<Path>, input: Option<&str>) -> Result<()> {
        let own = input.map(|name| self.schema.input(name)).transpose()?;
        Ok(own.as_ref().map_or(&self.schema, |(.., own)| own).check_output(path.as_ref())?)
    }

    /// Fills missing values with best guesses or, if `draws` is not 0, with that many joint draws. Observed cells are kept.
    ///
    /// Of several inputs, a whole one may be missing, and the guess at a binary cell is then its probability.
    pub fn complete<'a>(
        &self,
        data: &'a Data,
        draws: usize,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Completion<'a>> {
        let rows = self.rows_of(data)?;
        if self.schema.kind() == Kind::Several {
            let (filled, uncertainty) = self.for_drawing().generate(rows, draws, options, Run::new(observer)?)?;
            let filled = if draws == 0 { filled } else { self.shaded_fills(rows, filled, observer)? };
            return Ok(Completion { data, filled, uncertainty, input: None, top: (draws == 0).then_some(5) });
        }
        data.0.check_fillable()?;
        let result = self.fill(rows, draws, options, observer)?;
        if rows.missing_cells() == 0 && data.0.check_whole().is_ok() {
            observer.note(
                "The data has no missing values, so nothing was filled. Mark cells to fill as empty, or give a mask.",
            );
        }
        let filled = if draws == 0 { vec![result.best] } else { self.shaded_fills(rows, result.draws, observer)? };
        Ok(Completion { data, filled, uncertainty: Some(result.uncertainty), input: None, top: None })
    }

    /// The fills of the user's rows. The uncertainty of a number is in standard deviations of its column.
    pub(crate) fn fill(
        &self,
        rows: &Rows,
        draws: usize,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Fills> {
        if self.coded.is_none() {
            return Ok(self.for_drawing().complete(rows, draws, options, Run::new(observer)?)?);
        }
        let schema = &self.schema;
        self.ask(options, observer, |engine, coded| {
            let frame = coded.frame(schema, rows);
            let [best, doubts] = engine.fill(&frame)?.map(|frame| coded.own_columns(&frame));
            let draws = if draws > 0 { engine.draw_fills(&frame, draws)? } else { Vec::new() };
            let draws = draws.iter().map(|frame| coded.rows(schema, frame)).collect();
            Ok(Fills { best: schema.rows_of_frame(&best), uncertainty: schema.rows_of_spreads(&doubts), draws })
        })
    }

    /// The user's rows without their noise.
    pub(crate) fn cleaned(
        &self,
        rows: &Rows,
        noise: Option<f64>,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Rows> {
        if self.coded.is_none() || self.fitted.family() == Family::Autoencoder {
            let cells = self.for_drawing().denoise(&self.cells(rows), noise, options, Run::new(observer)?)?;
            return Ok(self.values(cells, Key::new(options.seed)));
        }
        self.ask(options, observer, |engine, coded| {
            let clean = engine.denoise(&coded.frame(&self.schema, rows), noise.unwrap_or(0.1))?;
            Ok(coded.rows(&self.schema, &clean))
        })
    }

    /// The best guess at each row before it was made noisy, in the shape, type and scale of the data and with its ids.
    ///
    /// `noise` is the chance that a discrete cell was changed, and for a real cell the noise's standard deviation as a
    /// share of its column's. For grey levels it is that deviation as a share of white. `None` is 0.1, except that the
    /// noise of grey levels is estimated. An autoencoder knows no noise, and gives its reconstructions.
    pub fn denoise(
        &self,
        data: &Data,
        noise: impl Into<Option<f64>>,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Samples> {
        let rows = self.cleaned(self.rows_of(data)?, noise.into(), options, observer)?;
        Ok(Samples { denoised: Some(Denoised::new(&data.0, &rows)), ..Samples::new(self.schema.clone(), rows) })
    }

    /// Each row's means in a hidden layer, counted from 1, or else in the top one. A binary code is rounded to its bits.
    ///
    /// Without a layer, a model with pathways gives the fused code, in which all inputs have an equal say.
    pub fn encode(
        &self,
        data: &Data,
        layer: Option<usize>,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Features> {
        let mut features = Features { columns: 0, values: Vec::new() };
        for part in data.parts() {
            let means = self.fitted.encode(
                &*self.informed_cells(self.rows_of(&*part?)?, observer)?,
                layer,
                options,
                Run::new(observer)?,
            )?;
            features.columns = means.columns();
            match features.values.is_empty() {
                true => features.values = means.into_cells(),
                false => features.values.append(&mut means.into_cells()),
            }
        }
        Ok(features)
    }
}
