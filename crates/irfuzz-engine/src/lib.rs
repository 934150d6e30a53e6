//! The fuzzing loop, and what it keeps.
//!
//! ```text
//! sources ─ inputs ─▶ batch runner ─ outcomes ─▶ feedback ─▶ corpus
//!                                                   └▶ oracles ─ failures ─▶ triage jobs ─▶ findings
//! ```
//!
//! A *campaign* runs that loop for one target, on a thread of its own. The [`manager`] gives campaigns their turns.
//! Nothing here prints: warnings and [`progress`] are `tracing` events, and go to the caller's subscriber.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod batch;
mod campaign;
pub mod checking;
pub mod clock;
mod corpus;
pub mod costing;
pub mod coverage;
pub mod doctor;
pub mod examples;
pub mod focus;
pub mod functions;
pub mod gaps;
pub mod manager;
pub mod marks;
pub mod measure;
pub mod merge;
pub mod minimise;
pub mod options;
pub mod output;
mod packed;
pub mod plan;
pub mod progress;
mod recorder;
pub mod retrials;
mod run;
mod run_lines;
pub mod seeds;
pub mod setup;
mod sources;
pub mod stats;
pub mod sweep;
mod triage;

pub use run::Shared;
pub use triage::TriageStatus;
