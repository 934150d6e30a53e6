//! Findings: one directory for each signature, with the smallest input that showed it.

mod examination;
mod failure;
mod finding;
mod folder;
mod known;
mod markdown;
mod store;
#[cfg(test)]
mod tests;

pub use self::{
    examination::{ExaminationOptions, Toolchain},
    failure::Failure,
    finding::{Finding, Status},
    folder::Folder,
    known::Known,
    store::{Examination, FindingStore, Waiting},
};
