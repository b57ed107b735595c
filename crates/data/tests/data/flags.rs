//! The reading options on a command line.

use clap::{Args, Command, FromArgMatches};
use harmonium_data::ReadOptions;

use crate::support::options;

fn command() -> Command {
    ReadOptions::augment_args(Command::new("read"))
}

#[test]
fn each_configuration_key_is_a_documented_flag() {
    let keys = serde_json::to_value(ReadOptions::default()).unwrap();
    let mut keys = Vec::from_iter(keys.as_object().unwrap().keys().map(String::as_str));
    // The commands that take these declare them.
    keys.retain(|key| !["seed", "labels", "model", "purpose"].contains(key));
    assert_eq!(command().get_arguments().filter_map(|flag| flag.get_long()).collect::<Vec<_>>(), keys);
    for key in keys {
        assert!(include_str!("../../../../docs/data.md").contains(&format!("| `--{key}")), "{key}");
    }
}

#[test]
fn flags_give_what_a_configuration_file_gives() {
    let line = "read --visible-units Spin --header false --column a=ignore --column b=text --weights w --log-counts";
    let parsed = ReadOptions::from_arg_matches(&command().try_get_matches_from(line.split(' ')).unwrap()).unwrap();
    let expected = options!(
        "visible-units": "spin", "header": false, "column": ["a=ignore", "b=text"], "weights": "w", "log-counts": true
    );
    assert_eq!(parsed, expected);
}
