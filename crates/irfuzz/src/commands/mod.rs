//! The commands, one to a file.

mod cov;
mod findings;
mod fuzz;
mod generate;
mod mutate;
mod patterns;
mod reduce;
mod repro;
mod targets;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fuzz a backend. No seeds are needed, and an existing output directory is resumed
    Fuzz(fuzz::Args),
    /// List the findings in an output directory, and say which LLVMs they affect
    Findings(findings::Args),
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
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Fuzz(args) => return fuzz::run(&args),
        Command::Findings(args) => return findings::run(&args),
        Command::Repro(args) => return repro::run(&args),
        Command::Reduce(args) => reduce::run(&args),
        Command::Gen(args) => generate::run(&args),
        Command::Mutate(args) => mutate::run(&args),
        Command::Cov(args) => cov::run(&args),
        Command::Patterns(args) => patterns::run(&args),
        Command::Targets(args) => targets::run(&args),
    }
    .map(|()| ExitCode::SUCCESS)
}
