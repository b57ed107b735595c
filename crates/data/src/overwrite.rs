//! What an output may replace: never one of its inputs, and for a model never anything but a model.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::Problem;
use crate::formats::npz;
use crate::potts::Potts;
use crate::{Error, ReadOptions, files, input_paths};

/// The array that says what the others are, in the weights of a model that is not one Boltzmann machine.
pub const LAYOUT: &str = "harmonium_layout";
/// Exported weights always have one of these among their arrays.
const WEIGHTS: [&str; 2] = ["visible_bias", LAYOUT];

/// Refuses an output that is one of the inputs, or a folder that holds one. An input is named as for reading.
pub fn check_not_input<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), Error> {
    let files = |input: &Path| input.to_str().map_or_else(|| vec![input.to_owned()], input_paths);
    let target = output.canonicalize().ok();
    let is_lost = |file: &PathBuf| {
        file == output
            || target.as_ref().is_some_and(|target| file.canonicalize().is_ok_and(|file| file.starts_with(target)))
    };
    if inputs.into_iter().flat_map(files).any(|file| is_lost(&file)) {
        let name = output.display();
        return Err(Error::Argument(format!("{name} is also an input, and would be lost; choose another name")));
    }
    Ok(())
}

/// Refuses a folder of outputs within a folder that is an input, where they would next be read as more rows.
pub(crate) fn check_outside(folder: &Path, inputs: &[&Path]) -> Result<(), Error> {
    let absolute = std::path::absolute(folder).unwrap_or_default();
    let place = absolute.ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default();
    match inputs.iter().find(|input| input.canonicalize().is_ok_and(|input| input.is_dir() && place.starts_with(input)))
    {
        Some(input) => Err(Error::Argument(format!(
            "{} is within the input {}, and would become part of it; choose another folder",
            folder.display(),
            input.display()
        ))),
        None => Ok(()),
    }
}

/// Whether a file begins as safetensors do, with a JSON header that has this key near its start.
fn has_header_key(path: &Path, key: &str) -> bool {
    let mut start = Vec::new();
    files::open(path).map(|file| file.take(1 << 16).read_to_end(&mut start)).ok();
    start.get(4..9) == Some(b"\0\0\0\0{") && String::from_utf8_lossy(&start).contains(&format!("\"{key}\":"))
}

/// Whether a file is a model or a checkpoint, even one that is cut short. Its name may be any.
pub fn is_model(path: &Path) -> bool {
    path.is_file() && has_header_key(path, "harmonium")
}

fn check_replaces(path: &Path, what: &str, is_alike: impl FnOnce() -> bool) -> Result<(), Error> {
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && !is_alike() {
        let problem = format!("it exists and holds no {what}, and would be lost; choose another name, or delete it");
        return Err(Problem(problem).writing(path));
    }
    Ok(())
}

/// Refuses to put a model in the place of any other kind of file.
pub fn check_model_output(path: &Path) -> Result<(), Error> {
    check_replaces(path, "model", || is_model(path))
}

/// Refuses to put plain weights in the place of any other kind of file.
pub fn check_weights_output(path: &Path) -> Result<(), Error> {
    let in_archive =
        || npz::Archive::open(path).is_ok_and(|all| all.names().iter().any(|name| WEIGHTS.contains(&name.as_str())));
    let is_potts = || Potts::is_named(path) && Potts::read(path, &ReadOptions::default()).is_ok();
    check_replaces(path, "plain weights", || {
        WEIGHTS.iter().any(|key| has_header_key(path, key)) || in_archive() || is_potts()
    })
}
