//! `harmonium._native`: converts, calls the library and converts back. The estimators are in `python/harmonium`.

mod classes;
mod data;
mod job;
mod model;
mod options;
mod ranks;
mod sklearn;
mod training;

use pyo3::prelude::*;
use std::path::PathBuf;

/// Runs a command line, and returns its exit status. `world` is called if other ranks are needed.
#[pyfunction]
fn command(py: Python, arguments: Vec<std::ffi::OsString>, world: Py<PyAny>) -> u8 {
    let connect = || {
        Python::attach(|py| {
            world.bind(py).call0().and_then(|world| ranks::join(&world)).map_err(|error| error.value(py).to_string())
        })
    };
    py.detach(|| harmonium_cli::run(arguments, &connect))
}

#[pyfunction]
fn are_plain_labels(names: Vec<String>) -> bool {
    harmonium_data::are_plain_labels(&names)
}

/// Refuses an output that is one of the inputs.
#[pyfunction]
fn check_not_input(output: PathBuf, inputs: Vec<PathBuf>) -> PyResult<()> {
    let checked = harmonium_data::check_not_input(&output, inputs.iter().map(PathBuf::as_path));
    checked.map_err(|error| job::raised(error.into()))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        are_plain_labels, check_not_input,
        classes::{Data, Model, Stream},
        command,
        data::Grid,
        job::Job,
        model::compare,
        sklearn::{SparseRows, train_sklearn},
        training::Run,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
