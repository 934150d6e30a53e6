//! What all the campaigns of one run share.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use irfuzz_llvm::{Llvm, Version};
use irfuzz_triage::{FindingStore, LlvmToolchain, Toolchain, files};

use crate::{clock::Clock, focus::Focus, options::Options, output::OutputDirectory, triage::TriageScheduler};

pub struct Shared {
    pub llvm: Llvm,
    pub options: Options,
    pub clock: Clock,
    pub directory: OutputDirectory,
    pub findings: FindingStore,
    /// The bugs that only the baseline has. They are not examined.
    pub fixed: Option<FindingStore>,
    pub focus: Option<Arc<Focus>>,
    pub(crate) triage: TriageScheduler,
    pub seeds: Vec<PathBuf>,
    /// The directory that holds every shard's output directory, if this run is a shard.
    pub shards: Option<PathBuf>,
}

impl Shared {
    /// It has no seeds and no focus, and is no shard.
    pub fn new(
        llvm: Llvm,
        version: Version,
        options: Options,
        clock: Clock,
        directory: OutputDirectory,
    ) -> Result<Self> {
        let toolchain = LlvmToolchain::new(&llvm, version);
        let baseline = toolchain.baseline();
        let executes = options.execute || baseline.is_some();
        baseline.iter().try_for_each(|_| files::create_directory(&directory.fixed()))?;
        Ok(Self {
            findings: FindingStore::open(directory.findings(), toolchain)?,
            fixed: baseline.map(|baseline| FindingStore::open(directory.fixed(), baseline)).transpose()?,
            focus: None,
            triage: TriageScheduler::new(options.mutant_limits, executes, options.settles_findings),
            seeds: Vec::new(),
            shards: None,
            llvm,
            options,
            clock,
            directory,
        })
    }
}
