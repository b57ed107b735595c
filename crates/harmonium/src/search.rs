//! The rows of a collection that are most like each query.

use crate::outputs::extension_among;
use crate::{Code, Data, InferOptions, Kind, Model, Observer, Result};
use harmonium_core::Run;
use harmonium_core::base::{isa, nearest};
use harmonium_core::dense::Observed;
use harmonium_core::rows::{Modality, Rows};
use harmonium_data::write_table;
use harmonium_report::Table;
use serde::Serialize;
use std::fmt;
use std::path::Path;

/// What a search found, to display, serialise or [write](Search::write).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Search {
    /// The number of matches for each query: as many as were asked for, if the collection has them.
    pub top: usize,
    /// If both files have labels: the share of matches that have a label of their query, over the labelled queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<f64>,
    /// The queries, in their order.
    pub queries: Vec<Query>,
}

/// One query and its matches.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Query {
    /// The row's id, user, record or file, or else its number from 1.
    pub name: String,
    /// The matches, best first.
    pub matches: Vec<Match>,
}

/// A row of the collection.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// Its index in the collection, from 0.
    pub row: usize,
    /// Its name, given as a query's is.
    pub name: String,
    /// The cosine between its features and the query's, from −1 to 1. For a caption model, the log-likelihood of the query's
    /// sentence given this picture.
    pub score: f32,
}

/// For each query, rows of the collection and their scores.
pub(crate) type Found = Vec<Vec<(usize, f32)>>;

impl Model {
    /// For each query, the `top` rows of the collection with the largest cosine between hidden means, from which the
    /// collection's average is first taken. Binary codes count as ±1, and so rank by Hamming distance.
    /// If the queries are the collection itself, no row is matched with itself.
    ///
    /// Of several inputs, those that a row lacks are inferred first. If one side has only words, rows are compared by their
    /// words, given or inferred. A caption model finds the pictures that make each query's sentence likeliest.
    pub fn search(
        &self,
        collection: &Data,
        queries: &Data,
        top: usize,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Search> {
        let names = collection.0.row_names();
        let mut query_names = queries.0.row_names();
        let found = match self.pictures_for(collection, queries, top, observer)? {
            Some(found) => {
                query_names =
                    (0..queries.rows()).map(|row| queries.0.caption(row).unwrap_or_default().into()).collect();
                found
            }
            None => self.like(collection, queries, top, options, observer)?,
        };
        let precision = collection.0.labels().zip(queries.0.labels()).map(|(labels, wanted)| {
            let labelled = found.iter().zip(&wanted).filter(|(_, wanted)| !wanted.is_empty());
            let pairs = labelled.flat_map(|(rows, wanted)| rows.iter().map(move |&(row, _)| (row, wanted)));
            let hits = pairs.clone().filter(|(row, wanted)| labels[*row].iter().any(|label| wanted.contains(label)));
            hits.count() as f64 / pairs.count() as f64
        });
        let top = found[0].len();
        let named = |(row, score): (usize, f32)| Match { row, name: names[row].clone(), score };
        let query = |(name, rows): (String, Vec<_>)| Query { name, matches: rows.into_iter().map(named).collect() };
        Ok(Search { top, precision, queries: query_names.into_iter().zip(found).map(query).collect() })
    }

    /// The words that the rows have, or else that `complete` gives them. Mean field would be quicker, but it settles on one reading of
    /// a picture, and finds far fewer of the right ones.
    fn words_of(&self, rows: &Rows, input: &Modality, options: &InferOptions, observer: &dyn Observer) -> Result<Rows> {
        let given = rows.only(input.parts.clone());
        if given.missing_cells() == 0 && (0..rows.len()).all(|row| rows.has(input, row)) {
            return Ok(given);
        }
        let (filled, _) = self.for_drawing().generate(rows, 0, options, Run::new(observer)?)?;
        Ok(filled[0].only(input.parts.clone()))
    }

    fn like(
        &self,
        collection: &Data,
        queries: &Data,
        top: usize,
        options: &InferOptions,
        observer: &dyn Observer,
    ) -> Result<Found> {
        // A few words leave a picture so uncertain that the code of the two would be that of one arbitrary guess.
        let inputs = self.schema.inputs().into_iter();
        let (worded, others): (Vec<_>, Vec<_>) = inputs.partition(|(_, own)| own.kind() == Kind::Documents);
        let only_words = |rows: &Rows| (0..rows.len()).all(|row| others.iter().all(|(input, _)| !rows.has(input, row)));
        let by_words =
            !others.is_empty() && (only_words(self.rows_of(queries)?) || only_words(self.rows_of(collection)?));
        let features = |data: &Data| {
            Result::Ok(match worded.first().filter(|_| by_words) {
                Some((input, _)) => {
                    let words = self.words_of(self.rows_of(data)?, input, options, observer)?;
                    Observed::of_range(&words, 0..words.len(), isa()?).cells.remove(0)
                }
                None => self.fitted.encode(
                    &*self.informed_cells(self.rows_of(data)?, observer)?,
                    None,
                    options,
                    Run::new(observer)?,
                )?,
            })
        };
        let identity = |data: &Data| (data.0.row_names(), harmonium_core::rows::fingerprint(&data.0.rows));
        let own = collection.rows() > 1 && identity(collection) == identity(queries);
        if own {
            observer.note("The queries are the collection itself, so no row is matched with itself.");
        }
        let sought = (!own).then(|| features(queries)).transpose()?;
        let bits = !by_words && self.fitted.code() == Some(Code::Binary);
        let mut found = nearest(&features(collection)?, sought.as_ref(), top, bits, Run::new(observer)?)?;
        found.iter_mut().flatten().for_each(|(_, cosine)| *cosine = cosine.clamp(-1.0, 1.0));
        Ok(found)
    }
}

impl Search {
    fn table(&self) -> Table {
        let lines = self.queries.iter().flat_map(|query| {
            (1..).zip(&query.matches).map(|(rank, found): (usize, _)| {
                vec![query.name.clone(), rank.to_string(), found.name.clone(), format!("{:.4}", found.score)]
            })
        });
        Table::new(&["query", "rank", "match", "score"], lines)
    }

    /// Checks, before long work, that the name is that of a table.
    #[doc(hidden)]
    pub fn check_output(path: impl AsRef<Path>) -> Result<()> {
        extension_among(path.as_ref(), &["csv", "tsv"]).map(drop)
    }

    /// Writes a `.csv` or `.tsv` table with a line for each match.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let Table { header, rows, .. } = self.table();
        Ok(write_table(path.as_ref(), &header, rows)?)
    }
}

/// The matches, without the precision.
impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.table().fmt(f)
    }
}
