//! The findings that a run has met, and the failures that wait to be examined. All the jobs of a run share one store.
//!
//! A new failure is saved at once, so that nothing is lost. Other processes may be writing to the same directories.

use std::{
    fs, mem,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use tracing::warn;

use super::{
    ExcuseLog, Failure, Finding, Folder, Gate, Ruling, Status, Urgency,
    conclusion::{ExaminationTask, Examiner},
    examiner_thread::ExaminerThread,
    folder::Evidence,
    index::{FindingIndex, Tracked},
};
use crate::{BaselineOutcome, Class, ExaminationOptions, IrVocabulary, Toolchain, Trigger, files, is_ordinary};

/// Failures on ordinary IR get this many turns at being examined for each that the others get.
const ORDINARY_FACTOR: u32 = 3;
/// The failures of the target whose processes are running may get this many turns ahead.
const TURNS_AT_ONCE: u32 = 8;
/// So many threads keep their processes between examinations.
const MOST_IDLE: usize = 3;

pub struct FindingStore {
    directory: PathBuf,
    pub toolchain: Arc<dyn Toolchain>,
    /// What the inputs of this run, and their reductions, keep to.
    pub vocabulary: Arc<IrVocabulary>,
    pub excused: Arc<ExcuseLog>,
    index: Mutex<FindingIndex>,
    /// The threads of the latest examinations that are over.
    idle: Mutex<Vec<ExaminerThread>>,
}

/// A finding or a sample that this LLVM has yet to examine.
pub struct Waiting {
    pub id: String,
    pub class: Class,
    pub oracle: String,
    pub urgency: Urgency,
    pub is_sample: bool,
    /// Whether an earlier run left it.
    pub is_inherited: bool,
    pub is_being_examined: bool,
}

impl Waiting {
    /// Whether it gets only spare time. A finding never does, even if a later cause seems to explain it: it is pending until
    /// it has been put to that.
    pub fn is_spare_sample(&self) -> bool {
        self.is_sample && self.urgency.is_spare()
    }
}

/// An examination that has begun. It must be given to [`FindingStore::advance`] until it is over, or be abandoned.
pub struct Examination {
    pub id: String,
    thread: ExaminerThread,
}

impl Examination {
    /// Such as "reducing".
    pub fn activity(&self) -> &'static str {
        self.thread.job.activity
    }
}

impl FindingStore {
    /// Takes over what earlier runs have found, and what they left waiting. With a baseline, the findings should have
    /// had their [`Retrial`](super::Retrial).
    pub fn open(directory: PathBuf, excused: PathBuf, toolchain: Arc<dyn Toolchain>) -> Result<Self> {
        let lock = files::lock(&directory);
        files::sweep(&directory);
        drop(lock);
        let index = FindingIndex { has_baseline: toolchain.baseline().is_some(), ..FindingIndex::default() };
        let excused = ExcuseLog::new(excused).into();
        let store = Self {
            directory,
            toolchain,
            vocabulary: Arc::default(),
            excused,
            index: index.into(),
            idle: Mutex::default(),
        };
        store.reload().map(|()| store)
    }

    /// Takes in what other processes have saved, examined or moved. What is new by this run's baseline counts as met.
    pub fn reload(&self) -> Result<()> {
        self.flush()?;
        let index = &mut *self.index();
        let _lock = files::lock(&self.directory);
        let mut before = mem::take(&mut index.records);
        let mut stored = Folder::all_in(&self.directory)?;
        stored.extend(Folder::samples_in(&self.directory)?);
        let version = self.toolchain.version().to_string();
        for (folder, mut finding) in stored {
            if index.has_baseline && !finding.is_of_builds(self.toolchain.as_ref()) && finding.may_be_new() {
                finding.set_baseline(None);
            }
            let is_due = if index.has_baseline { finding.may_be_new() } else { finding.llvm_version == version };
            let urgency = if folder.is_sample() { Urgency::Unpromising } else { Urgency::Novel };
            // A later failure cannot be taken for it until it has a cause.
            let needs_cause = finding.lacks_cause() && (is_due || !index.has_baseline);
            let mut tracked = index.track(&folder, finding);
            tracked.urgency =
                (is_due && tracked.finding.is_waiting()).then_some(urgency).or(needs_cause.then_some(Urgency::Seed));
            tracked.is_met = index.has_baseline && is_due;
            tracked.is_inherited = true;
            if let Some(known) = before.remove(&folder.name()) {
                tracked.is_met |= known.is_met;
                tracked.is_inherited = known.is_inherited;
                // One that could not be examined is not tried again.
                if known.group == tracked.group && (known.finding.is_waiting() || known.finding.lacks_cause()) {
                    tracked.urgency = tracked.urgency.and(known.urgency);
                }
            }
            if let (Status::Confirmed, Some(traits)) = (tracked.finding.details.status, &tracked.finding.details.traits)
            {
                index.samplers.entry(tracked.group.clone()).or_default().learn(traits.clone(), &folder.name());
            }
            index.records.insert(folder.name(), tracked);
        }
        index.moved.extend(before.values().filter(|it| it.is_met).map(|it| it.finding.group()));
        for tracked in index.records.values_mut().filter(|it| !it.is_sample) {
            tracked.is_met |= index.moved.contains(&tracked.finding.group());
        }
        Vec::from_iter(index.samplers.keys().cloned()).iter().for_each(|group| index.demote_explained(group));
        Ok(())
    }

    pub fn toolchain(&self) -> &dyn Toolchain {
        self.toolchain.as_ref()
    }

    fn index(&self) -> MutexGuard<'_, FindingIndex> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<ExaminerThread>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self, id: &str) -> Folder {
        Folder(self.directory.join(id))
    }

    /// Whether recording this failure would only add one to a count.
    pub fn knows(&self, failure: &Failure) -> bool {
        !failure.is_finding() || self.is_old(failure) || self.index().urgency(failure).is_none()
    }

    fn is_old(&self, failure: &Failure) -> bool {
        failure.draft.details.baseline_outcome == Some(BaselineOutcome::Fails)
    }

    /// Saves a failure as a pending finding or as a sample, or else only counts it. One that has an excuse is counted
    /// under that.
    pub fn record(&self, mut failure: Failure) -> Result<()> {
        self.excused.record(&failure, self.toolchain())?;
        if !failure.is_finding() {
            return Ok(());
        }
        failure.draft.set_builds(self.toolchain());
        let index = &mut *self.index();
        let id = failure.draft.id();
        if self.is_old(&failure) {
            return self.record_old(id, &failure, index);
        }
        let urgency = index.urgency(&failure).filter(|_| !self.has_input(&id, &failure, index));
        let sampler = index.samplers.entry(index.group_of(&failure.draft)).or_default();
        let explaining = failure.draft.details.traits.as_ref().and_then(|it| sampler.explaining(it)).map(String::from);
        sampler.count(explaining.is_some());
        if urgency.is_some() && failure.draft.class == Class::WrongCode {
            sampler.saved_wrong_code.insert(id.clone());
        }

        let likely = explaining.into_iter().chain([id.clone()]).find(|id| index.records.contains_key(id));
        let is_sample = failure.draft.is_waiting() && (likely.is_some() || urgency.is_some_and(Urgency::is_spare));
        let mut name = if is_sample { Folder::sample_name(failure.input, &failure.draft) } else { id };
        let is_saved = index.records.get(&name).is_some_and(|it| it.group == index.group_of(&failure.draft));
        let likely_record = likely.as_ref().and_then(|id| index.records.get_mut(id));
        // A failure that will not be examined counts for the finding that it probably is.
        let Some(urgency) = urgency.filter(|_| !is_saved) else {
            likely_record.into_iter().for_each(|it| it.count(&failure));
            return Ok(());
        };
        likely_record.into_iter().for_each(|it| it.is_met = true);
        let mut tracked = self.save_new(&self.folder(&name), &failure, urgency, index)?;
        // Another process has saved an old bug under this name in the meantime.
        if !is_sample && failure.draft.is_waiting() && tracked.group != index.group_of(&failure.draft) {
            name = Folder::sample_name(failure.input, &failure.draft);
            tracked = self.save_new(&self.folder(&name), &failure, urgency, index)?;
        }
        tracked.count(&failure);
        tracked.taken_for = likely;
        index.records.insert(name, tracked);
        Ok(())
    }

    /// One input is kept for each signature, and is not examined.
    fn record_old(&self, id: String, failure: &Failure, index: &mut FindingIndex) -> Result<()> {
        if !index.records.contains_key(&id) {
            let mut saved = self.save_new(&self.folder(&id), failure, Urgency::Routine, index)?;
            saved.urgency = None;
            index.records.insert(id.clone(), saved);
        }
        index.records.get_mut(&id).filter(|it| !it.finding.is_new()).into_iter().for_each(|it| it.count(failure));
        Ok(())
    }

    /// Whether this very input is pending already, as a seed is on a second run.
    fn has_input(&self, id: &str, failure: &Failure, index: &FindingIndex) -> bool {
        let is_alike = |it: &Tracked| {
            it.urgency.is_some()
                && it.group == index.group_of(&failure.draft)
                && it.input_size == failure.input.len() as u64
        };
        index.records.get(id).is_some_and(is_alike)
            && fs::read(self.folder(id).input()).is_ok_and(|it| it == failure.input)
    }

    /// What another process has saved under this name in the meantime stays, unless it is this very input with an
    /// earlier verdict.
    fn save_new(&self, folder: &Folder, failure: &Failure, urgency: Urgency, index: &FindingIndex) -> Result<Tracked> {
        let _lock = folder.lock();
        let finding = match folder.load_or_set_aside()?.filter(|_| !folder.is_sample()) {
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
        let mut tracked = index.track(folder, finding);
        tracked.urgency = tracked.finding.is_waiting().then_some(urgency);
        tracked.is_ordinary = module.is_some_and(|module| is_ordinary(&module));
        Ok(tracked)
    }

    /// In the order in which they should be examined. The runaways, which take long, come last. Among the equally
    /// urgent, the signatures take turns, so that a frequent bug cannot starve the others.
    pub fn waiting(&self) -> Vec<Waiting> {
        let index = self.index();
        let mut waiting: Vec<_> = index.records.iter().filter_map(|(id, it)| Some((id, it, it.urgency?))).collect();
        waiting.sort_by_cached_key(|&(_, it, urgency)| {
            let turns = index.samplers.get(&it.group).map_or(0, |sampler| sampler.examined);
            let lateness = (turns + 1) * if it.is_ordinary { 1 } else { ORDINARY_FACTOR };
            let is_elsewhere = it.finding.llc_args != index.latest_args;
            (
                it.finding.class.is_runaway(),
                urgency,
                it.is_sample,
                lateness / TURNS_AT_ONCE,
                is_elsewhere,
                lateness,
                it.input_size,
            )
        });
        let describe = |(id, tracked, urgency): (&String, &Tracked, Urgency)| Waiting {
            id: id.clone(),
            class: tracked.finding.class.clone(),
            oracle: tracked.finding.oracle.clone(),
            urgency,
            is_sample: tracked.is_sample,
            is_inherited: tracked.is_inherited,
            is_being_examined: tracked.is_being_examined,
        };
        waiting.into_iter().map(describe).collect()
    }

    /// The next that must be examined before the job has its exit status. Once a confirmed finding fails the job, that
    /// is only what is urgent and no wrong code, since one miscompile can leave hundreds waiting.
    pub fn next_for(&self, gate: &Gate) -> Option<Waiting> {
        let waiting = self.waiting();
        let index = self.index();
        let is_decided = index.is_decided(gate);
        waiting.into_iter().find(|it| {
            let is_open =
                index.records.get(&it.id).is_some_and(|tracked| tracked.ruling(&it.id, gate) != Ruling::Passes);
            let is_urgent = !it.urgency.is_spare() && it.class != Class::WrongCode;
            // What fails the job may be a known finding of an earlier release.
            let may_clear = is_decided
                && !gate.known.is_empty()
                && index.records.get(&it.id).is_some_and(|it| it.finding.lacks_cause());
            !it.is_being_examined && (is_open && (!is_decided || is_urgent) || may_clear)
        })
    }

    /// The findings and samples that keep the job from passing, the most important first.
    pub fn rulings(&self, gate: &Gate) -> Vec<(String, Finding, Ruling)> {
        let index = self.index();
        let all = index.records.iter().map(|(id, it)| (id, it, it.ruling(id, gate)));
        let open = all.filter(|(.., ruling)| *ruling != Ruling::Passes);
        let mut rulings = Vec::from_iter(open.map(|(id, it, ruling)| (id.clone(), it.finding.clone(), ruling)));
        rulings.sort_by_cached_key(|(_, finding, _)| finding.importance());
        rulings
    }

    /// Whether a regression waits, and none has been confirmed. The user would then rather hear of that one than of more.
    pub fn awaits_first_regression(&self) -> bool {
        let index = self.index();
        let regressions = || index.records.values().filter(|it| it.is_met && it.finding.is_regression());
        regressions().any(|it| it.urgency.is_some() && !it.finding.class.is_runaway())
            && regressions().all(|it| it.finding.details.status != Status::Confirmed)
    }

    /// How many findings of these classes wait, without the samples.
    pub fn pending(&self, counts: fn(&Class) -> bool) -> usize {
        let is_pending = |it: &&Tracked| !it.is_sample && it.urgency.is_some() && counts(&it.finding.class);
        self.index().records.values().filter(is_pending).count()
    }

    /// The triggers of the bugs that this backend has been seen to have, each with its finding's id and count. That includes
    /// the samples that wait.
    pub fn triggers_in(&self, backend: &str) -> Vec<(String, u64, Vec<Trigger>)> {
        let index = self.index();
        let bugs = index.records.iter().filter(|(_, it)| it.is_met && it.finding.is_confirmed_bug());
        let samples = Vec::from_iter(index.records.values().filter_map(|it| it.taken_for.as_ref()));
        let describe = |(id, it): (&String, &Tracked)| {
            let triggers = it.finding.causes().filter_map(|cause| cause.trigger.clone()).collect();
            let waiting = samples.iter().filter(|other| **other == id).count();
            (id.clone(), it.finding.count + it.unsaved_count + waiting as u64, triggers)
        };
        bugs.filter(|(_, it)| it.finding.details.backends.contains(backend)).map(describe).collect()
    }

    /// Begins to examine a finding, unless it is gone or another examination has begun already.
    pub fn begin(&self, id: &str, options: ExaminationOptions) -> Result<Option<Examination>> {
        let mut index = self.index();
        let known = index.known_causes(&self.toolchain.identity());
        let Some(tracked) = index.records.get_mut(id).filter(|it| !it.is_being_examined) else { return Ok(None) };
        let folder = self.folder(id);
        if tracked.unsaved_count > 0 {
            tracked.save(&folder)?;
        }
        let examiner = Examiner {
            toolchain: Arc::clone(&self.toolchain),
            vocabulary: Arc::clone(&self.vocabulary),
            excused: Arc::clone(&self.excused),
        };
        let mut thread =
            self.idle_thread_for(&tracked.finding).map_or_else(|| ExaminerThread::new(examiner, options), Ok)?;
        thread.begin(ExaminationTask { folder, options, known }, &tracked.finding);
        tracked.is_being_examined = true;
        index.latest_args = tracked.finding.llc_args.clone();
        Ok(Some(Examination { id: id.into(), thread }))
    }

    /// The one whose processes are likeliest to be of use.
    fn idle_thread_for(&self, finding: &Finding) -> Option<ExaminerThread> {
        let mut idle = self.idle();
        let best = (0..idle.len()).max_by_key(|&number| idle[number].suitability_for(finding))?;
        Some(idle.remove(best))
    }

    /// Gives an examination a slice of time, and gives it back unless it is over. A finding that cannot be examined,
    /// such as one for a backend that this LLVM lacks, stays pending.
    pub fn advance(&self, mut examination: Examination, slice: Duration) -> Option<Examination> {
        let Some(result) = examination.thread.run(slice) else { return Some(examination) };
        if result.is_ok() && self.idle().len() < MOST_IDLE {
            self.idle().push(examination.thread);
        }
        let index = &mut *self.index();
        // Another examination may have found that it is one bug with another finding.
        let mut old = index.records.remove(&examination.id)?;
        match result {
            Ok(conclusion) => index.settle(old, conclusion),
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
        for id in gone {
            let group = index.records.remove(&id).map(|tracked| tracked.finding.group());
            index.moved.extend(group);
        }
        self.excused.flush()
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
