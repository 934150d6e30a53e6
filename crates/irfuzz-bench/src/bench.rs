//! What all the trials have in common.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use irfuzz_llvm::{Llvm, Version};

pub struct Bench {
    pub llvm: Llvm,
    /// What makes another irfuzz find the same LLVM.
    pub llvm_args: Vec<OsString>,
    pub version: Version,
    /// Belongs to this LLVM, time and seeds.
    pub directory: PathBuf,
    pub time: Duration,
    pub trials: u64,
    pub seeds: Vec<PathBuf>,
    /// The tests that reach is measured against, if it is.
    pub suite: Vec<PathBuf>,
    /// How many faults are planted for each trial.
    pub faults: usize,
}
