//! Finds an LLVM, and runs it in a worker process that outlives its crashes.
//!
//! [`Llvm::find`] gives a library that can be loaded, and [`Worker::start`] loads it in a new process. That
//! process is the calling program again, so its `main` must begin with [`serve_if_worker`].
//!
//! This crate serves irfuzz, and its interface may change in any release.

mod capability;
mod clock;
mod description;
mod guarded;
mod install;
pub mod job;
mod llc;
mod omissions;
mod outcome;
mod outputs;
mod process;
mod protocol;
mod server;
mod setup_error;
mod target;
mod transcript;
mod worker;

pub use capability::{Capability, Loss};
pub use clock::Clock;
pub use description::{
    Backend, Disassembled, IntrinsicNames, LlcOption, ProcessorName, Processors, RegisteredTarget, Surveys, Version,
};
pub use guarded::GuardedDirectory;
pub use install::{FindError, Llvm, file_stamp, rust_sysroot};
pub use irfuzz_probe::{Branch, COLD_PART, ChangedFunction, CodeMap, Detour, DetourKind, FunctionId, SourceLine};
pub use llc::Llc;
pub use outcome::{ASSEMBLING, Compilation, Coverage, Ending, FailureLog, Limits, Outcome, Trace};
pub use process::{WorkerError, fix_addresses};
pub use protocol::Instrumentation;
pub use server::{EMPTY, serve_if_worker};
pub use setup_error::SetupError;
pub use target::{CodeModel, Emit, Host, OptLevel, RelocationModel, Selector, Target, TargetError, shell_words};
pub use worker::{Worker, architectures, llc_options};
