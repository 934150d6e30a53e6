//! Decides which finding is examined in each slice between batches. All the campaigns of a run share these queues, so
//! an examination that one campaign begins goes on in the turns of the others.
//!
//! Most examinations are short, and get their time from the triage share. One of a hang takes about half a minute, and
//! cannot be carried over to the next run. So a run takes a hang on only if it has the time to settle it, or if an
//! earlier run left it. Such a hang then gets the time that it needs, also beyond the share. Once it has begun it gets a
//! slice after each batch, because LLVM often grows while it hangs and keeps that memory between slices. On the work
//! clock, hangs wait for the end of the run, since what comes of them depends on real time.
//!
//! Wrong code has a queue of its own and the larger part of the share, since new crashes would always go before it.
//!
//! An examination that turns out to be slow is set aside, so that the findings behind it need not wait. It then takes
//! turns with the hangs and with the samples that are less likely to be new bugs, whenever no new failure waits.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use irfuzz_llvm::{Clock, Limits};
use irfuzz_triage::{Class, Examination, ExaminationOptions, FindingStore, Gate, Urgency, Usage, Waiting, oracles};

use crate::{pace::ExaminationPace, scheduler::Scheduler, weights};

/// How long a job runs before the campaign's next batch.
pub const SLICE: Duration = Duration::from_millis(200);
/// A hang is confirmed with this many times the time limit of a mutant.
const HANG_FACTOR: u32 = 10;
/// Examining a hang takes about this many times that limit, with its reduction and with `llc`.
const HANG_COST_FACTOR: f64 = 1.4;
/// Hangs are planned to take at most this part of the time that is left.
const HANG_SHARE: f64 = 0.5;
/// An examination is slow once it has had this many slices.
const QUICK_SLICES: usize = 8;
/// Each that is set aside keeps its processes, so only this many are.
const MOST_SLOW: usize = 2;
const REDUCTION_TIME: Duration = Duration::from_secs(10);
/// After a run's time is up, waiting findings are begun for this long.
const GRACE: Duration = Duration::from_secs(5);
/// However long that takes, this many failures of seeds are examined then.
const LAST_SEEDS: usize = 16;

pub struct Examinations {
    options: ExaminationOptions,
    /// Without `--execute` there may be no emulator.
    executes: bool,
    pub gate: Option<Gate>,
    queues: Mutex<TriageQueues>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Quick,
    WrongCode,
    /// Hangs, and runaway memory.
    Runaway,
    Spare,
    /// The examinations that were set aside. None begins here.
    Slow,
    /// The findings that the exit status depends on, once the fuzzing is over.
    Gate,
}

struct TriageJob {
    queue: Queue,
    examination: Examination,
    is_of_sample: bool,
    /// How many slices it has had.
    slices: usize,
}

#[derive(Default)]
struct TriageQueues {
    /// The examinations that are between two slices.
    paused: Vec<TriageJob>,
    /// What each examination that has begun is doing, by its finding's id.
    activities: BTreeMap<String, &'static str>,
    /// The runaways that this run has taken on, with the time that each has had.
    accepted: BTreeMap<String, Duration>,
    scheduler: Scheduler<Queue>,
    /// Of the examinations of wrong code, and of the others that are no runaways. Neither has those in spare time.
    wrong_code_pace: ExaminationPace,
    quick_pace: ExaminationPace,
    last_seeds: usize,
    has_settled_runaway: bool,
}

impl TriageQueues {
    fn paused_in(&self, queue: Queue) -> usize {
        self.paused.iter().filter(|job| job.queue == queue).count()
    }
}

/// For the view.
pub struct TriageStatus {
    /// The id of each finding that is being examined, and what is being done to it.
    pub under_way: BTreeMap<String, &'static str>,
    /// How many more are waiting.
    pub waiting: usize,
}

impl Examinations {
    pub fn new(mutant_limits: Limits, clock: Clock, executes: bool, gate: Option<Gate>) -> Self {
        let limits = Limits { time: mutant_limits.time.saturating_mul(HANG_FACTOR), ..mutant_limits };
        let options = ExaminationOptions { limits, reduction_time: REDUCTION_TIME, clock };
        Self { options, executes, gate, queues: Mutex::default() }
    }

    /// The limits of an examination.
    pub fn limits(&self) -> Limits {
        self.options.limits
    }

    fn queues(&self) -> MutexGuard<'_, TriageQueues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn waiting(&self, findings: &FindingStore) -> Vec<Waiting> {
        let mut waiting = findings.waiting();
        let can_ask = |kind: &irfuzz_triage::OracleKind| self.executes || !matches!(kind.usage, Usage::Flag(_));
        waiting.retain(|finding| oracles::named(&finding.oracle).is_some_and(can_ask));
        waiting
    }

    /// How long the pending findings will take, by what this run's have taken so far with the samples between them.
    pub fn backlog(&self, findings: &FindingStore) -> Duration {
        let wrong_code = findings.pending(|it| *it == Class::WrongCode);
        let quick = findings.pending(|it| !it.is_runaway() && *it != Class::WrongCode);
        let runaways = findings.pending(Class::is_runaway);
        let queues = self.queues();
        queues.wrong_code_pace.time_for(wrong_code)
            + queues.quick_pace.time_for(quick)
            + self.options.limits.time.mul_f64(HANG_COST_FACTOR * runaways as f64)
    }

    /// Runs a slice of the examination whose turn it is, and gives its queue. `has_spare` allows the samples that get
    /// only spare time.
    pub fn run_slice(&self, findings: &FindingStore, has_spare: bool) -> Result<Option<Queue>> {
        let mut later = vec![Queue::Slow];
        later.extend((self.options.clock == Clock::Wall).then_some(Queue::Runaway));
        later.extend(has_spare.then_some(Queue::Spare));
        let order = [vec![Queue::Quick, Queue::WrongCode], later].map(|it| self.queues().scheduler.in_order(it));
        for queue in order.concat() {
            if self.advance(findings, queue)? {
                return Ok(Some(queue));
            }
        }
        Ok(None)
    }

    /// Runs a slice of a hang that is under way, or that would otherwise not be settled in the time that is left. Says
    /// whether there was one.
    pub fn run_urgent_slice(&self, findings: &FindingStore, time_left: Duration) -> Result<bool> {
        let is_urgent = self.accept_runaways(findings, time_left) || self.queues().paused_in(Queue::Runaway) > 0;
        Ok(is_urgent && self.advance(findings, Queue::Runaway)?)
    }

    /// Takes on the runaways that there is time for, and says whether those need more than their planned part of it.
    fn accept_runaways(&self, findings: &FindingStore, time_left: Duration) -> bool {
        let cost = self.options.limits.time.as_secs_f64() * HANG_COST_FACTOR;
        let planned = time_left.as_secs_f64() * HANG_SHARE;
        let mut runaways = self.waiting(findings);
        runaways.retain(|finding| finding.class.is_runaway() && !finding.is_spare_sample());
        let accepted = &mut self.queues().accepted;
        accepted.retain(|id, _| runaways.iter().any(|finding| finding.id == *id));
        for finding in runaways.into_iter().filter(|finding| finding.is_inherited || cost <= planned) {
            accepted.entry(finding.id).or_default();
        }
        let needed: f64 = accepted.values().map(|had| (cost - had.as_secs_f64()).max(SLICE.as_secs_f64())).sum();
        needed > planned
    }

    /// Gives a slice to the queue's paused examination, or else to a new one. Says whether there was either.
    fn advance(&self, findings: &FindingStore, queue: Queue) -> Result<bool> {
        let job = match self.take_paused(queue) {
            Some(job) => Some(job),
            None => self.begin(findings, queue)?,
        };
        Ok(job.map(|job| self.run(findings, job)).is_some())
    }

    fn take_paused(&self, queue: Queue) -> Option<TriageJob> {
        let paused = &mut self.queues().paused;
        paused.iter().position(|job| job.queue == queue).map(|at| paused.remove(at))
    }

    fn begin(&self, findings: &FindingStore, queue: Queue) -> Result<Option<TriageJob>> {
        let is_next = |finding: &Waiting| match queue {
            _ if finding.is_being_examined => false,
            Queue::Slow | Queue::Gate => false,
            Queue::Spare if finding.class.is_runaway() && self.options.clock == Clock::Work => false,
            Queue::Spare => finding.urgency.is_spare(),
            Queue::Quick | Queue::WrongCode if finding.is_spare_sample() => false,
            Queue::Quick => !finding.class.is_runaway() && finding.class != Class::WrongCode,
            Queue::WrongCode => finding.class == Class::WrongCode,
            Queue::Runaway => self.queues().accepted.contains_key(&finding.id),
        };
        let next = match &self.gate {
            Some(gate) if queue == Queue::Gate => findings.next_for(gate),
            _ => self.waiting(findings).into_iter().find(is_next),
        };
        let Some(Waiting { id, is_sample, .. }) = next else { return Ok(None) };
        let begun = findings.begin(&id, self.options)?;
        Ok(begun.map(|examination| TriageJob { queue, examination, is_of_sample: is_sample, slices: 0 }))
    }

    fn run(&self, findings: &FindingStore, TriageJob { queue, examination, is_of_sample, slices }: TriageJob) {
        let id = examination.id.clone();
        let started = self.options.clock.now();
        let unfinished = findings.advance(examination, SLICE);
        let time = self.options.clock.since(started);
        let mut queues = self.queues();
        queues.scheduler.charge(queue, time, if queue == Queue::WrongCode { weights::WRONG_CODE } else { 1.0 });
        let has_settled_finding = unfinished.is_none() && !is_of_sample;
        match queue {
            Queue::WrongCode => queues.wrong_code_pace.record(time, has_settled_finding),
            Queue::Quick | Queue::Slow => queues.quick_pace.record(time, has_settled_finding),
            Queue::Runaway | Queue::Spare | Queue::Gate => {}
        }
        if let Some(examination) = unfinished {
            queues.accepted.entry(id.clone()).and_modify(|had| *had += time);
            queues.activities.insert(id, examination.activity());
            let mut job = TriageJob { queue, examination, is_of_sample, slices: slices + 1 };
            if queue == Queue::Quick && job.slices >= QUICK_SLICES && queues.paused_in(Queue::Slow) < MOST_SLOW {
                job.queue = Queue::Slow;
            }
            queues.paused.push(job);
        } else {
            queues.accepted.remove(&id);
            queues.activities.remove(&id);
            queues.has_settled_runaway |= queue == Queue::Runaway;
        }
    }

    /// Runs a slice of what is left once the fuzzing has been over for this long, and says whether there was any. That
    /// is the examinations under way, the quick ones that begin within the grace, and one hang if the run has settled
    /// none.
    pub fn run_last_slice(&self, findings: &FindingStore, overtime: Duration) -> Result<bool> {
        self.accept_runaways(findings, Duration::ZERO);
        for queue in [Queue::Quick, Queue::WrongCode, Queue::Slow, Queue::Runaway] {
            let has_paused = self.queues().paused_in(queue) > 0;
            if (has_paused || self.may_begin_last(findings, queue, overtime)) && self.advance(findings, queue)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs a slice of an examination that the exit status depends on, and says whether there was any.
    pub fn run_gate_slice(&self, findings: &FindingStore) -> Result<bool> {
        self.advance(findings, Queue::Gate)
    }

    fn may_begin_last(&self, findings: &FindingStore, queue: Queue, overtime: Duration) -> bool {
        let is_in_queue = |it: &&Waiting| (it.class == Class::WrongCode) == (queue == Queue::WrongCode);
        let waiting = self.waiting(findings);
        let is_seed_next =
            waiting.iter().find(is_in_queue).is_some_and(|it| it.urgency == Urgency::Seed && !it.class.is_runaway());
        let mut queues = self.queues();
        match queue {
            Queue::Runaway => !queues.has_settled_runaway,
            Queue::Slow => false,
            _ if is_seed_next && queues.last_seeds < LAST_SEEDS => {
                queues.last_seeds += 1;
                true
            }
            _ => overtime < GRACE,
        }
    }

    /// Ends the examinations that are under way. Their findings stay pending.
    pub fn abandon(&self, findings: &FindingStore) {
        let mut queues = self.queues();
        queues.activities.clear();
        queues.accepted.clear();
        queues.paused.drain(..).for_each(|job| findings.abandon(job.examination));
    }

    pub fn status(&self, findings: &FindingStore) -> TriageStatus {
        let waiting = self.waiting(findings).iter().filter(|it| !it.is_being_examined && !it.is_spare_sample()).count();
        TriageStatus { under_way: self.queues().activities.clone(), waiting }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use irfuzz_ir::Module;
    use irfuzz_triage::{
        Status,
        fake::{self, FakeToolchain, HANG_SLICES},
    };
    use tempfile::TempDir;

    use super::*;
    use crate::options::MUTANT_TIME;

    const MINUTE: Duration = Duration::from_secs(60);

    struct Fixture {
        findings: FindingStore,
        scheduler: Examinations,
    }

    impl Fixture {
        fn new(directory: &TempDir, inputs: &[Module]) -> Self {
            let findings =
                FindingStore::open(directory.path().into(), directory.path().join(".excused"), Arc::new(FakeToolchain))
                    .unwrap();
            inputs.iter().for_each(|input| findings.record(fake::failure(&input.to_string())).unwrap());
            let limits = Limits { time: MUTANT_TIME, ..Limits::default() };
            Self { findings, scheduler: Examinations::new(limits, Clock::Wall, false, None) }
        }

        fn run_slices(&self, count: usize, time_left: Duration, has_credit: bool) {
            for _ in 0..count {
                self.scheduler.run_urgent_slice(&self.findings, time_left).unwrap();
                if has_credit {
                    self.scheduler.run_slice(&self.findings, false).unwrap();
                }
            }
        }

        fn finish(&self) {
            while self.scheduler.run_last_slice(&self.findings, Duration::ZERO).unwrap() {}
        }

        fn waiting(&self) -> Vec<Class> {
            self.findings.waiting().into_iter().map(|finding| finding.class).collect()
        }
    }

    fn inputs(instructions: &[&str]) -> Vec<Module> {
        instructions.iter().map(|name| fake::module(&["add", name])).collect()
    }

    #[test]
    fn each_crash_is_examined_but_only_with_credit() {
        let directory = tempfile::tempdir().unwrap();
        let pair = Module::link(&inputs(&["shl", "lshr"]));
        let run = Fixture::new(&directory, &[inputs(&["udiv", "urem"]), vec![pair]].concat());
        run.run_slices(3, MINUTE, false);
        assert_eq!(run.waiting().len(), 3);
        run.run_slices(3, MINUTE, true);
        assert_eq!(run.findings.met().iter().filter(|(_, it)| it.details.status == Status::Confirmed).count(), 3);
    }

    #[test]
    fn a_finding_that_a_sample_seems_to_explain_needs_no_spare_time() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &[fake::module(&["mul", "and"]), fake::module(&["and"])]);
        assert!(run.findings.examine_next(run.scheduler.options, |it| it.is_sample).unwrap());
        assert_eq!(Vec::from_iter(run.findings.waiting().iter().map(|it| it.urgency)), [Urgency::Explained]);
        run.run_slices(1, MINUTE, true);
        assert_eq!(run.waiting(), []);
    }

    #[test]
    fn the_backlog_goes_by_what_examinations_have_taken() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &inputs(&["udiv", "urem"]));
        let untimed = |count| ExaminationPace::default().time_for(count);
        assert_eq!(run.scheduler.backlog(&run.findings), untimed(2));
        run.scheduler.queues().wrong_code_pace.record(MINUTE, true);
        assert_eq!(run.scheduler.backlog(&run.findings), untimed(2));
        run.run_slices(1, MINUTE, true);
        let of_one = run.scheduler.queues().quick_pace.time_for(1);
        assert!(run.scheduler.backlog(&run.findings) == of_one && of_one != untimed(1));
    }

    #[test]
    fn a_crash_does_not_wait_for_a_hang_that_is_under_way() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &inputs(&["sdiv"]));
        run.run_slices(1, 60 * MINUTE, true);
        assert_eq!(Vec::from_iter(run.scheduler.status(&run.findings).under_way.into_values()), ["confirming"]);
        run.findings.record(fake::failure(&fake::module(&["udiv"]).to_string())).unwrap();
        run.run_slices(1, 60 * MINUTE, true);
        assert_eq!(run.waiting(), [Class::Hang]);
        run.run_slices(HANG_SLICES - 1, 60 * MINUTE, true);
        assert_eq!(run.waiting(), []);
    }

    #[test]
    fn a_hang_that_has_begun_is_finished_even_without_credit() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &inputs(&["sdiv"]));
        run.run_slices(1, 60 * MINUTE, true);
        run.run_slices(HANG_SLICES, 60 * MINUTE, false);
        assert!(run.findings.met()[0].1.is_bug());
    }

    #[test]
    fn a_slow_examination_is_set_aside_and_still_finished() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &inputs(&["or"]));
        run.run_slices(QUICK_SLICES, MINUTE, true);
        run.findings.record(fake::failure(&fake::module(&["udiv"]).to_string())).unwrap();
        run.run_slices(1, MINUTE, true);
        assert_eq!(run.waiting().len(), 1);
        run.finish();
        assert_eq!(run.findings.met().iter().filter(|(_, it)| it.details.status == Status::Confirmed).count(), 2);
    }

    #[test]
    fn every_new_crash_goes_before_a_hang() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &inputs(&["sdiv", "udiv", "urem"]));
        run.run_slices(2, 60 * MINUTE, true);
        assert_eq!(run.waiting(), [Class::Hang]);
    }

    #[test]
    fn a_hang_that_was_met_in_time_is_settled_even_without_credit() {
        let directory = tempfile::tempdir().unwrap();
        let run = Fixture::new(&directory, &inputs(&["sdiv"]));
        run.run_slices(HANG_SLICES, MINUTE, false);
        assert_eq!(run.waiting(), [Class::Hang]);
        run.run_slices(HANG_SLICES, MINUTE / 2, false);
        assert!(run.findings.met()[0].1.is_bug());
    }

    #[test]
    fn a_hang_that_was_met_too_late_is_settled_by_the_next_run_however_short() {
        let directory = tempfile::tempdir().unwrap();
        let first = Fixture::new(&directory, &inputs(&["sdiv"]));
        first.run_slices(HANG_SLICES, MINUTE / 2, true);
        first.finish();
        assert_eq!(first.waiting(), [Class::Hang]);
        let second = Fixture::new(&directory, &[]);
        second.finish();
        assert_eq!(second.waiting(), []);
    }
}
