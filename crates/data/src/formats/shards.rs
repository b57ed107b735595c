//! Arrays and Parquet tables, in one file or in a folder of them, whose rows can be read in any order.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use npyz::Order;
use percent_encoding::percent_decode_str;

use super::folder::{self, Folder};
use super::{Format, npy, parquet};
use crate::error::{Outcome, refuse};
use crate::files;
use crate::formats::{ArrayFile, Container, Source};
use crate::table::outline::Outline;
use crate::table::{Declared, Line, Medium, Table};
use crate::tensor::{Element, MOST_COLUMNS, Tensor, cell_count, cells_of_size};
use crate::words::{listed, shape_text};

/// About what a cell of a table takes in memory, with its text, in bytes.
const TABLE_CELL: usize = 16;

/// What all the files must have in common.
#[derive(Debug, PartialEq)]
enum Layout {
    /// The shape of a row, the type of its cells, and whether they are big-endian.
    Array(Vec<usize>, Element, bool),
    /// The names of Parquet's leaves.
    Table(Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Shards {
    pub folder: Folder,
    layout: Layout,
    /// For each file, the range of its rows among all rows, and the byte at which an array's cells begin.
    places: Vec<(Range<usize>, u64)>,
    /// The columns that Parquet files have.
    outline: Option<Arc<Outline>>,
    /// The names of the columns that come from folder names, as `site` does from `site=a/part-0.parquet`.
    partitions: Vec<String>,
}

/// What the header of one file says.
struct Shard {
    layout: Layout,
    rows: usize,
    /// The byte at which an array's cells begin.
    start: u64,
    outline: Option<Outline>,
}

/// The parts of some ranges that lie within another, counted from its start.
pub(super) fn clipped(ranges: &[Range<usize>], own: &Range<usize>) -> Vec<Range<usize>> {
    let overlaps = ranges.iter().map(|range| range.start.max(own.start)..range.end.min(own.end));
    overlaps.filter(|range| !range.is_empty()).map(|range| range.start - own.start..range.end - own.start).collect()
}

/// The name and the value in each of a file's folders that is called `NAME=VALUE`.
fn partitions_of(file: &Path) -> Vec<(String, String)> {
    let decoded = |text: &str| match text {
        "__HIVE_DEFAULT_PARTITION__" => String::new(),
        _ => percent_decode_str(text).decode_utf8_lossy().into_owned(),
    };
    let folders = file.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    folders.map(|(name, value)| (decoded(name), decoded(value))).collect()
}

pub(crate) fn is_shard(file: &Path) -> bool {
    matches!(Format::of(file), Some(Format::Npy | Format::Parquet))
}

fn survey(path: &Path) -> Outcome<Shard> {
    if files::is_compressed(path) {
        refuse!("a compressed file cannot be read in pieces; unpack it");
    } else if Format::of(path) == Some(Format::Parquet) {
        return parquet::with_reader(path, |reader| {
            let outline = reader.outline()?;
            Ok(Shard {
                layout: Layout::Table(outline.leaf_names()),
                rows: reader.rows(),
                start: 0,
                outline: Some(outline),
            })
        });
    }
    let mut file = File::open(path)?;
    let header = npy::header(&mut file)?;
    let (element, big_endian) = npy::cell_type(&header)?;
    let start = file.stream_position()?;
    let shape = Vec::from_iter(header.shape().iter().map(|&side| side as usize));
    let size = shape.iter().try_fold(element.size(), |size, &side| size.checked_mul(side));
    if header.order() == Order::Fortran {
        refuse!("an array in Fortran order cannot be read in pieces; save it with np.ascontiguousarray");
    } else if size.map(|size| size as u64) != file.metadata()?.len().checked_sub(start) {
        refuse!("its size is not that of the {} cells in its header; save or copy it again", shape_text(&shape));
    } else if shape.len() < 2 || !(1..=MOST_COLUMNS).contains(&cell_count(&shape[1..])?) {
        refuse!("its shape is {}; it needs rows of 1 to {MOST_COLUMNS} columns", shape_text(&shape));
    }
    Ok(Shard { layout: Layout::Array(shape[1..].to_vec(), element, big_endian), rows: shape[0], start, outline: None })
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
        (others.iter().all(|&count| count.max(1) <= files.len())).then(|| Folder {
            root: folder.root.clone(),
            files,
            ..*folder
        })
    }

    /// Opens the shards of a folder, which must have at least one file.
    pub fn open(folder: Folder) -> Outcome<Shards> {
        let mut usual = folder.read(0, survey)?;
        let mut places = vec![(0..usual.rows, usual.start)];
        for file in 1..folder.files.len() {
            let own = folder.read(file, survey)?;
            if own.layout != usual.layout {
                let [one, other] = [(0, &usual), (file, &own)]
                    .map(|(file, shard)| format!("{} has {}", folder.name(file), shard.layout.text()));
                refuse!("{one}, but {other}; keep only shards of one set in the folder, or name the file to read");
            }
            if let (Some(outline), Some(own)) = (&mut usual.outline, &own.outline) {
                outline.merge(own);
            }
            let first = places[file - 1].0.end;
            places.push((first..first.saturating_add(own.rows), own.start));
        }
        let header = usual.outline.as_ref().map(Outline::header).unwrap_or_default();
        let mut partitions = Vec::new();
        for (name, _) in folder.files.iter().flat_map(|file| partitions_of(file)) {
            if !header.contains(&name) && !partitions.contains(&name) {
                partitions.push(name);
            }
        }
        Ok(Shards { folder, layout: usual.layout, places, outline: usual.outline.map(Arc::new), partitions })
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
            Layout::Table(_) => TABLE_CELL * (self.outline.as_deref().map_or(0, Outline::width) + 8),
        }
    }

    /// Calls `read` for each file that has some of these rows, which ascend, with their numbers in it.
    fn visit(
        &self,
        ranges: &[Range<usize>],
        mut read: impl FnMut(usize, &Path, &[Range<usize>]) -> Outcome<()>,
    ) -> Outcome<()> {
        for (file, (own, _)) in self.places.iter().enumerate() {
            let within = clipped(ranges, own);
            if !within.is_empty() {
                self.folder.read(file, |path| read(file, path, &within))?;
            }
        }
        Ok(())
    }

    fn read_table(&self, ranges: &[Range<usize>], count: usize) -> Outcome<Table> {
        let outline = self.outline.as_ref().expect("Parquet files have one");
        cells_of_size(&[count, outline.width() + self.partitions.len()], TABLE_CELL)?;
        let mut lines = Vec::new();
        self.visit(ranges, |file, path, within| {
            let own = partitions_of(&self.folder.files[file]);
            let value = |name| own.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value);
            let numbers = within.iter().cloned().flatten().map(|row| self.places[file].0.start + row + 1);
            for (number, mut cells) in numbers.zip(parquet::with_reader(path, |reader| reader.read(outline, within))?) {
                for value in self.partitions.iter().map(value) {
                    cells.push_marked(value, value.contains(char::is_alphabetic));
                }
                lines.push(Line { number, cells });
            }
            Ok(())
        })?;
        let header = [outline.header(), self.partitions.clone()].concat();
        let table = Table::new(Some(header), lines, Medium::Parquet(Arc::clone(outline)))?;
        Ok(table.declaring(outline.declared().chain(std::iter::repeat(Declared::Categories))))
    }

    /// Rows of a table among which each column has all its different values, as far as their number decides how it is
    /// read: up to `most` for categories, and three for numbers, which are then neither constant nor binary.
    pub fn rows_with_all_values(&self, most: usize, numbers_too: bool) -> Outcome<Vec<usize>> {
        let limits = self.outline.iter().flat_map(|outline| outline.worded_leaves());
        let mut leaves =
            Vec::from_iter(limits.map(|worded| (HashSet::new(), if worded || numbers_too { most } else { 3 })));
        let mut rows = Vec::new();
        for (file, (own, _)) in self.places.iter().enumerate().filter(|(_, (own, _))| !own.is_empty()) {
            rows.extend((!self.partitions.is_empty()).then_some(own.start));
            self.folder.read(file, |path| {
                parquet::with_reader(path, |reader| {
                    for (leaf, (seen, most)) in leaves.iter_mut().enumerate() {
                        rows.extend(reader.rows_with_new_values(leaf, seen, *most)?.iter().map(|row| own.start + row));
                    }
                    Ok(())
                })
            })?;
        }
        Ok(rows)
    }

    pub fn read(&self, ranges: &[Range<usize>]) -> Outcome<Source> {
        let count: usize = ranges.iter().map(Range::len).sum();
        match &self.layout {
            Layout::Table(_) => self.read_table(ranges, count).map(Source::Table),
            Layout::Array(row, element, big_endian) => {
                let shape = [&[count], &row[..]].concat();
                let size = self.row_size();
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
