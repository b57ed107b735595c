//! The order of a column's categories, which Parquet keeps only as the order of its dictionary page.
//!
//! The library would list them as they first appear, and "low, medium, high" would come back in another order. So these
//! columns' two pages are made here, as `Encodings.md` of the format describes them.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::FileReader;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};

use crate::table::outline::leaves::{Entry, Leaf};
use crate::table::outline::values::Stored;

/// The categories that the first row group lists for the leaf with the number `at`, if that is a flat column of strings.
pub(super) fn read(file: &dyn FileReader, at: usize, leaf: &Leaf) -> Result<Vec<Vec<u8>>> {
    let mut categories = Vec::new();
    if leaf.column.physical_type() == Physical::BYTE_ARRAY
        && !leaf.is_list()
        && file.num_row_groups() > 0
        && let Some(Page::DictionaryPage { buf, .. }) =
            file.get_row_group(0)?.get_column_page_reader(at)?.get_next_page()?
    {
        let mut rest = &buf[..];
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((category, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
        {
            categories.push(category.to_vec());
            rest = after;
        }
    }
    Ok(categories)
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

/// Run-length encodes numbers of a given width in bytes. A run of up to 63 has a header of one byte.
fn runs(numbers: &[u32], width: usize) -> Vec<u8> {
    let mut encoded = Vec::new();
    for run in numbers.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(63)) {
        encoded.push(2 * run.len() as u8);
        encoded.extend(&run[0].to_le_bytes()[..width]);
    }
    encoded
}

/// Adds a column whose dictionary has the leaf's categories in their order, and then any new ones.
pub(super) fn write(group: &mut SerializedRowGroupWriter<Vec<u8>>, leaf: &Leaf, entries: &[Entry]) -> Result<()> {
    let mut categories = Vec::from_iter(leaf.categories.iter().map(Vec::as_slice));
    let mut numbers: HashMap<&[u8], u32> = categories.iter().copied().zip(0..).collect();
    let mut indices = Vec::new();
    for entry in entries {
        if let Some(Stored::Bytes(value)) = &entry.value {
            indices.push(*numbers.entry(value.data()).or_insert_with(|| {
                categories.push(value.data());
                categories.len() as u32 - 1
            }));
        }
    }
    let dictionary = Page::DictionaryPage {
        buf: categories.iter().flat_map(|category| with_length(category)).collect(),
        num_values: categories.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };

    let definitions = Vec::from_iter(entries.iter().map(|entry| entry.definition as u32));
    let levels = if leaf.column.max_def_level() > 0 { with_length(&runs(&definitions, 1)) } else { Vec::new() };
    let bits = categories.len().ilog2() as usize + 1;
    let data = Page::DataPage {
        buf: [levels, vec![bits as u8], runs(&indices, bits.div_ceil(8))].concat().into(),
        num_values: entries.len() as u32,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };

    let mut chunk = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut chunk);
    let mut put = |page: Page| {
        let size = page.buffer().len();
        pages.write_page(CompressedPage::new(page, size))
    };
    put(dictionary)?;
    let data_offset = put(data)?.offset;
    let chunk = Bytes::from(chunk.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(Arc::clone(&leaf.column))
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(entries.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(data_offset as i64)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(chunk.len() as i64)
        .build()?;
    let written = ColumnCloseResult {
        bytes_written: chunk.len() as u64,
        rows_written: entries.len() as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    group.append_column(&chunk, written)
}
