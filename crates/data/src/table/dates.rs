//! A table's columns as dates.

use super::Table;
use crate::calendar::{Calendar, Moment, Unit, pattern_of};
use crate::error::{Outcome, refuse};
use crate::words::commonest;
use std::collections::HashSet;

/// The cells from which a column's spelling is taken.
const SPELLED: usize = 2000;

/// Reads cells, each by the pattern of the one before if that fits.
fn reader(day_first: bool) -> impl FnMut(&str) -> Option<Moment> {
    let mut last = String::new();
    move |cell| {
        Moment::read(cell, &last).or_else(|| {
            let pattern = pattern_of(cell, day_first)?;
            let moment = Moment::read(cell, &pattern)?;
            last = pattern;
            Some(moment)
        })
    }
}

impl Table {
    /// Each cell without its spaces, or `None` if it is missing.
    fn date_cells(&self, column: usize) -> impl Iterator<Item = Option<&str>> + Clone {
        let is_present = |cell: &&str| !self.missing.has_among_numbers(cell) && !cell.starts_with("0000-00-00");
        self.column(column).map(move |cell| Some(cell.trim()).filter(is_present))
    }

    /// Whether the day comes first in dates such as `03/04/2021`. If no cell shows it, `known` decides, and then the custom that goes
    /// with full stops, or a day that is always the first.
    fn has_day_first(&self, column: usize, known: Option<bool>) -> Outcome<bool> {
        let mut readers = [reader(false), reader(true)];
        let mut doubtful = None;
        let mut months = [HashSet::new(), HashSet::new()];
        for (row, cell) in self.date_cells(column).enumerate().filter_map(|(row, cell)| Some((row, cell?))) {
            match readers.each_mut().map(|read| read(cell)) {
                [None, Some(_)] => return Ok(true),
                [Some(_), None] => return Ok(false),
                [Some(a), Some(b)] if pattern_of(cell, false) != pattern_of(cell, true) => {
                    let [a, b] = [a, b].map(|moment| moment.count(Unit::Months).unwrap_or(0.0).rem_euclid(12.0) as u8);
                    months[0].insert(a);
                    months[1].insert(b);
                    doubtful = doubtful.or((a != b).then_some(row));
                }
                _ => {}
            }
        }
        let is_always_first = |day: usize| months[day] == HashSet::from([0]) && months[1 - day].len() == 12;
        match (doubtful, known) {
            (_, Some(known)) => Ok(known),
            (Some(_), _) if is_always_first(1) => Ok(false),
            (Some(row), _) if !is_always_first(0) && self.cell(row, column).matches('.').count() < 2 => refuse!(
                "{}, in which the day and the month could be either way round; write the dates as 2021-03-04",
                self.cite(row, column)
            ),
            _ => Ok(true),
        }
    }

    /// A column's moments, and the order that they were read in.
    fn moments(&self, column: usize, known: Option<bool>) -> Outcome<(Vec<Option<Moment>>, bool)> {
        let day_first = self.has_day_first(column, known)?;
        let mut read = reader(day_first);
        let moment = |(row, cell): (usize, Option<&str>)| match cell.map(&mut read) {
            Some(None) => refuse!(
                "{}, which is not a date or a time like the others; correct the cell, or name it in --na-values",
                self.cite(row, column)
            ),
            moment => Ok(moment.flatten()),
        };
        Ok((self.date_cells(column).enumerate().map(moment).collect::<Outcome<_>>()?, day_first))
    }

    /// How a column writes its dates. `like` is the calendar of the same column in training.
    pub fn calendar(&self, column: usize, like: Option<&Calendar>) -> Outcome<Calendar> {
        let (moments, day_first) = self.moments(column, like.and_then(Calendar::has_day_first))?;
        let finest = moments.iter().flatten().map(|moment| moment.unit).reduce(|a, b| if b > a { b } else { a });
        let Some(unit) = like.map(|like| like.unit).or(finest) else {
            refuse!("column `{}` has no dates", self.names[column])
        };
        let cells = self.date_cells(column).zip(&moments).filter_map(|(cell, moment)| cell.zip(*moment));
        let fine = cells.filter(|(_, moment)| moment.unit >= unit).take(SPELLED);
        let spellings =
            Vec::from_iter(fine.filter_map(|(cell, moment)| Some((pattern_of(cell, day_first)?, moment.offset))));
        let Some(((mut pattern, offset), _)) = commonest(spellings.iter().cloned()) else {
            return like.cloned().map_or_else(|| refuse!("column `{}` has no dates", self.names[column]), Ok);
        };
        // Only some cells show that numbers go unpadded, or that seconds have fractions.
        for (plain, rare) in [("%d", "%-d"), ("%m", "%-m"), ("%H", "%-H"), ("%S", "%S%.f"), ("%b", "%B")] {
            if !pattern.contains(rare) && spellings.iter().any(|(own, _)| own.contains(rare)) {
                pattern = pattern.replace(plain, rare);
            }
        }
        let pattern =
            ["dst", "dnd", "drd", "dth"].iter().fold(pattern, |pattern, ordinal| pattern.replace(ordinal, "d"));
        Ok(Calendar { unit, pattern, offset })
    }

    /// A column's dates as a calendar's numbers, with NaN for those that are missing.
    pub fn dates(&self, column: usize, calendar: &Calendar) -> Outcome<Vec<f64>> {
        // An array that a model wrote holds the numbers themselves.
        if let Some(plain) = self.plain(column).filter(|_| self.header.is_none() && !calendar.pattern.contains("%Y%m"))
        {
            return Ok(plain.numbers.values().into_owned());
        }
        let count = |(row, moment): (usize, Option<Moment>)| match moment.map(|moment| moment.count(calendar.unit)) {
            Some(None) => {
                refuse!("{}, and the column needs values such as {}", self.cite(row, column), calendar.text(0.0))
            }
            count => Ok(count.flatten().unwrap_or(f64::NAN)),
        };
        self.moments(column, calendar.has_day_first())?.0.into_iter().enumerate().map(count).collect()
    }
}
