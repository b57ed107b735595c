//! The classes that take each other as arguments. Their methods are in `data`, `model` and `training`.

use harmonium::bindings;
use pyo3::prelude::*;

/// Rows that have been read.
#[pyclass(frozen, module = "harmonium._native")]
pub struct Data(pub harmonium::Data);

#[pyclass(frozen, module = "harmonium._native")]
pub struct Model(pub harmonium::Model);

#[pyclass(module = "harmonium._native")]
pub struct Stream(pub bindings::Stream);
