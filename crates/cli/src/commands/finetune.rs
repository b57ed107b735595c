use crate::context::{Context, Outcome};
use crate::run::Run;
use harmonium::{FinetuneOptions, Observer, ReadOptions, Training};
use std::path::PathBuf;

/// Make a classifier of a model or, without labels, an autoencoder
#[derive(clap::Args)]
pub struct Args {
    /// An RBM or a deep model
    model: PathBuf,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    options: FinetuneOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        self.options.check().map_err(harmonium::Error::from)?;
        self.run.check_output([Some(&self.model), None], &self.reading)?;
        let mut model = context.load(&self.model)?;
        if let Some(labels) = &self.run.labels
            && let Some(smaller) = model.without_label_column(labels)?
        {
            context
                .terminal
                .note(&format!("The model was trained on the column {labels} too. The new one leaves it out."));
            model = smaller;
        }
        let (data, valid) = self.run.read(context, Some(&model), &self.reading)?;
        self.run.finish(context, Training::finetune(&model, &data, &self.options), valid.as_ref())
    }
}
