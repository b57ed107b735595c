use crate::context::{Context, Outcome, check_output};
use harmonium::{Observer, ReadOptions, TrainOptions, Training};
use std::path::{Path, PathBuf};

/// Train a model; the defaults suit most data
#[derive(clap::Args)]
pub struct Args {
    /// A file or folder, its format told by its name; FILE.npz:NAME picks an array
    data: String,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Rows that choose the best model, and stop a run that overfits [default: a few are held out, only to watch]
    #[arg(long, value_name = "DATA")]
    valid: Option<String>,
    /// Start from this model, and take its architecture
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    /// Go on from the checkpoint of the same command, if there is one
    #[arg(long)]
    resume: bool,
    /// A TOML file whose keys are these flags; flags that are given win
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    #[command(flatten)]
    options: TrainOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        self.options.check().map_err(harmonium::Error::from)?;
        let inputs = [Some(Path::new(&self.data)), self.valid.as_ref().map(Path::new), self.init.as_deref()];
        let inputs = inputs.into_iter().chain([self.config.as_deref(), self.reading.vocabulary.as_deref()]).flatten();
        check_output(&self.output, inputs.clone())?;
        check_output(&self.output.with_added_extension("checkpoint"), inputs)?;

        let init = self.init.as_ref().map(|path| context.load(path)).transpose()?;
        let data = context.read(init.as_ref(), &self.data, &self.reading)?;
        let valid = self.valid.map(|name| data.read_like(&name, &context.reading(&self.reading))).transpose()?;
        valid.iter().flat_map(|valid| valid.notes()).for_each(|note| context.terminal.note(note));
        let mut training = Training::new(&data, &self.options).save_to(&self.output);
        training = valid.iter().fold(training, Training::valid);
        training = init.iter().fold(training, Training::init);
        let model = if self.resume { training.resume() } else { training }.run(&context.terminal)?;

        let mut outcome = Outcome::of(&model.info()).with_output(&self.output);
        outcome.finished = model.is_finished();
        if outcome.finished {
            outcome.text += &format!("\nWrote {}", self.output.display());
        }
        Ok(outcome)
    }
}
