//! The readers and writers, on files that each test makes for itself.

mod alignments;
mod arrays;
mod codes;
mod columns;
mod completion;
mod damage;
mod documents;
mod files;
mod fixtures;
#[cfg(feature = "clap")]
mod flags;
mod inputs;
mod layout;
mod media;
mod missing;
mod parquet_files;
mod pictures;
mod ratings;
mod real_data;
mod samples;
mod schema;
mod sparse;
mod stored;
mod subsets;
mod support;
mod typed_tables;
