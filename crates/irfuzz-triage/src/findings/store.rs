//! The findings that a run has met, and the failures that wait to be examined. All the jobs of a run share one store.
//!
//! A new failure is saved at once, so that nothing is lost. Other processes may be writing to the same directories.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    fs, mem,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use tracing::warn;

use super::{
    ExaminationOptions, Failure, Finding, Folder, Provenance, Status, Urgency, examination::examine, filing::Filed,
    folder::Evidence, sampler::Sampler,
};
use crate::{Class, IrVocabulary, SlicedJob, Toolchain, files, is_ordinary};

/// Failures on ordinary IR get this many turns at being examined for each that the others get.
const ORDINARY_FACTOR: u32 = 3;

pub struct FindingStore {
    directory: PathBuf,
    toolchain: Arc<dyn Toolchain>,
    /// What the inputs of this run, and their reductions, keep to.
    pub vocabulary: Arc<IrVocabulary>,
    index: Mutex<FindingIndex>,
}

#[derive(Default)]
struct FindingIndex {
    /// The findings and the samples, by the names of their directories.
    records: BTreeMap<String, Tracked>,
    /// By [`Finding::group`].
    samplers: BTreeMap<String, Sampler>,
}

/// A finding or a sample, and what this run knows about it that is not on disk.
struct Tracked {
    finding: Finding,
    group: String,
    /// There is none unless it waits for this run to examine it.
    urgency: Option<Urgency>,
    input_size: u64,
    unsaved_count: u64,
    unsaved_backends: BTreeSet<String>,
    /// Whether a front end could have emitted its input, and so its reduced one. It is known only of a new failure.
    is_ordinary: bool,
    is_sample: bool,
    is_inherited: bool,
    is_met: bool,
    is_being_examined: bool,
}

/// A finding or a sample that this LLVM has yet to examine.
pub struct Waiting {
    pub id: String,
    pub class: Class,
    pub oracle: String,
    pub urgency: Urgency,
    /// Whether an earlier run left it.
    pub is_inherited: bool,
    pub is_being_examined: bool,
}

/// An examination that has begun. It must be given to [`FindingStore::advance`] until it is over, or be abandoned.
pub struct Examination {
    pub id: String,
    job: SlicedJob<Result<Option<Filed>>>,
}

impl Examination {
    /// Such as "reducing".
    pub fn activity(&self) -> &'static str {
        self.job.activity
    }
}

impl FindingStore {
    /// Takes over what earlier runs have found, and what they left waiting.
    pub fn open(directory: PathBuf, toolchain: Arc<dyn Toolchain>) -> Result<Self> {
        let _lock = files::lock(&directory);
        files::sweep(&directory);
        let mut index = FindingIndex::default();
        let version = toolchain.version().to_string();
        let baseline = toolchain.baseline().map(|it| it.identity());
        for (folder, mut finding) in Folder::all_in(&directory)?.into_iter().chain(Folder::samples_in(&directory)?) {
            // What another baseline made of it says nothing about this one.
            if baseline.is_some()
                && finding.details.baseline_llvm.is_some()
                && finding.details.baseline_llvm != baseline
            {
                finding.forget_baseline();
                folder.save(&finding)?;
            }
            let is_ours = finding.llvm_version == version;
            let urgency = if folder.is_sample() { Urgency::Doubtful } else { Urgency::Novel };
            let urgency =
                (is_ours && finding.is_waiting() && !(baseline.is_some() && finding.is_old())).then_some(urgency);
            // An old bug must not explain a regression away.
            let explains =
                finding.details.status == Status::Confirmed && (baseline.is_none() || finding.is_regression());
            if let Some(clues) = finding.details.clues.clone().filter(|_| explains) {
                index.samplers.entry(finding.group()).or_default().learn(clues, &folder.name());
            }
            index
                .records
                .insert(folder.name(), Tracked { urgency, is_inherited: true, ..Tracked::new(&folder, finding) });
        }
        Ok(Self { directory, toolchain, vocabulary: Arc::default(), index: index.into() })
    }

    pub fn toolchain(&self) -> &dyn Toolchain {
        self.toolchain.as_ref()
    }

    fn index(&self) -> MutexGuard<'_, FindingIndex> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self, id: &str) -> Folder {
        Folder(self.directory.join(id))
    }

    /// Whether recording this failure would only add one to a count.
    pub fn knows(&self, failure: &Failure) -> bool {
        self.index().urgency(failure).is_none()
    }

    /// Saves a failure as a pending finding or as a sample, or else only counts it.
    pub fn record(&self, failure: Failure) -> Result<()> {
        let index = &mut *self.index();
        let id = failure.draft.id();
        if failure.draft.is_old() {
            return self.record_old(id, &failure, index);
        }
        let urgency = index.urgency(&failure).filter(|_| !self.has_input(&id, &failure, index));
        let sampler = index.samplers.entry(failure.draft.group()).or_default();
        let explaining = failure.draft.details.clues.as_ref().and_then(|it| sampler.explaining(it)).map(String::from);
        sampler.count(explaining.is_some());

        // A failure counts for the finding that it probably is, even if it is sampled too.
        let likely = explaining.or(Some(id.clone())).and_then(|id| index.records.get_mut(&id));
        let is_counted = likely.map(|tracked| tracked.count(&failure)).is_some();
        let Some(urgency) = urgency else { return Ok(()) };
        let is_sample =
            failure.draft.is_waiting() && (is_counted || index.records.contains_key(&id) || urgency.is_spare());
        let name = if is_sample { Folder::sample_name(failure.input, &failure.draft) } else { id };
        if let Entry::Vacant(entry) = index.records.entry(name) {
            let mut tracked = self.save_new(&self.folder(entry.key()), &failure, urgency)?;
            if !is_counted {
                tracked.count(&failure);
            }
            tracked.is_met = true;
            entry.insert(tracked);
        }
        Ok(())
    }

    /// One input is kept for each signature, and is not examined.
    fn record_old(&self, id: String, failure: &Failure, index: &mut FindingIndex) -> Result<()> {
        let tracked = match index.records.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let saved = self.save_new(&self.folder(entry.key()), failure, Urgency::Routine)?;
                entry.insert(Tracked { urgency: None, ..saved })
            }
        };
        if !tracked.finding.is_regression() {
            tracked.count(failure);
        }
        Ok(())
    }

    /// Whether this very input is pending already, as a seed is on a second run.
    fn has_input(&self, id: &str, failure: &Failure, index: &FindingIndex) -> bool {
        let is_alike = |it: &Tracked| it.urgency.is_some() && it.input_size == failure.input.len() as u64;
        index.records.get(id).is_some_and(is_alike)
            && fs::read(self.folder(id).input()).is_ok_and(|it| it == failure.input)
    }

    /// What another process has saved under this name in the meantime stays.
    fn save_new(&self, folder: &Folder, failure: &Failure, urgency: Urgency) -> Result<Tracked> {
        let _lock = folder.lock();
        let finding = match folder.load_or_set_aside()? {
            Some(finding) => finding,
            None => {
                let Failure { input, message, draft, .. } = failure;
                let evidence = Evidence { input, message, reduced: None, files: Vec::new() };
                let mut finding = draft.clone();
                finding.details.command =
                    self.toolchain.command(draft.oracle()?, &draft.target()?, &draft.class, evidence.best_name());
                folder.replace(&finding, &evidence).map(|()| finding)?
            }
        };
        let module = str::from_utf8(failure.input).ok().and_then(|text| irfuzz_ir::parse(text).ok());
        let is_ordinary = module.is_some_and(|module| is_ordinary(&module));
        Ok(Tracked { urgency: finding.is_waiting().then_some(urgency), is_ordinary, ..Tracked::new(folder, finding) })
    }

    /// In the order in which they should be examined. The runaways, which take long, come last. Among the equally
    /// urgent, the signatures take turns, so that a frequent bug cannot starve the others.
    pub fn waiting(&self) -> Vec<Waiting> {
        let index = self.index();
        let mut waiting: Vec<_> = index.records.iter().filter_map(|(id, it)| Some((id, it, it.urgency?))).collect();
        waiting.sort_by_cached_key(|&(_, it, urgency)| {
            let turns = index.samplers.get(&it.group).map_or(0, |sampler| sampler.examined);
            let lateness = (turns + 1) * if it.is_ordinary { 1 } else { ORDINARY_FACTOR };
            (it.finding.class.is_runaway(), urgency, it.is_sample, lateness, it.input_size)
        });
        let describe = |(id, tracked, urgency): (&String, &Tracked, Urgency)| Waiting {
            id: id.clone(),
            class: tracked.finding.class.clone(),
            oracle: tracked.finding.oracle.clone(),
            urgency,
            is_inherited: tracked.is_inherited,
            is_being_examined: tracked.is_being_examined,
        };
        waiting.into_iter().map(describe).collect()
    }

    /// Whether a regression waits, and none has been confirmed. The user would then rather hear of that one than of more.
    pub fn awaits_first_regression(&self) -> bool {
        let index = self.index();
        let regressions = || index.records.values().filter(|it| it.is_met && it.finding.is_regression());
        regressions().any(|it| it.urgency.is_some() && !it.finding.class.is_runaway())
            && regressions().all(|it| it.finding.details.status != Status::Confirmed)
    }

    /// There is no examination if another has begun already, or if the finding is gone.
    pub fn begin(&self, id: &str, options: ExaminationOptions) -> Result<Option<Examination>> {
        let mut index = self.index();
        let Some(tracked) = index.records.get_mut(id).filter(|it| !it.is_being_examined) else { return Ok(None) };
        let folder = self.folder(id);
        if tracked.unsaved_count > 0 {
            tracked.save(&folder)?;
        }
        let toolchain = Arc::clone(&self.toolchain);
        let vocabulary = Arc::clone(&self.vocabulary);
        let job = SlicedJob::new(move |context| examine(&folder, toolchain, vocabulary, options, context))?;
        tracked.is_being_examined = true;
        Ok(Some(Examination { id: id.into(), job }))
    }

    /// Gives an examination a slice of time, and gives it back unless it is over. A finding that cannot be examined,
    /// such as one for a backend that this LLVM lacks, stays pending.
    pub fn advance(&self, mut examination: Examination, slice: Duration) -> Option<Examination> {
        let Some(result) = examination.job.run(slice) else { return Some(examination) };
        let index = &mut *self.index();
        let mut old = index.records.remove(&examination.id).expect("a record stays while it is being examined");
        match result {
            Ok(filed) => index.settle(old, filed),
            Err(error) => {
                warn!("{} stays pending: {error:#}", examination.id);
                old.urgency = None;
                old.is_being_examined = false;
                index.records.insert(examination.id, old);
            }
        }
        None
    }

    /// Leaves the finding pending.
    pub fn abandon(&self, examination: Examination) {
        self.index().records.entry(examination.id).and_modify(|tracked| tracked.is_being_examined = false);
    }

    /// Examines the first wanted finding to its end, and says whether there was one.
    pub fn examine_next(&self, options: ExaminationOptions, is_wanted: impl Fn(&Waiting) -> bool) -> Result<bool> {
        let Some(next) = self.waiting().into_iter().find(is_wanted) else { return Ok(false) };
        let mut unfinished = self.begin(&next.id, options)?;
        while let Some(examination) = unfinished {
            unfinished = self.advance(examination, Duration::MAX);
        }
        Ok(true)
    }

    /// Brings the counts on disk up to date.
    pub fn flush(&self) -> Result<()> {
        let mut index = self.index();
        let mut gone = Vec::new();
        for (id, tracked) in index.records.iter_mut().filter(|(_, it)| it.unsaved_count > 0 && !it.is_being_examined) {
            if !tracked.save(&self.folder(id))? {
                gone.push(id.clone());
            }
        }
        gone.iter().for_each(|id| _ = index.records.remove(id));
        Ok(())
    }

    /// The findings that this run has met, with their ids, the most important first.
    pub fn met(&self) -> Vec<(String, Finding)> {
        let index = self.index();
        let met = index.records.iter().filter(|(_, it)| it.is_met && !it.is_sample);
        let mut met: Vec<_> = met.map(|(id, it)| (id.clone(), it.finding.clone())).collect();
        met.sort_by_cached_key(|(_, finding)| finding.importance());
        met
    }
}

impl FindingIndex {
    /// There is none if the failure is only to be counted.
    fn urgency(&self, Failure { draft, provenance, .. }: &Failure) -> Option<Urgency> {
        let is_first =
            self.records.get(&draft.id()).is_none_or(|it| !it.finding.is_regression() && draft.is_regression());
        let Some(clues) = &draft.details.clues else { return is_first.then_some(Urgency::Novel) };
        let group = draft.group();
        let new_sampler = Sampler::default();
        let sampler = self.samplers.get(&group).unwrap_or(&new_sampler);
        // Wrong code is rare and precious, so none that is novel is passed over.
        if draft.class == Class::WrongCode
            && *provenance == Provenance::Generated
            && sampler.explaining(clues).is_none()
        {
            return is_first.then_some(Urgency::Novel);
        }
        let has_room = |urgency: &Urgency| {
            let rivals: Vec<_> =
                self.records.values().filter(|it| it.urgency == Some(*urgency) && it.group == group).collect();
            let has_twin = rivals.iter().any(|it| it.finding.details.clues.as_ref() == Some(clues));
            rivals.len() < urgency.room() && (*urgency == Urgency::Seed || !has_twin)
        };
        let urgency = sampler.urgency(clues, *provenance)?;
        let fallback = (*provenance == Provenance::Sweep && urgency == Urgency::Novel).then_some(Urgency::Swept);
        [urgency].into_iter().chain(fallback).find(has_room)
    }

    /// Learns from an examination that is over.
    fn settle(&mut self, old: Tracked, filed: Option<Filed>) {
        let sampler = self.samplers.entry(old.group.clone()).or_default();
        sampler.count_examination(filed.as_ref().is_some_and(|filed| filed.is_new));
        let Some(Filed { folder, finding, clues, .. }) = filed else { return };
        if let Some(clues) = clues {
            let before = old.finding.details.clues.map(|original| original.before(&clues)).filter(|it| !it.is_empty());
            [clues].into_iter().chain(before).for_each(|clues| sampler.learn(clues, &folder.name()));
        }
        // What is explained now may still be another bug, so it only goes to the back of the queue.
        for other in self.records.values_mut().filter(|it| it.group == old.group && it.urgency > Some(Urgency::Seed)) {
            if other.finding.details.clues.as_ref().is_some_and(|clues| sampler.explaining(clues).is_some()) {
                other.urgency = Some(Urgency::Routine);
            }
        }
        let tracked = self.records.entry(folder.name()).or_insert_with(|| Tracked::new(&folder, finding.clone()));
        tracked.finding = finding;
        tracked.urgency = None;
        tracked.is_met |= old.is_met;
        tracked.unsaved_count += old.unsaved_count;
        tracked.unsaved_backends.extend(old.unsaved_backends);
    }
}

impl Tracked {
    fn new(folder: &Folder, finding: Finding) -> Self {
        Self {
            group: finding.group(),
            finding,
            urgency: None,
            input_size: fs::metadata(folder.input()).map_or(0, |file| file.len()),
            unsaved_count: 0,
            unsaved_backends: BTreeSet::new(),
            is_ordinary: false,
            is_sample: folder.is_sample(),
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

    /// Adds to the count on disk. Says whether the finding is still there: another process may have examined and moved
    /// it, and the user may have removed or damaged it.
    fn save(&mut self, folder: &Folder) -> Result<bool> {
        let _lock = folder.lock();
        let Ok(Some(saved)) = folder.load() else { return Ok(false) };
        self.finding = Finding { count: saved.count + mem::take(&mut self.unsaved_count), ..saved };
        self.finding.details.backends.append(&mut self.unsaved_backends);
        folder.save(&self.finding).map(|()| true)
    }
}
