//! The fuzzers that can be compared.

use std::{fmt, path::Path};

use anyhow::{Context, Result};
use clap::ValueEnum;
use irfuzz_llvm::Worker;

use super::{
    Bench, Trial,
    peers::{Afl, Csmith, FuzzMutate, Peer, Stress},
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Fuzzer {
    /// irfuzz with its default options
    Irfuzz,
    /// irfuzz with --feedback none
    NoFeedback,
    /// irfuzz with --feedback branches
    Branches,
    /// irfuzz with --feedback entries
    Entries,
    /// irfuzz with --operations paper
    PaperOperations,
    /// LLVM's own mutator, with feedback from branches and the table
    Fuzzmutate,
    /// LLVM's own generator
    LlvmStress,
    /// AFL++'s mutation of the bytes of bitcode
    Afl,
    /// Csmith through clang -O2
    CsmithO2,
    /// Csmith through clang -O3
    CsmithO3,
}

/// How a fuzzer is run.
pub enum Kind<'a> {
    /// As `irfuzz fuzz` with these options.
    Own(&'static [&'static str]),
    Peer(Box<dyn Peer + 'a>),
}

impl Fuzzer {
    /// Finds or builds the programs that it needs.
    pub fn prepare(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Irfuzz | Self::NoFeedback | Self::Branches | Self::Entries | Self::PaperOperations => Ok(()),
            Self::Fuzzmutate => FuzzMutate::prepare(bench).map(drop),
            Self::LlvmStress => Stress::prepare(bench).map(drop),
            Self::Afl => Afl::prepare(bench).map(drop),
            Self::CsmithO2 | Self::CsmithO3 => Csmith::prepare(bench).map(drop),
        }
        .with_context(|| format!("cannot run {self}, which --fuzzers can leave out"))
    }

    /// A peer may use the `scratch` directory, and a worker without instrumentation.
    pub fn start<'a>(self, trial: &Trial, scratch: &Path, plain: &'a mut Worker) -> Result<Kind<'a>> {
        Ok(match self {
            Self::Irfuzz => Kind::Own(&[]),
            Self::NoFeedback => Kind::Own(&["--feedback=none"]),
            Self::Branches => Kind::Own(&["--feedback=branches"]),
            Self::Entries => Kind::Own(&["--feedback=entries"]),
            Self::PaperOperations => Kind::Own(&["--operations=paper"]),
            Self::Fuzzmutate => Kind::Peer(Box::new(FuzzMutate::start(trial, plain)?)),
            Self::LlvmStress => Kind::Peer(Box::new(Stress::prepare(trial.bench)?)),
            Self::Afl => Kind::Peer(Box::new(Afl::start(trial, scratch, plain)?)),
            Self::CsmithO2 => Kind::Peer(Box::new(Csmith::start(trial, "-O2", scratch, plain)?)),
            Self::CsmithO3 => Kind::Peer(Box::new(Csmith::start(trial, "-O3", scratch, plain)?)),
        })
    }
}

impl fmt::Display for Fuzzer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}
