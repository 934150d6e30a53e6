//! Coverage of loaded x86-64 shared libraries that were not built for it.
//!
//! A [`Probe`] reports two things: the first time that a basic block is entered, and the first time in each
//! [`Stretch`] of a run that a read starts at some offset of a watched table. Code that is already covered runs at
//! nearly full speed.
//!
//! The probe is made for a fork server. Reports go through memory that forked children share, while "already
//! covered" is private to each process. The parent [`take`](Probe::take)s what a child reached, and
//! [`commit`](Probe::commit)s it only if later children should stay silent about those blocks.
//!
//! A [`CodeMap`] names the functions that the blocks belong to, and finds those that differ from another build's.
//! An [`Unwinder`] tells where in the library a process died or got stuck, and a [`Detour`] sends it another way.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("irfuzz runs on x86-64 Linux only; it can fuzz any backend from there");

mod attach;
mod breakpoints;
mod code_map;
mod detour;
mod difference;
mod image;
mod library;
mod log;
mod marks;
mod memory;
mod probe;
mod rearming;
mod signals;
mod stub;
mod sweep;
mod tables;
mod unwinder;

use std::{io, path::PathBuf};

pub use attach::ProbePlan;
pub use code_map::{Branch, COLD_PART, CodeMap, FunctionId, SourceLine, demangle};
pub use detour::{Detour, DetourKind};
pub use difference::ChangedFunction;
pub use image::{ElfSymbol, Image};
pub use library::Library;
pub use marks::Stretch;
pub use probe::{Hits, Probe};
pub use tables::{Entry, Reads};
pub use unwinder::Unwinder;

/// Why a library could not be read, loaded or instrumented.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{0} is not an x86-64 ELF shared library")]
    NotALibrary(PathBuf),
    #[error("cannot load {path}: {cause}")]
    Load { path: PathBuf, cause: String },
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: nix::Error },
    #[error("the library has no branch at {0:#x}")]
    NoBranch(u32),
    #[error("a process can have only one probe")]
    AlreadyAttached,
}

impl Error {
    fn system(action: &'static str) -> impl Fn(nix::Error) -> Self {
        move |cause| Self::System { action, cause }
    }
}
