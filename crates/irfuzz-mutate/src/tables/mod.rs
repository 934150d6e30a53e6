//! Everything that the mutator can emit, as rows with weights.

pub mod attributes;
pub mod conventions;
pub mod flags;
pub mod idioms;
pub mod intrinsics;
pub mod operations;
pub mod types;
