use crate::context::{Context, Outcome, check_output};
use harmonium::{InferOptions, ReadOptions};
use std::path::{Path, PathBuf};

/// Fill the gaps in data; observed cells never change
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Rows with empty cells or NaNs, or a list of ratings
    data: String,
    /// Where to write the filled data
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Also fill the cells that are not zero in this file, which has the data's shape or is one row for all
    #[arg(long, value_name = "FILE")]
    mask: Option<String>,
    /// Write here each number's standard deviation, and the chance that each other guess is wrong
    #[arg(long, value_name = "FILE")]
    uncertainty: Option<PathBuf>,
    /// Write this many random completions of the data in place of the best guesses
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    draws: Option<u16>,
    #[command(flatten)]
    options: InferOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        let inputs = [&self.model, Path::new(&self.data)].into_iter().chain(self.mask.iter().map(Path::new));
        check_output(&self.output, inputs.clone())?;
        if let Some(uncertainty) = &self.uncertainty {
            check_output(uncertainty, inputs.chain([self.output.as_path()]))?;
        }
        let model = context.load(&self.model)?;
        model.check_output(&self.output)?;
        let mut data = context.read(Some(&model), &self.data, &self.reading)?;
        self.mask.iter().try_for_each(|mask| data.mask(mask))?;
        let completion = model.complete(&data, self.draws.unwrap_or(0).into(), &self.options, &context.terminal)?;
        completion.write(&self.output)?;
        self.uncertainty.iter().try_for_each(|path| completion.write_uncertainty(path))?;

        let filled = data.summary().missing;
        let mut outcome = Outcome::wrote(data.rows(), &format!("rows, with {filled} cells filled,"), &self.output);
        outcome.json["filled"] = filled.into();
        Ok(outcome)
    }
}
