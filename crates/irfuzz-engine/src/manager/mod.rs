//! Runs campaigns on several targets and cores.
//!
//! Each job has a thread, which holds its campaign and takes orders. [`Turns`] says whose turn it is, and
//! [`Targets`] adds up what the jobs report.

mod targets;
mod thread;
mod turns;

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use irfuzz_llvm::{Llvm, WorkerError};
use irfuzz_triage::{BrokenTarget, Report};
use procfs::process::Process;
use tracing::dispatcher;

pub use self::targets::{TargetStatus, Targets};
use self::{
    thread::{Order, TurnResult},
    turns::Turns,
};
pub use crate::job::Activity;
use crate::{
    Shared, TriageStatus,
    countdown::Pace,
    recorder::{Recorder, Sighting},
};

/// The longest time between two calls of the view.
const TICK: Duration = Duration::from_millis(100);
const SAVE_PERIOD: Duration = Duration::from_secs(10);
/// A campaign that waits for its turn keeps its corpus in memory while this process has less than this many bytes for
/// each core. Otherwise it is unloaded until its next turn.
const MEMORY_FOR_EACH_CORE: u64 = 350 << 20;
/// As much as a main thread gets.
const STACK: usize = 8 << 20;

/// What a view can show of a run.
pub struct RunStatus<'a> {
    pub shared: &'a Shared,
    pub targets: &'a Targets,
    /// Whether the fuzzing is over, and the run is only finishing its examinations.
    pub is_finishing: bool,
}

impl RunStatus<'_> {
    pub fn triage(&self) -> TriageStatus {
        self.shared.examinations.status(&self.shared.findings)
    }
}

/// Fuzzes until the countdown is over, or until there have been this many inputs. `view` is called several times a second.
pub fn run(
    llvm: &Llvm,
    shared: &Arc<Shared>,
    targets: &mut Targets,
    cores: usize,
    runs: Option<u64>,
    view: &mut dyn FnMut(&RunStatus),
) -> Result<()> {
    let jobs = targets.jobs();
    let log = dispatcher::get_default(Clone::clone);
    let (send_result, results) = mpsc::channel();
    let fuzzed = std::thread::scope(|scope| {
        if jobs.is_empty() {
            return Ok(());
        }
        let mut threads = Vec::new();
        for (number, job) in jobs.iter().enumerate() {
            let (orders, received) = mpsc::channel();
            let send_result = send_result.clone();
            let serve =
                move || thread::serve(llvm, shared, job, &received, |result| _ = send_result.send((number, result)));
            std::thread::Builder::new()
                .stack_size(STACK)
                .spawn_scoped(scope, || dispatcher::with_default(&log, serve))?;
            threads.push(orders);
        }
        let turns = Turns::new(jobs.len(), cores, runs);
        Manager { llvm, shared, targets, turns, threads, results }.run(view).inspect_err(|_| shared.countdown.stop())
    });
    // After an error, as much is saved as can be.
    let finished = fuzzed.and(targets.save()).and_then(|()| finish_triage(shared, targets, view));
    shared.examinations.abandon(&shared.findings);
    let saved = finished.and(shared.findings.flush()).and(shared.fixed.iter().try_for_each(|fixed| fixed.flush()));
    for target in targets.unstarted().filter(|_| shared.gate().is_some() && !shared.countdown.is_stopped()) {
        shared.note_trouble(format!("the time was up before {target} had a turn"));
    }
    // A changed library explains any other error.
    llvm.check_unchanged()?;
    saved
}

/// Records the failure of a target for which LLVM cannot compile even an empty function.
pub fn record_broken(shared: &Arc<Shared>, broken: &BrokenTarget) -> Result<()> {
    let sighting = Sighting::of_seed(irfuzz_llvm::EMPTY.as_bytes(), Report::of_log(&broken.log));
    Recorder::new(shared, &broken.target, &broken.backend).record(sighting).map(drop)
}

fn finish_triage(shared: &Shared, targets: &Targets, view: &mut dyn FnMut(&RunStatus)) -> Result<()> {
    let Shared { options, countdown, findings, examinations, .. } = shared;
    let started = options.clock.now();
    let mut show = || view(&RunStatus { shared, targets, is_finishing: true });
    while options.triage_share > 0.0
        && !countdown.is_stopped()
        && examinations.run_last_slice(findings, options.clock.since(started))?
    {
        show();
    }
    // Another campaign in the same directory may examine and move findings at any time.
    loop {
        examinations.abandon(findings);
        shared.reload_findings()?;
        let mut has_examined = false;
        while !countdown.is_stopped() && examinations.run_gate_slice(findings)? {
            has_examined = true;
            show();
        }
        if !has_examined {
            return Ok(());
        }
    }
}

struct Manager<'a> {
    llvm: &'a Llvm,
    shared: &'a Shared,
    targets: &'a mut Targets,
    turns: Turns,
    /// By the number of the job.
    threads: Vec<Sender<Order>>,
    results: Receiver<(usize, Result<TurnResult>)>,
}

impl Manager<'_> {
    fn run(mut self, view: &mut dyn FnMut(&RunStatus)) -> Result<()> {
        let mut saving = Pace::every(SAVE_PERIOD);
        while self.hand_out_turns() {
            if let Ok((job, result)) = self.results.recv_timeout(TICK) {
                self.end_turn(job, result)?;
            }
            self.llvm.check_unchanged()?;
            view(&RunStatus { shared: self.shared, targets: self.targets, is_finishing: false });
            if saving.is_due() {
                self.targets.save().and(self.shared.findings.flush())?;
            }
        }
        Ok(())
    }

    /// Says whether any job is at work.
    fn hand_out_turns(&mut self) -> bool {
        while let Some((job, turn)) = self.turns.next(&self.shared.countdown) {
            self.order(job, Order::Work(turn));
        }
        while let Some(job) = self.turns.next_to_sleep() {
            self.order(job, Order::Sleep);
        }
        if resident_bytes() > MEMORY_FOR_EACH_CORE * self.turns.cores as u64
            && let Some(job) = self.turns.next_to_unload()
        {
            self.order(job, Order::Unload);
        }
        self.turns.busy_count() > 0
    }

    fn order(&self, job: usize, order: Order) {
        self.threads[job].send(order).expect("a thread serves until its orders end");
    }

    /// A target that LLVM cannot go on with is given up, and the others go on.
    fn end_turn(&mut self, job: usize, result: Result<TurnResult>) -> Result<()> {
        match result {
            Err(error) if error.is::<WorkerError>() => {
                ensure!(self.turns.retire(job), error);
                self.shared.note_trouble(format!("giving up {}: {error:#}", self.targets.jobs()[job].target));
            }
            result => self.turns.finish(job, result?),
        }
        Ok(())
    }
}

fn resident_bytes() -> u64 {
    Process::myself().and_then(|process| process.statm()).map_or(0, |pages| pages.resident * procfs::page_size())
}
