//! The findings that a run has met, and those of them that wait to be examined. All of its jobs share one.
//!
//! A failure is saved at once, so that nothing is lost. Other processes may be writing to the same directories.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, mem,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use irfuzz_llvm::{Backend, Failure, Limits, Llvm, Target, Version};

use super::{Evidence, Finding, Folder, Status, examination::examine};
use crate::{examiner::Incident, store, triage::Class};

/// Marks the signature of a failure whose input calls a target intrinsic, until it is known whether that call is to
/// blame. Otherwise the misuse of an intrinsic could hide a real bug with the same message.
const SUSPECT: &str = " (with a target intrinsic)";
/// A finding that is flaky or merely slow is examined again for at most so many other inputs.
const RETRIES: u32 = 2;

/// One failure, as it would be filed.
pub struct Sighting<'a> {
    input: &'a [u8],
    incident: Incident,
    draft: Finding,
}

impl<'a> Sighting<'a> {
    pub fn new(input: &'a [u8], failure: &Failure, target: &Target, backend: &Backend) -> Self {
        Self::of(input, failure.clone().into(), target, backend)
    }

    pub fn of(input: &'a [u8], incident: Incident, target: &Target, backend: &Backend) -> Self {
        let mut draft = Finding::new(&incident, target, backend.version);
        let calls_own = |prefix: &String| String::from_utf8_lossy(input).contains(&format!("@{prefix}"));
        if draft.is_waiting()
            && !draft.diagnosis.class.is_runaway()
            && !draft.is_wrong_code()
            && backend.intrinsic_prefix.as_ref().is_some_and(calls_own)
        {
            draft.diagnosis.signature += SUSPECT;
            draft.diagnosis.family += SUSPECT;
        }
        Self { input, incident, draft }
    }

    /// Its examination will find which of the options that differ from this target's it needs.
    pub fn varied_from(mut self, plain: &Target) -> Self {
        self.draft.details.varied_from = self.draft.is_waiting().then(|| plain.llc_args());
        self
    }
}

struct Entry {
    finding: Finding,
    input_size: u64,
    /// How often it was met since its count was last saved, and in which backends.
    unsaved: (u64, BTreeSet<String>),
    is_met: bool,
    is_being_examined: bool,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<String, Entry>,
    /// What each examined identifier turned out to be. It is nothing if the input was merely slow.
    outcomes: BTreeMap<String, Option<String>>,
    retries: BTreeMap<String, u32>,
}

pub struct Docket {
    directory: PathBuf,
    version: String,
    state: Mutex<State>,
}

impl Docket {
    /// Takes over what earlier runs on this LLVM left waiting, and the wrong code that may explain more.
    pub fn open(directory: PathBuf, version: Version) -> Result<Self> {
        let _lock = store::lock(&directory);
        store::sweep(&directory);
        let waiting = Folder::all_in(&directory)?.into_iter().filter(|(_, it)| it.is_waiting() || it.is_wrong_code());
        let entries = waiting.map(|(folder, finding)| (folder.name(), Entry::new(&folder, finding))).collect();
        Ok(Self { directory, version: version.to_string(), state: State { entries, ..State::default() }.into() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self, id: &str) -> Folder {
        Folder(self.directory.join(id))
    }

    /// Whether recording this would add nothing but one to a count.
    pub fn knows(&self, sighting: &Sighting) -> bool {
        let (state, id) = (self.state(), sighting.draft.id());
        state.outcomes.contains_key(&id) || state.entries.get(&id).is_some_and(|entry| !entry.wants(sighting))
    }

    pub fn record(&self, sighting: Sighting) -> Result<()> {
        let (State { entries, outcomes, retries }, id) = (&mut *self.state(), sighting.draft.id());
        if let Some(cause) = entries.values_mut().find(|entry| entry.finding.explains(&sighting.draft)) {
            cause.count(&sighting);
            return Ok(());
        }
        if let Some(outcome) = outcomes.get(&id) {
            let entry = outcome.as_ref().and_then(|id| entries.get_mut(id));
            let is_settled = entry.as_ref().is_some_and(|entry| entry.finding.details.status != Status::Flaky);
            let retries = retries.entry(id.clone()).or_default();
            if is_settled || *retries >= RETRIES {
                entry.into_iter().for_each(|entry| entry.count(&sighting));
                return Ok(());
            }
            *retries += 1;
            outcomes.remove(&id);
        }
        let folder = self.folder(&id);
        if !entries.contains_key(&id) {
            entries.insert(id.clone(), Entry::new(&folder, folder.load()?.unwrap_or_else(|| sighting.draft.clone())));
        }
        let entry = entries.get_mut(&id).expect("it was just added");
        entry.count(&sighting);
        if entry.wants(&sighting) { entry.save(&folder, Some(sighting)) } else { Ok(()) }
    }

    /// Examines a finding of an allowed class, and says whether there was one. The smallest input comes first, and a
    /// runaway, which takes long, comes last.
    pub fn examine_next(
        &self,
        llvm: &Llvm,
        limits: Limits,
        patience: Option<Duration>,
        allows: impl Fn(Class) -> bool,
    ) -> Result<bool> {
        let id = {
            let mut state = self.state();
            let is_runaway = |entry: &Entry| entry.finding.diagnosis.class.is_runaway();
            let is_due = |entry: &Entry| {
                entry.finding.is_waiting() && entry.finding.llvm_version == self.version && !entry.is_being_examined
            };
            let due =
                state.entries.iter_mut().filter(|(_, entry)| is_due(entry) && allows(entry.finding.diagnosis.class));
            let Some((id, entry)) = due.min_by_key(|(_, entry)| (is_runaway(entry), entry.input_size)) else {
                return Ok(false);
            };
            entry.is_being_examined = true;
            id.clone()
        };
        let outcome = examine(&self.folder(&id), llvm, limits, patience)?;

        let mut state = self.state();
        let old = state.entries.remove(&id).expect("only its examiner removes an entry");
        state.outcomes.insert(id, outcome.as_ref().map(|(folder, _)| folder.name()));
        if let Some((folder, finding)) = outcome {
            let entry = state.entries.entry(folder.name()).or_insert_with(|| Entry::new(&folder, finding.clone()));
            (entry.finding, entry.is_met) = (finding, entry.is_met || old.is_met);
            entry.unsaved.0 += old.unsaved.0;
            entry.unsaved.1.extend(old.unsaved.1);
            self.absorb(&mut state, &folder.name())?;
        }
        Ok(true)
    }

    /// Counts as one finding the waiting ones that it explains.
    fn absorb(&self, State { entries, .. }: &mut State, id: &str) -> Result<()> {
        let (cause, _lock) = (entries[id].finding.clone(), self.folder(id).lock());
        let is_explained = |it: &Entry| it.finding.is_waiting() && !it.is_being_examined && cause.explains(&it.finding);
        let explained: Vec<_> = entries.iter().filter(|(_, it)| is_explained(it)).map(|(id, _)| id.clone()).collect();
        for other in explained {
            let count = entries.remove(&other).map_or(0, |it| it.finding.count + it.unsaved.0);
            entries.get_mut(id).into_iter().for_each(|entry| entry.unsaved.0 += count);
            store::remove_directory(&self.folder(&other).0)?;
        }
        Ok(())
    }

    /// Brings the counts on disk up to date.
    pub fn flush(&self) -> Result<()> {
        let mut state = self.state();
        let mut stale = state.entries.iter_mut().filter(|(_, entry)| entry.unsaved.0 > 0 && !entry.is_being_examined);
        stale.try_for_each(|(id, entry)| entry.save(&self.folder(id), None))
    }

    /// Those that this run has met, with their identifiers.
    pub fn met(&self) -> Vec<(String, Finding)> {
        let state = self.state();
        state
            .entries
            .iter()
            .filter(|(_, entry)| entry.is_met)
            .map(|(id, entry)| (id.clone(), entry.finding.clone()))
            .collect()
    }
}

impl Entry {
    fn new(folder: &Folder, finding: Finding) -> Self {
        let input_size = fs::metadata(folder.input()).map_or(u64::MAX, |file| file.len());
        Self { finding, input_size, unsaved: Default::default(), is_met: false, is_being_examined: false }
    }

    fn count(&mut self, sighting: &Sighting) {
        self.is_met = true;
        self.unsaved.0 += 1;
        self.unsaved.1.insert(sighting.incident.failure.backend.clone());
    }

    /// A smaller input must be for the same target. Otherwise a kill between two files could part an input from the
    /// options that it needs.
    fn wants(&self, Sighting { input, draft, .. }: &Sighting) -> bool {
        let is_alike =
            (&self.finding.llc_args, self.finding.details.assemble) == (&draft.llc_args, draft.details.assemble);
        match self.finding.details.status {
            _ if self.is_being_examined => false,
            _ if self.input_size == u64::MAX => true,
            Status::Pending if self.finding.llvm_version != draft.llvm_version => true,
            Status::Pending => is_alike && (input.len() as u64) < self.input_size,
            Status::Flaky => true,
            Status::Confirmed => false,
        }
    }

    /// Adds to the count on disk. A sighting replaces what is there, unless another process has confirmed that.
    fn save(&mut self, folder: &Folder, sighting: Option<Sighting>) -> Result<()> {
        let _lock = folder.lock();
        let (saved, (mut count, mut backends)) = (folder.load()?, mem::take(&mut self.unsaved));
        let sighting =
            sighting.filter(|_| saved.as_ref().is_none_or(|saved| saved.details.status != Status::Confirmed));
        if let Some(saved) = &saved {
            count += saved.count;
            backends.extend(saved.details.backends.clone());
        }
        let Some(finding) = sighting.as_ref().map(|it| it.draft.clone()).or(saved) else {
            // Someone has examined or removed it.
            (self.is_met, self.input_size) = (false, u64::MAX);
            return Ok(());
        };
        self.finding = finding;
        (self.finding.count, self.finding.details.backends) = (count, backends);
        let Some(Sighting { input, incident, .. }) = &sighting else { return folder.save(&self.finding) };
        self.input_size = input.len() as u64;
        folder.replace(&self.finding, &Evidence { input, incident, reduced: None })
    }
}
