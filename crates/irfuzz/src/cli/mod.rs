//! The options that several commands share, and `llc`'s spellings of them.

mod llc;
mod target;

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, ValueEnum, value_parser};
use irfuzz_llvm::Limits;
use irfuzz_mutate::OperationSet;

pub use self::target::{LlcArgs, TargetArgs};
use crate::{commands::Command, plan::config};

/// A coverage-guided fuzzer for the backends of an unmodified LLVM.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

pub fn parse() -> Result<Command> {
    let mut cli = Cli::command();
    cli.build();
    let mut arguments = llc::rewrite(env::args_os().collect(), &cli);
    if let Some(("fuzz", given)) = Cli::command().get_matches_from(&arguments).subcommand()
        && let Some(path) = given.get_one::<PathBuf>("config")
    {
        let fuzz = cli.find_subcommand("fuzz").expect("it was just matched");
        arguments.extend(config::arguments(path, fuzz, given).with_context(|| path.display().to_string())?);
    }
    Ok(Cli::parse_from(arguments).command)
}

#[derive(Args)]
pub struct LlvmArgs {
    /// A major version, an llvm-config, an install prefix, a build directory or a shared library
    /// [default: the Rust toolchain's LLVM, or else the newest llvm-config].
    /// `repro` and `findings` take several: repeat the option, or write 16,19,22
    #[arg(long, value_name = "WHICH")]
    llvm: Vec<PathBuf>,
}

impl LlvmArgs {
    pub fn is_given(&self) -> bool {
        !self.llvm.is_empty()
    }

    /// Only a list of versions is split, since a path may have a comma in it.
    pub fn choices(&self) -> Vec<PathBuf> {
        let split = |choice: &PathBuf| match choice.to_str() {
            Some(list) if list.split(',').all(|major| major.trim().parse::<u32>().is_ok()) => {
                list.split(',').map(|major| major.trim().into()).collect()
            }
            _ => vec![choice.clone()],
        };
        self.llvm.iter().flat_map(split).collect()
    }
}

#[derive(Args)]
pub struct MutatorArgs {
    /// What to generate
    #[arg(long, value_enum, default_value_t = Operations::All)]
    operations: Operations,
}

#[derive(Clone, Copy, ValueEnum)]
enum Operations {
    /// Everything that irfuzz knows
    All,
    /// Only the types, instructions and strategies of the IRFuzzer paper
    Paper,
}

impl MutatorArgs {
    pub fn operations(&self) -> OperationSet {
        match self.operations {
            Operations::All => OperationSet::All,
            Operations::Paper => OperationSet::Paper,
        }
    }
}

#[derive(Args)]
pub struct LimitArgs {
    /// The processor time after which an input counts as a hang [default: 2s for a mutant, 20s for a verdict, else 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The memory that LLVM may use on one input
    #[arg(long, value_name = "MEGABYTES", default_value_t = 2048, value_parser = value_parser!(u32).range(1..))]
    memory_limit: u32,
}

/// After this a generated input is a hang, unless the user says otherwise.
pub const MUTANT_TIME: Duration = Duration::from_secs(2);

impl LimitArgs {
    pub fn for_files(&self) -> Limits {
        Limits { time: self.timeout.unwrap_or(Duration::from_secs(60)), memory: u64::from(self.memory_limit) << 20 }
    }

    /// For telling a hang from an input of this many bytes that is merely slow.
    pub fn for_verdicts(&self, size: usize) -> Limits {
        Limits { time: self.timeout.unwrap_or(Duration::from_secs(20 + size as u64 / 10_000)), ..self.for_files() }
    }

    pub fn for_mutants(&self) -> Limits {
        Limits { time: self.timeout.unwrap_or(MUTANT_TIME), ..self.for_files() }
    }
}

/// `90s`, `10m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
