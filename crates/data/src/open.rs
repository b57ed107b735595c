//! From the name that the user gave to the content of the file.

use std::path::{Path, PathBuf};

use crate::error::{Outcome, Problem, refuse};
use crate::formats::folder::{self, Folder};
use crate::formats::shards::{Shards, is_shard};
use crate::formats::sparse::{self, SparseFile};
use crate::formats::{
    Container, Format, Source, Texts, alignment, arff, delimited, identify, idx, npy, npz, parquet, pictures,
    recordings, workbook,
};
use crate::schema::{Form, Reading};
use crate::table::Expected;
use crate::words::{counted, listed};
use crate::{Kind, ReadOptions, Schema, files, text};

const FORMATS: &str =
    "csv, tsv, xlsx, ods, parquet, arff, npy, npz, idx, svm, txt, fasta, a3m, sto, aln, png, jpg or wav";

/// Splits `file.npz:name` into the file and the array's name.
pub(crate) fn split_spec(spec: &str) -> (&Path, Option<&str>) {
    let mut named = spec.match_indices(':').map(|(at, _)| (Path::new(&spec[..at]), &spec[at + 1..]));
    match named.find(|(path, _)| Format::of(path) == Some(Format::Npz)) {
        Some((path, name)) if !Path::new(spec).exists() => (path, Some(name)),
        _ => (Path::new(spec), None),
    }
}

fn vocabulary_beside(path: &Path) -> Option<PathBuf> {
    Some(path.with_file_name("vocab.txt")).filter(|beside| beside.is_file() && beside != path)
}

/// The files that reading `spec` could open, none of which an output may replace.
pub fn input_paths(spec: &str) -> Vec<PathBuf> {
    let (path, _) = split_spec(spec);
    let mut paths = vec![path.to_owned()];
    if let Ok(folder) = Folder::list(path) {
        let read = folder.files.iter().filter(|file| {
            folder::is_picture(file) || folder::is_text(file) || folder::is_recording(file) || is_shard(file)
        });
        paths.extend(read.map(|file| path.join(file)));
    } else if Format::of(path) == Some(Format::Svmlight) {
        paths.extend(vocabulary_beside(path));
    }
    paths
}

/// Reads a file, a folder or `file.npz:name`.
pub(crate) fn source(
    spec: &str,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    let (path, _) = split_spec(spec);
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return open_folder(Folder::list(path)?, schema, options, notes);
    }
    if metadata.is_file() && metadata.len() == 0 {
        refuse!("the file is empty; save or copy it again");
    }
    if let Some(name) = &options.format {
        let Some(format) = Format::named(&name.trim_start_matches('.').to_lowercase()) else {
            refuse!("--format {name} is not read; the formats are {FORMATS}");
        };
        return open_as(spec, format, schema, options, notes);
    }
    let name = files::content_name(path)?;
    let named = Format::of(&name);
    let mut own_notes = Vec::new();
    let problem = match named.map(|format| open_as(spec, format, schema, options, &mut own_notes)) {
        Some(Ok(source)) => {
            notes.append(&mut own_notes);
            return Ok(source);
        }
        Some(Err(problem)) => problem,
        None => match identify::foreign_by_name(&name) {
            Some(problem) => return Err(problem),
            None => Problem(format!("its name does not say what it holds; pass --format with one of {FORMATS}")),
        },
    };
    // A pipe cannot be read again.
    let head = metadata.is_file().then(|| files::head(path).ok()).flatten();
    let head = head.unwrap_or_default();
    match identify::by_content(&head, named).transpose()? {
        None if named.is_none() && has_structure(&head, schema, options) => {
            open_as(spec, Format::Text, schema, options, notes)
        }
        Some(format) if named.is_none_or(|named| !named.has_reader_of(format)) => {
            let source = open_as(spec, format, schema, options, notes)?;
            notes.push(format!("By its content the file is {}, whatever its name.", source.description()));
            Ok(source)
        }
        _ => Err(problem),
    }
}

fn open_as(
    spec: &str,
    format: Format,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    let (path, array_name) = split_spec(spec);
    let array = |tensor, container| Source::array(tensor, container, schema, options);
    match format {
        Format::Idx => array(idx::read(files::open(path)?)?, Container::Idx),
        Format::Npy => array(npy::read(files::open(path)?)?, Container::Npy),
        Format::Npz => {
            let mut archive = npz::Archive::open(path)?;
            if array_name.is_none() && sparse::is_scipy(&archive) {
                return sparse::read_scipy(&mut archive).map(Source::Sparse);
            }
            let name = array_name.map_or_else(|| archive.obvious_name(notes), |name| Ok(name.to_owned()))?;
            array(archive.tensor(&name)?, Container::Npz { path: path.to_owned(), name })
        }
        Format::Xlsx | Format::Workbook => {
            let bytes = files::read_bytes(path)?;
            let read = || workbook::read(&bytes, &Expected::by(schema), options, notes);
            Problem::guard("a workbook", read).map(Source::Table)
        }
        Format::Parquet => parquet::read(path).map(Source::Table),
        Format::Png | Format::OtherPicture => {
            pictures::read(Folder::of_one(path), schema, options, notes).map(Source::Array)
        }
        Format::Wav => recordings::read(Folder::of_one(path), schema, options, notes).map(Source::Array),
        _ => open_text(path, format, schema, options, notes),
    }
}

fn open_text(
    path: &Path,
    format: Format,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    let text = text::read(path, options, notes)?;
    let seen = match format {
        Format::Text | Format::Delimited if options.format.is_none() => {
            format_of_plain_text(&text, format, schema, options)
        }
        _ => format,
    };
    let source = parse_text(text, path, seen, schema, options, notes);
    if format == Format::Text && seen != format && schema.is_none_or(|schema| schema.kind() == Kind::Documents) {
        let hint = "If each line is a document, pass --format txt.";
        let source = source.map_err(|Problem(problem)| Problem(format!("{problem}. {hint}")))?;
        notes.push(format!("By its content the file is {}. {hint}", source.description()));
        return Ok(source);
    }
    source
}

fn parse_text(
    text: String,
    path: &Path,
    format: Format,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    Ok(match format {
        Format::Fasta | Format::A3m | Format::Stockholm | Format::Clustal => {
            Source::Alignment(alignment::read(text, format, notes)?)
        }
        Format::Arff => Source::Table(arff::read(&text)?),
        Format::Svmlight => {
            Source::Sparse(SparseFile { vocabulary_beside: vocabulary_beside(path), ..sparse::read_svmlight(&text)? })
        }
        Format::Text => {
            let (names, texts): (_, Vec<_>) =
                files::lines(&text).map(|(n, line)| (n.to_string(), line.to_owned())).unzip();
            if texts.is_empty() {
                refuse!("it has no text; save or copy it again");
            }
            notes.push(format!(
                "Each line is a document: {}. If it is a table, pass --format csv.",
                counted(texts.len(), "line")
            ));
            Source::Texts(Texts { texts, names, folder: None, reading: Reading::Words })
        }
        _ => Source::Table(delimited::read(&text.into(), format, &Expected::by(schema), options, notes)?),
    })
}

/// Tells the format of plain text from its content, as the extensions `.txt` and `.dat` are put on anything.
fn format_of_plain_text(text: &str, named: Format, schema: Option<&Schema>, options: &ReadOptions) -> Format {
    let wants_table = options.ratings
        || options.separator.is_some()
        || options.header.is_some()
        || schema.is_some_and(|schema| matches!(schema.kind(), Kind::Table | Kind::Ratings));
    let wants_lines = matches!(schema, Some(Schema { form: Form::Documents(form), .. }) if form.text_column.is_none());
    match text.trim_start() {
        start if start.starts_with('>') || alignment::is_stockholm(start) => Format::Fasta,
        _ if alignment::is_clustal(text) => Format::Clustal,
        _ if arff::is_arff(text) => Format::Arff,
        _ if sparse::is_svmlight(text) => Format::Svmlight,
        _ if wants_table || delimited::is_table(text) => Format::Delimited,
        _ if !wants_lines && delimited::has_typed_column(text) => Format::Delimited,
        _ => named,
    }
}

/// Whether a file begins as a table, an alignment or svmlight does.
fn has_structure(head: &[u8], schema: Option<&Schema>, options: &ReadOptions) -> bool {
    let whole_lines = &head[..memchr::memrchr(b'\n', head).unwrap_or(head.len())];
    let text = String::from_utf8_lossy(whole_lines);
    !text.is_empty()
        && !text.contains('\0')
        && format_of_plain_text(&text, Format::Text, schema, options) != Format::Text
}

/// Reads the shards of a folder, or else its pictures, texts or recordings. Of those it takes the kind that the model
/// needs or, without a model, the commonest.
fn open_folder(
    mut folder: Folder,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    if let Some(shards) = Shards::among(&folder).map(Shards::open).transpose()? {
        let names = Vec::from_iter((0..shards.folder.files.len()).map(|file| shards.folder.name(file)));
        notes.push(format!("Read {} as one set of rows: {}.", counted(names.len(), "file"), listed(&names)));
        return match shards.read(std::slice::from_ref(&(0..shards.rows())))? {
            Source::Array(file) => Source::array(file.tensor, Container::Npy, schema, options),
            table => Ok(table),
        };
    }
    let all = folder.files.len();
    let [pictures, texts, sounds] = [folder::is_picture, folder::is_text, folder::is_recording]
        .map(|is| folder.files.iter().filter(|file| is(file)).count());
    let wants_pictures = match schema {
        Some(schema) => schema.kind() != Kind::Documents,
        None => pictures >= texts || options.patch.or(options.image_size).is_some(),
    };
    // Recordings often come with a transcript each.
    let wants_sounds = sounds > pictures && schema.map_or(2 * sounds > texts, |_| wants_pictures);
    let (is_wanted, kind): (fn(&Path) -> bool, _) = match () {
        _ if wants_sounds => (folder::is_recording, "recordings"),
        _ if wants_pictures => (folder::is_picture, "pictures"),
        _ => (folder::is_text, "texts"),
    };
    let foreign = folder.files.iter().find_map(|file| Some(identify::foreign_by_name(file)?.within(file.display())));
    folder.files.retain(|file| is_wanted(file));
    if folder.files.is_empty() {
        foreign.filter(|_| pictures + texts + sounds == 0).map_or(Ok(()), Err)?;
        let kind = if schema.is_some() || texts > 0 { kind } else { "pictures, texts, recordings or shards" };
        refuse!("the folder has no {kind} among its {}; name the file to read", counted(all, "file"));
    }
    if let others @ 1.. = all - folder.files.len() {
        notes.push(format!("Read the folder's {kind}, and skipped {}.", counted(others, "other file")));
    }
    if wants_sounds {
        return recordings::read(folder, schema, options, notes).map(Source::Array);
    }
    if wants_pictures {
        return pictures::read(folder, schema, options, notes).map(Source::Array);
    }
    let files = 0..folder.files.len();
    let texts = files
        .clone()
        .map(|file| folder.read(file, |path| text::read(path, options, &mut Vec::new())))
        .collect::<Outcome<_>>()?;
    let names = files.map(|file| folder.name(file)).collect();
    Ok(Source::Texts(Texts { texts, names, folder: Some(folder), reading: Reading::Words }))
}
