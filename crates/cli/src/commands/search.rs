use crate::context::{Context, Outcome, check_output};
use harmonium::{InferOptions, ReadOptions, Search};
use std::path::PathBuf;

/// Find the rows or documents whose features are most like each query's
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The rows to search among
    #[arg(long, value_name = "DATA")]
    collection: String,
    /// The rows to find matches for
    #[arg(long, value_name = "DATA")]
    query: String,
    /// Where both have their classes, to measure the precision: a table's column, or `folder`
    #[arg(long, value_name = "L")]
    labels: Option<String>,
    /// Matches for each query
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// Write the matches here (.csv or .tsv), in place of printing them
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: InferOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        if let Some(output) = &self.output {
            check_output(output, [self.model.as_path(), self.collection.as_ref(), self.query.as_ref()])?;
            Search::check_output(output)?;
        }
        let model = context.load(&self.model)?;
        self.reading.labels = self.labels;
        let read = |name: &str| context.read(Some(&model), name, &self.reading);
        let (collection, queries) = (read(&self.collection)?, read(&self.query)?);
        let search = model.search(&collection, &queries, self.top as usize, &self.options, &context.terminal)?;
        let mut outcome = match &self.output {
            Some(output) => {
                search.write(output)?;
                let mut outcome = Outcome::wrote(search.queries.len() * search.top, "matches", output);
                outcome.json["top"] = search.top.into();
                outcome
            }
            None => Outcome::of(&search),
        };
        if let Some(precision) = search.precision {
            outcome.text += &format!("\nprecision at {}: {precision:.4}", search.top);
            outcome.json["precision"] = precision.into();
        }
        Ok(outcome)
    }
}
