use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{EvaluateOptions, InspectOptions, Model, ReadOptions, Report};
use std::path::{Path, PathBuf};

/// Write one HTML page: the likelihood, what the model has learned, and samples beside the data
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Rows that the model was not trained on
    #[arg(required = true)]
    data: Vec<String>,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    /// The rows' classes, for a classifier's errors or the colours of a map: a file, a table's column, `folder` or `label`
    #[arg(long, value_name = "L")]
    labels: Option<String>,
    /// The training rows, to test whether samples copy them, or to find the nearest captions
    #[arg(long, value_name = "DATA", num_args = 1..)]
    train: Vec<String>,
    /// Pictures to show beside the first rows, where these hold only their features
    #[arg(long, value_name = "DATA")]
    pictures: Option<String>,
    /// A PDB or mmCIF file, or a table i,j,angstrom, whose contacts the map of an alignment shows
    #[arg(long, value_name = "FILE")]
    structure: Option<String>,
    /// Show no row of the data, and no sample, which could be a copy of one
    #[arg(long, conflicts_with = "pictures")]
    no_rows: bool,
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        let others = self
            .labels
            .iter()
            .chain(&self.pictures)
            .chain(&self.structure)
            .map(Path::new)
            .chain([self.model.as_path()]);
        context.claim(&self.output, others.chain(paths(&self.data)).chain(paths(&self.train)))?;
        Report::check_output(&self.output)?;
        let model = context.load(&self.model)?;
        let training = context.read_any(&model, &self.train, &self.reading)?;
        self.reading.labels = self.labels;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let data = self.pictures.iter().try_fold(data, |data, name| data.with_pictures(name))?;
        let mut inspecting = InspectOptions::default();
        inspecting.seed = context.seed;
        inspecting.structure = self.structure;
        let inspect = || model.inspect(Some(&data), &inspecting, &context.terminal);
        let contacts = inspecting.structure.is_some().then(inspect).transpose()?;
        let make = if self.no_rows { Model::report_without_rows } else { Model::report };
        let mut report = make(&model, &data, training.as_ref(), &self.options, &context.terminal)?;
        contacts.iter().for_each(|contacts| report.show(contacts));
        // The page may be passed on, so it names no folders.
        let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
        let data = Vec::from_iter(paths(&self.data).map(name)).join(" and ");
        report.caption = format!("The model {} on the data {data}.", name(&self.model));
        report.write(&self.output)?;
        Ok(outcome(&report, &self.output))
    }
}

/// The likelihood and the diagnostics of a page that has been written.
pub fn outcome(report: &Report, output: &Path) -> Outcome {
    let Some(evaluation) = &report.evaluation else {
        let text = format!("Wrote {}", output.display());
        let json = serde_json::json!({});
        return Outcome { text, json, finished: true }.with_output(output);
    };
    let mut outcome = Outcome::of(evaluation).with_output(output);
    if report.diagnostics.rows > 0 {
        outcome.text += &format!("\n\n{}", report.diagnostics);
    }
    outcome.text += &format!("\nWrote {}", output.display());
    outcome.json["diagnostics"] = serde_json::json!(report.diagnostics);
    outcome
}
