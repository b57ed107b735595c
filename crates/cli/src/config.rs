//! `--config FILE.toml`: each key stands for the flag of that name, unless the flag itself is given.

use crate::{Cli, Misuse};
use anyhow::Context;
use clap::parser::ValueSource;
use clap::{CommandFactory, Parser};
use std::ffi::OsString;
use std::path::PathBuf;
use toml::{Table, Value};

/// Parses the command line, with the settings of any configuration file added.
pub fn parse(mut arguments: Vec<OsString>) -> anyhow::Result<Cli> {
    let mut command = Cli::command();
    let matches = command.try_get_matches_from_mut(&arguments)?;
    let given = matches.subcommand().filter(|(name, _)| ["train", "finetune"].contains(name));
    let path = given.and_then(|(_, flags)| flags.get_one::<PathBuf>("config"));
    let Some(((verb, given), path)) = given.zip(path) else {
        return Ok(Cli::try_parse_from(arguments)?);
    };
    let name = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let table: Table = text.parse().map_err(|error| Misuse(format!("{name} is not TOML: {error}")))?;

    let subcommand = command.find_subcommand(verb).expect("it was just matched");
    let mut flags = Vec::new();
    for (key, value) in &table {
        let long = key.to_lowercase().replace('_', "-");
        let known = subcommand.get_arguments().find(|flag| flag.get_long() == Some(&long));
        let Some(flag) = known.filter(|_| !["config", "help"].contains(&long.as_str())) else {
            let remedy = format!("keys are the flags of `harmonium {verb} --help`, in no section");
            return Err(Misuse(format!("{name}: `{key}` is not an option; {remedy}")).into());
        };
        if given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            flags.extend(match value {
                Value::Boolean(on) if !flag.get_action().takes_values() => on.then(|| format!("--{long}")),
                Value::String(text) => Some(format!("--{long}={text}")),
                other => Some(format!("--{long}={other}")),
            });
        }
    }
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    arguments.splice(end..end, flags.into_iter().map(OsString::from));
    Cli::try_parse_from(arguments).map_err(|error| {
        let message = error.to_string();
        let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned();
        Misuse(format!("{name}: {cause}")).into()
    })
}
