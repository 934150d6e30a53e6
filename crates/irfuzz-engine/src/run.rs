//! What all the campaigns of one run share.

use std::path::PathBuf;

use anyhow::Result;
use irfuzz_llvm::{Llvm, Version};
use irfuzz_triage::{FindingStore, LlvmToolchain};

use crate::{clock::Clock, options::Options, output::OutputDirectory, triage::TriageScheduler};

pub struct Shared {
    pub llvm: Llvm,
    pub options: Options,
    pub clock: Clock,
    pub directory: OutputDirectory,
    pub findings: FindingStore,
    pub(crate) triage: TriageScheduler,
    pub seeds: Vec<PathBuf>,
    /// The directory that holds every shard's output directory, if this run is a shard.
    pub shards: Option<PathBuf>,
}

impl Shared {
    /// It has no seeds, and is no shard.
    pub fn new(
        llvm: Llvm,
        version: Version,
        options: Options,
        clock: Clock,
        directory: OutputDirectory,
    ) -> Result<Self> {
        Ok(Self {
            findings: FindingStore::open(directory.findings(), LlvmToolchain::new(&llvm, version))?,
            triage: TriageScheduler::new(options.mutant_limits, options.execute, options.settles_findings),
            seeds: Vec::new(),
            shards: None,
            llvm,
            options,
            clock,
            directory,
        })
    }
}
