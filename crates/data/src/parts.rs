//! The training, validation and test rows of a split, as files in one folder.

use std::path::{Path, PathBuf};

use crate::overwrite::check_outside;
use crate::write::{VOCABULARY, vocabulary_of};
use crate::{Bundle, Dataset, Error, files, text, write_atomically};

const NAMES: [&str; 3] = ["train", "valid", "test"];

/// What a split has done in its folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parts {
    /// For each part that has rows: `train`, `valid` or `test`, its number of rows, and its file or folder.
    pub written: Vec<(&'static str, usize, PathBuf)>,
    /// The list of words that svmlight parts go with.
    pub vocabulary: Option<PathBuf>,
    /// The parts of an earlier split that were removed because this one lacks them.
    pub removed: Vec<PathBuf>,
}

/// Replaces the parts of an earlier split in `folder`, all or none. No other file is touched, nor any of `inputs`.
pub fn write_parts(parts: [&Dataset; 3], folder: &Path, inputs: &[&Path]) -> Result<Parts, Error> {
    check_outside(folder, inputs)?;
    let bundle = Bundle::new(folder, "split")?;
    let extension = parts[0].extension();
    let files = NAMES.map(|name| Path::new(name).with_extension(extension).display().to_string());
    let mut written = Vec::new();
    for (index, part) in parts.into_iter().enumerate().filter(|(_, part)| !part.rows.is_empty()) {
        let all = Vec::from_iter(0..part.rows.len());
        written.push((NAMES[index], all.len(), bundle.write(&files[index], |path| part.write_subset(path, &all))?));
    }
    let words = vocabulary_of(parts[0]);
    let vocabulary = folder.join(VOCABULARY);
    if let Some(text) = words.as_ref().filter(|text| !(bundle.has_foreign(VOCABULARY) && lists(&vocabulary, text))) {
        bundle.write(VOCABULARY, |path| write_atomically(path, |out| out.write_all(text.as_bytes())))?;
    }
    Ok(Parts { written, vocabulary: words.map(|_| vocabulary), removed: bundle.finish(&files, inputs)? })
}

/// Whether a file has these words, each at the start of its line.
fn lists(path: &Path, words: &str) -> bool {
    let text = text::read(path, &Default::default(), &mut Vec::new()).unwrap_or_default();
    files::lines(&text).filter_map(|(_, line)| line.trim().split('\t').next()).eq(words.lines())
}
