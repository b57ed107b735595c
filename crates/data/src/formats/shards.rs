//! Arrays and Parquet tables, in one file or in a folder of them, whose rows can be read in any order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use npyz::Order;

use super::folder::{self, Folder};
use super::{Format, MOST_COLUMNS, npy, parquet};
use crate::error::{Outcome, Problem, refuse};
use crate::files;
use crate::source::{ArrayFile, Container, Source};
use crate::table::Table;
use crate::tensor::{Element, Tensor, cell_count, cells_of_size};
use crate::words::{listed, shape_text};

/// About what a cell of a table takes in memory, with its text, in bytes.
const TABLE_CELL: usize = 16;

/// What all the files must have in common.
#[derive(Debug, PartialEq)]
enum Layout {
    /// The shape of a row, the type of its cells, and whether they are big-endian.
    Array(Vec<usize>, Element, bool),
    Table(Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Shards {
    pub folder: Folder,
    layout: Layout,
    /// Each file's rows among all, and the byte at which an array's cells begin.
    places: Vec<(Range<usize>, u64)>,
}

pub(crate) fn is_shard(file: &Path) -> bool {
    matches!(Format::of(file), Some(Format::Npy | Format::Parquet))
}

/// A file's layout, rows and first byte.
fn survey(path: &Path) -> Outcome<(Layout, usize, u64)> {
    if files::is_compressed(path) {
        refuse!("a compressed file cannot be read in pieces; unpack it");
    } else if Format::of(path) == Some(Format::Parquet) {
        let (header, rows) = Problem::guard("a Parquet file", || Ok(parquet::Reader::open(path)?.outline()))?;
        return Ok((Layout::Table(header), rows, 0));
    }
    let mut file = File::open(path)?;
    let header = npy::header(&mut file)?;
    let ((element, big_endian), start) = (npy::cell_type(&header)?, file.stream_position()?);
    let shape = Vec::from_iter(header.shape().iter().map(|&side| side as usize));
    let size = shape.iter().try_fold(element.size(), |size, &side| size.checked_mul(side));
    if header.order() == Order::Fortran {
        refuse!("an array in Fortran order cannot be read in pieces; save it with np.ascontiguousarray");
    } else if size.map(|size| size as u64) != file.metadata()?.len().checked_sub(start) {
        refuse!("its size is not that of the {} cells in its header; save or copy it again", shape_text(&shape));
    } else if shape.len() < 2 || !(1..=MOST_COLUMNS).contains(&cell_count(&shape[1..])?) {
        refuse!("its shape is {}; it needs rows of 1 to {MOST_COLUMNS} columns", shape_text(&shape));
    }
    Ok((Layout::Array(shape[1..].to_vec(), element, big_endian), shape[0], start))
}

impl Layout {
    fn text(&self) -> String {
        match self {
            Layout::Array(shape, element, _) => format!("rows of {} cells of type {element:?}", shape_text(shape)),
            Layout::Table(header) => format!("the columns {}", listed(header)),
        }
    }
}

impl Shards {
    /// The shards of a folder, if it has at least as many of them as of anything else that can be read.
    pub fn among(folder: &Folder) -> Option<Folder> {
        // Spark and Hadoop leave files such as `_SUCCESS`.
        let files = || folder.files.iter().filter(|file| !file.to_string_lossy().starts_with('_'));
        let others = [folder::is_picture, folder::is_text, folder::is_recording]
            .map(|is| files().filter(|file| is(file)).count());
        let files = Vec::from_iter(files().filter(|file| is_shard(file)).cloned());
        (others.iter().all(|&count| count.max(1) <= files.len())).then(|| Folder { root: folder.root.clone(), files })
    }

    /// `folder` has at least one file.
    pub fn open(folder: Folder) -> Outcome<Shards> {
        let (mut layout, mut places, mut first) = (None, Vec::new(), 0usize);
        for file in 0..folder.files.len() {
            let (own, rows, start) = folder.read(file, survey)?;
            if let Some(usual) = layout.as_ref().filter(|usual| **usual != own) {
                let [one, other] = [(0, usual), (file, &own)]
                    .map(|(file, layout)| format!("{} has {}", folder.name(file), layout.text()));
                refuse!("{one}, but {other}; keep only shards of one set in the folder, or name the file to read");
            }
            places.push((first..first.saturating_add(rows), start));
            (layout, first) = (Some(own), first.saturating_add(rows));
        }
        Ok(Shards { folder, layout: layout.expect("there is a file"), places })
    }

    pub fn rows(&self) -> usize {
        self.places.last().map_or(0, |(rows, _)| rows.end)
    }

    pub fn is_table(&self) -> bool {
        matches!(self.layout, Layout::Table(_))
    }

    /// The bytes that a row takes once it is read.
    pub fn row_size(&self) -> usize {
        match &self.layout {
            Layout::Array(shape, element, _) => shape.iter().product::<usize>() * element.size(),
            Layout::Table(header) => TABLE_CELL * (header.len() + 8),
        }
    }

    /// Calls `read` for each file that has some of these rows, which ascend, with their numbers in it.
    fn visit(
        &self,
        ranges: &[Range<usize>],
        mut read: impl FnMut(usize, &Path, &[Range<usize>]) -> Outcome<()>,
    ) -> Outcome<()> {
        for (file, (own, _)) in self.places.iter().enumerate() {
            let clipped = ranges.iter().map(|range| range.start.max(own.start)..range.end.min(own.end));
            let within = Vec::from_iter(
                clipped.filter(|range| !range.is_empty()).map(|range| range.start - own.start..range.end - own.start),
            );
            if !within.is_empty() {
                self.folder.read(file, |path| read(file, path, &within))?;
            }
        }
        Ok(())
    }

    pub fn read(&self, ranges: &[Range<usize>]) -> Outcome<Source> {
        let count: usize = ranges.iter().map(Range::len).sum();
        match &self.layout {
            Layout::Table(header) => {
                cells_of_size(&[count, header.len()], TABLE_CELL)?;
                let mut lines = Vec::new();
                self.visit(ranges, |file, path, within| {
                    let first = self.places[file].0.start;
                    Problem::guard("a Parquet file", || parquet::Reader::open(path)?.read(within, first, &mut lines))
                })?;
                Table::new(Some(header.clone()), lines, None).map(Source::Table)
            }
            Layout::Array(row, element, big_endian) => {
                let (shape, size) = ([&[count], &row[..]].concat(), self.row_size());
                let mut bytes = Vec::with_capacity(cells_of_size(&shape, element.size())? * element.size());
                self.visit(ranges, |file, path, within| {
                    let mut reader = File::open(path)?;
                    for range in within {
                        reader.seek(SeekFrom::Start(self.places[file].1 + (range.start * size) as u64))?;
                        if (&reader).take((range.len() * size) as u64).read_to_end(&mut bytes)? < range.len() * size {
                            refuse!("it was cut short while it was being read");
                        }
                    }
                    Ok(())
                })?;
                let mut tensor = Tensor { shape, element: *element, bytes };
                if *big_endian {
                    tensor.swap_bytes();
                }
                Ok(Source::Array(ArrayFile::new(tensor, Container::Npy)))
            }
        }
    }
}
