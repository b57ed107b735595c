//! A folder whose files are the rows.

use std::fs;
use std::path::{Path, PathBuf};

use super::Format;
use crate::error::{Outcome, Problem};
use crate::files;

/// Deeper folders are not searched.
const DEPTH: usize = 16;

#[derive(Debug)]
pub(crate) struct Folder {
    pub root: PathBuf,
    /// The paths of the files relative to the root, in order of name.
    pub files: Vec<PathBuf>,
    /// Whether the user named the file, and not its folder.
    pub is_one_file: bool,
}

impl Folder {
    /// Lists the files at any depth, apart from hidden ones.
    pub fn list(root: &Path) -> Outcome<Folder> {
        let mut files = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let here = root.join(&folder);
            let above = fs::canonicalize(&here)?;
            for entry in fs::read_dir(&here)? {
                let name = entry?.file_name();
                let path = here.join(&name);
                let relative = folder.join(&name);
                if name.to_string_lossy().starts_with('.') || name == "__MACOSX" {
                    continue;
                }
                if path.is_file() {
                    files.push(relative);
                } else if path.is_dir()
                    && relative.iter().count() < DEPTH
                    && !above.starts_with(fs::canonicalize(&path)?)
                {
                    pending.push(relative);
                }
            }
        }
        files.sort_by_cached_key(|file| natural_order(&file.to_string_lossy()));
        Ok(Folder { root: root.to_owned(), files, is_one_file: false })
    }

    /// A file by itself.
    pub fn of_one(path: &Path) -> Folder {
        let root = path.parent().unwrap_or(Path::new("")).to_owned();
        Folder { root, files: path.file_name().map(PathBuf::from).into_iter().collect(), is_one_file: true }
    }

    pub fn name(&self, file: usize) -> String {
        self.files[file].to_string_lossy().into_owned()
    }

    /// Calls `read` on a file, and names the file if that fails.
    pub fn read<T>(&self, file: usize, read: impl FnOnce(&Path) -> Outcome<T>) -> Outcome<T> {
        let named = |problem: Problem| if self.is_one_file { problem } else { problem.within(self.name(file)) };
        read(&self.root.join(&self.files[file])).map_err(named)
    }
}

pub(crate) fn is_picture(file: &Path) -> bool {
    Format::of(file).is_some_and(Format::holds_picture)
}

pub(crate) fn is_recording(file: &Path) -> bool {
    Format::of(file) == Some(Format::Wav)
}

/// Whether a file's name is that of a text. Collections of messages often have numbers for names, and no extension.
pub(crate) fn is_text(file: &Path) -> bool {
    let extension = files::extension(file);
    Format::named(&extension) == Some(Format::Text)
        || ["eml", "rst"].contains(&extension.as_str())
        || extension.bytes().all(|byte| byte.is_ascii_digit())
}

/// A key that puts `2.png` before `10.png`.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())).collect()
}
