//! A file's bytes as text.

use std::collections::BTreeSet;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use rayon::prelude::*;

use crate::error::{Outcome, Problem};
use crate::{ReadOptions, files};

/// The number of non-ASCII words from which the encoding is guessed.
const SAMPLE: usize = 20_000;
/// A Western domain makes the detector choose Windows-1252 unless the text speaks clearly against it.
const DOMAIN: &[u8] = b"fr";

fn detected(bytes: &[u8]) -> &'static Encoding {
    // A table repeats a few words many times, so each is counted once. No encoding has these separators inside a
    // character.
    let words = bytes.split(|&byte| byte < b'0' || byte == b';').filter(|word| !word.is_ascii());
    let sample = Vec::from_iter(BTreeSet::from_iter(words.take(SAMPLE))).join(&b' ');
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, true);
    detector.guess(Some(DOMAIN), Utf8Detection::Allow)
}

fn fault(text: &str, character: char, what: &str) -> Problem {
    let line = 1 + text[..text.find(character).unwrap_or(0)].matches('\n').count();
    Problem(format!("line {line} {what}; save it as UTF-8, or name its encoding with --encoding"))
}

/// The text of some bytes, with a note if their encoding was a guess.
fn decode(bytes: &[u8], options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<String> {
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    let encoding = marked.or(options.text_encoding()).unwrap_or_else(|| detected(bytes));
    let (text, is_malformed) = encoding.decode_with_bom_removal(bytes);
    files::check_size(text.len() as u64)?;
    if is_malformed {
        return Err(fault(&text, char::REPLACEMENT_CHARACTER, &format!("is not {} text", encoding.name())));
    }
    if options.encoding.is_none() && marked.is_none() && encoding != UTF_8 {
        notes.push(format!("The text is taken to be {}; --encoding changes that.", encoding.name()));
    }
    Ok(text.into_owned())
}

/// Whether a byte occurs in a text, which may be a whole file: all threads search it.
pub(crate) fn holds_byte(text: &str, byte: u8) -> bool {
    text.as_bytes().par_chunks(1 << 20).any(|piece| memchr::memchr(byte, piece).is_some())
}

/// The text of a file, in the encoding that its byte-order mark, the user or its content gives.
pub(crate) fn read(path: &Path, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<String> {
    let mut text = match String::from_utf8(files::read_bytes(path)?) {
        // Most files are valid UTF-8 as they are, and need no copy.
        Ok(text) if options.encoding.is_none() && !text.starts_with('\u{feff}') => text,
        Ok(text) => decode(text.as_bytes(), options, notes)?,
        Err(other) => decode(other.as_bytes(), options, notes)?,
    };
    if holds_byte(&text, 0) {
        // MMseqs2 and HH-suite end each alignment with a NUL byte after its last line.
        text = text.replace("\n\0", "\n");
        if text.contains('\0') {
            return Err(fault(&text, '\0', "holds a NUL byte, as binary files and UTF-16 do"));
        }
    }
    Ok(text)
}
