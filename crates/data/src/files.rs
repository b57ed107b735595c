//! Opening files, through the compression that their names ask for.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use harmonium_core::memory::shortage;

use crate::error::{Outcome, Problem, refuse};
use crate::{Error, ReadOptions};

pub(crate) use crate::replace::{parent, replace};

const COMPRESSIONS: [&str; 3] = ["gz", "zst", "xz"];
/// The limit for files that are held whole: text, workbooks and pictures.
const MOST_BYTES: u64 = 2 << 30;

pub(crate) fn last_extension(path: &Path) -> String {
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

/// The decompressed bytes of a file that [`crate::write_atomically`] wrote.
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
