//! One output from many parts of large data. Each part is added to a nameless file beside it, until the last.

use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use super::{Layout, tensor_records, write_tensor};
use crate::Dataset;
use crate::dataset::Spool;
use crate::error::{Outcome, refuse};
use crate::formats::{Format, npy};
use crate::replace::replace;
use crate::table::{Batches, Record, Table};
use crate::tensor::{Element, Tensor};

pub(crate) const NOT_IN_PIECES: &str = "data that is read a window at a time is written once over, as .npy or as a table; for anything else pass --window 0";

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
    /// Like [`super::write_cells`], with a line for each of this dataset's rows. The parts of large data are joined.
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
            return whole.map_or(Ok(()), |mut spool| replace(path, |out| io::copy(&mut spool.file, out).map(drop)));
        }
        // A column's type depends on all its cells, so the rows are spooled as text until the last part.
        let batch: Vec<Record> = lines.collect();
        let whole = piece.add(path, |spool| spool.file.write_all(&serde_json::to_vec(&batch)?))?;
        let width = batch.first().map_or(0, Record::len);
        whole.map_or(Ok(()), |spool| layout.write_typed(path, width, &mut Batches::Spooled(spool.file)))
    }

    /// Like [`write_tensor`], with a row for each of this dataset's rows. The parts of large data are joined.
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
        whole.map_or(Ok(()), |spool| replace(path, |out| join_arrays(out, spool, &tensor.shape[1..])))
    }
}
