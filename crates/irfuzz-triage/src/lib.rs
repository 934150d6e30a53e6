//! Turns inputs on which LLVM fails into reduced and confirmed findings.
//!
//! Every failure takes one path. An [`Oracle`] gives a [`Report`] on it, the [`Baseline`] says whether it is old, and
//! [`classify`] whether it has an excuse. The [`FindingStore`] saves the first failure with each [`Signature`], and
//! samples of the later ones. Each becomes a [`Case`], which is reduced and confirmed through a [`Reproducer`] of the
//! oracle that objected, and filed by its [`Cause`]. The [`Gate`] then says which findings fail a job.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod artifacts;
pub mod assembly;
mod baseline;
mod baseline_verdict;
mod broken_target;
mod cause;
mod class;
mod classify;
mod compiler;
mod culprit;
mod description;
mod diagnosis;
mod dispatchers;
mod examination;
mod explanation;
#[cfg(any(test, feature = "fake"))]
pub mod fake;
mod file_check;
pub mod files;
mod findings;
pub mod import;
mod inspection;
mod investigation;
mod machine_test;
mod misuse;
mod object_file;
mod option_reduction;
mod oracle;
pub mod oracles;
mod own_code;
mod priority;
mod reduction;
mod report;
mod reproducer;
mod signature;
mod toolchain;
pub mod versions;
mod vocabulary;
mod workshop;
mod wrong_function;

pub use artifacts::Artifacts;
pub use baseline::Baseline;
pub use baseline_verdict::{BaselineOutcome, BaselineStatus, BaselineVerdict};
pub use broken_target::BrokenTarget;
pub use cause::{Cause, CulpritFunction, Method, Tracer, Trigger};
pub use class::Class;
pub use classify::{Circumstance, Classified, EXCUSES, Excuse, Misuse, classify};
pub use compiler::Compiler;
pub use description::Description;
pub use examination::{Case, ConfirmedBug, ExaminationOptions, Examined};
pub use explanation::KnownCause;
pub use findings::{
    Examination, ExcuseLog, ExcusedExample, ExcusedFailures, Failure, Finding, FindingStore, Folder, Gate, Known, Mark,
    MarkState, Provenance, Retrial, Ruling, Status, Urgency, Waiting, exact_lit_test,
};
pub use inspection::{Inspection, Inspector, Objection};
pub use misuse::is_restrictive_feature;
pub use oracle::{
    Comparison, Corroboration, Depth, FunctionResult, Inapplicable, Oracle, OracleKind, Usage, Verdict, applicable,
};
pub use own_code::OwnCodeCompiler;
pub use priority::{Priority, Rank, is_ordinary};
pub use reduction::Reduction;
pub use report::Report;
pub use reproducer::{BASELINE_HANG_DIVISOR, Reproducer};
pub use signature::Signature;
pub use toolchain::{LlvmToolchain, Toolchain};
pub use vocabulary::IrVocabulary;
pub use workshop::Workshop;
