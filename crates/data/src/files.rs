//! Opening files, and replacing them atomically, through the compression that their names ask for.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use harmonium_core::Key;
use harmonium_core::memory::shortage;
use tempfile::NamedTempFile;

use crate::error::{Outcome, Problem, refuse};
use crate::{Error, ReadOptions};

const COMPRESSIONS: [&str; 3] = ["gz", "zst", "xz"];
/// The limit for files that are held whole: text, workbooks and pictures.
const MOST_BYTES: u64 = 2 << 30;

fn last_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The extension in lower case, looking past that of a compression.
pub(crate) fn extension(path: &Path) -> String {
    if is_compressed(path) { last_extension(&path.with_extension("")) } else { last_extension(path) }
}

pub(crate) fn is_compressed(path: &Path) -> bool {
    COMPRESSIONS.contains(&last_extension(path).as_str())
}

/// The decompressed bytes of a file.
pub(crate) fn open(path: &Path) -> Outcome<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    if file.fill_buf()?.is_empty() {
        return Ok(Box::new(io::empty()));
    }
    Ok(match last_extension(path).as_str() {
        "gz" => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        "zst" => Box::new(zstd::Decoder::with_buffer(file)?),
        "xz" => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(file)),
        _ => Box::new(file),
    })
}

/// The decompressed file, for a reader that seeks.
pub(crate) fn open_seekable(path: &Path) -> Outcome<File> {
    if !is_compressed(path) {
        return Ok(File::open(path)?);
    }
    let mut unpacked = tempfile::tempfile()?;
    unpacked.write_all(&read_bytes(path)?)?;
    Ok(unpacked)
}

/// All that `reader` makes of the file at `path`.
fn read_whole(path: &Path, reader: impl Read) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    if path.metadata()?.len() > MOST_BYTES || reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        refuse!("it holds more than the limit of {} GiB; use a part of it, or save it as .npy", MOST_BYTES >> 30);
    }
    Ok(bytes)
}

pub(crate) fn read_bytes(path: &Path) -> Outcome<Vec<u8>> {
    read_whole(path, open(path)?)
}

/// The decompressed bytes of a file of parameters, which may be as large as memory allows. Using it takes three copies.
pub(crate) fn read_parameters(path: &Path) -> Outcome<Vec<u8>> {
    let fits = |size: u64| {
        shortage(3.0 * size as f64).map_or(Ok(()), |shortage| Err(Problem(format!("its parameters {shortage}"))))
    };
    let (mut reader, mut bytes) = (open(path)?, Vec::new());
    fits(path.metadata()?.len())?;
    while reader.by_ref().take(1 << 26).read_to_end(&mut bytes)? > 0 {
        fits(bytes.len() as u64)?;
    }
    Ok(bytes)
}

/// The decompressed bytes of a file that [`write_atomically`] wrote.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    read_parameters(path).map_err(|problem| problem.reading(path.display()))
}

pub(crate) fn read_text(path: &Path, options: &ReadOptions) -> Outcome<String> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(options.text_encoding()).bom_override(true).utf8_passthru(true).strip_bom(true);
    let fault = |before: &[u8], what: &str| {
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        Problem(format!("line {line} {what}; save it as UTF-8, or name its encoding, as in --encoding windows-1252"))
    };
    let text = String::from_utf8(read_whole(path, decoder.build(open(path)?))?)
        .map_err(|cause| fault(&cause.as_bytes()[..cause.utf8_error().valid_up_to()], "is not UTF-8 text"))?;
    match text.find('\0') {
        Some(at) => Err(fault(&text.as_bytes()[..at], "holds a NUL byte, as binary files and UTF-16 do")),
        None => Ok(text),
    }
}

/// The lines that are not blank, each with its number from 1, whichever way they end.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r'))).filter(|(_, line)| !line.trim().is_empty())
}

/// The folder that holds `path`, which must exist.
pub(crate) fn parent(path: &Path) -> Outcome<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        refuse!("there is no folder {}; create it first", folder.display());
    }
    Ok(folder)
}

/// The file that `path` leads to, and how the names of its temporary files begin.
pub(crate) fn target_of(path: &Path) -> (PathBuf, String) {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let tag = Key::new(0).named(&target.file_name().unwrap_or_default().to_string_lossy()).below(usize::MAX);
    (target, format!(".harmonium-{tag:016x}-"))
}

/// A temporary file beside the file that `path` leads to, and that file's path.
fn stage(path: &Path) -> Outcome<(NamedTempFile, PathBuf)> {
    let (target, prefix) = target_of(path);
    if target.exists() && !target.is_file() || path.to_string_lossy().ends_with(std::path::is_separator) {
        refuse!("it is a folder or a device; name a file");
    }
    // A file made this way has the permissions of any new file, where the default is private.
    let create = |path: &Path| File::create_new(path);
    let file = tempfile::Builder::new().prefix(&prefix).make_in(parent(&target)?, create);
    Ok((file.map_err(|cause| Problem(cause.kind().to_string()))?, target))
}

/// Checks, before long work, that a file could be written at `path`. Nothing is left behind.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    // A full disk may still take an empty file.
    let probe = || stage(path)?.0.as_file().write_all(&[0; 4096]).map_err(|cause| Problem(cause.to_string()));
    probe().map_err(|problem| problem.writing(path))
}

/// Replaces `path` by what `write` writes, or leaves it as it was. A name ending `.gz`, `.zst` or `.xz` is compressed.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    replace(path, write).map_err(|problem| problem.writing(path))
}

pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
    fn buffered<W: Write>(sink: W, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<W> {
        let mut buffer = BufWriter::with_capacity(1 << 16, sink);
        write(&mut buffer)?;
        Ok(buffer.into_inner()?)
    }
    let (staged, target) = stage(path)?;
    let finish = || -> io::Result<()> {
        let file = staged.as_file();
        let file = match last_extension(path).as_str() {
            "gz" => buffered(flate2::write::GzEncoder::new(file, flate2::Compression::default()), write)?.finish()?,
            "zst" => buffered(zstd::Encoder::new(file, 0)?, write)?.finish()?,
            "xz" => buffered(liblzma::write::XzEncoder::new(file, 3), write)?.finish()?,
            _ => buffered(file, write)?,
        };
        file.sync_all()?;
        staged.persist(target)?;
        Ok(())
    };
    finish().map_err(|cause| Problem(cause.to_string()))
}
