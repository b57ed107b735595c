//! What can be asked of a model. A result that the command prints comes back as its JSON and its text.

use crate::classes::{Data, Model};
use crate::data::Grid;
use crate::job::{Job, raised};
use crate::options::{placed, seeded};
use harmonium::{Captioning, EvaluateOptions, ImportOptions, InferOptions, InspectOptions, Observer};
use harmonium::{ReadOptions, SampleOptions, Samples, bindings};
use harmonium_core::machine::plain::Arrays;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde::Serialize;
use std::fmt::Display;
use std::path::PathBuf;

type Shown = (String, String);
type Numbers<T> = Py<PyArray1<T>>;
/// A name, a shape and the values.
type Tensor = (String, Vec<usize>, Numbers<f32>);

fn shown(result: &(impl Display + Serialize)) -> Shown {
    (serde_json::json!(result).to_string(), result.to_string())
}

fn grid_of(
    py: Python,
    job: &Job,
    output: Option<PathBuf>,
    work: impl FnOnce(&dyn Observer) -> harmonium::Result<Samples> + Send,
) -> PyResult<Grid> {
    let grid = job.run(py, |observer| {
        let samples = work(observer)?;
        output.iter().try_for_each(|path| samples.write(path))?;
        samples.grid()
    });
    Ok(Grid::new(py, grid?))
}

#[pymethods]
impl Model {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Model> {
        bindings::from_bytes(bytes).map(Model).map_err(raised)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (bindings::to_bytes(&self.0),)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Model> {
        py.detach(|| harmonium::Model::load(path)).map(Model).map_err(raised)
    }

    #[staticmethod]
    fn of_earlier_run(py: Python, path: PathBuf) -> Option<Model> {
        py.detach(|| bindings::earlier_run(&path)).map(Model)
    }

    fn read_otherwise(&self, data: &Data, flags: Vec<String>) -> PyResult<bool> {
        Ok(bindings::read_otherwise(&self.0, &data.0, &crate::options::parse(&flags)?))
    }

    fn was_trained_on(&self, data: &Data) -> bool {
        bindings::was_trained_on(&self.0, &data.0)
    }

    #[staticmethod]
    fn import_weights(
        py: Python,
        job: &Job,
        path: PathBuf,
        data: Option<String>,
        flags: Vec<String>,
        training: Vec<String>,
    ) -> PyResult<Model> {
        let mut options = ImportOptions::default();
        options.data = data;
        options.reading = seeded!(ReadOptions, &flags, job);
        options.hidden_units = seeded!(harmonium::TrainOptions, &training, job).hidden_units;
        job.run(py, |observer| harmonium::Model::import(path, &options, observer)).map(Model)
    }

    #[staticmethod]
    fn binary_rbm(arrays: Arrays, odds: Vec<f32>) -> PyResult<Model> {
        bindings::binary_rbm(arrays, &odds).map(Model).map_err(raised)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(raised)
    }

    fn export(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.export(path)).map_err(raised)
    }

    fn parameters(&self, py: Python) -> Vec<Tensor> {
        let arrays = bindings::parameters(&self.0).into_iter();
        arrays.map(|(name, (shape, values))| (name, shape, values.into_pyarray(py).unbind())).collect()
    }

    fn trends(&self) -> Option<Vec<Vec<f64>>> {
        bindings::trends(&self.0)
    }

    fn info(&self) -> Shown {
        shown(&self.0.info())
    }

    fn has_several_labels(&self) -> bool {
        bindings::has_several_labels(&self.0)
    }

    fn has_first_layer(&self) -> bool {
        bindings::has_first_layer(&self.0)
    }

    fn scores_in_parts(&self, flags: Vec<String>) -> PyResult<bool> {
        Ok(bindings::scores_in_parts(&self.0, &crate::options::parse(&flags)?))
    }

    fn header(&self) -> Vec<String> {
        bindings::header(&self.0)
    }

    fn without_column(&self, name: &str) -> PyResult<Option<Model>> {
        Ok(self.0.without_label_column(name).map_err(raised)?.map(Model))
    }

    fn words(&self, texts: Vec<String>) -> PyResult<Data> {
        self.0.read_texts(&texts).map(Data).map_err(raised)
    }

    fn evaluate(&self, py: Python, job: &Job, data: &Data, flags: Vec<String>) -> PyResult<(Shown, Numbers<f64>)> {
        let options = placed!(EvaluateOptions, &flags, job);
        let (result, scores) = job.run(py, |observer| match bindings::reconstructs(&self.0, &options) {
            true => self.0.reconstruction_error(&data.0, observer).map(|result| (shown(&result), result.scores)),
            false => self.0.evaluate(&data.0, &options, observer).map(|result| (shown(&result), result.scores)),
        })?;
        Ok((result, scores.into_pyarray(py).unbind()))
    }

    fn sample(
        &self,
        py: Python,
        job: &Job,
        wanted: (usize, Option<Py<Data>>, Vec<String>, Option<String>),
        flags: Vec<String>,
        output: Option<PathBuf>,
    ) -> PyResult<Grid> {
        let (count, from, fixed, input) = wanted;
        let options = placed!(SampleOptions, &flags, job);
        let output = output.filter(|_| job.cluster.leads());
        output.iter().try_for_each(|path| self.0.check_output(path, input.as_deref())).map_err(raised)?;
        grid_of(py, job, output, |observer| {
            let samples = self.0.sample(count, from.as_ref().map(|data| &data.get().0), &fixed, &options, observer)?;
            input.iter().try_fold(samples, |all, name| all.input(name))
        })
    }

    /// Returns the name of the completed input and a grid for each draw. A last grid has the uncertainty, if it is
    /// wanted.
    fn complete(
        &self,
        py: Python,
        job: &Job,
        data: &Data,
        wanted: (u16, Option<String>, bool),
        flags: Vec<String>,
        output: Option<PathBuf>,
    ) -> PyResult<(Option<String>, Vec<Grid>)> {
        let (draws, input, uncertainty) = wanted;
        let options = seeded!(InferOptions, &flags, job);
        let (name, grids) = job.run(py, |observer| {
            let completion = self.0.complete(&data.0, draws.into(), &options, observer)?;
            let completion = input.iter().fold(completion, |all, name| all.input(name));
            output.iter().try_for_each(|path| completion.write(path))?;
            let (name, mut grids) = completion.grids()?;
            grids.extend(uncertainty.then(|| completion.uncertainty_grid()).transpose()?);
            Ok((name, grids))
        })?;
        Ok((name, grids.into_iter().map(|grid| Grid::new(py, grid)).collect()))
    }

    fn denoise(
        &self,
        py: Python,
        job: &Job,
        data: &Data,
        wanted: (Option<f64>, Option<String>),
        flags: Vec<String>,
        output: Option<PathBuf>,
    ) -> PyResult<Grid> {
        let (noise, input) = wanted;
        let options = seeded!(InferOptions, &flags, job);
        let mut file = output.iter().filter(|path| path.extension().is_some());
        file.try_for_each(|path| self.0.check_output(path, input.as_deref())).map_err(raised)?;
        grid_of(py, job, output, |observer| {
            let clean = self.0.denoise(&data.0, noise, &options, observer)?;
            input.iter().try_fold(clean, |all, name| all.input(name))
        })
    }

    fn analogy(&self, py: Python, job: &Job, data: &Data, like: Option<&Data>) -> PyResult<Grid> {
        grid_of(py, job, None, |observer| match like {
            Some(like) => self.0.transform(&data.0, &like.0, observer),
            None => self.0.next_frames(&data.0, observer),
        })
    }

    fn caption(
        &self,
        py: Python,
        job: &Job,
        data: &Data,
        beam: usize,
        count: usize,
        known: Option<&Data>,
    ) -> PyResult<Vec<String>> {
        let how = match known {
            Some(known) => Captioning::Nearest(&known.0),
            None if count > 0 => Captioning::Drawn { count, seed: job.seed },
            None => Captioning::Best { beam },
        };
        let found = job.run(py, |observer| self.0.caption(&data.0, how, observer))?;
        Ok(found.captions.into_iter().map(|each| each.caption).collect())
    }

    fn encode(
        &self,
        py: Python,
        job: &Job,
        data: &Data,
        layer: Option<usize>,
        flags: Vec<String>,
    ) -> PyResult<Numbers<f32>> {
        let options = seeded!(InferOptions, &flags, job);
        Ok(job.run(py, |observer| self.0.encode(&data.0, layer, &options, observer))?.values.into_pyarray(py).unbind())
    }

    fn predict(&self, py: Python, job: &Job, data: &Data) -> PyResult<(Shown, Numbers<f64>)> {
        let found = job.run(py, |observer| self.0.predict(&data.0, observer))?;
        Ok((shown(&found), found.probabilities.into_pyarray(py).unbind()))
    }

    /// Returns the predictions and, for categories, the probabilities.
    fn predict_target(
        &self,
        py: Python,
        job: &Job,
        data: &Data,
        target: &str,
        quantiles: Vec<f64>,
        flags: Vec<String>,
    ) -> PyResult<(Grid, Option<Grid>)> {
        let options = seeded!(InferOptions, &flags, job);
        let found = job.run(py, |observer| self.0.predict_target(&data.0, target, &quantiles, &options, observer))?;
        Ok((Grid::new(py, found.answers.grid()), found.probabilities.map(|own| Grid::new(py, own.grid()))))
    }

    fn explain(&self, py: Python, job: &Job, data: &Data, flags: Vec<String>) -> PyResult<Grid> {
        let options = seeded!(InferOptions, &flags, job);
        Ok(Grid::new(py, job.run(py, |observer| self.0.explain(&data.0, &options, observer))?.grid()))
    }

    fn search(&self, py: Python, job: &Job, collection: &Data, queries: &Data, top: usize) -> PyResult<Shown> {
        let options = seeded!(InferOptions, &[], job);
        Ok(shown(&job.run(py, |observer| self.0.search(&collection.0, &queries.0, top, &options, observer))?))
    }

    /// Returns the inspection, and the same as an HTML page.
    fn inspect(
        &self,
        py: Python,
        job: &Job,
        data: Option<&Data>,
        variants: Option<&str>,
        flags: Vec<String>,
        output: Option<PathBuf>,
    ) -> PyResult<(Shown, String)> {
        let mut options = seeded!(InspectOptions, &flags, job);
        let found = job.run(py, |observer| {
            variants.map(|file| options.read_variants(file, &Default::default(), observer)).transpose()?;
            self.0.inspect(data.map(|data| &data.0), &options, observer)
        })?;
        output.iter().try_for_each(|path| found.write(path)).map_err(raised)?;
        Ok((shown(&found), found.html()))
    }

    fn report(
        &self,
        py: Python,
        job: &Job,
        data: (Py<Data>, Option<Py<Data>>, Option<String>),
        shows_rows: bool,
        flags: Vec<String>,
        output: Option<PathBuf>,
    ) -> PyResult<(Shown, String)> {
        let options = seeded!(EvaluateOptions, &flags, job);
        output.iter().try_for_each(harmonium::Report::check_output).map_err(raised)?;
        let training = data.1.as_ref().map(|data| &data.get().0);
        let mut inspecting = InspectOptions::default();
        inspecting.seed = job.seed;
        inspecting.structure = data.2;
        let data = &data.0.get().0;
        let make = if shows_rows { harmonium::Model::report } else { harmonium::Model::report_without_rows };
        let report = job.run(py, |observer| {
            let contacts = inspecting
                .structure
                .is_some()
                .then(|| self.0.inspect(Some(data), &inspecting, observer))
                .transpose()?;
            let mut report = make(&self.0, data, training, &options, observer)?;
            contacts.iter().for_each(|contacts| report.show(contacts));
            Ok(report)
        })?;
        output.iter().try_for_each(|path| report.write(path)).map_err(raised)?;
        let mut json = report.evaluation.as_ref().map_or(serde_json::json!({}), |found| serde_json::json!(found));
        json["diagnostics"] = serde_json::json!(report.diagnostics);
        let text = report.evaluation.iter().map(|found| format!("{found}\n\n")).collect::<String>();
        Ok(((json.to_string(), format!("{text}{}", report.diagnostics)), report.html()))
    }
}

#[pyfunction]
pub fn compare(
    py: Python,
    job: &Job,
    entries: Vec<(String, Py<Model>, Py<Data>)>,
    flags: Vec<String>,
) -> PyResult<Shown> {
    let options = seeded!(EvaluateOptions, &flags, job);
    let entries =
        Vec::from_iter(entries.iter().map(|(name, model, data)| (name.as_str(), &model.get().0, &data.get().0)));
    Ok(shown(&job.run(py, |observer| harmonium::compare(&entries, &options, observer))?))
}
