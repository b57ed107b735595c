//! A table's columns as numbers: their decimal mark, their unit and their gaps.

use super::{Line, Table};
use crate::error::{Outcome, refuse};
use crate::words::{commonest, is_numeric_gap};
use crate::{Decimal, number};

/// A cell's number when read with a decimal point, and with a decimal comma. `None` if it has neither mark.
fn readings(cell: &str) -> Option<(Option<f64>, Option<f64>)> {
    let (digits, _) = number::split_unit(Some(cell).filter(|cell| cell.contains(['.', ',']))?);
    Some((number::parse(&digits, Decimal::Point), number::parse(&digits, Decimal::Comma)))
}

/// The mark that most of the cells that allow only one ask for.
fn shown_decimal<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let votes = cells.filter_map(readings).filter(|(point, comma)| point.is_some() != comma.is_some());
    let points = commonest(votes.take(1000).map(|(point, _)| point.is_some()))?.0;
    Some(if points { Decimal::Point } else { Decimal::Comma })
}

pub(super) fn prevailing_decimal(lines: &[Line], separator: Option<u8>) -> Option<Decimal> {
    let shown = || shown_decimal(lines.iter().take(1000).flat_map(|line| &line.cells));
    match separator {
        None => Some(Decimal::Point),
        Some(b',') => shown().or(Some(Decimal::Point)),
        Some(_) => shown(),
    }
}

impl Table {
    /// A column's decimal mark. A column in which `1,234` could mean either is refused.
    pub fn decimal_of(&self, column: usize) -> Outcome<Decimal> {
        if let Some(decimal) = self.decimal.or_else(|| shown_decimal(self.column(column))).or(self.usual_decimal) {
            return Ok(decimal);
        }
        // Points are thousands separators only where semicolons hint at decimal commas.
        let doubtful = |cell: &str| {
            (cell.contains(',') || self.separator == Some(b';')) && matches!(readings(cell), Some((Some(_), Some(_))))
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
        // Empty texts are slow to compare.
        let units = self.column(column).filter_map(number::unit).map(|unit| (!unit.is_empty()).then_some(unit));
        commonest(units).map(|(unit, count)| (unit.unwrap_or_default(), count))
    }

    /// A column's numbers, with NaN for its gaps.
    pub fn numbers(&self, column: usize) -> Outcome<Vec<f64>> {
        let decimal = self.decimal_of(column)?;
        let usual_unit = std::cell::LazyCell::new(|| self.unit_of(column).map(|(unit, _)| unit));
        let with_unit = |cell| {
            let (digits, unit) = number::split_unit(cell);
            number::parse(&digits, decimal).filter(|_| Some(unit) == *usual_unit)
        };
        let read = |(row, cell)| {
            let gap = || is_numeric_gap(cell).then_some(f64::NAN);
            match number::parse(cell, decimal).or_else(gap).or_else(|| with_unit(cell)) {
                Some(value) if value.abs() > number::LARGEST => {
                    refuse!(
                        "{}, which is infinite or too large; empty the cell if it is unknown",
                        self.cite(row, column)
                    )
                }
                Some(value) => Ok(value),
                None => refuse!(
                    "{}, which is not a number like the others; correct or empty the cell, or train with \
                     --column '{name}=categorical' or --column '{name}=ignore'",
                    self.cite(row, column),
                    name = self.names[column]
                ),
            }
        };
        self.column(column).enumerate().map(read).collect()
    }
}
