//! Reading Excel and OpenDocument workbooks.

mod merged;
mod write;

use std::borrow::Cow;
use std::io::Cursor;

use calamine::{Data, Ods, OdsError, Range, Reader, SheetVisible, StyleRange, Xls, XlsError, Xlsx, XlsxError};
use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

use crate::ReadOptions;
use crate::error::{Outcome, Problem, refuse};
use crate::missing::is_missing_word;
use crate::table::{Expected, Line, Medium, Record, Table};
use crate::words::{Names, listed};

pub(crate) use write::write;

fn damaged(cause: calamine::Error) -> Problem {
    match cause {
        calamine::Error::Xlsx(XlsxError::CellLimitExceeded { requested, max }) => Problem(format!(
            "a sheet spans {requested} cells, and the limit is {max}; delete the stray cells far from the table"
        )),
        _ => Problem::damaged("a workbook", cause),
    }
}

fn has_password(bytes: &[u8]) -> bool {
    matches!(Xlsx::new(Cursor::new(bytes)), Err(XlsxError::Password))
        || matches!(Xls::new(Cursor::new(bytes)), Err(XlsError::Password))
        || matches!(Ods::new(Cursor::new(bytes)), Err(OdsError::Password))
}

/// A zip archive with its entries' headers written again from its directory, if the two differ. Spreadsheets go by the
/// directory alone, while calamine refuses an archive over so much as a time stamp.
fn repacked(bytes: &[u8]) -> ZipResult<Cow<'_, [u8]>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    if archive.validate_header_consistency().is_ok() || archive.has_overlapping_entries()? {
        return Ok(bytes.into());
    }
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        copy.raw_copy_file(archive.by_index_raw(index)?)?;
    }
    Ok(copy.finish()?.into_inner().into())
}

pub(crate) fn read(
    bytes: &[u8],
    expected: &Expected,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Table> {
    let bytes = &*repacked(bytes).unwrap_or(bytes.into());
    let mut workbook = match calamine::open_workbook_auto_from_rs(Cursor::new(bytes)) {
        Err(_) if has_password(bytes) => refuse!("it is a workbook with a password; save a copy without one"),
        opened => opened.map_err(damaged)?,
    };
    let names = workbook.sheet_names();
    let candidates: Vec<String> = match &options.sheet {
        Some(sheet) => {
            let by_number = || sheet.parse::<usize>().ok()?.checked_sub(1);
            match Names::new(&names).find(sheet).or_else(by_number).and_then(|at| names.get(at)) {
                Some(name) => vec![name.clone()],
                None => refuse!("--sheet names `{sheet}`, but the sheets are {}", listed(&names)),
            }
        }
        None => {
            let visible = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
            visible.map(|sheet| sheet.name.clone()).collect()
        }
    };
    let mut sheets = Vec::new();
    for name in candidates {
        let range = workbook.worksheet_range(&name).map_err(damaged)?;
        sheets.push((range.used_cells().count(), name, range));
    }
    // A sheet with a small share of the cells is a cover or a legend.
    let most = sheets.iter().map(|(cells, ..)| *cells).max().unwrap_or(0);
    let Some((_, name, mut cells)) = sheets.into_iter().find(|(cells, ..)| 2 * cells > most) else {
        refuse!("there are no cells to read; the sheets are {}, and --sheet picks one", listed(&names));
    };
    if names.len() > 1 && options.sheet.is_none() {
        notes.push(format!("Read the sheet `{name}`, of {}; --sheet picks another.", listed(&names)));
    }
    merged::spread(&mut cells, &merged::regions(&mut workbook, bytes, &name).map_err(damaged)?);
    let sheet = Sheet { cells, styles: workbook.worksheet_style(&name).map_err(damaged)? };
    let table = Table::from_lines(sheet.lines(), Medium::Sheet(name.clone()), expected, options, notes);
    let mut table = table.map_err(|problem| problem.within(format!("sheet `{name}`")))?;
    for column in &mut table.columns {
        column.number_format = sheet.column_format(&table.lines, column.place).map(str::to_owned);
    }
    Ok(table)
}

/// How many digits a number format such as `00000` pads a code to.
fn padded_width(format: &str) -> Option<usize> {
    (format.len() > 1 && format.bytes().all(|byte| byte == b'0')).then_some(format.len())
}

struct Sheet {
    cells: Range<Data>,
    styles: StyleRange,
}

impl Sheet {
    /// The place in the sheet of a cell, given its line's number and its column among those in use.
    fn position(&self, number: usize, column: usize) -> (u32, u32) {
        (number as u32 - 1, self.cells.start().map_or(0, |(_, left)| left) + column as u32)
    }

    fn number_format(&self, position: (u32, u32)) -> Option<&str> {
        let format = self.styles.get(position)?.number_format.as_ref()?;
        Some(format.format_code.as_str()).filter(|code| !["", "General", "@"].contains(code))
    }

    /// The format of the first number or date in a column.
    fn column_format(&self, lines: &[Line], column: usize) -> Option<&str> {
        let mut positions = lines.iter().map(|line| self.position(line.number, column));
        let is_number = |&at: &(u32, u32)| {
            matches!(self.cells.get_value(at), Some(Data::Int(_) | Data::Float(_) | Data::DateTime(_)))
        };
        self.number_format(positions.find(is_number)?)
    }

    /// A cell's text, and whether it is a string that could pass for something else.
    fn cell(&self, cell: &Data, position: (u32, u32)) -> (String, bool) {
        match cell {
            // A sheet's columns have no types, and people type `NA` where a value is missing.
            Data::String(text) => (text.clone(), write::could_be_mistaken(text) && !is_missing_word(text)),
            Data::DateTime(moment) => (moment_text(moment), false),
            Data::DateTimeIso(text) => (text.replace('T', " "), false),
            _ => {
                let digits = cell.to_string();
                let is_code = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
                let width = self.number_format(position).and_then(padded_width).filter(|_| is_code).unwrap_or(0);
                (format!("{digits:0>width$}"), false)
            }
        }
    }

    fn lines(&self) -> Vec<Line> {
        let first = self.cells.start().map_or(0, |(row, _)| row as usize) + 1;
        let line = |(number, row): (usize, &[Data])| {
            let cells = row.iter().enumerate().map(|(column, cell)| self.cell(cell, self.position(number, column)));
            Line { number, cells: Record::from_marked(cells) }
        };
        (first..).zip(self.cells.rows()).map(line).collect()
    }
}

fn moment_text(moment: &calamine::ExcelDateTime) -> String {
    let clock = |millis: i64| {
        let fraction = if millis % 1000 > 0 { format!(".{:03}", millis % 1000) } else { String::new() };
        format!("{:02}:{:02}:{:02}{fraction}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60)
    };
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock((moment.as_f64().abs() * 86_400_000.0).round() as i64));
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    match ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1000 + i64::from(milli) {
        0 => format!("{year}-{month:02}-{day:02}"),
        millis => format!("{year}-{month:02}-{day:02} {}", clock(millis)),
    }
}
