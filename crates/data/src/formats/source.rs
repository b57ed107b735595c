//! What a reader makes of a file: its content, before any model is involved.

use std::path::PathBuf;

use super::alignment::Alignment;
use super::folder::Folder;
use super::patches::Patches;
use super::sparse::SparseFile;
use crate::error::Outcome;
use crate::schema::{Framing, Reading};
use crate::table::Table;
use crate::tensor::Tensor;
use crate::{ReadOptions, Schema};

/// The content of an input, before any model is involved.
#[derive(Debug)]
pub(crate) enum Source {
    Array(ArrayFile),
    Table(Table),
    Ratings(RatingList),
    Sparse(SparseFile),
    Texts(Texts),
    Alignment(Alignment),
}

#[derive(Debug)]
pub(crate) struct ArrayFile {
    /// The values. Its bytes are empty once they have been moved into the rows.
    pub tensor: Tensor,
    /// How the pictures were brought to the shape of a row, if the values come from pictures.
    pub framing: Option<Framing>,
    pub container: Container,
    /// The original pictures, if the values are their features.
    pub pictures: Option<Tensor>,
    /// Whether the bytes are grey levels, however small they are.
    pub grey: bool,
    /// Whether the file held one row by itself, so that the tensor was given an axis of rows.
    pub is_lone_row: bool,
}

/// The kind of file that an array was read from.
#[derive(Debug)]
pub(crate) enum Container {
    Npy,
    Idx,
    Npz {
        path: PathBuf,
        name: String,
    },
    Folder(Folder),
    /// Recordings, or pictures of several pages: with each row's file, and its number among that file's frames.
    Frames {
        folder: Folder,
        frames: Vec<(usize, usize)>,
    },
}

/// A table with a line for each rating. The rows are its users.
#[derive(Debug)]
pub(crate) struct RatingList {
    pub table: Table,
    /// The user, item and rating columns.
    pub fields: [usize; 3],
    /// The users' names, in order of first appearance.
    pub users: Vec<String>,
    /// The user of each line.
    pub user_of: Vec<usize>,
}

/// Raw documents: the files of a folder, or the lines of a file.
#[derive(Debug)]
pub(crate) struct Texts {
    pub texts: Vec<String>,
    pub names: Vec<String>,
    pub folder: Option<Folder>,
    /// How the texts must be read, if their origin says so.
    pub reading: Reading,
}

impl ArrayFile {
    pub fn new(tensor: Tensor, container: Container) -> ArrayFile {
        ArrayFile { tensor, framing: None, container, pictures: None, grey: false, is_lone_row: false }
    }
}

impl Source {
    /// An array, cut into patches if they are wanted.
    pub fn array(
        tensor: Tensor,
        container: Container,
        schema: Option<&Schema>,
        options: &ReadOptions,
    ) -> Outcome<Source> {
        let are_patches = schema.is_some_and(|schema| tensor.shape.len() < 3 || tensor.width() <= schema.columns());
        Ok(Source::Array(match Patches::wanted(schema, options) {
            Some(patches) if !are_patches => patches.of_array(&tensor)?,
            _ => ArrayFile::new(tensor, container),
        }))
    }

    /// For recordings and pages, each row's file and its number there.
    pub fn frames(&self) -> Option<&[(usize, usize)]> {
        let Source::Array(ArrayFile { container: Container::Frames { frames, .. }, .. }) = self else {
            return None;
        };
        Some(frames)
    }

    /// The folder whose files the rows come from.
    pub fn folder(&self) -> Option<&Folder> {
        match self {
            Source::Array(ArrayFile {
                container: Container::Folder(folder) | Container::Frames { folder, .. },
                ..
            })
            | Source::Texts(Texts { folder: Some(folder), .. }) => Some(folder),
            _ => None,
        }
    }

    /// What the source is, for messages.
    pub fn description(&self) -> &'static str {
        match self {
            Source::Array(ArrayFile { framing: Some(_), .. }) => "pictures",
            Source::Array(ArrayFile { container: Container::Frames { .. }, .. }) => "recordings",
            Source::Array(_) => "an array",
            Source::Table(_) => "a table",
            Source::Ratings(_) => "ratings",
            Source::Sparse(_) => "a sparse matrix",
            Source::Texts(_) => "raw text",
            Source::Alignment(_) => "an alignment",
        }
    }
}
