use crate::Misuse;
use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::ReadOptions;
use std::path::{Path, PathBuf};

/// Classify rows; with labels, also give the error rate
#[derive(clap::Args)]
pub struct Args {
    /// A model from `finetune --labels`, or one with a label unit
    model: PathBuf,
    #[arg(required = true)]
    data: Vec<String>,
    /// The true classes: a file, a table's column, `folder` for each file's folder, or `label` for svmlight's own
    #[arg(long, value_name = "L")]
    labels: Option<String>,
    /// Where to write each row's class (.csv, .tsv, .xlsx or .parquet; .npy too if the classes are numbers)
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["labels", "probabilities"])]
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
        anyhow::ensure!(
            !model.classes().is_empty(),
            "this model knows no labels; teach it some with `finetune --labels`"
        );
        self.reading.labels = self.labels;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let prediction = model.predict(&data, &context.terminal)?;
        let mut outcome = Outcome::of(&prediction);
        if let Some(output) = &self.output {
            prediction.write(output)?;
            outcome = outcome.with_output(output);
        }
        self.probabilities.iter().try_for_each(|output| prediction.write_probabilities(output))?;
        self.output
            .iter()
            .chain(&self.probabilities)
            .for_each(|file| outcome.text += &format!("\nWrote {}", file.display()));
        Ok(outcome)
    }
}
