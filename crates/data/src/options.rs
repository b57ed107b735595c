//! How the user wants a file to be read.

use std::path::PathBuf;
use std::str::FromStr;

use serde::de::value::{Error as NameError, StrDeserializer};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The units that model the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VisibleUnits {
    /// 0 or 1, or the probability of 1.
    Binary,
    /// −1 or +1.
    Spin,
    /// Real numbers.
    Gaussian,
    /// Word counts.
    Counts,
    /// One of several colours in each column.
    Categorical,
}

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The letters of an alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Alphabet {
    /// The gap and 20 amino acids.
    Protein,
    /// The gap and ACGT.
    Dna,
    /// The gap and ACGU.
    Rna,
}

impl Alphabet {
    /// The letter of each colour. The gap is colour 0.
    pub(crate) fn letters(self) -> &'static [u8] {
        match self {
            Alphabet::Protein => b"-ACDEFGHIKLMNPQRSTVWY",
            Alphabet::Dna => b"-ACGT",
            Alphabet::Rna => b"-ACGU",
        }
    }

    /// The colour of a letter of either case. T and U are the same base.
    pub(crate) fn colour(self, letter: u8) -> Option<u16> {
        let letter = match (self, letter.to_ascii_uppercase()) {
            (Alphabet::Dna, b'U') => b'T',
            (Alphabet::Rna, b'T') => b'U',
            (_, letter) => letter,
        };
        self.letters().iter().position(|&known| known == letter).map(|colour| colour as u16)
    }
}

/// What `--column NAME=KIND` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnKind {
    Binary,
    Numeric,
    Categorical,
    Text,
    Ignore,
}

macro_rules! parse_by_name {
    ($($choice:ty),*) => {$(
        impl FromStr for $choice {
            type Err = NameError;

            fn from_str(name: &str) -> Result<Self, NameError> {
                Self::deserialize(StrDeserializer::new(&name.trim().to_lowercase()))
            }
        }
    )*};
}
parse_by_name!(VisibleUnits, Decimal, Alphabet, ColumnKind);

/// Options for reading. Each field is the flag of the same name; whatever is unset is inferred from the file.
///
/// Options that decide what the rows mean are stored in the schema, and have no effect on later files. Those that
/// describe one file (`format`, `encoding`, `sheet`, `separator`, `header`, `decimal`, `patches`, `seed`) apply to
/// any, as do `weights` and `group`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReadOptions {
    /// The units for every modelled column.
    pub visible_units: Option<VisibleUnits>,
    /// `NAME=binary|numeric|categorical|text|ignore`. `text` reads that column as the table's documents.
    pub column: Vec<String>,
    /// The extension to read the file by, in place of its own.
    pub format: Option<String>,
    /// The encoding of text that is neither UTF-8 nor marked, such as `windows-1252`.
    pub encoding: Option<String>,
    /// A workbook's sheet, by name or by number from 1.
    pub sheet: Option<String>,
    /// What separates a table's cells: the characters themselves, `tab` or `space`.
    pub separator: Option<String>,
    /// Whether a table has a row of column names.
    pub header: Option<bool>,
    /// A table's decimal mark.
    pub decimal: Option<Decimal>,
    /// The column of row weights, or `none` to count every row or sequence equally.
    pub weights: Option<String>,
    /// The column whose equal values mark rows that stay on one side of a split.
    pub group: Option<String>,
    /// The share of equal sites from which two sequences are relatives (0.8).
    pub identity: Option<f64>,
    /// An alignment's letters.
    pub alphabet: Option<Alphabet>,
    /// A file with one word a line, in column order.
    pub vocabulary: Option<PathBuf>,
    /// How many of the commonest words of raw text to keep (2,000).
    pub vocabulary_size: Option<usize>,
    /// Replaces each count by round(ln(1 + count)).
    pub log_counts: bool,
    /// Reads a table as a list of (user, item, rating).
    pub ratings: bool,
    /// Cuts random square patches of this side from pictures.
    pub patch: Option<usize>,
    /// How many patches to cut (50,000 for training, 5,000 from later files).
    pub patches: Option<usize>,
    /// Whether to whiten an array for Gaussian units. Patches are whitened unless this is `false`.
    pub whiten: Option<bool>,
    /// Scales and crops picture files to a square of this side.
    pub image_size: Option<usize>,
    /// Decides where patches are cut.
    pub seed: u64,
}

impl ReadOptions {
    /// Refuses values that are wrong whatever the file.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let sizes = [
            ("vocabulary-size", self.vocabulary_size),
            ("patch", self.patch),
            ("patches", self.patches),
            ("image-size", self.image_size),
        ];
        if let Some((flag, _)) = sizes.iter().find(|(_, size)| *size == Some(0)) {
            return Err(Error::Argument(format!("--{flag} must be at least 1")));
        }
        if let Some(identity) = self.identity.filter(|identity| !(*identity > 0.0 && *identity <= 1.0)) {
            return Err(Error::Argument(format!("--identity {identity} is not a share; write 80% as 0.8")));
        }
        if let Some(name) = self.encoding.as_ref().filter(|_| self.text_encoding().is_none()) {
            return Err(Error::Argument(format!("--encoding {name} is unknown; try windows-1252, gbk or shift_jis")));
        }
        if self.separator.as_deref() == Some("") {
            return Err(Error::Argument("--separator is empty; give a character, `tab` or `space`".into()));
        }
        match self.column.iter().find(|text| column_kind(text).is_none()) {
            Some(text) => Err(Error::Argument(format!(
                "--column {text}: write NAME=binary, NAME=numeric, NAME=categorical, NAME=text or NAME=ignore"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn text_encoding(&self) -> Option<&'static encoding_rs::Encoding> {
        encoding_rs::Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }

    pub(crate) fn column_kinds(&self) -> impl Iterator<Item = (&str, ColumnKind)> {
        self.column.iter().filter_map(|text| column_kind(text))
    }

    pub(crate) fn unweighted(&self) -> bool {
        self.weights.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("none"))
    }

    pub(crate) fn weight_column(&self) -> Option<&str> {
        self.weights.as_deref().filter(|_| !self.unweighted())
    }
}

fn column_kind(text: &str) -> Option<(&str, ColumnKind)> {
    let (name, kind) = text.rsplit_once('=')?;
    Some((name, kind.parse().ok()?))
}
