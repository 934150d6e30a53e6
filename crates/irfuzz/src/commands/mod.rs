//! The commands, one to a file.

mod bench;
mod completions;
mod cov;
mod doctor;
mod findings;
mod fuzz;
mod generate;
mod merge;
mod minimise;
mod mutate;
mod patterns;
mod plugin;
mod reduce;
mod report;
mod repro;
mod targets;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use crate::{cli, view::Console};

/// A coverage-guided fuzzer for the backends of an unmodified LLVM.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

pub fn parse() -> Result<Command> {
    let mut tree = Cli::command();
    tree.build();
    let mut arguments = cli::rewrite_llc_options(env::args_os().collect(), &tree);
    if let Some(("fuzz", given)) = Cli::command().get_matches_from(&arguments).subcommand()
        && let Some(path) = given.get_one::<PathBuf>("config")
    {
        let fuzz = tree.find_subcommand("fuzz").expect("it was just matched");
        arguments.extend(cli::config_arguments(path, fuzz, given).with_context(|| path.display().to_string())?);
    }
    Ok(Cli::parse_from(arguments).command)
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fuzz backends. No seeds are needed, and an existing output directory is resumed
    Fuzz(fuzz::Args),
    /// List the findings in an output directory, and say which LLVMs they affect
    Findings(findings::Args),
    /// Write one HTML page about an output directory
    Report(report::Args),
    /// Combine output directories, such as those of shards
    Merge(merge::Args),
    /// Shrink the corpora of an output directory, keeping their coverage
    #[command(visible_aliases = ["minimize", "cmin"])]
    Minimise(minimise::Args),
    /// Say how LLVM fails on a file, if it does. The exit status is 1 for a bug
    Repro(repro::Args),
    /// Shrink a file on which LLVM fails, keeping its signature
    Reduce(reduce::Args),
    /// Write random modules. The same seed gives the same bytes
    Gen(generate::Args),
    /// Write one mutant of each file
    Mutate(mutate::Args),
    /// Measure how much of a backend some IR files cover
    Cov(cov::Args),
    /// List the patterns of a backend's instruction selector, or those that some IR files never select
    Patterns(patterns::Args),
    /// List the architectures that an LLVM has, or the CPUs and features of one
    Targets(targets::Args),
    /// Say what works with an LLVM and this machine, and how to mend the rest
    Doctor(doctor::Args),
    /// Rerun the paper's evaluation: against its figures, other fuzzers, and irfuzz without its parts
    Bench(bench::Args),
    /// Print the script that completes irfuzz's options in a shell
    Completions(completions::Args),
    /// Mutate what the AFL++ and libFuzzer plug-in sends
    #[command(hide = true)]
    ServePlugin(plugin::Args),
}

impl Command {
    pub fn run(self, console: &Console) -> Result<ExitCode> {
        match self {
            Self::Fuzz(args) => return fuzz::run(&args, console),
            Self::Findings(args) => return findings::run(&args),
            Self::Repro(args) => return repro::run(&args),
            Self::Reduce(args) => return reduce::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Bench(args) => bench::run(&args),
            Self::Merge(args) => merge::run(&args),
            Self::Minimise(args) => minimise::run(&args),
            Self::Completions(args) => completions::run(&args, Cli::command()),
            Self::ServePlugin(args) => plugin::run(&args),
            Self::Doctor(args) => doctor::run(&args),
            Self::Gen(args) => generate::run(&args),
            Self::Mutate(args) => mutate::run(&args),
            Self::Cov(args) => cov::run(&args),
            Self::Patterns(args) => patterns::run(&args),
            Self::Targets(args) => targets::run(&args),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
