use crate::Misuse;
use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::Model;
use harmonium::ReadOptions;
use std::path::{Path, PathBuf};

/// Predict a column from the others, or classify rows; where the truth is given, also state the error
#[derive(clap::Args)]
pub struct Args {
    /// A model of a table, one from `finetune --labels`, or one with a label unit
    model: PathBuf,
    #[arg(required = true)]
    data: Vec<String>,
    /// The column to predict from the others, with no fine-tuning
    #[arg(long, value_name = "COLUMN", conflicts_with = "labels")]
    target: Option<String>,
    /// For a target of numbers, quantiles to write beside the mean, such as 0.05,0.95
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "target")]
    quantiles: Vec<f64>,
    /// The true classes: a file, a table's column, `folder` for each file's folder, or `label` for svmlight's own
    #[arg(long, value_name = "L")]
    labels: Option<String>,
    /// Where to write each row's class or value (.csv, .tsv, .xlsx or .parquet; .npy too if the classes are numbers)
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["labels", "probabilities", "target"])]
    output: Option<PathBuf>,
    /// Where to write rows × classes
    #[arg(long, value_name = "FILE")]
    probabilities: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        for output in self.output.iter().chain(&self.probabilities) {
            context.claim(
                output,
                self.labels.iter().map(Path::new).chain(paths(&self.data)).chain([self.model.as_path()]),
            )?;
            harmonium_data::check_per_row_output(output).map_err(harmonium::Error::from)?;
        }
        if self.output.is_some() && self.output == self.probabilities {
            return Err(Misuse("-o and --probabilities name the same file".into()).into());
        }
        let model = context.load(&self.model)?;
        let mut outcome = match self.target.take() {
            Some(target) => self.predict_target(context, &model, &target),
            None => self.classify(context, &model),
        }?;
        if let Some(output) = &self.output {
            outcome = outcome.with_output(output);
        }
        self.output
            .iter()
            .chain(&self.probabilities)
            .for_each(|file| outcome.text += &format!("\nWrote {}", file.display()));
        Ok(outcome)
    }

    fn classify(&mut self, context: &Context, model: &Model) -> anyhow::Result<Outcome> {
        anyhow::ensure!(
            !model.classes().is_empty(),
            "this model knows no labels; name a column with --target, or teach it some with `finetune --labels`"
        );
        self.reading.labels = self.labels.take();
        let data = context.read(Some(model), &self.data, &self.reading)?;
        let prediction = model.predict(&data, &context.terminal)?;
        self.output.iter().try_for_each(|output| prediction.write(output))?;
        self.probabilities.iter().try_for_each(|output| prediction.write_probabilities(output))?;
        Ok(Outcome::of(&prediction))
    }

    fn predict_target(&mut self, context: &Context, model: &Model, target: &str) -> anyhow::Result<Outcome> {
        if !model.has_categories(target)? && self.probabilities.is_some() {
            return Err(
                Misuse(format!("`{target}` holds numbers, which have no --probabilities; use --quantiles")).into()
            );
        }
        self.reading.purpose = harmonium::Purpose::Complete;
        let data = context.read(Some(model), &self.data, &self.reading)?;
        let mut options = harmonium::InferOptions::default();
        options.seed = context.seed;
        let prediction = model.predict_target(&data, target, &self.quantiles, &options, &context.terminal)?;
        self.output.iter().try_for_each(|output| prediction.answers.write(output))?;
        self.probabilities.iter().zip(&prediction.probabilities).try_for_each(|(output, own)| own.write(output))?;
        Ok(Outcome::of(&prediction))
    }
}
