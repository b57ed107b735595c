use crate::context::{Context, Outcome, check_output};
use crate::inputs::paths;
use harmonium::{EvaluateOptions, Family, Method, ReadOptions};
use std::path::PathBuf;

/// State the log-likelihood of data, exactly or from both sides; for an autoencoder, its squared error
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Rows that the model was not trained on
    #[arg(required = true)]
    data: Vec<String>,
    /// Write each row's score here; the lowest are the unusual rows
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        if let Some(output) = &self.output {
            check_output(output, paths(&self.data).chain([self.model.as_path()]))?;
            harmonium_data::check_per_row_output(output).map_err(harmonium::Error::from)?;
        }
        let model = context.load(&self.model)?;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        if model.info().model == Family::Autoencoder && self.options.methods.is_empty() {
            let result = model.reconstruction_error(&data, &context.terminal)?;
            self.output.iter().try_for_each(|output| data.write_per_row(output, &["squared_error".into()], &result.scores))?;
            return Ok(Outcome::of(&result));
        }
        let result = model.evaluate(&data, &self.options, &context.terminal)?;
        if let Some(output) = &self.output {
            let name = if result.best().0 == Method::Pseudo { "log_pseudo_likelihood" } else { "log_likelihood" };
            data.write_per_row(output, &[name.into()], &result.scores)?;
        }
        Ok(Outcome::of(&result))
    }
}
