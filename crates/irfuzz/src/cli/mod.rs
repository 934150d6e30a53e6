//! The options that several commands share, and `llc`'s spellings of them.

mod choices;
mod config;
mod interrupts;
mod known;
mod llc;
mod llvm;
mod target;
mod text;

use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};
use irfuzz_engine::options::MUTANT_TIME;
use irfuzz_llvm::Limits;
use irfuzz_mutate::OperationSet;

pub use self::{
    choices::one_of,
    config::arguments as config_arguments,
    interrupts::Interrupts,
    known::{BUG_FOUND, KnownArgs, exit_status},
    llc::rewrite as rewrite_llc_options,
    llvm::{BaselineArgs, LlvmArgs},
    target::{LlcArgs, TargetArgs},
};

/// The exit status for a wrong call or a broken set-up. It is also what `clap` exits with.
pub const TROUBLE: u8 = 2;

/// After this a user's file is a hang.
const FILE_TIME: Duration = Duration::from_secs(60);
/// To be confirmed as a hang, an input must take this long, and one more second for each `BYTES_A_SECOND` of its size.
const VERDICT_SECONDS: u64 = 20;
const BYTES_A_SECOND: u64 = 10_000;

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
        Limits { time: self.timeout.unwrap_or(FILE_TIME), memory: u64::from(self.memory_limit) << 20 }
    }

    /// For telling a hang from an input of this many bytes that is merely slow.
    pub fn for_verdicts(&self, size: usize) -> Limits {
        Limits {
            time: self.timeout.unwrap_or(Duration::from_secs(VERDICT_SECONDS + size as u64 / BYTES_A_SECOND)),
            ..self.for_files()
        }
    }

    pub fn for_mutants(&self) -> Limits {
        Limits { time: self.timeout.unwrap_or(MUTANT_TIME), ..self.for_files() }
    }
}

/// `90s`, `10m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
