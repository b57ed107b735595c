//! `harmonium._native`: converts, calls the library and converts back. The estimators are in `python/harmonium`.

mod data;
mod job;
mod model;
mod options;
mod textbook;
mod training;

use pyo3::prelude::*;

/// Runs a command line, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| harmonium_cli::run(arguments))
}

#[pyfunction]
fn are_plain_labels(names: Vec<String>) -> bool {
    harmonium_data::are_plain_labels(&names)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        are_plain_labels, command,
        data::{Data, Grid},
        job::Job,
        model::{Model, compare},
        textbook::{Listed, train_textbook},
        training::{Run, Stream},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
