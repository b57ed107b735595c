use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{InferOptions, ReadOptions};
use std::path::PathBuf;

/// Guess what rows were before noise was added
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The noisy rows
    #[arg(required = true)]
    data: Vec<String>,
    /// Where to write the clean rows
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The chance that a discrete cell was changed; for numbers, the noise as a share of the column's spread
    #[arg(long, value_name = "SHARE", default_value_t = 0.1)]
    noise: f64,
    #[command(flatten)]
    options: InferOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        context.claim(&self.output, paths(&self.data).chain([self.model.as_path()]))?;
        let model = context.load(&self.model)?;
        model.check_output(&self.output, None)?;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        model.denoise(&data, self.noise, &self.options, &context.terminal)?.write(&self.output)?;
        Ok(Outcome::wrote(data.rows(), "rows", &self.output))
    }
}
