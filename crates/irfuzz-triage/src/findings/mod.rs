//! Findings: one directory for each bug, with the most ordinary input that shows it.

mod baseline;
mod examination;
mod failure;
mod filing;
mod finding;
mod folder;
mod known;
mod lit;
mod markdown;
mod sampler;
mod store;
#[cfg(test)]
mod tests;
mod versions;

pub use self::{
    baseline::BaselineJudge,
    examination::ExaminationOptions,
    failure::Failure,
    finding::{Finding, Status},
    folder::Folder,
    known::Known,
    lit::exact_lit_test,
    sampler::{Provenance, Urgency},
    store::{Examination, FindingStore, Waiting},
};
