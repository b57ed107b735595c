//! Training, at once or in chunks.

use crate::classes::{Data, Model, Stream};
use crate::job::Job;
use crate::options::{placed, seeded};
use harmonium::{FinetuneOptions, TrainOptions, Training, bindings};
use pyo3::prelude::*;
use std::path::PathBuf;

enum Options {
    Training(Box<TrainOptions>),
    Finetuning(FinetuneOptions),
}

/// A run that has been set up.
#[pyclass(frozen, module = "harmonium._native")]
pub struct Run {
    data: Py<Data>,
    options: Options,
    /// The model to start from, to fine-tune, or to have as the first layer.
    start: Option<Py<Model>>,
    above: bool,
    classes: Option<Vec<String>>,
}

impl Run {
    fn training(&self) -> Training<'_> {
        let data = &self.data.get().0;
        let start = self.start.as_ref().map(|model| &model.get().0);
        let training = match (&self.options, start) {
            (Options::Training(options), None) => Training::new(data, options),
            (Options::Training(options), Some(start)) if self.above => Training::new(data, options).first_layer(start),
            (Options::Training(options), Some(start)) => Training::new(data, options).init(start),
            (Options::Finetuning(options), _) => {
                Training::finetune(start.expect("it was set up with one"), data, options)
            }
        };
        self.classes.iter().fold(training, |training, classes| bindings::with_classes(training, classes))
    }
}

#[pymethods]
impl Run {
    #[staticmethod]
    fn train(job: &Job, data: Py<Data>, flags: Vec<String>, start: Option<Py<Model>>, above: bool) -> PyResult<Run> {
        let options = Options::Training(Box::new(placed!(TrainOptions, &flags, job)));
        Ok(Run { data, options, start, above, classes: None })
    }

    #[staticmethod]
    fn finetune(
        job: &Job,
        data: Py<Data>,
        flags: Vec<String>,
        model: Py<Model>,
        classes: Option<Vec<String>>,
    ) -> PyResult<Run> {
        let options = Options::Finetuning(seeded!(FinetuneOptions, &flags, job));
        Ok(Run { data, options, start: Some(model), above: false, classes })
    }

    /// With a path, the run keeps a checkpoint and goes on from it.
    fn whole(&self, py: Python, job: &Job, valid: Option<&Data>, path: Option<PathBuf>) -> PyResult<Model> {
        let training = valid.into_iter().fold(self.training(), |training, valid| training.valid(&valid.0));
        let training = path.iter().fold(training, |training, path| training.save_to(path).resume());
        job.run(py, |observer| training.run(observer)).map(Model)
    }

    fn stream(&self, py: Python, job: &Job) -> PyResult<Stream> {
        job.run(py, |observer| bindings::Stream::new(self.training(), observer)).map(Stream)
    }
}

#[pymethods]
impl Stream {
    fn feed(&mut self, py: Python, job: &Job, chunk: &Data) -> PyResult<()> {
        job.run(py, |observer| self.0.feed(&chunk.0, observer))
    }

    fn model(&self) -> PyResult<Model> {
        Ok(Model(self.0.model().map_err(crate::job::raised)?))
    }
}
