use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{ReadOptions, SampleOptions};
use std::path::{Path, PathBuf};

/// Draw new rows, each from a chain of its own
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// How many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    count: usize,
    /// Where to write them; the extension picks the format (.npy, .csv, .png, .fasta, .txt, ...)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Start the chains at these rows, which the samples will then resemble
    #[arg(long, value_name = "DATA", num_args = 1..)]
    from: Vec<String>,
    /// Of several inputs, write only this one
    #[arg(long, value_name = "NAME")]
    input: Option<String>,
    /// Hold a cell or residue in every sample, such as colour=red or 23=G, keep it within 'colour=red|blue' or 'age>40', or hold a label unit with label=NAME; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE")]
    fix: Vec<String>,
    #[command(flatten)]
    options: SampleOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        (self.options.seed, self.options.device, self.options.cluster) =
            (context.seed, context.device.clone(), context.cluster.clone());
        let output = context.own(&self.output);
        let inputs =
            || paths(&self.from).chain(self.options.wild_type.iter().map(Path::new)).chain([self.model.as_path()]);
        output.iter().try_for_each(|output| context.claim(output, inputs()))?;
        let model = context.load(&self.model)?;
        output.iter().try_for_each(|output| model.check_output(output, self.input.as_deref()))?;
        let from = context.read_any(&model, &self.from, &self.reading)?;
        let samples = model.sample(self.count, from.as_ref(), &self.fix, &self.options, &context.terminal)?;
        let samples = self.input.iter().try_fold(samples, |all, name| all.input(name))?;
        output.iter().try_for_each(|output| samples.write(output))?;
        let mut outcome = Outcome::wrote(self.count, "samples", &self.output);
        if let Some(mixing) = samples.mixing() {
            outcome.text = format!("{mixing}\n{}", outcome.text);
            outcome.json["mixing"] = serde_json::json!(mixing);
        }
        Ok(outcome)
    }
}
