use crate::context::{Context, Outcome};
use harmonium::{Family, Model, ReadOptions};

/// Show what a model holds, or how data would be read
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "MODEL|DATA", required = true)]
    files: Vec<String>,
    /// The model that several inputs are to be read for, if it is gated or caption
    #[arg(long, ignore_case = true)]
    model: Option<Family>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        let file = &self.files[0];
        if harmonium_data::is_model(file.as_ref()) || file.contains(".safetensors") {
            return Ok(Outcome::of(&Model::load(file)?.info()));
        }
        self.reading.model = self.model;
        Ok(Outcome::of(&context.read(None, &self.files, &self.reading)?.summary()))
    }
}
