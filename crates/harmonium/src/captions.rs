//! Sentences for pictures.

use crate::{Data, Model, Observer, Result};
use harmonium_core::backend::engine::isa;
use harmonium_core::infer::nearest_sentences;
use harmonium_core::models::three_way::{Wording, compose};
use serde::Serialize;
use std::path::Path;

/// How a picture's sentences are found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Captioning<'a> {
    /// The likeliest one that a beam search finds. A width of 3 suits most models.
    Best {
        /// The sentences that are kept at each word.
        beam: usize,
    },
    /// Random ones.
    Drawn {
        /// For each picture.
        count: usize,
        /// Seed of the draws.
        seed: u64,
    },
    /// Among the captions of the likest of these pictures, the one that is likeliest for each of its words.
    Nearest(&'a Data),
}

/// Sentences for some pictures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Captions<'a> {
    /// In the order of the pictures.
    pub captions: Vec<Caption>,
    #[serde(skip)]
    data: &'a Data,
}

/// One sentence for a picture.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Caption {
    /// The data's first row with that picture, from 0.
    pub row: usize,
    /// The sentence.
    pub caption: String,
    /// That of the sentence given the picture, in nats.
    pub log_likelihood: f64,
}

impl Model {
    /// A caption model's sentences for each picture of the data. Any captions that the data has are not looked at.
    pub fn caption<'a>(&self, data: &'a Data, how: Captioning, observer: &dyn Observer) -> Result<Captions<'a>> {
        let chosen = data.0.distinct_rows();
        let rows = self.rows_of(data)?.select(&chosen);
        let composed = |wording: Wording| -> Result<Vec<Vec<(String, f64)>>> {
            let all = compose(&self.fitted, &rows, wording, isa()?, observer)?.into_iter();
            Ok(all
                .map(|own| own.iter().map(|each| (self.schema.sentence(&each.tokens), each.log_p)).collect())
                .collect())
        };
        let found = match how {
            Captioning::Best { beam } => composed(Wording::Best { beam })?,
            Captioning::Drawn { count, seed } => composed(Wording::Drawn { count, seed })?,
            Captioning::Nearest(known) => {
                let all = nearest_sentences(&self.fitted, [&rows, self.rows_of(known)?], isa()?, observer)?.into_iter();
                all.map(|(row, log_p)| vec![(known.0.caption(row).unwrap_or_default().to_owned(), log_p)]).collect()
            }
        };
        let of_row = |(row, own): (usize, Vec<_>)| {
            own.into_iter().map(move |(caption, log_likelihood)| Caption { row, caption, log_likelihood })
        };
        Ok(Captions { captions: chosen.into_iter().zip(found).flat_map(of_row).collect(), data })
    }
}

impl Captions<'_> {
    /// Writes a `.csv` or `.tsv` table, which can be read as captions again.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let line = |each: &Caption| (each.row, vec![each.caption.clone(), format!("{:.3}", each.log_likelihood)]);
        let header = ["caption", "log_likelihood"].map(String::from);
        Ok(self.data.0.write_lines(path.as_ref(), &header, self.captions.iter().map(line).collect())?)
    }
}
