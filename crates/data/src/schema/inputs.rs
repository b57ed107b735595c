//! The schema of several named inputs: theirs, one after another.

use std::ops::Range;

use harmonium_core::models::{END, tokens_of};
use harmonium_core::rows::{Modality, Rows};
use serde::{Deserialize, Serialize};

use super::{DocumentsForm, Form, Reading, Schema};
use crate::Error;
use crate::words::listed;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeveralForm {
    /// The inputs in order of name, except that an input of word counts comes first.
    pub inputs: Vec<InputForm>,
    /// The length that is assumed for an absent document, or 0 if there are no documents.
    pub usual_words: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputForm {
    pub name: String,
    /// The number of the schema's layers that belong to this input.
    pub layers: usize,
    pub form: Form,
}

impl Schema {
    /// Each input's form and parts. There is just one unless they are named.
    pub(crate) fn forms(&self) -> Vec<(&Form, Range<usize>)> {
        let Form::Several(several) = &self.form else { return vec![(&self.form, 0..self.layers.len())] };
        let next = |end: &mut usize, layers: usize| std::mem::replace(end, *end + layers)..*end;
        several.inputs.iter().scan(0, |end, input| Some((&input.form, next(end, input.layers)))).collect()
    }

    /// The named inputs, each with the schema that it would have alone.
    pub fn inputs(&self) -> Vec<(Modality, Schema)> {
        let Form::Several(several) = &self.form else { return Vec::new() };
        let own = |(input, (form, parts)): (&InputForm, (&Form, Range<usize>))| {
            let schema = Schema { form: form.clone(), layers: self.layers[parts.clone()].to_vec() };
            (Modality { name: input.name.clone(), parts }, schema)
        };
        several.inputs.iter().zip(self.forms()).map(own).collect()
    }

    /// The index, the description and the schema of the input that has some name.
    pub fn input(&self, name: &str) -> Result<(usize, Modality, Schema), Error> {
        let mut inputs = self.inputs();
        let names = Vec::from_iter(inputs.iter().map(|(input, _)| input.name.as_str()));
        match names.iter().position(|own| *own == name.trim().to_lowercase()) {
            Some(place) => Ok(inputs.swap_remove(place)).map(|(input, schema)| (place, input, schema)),
            None if names.is_empty() => {
                Err(Error::Argument(format!("the model has one input, so leave out the name {name}")))
            }
            None => Err(Error::Argument(format!("the model has no input `{name}`; it has {}", listed(&names)))),
        }
    }

    /// The words of some tokens of a caption model.
    pub fn sentence(&self, tokens: &[u32]) -> String {
        let Form::Documents(DocumentsForm { vocabulary, .. }) = self.forms()[0].0 else { return String::new() };
        let words = tokens.iter().filter(|&&token| token != END).filter_map(|&token| vocabulary.get(token as usize));
        words.map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// The `top` words or tags with the largest values in a row, or a whole sentence.
    pub fn leading_words(&self, rows: &Rows, row: usize, top: usize) -> Vec<String> {
        if let Form::Documents(DocumentsForm { reading: Reading::Sentence, .. }) = self.form {
            return vec![self.sentence(&tokens_of(rows, row))];
        }
        let mut cells = Vec::new();
        let names = self.vocabulary();
        rows.parts[0].for_each_nonzero(row, |column, value| cells.extend((value > 0.0).then_some((column, value))));
        cells.sort_by(|a, b| b.1.total_cmp(&a.1));
        let name = |column: usize| names.map_or_else(|| self.header().swap_remove(column), |all| all[column].clone());
        cells.into_iter().take(top).map(|(column, _)| name(column)).collect()
    }
}
