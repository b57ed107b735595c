//! One output from many parts of large data. Each part is added to a nameless file beside it, until the last.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{Batches, Layout, tensor_records, write_tensor};
use crate::error::{Outcome, refuse};
use crate::formats::{Format, npy};
use crate::table::{Record, Table};
use crate::tensor::{Element, Tensor};
use crate::{Dataset, files};

pub(crate) const NOT_IN_PIECES: &str = "data that is read a window at a time is written once over, as .npy or as a table; for anything else pass --window 0";

#[derive(Debug)]
pub(crate) struct Spool {
    file: File,
    rows: usize,
    /// Of an array, each part's type and bytes.
    parts: Vec<(Element, usize)>,
}

/// Which of all the rows a dataset has.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub rows: Range<usize>,
    pub total: usize,
    pub spools: Arc<Mutex<HashMap<PathBuf, Spool>>>,
}

impl Piece {
    /// Returns the spool, from its start, once it has every row.
    fn add(&self, path: &Path, write: impl FnOnce(&mut Spool) -> io::Result<()>) -> Outcome<Option<Spool>> {
        let mut spools = self.spools.lock().expect("no holder panics");
        let mut spool = match spools.remove(path) {
            Some(spool) => spool,
            None => Spool { file: tempfile::tempfile_in(files::parent(path)?)?, rows: 0, parts: Vec::new() },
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

/// Writes the parts in a type that holds them all.
fn join_arrays(out: &mut dyn Write, Spool { mut file, rows, parts }: Spool, row: &[usize]) -> io::Result<()> {
    let all = |allowed: &dyn Fn(Element) -> bool| parts.iter().all(|part| allowed(part.0));
    let element = match () {
        _ if all(&|element| element == parts[0].0) => parts[0].0,
        _ if all(&|element| element == Element::F32 || element.size() <= 2) => Element::F32,
        _ => Element::F64,
    };
    npy::write_header(out, &[&[rows], row].concat(), element)?;
    for &(own, size) in &parts {
        let mut part = Tensor { shape: vec![size / own.size()], element: own, bytes: vec![0; size] };
        file.read_exact(&mut part.bytes)?;
        out.write_all(
            &if own == element { part } else { Tensor::new(part.shape.clone(), element, part.values()) }.bytes,
        )?;
    }
    Ok(())
}

impl Dataset {
    /// [`write_cells`], for a line of each row.
    pub(super) fn write_row_cells(
        &self,
        path: &Path,
        like: Option<&Table>,
        header: Option<&[String]>,
        lines: impl IntoIterator<Item = impl Into<Record>>,
    ) -> Outcome<()> {
        let layout = Layout { header, like };
        let lines = lines.into_iter().map(Into::into);
        let Some(piece) = &self.piece else { return layout.write(path, lines) };
        if let Some(separator) = layout.separator(path) {
            let layout = Layout { header: header.filter(|_| piece.rows.start == 0), like };
            let whole =
                piece.add(path, |spool| layout.write_delimited(&mut BufWriter::new(&spool.file), separator, lines))?;
            return whole
                .map_or(Ok(()), |mut spool| files::replace(path, |out| io::copy(&mut spool.file, out).map(drop)));
        }
        // A column's type depends on all its cells, so the rows wait as they are.
        let batch: Vec<Record> = lines.collect();
        let whole = piece.add(path, |spool| spool.file.write_all(&serde_json::to_vec(&batch)?))?;
        let width = batch.first().map_or(0, Record::len);
        whole.map_or(Ok(()), |spool| layout.write_typed(path, width, &mut Batches::Spooled(spool.file)))
    }

    /// [`write_tensor`], for a row of each row.
    pub(super) fn write_array(&self, path: &Path, tensor: &Tensor, header: Option<&[String]>) -> Outcome<()> {
        let Some(piece) = &self.piece else { return write_tensor(path, tensor, header) };
        if Format::of(path).is_some_and(Format::holds_table) {
            return self.write_row_cells(path, None, header, tensor_records(tensor));
        } else if Format::of(path) != Some(Format::Npy) {
            refuse!("{NOT_IN_PIECES}");
        }
        let whole = piece.add(path, |spool| {
            spool.parts.push((tensor.element, tensor.bytes.len()));
            spool.file.write_all(&tensor.bytes)
        })?;
        whole.map_or(Ok(()), |spool| files::replace(path, |out| join_arrays(out, spool, &tensor.shape[1..])))
    }
}
