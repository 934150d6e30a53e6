//! The fuzzing loop, and what it keeps.
//!
//! ```text
//! sources ─ inputs ─▶ batch runner ─ compiled inputs ─▶ stages: corpus, oracles, baseline, execution, variants
//!                            └ failures ─▶ recorder ─▶ examinations ─▶ findings
//! ```
//!
//! A *campaign* runs that loop for one target, on a thread of its own. The [`manager`] gives campaigns their turns.
//! Nothing here prints: warnings and [`progress`] are `tracing` events, and go to the caller's subscriber.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

pub mod batch;
mod campaign;
mod corpus;
pub mod countdown;
pub mod coverage;
mod examinations;
pub mod focus;
pub mod functions;
mod guesses;
mod job;
pub mod manager;
pub mod marks;
pub mod options;
pub mod output;
mod pace;
mod packed;
pub mod plan;
pub mod progress;
mod recorder;
pub mod retrials;
mod run;
mod scheduler;
mod screener;
pub mod seeds;
pub mod setup;
mod sources;
mod stages;
mod state;
pub mod stats;
pub mod sweep;
mod sync;
mod variant_choice;
mod weights;
mod wrong_code;

pub use examinations::TriageStatus;
pub use run::Shared;
pub use wrong_code::CLOSE_LOOK;
