//! Data that is too large to hold. A sample decides how it is read, and its rows are then read a window at a time.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use harmonium_core::learn::Pages;
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;

use super::Piece;
use crate::coding::columns::MOST_CATEGORIES;
use crate::error::{Outcome, Problem, refuse};
use crate::formats::Source;
use crate::formats::folder::Folder;
use crate::formats::patches::Patches;
use crate::formats::shards::{Shards, is_shard};
use crate::options::ColumnKind;
use crate::{Dataset, Error, Kind, ReadOptions, Schema, VisibleUnits};

/// The bytes in the sample, and by default in a window. Data of up to eight times as many is read whole.
const WINDOW: usize = 32 << 20;

/// A handle to all the rows of large data, of which a [`Dataset`] holds only a sample.
#[derive(Debug)]
pub struct Large {
    name: String,
    shards: Shards,
    schema: Schema,
    options: ReadOptions,
    white: f64,
    /// The row number in the whole data of each row of the sample.
    pub sampled: Vec<usize>,
    /// The number of rows to hold in memory at once.
    pub window: usize,
}

fn stretches(shards: &Shards) -> usize {
    if shards.is_table() { 16 } else { 256 }
}

fn shards_of(spec: &str, schema: Option<&Schema>, options: &ReadOptions) -> Outcome<Shards> {
    let path = Path::new(spec);
    let folder = match path.metadata()?.is_dir() {
        true => Shards::among(&Folder::list(path)?),
        false => is_shard(path).then(|| Folder::of_one(path)),
    };
    let Some(folder) = folder.filter(|_| options.format.is_none()) else {
        refuse!("only .npy and Parquet files, and folders of them, can be read a window at a time");
    };
    if options.labels.is_some() || Patches::wanted(schema, options).is_some() {
        refuse!("labels and patches need all the rows at once");
    }
    Shards::open(folder)
}

/// The runs of consecutive numbers.
fn runs(rows: &BTreeSet<usize>) -> Vec<Range<usize>> {
    Vec::from_iter(rows).chunk_by(|a, b| *a + 1 == **b).map(|run| *run[0]..run[0] + run.len()).collect()
}

/// The row with the highest value of an array, which sets the number of its categories.
fn row_with_highest(shards: &Shards, window: usize) -> Outcome<usize> {
    let mut highest = f64::NEG_INFINITY;
    let mut row = 0;
    for first in (0..shards.rows()).step_by(window) {
        let own = first..shards.rows().min(first + window);
        let Source::Array(file) = shards.read(&[own])? else { break };
        for (at, value) in file.tensor.values().enumerate() {
            if value > highest {
                highest = value;
                row = first + at / file.tensor.width();
            }
        }
    }
    Ok(row)
}

/// Reads a sample of the data, if it should be streamed.
pub(crate) fn sample(
    spec: &str,
    schema: Option<&Schema>,
    options: &ReadOptions,
    build: impl Fn(Source, Vec<String>) -> Outcome<Dataset>,
) -> Outcome<Option<Dataset>> {
    let unable = |Problem(cause)| match options.window {
        Some(_) => Err(Problem(format!("{cause}; leave out --window"))),
        None => Ok(None),
    };
    if options.window == Some(0) || options.window.is_none() && options.readers == 0 {
        return Ok(None);
    }
    let shards = match shards_of(spec, schema, options) {
        Ok(shards) => shards,
        Err(problem) => return unable(problem),
    };
    let rows = shards.rows();
    let usual = (WINDOW / shards.row_size()).max(256);
    if rows <= options.window.unwrap_or(if options.readers > 1 { usual } else { 8 * usual }) {
        return Ok(None);
    }
    let count = stretches(&shards);
    let window = options.window.unwrap_or(usual * options.readers);
    let edge = |k: usize| (k as u128 * rows as u128 / count as u128) as usize;
    let mut sampled =
        BTreeSet::from_iter((0..count).flat_map(|k| edge(k)..edge(k + 1).min(edge(k) + usual.div_ceil(count))));
    if schema.is_none() && shards.is_table() {
        let asks_for_categories = options.visible_units == Some(VisibleUnits::Categorical)
            || options.column_kinds().any(|(_, kind)| kind == ColumnKind::Categorical);
        sampled.extend(shards.rows_with_all_values(MOST_CATEGORIES, asks_for_categories)?);
    }
    let read = |sampled: &BTreeSet<usize>| {
        let size = sampled.len();
        let note = format!(
            "The {rows} rows are read {window} at a time. A sample of {size} stands for them all in the notes below."
        );
        build(shards.read(&runs(sampled))?, vec![note])
    };
    let mut data = read(&sampled)?;
    let has_categories = matches!(data.schema.layers[0].units, Units::Categorical(_));
    if schema.is_none() && !shards.is_table() && has_categories && sampled.insert(row_with_highest(&shards, usual)?) {
        data = read(&sampled)?;
    }
    let sampled = Vec::from_iter(sampled);
    if matches!(data.schema.kind(), Kind::Documents | Kind::Ratings | Kind::Sequences) || data.rows.groups.is_some() {
        return unable(Problem("documents, ratings, sequences and groups need all the rows at once".into()));
    }
    let name = spec.into();
    let schema = data.schema.clone();
    let options = options.clone();
    let white = data.white;
    data.large = Some(Arc::new(Large { name, shards, schema, options, white, sampled, window }));
    Ok(Some(data))
}

impl Large {
    fn code(&self, ranges: &[Range<usize>]) -> Outcome<Dataset> {
        let mut source = self.shards.read(ranges)?;
        if let Source::Array(file) = &mut source {
            file.grey = self.white > 1.0;
        }
        let data = Dataset::of(source, Some(&self.schema), &self.options, Vec::new())?;
        if data.white > self.white {
            refuse!("it has grey levels, where the sample had only 0 and 1; use one scale for all rows");
        }
        Ok(data)
    }

    fn part(&self, ranges: &[Range<usize>]) -> Result<Dataset, Error> {
        // An array's message counts rows from the start of what was read.
        let locate = |range: &Range<usize>| {
            Some(self.code(std::slice::from_ref(range)).err()?.within(format!("after row {}", range.start)))
        };
        let located = |problem| ranges.iter().filter(|_| !self.shards.is_table()).find_map(locate).unwrap_or(problem);
        self.code(ranges).map_err(|problem| located(problem).reading(&self.name))
    }

    /// Reads all the rows in order, `size` at a time. What the parts write to one path is joined, and the file appears
    /// when the last part has been written.
    pub fn parts(&self, size: usize) -> impl Iterator<Item = Result<Dataset, Error>> {
        let rows = self.rows();
        let spools = Arc::default();
        (0..rows).step_by(size).map(move |first| {
            let own = first..rows.min(first + size);
            let piece = Piece { rows: own.clone(), total: rows, spools: Arc::clone(&spools) };
            Ok(Dataset { piece: Some(piece), ..self.part(&[own])? })
        })
    }
}

impl Pages for Large {
    fn rows(&self) -> usize {
        self.shards.rows()
    }

    fn stretches(&self) -> usize {
        stretches(&self.shards)
    }

    fn read(&self, ranges: &[Range<usize>]) -> harmonium_core::Result<Rows> {
        self.part(ranges).map(|data| data.rows).map_err(|error| harmonium_core::Error::Unsuitable(error.to_string()))
    }
}
