//! Reads a campaign from a TOML file. Its keys are the long options of `fuzz`, so the two cannot drift apart.

use std::{ffi::OsString, path::Path};

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command, parser::ValueSource};
use toml::{Table, Value};

use super::text;

/// The values of these keys are paths, which are taken from where the file is.
const PATHS: [&str; 4] = ["input", "like", "output", "known"];

/// The file as arguments, without the options that the command line has `given`.
pub fn arguments(path: &Path, command: &Command, given: &ArgMatches) -> Result<Vec<OsString>> {
    let table: Table = text::read(path).context("cannot be read")?.parse()?;
    let mut arguments = Vec::new();
    for (key, value) in &table {
        let (option, long) = option_named(key, command)?;
        if given.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let mut argument = OsString::from(format!("--{long}"));
            if matches!(option.get_action(), ArgAction::SetTrue) {
                arguments
                    .extend(value.as_bool().with_context(|| format!("`{key}` is true or false"))?.then_some(argument));
                continue;
            }
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Integer(number) => number.to_string(),
                Value::Boolean(truth) => truth.to_string(),
                other => bail!("`{key}` cannot be a {}", other.type_str()),
            };
            let beside = path.with_file_name("").join(&text);
            argument.push("=");
            argument.push(if PATHS.contains(&long) || matches!(long, "llvm" | "baseline") && beside.exists() {
                beside
            } else {
                text.into()
            });
            arguments.push(argument);
        }
    }
    Ok(arguments)
}

/// A key may have `_` for `-`, and a list may be named in the plural.
fn option_named<'a>(key: &str, command: &'a Command) -> Result<(&'a Arg, &'a str)> {
    let name = key.replace('_', "-");
    let is_meant = |option: &Arg, long: &str| {
        name == long || matches!(option.get_action(), ArgAction::Append) && name.strip_suffix('s') == Some(long)
    };
    let mut options = command.get_arguments().filter_map(|option| Some((option, option.get_long()?)));
    let found = options.find(|(option, long)| is_meant(option, long));
    let (option, long) = found.with_context(|| {
        format!("there is no option `{key}`; the keys are the long options of `irfuzz fuzz --help`")
    })?;
    ensure!(!matches!(long, "config" | "help"), "`{key}` works only on the command line");
    Ok((option, long))
}
