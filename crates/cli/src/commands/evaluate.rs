use crate::Misuse;
use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{Data, EvaluateOptions, Method, ReadOptions, bindings};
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
    /// Write here how surprising each cell is given the rest of its row, and the value that was expected
    #[arg(long, value_name = "FILE")]
    explain: Option<PathBuf>,
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        (self.options.seed, self.options.device, self.options.cluster) =
            (context.seed, context.device.clone(), context.cluster.clone());
        let output = self.output.as_deref().and_then(|output| context.own(output));
        let explain = self.explain.as_deref().and_then(|output| context.own(output));
        if output.is_some() && output == explain {
            return Err(Misuse("-o and --explain name the same file".into()).into());
        }
        for output in output.into_iter().chain(explain) {
            context.claim(output, paths(&self.data).chain([self.model.as_path()]))?;
            harmonium_data::check_per_row_output(output).map_err(harmonium::Error::from)?;
        }
        let model = context.load(&self.model)?;
        self.reading.readers = bindings::scores_in_parts(&model, &self.options).into();
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let write = |part: &Data, name: &str, scores: &[f64]| {
            output.iter().try_for_each(|output| part.write_per_row(output, &[name.into()], scores))
        };
        if let Some(path) = explain {
            let mut options = harmonium::InferOptions::default();
            options.seed = context.seed;
            context.each_part(&data, |part, observer| Ok(model.explain(part, &options, observer)?.write(path)?))?;
        }
        if bindings::reconstructs(&model, &self.options) {
            anyhow::ensure!(context.device.is_cpu(), "the GPU has no kernels for an autoencoder; use --device cpu");
            let result = model.reconstruction_error(&data, &context.terminal)?;
            let mut scores = &result.scores[..];
            for part in data.parts().take_while(|_| output.is_some()) {
                let part = part?;
                write(&part, "squared_error", scores.split_off(..part.rows()).unwrap_or_default())?;
            }
            return Ok(Outcome::of(&result));
        }
        Ok(Outcome::of(&model.evaluate_parts(&data, &self.options, &context.terminal, |part, method, scores| {
            write(part, if method == Method::Pseudo { "log_pseudo_likelihood" } else { "log_likelihood" }, scores)
        })?))
    }
}
