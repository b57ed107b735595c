//! What a file is, when its name does not say or its reader failed.

use std::path::Path;

use infer::MatcherType;

use super::Format;
use crate::error::Problem;
use crate::files;

/// A format that is recognised, but cannot be read.
struct Foreign {
    what: &'static str,
    extensions: &'static str,
    /// How its files begin, if that is fixed.
    signature: &'static [u8],
    remedy: &'static str,
}

const AS_TABLE: &str = "save its table as CSV or Parquet";
const AS_ARRAY: &str = "save its array as .npy";
const AS_EITHER: &str = "save its table as CSV or Parquet, or its array as .npy";
const AS_FASTA: &str = "convert it to aligned FASTA";
const AS_PNG: &str = "convert it to PNG or TIFF";
const AS_WAV: &str = "convert it to WAV";
const AS_TEXT: &str = "save its table as CSV, or its text as .txt";
const UNPACK: &str = "unpack it, and name the file or folder to read";

const fn foreign(
    what: &'static str,
    extensions: &'static str,
    signature: &'static [u8],
    remedy: &'static str,
) -> Foreign {
    Foreign { what, extensions, signature, remedy }
}

const FOREIGN: &[Foreign] = &[
    foreign("a MATLAB file", "mat", b"MATLAB ", AS_EITHER),
    foreign("an HDF5 file", "h5 hdf5 hdf h5ad loom", b"\x89HDF", AS_EITHER),
    foreign("a NetCDF file", "nc nc4 cdf", b"CDF\x01", AS_ARRAY),
    foreign("an Arrow or Feather file", "arrow arrows feather ipc", b"ARROW1", AS_TABLE),
    foreign("an ORC or Avro file", "orc avro", b"Obj\x01", AS_TABLE),
    foreign("a Python pickle", "pkl pickle joblib", b"", AS_EITHER),
    foreign("a PyTorch or TensorFlow file", "pt pth tfrecord tfrecords", b"", AS_ARRAY),
    foreign("a model or its weights, not data", "safetensors", b"", "name a data file here"),
    foreign("an R data file", "rds rda rdata fst", b"X\n\0\0\0", AS_TABLE),
    foreign("a SAS file", "sas7bdat xpt", b"HEADER RECORD*", AS_TABLE),
    foreign("a Stata file", "dta", b"<stata_dta>", AS_TABLE),
    foreign("an SPSS file", "sav zsav por", b"$FL2", AS_TABLE),
    foreign("a database", "sqlite sqlite3 db duckdb mdb accdb dbf sql", b"SQLite format", AS_TABLE),
    foreign("a Numbers or Gnumeric workbook", "numbers gnumeric fods", b"", "save it as .xlsx or CSV"),
    foreign("JSON", "json jsonl ndjson geojson", b"", AS_TABLE),
    foreign("XML", "xml", b"<?xml", AS_TABLE),
    foreign("a web page", "html htm mht", b"", AS_TEXT),
    foreign("a document", "pdf doc docx odt rtf ppt pptx odp epub", b"%PDF", AS_TEXT),
    foreign("a Matrix Market file", "mtx mm", b"%%MatrixMarket", "save it with scipy.sparse.save_npz"),
    foreign("a PHYLIP, NEXUS or MSF alignment", "phy phylip nex nexus nxs msf", b"#NEXUS", AS_FASTA),
    foreign(
        "a file of reads or unaligned sequences",
        "fastq fq sam bam gb gbk embl",
        b"",
        "align them, and save FASTA",
    ),
    foreign("a file of genetic variants", "vcf bcf bed ped pgen", b"##fileformat=VCF", AS_EITHER),
    foreign("a medical or astronomical image", "dcm dicom nii fits fit mrc nrrd", b"SIMPLE  =", AS_ARRAY),
    foreign("a HEIF, AVIF or JPEG XL picture", "heic heif avif jxl", b"", AS_PNG),
    foreign("a JPEG 2000 picture", "jp2 j2k jpc jpf jpx j2c", b"", AS_PNG),
    foreign("a drawing", "svg eps ps", b"%!PS", AS_PNG),
    foreign("a camera's raw picture", "cr2 nef arw dng", b"", AS_PNG),
    foreign("a picture in a rare format", "psd exr hdr pfm pcx sgi dds dib ico icns im xbm msp blp", b"", AS_PNG),
    foreign("sound other than WAV", "mp3 flac ogg opus m4a aac aif aiff au wma sph", b"NIST_1A", AS_WAV),
    foreign("a video", "mp4 m4v mov avi mkv webm", b"", "save its frames as pictures, or its sound as WAV"),
    foreign("an archive", "zip tar tgz 7z rar lz4 z", b"", UNPACK),
];

impl Foreign {
    fn named(extension: &str) -> Option<&'static Foreign> {
        FOREIGN.iter().find(|own| own.extensions.split(' ').any(|own| own == extension))
    }

    fn problem(&self) -> Problem {
        Problem(format!("it is {}, which is not read; {}", self.what, self.remedy))
    }
}

/// The refusal of a file whose name is that of a format that is not read.
pub(crate) fn foreign_by_name(path: &Path) -> Option<Problem> {
    Foreign::named(&files::extension(path)).map(Foreign::problem)
}

/// The format that a file's first bytes show, or the refusal of one that is not read. `named` is what its name says.
pub(crate) fn by_content(head: &[u8], named: Option<Format>) -> Option<Result<Format, Problem>> {
    if let Some(own) = FOREIGN.iter().find(|own| !own.signature.is_empty() && head.starts_with(own.signature)) {
        return Some(Err(own.problem()));
    }
    let kind = infer::get(head);
    // A table may well begin with `BMI` or `PAR1`, and so a signature counts only in a file that is no text.
    if !head.contains(&0) {
        let is_page = kind.is_some_and(|kind| kind.extension() == "html");
        let is_export = named == Some(Format::Workbook) && head.contains(&b'\t') && head.contains(&b'\n');
        let page = Foreign::named("html").filter(|_| is_page).map(|page| Err(page.problem()));
        return page.or(is_export.then_some(Ok(Format::Tsv)));
    }
    let extension = match kind {
        _ if head.starts_with(b"\x93NUMPY") => "npy",
        _ if head.starts_with(b"PAR1") => "parquet",
        _ if matches!(head, [0x80, 2..=5, ..]) => "pickle",
        // Workbooks and NumPy's archives are zip files, and Excel's old format looks like Word's.
        Some(kind) if matches!(kind.extension(), "zip" | "doc" | "msi") && named.is_some_and(Format::is_archive) => {
            return None;
        }
        Some(kind) if kind.extension() == "zip" && memchr::memmem::find(head, b".npy").is_some() => "npz",
        Some(kind) if kind.extension() == "doc" => "xls",
        Some(kind) if kind.matcher_type() != MatcherType::Font => kind.extension(),
        _ => return None,
    };
    Format::named(extension).map(Ok).or_else(|| Some(Err(Foreign::named(extension)?.problem())))
}
