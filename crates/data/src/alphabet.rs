//! The letters of an alignment.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MOST_LETTERS: usize = 64;
const NAMED: [(&str, Alphabet); 3] = [("protein", Alphabet::Protein), ("dna", Alphabet::Dna), ("rna", Alphabet::Rna)];

/// The letters of an alignment. It is parsed from a name, or from the letters themselves, as in `"-ACGU01".parse()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Alphabet {
    /// The gap and 20 amino acids
    Protein,
    /// The gap and ACGT
    Dna,
    /// The gap and ACGU
    Rna,
    /// Any other letters
    #[doc(hidden)]
    Other(Letters),
}

/// Distinct ASCII characters in upper case, followed by zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Letters([u8; MOST_LETTERS]);

impl Alphabet {
    /// The letter of each colour.
    pub(crate) fn letters(&self) -> &[u8] {
        match self {
            Alphabet::Protein => b"-ACDEFGHIKLMNPQRSTVWY",
            Alphabet::Dna => b"-ACGT",
            Alphabet::Rna => b"-ACGU",
            Alphabet::Other(Letters(all)) => &all[..all.partition_point(|&letter| letter > 0)],
        }
    }

    /// The colour of a letter of either case. In DNA and RNA, T and U are the same base.
    #[doc(hidden)]
    pub fn colour(self, letter: u8) -> Option<u16> {
        let letter = match (self, letter.to_ascii_uppercase()) {
            (Alphabet::Dna, b'U') => b'T',
            (Alphabet::Rna, b'T') => b'U',
            (_, letter) => letter,
        };
        self.letters().iter().position(|&known| known == letter).map(|colour| colour as u16)
    }

    pub(crate) fn has_bases(self) -> bool {
        matches!(self, Alphabet::Dna | Alphabet::Rna)
    }

    /// How an unknown residue is written.
    pub(crate) fn unknown(self) -> &'static str {
        match self {
            Alphabet::Protein => "X",
            Alphabet::Dna | Alphabet::Rna => "N",
            Alphabet::Other(_) => "?",
        }
    }
}

impl FromStr for Alphabet {
    type Err = String;

    fn from_str(text: &str) -> Result<Alphabet, String> {
        let letters = text.trim().to_ascii_uppercase().into_bytes();
        let is_meant =
            |(name, own): &&(&str, Alphabet)| text.trim().eq_ignore_ascii_case(name) || own.letters() == letters;
        if let Some(&(_, named)) = NAMED.iter().find(is_meant) {
            return Ok(named);
        }
        let is_fit = |(at, letter): (usize, &u8)| {
            letter.is_ascii_graphic() && !b">#;?,".contains(letter) && !letters[..at].contains(letter)
        };
        if !(2..=MOST_LETTERS).contains(&letters.len()) || !letters.iter().enumerate().all(is_fit) {
            return Err(format!(
                "an alphabet is protein, dna, rna, or from 2 to {MOST_LETTERS} different ASCII characters such as -ACGU01, \
                 with none of >#;?,"
            ));
        }
        Ok(Alphabet::Other(Letters(std::array::from_fn(|at| letters.get(at).copied().unwrap_or(0)))))
    }
}

impl fmt::Display for Alphabet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = NAMED.iter().find(|pair| pair.1 == *self).map(|pair| pair.0);
        f.write_str(name.unwrap_or(&String::from_utf8_lossy(self.letters())))
    }
}

impl TryFrom<String> for Alphabet {
    type Error = String;

    fn try_from(text: String) -> Result<Alphabet, String> {
        text.parse()
    }
}

impl From<Alphabet> for String {
    fn from(alphabet: Alphabet) -> String {
        alphabet.to_string()
    }
}
