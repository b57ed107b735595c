use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{Data, Purpose, ReadOptions};
use serde_json::json;
use std::path::PathBuf;

/// Write training, validation and test files; related rows, and copies of a row, stay together
#[derive(clap::Args)]
pub struct Args {
    /// A file or folder; for several inputs, NAME=DATA each
    #[arg(required = true)]
    data: Vec<String>,
    /// The folder to write them in, where they replace only the parts of an earlier split
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The share of rows for validation
    #[arg(long, value_name = "SHARE", default_value_t = 0.1)]
    valid: f64,
    /// The share of rows for testing
    #[arg(long, value_name = "SHARE", default_value_t = 0.1)]
    test: f64,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.reading.purpose = Purpose::Split;
        let sets = context.read(None, &self.data, &self.reading)?.split(self.valid, self.test, context.seed)?;
        let parts = Data::write_parts(&sets, &self.output, &Vec::from_iter(paths(&self.data)))?;
        let mut lines = Vec::new();
        let mut json = json!({});
        for (name, rows, path) in &parts.written {
            let outcome = Outcome::wrote(*rows, "rows", path);
            lines.push(outcome.text);
            json[name] = outcome.json;
        }
        lines.extend(parts.vocabulary.iter().map(|path| format!("Their words are in {}", path.display())));
        lines.extend(parts.removed.iter().map(|path| format!("Removed {}, of an earlier split", path.display())));
        Ok(Outcome { text: lines.join("\n"), json, finished: true })
    }
}
