//! The report: what each part of the page shows. `harmonium_report` draws it.

mod activity;
mod checks;
mod classes;
mod codes;
mod columns;
mod denoising;
mod depth;
mod documents;
mod features;
mod fills;
mod inputs;
mod likelihood;
mod pairs;
mod rows;
mod samples;
mod sequences;

use crate::outputs::extension_among;
use crate::{
    Data, Diagnostics, EvaluateOptions, Evaluation, Family, InferOptions, Inspection, Kind, Mixing, Model, Observer,
    Progress, Result, Samples,
};
use harmonium_core::rows::Rows;
use harmonium_core::{Isa, Key, Run};
use harmonium_data::{Schema, write_atomically};
use harmonium_report::{Block, Page, Section};
use std::path::Path;
use std::sync::Mutex;

/// One self-contained HTML page about a model and some data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The heading of the page.
    pub title: String,
    /// The line under the heading.
    pub caption: String,
    /// The likelihood that the page states. An autoencoder has none, nor a belief net on a covariance model.
    pub evaluation: Option<Evaluation>,
    /// How the model's samples compare with the data.
    pub diagnostics: Diagnostics,
    sections: Vec<Section>,
}

impl Report {
    /// The page. It has no script, and asks nothing of the network.
    pub fn html(&self) -> String {
        Page { title: &self.title, caption: &self.caption, sections: &self.sections }.html()
    }

    /// Puts an inspection in the place of the page's own of that view, such as contacts that were checked against a structure.
    pub fn show(&mut self, inspection: &Inspection) {
        let section = inspection.section();
        match self.sections.iter_mut().find(|own| own.title == section.title) {
            Some(own) => *own = section,
            None => self.sections.push(section),
        }
    }

    /// Puts another page's parts after these. Each page's headings begin with its title.
    #[doc(hidden)]
    pub fn followed_by(mut self, mut other: Report) -> Report {
        for Report { title, sections, .. } in [&mut self, &mut other] {
            sections
                .iter_mut()
                .for_each(|section| section.title = format!("{title}: {}", section.title.to_lowercase()));
        }
        self.sections.append(&mut other.sections);
        self
    }

    /// Ends the page with a part that is only text.
    #[doc(hidden)]
    pub fn conclude(&mut self, title: &str, text: &str) {
        self.sections.push(Section::new(title, text, Vec::new()));
    }

    /// Checks, before long work, that the name is that of a page.
    #[doc(hidden)]
    pub fn check_output(path: impl AsRef<Path>) -> Result<()> {
        extension_among(path.as_ref(), &["html", "htm"]).map(drop)
    }

    /// Writes the page.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(write_atomically(path.as_ref(), |out| out.write_all(self.html().as_bytes()))?)
    }
}

/// How much a page shows.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    WithoutRows,
    Highlights,
}

/// Passes everything on, and keeps the notes for the page.
struct Listener<'a>(&'a dyn Observer, Mutex<Vec<String>>);

impl Observer for Listener<'_> {
    fn progress(&self, progress: Progress) {
        self.0.progress(progress);
    }

    fn note(&self, note: &str) {
        self.1.lock().expect("no holder panics").push(note.into());
        self.0.note(note);
    }

    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

/// What the parts of a report are made from. Each part is a method.
struct Study<'a> {
    model: &'a Model,
    schema: &'a Schema,
    family: Family,
    data: &'a Data,
    training: Option<&'a Data>,
    rows: &'a Rows,
    names: Vec<String>,
    /// False if no row, sample or name of a row may be on the page.
    shows_rows: bool,
    /// The numbers of the rows, shuffled. Examples are taken from the front.
    shuffled: Vec<usize>,
    options: &'a EvaluateOptions,
    evaluation: Option<&'a Evaluation>,
    /// The model's samples. An autoencoder has none.
    samples: Rows,
    /// The sweeps of each sample's chain, and how well the chains mixed if they were tempered.
    sweeps: usize,
    mixing: Option<Mixing>,
    key: Key,
    isa: Isa,
    observer: &'a dyn Observer,
}

impl Study<'_> {
    /// At most `count` random rows of the data.
    fn examples(&self, count: usize) -> &[usize] {
        &self.shuffled[..count.min(self.shuffled.len())]
    }

    fn run(&self) -> Run<'_> {
        Run { isa: self.isa, observer: self.observer }
    }

    fn inferring(&self) -> InferOptions {
        let mut options = InferOptions::default();
        options.sweeps = Some(100);
        options.chains = Some(4);
        options.seed = self.options.seed;
        options
    }

    /// The whole page, with the notes of the evaluation and the warnings of the sampler.
    fn sections(&self, notes: Vec<String>, diagnostics: &Diagnostics, warnings: Vec<String>) -> Result<Vec<Section>> {
        let first = [self.classes()?, self.likelihood(notes), self.convergence()?, self.learning_curves()];
        let mut sections = Vec::from_iter(first.into_iter().chain(self.parts()?).flatten());
        sections.extend(self.depth()?);
        sections.extend(self.activity()?);
        sections.extend(self.worst_pairs(diagnostics));
        sections.extend(checks::section(diagnostics, warnings, self.shows_rows));
        sections.push(self.settings());
        Ok(sections)
    }

    fn highlights(&self, notes: Vec<String>) -> Result<Vec<Section>> {
        let samples = Some(self.samples_beside_data(false)?);
        let sections = match self.schema.picture_shape() {
            Some(_) => [samples, self.completed_pictures()?, self.likelihood(notes), self.convergence()?],
            None => [self.filled_cells()?, samples, self.distributions(), self.unusual_rows()?],
        };
        Ok(sections.into_iter().flatten().collect())
    }

    /// The parts that suit the kind of data, after those on the likelihood.
    fn parts(&self) -> Result<Vec<Option<Section>>> {
        let weights = |most: usize, top: usize| Some(self.model.inspect_weights(most, top, self.isa).section());
        if !self.shows_rows {
            return self.parts_without_rows();
        } else if self.schema.kind() == Kind::Several {
            return self.of_several_inputs();
        } else if self.model.fitted.covariance().is_ok() {
            let filters = self.model.weights_on(None, (96, 6), self.isa)?;
            let samples = self.samples_beside_data(true)?;
            return Ok(vec![Some(filters.section()), Some(samples), self.unusual_rows()?]);
        } else if self.family == Family::Autoencoder {
            let shown = if self.schema.picture_shape().is_some() { 96 } else { 24 };
            return Ok(vec![Some(self.reconstructions()?), self.map()?, self.retrieval()?, weights(shown, 10)]);
        }
        let samples = Some(self.samples_beside_data(true)?);
        let path = self.annealing_path();
        let features = self.row_as_features()?;
        Ok(match self.schema.kind() {
            _ if self.schema.picture_shape().is_some() => {
                let fills = self.completed_pictures()?;
                vec![weights(96, 6), features, samples, path, fills, self.denoised_pictures()?, self.unusual_rows()?]
            }
            Kind::Documents => vec![weights(50, 12), features, samples, path, self.retrieval()?],
            Kind::Sequences => {
                let (contacts, scan) = if self.is_flat() { (self.contacts()?, self.scan()?) } else { (None, None) };
                let statistics = self.sequence_statistics();
                let fills = self.completed_sequences()?;
                vec![statistics, weights(8, 6), contacts, scan, features, samples, path, fills, self.unusual_rows()?]
            }
            Kind::Ratings => {
                let fills = self.filled_cells()?;
                let best = self.recommendations()?;
                vec![fills, best, self.distributions(), weights(12, 6), features, samples, path]
            }
            _ => {
                let columns = self.distributions();
                let fills = self.filled_cells()?;
                vec![columns, self.unusual_rows()?, fills, weights(12, 6), features, samples, path]
            }
        })
    }

    /// The parts that show only weights and averages. A mutation scan is not among them, as its wild type is a row.
    fn parts_without_rows(&self) -> Result<Vec<Option<Section>>> {
        let pictures = self.schema.picture_shape().is_some();
        let most = match self.schema.kind() {
            _ if pictures => 96,
            Kind::Documents => 50,
            _ => 12,
        };
        let weights = Some(self.model.weights_on(None, (most, 10), self.isa)?.section());
        Ok(match self.schema.kind() {
            _ if self.family == Family::Autoencoder => vec![Some(self.reconstructions()?), weights],
            Kind::Sequences => {
                let contacts = if self.is_flat() { self.contacts()? } else { None };
                vec![self.sequence_statistics(), weights, contacts]
            }
            Kind::Several | Kind::Documents => vec![weights],
            _ if pictures => vec![weights],
            _ => vec![self.distributions(), weights],
        })
    }

    /// Whether the model has at most one hidden layer.
    fn is_flat(&self) -> bool {
        self.model.fitted.shallow().is_some()
    }

    fn settings(&self) -> Section {
        let mut blocks = vec![Block::Listing(self.model.info().to_string())];
        // The reader's notes quote cells and the names of rows.
        blocks.extend(self.shows_rows.then(|| Block::Notes(self.data.notes().to_vec())));
        let guide = format!("How the model was made and the data read; this page used seed {}.", self.options.seed);
        Section::new("Settings", guide, blocks)
    }
}

impl Model {
    /// Scores the data as [`Model::evaluate`] does, and shows what the model has learned in ways that suit the data.
    ///
    /// The data should be rows that the model was not trained on. With the `training` rows as well, the
    /// page tests whether the samples copy them. The options' seed serves the whole page.
    pub fn report(
        &self,
        data: &Data,
        training: Option<&Data>,
        options: &EvaluateOptions,
        observer: &dyn Observer,
    ) -> Result<Report> {
        self.report_showing(Extent::Whole, data, training, options, observer)
    }

    /// The same page with no row of the data, and no sample, which could be a copy of one.
    pub fn report_without_rows(
        &self,
        data: &Data,
        training: Option<&Data>,
        options: &EvaluateOptions,
        observer: &dyn Observer,
    ) -> Result<Report> {
        self.report_showing(Extent::WithoutRows, data, training, options, observer)
    }

    /// The few parts of the page that the demo shows.
    #[doc(hidden)]
    pub fn highlights(&self, data: &Data, options: &EvaluateOptions, observer: &dyn Observer) -> Result<Report> {
        self.report_showing(Extent::Highlights, data, None, options, observer)
    }

    fn report_showing(
        &self,
        extent: Extent,
        data: &Data,
        training: Option<&Data>,
        options: &EvaluateOptions,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let shows_rows = extent != Extent::WithoutRows;
        let rows = self.rows_of(data)?;
        let trained = training.map(|data| self.rows_of(data)).transpose()?;
        let listener = Listener(observer, Mutex::default());
        let family = self.fitted.family();

        let evaluation = self.fitted.has_likelihood().then(|| self.evaluate(data, options, &listener)).transpose()?;
        let mut notes = listener.1.into_inner().expect("no holder panics");
        if !self.is_finished() {
            notes.push("The model's training was stopped before its end.".into());
        }

        let wanted = match self.schema.kind() {
            kind if kind == Kind::Documents || self.schema.picture_shape().is_some() => {
                (data.rows() / 2).clamp(samples::PICTURES, crate::diagnostics::MOST)
            }
            // More samples than a few times the data's rows would not sharpen a comparison with the data.
            Kind::Sequences => (5 * data.rows()).clamp(200, 5000),
            _ => (5 * data.rows()).clamp(200, 2000),
        };
        let listener = Listener(observer, Mutex::default());
        let sampled = family != Family::Autoencoder && self.schema.kind() != Kind::Several;
        let drawn = sampled.then(|| self.quick_samples(wanted, options.seed, &listener)).transpose()?;
        let diagnose =
            |(samples, _): &(Samples, usize)| self.diagnose([&samples.rows, rows], trained, options.seed, observer);
        let diagnostics =
            drawn.as_ref().filter(|_| extent != Extent::Highlights).map(diagnose).transpose()?.unwrap_or_default();
        let (samples, mixing, sweeps) =
            drawn.map_or((rows.select(&[]), None, 0), |(drawn, sweeps)| (drawn.rows, drawn.mixing, sweeps));
        let warnings = listener.1.into_inner().expect("no holder panics");
        let key = Key::new(options.seed).named("report");
        let study = Study {
            model: self,
            schema: &self.schema,
            family,
            data,
            training,
            rows,
            shows_rows,
            names: data.0.impersonal_row_names(),
            shuffled: key.permutation(data.rows()),
            options,
            evaluation: evaluation.as_ref(),
            samples,
            sweeps,
            mixing,
            key,
            isa: harmonium_core::base::isa()?,
            observer,
        };
        let sections = match extent {
            Extent::Highlights => study.highlights(notes)?,
            _ => study.sections(notes, &diagnostics, warnings)?,
        };

        let sizes = self.fitted.hidden_sizes();
        let shape = sizes.iter().fold(self.schema.columns().to_string(), |shape, size| format!("{shape} × {size}"));
        let title = match family {
            Family::Independent => "Independent model".into(),
            Family::Visible => "Fully visible Boltzmann machine".into(),
            Family::Mixture => format!("Mixture of {} components", sizes[0]),
            Family::Gated => format!("Gated RBM, with {} hidden units", sizes[0]),
            Family::Caption => "Caption model".into(),
            Family::Covariance => format!("Covariance RBM, {shape}"),
            Family::Dbn if self.fitted.has_first_layer() => format!("Deep belief network on a covariance RBM, {shape}"),
            Family::Dbm if self.fitted.parameters().upward().is_forked() => {
                format!("Multimodal deep Boltzmann machine, {shape}")
            }
            Family::Dbm => format!("Deep Boltzmann machine, {shape}"),
            Family::Dbn => format!("Deep belief network, {shape}"),
            Family::Autoencoder => format!("Autoencoder, {shape}"),
            Family::Helmholtz => format!("Helmholtz machine, {shape}"),
            _ => format!("Restricted Boltzmann machine, {shape}"),
        };
        Ok(Report { title, caption: String::new(), evaluation, diagnostics, sections })
    }
}
