//! What all the campaigns of one run share.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use irfuzz_triage::{FindingStore, Gate, Toolchain};
use tracing::warn;

use crate::{
    countdown::Countdown, examinations::Examinations, focus::Focus, options::Options, output::OutputDirectory, retrials,
};

pub struct Shared {
    pub options: Options,
    pub countdown: Countdown,
    pub directory: OutputDirectory,
    pub findings: FindingStore,
    /// The bugs that only the baseline has. They are not examined.
    pub fixed: Option<FindingStore>,
    pub focus: Option<Arc<Focus>>,
    pub(crate) examinations: Examinations,
    troubles: Mutex<BTreeSet<String>>,
}

impl Shared {
    /// The run has no focus yet. With a baseline, the stored findings are tried first.
    pub fn new(
        toolchain: Arc<dyn Toolchain>,
        options: Options,
        gate: Option<Gate>,
        countdown: Countdown,
        directory: OutputDirectory,
    ) -> Result<Self> {
        let baseline = toolchain.baseline();
        let executes = options.execute || baseline.is_some();
        let examinations = Examinations::new(options.limits.mutants, options.clock, executes, gate);
        if baseline.is_some() {
            fs_err::create_dir_all(directory.fixed())?;
            let toolchains = [Arc::clone(&toolchain)];
            retrials::run(&directory.findings(), &toolchains, examinations.limits(), |_| !countdown.is_stopped())?;
        }
        let open = |path, toolchain| FindingStore::open(path, directory.excused(), toolchain);
        Ok(Self {
            findings: open(directory.findings(), toolchain)?,
            fixed: baseline.map(|baseline| open(directory.fixed(), baseline)).transpose()?,
            focus: None,
            troubles: Mutex::default(),
            examinations,
            options,
            countdown,
            directory,
        })
    }

    /// Decides the exit status. Only with `--fail-on-new`.
    pub fn gate(&self) -> Option<&Gate> {
        self.examinations.gate.as_ref()
    }

    /// Takes in what other campaigns in the same directory have done to the findings.
    pub(crate) fn reload_findings(&self) -> Result<()> {
        self.findings.flush()?;
        let toolchain = &self.findings.toolchain;
        if toolchain.baseline().is_some() {
            retrials::run(
                &self.directory.findings(),
                &[Arc::clone(toolchain)],
                self.examinations.limits(),
                |finding| !self.countdown.is_stopped() && !finding.is_of_builds(toolchain.as_ref()),
            )?;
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
