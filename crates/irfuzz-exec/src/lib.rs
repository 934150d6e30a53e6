//! Runs what a backend emits, and compares that with what the interpreter says.
//!
//! A [`Subject`] is a module, with runs of its functions that the interpreter found well defined. An [`Executor`] gives
//! each function a *harness* that takes its arguments from memory, and links many with a *driver*. That is a small
//! server, which reads and writes its own memory and calls functions on request. So a program is linked once, however
//! many arguments it is given, and the compiler sees none of them.
//!
//! Programs are started through the calling program, so its `main` must begin with [`confine_if_asked`].
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod arena;
mod arguments;
mod atomics;
mod batch;
mod builder;
pub mod code;
mod compilers;
mod cpu;
mod deadline;
mod emulator;
mod executable;
mod executor;
mod experiments;
mod faults;
mod frame;
mod harness;
mod inspection;
mod library;
mod link_failure;
mod memory_image;
mod platform;
mod precompiled;
mod process;
mod reference;
mod reproducer;
mod review;
mod runner;
mod runtime;
mod sandbox;
mod script;
mod search;
mod separation;
mod session;
mod setting;
mod setup;
mod shared_harnesses;
mod stand_in;
mod steering;
mod stop;
mod stubs;
mod subject;
mod symbols;
mod tools;
mod traps;
mod trial;
mod unwind;
mod verdict;
mod wasm;

pub use arguments::ARGUMENT_SETS;
pub use executor::Executor;
pub use platform::can_run;
pub use precompiled::Precompiled;
pub use sandbox::confine_if_asked;
pub use search::Effort;
pub use stand_in::add_stand_ins;
pub use steering::steer;
pub use subject::Subject;
pub use tools::has_linker;
pub use verdict::{Basis, Caveat, FunctionVerdict, Mismatch, Skip};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("irfuzz cannot run code for {0}; it can for {all} on Linux, and for some of them on Darwin and Windows", all = platform::names())]
    Platform(String),
    #[error("running this target's code needs `{0}`, which is in Debian's package qemu-user")]
    NoEmulator(String),
    #[error("running code needs a linker: Rust's `rust-lld`, or `ld.lld` from Debian's package lld")]
    NoLinker,
    #[error("cannot run even an empty program for {target}: {cause}")]
    Unusable { target: String, cause: String },
    #[error(transparent)]
    Worker(#[from] irfuzz_llvm::WorkerError),
    #[error("cannot link or start a program")]
    Io(#[from] std::io::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;
