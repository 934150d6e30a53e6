//! What all the campaigns of one run share.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use irfuzz_llvm::{Llvm, Version};
use irfuzz_triage::{FindingStore, Gate, LlvmToolchain, Toolchain, files};
use tracing::warn;

use crate::{clock::Clock, focus::Focus, options::Options, output::OutputDirectory, retrials, triage::TriageScheduler};

pub struct Shared {
    pub llvm: Llvm,
    pub options: Options,
    pub clock: Clock,
    pub directory: OutputDirectory,
    toolchain: Arc<dyn Toolchain>,
    pub findings: FindingStore,
    /// The bugs that only the baseline has. They are not examined.
    pub fixed: Option<FindingStore>,
    pub focus: Option<Arc<Focus>>,
    /// There is none unless the exit status depends on the findings.
    pub gate: Option<Arc<Gate>>,
    pub(crate) triage: TriageScheduler,
    pub seeds: Vec<PathBuf>,
    /// The directory that holds every shard's output directory, if this run is a shard.
    pub shards: Option<PathBuf>,
    troubles: Mutex<BTreeSet<String>>,
}

impl Shared {
    /// It has no seeds and no focus, and is no shard. With a baseline, the stored findings are tried first.
    pub fn new(
        llvm: Llvm,
        version: Version,
        options: Options,
        gate: Option<Gate>,
        clock: Clock,
        directory: OutputDirectory,
    ) -> Result<Self> {
        let toolchain: Arc<dyn Toolchain> = LlvmToolchain::new(&llvm, version)?;
        let baseline = toolchain.baseline();
        let gate = gate.map(Arc::new);
        let triage = TriageScheduler::new(options.mutant_limits, options.execute || baseline.is_some(), gate.clone());
        if baseline.is_some() {
            files::create_directory(&directory.fixed())?;
            let toolchains = [Arc::clone(&toolchain)];
            retrials::run(&directory.findings(), &toolchains, triage.limits(), |_| !clock.is_stopped())?;
        }
        let open = |path, toolchain| FindingStore::open(path, directory.excused(), toolchain);
        Ok(Self {
            findings: open(directory.findings(), Arc::clone(&toolchain))?,
            fixed: baseline.map(|baseline| open(directory.fixed(), baseline)).transpose()?,
            focus: None,
            seeds: Vec::new(),
            shards: None,
            troubles: Mutex::default(),
            toolchain,
            gate,
            triage,
            llvm,
            options,
            clock,
            directory,
        })
    }

    /// Takes in what other campaigns in the same directory have done to the findings.
    pub(crate) fn reload_findings(&self) -> Result<()> {
        self.findings.flush()?;
        if self.toolchain.baseline().is_some() {
            let toolchains = [Arc::clone(&self.toolchain)];
            retrials::run(&self.directory.findings(), &toolchains, self.triage.limits(), |finding| {
                !self.clock.is_stopped() && !finding.is_of_builds(self.toolchain.as_ref())
            })?;
        }
        self.findings.reload()
    }

    /// Warns of a part of the job that could not be done. The run goes on, but cannot pass its gate.
    pub fn note_trouble(&self, trouble: String) {
        warn!(once = true, "{trouble}");
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner).insert(trouble);
    }

    pub fn troubles(&self) -> Vec<String> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
