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

use std::process::ExitCode;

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

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Fuzz(args) => return fuzz::run(&args),
        Command::Findings(args) => return findings::run(&args),
        Command::Repro(args) => return repro::run(&args),
        Command::Reduce(args) => reduce::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Minimise(args) => minimise::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::ServePlugin(args) => plugin::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Gen(args) => generate::run(&args),
        Command::Mutate(args) => mutate::run(&args),
        Command::Cov(args) => cov::run(&args),
        Command::Patterns(args) => patterns::run(&args),
        Command::Targets(args) => targets::run(&args),
    }
    .map(|()| ExitCode::SUCCESS)
}
