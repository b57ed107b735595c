//! Tables, whose columns each have their own units.

use std::collections::HashMap;

use harmonium_core::rows::Rows;
use harmonium_core::units::Units;
use rayon::prelude::*;

use super::columns::{self, Guess};
use super::{Encoded, array, documents, label_column, table_cells};
use crate::error::{Outcome, refuse};
use crate::formats::{ArrayFile, Container};
use crate::number::{self, Survey};
use crate::options::ColumnKind;
use crate::schema::{Column, Form, Layer, Role, Scale, TableForm};
use crate::table::Table;
use crate::tensor::{Element, Tensor};
use crate::words::{self, Names, listed};
use crate::{ReadOptions, Schema, VisibleUnits};

/// How a column is modelled or, as the error, its role as weights or groups.
type Reading = Result<Guess, Role>;

/// The most columns of numbers, and of categories with none of numbers, in a table whose columns are coded. Wider ones are pixels,
/// spectra or genes.
pub(super) const MOST_CODED: [usize; 2] = [500, 300];

/// The columns that `--column` names. Unless a column has that very name, each `*` in it stands for anything.
fn columns_named(table: &Table, name: &str) -> Outcome<Vec<usize>> {
    let pattern = name.trim().to_lowercase();
    let pieces = Vec::from_iter(pattern.split('*'));
    let fits = |own: String| {
        let [first, middle @ .., last] = &pieces[..] else { return None };
        let rest = own.strip_prefix(first)?.strip_suffix(last)?;
        middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).map(drop)
    };
    let found = Vec::from_iter((0..table.width()).filter(|&column| fits(table.names[column].to_lowercase()).is_some()));
    if found.is_empty() || table.names.iter().any(|own| own == name) {
        Ok(vec![table.find(name, "column")?])
    } else {
        Ok(found)
    }
}

/// Reads each column as the user asked, or else as it looks. Also says which were guessed.
pub(super) fn readings(table: &Table, options: &ReadOptions) -> Outcome<Vec<(Reading, bool)>> {
    let find = |name: Option<&str>, flag| name.map(|name| table.find(name, flag)).transpose();
    let weights = find(options.weight_column(), "weights")?;
    let group = find(options.group.as_deref(), "group")?;
    let mut asked: HashMap<usize, ColumnKind> = HashMap::new();
    for (name, kind) in options.column_kinds() {
        asked.extend(columns_named(table, name)?.into_iter().map(|column| (column, kind)));
    }
    let for_all = match options.visible_units {
        None | Some(VisibleUnits::Counts | VisibleUnits::Ordered) => None,
        Some(VisibleUnits::Binary) => Some(ColumnKind::Binary),
        Some(VisibleUnits::Spin | VisibleUnits::Gaussian) => Some(ColumnKind::Numeric),
        Some(VisibleUnits::Categorical) => Some(ColumnKind::Categorical),
    };
    let label = options.labels.as_deref().and_then(|spec| label_column::column_named(table, spec));
    let reading = |column| {
        Ok(match (asked.get(&column), for_all) {
            _ if label == Some(column) => (Ok(Guess::Copied(label_column::ROLE.into())), false),
            _ if weights == Some(column) => (Err(Role::Weight), false),
            _ if group == Some(column) => (Err(Role::Group), false),
            (Some(&kind), _) => (Ok(columns::force(table, column, kind)?), false),
            (None, None) => (Ok(columns::guess(table, column)?), true),
            (None, Some(kind)) => match columns::guess(table, column) {
                Ok(Guess::Copied(reason)) => (Ok(Guess::Copied(reason)), true),
                // Words cannot be Gaussian, and keep their own units.
                Ok(words @ (Guess::Categories(_) | Guess::Binary(_)))
                    if options.visible_units == Some(VisibleUnits::Gaussian) && table.numbers(column).is_err() =>
                {
                    (Ok(words), true)
                }
                Ok(Guess::Numbers(_, scale)) if scale.is_time() => (Ok(Guess::Copied("dates".into())), true),
                _ => (Ok(columns::force(table, column, kind)?), true),
            },
        })
    };
    // Collecting twice reports the first bad column, whichever thread finished first.
    (0..table.width()).into_par_iter().map(reading).collect::<Vec<_>>().into_iter().collect()
}

/// Whether a table has a column of sentences, and nothing else to model.
pub(super) fn is_only_text(table: &Table, options: &ReadOptions) -> Outcome<bool> {
    let is_left_out = |(reading, _): &(Reading, bool)| match reading {
        Ok(Guess::Numbers(_, scale)) => scale.is_time(),
        Ok(Guess::Categories(labels)) => labels.len() > columns::MANY_CATEGORIES,
        Ok(Guess::Binary(_)) => false,
        Ok(Guess::Copied(_)) | Err(_) => true,
    };
    Ok(options.visible_units.is_none()
        && options.column.is_empty()
        && documents::text_column(table, None, options)?.is_some()
        && readings(table, options)?.iter().all(is_left_out))
}

/// What the table as a whole suggests for its columns of numbers. A column's units depend on the other columns too.
struct Context {
    units: Option<VisibleUnits>,
    /// Whether the table is mostly counts, such as pixels, among which a rare 1 is a count too.
    counts: bool,
}

impl Context {
    fn of(readings: &[(Reading, bool)], options: &ReadOptions) -> Context {
        let surveys = readings.iter().filter_map(|(reading, _)| match reading {
            Ok(Guess::Numbers(survey, _)) => Some(Some(*survey)),
            Ok(Guess::Binary(_) | Guess::Categories(_)) => Some(None),
            _ => None,
        });
        let surveys: Vec<Option<Survey>> = surveys.collect();
        let count = |test: fn(&Survey) -> bool| surveys.iter().flatten().filter(|survey| test(survey)).count();
        let spins = count(|survey| survey.signs) == surveys.len() && count(|survey| survey.lowest < 0.0) > 0;
        Context {
            units: options
                .visible_units
                .filter(|&units| units != VisibleUnits::Ordered)
                .or(spins.then_some(VisibleUnits::Spin)),
            counts: 2 * count(|survey| survey.counts() && !survey.bits()) > surveys.len().max(16),
        }
    }

    fn units(&self, survey: &Survey, scale: &Scale) -> (Units, Vec<String>) {
        let is_rare = scale.mean < 0.05;
        match self.units {
            _ if scale.calendar.is_some() => (Units::Gaussian, Vec::new()),
            Some(VisibleUnits::Spin) => (Units::Spin, Vec::new()),
            None if survey.bits() && !(self.counts && is_rare) => (Units::Binary, vec!["0".into(), "1".into()]),
            None if survey.signs && survey.lowest < survey.highest => (Units::Binary, vec!["-1".into(), "1".into()]),
            _ => (Units::Gaussian, Vec::new()),
        }
    }
}

pub(super) fn infer(table: &Table, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Schema> {
    let readings = readings(table, options)?;
    let context = Context::of(&readings, options);
    let mut layers: Vec<Layer> = Vec::new();
    let mut columns = Vec::new();
    let mut left_out = Vec::new();
    for (at, (reading, guessed)) in readings.into_iter().enumerate() {
        let name = &table.names[at];
        let is_numeral = |label: &String| number::parse_any(label).is_some();
        let strings = matches!(&reading, Ok(Guess::Categories(labels)) if labels.iter().any(is_numeral))
            && table.holds_strings(at);
        let scale = if let Ok(Guess::Numbers(_, scale)) = &reading { Some(scale.clone()) } else { None };
        let model = |units: Units, labels: Vec<String>| {
            let layer = layers.iter().position(|layer| layer.units == units).unwrap_or_else(|| {
                layers.push(Layer::new(units, 0));
                layers.len() - 1
            });
            layers[layer].columns += 1;
            layers[layer].scales.extend(scale.filter(|_| units == Units::Gaussian));
            Role::Modelled { layer, labels }
        };
        let role = match reading {
            Ok(Guess::Numbers(survey, scale)) => {
                let (units, labels) =
                    if guessed { context.units(&survey, &scale) } else { (Units::Gaussian, Vec::new()) };
                model(units, labels)
            }
            Ok(Guess::Binary(labels)) => model(Units::Binary, labels),
            Ok(Guess::Categories(labels)) => model(Units::Categorical(labels.len() as u16 + 1), labels),
            Ok(Guess::Copied(reason)) => {
                left_out.extend(guessed.then(|| format!("`{name}` ({reason})")));
                Role::Copied { reason }
            }
            Err(role) => role,
        };
        let filler = match &role {
            Role::Copied { reason } if table.header.is_some() => columns::filler(table, at, reason),
            _ => None,
        };
        let padded = match &role {
            Role::Modelled { labels, .. } if !labels.is_empty() => table.padded(at, labels),
            _ => Vec::new(),
        };
        columns.push(Column { name: name.clone(), role, strings, padded, filler });
    }
    let more = if left_out.len() > 12 { format!(" and {} more", left_out.len() - 12) } else { String::new() };
    let left_out = left_out[..left_out.len().min(12)].join(", ") + &more;
    if layers.is_empty() {
        refuse!(
            "no column is left to model{}{left_out}; pass --column NAME=categorical for categories, --column NAME=text \
             for documents, or --separator if the cells were not told apart",
            if left_out.is_empty() { "" } else { ": " }
        );
    }
    if !left_out.is_empty() {
        notes.push(format!("Not modelled, only copied to outputs: {left_out}. --column NAME=KIND changes that."));
    }
    let numbers = layers.iter().map(|layer| layer.scales.len()).sum::<usize>();
    let is_plain = |column: &Column| match &column.role {
        Role::Modelled { layer, labels } => labels.is_empty() == layers[*layer].is_real(),
        _ => true,
    };
    let is_narrow = if numbers > 0 { numbers <= MOST_CODED[0] } else { columns.len() <= MOST_CODED[1] };
    let coded =
        columns.iter().all(is_plain) && options.visible_units.map_or(is_narrow, |units| units == VisibleUnits::Ordered);
    let form = TableForm { named: table.header.is_some(), coded, columns, na_values: options.missing_words() };
    Ok(Schema { form: Form::Table(form), layers })
}

/// The table's column for each modelled one: by name if both sides have names, and otherwise by position.
fn match_columns(table: &Table, schema: &Schema, form: &TableForm) -> Outcome<Vec<usize>> {
    if form.named && table.header.is_some() {
        let names = Names::new(&table.names);
        let wanted = schema.header();
        let found: Vec<Option<usize>> = wanted.iter().map(|name| names.find(name)).collect();
        let uses = words::tally(found.iter().flatten());
        // Two names that differ only in case must not both settle for one column.
        let lacks =
            |(name, at): &(&String, &Option<usize>)| at.is_none_or(|at| uses[&at] > 1 && table.names[at] != **name);
        let absent: Vec<&String> = wanted.iter().zip(&found).filter(lacks).map(|(name, _)| name).collect();
        if !absent.is_empty() {
            refuse!(
                "it lacks the model's {} {}, and has {}; rename them, or add them with empty cells",
                if absent.len() == 1 { "column" } else { "columns" },
                listed(&absent),
                listed(&table.names)
            );
        }
        return Ok(found.into_iter().flatten().collect());
    }
    let modelled = (0..form.columns.len()).filter(|&at| matches!(form.columns[at].role, Role::Modelled { .. }));
    match table.width() {
        width if width == form.columns.len() => Ok(modelled.collect()),
        width if width == schema.columns() => Ok((0..width).collect()),
        width => refuse!(
            "its shape is {} × {width}, and the model needs rows of {}; give the columns of the training file",
            table.rows(),
            form.columns.len()
        ),
    }
}

pub(super) fn encode(table: &mut Table, schema: &Schema, form: &TableForm, notes: &mut Vec<String>) -> Outcome<Rows> {
    table.modelled = match_columns(table, schema, form)?;
    table_cells::encode(table, schema, notes)
}

/// Reads a table's numbers for a model that was trained on something else.
pub(super) fn encode_as_array(table: &mut Table, schema: &Schema, notes: &mut Vec<String>) -> Outcome<Encoded> {
    let names = Names::new(&table.names);
    let by_name = schema.vocabulary().and_then(|words| words.iter().map(|word| names.find(word)).collect());
    let is_numbers = |&column: &usize| columns::guess(table, column).map_or(true, |guess| guess.is_measure());
    let modelled: Vec<usize> = match by_name {
        Some(columns) => columns,
        None if table.width() == schema.columns() => (0..table.width()).collect(),
        None => (0..table.width()).filter(is_numbers).collect(),
    };
    table.modelled = modelled;
    let columns = table.modelled.iter().map(|&column| table.numbers(column)).collect::<Outcome<Vec<_>>>()?;
    let values = (0..table.rows()).flat_map(|row| columns.iter().map(move |column| column[row]));
    let tensor = Tensor::new(vec![table.rows(), columns.len()], Element::F64, values);
    array::encode(&mut ArrayFile::new(tensor, Container::Npy), schema, notes)
}

/// Takes weights and groups from the columns that the options name, or else those that the training file had.
pub(super) fn weigh_and_group(table: &Table, schema: &Schema, options: &ReadOptions, rows: &mut Rows) -> Outcome<()> {
    let column = |asked: Option<&str>, flag, role: Role| match (asked, &schema.form) {
        (Some(name), _) => table.find(name, flag).map(Some),
        (None, Form::Table(form)) => Ok(form.columns.iter().position(|column| column.role == role).and_then(|at| {
            match form.named && table.header.is_some() {
                true => Names::new(&table.names).find(&form.columns[at].name),
                false => (table.width() == form.columns.len()).then_some(at),
            }
        })),
        _ => Ok(None),
    };
    if let Some(column) = column(options.weight_column(), "weights", Role::Weight)?.filter(|_| !options.unweighted()) {
        let weights = table.numbers(column)?;
        if let Some(row) = weights.iter().position(|weight| weight.is_nan() || *weight < 0.0) {
            refuse!("{}; every row needs a weight of 0 or more, or pass --weights none", table.cite(row, column));
        }
        if weights.iter().all(|&weight| weight as f32 == 0.0) {
            refuse!("all weights in column `{}` are 0; correct them, or pass --weights none", table.names[column]);
        }
        rows.weights = Some(weights.iter().map(|&weight| weight as f32).collect());
    }
    if let Some(column) = column(options.group.as_deref(), "group", Role::Group)? {
        let mut numbers = HashMap::new();
        let number = |(row, value): (usize, Option<&str>)| {
            let next = numbers.len() as u32;
            // A row without a group is related to no other.
            *numbers.entry(value.map(words::key).ok_or(row)).or_insert(next)
        };
        rows.groups = Some(table.values(column).into_iter().enumerate().map(number).collect());
    }
    Ok(())
}
