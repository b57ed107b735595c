//! An output that one process has taken for itself, so that two runs never write the same file.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Outcome, refuse};
use crate::{Error, replace};

/// An exclusive right to write a file. It lasts until it is dropped, or its process ends in any way.
#[derive(Debug)]
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    /// Claims a file. This also checks that it can be written, and removes the temporary files that a killed run left.
    pub fn new(output: &Path) -> Result<Claim, Error> {
        replace::check_writable(output)?;
        Claim::take(output).map_err(|problem| problem.writing(output))
    }

    fn take(output: &Path) -> Outcome<Claim> {
        let (target, prefix) = replace::target_of(output);
        let folder = replace::parent(&target)?;
        let path = folder.join(format!("{}.lock", prefix.trim_end_matches('-')));
        // Windows locks a file only if it is open for reading or writing, which appending is not.
        let lock = File::options().create(true).write(true).truncate(false).open(&path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                refuse!("another run is writing it; wait for that, or choose another name")
            }
            // Some network file systems have no locks. Replacing a file is atomic all the same.
            Err(TryLockError::Error(error))
                if error.kind() == ErrorKind::Unsupported || error.raw_os_error() == Some(libc::ENOLCK) => {}
            Err(TryLockError::Error(error)) => refuse!("it cannot be locked against other runs: {error}"),
            Ok(()) => {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                let stale = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
                stale.for_each(|entry| {
                    drop(fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())))
                });
            }
        }
        Ok(Claim { path, _lock: lock })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
