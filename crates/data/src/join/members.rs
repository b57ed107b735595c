//! Reading each of several inputs, and finding its rows' places.

use std::sync::Arc;

use harmonium_core::models::Family;

use super::links::{Links, link};
use super::lists;
use crate::coding::{idle_options, label_column, may_name_people};
use crate::dataset::InputFile;
use crate::error::{Outcome, Problem, refuse};
use crate::formats::{ArrayFile, Container, Format, Source, folder};
use crate::options::input_named;
use crate::schema::Reading;
use crate::words::{self, counted, excerpt, listed};
use crate::{Dataset, Error, Input, Kind, Purpose, ReadOptions, Schema, VisibleUnits, open};

/// The input whose consecutive rows are a gated model's pairs.
const FRAMES: &str = "frames";

#[derive(Clone)]
pub(super) struct Member {
    pub name: String,
    pub data: Dataset,
    /// For each joined row, this input's row that belongs to it, if any.
    pub places: Vec<Option<usize>>,
    pub file: Option<InputFile>,
}

/// An input that has been read.
struct Read {
    data: Dataset,
    /// The leading row of each row, unless they go by position.
    links: Option<Links>,
    /// The file's original content and the row of each of its lines, if the rows were derived from it.
    original: Option<(Source, Vec<usize>)>,
    /// A table's column that gives the leading rows by their numbers.
    numbering: Option<usize>,
}

struct Opened<'a> {
    name: String,
    spec: Input<'a>,
    schema: Option<Schema>,
    options: ReadOptions,
    source: Source,
    notes: Vec<String>,
}

fn misuse<T>(message: String) -> Result<T, Error> {
    Err(Error::Argument(message))
}

/// The message that says which inputs a gated or a caption model must be given.
pub(crate) fn needs(family: Family) -> String {
    let inputs = if family == Family::Gated { "x=DATA y=DATA, or frames=DATA" } else { "image=DATA text=TABLE" };
    format!("a {family} model takes {inputs}")
}

fn check_names(names: &[String], schema: Option<&Schema>, options: &ReadOptions) -> Result<(), Error> {
    let counts = words::tally(names.iter().map(String::as_str));
    let sorted = Vec::from_iter(counts.keys().copied());
    if let Some((name, _)) = counts.iter().find(|(_, count)| **count > 1) {
        return misuse(format!("the input {name} is given twice"));
    } else if let Some(text) = options.for_input.iter().find(|text| !names.contains(&input_named(text))) {
        return misuse(format!("--for {text} names none of the inputs, which are {}", listed(names)));
    }
    match (options.model.filter(|_| schema.is_none()), &sorted[..]) {
        (Some(Family::Gated), ["x", "y"] | [FRAMES]) | (Some(Family::Caption), ["image", "text"]) => Ok(()),
        (Some(family @ (Family::Gated | Family::Caption)), _) => misuse(needs(family)),
        _ if names.len() > usize::from(schema.is_none()) => Ok(()),
        _ => misuse("give NAME=DATA for each of two or more inputs, or else one file without a name".into()),
    }
}

fn open<'a>(name: &str, spec: Input<'a>, whole: Option<&Schema>, options: &ReadOptions) -> Result<Opened<'a>, Error> {
    let stands_for = if name == FRAMES && whole.is_some_and(|whole| whole.input(FRAMES).is_err()) { "x" } else { name };
    let schema = whole.map(|whole| whole.input(stands_for)).transpose()?.map(|(.., own)| own);
    let mut options = options.of_input(name)?;
    let mut notes = Vec::new();
    let free = options.features.is_none()
        && options.patch.or(options.image_size).is_none()
        && options.model != Some(Family::Gated);
    let path = if let Input::Named(spec) = spec { open::split_spec(spec).0 } else { "".as_ref() };
    let pictured = folder::Folder::list(path).is_ok_and(|all| all.files.iter().any(|file| folder::is_picture(file)));
    if free && (pictured || Format::of(path).is_some_and(Format::holds_picture)) {
        options.features = Some(true);
    }
    let source = spec.open(schema.as_ref(), &options, &mut notes).map_err(|problem| problem.reading(spec))?;
    if free {
        let is_colour =
            |file: &ArrayFile| file.framing.is_some() || matches!(file.tensor.picture_shape(), Some((.., 3)));
        // A split of an array is written from what was read, so its pixels must not be replaced by features.
        let keeps_pixels = options.purpose == Purpose::Split && source.folder().is_none();
        options.features = matches!(&source, Source::Array(file) if is_colour(file) && !keeps_pixels).then_some(true);
    }
    if let Source::Array(file) = &source
        && options.model != Some(Family::Gated)
        && options.visible_units.is_none()
        && file.tensor.shape.len() == 2
        && file.tensor.values().any(|value| value.fract() > 0.0)
    {
        // Histograms and the like lie within 0 to 1 too, but vary far too little to pass as probabilities.
        options.visible_units = Some(VisibleUnits::Gaussian);
    }
    Ok(Opened { name: name.into(), spec, schema, options, source, notes })
}

impl Opened<'_> {
    fn read(mut self, lead: Option<&Dataset>, sentences: bool) -> Outcome<Read> {
        let mut links = lead.map(|lead| link(&mut self.source, lead)).transpose()?.flatten();
        let naming = links.as_ref().and_then(|links| links.column);
        let is_worded = self.schema.as_ref().is_none_or(|schema| schema.kind() == Kind::Documents);
        let numbering = links.as_ref().filter(|links| links.are_numbers).and(naming);
        let mut converted = None;
        match &mut self.source {
            Source::Table(table) if sentences => {
                let texts = lists::captions(table, naming, &self.options)?;
                converted = Some((Source::Texts(texts), Vec::from_iter(0..table.rows())));
            }
            Source::Table(table) => match &lists::tag_columns(table, &self.name, naming)[..] {
                columns @ [_, ..] if is_worded && self.options.column.is_empty() => {
                    let (texts, of_texts, of_lines) = lists::tags(table, columns, links, self.schema.is_some());
                    converted = Some((Source::Texts(texts), of_lines));
                    links = of_texts;
                }
                _ => self.options.column.extend(naming.map(|column| format!("{}=ignore", table.names[column]))),
            },
            Source::Texts(texts) if sentences => texts.reading = Reading::Sentence,
            source if sentences => {
                refuse!("it holds {}, and captions are a table or a text file", source.description())
            }
            Source::Array(file) if file.tensor.shape.len() == 1 && self.options.purpose == Purpose::Split => {
                let mut column = file.tensor.clone();
                column.shape.push(1);
                let rows = Vec::from_iter(0..column.rows());
                converted = Some((Source::Array(ArrayFile::new(column, Container::Npy)), rows));
            }
            _ => {}
        }
        let original = converted.map(|(source, rows)| (std::mem::replace(&mut self.source, source), rows));
        let data = Dataset::of(self.source, self.schema.as_ref(), &self.options, self.notes)?;
        Ok(Read { data, links, original, numbering })
    }
}

/// For each leading row, the rows of a member that belong to it.
fn rows_by_lead(
    data: &mut Dataset,
    links: Option<Links>,
    (lead, count): (&str, usize),
    many: bool,
) -> Outcome<Vec<Vec<usize>>> {
    let Some(Links { rows, column, .. }) = links else {
        if data.rows.len() != count {
            let rows = counted(data.rows.len(), "row");
            refuse!(
                "it has {rows} and {lead} has {count}; give as many, or a table with a column `row` or of file names"
            );
        }
        return Ok((0..count).map(|row| vec![row]).collect());
    };
    let mut all = vec![Vec::new(); count];
    let mut unmatched = Vec::new();
    for (row, (name, place)) in rows.iter().enumerate() {
        match place {
            Some(place) if !many && !all[*place].is_empty() => {
                refuse!("it has two rows for {}; keep one", excerpt(name))
            }
            Some(place) => all[*place].push(row),
            None => unmatched.push(name),
        }
    }
    unmatched.dedup();
    if !unmatched.is_empty() {
        // Notes are shown in the report, so they must not quote people's names.
        let are_people =
            matches!((&*data.source, column), (Source::Table(table), Some(at)) if may_name_people(table, at));
        let names = if are_people { String::new() } else { format!(": {}", listed(&unmatched)) };
        data.notes.push(format!("Left out {} that {lead} lacks{names}.", counted(unmatched.len(), "name")));
    }
    Ok(all)
}

/// Reads all the inputs. Returns them with the leading one first, and the leading input's row for each joined row.
pub(super) fn read(
    named: &[(&str, Input)],
    schema: Option<&Schema>,
    options: &ReadOptions,
    captions: bool,
) -> Result<(Vec<Member>, Vec<usize>), Error> {
    let names = Vec::from_iter(named.iter().map(|(name, _)| name.trim().to_lowercase()));
    check_names(&names, schema, options)?;
    let opened = names.iter().zip(named).map(|(name, (_, spec))| open(name, *spec, schema, options));
    let mut opened = opened.collect::<Result<Vec<_>, _>>()?;
    let is_sentences = |name: &str| captions && name == "text";
    opened.sort_by_key(|each| {
        let is_list =
            matches!(&each.source, Source::Table(table) if !lists::tag_columns(table, &each.name, None).is_empty());
        let is_table = matches!(each.source, Source::Table(_));
        (is_sentences(&each.name), each.source.folder().is_none(), is_table, is_list, each.name.clone())
    });
    let has_labels = |each: &Opened| matches!((&each.source, &options.labels), (Source::Table(table), Some(spec)) if label_column::column_named(table, spec).is_some());
    let labelled = opened.iter().position(has_labels).unwrap_or(0);
    opened[labelled].options.labels.clone_from(&options.labels);

    let mut members = Vec::<Member>::new();
    let mut lists = Vec::new();
    let mut idle = Vec::new();
    for mut each in opened {
        let name = each.name.clone();
        let spec = each.spec;
        let own = each.options.clone();
        if options.model == Some(Family::Gated)
            && let Some(first) = members.first().filter(|first| are_alike(&first.data, &each.source))
        {
            each.schema.get_or_insert(first.data.schema.clone());
        }
        let Read { data, links, original, numbering } = each
            .read(members.first().map(|lead| &lead.data), is_sentences(&name))
            .map_err(|problem| problem.reading(spec))?;
        let mut data = data.labelled(own.labels.as_deref(), &own)?;
        let lead = members.first().map_or((&name[..], data.rows.len()), |lead| (&lead.name, lead.data.rows.len()));
        let rows = rows_by_lead(&mut data, links, lead, is_sentences(&name))
            .map_err(|problem: Problem| problem.reading(spec))?;
        if let Some(first) = members.first().filter(|_| rows.iter().any(Vec::is_empty)) {
            let alone = first.data.impersonal_row_names().into_iter().zip(&rows).filter(|(_, own)| own.is_empty());
            data.notes.push(format!("It has nothing for {}.", listed(&Vec::from_iter(alone.map(|(name, _)| name)))));
        }
        idle.push(idle_options(&data.source, &data.schema, &own));
        let file = (options.purpose == Purpose::Split).then(|| file_of(&name, &data, original, &rows, numbering));
        lists.push(rows);
        members.push(Member { name, data, places: Vec::new(), file });
    }
    if let Some(flag) = idle[0].iter().find(|flag| schema.is_none() && idle.iter().all(|own| own.contains(flag))) {
        return misuse(format!("{flag} applies to none of these inputs; leave it out"));
    }
    let last = &lists[lists.len() - 1];
    let leading = Vec::from_iter((0..last.len()).flat_map(|row| vec![row; if captions { last[row].len() } else { 1 }]));
    for (member, rows) in members.iter_mut().zip(&lists) {
        member.places = match is_sentences(&member.name) {
            true => rows.concat().into_iter().map(Some).collect(),
            false => leading.iter().map(|&row| rows[row].first().copied()).collect(),
        };
    }
    let is_frames = names == [FRAMES] && schema.is_none_or(|schema| schema.input(FRAMES).is_err());
    if is_frames {
        in_pairs(members.remove(0), schema).map_err(|problem| problem.reading(named[0].1))
    } else {
        Ok((members, leading))
    }
}

/// A member's file. `rows` are the member's for each leading row.
fn file_of(
    name: &str,
    data: &Dataset,
    original: Option<(Source, Vec<usize>)>,
    rows: &[Vec<usize>],
    numbering: Option<usize>,
) -> InputFile {
    let mut leads = vec![None; data.rows.len()];
    for (lead, own) in rows.iter().enumerate() {
        own.iter().for_each(|&row| leads[row] = Some(lead));
    }
    let mut data = data.clone();
    if let Some((source, of_lines)) = original {
        leads = of_lines.into_iter().map(|row| leads[row]).collect();
        data.source = Arc::new(source);
        data.picked = (0..leads.len()).collect();
    }
    InputFile { name: name.into(), data, leads, numbering }
}

/// Whether a source has rows of the same shape as some data, so that one schema can serve both.
fn are_alike(data: &Dataset, source: &Source) -> bool {
    match (&*data.source, source) {
        (Source::Array(one), Source::Array(other)) => {
            (one.tensor.shape.get(1..), one.tensor.element) == (other.tensor.shape.get(1..), other.tensor.element)
        }
        (Source::Table(one), Source::Table(other)) => one.names == other.names,
        _ => false,
    }
}

/// Pairs each frame, as an x, with the next frame of its group as the y.
fn in_pairs(frames: Member, schema: Option<&Schema>) -> Outcome<(Vec<Member>, Vec<usize>)> {
    if schema.is_some_and(|schema| schema.input("y").ok().is_none_or(|(.., y)| y != frames.data.schema)) {
        refuse!("the model's x and y are of different kinds, so they cannot be frames of one sequence");
    }
    let groups = frames.data.rows.groups.as_ref();
    let follows = |&row: &usize| groups.is_none_or(|groups| groups[row] == groups[row + 1]);
    let firsts = Vec::from_iter((0..frames.data.rows.len() - 1).filter(follows));
    if firsts.is_empty() {
        refuse!("no frame has one after it; give two or more");
    }
    let member = |name: &str, ahead: usize| {
        let places = firsts.iter().map(|row| Some(row + ahead)).collect();
        let notes = frames.data.notes[..(1 - ahead) * frames.data.notes.len()].to_vec();
        Member { name: name.into(), places, data: Dataset { notes, ..frames.data.clone() }, file: None }
    };
    Ok((vec![member("x", 0), member("y", 1)], firsts))
}
