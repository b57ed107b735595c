//! Sources as rows. Each module infers the schema of one form, and encodes sources by it.

pub(crate) mod absent;
pub(crate) mod array;
pub(crate) mod columns;
mod documents;
mod headings;
pub(crate) mod label_column;
pub(crate) mod noisy;
mod people;
mod ratings;
mod relatives;
mod sentences;
pub(crate) mod sequences;
mod table;
mod table_cells;
mod vocabulary;

pub(crate) use columns::may_name_people;
pub(crate) use documents::text_column;

use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use crate::error::{Outcome, refuse};
use crate::formats::sparse::SparseFile;
use crate::formats::{ArrayFile, Container, Source};
use crate::missing::NamedMissing;
use crate::number::Survey;
use crate::options::ColumnKind;
use crate::schema::{Form, Framing, Reading};
use crate::table::Table;
use crate::{Kind, ReadOptions, Schema, VisibleUnits};

/// A sparse matrix with more cells than this is made dense only if the user names units that need dense rows.
const MOST_UNASKED_CELLS: usize = 50_000_000;

/// Rows, and how the file's numbers relate to them.
pub(crate) struct Encoded {
    pub rows: Rows,
    /// The file's number for a binary unit that is on: 255 for grey levels, else 1.
    pub white: f64,
}

impl From<Rows> for Encoded {
    fn from(rows: Rows) -> Encoded {
        Encoded { rows, white: 1.0 }
    }
}

/// Converts a source to the kind that the model needs or, without a model, that the options ask for.
pub(crate) fn convert(
    source: Source,
    schema: Option<&Schema>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    let form = schema.map(|schema| &schema.form);
    if let (Source::Sparse(file), Some(Form::Array(_) | Form::Table(_))) = (&source, form)
        && file.width.is_none()
    {
        notes.push(format!("Index {} is taken as the model's first column.", file.first_index()));
    }
    let dense = match source {
        Source::Sparse(file) if !stays_sparse(&file, schema, options) => {
            let tensor = file.dense(schema.map_or(file.columns(), Schema::columns))?;
            Source::Array(ArrayFile::new(tensor, Container::Npy))
        }
        Source::Array(file) if is_described(&file, schema, options) => Source::Array(file.described()?),
        other => other,
    };
    let mut table = match (dense, form) {
        (Source::Table(table), _) => table,
        (Source::Array(file), None) if options.ratings => Table::from_tensor(&file.tensor)?,
        (Source::Array(mut file), Some(Form::Table(_) | Form::Ratings(_))) => {
            if file.tensor.shape.len() == 1 {
                file.tensor.shape.insert(0, 1);
            }
            Table::from_tensor(&file.tensor)?
        }
        (other, _) => return Ok(other),
    };
    table.missing = NamedMissing::new(schema.map(Schema::missing_words), options);
    table.parse_plain_columns();
    Ok(match form {
        None if options.ratings || ratings::is_evident(&table, options) => {
            Source::Ratings(ratings::list(table, None, notes)?)
        }
        Some(Form::Ratings(form)) => Source::Ratings(ratings::list(table, Some(form), notes)?),
        Some(Form::Sequences(_)) => sequences::from_table(table, notes)?,
        _ => Source::Table(table),
    })
}

/// Whether an array holds pictures whose features are wanted.
fn is_described(file: &ArrayFile, schema: Option<&Schema>, options: &ReadOptions) -> bool {
    file.tensor.shape.len() > 2 && schema.map_or(options.features == Some(true), Schema::is_described)
}

/// Whether an array could hold the counts of the words in a vocabulary.
fn could_be_words(file: &ArrayFile) -> bool {
    file.tensor.shape.len() == 2 && Survey::of(file.tensor.values()).counts()
}

/// Whether a sparse matrix can stay sparse. Binary units and counts take sparse rows, and other units need dense ones.
fn stays_sparse(file: &SparseFile, schema: Option<&Schema>, options: &ReadOptions) -> bool {
    match (schema, options.visible_units) {
        (Some(schema), _) => {
            schema.kind() != Kind::Table && matches!(schema.layers[0].units, Units::Binary | Units::Counts)
        }
        (None, Some(units)) => matches!(units, VisibleUnits::Binary | VisibleUnits::Counts),
        (None, None) => {
            let survey = file.survey();
            survey.counts() || survey.within(0.0, 1.0) || file.rows.len() * file.columns() > MOST_UNASKED_CELLS
        }
    }
}

pub(crate) fn infer(source: &Source, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Schema> {
    let counts = options.visible_units.map_or(options.log_counts, |units| units == VisibleUnits::Counts);
    let text_column = options.column_kinds().any(|(_, kind)| kind == ColumnKind::Text);
    match source {
        Source::Array(file) if options.vocabulary.is_some() && could_be_words(file) => {
            documents::infer(source, options, notes)
        }
        Source::Array(_) | Source::Table(_) if counts || text_column => documents::infer(source, options, notes),
        Source::Texts(texts) if texts.reading == Reading::Sentence => sentences::infer(texts, options),
        Source::Sparse(_) | Source::Texts(_) => documents::infer(source, options, notes),
        Source::Array(file) => array::infer(file, options, notes),
        Source::Table(table) if table::is_only_text(table, options)? => documents::infer(source, options, notes),
        Source::Table(table) => table::infer(table, options, notes),
        Source::Ratings(list) => ratings::infer(list, options, notes),
        Source::Alignment(alignment) => Ok(sequences::infer(alignment, options)),
    }
}

/// The options that had no effect, and so show that the user expected something else of the file.
pub(crate) fn idle_options(source: &Source, schema: &Schema, options: &ReadOptions) -> Vec<&'static str> {
    let kind = schema.kind();
    let is_table = matches!(source, Source::Table(_));
    let is_pictures = matches!(source, Source::Array(ArrayFile { framing: Some(_), .. }));
    let units_fit = match kind {
        Kind::Ratings => options.visible_units.is_none_or(|units| units == VisibleUnits::Gaussian),
        Kind::Sequences => options.visible_units.is_none_or(|units| units == VisibleUnits::Categorical),
        _ => true,
    };
    let checks = [
        ("this choice of --visible-units", true, units_fit),
        ("--column", !options.column.is_empty(), is_table),
        ("--weights", options.weight_column().is_some(), is_table),
        ("--na-values", !options.na_values.is_empty(), is_table || kind == Kind::Ratings),
        ("--group", options.group.is_some(), is_table),
        ("--ratings", options.ratings, kind == Kind::Ratings),
        ("--identity", options.identity.is_some(), kind == Kind::Sequences),
        ("--alphabet", options.alphabet.is_some(), kind == Kind::Sequences),
        ("--vocabulary", options.vocabulary.is_some(), kind == Kind::Documents),
        ("--vocabulary-size", options.vocabulary_size.is_some(), kind == Kind::Documents),
        ("--log-counts", options.log_counts, kind == Kind::Documents),
        ("--whiten", options.whiten == Some(true), schema.is_whitened()),
        ("--patch", options.patch.is_some(), kind == Kind::Pictures),
        ("--features", options.features == Some(true), schema.is_described()),
        ("--context", options.context.is_some(), source.frames().is_some() && !is_pictures),
        ("--patches without --patch", options.patches.is_some(), options.patch.is_some()),
        (
            "--image-size",
            options.image_size.is_some(),
            matches!(source, Source::Array(ArrayFile { framing: Some(Framing::Scaled | Framing::Features), .. })),
        ),
    ];
    checks.into_iter().filter(|(_, given, applies)| *given && !applies).map(|(flag, ..)| flag).collect()
}

pub(crate) fn encode(
    source: &mut Source,
    schema: &Schema,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Encoded> {
    let mut encoded = match (&mut *source, &schema.form) {
        (Source::Table(table), Form::Table(form)) => table::encode(table, schema, form, notes)?.into(),
        (Source::Ratings(list), Form::Ratings(form)) => ratings::encode(list, schema, form, notes)?.into(),
        (Source::Alignment(alignment), Form::Sequences(form)) => {
            sequences::encode(alignment, schema, form, notes)?.into()
        }
        (Source::Texts(texts), Form::Documents(form)) if form.reading == Reading::Sentence => {
            sentences::encode(texts, form)?.into()
        }
        (Source::Array(_) | Source::Table(_) | Source::Sparse(_) | Source::Texts(_), Form::Documents(form))
            if form.reading != Reading::Sentence =>
        {
            documents::encode(source, schema, form, options, notes)?
        }
        (Source::Sparse(file), Form::Array(_)) => documents::encode_sparse(file, schema, file.first_index())?.into(),
        (_, Form::Documents(form)) if form.reading == Reading::Sentence => {
            refuse!("captions are a table or a text file")
        }
        (Source::Array(file), _) => array::encode(file, schema, notes)?,
        (Source::Table(table), _) => table::encode_as_array(table, schema, notes)?,
        (source, _) => {
            let kind = format!("{:?}", schema.kind()).to_lowercase();
            refuse!(
                "it holds {}, and the model's data is of the kind `{kind}`; give it such data",
                source.description()
            )
        }
    };
    if let Form::Sequences(form) = &schema.form {
        sequences::weigh(&mut encoded.rows, form, options, notes)?;
    } else if let Source::Table(table) = source {
        table::weigh_and_group(table, schema, options, &mut encoded.rows)?;
    }
    Ok(encoded)
}

/// Sparse cells from rows of (column, value) in ascending order of column.
pub(crate) fn sparse<Row: IntoIterator<Item = (u32, f32)>>(rows: impl IntoIterator<Item = Row>) -> Cells {
    listed(rows.into_iter().map(|row| row.into_iter().filter(|(_, value)| *value != 0.0)))
}

/// The same, with any zeros among them.
fn listed<Row: IntoIterator<Item = (u32, f32)>>(rows: impl IntoIterator<Item = Row>) -> Cells {
    let mut starts = vec![0];
    let mut columns = Vec::new();
    let mut values = Vec::new();
    for row in rows {
        for (column, value) in row {
            columns.push(column);
            values.push(value);
        }
        starts.push(columns.len());
    }
    Cells::Sparse { starts, columns, values }
}

/// Stores bits as bytes if none is missing, and counts as sparse rows.
pub(crate) fn compact(part: &mut Part) {
    let Cells::Floats(cells) = &part.cells else { return };
    match part.units {
        Units::Binary | Units::Spin if cells.iter().all(|&cell| cell == 0.0 || cell == 1.0) => {
            part.cells = Cells::Bytes(cells.iter().map(|&cell| 255 * cell as u8).collect());
        }
        Units::Counts => part.cells = sparse(cells.chunks(part.columns).map(|row| (0..).zip(row.iter().copied()))),
        _ => {}
    }
}
