//! Bags of words, from raw text, sparse matrices or dense counts.

use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use super::columns::Guess;
use super::{Encoded, array, sparse, table, vocabulary};
use crate::error::{Outcome, refuse};
use crate::formats::Source;
use crate::formats::sparse::SparseFile;
use crate::number::{self, Survey};
use crate::options::ColumnKind;
use crate::schema::{DocumentsForm, Form, Layer, Reading};
use crate::table::Table;
use crate::words::{Names, counted};
use crate::{ReadOptions, Schema, VisibleUnits};

/// The column that holds a table's documents: the one named, or else the wordiest if it has sentences.
pub(crate) fn text_column(table: &Table, stored: Option<&str>, options: &ReadOptions) -> Outcome<Option<usize>> {
    if let Some((name, _)) = options.column_kinds().find(|(_, kind)| *kind == ColumnKind::Text) {
        return table.find(name, "column").map(Some);
    }
    let words = |&column: &usize| table.column(column).take(100).flat_map(str::split_whitespace).count();
    let wordiest = (0..table.width())
        .filter(|&column| table.plain(column).is_none())
        .max_by_key(words)
        .filter(|column| words(column) > 3 * table.rows().min(100));
    Ok(stored.and_then(|name| Names::new(&table.names).find(name)).or(wordiest))
}

/// The raw documents of a source, and the column that holds them if it is a table.
fn texts<'a>(
    source: &'a Source,
    stored: Option<&str>,
    options: &ReadOptions,
) -> Outcome<Option<(Vec<&'a str>, Option<usize>)>> {
    Ok(match source {
        Source::Texts(texts) => Some((texts.texts.iter().map(String::as_str).collect(), None)),
        Source::Table(table) => text_column(table, stored, options)?.map(|at| (table.column(at).collect(), Some(at))),
        _ => None,
    })
}

/// Whether the source only says which words occur.
fn is_bits(source: &Source) -> bool {
    match source {
        Source::Sparse(file) => file.survey().within(0.0, 1.0),
        Source::Array(file) => Survey::of(file.tensor.values()).bits(),
        Source::Texts(texts) => texts.reading == Reading::Tags,
        _ => false,
    }
}

pub(super) fn infer(source: &Source, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Schema> {
    let units = match options.visible_units {
        None if is_bits(source) && !options.log_counts => Units::Binary,
        None | Some(VisibleUnits::Counts) => Units::Counts,
        Some(VisibleUnits::Binary) => Units::Binary,
        Some(_) => refuse!("text is modelled by --visible-units counts, or binary for whether a word occurs"),
    };
    let given = options.vocabulary.as_deref().map(|path| vocabulary::read(path, options)).transpose()?;
    let reading = if let Source::Texts(texts) = source { texts.reading } else { Reading::Words };
    let log_counts = options.log_counts;
    let mut form = DocumentsForm { log_counts, reading, ..DocumentsForm::numbered() };
    let mut columns = 0;
    form.vocabulary = match (source, texts(source, None, options)?) {
        (_, Some((texts, column))) => {
            if let (Source::Table(table), Some(column)) = (source, column) {
                notes.push(format!("The documents are read from column `{}`.", table.names[column]));
                form.text_column = Some(table.names[column].clone());
            }
            let size = options.vocabulary_size.unwrap_or(vocabulary::USUAL_SIZE);
            given.map_or_else(
                || vocabulary::build(&texts, reading, size),
                |words| vocabulary::used(&texts, reading, words),
            )?
        }
        (Source::Sparse(file), _) => {
            if options.visible_units.is_none() && units == Units::Binary {
                notes.push("No entry exceeds 1, so the units are binary; --visible-units counts changes that.".into());
            }
            form.first_index = file.first_index();
            form.first_index_known = file.known_first_index().is_some();
            columns = file.columns();
            given.unwrap_or_else(|| words_beside(file, options, notes))
        }
        (Source::Table(table), _) => {
            let readings = table.names.iter().zip(table::readings(table, options)?);
            let counted = readings.filter(|(_, (reading, _))| reading.as_ref().is_ok_and(Guess::is_measure));
            let names: Vec<String> = counted.map(|(name, _)| name.clone()).collect();
            columns = names.len();
            given.unwrap_or(if table.header.is_none() && columns == table.width() { Vec::new() } else { names })
        }
        (Source::Array(file), _) => {
            columns = array::infer(
                file,
                &ReadOptions { visible_units: Some(VisibleUnits::Counts), ..options.clone() },
                notes,
            )?
            .columns();
            given.unwrap_or_default()
        }
        _ => Vec::new(),
    };
    if !form.vocabulary.is_empty() {
        columns = form.vocabulary.len();
    }
    if columns == 0 {
        refuse!("it has no counts; give a file with at least one entry");
    }
    Ok(Schema { form: Form::Documents(form), layers: vec![Layer::new(units, columns)] })
}

/// The words of a `vocab.txt` beside the file, if there are about as many as it has columns.
fn words_beside(file: &SparseFile, options: &ReadOptions, notes: &mut Vec<String>) -> Vec<String> {
    let Some(path) = &file.vocabulary_beside else { return Vec::new() };
    match vocabulary::read(path, options) {
        Ok(words) if (file.columns()..=2 * file.columns()).contains(&words.len()) => {
            notes.push(format!("The words are taken from {}; --vocabulary names another list.", path.display()));
            words
        }
        _ => {
            notes.push(format!(
                "{} is not used, as it does not fit {}.",
                path.display(),
                counted(file.columns(), "column")
            ));
            Vec::new()
        }
    }
}

/// The index of the model's first word in a later file.
fn first_index(file: &SparseFile, form: &DocumentsForm, notes: &mut Vec<String>) -> usize {
    match file.stated_first_index {
        Some(stated) if form.first_index_known => stated,
        // The training file did not show whether its indices begin at 0 or 1, and most likely they began as this file's
        // do.
        Some(stated) if stated != form.first_index => {
            notes.push(format!("Its indices count from {stated}, and each is taken as it was in the training file."));
            form.first_index
        }
        _ => form.first_index,
    }
}

pub(super) fn encode(
    source: &mut Source,
    schema: &Schema,
    form: &DocumentsForm,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Encoded> {
    let Layer { units, columns, .. } = schema.layers[0];
    let counted_words = match texts(source, form.text_column.as_deref(), options)? {
        Some(_) if form.vocabulary.is_empty() => {
            refuse!(
                "it is raw text, and the model knows its words only by number; train with --vocabulary, or give counts"
            )
        }
        Some((texts, column)) => {
            let reading = if matches!(&*source, Source::Texts(own) if own.reading == Reading::Tags) {
                Reading::Tags
            } else {
                form.reading
            };
            Some((vocabulary::count(&texts, reading, &form.vocabulary), column))
        }
        None => None,
    };
    let mut rows = match (source, counted_words) {
        (source, Some((cells, column))) => {
            if let Source::Table(table) = source {
                table.modelled.extend(column);
            }
            notes.push(format!("Counted {} in lower case; all others are left out.", counted(columns, "word")));
            Rows::new(vec![Part { units, columns, cells }])
        }
        (Source::Sparse(file), _) => encode_sparse(file, schema, first_index(file, form, notes))?,
        (Source::Table(table), _) => table::encode_as_array(table, schema, notes)?.rows,
        (Source::Array(file), _) => array::encode(file, schema, notes)?.rows,
        (source, _) => refuse!("it holds {}, and the model needs documents", source.description()),
    };
    let part = &rows.parts[0];
    if let Cells::Sparse { starts, columns, values } = &part.cells {
        let value = |count: f32| match units {
            Units::Binary => count.min(1.0),
            _ if form.log_counts => count.ln_1p().round(),
            _ => count,
        };
        if units == Units::Binary && values.iter().any(|&count| count > 1.0) {
            notes.push("Counts are reduced to whether the word occurs.".into());
        }
        if let empty @ 1.. = starts.windows(2).filter(|pair| pair[0] == pair[1]).count() {
            notes.push(format!("Kept {} with none of the words.", counted(empty, "document")));
        }
        let cells = sparse(starts.windows(2).map(|pair| (pair[0]..pair[1]).map(|at| (columns[at], value(values[at])))));
        rows.parts[0].cells = cells;
    }
    Ok(rows.into())
}

pub(super) fn encode_sparse(file: &SparseFile, schema: &Schema, first_index: usize) -> Outcome<Rows> {
    let Layer { units, columns, .. } = schema.layers[0];
    let first = file.fit(first_index, columns)? as u32;
    let takes_counts = units == Units::Counts || matches!(schema.form, Form::Documents(_));
    let suits = |value: f32| {
        takes_counts && value >= 0.0 && value.fract() == 0.0 || units == Units::Binary && (0.0..=1.0).contains(&value)
    };
    for (row, entries) in file.rows.iter().enumerate() {
        if let Some(&(_, value)) = entries.iter().find(|(_, value)| !suits(*value)) {
            let value = number::text(value.into());
            let why = array::unsuitable(&schema.slots()[0], &file.survey());
            refuse!("{} holds {value}; {why}", file.place(row));
        }
    }
    let cells = sparse(file.rows.iter().map(|entries| entries.iter().map(|&(index, value)| (index - first, value))));
    Ok(Rows::new(vec![Part { units, columns, cells }]))
}
