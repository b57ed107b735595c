//! File formats. Each module turns bytes into a source, and knows nothing of models.

pub(crate) mod alignment;
pub(crate) mod delimited;
pub(crate) mod features;
pub(crate) mod folder;
pub(crate) mod idx;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod parquet;
pub(crate) mod patches;
pub(crate) mod pictures;
pub(crate) mod recordings;
pub(crate) mod shards;
pub(crate) mod sparse;
pub(crate) mod workbook;

use std::path::Path;

use crate::files;

/// The most columns that a row may have.
pub(crate) const MOST_COLUMNS: usize = 10_000_000;

/// What a file's name says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Idx,
    Npy,
    Npz,
    Csv,
    Tsv,
    /// Cells with any separator.
    Delimited,
    Workbook,
    Parquet,
    Svmlight,
    Text,
    Fasta,
    /// A2M or A3M: FASTA in which lower case marks insertions.
    A3m,
    Stockholm,
    Png,
    OtherPicture,
    Wav,
}

impl Format {
    pub fn named(extension: &str) -> Option<Format> {
        Some(match extension {
            "npy" => Format::Npy,
            "npz" => Format::Npz,
            "csv" => Format::Csv,
            "tsv" | "tab" => Format::Tsv,
            "dat" | "data" | "psv" | "ssv" | "hapt" | "amat" => Format::Delimited,
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Format::Workbook,
            "parquet" | "pq" => Format::Parquet,
            "svm" | "svmlight" | "libsvm" => Format::Svmlight,
            "txt" | "text" | "md" => Format::Text,
            "fasta" | "fa" | "fas" | "faa" | "fna" | "afa" | "mfa" => Format::Fasta,
            "a2m" | "a3m" => Format::A3m,
            "sto" | "stk" | "sth" | "stockholm" => Format::Stockholm,
            "wav" | "wave" => Format::Wav,
            "png" => Format::Png,
            "jpg" | "jpeg" | "bmp" | "gif" | "tif" | "tiff" | "pgm" | "ppm" | "pbm" | "pnm" => Format::OtherPicture,
            _ if extension.starts_with("idx") => Format::Idx,
            _ => return None,
        })
    }

    pub fn of(path: &Path) -> Option<Format> {
        // MNIST's own files have no extension: `train-images-idx3-ubyte`.
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        Format::named(&files::extension(path)).or(name.contains("-idx").then_some(Format::Idx))
    }

    pub fn holds_cells(self) -> bool {
        matches!(self, Format::Csv | Format::Tsv | Format::Delimited | Format::Text)
    }

    pub fn holds_array(self) -> bool {
        matches!(self, Format::Idx | Format::Npy | Format::Npz)
    }

    pub fn holds_picture(self) -> bool {
        matches!(self, Format::Png | Format::OtherPicture)
    }
}
