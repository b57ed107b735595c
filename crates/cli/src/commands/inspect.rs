use crate::context::{Context, Outcome};
use harmonium::{InspectOptions, Inspection, ReadOptions};
use std::path::{Path, PathBuf};

/// Show a model's topics, filters, strongest columns, weight logos, contacts or mutation scores
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Write a table (.csv, .tsv), a page (.html), logos or a map (.svg), or filters (.png)
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sequences over which to average an RBM's contacts [default: samples]
    #[arg(long, value_name = "DATA")]
    data: Option<String>,
    /// Score the variants in this file: one a line, or a table's column
    #[arg(long = "variants", value_name = "FILE")]
    variants_file: Option<String>,
    #[command(flatten)]
    options: InspectOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        if let Some(output) = &self.output {
            let InspectOptions { wild_type, structure, numbering, .. } = &self.options;
            let others = [&self.data, &self.variants_file, wild_type, structure, numbering].into_iter().flatten();
            context.claim(output, others.map(Path::new).chain([self.model.as_path()]))?;
            Inspection::check_output(output)?;
        }
        let model = context.load(&self.model)?;
        if let Some(name) = &self.variants_file {
            self.options.read_variants(name, &self.reading, &context.terminal)?;
        }
        let data = self.data.map(|name| context.read(Some(&model), &[name], &self.reading)).transpose()?;
        let inspection = model.inspect(data.as_ref(), &self.options, &context.terminal)?;
        let outcome = Outcome::of(&inspection);
        let Some(output) = &self.output else { return Ok(outcome) };
        inspection.write(output)?;
        let text = format!("{}{}\nWrote {}", inspection.explanation, inspection.summary(), output.display());
        Ok(Outcome { text, ..outcome }.with_output(output))
    }
}
