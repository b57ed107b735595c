//! Writing `.xlsx`, with numbers, truths and dates as such, and all else as text that is never run.

use std::io::{self, Write};

use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::padded_width;
use crate::number;
use crate::table::outline::values::parse_moment;
use crate::table::{Batches, Record};

/// A cell's text as one of a spreadsheet's types.
enum Typed {
    Number(f64),
    Truth(bool),
    /// A date or a time, with the number format that shows it.
    Moment(ExcelDateTime, &'static str),
    Text,
}

/// Reads a time of day or a duration, `HH:MM:SS`.
fn parse_clock(text: &str) -> Option<ExcelDateTime> {
    let [hours, minutes, seconds] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    let is_clock = minutes.len() == 2 && text.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte));
    ExcelDateTime::from_hms(hours.parse().ok()?, minutes.parse().ok()?, seconds.parse::<f64>().ok()?)
        .ok()
        .filter(|_| is_clock)
}

fn typed(text: &str) -> Typed {
    // A spreadsheet keeps no more of a time than its milliseconds.
    let is_coarse = text.split_once('.').is_none_or(|(_, fraction)| fraction.len() <= 3);
    let date = || parse_moment(text).and_then(|_| ExcelDateTime::parse_from_str(text).ok());
    if let Some(value) = number::parse_shortest(text) {
        Typed::Number(value)
    } else if let Ok(truth) = text.to_ascii_lowercase().parse() {
        Typed::Truth(truth)
    } else if let Some(date) = date().filter(|_| is_coarse) {
        Typed::Moment(date, if text.contains(':') { "yyyy-mm-dd hh:mm:ss" } else { "yyyy-mm-dd" })
    } else {
        parse_clock(text).filter(|_| is_coarse).map_or(Typed::Text, |time| Typed::Moment(time, "[hh]:mm:ss"))
    }
}

/// Whether a string that is not marked as one would be taken for a number, a Boolean or a date.
pub(super) fn could_be_mistaken(text: &str) -> bool {
    number::parse_any(text).is_some() || !matches!(typed(text), Typed::Text)
}

fn write_row(sheet: &mut Worksheet, row: u32, cells: &Record, formats: &[Option<&str>]) -> Result<(), XlsxError> {
    for ((column, (text, is_string)), own) in (0..=u16::MAX).zip(cells.marked()).zip(formats) {
        let format = |usual: &str| Format::new().set_num_format(own.unwrap_or(usual));
        let is_padded_code = own.and_then(padded_width).is_some_and(|width| text.len() == width);
        let typed = match text.parse::<u32>() {
            _ if is_string => Typed::Text,
            Ok(code) if is_padded_code => Typed::Number(code.into()),
            _ => typed(text),
        };
        match typed {
            Typed::Number(value) if own.is_some() => sheet.write_number_with_format(row, column, value, &format("")),
            Typed::Number(value) => sheet.write_number(row, column, value),
            Typed::Truth(truth) => sheet.write_boolean(row, column, truth),
            Typed::Moment(moment, usual) => sheet.write_datetime_with_format(row, column, moment, &format(usual)),
            Typed::Text => sheet.write_string(row, column, text),
        }?;
    }
    Ok(())
}

fn explained(cause: XlsxError) -> io::Error {
    let limit = match cause {
        XlsxError::RowColumnLimitError => "1,048,576 rows of 16,384 columns",
        XlsxError::MaxStringLengthExceeded => "32,767 characters in a cell",
        _ => return io::Error::other(cause),
    };
    io::Error::other(format!("a sheet holds at most {limit}; use a name that ends in .csv or .parquet"))
}

/// Writes one sheet. `formats` has each column's number format, if it has one.
pub(crate) fn write(
    out: &mut dyn Write,
    name: Option<&str>,
    header: Option<&[String]>,
    formats: &[Option<&str>],
    batches: &mut Batches,
) -> io::Result<()> {
    let mut workbook = Workbook::new();
    // With a fixed date, the same rows give the same bytes.
    let created = ExcelDateTime::from_ymd(2000, 1, 1).map_err(explained)?;
    workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
    let sheet = workbook.add_worksheet();
    // Other formats allow names that Excel does not, and the sheet then keeps the usual one.
    name.map(|name| sheet.set_name(name).ok());
    let header = header.map(|names| Record::from_marked(names.iter().map(|name| (name, true))));
    let mut rows = 0..;
    let mut write_rows = |batch: &[Record]| {
        batch
            .iter()
            .zip(&mut rows)
            .try_for_each(|(cells, row)| write_row(sheet, row, cells, formats))
            .map_err(explained)
    };
    write_rows(header.as_slice())?;
    batches.for_each(write_rows)?;
    sheet.autofit();
    out.write_all(&workbook.save_to_buffer().map_err(explained)?)
}
