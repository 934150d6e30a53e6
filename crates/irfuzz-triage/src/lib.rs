//! Turns inputs on which LLVM fails into reduced and confirmed findings.
//!
//! An [`Oracle`] says whether an input fails, and gives a [`Report`] with a [`Signature`]. The [`FindingStore`] saves
//! the first failure with each signature, and samples of the later ones. It examines each in a [`SlicedJob`], which
//! reduces and confirms it through a [`Reproducer`] of the oracle that objected. The [`Description`] of the reduced
//! input then says which finding it is, and how much that matters.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

pub mod assembly;
mod class;
mod compiler;
mod culprit;
mod description;
mod diagnosis;
#[cfg(any(test, feature = "fake"))]
pub mod fake;
pub mod files;
mod findings;
pub mod import;
mod job;
mod misuse;
mod object_file;
mod oracle;
pub mod oracles;
mod priority;
mod regression;
mod report;
mod reproducer;
mod signature;
mod standing;
mod toolchain;
pub mod versions;
mod vocabulary;

pub use class::Class;
pub use compiler::Compiler;
pub use description::Description;
pub use findings::{
    BaselineJudge, Examination, ExaminationOptions, Failure, Finding, FindingStore, Folder, Known, Provenance, Status,
    Urgency, Waiting, exact_lit_test,
};
pub use job::{JobContext, SlicedJob};
pub use misuse::is_restrictive_feature;
pub use oracle::{Comparison, Corroboration, Depth, Inapplicable, Oracle, OracleKind, Usage, Verdict, applicable};
pub use priority::{Priority, Rank, is_ordinary};
pub use report::Report;
pub use reproducer::Reproducer;
pub use signature::Signature;
pub use standing::BaselineStanding;
pub use toolchain::{LlvmToolchain, Toolchain};
pub use vocabulary::IrVocabulary;
