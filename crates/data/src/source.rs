//! From the name that the user gave to the content of the file.

use std::path::{Path, PathBuf};

use crate::error::{Outcome, refuse};
use crate::formats::{Format, idx, npy, npz};
use crate::schema::Framing;
use crate::tensor::Tensor;
use crate::{ReadOptions, Schema, files};

/// What an input holds, before any model has a say.
#[derive(Debug)]
pub(crate) enum Source {
    Array(ArrayFile),
}

#[derive(Debug)]
pub(crate) struct ArrayFile {
    /// Has no bytes once the rows have taken them over.
    pub tensor: Tensor,
    /// Set if the values are pixels of pictures.
    pub framing: Option<Framing>,
    pub container: Container,
}

/// What an array came in.
#[derive(Debug)]
pub(crate) enum Container {
    Npy,
    Idx,
    Npz { path: PathBuf, name: String },
}

impl Source {
    pub fn array(tensor: Tensor, container: Container) -> Source {
        Source::Array(ArrayFile { tensor, framing: None, container })
    }
}

/// Parts `file.npz:name` into the file and the array's name.
fn split_spec(spec: &str) -> (&Path, Option<&str>) {
    let named = spec.match_indices(':').map(|(at, _)| (Path::new(&spec[..at]), &spec[at + 1..]));
    match named.into_iter().find(|(path, _)| Format::of(path) == Some(Format::Npz)) {
        Some((path, name)) if !Path::new(spec).exists() => (path, Some(name)),
        _ => (Path::new(spec), None),
    }
}

/// The files that reading `spec` would open, none of which an output may replace.
pub fn input_paths(spec: &str) -> Vec<PathBuf> {
    vec![split_spec(spec).0.to_owned()]
}

pub(crate) fn open(
    spec: &str,
    _schema: Option<&Schema>,
    _options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Outcome<Source> {
    let (path, name) = split_spec(spec);
    if path.metadata()?.len() == 0 {
        refuse!("the file is empty; save or copy it again");
    }
    Ok(match Format::of(path) {
        Some(Format::Idx) => Source::array(idx::read(files::open(path)?)?, Container::Idx),
        Some(Format::Npy) => Source::array(npy::read(files::open(path)?)?, Container::Npy),
        Some(Format::Npz) => {
            let mut archive = npz::Archive::open(path)?;
            let name = name.map_or_else(|| archive.obvious_name(notes), |name| Ok(name.to_owned()))?;
            Source::array(archive.tensor(&name)?, Container::Npz { path: path.to_owned(), name })
        }
        _ => refuse!("its name does not tell its format; use .npy, .npz or IDX"),
    })
}
