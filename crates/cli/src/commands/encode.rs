use crate::context::{Context, Outcome, check_output};
use crate::inputs::paths;
use harmonium::{InferOptions, ReadOptions};
use std::path::PathBuf;

/// Write each row's features: the means of the hidden units
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The rows; gaps are averaged over
    #[arg(required = true)]
    data: Vec<String>,
    /// Where to write rows × hidden units (.npy, .npz, .csv or .tsv)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The hidden layer, counted from 1 [default: the top one]
    #[arg(long, value_name = "N")]
    layer: Option<usize>,
    #[command(flatten)]
    options: InferOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        check_output(&self.output, paths(&self.data).chain([self.model.as_path()]))?;
        harmonium_data::check_per_row_output(&self.output).map_err(harmonium::Error::from)?;
        let model = context.load(&self.model)?;
        let data = context.read(Some(&model), &self.data, &self.reading)?;
        let features = model.encode(&data, self.layer, &self.options, &context.terminal)?;
        let names: Vec<String> = (0..features.columns).map(|unit| format!("hidden_{unit}")).collect();
        data.write_per_row(&self.output, &names, &features.values.into_iter().map(f64::from).collect::<Vec<_>>())?;
        let mut outcome = Outcome::wrote(data.rows(), &format!("rows of {} features", names.len()), &self.output);
        outcome.json["columns"] = names.len().into();
        Ok(outcome)
    }
}
