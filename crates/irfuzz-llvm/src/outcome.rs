//! What came of giving LLVM one input.

use std::{fmt, time::Duration};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

/// What LLVM may spend on one input.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Processor time, so that a busy machine does not make inputs look slow. With instrumentation it is for each
    /// function.
    pub time: Duration,
    /// Resident bytes, beyond what the loaded library takes.
    pub memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(60), memory: 2 << 30 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome<T = ()> {
    Done(T),
    /// LLVM's parser or verifier turned the input down, with this message.
    Invalid(String),
    Failed(FailureLog),
}

impl<T> Outcome<T> {
    /// LLVM never sends itself this signal, so the input may be innocent.
    pub(crate) fn was_killed(&self) -> bool {
        matches!(self, Self::Failed(failure) if failure.ending == Ending::Signal(libc::SIGKILL))
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Done(value) => Outcome::Done(convert(value)),
            Self::Invalid(message) => Outcome::Invalid(message),
            Self::Failed(failure) => Outcome::Failed(failure),
        }
    }
}

/// The line of a failure's message after which LLVM was reading its own assembly.
pub const ASSEMBLING: &str = "Assembling the output.";

/// LLVM did not come back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailureLog {
    pub ending: Ending,
    /// What LLVM printed. The middle of a very long message is left out.
    pub message: String,
    /// The functions on LLVM's stack, the innermost first. There are many samples of it if a limit was reached.
    pub stacks: Vec<Vec<String>>,
    /// As [`Backend::name`](crate::Backend::name).
    pub backend: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Signal(i32),
    Exit(i32),
    OutOfTime,
    OutOfMemory,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "{signal}"),
                Err(_) => write!(f, "signal {number}"),
            },
            Self::Exit(status) => write!(f, "exit status {status}"),
            Self::OutOfTime => f.write_str("time limit reached"),
            Self::OutOfMemory => f.write_str("memory limit reached"),
        }
    }
}

/// What LLVM reached during one part of its work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Only those that no input compiled by this worker had reached before, and those that it rearms.
    pub blocks: Vec<u32>,
    /// Every offset in the backend's matcher table at which a read started.
    pub entries: Vec<u32>,
    pub time: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// For each function definition in turn, up to the last that LLVM began to work on.
    pub functions: Vec<Trace>,
    /// The work on the module as a whole, such as parsing it and printing its variables.
    pub module: Trace,
    /// The definition that LLVM was working on when it stopped.
    pub last_function: Option<usize>,
}

impl Coverage {
    pub fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.functions.iter().chain([&self.module])
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation<T = ()> {
    pub outcome: Outcome<T>,
    /// After a failure this is how far LLVM got, and the worker will report it again.
    pub coverage: Coverage,
}
