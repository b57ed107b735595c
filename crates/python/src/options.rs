//! Options arrive as the command's flags, so that both have one parser, one set of defaults and one validation.

use clap::{Args, Command};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Parses the flags as this kind of options, which then get the job's seed.
macro_rules! seeded {
    ($kind:ty, $flags:expr, $job:expr) => {{
        let mut options: $kind = crate::options::parse($flags)?;
        options.seed = $job.seed;
        options
    }};
}
pub(crate) use seeded;

/// Parses the flags as `seeded!` does, and also gives the options the job's device and cluster.
macro_rules! placed {
    ($kind:ty, $flags:expr, $job:expr) => {{
        let mut options = seeded!($kind, $flags, $job);
        options.device = $job.device.clone();
        options.cluster = $job.cluster.clone();
        options
    }};
}
pub(crate) use placed;

pub fn parse<T: Args>(flags: &[String]) -> PyResult<T> {
    let command = T::augment_args(Command::new("harmonium").no_binary_name(true).disable_help_flag(true));
    command.try_get_matches_from(flags).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let message = error.to_string();
        PyValueError::new_err(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
    })
}
