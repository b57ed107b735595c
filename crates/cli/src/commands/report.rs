use crate::context::{Context, Outcome, check_output};
use harmonium::{EvaluateOptions, ReadOptions, Report};
use std::path::{Path, PathBuf};

/// Write one HTML page: the likelihood, what the model has learned, and samples beside the data
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Rows that the model was not trained on
    data: String,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    /// The rows' classes, for a classifier's errors or the colours of a map: a file, a table's column, `folder` or `label`
    #[arg(long, value_name = "L")]
    labels: Option<String>,
    /// The training rows, to test whether samples copy them
    #[arg(long, value_name = "DATA")]
    train: Option<String>,
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        check_output(&self.output, self.train.iter().chain(&self.labels).chain([&self.data]).map(Path::new).chain([self.model.as_path()]))?;
        Report::check_output(&self.output)?;
        let model = context.load(&self.model)?;
        let training = self.train.map(|name| context.read(Some(&model), &name, &self.reading)).transpose()?;
        self.reading.labels = self.labels;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let mut report = model.report(&data, training.as_ref(), &self.options, &context.terminal)?;
        // The page may be passed on, so it names no folders.
        let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
        report.caption = format!("The model {} on the data {}.", name(&self.model), name(self.data.as_ref()));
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
    outcome.text += &format!("\n\n{}\nWrote {}", report.diagnostics, output.display());
    outcome.json["diagnostics"] = serde_json::json!(report.diagnostics);
    Ok(outcome)
}
