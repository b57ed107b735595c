use crate::context::{Context, Outcome};
use anyhow::Result;
use harmonium::{EvaluateOptions, ReadOptions};
use std::path::Path;

/// Rank models on the same data: which is better, by how much, and how surely
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "MODEL", num_args = 2.., required = true)]
    models: Vec<String>,
    /// Rows that no model was trained on; for several inputs, give NAME=DATA with a --data each
    #[arg(long, required = true)]
    data: Vec<String>,
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> Result<Outcome> {
        self.options.seed = context.seed;
        let open = |name: &String| {
            let model = context.load(Path::new(name))?;
            Ok((context.read(Some(&model), &self.data, &self.reading)?, model))
        };
        let opened = self.models.iter().map(open).collect::<Result<Vec<_>>>()?;
        let entries: Vec<_> =
            self.models.iter().zip(&opened).map(|(name, (data, model))| (name.as_str(), model, data)).collect();
        Ok(Outcome::of(&harmonium::compare(&entries, &self.options, &context.terminal)?))
    }
}
