//! Sentences, as their tokens in order.

use std::collections::HashMap;

use harmonium_core::models::{END, UNKNOWN};
use harmonium_core::rows::{Part, Rows};
use harmonium_core::units::Units;

use super::sparse;
use super::vocabulary::{self, folded};
use crate::error::{Outcome, refuse};
use crate::formats::Texts;
use crate::schema::{DocumentsForm, Form, Layer, Reading};
use crate::words::excerpt;
use crate::{ReadOptions, Schema};

const MOST_WORDS: usize = 10_000;
const LONGEST: usize = 500;

/// The runs of letters and digits in folded text.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty())
}

/// Builds the schema of captions. Rare words are left out of the vocabulary, so that the model learns when to expect an
/// unknown word.
pub(super) fn infer(texts: &Texts, options: &ReadOptions) -> Outcome<Schema> {
    let all = Vec::from_iter(texts.texts.iter().map(|text| folded(text)));
    let least = if options.vocabulary_size.is_some() { 1 } else { (all.len() / 1000).clamp(1, 5) };
    let words = match &options.vocabulary {
        Some(path) => vocabulary::read(path, options)?.iter().map(|word| folded(word)).collect(),
        None => vocabulary::commonest(
            all.iter().flat_map(|text| tokens(text)),
            least,
            options.vocabulary_size.unwrap_or(MOST_WORDS),
        ),
    };
    if words.is_empty() {
        refuse!("its captions have no words");
    }
    let vocabulary = [vec!["(end)".into(), "(unknown)".into()], words].concat();
    let layers = vec![Layer::new(Units::Counts, vocabulary.len())];
    let form = DocumentsForm {
        vocabulary,
        first_index: 1,
        first_index_known: true,
        log_counts: false,
        text_column: None,
        reading: Reading::Sentence,
    };
    Ok(Schema { form: Form::Documents(form), layers })
}

/// Encodes each text as its words and an end mark. A text without words gets no end mark either.
pub(super) fn encode(texts: &Texts, form: &DocumentsForm) -> Outcome<Rows> {
    let numbers: HashMap<&str, u32> = form.vocabulary.iter().map(String::as_str).zip(0..).collect();
    let of_text = |text: &String| {
        let mut all = Vec::from_iter(tokens(&folded(text)).map(|token| numbers.get(token).copied().unwrap_or(UNKNOWN)));
        if all.len() > LONGEST {
            refuse!("the caption {} has {} words, and the limit is {LONGEST}; shorten it", excerpt(text), all.len());
        }
        all.extend((!all.is_empty()).then_some(END));
        Ok(all.into_iter().map(|token| (token, 1.0)))
    };
    let cells = sparse(texts.texts.iter().map(of_text).collect::<Outcome<Vec<_>>>()?);
    Ok(Rows::new(vec![Part { units: Units::Counts, columns: form.vocabulary.len(), cells }]))
}
