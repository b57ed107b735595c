//! What `--fix` asks of samples.

use super::{Schema, Slot};
use crate::words::{Names, listed};
use crate::{Error, number};
use harmonium_core::rows::Rows;
use harmonium_core::units::Units;
use harmonium_tables::{Condition, Test};

const SIGNS: [&str; 6] = [">=", "<=", "==", "=", ">", "<"];

/// The cells that are held, and the conditions that samples are chosen by.
#[derive(Debug)]
pub struct Fixed {
    /// One row, which is missing where it is free.
    pub row: Option<Rows>,
    pub conditions: Vec<Condition>,
}

/// The test of a sign and of what follows it. Its values are those of a frame.
fn test(slot: &Slot, sign: &str, text: &str) -> Result<Test, String> {
    let unknown = || format!("the value must be {}", slot.expected());
    if sign.starts_with('=') {
        let several = || text.split('|').map(|own| slot.parse(own)).collect();
        let found = slot.parse(text).map(|value| vec![value]).or_else(several);
        // `age=>40` is `age>40`, unless `>40` is a category.
        return match (found, SIGNS.into_iter().find(|sign| text.starts_with(sign))) {
            (Some(values), _) => Ok(Test::OneOf(values)),
            (None, Some(sign)) if !sign.starts_with('=') => test(slot, sign, &text[sign.len()..]),
            _ => Err(unknown()),
        };
    }
    let or_at = sign.len() == 2;
    let bound =
        |value: f64| if sign.starts_with('>') { Test::Above { value, or_at } } else { Test::Below { value, or_at } };
    if slot.labels.is_empty() && slot.alphabet.is_none() {
        return slot.parse(text).map(bound).ok_or_else(unknown);
    }
    let numbers: Option<Vec<f64>> = slot.labels.iter().map(|label| number::parse_any(label)).collect();
    let (Some(numbers), Some(value), None) = (numbers, number::parse_any(text), slot.alphabet) else {
        return Err("its values have no order; list them, as in COLUMN=a|b".into());
    };
    let places = numbers.iter().enumerate().filter(|(_, own)| bound(value).holds(**own));
    Ok(Test::OneOf(places.map(|(place, _)| place as f64).collect()))
}

impl Schema {
    /// Reads demands such as `colour=red`, `23=G`, `colour=red|blue` or `age>40`.
    pub fn parse_fixed(&self, fixed: &[String]) -> Result<Fixed, Error> {
        let slots = self.slots();
        let names = self.header();
        let mut held = vec![f64::NAN; slots.len()];
        let mut conditions = Vec::new();
        for text in fixed {
            let wrong = |problem: String| Error::Argument(format!("cannot fix `{text}`: {problem}"));
            // A name may itself hold a sign, and so may a value.
            let cut = |(at, _): (usize, &str)| {
                let sign = SIGNS.into_iter().find(|sign| text[at..].starts_with(sign))?;
                Some((&text[..at], sign, &text[at + sign.len()..]))
            };
            let cuts = Vec::from_iter(text.match_indices(['=', '<', '>']).filter_map(cut));
            let first =
                cuts.first().ok_or_else(|| wrong("write it as COLUMN=VALUE, COLUMN=A|B or COLUMN>VALUE".into()))?;
            let known =
                cuts.iter().find_map(|&(name, sign, value)| Some((Names::new(&names).find(name)?, sign, value)));
            let Some((column, sign, value)) = known else {
                return Err(wrong(format!("the model has no column `{}`; it has {}", first.0, listed(&names))));
            };
            let slot = &slots[column];
            if slot.layer.units == Units::Counts || slot.layer.whitening.is_some() {
                return Err(wrong("single counts and whitened pixels cannot be held; clamp hidden units".into()));
            }
            match test(slot, sign, value).map_err(wrong)? {
                Test::OneOf(one) if one.len() == 1 => {
                    let earlier = std::mem::replace(&mut held[column], one[0]);
                    if !earlier.is_nan() && earlier != one[0] {
                        return Err(wrong(format!("`{}` is already fixed to another value", names[column])));
                    }
                }
                _ if !self.inputs().is_empty() => {
                    return Err(wrong("a model of several inputs holds only single values".into()));
                }
                test => conditions.push(Condition { column, test }),
            }
        }
        let usual_words = if let super::Form::Several(several) = &self.form { several.usual_words } else { 0 };
        let row = held.iter().any(|value| !value.is_nan()).then(|| {
            held.iter_mut()
                .zip(&slots)
                .filter(|(_, slot)| slot.layer.units == Units::Counts)
                .for_each(|(absent, _)| *absent = 0.0);
            Rows { usual_words, ..self.rows_of_frame(&harmonium_tables::Frame { width: slots.len(), cells: held }) }
        });
        Ok(Fixed { row, conditions })
    }

    /// A sentence for each demand on a number that lies well outside the training rows.
    pub fn far_demands(&self, fixed: &Fixed) -> Vec<String> {
        let slots = self.slots();
        let spell = self.speller();
        let held = fixed.row.iter().flat_map(|row| self.frame(row).cells.into_iter().enumerate());
        let bounds = fixed.conditions.iter().filter_map(|Condition { column, test }| {
            let [lowest, highest] = slots[*column].scale()?.range?;
            match *test {
                Test::Above { value, .. } if value > highest => Some((*column, value)),
                Test::Below { value, .. } if value < lowest => Some((*column, value)),
                _ => None,
            }
        });
        let warning = |(column, value): (usize, f64)| {
            let [lowest, highest] = slots[column].scale()?.range?;
            ((value - value.clamp(lowest, highest)).abs() > 0.1 * (highest - lowest)).then(|| {
                let [value, lowest, highest] = [value, lowest, highest].map(|own| spell(column, own));
                let name = &self.header()[column];
                format!("{value} is far outside the data, in which `{name}` runs from {lowest} to {highest}. The model knows no such rows.")
            })
        };
        held.chain(bounds).filter_map(warning).collect()
    }
}
