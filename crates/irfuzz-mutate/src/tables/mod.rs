//! Everything that the mutator can emit, as rows with weights.

pub mod attributes;
pub mod constraints;
pub mod conventions;
pub mod flags;
pub mod idioms;
pub mod intrinsics;
pub mod module_flags;
pub mod operations;
pub mod types;
