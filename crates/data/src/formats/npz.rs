//! NumPy's `.npz`: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::npy;
use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::tensor::Tensor;
use crate::words::listed;

pub(crate) struct Archive(ZipArchive<BufReader<File>>);

fn damaged(cause: zip::result::ZipError) -> Problem {
    Problem::damaged("a NumPy archive", cause)
}

impl Archive {
    pub fn open(path: &Path) -> Outcome<Archive> {
        ZipArchive::new(BufReader::new(files::open_seekable(path)?)).map(Archive).map_err(damaged)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.file_names().flatten().filter_map(|name| name.strip_suffix(".npy").map(str::to_owned)).collect()
    }

    fn entry(&mut self, name: &str) -> Outcome<impl Read> {
        let names = self.names();
        if !names.iter().any(|known| known == name) {
            refuse!("it has no array named `{name}`; its arrays are {}", listed(&names));
        }
        self.0.by_name(&format!("{name}.npy")).map_err(damaged)
    }

    pub fn tensor(&mut self, name: &str) -> Outcome<Tensor> {
        npy::read(self.entry(name)?).map_err(|problem| problem.within(format!("array `{name}`")))
    }

    pub fn shape(&mut self, name: &str) -> Outcome<Vec<usize>> {
        Ok(npy::header(self.entry(name)?)?.shape().iter().map(|&side| side as usize).collect())
    }

    /// Whether an array holds plain numbers, and has the given number of rows.
    pub fn holds_rows(&mut self, name: &str, rows: usize) -> bool {
        let header = self.entry(name).and_then(npy::header);
        header.is_ok_and(|header| header.shape().first() == Some(&(rows as u64)) && npy::cell_type(&header).is_ok())
    }

    /// Reads an array that holds one short ASCII string.
    pub fn word(&mut self, name: &str) -> Outcome<String> {
        let mut entry = self.entry(name)?;
        let mut bytes = Vec::new();
        npy::header(&mut entry)?;
        entry.take(64).read_to_end(&mut bytes)?;
        Ok(bytes.into_iter().filter(u8::is_ascii_graphic).map(char::from).collect())
    }

    /// The array meant when none is named: the only one, or the only one with rows and columns.
    pub fn obvious_name(&mut self, notes: &mut Vec<String>) -> Outcome<String> {
        let names = self.names();
        let wide: Vec<_> = names.iter().filter(|name| self.shape(name).is_ok_and(|shape| shape.len() > 1)).collect();
        match (&names[..], &wide[..]) {
            ([], _) => refuse!("it holds no arrays; save it with numpy.savez"),
            ([only], _) => Ok(only.clone()),
            (_, [only]) => {
                notes.push(format!("Read the array `{only}`, the only one with rows and columns."));
                Ok(only.to_string())
            }
            ([first, ..], _) => {
                refuse!("it holds the arrays {}; pick one by adding its name, as in FILE.npz:{first}", listed(&names))
            }
        }
    }
}

pub(crate) fn write<'a>(
    out: &mut dyn Write,
    tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
) -> io::Result<()> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, tensor) in tensors {
        let options = SimpleFileOptions::default().large_file(tensor.bytes.len() >= 1 << 31);
        archive.start_file(format!("{name}.npy"), options)?;
        npy::write(&mut archive, tensor)?;
    }
    out.write_all(archive.finish()?.get_ref())
}
