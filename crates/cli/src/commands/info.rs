use crate::context::{Context, Outcome};
use harmonium::{Family, Model, ReadOptions};
use std::io::Read;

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
        // A model may have any name. Its file starts with a small 64-bit length and a JSON header.
        let (mut start, file) = ([0; 9], &self.files[0]);
        std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).ok();
        if start.ends_with(b"\0\0\0\0{") || file.contains(".safetensors") {
            return Ok(Outcome::of(&Model::load(file)?.info()));
        }
        self.reading.model = self.model;
        Ok(Outcome::of(&context.read(None, &self.files, &self.reading)?.summary()))
    }
}
