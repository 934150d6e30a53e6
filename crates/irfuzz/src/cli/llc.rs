//! Finds `llc`'s options on our command line, and rewrites them as options that `clap` knows.
//!
//! `llc` writes long options with one dash, so `-tailcallopt` could be `-t ailcallopt`, and `-target-abi lp64` could
//! be followed by a file. Where a word can be read in two ways, the chosen LLVM is asked.

use std::{
    cell::LazyCell,
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::Command;
use irfuzz_llvm::{Instrumentation, LlcOption, Llvm, SetupError, Worker, WorkerError};

use super::LlvmArgs;

/// The option that carries the others.
const CARRIER: &str = "llc-arg";
/// `llc`'s options that are also ours, with two dashes.
const SHARED: [&str; 9] = [
    "code-model",
    "relocation-model",
    "filetype",
    "mtriple",
    "mcpu",
    "mattr",
    "global-isel",
    "fast-isel",
    "verify-machineinstrs",
];
/// Options that `llc` has and its library does not, and that a target can have.
const OF_THE_PROGRAM: [&str; 2] = ["asm-verbose", "disable-verify"];

/// `cli` must have been built.
pub fn rewrite(arguments: Vec<OsString>, cli: &Command) -> Vec<OsString> {
    let command = arguments.get(1).and_then(|name| cli.find_subcommand(name));
    let Some(command) = command.filter(|command| has_long(command, CARRIER)) else { return arguments };
    let known = LazyCell::new(|| KnownOptions::new(&arguments));
    let mut rewritten = Vec::new();
    let mut words = arguments.iter().peekable();
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or_default();
        let name = text.trim_start_matches('-').split('=').next().unwrap_or_default();
        let has_value = text.contains('=');
        let is_option_like = text.starts_with('-')
            && name.len() > 1
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        let is_llcs = match text.strip_prefix("--") {
            _ if !is_option_like || name == "help" => false,
            _ if name == "verify-machineinstrs" => has_value,
            Some(_) => !has_long(command, name) && known.option(name).is_some(),
            None if SHARED.contains(&name) => false,
            None => !is_short_with_value(command, name, has_value, &known),
        };
        if is_llcs {
            let is_value = |next: &&OsString| {
                !has_value
                    && !next.as_encoded_bytes().starts_with(b"-")
                    && known.option(name).is_some_and(|it| it.needs_value)
            };
            let value = words.next_if(is_value).map(|value| format!("={}", value.display()));
            rewritten.push(format!("--{CARRIER}={text}{}", value.unwrap_or_default()).into());
            continue;
        }
        let needs_dash = is_option_like && SHARED.contains(&name) && !text.starts_with("--");
        rewritten.push(if needs_dash { format!("-{text}").into() } else { word.clone() });
        match text {
            "--" => rewritten.extend(words.by_ref().cloned()),
            // Their values may start with a dash.
            "-mattr" | "--mattr" | "--llc-arg" => rewritten.extend(words.next().cloned()),
            _ => {}
        }
    }
    rewritten
}

fn has_long(command: &Command, name: &str) -> bool {
    command
        .get_arguments()
        .any(|it| it.get_long() == Some(name) || it.get_all_aliases().is_some_and(|all| all.contains(&name)))
}

/// Whether a word with one dash is like `-j8` or `-oout`.
fn is_short_with_value(
    command: &Command,
    name: &str,
    has_equals: bool,
    known: &LazyCell<KnownOptions, impl FnOnce() -> KnownOptions>,
) -> bool {
    let (letter, value) = name.split_at(1);
    let short = command.get_arguments().find(|it| it.get_short().is_some_and(|short| letter.starts_with(short)));
    match short.map(|it| it.get_id().as_str()) {
        None | Some("help") => false,
        Some(_) if has_equals => false,
        Some(_) if value.parse::<u64>().is_ok() => true,
        Some("target") => known.is_target(value),
        Some("output") => known.option(name).is_none(),
        Some(_) => Path::new(value).exists(),
    }
}

/// The LLVMs that the command line names. One that cannot be loaded is left out, and the command says why later.
struct KnownOptions {
    llvms: Vec<Llvm>,
    options: Vec<LlcOption>,
}

impl KnownOptions {
    fn new(arguments: &[OsString]) -> Self {
        let apart = arguments.windows(2).filter(|pair| pair[0] == "--llvm").map(|pair| PathBuf::from(&pair[1]));
        let joined = arguments.iter().filter_map(|word| word.to_str()?.strip_prefix("--llvm=")).map(PathBuf::from);
        let llvms: Vec<_> = LlvmArgs { llvm: apart.chain(joined).collect() }.find_quietly().flatten().collect();
        let of_program = OF_THE_PROGRAM.map(|name| LlcOption { name: name.into(), needs_value: false });
        let options = llvms.iter().flat_map(irfuzz_llvm::llc_options).flatten().chain(of_program).collect();
        Self { llvms, options }
    }

    fn option(&self, name: &str) -> Option<&LlcOption> {
        self.options.iter().find(|option| option.name == name)
    }

    fn is_target(&self, text: &str) -> bool {
        let Ok(target) = text.parse() else { return false };
        let lacks = |llvm| {
            let started = Worker::start(llvm, &target, Instrumentation::Off);
            matches!(started, Err(WorkerError::Setup(SetupError::UnknownTriple { .. })))
        };
        matches!(text, "all" | "paper") || self.llvms.is_empty() || !self.llvms.iter().all(lacks)
    }
}
