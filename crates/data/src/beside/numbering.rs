//! A user's own number for each site of an alignment.

use super::{numbers_meant, source_of, table_of, whole_numbers};
use crate::coding::sequences::reference;
use crate::error::{Outcome, refuse};
use crate::formats::Source;
use crate::words::{counted, tally};
use crate::{Error, Schema, number};

/// Reads a number for each site in turn, or a table of the model's numbers and the user's, or an aligned sequence whose residues
/// are counted.
pub fn read_numbering(name: &str, schema: &Schema) -> Result<Vec<i64>, Error> {
    let read = || -> Outcome<Vec<i64>> {
        let numbers = match source_of(name)? {
            Source::Alignment(alignment) => match reference(&alignment).numbers {
                numbers if numbers.is_empty() => {
                    refuse!("its first sequence has a gap, and so no number for that site")
                }
                numbers => numbers.into_iter().map(|number| number as i64).collect(),
            },
            other => {
                let table = table_of(name, other)?;
                let has_numbers = |&column: &usize| table.column(column).any(|cell| number::parse_any(cell).is_some());
                match Vec::from_iter((0..table.width()).filter(has_numbers))[..] {
                    [] => refuse!("it has no numbers; write one for each site"),
                    ref all if table.rows() == 1 => {
                        all.iter().map(|&column| Ok(whole_numbers(&table, column)?[0])).collect::<Outcome<_>>()?
                    }

                    [own] => whole_numbers(&table, own)?,
                    [theirs, own] => looked_up(schema, &whole_numbers(&table, theirs)?, &whole_numbers(&table, own)?)?,
                    _ => {
                        refuse!("it has more than two columns of numbers; keep the model's numbers, and then your own")
                    }
                }
            }
        };
        if numbers.len() != schema.columns() {
            refuse!("it has {}, and the model has {} sites", counted(numbers.len(), "number"), schema.columns());
        } else if let Some((number, _)) = tally(&numbers).into_iter().find(|&(_, count)| count > 1) {
            refuse!("it gives the number {number} to more than one site");
        }
        Ok(numbers)
    };
    read().map_err(|problem| problem.reading(name))
}

fn looked_up(schema: &Schema, keys: &[i64], values: &[i64]) -> Outcome<Vec<i64>> {
    let value = |site: i64| match keys.iter().position(|&key| key == site) {
        Some(row) => Ok(values[row]),
        None => refuse!("its first column of numbers lacks site {site}; every site needs a line"),
    };
    numbers_meant(schema, keys)?.into_iter().map(value).collect()
}
