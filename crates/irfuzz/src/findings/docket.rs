//! The findings that one campaign has met, and those of them that wait to be examined.
//!
//! A failure is saved at once, so that nothing is lost. Other campaigns may be writing to the same directories.

use std::{collections::BTreeMap, fs, path::PathBuf, time::Duration};

use anyhow::Result;
use irfuzz_llvm::{Backend, Failure, Limits, Llvm, Target};

use super::{Finding, Folder, Status, examine};
use crate::{examiner::Incident, triage::Class};

/// Marks the signature of a failure whose input calls a target intrinsic, until it is known whether that call is to
/// blame. Otherwise the misuse of an intrinsic could hide a real bug with the same message.
const SUSPECT: &str = " (with a target intrinsic)";
/// A finding that is flaky or merely slow is examined again for at most so many other inputs.
const RETRIES: u32 = 2;

struct Entry {
    finding: Finding,
    input_size: u64,
    /// How often it was met since its count was last saved.
    unsaved: u64,
    is_met: bool,
}

pub struct Docket {
    directory: PathBuf,
    backend: Backend,
    entries: BTreeMap<String, Entry>,
    /// What each examined identifier turned out to be. It is nothing if the input was merely slow.
    outcomes: BTreeMap<String, Option<String>>,
    retries: BTreeMap<String, u32>,
}

impl Docket {
    /// Takes over what earlier runs on this backend and this LLVM left waiting.
    pub fn open(directory: PathBuf, backend: &Backend) -> Result<Self> {
        let is_ours = |finding: &Finding| {
            finding.llvm_version == backend.version.to_string() && finding.details.backends.contains(&backend.name)
        };
        let waiting =
            Folder::all_in(&directory)?.into_iter().filter(|(_, finding)| finding.is_waiting() && is_ours(finding));
        let entries = waiting.map(|(folder, finding)| (folder.name(), Entry::new(&folder, finding))).collect();
        Ok(Self { directory, backend: backend.clone(), entries, outcomes: BTreeMap::new(), retries: BTreeMap::new() })
    }

    fn folder(&self, id: &str) -> Folder {
        Folder(self.directory.join(id))
    }

    fn draft(&self, input: &[u8], incident: &Incident, target: &Target) -> Finding {
        let mut finding = Finding::new(incident, target, self.backend.version);
        let calls_own = |prefix: &String| String::from_utf8_lossy(input).contains(&format!("@{prefix}"));
        if finding.is_waiting()
            && !finding.diagnosis.class.is_runaway()
            && self.backend.intrinsic_prefix.as_ref().is_some_and(calls_own)
        {
            finding.diagnosis.signature += SUSPECT;
        }
        finding
    }

    /// Whether recording this would add nothing but one to a count.
    pub fn knows(&self, input: &[u8], failure: &Failure, target: &Target) -> bool {
        let id = self.draft(input, &failure.clone().into(), target).id();
        self.outcomes.contains_key(&id) || self.entries.get(&id).is_some_and(|entry| !entry.wants(input))
    }

    pub fn record(&mut self, input: &[u8], failure: &Failure, target: &Target) -> Result<()> {
        let incident = Incident::from(failure.clone());
        let draft = self.draft(input, &incident, target);
        let (id, folder) = (draft.id(), self.folder(&draft.id()));
        if let Some(outcome) = self.outcomes.get(&id) {
            let entry = outcome.as_ref().and_then(|id| self.entries.get_mut(id));
            let is_settled = entry.as_ref().is_some_and(|entry| entry.finding.details.status != Status::Flaky);
            let retries = self.retries.entry(id.clone()).or_default();
            if is_settled || *retries >= RETRIES {
                entry.into_iter().for_each(|entry| (entry.unsaved, entry.is_met) = (entry.unsaved + 1, true));
                return Ok(());
            }
            *retries += 1;
            self.outcomes.remove(&id);
        }
        if !self.entries.contains_key(&id) {
            let entry = Entry::new(&folder, folder.load()?.unwrap_or_else(|| draft.clone()));
            self.entries.insert(id.clone(), entry);
        }
        let entry = self.entries.get_mut(&id).expect("it was just added");
        (entry.unsaved, entry.is_met) = (entry.unsaved + 1, true);
        // Another campaign may have examined it since.
        if entry.wants(input) && folder.load()?.is_none_or(|saved| saved.details.status != Status::Confirmed) {
            (entry.finding, entry.input_size) = (draft, input.len() as u64);
            folder.save_evidence(input, &incident)?;
            entry.save(&folder, true, &self.backend.name)?;
        }
        Ok(())
    }

    /// The next finding to examine. A runaway takes long, so it comes last.
    pub fn next_waiting(&self) -> Option<(String, Class)> {
        let waiting = self.entries.iter().filter(|(_, entry)| entry.finding.is_waiting());
        let (id, entry) = waiting.min_by_key(|(_, entry)| entry.finding.diagnosis.class.is_runaway())?;
        Some((id.clone(), entry.finding.diagnosis.class))
    }

    pub fn examine(&mut self, id: &str, llvm: &Llvm, limits: Limits, patience: Duration) -> Result<()> {
        self.flush()?;
        let is_met = self.entries.remove(id).is_some_and(|entry| entry.is_met);
        let outcome = examine(&self.folder(id), llvm, limits, Some(patience))?;
        self.outcomes.insert(id.into(), outcome.as_ref().map(|(folder, _)| folder.name()));
        if let Some((folder, finding)) = outcome {
            let is_met = is_met || self.entries.get(&folder.name()).is_some_and(|entry| entry.is_met);
            self.entries.insert(folder.name(), Entry { is_met, ..Entry::new(&folder, finding) });
        }
        Ok(())
    }

    /// Brings the counts on disk up to date.
    pub fn flush(&mut self) -> Result<()> {
        let mut stale = self.entries.iter_mut().filter(|(_, entry)| entry.unsaved > 0);
        stale.try_for_each(|(id, entry)| entry.save(&Folder(self.directory.join(id)), false, &self.backend.name))
    }

    /// Those that this run has met, with their identifiers.
    pub fn met(&self) -> impl Iterator<Item = (&str, &Finding)> {
        self.entries.iter().filter(|(_, entry)| entry.is_met).map(|(id, entry)| (id.as_str(), &entry.finding))
    }
}

impl Entry {
    fn new(folder: &Folder, finding: Finding) -> Self {
        Self {
            finding,
            input_size: fs::metadata(folder.input()).map_or(u64::MAX, |file| file.len()),
            unsaved: 0,
            is_met: false,
        }
    }

    fn wants(&self, input: &[u8]) -> bool {
        match self.finding.details.status {
            Status::Pending => (input.len() as u64) < self.input_size,
            Status::Flaky => true,
            Status::Confirmed => false,
        }
    }

    /// Adds to what is on disk. `is_newer` says that our finding describes the input that is there now.
    fn save(&mut self, folder: &Folder, is_newer: bool, backend: &str) -> Result<()> {
        match folder.load()? {
            Some(saved) if is_newer => {
                self.finding.count = saved.count;
                self.finding.details.backends.extend(saved.details.backends);
            }
            Some(saved) => self.finding = saved,
            None if is_newer => {}
            // Someone has examined or removed it.
            None => {
                (self.unsaved, self.input_size) = (0, u64::MAX);
                return Ok(());
            }
        }
        self.finding.count += std::mem::take(&mut self.unsaved);
        self.finding.details.backends.insert(backend.into());
        folder.save(&self.finding)
    }
}
