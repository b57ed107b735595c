use crate::context::{Context, Outcome};
use harmonium::{Model, ReadOptions};
use std::io::Read;

/// Show what a model holds, or how data would be read
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "MODEL|DATA")]
    file: String,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        // A model may have any name. Its file starts with a small 64-bit length and a JSON header.
        let mut start = [0; 9];
        std::fs::File::open(&self.file).and_then(|mut file| file.read_exact(&mut start)).ok();
        if start.ends_with(b"\0\0\0\0{") || self.file.contains(".safetensors") {
            return Ok(Outcome::of(&Model::load(&self.file)?.info()));
        }
        Ok(Outcome::of(&context.read(None, &self.file, &self.reading)?.summary()))
    }
}
