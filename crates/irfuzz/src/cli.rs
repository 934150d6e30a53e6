//! The options that several commands share, and `llc`'s spellings of them.

use std::{env, ffi::OsString, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::{ArgAction, Args, Parser, ValueEnum, builder::BoolishValueParser, value_parser};
use irfuzz_llvm::{Emit, Limits, OptLevel, Selector, Target};
use irfuzz_mutate::OperationSet;

use crate::commands::Command;

/// A coverage-guided fuzzer for the backends of an unmodified LLVM.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// `llc` writes these with one dash.
const LLC_OPTIONS: [&str; 7] =
    ["filetype", "mtriple", "mcpu", "mattr", "global-isel", "fast-isel", "verify-machineinstrs"];

pub fn parse() -> Command {
    let with_two_dashes = |argument: OsString| {
        let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
        if name.is_some_and(|name| LLC_OPTIONS.contains(&name)) {
            format!("-{}", argument.display()).into()
        } else {
            argument
        }
    };
    Cli::parse_from(env::args_os().map(with_two_dashes)).command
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
#[command(next_help_heading = "Target (llc's spellings, with one dash, work too)")]
pub struct TargetArgs {
    /// What to compile for, such as x86_64:alderlake or riscv64::+v,+zbb
    #[arg(short, long, visible_alias = "mtriple", value_name = "TRIPLE[:CPU[:FEATURES]]")]
    target: Target,
    /// The CPU, in place of the target's
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add to the target's
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The optimisation level
    #[arg(short = 'O', value_name = "0-3", default_value_t = 2, value_parser = value_parser!(u8).range(0..=3))]
    opt_level: u8,
    /// Select instructions with GlobalISel
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    global_isel: Option<bool>,
    /// Select instructions with FastISel; =0 keeps SelectionDAG at -O0
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    fast_isel: Option<bool>,
    /// Run LLVM's machine verifier after each pass
    #[arg(long)]
    verify_machineinstrs: bool,
    /// What to emit
    #[arg(long, value_parser = ["asm", "obj"], default_value = "asm")]
    filetype: String,
    /// Have LLVM's assembler read the assembly that was printed
    #[arg(long, conflicts_with = "filetype")]
    assemble: bool,
    #[command(flatten)]
    pub llvm: LlvmArgs,
}

impl TargetArgs {
    pub fn target(&self) -> Result<Target> {
        let mut target = self.target.clone();
        if let Some(cpu) = &self.mcpu {
            target.set_cpu(cpu).context("-mcpu")?;
        }
        self.mattr.iter().try_for_each(|features| target.add_features(features)).context("-mattr")?;
        target.opt_level = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3][usize::from(self.opt_level)];
        target.verify_machine_code = self.verify_machineinstrs;
        target.emit = match self.filetype.as_str() {
            _ if self.assemble => Emit::Reassembled,
            "obj" => Emit::Object,
            _ => Emit::Assembly,
        };
        let is_o0 = target.opt_level == OptLevel::O0;
        target.selector = match (self.global_isel, self.fast_isel) {
            (Some(true), Some(true)) => anyhow::bail!("choose one of -global-isel and -fast-isel"),
            (Some(true), _) => Some(Selector::Global),
            (_, Some(true)) => Some(Selector::Fast),
            (Some(false), None) if is_o0 => Some(Selector::Fast),
            (_, Some(false)) if is_o0 => Some(Selector::Dag),
            _ => None,
        };
        Ok(target)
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

impl LimitArgs {
    pub fn for_files(&self) -> Limits {
        Limits { time: self.timeout.unwrap_or(Duration::from_secs(60)), memory: u64::from(self.memory_limit) << 20 }
    }

    /// For telling a hang from an input of this many bytes that is merely slow.
    pub fn for_verdicts(&self, size: usize) -> Limits {
        Limits { time: self.timeout.unwrap_or(Duration::from_secs(20 + size as u64 / 10_000)), ..self.for_files() }
    }

    pub fn for_mutants(&self) -> Limits {
        Limits { time: self.timeout.unwrap_or(Duration::from_secs(2)), ..self.for_files() }
    }
}

/// `90s`, `10m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
