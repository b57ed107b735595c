use crate::context::{Context, Outcome};
use harmonium::{HiddenUnits, ImportOptions, Model, ReadOptions};
use std::path::{Path, PathBuf};

/// Make a model of another program's plain weights
#[derive(clap::Args)]
pub struct Args {
    /// A .safetensors or .npz file with weights (visible × hidden), visible_bias and hidden_bias, or plmc's .params, adabmDCA's .dat or dimod's .coo
    #[arg(id = "file", value_name = "WEIGHTS")]
    weights: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The training data, for the columns' names and the base rates that annealing starts from
    #[arg(long)]
    data: Option<String>,
    /// The hidden units' type, where the arrays cannot show it
    #[arg(long, ignore_case = true)]
    hidden_units: Option<HiddenUnits>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        context.claim(&self.output, self.data.iter().map(Path::new).chain([self.weights.as_path()]))?;
        harmonium_data::check_model_output(&self.output)?;
        let mut options = ImportOptions::default();
        options.data = self.data;
        options.hidden_units = self.hidden_units;
        options.reading = context.reading(&self.reading);
        let model = Model::import(&self.weights, &options, &context.terminal)?;
        model.save(&self.output)?;
        let mut outcome = Outcome::of(&model.info()).with_output(&self.output);
        outcome.text += &format!("\nWrote {}", self.output.display());
        Ok(outcome)
    }
}
