//! Sentences for pictures.

use crate::search::Found;
use crate::{Data, Error, ErrorKind, Model, Observer, Result};
use harmonium_core::Run;
use harmonium_core::models::Wording;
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
    /// Sentences that are drawn at random.
    Drawn {
        /// The number of sentences for each picture.
        count: usize,
        /// Seed of the draws.
        seed: u64,
    },
    /// Among the captions of the most similar of these pictures, the one with the highest likelihood per word.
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
    /// The log-likelihood of the sentence given the picture, in nats.
    pub log_likelihood: f64,
}

impl Model {
    /// A caption model's sentences for each picture of the data. Any captions that the data has are not looked at.
    pub fn caption<'a>(&self, data: &'a Data, how: Captioning, observer: &dyn Observer) -> Result<Captions<'a>> {
        let model = self.fitted.caption_model()?;
        let chosen = data.0.distinct_rows();
        let rows = self.rows_of(data)?.select(&chosen);
        let composed = |wording: Wording| -> Result<Vec<Vec<(String, f64)>>> {
            let all = model.compose(&rows, wording, Run::new(observer)?)?.into_iter();
            Ok(all
                .map(|own| own.iter().map(|each| (self.schema.sentence(&each.tokens), each.log_p)).collect())
                .collect())
        };
        let found = match how {
            Captioning::Best { beam } => composed(Wording::Best { beam })?,
            Captioning::Drawn { count, seed } => composed(Wording::Drawn { count, seed })?,
            Captioning::Nearest(known) => {
                let all = model.nearest_sentences(&rows, self.rows_of(known)?, Run::new(observer)?)?.into_iter();
                all.map(|(row, log_p)| vec![(known.0.caption(row).unwrap_or_default().to_owned(), log_p)]).collect()
            }
        };
        let of_row = |(row, own): (usize, Vec<_>)| {
            own.into_iter().map(move |(caption, log_likelihood)| Caption { row, caption, log_likelihood })
        };
        Ok(Captions { captions: chosen.into_iter().zip(found).flat_map(of_row).collect(), data })
    }

    /// For each query, the pictures that make its sentence likeliest, or `None` unless this is a caption model.
    pub(crate) fn pictures_for(
        &self,
        collection: &Data,
        queries: &Data,
        top: usize,
        observer: &dyn Observer,
    ) -> Result<Option<Found>> {
        let Ok(model) = self.fitted.caption_model() else { return Ok(None) };
        let chosen = collection.0.distinct_rows();
        let sentences = self.rows_of(queries)?;
        if self.rows_of(collection)?.lacks(1, 0) || (0..queries.rows()).any(|row| sentences.length(row) == 0.0) {
            let message = "a caption model searches a collection image=DATA, and every query needs a sentence";
            return Err(Error::new(ErrorKind::Input, message));
        }
        let mut found = model.pictures_for(&collection.0.rows.select(&chosen), sentences, top, Run::new(observer)?)?;
        found.iter_mut().flatten().for_each(|(row, _)| *row = chosen[*row]);
        Ok(Some(found))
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
