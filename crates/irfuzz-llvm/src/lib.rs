//! Finds an LLVM, and runs it in a worker process that outlives its crashes.
//!
//! [`Llvm::find`] gives a library that can be loaded, and [`Worker::start`] loads it in a new process. That
//! process is the calling program again, so its `main` must begin with [`serve_if_worker`].
//!
//! This crate serves irfuzz, and its interface may change in any release.

mod capability;
mod install;
mod llc;
mod outcome;
mod protocol;
mod server;
mod target;
mod transcript;
mod worker;

pub use capability::{Capability, Loss};
pub use install::{FindError, Llvm, rust_sysroot};
pub use llc::Llc;
pub use outcome::{ASSEMBLING, Coverage, Ending, Failure, Limits, Outcome, Run, Trace};
pub use protocol::{
    Architecture, Backend, Choice, Instrumentation, IntrinsicNames, LlcOption, Processors, SetupError, Surveys, Version,
};
pub use server::serve_if_worker;
pub use target::{CodeModel, Emit, Host, OptLevel, RelocationModel, Selector, Target, TargetError};
pub use worker::{Worker, WorkerError, architectures, llc_options, release_free_memory};
