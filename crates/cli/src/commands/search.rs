use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{InferOptions, ReadOptions, Search};
use std::path::PathBuf;

/// Find the rows or documents whose features are most like each query's
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// The rows to search among; for several inputs, NAME=DATA for those that they have
    #[arg(long, value_name = "DATA", required = true, num_args = 1..)]
    collection: Vec<String>,
    /// The rows to find matches for
    #[arg(long, value_name = "DATA", num_args = 1.., required_unless_present = "words")]
    query: Vec<String>,
    /// Words, tags or a sentence to find matches for, in place of --query; may be repeated
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["query", "labels"])]
    words: Vec<String>,
    /// Where both have their classes, to measure the precision: a table's column, or `folder`
    #[arg(long, value_name = "L")]
    labels: Option<String>,
    /// Matches for each query
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// Write the matches here (.csv, .tsv, .xlsx or .parquet), in place of printing them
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
            context.claim(output, paths(&self.collection).chain(paths(&self.query)).chain([self.model.as_path()]))?;
            Search::check_output(output)?;
        }
        let model = context.load(&self.model)?;
        self.reading.labels = self.labels;
        let collection = context.read(Some(&model), &self.collection, &self.reading)?;
        let queries = match context.read_any(&model, &self.query, &self.reading)? {
            Some(queries) => queries,
            None => context.heard(model.read_texts(&self.words)?),
        };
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
