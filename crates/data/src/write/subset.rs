//! Some rows of the input, in its own format.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::{write_cells, write_tensor};
use crate::error::{Outcome, refuse};
use crate::formats::alignment::Alignment;
use crate::formats::folder::Folder;
use crate::formats::{ArrayFile, Container, Format, RatingList, Source, Texts, npz};
use crate::replace::{self, replace};
use crate::table::{Medium, Table};
use crate::tensor::Tensor;
use crate::{Dataset, Error};

impl Dataset {
    /// The extension, without a dot, that [`Dataset::write_subset`] needs. It is empty if the subset is a folder.
    ///
    /// Workbooks give `xlsx`, ARFF `csv`, patches `npy`, and SciPy's sparse matrices `svm`.
    pub fn extension(&self) -> &'static str {
        match &*self.source {
            _ if !self.origins.is_empty() => "",
            Source::Array(file) => match file.container {
                Container::Npy => "npy",
                Container::Idx => "idx",
                Container::Npz { .. } => "npz",
                Container::Folder(_) | Container::Frames { .. } => "",
            },
            Source::Table(table) | Source::Ratings(RatingList { table, .. }) => match table.medium {
                Medium::Memory | Medium::Text(b',' | b';' | b'|') => "csv",
                Medium::Text(b' ') => "dat",
                Medium::Text(_) => "tsv",
                Medium::Sheet(_) => "xlsx",
                Medium::Parquet(_) => "parquet",
            },
            Source::Sparse(_) => "svm",
            Source::Texts(Texts { folder: Some(_), .. }) => "",
            Source::Texts(_) => "txt",
            Source::Alignment(alignment) => match alignment.format {
                Format::Stockholm => "sto",
                Format::A3m => "a3m",
                _ => "fasta",
            },
        }
    }

    /// Writes the given rows as the input had them, with their labels, names and unmodelled columns.
    ///
    /// The files of a folder are copied to a new folder at `path`, and so are those of several inputs.
    pub fn write_subset(&self, path: &Path, rows: &[usize]) -> Result<(), Error> {
        self.subset(path, rows).map_err(|problem| problem.writing(path))
    }

    pub(crate) fn subset(&self, path: &Path, rows: &[usize]) -> Outcome<()> {
        if !self.origins.is_empty() {
            return self.write_files(path, rows);
        }
        let picked: Vec<usize> = rows.iter().map(|&row| self.picked[row]).collect();
        let each = picked.iter().copied();
        if let Some(folder) = self.source.folder() {
            let mut files = Vec::from_iter(each.map(|row| self.source.frames().map_or(row, |frames| frames[row].0)));
            files.dedup();
            return copy_files(path, folder, &files);
        }
        match &*self.source {
            Source::Table(table) => write_table_lines(path, table, each),
            Source::Ratings(list) => {
                let users: HashSet<usize> = each.collect();
                write_table_lines(
                    path,
                    &list.table,
                    (0..list.user_of.len()).filter(|&at| users.contains(&list.user_of[at])),
                )
            }
            _ if Format::of(path) != Format::named(self.extension()) => {
                refuse!("these rows need a name that ends in .{}", self.extension())
            }
            Source::Array(ArrayFile { tensor, container: Container::Npz { path: archive, name }, .. }) => {
                write_archive(path, archive, (name, None), tensor.rows(), &picked)
            }
            Source::Array(file) if file.tensor.bytes.is_empty() => {
                let shape = [&[rows.len()], &file.tensor.shape[1..]].concat();
                let values = rows.iter().flat_map(|&row| self.array_row(file, row));
                write_tensor(path, &Tensor::new(shape, file.tensor.element, values), None)
            }
            Source::Array(file) => write_tensor(path, &file.tensor.select(&picked), None),
            Source::Sparse(file) => write_lines(
                path,
                file.heading().into_iter().chain(each.map(|row| match file.lines.get(row) {
                    Some((_, line)) => line.clone(),
                    None => {
                        let entries = file.rows[row].iter().map(|(index, value)| format!(" {index}:{value}"));
                        format!("0{}", entries.collect::<String>())
                    }
                })),
            ),
            Source::Texts(texts) => write_lines(path, each.map(|row| &texts.texts[row])),
            Source::Alignment(alignment) => write_records(path, alignment, &picked),
        }
    }

    /// One of this dataset's rows, in the units of the array that it came from.
    pub(super) fn array_row(&self, file: &ArrayFile, row: usize) -> Vec<f64> {
        if file.tensor.bytes.is_empty() {
            return self.rows.parts[0].row(row).iter().map(|&cell| (self.white * f64::from(cell)).round()).collect();
        }
        file.tensor.row(self.picked[row]).collect()
    }
}

fn write_lines(path: &Path, mut lines: impl Iterator<Item = impl AsRef<str>>) -> Outcome<()> {
    replace(path, |out| lines.try_for_each(|line| writeln!(out, "{}", line.as_ref())))
}

fn write_table_lines(path: &Path, table: &Table, lines: impl Iterator<Item = usize>) -> Outcome<()> {
    let cells = lines.map(|at| table.row(at).clone());
    write_cells(path, Some(table), table.header.as_deref(), cells)
}

/// Writes rows of the array `name`, and of each array of numbers with as many rows, such as its labels. The rows
/// of `name` are those of `changed`, if that is given.
pub(super) fn write_archive(
    path: &Path,
    archive: &Path,
    (name, mut changed): (&str, Option<Tensor>),
    rows: usize,
    picked: &[usize],
) -> Outcome<()> {
    let mut archive = npz::Archive::open(archive)?;
    let mut tensors = Vec::new();
    for other in archive.names() {
        if let Some(changed) = changed.take_if(|_| other == name) {
            tensors.push((changed, other));
        } else if archive.holds_rows(&other, rows) {
            tensors.push((archive.tensor(&other)?.select(picked), other));
        } else if other == name {
            refuse!("the array `{name}` is not the {rows} rows that were read; save it as rows × columns");
        }
    }
    replace(path, |out| npz::write(out, tensors.iter().map(|(tensor, name)| (name.as_str(), tensor))))
}

fn write_records(path: &Path, alignment: &Alignment, picked: &[usize]) -> Outcome<()> {
    let records = picked.iter().map(|&row| &alignment.records[row]);
    let Some(text) = &alignment.stockholm else {
        return write_lines(path, records.map(|record| format!(">{}\n{}", record.title, record.letters)));
    };
    let names: HashSet<&str> = records.map(|record| record.title.as_str()).collect();
    let is_kept = |line: &&str| match line.split_whitespace().take(2).collect::<Vec<_>>()[..] {
        ["#=GS" | "#=GR", name] => names.contains(name),
        [name, _] if !name.starts_with('#') => names.contains(name),
        _ => true,
    };
    let lines = text.lines().flat_map(|line| line.split('\r')).take_while(|line| line.trim() != "//");
    write_lines(path, lines.filter(is_kept).chain(["//"]))
}

/// Fills a temporary folder and renames it. A folder that holds files is never replaced.
fn copy_files(path: &Path, folder: &Folder, picked: &[usize]) -> Outcome<()> {
    if path.is_file() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
        refuse!("it exists already and is not an empty folder; remove it, or name another");
    }
    let staging = tempfile::Builder::new().prefix(".harmonium-").tempdir_in(replace::parent(path)?)?;
    let staged = staging.path().join("rows");
    fs::create_dir(&staged)?;
    for file in picked.iter().map(|&row| &folder.files[row]) {
        let target = staged.join(file);
        fs::create_dir_all(target.parent().unwrap_or(&staged))?;
        fs::copy(folder.root.join(file), target)?;
    }
    Ok(fs::rename(staged, path)?)
}

/// Where the readers of svmlight files look for the words.
pub(crate) const VOCABULARY: &str = "vocab.txt";

/// The vocabulary to write beside svmlight files, which hold only the words' numbers. It has a word on each line.
pub(crate) fn vocabulary_of(data: &Dataset) -> Option<String> {
    data.schema.vocabulary().filter(|_| data.extension() == "svm").map(|words| words.join("\n") + "\n")
}
