//! Internal to the Python package: data and models in memory, and training on chunks.

use crate::training::Options;
use crate::{Data, EvaluateOptions, Model, Observer, ReadOptions, Result, Samples, TrainOptions, Training};
use harmonium_core::learn::Settings;
use harmonium_core::machine::{Undirected, plain};
use harmonium_core::train;
use harmonium_data::{Dataset, Input, Schema};

pub use crate::checkpoints::{earlier_run, read_otherwise, was_trained_on};

/// One input, or several with their names.
pub enum Inputs<'a> {
    One(Input<'a>),
    Named(Vec<(&'a str, Input<'a>)>),
}

/// The model or the data whose schema says how new data is read.
#[derive(Clone, Copy)]
pub enum Like<'a> {
    Model(&'a Model),
    Data(&'a Data),
}

pub fn read(inputs: Inputs, like: Option<Like>, options: &ReadOptions) -> Result<Data> {
    let schema = like.map(|like| match like {
        Like::Model(model) => &model.schema,
        Like::Data(data) => &data.0.schema,
    });
    Ok(Data(match inputs {
        Inputs::One(input) => Dataset::take(input, schema, options),
        Inputs::Named(all) => Dataset::take_inputs(&all, schema, options),
    }?))
}

pub fn row_names(data: &Data) -> Vec<String> {
    data.0.row_names()
}

/// The number of each row in its input, or in the leading one of several.
pub fn row_numbers(data: &Data) -> Vec<usize> {
    data.0.row_numbers()
}

/// The rows themselves, to be written as samples are.
pub fn as_samples(data: &Data) -> Samples {
    Samples::new(data.0.schema.clone(), data.0.rows.clone())
}

pub fn to_bytes(model: &Model) -> Vec<u8> {
    model.archive().to_bytes()
}

pub fn from_bytes(bytes: &[u8]) -> Result<Model> {
    Ok(Model::unpack(bytes, "the pickle")?.0)
}

/// The model's plain weights or, if they would not describe all of it, the tensors of floats in its file.
pub fn parameters(model: &Model) -> plain::Arrays {
    // Plain weights hold neither a classifier nor the division of a multimodal model into its inputs.
    let is_multimodal = model.info().model != model.fitted.family();
    let plain = model.plain().ok().filter(|_| model.finetuning.is_none() && !is_multimodal);
    plain.unwrap_or_else(|| {
        let archive = model.archive();
        archive.floats().map(|(name, shape, values)| (name.into(), (shape.into(), values))).collect()
    })
}

/// For a model of coded columns, each column's trend in the bias and then in the weights of each hidden unit.
pub fn trends(model: &Model) -> Option<Vec<Vec<f64>>> {
    let coded = model.coded.as_ref()?;
    let plain = model.plain().ok()?;
    let hidden = plain.get("hidden_bias")?.1.len();
    let of_array = |name: &str, width: usize, unit: usize| {
        let arrays = Vec::from_iter(
            (0..coded.coding.layers().len()).map(|part| &plain[&format!("{}{name}", plain::prefix(part))].1),
        );
        coded.narrowed(coded.coding.trends(|[part, column], state| match coded.coding.layers()[part].0.per_column() {
            1 => f64::from(arrays[part][column * width + unit]) * state as f64,
            states => arrays[part][(column * states + state) * width + unit].into(),
        }))
    };
    Some(
        [of_array("visible_bias", 1, 0)]
            .into_iter()
            .chain((0..hidden).map(|unit| of_array("weights", hidden, unit)))
            .collect(),
    )
}

/// The column names of a model of one table with a header. Any other model has none.
pub fn header(model: &Model) -> Vec<String> {
    model.schema.table_names()
}

pub fn has_first_layer(model: &Model) -> bool {
    model.fitted.has_first_layer()
}

/// Whether an evaluation with these options gives a reconstruction error, because the model has no likelihood.
pub fn reconstructs(model: &Model, options: &EvaluateOptions) -> bool {
    model.fitted.code().is_some() && options.methods.is_empty()
}

/// Whether all rows share one Z, so that they can be scored a window at a time.
pub fn scores_in_parts(model: &Model, options: &EvaluateOptions) -> bool {
    model.fitted.scores_in_parts(options)
}

pub fn has_several_labels(model: &Model) -> bool {
    model.fitted.classifier().is_some_and(|classifier| classifier.has_several_labels())
}

/// A binary RBM from plain weights, whose annealing starts from independent units with these log odds.
pub fn binary_rbm(arrays: plain::Arrays, odds: &[f32]) -> Result<Model> {
    let mut rbm = Undirected::without_data(plain::import(arrays, None, None)?);
    let base = &mut rbm.base.machine.layers[0];
    base.bias_mut().iter_mut().zip(odds).for_each(|(bias, odds)| *bias = *odds);
    let schema = Schema::plain(base.units, base.columns);
    Ok(Model::imported(rbm, schema))
}

/// Gives a run its classes in this order, whichever of them its rows have.
pub fn with_classes<'a>(mut training: Training<'a>, classes: &'a [String]) -> Training<'a> {
    training.classes = Some(classes);
    training
}

/// A run whose rows arrive in chunks.
pub struct Stream {
    stream: harmonium_core::train::Stream,
    /// The model at the start of the run, which supplies the schema and the classes.
    start: Model,
}

impl Stream {
    /// Sets the run up on its first rows, and pretrains a deep model on them. The caller must still feed those rows.
    pub fn new(training: Training, observer: &dyn Observer) -> Result<Stream> {
        let classes = training.classes()?;
        let rows = training.data.rows();
        let earlier = training.init.and_then(|init| match training.options {
            Options::Training(_) => init.record.as_ref(),
            Options::Finetuning(_) => init.finetuning.as_ref(),
        });
        // The defaults and the batch of a model that exists must not shrink to those of one small chunk.
        let enough = training.init.map_or(rows, |_| earlier.map_or(1000, |record| record.rows.min(1000)).max(rows));
        let repeated = Data(training.data.0.select(&Vec::from_iter((0..rows).cycle().take(enough))));
        let coded = training.coding();
        let mut options = Default::default();
        let mut training = training;
        training.coded = coded.as_ref();
        training.data = &repeated;
        let decay = match training.options {
            Options::Training(given) => {
                TrainOptions::clone_from(&mut options, given);
                options.weight_decay = given.weight_decay.or(earlier.map(|record| record.last.settings.weight_decay));
                let inherited = |penalty: fn(&Settings) -> f64| {
                    earlier.map(|record| penalty(&record.last.settings)).filter(|&own| own > 0.0)
                };
                options.l1 = given.l1.or(inherited(|settings| settings.l1));
                options.decoupled_decay = given.decoupled_decay.or(inherited(|settings| settings.decoupled_decay));
                training.options = Options::Training(&options);
                options.weight_decay
            }
            Options::Finetuning(given) => given.weight_decay,
        };
        let seen = earlier.map_or(0, |record| record.rows.saturating_mul(record.last.settings.epochs));
        let stream = training.with_training_data(&classes, observer, |training_data| {
            let trainer = training.trainer(train::TrainingData { is_chunk: true, ..training_data }, observer)?;
            Ok(trainer.into_stream(decay.is_some(), seen, observer)?)
        })?;
        Ok(Stream { start: training.model(stream.model()?, stream.record(), &classes), stream })
    }

    /// The model whose schema must be used to read the chunks.
    pub fn reader(&self) -> &Model {
        &self.start
    }

    pub fn feed(&mut self, chunk: &Data, observer: &dyn Observer) -> Result<()> {
        let options = TrainOptions::default();
        let mut training = Training::new(chunk, &options).init(&self.start);
        training.coded = self.start.coded.as_ref();
        training.with_training_data(&self.start.classes, observer, |training_data| {
            Ok(self.stream.feed(training_data, observer)?)
        })
    }

    pub fn model(&self) -> Result<Model> {
        let mut model = Model { fitted: self.stream.model()?, ..self.start.clone() };
        *(if model.finetuning.is_some() { &mut model.finetuning } else { &mut model.record }) =
            Some(self.stream.record());
        Ok(model)
    }
}
