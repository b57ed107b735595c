use crate::context::{Context, Outcome};
use serde_json::json;
use std::path::PathBuf;

/// Write a model's plain, uncentred weights for other programs
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// A .safetensors or .npz file or, of a fully visible model, .params for plmc, .dat for adabmDCA or .coo for dimod
    #[arg(short, long, value_name = "WEIGHTS")]
    output: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        context.claim(&self.output, [self.model.as_path()])?;
        context.load(&self.model)?.export(&self.output)?;
        let text = format!("Wrote {}", self.output.display());
        Ok(Outcome { text, json: json!({}), finished: true }.with_output(&self.output))
    }
}
