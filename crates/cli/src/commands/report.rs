use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{EvaluateOptions, ReadOptions, Report};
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
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        let others = self.labels.iter().chain(&self.pictures).map(Path::new).chain([self.model.as_path()]);
        context.claim(&self.output, others.chain(paths(&self.data)).chain(paths(&self.train)))?;
        Report::check_output(&self.output)?;
        let model = context.load(&self.model)?;
        let training = context.read_any(&model, &self.train, &self.reading)?;
        self.reading.labels = self.labels;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let data = self.pictures.iter().try_fold(data, |data, name| data.with_pictures(name))?;
        let mut report = model.report(&data, training.as_ref(), &self.options, &context.terminal)?;
        // The page may be passed on, so it names no folders.
        let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
        let data = Vec::from_iter(paths(&self.data).map(name)).join(" and ");
        report.caption = format!("The model {} on the data {data}.", name(&self.model));
        write(&report, &self.output)
    }
}

/// Writes the page, and gives its likelihood and diagnostics as the result.
pub fn write(report: &Report, output: &Path) -> anyhow::Result<Outcome> {
    report.write(output)?;
    let Some(evaluation) = &report.evaluation else {
        let (text, json) = (format!("Wrote {}", output.display()), serde_json::json!({}));
        return Ok(Outcome { text, json, finished: true }.with_output(output));
    };
    let mut outcome = Outcome::of(evaluation).with_output(output);
    if report.diagnostics.rows > 0 {
        outcome.text += &format!("\n\n{}", report.diagnostics);
    }
    outcome.text += &format!("\nWrote {}", output.display());
    outcome.json["diagnostics"] = serde_json::json!(report.diagnostics);
    Ok(outcome)
}
