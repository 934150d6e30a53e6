//! The work of the commands that are no campaign: `doctor`, `cov`, `patterns`, `merge` and `minimise`.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

pub mod checking;
pub mod doctor;
pub mod examples;
pub mod gaps;
pub mod measure;
pub mod merge;
pub mod minimise;
mod run_lines;
