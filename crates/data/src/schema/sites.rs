//! The sites of an alignment by number, and variants written with those numbers.

use super::{Form, Reference, Schema};
use crate::{Alphabet, Error};

impl Schema {
    /// The letters of aligned sequences.
    pub fn alphabet(&self) -> Option<Alphabet> {
        match &self.form {
            Form::Sequences(sequences) => Some(sequences.alphabet),
            _ => None,
        }
    }

    fn first_sequence(&self) -> Option<&Reference> {
        match &self.form {
            Form::Sequences(sequences) => sequences.reference.as_ref(),
            _ => None,
        }
    }

    fn numbering_sequence(&self) -> Option<&Reference> {
        self.first_sequence().filter(|reference| !reference.numbers.is_empty())
    }

    fn own_numbers(&self) -> Option<&(Vec<usize>, String)> {
        if let Form::Sequences(sequences) = &self.form { sequences.own_numbers.as_ref() } else { None }
    }

    /// Whether the user has given the sites their numbers.
    pub fn is_renumbered(&self) -> bool {
        self.own_numbers().is_some()
    }

    /// The same schema with a number of the user's for each site, and a phrase for them.
    pub fn renumbered(&self, numbers: Vec<usize>, phrase: String) -> Schema {
        let mut schema = self.clone();
        if let Form::Sequences(sequences) = &mut schema.form {
            sequences.own_numbers = Some((numbers, phrase));
        }
        schema
    }

    /// The number by which the user knows each site; [`Schema::numbering`] says what it counts.
    pub fn site_numbers(&self) -> Vec<usize> {
        let numbers = self.own_numbers().map(|own| &own.0).or(self.numbering_sequence().map(|first| &first.numbers));
        numbers.map_or_else(|| (1..=self.columns()).collect(), Vec::clone)
    }

    /// A phrase for the head of any table that gives site numbers.
    pub fn numbering(&self) -> String {
        match (self.own_numbers(), self.numbering_sequence()) {
            (Some((_, phrase)), _) => phrase.clone(),
            (_, Some(first)) => format!("residue numbers of {}", first.name),
            _ => "alignment columns, counted from 1".into(),
        }
    }

    /// The colours of the training alignment's first sequence, which is the usual wild type.
    pub fn reference(&self) -> Option<Vec<u16>> {
        let alphabet = self.alphabet()?;
        Some(self.first_sequence()?.letters.bytes().map(|letter| alphabet.colour(letter).unwrap_or(0)).collect())
    }

    /// The (site from 0, new colour) of each change in a variant such as `A23G:K40R`. `WT` has none.
    ///
    /// Each change must name a modelled site, once, and the letter that `wild_type` has there.
    pub fn parse_variant(&self, text: &str, wild_type: &[u16]) -> Result<Vec<(usize, u16)>, Error> {
        let wrong = |problem: String| Error::Argument(format!("variant `{text}`: {problem}"));
        let alphabet = self.alphabet().ok_or_else(|| wrong("the model is not one of aligned sequences".into()))?;
        let numbers = self.site_numbers();
        let numbering = self.numbering();
        let mut changes: Vec<(usize, u16)> = Vec::new();
        let form = || wrong("write each change as old letter, number, new letter, as in A23G:K40R".into());
        for (old, number, new) in changes_in(text).ok_or_else(form)? {
            let Some(site) = numbers.iter().position(|&known| known == number) else {
                let first = numbers[0];
                let last = numbers[numbers.len() - 1];
                return Err(wrong(format!("site {number} is not modelled; sites are {numbering}, {first} to {last}")));
            };
            let letter = wild_type.get(site).and_then(|&colour| alphabet.letters().get(usize::from(colour)));
            let held = letter.map_or('?', |&letter| char::from(letter));
            if alphabet.colour(old) != wild_type.get(site).copied() {
                let old = char::from(old);
                return Err(wrong(format!("the wild type has {held} at {number}, not {old}; sites are {numbering}")));
            }
            let Some(colour) = alphabet.colour(new) else {
                let letters = String::from_utf8_lossy(alphabet.letters());
                return Err(wrong(format!("{} is not one of {letters}", char::from(new))));
            };
            if changes.iter().any(|&(earlier, _)| earlier == site) {
                return Err(wrong(format!("site {number} is changed twice")));
            }
            changes.push((site, colour));
        }
        Ok(changes)
    }

    /// Why a well-formed variant cannot be scored, such as a site that is not modelled, if there is a reason.
    pub fn beyond_model(&self, variant: &str) -> Option<String> {
        let numbers = self.site_numbers();
        changes_in(variant)?.into_iter().find_map(|(_, number, new)| match new {
            _ if !numbers.contains(&number) => Some(format!("site {number} is not modelled")),
            b'*' => Some("a stop is not modelled".into()),
            _ => None,
        })
    }
}

/// The old letter, the number and the new letter of each change, if the text is a variant.
pub(crate) fn changes_in(text: &str) -> Option<Vec<(u8, usize, u8)>> {
    if text.trim().eq_ignore_ascii_case("wt") {
        return Some(Vec::new());
    }
    text.split([':', ',', ';', '/', '+']).map(|change| split_change(change.trim())).collect()
}

fn split_change(change: &str) -> Option<(u8, usize, u8)> {
    let [old, digits @ .., new] = change.as_bytes() else { return None };
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    [old, new]
        .iter()
        .all(|letter| letter.is_ascii_alphabetic() || b"-*".contains(letter))
        .then_some((*old, number, *new))
}
