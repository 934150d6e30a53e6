//! Findings: one directory for each bug, with the most ordinary input that shows it.

mod conclusion;
mod examiner_thread;
mod excused;
mod failure;
mod filing;
mod finding;
mod folder;
mod gate;
mod index;
mod known;
mod lit;
mod mark;
mod markdown;
mod retrial;
mod sampler;
mod store;
#[cfg(test)]
mod tests;
mod versions;

pub use self::{
    excused::{ExcuseLog, ExcusedExample, ExcusedFailures},
    failure::Failure,
    finding::{Finding, Status},
    folder::Folder,
    gate::{Gate, Ruling},
    known::Known,
    lit::exact_lit_test,
    mark::{Mark, MarkState},
    retrial::Retrial,
    sampler::{Provenance, Urgency},
    store::{Examination, FindingStore, Waiting},
};
