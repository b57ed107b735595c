//! Binary files, built from their specifications or by another library than the code under test.

use std::io::{Cursor, Write};
use std::sync::Arc;

use image::{DynamicImage, GrayImage, ImageFormat, RgbImage};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};

/// An `.npy` file from its header's dictionary and its cells.
pub fn npy_with(descr: &str, fortran: bool, shape: &[usize], cells: &[u8]) -> Vec<u8> {
    let sides: String = shape.iter().map(|side| format!("{side},")).collect();
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({sides})}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), cells].concat()
}

/// Values in a NumPy type such as `>f4`.
pub fn typed(descr: &str, values: &[f64]) -> Vec<u8> {
    let cell = |&value: &f64| {
        let mut bytes = match &descr[1..] {
            "f8" => value.to_le_bytes().to_vec(),
            "f4" => (value as f32).to_le_bytes().to_vec(),
            "f2" => npyz::half::f16::from_f64(value).to_le_bytes().to_vec(),
            whole => (value as i64).to_le_bytes()[..whole[1..].parse().unwrap()].to_vec(),
        };
        if descr.starts_with('>') {
            bytes.reverse();
        }
        bytes
    };
    values.iter().flat_map(cell).collect()
}

pub fn npy(descr: &str, shape: &[usize], values: &[f64]) -> Vec<u8> {
    npy_with(descr, false, shape, &typed(descr, values))
}

pub fn idx(code: u8, shape: &[u32], cells: &[u8]) -> Vec<u8> {
    let sides = shape.iter().flat_map(|side| side.to_be_bytes());
    [0, 0, code, shape.len() as u8].into_iter().chain(sides).chain(cells.iter().copied()).collect()
}

pub fn zip(entries: &[(impl AsRef<str>, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in entries {
        archive.start_file(name.as_ref(), stored).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// What `scipy.sparse.save_npz` writes: the layout, the entries and two arrays of indices.
pub fn scipy(layout: &str, shape: [f64; 2], data: &[f64], indices: [(&str, &[f64]); 2]) -> Vec<u8> {
    let mut entries = vec![
        ("format.npy".to_owned(), npy_with("|S3", false, &[], layout.as_bytes())),
        ("shape.npy".to_owned(), npy("<i8", &[2], &shape)),
        ("data.npy".to_owned(), npy("<f8", &[data.len()], data)),
    ];
    entries.extend(indices.map(|(name, values)| (format!("{name}.npy"), npy("<i4", &[values.len()], values))));
    zip(&entries)
}

/// A sheet's XML from lines of comma-separated cells. `@44197` is a day number formatted as a date.
pub fn sheet(table: &str) -> String {
    let row = |(line, number): (&str, usize)| {
        let cell = |(text, letter): (&str, char)| match text.strip_prefix('@') {
            _ if text.is_empty() => String::new(),
            Some(day) => format!(r#"<c r="{letter}{number}" s="1"><v>{day}</v></c>"#),
            None if text.parse::<f64>().is_ok() => format!(r#"<c r="{letter}{number}"><v>{text}</v></c>"#),
            None => format!(r#"<c r="{letter}{number}" t="inlineStr"><is><t>{text}</t></is></c>"#),
        };
        format!(r#"<row r="{number}">{}</row>"#, line.split(',').zip('A'..).map(cell).collect::<String>())
    };
    table.lines().zip(1..).map(row).collect()
}

/// A workbook from the name and the XML rows of each sheet.
pub fn xlsx(sheets: &[(&str, String)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link =
        |id: usize, kind: &str, to: &str| format!(r#"<Relationship Id="r{id}" Type="{KINDS}/{kind}" Target="{to}"/>"#);
    let mut list = String::new();
    let mut links = String::new();
    let mut entries = Vec::new();
    for ((name, rows), id) in sheets.iter().zip(1..) {
        let file = format!("worksheets/sheet{id}.xml");
        list += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", &file);
        entries.push((format!("xl/{file}"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")));
    }
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#;
    entries.extend([
        (
            "_rels/.rels".into(),
            format!("<Relationships>{}</Relationships>", link(1, "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{list}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), styles.into()),
    ]);
    zip(&entries.into_iter().map(|(name, text)| (name, text.into_bytes())).collect::<Vec<_>>())
}

/// Three rows: a timestamp in nanoseconds, a number with one null, a flag and a word.
pub fn parquet() -> Vec<u8> {
    fn column<T: DataType>(group: &mut SerializedRowGroupWriter<Vec<u8>>, values: &[T::T], present: Option<&[i16]>) {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<T>().write_batch(values, present, None).unwrap();
        column.close().unwrap();
    }
    let schema = "message table { required int64 seen (TIMESTAMP(NANOS, false)); optional double size; \
                  required boolean ripe; required binary colour (UTF8); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    column::<Int64Type>(&mut group, &[0, 1, 5].map(|day| (18_628 + day) * 86_400_000_000_000), None);
    column::<DoubleType>(&mut group, &[1.5, -2.25], Some(&[1, 0, 1]));
    column::<BoolType>(&mut group, &[true, false, true], None);
    column::<ByteArrayType>(&mut group, &["red", "green", "red"].map(Into::into), None);
    group.close().unwrap();
    writer.into_inner().unwrap()
}

pub fn encoded(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn grey_png(width: u32, height: u32, level: u8) -> Vec<u8> {
    encoded(GrayImage::from_pixel(width, height, [level].into()), ImageFormat::Png)
}

/// A picture whose red gives each pixel's column, and whose green gives its row.
pub fn ramp_png(width: u32, height: u32) -> Vec<u8> {
    encoded(RgbImage::from_fn(width, height, |x, y| [x as u8, y as u8, 200].into()), ImageFormat::Png)
}
