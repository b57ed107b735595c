//! Merged cells, whose value a workbook stores only in the first of them.

use std::io::{BufReader, Cursor};

use calamine::{Data, Dimensions, Error, Range, Sheets};
use quick_xml::events::{BytesStart, Event};

/// The merged regions of a sheet. `bytes` is the workbook's file.
pub(super) fn regions(
    workbook: &mut Sheets<Cursor<&[u8]>>,
    bytes: &[u8],
    sheet: &str,
) -> Result<Vec<Dimensions>, Error> {
    Ok(match workbook {
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet)?,
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet)?,
        Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet)?,
        Sheets::Ods(book) => {
            let number = calamine::Reader::sheet_names(book).iter().position(|name| name == sheet).unwrap_or(0);
            open_document_regions(bytes, number).ok_or(Error::Msg("its merged cells cannot be read"))?
        }
    })
}

/// Reads an XML attribute that counts rows or columns.
fn count(element: &BytesStart, attribute: &str) -> u32 {
    let value = element.try_get_attribute(attribute).ok().flatten();
    value.and_then(|value| value.value.parse().ok()).unwrap_or(1).max(1)
}

/// The merged regions of an OpenDocument sheet, which calamine does not report. A region's first cell says how far it
/// spans.
fn open_document_regions(bytes: &[u8], sheet: usize) -> Option<Vec<Dimensions>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml").ok()?));
    let mut buffer = Vec::new();
    let mut regions = Vec::new();
    let mut sheets_begun = 0;
    let mut rows_begun: u32 = 0;
    let mut column: u32 = 0;
    loop {
        buffer.clear();
        let element = match xml.read_event_into(&mut buffer).ok()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Some(regions),
            _ => continue,
        };
        match element.name().0 {
            "table:table" => sheets_begun += 1,
            _ if sheets_begun != sheet + 1 => {}
            "table:table-row" => {
                rows_begun = rows_begun.saturating_add(count(&element, "table:number-rows-repeated"));
                column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let start = (rows_begun.checked_sub(1)?, column);
                let bottom = start.0.saturating_add(count(&element, "table:number-rows-spanned") - 1);
                let right = column.saturating_add(count(&element, "table:number-columns-spanned") - 1);
                regions.extend(((bottom, right) != start).then_some(Dimensions { start, end: (bottom, right) }));
                column = column.saturating_add(count(&element, "table:number-columns-repeated"));
            }
            _ => {}
        }
    }
}

/// Gives each region's value to all its rows, and in rows of data to all its columns. A title, a note or a name for
/// several columns stays one cell, as it would otherwise pass for a header.
pub(super) fn spread(cells: &mut Range<Data>, regions: &[Dimensions]) {
    let (Some((_, leftmost)), Some((lowest, rightmost))) = (cells.start(), cells.end()) else { return };
    for &Dimensions { start, end } in regions {
        let Some(value) = cells.get_value(start).cloned() else { continue };
        let is_merged = |column: &u32| (start.1..=end.1).contains(column);
        for row in start.0..=end.0.min(lowest) {
            let mut others = (leftmost..=rightmost).filter(|column| !is_merged(column));
            let is_data =
                others.any(|column| matches!(cells.get_value((row, column)), Some(Data::Int(_) | Data::Float(_))));
            let right = if is_data { end.1.min(rightmost) } else { start.1 };
            (start.1..=right).for_each(|column| cells.set_value((row, column), value.clone()));
        }
    }
}
