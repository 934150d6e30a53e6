//! What came of checking one function.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub enum FunctionVerdict {
    /// Holds the number of runs that agreed.
    Agrees(usize),
    Wrong(Box<Mismatch>),
    Skipped(Skip),
}

impl FunctionVerdict {
    pub fn agrees(&self) -> bool {
        matches!(self, Self::Agrees(_))
    }
}

/// Why irfuzz could not tell whether a function is right. Each converts to a short name, under which it is counted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Skip {
    #[error("no run is well defined; in the first, {0}")]
    Undefined(&'static str),
    #[error("it returns and stores nothing that has only one right value")]
    Inconclusive,
    #[error("it takes too many steps to interpret")]
    TooLong,
    #[error("the interpreter cannot run {0}")]
    Unsupported(String),
    #[error("LLVM cannot compile a call of it: {0}")]
    DoesNotCompile(String),
    #[error("it does not link: {0}")]
    DoesNotLink(String),
    #[error("it has an instruction that the processor or the emulator lacks")]
    IllegalInstruction,
    #[error("the processor or the emulator is not the target's: {0}")]
    OtherMachine(String),
    #[error("it calls `{0}`, a library routine that irfuzz lacks")]
    MissingRoutine(String),
    #[error("it goes wrong, but the fault is the emulator's: {0}")]
    EmulatorFault(String),
    #[error("the emulator or the system ended it: {0}")]
    Aborted(String),
}

/// Evidence that a mismatch may not be the tested compiler's fault. Each converts to a short name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Caveat {
    #[error("the fault is the emulator's: {0}")]
    EmulatorFault(String),
    #[error("it needs another runtime than irfuzz's: {0}")]
    UnfitRuntime(String),
    /// Holds the target that compiled the callers and the callees.
    #[error("it is wrong only beside the code of {0}, which is not right alone either")]
    OtherCompilation(String),
    /// Holds an intrinsic that the function calls, or says that it has assembly.
    #[error("it may have asked for that instruction itself, with {0}")]
    RequestedInstruction(String),
    #[error("it does not link: {0}")]
    Linking(String),
}

/// The skip under which a mismatch is counted once its caveat is accepted.
impl From<Caveat> for Skip {
    fn from(caveat: Caveat) -> Self {
        match caveat {
            Caveat::EmulatorFault(evidence) => Self::EmulatorFault(evidence),
            Caveat::RequestedInstruction(_) => Self::IllegalInstruction,
            Caveat::Linking(evidence) => Self::DoesNotLink(evidence),
            other => Self::Unsupported(format!("it, since {other}")),
        }
    }
}

/// What says that the code is wrong. `other` is the target of the other compilation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Basis {
    /// The language reference alone.
    #[default]
    Interpreter,
    /// What the target's intrinsics give was taken from another compilation of each.
    Disagreement { other: String },
    /// Either compilation is right alone, but they do not agree on how to make a call.
    SeparateCompilation { other: String },
}

/// A run in which the compiled code did not do what the interpreter did, or code that could not run on the target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mismatch {
    pub function: String,
    pub arguments: Vec<String>,
    /// What the function found in memory, as `place = value`.
    pub memory: Vec<String>,
    /// What differs: the result, or some bytes of memory.
    pub place: String,
    pub expected: String,
    pub actual: String,
    /// The library routines that the code is linked with.
    pub routines: Vec<String>,
    #[serde(default)]
    pub basis: Basis,
    /// There is one if the code depends on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vscale: Option<u32>,
    #[serde(skip)]
    pub caveat: Option<Caveat>,
    /// The number of its set of arguments.
    #[serde(skip)]
    pub set: u32,
    /// The steps that the interpreter took.
    #[serde(skip)]
    pub(crate) steps: u64,
    /// A program that makes the same call, and exits with 1 if it goes wrong. This is `None` if the module has a `main`.
    #[serde(skip)]
    pub reproducer: Option<String>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "call      {}({})", self.function, self.arguments.join(", "))?;
        self.memory.iter().try_for_each(|line| writeln!(f, "given     {line}"))?;
        self.vscale.iter().try_for_each(|vscale| writeln!(f, "given     vscale = {vscale}"))?;
        writeln!(f, "wrong is  {}\nexpected  {}\nactual    {}", self.place, self.expected, self.actual)?;
        match &self.basis {
            Basis::Interpreter => Ok(()),
            Basis::Disagreement { other } => {
                writeln!(f, "rests on  disagreement with {other} on the target's intrinsics; either may be wrong")
            }
            Basis::SeparateCompilation { other } => {
                writeln!(f, "rests on  calls to and from the code of {other}; each is right alone")
            }
        }
    }
}
