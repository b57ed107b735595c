use crate::context::{Context, Outcome};
use crate::run::Run;
use harmonium::{ReadOptions, TrainOptions, Training};
use std::path::PathBuf;

/// Train a model; the defaults suit most data
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: Run,
    /// Start from this model, and take its architecture
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    #[command(flatten)]
    options: TrainOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        self.options.check().map_err(harmonium::Error::from)?;
        self.run.check_output(self.init.as_deref(), &self.reading)?;
        let init = self.init.as_ref().map(|path| context.load(path)).transpose()?;
        let (data, valid) = self.run.read(context, init.as_ref(), &self.reading)?;
        let training = init.iter().fold(Training::new(&data, &self.options), Training::init);
        self.run.finish(context, training, valid.as_ref())
    }
}
