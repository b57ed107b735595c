//! Several named inputs as one data set.
//!
//! One input leads: it has the rows and their names. Each of the others is read alone, and then its rows are put beside the
//! leading ones that they belong to. Beside captions, a picture has a row for each of its sentences.

mod links;
mod lists;
mod members;

use std::sync::Arc;

use harmonium_core::models::Family;
use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use members::Member;
pub(crate) use members::needs;

use crate::coding::compact;
use crate::dataset::Origin;
use crate::error::{Outcome, Problem};
use crate::formats::Source;
use crate::schema::{DocumentsForm, Form, InputForm, Layer, Reading, SeveralForm};
use crate::tensor::cell_count;
use crate::{Dataset, Error, Input, Kind, Purpose, ReadOptions, Schema};

fn has_sentences(schema: &Schema) -> bool {
    matches!(schema.forms()[0].0, Form::Documents(DocumentsForm { reading: Reading::Sentence, .. }))
}

fn is_empty(part: &Part, row: usize) -> bool {
    let mut empty = true;
    part.for_each_nonzero(row, |_, _| empty = false);
    empty
}

/// Gathers a layer's cells from the rows of a part that `places` names. A row without a place is missing, or for counts
/// is an empty document.
fn spread(layer: &Layer, part: Option<&Part>, places: &[Option<usize>]) -> Part {
    let units = layer.units;
    let columns = layer.columns;
    let Some(part) = part else { return Part::absent(units, columns, places.len()) };
    if let Some(rows) = places.iter().copied().collect::<Option<Vec<usize>>>() {
        return part.select(&rows);
    }
    let entries = |place: &Option<usize>| {
        let mut all = Vec::new();
        place.iter().for_each(|&row| part.for_each_nonzero(row, |at, x| all.push((at as u32, x))));
        all
    };
    let cells = |place: &Option<usize>| place.map_or(vec![f32::NAN; columns], |row| part.row(row));
    let cells = match units {
        Units::Counts => crate::coding::sparse(places.iter().map(entries)),
        _ => Cells::Floats(places.iter().flat_map(cells).collect()),
    };
    Part { units, columns, cells }
}

/// The schema of inputs that were each read by their own.
fn schema_of(members: &[Member]) -> Result<Schema, Error> {
    let mut members = Vec::from_iter(members);
    let counts = |member: &&Member| member.data.schema.layers[0].units == Units::Counts;
    members.sort_by_key(|member| (!counts(member), &member.name));
    if counts(&members[1]) {
        let name = &members[1].name;
        return Err(Error::Argument(format!(
            "only one input can hold word counts; add --for {name}:visible-units=binary"
        )));
    }
    let first = &members[0].data;
    let lengths = Vec::from_iter((0..first.rows.len()).map(|row| first.rows.length(row)).filter(|&words| words > 0.0));
    let mean = (lengths.iter().map(|&words| f64::from(words)).sum::<f64>() / lengths.len() as f64).round().max(1.0);
    let input = |Member { name, data, .. }: &&Member| InputForm {
        name: name.clone(),
        layers: data.schema.layers.len(),
        form: data.schema.form.clone(),
    };
    let usual_words = if counts(&members[0]) && !has_sentences(&first.schema) { mean as u32 } else { 0 };
    let form = Form::Several(SeveralForm { inputs: members.iter().map(input).collect(), usual_words });
    Ok(Schema { form, layers: members.iter().flat_map(|member| member.data.schema.layers.clone()).collect() })
}

/// Joins the members into one dataset. The first member leads, and `leading` is its row for each joined row. Every
/// member's `places` has one entry for each of those.
fn assemble(members: &[Member], leading: &[usize], schema: Schema) -> Outcome<Dataset> {
    let mut whole = members[0].data.select(leading);
    let mut parts = Vec::new();
    whole.notes = Vec::new();
    whole.rows.parts = Vec::new();
    for (input, own) in schema.inputs() {
        let member = members.iter().find(|member| member.name == input.name);
        let mut places = member.map_or(vec![None; leading.len()], |member| member.places.clone());
        let picked: Option<Vec<usize>> = places.iter().copied().collect();
        whole.origins.push(member.zip(picked).map(|(Member { data, .. }, picked)| Origin {
            source: Arc::clone(&data.source),
            picked,
            white: data.white,
        }));
        if let Some(Member { data, .. }) = member {
            places.iter_mut().for_each(|place| {
                *place = place.filter(|&row| own.kind() != Kind::Documents || !is_empty(&data.rows.parts[0], row))
            });
            whole.notes.extend(data.notes.iter().map(|note| format!("{}: {note}", input.name)));
            if let absent @ 1.. = places.iter().filter(|place| place.is_none()).count() {
                whole.notes.push(format!("{}: It is absent from {absent} of the {} rows.", input.name, places.len()));
            }
            if let Some(given) = data.given.as_ref().filter(|_| whole.given.is_none()) {
                let mut labels = vec![None; members[0].data.rows.len()];
                leading
                    .iter()
                    .zip(&member.map_or(Vec::new(), |member| member.places.clone()))
                    .for_each(|(&row, place)| labels[row] = place.and_then(|at| given[at].clone()));
                whole.given = Some(Arc::new(labels));
            }
        }
        for (k, layer) in own.layers.iter().enumerate() {
            cell_count(&[places.len(), if layer.units == Units::Counts { 1 } else { layer.columns }])?;
            parts.push(spread(layer, member.map(|member| &member.data.rows.parts[k]), &places));
        }
    }
    parts.iter_mut().for_each(compact);
    if leading.windows(2).any(|pair| pair[0] == pair[1]) && whole.rows.groups.is_none() {
        whole.rows.groups = Some(leading.iter().map(|&row| row as u32).collect());
    }
    whole.rows.parts = parts;
    whole.rows.usual_words = if let Form::Several(several) = &schema.form { several.usual_words } else { 0 };
    let files = members.iter().filter_map(|member| member.file.clone()).collect();
    Ok(Dataset { schema, files, ..whole })
}

impl Dataset {
    /// Reads inputs that are given as (name, file), and matches their rows. With a schema, any may be left out.
    pub fn read_inputs(
        named: &[(&str, &str)],
        schema: Option<&Schema>,
        options: &ReadOptions,
    ) -> Result<Dataset, Error> {
        Dataset::take_inputs(
            &Vec::from_iter(named.iter().map(|&(name, file)| (name, Input::Named(file)))),
            schema,
            options,
        )
    }

    /// Like [`Dataset::read_inputs`], but each input may be a file or values in memory.
    pub fn take_inputs(
        named: &[(&str, Input)],
        schema: Option<&Schema>,
        options: &ReadOptions,
    ) -> Result<Dataset, Error> {
        options.validate()?;
        schema.map_or(Ok(()), Schema::validate)?;
        let captions = schema.map_or(options.model == Some(Family::Caption), has_sentences);
        let mut read = members::read(named, schema, options, captions);
        // No model says how to read inputs that are to be split, and only captions have several lines for a row.
        if read.is_err() && options.purpose == Purpose::Split && named.iter().any(|(name, _)| *name == "text") {
            read = members::read(named, schema, options, true).or(read);
        }
        let (members, leading) = read?;
        let schema = schema.cloned().map_or_else(|| schema_of(&members), Ok)?;
        assemble(&members, &leading, schema).map_err(|problem: Problem| problem.reading(named[0].1))
    }

    /// These rows as one input of a schema, with the others absent.
    pub(crate) fn with_others_absent(self, name: &str, schema: &Schema) -> Result<Dataset, Error> {
        let leading = Vec::from_iter(0..self.rows.len());
        let places = leading.iter().copied().map(Some).collect();
        let member = Member { name: name.into(), places, data: self, file: None };
        assemble(&[member], &leading, schema.clone()).map_err(|problem| problem.reading(name))
    }

    /// For a caption model, a row's caption as it was written.
    pub fn caption(&self, row: usize) -> Option<&str> {
        let Origin { source, picked, .. } = self.origins.first()?.as_ref()?;
        if let Source::Texts(texts) = &**source { Some(&texts.texts[picked[row]]) } else { None }
    }

    /// For a gated model whose x and y are of one kind, the rows one step later: each y has become the x, and the y is
    /// missing.
    pub fn advanced(&self) -> Option<Rows> {
        let [(_, x), (_, y)] = &self.schema.inputs()[..] else { return None };
        let absent = Part::absent(y.layers[0].units, y.layers[0].columns, self.rows.len());
        (x == y).then(|| Rows::new(vec![self.rows.parts[1].clone(), absent]))
    }
}
