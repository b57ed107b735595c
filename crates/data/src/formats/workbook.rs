//! Excel and OpenDocument workbooks.

use std::io::Cursor;

use calamine::{Data, Range, Reader, SheetVisible, XlsxError};

use crate::ReadOptions;
use crate::error::{Outcome, Problem, refuse};
use crate::table::{Expected, Line, Table};
use crate::words::{Names, listed};

fn damaged(cause: calamine::Error) -> Problem {
    match cause {
        calamine::Error::Xlsx(XlsxError::CellLimitExceeded { requested, max }) => Problem(format!(
            "a sheet spans {requested} cells, and the limit is {max}; delete the stray cells far from the table"
        )),
        _ => Problem::damaged("a workbook without a password", cause),
    }
}

pub(crate) fn read(
    bytes: &[u8],
    expected: &Expected,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Table> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(damaged)?;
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
    let Some((_, name, range)) = sheets.iter().find(|(cells, ..)| 2 * cells > most) else {
        refuse!("there are no cells to read; the sheets are {}, and --sheet picks one", listed(&names));
    };
    if names.len() > 1 && options.sheet.is_none() {
        notes.push(format!("Read the sheet `{name}`, of {}; --sheet picks another.", listed(&names)));
    }
    Table::from_lines(lines(range), None, expected, options, notes)
        .map_err(|problem| problem.within(format!("sheet `{name}`")))
}

fn lines(range: &Range<Data>) -> Vec<Line> {
    let first = range.start().map_or(0, |(row, _)| row as usize) + 1;
    (first..).zip(range.rows()).map(|(number, row)| Line { number, cells: row.iter().map(text).collect() }).collect()
}

fn text(cell: &Data) -> String {
    let Data::DateTime(moment) = cell else { return cell.to_string() };
    let seconds = (moment.as_f64() * 86_400.0).round() as i64;
    if moment.is_duration() || moment.as_f64() < 1.0 {
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
