use crate::context::{Context, Outcome};
use crate::run::Run;
use harmonium::{ReadOptions, TrainOptions, Training};
use std::path::{Path, PathBuf};

/// Train a model; the defaults suit most data
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: Run,
    /// Start from this model, and take its architecture. With --model dbm or dbn, an RBM becomes the first layer
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    /// A covariance model, to be the first layer of a belief net
    #[arg(long, value_name = "MODEL", conflicts_with = "init")]
    first_layer: Option<PathBuf>,
    #[command(flatten)]
    options: TrainOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        (self.options.seed, self.options.device, self.options.cluster) =
            (context.seed, context.device.clone(), context.cluster.clone());
        self.options.check().map_err(harmonium::Error::from)?;
        self.reading.model = self.options.model;
        let given = self.init.as_deref().or(self.first_layer.as_deref());
        let edges = self.options.edges.as_deref().map(Path::new);
        context.cluster.leads().then(|| self.run.check_output([given, edges], &self.reading)).transpose()?;
        let model = given.map(|path| context.load(path)).transpose()?;
        let covariance = model.as_ref().is_some_and(harmonium::bindings::has_first_layer);
        self.reading.readers = if self.first_layer.is_some() || covariance { 0 } else { context.cluster.size() };
        let (data, valid) = self.run.read(context, model.as_ref(), &self.reading)?;
        let with = if self.init.is_some() { Training::init } else { Training::first_layer };
        let training = model.iter().fold(Training::new(&data, &self.options), with);
        self.run.finish(context, training, valid.as_ref())
    }
}
