//! How the user wants a file to be read.

use std::path::PathBuf;
use std::str::FromStr;

use harmonium_core::models::Family;
use serde::de::value::{Error as NameError, StrDeserializer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Alphabet, Error, Listener};

/// The units that model the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum VisibleUnits {
    /// 0 or 1, or the probability of 1
    Binary,
    /// -1 or 1
    Spin,
    /// Real numbers, each Gaussian given the hidden units
    Gaussian,
    /// Numbers of any distribution, in ordered bins, as those of a table are by default
    Ordered,
    /// Word counts
    Counts,
    /// One of several categories in each column
    Categorical,
}

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What `--column NAME=KIND` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnKind {
    Binary,
    Numeric,
    Ordinal,
    Count,
    Date,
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
parse_by_name!(VisibleUnits, Decimal, ColumnKind);

/// Options for reading. Each field is the flag of the same name; whatever is unset is inferred from the file.
///
/// Options that decide what the rows mean are stored in the schema, and have no effect on later files. Those that
/// describe one file (`format`, `encoding`, `sheet`, `separator`, `header`, `decimal`, `na_values`, `patches`, `window`, `seed`) apply to
/// any, as do `weights`, `group` and `labels`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Reading data"))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ReadOptions {
    /// The units of every modelled column [default: from the data]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub visible_units: Option<VisibleUnits>,
    /// Read a table's column as binary, numeric, ordinal, count, date, categorical, text (its documents) or ignore; * in NAME stands for anything
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=KIND"))]
    pub column: Vec<String>,
    /// Read the file as if it had this extension
    #[cfg_attr(feature = "clap", arg(long, value_name = "EXT"))]
    pub format: Option<String>,
    /// The encoding of text with no byte-order mark, such as shift_jis [default: detected]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub encoding: Option<String>,
    /// A workbook's sheet, by name or by number from 1
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub sheet: Option<String>,
    /// What separates a table's cells: the characters themselves, tab or space
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub separator: Option<String>,
    /// Whether a table has a row of column names
    #[cfg_attr(feature = "clap", arg(long, value_name = "BOOL"))]
    pub header: Option<bool>,
    /// A table's decimal mark
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub decimal: Option<Decimal>,
    /// The words that mean "missing" in a table, in place of the usual ones, such as -999,refused
    #[cfg_attr(feature = "clap", arg(long, value_name = "LIST", allow_hyphen_values = true))]
    pub na_values: Vec<String>,
    /// The column of row weights, or none to count every row or sequence once
    #[cfg_attr(feature = "clap", arg(id = "row_weights", long = "weights", value_name = "COLUMN"))]
    pub weights: Option<String>,
    /// The column whose equal values keep rows on one side of a split
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub group: Option<String>,
    /// The share of equal sites from which two sequences are relatives [default: 0.8]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE"))]
    pub identity: Option<f64>,
    /// An alignment's letters [possible values: protein, dna, rna, or the letters themselves, such as -ACGU01]
    #[cfg_attr(feature = "clap", arg(long, value_name = "LETTERS", allow_hyphen_values = true))]
    pub alphabet: Option<Alphabet>,
    /// A file with one word a line, in column order
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub vocabulary: Option<PathBuf>,
    /// How many of the commonest words of raw text to keep [default: 2000]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub vocabulary_size: Option<usize>,
    /// Replace each word count by round(ln(1 + count))
    #[cfg_attr(feature = "clap", arg(long))]
    pub log_counts: bool,
    /// Read a list of (user, item, rating), in which what is absent is unknown
    #[cfg_attr(feature = "clap", arg(long))]
    pub ratings: bool,
    /// Cut random square patches of this side from pictures
    #[cfg_attr(feature = "clap", arg(long, value_name = "PIXELS"))]
    pub patch: Option<usize>,
    /// How many patches to cut [default: 50000 for training, 5000 from later files]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub patches: Option<usize>,
    /// Whether to whiten an array for Gaussian units [default: patches only]
    #[cfg_attr(feature = "clap", arg(long, value_name = "BOOL"))]
    pub whiten: Option<bool>,
    /// Scale and crop picture files to a square of this side
    #[cfg_attr(feature = "clap", arg(long, value_name = "PIXELS"))]
    pub image_size: Option<usize>,
    /// Frames on either side that each frame of a recording comes with [default: 5]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub context: Option<usize>,
    /// Whether colours and oriented gradients stand for pictures [default: beside other inputs, unless they are a grey array]
    #[cfg_attr(feature = "clap", arg(long, value_name = "BOOL"))]
    pub features: Option<bool>,
    /// Hold only so many rows of a .npy, a Parquet file or a folder of them at a time, or with 0 all [default: 32 MB, of data over 256 MB]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ROWS"))]
    pub window: Option<usize>,
    /// The processes that will share the data. Unless this is 0, large data is read a window at a time unasked
    #[doc(hidden)]
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub readers: usize,
    /// One of these options for just one of several inputs, such as tags:visible-units=counts
    #[cfg_attr(feature = "clap", arg(long = "for", value_name = "NAME:FLAG=VALUE"))]
    #[serde(rename = "for")]
    pub for_input: Vec<String>,
    /// The model that the data is read for. A gated, a covariance and a caption model each have their own way
    #[cfg_attr(feature = "clap", arg(skip))]
    pub model: Option<Family>,
    /// The rows' classes: a file, a column of the table, `folder` for each file's folder, or `label` for svmlight's own
    #[cfg_attr(feature = "clap", arg(skip))]
    pub labels: Option<String>,
    /// The job that the data is read for
    #[cfg_attr(feature = "clap", arg(skip))]
    pub purpose: crate::Purpose,
    /// Decides where patches are cut
    #[cfg_attr(feature = "clap", arg(skip))]
    pub seed: u64,
    /// Hears how far the weighting of sequences is, and may stop it
    #[doc(hidden)]
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub listener: Listener,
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
        if self.context > Some(100) {
            return Err(Error::Argument("--context must be at most 100".into()));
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
                "--column {text}: write NAME=KIND, with the kind binary, numeric, ordinal, count, date, categorical, text or ignore"
            ))),
            None => Ok(()),
        }
    }

    /// The options that apply to one of several inputs.
    pub(crate) fn of_input(&self, name: &str) -> Result<ReadOptions, Error> {
        let mut own = ReadOptions { for_input: Vec::new(), labels: None, ..self.clone() };
        for text in self.for_input.iter().filter(|text| input_named(text) == name) {
            let setting = text.split_once(':').map_or("", |(_, setting)| setting);
            let (flag, value) = setting.split_once('=').unwrap_or((setting, "true"));
            let with = |value: Value| {
                let mut all = json!(own);
                let flag = flag.trim().trim_start_matches('-').to_lowercase().replace('_', "-");
                match &mut all[flag] {
                    Value::Array(list) => list.push(value),
                    other => *other = value,
                }
                serde_json::from_value(all).ok()
            };
            let choice = value.trim().to_lowercase();
            let read = with(value.into()).or_else(|| with(choice.parse().unwrap_or(choice.into())));
            let remedy = "write NAME:FLAG=VALUE with a flag for reading data, such as tags:visible-units=counts";
            own = read.ok_or_else(|| Error::Argument(format!("--for {text}: {remedy}")))?;
        }
        own.validate()?;
        Ok(own)
    }

    pub(crate) fn text_encoding(&self) -> Option<&'static encoding_rs::Encoding> {
        encoding_rs::Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }

    /// The words that `na_values` lists.
    pub(crate) fn missing_words(&self) -> Vec<String> {
        let words = self.na_values.iter().flat_map(|list| list.split(',')).map(str::trim);
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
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

/// The input that a value of `--for` is for.
pub(crate) fn input_named(text: &str) -> String {
    text.split(':').next().unwrap_or_default().trim().to_lowercase()
}

fn column_kind(text: &str) -> Option<(&str, ColumnKind)> {
    let (name, kind) = text.rsplit_once('=')?;
    Some((name, kind.parse().ok()?))
}
