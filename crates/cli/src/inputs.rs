//! The data of a command: one file, or `NAME=DATA` for each of several inputs.

use crate::Misuse;
use std::path::Path;

/// `NAME=DATA` as its two halves, unless a file has that whole name.
fn named(argument: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    argument.split_once('=').filter(|(name, _)| is_name(name) && !harmonium_data::input_paths(argument)[0].exists())
}

pub enum Inputs<'a> {
    One(&'a str),
    Named(Vec<(&'a str, &'a str)>),
}

impl<'a> Inputs<'a> {
    pub fn of(arguments: &'a [String]) -> Result<Inputs<'a>, Misuse> {
        match (arguments.iter().map(|each| named(each)).collect(), arguments) {
            (Some(all), _) => Ok(Inputs::Named(all)),
            (None, [one]) => Ok(Inputs::One(one)),
            (None, _) => Err(Misuse(format!(
                "{} files are given; give one, or else name each, as in image=photos tags=tags.csv",
                arguments.len()
            ))),
        }
    }
}

/// The files that some arguments lead to.
pub fn paths(arguments: &[String]) -> impl Iterator<Item = &Path> + Clone {
    arguments.iter().map(|argument| Path::new(named(argument).map_or(argument.as_str(), |(_, file)| file)))
}
