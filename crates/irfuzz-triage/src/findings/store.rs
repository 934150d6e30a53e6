//! The findings that a run has met, and those of them that wait to be examined. All the jobs of a run share one store.
//!
//! A new failure is saved at once, so that nothing is lost. Other processes may be writing to the same directories.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, mem,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use irfuzz_llvm::Version;

use super::{
    ExaminationOptions, Failure, Finding, Folder, Status,
    examination::{Examined, examine},
    folder::Evidence,
};
use crate::{Class, SlicedJob, files};

/// A finding that is flaky or merely slow is examined again for at most this many other inputs.
const RETRIES: u32 = 2;

pub struct FindingStore {
    directory: PathBuf,
    llvm_version: String,
    index: Mutex<FindingIndex>,
}

/// Each map is by id.
#[derive(Default)]
struct FindingIndex {
    findings: BTreeMap<String, Tracked>,
    /// The id that each examined finding ended up with. It has none if its input was merely slow.
    examined: BTreeMap<String, Option<String>>,
    retries: BTreeMap<String, u32>,
}

/// A finding, and what this run knows about it that is not on disk.
struct Tracked {
    finding: Finding,
    /// There is none if no input is saved.
    input_size: Option<u64>,
    unsaved_count: u64,
    unsaved_backends: BTreeSet<String>,
    is_inherited: bool,
    is_met: bool,
    is_being_examined: bool,
}

/// A finding that this LLVM has yet to examine.
pub struct Waiting {
    pub id: String,
    pub class: Class,
    pub oracle: String,
    /// Whether an earlier run left it.
    pub is_inherited: bool,
    pub is_being_examined: bool,
}

/// An examination that has begun. It must be given to [`FindingStore::advance`] until it is over, or be abandoned.
pub struct Examination {
    pub id: String,
    job: SlicedJob<Result<Examined>>,
}

impl Examination {
    /// Such as "reducing".
    pub fn activity(&self) -> &'static str {
        self.job.activity
    }
}

impl FindingStore {
    /// Takes over what earlier runs left waiting, and the wrong code that may explain more.
    pub fn open(directory: PathBuf, version: Version) -> Result<Self> {
        let _lock = files::lock(&directory);
        files::sweep(&directory);
        let mut index = FindingIndex::default();
        for (folder, finding) in Folder::all_in(&directory)? {
            if finding.is_waiting() || finding.class == Class::WrongCode {
                index.findings.insert(folder.name(), Tracked { is_inherited: true, ..Tracked::new(&folder, finding) });
            }
        }
        Ok(Self { directory, llvm_version: version.to_string(), index: index.into() })
    }

    fn index(&self) -> MutexGuard<'_, FindingIndex> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self, id: &str) -> Folder {
        Folder(self.directory.join(id))
    }

    /// Whether recording this failure would only add one to a count.
    pub fn knows(&self, failure: &Failure) -> bool {
        let index = self.index();
        let id = failure.draft.id();
        index.examined.contains_key(&id) || index.findings.get(&id).is_some_and(|tracked| !tracked.wants(failure))
    }

    pub fn record(&self, failure: Failure) -> Result<()> {
        let FindingIndex { findings, examined, retries } = &mut *self.index();
        let id = failure.draft.id();
        if let Some(cause) = findings.values_mut().find(|tracked| tracked.finding.explains(&failure.draft)) {
            cause.count(&failure);
            return Ok(());
        }
        if let Some(final_id) = examined.get(&id) {
            let tracked = final_id.as_ref().and_then(|id| findings.get_mut(id));
            let is_settled = tracked.as_ref().is_some_and(|tracked| tracked.finding.details.status != Status::Flaky);
            let retries = retries.entry(id.clone()).or_default();
            if is_settled || *retries >= RETRIES {
                tracked.into_iter().for_each(|tracked| tracked.count(&failure));
                return Ok(());
            }
            *retries += 1;
            examined.remove(&id);
        }
        let folder = self.folder(&id);
        if !findings.contains_key(&id) {
            findings.insert(id.clone(), Tracked::new(&folder, folder.load()?.unwrap_or_else(|| failure.draft.clone())));
        }
        let tracked = findings.get_mut(&id).expect("it was just added");
        tracked.count(&failure);
        if tracked.wants(&failure) { tracked.save(&folder, Some(failure)) } else { Ok(()) }
    }

    /// In the order in which they should be examined: the smallest input first, and the runaways, which take long,
    /// last.
    pub fn waiting(&self) -> Vec<Waiting> {
        let index = self.index();
        let mut waiting: Vec<_> = index.findings.iter().collect();
        waiting.retain(|(_, it)| it.finding.is_waiting() && it.finding.llvm_version == self.llvm_version);
        waiting.sort_by_key(|(_, it)| (it.finding.class.is_runaway(), it.input_size));
        let describe = |(id, tracked): (&String, &Tracked)| Waiting {
            id: id.clone(),
            class: tracked.finding.class.clone(),
            oracle: tracked.finding.oracle.clone(),
            is_inherited: tracked.is_inherited,
            is_being_examined: tracked.is_being_examined,
        };
        waiting.into_iter().map(describe).collect()
    }

    /// There is no examination if another has begun already, or if the finding is gone.
    pub fn begin(&self, id: &str, options: &ExaminationOptions) -> Result<Option<Examination>> {
        let mut index = self.index();
        let Some(tracked) = index.findings.get_mut(id).filter(|it| !it.is_being_examined) else { return Ok(None) };
        let folder = self.folder(id);
        let options = options.clone();
        let job = SlicedJob::new(move |context| examine(&folder, &options, context))?;
        tracked.is_being_examined = true;
        Ok(Some(Examination { id: id.into(), job }))
    }

    /// Gives an examination a slice of time, and gives it back unless it is over.
    pub fn advance(&self, mut examination: Examination, slice: Duration) -> Result<Option<Examination>> {
        let Some(examined) = examination.job.run(slice).transpose()? else { return Ok(Some(examination)) };
        let index = &mut *self.index();
        let old = index.findings.remove(&examination.id).expect("a finding stays while it is being examined");
        index.examined.insert(examination.id, examined.as_ref().map(|(folder, _)| folder.name()));
        if let Some((folder, finding)) = examined {
            let tracked = index.findings.entry(folder.name()).or_insert_with(|| Tracked::new(&folder, finding.clone()));
            tracked.finding = finding;
            tracked.is_met |= old.is_met;
            tracked.unsaved_count += old.unsaved_count;
            tracked.unsaved_backends.extend(old.unsaved_backends);
            self.absorb_explained(&mut index.findings, &folder.name())?;
        }
        Ok(None)
    }

    /// Leaves the finding pending.
    pub fn abandon(&self, examination: Examination) {
        self.index().findings.entry(examination.id).and_modify(|tracked| tracked.is_being_examined = false);
    }

    /// Examines the first wanted finding to its end, and says whether there was one.
    pub fn examine_next(&self, options: &ExaminationOptions, is_wanted: impl Fn(&Waiting) -> bool) -> Result<bool> {
        let Some(next) = self.waiting().into_iter().find(is_wanted) else { return Ok(false) };
        let mut unfinished = self.begin(&next.id, options)?;
        while let Some(examination) = unfinished {
            unfinished = self.advance(examination, Duration::MAX)?;
        }
        Ok(true)
    }

    /// Counts as this finding the waiting ones that it explains.
    fn absorb_explained(&self, findings: &mut BTreeMap<String, Tracked>, id: &str) -> Result<()> {
        let _lock = self.folder(id).lock();
        let cause = findings[id].finding.clone();
        let is_explained =
            |it: &Tracked| it.finding.is_waiting() && !it.is_being_examined && cause.explains(&it.finding);
        let explained: Vec<_> = findings.iter().filter(|(_, it)| is_explained(it)).map(|(id, _)| id.clone()).collect();
        for other in explained {
            let count = findings.remove(&other).map_or(0, |it| it.finding.count + it.unsaved_count);
            findings.entry(id.into()).and_modify(|tracked| tracked.unsaved_count += count);
            files::remove_directory(&self.folder(&other).0)?;
        }
        Ok(())
    }

    /// Brings the counts on disk up to date.
    pub fn flush(&self) -> Result<()> {
        let mut index = self.index();
        let mut stale = index.findings.iter_mut().filter(|(_, it)| it.unsaved_count > 0 && !it.is_being_examined);
        stale.try_for_each(|(id, tracked)| tracked.save(&self.folder(id), None))
    }

    /// The findings that this run has met, with their ids.
    pub fn met(&self) -> Vec<(String, Finding)> {
        let index = self.index();
        index.findings.iter().filter(|(_, it)| it.is_met).map(|(id, it)| (id.clone(), it.finding.clone())).collect()
    }
}

impl Tracked {
    fn new(folder: &Folder, finding: Finding) -> Self {
        Self {
            finding,
            input_size: fs::metadata(folder.input()).ok().map(|file| file.len()),
            unsaved_count: 0,
            unsaved_backends: BTreeSet::new(),
            is_inherited: false,
            is_met: false,
            is_being_examined: false,
        }
    }

    fn count(&mut self, failure: &Failure) {
        self.is_met = true;
        self.unsaved_count += 1;
        self.unsaved_backends.extend(failure.draft.details.backends.iter().cloned());
    }

    /// Whether the failure's input should replace the saved one.
    fn wants(&self, Failure { input, draft, .. }: &Failure) -> bool {
        let finding = &self.finding;
        // The input and `finding.json` are written one after the other. If their targets differed, a kill between the
        // two would part the input from the options that it needs.
        let has_same_target = finding.llc_args == draft.llc_args && finding.details.assemble == draft.details.assemble;
        match (finding.details.status, self.input_size) {
            _ if self.is_being_examined => false,
            (_, None) | (Status::Flaky, _) => true,
            (Status::Pending, _) if finding.llvm_version != draft.llvm_version => true,
            (Status::Pending, Some(size)) => has_same_target && (input.len() as u64) < size,
            (Status::Confirmed, _) => false,
        }
    }

    /// Adds to the count on disk. A failure replaces what is there, unless another process has confirmed that.
    fn save(&mut self, folder: &Folder, failure: Option<Failure>) -> Result<()> {
        let _lock = folder.lock();
        let saved = folder.load()?;
        let mut count = mem::take(&mut self.unsaved_count);
        let mut backends = mem::take(&mut self.unsaved_backends);
        if let Some(saved) = &saved {
            count += saved.count;
            backends.extend(saved.details.backends.clone());
        }
        let failure = failure.filter(|_| saved.as_ref().is_none_or(|saved| saved.details.status != Status::Confirmed));
        let Some(finding) = failure.as_ref().map(|it| it.draft.clone()).or(saved) else {
            // Another process has examined and moved it, or the user has removed it.
            self.is_met = false;
            self.input_size = None;
            return Ok(());
        };
        self.finding = Finding { count, ..finding };
        self.finding.details.backends = backends;
        let Some(Failure { input, message, .. }) = &failure else { return folder.save(&self.finding) };
        self.input_size = Some(input.len() as u64);
        folder.replace(&self.finding, &Evidence { input, message, reduced: None })
    }
}
