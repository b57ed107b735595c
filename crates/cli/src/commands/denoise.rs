use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{InferOptions, Purpose, ReadOptions};
use std::path::{Path, PathBuf};

/// Guess what rows were before noise was added
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The noisy rows; for several inputs, NAME=DATA each
    #[arg(required = true)]
    data: Vec<String>,
    /// Where to write the clean rows; for a folder of pictures, a name with no extension gives another folder
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The chance that a discrete cell was changed; for numbers, the noise as a share of the column's spread, or for
    /// grey levels of white [default: 0.1, or estimated for grey levels]
    #[arg(long, value_name = "SHARE")]
    noise: Option<f64>,
    /// Of several inputs, the one to write [default: all, side by side]
    #[arg(long, value_name = "NAME")]
    input: Option<String>,
    #[command(flatten)]
    options: InferOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        let model = context.load(&self.model)?;
        if self.output.extension().is_some() || !paths(&self.data).any(Path::is_dir) {
            context.claim(&self.output, paths(&self.data).chain([self.model.as_path()]))?;
            model.check_output(&self.output, self.input.as_deref())?;
        }
        self.reading.purpose = Purpose::Denoise;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let clean = model.denoise(&data, self.noise, &self.options, &context.terminal)?;
        self.input.iter().try_fold(clean, |all, name| all.input(name))?.write(&self.output)?;
        Ok(Outcome::wrote(data.rows(), "rows", &self.output))
    }
}
