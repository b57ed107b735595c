//! A table's columns as numbers: their decimal mark, their unit and their missing values.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::{Line, Medium, Table};
use crate::error::{Outcome, refuse};
use crate::words::commonest;
use crate::{Decimal, number};

/// A cell's number when read with a decimal point, and with a decimal comma. `None` if it has neither mark.
fn readings(cell: &str) -> Option<(Option<f64>, Option<f64>)> {
    let has_mark = |cell: &&str| cell.bytes().any(|byte| matches!(byte, b'.' | b','));
    let (digits, _) = number::split_unit(Some(cell).filter(has_mark)?);
    Some((number::parse(&digits, Decimal::Point), number::parse(&digits, Decimal::Comma)))
}

/// The decimal mark that a majority of the unambiguous cells use.
fn shown_decimal<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let votes = cells.filter_map(readings).filter(|(point, comma)| point.is_some() != comma.is_some());
    let points = commonest(votes.take(1000).map(|(point, _)| point.is_some()))?.0;
    Some(if points { Decimal::Point } else { Decimal::Comma })
}

pub(super) fn prevailing_decimal(lines: &[Line], separator: Option<u8>) -> Option<Decimal> {
    let shown = || shown_decimal(lines.iter().take(1000).flat_map(|line| line.cells.iter()).take(100_000));
    match separator {
        None => Some(Decimal::Point),
        Some(b',') => shown().or(Some(Decimal::Point)),
        Some(_) => shown(),
    }
}

/// How a column writes its numbers.
pub(crate) struct Notation {
    decimal: Decimal,
    /// What stands before and after the digits, such as a currency sign or a unit.
    affixes: [String; 2],
}

impl Notation {
    pub fn has_unit(&self) -> bool {
        self.affixes.iter().any(|affix| !affix.is_empty())
    }

    /// Rewrites a number that has a decimal point and no unit.
    pub fn spell(&self, number: &str) -> String {
        let digits = number.trim_start_matches('-');
        let sign = &number[..number.len() - digits.len()];
        let digits = if self.decimal == Decimal::Comma { digits.replace('.', ",") } else { digits.to_owned() };
        let [before, after] = &self.affixes;
        format!("{sign}{before}{digits}{after}")
    }
}

impl Table {
    /// A column's decimal mark. A column in which `1,234` could mean either is refused.
    fn decimal_of(&self, column: usize) -> Outcome<Decimal> {
        if let Some(decimal) = self.decimal.or_else(|| shown_decimal(self.column(column))).or(self.usual_decimal) {
            return Ok(decimal);
        }
        // A point may be a thousands separator only if the cells are separated by semicolons, which hints at decimal
        // commas.
        let doubtful = |cell: &str| {
            (cell.contains(',') || self.separator() == Some(b';')) && matches!(readings(cell), Some((Some(_), Some(_))))
        };
        match self.column(column).position(doubtful) {
            Some(row) => refuse!(
                "{}, which can be read as a fraction or as thousands; pass --decimal point or --decimal comma",
                self.cite(row, column)
            ),
            None => Ok(Decimal::Point),
        }
    }

    /// The unit, perhaps empty, that most of a column's numbers carry, and how many do.
    pub fn unit_of(&self, column: usize) -> Option<(&str, usize)> {
        let units = self.column(column).filter(|cell| !self.missing.has(cell)).filter_map(number::unit);
        // An empty unit is counted as `None`, because comparing empty strings is slow.
        let commonest = commonest(units.map(|unit| (!unit.is_empty()).then_some(unit)));
        commonest.map(|(unit, count)| (unit.unwrap_or_default(), count))
    }

    pub fn notation(&self, column: usize) -> Notation {
        let decimal = self.decimal_of(column).unwrap_or(Decimal::Point);
        let unit = self.plain(column).map_or_else(|| self.unit_of(column), |_| None);
        let unit = unit.map(|(unit, _)| unit).filter(|unit| !unit.is_empty());
        let is_example = |cell: &&str| cell.contains(char::is_numeric) && number::unit(cell) == unit;
        let example = unit.and_then(|_| self.column(column).find(is_example));
        Notation { decimal, affixes: example.map(number::affixes).unwrap_or_default() }
    }

    /// Whether a column has a spreadsheet's accounting format, which pads numbers with a space and writes zero as a dash.
    fn is_accounting(&self, column: usize) -> bool {
        let (dashes, others): (Vec<&str>, Vec<&str>) = self.column(column).partition(|cell| cell.trim() == "-");
        let is_grouped = |cell: &&str| cell.trim().len() > 4 && cell.contains([',', '.', '(']);
        // The dash is padded to line up with the decimal mark, if the numbers have one.
        let padding = if others.iter().any(is_grouped) { " " } else { "  " };
        dashes.iter().all(|dash| dash.ends_with(padding))
            && others.iter().all(|cell| !cell.ends_with("  ") && number::parse_any(cell) != Some(0.0))
    }

    /// A column's numbers, with NaN for those that are missing.
    pub fn numbers(&self, column: usize) -> Outcome<Cow<'_, [f64]>> {
        if let Some(plain) = self.plain(column) {
            return Ok(plain.numbers.values());
        }
        let decimal = self.decimal_of(column)?;
        let usual_unit = LazyCell::new(|| self.unit_of(column).map(|(unit, _)| unit));
        let is_accounting = LazyCell::new(|| self.is_accounting(column));
        let count_of = |time: &str| match &self.medium {
            Medium::Parquet(outline) => outline.count_of(&self.names[column], time),
            _ => None,
        };
        let parse = |cell: &str| match cell {
            _ if self.missing.has(cell) => Some(f64::NAN),
            _ if cell.trim() == "-" && *is_accounting => Some(0.0),
            _ if self.missing.has_among_numbers(cell) => Some(f64::NAN),
            _ => number::parse(cell, decimal).or_else(|| count_of(cell)).or_else(|| {
                let (value, unit) = number::parse_quantity(cell, decimal)?;
                (Some(unit) == *usual_unit).then_some(value)
            }),
        };
        let read = |(row, cell)| match parse(cell) {
            Some(value) if value.abs() > number::LARGEST => {
                refuse!("{}, which is infinite or too large; empty the cell if it is unknown", self.cite(row, column))
            }
            Some(value) => Ok(value),
            None => refuse!(
                "{}, which is not a number like the others; correct the cell, name it in --na-values if it is missing, \
                 or train with --column '{name}=categorical' or --column '{name}=ignore'",
                self.cite(row, column),
                name = self.names[column]
            ),
        };
        self.column(column).enumerate().map(read).collect()
    }
}
