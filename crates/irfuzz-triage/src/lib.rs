//! Turns inputs on which LLVM fails into reduced and confirmed findings.
//!
//! An [`Oracle`] says whether an input fails, and gives a [`Report`] with a [`Signature`]. The [`FindingStore`] keeps
//! one finding for each signature. It examines each new one in a [`SlicedJob`], which reduces and confirms it through a
//! [`Reproducer`] of the oracle that objected.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod class;
mod compiler;
mod diagnosis;
#[cfg(any(test, feature = "fake"))]
pub mod fake;
pub mod files;
mod findings;
pub mod import;
mod job;
mod oracle;
pub mod oracles;
mod report;
mod reproducer;
mod signature;
pub mod versions;

pub use class::Class;
pub use compiler::Compiler;
pub use findings::{
    Examination, ExaminationOptions, Failure, Finding, FindingStore, Folder, Known, Status, Toolchain, Waiting,
};
pub use job::{JobContext, SlicedJob};
pub use oracle::{Depth, Oracle, OracleKind, Usage, Verdict};
pub use report::Report;
pub use reproducer::Reproducer;
pub use signature::Signature;
