//! One part of large data, and the outputs that the parts before it have begun.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::error::{Outcome, refuse};
use crate::replace;
use crate::tensor::Element;

/// A nameless file that collects what the parts write to one path.
#[derive(Debug)]
pub(crate) struct Spool {
    pub file: File,
    pub rows: usize,
    /// For an array, the element type and the size in bytes of each part.
    pub parts: Vec<(Element, usize)>,
}

/// The range of rows that a dataset holds, out of all the rows of large data.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub rows: Range<usize>,
    pub total: usize,
    pub spools: Arc<Mutex<HashMap<PathBuf, Spool>>>,
}

impl Piece {
    /// Has `write` add this part to the spool for `path`. After the last part, returns the spool, rewound to its start.
    pub fn add(&self, path: &Path, write: impl FnOnce(&mut Spool) -> io::Result<()>) -> Outcome<Option<Spool>> {
        let mut spools = self.spools.lock().expect("no holder panics");
        let mut spool = match spools.remove(path) {
            Some(spool) => spool,
            None => Spool { file: tempfile::tempfile_in(replace::parent(path)?)?, rows: 0, parts: Vec::new() },
        };
        if spool.rows != self.rows.start {
            refuse!("every part of the data must be written there once, and in order");
        }
        write(&mut spool)?;
        spool.rows = self.rows.end;
        if spool.rows < self.total {
            spools.insert(path.to_owned(), spool);
            return Ok(None);
        }
        spool.file.rewind()?;
        Ok(Some(spool))
    }
}
