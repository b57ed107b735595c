//! Sparse matrices: svmlight text, and the `.npz` files that SciPy saves.

use std::path::PathBuf;

use super::npz::Archive;
use crate::error::{Outcome, refuse};
use crate::number::Survey;
use crate::tensor::{Element, MOST_COLUMNS, Tensor, cell_count};
use crate::words::{excerpt, shape_text};
use crate::{files, number};

/// The most rows that a header may announce.
const MOST_ROWS: usize = 10_000_000;

#[derive(Debug, Default)]
pub(crate) struct SparseFile {
    /// The (index, value) entries of each row, in ascending order.
    pub rows: Vec<Vec<(u32, f32)>>,
    /// The number of columns, if the file states it. Its indices then start at 1.
    pub width: Option<usize>,
    /// Each row's line number and text. Empty unless the file is svmlight.
    pub lines: Vec<(usize, String)>,
    /// The index of the first column, if a comment states it.
    pub stated_first_index: Option<usize>,
    /// The path of a `vocab.txt` beside the file, if there is one.
    pub vocabulary_beside: Option<PathBuf>,
}

impl SparseFile {
    fn indices(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().flatten().map(|&(index, _)| index as usize)
    }

    /// The index of the first column, if the file leaves no doubt of it.
    pub fn known_first_index(&self) -> Option<usize> {
        self.indices().find(|&index| index == 0).or(self.stated_first_index).or(self.width.map(|_| 1))
    }

    pub fn first_index(&self) -> usize {
        self.known_first_index().unwrap_or(1)
    }

    /// The comment line that makes a subset of the rows keep the whole file's first index.
    pub fn heading(&self) -> Option<String> {
        self.known_first_index().filter(|&first| first == 0).or(self.stated_first_index).map(statement)
    }

    /// The number of columns that the entries need.
    pub fn columns(&self) -> usize {
        self.width.unwrap_or_else(|| self.indices().max().map_or(0, |last| last + 1 - self.first_index()))
    }

    /// The range and nature of the entries.
    pub fn survey(&self) -> Survey {
        Survey::of(self.rows.iter().flatten().map(|&(_, value)| value.into()))
    }

    pub fn place(&self, row: usize) -> String {
        self.lines.get(row).map_or_else(|| format!("row {}", row + 1), |(number, _)| format!("line {number}"))
    }

    /// A row's label, which may be empty.
    pub fn label(&self, row: usize) -> &str {
        let first = self.lines.get(row).and_then(|(_, line)| line.split_whitespace().next());
        first.filter(|token| !token.contains(':')).unwrap_or("")
    }

    /// Refuses entries outside `columns` columns. Returns the index of the first, which svmlight leaves to the model.
    pub fn fit(&self, first_index: usize, columns: usize) -> Outcome<usize> {
        match self.width {
            Some(width) if width == columns => return Ok(1),
            Some(width) => refuse!("its shape is {} × {width}, and the model needs rows of {columns}", self.rows.len()),
            None => {}
        }
        let indices = first_index..first_index + columns;
        for (row, entries) in self.rows.iter().enumerate() {
            if let Some((index, _)) = entries.iter().find(|(index, _)| !indices.contains(&(*index as usize))) {
                refuse!(
                    "{} has the index {index}, outside the {columns} columns from {first_index} to {}; number the \
                     words as the vocabulary and the training file do",
                    self.place(row),
                    indices.end - 1
                );
            }
        }
        Ok(first_index)
    }

    /// The matrix with its zeros written out.
    pub fn dense(&self, columns: usize) -> Outcome<Tensor> {
        let first = self.fit(self.first_index(), columns)?;
        let shape = vec![self.rows.len(), columns];
        cell_count(&shape)?;
        let written_out = |entries: &Vec<(u32, f32)>| {
            let mut row = vec![0.0; columns];
            entries.iter().for_each(|&(index, value)| row[index as usize - first] = value.into());
            row
        };
        Ok(Tensor::new(shape, Element::F32, self.rows.iter().flat_map(written_out)))
    }
}

/// The comment with which scikit-learn says where the indices begin.
pub(crate) fn statement(first_index: usize) -> String {
    format!("# Column indices are {}-based", ["zero", "one"][first_index])
}

fn stated_first_index(comment: &str) -> Option<usize> {
    let comment = comment.to_lowercase();
    [["zero-based", " 0-based"], ["one-based", " 1-based"]]
        .iter()
        .position(|words| words.iter().any(|word| comment.contains(word)))
}

/// Whether plain text is svmlight.
pub(crate) fn is_svmlight(text: &str) -> bool {
    let head: Vec<&str> = files::lines(text).take(20).map(|(_, line)| line).collect();
    read_svmlight(&head.join("\n")).is_ok_and(|file| file.columns() > 0)
}

/// Reads lines of `label index:value ...`. The label is optional, and a label alone is an empty row.
pub(crate) fn read_svmlight(text: &str) -> Outcome<SparseFile> {
    let mut file = SparseFile::default();
    let comments = files::lines(text).map(|(_, line)| line.trim()).take_while(|line| line.starts_with('#'));
    file.stated_first_index = comments.filter_map(stated_first_index).next();
    for (number, line) in files::lines(text).filter(|(_, line)| !line.trim_start().starts_with('#')) {
        let mut tokens = line.split_whitespace().take_while(|token| !token.starts_with('#')).peekable();
        tokens.next_if(|label| !label.contains(':'));
        let mut entries = Vec::new();
        for token in tokens.filter(|token| !token.starts_with("qid:")) {
            let entry =
                token.split_once(':').and_then(|(index, value)| Some((index.parse().ok()?, value.parse().ok()?)));
            match entry {
                Some((index, _)) if index as usize > MOST_COLUMNS => {
                    refuse!("line {number} has the index {index}, past the limit of {MOST_COLUMNS}; renumber the words")
                }
                Some((index, value)) if f32::abs(value) <= number::LARGEST as f32 => entries.push((index, value)),
                _ => refuse!(
                    "line {number} has {}; write each entry as INDEX:VALUE, with a finite value",
                    excerpt(token)
                ),
            }
        }
        entries.sort_by_key(|&(index, _): &(u32, f32)| index);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            refuse!("line {number} has the index {} twice; give it once, with the sum", pair[0].0);
        }
        file.rows.push(entries);
        file.lines.push((number, line.to_owned()));
    }
    if file.rows.is_empty() {
        refuse!("it has no rows; save or copy it again");
    }
    Ok(file)
}

pub(crate) fn is_scipy(archive: &Archive) -> bool {
    let names = archive.names();
    ["format", "shape", "data"].iter().all(|wanted| names.iter().any(|name| name == wanted))
}

/// Reads a CSR, CSC or COO matrix.
pub(crate) fn read_scipy(archive: &mut Archive) -> Outcome<SparseFile> {
    let layout = archive.word("format")?;
    let values = archive.tensor("data")?;
    // A negative index becomes one that is out of range.
    let mut indices = |name| Ok(archive.tensor(name)?.values().map(|x| x as i64 as usize).collect());
    let shape: Vec<usize> = indices("shape")?;
    let shape = checked(&shape)?;
    let count = values.values().count();
    let spread = |starts: Outcome<Vec<usize>>| {
        let starts = starts?;
        Outcome::Ok((0..count).map(|entry| starts.partition_point(|&start| start <= entry).wrapping_sub(1)).collect())
    };
    let (row_of, column_of): (Vec<usize>, Vec<usize>) = match layout.as_str() {
        "csr" => (spread(indices("indptr"))?, indices("indices")?),
        "csc" => (indices("indices")?, spread(indices("indptr"))?),
        "coo" => (indices("row")?, indices("col")?),
        other => refuse!("it is a sparse matrix in the layout {}; save it after .tocsr()", excerpt(other)),
    };
    of_entries(shape, [row_of, column_of], &Vec::from_iter(values.values()))
}

pub(crate) fn checked(shape: &[usize]) -> Outcome<[usize; 2]> {
    let &[height @ 1..=MOST_ROWS, width @ 1..=MOST_COLUMNS] = shape else {
        refuse!("its shape is {}; the limits are {MOST_ROWS} × {MOST_COLUMNS}", shape_text(shape));
    };
    Ok([height, width])
}

/// Repeated entries add up, as they do in SciPy.
pub(crate) fn of_entries(
    [height, width]: [usize; 2],
    [row_of, column_of]: [Vec<usize>; 2],
    values: &[f64],
) -> Outcome<SparseFile> {
    let inside = |indices: &[usize], side| indices.len() == values.len() && indices.iter().all(|&index| index < side);
    if !inside(&row_of, height) || !inside(&column_of, width) {
        refuse!("its entries do not fit its shape of {height} × {width}; save it again");
    }
    let mut rows: Vec<Vec<(u32, f32)>> = vec![Vec::new(); height];
    for ((row, column), &value) in row_of.into_iter().zip(column_of).zip(values) {
        if value.is_nan() || value.abs() > number::LARGEST {
            refuse!("row {}, column {} holds {value}; sparse data must be finite", row + 1, column + 1);
        }
        rows[row].push((column as u32 + 1, value as f32));
    }
    for entries in &mut rows {
        entries.sort_by_key(|&(index, _)| index);
        *entries =
            entries.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|e| e.1).sum())).collect();
    }
    Ok(SparseFile { rows, width: Some(width), ..SparseFile::default() })
}
