use crate::Misuse;
use crate::context::{Context, Outcome};
use crate::inputs::Inputs;
use anyhow::Context as _;
use harmonium::ReadOptions;
use serde_json::json;
use std::path::{Path, PathBuf};

/// Write training, validation and test files; related rows stay together
#[derive(clap::Args)]
pub struct Args {
    data: String,
    /// The folder to write them in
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
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        if let Inputs::Named(_) = Inputs::of(std::slice::from_ref(&self.data))? {
            return Err(Misuse(
                "split one input alone, without its name; a table of tags or captions then serves every part".into(),
            )
            .into());
        }
        let sets = context.read(None, std::slice::from_ref(&self.data), &self.reading)?.split(
            self.valid,
            self.test,
            context.seed,
        )?;
        std::fs::create_dir_all(&self.output).with_context(|| format!("cannot create {}", self.output.display()))?;
        let named = ["train", "valid", "test"].into_iter().zip(&sets).filter(|(_, set)| set.rows() > 0);
        let files: Vec<_> =
            named.map(|(name, set)| (name, set, self.output.join(name).with_extension(set.extension()))).collect();
        for (.., path) in files.iter().filter(|(_, set, _)| !set.extension().is_empty()) {
            context.claim(path, [self.data.as_ref()])?;
        }
        let (mut lines, mut json) = (Vec::new(), json!({}));
        for (name, set, path) in files {
            set.write(&path)?;
            let outcome = Outcome::wrote(set.rows(), "rows", &path);
            lines.push(outcome.text);
            json[name] = outcome.json;
        }
        if let Some(words) = sets[0].numbered_words() {
            lines.push(keep_words(words, &self.output.join("vocab.txt"))?);
        }
        Ok(Outcome { text: lines.join("\n"), json, finished: true })
    }
}

/// Puts the words where readers look for them, unless a list is there, and says which it did.
fn keep_words(words: &[String], path: &Path) -> Result<String, harmonium::Error> {
    if path.exists() {
        return Ok(format!("Left {} as it was; the parts take their words from it", path.display()));
    }
    harmonium_data::write_atomically(path, |out| words.iter().try_for_each(|word| writeln!(out, "{word}")))?;
    Ok(format!("Wrote {} words to {}", words.len(), path.display()))
}
