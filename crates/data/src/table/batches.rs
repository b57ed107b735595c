//! The rows of a table that is being written, a batch at a time.

use std::fs::File;
use std::io::{self, BufReader, Seek};

use super::Record;

/// The rows in a batch, and so in a row group of Parquet.
const BATCH: usize = 1 << 16;

/// Rows that can be read more than once, since the columns' types must be chosen before any row is written.
pub(crate) enum Batches {
    InMemory(Vec<Record>),
    /// A file with each batch as JSON.
    Spooled(File),
}

impl Batches {
    pub fn for_each(&mut self, mut take: impl FnMut(&[Record]) -> io::Result<()>) -> io::Result<()> {
        match self {
            Batches::InMemory(rows) => rows.chunks(BATCH).try_for_each(take),
            Batches::Spooled(file) => {
                file.rewind()?;
                let batches = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter::<Vec<Record>>();
                batches.into_iter().try_for_each(|batch| take(&batch?))
            }
        }
    }
}
