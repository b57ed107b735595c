//! What samples hold in the columns that are not modelled.

use super::{Form, Role, Schema};
use harmonium_core::Key;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Filler {
    Constant(String),
    /// Ids that count up from one that training did not have, with at least so many digits.
    Ids {
        prefix: String,
        first: u64,
        digits: u8,
    },
    Uuids,
}

impl Filler {
    /// Fresh ids in the style of these. Nothing of a single one is kept, apart from the rough size of the largest.
    pub fn ids<'a>(ids: impl Iterator<Item = &'a str> + Clone) -> Filler {
        let cut = |id: &'a str| id.split_at(id.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (prefix, number) = ids.clone().next().map(cut).unwrap_or_default();
        let numbers = ids.clone().map(cut).map(|(own, number)| number.parse::<u64>().ok().filter(|_| own == prefix));
        match numbers.collect::<Option<Vec<u64>>>().and_then(|all| all.into_iter().max()).filter(|&last| last < 1 << 50)
        {
            Some(last) => {
                let round = 10u64.pow(last.max(1).ilog10());
                let is_even = ids.clone().all(|id| id.len() == prefix.len() + number.len());
                Filler::Ids {
                    prefix: prefix.into(),
                    first: (last / round + 1) * round + 1,
                    digits: if is_even { number.len() as u8 } else { 0 },
                }
            }
            None if ids.clone().all(|id| id.len() == 36 && id.matches('-').count() == 4) => Filler::Uuids,
            None => Filler::Ids { prefix: "sample_".into(), first: 1, digits: 0 },
        }
    }

    pub fn text(&self, row: usize, key: Key) -> String {
        match self {
            Filler::Constant(text) => text.clone(),
            Filler::Ids { prefix, first, digits } => {
                format!("{prefix}{:01$}", first.saturating_add(row as u64), usize::from(*digits))
            }
            Filler::Uuids => {
                let digit = |(place, mark): (usize, char)| match mark {
                    'x' => {
                        char::from_digit(key.with(row as u64).with(place as u64).below(16) as u32, 16).unwrap_or('0')
                    }
                    _ => mark,
                };
                "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".chars().enumerate().map(digit).collect()
            }
        }
    }
}

impl Schema {
    /// The columns that samples have beside the modelled ones, each with its place among all of them and its name.
    pub(crate) fn fillers(&self) -> Vec<(usize, &str, &Filler)> {
        let Form::Table(table) = &self.form else { return Vec::new() };
        let written = table
            .columns
            .iter()
            .filter(|column| matches!(column.role, Role::Modelled { .. }) || column.filler.is_some());
        written
            .enumerate()
            .filter_map(|(place, column)| Some((place, column.name.as_str(), column.filler.as_ref()?)))
            .collect()
    }

    /// A sentence on the columns of the training table that samples lack, if there are any.
    pub fn omitted_note(&self) -> Option<String> {
        let Form::Table(table) = &self.form else { return None };
        let omitted =
            table.columns.iter().filter(|column| matches!(column.role, Role::Copied { .. }) && column.filler.is_none());
        let names = Vec::from_iter(omitted.map(|column| &column.name));
        (!names.is_empty())
            .then(|| format!("Samples lack {}, which the model has not learned.", crate::words::listed(&names)))
    }
}
